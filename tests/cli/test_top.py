"""gengine run --top shows the real values of a quantised output."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from harness import MODES, gengine
from tflite_builder import given, result, single

SCORES = [[0.25, 255 / 256, 0]]
ONNX_BODIES = {
    "quantize": "y = QuantizeLinear(x, scale, zero)",
    "flatten": "q = QuantizeLinear(x, scale, zero)\n y = Flatten(q)",
    "product": "q = QuantizeLinear(x, scale, zero)\n"
    "y = QLinearMatMul(q, scale, zero, eye, one, none, scale, zero)",
}


def write_model(kind):
    if kind == "tflite":
        model = single(
            "QUANTIZE", [given(SCORES)], out=result(np.int8, 1 / 256, -128, shape=[1, 3])
        )
        Path("model.tflite").write_bytes(model.serialize())
        return "model.tflite"
    text = (
        '<ir_version: 8, opset_import: ["": 17]> model (float[1, 3] x) => (int8[1, 3] y)'
        "<float scale = {0.00390625}, int8 zero = {-128}, float one = {1}, int8 none = {0},"
        f"int8[3, 3] eye = {{1, 0, 0, 0, 1, 0, 0, 0, 1}}> {{ {ONNX_BODIES[kind]} }}"
    )
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    return "model.onnx"


def best_score(model, *more):
    (output,) = json.loads(gengine("run", model, "--top", 1, "--json", *more).stdout)["outputs"]
    return output["top"][0]["score"]


@pytest.mark.parametrize("kind", ["tflite", *ONNX_BODIES])
def test_a_quantised_score_is_shown_as_a_real_number(kind):
    model = write_model(kind)
    Path("caller.yaml").write_text(
        "gengine: 1\ninputs: {x: float32}\noutputs: [z]\n"
        "nodes: [{op: Call, graph: model, in: x, out: y}, {op: Squeeze, in: y, out: z}]\n"
        f"subgraphs: {{model: {{import: {model}}}}}"
    )
    gengine("convert", model, "-o", "converted.yaml")
    for path in (model, "caller.yaml", "converted.yaml"):
        assert "1   0.996094\n" in gengine("run", path, "-i", SCORES, "--top", 1).stdout
        for mode in MODES:
            assert best_score(path, "-i", SCORES, *mode) == 255 / 256


@pytest.mark.parametrize(("other", "score"), [("half", 1.5), ("quarter", 3)])
def test_branches_must_agree_on_their_scale(other, score):
    Path("branches.yaml").write_text(f"""
        gengine: 1
        inputs: {{x: float32, flag: bool}}
        constants: {{half: 0.5, quarter: 0.25}}
        nodes:
          - {{op: Partial, graph: q, in: [x, half], out: a}}
          - {{op: Partial, graph: q, in: [x, {other}], out: b}}
          - {{op: Switch, in: [flag, a, b], out: choice}}
          - {{op: Call, in: choice, out: y}}
        outputs: [y]
        subgraphs:
          q: {{inputs: [x, s], nodes: [{{op: QuantizeLinear, in: [x, s], out: y}}], outputs: y}}
    """)
    assert best_score("branches.yaml", "-i", [1.5, 0], "-i", "true") == score
