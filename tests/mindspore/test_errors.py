"""A file that gengine cannot run is refused with the reason."""

import struct

import numpy as np
import pytest
from cases import assert_survives_damage, verdicts
from harness import assert_same, gengine, run_outputs
from mindspore_builder import (
    ALL_INTEGERS,
    BIT_PACKING,
    FSE_INFER,
    FSE_INT,
    INDEXING,
    SPARSE,
    WEIGHTS_ONLY,
    Model,
    Tensor,
    channels,
    compressed_loop,
    constant,
    encode_fse,
    encode_indices,
    encode_sparse,
    enum,
    like,
    one_node,
    pack_bits,
)

X = np.arange(24, dtype="float32")
Q = np.resize(np.int8([0, 3, 0, 0, -2]), 24)


def adding(weights):
    return one_node("AddFusion", [X, weights], quantization=WEIGHTS_ONLY)


def refusal(folder, model):
    (folder / "m.ms").write_bytes(model if isinstance(model, bytes) else model.serialize())
    return gengine("inspect", folder / "m.ms", status=1).stderr


def test_a_file_that_is_cut_short_anywhere(tmp_path):
    whole = adding(constant(Q, channels=channels(0.5))).serialize()
    for size in range(4, len(whole)):
        (tmp_path / str(size) / "test_data_set_0").mkdir(parents=True)
        (tmp_path / str(size) / "model.ms").write_bytes(whole[:size])
    found = verdicts(tmp_path)
    assert len(found) == len(whole) - 4
    assert {size: text for size, text in found.items() if "cut short" not in text} == {}


@pytest.mark.parametrize("word", [0x7F3A5ED8, 0x7F3A5ED9, 0x7F3A5EDA])
def test_an_encrypted_file(tmp_path, word):
    noise = np.random.default_rng(0).bytes(200)
    assert "is encrypted" in refusal(tmp_path, struct.pack("<I", word) + noise)


def test_the_old_schema(tmp_path):
    assert "the old schema" in refusal(tmp_path, adding(X).serialize(b"MSL1"))


def test_a_file_without_an_identifier(tmp_path):
    assert "has an old schema" in refusal(tmp_path, adding(X).serialize(None))


def test_an_obfuscated_file(tmp_path):
    assert "is obfuscated" in refusal(tmp_path, adding(X).serialize(obfuscated=True))


@pytest.mark.parametrize(
    ("fields", "method"),
    [
        ({"huffman": True}, "Huffman coding"),
        ({"compression": FSE_INFER}, "FSE_INFER"),
        ({"compression": 7}, "method 7"),
        ({"compression": -1}, "method -1"),
    ],
)
def test_compression_that_gengine_lacks(tmp_path, fields, method):
    model = adding(constant(Q, channels=channels(0.5), **fields))
    assert f"'t2' is compressed with {method}" in refusal(tmp_path, model)


FSE_DATA = encode_fse(Q, 5)
DAMAGED = {
    "packed bits cut short": (BIT_PACKING, pack_bits(Q, 4)[:-1]),
    "indices cut short": (INDEXING, encode_indices(Q, 4)[:-1]),
    "an index past the palette": (INDEXING, encode_indices(Q, 4)[:-1] + b"\xff"),
    "gaps cut short": (SPARSE, encode_sparse(Q, 4, 0, 3)[:-1]),
    "gaps past the end": (SPARSE, encode_sparse(np.tile(Q, 2), 4, 0, 3)),
    "FSE cut short": (FSE_INT, FSE_DATA[:-1]),
    "FSE without a header": (FSE_INT, FSE_DATA[:3]),
    "FSE with too few elements": (FSE_INT, encode_fse(Q[:12], 5)),
    "FSE with wrong frequencies": (FSE_INT, FSE_DATA[:8] + b"\xff" + FSE_DATA[9:]),
    "FSE with a huge table": (FSE_INT, FSE_DATA[:2] + b"\x20" + FSE_DATA[3:]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damaged_compressed_data(tmp_path, damage):
    kind, data = DAMAGED[damage]
    model = adding(like(Q, data=data, compression=kind, channels=channels(0.5, bits=4)))
    assert "'t2' has compressed data that is damaged" in refusal(tmp_path, model)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (like(X, data=bytes(92)), "'t2' has 92 bytes, and its shape needs 96"),
        (like(X, data=bytes(100)), "'t2' has 100 bytes, and its shape needs 96"),
        (like(X), "'t2' has 0 bytes, and its shape needs 96"),
        (constant(X, shape=(-1,)), "'t2' has an unknown type or an impossible shape"),
        (constant(Q), "AddFusion 'n0': the file has no scale for its input 't2'"),
        (constant(Q, channels=channels([1, 2])), "scales that fits none of its axes"),
        (constant(Q, channels=channels(np.nan)), "'t2' has a scale that is not a positive number"),
    ],
)
def test_weights_that_make_no_sense(tmp_path, weights, message):
    assert message in refusal(tmp_path, adding(weights))


