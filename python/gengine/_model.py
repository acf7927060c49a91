"""Model: loading, running and pickling."""

import copy
import itertools
import operator
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gengine import _native
from gengine._bundle import Bundle, bundle_files, stamp
from gengine._engine import shared_engine
from gengine._errors import Error
from gengine._ports import Outputs, Port, Signature, Value, list_ports
from gengine._session import Listener, PathLike, Program, Session, State
from gengine._stream import Frame, Stream

# The flags of ge_model_options.
NO_OPTIMIZE, REFERENCE, STRICT_DELEGATE, NO_FILES, MAP_WEIGHTS = 1, 2, 4, 8, 16
MAX_UNPICKLED = 8
SEEDS = 1 << 64
SEED_STEP = 0x9E3779B97F4A7C15  # far from the small seeds that people choose


def absolute(path: PathLike | None) -> bytes:
    return b"" if path is None else os.fsencode(Path(path).absolute())


def encode(texts: Iterable[str]) -> tuple[bytes, ...]:
    return tuple(text.encode() for text in texts)


def check_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < SEEDS:
        raise ValueError("a seed is a whole number from 0 to 2**64 - 1")
    return int(seed)


class Model:
    """A compiled model. Many threads may run it at once, and it can be pickled.

    `source` is the path of a graph file or of a .onnx, .tflite or .ms model, or its bytes.
    The options are those of the gengine command; `max_memory` is in bytes, and `outputs` is --only.
    """

    __module__ = "gengine"

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __init__(
        self,
        source: PathLike | bytes,
        *,
        outputs: Sequence[str] | None = None,
        signature: str | None = None,
        seed: int = 0,
        threads: int = 0,
        weights: PathLike | None = None,
        allow_dirs: Sequence[PathLike] = (),
        map_weights: bool = False,
        cache_dir: PathLike | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        states: Mapping[str, str] | None = None,
        delegates: Sequence[str] = (),
        strict_delegate: bool = False,
        settings: Mapping[str, str | int] | None = None,
        plugin_dirs: Sequence[PathLike] = (),
        optimize: bool = True,
        reference: bool = False,
        timeout: float = 0,
        max_memory: int = 0,
    ) -> None:
        if any(isinstance(x, str | os.PathLike) for x in (delegates, plugin_dirs, allow_dirs)):
            raise TypeError("delegates, plugin_dirs and allow_dirs take lists")
        if not (threads >= 0 and timeout >= 0 and max_memory >= 0):
            raise ValueError("threads, timeout and max_memory cannot be negative")
        if isinstance(outputs, str):
            raise TypeError("outputs takes a list of names")
        if outputs is not None and not (outputs := tuple(outputs)):
            raise ValueError("outputs needs a name; None stands for all of the model's own")
        shapes, settings, seed = dict(shapes or {}), dict(settings or {}), check_seed(seed)
        if signature is not None:
            settings["tflite.signature"] = signature
        folders = tuple(map(absolute, plugin_dirs))
        self._options = {
            "outputs": outputs,
            "seed": seed,
            "threads": threads,
            "map_weights": map_weights,
            "cache_dir": os.fsdecode(absolute(cache_dir)) or None,
            "shapes": shapes,
            "states": dict(states or {}),
            "delegates": tuple(delegates),
            "strict_delegate": strict_delegate,
            "settings": settings,
            "plugin_dirs": tuple(map(os.fsdecode, folders)),
            "optimize": optimize,
            "reference": reference,
            "timeout": timeout,
            "max_memory": max_memory,
        }
        self._chosen = encode(outputs or ())
        self._engine = shared_engine(threads, max_memory, folders)
        self._weights = absolute(weights)
        self._allow_dirs = tuple(map(absolute, allow_dirs))
        self._bundle: Bundle | None = None
        self._path, self._content = b"", b""
        flags = NO_OPTIMIZE * (not optimize) | REFERENCE * reference | MAP_WEIGHTS * map_weights
        if isinstance(source, bytes):
            self._content = source
            flags |= NO_FILES
        else:
            self._path = absolute(source)
        self._handle = _native.load_model(
            self._engine.handle,
            self._path,
            self._content,
            flags | STRICT_DELEGATE * strict_delegate,
            self._weights,
            encode(delegates),
            encode(f"{key}={value}" for key, value in settings.items()),
            encode(f"{name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()),
            self._allow_dirs,
            self._chosen,
            absolute(cache_dir),
            encode(f"{name}={output}" for name, output in (states or {}).items()),
        )
        self._stamps: dict[bytes, object] = {}
        while path := _native.model_file(self._handle, len(self._stamps)):
            self._stamps[path] = stamp(path)
        self._signature = Signature(self._handle)
        self.inputs = self._signature.inputs
        self.outputs = list_ports(self._handle, "o")
        self._states = list_ports(self._handle, "s")
        threads = _native.count_threads(self._engine.handle)
        self._program = Program(self._handle, self._signature, self._states, timeout, threads, seed)
        # With state, every call shares one session. Without, each takes one that is idle.
        self._session = self.session() if self._states else None
        self._listener: Listener | None = None
        self._start_anew()

    def _start_anew(self) -> None:
        self._idle: list[object] = []
        self._session_numbers = itertools.count()

    def _next_program(self) -> Program:
        """Each session behind `run` and `stream` has its own seed, so no two calls draw alike."""
        seed = self._program.seed + next(self._session_numbers) * SEED_STEP
        return replace(self._program, seed=seed % SEEDS)

    def run(self, /, *values: Value | Mapping[str, Value] | None, **named: Value) -> Outputs:
        """Runs the model and returns new arrays, in the order of `outputs`.

        Inputs go in order, by keyword, or in one mapping from their names. A contiguous array of
        the right type is not copied, and must not change during the call. A pathlib.Path is
        read as the command reads a file. A model with state keeps it for the next call, and
        threads take turns.
        """
        if self._session:
            return self._session.run(*values, **named)
        arrays = self._signature.bind(values, named)
        idle = self._idle
        try:
            session = idle.pop()
        except IndexError:
            session = self._next_program().create_session()
        try:
            while (outputs := _native.run(session, arrays, self._listener)) is None:
                pass
            return outputs
        finally:
            idle.append(session)

    def listen(self, listener: Listener | None) -> None:
        """Hands `listener` the values that `run` yields, as Session.listen describes."""
        self._listener = listener
        if self._session:
            self._session.listen(listener)

    def stream(self, frames: Iterable[Frame] | PathLike, *, live: bool = False) -> Stream:
        """Yields what `run` would return for each frame, as Session.stream describes."""
        return (self._session or Session(self._next_program())).stream(frames, live=live)

    def reset(self) -> None:
        """Returns the state of `run` and `stream` to its first values, and restarts random ops."""
        if self._session:
            self._session.reset()
        else:
            self._start_anew()

    @property
    def state(self) -> State:
        """The state of `run` and `stream`, by name. It is empty if the model has none."""
        return (self._session or self.session()).state

    def session(self, *, seed: int | None = None) -> Session:
        """A new session, with its own state and random stream. The seed defaults to the model's."""
        program = self._program
        return Session(program if seed is None else replace(program, seed=check_seed(seed)))

    def __repr__(self) -> str:
        def describe(ports: Iterable[Port]) -> str:
            return ", ".join(port.name for port in ports)

        return f"<gengine.Model ({describe(self.inputs)}) -> ({describe(self.outputs)})>"

    def _pack(self) -> Bundle:
        for path, loaded in self._stamps.items():
            if stamp(path) != loaded:
                raise Error(f"cannot pickle: '{os.fsdecode(path)}' has changed since it was loaded")
        if self._weights or len(self._stamps) > 1:
            with tempfile.NamedTemporaryFile(prefix="gengine-", buffering=0) as file:
                Path(file.name).write_bytes(self._content)
                path = self._path or absolute(file.name)
                return bundle_files(
                    self._engine.handle, path, self._weights, self._allow_dirs, self._chosen
                )
        return Bundle(self._content or Path(os.fsdecode(self._path)).read_bytes())

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[Any, ...]]:
        bundle = self._bundle or self._pack()
        return restore, (bundle.model, bundle.weights, self._options, self.state.copy())

    def __copy__(self) -> "Model":
        """Shares the compiled model, which never changes, and copies the state."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _session=copy.copy(self._session), _listener=None)
        twin._start_anew()
        return twin

    def __deepcopy__(self, memo: object) -> "Model":
        return copy.copy(self)


class Unpickled:
    """The latest models to be unpickled. A worker drops a task's arguments when it ends."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.lock = threading.Lock()
        self.models: dict[str, Model] = {}


_unpickled = Unpickled()
os.register_at_fork(after_in_child=_unpickled.clear)


def restore(
    content: bytes,
    weights: bytes | None,
    options: dict[str, Any],
    state: Mapping[str, Any] | None = None,
) -> Model:
    """Loads a pickled model, unless this process has already. State is never shared."""
    bundle = Bundle(content, weights)
    key = bundle.digest() + repr(options)
    with _unpickled.lock:
        models = _unpickled.models
        model = models.pop(key, None)
        if model is None:
            with bundle.unpacked() as source:
                model = Model(source, **options)
            model._bundle = bundle
        models[key] = model
        if len(models) > MAX_UNPICKLED:
            del models[next(iter(models))]
    if model._states:
        model = copy.copy(model)
        model.state.update(state or {})
    return model
