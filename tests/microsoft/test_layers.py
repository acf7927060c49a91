"""Activations, fused layers and normalisations, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from contrib_nodes import runtime_results

PRECISIONS = pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 4e-3)]
)


@PRECISIONS
def test_gelus(nodes, dtype, tolerance):
    x, bias = 3 * nodes.normal(2, 3, 10, dtype=dtype), nodes.normal(10, dtype=dtype)
    for op, inputs in (("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x, bias])):
        nodes.like_runtime(op, inputs)
    nodes.like_runtime("FastGelu", [x])
    for attributes in ({}, {"alpha": 1.0}, {"alpha": -0.5}):
        nodes.like_runtime("QuickGelu", [x], **attributes)
    # ONNX Runtime has these only for GPUs.
    left, right = np.split(x + bias, 2, -1)
    nodes.expect("BiasSplitGelu", [x, bias], left * runtime_results("Gelu", [right])[0])
    weights = nodes.normal(10, 10, dtype=dtype) / 8
    wanted = runtime_results("FastGelu", [x @ weights, bias])
    nodes.expect("GemmFastGelu", [x, weights, bias], wanted)
    nodes.expect("BiasAdd", [x, bias, x], x + bias + x)
    nodes.check(tolerance=tolerance)


def test_transposed_products(nodes):
    def operand(rows, columns, swaps, rotates):
        x = nodes.normal(2, 3, *((columns, rows) if swaps else (rows, columns)))
        return np.moveaxis(x, 2, 0).copy() if rotates else x

    for flags in itertools.product((0, 1), repeat=4):
        attributes = dict(
            zip(("transA", "transBatchA", "transB", "transBatchB"), flags, strict=True)
        )
        inputs = [operand(4, 5, *flags[:2]), operand(5, 6, *flags[2:])]
        nodes.like_runtime("FusedMatMul", inputs, alpha=nodes.pick([1.0, -0.3]), **attributes)
    nodes.like_runtime("FusedMatMul", [nodes.normal(5), nodes.normal(6, 5)], transA=1, transB=1)
    nodes.like_runtime("TransposeMatMul", [nodes.normal(2, 5, 4), nodes.normal(5, 3)], transA=1)
    nodes.check()


def test_layers_with_activations(nodes):
    plain = {name: {} for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")}
    alphas = {name: {"activation_alpha": 0.3} for name in ("Elu", "LeakyRelu", "ThresholdedRelu")}
    pairs = {
        "HardSigmoid": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "Selu": {"activation_alpha": 0.3, "activation_gamma": 1.4},
    }
    for name, more in (plain | alphas | pairs).items():
        inputs = [nodes.normal(3, 5), nodes.normal(4, 5), nodes.normal(4)]
        nodes.like_runtime("FusedGemm", inputs, activation=name, transB=1, beta=0.5, **more)
    lists = {
        "Relu": [],
        "Tanh": [],
        "LeakyRelu": [0.2],
        "Clip": [-1.0, 2],
        "HardSigmoid": [0.3, 0.6],
    }
    for name, parameters in lists.items():
        inputs = [nodes.normal(2, 4, 5, 6), nodes.normal(6, 2, 3, 3), nodes.normal(6)]
        inputs += nodes.pick([[], [nodes.normal(2, 6, 5, 3)]])
        window = {"group": 2, "pads": [1] * 4, "strides": [1, 2], "auto_pad": "NOTSET"}
        more = {"activation_params": np.float32(parameters)} if parameters else {}
        nodes.like_runtime("FusedConv", inputs, activation=name, **window, **more)
    nodes.like_runtime("FusedConv", [nodes.normal(1, 2, 7), nodes.normal(3, 2, 2)])
    first = [nodes.normal(2, 4, 5, 6), nodes.normal(3, 4, 3, 2)]
    first += runtime_results("Conv", first, domain="", strides=[2, 1])
    *last, wanted = (np.moveaxis(array, 1, 3).copy() for array in first)
    nodes.expect("NhwcConv", last, wanted, strides=[2, 1])
    nodes.check()
    inputs = [nodes.normal(3, 5), nodes.normal(5, 4)]
    assert "'Cos' is not supported" in nodes.refusal("FusedGemm", inputs, activation="Cos")


@PRECISIONS
def test_normalisations_of_sums(nodes, dtype, tolerance):
    def normal(*shape):
        return nodes.normal(*shape, dtype=dtype)

    for shape, count in itertools.product([(2, 3, 8), (1, 3, 8), (3, 8)], (1, 2, 3)):
        inputs = [normal(2, 3, 8), normal(*shape), *(normal(8) for _ in range(count))]
        nodes.like_runtime("SkipLayerNormalization", inputs, 4)
        nodes.like_runtime("SkipSimplifiedLayerNormalization", inputs[:4], 4, epsilon=0.1)
    for axis in (-1, 1, -3):
        inputs = [normal(2, 3, 8), normal(*(2, 3, 8)[axis:])]
        nodes.like_runtime("SimplifiedLayerNormalization", inputs, 2, domain="", axis=axis)
    nodes.check(opset=14, tolerance=tolerance)


def test_embeddings(nodes):
    ids, segments = nodes.indices(9, 2, 5), nodes.indices(2, 2, 5)
    mask = np.int32([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]])
    shapes = [(9, 8), (7, 8), (2, 8), (8,), (8,)]
    tables = [nodes.normal(*shape) for shape in shapes]
    for places in (None, nodes.indices(7, 1, 5), nodes.indices(7, 2, 5)):
        inputs = [ids, segments, *tables, mask, places]
        nodes.like_runtime("EmbedLayerNormalization", inputs, 3, epsilon=1e-3)
    inputs = [ids, None, *tables[:2], None, *tables[3:]]
    nodes.like_runtime("EmbedLayerNormalization", inputs, 2, epsilon=1e-12)
    for dtype in (np.int8, np.uint8):
        tables = [nodes.values(shape, dtype) for shape in shapes]
        parameters = [*np.float32([0.01, 0.02, 0.03, 0.005, 0.004]), *nodes.values(5, dtype)]
        inputs = [ids, segments, *tables, mask, *parameters]
        nodes.like_runtime("QEmbedLayerNormalization", inputs, 2, epsilon=1e-5)
    nodes.check()


def test_group_normalisations(nodes):
    """ONNX Runtime has them only for GPUs."""
    x, gamma, beta, bias = nodes.normal(2, 3, 4, 6), *nodes.normal(3, 6)

    def normalise(x):
        groups = x.reshape(2, 12, 3, 2)
        centred = groups - groups.mean((1, 3), keepdims=True)
        scaled = centred / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
        return scaled.reshape(x.shape) * gamma + beta

    y = normalise(x)
    nodes.expect("GroupNorm", [x, gamma, beta], y / (1 + np.exp(-y)), groups=3, activation=1)
    first = [np.moveaxis(x, 3, 1).copy(), gamma, beta]
    wanted = np.moveaxis(y, 3, 1).copy()
    nodes.expect("GroupNorm", first, wanted, groups=3, activation=0, channels_last=0)
    for skip in (nodes.normal(2, 6), nodes.normal(2, 1, 1, 6)):
        total = x + skip.reshape(2, 1, 1, 6) + bias
        inputs = [x, gamma, beta, skip, bias]
        nodes.expect("SkipGroupNorm", inputs, [normalise(total), total], groups=3, activation=0)
    nodes.check()


def test_distances_and_inverses(nodes):
    for dtype, metric in itertools.product((np.float32, np.float64), ("sqeuclidean", "euclidean")):
        inputs = [nodes.normal(4, 5, dtype=dtype), nodes.normal(7, 5, dtype=dtype)]
        nodes.like_runtime("CDist", inputs, metric=metric)
        # The zeros on the diagonal make it pivot.
        square = (nodes.normal(2, 5, 5) + 6 * np.roll(np.eye(5), 1, 0)) * (1 - np.eye(5))
        nodes.like_runtime("Inverse", [square.astype(dtype)])
    nodes.check()
    assert "not that of square matrices" in nodes.refusal("Inverse", [nodes.normal(2, 3)])


def test_ops_that_onnx_has_adopted(nodes):
    image, grid = nodes.normal(1, 2, 4, 5), nodes.normal(1, 3, 3, 2)
    nodes.like_runtime("GridSample", [image, grid], mode="bilinear", padding_mode="border")
    nodes.like_runtime("Trilu", [image, np.int64(1)], upper=0)
    inputs = [nodes.normal(2, 4, 5), nodes.normal(4, 1, 3), nodes.normal(4), nodes.normal(2, 4, 2)]
    nodes.like_runtime("CausalConvWithState", inputs, 2, activation="silu", ndim=1, state_window=0)
    gates = nodes.random.random((2, 2, 3, 2), np.float32)
    inputs = [*nodes.normal(3, 2, 3, 8) / 2, nodes.normal(2, 2, 4, 4), -gates[0], gates[1]]
    nodes.like_runtime("LinearAttention", inputs, 2, q_num_heads=2, kv_num_heads=2)
    nodes.check()
    complaint = nodes.refusal(
        "LinearAttention", inputs, 2, q_num_heads=2, kv_num_heads=2, state_window=2
    )
    assert "LinearAttention with state_window other than 0" in complaint


def test_gates(nodes):
    x, y = nodes.normal(2, 2, 3, 8)
    for activation in ("silu", "sigmoid"):
        nodes.like_runtime("GatedRMSNorm", [x, nodes.normal(4), y], activation=activation)
    nodes.like_runtime("GatedAdd", [x, y, nodes.normal(2, 3, 1)])
    weights = nodes.normal(8, 1)
    nodes.expect("GatedAdd", [x, y, x, weights], x + y / (1 + np.exp(-x @ weights)))
    nodes.like_runtime("LinearAttentionGate", [x, *nodes.normal(2, 8), y], 2)
    nodes.check()
