"""Stream: reads frames ahead of a session, and yields their results in order."""

import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self

import numpy as np

from gengine import _native
from gengine._errors import Error
from gengine._ports import Inputs, Outputs, Signature, Value

Frame = Value | tuple[Value | None, ...] | Mapping[str, Value]
Numbered = tuple[int, Inputs]
Item = Numbered | BaseException  # or else what ends the stream, which may be StopIteration

# How long a stream that ends early waits for the iterable to return, so that it is free again.
STOP_SECONDS = 0.5


def numbered(error: Error, number: int) -> Error:
    """Replaces the library's number, which misses drops and restarts when a stream resumes."""
    message = re.sub(r"^frame \d+: ", "", str(error))
    return Error(f"frame {number}: {message}", error.status)


def copy_frames(frames: Iterable[Any], signature: Signature) -> Iterator[Numbered]:
    """The iterable may fill the same buffer again while a frame is in flight."""
    for number, frame in enumerate(frames):
        try:
            arrays = signature.bind(frame if isinstance(frame, tuple) else (frame,), {})
        except Error as error:
            raise numbered(error, number) from None
        yield number, [x.copy() if isinstance(x, np.ndarray) else x for x in arrays]


class Mark(threading.local):
    """Tells a session that the calling thread reads ahead for one of its streams."""

    is_reader = False

    def while_reading(self, frames: Iterator[Numbered]) -> Iterator[Numbered]:
        self.is_reader = True
        yield from frames


class Reader:
    """Reads an iterable that never waits. A stream holds up to `depth` of its frames."""

    def __init__(self, frames: Iterator[Numbered], depth: int) -> None:
        self.frames = frames
        self.depth = depth

    def get(self, *, wait: bool) -> Item | None:
        try:
            return next(self.frames)
        except Exception as end:
            return end

    def release(self) -> None:
        """Notes that the stream is done with a frame."""

    def stop(self) -> None:
        """Reads no further."""


class ThreadReader(Reader):
    """Reads on a thread of its own, so that no result waits for a later frame to arrive."""

    def __init__(
        self,
        frames: Iterator[Numbered],
        depth: int,
        live: bool,
        cancel: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(frames, depth)
        self.live = live
        self.cancel = cancel
        self.is_stopped = False
        self.process = 0
        self.thread: threading.Thread | None = None
        self.waiting: SimpleQueue[Item] = SimpleQueue()
        # A token for each frame that may yet be read. One more than the stream holds can wait.
        self.room: SimpleQueue[None] = SimpleQueue()
        for _ in range(depth + 1):
            self.release()

    def read(self, stdin: object) -> None:
        """Keeps `stdin` open: Python aborts if it closes it at exit while a thread waits in it."""
        try:
            for frame in self.frames:
                if not (self.live and self.room.empty() and self.drop_oldest()):
                    self.room.get()
                if self.is_stopped:
                    return
                self.waiting.put(frame)
            self.waiting.put(StopIteration())
        except BaseException as error:
            self.waiting.put(error)

    def drop_oldest(self) -> bool:
        try:
            self.waiting.get_nowait()
        except Empty:
            return False
        return True

    def get(self, *, wait: bool) -> Item | None:
        if self.thread is None:
            self.process = os.getpid()
            self.thread = threading.Thread(
                target=self.read, args=(sys.stdin,), name="gengine stream", daemon=True
            )
            self.thread.start()
        if wait and self.process != os.getpid():
            raise Error("a stream cannot go on in a forked process")
        try:
            return self.waiting.get(wait)
        except Empty:
            return None

    def release(self) -> None:
        self.room.put(None)

    def stop(self) -> None:
        self.is_stopped = True
        self.release()
        self.waiting.put(StopIteration())
        # A child shares a source's descriptors with its parent, whose reads must go on.
        if self.thread and self.process == os.getpid():
            self.cancel()
            if self.thread is not threading.current_thread() and not sys.is_finalizing():
                self.thread.join(STOP_SECONDS)


def read_source(source: object) -> Iterator[Frame]:
    while (frame := _native.read_source(source)) is not None:
        yield frame


def open_reader(
    frames: Any, model: object, signature: Signature, threads: int, live: bool, mark: Mark
) -> Reader:
    # A frame that has started cannot be dropped, so a live stream starts no more than can run.
    depth = threads if live else 2 * threads + 2
    if isinstance(frames, str | os.PathLike):
        index = next((i for i, port in enumerate(signature.inputs) if not port.optional), 0)
        source = _native.create_source(model, os.fsencode(frames), index)
        arguments = ((None,) * index + (frame,) for frame in read_source(source))
        cancel = partial(_native.cancel_source, source)
        return ThreadReader(copy_frames(arguments, signature), depth, live, cancel)
    copies = copy_frames(iter(frames), signature)
    if type(frames) in (list, tuple, range, np.ndarray) and not live:
        return Reader(copies, depth)
    return ThreadReader(mark.while_reading(copies), depth, live)


class Stream:
    """An iterator over the outputs of frames, from Model.stream or Session.stream.

    `frame` is the number of the last frame that it yielded, from 0, and `dropped` is how many
    before that one a live stream left out. Closing or dropping it stops its work.
    """

    __module__ = "gengine"

    def __init__(
        self,
        reader: Reader,
        take: Callable[[list[Inputs]], Outputs],
        leave: Callable[[list[Inputs]], None],
    ) -> None:
        self.frame, self.dropped = -1, 0
        self._reader: Reader | None = reader
        self._take, self._leave = take, leave
        self._turn = threading.RLock()
        self._frames: list[Inputs] = []  # `take` removes the first
        self._numbers: deque[int] = deque()
        self._end: BaseException | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Outputs:
        with self._turn:
            if self._reader is None:
                raise StopIteration
            try:
                return self._advance(self._reader)
            except BaseException:
                self.close()
                raise

    def _advance(self, reader: Reader) -> Outputs:
        while self._end is None and len(self._frames) < reader.depth:
            item = reader.get(wait=not self._frames)
            if item is None:
                break
            if isinstance(item, BaseException):
                self._end = item
            else:
                self._numbers.append(item[0])
                self._frames.append(item[1])
        if self._end is not None and not self._frames:
            raise self._end
        number = self._numbers.popleft()
        try:
            outputs = self._take(self._frames)
        except Error as error:
            raise numbered(error, number) from None
        reader.release()
        self.dropped += number - self.frame - 1
        self.frame = number
        return outputs

    def close(self) -> None:
        """Discards the frames that were read ahead. The state stays as of the last one yielded."""
        reader, self._reader = self._reader, None
        if reader:
            self._leave(self._frames)
            self._frames, self._end = [], None
            reader.stop()

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle or copy a stream")
