"""A model's inputs, outputs and states, and the conversion of Python values to them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengine import _native
from gengine._errors import Error

Value = ArrayLike | os.PathLike[str]
Inputs = list[NDArray[Any] | None]  # None leaves an input to its default
Outputs = list[NDArray[Any]]


@dataclass(frozen=True, slots=True)
class Port:
    """An input or output. A dimension that varies is its name or None; so is an unknown rank.

    A quantised port has real = scale * (stored - zero_point); any other has a scale of 0.
    `sample_rate` is that of the sound which an input takes, in Hz, or 0 if it states none.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    optional: bool
    scale: float
    zero_point: int
    sample_rate: int = field(default=0, repr=False)


def list_ports(model: object, kind: Literal["i", "o", "s"]) -> tuple[Port, ...]:
    """The inputs, the outputs or the states."""
    ports: list[Port] = []
    while fields := _native.describe_port(model, kind, len(ports)):
        name, dtype, sizes, names, optional, scale, zero_point, rate = fields
        dimensions = (s if s >= 0 else n for s, n in zip(sizes or (), names, strict=True))
        shape = None if sizes is None else tuple(dimensions)
        ports.append(Port(name, np.dtype(dtype), shape, optional, scale, zero_point, rate))
    return tuple(ports)


def convert(array: NDArray[Any], port: Port, role: str, *, may_round: bool) -> NDArray[Any]:
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = array.astype(port.dtype, order="C")
            # The first test misses an int64 that float64 rounds, the second a wrap of the sign.
            if may_round or (
                np.array_equal(converted, array, equal_nan=True)
                and np.array_equal(converted.astype(array.dtype), array, equal_nan=True)
            ):
                return converted
    raise Error(f"{role} '{port.name}' must be {port.dtype}, which cannot hold this {array.dtype}")


def to_array(value: ArrayLike | None, port: Port, role: str = "input") -> NDArray[Any] | None:
    """Gives a contiguous array of the port's type, which is `value` itself if possible."""
    if type(value) is np.ndarray:
        array = value
    elif value is None:
        return None
    elif isinstance(value, bytes):
        array = np.frombuffer(value, np.uint8)
    else:
        array = np.asarray(value)
        if array.ndim == 0 and port.shape and all(size == 1 for size in port.shape):
            array = array.reshape((1,) * len(port.shape))
    if array.dtype != port.dtype:
        # Python's own floats are all float64, whatever type they are meant for.
        rounds = port.dtype == np.float32 or (port.dtype.kind == "f" and array is not value)
        return convert(array, port, role, may_round=rounds and array.dtype.name == "float64")
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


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

    def _to_input(self, value: Value | None, port: Port) -> NDArray[Any] | None:
        if type(value) is not np.ndarray and isinstance(value, os.PathLike):
            # The join keeps a file called "-" from meaning standard input.
            path = os.fsencode(os.path.join(os.curdir, value) if str(value) == "-" else value)
            return _native.load_input(self._model, path, self.inputs.index(port))
        return to_array(value, port)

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
