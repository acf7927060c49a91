"""The options, types and edges of TFLite's operators that move elements."""

import numpy as np
from tflite_builder import constant, given, options, result
from tflite_draw import (
    BYTES,
    F32,
    I8,
    I16,
    I32,
    I64,
    MOVED,
    U8,
    alike,
    like,
    partner,
    sweep,
)

# ---- Shapes and slices ----


def moved(d, low=1, high=4, empty=True):
    return d.tensor(d.pick(*MOVED), d.shape(low, high, empty))


@sweep("RESHAPE")
def reshape(d):
    x = moved(d, 0)
    shape = [*d.random.permutation(x.data.shape), 1]
    if x.data.size:
        shape[d.axis(len(shape))] = -1
    settings = options("Reshape", newShape=shape)
    unused = constant(d.pick(I64([7]), I32([[7]])))
    return d.model(*d.pick(([x, d.operand(shape)],), ([x], settings), ([x, unused], settings)))


@sweep("SQUEEZE")
def squeeze(d):
    x = d.tensor(F32, [1, *d.shape(0, 2), 1])
    return d.model([x], options("Squeeze", squeezeDims=d.pick([], [0], [-1, 0], [0, 0, -1])))


@sweep("EXPAND_DIMS")
def expand_dims(d):
    x = moved(d, 0)
    return d.model([x, d.operand(d.axis(x.data.ndim + 1), d.pick(I32, I64))])


@sweep("TRANSPOSE")
def transpose(d):
    x = moved(d, 1, 6)
    rank = x.data.ndim
    return d.model([x, d.operand(d.random.permutation(rank) - rank * d.integers(0, 2, rank))])


@sweep("CONCATENATION PACK")
def join(d):
    packs = d.name == "PACK"
    x = moved(d, 0 if packs else 1)
    parts = [x] + [alike(x, d.values(x.dtype.type, x.data.shape)) for _ in range(d.number(0, 2))]
    axis = d.axis(x.data.ndim + packs)
    if not packs and x.dtype == I16:
        parts[-1].scale *= 2
    if not packs and d.number(0, 9) == 0:
        parts, axis = [constant(1.5), constant(2.5)], 0
    settings = options("Pack", valuesCount=len(parts)) if packs else options("Concatenation")
    settings.axis = axis
    return d.model(parts, settings)


@sweep("SPLIT SPLIT_V UNPACK")
def split(d):
    shape, count = d.shape(empty=d.name != "UNPACK"), d.number(1, 3)
    axis = d.axis(len(shape))
    sizes = [d.number(0, 3) for _ in range(count)]
    shape[axis] = {"SPLIT": count * sizes[0], "SPLIT_V": sum(sizes), "UNPACK": count}[d.name]
    sizes[0] = d.pick(sizes[0], -1)
    x = d.tensor(d.pick(F32, I8, I16, I32), shape)
    operands, settings = {
        "SPLIT": ([d.operand(axis), x], options("Split", numSplits=count)),
        "SPLIT_V": ([x, d.operand(sizes), d.operand(axis)], options("SplitV", numSplits=count)),
        "UNPACK": ([x], options("Unpack", num=count, axis=axis)),
    }[d.name]
    return d.model(operands, settings, [like(x) for _ in range(count)])


@sweep("SHAPE RANK")
def measure(d):
    settings = options("Shape", outType=d.pick(2, 4)) if d.name == "SHAPE" else None
    return d.model([moved(d, 0)], settings, result(I32))


@sweep("TILE")
def tile(d):
    x = moved(d)
    return d.model([x, d.operand(d.integers(0, 4, x.data.ndim), d.pick(I32, I64))])


@sweep("FILL")
def fill(d):
    value = d.tensor(d.pick(F32, I8, I32, I64, bool), [])
    return d.model([d.operand(d.shape(0), d.pick(I32, I64)), value], out=like(value))


@sweep("BROADCAST_TO")
def broadcast_to(d):
    shape = d.shape(1, 6)
    return d.model(
        [d.tensor(d.pick(*MOVED), partner(d, shape)), d.operand(shape, d.pick(I32, I64))]
    )


@sweep("BROADCAST_ARGS")
def broadcast_args(d):
    shape, dtype = [d.pick(0, 1, 5, 9000) for _ in range(3)], d.pick(I32, I64)
    return d.model([d.operand(partner(d, shape), dtype) for _ in "ab"])


