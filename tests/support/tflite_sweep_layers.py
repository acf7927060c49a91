"""The options, types and edges of TFLite's layers and detectors."""

import numpy as np
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers
from tflite_builder import Model, constant, given, options, result
from tflite_draw import (
    F32,
    I8,
    I16,
    I32,
    I64,
    U8,
    partner,
    sweep,
)

# ---- Detection ----


@sweep("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5")
def suppression(d):
    """On a small grid, overlaps and scores tie, and some boxes are flipped or flat."""
    count, is_soft = d.pick(0, 3, 12, 40), d.name.endswith("5")
    operands = [given(F32(d.integers(0, 5, count, 4))), given(F32(d.integers(-1, 9, count) / 8))]
    operands += [d.operand(d.pick(0, 2, 10, 50)), d.operand(d.pick(0, 0.25, 0.5, 1), F32)]
    operands += [d.operand(d.pick(-1, 0, 0.25), F32)] + [d.operand(d.pick(0, 0.5), F32)] * is_soft
    d.rounds(F32)
    return d.model(operands, out=[result(I32), *[result()] * is_soft, result(I32)])


@sweep("TFLite_Detection_PostProcess")
def postprocess(d):
    is_regular, classes = d.flag(), d.number(1, 4)
    width = 1 if is_regular else d.number(1, classes)
    settings = {"max_detections": d.number(1, 4), "max_classes_per_detection": width}
    settings |= {"num_classes": classes, "use_regular_nms": is_regular}
    settings |= {
        "detections_per_class": d.number(1, 3),
        "nms_iou_threshold": d.pick(0.25, 0.5, 1.0),
    }
    # LiteRT leaves the unused rows of its fast mode unwritten, so there all rows are filled.
    settings |= {"nms_score_threshold": d.pick(0.0, 0.5, 2.0) if is_regular else 0.0}
    settings |= {"y_scale": 10.0, "x_scale": 8, "h_scale": 5.0, "w_scale": 4.0}
    shape = [1, 30, classes + d.number(0, 1)]
    scores = d.integers(0, 9, *shape) / 8 if width == 1 else d.random.uniform(size=shape)
    anchors = F32(np.hstack([d.integers(0, 9, 30, 2), d.integers(1, 4, 30, 2)]))
    operands = [given(d.floats(1, 30, 4) * d.flag()), given(F32(scores)), anchors]
    d.rounds(F32)
    return d.model(operands, out=[result() for _ in range(4)], custom=flexbuffers.Dumps(settings))


# ---- Layers ----


def sliding(d, kind, dilates=False):
    """Options for a window, with any padding, strides and activation."""
    settings = options(kind, padding=d.number(0, 1), strideH=d.number(1, 3), strideW=d.number(1, 3))
    settings.fusedActivationFunction = d.pick(0, 0, 1, 2, 3, 4)
    if dilates:
        settings.dilationHFactor, settings.dilationWFactor = d.pick(1, 1, 2), d.pick(1, 1, 2)
    return settings


def layer(d, input_shape, weight_shape, axis=0, kinds=(F32, "hybrid", I8, U8, I16)):
    """The input, weights, bias and output of a layer with any kind of quantisation."""
    kind, count = d.pick(*kinds), weight_shape[axis]
    dtype = F32 if kind == "hybrid" else kind
    x, weights = d.tensor(dtype, input_shape), d.weights(*weight_shape, axis=axis)
    d.rounds(dtype)
    if dtype == F32:
        x.data = d.pick(d.floats(*input_shape), F32(d.integers(-4, 5, *input_shape) / 4))
    if kind == F32:
        weights = d.operand(d.floats(*weight_shape), F32)
    elif kind == U8:
        weights = constant(weights.data.view(U8), 0.006, 121)
    elif d.name != "DEPTHWISE_CONV_2D" and d.flag():
        weights.scale = 0.005 if d.name != "CONV_2D" else np.full(count, 0.005)
    bias = (
        d.floats(count) if dtype == F32 else d.bias(x, weights, count, I64 if kind == I16 else I32)
    )
    return x, weights, bias, result(dtype, *d.quantization(dtype, 3))


