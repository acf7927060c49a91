"""`gengine convert` gives files that mean the same, and loses nothing."""

import json

import numpy as np
import pytest
import yaml
from harness import ROOT, assert_same, gengine, run_outputs
from safetensors import numpy as safetensors

NAMES = ["null", "~", "<<", "no", "1e3", "a: b", "#c", "'\"\\", "\t\n\x7f\x85\u2028", "é\N{PARROT}"]
NAMES += ["__metadata__", "../up", "x" * 700, "x" * 700 + "y", "é" * 81, "[", "- a", "*a"]


def convert(folder, graph):
    (folder / "in.yaml").write_text(json.dumps({"gengine": 1} | graph))
    gengine("convert", folder / "in.yaml", "-o", folder / "out.yaml", "--allow-dir", ROOT)
    return folder / "out.yaml"


def assert_same_outputs(folder, *arguments):
    before = run_outputs(folder, folder / "in.yaml", *arguments)
    after = run_outputs(folder, folder / "out.yaml", *arguments)
    assert before
    for got, want in zip(after, before, strict=True):
        assert_same(got, want)
        assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("count", [0, 3, 40])
def test_constants_of_every_type_keep_their_bits(tmp_path, count):
    values = {
        "float16": 0.1,
        "float32": -0.0,
        "float64": 1 / 3,
        "bool": True,
        "int8": -128,
        "int64": -(2**63),
        "uint64": 2**64 - 1,
    }
    constants = {
        kind: {"type": kind, "shape": [1, count], "value": [value] * count}
        for kind, value in values.items()
    }
    convert(tmp_path, {"constants": constants, "outputs": list(values)})
    assert_same_outputs(tmp_path)
    stored = safetensors.load_file(tmp_path / "out.safetensors")
    assert set(stored) == (set(values) if count == 40 else set())
    for kind, array in stored.items():
        assert_same(array, np.full((1, count), values[kind], kind))


def test_any_name_stays_text(tmp_path):
    constants = {name: list(range(i, i + 20)) for i, name in enumerate(NAMES)}
    path = convert(tmp_path, {"constants": constants, "outputs": NAMES})
    assert_same_outputs(tmp_path)
    outputs = yaml.safe_load(path.read_text("utf-8"))["outputs"]
    assert [item["name"] if isinstance(item, dict) else item for item in outputs] == NAMES
    assert len(safetensors.load_file(tmp_path / "out.safetensors")) == len(NAMES)


def test_ports_keep_their_names_defaults_and_quantisation(tmp_path):
    inputs = {name: {"type": "int8", "shape": ["n", None, 2]} for name in NAMES if name != "<<"}
    inputs["q"] = {"type": "uint8", "scale": 0.25, "zero_point": 3}
    inputs["d"] = {"type": "int64", "default": {"type": "int64", "value": [1, 2]}}
    outputs = [{"name": "renamed", "value": "q", "scale": 0.5, "zero_point": -1}]
    path = convert(tmp_path, {"bind_dimensions": False, "inputs": inputs, "outputs": outputs})
    written = yaml.safe_load(path.read_text("utf-8"))
    assert (written["inputs"], written["outputs"]) == (inputs, outputs)
    assert written["bind_dimensions"] is False
    gengine("inspect", path)


def test_attributes_of_every_kind(tmp_path):
    nodes = [
        {"op": "Constant", "out": "a", "value": list(range(30))},
        {"op": "Constant", "out": "b", "value_floats": [0.1, -1e-30]},
        {"op": "Cast", "in": "a", "out": "c", "to": "float32", "name": "a cast"},
        {"op": "Gelu", "in": "c", "out": "d", "approximate": "tanh"},
        {"op": "Elu", "in": "b", "out": "e", "alpha": 0.3},
        {"op": "ConstantOfShape", "in": "two", "out": "f", "value": {"type": "int8", "value": [7]}},
        {"op": "Clip", "in": ["large", None, "top"], "out": "g"},
        {"op": "RNN", "in": ["w"] * 3, "out": [None, "h"], "activations": ["Relu"]},
    ]
    graph = {
        "inputs": {"large": {"default": list(range(20))}},
        "constants": {"two": [2], "top": 9, "w": [[[0.5]]]},
        "nodes": nodes,
        "outputs": list("defgh"),
    }
    convert(tmp_path, graph)
    assert_same_outputs(tmp_path)


def test_imports_with_the_same_names_become_one_file(tmp_path):
    names = ("collatz", "fibonacci")
    graph = {
        "inputs": {"n": {"type": "int64", "shape": []}},
        "subgraphs": {name: {"import": str(ROOT / f"graphs/{name}.yaml")} for name in names},
        "nodes": [{"op": "Call", "graph": name, "in": "n", "out": name} for name in names],
        "outputs": names,
    }
    path = convert(tmp_path, graph)
    assert run_outputs(tmp_path, path, "-i", 7) == [16, 13]
    gengine("convert", path, "-o", tmp_path / "again.yaml")
    assert (tmp_path / "again.yaml").read_text().replace("again.s", "out.s") == path.read_text()


@pytest.mark.parametrize("target", ["out.yaml", "link.yaml", "out.yml", "."])
def test_no_input_is_overwritten(tmp_path, target):
    path = convert(tmp_path, {"constants": {"c": list(range(20))}, "outputs": "c"})
    (tmp_path / "link.yaml").symlink_to(path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    gengine("convert", path, "-o", tmp_path / target, status=1)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
