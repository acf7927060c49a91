"""Shapes, odd files, long and hostile text, and the errors of text.Encode and text.Decode."""

import itertools
import json
import random

import numpy as np
import pytest
import tokenizers
from harness import gengine, run_outputs, write_case
from onnx import TensorProto
from tokenizer_cases import (
    added,
    byte_level_bpe,
    character_bpe,
    check_with_and_without_shortcuts,
    gpt2_merges,
    graph,
    numbered,
    part,
    sequence,
    tokenizer,
    unigram,
    wordpiece,
    write_tokenizer_case,
)

WORDS = tokenizer(
    part("WordLevel", vocab={"<pad>": 0, "a": 1, "b": 2, "?": 3}, unk_token="?"),
    pre_tokenizer=part("WhitespaceSplit"),
)
BYTES = part("ByteLevel", add_prefix_space=False)
DECODE = """{gengine: 1, inputs: {ids: %s}, outputs: text,
    nodes: [{op: text.Decode, tokenizer: tokenizer.json, in: ids, out: text}]}"""


def save(folder, file, model=None):
    data = file if isinstance(file, bytes) else json.dumps(file).encode()
    (folder / "tokenizer.json").write_bytes(data)
    (folder / "model.yaml").write_text(model or graph())
    return folder / "model.yaml"


def test_ids_have_one_more_axis_than_the_text(tmp_path):
    def data_set(text, ids, back):
        ids = np.array(ids, np.int64)
        return [np.array(text, object)], [ids, np.sign(ids), 0 * ids, np.array(back, object)]

    data_sets = [
        data_set("b c", [2, 3], "b ?"),
        data_set([["a"], ["a b"]], [[[1, 0]], [[1, 2]]], [["a <pad>"], ["a b"]]),
        data_set([], np.zeros((0, 0)), []),
    ]
    write_case(tmp_path, graph(), data_sets)
    save(tmp_path, WORDS)
    check_with_and_without_shortcuts(tmp_path)