def image(d, channels, low=1):
    return [d.number(1, 2), d.number(low, 7), d.number(low, 7), channels]


def covered(d, settings, kernel, channels):
    """The shape of an image that is large enough for the window."""
    dilations = [getattr(settings, f"dilation{axis}Factor", 1) for axis in "HW"]
    least = (I32(kernel) - 1) * dilations + 1 if settings.padding else I32([1, 1])
    return [d.number(1, 2), *(least + d.integers(0, 5, 2)), channels]


@sweep("CONV_2D")
def conv(d):
    """Groups need a known number of channels."""
    groups, each = 1 if d.style in ("open", "absent") else d.number(1, 3), d.number(1, 3)
    weight_shape = [groups * d.number(1, 2), d.number(1, 3), d.number(1, 3), each]
    kinds = [F32, I8, U8, I16] + ["hybrid"] * (groups == 1 or d.style == "exact")
    settings = sliding(d, "Conv2D", dilates=True)
    shape = covered(d, settings, weight_shape[1:3], groups * each)
    *operands, out = layer(d, shape, weight_shape, kinds=kinds)
    return d.model(operands, settings, out)


@sweep("DEPTHWISE_CONV_2D")
def depthwise(d):
    channels, multiplier = d.number(1, 3), d.number(1, 2)
    weight_shape = [1, d.number(1, 3), d.number(1, 3), channels * multiplier]
    settings = sliding(d, "DepthwiseConv2D", dilates=True)
    shape = covered(d, settings, weight_shape[1:3], channels)
    *operands, out = layer(d, shape, weight_shape, axis=3)
    is_known = d.style in ("exact", "stale")
    settings.depthMultiplier = d.pick(multiplier, 0) if is_known else multiplier
    operands[1].is_input &= is_known
    return d.model(operands, settings, out)


@sweep("CONV_3D")
def conv_3d(d):
    settings = sliding(d, "Conv3D", dilates=True)
    settings.strideD, settings.dilationDFactor = d.number(1, 2), d.number(1, 2)
    x, weights, bias, out = layer(d, [1, 5, 4, 6, 2], [2, 2, 3, 2, 3], axis=4, kinds=[F32])
    return d.model([x, weights, bias][: d.number(2, 3)], settings, out)


@sweep("TRANSPOSE_CONV")
def transposed_conv(d):
    settings, kernel, shape = sliding(d, "TransposeConv"), d.integers(1, 5, 2), image(d, 3, 4)
    reach = kernel if settings.padding else 1
    size = (shape[1:3] - I32(reach)) // [settings.strideH, settings.strideW] + 1
    x, weights, bias, out = layer(d, [shape[0], *size, 2], [3, *kernel, 2])
    out.fields["shape"] = d.pick(shape, [1, 2, 2, 3], [])
    return d.model([d.operand(shape), weights, x, bias][: d.number(3, 4)], settings, out)


