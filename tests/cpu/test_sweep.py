"""Random single layers at awkward sizes, in all their types, against ONNX Runtime.

Each runs with known and with unknown dimensions, on tuned and on plain C kernels, and must give the
same bits on any number of threads. GENGINE_SEEDS=FIRST:END picks other cases.
"""

import os

import numpy as np
import pytest
from harness import gengine, write_case
from node_text import build, run_oracle
from onnx import helper

SEEDS = range(*map(int, os.environ.get("GENGINE_SEEDS", "0:24").split(":")))
SIZES = (1, 2, 3, 7, 16, 33, 70)


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def shape(self, rank):
        return [self.one(*SIZES) for _ in range(rank)]

    def normal(self, *shape, scale=1.0):
        return np.array(self.random.standard_normal(shape) * scale, np.float32)

    def typed(self, kind, *shape):
        """Integers have many ties."""
        if np.issubdtype(kind, np.floating):
            return self.normal(*shape).astype(kind)
        return self.random.integers(0 if kind == np.uint8 else -20, 20, shape).astype(kind)


def search(d):
    x = d.typed(d.one(np.float32, np.float32, np.float64, np.int32, np.uint8), *d.shape(3))
    x = np.round(x * 2) if x.dtype == np.float32 else x
    options = f"axis = {d.one(0, 1, -1)}, keepdims = {d.one(0, 1)}"
    options += f", select_last_index = {d.one(0, 1)}"
    return f"y = {d.one('ArgMax', 'ArgMin')}<{options}>(x)", {"x": x}, {}


def top(d):
    x = np.round(d.normal(d.one(1, 5), d.one(4, 60, 129, 700)) * 9)
    k = d.one(1, 2, 4, x.shape[1])
    return f"y, y2 = TopK<largest = {d.one(0, 1)}>(x, k)", {"x": x}, {"k": [k]}


def scan(d):
    x = d.typed(d.one(np.float32, np.float32, np.int32, np.int64), 2, 9, d.one(3, 8, 70, 1100))
    x = np.round(x * 64) / 64 if x.dtype == np.float32 else x  # Then the oracle's sums are exact.
    return f"y = CumSum<reverse = {d.one(0, 0, 1)}>(x, axis)", {"x": x}, {"axis": d.one(0, 1, -1)}


def reduction(d):
    op = d.one("ReduceMax", "ReduceMin", "ReduceLogSumExp", "ReduceSum")
    kind = np.float32 if op == "ReduceLogSumExp" else d.one(np.float32, np.float64, np.int32)
    axes = d.one([0, 2], [1], [0, 2, 3], [-1])
    x = d.typed(kind, 2, d.one(1, 3, 16), 3, d.one(*SIZES))
    return f"y = {op}<keepdims = {d.one(0, 1)}>(x, axes)", {"x": x}, {"axes": axes}


def unit_norm(d):
    text = f"y = LpNormalization<p = {d.one(1, 2)}, axis = {d.one(0, 1, -1)}>(x)"
    return text, {"x": d.normal(*d.shape(3))}, {}


def transpose(d):
    x = d.typed(d.one(np.uint8, np.float16, np.float32, np.int64), d.one(1, 3), *d.shape(3))
    return f"y = Transpose<perm = {d.random.permutation(4).tolist()}>(x)", {"x": x}, {}


def gather_elements(d):
    x, axis = d.normal(*d.shape(3)), d.one(0, 1, 2, 2)
    shape = [d.one(1, size) if i != axis else d.one(*SIZES) for i, size in enumerate(x.shape)]
    indices = d.random.integers(-x.shape[axis], x.shape[axis], shape)
    return f"y = GatherElements<axis = {axis}>(x, i)", {"x": x, "i": indices}, {}


