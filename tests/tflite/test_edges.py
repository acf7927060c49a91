"""Where LiteRT's meaning and that of the nearest ONNX op part, the importer follows LiteRT."""

import numpy as np
import pytest
from cases import assert_passes, verdicts
from flatbuffers import flexbuffers
from harness import MODES, write_case
from tflite_builder import Model, constant, given, options, result, single
from tflite_cases import TANH, Data, write_cases

data = Data(4)
x = data.x
BOOL, INT32 = result(bool), result(np.int32)
NAN, INF = np.nan, np.inf


def numbers():
    beyond = given([NAN, INF, -INF, 3e9, -3e9, 2**31 - 128, 255.9, -0.9, -129.0] * 2)
    for dtype in (np.uint8, np.int8, np.int32, np.uint32, np.int64):
        yield f"cast_saturates_{np.dtype(dtype)}", single("CAST", [beyond], out=result(dtype))
    yield "range_length_in_float32", single("RANGE", [given(0.0), 0.3, 0.1])
    yield "range_errors_add_up", single("RANGE", [1.0, 3000.0, 0.01])
    yield "floor_div_in_float64", single("FLOOR_DIV", [given([1.0, 0.3]), 0.1])
    yield "atan2_of_infinities", single("ATAN2", [given([INF, -INF]), given([-INF, INF])])
    settings = options("Add", fusedActivationFunction=TANH)
    yield "fused_tanh_is_ignored", single("ADD", [x(3), x(3)], settings)
    settings = options("Mul", fusedActivationFunction=1)
    yield "foreign_options_are_ignored", single("ADD", [given([-1.0]), 0.5], settings)
    yield "max_of_nothing", single("REDUCE_MAX", [x(2, 0), [1]], options("Reducer"))
    yield "sum_of_a_scalar", single("SUM", [x(), [0]], options("Reducer"))
    gaps = given([[NAN, NAN, 1.0], [-INF, NAN, NAN], [-INF, NAN, 2.0]])
    yield "argmax_skips_nan", single("ARG_MAX", [gaps, 0], options("ArgMax", outputType=2), INT32)
    yield "top_k_puts_nan_last", single("TOPK_V2", [gaps, 2], out=[result(), INT32])


def quantized():
    halves = given(np.float32([-2.5, -0.5, 0.5, 1.5, 2.5]))
    yield "int16_ties_leave_zero", single("QUANTIZE", [halves], out=result(np.int16, 1))
    wide = given(np.int16([-32768, -3, 5, 32767]), 0.5)
    yield "quantize_to_int32", single("QUANTIZE", [wide], out=result(np.int32, 0.125, 7))
    close = [given(np.int8([0, 1, 2, 50]), 1e-3), constant(np.int8([1]), 1e-3)]
    yield "fine_scales_tie", single("EQUAL", close, out=BOOL)
    for dtype in (np.int8, np.uint8):
        every = np.arange(256).astype(dtype)
        pairs = [given(every[:, None], 0.003, 9), given(every[None], 0.002, 100)]
        yield f"every_pair_of_{dtype.__name__}", single("LESS", pairs, out=BOOL)
    labelled = [given(np.int32([3, 4]), 0.5), constant(np.int32([1]), 0.25)]
    yield "int32_has_no_scale", single("ADD", labelled, out=result(np.int32, 2))
    row = data.q(np.int16, 1, 1000, scale=1e-3, offset=0)
    settings = options("Softmax", beta=1)
    yield "long_int16_softmax", single("SOFTMAX", [row], settings, result(np.int16, 2**-15))
    settings = options("ResizeBilinear")
    operands = [data.q(np.int8, 1, 1, 200, 1), [1, 299]]
    yield (
        "int8_samples_drift",
        single("RESIZE_BILINEAR", operands, settings, result(np.int8, 0.047, 3)),
    )
    settings = options("FullyConnected", asymmetricQuantizeInputs=True)
    operands = [given([[-1.0, 1.0, 0.3], [6.0, 1.0, 0.0]]), data.weights(2, 3), None]
    yield "hybrid_ties", single("FULLY_CONNECTED", operands, settings)
    model = Model()
    table = model.add(constant(np.uint8([[200, 3], [128, 255]]), 0.5))
    rows = model.op("EMBEDDING_LOOKUP", [given([1, 0]), table])
    product = model.op("FULLY_CONNECTED", [rows, table, None], options("FullyConnected"))
    yield "shared_uint8_table", model.returns([model.op("DEQUANTIZE", [table]), rows, product])


