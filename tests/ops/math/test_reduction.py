"""Reductions, cumulative sums, ArgMax, TopK and Unique against NumPy."""

import itertools

import numpy as np
from batch import INTEGERS, NUMBERS, ints

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceSumSquare": lambda x, **where: np.sum(x * x, **where),
}
REAL_REDUCTIONS = {
    "ReduceMean": np.mean,
    "ReduceL1": lambda x, **where: np.sum(abs(x), **where),
    "ReduceL2": lambda x, **where: np.sqrt(np.sum(x * x, **where)),
    "ReduceLogSumExp": np.logaddexp.reduce,
}


def add_reduction(batch, op, function, x, wide):
    axes = batch.random.permutation(x.ndim)[: batch.pick([1, 1, 2, 4])]
    keeps = batch.pick([0, 1])
    want = function(wide, axis=tuple(axes), keepdims=keeps)
    batch.add(op, [x, axes], want.astype(x.dtype), keepdims=keeps)


def test_floats_over_random_axes(batch):
    for (op, function), dtype, _ in itertools.product(
        {**REDUCTIONS, **REAL_REDUCTIONS}.items(), [np.float32, np.float64], range(5)
    ):
        x = batch.values(batch.shape(1, 2 if op == "ReduceProd" else 4), dtype)
        add_reduction(batch, op, function, x, x.astype(np.float64))
    for shape, axis in itertools.product([[300, 700], [3, 70001]], [0, 1]):
        x = batch.values(shape) + 1000
        batch.add(
            "ReduceMean", [x, ints(axis)], x.mean(axis, np.float64, keepdims=True).astype("f")
        )
    batch.check(tolerance=1e-6)


def test_integers_wrap_round_exactly(batch):
    for (op, function), dtype in itertools.product(REDUCTIONS.items(), INTEGERS):
        x = batch.values(batch.shape(), dtype)
        add_reduction(batch, op, function, x, x)
    batch.check()


def test_an_empty_set_gives_the_identity(batch):
    for op, dtype, value in [
        ("ReduceSum", np.float32, 0),
        ("ReduceProd", np.int32, 1),
        ("ReduceMax", np.float32, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMin", np.bool_, True),
        ("ReduceLogSumExp", np.float64, -np.inf),
    ]:
        batch.add(op, [np.zeros([2, 0, 3], dtype), ints(1)], np.full([2, 1, 3], value, dtype))
    batch.check()


def test_nan_wins_wherever_it_stands(batch):
    x = batch.values([37, 37])
    np.fill_diagonal(x, np.nan)
    for axis, name in itertools.product([0, 1], ["Max", "Min"]):
        batch.add(f"Reduce{name}", [x, ints(axis)], np.full(37, np.nan, np.float32), keepdims=0)
        batch.add(f"Arg{name}", [x], np.arange(37), axis=axis, keepdims=0)
    batch.check()


def test_argmax_and_topk_break_ties_by_index(batch):
    for dtype, shape in itertools.product(NUMBERS, [[3, 300], [4, 6, 270], [9]]):
        x = batch.random.choice(batch.values([20], dtype), shape)
        axis = int(batch.random.integers(x.ndim))
        size = x.shape[axis]
        batch.add("ArgMax", [x], x.argmax(axis), axis=axis, keepdims=0)
        last = size - 1 - np.flip(x, axis).argmin(axis, keepdims=True)
        batch.add("ArgMin", [x], last, axis=axis, select_last_index=1)
        largest, k = batch.pick([0, 1]), batch.pick([0, 1, 3, size])
        ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
        order = np.argsort(-ranks if largest else ranks, axis, "stable").take(range(k), axis)
        results = [np.take_along_axis(x, order, axis), order]
        batch.add("TopK", [x, ints(k)], results, axis=axis, largest=largest)
    batch.check()


def test_unique(batch):
    for dtype, axis in itertools.product([np.float32, np.int8, np.uint64], [None, 0, 1, 2]):
        x = batch.random.choice(batch.values([2], dtype), np.roll([30, 2, 2], axis or 0))
        values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
        batch.add("Unique", [x], [values, firsts, inverse.ravel(), counts], axis=axis)
    batch.add("Unique", [np.zeros(0, np.float32)], [np.zeros(0, np.float32), ints(), ints()])
    batch.check()


def test_running_sums(batch):
    for exclusive, reverse, axis in itertools.product([0, 1], [0, 1], [0, 1, -1]):
        x = batch.values([3, 300, 2], np.int32)
        flipped = np.flip(x, axis) if reverse else x
        want = np.cumsum(flipped, axis, np.int32) - exclusive * flipped
        want = np.flip(want, axis) if reverse else want
        batch.add("CumSum", [x, np.int64(axis)], want, exclusive=exclusive, reverse=reverse)
    batch.check()
