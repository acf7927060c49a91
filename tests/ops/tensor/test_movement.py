"""Ops that move elements, against NumPy, on random shapes and elements of each width and kind."""

import itertools

import ml_dtypes
import numpy as np
from batch import INTEGERS, WIDTHS, ints

TYPES = [*WIDTHS, np.object_, np.object_, ml_dtypes.bfloat16, ml_dtypes.int4]


def tensors(batch, count, least_rank=1):
    for _ in range(count):
        yield batch.values(batch.shape(least_rank, 5), batch.pick(TYPES))


def zero_like(x):
    return np.array("" if x.dtype == object else 0, x.dtype)


def test_transpose(batch):
    large = [batch.values(shape) for shape in ([517, 259], [3, 200, 300], [9, 40, 40, 11])]
    for x in [*tensors(batch, 60), *large, *large]:
        perm = batch.random.permutation(x.ndim).tolist()
        batch.add("Transpose", [x], x.transpose(perm), perm=perm)
    for planes, pixels in itertools.product([2, 3], [4, 9, 5001]):
        x = batch.values([2, planes, pixels])
        batch.add("Transpose", [x], x.transpose(0, 2, 1), perm=[0, 2, 1])
        batch.add("Transpose", [x.transpose(0, 2, 1).copy()], x, perm=[0, 2, 1])
    for width in range(1, 70, 3):
        x = batch.values([3, 5, width], np.uint8)
        batch.add("Transpose", [x], x.transpose(1, 0, 2), perm=[1, 0, 2])
    batch.check()


def test_slice_clamps_its_bounds(batch):
    for x in tensors(batch, 80):
        axes = batch.random.permutation(x.ndim)[: batch.pick([1, 2, 3])]
        cuts, rows = [slice(None)] * x.ndim, []
        for axis in axes:
            size = x.shape[axis]
            start = batch.pick([*range(-size, size), 2**63 - 1])
            end = batch.pick([*range(-size, size), 2**63 - 1, -(2**63)])
            step = batch.pick([1, 1, 2, -1, -3, 2**63 - 1, -(2**63)])
            cuts[axis] = slice(start, end, step)
            rows.append([start, end, axis - batch.pick([0, x.ndim]), step])
        batch.add("Slice", [x, *np.array(rows, np.int64).T], x[tuple(cuts)])
    x = batch.values([4])
    batch.add("Slice", [x, ints(-9), ints(-(2**63)), ints(0), ints(-1)], x[:1])
    batch.check()


def test_concat_and_split_undo_each_other(batch):
    for x in [*tensors(batch, 40), batch.values([300, 700])]:
        axis = int(batch.random.integers(-x.ndim, x.ndim))
        places = np.sort(batch.random.integers(0, x.shape[axis] + 1, batch.pick([0, 1, 3])))
        parts = np.split(x, places, axis)
        batch.add("Concat", parts, x, axis=axis)
        batch.add("Split", [x, ints(*(part.shape[axis] for part in parts))], parts, axis=axis)
    x = batch.values([7])
    batch.add("Split", [x], [x[:3], x[3:6], x[6:]], num_outputs=3)
    batch.check()


def test_pad_in_every_mode_and_wider_than_the_data(batch):
    for mode, _ in itertools.product(["constant", "reflect", "edge", "wrap"], range(25)):
        x = batch.values(batch.shape(1, 3, (1, 2, 3, 6)), batch.pick(TYPES))
        pads = batch.random.choice([0, 0, 1, 2, 13], (2, x.ndim))
        kept = x
        if x.shape[0] > 2:
            side = batch.pick([0, 1])
            pads[side, 0] = -2
            kept = x[:-2] if side else x[2:]
        value = batch.values([], x.dtype.type)
        options = {"constant_values": value} if mode == "constant" else {}
        want = np.pad(kept, np.maximum(pads.T, 0), mode, **options)
        batch.add("Pad", [x, pads.ravel(), value], want, mode=mode)
    x = batch.values([2], np.object_)
    batch.add("Pad", [x, ints(9, 1)], np.pad(x, (9, 1), constant_values=""))
    x = batch.values([2, 3])
    batch.add("Pad", [x, ints(0, -4, 0, 3)], np.zeros([2, 2], np.float32))
    batch.add("Pad", [x[:0], ints(1, 0, 1, 0)], np.zeros([2, 3], np.float32))
    batch.add("Pad", [x, ints(1, 0), None, ints(-1)], np.pad(x, [(0, 0), (1, 0)]))
    batch.check()


