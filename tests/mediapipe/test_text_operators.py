"""MediaPipe's text operators give what the kernels in its wheel of 0.10.21 gave for these cases."""

import numpy as np
import pytest
from cases import assert_passes, convert_case, verdicts
from harness import gengine, write_case
from mediapipe_text import ngram_hash, ragged, sentencepiece, tokenizer
from tflite_builder import given, single

PIECES = {"▁": -3, "a": -4, "b": -4, "▁a": -5, "ab": -2, "▁ab": -9, "é": -1, " ": -2}
REPLACEMENTS = {"A": "a", "AB": "é ", "\u00a0": " ", "x": ""}
TEXTS = ["ab  Ab\t\n", "", "中中\u00a0ABxa"]
USUAL = sentencepiece(PIECES, REPLACEMENTS)
RUNS = {"ngram_lengths": [1, 4], "vocab_sizes": [50, 1000]}
VALUES = np.int32([1, 2, 3, 4])
CODES, CODEBOOK = np.uint8([[0, 0], [2, 1], [1, 1]]), np.float32([[9, 9], [1, 2], [4, 8]])
BY_IDS = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]

CASES = {
    "ngrams": (
        ngram_hash("Ж1中文हि", seed=2**63 + 5, **RUNS),
        [[[[15, 30, 19, 27, 31, 22, 19, 7], [807, 861, 904, 911, 154, 340, 876, 257]]]],
    ),
    "ngrams_cut": (
        ngram_hash("AbC de", seed=1, max_splits=5, lowercase_input=False, **RUNS),
        [[[[3, 46, 48, 25, 43], [501, 93, 76, 851, 393]]]],
    ),
    "ngrams_of_nothing": (ngram_hash("", seed=1, **RUNS), [[[[3, 43], [757, 393]]]]),
    "pieces": (
        tokenizer(USUAL, TEXTS),
        [[103, 107, 103, 107, 103, 0, 103, 109, 106], [0, 4, 4, 9]],
    ),
    "pieces_reversed": (
        tokenizer(USUAL, TEXTS, [True] * 3),
        [[2, 107, 103, 107, 103, 1, 2, 1, 2, 106, 109, 103, 0, 103, 1], [0, 6, 8, 15]],
    ),
    "pieces_of_plain_spaces": (
        tokenizer(sentencepiece(PIECES, REPLACEMENTS, False, False, False), TEXTS),
        [[107, 110, 110, 107, 0, 0, 110, 109, 110, 104], [0, 5, 5, 10]],
    ),
    "pieces_without_unknown": (
        tokenizer(sentencepiece(PIECES, REPLACEMENTS, unknown=-1), TEXTS),
        [[103, 107, 103, 107], [0, 4, 4, 4]],
    ),
    "ragged": (
        ragged(-1, VALUES, 7, ["ROW_SPLITS"], [0, 1, 1, 4]),
        [[[1, 7, 7], [7, 7, 7], [2, 3, 4]]],
    ),
    "ragged_cut": (
        ragged([4, 2], VALUES, 7, ["ROW_SPLITS"], [0, 1, 1, 4]),
        [[[1, 7], [7, 7], [2, 3], [7, 7]]],
    ),
    "ragged_by_ids": (
        ragged([2, -1], VALUES, 7, BY_IDS, 4, [0, 2, 2, 2]),
        [[[1, 7, 7], [7, 7, 7]]],
    ),
    "kmeans": (
        single("KmeansEmbeddingLookup", [given([[1, 2, 0, 1]]), CODES, CODEBOOK]),
        [[[2.5, 5.0, 1.0, 2.0]]],
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    for name, (model, outputs) in CASES.items():
        dtype = np.float32 if name == "kmeans" else np.int32
        write_case(folder / name, model.serialize(), [(model.feeds, map(dtype, outputs))], 0, 0)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_mediapipe(folder, name):
    assert_passes(folder, name)


def test_gives_the_same_after_convert(folder, tmp_path):
    names = ["ngrams", "pieces", "ragged", "kmeans"]
    for name in names:
        convert_case(folder / name, tmp_path / name)
    assert verdicts(tmp_path) == dict.fromkeys(names)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ngram_hash("a", ngram_lengths=[1, 2], vocab_sizes=[5]), "'vocab_sizes' must list"),
        (tokenizer(USUAL[:40], TEXTS), "SentencePiece data is damaged"),
        (ragged(-1, VALUES, 7, ["ROW_SPLITS"] * 2, [0, 1], [0, 4]), "one ragged axis"),
    ],
)
def test_faulty_options_are_refused_with_the_cause(tmp_path, model, message):
    (tmp_path / "m.tflite").write_bytes(model.serialize())
    assert message in gengine("inspect", tmp_path / "m.tflite", status=1).stderr
