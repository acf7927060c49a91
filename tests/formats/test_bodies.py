"""If, and bodies that are written in place."""

import json

import numpy as np
import pytest
from harness import assert_same, gengine
from short_graphs import refusal, run_graph, write_graph

X = np.array([1, 2, 3], np.float32)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_short_forms_together(tmp_path, sign):
    text = """
nodes:
  - {op: Mul, in: [x, 2], out: twice}
  - {op: Unsqueeze, in: twice, axes: [0], out: row}
  - {expr: "sigmoid(row - 1) * 0.5", out: y}
  - {op: ReduceSum, in: x, keepdims: 0, out: total}
  - {expr: total > 0, out: positive}
  - op: If
    in: positive
    then: {outputs: [y]}
    else: {nodes: [{op: Neg, in: y, out: minus}], outputs: [minus]}
    out: z
outputs: [z]"""
    want = sign * 0.5 / (1 + np.exp(1 - 2 * sign * X[None]))
    np.testing.assert_allclose(run_graph(tmp_path, text, x=sign * X)[0], want, 1e-5, strict=True)


def test_a_body_sees_every_graph_around_it_and_its_own_names_first(tmp_path):
    text = """
constants: {k: 1000.0}
nodes: [{op: Call, graph: outer, in: [x, 100.0], out: y}]
outputs: y
subgraphs:
  outer:
    inputs: [x, k]
    outputs: y
    nodes:
      - op: Call
        out: y
        graph:
          outputs: y
          nodes:
            - {op: Call, out: y, graph: {nodes: [{expr: x + k + later + own, out: y}], outputs: y}}
            - {expr: 10.0, out: own}
      - {expr: -x, out: later}
      - {expr: x * 5, out: own}"""
    assert_same(run_graph(tmp_path, text, x=X)[0], np.full(3, 110, np.float32))


def test_captured_values_stay_apart_from_arguments_and_defaults(tmp_path):
    body = """{inputs: [a, b, c: {default: 7.0}], outputs: v,
        nodes: [{expr: (a - b) * x + c, out: v}]}"""
    text = f"""
nodes:
  - {{op: Call, in: [5.0, 3], out: called, graph: {body}}}
  - {{op: Partial, in: 5.0, out: bound, graph: {body}}}
  - {{op: Call, in: [bound, 3], out: later}}
  - {{op: If, in: [flag, 5.0, 3], out: chosen, then: {body}, else: other}}
outputs: [called, later, chosen]
subgraphs: {{other: {{inputs: [a, b], outputs: 0}}}}"""
    for got in run_graph(tmp_path, text, x=X, flag=True):
        assert_same(got, 2 * X + 7)


@pytest.mark.parametrize(
    "cond", ["below_nine", "{inputs: v, outputs: c, nodes: [{expr: v < n, out: c}]}"]
)
@pytest.mark.parametrize(
    "body", ["add_two", "{inputs: v, outputs: w, nodes: [{expr: v + k, out: w}]}"]
)
def test_a_loops_graphs_may_be_named_or_in_place(tmp_path, cond, body):
    text = f"""
nodes: [{{op: While, in: start, out: y, cond: {cond}, body: {body}}}]
outputs: y
subgraphs:
  below_nine: {{inputs: [v, top: {{default: 9}}], outputs: c, nodes: [{{expr: v < top, out: c}}]}}
  add_two: {{inputs: v, outputs: w, nodes: [{{expr: v + 2, out: w}}]}}"""
    assert run_graph(tmp_path, text, start=np.int64(0), n=np.int64(9), k=np.int64(2)) == [10]


def test_a_tail_call_in_a_branch_takes_constant_memory(tmp_path):
    text = """
nodes: [{op: Call, graph: count, in: [n, 0], out: y}]
outputs: y
subgraphs:
  count:
    inputs: [n, sum]
    outputs: y
    nodes:
      - {expr: n > 0, out: more}
      - op: If
        in: more
        out: y
        else: {outputs: sum}
        then:
          nodes:
            - {expr: n - 1, out: m}
            - {expr: sum + n, out: s}
            - {op: Call, graph: count, in: [m, s], out: y}
          outputs: y"""
    path, flags = write_graph(tmp_path, text, {"n": np.int64(2_000_000)})
    assert "2000001000000" in gengine("run", path, *flags).stdout


def test_the_branch_not_taken_fails_nothing_and_keeps_its_state(tmp_path):
    (tmp_path / "graph.yaml").write_text("""
gengine: 1
inputs: {x: {type: int8, shape: []}}
nodes:
  - {expr: x != 0, out: counts}
  - op: If
    in: counts
    out: y
    then:
      state: {total: {type: int8, value: 0, next: sum}}
      nodes: [{expr: total + 12 / x, out: sum}]
      outputs: sum
    else: {outputs: -1}
outputs: y""")
    (tmp_path / "frames.bin").write_bytes(bytes([3, 0, 4]))
    gengine("convert", tmp_path / "graph.yaml", "-o", tmp_path / "converted.yaml")
    for name in ("graph.yaml", "converted.yaml"):
        lines = gengine("run", tmp_path / name, "--stream", tmp_path / "frames.bin").stdout
        values = [json.loads(line)["outputs"][0]["values"] for line in lines.splitlines()]
        assert np.ravel(values).tolist() == [4, -1, 7]


def test_an_import_may_be_written_in_place(tmp_path):
    (tmp_path / "negate.yaml").write_text(
        "{gengine: 1, inputs: {v: float32}, nodes: [{expr: -v, out: w}], outputs: w}"
    )
    text = "nodes: [{op: Call, graph: {import: negate.yaml}, in: x, out: y}]\noutputs: y"
    assert_same(run_graph(tmp_path, text, x=X)[0], -X)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("op: If, in: flag, then: {outputs: x}", "an If needs its condition in 'in', a 'then' and"),
        ("op: If, then: {outputs: x}, else: {outputs: x}", "an If needs its condition"),
        ("op: If, in: x, then: {outputs: x}, else: {outputs: x}", "must be a bool"),
        ("op: If, in: flag, then: {outputs: x}, else: {outputs: [x, x]}", "has 2 outputs"),
        (
            "op: If, in: flag, then: {outputs: x}, else: {outputs: flag}",
            "but bool from graph 'y.else'",
        ),
        ("op: If, in: flag, then: {outputs: x}, else: {outputs: flg}", "did you mean 'flag'?"),
        ("op: If, in: flag, then: {outputs: x}, else: {outputs: y}", "cycle"),
        ("op: If, in: flag, then: {output: x}, else: {outputs: x}", "did you mean 'outputs'?"),
        ("op: Call, in: flag, graph: {outputs: x}", "passes 1 operands, but its 'graph' lists 0"),
        ("op: While, in: x, cond: {outputs: flag}, body: {outputs: x}", "its 'cond' lists 0"),
        ("op: While, in: x, cond: same, body: same, body_captures: -1", "captures more than"),
        ("op: Call, graph: blind", "undefined value 'x'"),
    ],
)
def test_mistakes(tmp_path, node, message):
    other = "blind: {outputs: x}" if "blind" in node else "same: {inputs: v, outputs: v}"
    text = f"nodes: [{{{node}, out: y}}]\noutputs: y\nsubgraphs: {{{other}}}"
    assert message in refusal(tmp_path, text, x=X, flag=True)
