"""The device gives the CPU's answer to any values, or else leaves that one run to the CPU."""

import json

import numpy as np
import pytest
from harness import run_outputs, write_case
from node_runs import node, write_nodes
from onnx_text import f32, parse
from vulkan_runs import OPS_BEYOND_ONNX, difference

# Vulkan lets a device flush subnormal numbers, so there are none.
SIZES = [
    0,
    1e-30,
    1e-6,
    0.5,
    1,
    1.5,
    2,
    2.5,
    3,
    20,
    87,
    89,
    104,
    1e4,
    2**23 + 1,
    1e20,
    3e38,
    np.inf,
]
SPECIAL = np.float32([*SIZES, *(-np.float32(SIZES)), np.nan])

UNARY = """Abs Ceil Celu Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN
    LeakyRelu Log Log1p Mish Neg Reciprocal Relu Round Selu Sigmoid Sign Softplus Softsign
    Sqrt Swish Tanh ThresholdedRelu""".split()
BINARY = """Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Pow PRelu Sub
    Sum""".split()
# IEEE 754 fixes the sign of a zero that these give.
SIGNED = "Abs Add Ceil Div Floor Identity Mul Neg Reciprocal Round Sqrt Sub Where".split()


def assert_like_reference(gpu, folder, nodes, inputs, constants=(), **settings):
    """`constants` maps names to lists of int64. Returns the arguments of the run."""
    arguments = write_nodes(folder, nodes, inputs, fixed=True)
    listed = {name: {"type": "int64", "value": constants[name]} for name in constants}
    graph = {**json.loads(arguments[0].read_text()), "opset": 29, "constants": listed}
    arguments[0].write_text(json.dumps(graph))
    results = gpu.compute(*arguments, **settings).arrays
    failures = []
    wanted = run_outputs(folder, *arguments, "--reference")
    for item, got, want in zip(nodes, results, wanted, strict=True):
        # Vulkan's exp may be off by 3 + 2|x| units in the last place, and its log by 2^-21.
        failure = difference(got, want, 1e-4, 1e-6)
        if item["op"] == "litert.ResizeBilinear":  # in floats, where the CPU has fixed point
            failure = difference(np.float32(got), np.float32(want), 0, 1)
        if not failure and item["op"] in SIGNED and want.dtype.kind == "f":
            signs = [np.signbit(x) & (got == 0) & (want == 0) for x in (got, want)]
            failure = difference(*signs, 0, 0)
        failures += [f"{item}: {failure}"] if failure else []
    assert not failures, "\n".join(failures)
    return arguments


def numbered(*rows):
    return [node(op, operands, f"y{i}", **more) for i, (op, operands, more) in enumerate(rows)]


def test_unary_ops_at_special_values(gpu, tmp_path):
    nodes = numbered(
        *[(op, "x", {}) for op in UNARY],
        ("Gelu", "x", {"approximate": "tanh"}),
        ("IsInf", "x", {"detect_positive": 0}),
        ("Cast", "x", {"to": "bool"}),
        ("Clip", ["x", "low", "high"], {}),
    )
    assert_like_reference(gpu, tmp_path, nodes, {"x": SPECIAL, "low": f32(-1), "high": f32(6)})


def test_sines_and_cosines_of_up_to_4096(gpu, tmp_path):
    x = np.float32(
        [0, -0.0, 1e-30, *np.arange(-40, 40) * np.pi / 2, *np.linspace(-4096, 4096, 999)]
    )
    assert_like_reference(gpu, tmp_path, numbered(("Sin", "x", {}), ("Cos", "x", {})), {"x": x})


def test_binary_ops_at_each_pair_of_special_values(gpu, tmp_path):
    nodes = numbered(
        *[(op, ["a", "b"], {}) for op in BINARY],
        ("Where", ["which", "a", "b"], {}),
    )
    a, b = np.meshgrid(SPECIAL, SPECIAL)
    assert_like_reference(gpu, tmp_path, nodes, {"a": a, "b": b, "which": a > b})


