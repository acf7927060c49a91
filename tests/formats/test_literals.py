"""Operands that are literals, and operands that are given by name."""

import numpy as np
import pytest
from harness import assert_same
from short_graphs import refusal, run_graph

X = np.array([1.5, -2, 3], np.float32)


def one_node(fields):
    return f"nodes: [{{{fields}, out: y}}]\noutputs: y"


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "uint64"]
)
def test_a_literal_takes_the_type_of_the_other_operand(tmp_path, dtype):
    x = np.array([1, 2, 3], dtype)
    text = """
nodes: [{op: Mul, in: [x, 2], out: a}, {op: Sub, in: [[9, 8.0, 7], a], out: y}]
outputs: y"""
    assert_same(run_graph(tmp_path, text, x=x)[0], np.array([7, 4, 1], dtype))


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("0.1", np.float64(0.1)),
        ("1e300", np.float64(1e300)),
        ("9007199254740993", np.int64(2**53 + 1)),
        ("18446744073709551615", np.uint64(2**64 - 1)),
        ("-.inf", np.float32(-np.inf)),
    ],
)
def test_no_digit_is_lost_on_the_way(tmp_path, text, want):
    (got,) = run_graph(tmp_path, one_node(f"op: Add, in: [x, {text}]"), x=np.zeros((), want.dtype))
    assert_same(got, np.asarray(want))


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ("op: Reshape, in: [x, [3, 1]]", X.reshape(3, 1)),
        ("op: Unsqueeze, in: x, axes: [0]", X[None]),
        ("op: Clip, in: x, max: 2", np.minimum(X, 2)),
        ("op: Clip, max: 2, input: x, min: -1", np.clip(X, -1, 2)),
        ("op: Concat, inputs: [x, [7]], axis: 0", np.float32([1.5, -2, 3, 7])),
        ("op: Gather, in: [x, -1]", X[-1]),
        ("op: Pow, in: [4, x]", np.float32([8, 1 / 16, 64])),
        ("op: Where, in: [[true, false, true], x, 0]", np.float32([1.5, 0, 3])),
        ("op: Add, in: [1, 2]", np.int64(3)),
        ("op: Add, in: [1, 0.5]", np.float32(1.5)),
        ("op: Sqrt, in: 4", np.float32(2)),
        ("op: QuantizeLinear, in: [x, 0.5, 10]", np.uint8([13, 6, 16])),
        ("op: QuantizeLinear, in: [x, 0.5, -10]", np.int8([-7, -14, -4])),
        ("op: Identity, in: {type: int8, value: [[1], [2]]}", np.int8([[1], [2]])),
        ("op: Identity, in: [[]]", np.int64([])),
    ],
)
def test_a_literal_takes_the_type_that_the_op_needs(tmp_path, fields, want):
    assert_same(run_graph(tmp_path, one_node(fields), x=X)[0], np.asarray(want))


def test_a_name_in_scope_wins_wherever_it_is_defined(tmp_path):
    text = """
constants: {3: 30.0}
nodes:
  - {op: Sum, in: [x, 2, 3, 39, 4], out: y}
  - {op: Neg, in: x, out: 39}
  - {op: Call, out: z, graph: {nodes: [{expr: 39 * 2 + (1 + 1), out: v}], outputs: v}}
outputs: [y, z]"""
    y, z = run_graph(tmp_path, text, x=X, **{"2": np.float32(200)})
    assert_same(y, np.full(3, 234, np.float32))
    assert_same(z, -X * 200 + 2)


def test_a_literal_that_is_passed_on_takes_its_type_inside(tmp_path):
    calls = [
        f"{{op: Call, graph: scaled, in: [v{i}, {i % 2 + 1}], out: v{i + 1}}}" for i in range(4)
    ]
    text = f"""
nodes: [{", ".join(calls)}, {{op: Call, graph: typed, in: 7, out: seven}}]
outputs: [v4, seven]
subgraphs:
  scaled: {{inputs: [v, k], nodes: [{{op: Mul, in: [v, k], out: w}}], outputs: w}}
  typed: {{inputs: {{v: uint8}}, outputs: v}}"""
    got, seven = run_graph(tmp_path, text, v0=X)
    assert_same(got, X * 4)
    assert_same(seven, np.array(7, np.uint8))


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_may_start_from_a_literal(tmp_path, count):
    text = """
nodes:
  - op: While
    in: [0, 0]
    out: [i, sum]
    cond: {inputs: [i, sum], nodes: [{expr: i < n, out: again}], outputs: again}
    body: {inputs: [i, v], nodes: [{expr: i + 1, out: j}, {expr: v + x, out: s}], outputs: [j, s]}
outputs: [i, sum]"""
    i, total = run_graph(tmp_path, text, x=np.float64(0.25), n=np.int64(count))
    assert_same(i, np.array(count))
    assert_same(total, np.array(0.25 * count))


@pytest.mark.parametrize("flag", [False, True])
def test_one_subgraphs_literal_result_takes_each_branchs_type(tmp_path, flag):
    text = """
nodes:
  - {op: If, in: flag, then: one, else: {outputs: n}, out: whole}
  - {op: If, in: flag, then: one, else: {outputs: x}, out: real}
  - {op: If, in: flag, then: one, else: {outputs: 0.5}, out: mixed}
outputs: [whole, real, mixed]
subgraphs: {one: {outputs: 1}}"""
    got = run_graph(tmp_path, text, flag=flag, n=np.int64(5), x=np.float64(2.5))
    want = [np.int64(1), np.float64(1), np.float32(1)]
    want = want if flag else [np.int64(5), np.float64(2.5), np.float32(0.5)]
    for a, b in zip(got, want, strict=True):
        assert_same(a, np.asarray(b))


def test_a_constant_condition_changes_no_type(tmp_path):
    text = """
nodes:
  - {op: If, in: true, then: {outputs: 1}, else: {outputs: x}, out: chosen}
  - op: While
    in: 2
    out: unchanged
    cond: {inputs: v, outputs: false}
    body: {inputs: v, outputs: x}
outputs: [chosen, unchanged]"""
    chosen, unchanged = run_graph(tmp_path, text, x=np.float64(0.5))
    assert_same(chosen, np.array(1.0))
    assert_same(unchanged, np.array(2.0))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("op: Mul, in: [n, 0.5]", "the literal 0.5 must be uint8 here, which cannot hold it"),
        ("op: Add, in: [n, [1, 256]]", "the literal 256 must be uint8"),
        ("op: Sub, in: [-1, n]", "the literal -1 must be uint8"),
        ("op: Reshape, in: [n, [1, n]]", "an element must be a number, but is 'n'"),
        ("op: Add, in: [n, [[1], [2, 3]]]", "ragged"),
        ("op: Unsqueeze, in: [n, [0]], axes: [0]", "'axes' is given twice"),
        ("op: Unsqueeze, in: n, axs: [0]", "did you mean 'axes'?"),
        ("op: Loop, in: n", "a loop is written with 'While'"),
        ("op: Scan, in: n", "'Map' runs a graph on each row"),
    ],
)
def test_mistakes(tmp_path, fields, message):
    assert message in refusal(tmp_path, one_node(fields), n=np.uint8([1, 2]))
