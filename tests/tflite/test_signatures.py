"""A signature is chosen by its name, and names the model's ports."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from harness import MODES, assert_same, gengine, run_outputs
from tflite_builder import Model, given, single
from tflite_variables import PAIR, assign, call_once, read, update


def sign(graph, key, inputs, outputs):
    """Both map the signature's names to tensors."""
    ports = [
        [schema.TensorMapT(name=name, tensorIndex=tensor.index) for name, tensor in named.items()]
        for named in (inputs, outputs)
    ]
    root = graph.model.root
    signature = schema.SignatureDefT(*ports, signatureKey=key, subgraphIndex=graph.index)
    root.signatureDefs = [*(root.signatureDefs or []), signature]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """`add` adds to a variable, and `apply` reads it."""
    model = Model()
    second, initializer = model.subgraph(), model.subgraph()
    assign(initializer, "total", np.float32([10, 20]))
    call_once(model, initializer)
    x = model.add(given(PAIR, name="add_x:0"))
    total = update(model, "total", "ADD", x)
    sign(model.returns(total), "add", {"x": x}, {"total": total})
    call_once(second, initializer)
    b, a = second.add(given(PAIR)), second.add(given(PAIR))
    y = second.op("MUL", [second.op("SUB", [a, b]), read(second, "total")])
    sign(second.returns([a, y]), "apply", {"a": a, "b": b}, {"y": y, "again": y, "a": a})
    path = tmp_path_factory.mktemp("signatures") / "model.tflite"
    path.write_bytes(model.serialize())
    return path


def ports(path, *arguments):
    report = json.loads(gengine("inspect", path, "--json", *arguments).stdout)
    return [[port["name"] for port in report[kind]] for kind in ("inputs", "outputs", "state")]


def test_the_default_is_the_first_subgraph_with_its_tensors_names(path):
    assert ports(path) == [["add_x:0"], ["t3"], ["total"]]


def test_a_signature_names_and_orders_the_ports_and_states_keep_their_names(path):
    assert ports(path, "--signature", "add") == [["x"], ["total"], ["total"]]
    assert ports(path, "--signature", "apply") == [["a", "b"], ["y", "again", "a"], ["total"]]


def test_a_later_signature_gives_what_litert_gives_also_after_convert(path, tmp_path):
    runner = Interpreter(model_path=str(path)).get_signature_runner("apply")
    wanted = runner(a=np.float32([5, 7]), b=PAIR)
    gengine("convert", path, "--signature", "apply", "-o", tmp_path / "m.yaml")
    ways = [(path, "--signature", "apply", *mode) for mode in MODES] + [(tmp_path / "m.yaml",)]
    for way in ways:
        outputs = run_outputs(tmp_path, *way, "-i", "b=[1, 2]", "-i", "a=[5, 7]")
        for name, output in zip(("y", "again", "a"), outputs, strict=True):
            assert_same(output, wanted[name])


def test_an_unknown_name_is_an_error_that_lists_the_names(path, tmp_path):
    done = gengine("inspect", path, "--signature", "ad", status=1)
    assert "no signature 'ad'; it has 'add', 'apply'" in done.stderr
    (tmp_path / "m.tflite").write_bytes(single("NEG", [given(PAIR)]).serialize())
    assert (
        "has none" in gengine("inspect", tmp_path / "m.tflite", "--signature", "a", status=1).stderr
    )
