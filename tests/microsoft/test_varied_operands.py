"""Each op with each of its sizes, attributes and integers changed in turn gives a result or an
error, and never crashes."""

import numpy as np
from cases import verdicts
from contrib_nodes import contrib_node
from onnx import numpy_helper


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def ints(*shape):
    return ones(*shape, dtype=np.int32)


def bytes_(*shape):
    return ones(*shape, dtype=np.uint8)


TOKENS, CACHE, TABLE = ones(1, 2, 8), ones(1, 1, 3, 4), ones(5, 2)
GROUPED = [TOKENS, ones(1, 2, 4), ones(1, 2, 4), CACHE, CACHE, np.int32([3]), np.int32(4)]
HEADS = {"num_heads": 2, "kv_num_heads": 1, "local_window_size": 2}
NODES = [
    (
        "Attention",
        [TOKENS, ones(8, 12), ones(12), ints(1, 1, 5, 5), ones(2, 1, 2, 3, 2)],
        2,
        {"num_heads": 2, "do_rotary": 1},
    ),
    (
        "MultiHeadAttention",
        [TOKENS, TOKENS, TOKENS, ones(24), ints(2), None, *ones(2, 1, 2, 3, 4), ints(1)],
        3,
        {"num_heads": 2, "unidirectional": 1},
    ),
    (
        "GroupQueryAttention",
        [*GROUPED, TABLE, TABLE, None, None, ones(2)],
        3,
        HEADS | {"do_rotary": 1},
    ),
    (
        "GroupQueryAttention",
        [*GROUPED, *[None] * 9, ints(1)],
        3,
        HEADS | {"sliding_window_cache": 1},
    ),
    ("RotaryEmbedding", [TOKENS, np.int64([1]), TABLE, TABLE], 1, {"rotary_embedding_dim": 0}),
    (
        "MRotaryEmbedding",
        [TOKENS, ones(3, 1, 2, dtype=np.int64), TABLE, TABLE],
        1,
        {"mrope_section": [1, 1, 0]},
    ),
    (
        "EmbedLayerNormalization",
        [ints(1, 2), None, TABLE, TABLE, None, ones(2), ones(2), ints(1, 2)],
        2,
        {},
    ),
    ("SimplifiedLayerNormalization", [TOKENS, ones(8)], 2, {"domain": "", "axis": 2}),
    ("FusedMatMul", [TOKENS, TOKENS], 1, {"transA": 1, "transBatchB": 0}),
    (
        "MatMulNBits",
        [TOKENS, bytes_(3, 1, 8), ones(3), bytes_(3), 0 * ints(8), ones(3)],
        1,
        {"K": 8, "N": 3, "bits": 4, "block_size": 16},
    ),
    (
        "MatMulBnb4",
        [TOKENS, bytes_(12), ones(2)],
        1,
        {"K": 8, "N": 3, "quant_type": 1, "block_size": 16},
    ),
    (
        "GatherBlockQuantized",
        [bytes_(2, 16), ints(2), ones(2, 2), bytes_(2, 1)],
        1,
        {"bits": 4, "block_size": 16, "gather_axis": 0, "quantize_axis": 1},
    ),
    (
        "DynamicQuantizeLSTM",
        [
            ones(2, 1, 3),
            bytes_(1, 3, 8),
            bytes_(1, 2, 8),
            ones(1, 16),
            ints(1),
            *ones(2, 1, 1, 2),
            ones(1, 6),
            ones(1),
            bytes_(1),
            ones(1, 8),
            bytes_(1, 8),
        ],
        3,
        {"hidden_size": 2},
    ),
    ("Inverse", [ones(2, 2)], 1, {}),
]


def changed_arrays(array):
    yield from (None, array[None])
    for axis, size in enumerate(array.shape):
        for other in (0, size + 1):
            yield np.resize(array, (*array.shape[:axis], other, *array.shape[axis + 1 :]))
    if array.ndim:
        yield array[0]
    if array.dtype.kind == "i":
        yield from (np.full_like(array, value) for value in (-2, 0, 7, 2**31 - 1))


def variants(inputs, attributes):
    yield inputs, attributes
    for index, array in enumerate(inputs):
        for other in () if array is None else changed_arrays(np.asarray(array)):
            yield [*inputs[:index], other, *inputs[index + 1 :]], attributes
    for name, value in attributes.items():
        for other in () if name == "domain" else (-1, 0, 3, 2**31 - 1, 2**63 - 1):
            yield (
                inputs,
                attributes | {name: other if isinstance(value, int) else [other, *value[1:]]},
            )


def test_a_changed_node_runs_or_is_refused(tmp_path):
    for number, (op, usual, outputs, stated) in enumerate(NODES):
        for index, (inputs, attributes) in enumerate(variants(usual, stated)):
            model, fed = contrib_node(op, inputs, outputs, **attributes)
            del model.graph.input[:]
            model.graph.initializer.extend(numpy_helper.from_array(fed[key], key) for key in fed)
            (tmp_path / f"{number}.{index}/test_data_set_0").mkdir(parents=True)
            (tmp_path / f"{number}.{index}/model.onnx").write_bytes(model.SerializeToString())
    found = verdicts(tmp_path, "--no-optimize", "--max-memory", "100M")
    # There are no expected outputs, so a model that ran fails for that.
    ran = {name for name, failure in found.items() if "output_K files" in failure}
    assert {f"{number}.0" for number in range(len(NODES))} <= ran
    assert len(ran) < len(found) / 2
    verdicts(tmp_path, "--max-memory", "100M")
