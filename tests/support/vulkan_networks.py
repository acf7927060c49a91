"""Small networks with the layers of larger ones, as exporters write them, for any input size."""

from harness import write_case
from node_text import run_oracle
from vulkan_sweeps import Sweep

WIDTH, HEADS, WORDS = 24, 3, 50


def dense(g, x, outputs):
    inputs = x.shape[-1]
    return g.Add(g.MatMul(x, g.fixed(inputs, outputs, spread=inputs**-0.5)), g.fixed(outputs))


def convolve(g, x, outputs, size=3, stride=1, group=1):
    depth = x.shape[1] // group
    weights = g.fixed(outputs, depth, size, size, spread=(depth * size * size) ** -0.5)
    geometry = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": group}
    return g.Conv(x, weights, g.fixed(outputs, spread=0.3), **geometry)


def size_of(g, x, axis):
    return g.Unsqueeze(g.Gather(g.Shape(x), axis), [0])


def reshape(g, x, *rest):
    """Keeps the first two sizes, which it looks up."""
    target = g.Concat(size_of(g, x, 0), size_of(g, x, 1), list(rest), axis=0)
    return g.Reshape(x, target, shapes=[(*x.shape[:2], *rest)])


def encoder_layer(g, x, mask):
    def heads(order):
        return g.Transpose(reshape(g, dense(g, x, WIDTH), HEADS, WIDTH // HEADS), perm=order)

    scores = g.Div(g.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), (WIDTH / HEADS) ** 0.5)
    mixed = g.MatMul(g.Softmax(g.Add(scores, mask), axis=-1), heads([0, 2, 1, 3]))
    joined = reshape(g, g.Transpose(mixed, perm=[0, 2, 1, 3]), WIDTH)
    x = g.LayerNormalization(g.Add(x, dense(g, joined, WIDTH)), g.fixed(WIDTH), g.fixed(WIDTH))
    wide = dense(g, x, 2 * WIDTH)
    wide = g.Mul(g.Mul(wide, g.Add(g.Erf(g.Div(wide, 2**0.5)), 1.0)), 0.5)
    return g.LayerNormalization(g.Add(x, dense(g, wide, WIDTH)), g.fixed(WIDTH), g.fixed(WIDTH))


def encoder(g, batch, length):
    """BERT's: token numbers and a mask of padding."""
    tokens = g.feed(g.source.arrays.integers(0, WORDS, (batch, length)))
    kept = g.feed((g.normal((batch, length)) > -1).astype("int64") | ([1] + [0] * (length - 1)))
    table = g.fixed(40, WIDTH)
    places = g.Slice(table, [0], size_of(g, tokens, 1), [0], shapes=[(length, WIDTH)])
    x = g.Add(g.Gather(g.fixed(WORDS, WIDTH), tokens), places)
    mask = g.Mul(g.Sub(1.0, g.Cast(g.Unsqueeze(kept, [1, 2]), to=1)), -10000.0)
    x = encoder_layer(g, encoder_layer(g, x, mask), mask)
    g.keep(x, g.Tanh(dense(g, g.Gather(x, 0, axis=1), 5)))


def segmenter(g, batch, height, width):
    """U-Net's: down, up again by both means, and across."""
    x = g.fed(batch, 3, height, width)
    fine = g.Relu(convolve(g, x, 8))
    middle = g.HardSwish(convolve(g, g.MaxPool(fine, kernel_shape=[2, 2], strides=[2, 2]), 12))
    coarse = g.Clip(convolve(g, middle, 12, stride=2, group=12), 0.0, 6.0)
    coarse = g.Mul(coarse, g.Sigmoid(convolve(g, g.GlobalAveragePool(coarse), 12, 1)))
    up = g.ConvTranspose(coarse, g.fixed(12, 12, 2, 2, spread=0.3), strides=[2, 2])
    up = g.InstanceNormalization(g.Add(up, middle), g.fixed(12), g.fixed(12))
    sizes = g.Concat(g.Shape(up, end=2), g.Shape(x, start=2), axis=0)
    up = g.Resize(up, None, None, sizes, mode="linear", shapes=[(batch, 12, height, width)])
    g.keep(convolve(g, g.Concat(up, fine, axis=1), 5, 1))


def classifier(g, batch):
    x = g.Relu(convolve(g, g.fed(batch, 4, 6, 6), 8))
    g.keep(dense(g, g.Flatten(g.GlobalAveragePool(x)), 5))


def layer(g, batch):
    """The least that has weights and a tensor in the pool, for the tests that open many devices."""
    g.keep(g.ReduceMax(g.Mul(g.CumSum(g.fed(batch, 3), 1), g.fixed(3)), [1]))


# Each network, the axes of its inputs that vary, and their sizes in each run.
NETWORKS = {
    "encoder": (encoder, [0, 1], [(1, 7), (2, 19), (1, 7)]),
    "segmenter": (segmenter, [0, 2, 3], [(1, 16, 12), (2, 8, 20), (1, 16, 12)]),
    "classifier": (classifier, [0], [(2,), (2,)]),
    "layer": (layer, [0], [(2,), (2,)]),
}


def write_network(folder, name, tolerance, runs=None):
    """A case for `check`, whose tolerance is a share of the largest output."""
    build, axes, default_runs = NETWORKS[name]
    model, data_sets = None, []
    for number, sizes in enumerate(runs or default_runs):
        g = Sweep(number)
        build(g, *sizes)
        model = model or g.model()
        for port in model.graph.input:
            for axis in axes:
                port.type.tensor_type.shape.dim[axis].dim_param = f"n{axis}"
        names = [port.name for port in model.graph.input]
        inputs = dict(zip(names, g.inputs.values(), strict=True))
        data_sets.append((list(inputs.values()), run_oracle(model, inputs)))
    largest = max(float(abs(output).max()) for _, outputs in data_sets for output in outputs)
    return write_case(folder / name, model, data_sets, 0, tolerance * largest)
