"""Map against NumPy, and calls that pass real numbers to quantised models against LiteRT."""

import json

import numpy as np
import pytest
from harness import assert_same, gengine
from short_graphs import refusal, run_graph, write_graph
from tflite_builder import constant, given, options, result, single

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


def map_of(body, fields="in: x", inputs="row"):
    return f"""
nodes:
  - {{op: Map, {fields}, out: y, graph: {{inputs: {inputs}, nodes: [{body}], outputs: r}}}}
outputs: y"""


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_the_first_operands_go_by_row_and_the_others_whole(tmp_path, rows):
    text = """
nodes: [{op: Map, graph: g, in: [x, k, x], over: 2, out: [a, b, c, d]}]
outputs: [a, b, c, d]
subgraphs:
  g:
    inputs: [row, k, whole]
    nodes: [{expr: row * k, out: a}, {op: Add, in: [whole, row], out: b}]
    outputs: [a, b, k, [1, 2]]"""
    x, k = TABLE[:rows], np.float32([1, -1, 2, 5])[:rows]
    got = run_graph(tmp_path, text, x=x, k=k)
    assert_same(got[0], x * k[:, None])
    assert_same(got[1], x[None] + x[:, None] if rows else np.zeros((0, 0, 0), np.float32))
    assert_same(got[2], k)
    assert_same(got[3], np.tile([1, 2], (rows, 1)))


def test_rows_are_counted_even_if_the_graph_ignores_them(tmp_path):
    assert_same(run_graph(tmp_path, map_of("{expr: 7, out: r}"), x=TABLE)[0], np.full(4, 7))


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("{op: Relu, in: row, out: r}", (0, 3)),
        ("{op: ReduceSum, in: row, out: r, keepdims: 0}", (0,)),
        ("{op: NonZero, in: row, out: r}", (0, 1, 0)),
        ("{op: Reshape, in: [row, [3, 1]], out: r}", (0, 3, 1)),
    ],
)
def test_no_rows_give_the_dimensions_that_are_known(tmp_path, body, shape):
    assert run_graph(tmp_path, map_of(body), x=TABLE[:0])[0].shape == shape