@sweep("RANGE")
def count_up(d):
    dtype = d.pick(F32, F32, I32, I64)
    unit = d.pick(0.1, 0.01, 0.3) if dtype == F32 else 1
    start, step = d.number(-9, 9), d.pick(1, 3, -1, -7)
    limit = start + step * d.pick(0, 3, 7, 3000) + d.pick(0, 0, np.sign(step))
    return d.model([d.operand(number * unit, dtype) for number in (start, limit, step)])


@sweep("SLICE")
def window(d):
    x, dtype = moved(d, 1, 5), d.pick(I32, I64)
    begin = [d.number(0, size) for size in x.data.shape]
    sizes = [d.number(-1, size - start) for size, start in zip(x.data.shape, begin, strict=True)]
    return d.model([x, d.operand(begin, dtype), d.operand(sizes, dtype)])


@sweep("STRIDED_SLICE")
def strided_slice(d):
    x = moved(d, 1, 5)
    is_offset = d.number(0, 3) == 0
    masks = dict.fromkeys(["begin", "end", "ellipsis", "newAxis", "shrinkAxis"], 0)
    kinds = [(d.pick("range", "range", "shrinkAxis"), size) for size in x.data.shape]
    if not is_offset:
        first = d.number(1, len(kinds))
        rest = [("ellipsis", 0), *kinds[d.number(first, len(kinds)) :]]
        kinds = d.pick(kinds, kinds[:first], kinds[: first - 1] + rest)
        kinds.insert(d.number(0, len(kinds)), ("newAxis", 0)) if d.flag() else None
    columns = []
    for entry, (kind, size) in enumerate(kinds):
        begin, end, step = d.number(-6, 6), d.number(-6, 6), d.pick(1, 1, 2, -1, -3)
        is_open = d.number(0, 3) == 0
        masks["begin"] |= is_open << entry
        if kind == "shrinkAxis" and size:
            begin, step = min(begin, size - 1), 1
        first = 0 if is_open else int(np.clip(begin + size * (begin < 0), 0, size))
        if kind != "range" and (kind != "shrinkAxis" or size):
            masks[kind] |= 1 << entry
        elif is_offset:
            end, step = d.number(0, size - first), abs(step)
        else:
            masks["end"] |= (d.number(0, 3) == 0) << entry
        columns.append((begin, end, step))
    settings = options(
        "StridedSlice", offset=is_offset, **{f"{k}Mask": v for k, v in masks.items()}
    )
    operands = [d.operand(column) for column in zip(*columns, strict=True)]
    operands[1].is_input &= not is_offset  # LiteRT reads these ends before the run
    if d.style in ("open", "stale"):  # one list must tell their length
        operands[d.number(0, 2)].is_input = False
    return d.model([x, *operands], settings)


@sweep("REVERSE_V2")
def reverse(d):
    x = moved(d, empty=False)
    first = d.number(0, x.data.ndim - 1)
    axes = np.arange(first, d.number(first + 1, x.data.ndim)) - d.pick(0, x.data.ndim)
    return d.model([x, d.operand(axes)])


@sweep("REVERSE_SEQUENCE")
def reverse_sequence(d):
    x = d.tensor(d.pick(F32, U8, I32), d.shape(2, empty=False))
    time, batch = map(int, d.random.permutation(x.data.ndim)[:2])
    lengths = d.integers(0, x.data.shape[time] + 1, x.data.shape[batch])
    settings = options("ReverseSequence", seqDim=time, batchDim=batch)
    return d.model([x, d.operand(lengths, d.pick(I32, I64))], settings)


@sweep("PAD PADV2 MIRROR_PAD")
def pad(d):
    mirrors, mode = d.name == "MIRROR_PAD", d.number(0, 1)
    x = moved(d, 1, 5, empty=not mirrors)
    pads = [[d.number(0, size - 1 + mode if mirrors else 2) for _ in "ab"] for size in x.data.shape]
    operands = [x, d.operand(pads, d.pick(I32, I64))]
    if d.name == "PADV2":
        operands.append(alike(x, d.values(x.dtype.type, d.pick([], [1]))))
    return d.model(operands, options("MirrorPad", mode=mode) if mirrors else None)


@sweep("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND")
def blocks(d):
    sizes = d.integers(1, 4, d.number(1, 2))
    margins = d.integers(0, 2, len(sizes), 2)
    grid, batch = d.integers(3, 5, len(sizes)), d.number(0, 2)
    shape = [batch * sizes.prod(), *grid]
    if d.name == "SPACE_TO_BATCH_ND":
        shape = [batch, *(grid * sizes - margins.sum(1))]
    x = d.tensor(d.pick(F32, I8, U8, I32), [*shape, 2])
    return d.model([x, sizes if d.style == "stale" else d.operand(sizes), d.operand(margins)])


