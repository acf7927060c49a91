"""Session and State: what a model remembers from one run to the next."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from gengine import _native
from gengine._errors import Error
from gengine._ports import OPTIONAL, Data, Inputs, Outputs, Port, Signature, Value, to_native
from gengine._stream import Frame, Mark, Stream, open_reader

PathLike = str | os.PathLike[str]
Listener = Callable[[str, Any], object]


@dataclass(frozen=True)
class Program:
    """What a session needs of a model. It does not refer to the Model, which may own a session."""

    handle: object
    signature: Signature
    states: tuple[Port, ...]
    timeout: float
    threads: int
    seed: int

    def create_session(self) -> object:
        return _native.create_session(self.handle, self.timeout, self.seed)


class Session:
    """One state of a model, from Model.session. Threads that share a session take turns."""

    __module__ = "gengine"

    def __init__(self, program: Program) -> None:
        self._program = program
        self._lock = threading.RLock()
        self._handle = program.create_session()
        self._is_closed = False
        self._mark = Mark()
        self._listener: Listener | None = None
        _sessions.add(self)

    def run(self, /, *values: Value | Mapping[str, Value] | None, **named: Value) -> Outputs:
        """As Model.run. A run that fails leaves the state as it was."""
        arrays = self._program.signature.bind(values, named)
        with self._lock:
            while (outputs := _native.run(self._checked_handle(), arrays, self._listener)) is None:
                pass
        return outputs

    def listen(self, listener: Listener | None) -> None:
        """Has `run` call listener(name, value) for each value that a gengine.Yield hands out.

        It may be called on any thread. An exception ends the run, and is raised by `run`.
        """
        self._listener = listener

    def stream(self, frames: Iterable[Frame] | PathLike, *, live: bool = False) -> Stream:
        """Yields what `run` would return for each frame, with several frames in flight.

        A frame is one value, a tuple of values or a mapping from input names. A path, or "-", is
        cut into frames for the first input without a default. The iterable is read a few frames
        ahead, on another thread unless it is a list, a tuple or an array. With `live`, the oldest
        waiting frame is dropped rather than fall behind.
        """
        program = self._program
        reader = open_reader(
            frames, program.handle, program.signature, program.threads, live, self._mark
        )
        return Stream(reader, self._take, self._leave)

    def reset(self) -> None:
        """Returns the state to its first values, and random ops to the start of their stream."""
        with self._lock:
            if self._handle is None and not self._is_closed:
                self._handle = self._program.create_session()
            _native.reset(self._checked_handle())

    @property
    def state(self) -> "State":
        """What the next run will read, by name."""
        return State(self)

    def close(self) -> None:
        """Frees the session's memory, as the end of a `with` block does."""
        with self._lock:
            self._handle, self._is_closed = None, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> "Session":
        twin = Session(self._program)
        twin.state.update(self.state.copy())
        return twin

    def __deepcopy__(self, memo: object) -> "Session":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a session; pickle its model and session.state.copy()")

    def _checked_handle(self) -> object:
        if self._is_closed:
            raise Error("the session is closed")
        if self._mark.is_reader:
            raise Error("a stream's iterable runs ahead of the state; use that in the loop's body")
        if self._handle is None:
            raise Error("the state was in use when the process forked; call reset() to start anew")
        return self._handle

    def _take(self, frames: list[Inputs]) -> Outputs:
        with self._lock:
            while (outputs := _native.take(self._checked_handle(), frames)) is None:
                pass
        return outputs

    def _leave(self, frames: list[Inputs]) -> None:
        # The garbage collector calls this, so it must not wait. The next run discards them anyway.
        if self._lock.acquire(blocking=False):
            try:
                if self._handle is not None:
                    _native.leave(self._handle, frames)
            finally:
                self._lock.release()


class State(MutableMapping[str, Any]):
    """A session's state by name. Reading gives a new array, and assigning copies a value in."""

    __module__ = "gengine"

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ports = session._program.states
        self._positions = {port.name: index for index, port in enumerate(self._ports)}

    def __getitem__(self, name: str) -> Any:
        with self._session._lock:
            value = _native.get_state(self._session._checked_handle(), self._positions[name])
        for array in value if isinstance(value, list) else [] if value is None else [value]:
            array.flags.writeable = False  # or state[name][0] = 1 would silently do nothing
        return value

    def __setitem__(self, name: str, value: Data | None) -> None:
        index = self._positions[name]
        if value is None and self._ports[index]._code < OPTIONAL:
            raise TypeError(f"state '{name}' cannot be None")
        converted = to_native(value, self._ports[index], "state")
        with self._session._lock:
            _native.set_state(self._session._checked_handle(), index, converted)

    def __delitem__(self, name: str) -> NoReturn:
        raise TypeError("a state cannot be removed; reset() gives it its first value")

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return f"<gengine.State {self.copy()}>"

    def copy(self) -> dict[str, Any]:
        """Every state at one moment, also while other threads run."""
        with self._session._lock:
            return dict(self)

    __copy__ = copy


def recover_from_fork() -> None:
    for session in _sessions:
        session._lock = threading.RLock()
        if session._handle is not None and _native.abandon_if_used(session._handle):
            session._handle = None


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
os.register_at_fork(after_in_child=recover_from_fork)
