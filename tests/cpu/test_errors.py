"""An error reads the same whatever became of the node: it has the user's op and shapes."""

import numpy as np
import onnx
import pytest
from harness import gengine
from node_text import build, save


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


CONSTANTS = {
    "wide": ones(16, 8, 1, 1),
    "deep": ones(16, 1, 3, 3),
    "narrow": ones(8, 16, 1, 1),
    "square": ones(8, 8, 3, 3),
    "bytes": ones(8, 8, 3, 3, dtype=np.int8),
    "matrix": ones(8, 8),
    "row": ones(8),
    "half": 0.5,
    "zero": np.int8(0),
    "pads": [0, 0, 1, 0, 0, 0, 0, 0],
    "ninth": [9],
    "first": 0,
    "flat": [-1, 100],
}
IMAGE = (1, 8, 5, 6)
SMALL = (1, 8, 2, 6)
CONV = "c = Conv(x, square)"
ROUND = "{0}q = QuantizeLinear({0}, half, zero); {0}d = DequantizeLinear({0}q, half, zero)"
BYTE_CONV = f"{ROUND.format('x')}; w = DequantizeLinear(bytes, half); c = Conv(xd, w)"
ATTENTION = """t = Transpose<perm = [0, 2, 1]>(k); s = MatMul(x, t); m = Add(s, mask)
    p = Softmax(m); y = MatMul(p, v)"""

# The node that must be named, the graph, and the shapes or the values of its inputs.
CASES = [
    ("Conv 'c'", f"{CONV}; y = Relu(c)", {"x": SMALL}),
    ("Conv 'c'", f"{CONV}; y = Relu(c)", {"x": (1, 7, 5, 6)}),
    ("Conv 'y'", "p = Pad(x, pads); y = Conv(p, square)", {"x": (1, 8, 1, 6)}),
    ("MaxPool 'y'", f"{CONV}; y = MaxPool<kernel_shape = [7, 2]>(c)", {"x": IMAGE}),
    (
        "Conv 'd'",
        "e = Conv(x, wide); r = Relu(e); d = Conv<group = 16>(r, deep); y = Conv(d, narrow)",
        {"x": SMALL},
    ),
    ("Conv 'c'", f"{CONV}; y = BatchNormalization(c, row, row, row, row)", {"x": SMALL}),
    ("ConvTranspose 'y'", "y = ConvTranspose<strides = [2, 2]>(x, square)", {"x": (1, 7, 5, 6)}),
    ("ConvTranspose 'y'", "y = ConvTranspose<pads = [9, 0, 9, 0]>(x, square)", {"x": IMAGE}),
    ("Concat 'y'", f"{CONV}; d = Conv(x, wide); y = Concat<axis = 1>(c, d)", {"x": IMAGE}),
    (
        "Add 'a'",
        f"{CONV}; d = Conv(z, square); a = Add(c, d); y = Relu(a)",
        {"x": IMAGE, "z": (1, 8, 7, 6)},
    ),
    ("Reshape 'y'", f"{CONV}; y = Reshape(c, flat)", {"x": IMAGE}),
    ("Gather 'g'", f"{CONV}; g = Gather<axis = 2>(c, ninth); y = Conv(g, wide)", {"x": IMAGE}),
    (
        "Gather 'g'",
        f"{CONV}; g = Gather<axis = 2>(c, i); y = Conv(g, wide)",
        {"x": IMAGE, "i": [9]},
    ),
    (
        "Conv 'y'",
        f'{CONV}; s = Shape(c); n = Sub(s, one); r = Resize(c, "", "", n); y = Conv(r, square)',
        {"x": IMAGE, "one": [0, 0, 1, 1]},
    ),
    (
        "Conv 'y'",
        """k = Greater(z, half); s = Compress<axis = 2>(x, k)
        c = Conv(s, square); y = Conv(c, square)""",
        {"x": (1, 8, 50, 60), "z": (4,)},
    ),
    ("MatMul 'm'", "m = MatMul(x, matrix); a = Add(m, row); y = Relu(a)", {"x": (3, 7)}),
    ("Gemm 'g'", "g = Gemm(x, matrix, row); y = Relu(g)", {"x": (3, 7)}),
    ("Gather 'y'", "m = MatMul(x, matrix); y = Gather<axis = 1>(m, first)", {"x": (2, 0, 8)}),
    ("Mul 'm'", "a = Neg(x); m = Mul(a, z); y = Add(m, x)", {"x": (3, 7), "z": (4, 7)}),
    ("Sum 'y'", "y = Sum(x, x, z)", {"x": (3, 7), "z": (4, 7)}),
    ("Einsum 'y'", 'y = Einsum<equation = "ij,kj->ik">(x, z)', {"x": (3, 7), "z": (4, 6)}),
    ("MatMul 's'", ATTENTION, {"x": (2, 3, 8), "k": (2, 4, 7), "v": (2, 4, 8), "mask": (3, 4)}),
    ("Add 'm'", ATTENTION, {"x": (2, 3, 8), "k": (2, 4, 8), "v": (2, 4, 8), "mask": (3, 5)}),
    ("MatMul 'y'", ATTENTION, {"x": (2, 3, 8), "k": (2, 4, 8), "v": (2, 5, 8), "mask": (3, 4)}),
    ("Conv 'c'", f"{BYTE_CONV}; {ROUND.format('c')}; y = Neg(cd)", {"x": SMALL}),
    ("Conv 'c'", f"{BYTE_CONV}; {ROUND.format('c')}; y = Neg(cd)", {"x": (1, 7, 5, 6)}),
    (
        "MaxPool 'p'",
        f"""{ROUND.format("x")}; p = MaxPool<kernel_shape = [7, 2]>(xd)
        {ROUND.format("p")}; y = Neg(pd)""",
        {"x": IMAGE},
    ),
    (
        "ConvInteger 'c'",
        "q = QuantizeLinear(x, half, zero); c = ConvInteger(q, bytes); y = Cast<to = 1>(c)",
        {"x": SMALL},
    ),
]


def assert_named(name, arguments, *modes):
    plain = gengine("run", *arguments, "--no-optimize", status=1).stderr
    assert name in plain
    for mode in [(), *modes]:
        assert gengine("run", *arguments, *mode, status=1).stderr == plain


def arrays_of(given):
    return {name: ones(*x) if isinstance(x, tuple) else np.array(x) for name, x in given.items()}


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(("name", "text", "given"), CASES, ids=range(len(CASES)))
def test_an_error_is_the_same_with_optimisation(tmp_path, name, text, given, is_dynamic):
    inputs = arrays_of(given)
    arguments = save(tmp_path, build(text, inputs, CONSTANTS, 21, is_dynamic), inputs)
    assert_named(name, arguments, ["--reference"])


def test_an_error_in_a_branch_keeps_its_callers(tmp_path):
    inputs = arrays_of({"x": SMALL, "chosen": True})
    model = build(f"{CONV}; y = Relu(c)", inputs, CONSTANTS, 21, True)
    outputs = model.graph.output
    branch = onnx.helper.make_graph(model.graph.node, "branch", [], outputs)
    choice = onnx.helper.make_node("If", ["chosen"], ["z"], then_branch=branch, else_branch=branch)
    del model.graph.node[:]
    model.graph.node.append(choice)
    outputs[0].name = "z"
    assert_named("Conv 'c'", save(tmp_path, model, inputs))
