"""A .ms file goes wherever a model does."""

import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs
from mindspore_builder import one_node

X = np.float32([1, -2, 3])


@pytest.fixture
def model(tmp_path):
    (tmp_path / "negate.ms").write_bytes(one_node("Neg", [X]).serialize())
    return tmp_path / "negate.ms"


def test_inspect_shows_its_ports(model):
    assert gengine("inspect", model).stdout.count("float32[3]") == 2


def test_a_graph_file_imports_it(model, tmp_path):
    (tmp_path / "outer.yaml").write_text("""
        gengine: 1
        inputs: {x: {type: float32, shape: [3]}}
        nodes: [{op: Call, graph: {import: negate.ms}, in: x, out: y}, {expr: y * 2, out: z}]
        outputs: [z]
    """)
    assert_same(run_outputs(tmp_path, tmp_path / "outer.yaml", "-i", "[1, -2, 3]")[0], -2 * X)