def positions():
    for flag, sizes in (("", (26, 22)), ("halfPixelCenters", (14, 23)), ("alignCorners", (14, 23))):
        settings = options("ResizeNearestNeighbor", **({flag: True} if flag else {}))
        operands = [x(1, 1, sizes[0], 1), [1, sizes[1]]]
        yield f"nearest_ties_{flag}", single("RESIZE_NEAREST_NEIGHBOR", operands, settings)
    settings = options("Pool2D", padding=1, strideH=2, strideW=2, filterHeight=3, filterWidth=3)
    yield "no_room_for_a_window", single("MAX_POOL_2D", [x(1, 2, 5, 1)], settings)
    settings = options("StridedSlice", endMask=1)
    operands = [x(6), given([-7]), [0], [-1]]
    yield "reverse_from_before_the_start", single("STRIDED_SLICE", operands, settings)
    settings = options("StridedSlice", offset=True, beginMask=2)
    operands = [x(3, 8), [-2, 4], [2, 3], [1, 1]]
    yield "offset_from_the_real_start", single("STRIDED_SLICE", operands, settings)
    model = Model()
    shape = model.op("NEG", [given([-3, -2])], out=result(np.int32, shape=[0]))
    yield "stale_empty_shape", model.returns(model.op("RESHAPE", [x(6), shape]))


def detections():
    boxes = given(np.float32([[0, 0, 2, 2], [0, 0, 2, 1], [0, 0, 2, 1.5], [5, 5, 6, 6]]))
    operands = [boxes, given([0.9, 0.8, 0.7, 0.1]), 4]
    model = single("NON_MAX_SUPPRESSION_V4", [*operands, 0.5, 0.0], out=[INT32, INT32])
    yield "overlap_at_the_threshold", model
    for output in range(3):
        model = Model()
        outputs = [INT32, result(), INT32]
        outputs = model.op("NON_MAX_SUPPRESSION_V5", [*operands, 1.0, 0.0, 0.5], out=outputs)
        yield f"soft_suppression_output_{output}", model.returns(outputs[output])
    builder = flexbuffers.Builder()
    with builder.Map():
        for key in ("max_detections", "max_classes_per_detection", "num_classes"):
            builder.IndirectInt(key, 2)
        for key in ("y_scale", "x_scale", "h_scale", "w_scale", "nms_iou_threshold"):
            builder.IndirectFloat(key, 0.75)
        builder.Null("use_regular_nms")
    model = Model()
    operands = [x(1, 9, 4), given(abs(data.floats(1, 9, 2))), abs(data.floats(9, 4))]
    outputs = model.op(
        "TFLite_Detection_PostProcess", operands, None, [result()] * 4, builder.Finish()
    )
    yield "indirect_options", model.returns(outputs)


MODELS = {
    name: model
    for family in (numbers, quantized, positions, detections)
    for name, model in family()
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("edges"), MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)


def refused():
    gather = options("Gather", axis=1, batchDims=1)
    yield single("GATHER", [x(3), given([-1])], options("Gather")), "index -1 is negative"
    yield single("GATHER", [x(1, 3), given([[3]])], gather), "index 3 is out of range"
    yield single("GATHER", [x(2, 3), given([[0]])], gather), "share the batch axes"
    yield single("EMBEDDING_LOOKUP", [given([-2]), data.floats(3, 2)]), "index -2 is negative"
    yield single("TRANSPOSE", [x(2, 2), given([1, 2])]), "axis 2 is out of range"
    yield single("RANGE", [given(0.0), 1.0, -0.5]), "do not lead from 0 to 1"
    yield single("QUANTIZE", [x(2)], out=result(np.int32, 0.5)), "an output that is int32"
    settings = options("ArgMax", outputType=2)
    yield single("ARG_MAX", [x(2), given(1)], settings, INT32), "axis 1 is out of range"
    settings = options("MirrorPad", mode=1)
    yield single("MIRROR_PAD", [x(2), given([[3, 0]])], settings), "must be from 0 to 2"
    operands = [x(1, 4), x(1), 1, 0.5, 0.0, given(-1.0)]
    yield single("NON_MAX_SUPPRESSION_V5", operands, out=[INT32, result(), INT32]), "sigma"
    operands = [given([1, 9, 9, 1]), data.floats(1, 2, 2, 1), x(1, 2, 2, 1)]
    yield (
        single("TRANSPOSE_CONV", operands, options("TransposeConv", strideW=2, strideH=2)),
        "shape",
    )


@pytest.mark.parametrize(("model", "message"), list(refused()))
def test_what_litert_refuses_is_an_error(tmp_path, model, message):
    with pytest.raises(RuntimeError):
        model.run()
    write_case(tmp_path, model.serialize(), [(model.feeds, [])])
    for mode in MODES:
        assert message in verdicts(tmp_path, *mode)[tmp_path.name]