def test_a_file_from_windows_reads_the_same_and_travels_with_convert(tmp_path):
    model = save(tmp_path, json.dumps(WORDS, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    gengine("convert", model, "-o", tmp_path / "whole.yaml")
    (tmp_path / "tokenizer.json").unlink()
    assert run_outputs(tmp_path, tmp_path / "whole.yaml", "-i", "b a")[0].tolist() == [2, 1]


def test_any_ids_decode_as_in_the_package(tmp_path):
    """They cut characters in two, and some are beyond the vocabulary."""
    fallback = sequence("decoders", part("ByteFallback"), part("Fuse"))
    files = [
        tokenizer(byte_level_bpe(), pre_tokenizer=BYTES),
        tokenizer(character_bpe(), decoder=fallback),
        tokenizer(part("WordLevel", vocab=byte_level_bpe()["vocab"], unk_token="a"), decoder=BYTES),
    ]
    for number, file in enumerate(files):
        peer = tokenizers.Tokenizer.from_str(json.dumps(file)).compile()
        first = peer.token_to_id("<0x70>") or 90
        ids = np.random.default_rng(0).integers(first, first + 170, (500, 6), np.int32)
        data_sets = [([ids], [np.array([peer.decode(row) for row in ids.tolist()], object)])]
        data_sets.append(([np.int32(40)], [np.array(peer.decode([40]), object)]))
        save(write_case(tmp_path / str(number), "", data_sets), file, DECODE % "int32")
    check_with_and_without_shortcuts(*tmp_path.iterdir())


def test_long_runs_of_one_thing(tmp_path):
    """Anything quadratic would take minutes here."""
    texts = [
        piece * (200_000 // len(piece.encode())) for piece in ("l", " ", "\u0301\u0323", "\n ")
    ]
    parts = {"normalizer": part("NFC"), "pre_tokenizer": part("Metaspace", replacement="▁")}
    files = [
        tokenizer(byte_level_bpe(), pre_tokenizer=BYTES),
        tokenizer(unigram(), **parts),
        tokenizer(wordpiece(max_input_chars_per_word=None), **parts),
    ]
    cases = [write_tokenizer_case(tmp_path / str(i), f, texts, False) for i, f in enumerate(files)]
    gengine("check", *cases)


def test_byte_level_words_are_cut_as_in_the_package_in_any_surroundings(tmp_path):
    """Any two of these bytes merge, in a random order, so a cut that is wrong or missing shows."""
    draw, letters = random.Random(0), "    \n\t\v\r''stlrZ@[`{09./:\0\x1c\x7f\xa0é٣"
    spelled = sorted(set("ĠĊĉċč'stlrZ@[`{09./:ĀĜġÂłÃ©Ù£"))
    merges = list(itertools.product(spelled, repeat=2))
    draw.shuffle(merges)
    merges += [(a + b, c) for a, b in merges[:150] for c in spelled]
    vocab = numbered([*gpt2_merges()[0], *map("".join, merges)])
    model = part("BPE", vocab=vocab, merges=merges)
    tokens = [added("st", normalized=True, single_word=True), added("9.", lstrip=True)]
    digits = [part("Digits", individual_digits=flag) for flag in (False, True)]
    files = [
        tokenizer(model, pre_tokenizer=BYTES),
        tokenizer(model, pre_tokenizer=BYTES, added_tokens=tokens),
        *(tokenizer(model, pre_tokenizer=sequence("pretokenizers", d, BYTES)) for d in digits),
    ]
    texts = ["".join(draw.choices(letters, k=draw.randrange(140))) for _ in range(300)]
    texts += ["".join(draw.choices("stl", k=count)) for count in range(28, 38)]
    for i, file in enumerate(files):
        write_tokenizer_case(tmp_path / str(i), file, [texts, "".join(texts)], False)
    check_with_and_without_shortcuts(*tmp_path.iterdir())


def test_a_cache_that_fills_up_and_is_emptied_changes_nothing(tmp_path):
    def numbers(first, count):
        return " ".join(map(str, range(first, first + count)))

    file = tokenizer(wordpiece(), pre_tokenizer=part("WhitespaceSplit"))
    batches = [numbers(0, 280_000), numbers(270_000, 20_000), numbers(280_000, 20_000)]
    gengine("check", write_tokenizer_case(tmp_path, file, batches, False), "--threads", 2)


@pytest.mark.parametrize(
    "bad", [b"\x80", b"\xc3", b"\xc0\xaf", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
)
def test_invalid_utf8_is_an_error_that_names_the_first_such_text(tmp_path, bad):
    model = save(tmp_path, WORDS)
    for texts in ([b"a", bad, bad], [b"", b"a " * 20_007 + bad + b" a b" * 9, bad]):
        tensor = TensorProto(data_type=TensorProto.STRING, dims=[3], string_data=texts)
        (tmp_path / "texts.pb").write_bytes(tensor.SerializeToString())
        done = gengine("run", model, "--input-file", tmp_path / "texts.pb", status=1)
        assert "text 1: it is not valid UTF-8" in done.stderr


def test_one_message_names_all_that_is_lacking(tmp_path):
    parts = {"normalizer": part("Shout"), "pre_tokenizer": part("UnicodeScripts")}
    file = tokenizer(character_bpe(dropout=0.1), post_processor=part("Wrap"), **parts)
    message = gengine("run", save(tmp_path, file), "-i", "a", status=1).stderr
    for name in ("normalizer 'Shout'", "'UnicodeScripts'", "'dropout'", "post_processor 'Wrap'"):
        assert name in message


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (b'{\n"model": }', "line 2"),
        (b"[]", "no 'model' with a 'vocab'"),
        ({"model": part("Guess", vocab={})}, "the model 'Guess'"),
        ({"decoder": part("Guess")}, "the decoder 'Guess'"),
        ({"model": {"vocab": {"a": -1}}}, "'vocab' must be a whole number"),
        ({"model": {"vocab": {"a": 1, "b": 1}}}, "two tokens have the id 1"),
        ({"model": {"vocab": {"a": 2_000_000_000}}}, "ids up to 2000000000"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a a"]}}, "merge 0, of 'a' and 'a'"),
        ({"model": {"vocab": [["a", "high"]]}}, "score must be a number"),
        ({"model": {"vocab": [["a", -1.5]], "unk_id": 1}}, "'unk_id'"),
        ({"model": {"vocab": [["a", -1.5]]}}, "needs the unknown token"),
        ({"model": {"vocab": {"a": 0}, "merges": [], "unk_token": "?"}}, "needs the unknown token"),
        ({"normalizer": part("Precompiled", precompiled_charsmap="/////w==")}, "damaged"),
        ({"pre_tokenizer": part("Split", pattern={"Regex": "(a"})}, "regular expression '(a'"),
        ({"pre_tokenizer": part("Split", pattern={"Regex": "[a&&b]"})}, "'&&'"),
        ({"pre_tokenizer": part("Metaspace", replacement="ab")}, "one character"),
        ({"truncation": {"max_length": 1, "strategy": "OnlySecond"}}, "text 0: it is too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_an_error(tmp_path, change, complaint):
    model = save(tmp_path, change if isinstance(change, bytes) else WORDS | change)
    assert complaint in gengine("run", model, "-i", "a b", status=1).stderr


def test_bad_operands_are_errors(tmp_path):
    model = save(tmp_path, WORDS, DECODE % "int64")
    assert "the id -1 is negative" in gengine("run", model, "-i", "[1, -1]", status=1).stderr
    model = save(tmp_path, WORDS, graph(is_pair=True))
    done = gengine("run", model, "-i", '["a"]', "-i", '["a", "b"]', status=1)
    assert "text is string[1], but pair is string[2]" in done.stderr
