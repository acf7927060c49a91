"""ONNX models from the text syntax, and checks of what gengine makes of them."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from cases import convert_case
from harness import check_all_modes, gengine, write_case


def parse(text, opset=21, ir_version=10):
    """Functions and plugins' ops are in the domain `own`."""
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "own": 1]>'
    return onnx.parser.parse_model(header + text)


def f32(*values):
    return np.array(values[0] if len(values) == 1 else values, np.float32)


def assert_gives(folder, model, *data_sets, **tolerance):
    """Each data set is (inputs, outputs). They must hold in every mode, and after `convert`."""
    arrays = [[[np.asarray(item) for item in part] for part in pair] for pair in data_sets]
    case = write_case(folder / "case", model, arrays, **tolerance)
    convert_case(case, folder / "converted")
    check_all_modes(case, folder / "converted")


def field(number, payload):
    """A length-delimited protobuf field, of bytes or of a message."""
    data = payload if isinstance(payload, bytes) else payload.SerializeToString()
    return varint(number << 3 | 2) + varint(len(data)) + data


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def assert_like_runtime(folder, model, *input_sets):
    """A model, or its bytes, gives in every mode and after `convert` what ONNX Runtime gives."""
    whole = model if isinstance(model, bytes) else model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(whole, options)
    names = [port.name for port in session.get_inputs() + session.get_overridable_initializers()]
    data_sets = []
    for inputs in input_sets:
        arrays = [np.asarray(item) for item in inputs]
        data_sets.append((arrays, session.run(None, dict(zip(names, arrays, strict=False)))))
    assert_gives(folder, SimpleNamespace(SerializeToString=lambda: whole), *data_sets)


def refusal(folder, model):
    """The message for a model, or its bytes, that must not load."""
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return gengine("inspect", path, status=1).stderr
