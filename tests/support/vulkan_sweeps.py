"""Many small cases in one model, since opening a device costs more than running one of them."""

import math
import re

import numpy as np
from node_text import run_oracle, save
from onnx import helper
from random_graphs.graph import Graph, Source, Value
from vulkan_runs import SOURCES, difference

# Of each output's largest value. A float32 sum of n terms strays by about sqrt(n) * 2^-24, in the
# oracle too, which is 4e-6 for the longest here; Vulkan's exp may be off by 2e-6 at 15.
FLOAT32_TOLERANCE = 2e-5
# Vulkan may round towards zero, by up to 2^-10. The operands here are exact in float16, sums are
# float32, and no case stores more than four tensors on the way from an operand to its result.
FLOAT16_TOLERANCE = 4 * 2**-10


class Sweep(Graph):
    MOST_ELEMENTS = 4_000_000

    def __init__(self, seed=0, opset=23):
        source = Source(seed)
        source.opset = opset
        super().__init__(source)
        self.pick, self.chance = source.pick, source.chance
        self.inputs, self.ports, self.labels = {}, [], {}
        self.texts = []

    def normal(self, shape, spread=1.0):
        return self.source.arrays.normal(0, spread, shape).astype(np.float16).astype(np.float32)

    def feed(self, array):
        array = np.asarray(array)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        value = Value(self.source.name("x"), array.shape, kind)
        self.inputs[value.name] = array
        self.ports.append(value.info(value.shape))
        return value

    def fed(self, *shape, spread=1.0):
        return self.feed(self.normal(shape, spread))

    def fixed(self, *shape, spread=1.0):
        return self.constant(self.normal(shape, spread))

    def view(self, *shape, spread=1.0):
        """An operand that is an input, or a transposed, sliced or broadcast view of one."""
        kind = self.pick("plain", "plain", "plain", "transposed", "sliced", "reversed", "expanded")
        axis = self.source.randrange(len(shape))

        def resized(size):
            return self.fed(*shape[:axis], size, *shape[axis + 1 :], spread=spread)

        if kind == "transposed":
            order = self.source.sample(range(len(shape)), len(shape))
            turned = self.fed(*(shape[i] for i in order), spread=spread)
            return self.Transpose(turned, perm=np.argsort(order).tolist())
        if kind == "sliced":
            step = self.pick(1, 2)
            end = 1 + shape[axis] * step
            return self.Slice(resized(end + 2), [1], [end], [axis], [step])
        if kind == "reversed":
            return self.Slice(resized(shape[axis]), [-1], [-(2**62)], [axis], [-1])
        if kind == "expanded" and shape[axis] <= 4:
            return self.Expand(resized(1), list(shape))
        return resized(shape[axis])

    def add(self, op, *operands, **attributes):
        shown = [f"{x.name}{list(x.shape)}" if isinstance(x, Value) else str(x) for x in operands]
        self.texts.append(f"{op}({', '.join(shown)}) {attributes or ''}".strip())
        return super().add(op, *operands, **attributes)

    def keep(self, *values):
        """Makes outputs of the values, which the nodes since the last call describe."""
        self.labels |= dict.fromkeys(values, "; ".join(self.texts))
        self.texts = []

    def model(self):
        outputs = [value.info(None) for value in self.labels]
        constants = self.source.constants.values()
        graph = helper.make_graph(self.nodes, "sweep", self.ports, outputs, constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, folder):
        return save(folder, self.model(), self.inputs)

    def check(self, gpu, folder, tolerance=FLOAT32_TOLERANCE, **settings):
        """Every node runs on the device, and gives what ONNX Runtime gives."""
        done = gpu.compute(*self.save(folder), **settings)
        wanted = run_oracle(self.model(), self.inputs)
        failures = []
        for label, got, want in zip(self.labels.values(), done.arrays, wanted, strict=True):
            largest = np.abs(np.float64(want)).max(initial=0, where=np.isfinite(want))
            if failure := difference(got, want, 0, tolerance * max(largest, 0.1)):
                failures.append(f"{label}: {failure}")
        assert not failures, "\n".join([f"in {folder}", *failures])
        return done