def test_a_nan_or_an_infinity_reaches_only_the_results_that_depend_on_it(gpu, tmp_path):
    random = np.random.default_rng(0)
    x = np.float32(random.normal(size=(1, 5, 9, 7)))
    x[0, 0, 0, 0], x[0, 1, 4, 6], x[0, 4, 8, 3], x[0, 3, 2] = np.nan, np.inf, -np.inf, -np.inf
    window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    nodes = numbered(
        ("Conv", ["x", "filters"], window),
        ("Conv", ["x", "each"], {**window, "group": 5}),
        ("MatMul", ["x", "matrix"], {}),
        ("MaxPool", "x", window),
        ("AveragePool", "x", window),
        ("GlobalMaxPool", "x", {}),
        *[(op, "x", {"axis": 3}) for op in ("Softmax", "LogSoftmax", "ArgMax", "ArgMin")],
    )
    shapes = {"filters": (6, 5, 3, 3), "each": (5, 1, 3, 3), "matrix": (7, 3)}
    weights = {name: np.float32(random.uniform(0.1, 0.3, shape)) for name, shape in shapes.items()}
    assert_like_reference(gpu, tmp_path, nodes, {"x": x, **weights})


def test_integers_are_exact(gpu, tmp_path):
    sizes = np.int64([1, 2, 3, 7, 49, 255, 2049, 4001])
    a, b = np.meshgrid(np.concatenate([[0], sizes, -sizes]), np.concatenate([sizes, -sizes]))
    nodes = numbered(
        *[(op, ["a", "b"], {}) for op in ("Add", "Sub", "Mul", "Div", "Max", "Equal")],
        ("Div", ["large", "b"], {}),
        ("Neg", "large", {}),
        ("Cast", "large", {"to": "int32"}),
        ("Cast", "x", {"to": "int32"}),
    )
    inputs = {"a": a, "b": b, "large": 2**24 - 1 - abs(a), "x": f32(-2.9, -0.5, 0.99, 7.5, 1e7)}
    for options in ("", "precision=float16"):
        inputs["x"] = inputs["x"][:4] if options else inputs["x"]
        assert_like_reference(gpu, tmp_path, nodes, inputs, options=options)


def test_the_ops_that_onnx_lacks(gpu, tmp_path):
    nodes = numbered(
        ("litert.ArgMax", ["ties", "axis"], {}),
        ("litert.ArgMax", ["ties", "axis"], {"largest": 0}),
        ("litert.Indices", "indices", {}),
        ("litert.SymmetricPad", ["x", "pads"], {}),
        *[
            (f"litert.Resize{mode}", [name, "size"], rule)
            for mode, name in [("Nearest", "x"), ("Bilinear", "bytes")]
            for rule in ({}, {"align_corners": 1}, {"half_pixel_centers": 1})
        ],
        ("Add", ["half", "half"], {}),  # in float32, and then ops.Narrow
    )
    x = np.float32(np.random.default_rng(0).normal(size=(2, 6, 7, 3)))
    inputs = {
        "x": x,
        "bytes": np.int8(np.clip(60 * x, -128, 127)),
        "ties": np.round(x),
        "indices": np.int32([0, 5, 70000]),
        "half": np.float16([0.1, 2049, 40000, -40000, np.inf, np.nan]),
    }
    constants = {"axis": 2, "pads": [0, 2, 7, 0, 0, 6, 1, 1], "size": [14, 3]}
    model, *_ = assert_like_reference(gpu, tmp_path, nodes, inputs, constants)
    assert gpu.inspect(model)["compiled_ops"].keys() >= OPS_BEYOND_ONNX


def test_sums_of_nothing(gpu, tmp_path):
    kinds = ["Sum", "Prod", "Max", "Min", "L2", "LogSumExp"]
    nodes = numbered(
        ("MatMul", ["a", "b"], {}),
        ("Gemm", ["a", "b", "c"], {}),
        *[(f"Reduce{kind}", ["a", "axes"], {}) for kind in kinds],
    )
    inputs = {"a": np.ones((3, 0), np.float32), "b": np.ones((0, 2), np.float32), "c": f32(1, 2)}
    assert_like_reference(gpu, tmp_path, nodes, inputs, {"axes": [1]})


