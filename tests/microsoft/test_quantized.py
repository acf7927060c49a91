"""The ops with quantised weights, against ONNX Runtime."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from contrib_nodes import runtime_results


def stored(nodes, dtype, *shape):
    """Of 7 bits, since ONNX Runtime's sums of pairs saturate on CPUs without VNNI."""
    return (nodes.indices(127, *shape) - 63 * (dtype == np.int8)).astype(dtype)


def scales(nodes, *shape, dtype=np.float32):
    return np.asarray(nodes.random.uniform(0.002, 0.01, shape), dtype)


def test_dynamic_products(nodes):
    for dtype, columns in itertools.product((np.int8, np.uint8), ((), (1,), (20,))):
        b, scale = stored(nodes, dtype, 33, 20), scales(nodes, *columns)
        for extra in ([], [stored(nodes, dtype, *columns), nodes.normal(20)]):
            nodes.like_runtime("DynamicQuantizeMatMul", [nodes.normal(2, 3, 33), b, scale, *extra])
            a = [nodes.values((2, 3, 33), np.uint8), b, scales(nodes), scale, np.uint8(100)]
            nodes.like_runtime("MatMulIntegerToFloat", [*a, *extra])
    a, b = stored(nodes, np.int8, 2, 3, 5), stored(nodes, np.int8, 2, 5, 4)
    nodes.like_runtime("MatMulIntegerToFloat", [a, b, scales(nodes), scales(nodes, 2, 1, 4)])
    nodes.check()


