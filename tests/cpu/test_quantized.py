"""The 8-bit path against sums in NumPy's int64: it must be exact, and must really be taken."""

import itertools
import json

import numpy as np
import pytest
from harness import gengine, write_case
from integer_sums import convolve
from node_text import ISAS
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_text import parse

random = np.random.default_rng()


@pytest.fixture(autouse=True)
def seed():
    random.bit_generator.state = np.random.PCG64(5).state


def pick(*items):
    return items[random.integers(len(items))]


def any_bytes(shape, dtype):
    return random.integers(0, 256, shape, np.uint8).view(dtype)


def around(center, spread, shape, dtype):
    limits = np.iinfo(dtype)
    return np.clip(random.normal(center, spread, shape), limits.min, limits.max).astype(dtype)


def write_node(folder, op, operands, y, fed=1, **attributes):
    """The first `fed` operands are inputs, and the others constants."""
    names = [f"v{index}" for index in range(len(operands))]
    tensors = list(map(numpy_helper.from_array, map(np.asarray, operands), names))
    inputs = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tensors[:fed]]
    node = helper.make_node(op, names, ["y"], **attributes)
    outputs = [helper.make_empty_tensor_value_info("y")]
    model = helper.make_model(helper.make_graph([node], op, inputs, outputs, tensors[fed:]))
    return write_case(folder, model, [(operands[:fed], [y])], 0, 0)


def write_convolution(folder, x, x_zero, w, w_zero, **geometry):
    """As ConvInteger or as QLinearConv."""
    rank, filters = x.ndim - 2, len(w)
    geometry = {
        "strides": [1] * rank,
        "dilations": [1] * rank,
        "pads": [0] * 2 * rank,
        "group": 1,
    } | geometry
    centered = w.astype(np.int64) - np.reshape(w_zero, [-1] + [1] * (rank + 1))
    sums = convolve(x.astype(np.int64) - x_zero, centered, **geometry)
    if pick(True, False, False):
        return write_node(folder, "ConvInteger", [x, w, x_zero, w_zero], np.int32(sums), **geometry)
    bias = random.integers(-9999, 9999, filters, np.int32)
    w_scale = np.float32(random.uniform(20, 90, filters) / (np.abs(sums).mean() + 9999))
    y_zero, one = any_bytes(1, pick(np.int8, np.uint8))[0], np.float32(1)
    scaled = np.float32(np.moveaxis(sums, 1, -1) + bias) * w_scale
    limits = np.iinfo(y_zero.dtype)
    y = np.clip(np.rint(scaled) + y_zero, limits.min, limits.max).astype(y_zero.dtype)
    operands = [x, one, x_zero, w, w_scale, w_zero, one, y_zero, bias]
    return write_node(folder, "QLinearConv", operands, np.moveaxis(y, -1, 1).copy(), **geometry)


def kernels_of(case, isa=""):
    report = gengine(
        "bench", case / "model.onnx", "--runs", 1, "--profile", env={"GENGINE_ISA": isa}
    )
    return report.stdout


def check_everywhere(folder):
    gengine("check", folder, "--reference")
    for isa, threads in zip(["", *ISAS], [2, 1, 3, 1], strict=True):
        gengine("check", folder, "--threads", threads, env={"GENGINE_ISA": isa})