def test_shapes_that_depend_on_data_may_agree(tmp_path):
    x = np.float32([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    (got,) = run_graph(tmp_path, map_of("{op: NonZero, in: row, out: r}"), x=x)
    assert_same(got, np.array([[[1, 2]], [[0, 2]], [[0, 1]]]))


def test_maps_nest_and_hold_branches(tmp_path):
    inner = """{op: Map, in: row, out: r, graph: {inputs: v, outputs: w, nodes: [
        {expr: v % 2 == 0, out: even},
        {op: If, in: even, out: w, then: {outputs: row}, else: {outputs: [[0, 0, 0]]}}]}}"""
    (got,) = run_graph(tmp_path, map_of(inner), x=TABLE)
    assert_same(got, np.where((TABLE % 2 == 0)[..., None], TABLE[:, None], 0))


def test_a_graph_may_map_itself(tmp_path):
    """Each number below n is a child of n, so the tree has 2 ** n nodes."""
    text = """
nodes: [{op: Call, graph: size, in: n, out: y}]
outputs: y
subgraphs:
  size:
    inputs: n
    nodes:
      - {op: Range, in: [0, n, 1], out: children}
      - {op: Map, graph: size, in: children, out: sizes}
      - {op: ReduceSum, in: sizes, out: below, keepdims: 0}
      - {expr: below + 1, out: y}
    outputs: y"""
    assert run_graph(tmp_path, text, n=np.int64(11)) == [2048]


def test_reports_show_a_map_with_the_work_of_all_its_rows(tmp_path):
    path, _ = write_graph(
        tmp_path, map_of("{op: MatMul, in: [row, w], out: r}"), {"x": TABLE, "w": TABLE}
    )

    def report(rows):
        shapes = ("--shape", f"x={rows}x64", "--shape", "w=64x8")
        return json.loads(gengine("inspect", path, "--json", *shapes).stdout)

    assert report(10)["flops"] == 10 * report(1)["flops"] > 0
    assert "<b>Map</b>" in gengine("inspect", path, "--dot").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (map_of("{op: NonZero, in: row, out: r}"), "is int64[1, 3], but was int64[1, 2] for row 0"),
        (map_of("{expr: 1 / (int32(row) % 7 - 4), out: r}"), "for row 1"),
        (map_of("{expr: a, out: r}", "in: [x, [1, 2]], over: 2", "[a, b]"), "has 2 rows, but an"),
        (map_of("{expr: row, out: r}", "in: 3"), "input 1 is a scalar, which has no rows"),
        (map_of("{expr: row, out: r}", "in: x, over: 2"), "'over' is 2, and must be from 1"),
        (map_of("{expr: row, out: r}", "in: x, over: 0"), "'over' is 0"),
        (map_of("{expr: x, out: r}", "in: x, over: 2"), "fewer than 'over'"),
        (map_of("{expr: a, out: r}", "in: [~, x]", "[a, b]"), "lacks input 1"),
        (
            map_of("{op: Call, graph: sum, in: row, out: r}"),
            "state 'r/total' cannot be under a Map",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_mistakes(tmp_path, text, message):
    text += """
subgraphs:
  sum: {inputs: v, state: {total: {value: 0.0, next: s}},
        nodes: [{expr: total + v, out: s}], outputs: s}"""
    assert message in refusal(tmp_path, text, x=TABLE)


def dense_model(folder, dtype, zero_point):
    """A quantised layer that is fixed at batch 1. Returns a function from and to real numbers."""
    weights = np.array([[3, 1, 2], [1, 7, 5]], dtype)
    model = single(
        "FULLY_CONNECTED",
        [given(np.zeros((1, 3), dtype), 0.25, zero_point), constant(weights, 0.5), None],
        options("FullyConnected"),
        result(dtype, 2.0, zero_point + 1),
    )
    model.run()
    (folder / "dense.tflite").write_bytes(model.serialize())

    def run(row):
        stored = (np.rint(row[None] / 0.25) + zero_point).astype(dtype)
        return (model.run([stored])[0].astype(np.float32) - (zero_point + 1)) * 2

    return run


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, -20), (np.uint8, 100)])
def test_a_quantised_model_takes_and_gives_real_numbers(tmp_path, dtype, zero_point):
    run = dense_model(tmp_path, dtype, zero_point)
    text = """
nodes:
  - {op: Map, graph: dense, in: x, out: mapped}
  - {op: Call, graph: dense, in: one, out: called}
  - {op: If, in: [flag, one], then: dense, else: {inputs: v, outputs: v}, out: chosen}
  - {op: Call, graph: dense, in: stored, out: asked, dequantize: true}
  - {op: Call, graph: dense, in: stored, out: kept}
outputs: [mapped, called, chosen, asked, kept]
subgraphs: {dense: {import: dense.tflite}}"""
    x = TABLE * 4 / 3
    one = x[1:2]
    stored = (np.rint(one / 0.25) + zero_point).astype(dtype)
    mapped, *others, kept = run_graph(tmp_path, text, x=x, one=one, flag=True, stored=stored)
    assert_same(mapped, np.stack([run(row) for row in x]))
    for got in others:
        assert_same(got, run(one[0]))
    assert_same(kept, (run(one[0]) / 2 + zero_point + 1).astype(dtype))
    ports = json.loads(gengine("inspect", tmp_path / "graph.yaml", "--json").stdout)["outputs"]
    assert [port.get("scale") for port in ports] == [None] * 4 + [2]


def test_scales_are_found_in_the_ops_of_a_graph_that_states_none(tmp_path):
    text = """
nodes: [{op: Call, graph: halve, in: [x, 3], out: [y, count]}]
outputs: [y, count]
subgraphs:
  halve:
    inputs: {q: uint8, count: int32}
    nodes:
      - {op: DequantizeLinear, in: [q, 0.5, 10], out: real}
      - {expr: real / 2, out: half}
      - {op: QuantizeLinear, in: [half, 0.25, -5], out: r}
    outputs: [r, count]"""
    y, count = run_graph(tmp_path, text, x=np.float32([-100, -1, 0.6, 7]))
    assert_same(y, np.float32([-2.5, -0.5, 0.25, 3.5]))
    assert_same(count, np.array(3, np.int32))


def test_integers_without_a_scale_take_no_real_numbers(tmp_path):
    text = "nodes: [{op: Call, graph: {inputs: {q: uint8}, outputs: q}, in: x, out: y}]\noutputs: y"
    assert "but input 'q' of graph 'y.graph' is uint8" in refusal(tmp_path, text, x=TABLE)