def epilogue(g, y):
    """Nothing, or elementwise nodes that a layer may take in."""
    kind = g.pick("none", "none", "relu", "clip", "residual", "gate", "scale")
    if kind == "relu":
        return g.Relu(y)
    if kind == "clip":
        return g.Clip(y, -0.5, 1.5)
    if kind == "residual":
        return g.LeakyRelu(g.Add(g.view(*y.shape), y)) if y.shape else y
    if kind == "gate":
        return g.Mul(y, g.Sigmoid(y))
    return g.Mul(y, g.fed(*(g.pick(1, size) for size in y.shape))) if kind == "scale" else y


def window(g, extents, kernel):
    dilations = [g.pick(1, 1, 1, 2) for _ in kernel]
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    return {
        "strides": [g.pick(1, 1, 2, 3) for _ in kernel],
        "dilations": dilations if all(map(int.__le__, spans, extents)) else [1] * len(kernel),
        "pads": [g.source.randrange(size) for size in kernel * 2],
    }


# Batch, input channels, output channels, groups, extents and kernel.
CONVOLUTIONS = [
    (1, 3, 16, 1, [23, 19], [7, 7]),
    (2, 5, 7, 1, [9, 11], [3, 3]),
    (1, 16, 33, 1, [13, 7], [1, 1]),
    (3, 8, 12, 1, [6, 10], [3, 2]),
    (1, 1, 1, 1, [5, 5], [5, 5]),
    (1, 20, 130, 1, [30, 29], [3, 3]),  # many tiles
    (1, 515, 20, 1, [4, 3], [3, 3]),  # few results, of long sums
    (2, 12, 18, 3, [8, 7], [3, 3]),
    (1, 32, 64, 2, [7, 9], [1, 3]),
    (2, 7, 7, 7, [11, 13], [3, 3]),
    (1, 24, 24, 24, [15, 10], [5, 5]),
    (1, 6, 12, 6, [9, 8], [3, 3]),
    (2, 6, 10, 1, [37], [5]),
    (1, 9, 9, 9, [50], [4]),
    (1, 3, 5, 1, [5, 6, 7], [2, 3, 3]),
    (2, 4, 4, 4, [4, 5, 3], [3, 1, 2]),
]


def convolutions(g):
    for batch, inputs, outputs, groups, extents, kernel in CONVOLUTIONS:
        depth = inputs // groups
        make = g.pick(g.fixed, g.fixed, g.fixed, g.view)
        weights = make(outputs, depth, *kernel, spread=(depth * math.prod(kernel)) ** -0.5)
        bias = g.pick(g.fixed, g.fixed, g.fed)(outputs) if g.chance(0.7) else None
        x = g.view(batch, inputs, *extents)
        g.keep(epilogue(g, g.Conv(x, weights, bias, group=groups, **window(g, extents, kernel))))