@sweep("DEPTH_TO_SPACE SPACE_TO_DEPTH")
def depth(d):
    size = d.number(1, 3)
    shape = [2, 1, 2, 2 * size * size] if d.name[0] == "D" else [2, size, 2 * size, 2]
    settings = options(d.name.title().replace("_", ""), blockSize=size)
    return d.model([d.tensor(d.pick(F32, I8, I32), shape)], settings)


# ---- Indices ----


@sweep("GATHER")
def gather(d):
    x = d.tensor(d.pick(*MOVED, bool), d.shape(empty=False))
    axis = d.number(0, x.data.ndim - 1)
    batch = d.number(0, axis)
    indices = d.integers(0, x.data.shape[axis], *x.data.shape[:batch], *d.shape(0, 2))
    batch -= d.pick(0, indices.ndim) if batch < indices.ndim else 0
    settings = options("Gather", axis=axis - d.pick(0, x.data.ndim), batchDims=batch)
    return d.model([x, d.operand(indices, d.pick(I16, I32, I64))], settings)


def tuples(d, shape, outer):
    return np.stack([d.integers(0, size, *outer) for size in shape], -1)


@sweep("GATHER_ND")
def gather_nd(d):
    x = moved(d, empty=False)
    indices = tuples(d, x.data.shape[: d.number(1, x.data.ndim)], d.shape(0, 2))
    return d.model([x, d.operand(indices, d.pick(I16, I32, I64))])


@sweep("SCATTER_ND")
def scatter_nd(d):
    shape, outer = d.shape(empty=False), d.shape(1, 2)
    count = d.number(1, len(shape))
    updates = given(d.values(d.pick(F32, I8, U8, I32, I64, bool), outer + shape[count:]))
    if updates.dtype == F32:
        d.rounds(F32)
    operands = [d.operand(tuples(d, shape[:count], outer)), updates, d.operand(shape)]
    return d.model(operands, out=like(updates))


@sweep("SPARSE_TO_DENSE")
def sparse_to_dense(d):
    shape, dtype, count = d.shape(empty=False), d.pick(F32, I8, I32, I64), d.number(0, 4)
    indices = tuples(d, shape, [count])
    indices = d.pick(indices, indices[:, 0]) if len(shape) == 1 else indices
    values = given(d.values(dtype, d.pick([], [count])))
    rest = given(d.values(dtype, d.pick([], [1])))
    operands = [d.operand(indices, d.pick(I32, I64)), d.operand(shape), values, rest]
    return d.model(operands, options("SparseToDense"), like(values))


@sweep("DYNAMIC_UPDATE_SLICE")
def update_slice(d):
    x = d.tensor(d.pick(F32, I8, I32, I64, bool), d.shape())
    update = d.values(
        x.dtype.type if x.dtype != bool else bool, [d.number(min(s, 1), s) for s in x.data.shape]
    )
    start = d.operand(d.integers(-2, 6, x.data.ndim), d.pick(I32, I64))
    return d.model([x, alike(x, update), start])


@sweep("EMBEDDING_LOOKUP")
def embedding(d):
    shape = [5, *d.shape(1, 2, empty=False)]
    table = d.pick(constant, given)(d.values(d.pick(F32, I8, U8, I32), shape))
    out = like(table)
    if table.dtype in BYTES and d.number(0, 3):
        table.scale, out = (
            d.pick(0.03, d.random.uniform(0.01, 1, 5)),
            result(d.pick(F32, np.float16)),
        )
        table.is_input &= np.isscalar(table.scale)
        d.tolerance = {"rtol": 1e-3, "atol": 0}
    return d.model([d.operand(d.integers(0, 5, d.number(0, 4))), table], out=out)


@sweep("ONE_HOT")
def one_hot(d):
    indices, dtype = d.integers(-3, 6, *d.shape(0, 3)), d.pick(F32, I8, I32, I64, bool)
    on, off = (given(d.values(dtype, [])) for _ in "ab")
    operands = [d.operand(indices, d.pick(I32, I64)), d.operand(d.number(0, 4)), on, off]
    return d.model(operands, options("OneHot", axis=d.number(-1, indices.ndim)), like(on))


@sweep("WHERE")
def where(d):
    x = d.values(d.pick(bool, F32, I8, I32, I64), d.shape(), F32([0, -0.0, np.nan]))
    return d.model([given(x)], out=result(I64))


@sweep("UNIQUE")
def unique(d):
    x, code = d.tensor(d.pick(*MOVED), [d.number(0, 20)]), d.pick(2, 4)
    return d.model(
        [x], options("Unique", idxOutType=code), [like(x), result(I32 if code == 2 else I64)]
    )
