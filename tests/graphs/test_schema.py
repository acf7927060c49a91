"""The JSON Schema accepts the graphs that gengine accepts, and catches plain mistakes."""

import json

import jsonschema
import pytest
import yaml
from harness import ROOT, gengine

SCHEMA = json.loads((ROOT / "graphs/schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
SHORT_FORMS = ROOT / "tests/fuzz/cases/yaml/good-short-forms"
GRAPHS = sorted([*ROOT.glob("graphs/*.yaml"), *ROOT.glob("tests/compatibility/v1/graphs/*.yaml")])


def test_the_schema_is_one():
    VALIDATOR.check_schema(SCHEMA)


@pytest.mark.parametrize("path", [*GRAPHS, SHORT_FORMS], ids=lambda path: path.name)
def test_shipped_graphs_fit(path):
    VALIDATOR.validate(yaml.safe_load(path.read_bytes()))


@pytest.mark.parametrize("path", [ROOT / "graphs/digits.yaml", SHORT_FORMS], ids=lambda p: p.name)
def test_converted_graphs_fit(tmp_path, path):
    gengine("convert", path, "-o", tmp_path / "converted.yaml")
    VALIDATOR.validate(yaml.safe_load((tmp_path / "converted.yaml").read_text()))


def test_both_take_text_narrow_types_and_containers(tmp_path):
    types = ["string", "bfloat16", "uint2", 17, "sequence(int8)", "optional(sequence(string))"]
    graph = {"gengine": 1, "inputs": {f"x{i}": each for i, each in enumerate(types)}}
    graph["inputs"]["y"] = {"type": "string", "default": "hello"}
    graph["constants"] = {"words": {"type": "string", "value": [["a"], ["b"]]}}
    graph["outputs"] = ["words"]
    VALIDATOR.validate(graph)
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    gengine("inspect", tmp_path / "graph.json")


@pytest.mark.parametrize(
    "mistake",
    [
        {"gengine": 2},
        {"node": []},
        {"nodes": [{"in": "x", "out": "y"}]},
        {"nodes": [{"expr": "x"}]},
        {"nodes": [{"expr": "x", "in": "x", "out": "y"}]},
        {"nodes": [{"op": "Add", "in": ["x", ["x"]], "out": "y"}]},
        {"nodes": [{"op": "If", "in": True, "then": {"outputs": "x"}, "out": "y"}]},
        {"nodes": [{"op": "Map", "in": "x", "graph": {"inputs": "v"}, "out": "y"}]},
        {"inputs": {"x": {"type": "float"}}},
        {"inputs": {"x": {"type": "int8", "shape": [-2]}}},
        {"constants": {"c": {"type": "int8"}}},
        {"constants": {"c": ["one"]}},
        {"state": {"s": {"value": 0}}},
        {"state": {"s": {"next": "x"}}},
        {"subgraphs": {"s": {"inputs": ["v"]}}},
    ],
    ids=str,
)
def test_both_refuse_a_mistake(tmp_path, mistake):
    graph = {"gengine": 1, "inputs": {"x": "int8"}, "outputs": ["x"]}
    assert VALIDATOR.is_valid(graph) and not VALIDATOR.is_valid(graph | mistake)
    (tmp_path / "graph.json").write_text(json.dumps(graph | mistake))
    gengine("inspect", tmp_path / "graph.json", status=1)
