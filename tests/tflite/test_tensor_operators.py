"""TFLite's elementwise, shape and index operators give what LiteRT gives."""

import numpy as np
import pytest
from cases import assert_passes
from tflite_builder import Model, constant, given, options, result, single
from tflite_cases import RELU, RELU6, RELU_N1_TO_1, Data, middle, write_cases

data = Data(1)
x = data.x
BOOL, INT32, INT64 = result(bool), result(np.int32), result(np.int64)


def unary():
    anywhere = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6
        RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"""
    for name in anywhere.split():
        yield name, single(name, [x(3, 2, 17)])
    for name in ("LOG", "SQRT", "RSQRT"):
        yield name, single(name, [given(abs(data.floats(3, 7)))])
    yield "LEAKY_RELU", single("LEAKY_RELU", [x(19)], options("LeakyRelu", alpha=0.3))
    for form in (False, True):
        yield f"GELU_{form}", single("GELU", [x(19)], options("Gelu", approximate=form))
    yield "LOGICAL_NOT", single("LOGICAL_NOT", [data.flags(5)], out=BOOL)
    for dtype in (np.int32, np.int64, bool, np.float16):
        yield f"CAST_{np.dtype(dtype)}", single("CAST", [x(9)], out=result(dtype))
    yield "DEQUANTIZE_half", single("DEQUANTIZE", [given(data.floats(9).astype(np.float16))])


def binary():
    for name in ("ADD", "SUB", "MUL", "DIV"):
        for activation in (0, RELU, RELU_N1_TO_1, RELU6):
            settings = options(name.title(), fusedActivationFunction=activation)
            yield f"{name}_{activation}", single(name, [x(2, 1, 5), x(3, 1)], settings)
    for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD", "PRELU"):
        yield name, single(name, [x(1, 2, 3, 5), x(1, 1, 5)])
    whole = [given(data.integers(-20, 20, 9, 4)), given([3, -3, 7, -1])]
    for name in ("ADD", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "MAXIMUM"):
        yield f"{name}_int32", single(name, whole, out=INT32)
    settings = options("Add", fusedActivationFunction=RELU6)
    yield "ADD_int32_clamped", single("ADD", whole, settings, INT32)
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield name, single(name, [given(data.integers(-2, 8, 9, 4)), whole[1]], out=BOOL)
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        yield name, single(name, [data.flags(4, 2), [True, False]], out=BOOL)
    yield "POW", single("POW", [given(abs(data.floats(7))), x(7)])
    axes = np.meshgrid(*[np.float32([-2, -0.0, 0.0, 3])] * 2)
    yield "ATAN2", single("ATAN2", [given(axes[0]), given(axes[1])])
    yield "ADD_N", single("ADD_N", [x(2, 3), x(2, 3), x(2, 3)])
    yield "SELECT_rows", single("SELECT", [data.flags(4), x(4, 2, 4), x(4, 2, 4)])
    yield "SELECT_V2", single("SELECT_V2", [data.flags(4), x(4, 1), x(2, 4, 4)])


def reductions():
    for name in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
        yield name, single(name, [x(2, 3, 4, 5), [1, 2]], options("Reducer", keepDims=True))
        yield f"{name}_twice", single(name, [x(2, 3, 4), [2, -1, 0]], options("Reducer"))
    yield "SUM_no_axes", single("SUM", [x(2, 3), np.int32([])], options("Reducer"))
    yield "SUM_given_axis", single("SUM", [x(2, 3), given(1)], options("Reducer"))
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        yield name, single(name, [data.flags(9, 2), [1]], options("Reducer"), BOOL)
    yield "ARG_MAX", single("ARG_MAX", [x(3, 5), -1], options("ArgMax", outputType=2), INT32)
    yield "ARG_MIN", single("ARG_MIN", [x(3, 5), [0]], options("ArgMin", outputType=4), INT64)
    yield "CUMSUM", single("CUMSUM", [x(3, 5), 1], options("Cumsum", exclusive=True, reverse=True))
    yield "SOFTMAX", single("SOFTMAX", [x(2, 3, 9)], options("Softmax", beta=0.5))
    rows = given(np.float32([[3, 4], [0, 0], [1e-8, 0]]))
    yield "L2_NORMALIZATION", single("L2_NORMALIZATION", [rows], options("L2Norm"))
    yield "TOPK_V2", single("TOPK_V2", [x(3, 9), 4], out=[result(), INT32])


def shapes():
    yield "RESHAPE", single("RESHAPE", [x(2, 3, 4), [4, -1]])
    yield "RESHAPE_given", single("RESHAPE", [x(2, 3, 4), given([-1, 2])])
    yield "RESHAPE_option", single("RESHAPE", [x(2, 3)], options("Reshape", newShape=[6, 1]))
    yield "RESHAPE_scalar", single("RESHAPE", [x(1, 1), np.int32([])])
    yield "RESHAPE_old_scalar", single("RESHAPE", [x(1)], options("Reshape", newShape=[0]))
    yield "SQUEEZE", single("SQUEEZE", [x(1, 3, 1)], options("Squeeze", squeezeDims=[-1]))
    yield "SQUEEZE_all", single("SQUEEZE", [x(1, 3, 1)], options("Squeeze"))
    yield "EXPAND_DIMS", single("EXPAND_DIMS", [x(2, 3), -2])
    yield "TRANSPOSE", single("TRANSPOSE", [x(2, 3, 4), [-1, 0, 1]])
    settings = options("Concatenation", axis=-2)
    yield "CONCATENATION", single("CONCATENATION", [x(2, 1, 3), x(2, 4, 3)], settings)
    yield "PACK", single("PACK", [x(2, 3), x(2, 3)], options("Pack", valuesCount=2, axis=-2))
    yield "UNPACK", single("UNPACK", [x(2, 3)], options("Unpack", num=3, axis=-1), [result()] * 3)
    yield "SPLIT", single("SPLIT", [-1, x(2, 6)], options("Split", numSplits=3), [result()] * 3)
    settings = options("SplitV", numSplits=3)
    yield "SPLIT_V", single("SPLIT_V", [x(2, 7), [2, -1, 1], 1], settings, [result()] * 3)
    yield "TILE", single("TILE", [x(2, 3), [2, 3]])
    yield "SHAPE", single("SHAPE", [x(2, 3)], options("Shape", outType=2), INT32)
    yield "RANK", single("RANK", [x(2, 3)], out=INT32)
    yield "FILL", single("FILL", [given([2, 3]), x()])
    yield "RANGE", single("RANGE", [given(9), 2, -3], out=INT32)
    yield "BROADCAST_TO", single("BROADCAST_TO", [x(3, 1), [2, 3, 4]])
    yield "BROADCAST_ARGS", single("BROADCAST_ARGS", [given([3, 1]), given([2, 1, 4])], out=INT32)
    yield "REVERSE_V2", single("REVERSE_V2", [x(2, 3, 4), [1, 2]])
    settings = options("ReverseSequence", seqDim=1)
    yield "REVERSE_SEQUENCE", single("REVERSE_SEQUENCE", [x(3, 4, 2), [4, 1, 3]], settings)


def strided_slice(shape, subscripts, wrap=constant):
    """Encodes NumPy's subscripts as TensorFlow does."""
    masks = dict.fromkeys(["begin", "end", "ellipsis", "newAxis", "shrinkAxis"], 0)
    columns = []
    for entry, item in enumerate(subscripts):
        if isinstance(item, slice):
            masks["begin"] |= (item.start is None) << entry
            masks["end"] |= (item.stop is None) << entry
            columns.append((item.start or 0, item.stop or 0, item.step or 1))
        else:
            masks[{None: "newAxis", ...: "ellipsis"}.get(item, "shrinkAxis")] |= 1 << entry
            columns.append((item, item + 1, 1) if isinstance(item, int) else (0, 0, 1))
    begin, end, strides = np.int32(columns).T
    settings = options("StridedSlice", **{f"{name}Mask": mask for name, mask in masks.items()})
    return single("STRIDED_SLICE", [x(*shape), wrap(begin), wrap(end), strides], settings)


