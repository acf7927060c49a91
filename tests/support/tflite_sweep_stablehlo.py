"""The options, types and edges of the StableHLO operators that LiteRT runs, and of their kin."""

import numpy as np
from ai_edge_litert.interpreter import OpResolverType
from tflite_builder import constant, given, options, result
from tflite_draw import F32, I8, I16, I32, I64, sweep

BODIES = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]


def plain(d, dtype, shape):
    """No product of a few of these overflows."""
    if dtype is bool:
        return d.flags(*shape)
    return given(d.integers(-2, 3, *shape, dtype=dtype) * (F32(0.75) if dtype == F32 else dtype(1)))


def stablehlo(d, *arguments):
    """LiteRT's reference resolver lacks some of these."""
    model = d.model(*arguments)
    model.resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return model


def add_body(model, name, dtype):
    """Subgraph 1: the operator `name` on two scalars, or without a name the second of them."""
    body = model.subgraph()
    scalars = [body.add(given(dtype(0))) for _ in range(2)]
    body.returns(body.op(name, scalars, out=result(dtype, shape=[])) if name else scalars[1])
    return model


@sweep("STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_AND")
def binary(d):
    dtype, shape = d.pick(I8, I16, I32, bool if "AND" in d.name else F32), d.shape(empty=False)
    return stablehlo(d, [plain(d, dtype, shape), plain(d, dtype, shape)])


@sweep("STABLEHLO_SHIFT_LEFT")
def shift_left(d):
    dtype, shape = d.pick(I8, I16, I32), d.shape()
    return stablehlo(
        d, [given(d.values(dtype, shape)), given(d.integers(0, 8, *shape, dtype=dtype))]
    )


@sweep("DILATE")
def dilate(d):
    x = plain(d, d.pick(F32, I8, I64), d.shape(empty=False))
    return d.model([x, d.operand(d.integers(1, 4, x.data.ndim)), d.operand(7, x.dtype)])


@sweep("STABLEHLO_PAD")
def pad(d):
    x = plain(d, d.pick(F32, I8, I32), [size + 2 for size in d.shape(1, 3, empty=False)])
    low, high, interior = (d.integers(least, 3, x.data.ndim) for least in (-1, -1, 0))
    settings = options(
        "StablehloPad",
        edgePaddingLow=I64(low),
        edgePaddingHigh=I64(high),
        interiorPadding=I64(interior),
    )
    return d.model([x, d.operand(7, x.dtype)], settings)


def windowed(d, dtype):
    """An input, an initial value, and the sizes, strides and dilations of a window."""
    x = plain(d, dtype, [size + 2 for size in d.shape(1, 3, empty=False)])
    d.rounds(F32 if dtype == F32 else bool)
    return x, plain(d, dtype, []), *(d.integers(1, 3, x.data.ndim, dtype=I64) for _ in range(3))


@sweep("REDUCE_WINDOW")
def reduce_window(d):
    function = d.number(1, 6)
    operands = windowed(d, bool if function > 4 else d.pick(F32, np.float64, I16, I32, I64))
    return d.model(operands, options("ReduceWindow", reduceFunction=function))


@sweep("STABLEHLO_REDUCE_WINDOW")
def reduce_padded_window(d):
    name = d.pick(*BODIES, "ADD", "MAXIMUM", "LOGICAL_AND", "LOGICAL_OR")
    x, initial, sizes, strides, dilations = windowed(d, bool if "LOG" in name else d.pick(F32, I32))
    rank = x.data.ndim
    settings = options("StablehloReduceWindow", windowDimensions=sizes, bodySubgraphIndex=1)
    settings.padding = d.pick(None, d.integers(-1, 3, 2 * rank, dtype=I64))
    settings.baseDilations = d.pick(None, d.integers(1, 3, rank, dtype=I64))
    settings.windowStrides, settings.windowDilations = d.pick(None, strides), dilations
    return add_body(d.model([x, initial], settings), name, x.dtype.type)


def windows(d):
    """An operand, indices that may lie outside it, and how gather and scatter describe them."""
    x = plain(d, d.pick(F32, I8, I32), d.shape(1, 3, empty=False))
    rank, batch = x.data.ndim, d.shape(0, 2, empty=False)
    sizes = [d.number(1, size) for size in x.data.shape]
    dropped = [axis for axis in range(rank) if sizes[axis] == 1 and d.flag()]
    indexed = d.random.permutation(rank)[: d.number(1, rank)]
    item_axis = d.number(0, len(batch))
    shape = batch[:item_axis] + [len(indexed)] + batch[item_axis:]
    indices = d.operand(d.integers(-1, 5, *shape), d.pick(I32, I64))
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    offset_axes = sorted(d.random.permutation(len(batch) + len(kept))[: len(kept)])
    for axis, size in zip(offset_axes, kept, strict=True):
        batch.insert(axis, size)
    return x, indices, (I64(offset_axes), I64(dropped), I64(indexed), item_axis), sizes, batch


@sweep("STABLEHLO_GATHER")
def gather(d):
    x, indices, axes, sizes, shape = windows(d)
    names = ["offsetDims", "collapsedSliceDims", "startIndexMap", "indexVectorDim"]
    fields = dict(zip(names, axes, strict=True))
    settings = options("StablehloGather", sliceSizes=I64(sizes), **fields)
    return d.model([x, indices], settings, result(x.dtype, shape=shape))


@sweep("STABLEHLO_SCATTER")
def scatter(d):
    x, indices, axes, _, shape = windows(d)
    names = ["updateWindowDims", "insertedWindowDims", "scatterDimsToOperandDims", "indexVectorDim"]
    fields = dict(zip(names, axes, strict=True))
    settings = options("StablehloScatter", updateComputationSubgraphIndex=1, **fields)
    model = d.model(
        [x, indices, plain(d, x.dtype.type, shape)], settings, result(x.dtype, shape=x.data.shape)
    )
    return add_body(model, d.pick(None, *BODIES), x.dtype.type)


@sweep("STABLEHLO_RNG_BIT_GENERATOR")
def bit_generator(d):
    algorithm = d.number(0, 2)
    state = d.random.integers(0, 2**64, 2 if algorithm == 2 else d.number(2, 3), np.uint64)
    state[1] = d.pick(state[1], 2**32 - 1, 2**64 - 2)
    bits = result(d.pick(I32, I64, np.uint32, np.uint64), shape=d.shape(0, empty=False))
    settings = options("StablehloRngBitGenerator", algorithm=algorithm)
    out = [result(np.uint64, shape=[len(state)]), bits]
    return d.model([d.pick(given, constant)(state)], settings, out)


@sweep("STABLEHLO_CASE")
def case(d):
    settings = options("StablehloCase", branchSubgraphIndices=d.random.permutation(I32([1, 2, 3])))
    model = stablehlo(d, [d.operand(d.number(-1, 4)), d.x(3), d.x(3)], settings, result(shape=[3]))
    for name in ("ADD", "SUB", "MUL"):
        branch = model.subgraph()
        branch.returns(branch.op(name, [d.x(3), d.x(3)], out=result(shape=[3])))
    return model
