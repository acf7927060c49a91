"""gengine inspect and gengine plugins, and names from a model in every format."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import ROOT, gengine

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def inspect(*arguments):
    return json.loads(gengine("inspect", *arguments, "--json").stdout)


def drawn(*arguments):
    """The texts of each box and cluster, and the edges between boxes, as Graphviz lays them out."""
    source = gengine("inspect", *arguments, "--dot").stdout
    done = subprocess.run(
        ["dot", "-Tsvg"], input=source, capture_output=True, text=True, check=True
    )
    assert "Error" not in done.stderr
    groups = {"node": {}, "cluster": {}, "edge": {}, "graph": {}}
    for group in ElementTree.fromstring(done.stdout).iterfind(".//{*}g"):
        texts = " ".join(text.text or "" for text in group.findall("{*}text"))
        groups[group.get("class")][group.find("{*}title").text] = " ".join(texts.split())
    boxes = groups["node"]
    edges = {tuple(boxes[end] for end in edge.split("->")) for edge in groups["edge"]}
    return list(boxes.values()), list(groups["cluster"].values()), edges


@pytest.fixture
def dense():
    np.save("w.npy", np.ones((300, 200), np.float32))
    Path("dense.yaml").write_text("""
gengine: 1
inputs: {x: {type: float32, shape: [batch, 300]}}
constants: {w: {file: w.npy}}
nodes:
  - {op: MatMul, in: [x, w], out: product}
  - {op: Identity, in: product, out: same}
  - {op: Concat, in: [same, x], out: joined, axis: 1}
  - {op: ArgMax, in: joined, out: y, axis: 1}
