"""Elementwise ops against NumPy, in every type and over all kinds of broadcasting."""

import itertools
import math

import numpy as np
import pytest
from batch import FLOATS, INTEGERS, NUMBERS, SIGNED, WIDTHS
from onnx.helper import np_dtype_to_tensor_dtype

BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "Less": np.less,
    "Greater": np.greater,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
    "Equal": np.equal,
}


def softplus(x):
    return np.logaddexp(0, x)


UNARY = {
    "Relu": lambda x: np.maximum(x, 0),
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "Sigmoid": lambda x: np.exp(-softplus(-x)),
    "Swish": lambda x: x * np.exp(-softplus(-x)),
    "Tanh": np.tanh,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Gelu": lambda x: x * (0.5 * np.vectorize(math.erfc)(-x / math.sqrt(2))),
    "Erf": np.vectorize(math.erf),
    "Round": np.rint,
    "Sign": np.sign,
    "Abs": np.abs,
}


def limits(dtype):
    info = np.iinfo(dtype)
    values = [info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 7, info.max - 1, info.max]
    return np.array([value for value in values if value >= info.min], dtype)


def broadcast_pair(batch):
    whole = batch.shape(0, 4, (1, 2, 3, 17, 40))
    pair = [[size if batch.random.random() < 0.7 else 1 for size in whole] for _ in range(2)]
    pair[1] = pair[1][batch.random.integers(len(whole) + 1) :]
    return pair[:: batch.pick([1, -1])]


def test_binary_ops_broadcast_in_every_type(batch):
    for (op, function), dtype in itertools.product(BINARY.items(), NUMBERS):
        a, b = (batch.values(shape, dtype) for shape in broadcast_pair(batch))
        batch.add(op, [a, b], function(a, b))
    batch.check()


def test_scalars_take_their_own_path_to_the_same_result(batch):
    for (op, function), dtype in itertools.product(BINARY.items(), [np.float32, *SIGNED[2:]]):
        a, b = batch.values([], dtype), batch.values([1], dtype)
        batch.add(op, [a, b], function(a, b))
    batch.check()


def test_large_operands_are_shared_among_threads(batch):
    for shapes in [([301, 701], [701]), ([70001, 3], [3]), ([3, 70001], [3, 1]), ([0, 3], [3])]:
        a, b = (batch.values(shape, np.int16) for shape in shapes)
        batch.add("Sub", [a, b], a - b)
        batch.add("Cast", [a], a.astype(np.float32), to=1)
    batch.check()


def test_integer_division_is_defined_at_the_limits(batch):
    for dtype in INTEGERS:
        a, b = limits(dtype)[:, None], limits(dtype)[limits(dtype) != 0]
        batch.add("Div", [a, b], (a - np.fmod(a, b)) // b)
        batch.add("Mod", [a, b], np.mod(a, b))
        batch.add("Mod", [a, b], np.fmod(a, b), fmod=1)
        batch.add("Abs", [a], abs(a))
        batch.add("Pow", [a, np.arange(5, dtype=dtype)], a ** np.arange(5, dtype=dtype))
    batch.check()


def test_bit_ops_keep_to_the_width_of_their_type(batch):
    for dtype in INTEGERS:
        a, b = limits(dtype)[:, None], limits(dtype)
        places = np.array([0, 1, 7, 8, 31, 32, 63, 64, 100], dtype)
        batch.add("BitShift", [a, places], a << places, direction="LEFT")
        batch.add("BitShift", [a, places], a >> places, direction="RIGHT")
        batch.add("BitwiseAnd", [a, b], a & b)
        batch.add("BitwiseOr", [a, b], a | b)
        batch.add("BitwiseXor", [a, b], a ^ b)
        batch.add("BitwiseNot", [b], ~b)
    batch.check()


def test_nan_survives_in_every_operand_and_lane(batch):
    for dtype in FLOATS:
        a, b = batch.values([37, 37], dtype), batch.values([37], dtype)
        np.fill_diagonal(a, np.nan)
        for op, (x, y) in itertools.product(["Min", "Max"], [(a, b), (b, a)]):
            batch.add(op, [x, y], BINARY[op](x, y))
        for low, high in [(-1, 1), (np.nan, 1), (-1, np.nan), (2, 1)]:
            bounds = [dtype(low), dtype(high)]
            batch.add("Clip", [a, *bounds], np.minimum(np.maximum(a, bounds[0]), bounds[1]))
        batch.add("Relu", [a], np.maximum(a, 0))
    batch.check()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-7)])
def test_activations_are_finite_and_accurate_over_the_whole_range(batch, dtype, tolerance):
    large = np.array([20, 90, 200, 1e4, 1e19, 3e38])
    x = np.concatenate([np.arange(-8, 8, 0.25), large, -large, [np.nan]]).astype(dtype)
    for op, function in UNARY.items():
        batch.add(op, [x], function(x.astype(np.float64)).astype(dtype))
    batch.check(tolerance=tolerance)


def test_where_and_clip_take_every_type(batch):
    for dtype in [*WIDTHS, np.uint64, np.float64, np.int32] * 2:
        first, second = broadcast_pair(batch)
        condition = batch.values(first, np.bool_)
        x, y = batch.values(second, dtype), batch.values(batch.pick([first, []]), dtype)
        batch.add("Where", [condition, x, y], np.where(condition, x, y))
    for dtype in NUMBERS:
        x, bound = batch.values([50], dtype), batch.values([], dtype)
        batch.add("Clip", [x, bound], np.maximum(x, bound))
        batch.add("Clip", [x, None, bound], np.minimum(x, bound))
    batch.check()


def test_cast_between_all_types(batch):
    for source, target in itertools.product([*NUMBERS, np.bool_], repeat=2):
        x = batch.values([19], source)
        x = abs(x) if source in FLOATS and target not in FLOATS + SIGNED else x
        batch.add("Cast", [x], x.astype(target), to=np_dtype_to_tensor_dtype(np.dtype(target)))
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    wide = halves.astype(np.float32)
    ties = wide[:-1] / 2 + wide[1:] / 2
    for far in (0, 2**32 + 512):  # one element that does not fit 32 bits changes the way
        many = np.float32([*np.linspace(-300, 300, 36), far])[::-1]
        for target, code in ((np.uint8, 2), (np.int32, 6)):
            batch.add("Cast", [many], many.astype(np.int64).astype(target), to=code)
    batch.add("Cast", [halves], wide, to=1)
    batch.add("Cast", [ties], ties.astype(np.float16), to=10)
    beyond = np.array([np.nan, np.inf, -1e30], np.float32)
    batch.add("Cast", [beyond], np.array([0, 2**63 - 1, -(2**63)]), to=7)
    batch.check()


def test_old_opsets_broadcast_from_an_axis(batch):
    x, y = batch.values([2, 3, 4, 3]), batch.values([3])
    batch.add("Mul", [x, y], x * y[:, None, None], broadcast=1, axis=1)
    batch.add("Less", [x, y], x < y, broadcast=1)
    batch.add("PRelu", [x, y], np.where(x < 0, x * y[:, None, None], x))
    batch.add("Clip", [x], np.minimum(x, 2), max=2.0)
    batch.check(opset=6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_atan2_finds_the_quadrant_of_zeros_and_infinities(batch, dtype):
    edges = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 6e4, -1e-4], dtype)
    for y, x in ((edges[:, None], edges), (batch.values([3, 37], dtype), batch.values([], dtype))):
        batch.add("Atan2", [y, x], np.arctan2(np.float64(y), np.float64(x)).astype(dtype))
    batch.check(tolerance=1e-15)
