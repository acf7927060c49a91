"""ONNX models from the text syntax, and checks of what gengine makes of them."""

import numpy as np
import onnx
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


def refusal(folder, model):
    """The message for a model, or its bytes, that must not load."""
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return gengine("inspect", path, status=1).stderr
