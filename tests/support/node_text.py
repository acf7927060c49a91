"""Models from a few lines of nodes, and what ONNX Runtime and gengine make of them."""

import numpy as np
import onnx
import onnxruntime
from harness import gengine
from onnx import helper, numpy_helper

# Each is a cap, so a machine that lacks one runs the next.
ISAS = ["avx512", "avx2", "generic"]


def as_array(value):
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def build(text, inputs, constants, opset, is_dynamic):
    """Nodes are separated by `;` or lines, and the values whose names start with y are outputs."""
    lines = [line for line in text.replace(";", "\n").splitlines() if line.strip()]
    nodes = [onnx.parser.parse_node(line) for line in lines]
    read = {name for node in nodes for name in node.input}
    ports = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(array.dtype),
            [None] * array.ndim if is_dynamic else array.shape,
        )
        for name, array in inputs.items()
    ]
    names = [name for node in nodes for name in node.output if name.startswith("y")]
    graph = helper.make_graph(
        nodes,
        "test",
        ports,
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names],
        [numpy_helper.from_array(as_array(constants[name]), name) for name in read & {*constants}],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def run_oracle(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def save(folder, model, inputs):
    """Returns the arguments of a command that runs the model on the inputs."""
    onnx.save(model, folder / "model.onnx")
    arguments = [folder / "model.onnx"]
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
        arguments += ["-i", f"{name}={folder / name}.npy"]
    return arguments


def run_on(isa, folder, *arguments):
    """The first output."""
    gengine("run", *arguments, "--output-dir", folder / "out", env={"GENGINE_ISA": isa})
    return np.load(folder / "out" / "output_0.npy")