outputs: [y]
""")
    return "dense.yaml"


def test_costs_are_unknown_until_the_shapes_are_fixed(dense):
    report = inspect(dense)
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": ["batch", 300]}]
    assert report["ops"] == {"ArgMax": 1, "Concat": 1, "Identity": 1, "MatMul": 1}
    assert (report["parameters"], report["parameter_bytes"]) == (60000, 240000)
    assert (report["flops"], report["planned_bytes"]) == (0, None)
    assert report["nodes_without_flops"] == len(report["nodes"])
    assert "--shape x=1x300" in gengine("inspect", dense).stderr


@pytest.mark.parametrize("mode", [(), ("--no-optimize",), ("--reference",)])
def test_costs_follow_the_shapes(dense, mode):
    report = inspect(dense, "--shape", "x=4x300", *mode)
    assert report["outputs"][0]["shape"] == [4, 1]
    assert report["flops"] == pytest.approx(2 * 4 * 300 * 200, rel=0.01)
    assert report["planned_bytes"] >= 4 * 500 * 4
    text = gengine("inspect", dense, "--shape", "x=4x300", *mode).stdout
    assert "Parameters:   60.0 k, in 240 kB\n" in text


def test_nodes_are_listed_before_and_after_optimisation(dense):
    before = inspect(dense, "--shape", "x=4x300", "--no-optimize")["nodes"]
    assert [(node["op"], node["outputs"][0]["shape"]) for node in before] == [
        ("MatMul", [4, 200]),
        ("Identity", [4, 200]),
        ("Concat", [4, 500]),
        ("ArgMax", [4, 1]),
    ]
    assert "Identity" not in inspect(dense)["compiled_ops"]
    last = gengine("inspect", dense, "--nodes", "--reference").stdout.splitlines()[-1]
    assert last.split() == ["ArgMax", "reference", "?", "int64[?,", "1]", "y"]


def test_regions_and_refusals_are_shown(wrong):
    text = gengine("inspect", "chain.yaml", *wrong).stdout
    assert "Delegated: 3 nodes in 1 region\n  region 1, wrong: 3 nodes" in text
    assert "it is not Neg, Abs or Relu\n    Sin 'a'\n    Exp 'e'\n" in text
    report = inspect("chain.yaml", *wrong)
    assert [node.get("region") for node in report["nodes"]] == [None, 1, 1, 1, None]
    assert [(node["op"], node["name"]) for node in report["refused"]] == [
        ("Sin", "a"),
        ("Exp", "e"),
    ]


@needs_dot
def test_the_picture_follows_values_into_and_out_of_a_region(wrong):
    _, clusters, edges = drawn("chain.yaml", *wrong)
    assert clusters == ["region 1: wrong"]
    path = ["x", "Sin", "Neg", "Abs", "Neg", "Exp", "e"]
    assert {(a.split()[0], b.split()[0]) for a, b in edges} == set(
        zip(path, path[1:], strict=False)
    )


@needs_dot
@pytest.mark.parametrize("mode", [(), ("--no-optimize",)])
def test_the_picture_has_subgraphs_and_control_flow(mode):
    graph = ROOT / "graphs" / "fibonacci.yaml"
    boxes, clusters, _ = drawn(graph, *mode)
    assert len(clusters) == len(inspect(graph, *mode)["graphs"]) - 1 > 0
    assert any(box.startswith("Switch, Call") for box in boxes)


NAME = '../"a" <b>&amp;\\N %s\x1b[31m\u202e\né'


@pytest.fixture
def odd_names():
    graph = {
        "gengine": 1,
        "inputs": {NAME: {"type": "float32", "shape": [1], "default": [1]}},
        "nodes": [{"op": "Neg", "in": NAME, "out": NAME + "2", "name": NAME + "3"}],
        "outputs": [NAME + "2"],
    }
    Path("odd.yaml").write_text(json.dumps(graph))
    return "odd.yaml"


def test_names_stay_text_in_json(odd_names):
    assert inspect(odd_names)["inputs"][0]["name"] == NAME
    done = gengine("run", odd_names, "--json", "--trace", "trace.json", "--output-dir", "out")
    assert json.loads(done.stdout)["outputs"][0]["name"] == NAME + "2"
    assert [path.name for path in Path("out").iterdir()] == ["output_0.npy"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [e["args"]["node"] for e in events if e.get("cat") == "node"] == [NAME + "3"]


@pytest.mark.parametrize("command", ["run", "inspect --nodes", "bench --runs 1 --profile", "diff"])
def test_names_stay_text_in_a_terminal(odd_names, command):
    text = gengine(*command.split(), odd_names).stdout
    assert "%s\\x1b[31m\\xe2\\x80\\xae\\x0aé" in text
    assert "\x1b" not in text


@needs_dot
def test_names_stay_text_in_a_picture(odd_names):
    boxes, _, _ = drawn(odd_names)
    assert len(boxes) == 3
    assert all('../"a" <b>&amp;\\N %s' in box for box in boxes)


def test_plugins_lists_what_loaded_and_why_the_rest_did_not(wrong):
    Path("more").mkdir()
    Path("more/text.so").write_text("not a library")
    shutil.copy(wrong[1] / "wrong.so", "more/twin.so")
    flags = ("--plugin-dir", wrong[1], "--plugin-dir", "more")
    report = json.loads(gengine("plugins", *flags, "--json").stdout)["plugins"]
    by_file = {Path(plugin["path"] or "").name: plugin for plugin in report}
    assert (by_file["wrong.so"]["delegates"], by_file["wrong.so"]["error"]) == (["wrong"], None)
    assert by_file["ops.so"]["ops"].count("Softmax") == 1
    assert "not a plugin" in by_file["text.so"]["error"]
    assert "wrong" in by_file["twin.so"]["error"]
    text = gengine("plugins", *flags, "--ops").stdout
    assert "more/text.so did not load\n  it is not a plugin" in text
    assert "Softmax, from opset 13." in text


def test_the_op_reference_is_that_of_the_registry():
    report = gengine("plugins", "--json").stdout
    script = [sys.executable, ROOT / "scripts" / "op_reference.py"]
    is_current = subprocess.check_output(script, input=report, text=True) == (
        (ROOT / "docs" / "ops.md").read_text()
    )
    assert is_current, "gengine plugins --json | scripts/op_reference.py > docs/ops.md"
