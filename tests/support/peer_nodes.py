"""Nodes whose expected results come from ONNX Runtime, or from the onnx package's reference."""

import numpy as np
import onnxruntime
from batch import declare
from onnx import helper
from onnx.reference import ReferenceEvaluator


def one_node(op, inputs, output_count, opset, attributes):
    """An input of None is left out."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    fed = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    outputs = [f"y{index}" for index in range(output_count)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        op,
        [declare(*item) for item in fed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), fed


def add_like_runtime(batch, op, inputs, output_count=1, opset=21, **attributes):
    model, fed = one_node(op, inputs, output_count, opset, attributes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, fed)
    batch.add(op, inputs, results, **attributes)


def add_like_reference(batch, op, inputs, output_count=1, opset=21, **attributes):
    model, fed = one_node(op, inputs, output_count, opset, attributes)
    batch.add(op, inputs, ReferenceEvaluator(model).run(None, fed), **attributes)
