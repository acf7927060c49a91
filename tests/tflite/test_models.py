"""Whole TFLite models: their ports, dynamic shapes, and what is refused."""

import json
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from cases import assert_survives_damage
from harness import ROOT, check_all_modes, gengine, write_case
from tflite_builder import Model, constant, given, options, resource, result, single
from tflite_cases import Data

data = Data(3)


def inspect(folder, model, *arguments, status=0):
    path = folder / "model.tflite"
    path.write_bytes(model if isinstance(model, bytes) else model.serialize())
    return gengine("inspect", path, *arguments, status=status)


def refusal(folder, model):
    return inspect(folder, model, status=1).stderr


def test_ports_keep_their_order_type_layout_and_quantisation(tmp_path):
    model = Model()
    image = model.add(given(np.zeros((1, 4, 6, 3), np.uint8), 0.5, 7, name="image"))
    model.add(given(np.int64([1]), name="unused"))
    window = options("Pool2D", strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    small = model.op("MAX_POOL_2D", [image], window, result(np.uint8, 0.5, 7, name="small"))
    real = model.op("DEQUANTIZE", [small], out=result(name="real"))
    model.table.inputs.reverse()
    report = json.loads(inspect(tmp_path, model.returns([real, small]), "--json").stdout)
    quantized = {"type": "uint8", "scale": 0.5, "zero_point": 7}
    assert report["inputs"] == [
        {"name": "unused", "type": "int64", "shape": [1]},
        {"name": "image", "shape": [1, 4, 6, 3], **quantized},
    ]
    assert report["outputs"] == [
        {"name": "real", "type": "float32", "shape": [1, 2, 3, 3]},
        {"name": "small", "shape": [1, 2, 3, 3], **quantized},
    ]


def classifier():
    model = Model()
    image = given(data.floats(1, 5, 5, 2), shapeSignature=[-1, -1, -1, 2])
    operands = [image, data.floats(3, 3, 3, 2), data.floats(3)]
    features = model.op("CONV_2D", operands, options("Conv2D", strideW=2, strideH=2))
    mean = model.op("MEAN", [features, [1, 2]], options("Reducer"))
    operands = [mean, data.floats(4, 3), None]
    return model.returns(model.op("FULLY_CONNECTED", operands, options("FullyConnected")))


def test_one_session_takes_the_sizes_that_the_signature_lets_vary(tmp_path):
    model = classifier()
    feeds = [[data.floats(*shape, 2)] for shape in [(1, 5, 5), (3, 8, 7), (2, 1, 20), (1, 5, 5)]]
    data_sets = [(feed, model.run(feed)) for feed in feeds]
    check_all_modes(write_case(tmp_path, model.serialize(), data_sets))


def test_weights_may_follow_the_flatbuffer(tmp_path):
    model = single("ADD", [given([1.0, 2.0]), [0.0, 0.0]])
    buffer = model.root.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 2001, 8
    whole = model.serialize().ljust(2001, b"\0") + np.float32([10, 20]).tobytes()
    check_all_modes(write_case(tmp_path, whole, [(model.feeds, [np.float32([11, 22])])]))
    assert "cut short" in refusal(tmp_path, whole[:-1])


def test_weights_may_lie_in_another_file(tmp_path):
    model = single("ADD", [given([1.0, 2.0]), result(shape=[2], externalBuffer=2**31 + 5)])
    group = schema.ExternalBufferGroupT(name="weights.bin")
    buffer = schema.ExternalBufferT(id=2**31 + 5, group=1, offset=3, length=8, packing="unpacked")
    model.root.externalBufferGroups = [schema.ExternalBufferGroupT(name="unused"), group]
    model.root.externalBuffers = [buffer]
    (tmp_path / "weights.bin").write_bytes(b"abc" + np.float32([10, 20]).tobytes())
    check_all_modes(
        write_case(tmp_path, model.serialize(), [(model.feeds, [np.float32([11, 22])])])
    )
    buffer.offset = 4
    assert "weights.bin data is damaged or cut short" in refusal(tmp_path, model)
    buffer.offset, group.name = 3, "../weights.bin"
    (tmp_path / "inner").mkdir()
    assert "outside" in refusal(tmp_path / "inner", model)


def test_stablehlo_operators_that_litert_cannot_run_equal_their_twins(tmp_path):
    twins = {"ABS": "ABS", "COS": "COSINE", "DIV": "DIVIDE", "EXP": "EXPONENTIAL", "LOG": "LOG"}
    twins |= {"FLOOR": "FLOOR", "LOGISTIC": "LOGISTIC", "NEG": "NEGATE", "POW": "POWER"}
    twins |= {"RSQRT": "RSQRT", "SUB": "SUBTRACT", "TANH": "TANH", "CAST": "CONVERT"}
    twins |= {"LOGICAL_OR": "OR", "SELECT_V2": "SELECT"}
    model = Model()
    x, y = (model.add(given(abs(data.floats(9)) + 0.1)) for _ in "xy")
    p, q = (model.add(data.flags(9)) for _ in "pq")
    operands = {"DIV": [x, y], "POW": [x, y], "SUB": [x, y], "CAST": [p]}
    operands |= {"LOGICAL_OR": [p, q], "SELECT_V2": [p, x, y]}
    types = {"LOGICAL_OR": result(bool)}
    model.returns([model.op(name, operands.get(name, [x]), out=types.get(name)) for name in twins])
    data_sets = [(model.feeds, model.run())]
    for code, name in zip(model.root.operatorCodes, twins.values(), strict=True):
        code.builtinCode = getattr(schema.BuiltinOperator, f"STABLEHLO_{name}")
    check_all_modes(write_case(tmp_path, model.serialize(), data_sets))


def test_stablehlo_indices_may_leave_out_a_last_axis_of_one(tmp_path):
    """LiteRT crashes on these."""
    axes = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0]}
    settings = options("StablehloGather", indexVectorDim=1, sliceSizes=[1, 3], **axes)
    x = data.floats(4, 3)
    model = single("STABLEHLO_GATHER", [x, given([2, 9, -1])], settings)
    check_all_modes(write_case(tmp_path, model.serialize(), [(model.feeds, [x[[2, 3, 0]]])]))


