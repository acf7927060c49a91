"""The features of graph files, imports, and files that are not what they should be."""

import numpy as np
import pytest
from harness import ROOT, assert_same, gengine, run_outputs

DOUBLE = """
gengine: 1
inputs: {x: {type: float32, shape: [n]}}
constants: {k: 2.0}
nodes: [{op: Mul, in: [x, k], out: y}]
outputs: [y]
"""


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def calling(target):
    return f"""
gengine: 1
inputs: {{x: {{type: float32, shape: [n]}}}}
subgraphs: {{other: {{import: "{target}"}}}}
nodes: [{{op: Call, graph: other, in: x, out: y}}]
outputs: [y]
"""


def test_anchors_merge_keys_and_names_that_look_like_other_things(tmp_path):
    text = """
%YAML 1.2
---
gengine: "1"
x-leaky: &leaky {op: LeakyRelu, alpha: "0.5"}
x-steep: &steep {alpha: 2e0}
inputs: {on: {type: float32, shape: &shape ["2"]}}
constants: {no: {type: float32, shape: *shape, value: 1e-3}, "<<": 1.0}
nodes:
  - {<<: *leaky, in: on, out: 39}
  - {<<: [*steep, *leaky], in: 39, out: n}
  - {alpha: 4, <<: *leaky, in: n, out: "null"}
  - op: Sum
    in: ["null", no, "<<"]
    out: y é
outputs:
  - y é
...
"""
    (got,) = run_outputs(tmp_path, write(tmp_path / "g.yaml", text), "-i", "on=[-1, 3]")
    np.testing.assert_allclose(got, [-2.999, 4.001], rtol=1e-6)


def test_constants_in_every_form(tmp_path):
    np.save(tmp_path / "mean.npy", np.array([0.5, 2]))
    text = """
gengine: 1
constants:
  a: [1, 2]
  b: [[1], [2.5]]
  c: true
  d: {type: int8, shape: [2, 2], value: -7}
  e: {type: uint64, shape: [1, 2], value: [0, 18446744073709551615]}
  f: {type: float32, file: mean.npy}
  g: {type: float16, shape: [0, 3], value: []}
outputs: [a, b, c, d, e, f, g]
"""
    want = [
        np.array([1, 2]),
        np.array([[1], [2.5]], "float32"),
        np.array(True),
        np.full((2, 2), -7, "int8"),
        np.array([[0, 2**64 - 1]], "uint64"),
        np.array([0.5, 2], "float32"),
        np.zeros((0, 3), "float16"),
    ]
    outputs = run_outputs(tmp_path, write(tmp_path / "g.yaml", text))
    for got, array in zip(outputs, want, strict=True):
        assert_same(got, array)


def test_each_file_subgraph_and_node_may_have_its_own_opset(tmp_path):
    softmax = "inputs: {x: float32}, nodes: [{op: Softmax, in: x, out: y}], outputs: y"
    write(tmp_path / "old.yaml", f"{{gengine: 1, opset: 11, {softmax}}}")
    text = f"""
gengine: 1
constants: {{x: {{shape: [1, 2, 2], value: 0.0}}}}
subgraphs: {{file: {{import: old.yaml}}, own: {{opset: 11, {softmax}}}}}
nodes:
  - {{op: Softmax, in: x, out: a}}
  - {{op: Softmax@11, in: x, out: b}}
  - {{op: Call, graph: file, in: x, out: c}}
  - {{op: Call, graph: own, in: x, out: d}}
outputs: [a, b, c, d]
"""
    gengine("convert", write(tmp_path / "g.yaml", text), "-o", tmp_path / "converted.yaml")
    for name in ("g.yaml", "converted.yaml"):
        outputs = run_outputs(tmp_path, tmp_path / name)
        assert [output[0, 0, 0] for output in outputs] == [0.5, 0.25, 0.25, 0.25]


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    folder = tmp_path / "my módels"
    write(folder / "inner.yaml", DOUBLE.replace("2.0", "{file: k é.npy}"))
    np.save(folder / "k é.npy", np.float32(3))
    write(folder / "middle.yaml", calling("inner.yaml"))
    outer = write(tmp_path / "outer" / "g.yaml", calling("../my módels/middle.yaml"))
    assert run_outputs(tmp_path, outer, "-i", "[1, 2]", "--allow-dir", folder)[0].tolist() == [3, 6]


def test_an_import_cycle_lists_its_files(tmp_path):
    write(tmp_path / "a.yaml", calling("b.yaml"))
    write(tmp_path / "b.yaml", calling("./a.yaml"))
    stderr = gengine("run", "a.yaml", cwd=tmp_path, status=1).stderr
    assert "b.yaml:4:29: an import cycle: a.yaml imports b.yaml imports a.yaml" in stderr


def test_a_mistake_in_an_import_has_its_own_place(tmp_path):
    write(tmp_path / "a.yaml", calling("b.yaml"))
    write(tmp_path / "b.yaml", DOUBLE.replace("Mul", "Mull"))
    assert "b.yaml:5:14: unknown op" in gengine("run", "a.yaml", cwd=tmp_path, status=1).stderr


def test_a_model_may_come_through_a_pipe():
    assert "84" in gengine("run", "/dev/stdin", "-i", "42", input=DOUBLE + "#" * 100_000).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html></html>", "an HTML page"),
        (b"<!-- mirror -->\n<html></html>", "an HTML page"),
        (b"", "empty"),
        (b"PK\3\4" + bytes(40), "a ZIP archive"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "neither a graph file nor a model"),
        ((ROOT / "graphs/digits.safetensors").read_bytes(), "holds only weights"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_was_saved_in_place_of_a_model_is_named(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    stderr = gengine("run", "model.onnx", cwd=tmp_path, status=1).stderr
    assert "model.onnx: " in stderr and message in stderr
