"""Nodes of ONNX Runtime's domain com.microsoft, with the results that ONNX Runtime gives."""

import json

import numpy as np
import onnxruntime
from batch import Batch, declare
from harness import gengine, write_case
from onnx import helper, numpy_helper
from peer_nodes import one_node

DOMAIN = "com.microsoft"


def session(model, level="DISABLE_ALL", saved=None):
    """A session of ONNX Runtime on one thread, which may save the model as it optimised it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    options.optimized_model_filepath = str(saved or "")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def contrib_node(op, inputs, outputs=1, domain=DOMAIN, **attributes):
    """A model of one node, and its inputs by name."""
    model, fed = one_node(op, inputs, outputs, 21, {"domain": domain, **attributes})
    if op == "MultiHeadAttention" and outputs == 4:  # ONNX Runtime cannot infer this type
        model.graph.output[3].type.tensor_type.elem_type = declare(
            "", inputs[0]
        ).type.tensor_type.elem_type
    model.opset_import.add(domain=DOMAIN, version=1)
    return model, fed


def runtime_results(op, inputs, outputs=1, **attributes):
    model, fed = contrib_node(op, inputs, outputs, **attributes)
    for port in [port for port in model.graph.input if fed[port.name].dtype.kind == "V"]:
        # ONNX Runtime cannot be fed the arrays of ml_dtypes.
        model.graph.initializer.append(numpy_helper.from_array(fed.pop(port.name), port.name))
        model.graph.input.remove(port)
    return session(model).run(None, fed)


def compiled_ops(path):
    return json.loads(gengine("inspect", path, "--json").stdout)["compiled_ops"]


class Nodes(Batch):
    def normal(self, *shape, dtype=np.float32):
        return self.random.standard_normal(shape).astype(dtype)

    def indices(self, end, *shape, dtype=np.int32):
        return self.random.integers(0, end, shape).astype(dtype)

    def expect(self, op, inputs, results, domain=DOMAIN, **attributes):
        self.add(op, inputs, results, domain=domain, **attributes)

    def like_runtime(self, op, inputs, outputs=1, **attributes):
        self.expect(op, inputs, runtime_results(op, inputs, outputs, **attributes), **attributes)

    def write_open(self, tolerance):
        """A case that knows the ranks of its inputs, and none of their dimensions."""
        inputs = [declare(*item) for item in self.inputs.items()]
        for port in inputs:
            for dimension in port.type.tensor_type.shape.dim:
                dimension.Clear()
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "open", inputs, outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
        data = [(self.inputs.values(), self.outputs.values())]
        return write_case(self.folder / "open", model, data, tolerance, tolerance)

    def check(self, opset=21, tolerance=2e-5, opens=True):
        """Also runs with dimensions that are unknown when the model loads."""
        super().check(opset, tolerance)
        if opens:
            gengine("check", self.write_open(tolerance))

    def refusal(self, op, inputs, outputs=1, **attributes):
        """What the command says of a node that must not load or run."""
        model, fed = contrib_node(op, inputs, outputs, **attributes)
        case = write_case(self.folder / "refused", model, [(fed.values(), [])])
        files = [case / f"test_data_set_0/input_{index}.npy" for index in range(len(fed))]
        flags = [f"--input={name}={file}" for name, file in zip(fed, files, strict=True)]
        return gengine("run", case / "model.onnx", *flags, status=1).stderr