def test_expand_and_tile(batch):
    for _ in range(40):
        x = batch.values(batch.shape(1, 3, (1, 1, 2, 5)), batch.pick(TYPES))
        shape = [2, *(batch.pick([1, 3, 21]) if size == 1 else size for size in x.shape)]
        repeats = batch.random.choice([0, 1, 1, 2, 3, 9], x.ndim)
        batch.add("Expand", [x, ints(*shape)], np.broadcast_to(x, shape))
        batch.add("Tile", [x, repeats], np.tile(x, repeats))
    batch.check()


def test_gather_forms(batch):
    for x in tensors(batch, 30):
        axis = int(batch.random.integers(x.ndim))
        size = x.shape[axis]
        indices = batch.random.integers(-size, size, batch.shape(0, 2, (0, 1, 1, 3)), np.int32)
        batch.add("Gather", [x, indices], np.take(x, indices, axis), axis=axis)
        indices = batch.random.integers(-size, size, (*x.shape[:axis], 4, *x.shape[axis + 1 :]))
        batch.add("GatherElements", [x, indices], np.take_along_axis(x, indices, axis), axis=axis)
        tuples = [batch.random.integers(-size, size, 4) for size in x.shape[: axis + 1]]
        batch.add("GatherND", [x, np.stack(tuples, -1)], x[tuple(tuples)])
    batch.check()


def test_scatter_forms_apply_each_update_in_turn(batch):
    reductions = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    for (name, function), dtype in itertools.product(reductions.items(), [np.float32, *INTEGERS]):
        x, updates = batch.values([4, 3], dtype), batch.values([6, 3], dtype)
        rows = batch.random.integers(-4, 4, [6, 3])
        want = x.copy()
        function.at(want, (rows, np.arange(3)), updates)
        batch.add("ScatterElements", [x, rows, updates], want, reduction=name)
        want = x.copy()
        function.at(want, rows[:, 0], updates)
        batch.add("ScatterND", [x, rows[:, :1], updates], want, reduction=name)
    batch.check()


def test_scatter_mean_of_integers_is_exact(batch):
    for dtype in INTEGERS:
        x, updates = batch.values([1, 9], dtype), batch.values([6, 9], dtype)
        want = ((x.astype(object) + updates.astype(object).sum(0)) // 7).astype(dtype)
        batch.add("ScatterND", [x, np.zeros([6, 1], np.int64), updates], want, reduction="mean")
    batch.check()


def test_selections(batch):
    for x in tensors(batch, 15, least_rank=2):
        mask = batch.values([x.shape[1]], np.bool_)
        diagonal = batch.pick([-(2**63), -2, 0, 1, 2**63 - 1])
        near = min(max(diagonal, -99), 99)
        batch.add("Compress", [x, mask], np.compress(mask, x, 1), axis=1)
        batch.add("NonZero", [x], np.array(np.nonzero(x)))
        for upper, keep in enumerate([np.tril, np.triu]):
            want = np.where(keep(np.ones(x.shape, bool), near), x, zero_like(x))
            batch.add("Trilu", [x, np.int64(diagonal)], want, upper=upper)
    batch.add("NonZero", [np.zeros([2, 3], np.float32)], np.zeros([2, 0], np.int64))
    batch.check()