def nbits_operands(nodes, bits, depth, block, zeros=None, dtype=np.float32):
    """Returns them with the attributes, for 11 columns."""
    blocks = -(-depth // block)
    inputs = [
        nodes.normal(*nodes.pick([(1,), (2, 3), (17,)]), depth, dtype=dtype),
        nodes.values((11, blocks, block * bits // 8), np.uint8),
        scales(nodes, *nodes.pick([(11, blocks), (11 * blocks,)]), dtype=dtype),
        {
            None: None,
            "packed": nodes.values((11, -(-blocks * bits // 8)), np.uint8),
            "float": nodes.random.uniform(0, 2**bits, (11, blocks)).astype(dtype),
        }[zeros],
    ]
    return inputs, {"K": depth, "N": 11, "bits": bits, "block_size": block}


def unpack(packed, bits):
    return (packed[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(len(packed), -1)


def nbits_in_numpy(a, b, scale, zeros, groups, bits):
    """For the forms that ONNX Runtime has no CPU kernel for. The zero points are unpacked."""
    weights = unpack(b, bits)[:, : len(groups)] - zeros[:, groups]
    weights = weights * scale.reshape(11, -1)[:, groups]
    return (a @ weights.T).astype(a.dtype)


def test_products_with_few_bits(nodes):
    sizes = [(64, 16), (75, 32), (20, 128), (150, 16)]
    for bits, (depth, block), zeros in itertools.product((2, 4, 8), sizes, (None, "packed")):
        inputs, attributes = nbits_operands(nodes, bits, depth, block, zeros)
        bias = nodes.pick([None, nodes.normal(11)])
        nodes.like_runtime("MatMulNBits", [*inputs, None, bias], **attributes)
    for depth, block in sizes:
        inputs, attributes = nbits_operands(nodes, 4, depth, block, "float")
        nodes.like_runtime("MatMulNBits", inputs, **attributes)
    for zeros in (None, "float"):
        inputs, attributes = nbits_operands(nodes, 4, 96, 32, zeros)
        nodes.like_runtime("MatMulNBits", [*inputs, nodes.indices(3, 96)], **attributes)
    # With g_idx, ONNX Runtime's CPU kernel takes packed zero points for 8.
    (a, b, scale, zeros), attributes = nbits_operands(nodes, 4, 96, 32, "packed")
    groups = nodes.indices(3, 96)
    wanted = nbits_in_numpy(a, b, scale, unpack(zeros, 4), groups, 4)
    nodes.expect("MatMulNBits", [a, b, scale, zeros, groups], wanted, **attributes)
    for bits in (2, 8):
        inputs, attributes = nbits_operands(nodes, bits, 75, 16, "float")
        groups = nodes.indices(5, 80)
        wanted = nbits_in_numpy(*inputs, groups[:75], bits)
        nodes.expect("MatMulNBits", [*inputs, groups], wanted, **attributes)
    nodes.check()


def test_products_with_few_bits_in_float16(nodes):
    for zeros in (None, "packed", "float"):
        inputs, attributes = nbits_operands(nodes, 4, 64, 32, zeros, np.float16)
        bias = nodes.normal(11, dtype=np.float16)
        nodes.like_runtime("MatMulNBits", [*inputs, None, bias], **attributes)
    nodes.check(tolerance=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 3}, "bits must be 2, 4 or 8"),
        ({"block_size": 24}, "a power of 2"),
        ({"N": 12}, "the size of B must be 384, but is 352"),
        ({"K": 60}, "A has the shape"),
        ({"weight_prepacked": 1}, "prepacked"),
        ({}, "g_idx holds 2, which is not from 0 to 1"),
    ],
)
def test_a_product_that_does_not_fit_its_weights_is_refused(nodes, change, message):
    inputs, attributes = nbits_operands(nodes, 4, 64, 32)
    groups = np.full(64, 2, np.int32)
    assert message in nodes.refusal("MatMulNBits", [*inputs, groups], **attributes | change)


def test_products_with_four_bit_floats(nodes):
    for kind, (depth, columns) in itertools.product((0, 1), [(32, 8), (9, 7)]):
        count = depth * columns
        weights = [nodes.values(-(-count // 2), np.uint8), 99 * scales(nodes, -(-count // 16))]
        attributes = {"K": depth, "N": columns, "block_size": 16, "quant_type": kind}
        nodes.like_runtime("MatMulBnb4", [nodes.normal(2, 3, depth), *weights], **attributes)
    # ONNX Runtime's CPU kernel gives garbage for transB=0.
    [decoded] = runtime_results("MatMulBnb4", [np.eye(9, dtype=np.float32), *weights], **attributes)
    a = nodes.normal(3, 7)
    nodes.expect("MatMulBnb4", [a, *weights], a @ decoded.T, transB=0, **attributes)
    nodes.check()


def test_gathering_from_blocks(nodes):
    op = "GatherBlockQuantized"
    for dtype, gathered, blocked in itertools.product(
        (ml_dtypes.int4, ml_dtypes.uint4), (0, 1, -1), (1, 2)
    ):
        shape = [3, 20, 35]
        data = nodes.indices(16, *shape).astype(dtype)
        shape[blocked] = -(-shape[blocked] // 16)
        zeros = nodes.pick([None, nodes.indices(16, *shape).astype(dtype)])
        rows = nodes.indices(6, *nodes.pick([(), (2, 3)]), dtype=nodes.pick([np.int32, np.int64]))
        inputs = [data, rows - 3, scales(nodes, *shape), zeros]
        nodes.like_runtime(op, inputs, gather_axis=gathered, quantize_axis=blocked, block_size=16)
    for bits, has_zeros in itertools.product((2, 4, 8), (False, True)):
        zeros = nodes.values((5, -(-3 * bits // 8)), np.uint8) if has_zeros else None
        table = nodes.values((5, 12 * bits), np.uint8)
        inputs = [table, np.int64([[4, -1, 0, 5, -6]]), scales(nodes, 5, 3), zeros]
        nodes.like_runtime(op, inputs, bits=bits, block_size=32)
    floats = nodes.normal(5, 32, dtype=ml_dtypes.float8_e4m3fn)
    nodes.like_runtime(op, [floats, np.int64([3]), scales(nodes, 5, 2)], block_size=16)
    halves = [table, np.int64([3]), np.full((5, 3), 0.25, np.float16)]
    nodes.like_runtime(op, halves, bits=8, block_size=32)
    nodes.check()
    assert "scales has the shape [5, 3], but needs [5, 6]" in nodes.refusal(
        op, halves, block_size=32
    )


def test_conversions(nodes):
    x = nodes.normal(2, 3, 4)
    for dtype, shape in itertools.product((np.uint8, np.int16, np.uint16), ((), (4,))):
        parameters = [scales(nodes, *shape), nodes.indices(99, *shape, dtype=dtype)]
        nodes.like_runtime("QuantizeLinear", [x, *parameters], axis=2)
        nodes.like_runtime("DequantizeLinear", [nodes.values(x.shape, dtype), *parameters], axis=-1)
    nodes.like_runtime("QuantizeLinear", [x, scales(nodes)])
    nibbles = nodes.indices(16, 2, 3).astype(ml_dtypes.int4)
    nodes.like_runtime("DequantizeLinear", [nibbles, scales(nodes, 3), nibbles[0]])
    # ONNX Runtime defines this op, and has no kernel for it.
    y = nodes.values((2, 3, 5), np.uint8)
    mean = np.rint((y.mean((0, 2)) - 9) / 2 + 20).astype(np.uint8)
    inputs = [y, np.float32(1), np.uint8(9), np.float32(2), np.uint8(20)]
    nodes.expect("QLinearReduceMean", inputs, mean, axes=[0, 2], keepdims=0)
    nodes.check()


def lstm_operands(nodes, dtype, directions, batch, per_column, is_full):
    def weights(depth):
        shape = (directions, 24)[: 1 + per_column]
        zeros = np.full(shape, 60 * (dtype == np.uint8), dtype)
        return stored(nodes, dtype, directions, depth, 24), [scales(nodes, *shape), zeros]

    (w, w_parameters), (r, r_parameters) = weights(9), weights(6)
    states = [nodes.normal(directions, batch, 6) for _ in range(2)]
    rest = [np.int32([3, 0, 4][:batch]), *states, nodes.normal(directions, 18)]
    optional = [nodes.normal(directions, 48), *(rest if is_full else [None] * 4)]
    return [nodes.normal(5, batch, 9), w, r, *optional, *w_parameters, *r_parameters]


def test_lstm(nodes):
    ways = ("forward", "reverse", "bidirectional")
    for way, batch, is_full in itertools.product(ways, (1, 3), (False, True)):
        dtype, per_column = nodes.pick([np.int8, np.uint8]), nodes.pick([False, True])
        inputs = lstm_operands(nodes, dtype, 1 + (way == ways[2]), batch, per_column, is_full)
        more = nodes.pick([{}, {}, {"clip": 0.7}, {"input_forget": 1}])
        nodes.like_runtime("DynamicQuantizeLSTM", inputs, 3, direction=way, hidden_size=6, **more)
    nodes.check()


def test_an_lstm_with_other_activations_rounds_only_its_weights(nodes):
    attributes = {"activations": ["HardSigmoid", "Relu", "Tanh"], "hidden_size": 6}
    attributes |= {"activation_alpha": [0.3], "activation_beta": [0.4]}
    for per_column in (False, True):
        inputs = lstm_operands(nodes, np.uint8, 1, 2, per_column, False)
        weights = [
            (inputs[matrix].transpose(0, 2, 1) - np.float32(60)) * inputs[scale].reshape(1, -1, 1)
            for matrix, scale in ((1, 8), (2, 10))
        ]
        plain = [inputs[0], *weights, inputs[3]]
        wanted = runtime_results("LSTM", plain, 3, domain="", **attributes)
        nodes.expect("DynamicQuantizeLSTM", inputs, wanted, **attributes)
    nodes.check()