def transposed_convolutions(g):
    for batch, inputs, outputs, groups, extents, kernel in [
        (1, 8, 12, 1, [7, 6], [2, 2]),
        (2, 5, 3, 1, [5, 9], [4, 3]),
        (1, 6, 9, 3, [6, 5], [3, 3]),
        (1, 7, 7, 7, [8, 5], [4, 4]),
        (2, 3, 5, 1, [17], [5]),
        (1, 4, 2, 1, [4, 4, 5], [2, 3, 2]),
    ]:
        geometry = window(g, extents, kernel)
        geometry["pads"] = [pad // 2 for pad in geometry["pads"]]
        geometry["output_padding"] = [g.source.randrange(step) for step in geometry["strides"]]
        weights = g.pick(g.fixed, g.fixed, g.fed)(inputs, outputs // groups, *kernel, spread=0.3)
        bias = g.fixed(outputs) if g.chance(0.7) else None
        x = g.view(batch, inputs, *extents)
        g.keep(epilogue(g, g.ConvTranspose(x, weights, bias, group=groups, **geometry)))


PRODUCTS = [
    ([1, 1], [1, 1]),
    ([1, 301], [301, 77]),
    ([67, 130], [130, 1]),
    ([33, 17], [17, 35]),
    ([64, 64], [64, 64]),
    ([261, 72], [72, 388]),  # many tiles
    ([5, 4099], [4099, 9]),  # few results, of long sums
    ([48, 2048], [2048, 40]),
    ([3, 19, 24], [24, 50]),
    ([2, 3, 17, 9], [2, 3, 9, 21]),
    ([2, 1, 6, 20], [3, 20, 12]),
    ([23], [4, 23, 6]),
    ([2, 7, 13], [13]),
]


def products(g):
    for first, second in PRODUCTS:
        b = g.pick(g.fixed, g.view)(*second, spread=first[-1] ** -0.5)
        g.keep(epilogue(g, g.MatMul(g.view(*first), b)))
    g.keep(g.MatMul(g.fixed(18, 29, spread=0.2), g.view(2, 29, 31)))
    for turns_a, turns_b in [(0, 1), (1, 0), (1, 1)]:
        rows, depth, columns = (g.pick(1, 7, 16, 45, 68) for _ in range(3))
        a = g.view(*(rows, depth)[:: 1 - 2 * turns_a])
        b = g.pick(g.fixed, g.view)(*(depth, columns)[:: 1 - 2 * turns_b], spread=depth**-0.5)
        c = g.pick(g.fixed, g.fed)(*g.pick([columns], [rows, 1], [rows, columns]))
        factors = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, -2.0)}
        g.keep(epilogue(g, g.Gemm(a, b, c, transA=turns_a, transB=turns_b, **factors)))


def matmul_of_size(g, rows, depth, columns):
    b = g.pick(g.fixed, g.view)(depth, columns, spread=depth**-0.5)
    g.keep(epilogue(g, g.MatMul(g.view(rows, depth), b)))


def conv_of_size(g, rows, depth, columns):
    """A product of about this size, with channels that come in fours."""
    channels, filters = depth // 12 * 4, -(-columns // 4) * 4
    weights = g.fixed(filters, channels, 3, spread=depth**-0.5)
    g.keep(epilogue(g, g.Conv(g.view(1, channels, rows), weights, g.fixed(filters), pads=[1, 1])))


def check_tiles(g, gpu, folder, tolerance, mock=(), **settings):
    """Returns each tile that the sweep ran in, as (is cooperative, rows, columns)."""
    listing = folder / "pipelines.txt"
    g.check(gpu, folder, tolerance, mock={**dict(mock), "pipelines": listing}, **settings)
    header = (SOURCES / "shaders/interface.h").read_text()
    ids = [int(re.search(rf"GPU_ID_TILE_{name} (\d+)", header)[1]) for name in ("ROWS", "COLUMNS")]
    lines = [list(map(int, line.split())) for line in listing.read_text().splitlines()]
    return {(bool(flag), *(rest[i] for i in ids)) for flag, *rest in lines if len(rest) > max(ids)}


def known_tiles(kernel):
    source = (SOURCES / "compiler/tiling.c").read_text()
    sizes = re.findall(rf"{{GPU_KERNEL_{kernel}, (\d+), (\d+),", source)
    assert sizes
    return {(kernel == "COOPERATIVE", int(rows), int(columns)) for rows, columns in sizes}