def product(d):
    kind, (m, k, n) = d.one(np.float64, np.int32, np.uint8), d.shape(3)
    a = d.typed(kind, *d.one((m, k), (2, m, k), (2, 1, m, k)))
    b = d.typed(kind, *d.one((k, n), (2, k, n), (1, k, n)))
    if kind == np.uint8:
        return "y = MatMulInteger(a, b, z, z)", {"a": a * 13, "b": b * 13}, {"z": np.uint8(130)}
    return "y = MatMul(a, b)", {"a": a, "b": b}, {}


def einsum(d):
    equation = d.one(
        "bhqd,bhkd->bhqk", "bqhd,bkhd->bhqk", "ij,jk,kl->il", "abc,cd->dba", "ab,ab->a", "abc,b->c"
    )
    sizes = {letter: d.one(1, 2, 5, 17) for letter in sorted(set(equation))}
    terms = equation.split("->")[0].split(",")
    inputs = {f"x{i}": d.normal(*map(sizes.get, term), scale=0.5) for i, term in enumerate(terms)}
    return f'y = Einsum<equation = "{equation}">({", ".join(inputs)})', inputs, {}


def window(d, rank, largest):
    kernel = [d.one(*range(1, largest + 1)) for _ in range(rank)]
    pads = [d.one(0, size // 2) for size in kernel * 2]
    return kernel, f"strides = {[d.one(1, 1, 2, 3, 4) for _ in kernel]}, pads = {pads}"


def convolution(d):
    """Few filters, few channels, and groups that are large enough for Winograd."""
    groups, channels, filters = d.one((1, 24, 1), (1, 40, 3), (3, 2, 1), (5, 1, 1), (3, 16, 20))
    kernel, options = ([3, 3], "pads = [1, 1, 1, 0]") if channels == 16 else window(d, 2, 5)
    x = d.normal(d.one(1, 2), groups * channels, d.one(5, 14, 23), d.one(6, 14, 71))
    constants = {"w": d.normal(groups * filters, channels, *kernel, scale=0.1)}
    constants["b"] = d.normal(groups * filters)
    text = f"c = Conv<group = {groups}, {options}>(x, w, b); y = {d.one('Relu', 'Tanh')}(c)"
    return text, {"x": x}, constants


def pool(d):
    rank = d.one(1, 2, 2, 3)
    kernel, options = window(d, rank, 7 if rank < 3 else 3)
    op = d.one("MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, ")
    x = d.normal(1, d.one(1, 3, 20), *[d.one(7, 12)] * (rank - 1), d.one(9, 40, 150))
    return f"y = {op}kernel_shape = {kernel}, {options}>(x)", {"x": x}, {}


def transposed_convolution(d):
    rank, groups = d.one(1, 2, 3), d.one(1, 1, 2)
    kernel, options = window(d, rank, 3)
    x = d.normal(d.one(1, 2), 3 * groups, *[d.one(3, 6) for _ in kernel])
    weights = {"w": d.normal(3 * groups, d.one(1, 5), *kernel)}
    text = f"y = ConvTranspose<group = {groups}, dilations = {[d.one(1, 2)] * rank}, {options}>"
    return text + "(x, w)", *d.one(({"x": x}, weights), ({"x": x, **weights}, {}))


def grid_sample(d):
    options = f'mode = "{d.one("linear", "linear", "nearest", "cubic")}"'
    options += f', padding_mode = "{d.one("zeros", "border", "reflection")}"'
    x = d.normal(2, d.one(1, 3, 9), d.one(2, 7, 16), d.one(2, 7, 16))
    inputs = {"x": x, "grid": d.normal(2, 3, d.one(*SIZES), 2, scale=0.7)}
    return f"y = GridSample<{options}, align_corners = {d.one(0, 1)}>(x, grid)", inputs, {}


def regions(d):
    options = f'mode = "{d.one("avg", "max")}", sampling_ratio = {d.one(0, 1, 2)}'
    corners = d.random.uniform(-2, 9, (5, 2))
    boxes = np.hstack([corners, corners + d.random.uniform(0.5, 9, (5, 2))]).astype(np.float32)
    inputs = {"x": d.normal(2, d.one(1, 9), 11, 13), "r": boxes, "i": d.random.integers(0, 2, 5)}
    return f"y = RoiAlign<{options}, output_height = 3, output_width = 2>(x, r, i)", inputs, {}


def suppression(d):
    count = d.one(1, 30, 900)
    corners = d.random.uniform(0, 9, (2, count, 2))
    boxes = np.dstack([corners, corners + d.random.uniform(-1, 3, corners.shape)])
    inputs = {"b": boxes.astype(np.float32), "s": d.normal(2, 2, count)}
    limits = {"most": [d.one(3, 999)], "overlap": [d.one(0.0, 0.3)], "least": [-1.0]}
    return "y = NonMaxSuppression(b, s, most, overlap, least)", inputs, limits


def recurrent(d):
    """With weights that are inputs."""
    op, gates = d.one(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    (name, count), size = d.one(("forward", 1), ("reverse", 1), ("bidirectional", 2)), d.one(3, 20)
    inputs = {"x": d.normal(4, d.one(1, 3), 7), "w": d.normal(count, gates * size, 7, scale=0.3)}
    rest = {"r": d.normal(count, gates * size, size, scale=0.3)}
    rest["b"] = d.normal(count, 2 * gates * size)
    text = f'y, y2 = {op}<hidden_size = {size}, direction = "{name}">(x, w, r, b)'
    return text, *d.one((inputs, rest), (inputs | rest, {}))


def attention(d):
    """Masks that hide whole panels of keys, and soft caps, as one op or spelled out."""
    length = d.one(5, 70, 150)
    inputs = {name: d.normal(1, 2, length, 8) for name in "qkv"}
    if d.one(False, True):
        options = f"is_causal = {d.one(0, 1, 1)}, softcap = {d.one(0.0, 1.5)}"
        return f"y = Attention<{options}>(q, k, v)", inputs, {}
    seen = np.tri(length) - np.tri(length, k=d.one(-length, -20))
    inputs["mask"] = np.where(seen, 0, d.one(-np.inf, -1e4, -30, -3e38)).astype(np.float32)
    capped = d.one("c = Mul(s, cap)", "a = Div(s, cap); b = Tanh(a); c = Mul(b, cap)")
    text = f"t = Transpose<perm = [0, 1, 3, 2]>(k); s = MatMul(q, t); {capped};"
    return text + "m = Add(c, mask); p = Softmax(m); y = MatMul(p, v)", inputs, {"cap": 1.5}


LAYERS = [search, top, scan, reduction, unit_norm, transpose, gather_elements, product, einsum]
LAYERS += [convolution, pool, transposed_convolution, grid_sample, regions, suppression]
LAYERS += [recurrent, attention]


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.__name__)
def test_layer(tmp_path, layer):
    for seed in SEEDS:
        text, inputs, constants = layer(Draw(seed))
        for is_dynamic in (False, True):
            model = build(text, inputs, constants, 23 if "Attention" in text else 20, is_dynamic)
            for port in model.graph.output:
                port.ClearField("type")
            want = run_oracle(model, inputs)
            for port, array in zip(model.graph.output, want, strict=True):
                port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(array.dtype)
            name = f"{seed}-dynamic" if is_dynamic else str(seed)
            write_case(tmp_path / "oracle" / name, model, [(inputs.values(), want)], 2e-5, 2e-5)
        case = write_case(tmp_path / "exact" / name, model, [(inputs.values(), [])], 0, 0)
        data = case / "test_data_set_0"
        files = [word for path in sorted(data.iterdir()) for word in ("-i", path)]
        gengine("run", case / "model.onnx", *files, "--threads", 1, "--output-dir", data)
    for isa in ("", "avx2", "generic"):
        gengine("check", tmp_path / "oracle", env={"GENGINE_ISA": isa})
    gengine("check", tmp_path / "exact", "--threads", 5)
