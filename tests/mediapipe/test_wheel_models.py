"""Every model of MediaPipe's wheel, against LiteRT."""

import runpy

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from harness import ROOT, run_outputs
from mediapipe_ops import OPERATORS, compute
from PIL import Image

NAMES = runpy.run_path(ROOT / "graphs/fetch.py")["WHEEL_MODELS"]


def cut_out_custom_operators(content):
    """A model whose further inputs and outputs are those operators' results and operands."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, custom = model.subgraphs[0], []
    for operator in list(graph.operators):
        code = model.operatorCodes[operator.opcodeIndex]
        if (code.customCode or b"").decode() in OPERATORS:
            custom.append((code.customCode.decode(), operator))
            graph.operators.remove(operator)
            graph.inputs = [*graph.inputs, *operator.outputs]
            graph.outputs = list(dict.fromkeys([*graph.outputs, *operator.inputs]))
    if not custom:
        return content, []
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output()), custom


def expected(content, x):
    """NumPy stands in for the operators that LiteRT lacks, each after the layers before it."""
    outputs = schema.Model.GetRootAs(content).Subgraphs(0).OutputsAsNumpy()
    content, custom = cut_out_custom_operators(content)
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    inputs = interpreter.get_input_details()
    values = {port["index"]: np.zeros(port["shape"], np.float32) for port in inputs}
    values[inputs[0]["index"]] = x

    def invoke():
        for port in inputs:
            interpreter.set_tensor(port["index"], values[port["index"]])
        interpreter.invoke()

    def read(indices):
        return [values[i] if i in values else interpreter.get_tensor(i) for i in indices]

    invoke()
    for name, operator in custom:
        options = b"" if operator.customOptions is None else bytes(operator.customOptions)
        results = compute(name, options, read(operator.inputs))
        values.update(zip(operator.outputs, results, strict=True))
        invoke()
    return read(outputs)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_gives_what_litert_does(tmp_path, mediapipe_models, name):
    content = (mediapipe_models / name).read_bytes()
    graph = schema.Model.GetRootAs(content).Subgraphs(0)
    _, height, width, _ = graph.Tensors(graph.Inputs(0)).ShapeAsNumpy()
    blots = np.random.default_rng(1).integers(0, 256, (9, 9, 3), np.uint8)
    x = np.float32(Image.fromarray(blots).resize((width, height)))[None] / 255
    np.save(tmp_path / "x.npy", x)
    outputs = run_outputs(tmp_path, mediapipe_models / name, "-i", tmp_path / "x.npy")
    for got, want in zip(outputs, expected(content, x), strict=True):
        assert got.shape == want.shape
        # On a mask, LiteRT's own two sets of kernels differ by up to 5e-4 of the largest value.
        tolerance = 2e-3 if want.shape == (1, height, width, 1) else 5e-5
        atol = tolerance * max(abs(want).max(), 1)
        np.testing.assert_allclose(got, want, rtol=0, atol=atol, equal_nan=False)
