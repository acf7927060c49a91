"""TFLite's convolutions, pools, matrix products and control flow give what LiteRT gives."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from cases import assert_passes, convert_case
from flatbuffers import flexbuffers
from harness import gengine
from tflite_builder import Model, constant, given, options, result, single
from tflite_cases import RELU, RELU6, SAME, VALID, Data, middle, write_cases

data = Data(2)
x, floats = data.x, data.floats
PADDINGS_AND_STRIDES = list(itertools.product((SAME, VALID), ((1, 1), (2, 3))))


def window(kind, padding=SAME, strides=(1, 1), activation=0, **more):
    height, width = strides
    more["fusedActivationFunction"] = activation
    return options(kind, padding=padding, strideH=height, strideW=width, **more)


def convolutions():
    for padding, strides in PADDINGS_AND_STRIDES:
        tag = f"{padding}_{strides[0]}"
        dilation = {"dilationHFactor": 2} if strides == (1, 1) else {}
        settings = window("Conv2D", padding, strides, RELU6, **dilation)
        operands = [x(2, 8, 7, 3), floats(5, 3, 2, 3), floats(5)]
        yield f"CONV_2D_{tag}", single("CONV_2D", operands, settings)
        settings = window("DepthwiseConv2D", padding, strides, RELU, depthMultiplier=2, **dilation)
        operands = [x(2, 8, 7, 3), floats(1, 3, 2, 6), floats(6)]
        yield f"DEPTHWISE_CONV_2D_{tag}", single("DEPTHWISE_CONV_2D", operands, settings)
        settings = window("Conv3D", padding, strides, strideD=2, dilationWFactor=2)
        operands = [x(1, 5, 6, 7, 2), floats(2, 3, 2, 2, 3), floats(3)]
        yield f"CONV_3D_{tag}", single("CONV_3D", operands, settings)
    operands = [x(1, 5, 5, 6), floats(4, 3, 3, 3), floats(4)]
    yield "CONV_2D_groups", single("CONV_2D", operands, window("Conv2D"))
    operands = [x(1, 5, 5, 3), x(4, 1, 1, 3), x(4)]
    yield "CONV_2D_given_weights", single("CONV_2D", operands, window("Conv2D"))


def transposed_convolutions():
    for (padding, strides), kernel, size in itertools.product(
        PADDINGS_AND_STRIDES, (2, 5), (9, 10)
    ):
        reach = 1 if padding == SAME else kernel
        height, width = ((size - reach) // stride + 1 for stride in strides)
        shape = [1, size, size, 3]
        tensors = [floats(3, kernel, kernel, 2), x(1, height, width, 2), floats(3)]
        settings = window("TransposeConv", padding, strides, RELU)
        tag = f"TRANSPOSE_CONV_{padding}_{strides[0]}_{kernel}_{size}"
        yield tag, single("TRANSPOSE_CONV", [shape, *tensors], settings)
        varying = result(shapeSignature=[1, -1, -1, 3])
        yield f"{tag}_given", single("TRANSPOSE_CONV", [given(shape), *tensors], settings, varying)
    for padding, kernel in itertools.product((1, 2), (3, 4)):
        extra = kernel - np.array([2, 3]) if padding == 2 else 0
        wanted = result(shape=[1, *(np.array([8, 15]) + extra).tolist(), 3])
        model = Model()
        model.resolver = OpResolverType.AUTO  # only the XNNPACK delegate has this operator
        operands = [x(1, 4, 5, 2), floats(3, kernel, kernel, 2), floats(3)]
        struct = np.int32([padding, 3, 2]).tobytes()
        y = model.op("Convolution2DTransposeBias", operands, out=wanted, custom=struct)
        yield f"Convolution2DTransposeBias_{padding}_{kernel}", model.returns(y)


def images():
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        for padding, strides in PADDINGS_AND_STRIDES:
            settings = window("Pool2D", padding, strides, RELU6, filterHeight=3, filterWidth=2)
            yield f"{name}_{padding}_{strides[0]}", single(name, [x(2, 8, 7, 3)], settings)
    resizers = {"BILINEAR": "ResizeBilinear", "NEAREST_NEIGHBOR": "ResizeNearestNeighbor"}
    for name, kind in resizers.items():
        for flag, size in itertools.product(
            ("", "alignCorners", "halfPixelCenters"), ([8, 10], [3, 7], [1, 2])
        ):
            settings = options(kind, **({flag: True} if flag else {}))
            model = single(f"RESIZE_{name}", [x(2, 4, 5, 3), size], settings)
            yield f"RESIZE_{name}_{flag}_{size[0]}", model
    settings = options("DepthToSpace", blockSize=2)
    yield "DEPTH_TO_SPACE", single("DEPTH_TO_SPACE", [x(1, 2, 3, 12)], settings)
    settings = options("SpaceToDepth", blockSize=2)
    yield "SPACE_TO_DEPTH", single("SPACE_TO_DEPTH", [x(1, 4, 6, 3)], settings)
    settings = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.1, beta=0.6)
    model = single("LOCAL_RESPONSE_NORMALIZATION", [x(1, 2, 3, 7)], settings)
    # LiteRT's reference kernel leaves out the window's last channel.
    model.resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    yield "LRN", model


def products():
    for number, (shape, keeps, bias) in enumerate(
        [((3, 6), 0, 1), ((2, 2, 3), 0, 0), ((2, 3, 6), 0, 1), ((2, 3, 6), 1, 1), ((6,), 1, 0)]
    ):
        settings = options("FullyConnected", keepNumDims=keeps, fusedActivationFunction=RELU)
        operands = [x(*shape), floats(5, 6), floats(5) if bias else None]
        yield f"FULLY_CONNECTED_{number}", single("FULLY_CONNECTED", operands, settings)
    for first, second in itertools.product((0, 1), repeat=2):
        operands = [x(2, 1, *(3, 4)[:: 1 - 2 * first]), x(3, *(4, 5)[:: 1 - 2 * second])]
        settings = options("BatchMatMul", adjX=first, adjY=second)
        yield f"BATCH_MATMUL_{first}{second}", single("BATCH_MATMUL", operands, settings)


def quantized_layers(dtype):
    """uint8 has one scale and a zero point for its weights, int8 and int16 a scale a channel."""

    def layer(input_shape, weight_shape, axis=0):
        wide = dtype == np.int16
        image = data.q(dtype, *input_shape, **({"scale": 2e-4, "offset": 0} if wide else {}))
        weights = data.weights(*weight_shape, axis=axis)
        if dtype == np.uint8:
            weights = constant(weights.data.view(np.uint8), 0.006, 121)
        return [image, weights, data.bias(image, weights, weight_shape[axis], BIAS_TYPES[dtype])]

    out = result(dtype, 0.11, 0 if dtype == np.int16 else middle(dtype) - 20)
    for activation in (0, RELU, RELU6):
        settings = window("Conv2D", SAME, (2, 1), activation)
        operands = layer((2, 6, 7, 3), (5, 3, 3, 3))
        yield f"CONV_2D_{activation}", single("CONV_2D", operands, settings, out)
    operands = layer((1, 6, 7, 9), (1, 3, 3, 9), axis=3)
    settings = window("DepthwiseConv2D", depthMultiplier=1)
    yield "DEPTHWISE_CONV_2D", single("DEPTHWISE_CONV_2D", operands, settings, out)
    image, weights, bias = layer((1, 3, 3, 2), (4, 3, 3, 2))
    settings = window("TransposeConv", strides=(2, 2))
    operands = [[1, 6, 6, 4], weights, image, bias]
    yield "TRANSPOSE_CONV", single("TRANSPOSE_CONV", operands, settings, out)
    for keeps in (False, True):
        operands = layer((2, 3, 20), (7, 20))
        settings = options("FullyConnected", keepNumDims=keeps)
        yield f"FULLY_CONNECTED_{keeps}", single("FULLY_CONNECTED", operands, settings, out)
    same = result(dtype, image.scale, image.zero_point)
    settings = window("Pool2D", filterHeight=3, filterWidth=2)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield name, single(name, [image], settings, same)


BIAS_TYPES = {np.int8: np.int32, np.uint8: np.int32, np.int16: np.int64}


def compressed_weights():
    def whole(*shape):
        return constant(data.integers(-127, 128, *shape, dtype=np.int8), 1 / 512)

    for flag, weights in ((False, whole), (True, data.weights)):
        settings = options("FullyConnected", asymmetricQuantizeInputs=flag)
        rows = given(floats(3, 24) * np.float32([[1], [0], [9]]))
        operands = [rows, weights(4, 24), floats(4)]
        yield f"hybrid_FULLY_CONNECTED_{flag}", single("FULLY_CONNECTED", operands, settings)
        operands = [x(2, 3, 4, 3), weights(4, 2, 2, 3), floats(4)]
        yield f"hybrid_CONV_2D_{flag}", single("CONV_2D", operands, window("Conv2D"))
        settings = options("BatchMatMul", asymmetricQuantizeInputs=flag)
        yield f"hybrid_MATMUL_{flag}", single("BATCH_MATMUL", [x(2, 3, 8), whole(8, 4)], settings)
    operands = [x(2, 3, 4, 5), data.weights(1, 3, 3, 5, axis=3), floats(5)]
    settings = window("DepthwiseConv2D", depthMultiplier=1)
    yield "hybrid_DEPTHWISE_CONV_2D", single("DEPTHWISE_CONV_2D", operands, settings)
    operands = [[1, 3, 4, 4], data.weights(4, 2, 2, 3), x(1, 3, 4, 3)]
    yield "hybrid_TRANSPOSE_CONV", single("TRANSPOSE_CONV", operands, window("TransposeConv"))
    model = Model()
    weights = model.op("DEQUANTIZE", [floats(4, 3, 3, 2).astype(np.float16)])
    operands = [x(1, 5, 5, 2), weights, floats(4)]
    yield "float16_weights", model.returns(model.op("CONV_2D", operands, window("Conv2D")))


def sparse_weights():
    def dense(size):
        return schema.DimensionMetadataT(denseSize=size)

    def listed(segments, indices):
        segments, indices = schema.Int32VectorT(segments), schema.Uint8VectorT(indices)
        return schema.DimensionMetadataT(1, 0, 1, segments, 3, indices)

    rows = listed([0, 2, 3], [0, 2, 1])
    for name, count, shape, sparsity in (
        ("rows", 3, [2, 3], ([0, 1], None, [dense(2), rows])),
        ("columns", 3, [3, 2], ([1, 0], None, [dense(2), rows])),
        ("blocks", 12, [4, 6], ([0, 1, 2, 3], [0, 1], [dense(2), rows, dense(2), dense(2)])),
    ):
        model = Model()
        stored = constant(
            floats(count), shape=shape, sparsity=schema.SparsityParametersT(*sparsity)
        )
        total = model.op("ADD", [x(*shape), model.op("DENSIFY", [stored])])
        yield f"DENSIFY_{name}", model.returns(total)


def control_flow():
    for condition in (False, True):
        model = Model()
        branches = [model.subgraph(), model.subgraph()]
        for branch, name in zip(branches, ("ADD", "MUL"), strict=True):
            branch.returns(branch.op(name, [x(3), x(3)]))
        settings = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
        chosen = model.op("IF", [given([condition]), x(3), x(3)], settings)
        yield f"IF_{condition}", model.returns(chosen)
    for iterations in (0, 4):
        model = Model()
        condition, body = model.subgraph(), model.subgraph()
        condition.returns(condition.op("GREATER", [given(0), 0], out=result(bool)))
        condition.add(x(2))
        count = body.op("SUB", [given(0), 1], out=result(np.int32))
        longer = body.op("CONCATENATION", [x(2), [7.0]], options("Concatenation"))
        body.returns([count, longer])
        settings = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
        state = model.op("WHILE", [given(iterations), x(2)], settings, [result(np.int32), result()])
        yield f"WHILE_{iterations}", model.returns(state)
    model = Model()
    inner = model.subgraph()
    inner.returns(inner.op("TANH", [x(3)]))
    settings = options(
        "StableHLOComposite", name="own.op", decompositionSubgraphIndex=1, compositeAttributes=[0]
    )
    yield "COMPOSITE", model.returns(model.op("STABLEHLO_COMPOSITE", [x(3)], settings))


def detectors():
    anchors = np.float32(data.random.uniform(0.2, 0.6, (40, 4)))
    for name, is_regular, quantizes in (("fast", 0, 0), ("regular", 1, 0), ("uint8", 0, 1)):
        settings = {"max_detections": 7, "max_classes_per_detection": 1, "num_classes": 3}
        settings |= {"use_regular_nms": bool(is_regular), "detections_per_class": 2}
        settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.4}
        settings |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
        operands = [x(1, 40, 6), x(1, 40, 4), anchors]
        if quantizes:
            scores = given(np.uint8(data.random.permutation(120).reshape(1, 40, 3)), 0.01)
            operands = [
                data.q(np.uint8, 1, 40, 4),
                scores,
                constant(np.uint8(anchors * 255), 0.004),
            ]
        model = Model()
        custom = flexbuffers.Dumps(settings)
        outputs = model.op("TFLite_Detection_PostProcess", operands, None, [result()] * 4, custom)
        yield f"detection_{name}", model.returns(outputs)


FAMILIES = [detectors, convolutions, transposed_convolutions, images, products]
FAMILIES += [compressed_weights, sparse_weights, control_flow]
MODELS = {name: model for family in FAMILIES for name, model in family()} | {
    f"rounded_{name}_{np.dtype(dtype)}": model
    for dtype in BIAS_TYPES
    for name, model in quantized_layers(dtype)
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("layers"), MODELS, atol=5e-5)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)


@pytest.mark.parametrize("name", ["IF_True", "WHILE_4", "DENSIFY_blocks", "rounded_CONV_2D_3_int8"])
def test_gives_the_same_after_convert(folder, tmp_path, name):
    convert_case(folder / name, tmp_path / name)
    gengine("check", tmp_path / name)