def test_custom_options_may_follow_the_flatbuffer(tmp_path):
    model = Model()
    model.resolver = OpResolverType.AUTO  # only the XNNPACK delegate has this operator
    struct = np.int32([1, 2, 2]).tobytes()
    operands = [data.x(1, 2, 2, 2), data.floats(3, 2, 2, 2), data.floats(3)]
    out = result(shape=[1, 4, 4, 3])
    model.returns(model.op("Convolution2DTransposeBias", operands, out=out, custom=struct))
    data_sets = [(model.feeds, model.run())]
    operator = model.table.operators[0]
    operator.customOptions = None
    operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = 2001, len(struct)
    whole = model.serialize().ljust(2001, b"\0") + struct
    check_all_modes(write_case(tmp_path, whole, data_sets))
    assert "cut short" in refusal(tmp_path, whole[:-1])


def test_an_input_without_a_rank_takes_a_new_one_at_each_run(tmp_path):
    model = Model()
    x = model.op("TANH", [given(0.0, hasRank=False)], out=result(shape=[]))
    model.returns(model.op("SUM", [x, [-1]], options("Reducer"), result(shape=[])))
    feeds = [[data.floats(*shape)] for shape in [(2, 3), (), (5,), (1, 2, 2)]]
    data_sets = [(feed, model.run(feed)) for feed in feeds]
    check_all_modes(write_case(tmp_path, model.serialize(), data_sets))


def test_a_transposed_convolution_takes_its_size_from_the_operand_at_each_run(tmp_path):
    operands = [given([1, 6, 6, 2]), data.floats(2, 3, 3, 2), data.x(1, 3, 3, 2)]
    settings = options("TransposeConv", strideW=2, strideH=2)
    model = single("TRANSPOSE_CONV", operands, settings, result(shape=[1, 6, 6, 2]))
    feeds = [[np.int32([1, *size, 2]), model.feeds[1]] for size in [(6, 6), (5, 5), (6, 5)]]
    data_sets = [(feed, model.run(feed)) for feed in feeds]
    check_all_modes(write_case(tmp_path, model.serialize(), data_sets))


