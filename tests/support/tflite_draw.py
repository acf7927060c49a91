"""Draws seeded random models of one TFLite operator, for the sweeps."""

import numpy as np
from tflite_builder import Model, Spec, constant, given, result
from tflite_cases import Data, middle

F32, I8, U8, I16, I32, I64 = np.float32, np.int8, np.uint8, np.int16, np.int32, np.int64
BYTES = (I8, U8)
MOVED = (F32, I8, U8, I16, I32, I64)
EDGES = F32([0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1, -1, 0.1, 3, -3, 6, 1e-30, 88, -104])
EXTREMES = F32([np.nan, np.inf, -np.inf, 2**31, -(2**31), 2**63, 3e38, -3e38, 255.5, -128.5, 65536])
SWEEPS = {}


def sweep(names):
    """Registers a function that makes a model for any of these operators."""

    def register(function):
        SWEEPS.update(dict.fromkeys(names.split(), function))
        return function

    return register


class Draw(Data):
    """The choices for one model."""

    def __init__(self, name, seed):
        super().__init__([seed, *name.encode()])
        self.name = name
        self.tolerance = {"rtol": 0, "atol": 0}
        # What the file says of the inputs' shapes.
        self.style = self.pick("exact", "exact", "open", "absent", "stale")

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return self.pick(False, True)

    def shape(self, low=1, high=4, empty=True):
        shape = [self.number(1, 4) for _ in range(self.number(low, high))]
        if shape and empty and self.number(0, 7) == 0:
            shape[self.number(0, len(shape) - 1)] = 0
        return shape

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def values(self, dtype, shape, edges=EDGES):
        """Many are equal, or lie on an edge."""
        if dtype is bool:
            return np.asarray(self.floats(*shape) > 0)
        if np.issubdtype(dtype, np.floating):
            chosen = self.random.choice(edges, shape)
            return np.where(self.floats(*shape) > 0, chosen, self.floats(*shape)).astype(dtype)
        low, high = max(np.iinfo(dtype).min, -32768), min(np.iinfo(dtype).max, 32767)
        few = self.integers(max(low, -3), 4, *shape)
        return np.where(self.floats(*shape) > 0, few, self.integers(low, high + 1, *shape)).astype(
            dtype
        )

    def quantization(self, dtype, size=1.0):
        """A scale and a zero point for values of about this size, or nothing for other types."""
        if dtype not in (I8, U8, I16):
            return ()
        scale = size * self.pick(1 / 32, self.random.uniform(0.02, 0.06))
        return (scale / 256, 0) if dtype == I16 else (scale, middle(dtype) + self.number(-20, 20))

    def tensor(self, dtype, shape, size=1.0):
        return given(self.values(dtype, shape), *self.quantization(dtype, size))

    def operand(self, value, dtype=I32):
        """A constant or an input."""
        value = np.asarray(value, dtype)
        return self.pick(constant, given)(value) if value.size else constant(value)

    def rounds(self, dtype, steps=1):
        is_float = np.issubdtype(dtype, np.floating)
        if is_float or dtype in (I8, U8, I16):
            self.tolerance = (
                {"rtol": 1e-4, "atol": 5e-5} if is_float else {"rtol": 0, "atol": steps}
            )

    def model(self, inputs, settings=None, out=None, custom=None):
        model = Model()
        operands = [self.disguise(model, spec) for spec in inputs]
        return model.returns(
            model.op(self.name, operands, settings, out or like(inputs[0]), custom)
        )

    def disguise(self, model, spec):
        style = self.style
        if not isinstance(spec, Spec) or not spec.is_input or style == "exact":
            return spec
        rank = spec.data.ndim
        if style == "open":
            spec.fields |= {"shape": [1] * rank, "shapeSignature": [-1] * rank}
        elif style == "absent" and rank != 1:
            spec.fields |= {"shape": [], "hasRank": False}
        elif style == "stale" and spec.data.size:
            stale = like(spec)
            stale.fields["shape"] = self.pick([], [1] * rank, list(spec.data.shape))
            return model.op("RESHAPE", [spec, I32(spec.data.shape)], out=stale)
        return spec


def like(spec):
    return result(spec.dtype, spec.scale, spec.zero_point)


def alike(spec, data):
    return given(data, spec.scale, spec.zero_point)


def partner(d, shape):
    """A shape that broadcasts with this one."""
    return [d.pick(size, size, 1) for size in shape[d.number(0, len(shape)) :]]
