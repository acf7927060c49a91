"""Steps between DequantizeLinear and QuantizeLinear.

Scales are powers of two, so float arithmetic is exact and every engine must round alike, ties too.
"""

import math

import numpy as np

from . import tensors, vision
from .graph import require


def quantize(g, x, quantization=None):
    """Gives the dequantised value. Later steps read only such values."""
    offset = g.source.pick(0, -128, g.source.randint(-40, 40))
    zero = np.uint8(offset + 128) if g.source.chance(0.4) else np.int8(offset)
    quantization = quantization or (2.0 ** g.source.pick(-4, -5), zero)
    y = g.DequantizeLinear(g.QuantizeLinear(x, *quantization), *quantization)
    g.source.quantizations[y.name] = quantization
    g.values[:] = [value for value in g.values if value.name in g.source.quantizations]
    return y


def clamp(g, x):
    return g.source.pick(lambda: x, lambda: x, lambda: g.Relu(x), lambda: g.Clip(x, 0.0, 3.0))()


def parameters(g, x, shape, axis):
    """Weights with their outputs along `axis`, and a bias."""
    count = shape[axis]
    exponent = -6 - round(math.log2(math.prod(shape) / count) / 2)
    is_per_axis = g.source.chance(0.6)
    scale = np.float32(
        2.0 ** (exponent - g.source.arrays.integers(0, 2, count if is_per_axis else ()))
    )
    stored = g.source.arrays.integers(-128, 128, shape).astype(np.int8)
    zero = np.full(np.shape(scale), g.source.pick(0, 0, 0, 5), np.int8)
    if g.source.chance(0.25):
        stored, zero = stored.view(np.uint8), np.asarray(zero.astype(np.uint8) + np.uint8(120))
    bias = g.source.arrays.integers(-3000, 3000, count).astype(np.int32)
    bias = g.DequantizeLinear(bias, scale * np.float32(g.source.quantizations[x.name][0]), axis=0)
    return g.DequantizeLinear(stored, scale, zero, axis=axis), g.source.pick(bias, bias, None)


def convolution(g, x):
    kernel = vision.any_kernel(g, x, 1, 1, 3, 3, 5)
    groups = g.source.pick(1, 1, 1, x.shape[1], x.shape[1], math.gcd(x.shape[1], 2))
    outputs = g.source.pick(x.shape[1], groups * max(1, vision.channels(g) // groups))
    require(x.shape[1] // groups * math.prod(kernel) < 900)
    weights, bias = parameters(g, x, (outputs, x.shape[1] // groups, *kernel), 0)
    return quantize(
        g, clamp(g, g.Conv(x, weights, bias, group=groups, **vision.window(g, x, kernel)))
    )


def dense(g, x):
    require(x.rank > 1 and x.shape[-1] < 900)
    outputs = vision.channels(g)
    if x.rank == 2 and g.source.chance(0.6):
        return quantize(
            g, clamp(g, g.Gemm(x, *parameters(g, x, (outputs, x.shape[1]), 0), transB=1))
        )
    weights, bias = parameters(g, x, (x.shape[-1], outputs), 1)
    y = g.MatMul(x, weights)
    return quantize(g, clamp(g, g.Add(y, bias) if bias else y))


def arithmetic(g, x):
    other = g.like(x)
    if g.source.chance(0.3):
        other = quantize(g, g.weights(*tensors.broadcast_shape(g, x)))
    return quantize(g, clamp(g, g.either_way(g.source.pick("Add", "Add", "Sub", "Mul"), x, other)))


def move(g, x):
    """Half of these keep the quantisation, which lets them work on the stored bytes."""
    y = g.source.pick(
        lambda: g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 1], pads=[0, 1, 1, 0]),
        lambda: g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 1], pads=[0, 1, 1, 0]),
        lambda: g.LeakyRelu(x, alpha=0.25),
        lambda: g.Transpose(x, perm=g.source.sample(range(x.rank), x.rank)),
        lambda: g.Flatten(x),
        lambda: g.Pad(x, [g.source.pick(0, 1) for _ in x.shape * 2], g.source.pick(None, 0.5)),
        lambda: tensors.concat(g, x),
        lambda: tensors.cut(g, x),
    )()
    return quantize(g, y, g.source.pick(None, g.source.quantizations[x.name]))


def operator_form(g, x):
    """QLinearConv, QLinearMatMul and the ops with int32 results, on the stored values."""
    scale, zero = g.source.quantizations[x.name]
    stored = g.QuantizeLinear(x, scale, zero)
    if g.source.chance(0.5):
        kernel = vision.any_kernel(g, x, 1, 3)
        op, shape = "Conv", (vision.channels(g), x.shape[1], *kernel)
        geometry, depth = vision.window(g, x, kernel), math.prod(shape[1:])
    else:
        require(x.rank > 1)
        op, shape, geometry, depth = "MatMul", (x.shape[-1], vision.channels(g)), {}, x.shape[-1]
    require(depth < 900)
    # Seven bits, since ONNX Runtime's sums of pairs saturate on AVX2.
    weights = g.source.arrays.integers(-64, 64, shape).astype(np.int8)
    step = 2.0 ** (-5 - round(math.log2(depth) / 2))
    if g.source.chance(0.5):
        y = g.add(
            f"QLinear{op}", stored, scale, zero, weights, step, np.int8(0), scale, zero, **geometry
        )
        return quantize(g, g.DequantizeLinear(y, scale, zero), (scale, zero))
    sums = g.add(f"{op}Integer", stored, weights, zero, g.source.pick(None, np.int8(3)), **geometry)
    return quantize(g, clamp(g, g.Mul(g.Cast(sums, to=1), scale * step)))


STEPS = [convolution, convolution, convolution, dense, arithmetic, move, move, operator_form]
