"""The JSON Schema accepts the graphs that gengine accepts, and catches plain mistakes."""

import json

import jsonschema
import pytest
import yaml
from harness import ROOT, gengine

SCHEMA = json.loads((ROOT / "graphs/schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
GRAPHS = sorted([*ROOT.glob("graphs/*.yaml"), *ROOT.glob("tests/compatibility/v1/graphs/*.yaml")])


def test_the_schema_is_one():
    VALIDATOR.check_schema(SCHEMA)


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.name)
def test_shipped_graphs_fit(path):
    VALIDATOR.validate(yaml.safe_load(path.read_bytes()))


def test_converted_graphs_fit(tmp_path):
    gengine("convert", ROOT / "graphs/digits.yaml", "-o", tmp_path / "converted.yaml")
    VALIDATOR.validate(yaml.safe_load((tmp_path / "converted.yaml").read_text()))


@pytest.mark.parametrize(
    "mistake",
    [
        {"gengine": 2},
        {"node": []},
        {"nodes": [{"in": "x", "out": "y"}]},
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