@pytest.mark.parametrize("lacking", ["input", "output"])
def test_an_int8_tensor_without_a_scale(tmp_path, lacking):
    x, y = (
        like(Q, channels=None if side == lacking else channels(0.5)) for side in ("input", "output")
    )
    model = one_node("Activation", [x], enum(2), out=y, quantization=ALL_INTEGERS)
    assert f"the file has no scale for its {lacking}" in refusal(tmp_path, model)


def test_all_that_is_missing_is_listed_at_once(tmp_path):
    model = Model(X)
    callee = model.subgraph("float32")
    callee.returns(callee.node("Adam", callee.inputs))
    y = model.node("Call", [model.partial(callee, *model.inputs)], False)
    y = model.node("Custom", [model.node(250, [model.node("SkipGram", [y])])], "Blur")
    y = model.node("Softmax", [model.node("Activation", [y], enum(40))], [0, 1])
    message = refusal(tmp_path, model.returns(y))
    for missing in (
        "Adam",
        "SkipGram",
        "Primitive250",
        "Custom with the type 'Blur'",
        "Activation with the type 40",
        "Softmax with several axes",
    ):
        assert message.count(f"mindspore.{missing}") == 1


def test_a_call_of_a_subgraph_that_is_not_there(tmp_path):
    model = Model(X)
    model.jump(model.node("PartialFusion", model.inputs, 3))
    assert "no subgraph 3" in refusal(tmp_path, model)


def test_a_tensor_of_another_subgraph(tmp_path):
    model = Model(X)
    callee = model.subgraph()
    callee.returns(callee.node("Neg", model.inputs))
    model.returns(model.node("Call", [model.partial(callee)], False))
    assert "neither takes nor computes it" in refusal(tmp_path, model)


def test_a_tensor_that_is_written_twice(tmp_path):
    model, y = Model(X), Tensor()
    model.returns(*(model.node(name, model.inputs, out=y) for name in ("Neg", "Abs")))
    assert "'t1' is written twice" in refusal(tmp_path, model)


def test_weights_in_another_file(tmp_path):
    (tmp_path / "m.ms").write_bytes(adding(like(X, external=("m.msw", 7, 96))).serialize())
    (tmp_path / "m.msw").write_bytes(bytes(7) + (X * X).tobytes())
    np.save(tmp_path / "x.npy", X)
    assert_same(*run_outputs(tmp_path, tmp_path / "m.ms", "-i", tmp_path / "x.npy"), X + X * X)


@pytest.mark.parametrize(
    ("external", "message"),
    [
        (("absent.msw", 0, 96), "absent.msw"),
        (("m.msw", 1, 96), "past the end of 'm.msw', which is cut short"),
        (("m.msw", -1, 96), "past the end of 'm.msw'"),
        (("m.msw", 0, -1), "past the end of 'm.msw'"),
        (("../m.msw", 0, 96), "outside"),
        (("{folder}/m.msw", 0, 96), "outside"),
    ],
)
def test_weights_in_a_file_that_cannot_be_used(tmp_path, external, message):
    (tmp_path / "model").mkdir()
    for folder in (tmp_path, tmp_path / "model"):
        (folder / "m.msw").write_bytes(X.tobytes())
    model = adding(like(X, external=(external[0].format(folder=tmp_path), *external[1:])))
    assert message in refusal(tmp_path / "model", model)


def test_damage_to_any_byte_gives_a_result_or_a_message(tmp_path):
    whole = compressed_loop().serialize()
    assert_survives_damage(tmp_path, "model.ms", whole, X[:8].reshape(2, 4))