def slices():
    yield "SLICE", single("SLICE", [x(4, 5), [1, 2], [2, -1]])
    yield "SLICE_given", single("SLICE", [x(4, 5), given([1, 0]), given([-1, 3])])
    s = np.s_
    subscripts = [s[1:3, ::2, -3:], s[::-1, 3:0:-2, :-4:-1], s[-1, :, 2], s[1, 2, 3], s[:2, 1:99]]
    subscripts += [s[..., -1], s[None, 1:, ..., None, 0], s[..., 1, ::2]]
    for number, items in enumerate(subscripts):
        yield f"STRIDED_SLICE_{number}", strided_slice((4, 5, 6), items)
    yield "STRIDED_SLICE_given", strided_slice((4, 5), s[-2, 1:4], given)
    settings = options("StridedSlice", offset=True)
    yield "STRIDED_SLICE_offset", single("STRIDED_SLICE", [x(9), [2], [3], [1]], settings)


def padding():
    pads = [[0, 0], [1, 2], [3, 0], [0, 1]]
    yield "PAD", single("PAD", [x(1, 3, 4, 2), pads])
    yield "PAD_given", single("PAD", [x(1, 3, 4, 2), given(pads)])
    yield "PADV2", single("PADV2", [x(1, 3, 4, 2), pads, [1.5]])
    for mode in (0, 1):
        settings = options("MirrorPad", mode=mode)
        yield f"MIRROR_PAD_{mode}", single("MIRROR_PAD", [x(1, 3, 4, 2), pads], settings)
    margins = [[1, 0], [2, 1]]
    yield "SPACE_TO_BATCH_ND", single("SPACE_TO_BATCH_ND", [x(2, 5, 6, 3), [2, 3], margins])
    yield "BATCH_TO_SPACE_ND", single("BATCH_TO_SPACE_ND", [x(12, 3, 2, 3), [2, 3], margins])
    yield "SPACE_TO_BATCH_ND_1d", single("SPACE_TO_BATCH_ND", [x(2, 5, 3), [3], margins[:1]])
    yield "BATCH_TO_SPACE_ND_1d", single("BATCH_TO_SPACE_ND", [x(6, 4, 3), [3], margins[1:]])