def test_slices_of_one_constant_keep_their_own_scales(gpu, tmp_path):
    model = parse("""main (float[n] x) => (y, z)
        <int8[6] k = {1, -2, 3, -4, 5, -6}, float half = {0.5}, float three = {3},
            int64[1] first = {0}> {
        n = Shape(x)
        a = Slice(k, first, n)
        b = Slice(k, first, n, first)
        small = DequantizeLinear(a, half)
        large = DequantizeLinear(b, three)
        y = Add(x, small)
        z = Add(x, large)
    }""")
    k = f32(1, -2, 3, -4, 5, -6)
    data_sets = [([k[:n]], [1.5 * k[:n], 4 * k[:n]]) for n in (4, 6, 4)]
    gpu.run("check", write_case(tmp_path, model, data_sets))


def i64(*values):
    return np.array(values, np.int64)


def normalized(x):
    x = np.float64(x)
    return np.float32((x - x.mean()) / np.sqrt(x.var() + 1e-5))


# A graph, the delegate's options, what it computes, and a harmless input and one that is not.
DECLINED = {
    "a large integer comes in": (
        "(int64[2] x) => (y) { y = Neg(x) }",
        "",
        np.negative,
        (i64(5, 2**24 - 1), i64(5, 2**24 + 1)),
    ),
    "a large integer is computed": (
        "(int64[2] x) => (y) { y = Mul(x, x) }",
        "",
        np.square,
        (i64(3, 4095), i64(3, 4097)),
    ),
    "a large integer is computed on the way": (
        "(int64[2] x) => (y) <int64 k = {16777000}> { t = Mul(x, x)\n y = Sub(t, k) }",
        "",
        lambda x: x * x - 16777000,
        (i64(4000, 4095), i64(4000, 4097)),
    ),
    "a large float becomes an integer": (
        "(float[2] x) => (y) { y = Cast<to = 7>(x) }",
        "",
        np.int64,
        (f32(-3.5, 100), f32(-3.5, 2**40)),
    ),
    "a small integer wraps around": (
        "(uint8[2] x) => (y) { y = Add(x, x) }",
        "",
        lambda x: x + x,
        (np.uint8([1, 127]), np.uint8([1, 200])),
    ),
    "a variance overflows": (
        "(float[4] x) => (y) <float[4] s = {1, 1, 1, 1}> { y = LayerNormalization(x, s) }",
        "",
        normalized,
        (f32(1, 2, 3, 5), f32(1e30, -1e30, 2e30, 0)),
    ),
    "a sine of a large angle": (
        "(float[2] x) => (y) { y = Sin(x) }",
        "",
        np.sin,
        (f32(1, 4096), f32(1, 1e10)),
    ),
    "float16 overflows on the way": (
        "(float[2, 2] x) => (y) { t = MatMul(x, x)\n y = MatMul(t, x) }",
        "precision=float16",
        lambda x: x @ x @ x,
        (f32([1, 2], [3, 4]), f32([300, 2], [3, 4])),
    ),
}


@pytest.mark.parametrize("name", DECLINED)
def test_the_cpu_computes_only_the_run_that_the_device_cannot(gpu, tmp_path, name):
    text, options, compute, (harmless, hard) = DECLINED[name]
    data_sets = [([x], [compute(x)]) for x in (harmless, hard, harmless)]
    case = write_case(tmp_path, parse(f"main {text}"), data_sets)
    gpu.run("check", case, options=options, cpu_runs=1)


@pytest.mark.parametrize("op", ["Gather", "GatherElements"])
@pytest.mark.parametrize("index", [3, -4, 2**40])
def test_an_index_out_of_range_is_the_error_that_the_cpu_gives(gpu, tmp_path, op, index):
    inputs = {"x": f32(1, 2, 3), "i": i64(0, index)}
    arguments = write_nodes(tmp_path, [node(op, ["x", "i"], "y")], inputs)
    done = gpu.delegate("run", *arguments, "--strict-delegate", status=1)
    assert done.plans and f"index {index} " in done.stderr
