"""Steps for images: convolutions, pools, resizing, and the blocks that networks make of them."""

import math

from .graph import require
from .tensors import activation, epilogue, pad


def channels(g):
    return g.source.pick(1, 3, 4, 7, 8, 13, 16, 16, 24, 32, 33, 48, 64, 70)


def window(g, x, kernel, may_dilate=True):
    """Random strides, dilations and pads."""
    count = len(kernel)
    strides = [g.source.pick(1, 1, 1, 2)] * count
    if g.source.chance(0.1):
        strides = [g.source.randint(1, 3) for _ in kernel]
    if g.source.chance(0.12) and all(s <= k for s, k in zip(strides, kernel, strict=True)):
        return {"strides": strides, "auto_pad": g.source.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [size // 2 for size in kernel] * 2
    if g.source.chance(0.25):
        pads = [g.source.randrange(size) for size in kernel * 2]
    dilations = [
        g.source.randint(1, 3) if may_dilate and g.source.chance(0.1) else 1 for _ in kernel
    ]
    for i, size in enumerate(kernel):
        require(x.shape[i + 2] + pads[i] + pads[i + count] > (size - 1) * dilations[i])
    return {"strides": strides, "pads": pads} | ({"dilations": dilations} if may_dilate else {})


def any_kernel(g, x, *sizes):
    require(3 <= x.rank <= 5)
    kernel = [g.source.choice(sizes)] * (x.rank - 2)
    if g.source.chance(0.15):
        kernel = [g.source.randint(1, 4) for _ in kernel]
    require(all(size <= extent + 2 for size, extent in zip(kernel, x.shape[2:], strict=True)))
    return kernel


def convolve(g, x, outputs, kernel, groups=1, **geometry):
    depth = x.shape[1] // groups
    require(x.size * outputs * math.prod(kernel) < 6e7 * groups and depth <= 300)
    weights = g.weights(outputs, depth, *kernel, spread=(depth * math.prod(kernel)) ** -0.5)
    if g.source.chance(0.04):
        weights = g.Mul(weights, g.Sigmoid(g.reduce("ReduceMax", x, list(range(x.rank)), 0)))
    bias = g.weights(outputs) if g.source.chance(0.8) else None
    y = g.Conv(x, weights, bias, group=groups, kernel_shape=kernel, **geometry)
    return batch_norm(g, y) if g.source.chance(0.2) else y


def batch_norm(g, x):
    require(x.rank > 1)
    scale, bias, mean = (g.weights(x.shape[1]) for _ in range(3))
    return g.BatchNormalization(x, scale, bias, mean, g.weights(x.shape[1], spread=0.1, mean=1.0))


def convolution(g, x):
    kernel = any_kernel(g, x, 1, 3, 3, 3, 5, 7)
    x = pad(g, x) if g.source.chance(0.15) else x
    groups = g.source.pick(1, 1, 1, 1, math.gcd(x.shape[1], g.source.pick(2, 3, 4, 8)))
    outputs = g.source.pick(x.shape[1], groups * max(1, channels(g) // groups))
    return epilogue(g, convolve(g, x, outputs, kernel, groups, **window(g, x, kernel)))


def pointwise(g, x, outputs=None):
    require(3 <= x.rank <= 5)
    return convolve(g, x, outputs or channels(g), [1] * (x.rank - 2))


def depthwise(g, x):
    kernel = any_kernel(g, x, 3, 3, 5, 7)
    outputs = x.shape[1] * g.source.pick(1, 1, 1, 1, 2)
    return epilogue(g, convolve(g, x, outputs, kernel, x.shape[1], **window(g, x, kernel)))


def squeeze_and_excite(g, x):
    require(x.rank > 2)
    axes = list(range(2, x.rank))
    mean = g.GlobalAveragePool(x) if g.source.chance(0.6) else g.reduce("ReduceMean", x, axes)
    gate = pointwise(g, activation(g, pointwise(g, mean)), x.shape[1])
    return g.either_way("Mul", x, g.add(g.source.pick("Sigmoid", "HardSigmoid"), gate))


def inverted_residual(g, x):
    y = depthwise(g, activation(g, pointwise(g, x, g.source.pick(24, 40, 96, 100))))
    y = pointwise(g, squeeze_and_excite(g, y) if g.source.chance(0.3) else y, x.shape[1])
    return g.either_way("Add", x, y) if x.shape == y.shape else y


def same_convolution(g, x, outputs):
    require(3 <= x.rank <= 4)
    return convolve(g, x, outputs, [3] * (x.rank - 2), pads=[1, 1] * (x.rank - 2))


def residual(g, x):
    require(x.rank > 2)
    y = same_convolution(g, activation(g, same_convolution(g, x, channels(g))), x.shape[1])
    return activation(g, g.either_way("Add", y, g.source.pick(x, pointwise(g, x, x.shape[1]))))


def branches(g, x):
    parts = [pointwise(g, x), same_convolution(g, x, channels(g)), x, g.like(x)]
    parts = [g.source.pick(part, activation(g, part)) for part in parts]
    return g.Concat(*g.source.choices(parts, k=g.source.randint(2, 3)), axis=1)


def pool(g, x):
    kernel = any_kernel(g, x, 2, 3, 3)
    require(all(size <= extent for size, extent in zip(kernel, x.shape[2:], strict=True)))
    x = pad(g, x) if g.source.chance(0.15) else x
    geometry = window(g, x, kernel, may_dilate=False)
    # With padding, ONNX Runtime's ceil_mode departs from the specification.
    if not any(geometry.get("pads", [1])):
        geometry["ceil_mode"] = int(all(map(int.__le__, geometry["strides"], kernel)))
    elif g.source.chance(0.25):
        return g.AveragePool(x, kernel_shape=kernel, count_include_pad=1, **geometry)
    return g.add(
        g.source.pick("MaxPool", "MaxPool", "AveragePool"), x, kernel_shape=kernel, **geometry
    )


def transposed_convolution(g, x):
    kernel = any_kernel(g, x, 2, 3, 4)
    strides = [g.source.pick(2, 2, 2, 1, 3) for _ in kernel]
    groups = g.source.pick(1, 1, 1, x.shape[1], math.gcd(x.shape[1], 2))
    outputs = max(1, channels(g) // groups)
    require(x.size * outputs * math.prod(kernel) < 3e7)
    y = g.ConvTranspose(
        x,
        g.weights(x.shape[1], outputs, *kernel, spread=(x.shape[1] / groups) ** -0.5),
        g.source.pick(None, g.weights(outputs * groups)),
        group=groups,
        strides=strides,
        pads=[g.source.randrange(size) for size in kernel * 2],
        output_padding=[g.source.randrange(stride) for stride in strides],
        dilations=[g.source.pick(1, 1, 1, 1, 2) for _ in kernel],
    )
    return epilogue(g, y)


def resize(g, x):
    require(x.rank == 4)
    if g.opset < 10:
        return g.Upsample(x, [1.0, 1.0, 2.0, 3.0], mode=g.source.pick("nearest", "linear"))
    require(g.opset >= 13)
    if g.source.chance(0.5):
        scales = [1.0, 1.0, g.source.pick(2.0, 4.0), g.source.pick(2.0, 1.0)]
        rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.Resize(x, None, scales, **g.source.pick(rule, {}, {"mode": "linear"}))
    sizes = [*x.shape[:2], g.source.randint(2, 20), g.source.randint(2, 20)]
    rule = g.source.pick("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
    return g.Resize(x, None, None, sizes, mode="linear", coordinate_transformation_mode=rule)


def shuffle(g, x):
    require(x.rank == 4 and x.shape[1] % 2 == 0)
    batch, depth, height, width = x.shape
    if g.source.chance(0.5):
        return g.DepthToSpace(x, blocksize=2, mode=g.source.pick("DCR", "CRD"))
    if height % 2 == width % 2 == 0:
        return g.SpaceToDepth(x, blocksize=2)
    groups = g.reshape(x, (batch, 2, depth // 2, height, width), 1)
    return g.reshape(g.Transpose(groups, perm=[0, 2, 1, 3, 4]), x.shape, 1)


def normalization(g, x):
    require(x.rank > 2 and math.prod(x.shape[2:]) > 8)
    depth = x.shape[1]
    return g.source.pick(
        lambda: batch_norm(g, x),
        lambda: g.InstanceNormalization(x, g.weights(depth), g.weights(depth), epsilon=0.01),
        lambda: g.Sub(x, g.GlobalMaxPool(x)),
    )()


def to_tokens(g, x):
    require(x.rank == 4)
    if g.source.chance(0.5):
        return g.Flatten(g.source.pick(g.GlobalAveragePool(x), x))
    return g.Transpose(g.reshape(x, (*x.shape[:2], x.shape[2] * x.shape[3]), 2), perm=[0, 2, 1])


STEPS = [convolution] * 5 + [depthwise, inverted_residual, residual, branches, pool] * 2
STEPS += [squeeze_and_excite, transposed_convolution, resize, shuffle, normalization, to_tokens]