def attentions(g):
    for batch, heads, groups, queries, keys, size, kind in [
        (2, 3, 3, 19, 19, 16, "causal"),
        (1, 4, 2, 5, 70, 10, "added"),
        (1, 2, 1, 67, 33, 64, "bool"),
    ]:
        q = g.view(batch, heads, queries, size, spread=0.5)
        k, v = g.view(batch, groups, keys, size), g.view(batch, groups, keys, size)
        seen = (g.normal((queries, keys)) > 0) | (np.arange(keys) == 0)
        masks = (
            [] if kind == "causal" else [g.feed(seen if kind == "bool" else seen * g.normal(keys))]
        )
        g.keep(g.Attention(q, k, v, *masks, is_causal=int(kind == "causal")))
    x, places = g.view(2, 3, 7, 12), g.feed(g.source.arrays.integers(0, 20, (2, 7)))
    cosines, sines = g.fixed(20, 6), g.fixed(20, 6)
    g.keep(g.RotaryEmbedding(x, cosines, sines, places, interleaved=g.pick(0, 1)))


def pools(g):
    for shape, kernel in [
        ([1, 5, 13, 11], [3, 3]),
        ([2, 8, 9, 14], [2, 2]),
        ([1, 1, 7, 7], [7, 7]),
        ([2, 3, 41], [4]),
        ([1, 6, 5, 6, 7], [2, 3, 2]),
    ]:
        geometry = {"kernel_shape": kernel, **window(g, shape[2:], kernel), "dilations": None}
        g.keep(epilogue(g, g.MaxPool(g.view(*shape), **geometry)))
        average = g.AveragePool(g.view(*shape), count_include_pad=g.pick(0, 1), **geometry)
        g.keep(epilogue(g, average))
    g.keep(g.MaxPool(g.view(1, 7, 12, 9), kernel_shape=[3, 2], dilations=[2, 3]))
    g.keep(g.MaxPool(g.view(1, 4, 8, 10), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1))
    g.keep(g.GlobalAveragePool(g.view(2, 13, 7, 7)))
    g.keep(g.GlobalAveragePool(g.view(1, 3, 61, 70)))
    g.keep(g.GlobalMaxPool(g.view(3, 10, 5, 9)))


REDUCED = [
    ([7, 1], [1]),
    ([3, 5000], [1]),
    ([1300, 5], [0]),
    ([300, 3], [1]),
    ([2, 129, 7], [1]),
    ([4, 5, 6, 7], [0, 2]),
    ([3, 8, 9, 11], [2, 3]),
    ([5, 31, 33], [0, 1, 2]),
]


def reductions(g):
    kinds = ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]
    for (shape, axes), kind in zip(REDUCED, g.source.sample(kinds, len(kinds)), strict=True):
        # With a mean of 0, a sum would be small beside the rounding of its terms.
        x = g.Abs(g.view(*shape)) if kind in ("Sum", "Mean") else g.view(*shape)
        g.keep(g.add(f"Reduce{kind}", x, axes, keepdims=g.pick(0, 1)))
    for shape, axis in [([3, 1000], 1), ([2, 21, 9, 5], 1), ([260, 6], 0)]:
        ties = g.feed(np.round(g.normal(shape)))
        op = g.pick("ArgMax", "ArgMin")
        g.keep(g.add(op, ties, axis=axis, select_last_index=g.pick(0, 1), keepdims=g.pick(0, 1)))
    for shape, count, axis in [([2, 301], 7, 1), ([19, 5], 19, 0)]:
        ties = g.feed(np.round(g.normal(shape, 4)))
        g.keep(*g.TopK(ties, [count], axis=axis, largest=g.pick(0, 1), outputs=2))
    for shape, axis in [([3, 700], 1), ([2, 9, 5], 1)]:
        g.keep(g.CumSum(g.view(*shape), axis, exclusive=g.pick(0, 1), reverse=g.pick(0, 1)))


