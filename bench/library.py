"""Drives a build of libgengine through ctypes, so that the benchmark needs no installation."""

import ctypes
import functools
import math
import os
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from cases import Arrays
from engines import Loaded
from numpy.typing import NDArray

TYPES = {1: "float32", 2: "uint8", 3: "int8", 5: "int16", 6: "int32", 7: "int64", 9: "bool"}
TYPES |= {10: "float16", 11: "float64"}
STRING = np.dtype([("text", np.uintp), ("length", np.uintp)])  # a ge_string
TYPE_NUMBERS = {name: number for number, name in TYPES.items()} | {STRING.name: 8}


class Tensor(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("type", c_int32), ("rank", c_int32), ("shape", c_int64 * 10)]


LOG = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
STRICT_DELEGATE = 1 << 2


class EngineOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("threads", c_int32),
        ("unused", c_void_p * 8),
        ("log", LOG),
        ("log_user", c_void_p),
    ]


class ModelOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("flags", c_uint32),
        ("weights", c_char_p),
        ("delegates", POINTER(c_char_p)),
        ("settings", POINTER(c_char_p)),
        ("shapes", POINTER(c_char_p)),
        ("unused", POINTER(c_char_p) * 3),
        ("outputs", POINTER(c_char_p)),
        ("cache_dir", c_char_p),
        ("states", POINTER(c_char_p)),
    ]


class Error(ctypes.Structure):
    _fields_ = [("status", c_int32), ("message", ctypes.c_char * 2044)]


def as_strings(text: str | list[str]) -> tuple[Any, object]:
    """A string tensor, and what keeps its bytes alive."""
    kept = [each.encode() for each in ([text] if isinstance(text, str) else text)]
    places = [
        (ctypes.cast(ctypes.c_char_p(each), ctypes.c_void_p).value, len(each)) for each in kept
    ]
    return np.array(places, STRING).reshape(() if isinstance(text, str) else -1), kept


def copy_of(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype != STRING:
        return array.copy()
    texts = [ctypes.string_at(*each).decode() for each in array.ravel().tolist()]
    return np.array(texts, object).reshape(array.shape)


def describe(array: NDArray[Any]) -> object:
    return byref(Tensor(array.ctypes.data, TYPE_NUMBERS[array.dtype.name], array.ndim, array.shape))


LISTENER = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_void_p)


@dataclass
class Session(Loaded):
    # The listener is called for each value that is yielded.
    listen: Callable[[Callable[[], object]], None] = lambda _: None
    borrowed_outputs: Callable[[], Arrays] = list
    reset: Callable[[], object] = lambda: None
    cancel: Callable[[], object] = lambda: None


class Gengine:
    def __init__(
        self,
        build: Path,
        isa: str | None = None,
        delegate: str | None = None,
        setting: str | None = None,
        cache_dir: str | None = None,
        state: str | None = None,
        shape: str | None = None,
        is_strict: bool = False,
        log: Callable[[str], object] | None = None,
    ) -> None:
        path = build / "lib/libgengine.so"
        if not path.exists():
            raise SystemExit(f"{path} is missing: build gengine, or name a folder by --build")
        self.library = ctypes.CDLL(str(path.resolve()))
        self.library.ge_version.restype = c_char_p
        self.library.ge_session_output.restype = POINTER(Tensor)
        self.version = f"gengine {self.library.ge_version().decode()}"
        self.environment = {"GENGINE_ISA": isa} if isa else {}
        self.delegates = (c_char_p * 2)(delegate.encode() if delegate else None)
        self.settings = (c_char_p * 2)(setting.encode() if setting else None)
        self.states = (c_char_p * 2)(state.encode()) if state else None
        self.cache_dir = cache_dir.encode() if cache_dir else None
        self.shapes = (c_char_p * 2)(shape.encode()) if shape else None
        self.flags = STRICT_DELEGATE if is_strict else 0
        self.log = LOG(lambda _user, _level, line: log(line.decode())) if log else LOG()

    def call(self, function: str, *arguments: Any) -> None:
        error = Error()
        if getattr(self.library, function)(*arguments, byref(error)):
            raise RuntimeError(error.message.decode())

    def load_plugins(self) -> None:
        """Keeps the plugins' shared objects in the process, as importing a peer does its own."""
        options = EngineOptions(ctypes.sizeof(EngineOptions), 1)
        self.call("ge_engine_create", byref(options), byref(c_void_p()))

    def borrowed_outputs(self, session: c_void_p) -> Arrays:
        """In the session's own memory."""
        arrays: Arrays = []
        while pointer := self.library.ge_session_output(session, c_size_t(len(arrays))):
            tensor = pointer.contents
            shape, dtype = tensor.shape[: tensor.rank], np.dtype(TYPES.get(tensor.type, STRING))
            data = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(
                tensor.data or 0
            )
            arrays.append(np.frombuffer(memoryview(data), dtype).reshape(shape))
        return arrays

    def load(
        self, path: Path, inputs: Arrays, threads: int, outputs: Sequence[str] = ()
    ) -> Session:
        engine, model, session = c_void_p(), c_void_p(), c_void_p()
        engine_options = EngineOptions(ctypes.sizeof(EngineOptions), threads, log=self.log)
        model_options = ModelOptions(ctypes.sizeof(ModelOptions), delegates=self.delegates)
        model_options.settings, model_options.cache_dir = self.settings, self.cache_dir
        model_options.states, model_options.shapes = self.states, self.shapes
        model_options.flags = self.flags
        if outputs:
            model_options.outputs = (c_char_p * (len(outputs) + 1))(*map(str.encode, outputs))
        with mock.patch.dict(os.environ, self.environment):
            self.call("ge_engine_create", byref(engine_options), byref(engine))
            self.call("ge_model_load", engine, bytes(path), byref(model_options), byref(model))
        self.call("ge_session_create", model, byref(session))
        for index, array in enumerate(inputs):
            self.call("ge_session_set_input", session, c_size_t(index), describe(array))
        run = functools.partial(self.library.ge_session_run, session, None)

        def with_inputs(arrays: Arrays) -> Callable[[], object]:
            tensors = [(c_size_t(index), describe(array)) for index, array in enumerate(arrays)]

            def set_and_run() -> None:
                for index, tensor in tensors:
                    self.library.ge_session_set_input(session, index, tensor, None)
                if run():
                    self.call("ge_session_run", session)  # to raise its error

            return set_and_run

        def results() -> Arrays:
            self.call("ge_session_run", session)
            return [copy_of(each) for each in self.borrowed_outputs(session)]

        def close() -> None:
            self.library.ge_session_destroy(session)
            self.library.ge_model_destroy(model)
            self.library.ge_engine_destroy(engine)

        callbacks = []

        def listen(listener: Callable[[], object]) -> None:
            callbacks.append(LISTENER(lambda *_: listener()))
            self.library.ge_session_listen(session, callbacks[-1], None)

        reset = functools.partial(self.library.ge_session_reset, session)
        return Session(
            run,
            results,
            close,
            with_inputs,
            listen,
            functools.partial(self.borrowed_outputs, session),
            reset,
            functools.partial(self.library.ge_session_cancel, session),
        )
