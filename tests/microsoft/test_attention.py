"""Attention, QAttention, MultiHeadAttention and RotaryEmbedding, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from contrib_nodes import runtime_results

# A batch of 2, with 3 new tokens and 2 heads of 4 elements.
WIDTH = 8


def masks(nodes, keys):
    """No mask, ends, ends and starts, one for the keys, one for all pairs, and a placeholder."""
    kept = [nodes.indices(2, *shape, keys) for shape in ((2,), (2, 3))]
    for mask in kept:
        mask[..., 0] = 1
    return [None, np.int32([keys, 2]), np.int32([keys, 2, 0, 0]), *kept, np.int32([[1], [0]])]


def projection(nodes, columns=3 * WIDTH):
    return [nodes.normal(2, 3, 6), nodes.normal(6, columns) / 2, nodes.normal(columns)]


def test_attention(nodes):
    for past, causal in itertools.product((None, 0, 4), (0, 1)):
        keys = 3 + (past or 0)
        for mask in masks(nodes, keys):
            stack = None if past is None else nodes.normal(2, 2, 2, past, 4)
            bias = nodes.normal(*nodes.pick([(2, 2), (1, 2), (2, 1)]), 3, keys)
            inputs = [
                *projection(nodes),
                mask,
                stack,
                nodes.pick([None, bias]) if stack is None else None,
            ]
            more = nodes.pick([{}, {"scale": 0.3}, {"mask_filter_value": -2.0}])
            outputs = nodes.pick([1, 2]) if past is None else 2
            nodes.like_runtime(
                "Attention", inputs, outputs, num_heads=2, unidirectional=causal, **more
            )
    inputs = [*projection(nodes, 22), np.int32([3, 3, 1, 2])]
    nodes.like_runtime("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 6])
    nodes.check()


def test_forms_of_attention_that_onnx_runtime_has_only_for_gpus(nodes):
    """Each equals a form that it has for the CPU."""
    inputs, past = projection(nodes), nodes.normal(2, 2, 2, 9, 4)
    square = nodes.indices(2, 2, 1, 9, 9) | np.eye(9, dtype=np.int32)
    plain = [*inputs, square[:, 0, 4:7, :7], past[..., :4, :]]
    y, present = runtime_results("Attention", plain, 2, num_heads=2)
    buffer = np.concatenate([present, past[..., 7:, :]], 3)
    shared = [*inputs, square, past, None, np.int32(4)]
    nodes.expect("Attention", shared, [y, buffer], num_heads=2, past_present_share_buffer=1)
    for size in (2, 4):
        angles = np.float32(np.arange(7)[:, None] / 1e4 ** (np.arange(0, size, 2) / size))
        attributes = {"num_heads": 2, "rotary_embedding_dim": size % 4}
        *turned, values = np.split(inputs[0] @ inputs[1] + inputs[2], 3, -1)
        table = [np.int64([4]), np.cos(angles), np.sin(angles)]
        turned = [runtime_results("RotaryEmbedding", [x, *table], **attributes)[0] for x in turned]
        plain = [*turned, values, None, None, None, *past[..., :4, :]]
        y, *present = runtime_results("MultiHeadAttention", plain, 3, num_heads=2)
        rotary = [*inputs, None, past[..., :4, :]]
        nodes.expect("Attention", rotary, [y, np.stack(present)], do_rotary=1, **attributes)
    nodes.check()


def test_quantised_attention(nodes):
    for dtype, columns, past in itertools.product((np.int8, np.uint8), ((), (24,)), (0, 4)):
        weights = (nodes.indices(127, 6, 24) - 63 * (dtype == np.int8)).astype(dtype)
        scales = [np.float32(0.01), np.float32(nodes.random.uniform(0.005, 0.01, columns))]
        zeros = [
            np.uint8(120),
            (nodes.indices(9, *columns) + 60 * (dtype == np.uint8)).astype(dtype),
        ]
        inputs = [nodes.values((2, 3, 6), np.uint8), weights, nodes.normal(24), *scales]
        inputs += [nodes.pick(masks(nodes, 3 + past)), *zeros]
        inputs += [nodes.normal(2, 2, 2, past, 4)] if past else []
        nodes.like_runtime(
            "QAttention", inputs, 1 + bool(past), num_heads=2, unidirectional=past // 4
        )
    nodes.check()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 1e-2)])
def test_multi_head_attention(nodes, dtype, tolerance):
    def normal(*shape):
        return nodes.normal(*shape, dtype=dtype)

    for fresh, past, causal in [(3, 0, 0), (3, 0, 1), (5, 0, 0), (5, 0, 1), (3, 4, 0), (3, 4, 1)]:
        keys = fresh + past
        plain, ends, _, by_key, by_pair, _ = masks(nodes, keys)
        sums = np.int32([keys, 2, 0, 3, 6, 0, keys, keys + 2])
        for mask in (plain, ends, by_key, by_pair, sums)[:: 1 if dtype == np.float32 else 4]:
            inputs = [normal(2, 3, 8), normal(2, fresh, 8), normal(2, fresh, 8)]
            inputs += [
                nodes.pick([None, normal(24)]),
                mask,
                nodes.pick([None, normal(1, 2, 3, keys)]),
            ]
            inputs += [normal(2, 2, past, 4), normal(2, 2, past, 4)] if past else []
            outputs = 3 if past else nodes.pick([1, 3])
            nodes.like_runtime(
                "MultiHeadAttention", inputs, outputs, num_heads=2, unidirectional=causal
            )
    wider = [normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 12), normal(28)]
    nodes.like_runtime("MultiHeadAttention", wider, num_heads=2, scale=0.2)
    split = [normal(2, 3, 8), normal(2, 2, 5, 4), normal(2, 2, 5, 4), normal(24)]
    nodes.like_runtime("MultiHeadAttention", split, num_heads=2)
    single = [normal(2, 1, 8), normal(2, 5, 8), normal(2, 5, 8)]
    nodes.like_runtime("MultiHeadAttention", single, num_heads=2, unidirectional=1)
    scored = [*(normal(2, 3, 8) for _ in range(3)), None, None, normal(2, 2, 3, 3)]
    nodes.like_runtime("MultiHeadAttention", scored, 4, num_heads=2)
    nodes.check(tolerance=tolerance)


def test_packed_operands_and_a_shared_buffer(nodes):
    """ONNX Runtime computes the plain form, since it takes packed operands only on a GPU."""
    parts, bias = nodes.normal(3, 2, 3, 8), nodes.normal(24)
    wanted = runtime_results("MultiHeadAttention", [*parts, bias], num_heads=2)
    packed = np.stack(parts.reshape(3, 2, 3, 2, 4), 3)
    nodes.expect("MultiHeadAttention", [packed, None, None, bias], wanted, num_heads=2)
    inputs = [parts[0], packed[:, :, :, 1:], None, bias]
    nodes.expect("MultiHeadAttention", inputs, wanted, num_heads=2)
    past = nodes.normal(2, 2, 2, 9, 4)
    plain = [*parts, bias, masks(nodes, 7)[3], None]
    attributes = {"num_heads": 2, "unidirectional": 1}
    y, *present = runtime_results(
        "MultiHeadAttention", [*plain, *past[..., :4, :]], 3, **attributes
    )
    buffers = np.concatenate([present, past[..., 7:, :]], 3)
    nodes.expect("MultiHeadAttention", [*plain, *past, np.int32([4])], [y, *buffers], **attributes)
    nodes.check()


def test_rotary_embedding(nodes):
    shapes = [((2, 3, 16), 0, 0), ((2, 3, 16), 2, 0), ((2, 3, 16), 2, 4), ((2, 2, 3, 8), 0, 0)]
    for (shape, heads, size), interleaved in itertools.product(shapes, (0, 1)):
        for positions in (np.int64([4]), nodes.indices(9, 2, 3, dtype=np.int64)):
            inputs = [nodes.normal(*shape), positions, *nodes.normal(2, 9, size // 2 or 4)]
            attributes = {"num_heads": heads, "rotary_embedding_dim": size}
            nodes.like_runtime("RotaryEmbedding", inputs, interleaved=interleaved, **attributes)
        inputs[1] = nodes.indices(9, 3, 2, 3, dtype=np.int64)
        attributes |= {
            "mrope_section": [0, 1, 1] if size else [2, 1, 1],
            "scale": 0.5,
            "num_heads": 2,
        }
        nodes.like_runtime("MRotaryEmbedding", inputs, mrope_layout=interleaved, **attributes)
    nodes.check()


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ({4: np.ones((2, 4), np.int32)}, "the mask has the shape [2, 4], but needs [2, 3]"),
        ({4: np.ones(3, np.int32)}, "the mask has the shape [3]"),
        ({1: np.ones((1, 3, 8), np.float32)}, "key has the shape [1, 3, 8]"),
        ({6: np.ones((2, 2, 4, 4), np.float32)}, "past keys and past values each other"),
        ({0: np.ones((2, 1, 8), np.float32), 5: np.ones((2, 2, 3, 3), np.float32)}, "reshaped"),
        ({9: np.ones((2, 1, 9), np.int32)}, "cache_indirection is not supported"),
    ],
)
def test_operands_that_do_not_fit_are_refused(nodes, operands, message):
    usual = dict(enumerate(nodes.normal(3, 2, 3, 8)))
    inputs = [(usual | operands).get(index) for index in range(10)]
    assert message in nodes.refusal("MultiHeadAttention", inputs, num_heads=2)