def test_a_size_that_the_graph_computes_needs_no_cropping(tmp_path):
    model = Model()
    x = model.add(given(data.floats(1, 3, 3, 2), shapeSignature=[-1, 3, 3, 2]))
    shape = model.op("SHAPE", [x], options("Shape", outType=2), result(np.int32))
    settings = options("StridedSlice", shrinkAxisMask=1)
    batch = model.op("STRIDED_SLICE", [shape, [0], [1], [1]], settings, result(np.int32))
    shape = model.op("PACK", [batch, 6, 6, 2], options("Pack", valuesCount=4), result(np.int32))
    settings = options("TransposeConv", strideW=2, strideH=2)
    model.returns(model.op("TRANSPOSE_CONV", [shape, data.floats(2, 3, 3, 2), x], settings))
    report = inspect(tmp_path, model, "--nodes").stdout
    assert "cpu.Conv" in report and "Slice" not in report


def test_early_files_have_one_byte_codes_and_call_signed_weights_unsigned(tmp_path):
    weights = constant(np.int8([[-100, 50]]).view(np.uint8), 0.01)
    model = single("FULLY_CONNECTED", [given([[127.0, 2.0]]), weights])
    model.root.operatorCodes[0].builtinCode = 0
    check_all_modes(
        write_case(tmp_path, model.serialize(), [(model.feeds, [np.float32([[-126]])])])
    )


def test_one_message_lists_all_that_is_missing(tmp_path):
    model = Model()
    x = model.op("Fancy", [data.x(2)], custom=b"settings")
    x = model.op("LSH_PROJECTION", [x], out=resource())
    x = model.op("FULLY_CONNECTED", [x, x], options("FullyConnected", weightsFormat=1))
    x = model.op("CAST", [x], out=result(type=14))
    message = refusal(tmp_path, model.returns(model.op("Fancy", [x])))
    assert len(message.splitlines()) == 1 and "a plugin can add" in message
    for name in ("tflite.Fancy", "tflite.LSH_PROJECTION", "resources", "CONNECTED with", "variant"):
        assert message.count(name) == 1


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ([data.x(2)], "ADD 't1': it lacks an input"),
        ([data.x(2), result(shape=[2])], "'t1' is read, but has no data"),
        ([data.x(2), constant([1.0], shape=[2])], "less data than"),
        ([data.x(2), constant([1.0], shape=[2**31 - 1] * 3)], "impossibly large"),
        ([data.x(2), constant([1.0], shape=[1] * 11)], "rank 11"),
        ([data.x(2), constant(np.int8([1]), np.inf)], "not finite"),
        ([data.x(2), constant(np.int8([1]), 1, 128)], "zero point outside"),
        ([data.x(2), result(buffer=9)], "damaged"),
    ],
)
def test_a_faulty_tensor_is_refused_with_the_cause(tmp_path, operands, message):
    assert message in refusal(tmp_path, single("ADD", operands))


def test_a_call_must_name_a_subgraph(tmp_path):
    settings = options("While", condSubgraphIndex=0, bodySubgraphIndex=0)
    assert "no subgraph 0 to call" in refusal(tmp_path, single("WHILE", [data.x(2)], settings))


def test_any_damage_gives_a_result_or_an_error(tmp_path):
    model = classifier()
    model.run()
    assert_survives_damage(tmp_path, "model.tflite", model.serialize(), *model.feeds)


def test_the_manual_lists_the_operators_that_have_a_lowering():
    sources = "".join(path.read_text() for path in ROOT.glob("plugins/tflite/converters/**/*.c"))
    table = (ROOT / "docs/tflite.md").read_text().split("| family |")[1].split("\n\n")[0]
    assert sorted(re.findall(r"`([\w.]+)`", table)) == sorted(
        re.findall(r'\{"([\w.]+)", \d, ', sources)
    )
