"""The ops that ONNX Runtime's quantiser writes, against ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import pytest
from batch import declare
from harness import check_all_modes, gengine, write_case
from onnx import helper, numpy_helper

random = np.random.default_rng(3)
X, Y, RESULT = "x xs xz", "y ys yz", "rs rz"
NODES = [
    ("QLinearAdd", f"{X} {Y} {RESULT}", {}),
    ("QLinearMul", f"{X} {Y} {RESULT}", {}),
    ("QLinearAveragePool", f"{X} {RESULT}", {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
    ("QLinearGlobalAveragePool", f"{X} {RESULT}", {"channels_last": 0}),
    ("QLinearLeakyRelu", f"{X} {RESULT}", {"alpha": 0.3}),
    ("QLinearSigmoid", f"{X} ps rz", {}),
    ("QLinearSoftmax", f"{X} ps pz", {"opset": 13}),
    ("QLinearSoftmax", f"{X} ps pz", {"opset": 11, "axis": 2}),
    ("QLinearConcat", f"{RESULT} {X} {Y}", {"axis": 1}),
    ("QLinearWhere", f"c {X} {Y} {RESULT}", {}),
    ("QLinearConv", f"{X} k ws wz {RESULT} bias", {"channels_last": 1, "pads": [1, 0, 1, 1]}),
    ("NhwcMaxPool", "x", {"kernel_shape": [2, 2], "strides": [1, 2], "ceil_mode": 1}),
    ("QGemm", f"a xs xz w ws wz bias {RESULT}", {"transB": 1}),
    ("QGemm", "a xs xz w ws wz bias", {"alpha": 0.5}),
]


def write(folder, op, operands, attributes, dtype):
    least = np.iinfo(dtype).min

    def stored(*shape):
        return (random.integers(0, 256, shape) + least).astype(dtype)

    fed = {"x": stored(2, 3, 5, 4), "y": stored(2, 3, 5, 4), "a": stored(3, 6)}
    fed = {name: array for name, array in fed.items() if name in operands.split()}
    scales = {"xs": 0.02, "ys": 0.03, "rs": 0.05, "ps": 1 / 256, "ws": np.arange(1, 7) / 200}
    zeros = {"xz": 120, "yz": 99, "rz": 70, "pz": 0}
    constants = {
        **{name: np.float32(scale) for name, scale in scales.items()},
        **{name: dtype(zero + least) for name, zero in zeros.items()},
        "w": random.integers(-60, 60, (6, 6)).astype(np.int8),
        "k": random.integers(-60, 60, (6, 4, 2, 3)).astype(np.int8),
        "c": random.random((3, 1, 4)) < 0.5,
        "wz": np.zeros(6, np.int8),
        "bias": random.integers(-900, 900, 6).astype(np.int32),
    }
    graph = helper.make_graph(
        [helper.make_node(op, operands.split(), ["r"], domain="com.microsoft", **attributes)],
        op,
        [declare(*item) for item in fed.items()],
        [helper.make_empty_tensor_value_info("r")],
        [
            numpy_helper.from_array(np.asarray(constants[name]), name)
            for name in operands.split()
            if name in constants
        ],
    )
    imports = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=8)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, fed)
    step = 1e-5 if wanted[0].dtype == np.float32 else 1  # the peer rounds more than once
    return write_case(folder, model, [(fed.values(), wanted)], 0, step)


@pytest.mark.parametrize(("op", "operands", "attributes"), NODES, ids=[node[0] for node in NODES])
def test_an_op_agrees_with_onnx_runtime(tmp_path, op, operands, attributes):
    for dtype in (np.uint8, np.int8):
        write(tmp_path / dtype.__name__, op, operands, attributes, dtype)
    check_all_modes(tmp_path)


def test_they_reach_the_integer_kernels(tmp_path):
    kernels = {"QLinearAdd": "Add", "QGemm": "MatMul", "QLinearConv": "Conv"}
    for op, name in (kernels | {"NhwcMaxPool": "MaxPool"}).items():
        node, kernel = next(node for node in NODES if node[0] == op), f"cpu.Integer{name}"
        model = write(tmp_path / kernel, *node, np.uint8) / "model.onnx"
        assert kernel in json.loads(gengine("inspect", model, "--json").stdout)["compiled_ops"]