@sweep("CONV_3D_TRANSPOSE")
def transposed_conv_3d(d):
    settings = sliding(d, "Conv3D", dilates=True)
    settings.strideD, settings.dilationDFactor = d.number(1, 2), d.number(1, 2)
    strides = [getattr(settings, f"stride{axis}") for axis in "DHW"]
    dilations = [getattr(settings, f"dilation{axis}Factor") for axis in "DHW"]
    kernel, sizes = d.integers(1, 4, 3), d.integers(5, 8, 3)
    reach = (kernel - 1) * dilations + 1 if settings.padding else 1
    shape = [d.number(1, 2), *((sizes - reach) // strides + 1), 2]
    x, weights, bias, out = layer(d, shape, [*kernel, 3, 2], axis=3, kinds=[F32])
    operands = [d.operand([shape[0], *sizes, 3]), weights, x, bias]
    return d.model(operands[: d.number(3, 4)], settings, out)


@sweep("FULLY_CONNECTED")
def dense(d):
    keeps, size = d.flag(), d.number(1, 20)
    shape = [*d.shape(0, 2), size] + ([] if keeps else d.pick([], [2]))
    x, weights, bias, out = layer(d, shape, [d.number(1, 5), size])
    settings = options("FullyConnected", keepNumDims=keeps, asymmetricQuantizeInputs=d.flag())
    settings.fusedActivationFunction = d.number(
        0, 4 if x.scale is None and weights.scale is not None else 3
    )
    return d.model([x, weights, d.pick(bias, None)], settings, out)


@sweep("BATCH_MATMUL")
def product(d):
    rows, inner, columns = d.integers(1, 6, 3)
    settings = options(
        "BatchMatMul", adjX=d.flag(), adjY=d.flag(), asymmetricQuantizeInputs=d.flag()
    )
    first, second, last = d.pick((F32,) * 3, (F32, I8, F32), (I8,) * 3, (I8, I8, I32), (I16,) * 3)
    # LiteRT's hybrid kernel mixes up the scales of two batch axes.
    batch = d.shape(0, 2 if first == second else 1, empty=False)
    a = d.tensor(first, batch + [rows, inner][:: -1 if settings.adjX else 1])
    b = d.tensor(second, partner(d, batch) + [inner, columns][:: -1 if settings.adjY else 1])
    b.zero_point *= first != F32
    b.is_input = d.flag()
    d.rounds(last)
    return d.model([a, b], settings, result(last, *d.quantization(last, 8)))


@sweep("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D")
def pool(d):
    dtype = F32 if d.name[0] == "L" else d.pick(F32, I8, U8, I16)
    settings = sliding(d, "Pool2D")
    settings.filterHeight, settings.filterWidth = d.number(1, 4), d.number(1, 4)
    shape = covered(d, settings, [settings.filterHeight, settings.filterWidth], 3)
    shape[1] = max(shape[1] - d.pick(0, settings.strideH), 1)  # may leave no room for a window
    x, out = d.tensor(dtype, shape), result(dtype, *d.quantization(dtype))
    if d.number(0, 3) == 0:
        x.scale = out.scale = None
        settings.fusedActivationFunction = 0
    d.rounds(dtype)
    return d.model([x], settings, out)


@sweep("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(d):
    dtype, is_linear = d.pick(F32, I8, U8, I16), d.name == "RESIZE_BILINEAR"
    aligns = d.flag()
    halves = d.flag() and not (aligns and is_linear)
    settings = options(
        d.name.title().replace("_", ""), alignCorners=aligns, halfPixelCenters=halves
    )
    x = d.tensor(dtype, [d.number(1, 2), d.number(1, 9), d.pick(1, 14, 26, 30), d.pick(1, 2, 19)])
    out = result(dtype, *d.quantization(dtype))
    if d.number(0, 3) == 0:
        x.scale = out.scale = None
    if is_linear and dtype != I16:
        x.data = d.floats(*x.data.shape) if dtype == F32 else x.data
        d.rounds(dtype)
    size = d.pick([d.number(1, 12), d.pick(1, 22, 23, 46)], 2 * I32(x.data.shape[1:3]))
    return d.model([x, d.operand(size)], settings, out)


@sweep("LOCAL_RESPONSE_NORMALIZATION")
def response(d):
    settings = options("LocalResponseNormalization", radius=d.number(0, 5), bias=d.pick(1, 0.3))
    settings.alpha, settings.beta = d.pick(1, 0.01), d.pick(0.5, 0.75, 1)
    d.rounds(F32)
    model = d.model([d.x(*image(d, 4))], settings)
    model.resolver = (
        OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )  # the reference drops a channel
    return model


@sweep("RFFT2D")
def spectrum(d):
    model = Model()
    x = d.disguise(model, d.x(*d.shape(2, 3, empty=False)))
    lengths = d.operand([d.pick(1, 2, 4), d.pick(2, 4, 8)])
    y = model.op("RFFT2D", [x, lengths], out=result(np.complex64))
    parts = [model.op(name, [y]) for name in ("REAL", "IMAG", "COMPLEX_ABS", "CAST")]
    again = model.op("CAST", [parts[1]], out=result(np.complex64))
    d.rounds(F32)
    return model.returns([*parts, model.op("COMPLEX_ABS", [again])])