def indexing():
    for axis, batch in ((1, 0), (-1, 0), (1, 1), (2, 1), (3, -2)):
        operands = [x(2, 4, 4, 5), given(data.integers(0, 4, 2, 3, 2))]
        settings = options("Gather", axis=axis, batchDims=batch)
        yield f"GATHER_{axis}_{batch}", single("GATHER", operands, settings)
    yield "GATHER_ND", single("GATHER_ND", [x(3, 4, 2), given([[2, 1], [0, 3]])])
    yield "EMBEDDING_LOOKUP", single("EMBEDDING_LOOKUP", [given([2, 0, 2]), data.floats(3, 5)])
    yield "EMBEDDING_LOOKUP_int8", single("EMBEDDING_LOOKUP", [given([2, 0]), data.weights(3, 5)])
    yield "SCATTER_ND", single("SCATTER_ND", [given([[2], [0], [2]]), x(3, 2), [4, 2]])
    settings = options("SparseToDense")
    yield "SPARSE_TO_DENSE", single("SPARSE_TO_DENSE", [given([1, 3]), [5], 2.0, -1.0], settings)
    yield "UPDATE_SLICE", single("DYNAMIC_UPDATE_SLICE", [x(4, 5), x(2, 2), given([1, 9])])
    for axis in (0, -1):
        operands = [given([[0, -1], [2, 3]]), 3, 5.0, 0.5]
        yield f"ONE_HOT_{axis}", single("ONE_HOT", operands, options("OneHot", axis=axis))
    yield "WHERE", single("WHERE", [data.flags(3, 4)], out=INT64)
    yield "UNIQUE", single("UNIQUE", [given([4, 1, 4, 2, 1])], options("Unique"), [INT32, INT32])
    corners = data.floats(12, 2)
    boxes = [given(np.hstack([corners, corners + 4])), x(12), 10, 0.3, -1.0]
    yield "NMS_V4", single("NON_MAX_SUPPRESSION_V4", boxes, out=[INT32, INT32])
    yield "NMS_V5", single("NON_MAX_SUPPRESSION_V5", [*boxes, 0.0], out=[INT32, result(), INT32])