@pytest.mark.parametrize("has_one_pixel", [False, True])
def test_convolutions_of_any_geometry_are_exact(tmp_path, has_one_pixel):
    for number in range(120):
        rank = pick(1, 2, 2, 2)
        group, channels, filters = pick(
            (1, pick(1, 3, 8, 17, 40), pick(1, 7, 16, 24, 70)),
            (pick(2, 9, 16, 70), 1, 1),
            (pick(2, 3), pick(1, 5), pick(2, 19)),
        )
        kernel = [pick(1, 1, 2, 3, 3, 5) for _ in range(rank)]
        dilations = [pick(1, 1, 1, 2, 3) for _ in range(rank)]
        strides = [pick(1, 1, 2, 3) for _ in range(rank)]
        extents = (np.array(kernel) - 1) * dilations + 1
        if has_one_pixel:
            images, pads = 1, random.integers(0, (extents + 1) // 2, (2, rank)) * pick(0, 1)
            sizes = extents - pads.sum(0) + random.integers(strides)
        else:
            images, pads = pick(1, 1, 2), random.choice([0, 0, 1, 2, 7], (2, rank))
            sizes = extents + random.integers(13, size=rank)
        x = any_bytes((images, group * channels, *sizes), pick(np.int8, np.uint8))
        w = any_bytes((group * filters, channels, *kernel), pick(np.int8, np.uint8))
        w_zero = pick(any_bytes(1, w.dtype)[0], any_bytes(len(w), w.dtype), w.dtype.type(0))
        case = write_convolution(
            tmp_path / str(number),
            x,
            any_bytes(1, x.dtype)[0],
            w,
            w_zero,
            group=group,
            strides=strides,
            dilations=dilations,
            pads=pads.ravel().tolist(),
        )
    check_everywhere(tmp_path)
    assert not has_one_pixel or "integer row" in kernels_of(case)


@pytest.mark.parametrize("spread", [20, 60, 400])
def test_inputs_after_a_relu_are_exact_however_many_are_large(tmp_path, spread):
    layers = [(128, 1, 17, 1), (45, 3, 11, 2), (46, 3, 11, 2), (1100, 1, 3, 1), (130, 1, 2, 1)]
    for number, (channels, kernel, size, stride) in enumerate(layers):
        x = around(0, spread, (1, channels, size, size), np.uint8)
        w = around(0, pick(25, 45, 300), (pick(64, 75, 250), channels, kernel, kernel), np.int8)
        geometry = {"strides": [stride] * 2, "pads": [kernel // 2] * 4}
        case = write_convolution(tmp_path / str(number), x, np.uint8(0), w, np.int8(0), **geometry)
    check_everywhere(tmp_path)
    assert "integer split" in kernels_of(case, "avx2") or "avx2" not in open("/proc/cpuinfo").read()


def test_winograd_is_exact(tmp_path):
    shapes = itertools.product([(8, 8), (13, 15), (30, 7)], [(8, 5), (33, 40), (64, 64)])
    for number, (size, (channels, filters)) in enumerate(shapes):
        x = any_bytes((pick(1, 2), channels, *size), pick(np.int8, np.uint8))
        w = any_bytes((filters, channels, 3, 3), np.uint8)
        pads = [pick(0, 1, 1, 2) for _ in range(4)]
        case = write_convolution(tmp_path / str(number), x, x.flat[0], w, w.flat[0], pads=pads)
    check_everywhere(tmp_path)
    assert "integer winograd" in kernels_of(case, "generic")


@pytest.mark.parametrize("channels", [114, 115, 600])
def test_the_largest_sums_are_exact(tmp_path, channels):
    """Winograd holds sums of up to 114 such channels."""
    x = np.full((1, channels, 16, 16), 255, np.uint8)
    for number, weight in enumerate([127, -128]):
        w = np.full((64, channels, 3, 3), weight, np.int8)
        y = np.full((1, 64, 14, 14), 255 * weight * 9 * channels, np.int32)
        write_node(tmp_path / str(number), "ConvInteger", [x, w], y)
    check_everywhere(tmp_path)


def test_matrix_products_are_exact(tmp_path):
    shapes = [
        ((5,), 3),
        ((1, 64), 10),
        ((2, 3, 77), 33),
        ((300, 16), 64),
        ((7, 600), 500),
        ((1, 1001), 700),
        ((0, 4), 4),
    ]
    for number, (shape, columns) in enumerate(shapes):
        a, b = any_bytes(shape, np.uint8), any_bytes((shape[-1], columns), pick(np.int8, np.uint8))
        zeros = [np.uint8(77), any_bytes(columns, b.dtype)]
        y = (a.astype(np.int64) - zeros[0]) @ (b.astype(np.int64) - zeros[1])
        write_node(tmp_path / str(number), "MatMulInteger", [a, b, *zeros], np.int32(y))
    check_everywhere(tmp_path)


def test_a_single_row_follows_a_zero_point_that_changes(tmp_path):
    model = parse("""g (uint8[N, 37] a, uint8 zero) => (int32[N, 21] y) {
        y = MatMulInteger(a, b, zero)
    }""")
    b = any_bytes((37, 21), np.int8)
    model.graph.initializer.append(numpy_helper.from_array(b, "b"))
    inputs = [[any_bytes((rows, 37), np.uint8), any_bytes((), np.uint8)] for rows in (1, 1, 2, 1)]
    data = [([a, zero], [(np.int32(a) - zero) @ b]) for a, zero in inputs]
    check_everywhere(write_case(tmp_path, model, data, 0, 0))


# Scales are powers of two, so the float ops are exact too.
QDQ = """g (uint8[N, 6, 8, 8] q) => (y) <
    float s = {0.0625}, float t = {0.125}, float small = {0.0078125}, float tiny = {1e-12},
    uint8 z = {120}, int8 u = {-7}, float low = {-1}, float high = {3},
    float[6] shift = {0.25, -0.5, 1, 0, 2, -3}, float[8] row = {1, 2, 3, 4, -4, -3, -2, 0},
    int64[2] last = {2, 3}, int64[2] middle = {1, 2}, int64[2] flat = {0, -1},
    int64[8] pads = {0, 0, 1, 2, 0, 1, 0, 1}> {
    x = DequantizeLinear(q, s, z)
    w = DequantizeLinear(filters, small)
    m = DequantizeLinear(matrix, small)
    %s
}"""
PATTERNS = {
    "c = Conv<pads = [1, 1, 1, 1]>(x, w, shift) r = Clip(c, low, high)": "Conv",
    "v = DequantizeLinear(filters, tiny) r = Conv(x, v, shift)": "Conv",
    "p = MatMul(x, m) a = Add(row, p) r = Relu(a)": "MatMul",
    """n = Neg(x) k = QuantizeLinear(n, t, u) o = DequantizeLinear(k, t, u)
       r = Sub(x, o)""": "Add Lookup",
    "r = Mul(x, x)": "Mul",
    "h = HardSigmoid<alpha = 0.25>(x) r = Mul(x, h)": "Lookup",
    """r = MaxPool<kernel_shape = [3, 2], strides = [2, 2],
                   pads = [1, 0, 1, 1]>(x)""": "Lookup MaxPool",
    "r = AveragePool<kernel_shape = [2, 2], pads = [1, 0, 0, 1]>(x)": "AveragePool",
    """r = AveragePool<kernel_shape = [2, 2], pads = [1, 1, 0, 0],
                       count_include_pad = 1>(x)""": "AveragePool",
    "r = GlobalAveragePool(x)": "AveragePool",
    "r = ReduceMean<keepdims = 0>(x, last)": "AveragePool",
    "p = Transpose<perm = [0, 2, 3, 1]>(x) r = ReduceMean(p, middle)": "AveragePool",
    "n = Abs(x) r = Concat<axis = 1>(x, n)": "Lookup",
    "p = Pad(x, pads) r = Reshape(p, flat)": "Lookup",
}


def write_graph(folder, nodes):
    model = parse((QDQ % nodes).replace("=> (y)", "=> ()"))
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    for name, shape in [("filters", (6, 6, 3, 3)), ("matrix", (8, 8))]:
        model.graph.initializer.append(numpy_helper.from_array(around(0, 20, shape, np.int8), name))
    inputs = [around(120, 40, (batch, 6, 8, 8), np.uint8) for batch in (1, 3)]
    data = [([q], ReferenceEvaluator(model).run(None, {"q": q})) for q in inputs]
    return write_case(folder, model, data, 0, 0)


def ops_of(case):
    report = json.loads(gengine("inspect", case / "model.onnx", "--json").stdout)
    return set(report["compiled_ops"])


@pytest.mark.parametrize(("nodes", "ops"), PATTERNS.items())
def test_ops_between_dequantize_and_quantize_work_on_bytes(tmp_path, nodes, ops):
    case = write_graph(tmp_path, nodes + " y = QuantizeLinear(r, t, u)")
    gengine("check", case)
    moves = {"Transpose", "Reshape", "Squeeze", "Concat", "Pad"}
    assert ops_of(case) - moves == {f"cpu.Integer{op}" for op in ops.split()}


def test_tables_in_a_row_become_one(tmp_path):
    nodes = """n = Neg(x) k = QuantizeLinear(n, t, u) o = DequantizeLinear(k, t, u)
               r = Abs(o) y = QuantizeLinear(r, s, z)"""
    case = write_graph(tmp_path, nodes)
    gengine("check", case)
    report = json.loads(gengine("inspect", case / "model.onnx", "--json").stdout)
    assert report["compiled_ops"] == {"cpu.IntegerLookup": 1}


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Conv<strides = [2, 1]>(x, w, shift)",
        "y = MatMul(x, m)",
        "c = Conv(x, w) k = QuantizeLinear(c, t, u) d = DequantizeLinear(k, t, u) y = Sub(c, d)",
        "k, a, b = DynamicQuantizeLinear(x) y = MatMulInteger(k, matrix, b)",
    ],
)
def test_gemms_run_on_bytes_whatever_reads_them(tmp_path, nodes):
    case = write_graph(tmp_path, nodes)
    gengine("check", case)
    assert ops_of(case) & {"cpu.IntegerConv", "cpu.IntegerMatMul"}
