"""`gengine convert --quantize`, against the weights that its file holds and against float32."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import yaml
from contrib_nodes import compiled_ops
from harness import MODES, gengine, run_outputs
from onnx import numpy_helper
from onnx_text import parse
from safetensors.numpy import load_file

RANDOM = np.random.default_rng(0)
EXACT = ("--set", "quantize.activations=float32")


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def write(folder, nodes, x, **weights):
    kind = {"float32": "float", "float16": "float16", "int64": "int64"}[x.dtype.name]
    result = "float16" if kind == "float16" else "float"
    model = parse(f"g ({kind}[{', '.join('?' * x.ndim)}] x) => ({result}[?, ?] y) {{ {nodes} }}")
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", x)
    return folder / "model.onnx"


def quantise(model, kind, *flags, status=0):
    path = model.with_name("small.yaml")
    done = gengine("convert", model, "--quantize", kind, *flags, "-o", path, status=status)
    return done.stderr if status else path


def run(model, *flags):
    return run_outputs(model.parent, model, "-i", model.with_name("x.npy"), *flags)[0]


def error_of(got, want):
    return np.linalg.norm(np.float64(got) - want) / np.linalg.norm(np.float64(want))


def stored_matrix(graph, bits):
    """[columns, depth], as MatMulNBits defines it."""
    tensors = load_file(graph.with_suffix(".safetensors"))
    (packed,) = (each for each in tensors.values() if each.dtype == np.uint8)
    (scales,) = (each for each in tensors.values() if each.dtype == ml_dtypes.bfloat16)
    integers = (packed[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(len(packed), -1)
    return (integers - 2 ** (bits - 1)) * scales.astype(np.float64).repeat(32, 1)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("rows", [1, 7, 70])
def test_a_product_is_that_of_the_stored_weights(tmp_path, bits, rows):
    x, w = normal(rows, 150), normal(150, 270)
    model = write(tmp_path, "y = MatMul(x, w)", x, w=w)
    graph = quantise(model, f"int{bits}", *EXACT)
    want = x @ stored_matrix(graph, bits)[:, :150].T
    assert all(error_of(run(graph, *mode), want) < 1e-6 for mode in MODES)
    # Rounding to 8 bits gives each activation an error of about 0.5%.
    assert error_of(run(quantise(model, f"int{bits}")), want) < 0.007


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_four_bits_beat_scaling_by_the_largest_weight(tmp_path, scale):
    w = normal(64, 256) * np.float32(scale)
    w[0, :32] = 0
    graph = quantise(write(tmp_path, "y = Gemm<transB=1>(x, w)", normal(1, 256), w=w), "int4")
    blocks = np.float64(w).reshape(-1, 32)[1:]
    steps = np.take_along_axis(blocks, abs(blocks).argmax(1)[:, None], 1) / -8
    plain = np.clip(np.round(blocks / steps), -8, 7) * steps
    stored = stored_matrix(graph, 4)
    assert error_of(stored, w) < 0.97 * error_of(plain, blocks) and not stored[0, :32].any()


@pytest.mark.parametrize(
    "nodes, x",
    [
        ("y = Gemm<alpha=0.5, beta=2.0>(x, w, c)", normal(5, 64)),
        ("y = Gemm<transA=1, transB=1>(x, w)", normal(64, 5)),
        ("t = Transpose(w)  y = MatMul(x, t)", normal(5, 64)),
        ("a = MatMul(x, w)  y = Gemm<transB=1>(a, w)", normal(5, 64)),
        ("a = MatMul(x, w)  b = MatMul(x, v)  r = Relu(b)  y = Mul(a, r)", normal(5, 64)),
        ("h = Cast<to=10>(w)  y = MatMul(x, h)", normal(5, 64).astype(np.float16)),
        ("e = Gather(w, x)  y = Gemm<transB=1>(e, w)", np.array([0, 63, -1, 7])),
        ("a = MatMul(x, w)  m = ReduceMax(w)  y = Add(a, m)", normal(5, 64)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_form_of_product_is_quantised(tmp_path, nodes, x):
    model = write(tmp_path, nodes, x, w=normal(64, 64), v=normal(64, 64), c=normal(64))
    graph = quantise(model, "int8")
    ops = {node["op"] for node in yaml.safe_load(graph.read_text())["nodes"]}
    assert not ops & {"MatMul", "Gemm"} and "cpu.BlockedMatMul" in compiled_ops(graph)
    assert all(error_of(run(graph, *mode), run(model)) < 0.015 for mode in MODES)


def test_a_tied_table_keeps_eight_bits_and_checks_its_indices(tmp_path):
    nodes = "e = Gather(w, x)  y = Gemm<transB=1>(e, w)"
    model = write(tmp_path, nodes, np.array([0, 99, -2]), w=normal(100, 64))
    graph = quantise(model, "int4")
    assert error_of(run(graph), run(model)) < 0.015
    assert "100" in gengine("run", graph, "-i", "[100]", status=1).stderr


@pytest.mark.parametrize("w", [normal(32, 8), normal(8, 400), np.full((64, 64), np.inf, "f")])
def test_it_says_so_if_nothing_is_quantised(tmp_path, w):
    model = write(tmp_path, "y = MatMul(x, w)", normal(1, len(w)), w=w)
    assert "nothing was quantised" in quantise(model, "int8", status=1)
    assert not list(tmp_path.glob("small*"))


def test_wrong_settings_are_refused(tmp_path):
    model = write(tmp_path, "y = MatMul(x, w)", normal(1, 64), w=normal(64, 64))
    assert "int8 or int4, not 'q4'" in quantise(model, "q4", status=2)
    assert "not 'int2'" in quantise(model, "int8", "--set", "quantize.activations=int2", status=1)