def spectra():
    for name, shape, lengths in (("rows", (3, 1, 12), [1, 16]), ("planes", (2, 5, 8), [4, 8])):
        model = Model()
        spectrum = model.op("RFFT2D", [x(*shape), lengths], out=result(np.complex64))
        flat = model.op("RESHAPE", [spectrum, [shape[0], -1]], out=result(np.complex64))
        parts = [model.op(part, [flat]) for part in ("COMPLEX_ABS", "REAL", "IMAG")]
        yield f"RFFT2D_{name}", model.returns(parts)


def quantized(dtype):
    def q(*shape, **quantization):
        return data.q(dtype, *shape, **quantization)

    def out(scale, offset=0):
        return result(dtype, scale, middle(dtype) + offset)

    same, unit = out(0.047, 3), out(1 / 256, -128)
    for name in ("ADD", "SUB", "MUL"):
        operands = [q(3, 19), q(19, scale=0.02, offset=-9)]
        yield f"rounded_{name}", single(name, operands, options(name.title()), out(0.07, 5))
        settings = options(name.title(), fusedActivationFunction=RELU6)
        yield f"rounded_{name}_clamped", single(name, operands, settings, out(0.07, 5))
    for name, output in (
        ("LOGISTIC", unit),
        ("TANH", out(1 / 128)),
        ("HARD_SWISH", out(0.03, -99)),
    ):
        yield f"rounded_{name}", single(name, [q(99)], out=output)
    yield "rounded_RELU6", single("RELU6", [q(99)], out=out(0.03, -99))
    yield "rounded_SOFTMAX", single("SOFTMAX", [q(4, 9)], options("Softmax", beta=1), unit)
    settings = options("Reducer", keepDims=True)
    yield "rounded_MEAN", single("MEAN", [q(2, 3, 5, 4), [1, 2]], settings, out(0.02, 1))
    yield "rounded_QUANTIZE", single("QUANTIZE", [x(99)], out=same)
    yield "rounded_requantize", single("QUANTIZE", [q(99)], out=result(np.int8, 0.03, -7))
    yield "DEQUANTIZE", single("DEQUANTIZE", [q(99)])
    yield "PAD", single("PAD", [q(2, 3), [[1, 0], [0, 2]]], out=same)
    yield "LESS", single("LESS", [q(99), q(99, scale=0.02)], out=BOOL)
    yield "MAXIMUM", single("MAXIMUM", [q(99), q(99)], out=same)
    if dtype == np.uint8:
        operands = [q(9), q(9, scale=0.02)]
        yield "rounded_join", single("CONCATENATION", operands, options("Concatenation"), same)


FAMILIES = (unary, binary, reductions, shapes, slices, padding, indexing, spectra)
MODELS = {name: model for family in FAMILIES for name, model in family()} | {
    f"{name}_{np.dtype(dtype)}": model
    for dtype in (np.int8, np.uint8)
    for name, model in quantized(dtype)
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("operators"), MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)