def normalizations(g):
    for shape, axis in [([5, 1], 1), ([2, 3001], 1), ([301, 10], 1), ([2, 19, 6, 5], 1)]:
        g.keep(g.add(g.pick("Softmax", "LogSoftmax"), g.view(*shape, spread=3), axis=axis))
    for shape, axis in [([2, 9, 50], 2), ([3, 1027], 1), ([4, 6, 12], 1)]:
        scale, bias = g.pick(g.fixed, g.fed)(*shape[axis:]), g.fixed(*shape[axis:])
        g.keep(epilogue(g, g.LayerNormalization(g.view(*shape), scale, bias, axis=axis)))
    g.keep(g.RMSNormalization(g.view(3, 7, 130), g.fixed(130), shapes=[[3, 7, 130]]))
    g.keep(g.InstanceNormalization(g.view(2, 5, 13, 11), g.fixed(5), g.fixed(5)))
    x, scale, bias = g.view(2, 12, 7, 5), g.fixed(12), g.fixed(12)
    g.keep(g.GroupNormalization(x, scale, bias, num_groups=g.pick(2, 4), shapes=[x.shape]))
    variance = g.constant(np.abs(g.normal(7)) + 0.5)
    g.keep(g.BatchNormalization(g.view(2, 7, 5, 3), g.fixed(7), g.fixed(7), g.fixed(7), variance))
    g.keep(g.LpNormalization(g.view(3, 37, 4), axis=1, p=g.pick(1, 2)))
    g.keep(g.LRN(g.view(2, 9, 4, 5), size=5, alpha=0.1))


def moves(g):
    g.keep(g.Transpose(g.view(3, 37, 5, 41), perm=[2, 3, 0, 1]))
    g.keep(g.Reshape(g.Transpose(g.view(2, 6, 5, 7), perm=[0, 2, 1, 3]), [10, 3, 14]))
    axis = g.pick(0, 1, 2)
    parts = [g.view(*[size if i == axis else 5 for i in range(3)]) for size in (1, 6, 3, 8)]
    g.keep(g.Concat(*parts, g.Relu(parts[1]), axis=axis))
    g.keep(g.Concat(*(g.fed(2, size) for size in range(1, 12)), axis=1))  # more than the bindings
    g.keep(g.Sum(*(g.view(3, 7) for _ in range(11))))
    g.keep(*g.Split(g.view(3, 14, 5), [1, 9, 4], axis=1, outputs=3))
    for mode in ("constant", "reflect", "edge", "wrap"):
        g.keep(g.Pad(g.view(2, 5, 6, 7), [0, 1, 2, 3, 0, 0, 4, 1], mode=mode))
    g.keep(g.Tile(g.view(2, 3, 5), [2, 1, 3]))
    g.keep(g.DepthToSpace(g.view(2, 12, 3, 5), blocksize=2, mode=g.pick("DCR", "CRD")))
    g.keep(g.SpaceToDepth(g.view(1, 3, 6, 9), blocksize=3))
    indices = g.source.arrays.integers(-50, 50, (3, 7))
    g.keep(g.Gather(g.fixed(50, 13), g.feed(indices)))
    g.keep(g.Gather(g.view(2, 50, 3), g.constant(indices), axis=1))
    g.keep(g.GatherElements(g.view(3, 50), g.feed(indices), axis=1))
    g.keep(g.GatherND(g.view(3, 50, 6), g.feed(indices[..., None]), batch_dims=1))
    rules = {"padding_mode": g.pick("zeros", "border"), "align_corners": g.pick(0, 1)}
    g.keep(g.GridSample(g.view(2, 5, 6, 7), g.view(2, 4, 9, 2, spread=0.7), **rules))
    g.keep(g.Where(g.Less(g.view(5, 1, 7), g.view(6, 1)), g.view(7), g.fixed(5, 6, 1)))
    for mode in ("nearest", "linear"):
        g.keep(g.Resize(g.view(2, 5, 6, 7), None, [1.0, 1.0, 2.0, 4.0], mode=mode))
    rule = g.pick("half_pixel", "align_corners", "asymmetric")
    x, sizes = g.view(1, 6, 9, 14), [1, 6, 20, 5]
    g.keep(g.Resize(x, None, None, sizes, mode="linear", coordinate_transformation_mode=rule))


FAMILIES = {
    family.__name__: family
    for family in (
        convolutions,
        transposed_convolutions,
        products,
        attentions,
        pools,
        reductions,
        normalizations,
        moves,
    )
}
