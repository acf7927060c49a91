"""Seeded data for TFLite tests, and cases whose expected outputs come from LiteRT."""

import numpy as np
from harness import write_case
from tflite_builder import constant, given

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


class Data:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def floats(self, *shape):
        return np.asarray(self.random.normal(0, 2, shape), np.float32)

    def integers(self, low, high, *shape, dtype=np.int32):
        return np.asarray(self.random.integers(low, high, shape), dtype)

    def x(self, *shape):
        """A float input."""
        return given(self.floats(*shape))

    def flags(self, *shape):
        return given(self.floats(*shape) > 0)

    def q(self, dtype, *shape, scale=0.047, offset=3):
        """A quantised input, with its zero point `offset` from the middle of the type."""
        limits = np.iinfo(dtype)
        data = self.integers(limits.min, limits.max + 1, *shape, dtype=dtype)
        return given(data, scale, middle(dtype) + offset)

    def weights(self, *shape, axis=0):
        """int8 weights with a scale for each index of `axis`."""
        scales = self.random.uniform(0.002, 0.01, shape[axis])
        return constant(self.integers(-127, 128, *shape, dtype=np.int8), scales, axis=axis)

    def bias(self, x, weights, count, dtype=np.int32):
        return constant(self.integers(-2000, 2000, count, dtype=dtype), x.scale * weights.scale)


def middle(dtype):
    return 128 if dtype == np.uint8 else 0


def write_cases(folder, models, atol=1e-5):
    """Quantised outputs may be off by one, since TFLite rounds ties away from zero, and twice."""
    for name, model in models.items():
        try:
            outputs = model.run()
        except (RuntimeError, ValueError) as error:
            raise AssertionError(f"LiteRT refuses {name}") from error
        is_rounded = name.startswith("rounded_")
        data_sets = [(model.feeds, outputs)]
        tolerance = {"rtol": 0, "atol": 1} if is_rounded else {"rtol": 1e-4, "atol": atol}
        write_case(folder / name, model.serialize(), data_sets, **tolerance)
    return folder


def write_stream(folder, model, frames, rtol=1e-4, atol=1e-5):
    """A case whose data sets are the runs of one interpreter, and so carry its state."""
    outputs = model.run_frames(frames)
    return write_case(folder, model.serialize(), zip(frames, outputs, strict=True), rtol, atol)
