"""A model's inputs, outputs and states, and the conversion of Python values to them."""

import importlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengine import _native
from gengine._errors import Error

Data = ArrayLike | Sequence[ArrayLike]
Value = Data | os.PathLike[str]
Inputs = list[object]  # arrays, results of _native.pack, and None for an input's default
Outputs = list[Any]  # arrays; for a sequence a list of them, and None for an empty optional

# Of ge_type.
STRING, FIRST_NARROW, SEQUENCE, OPTIONAL = 8, 16, 64, 128


@dataclass(frozen=True, slots=True)
class Port:
    """An input or output. A dimension that varies is its name or None; so is an unknown rank.

    A quantised port has real = scale * (stored - zero_point); any other has a scale of 0.
    `sample_rate` is that of the sound which an input takes, in Hz, or 0 if it states none.
    `type` is as in a graph file, such as "string" or "sequence(float32)". A sequence or an optional
    has the `dtype` of its arrays, and no shape.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    optional: bool
    scale: float
    zero_point: int
    sample_rate: int = field(default=0, repr=False)
    type: str = field(default="", repr=False, compare=False)
    _code: int = field(default=0, repr=False, compare=False)


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "string":
        return np.dtype(object)
    if not hasattr(np, name) and name != "bool":
        importlib.import_module("ml_dtypes")  # which teaches NumPy the names of its types
    return np.dtype(name)


def list_ports(model: object, kind: Literal["i", "o", "s"]) -> tuple[Port, ...]:
    """The inputs, the outputs or the states."""
    ports: list[Port] = []
    while fields := _native.describe_port(model, kind, len(ports)):
        name, code, text, element, sizes, names, has_default, scale, zero_point, rate = fields
        dimensions = (s if s >= 0 else n for s, n in zip(sizes or (), names, strict=True))
        shape = None if sizes is None or code >= SEQUENCE else tuple(dimensions)
        optional = has_default or code >= OPTIONAL
        dtype = dtype_named(element)
        ports.append(Port(name, dtype, shape, optional, scale, zero_point, rate, text, code))
    return tuple(ports)


def widen(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy cannot compare all the types of ml_dtypes, and float32 holds each of them."""
    return array.astype(np.float32) if array.dtype.type.__module__ == "ml_dtypes" else array


def stays_in_range(array: NDArray[Any], rounded: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    """A narrow float makes NaN or its largest value of what is too large: that is no rounding."""
    inside = np.abs(array) <= float(importlib.import_module("ml_dtypes").finfo(dtype).max)
    return bool(np.isfinite(rounded[inside]).all()) and np.array_equal(
        rounded[~inside], array[~inside], equal_nan=True
    )


def convert(given: NDArray[Any], port: Port, role: str, *, may_round: bool) -> NDArray[Any]:
    array = widen(given)
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = array.astype(port.dtype, order="C")
            wide = widen(converted)
            if may_round and (wide is converted or stays_in_range(array, wide, port.dtype)):
                return converted
            # The first test misses an int64 that float64 rounds, the second a wrap of the sign.
            if np.array_equal(wide, array, equal_nan=True) and np.array_equal(
                wide.astype(array.dtype), array, equal_nan=True
            ):
                return converted
    raise Error(f"{role} '{port.name}' must be {port.dtype}, which cannot hold this {given.dtype}")


def to_array(value: Any, port: Port, role: str) -> NDArray[Any]:
    """Gives a contiguous array of the port's type, which is `value` itself if possible."""
    if type(value) is np.ndarray:
        array = value
    elif isinstance(value, bytes):
        array = np.frombuffer(value, np.uint8)
    else:
        array = np.asarray(value)
        if array.ndim == 0 and port.shape and all(size == 1 for size in port.shape):
            array = array.reshape((1,) * len(port.shape))
    if array.dtype != port.dtype:
        # Python's own floats are all float64, whatever type they are meant for.
        rounds = port.dtype == np.float32 or ("float" in port.type and array is not value)
        return convert(array, port, role, may_round=rounds and array.dtype.name == "float64")
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def pack_strings(value: Any, port: Port, role: str) -> object:
    try:
        array = np.asarray(value, object)
        is_lone = isinstance(value, str | bytes)
        shape = (1,) * len(port.shape or ()) if is_lone else array.shape
        return _native.pack(STRING, tuple(array.ravel().tolist()), shape)
    except ValueError as error:
        raise Error(f"{role} '{port.name}' must be text, but {error}") from None


def pack_items(value: Any, port: Port, role: str) -> object:
    container = OPTIONAL if port._code >= OPTIONAL else SEQUENCE
    if container == OPTIONAL:
        value = [] if value is None else [value]
    elif not isinstance(value, list | tuple) or any(item is None for item in value):
        raise Error(f"{role} '{port.name}' is a sequence, and must be a list of arrays")
    inner = replace(port, _code=port._code - container)
    return _native.pack(port._code, tuple(to_native(item, inner, role) for item in value), ())


def to_native(value: Any, port: Port, role: str = "input") -> object:
    """Gives a value in the form that _native takes. Only an optional may be None."""
    if port._code == STRING:
        return pack_strings(value, port, role)
    if port._code >= SEQUENCE:
        return pack_items(value, port, role)
    array = to_array(value, port, role)
    # ml_dtypes does not extend the sign of a narrow integer, as gengine does.
    is_narrow_integer = port._code >= FIRST_NARROW and "int" in port.type
    return array.astype(np.int8) if is_narrow_integer else array


class Signature:
    """Matches the arguments of a call to a model's inputs."""

    def __init__(self, model: object) -> None:
        self._model = model
        self.inputs = list_ports(model, "i")
        self._positions = {port.name: index for index, port in enumerate(self.inputs)}

    def bind(self, values: Sequence[Any], named: Mapping[str, Any]) -> Inputs:
        if named or not values or len(values) != len(self.inputs) or hasattr(values[0], "keys"):
            values = self._arrange(values, named)
        return list(map(self._to_input, values, self.inputs))

    def _to_input(self, value: Value | None, port: Port) -> object:
        if value is None:
            return None
        if type(value) is not np.ndarray and isinstance(value, os.PathLike):
            # The join keeps a file called "-" from meaning standard input.
            path = os.fsencode(os.path.join(os.curdir, value) if str(value) == "-" else value)
            value = _native.load_input(self._model, path, self.inputs.index(port))
        return to_native(value, port)

    def _arrange(self, values: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        if len(values) == 1 and isinstance(values[0], Mapping):
            named = {**values[0], **named}
            values = ()
        if len(values) > len(self.inputs):
            raise Error(f"the model takes {len(self.inputs)} inputs, not {len(values)}")
        arranged = [*values] + [None] * (len(self.inputs) - len(values))
        for name, value in named.items():
            index = self._positions.get(name)
            if index is None:
                raise Error(f"the model has no input '{name}', only {list(self._positions)}")
            if index < len(values):
                raise Error(f"input '{name}' is given twice")
            arranged[index] = value
        return arranged
