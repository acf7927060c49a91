"""Shares engines between models, so that their threads do not fight for the cores."""

import os
import weakref

from gengine import _native


class Engine:
    def __init__(self, threads: int, max_memory: int, plugin_dirs: tuple[bytes, ...]) -> None:
        self.handle = _native.create_engine(threads, max_memory, plugin_dirs)


_engines: weakref.WeakValueDictionary[object, Engine] = weakref.WeakValueDictionary()
# A child has none of the parent's threads.
os.register_at_fork(after_in_child=_engines.clear)


def shared_engine(threads: int, max_memory: int, plugin_dirs: tuple[bytes, ...]) -> Engine:
    """A limit on memory is one model's own, so it gets an engine to itself."""
    if max_memory:
        return Engine(threads, max_memory, plugin_dirs)
    key = (threads, plugin_dirs)
    return _engines.get(key) or _engines.setdefault(key, Engine(threads, 0, plugin_dirs))
