"""GroupQueryAttention, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from contrib_nodes import runtime_results

OP = "GroupQueryAttention"
NAMES = (
    "query key value past_key past_value seqlens_k total cos sin positions bias sinks "
    "key_scale value_scale query_norm key_norm counts"
).split()
# The new tokens, each sequence's length with them, and the room in the past.
STEPS = {
    "prompt": (4, [4, 4], None),
    "prompt after an empty past": (4, [4], 0),
    "padded prompts in a buffer": (4, [2, 4], 9),
    "token": (1, [6, 6], 5),
    "tokens of two lengths": (1, [3, 6], 5),
    "tokens in a buffer": (1, [6, 2], 9),
    "second prompt": (3, [7], 4),
}


def operands(nodes, step, groups=2, dtype=np.float32):
    """For 4 heads of 32 elements."""
    tokens, lengths, room = STEPS[step]
    batch = len(lengths)
    named = {
        "query": nodes.normal(batch, tokens, 128, dtype=dtype),
        "seqlens_k": np.int32(lengths) - 1,
        "total": np.int32(max(lengths)),
    }
    for name in ("key", "value"):
        named[name] = nodes.normal(batch, tokens, 32 * groups, dtype=dtype)
        if room is not None:
            named[f"past_{name}"] = nodes.normal(batch, groups, room, 32, dtype=dtype)
    return named


def listed(named):
    last = max(NAMES.index(name) for name in named)
    return [named.get(name) for name in NAMES[: last + 1]]


def angles(nodes, pairs, dtype=np.float32, rows=9):
    turns = nodes.normal(rows, pairs, dtype=dtype)
    return {"cos": np.cos(turns), "sin": np.sin(turns)}


def packed(named):
    parts = [named.pop(name) for name in ("query", "key", "value")]
    return named | {"query": np.concatenate(parts, 2)}


def test_every_kind_of_step(nodes):
    for step, groups in itertools.product(STEPS, (1, 2, 4)):
        named = operands(nodes, step, groups)
        attributes = {"num_heads": 4, "kv_num_heads": groups}
        if groups > 1:
            named |= angles(nodes, 16)
            attributes |= {"do_rotary": 1, "rotary_interleaved": nodes.pick([0, 1])}
        nodes.like_runtime(OP, listed(nodes.pick([packed, dict])(named)), 3, **attributes)
    nodes.check()


@pytest.mark.parametrize(
    "step", ["padded prompts in a buffer", "tokens of two lengths", "second prompt"]
)
def test_options(nodes, step):
    tokens, lengths, _ = STEPS[step]
    batch, total = len(lengths), max(lengths)
    positions = nodes.indices(5, batch, tokens, dtype=np.int64)
    for more, attributes in [
        ({}, {"local_window_size": 2, "scale": 0.1}),
        ({}, {"softcap": 1.5, "qk_output": 2}),
        ({}, {"smooth_softmax": 1}),
        ({}, {"causal": 0}),
        ({"sinks": nodes.normal(4)}, {"local_window_size": 3}),
        ({"bias": nodes.normal(1, 4, tokens, total)}, {"softcap": 2.0, "qk_output": 1}),
        ({"bias": nodes.normal(batch, 1, tokens, total)}, {}),
        (angles(nodes, 16) | {"positions": positions}, {"do_rotary": 1}),
    ]:
        if "local_window_size" in attributes and min(lengths) < tokens:
            continue  # the results for padding mean nothing, and there ONNX Runtime's differ
        inputs = listed(operands(nodes, step) | more)
        outputs = 3 + ("qk_output" in attributes)
        nodes.like_runtime(OP, inputs, outputs, num_heads=4, kv_num_heads=2, **attributes)
    nodes.check()


def test_float16_and_a_partial_rotation(nodes):
    for step in ("prompt", "tokens in a buffer"):
        named = operands(nodes, step, dtype=np.float16) | angles(nodes, 8, np.float16)
        nodes.like_runtime(OP, listed(named), 3, num_heads=4, kv_num_heads=2, do_rotary=1)
    nodes.check(tolerance=4e-3, opens=False)


def test_norms_chunks_and_the_cache_of_another_layer(nodes):
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    named = operands(nodes, "second prompt") | angles(nodes, 16)
    norms = {"query_norm": nodes.normal(32), "key_norm": nodes.normal(32)}
    normed = {}
    for name, epsilon in (("query", 0.5), ("key", 1e-6)):
        heads = named[name].reshape(1, 3, -1, 32)
        heads = heads / np.sqrt(np.mean(heads**2, -1, keepdims=True) + epsilon)
        normed[name] = (heads * norms[f"{name}_norm"]).reshape(1, 3, -1)
    wanted = runtime_results(OP, listed(named | normed), 3, **attributes)
    nodes.expect(OP, listed(named | norms), wanted, q_norm_epsilon=0.5, **attributes)

    empty = np.zeros((1, 0, 64), np.float32)
    shared = named | {"key": empty, "value": empty, "past_key": wanted[1], "past_value": wanted[2]}
    nodes.like_runtime(OP, listed(shared), 3, **attributes)

    # The bound is the room in the buffer, and the first sequence is a new prompt.
    chunks = operands(nodes, "padded prompts in a buffer") | angles(nodes, 16)
    chunks |= {"seqlens_k": np.int32([3, 7]), "total": np.int32(9), "counts": np.int32([4, 4])}
    nodes.like_runtime(OP, listed(chunks), 3, **attributes)
    nodes.check()


def test_a_sliding_cache(nodes):
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "sliding_window_cache": 1}
    table = angles(nodes, 16, rows=20)
    for capacity, steps in ((3, [2, 1, 1, 5]), (5, [7, 1, 1, 1, 2, 6])):
        past, length = nodes.normal(2, 1, 2, capacity, 32), 0
        for tokens in steps:
            length += tokens
            fresh = [nodes.normal(1, tokens, width) for width in (128, 64, 64)]
            inputs = [*fresh, *past, np.int32([length - 1]), np.int32(length), *table.values()]
            y, *past = runtime_results(OP, inputs, 3, local_window_size=3, **attributes)
            # ONNX Runtime leaves anything in the rows that hold no token.
            stride = capacity - 2
            resident = length + min((capacity - length) // stride, 0) * stride
            cleared = np.where(np.arange(capacity)[:, None] < resident, past, np.float32(0))
            nodes.expect(OP, inputs, [y, *cleared], local_window_size=3, **attributes)
    nodes.check()


def test_what_lies_behind_a_sequence_in_its_buffer_does_not_count(nodes):
    named = operands(nodes, "tokens in a buffer")
    wanted = runtime_results(OP, listed(named), 3, num_heads=4, kv_num_heads=2)
    for name in ("past_key", "past_value"):
        named[name][0, :, 5:] = named[name][1, :, 1:] = np.nan
    nodes.expect(OP, listed(named), wanted, num_heads=4, kv_num_heads=2)
    nodes.check()


@pytest.mark.parametrize(
    ("more", "attributes", "message"),
    [
        ({"seqlens_k": np.int32([6, 0])}, {}, "seqlens_k holds 6, which is not from 0 to 5"),
        ({"seqlens_k": np.int32([7, 0]), "total": np.int32(8)}, {}, "a past of 7 tokens, not 5"),
        ({"seqlens_k": np.int32([5])}, {}, "seqlens_k"),
        ({"total": np.int32(-1)}, {}, "total_sequence_length holds -1"),
        ({}, {"kv_num_heads": 3}, "a multiple of kv_num_heads"),
        ({}, {"do_rotary": 1}, "do_rotary needs cos_cache"),
        ({}, {"k_quant_type": "PER_TENSOR"}, "with k_quant_type other than NONE"),
        ({}, {"sliding_window_cache": 1}, "a sliding cache needs a window"),
        ({}, {"sliding_window_cache": 1, "local_window_size": 6}, "room for its window"),
    ],
)
def test_what_does_not_fit_is_refused(nodes, more, attributes, message):
    inputs = listed(operands(nodes, "token") | more)
    assert message in nodes.refusal(
        OP, inputs, 3, **{"num_heads": 4, "kv_num_heads": 2} | attributes
    )
