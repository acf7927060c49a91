"""ONNX's ops on strings and com.microsoft.Tokenizer agree with ONNX Runtime, or with Python."""

import itertools

import numpy as np
import pytest
from runtime_cases import RuntimeCases

TOKENIZER = "com.microsoft.Tokenizer"
PIECES = [*"aabbcXZ_019  ,,.-@[`{\t\n", "é", "É", "Ж", "Ⱥ", "世", "😀", "the ", "ab", "Straße"]


@pytest.fixture
def cases(tmp_path):
    return RuntimeCases(tmp_path)


def strings(*items):
    return np.array(items, object)


def draw_texts(*shape, longest=30, pieces=PIECES):
    random = np.random.default_rng(shape)
    texts = [
        "".join(random.choice(pieces, random.integers(longest))) for _ in range(np.prod(shape))
    ]
    return strings(*texts).reshape(shape)


def test_concat_broadcasts_and_keeps_any_text(cases):
    for left, right in [((4, 1), (3,)), ((2, 3), (2, 3)), ((1,), (2, 1, 2))]:
        cases.node("StringConcat", [draw_texts(*left, longest=3), draw_texts(*right, longest=4)])
    cases.node("StringConcat", [strings("a\0"), strings("\0b", "")], [strings("a\0\0b", "a\0")])
    cases.check()


def test_full_matches(cases):
    x = np.append(draw_texts(60, longest=4), strings("ab\n", "", "abab"))
    for pattern in ["a|ab", r"\w*", "(ab)*?", r"(?i)[é\d]+.?", r"\pL+$", ".{2}", r"[[:alpha:]]\S*"]:
        cases.node("RegexFullMatch", [x], pattern=pattern)
    hard = strings("a" * 60 + "!", "a" * 60 + "b", "a" * 60 + "b!")
    cases.node("RegexFullMatch", [hard], pattern="(a|aa)+c?|a*b")
    cases.check()


def test_normalizer_changes_case_character_by_character(cases):
    x = draw_texts(40)
    upper = [text.replace("ß", "\0").upper().replace("\0", "ß") for text in x]
    for action, wanted in [("LOWER", [text.lower() for text in x]), ("UPPER", upper), ("NONE", x)]:
        cases.node("StringNormalizer", [x], [strings(*wanted)], case_change_action=action)
    cases.check()


def test_normalizer_drops_stop_words(cases):
    x = strings("The", "ÉTÉ", "the end", "the", "")
    for is_sensitive, kept in [(0, ["THE END", ""]), (1, ["THE", "ÉTÉ", "THE END", ""])]:
        settings = {"stopwords": ["the", "Été"], "is_case_sensitive": is_sensitive}
        settings |= {"case_change_action": "UPPER", "locale": "tr_TR"}
        cases.node("StringNormalizer", [x], [strings(*kept)], **settings)
        cases.node("StringNormalizer", [x[None]], [strings(kept)], **settings)
    cases.node("StringNormalizer", [strings(["a", "A"])], [strings([""])], stopwords=["a"])
    cases.check()


def test_split(cases):
    x = draw_texts(5, 6, pieces=[each for each in PIECES if each not in "\t\n"])
    for delimiter, most in itertools.product([None, "", ",", "ab", "é"], [None, 0, 2]):
        cases.node("StringSplit", [x], 2, delimiter=delimiter, maxsplit=most)
    wanted = [strings(["a", "b", "c"], [""] * 3), np.int64([3, 0])]
    cases.node("StringSplit", [strings("\ta\u3000b\r\n c\xa0", " ")], wanted)
    cases.node("StringSplit", [strings("", "")], [strings([], []), np.int64([0, 0])])
    cases.check()


def test_tokenizer(cases):
    expressions = ["[a-zA-Z0-9_]+", r"\S+", "[^ ,]+", r"\b\w\w+\b", ".", r"\pL{2,3}", "^.", "b*"]
    expressions += ["a|ab|abb", "a?(ab)?", "[a-z]+?"]
    ways = [{"tokenexp": each} for each in expressions]
    ways += [{"separators": each} for each in [[" "], [""], ["[ ,]+", r"\.", "é"], ["a|ab", "^b"]]]
    for index, way in enumerate(ways):
        is_single = way in ({"tokenexp": "."}, {"separators": [""]})
        for least in (1,) if is_single else (1, 2, 3):
            x = draw_texts(4, 5) if least == 2 else draw_texts(30)
            cases.node(TOKENIZER, [x], mark=index % 2, mincharnum=least, pad_value="#", **way)
    cases.node(TOKENIZER, [strings("", ",")], mark=1, mincharnum=1, pad_value="", tokenexp="a")
    cases.node(TOKENIZER, [draw_texts(3000)], mark=1, mincharnum=1, pad_value="", tokenexp=r"\w+")
    cases.check()


def test_hashes(cases):
    numbers = [np.array([0, 1, 2**31 - 1], dtype) for dtype in (np.int32, np.uint64, np.float32)]
    for x, positive in itertools.product([draw_texts(5, 6, longest=6), *numbers], [0, 1]):
        cases.node("com.microsoft.MurmurHash3", [x], seed=42 * positive, positive=positive)
    cases.check()


def test_tfidf(cases):
    random = np.random.default_rng(0)
    grams = [list(itertools.product(range(4), repeat=length)) for length in (1, 2, 3)]
    grams = [random.permutation(each)[: len(each) * 3 // 4] for each in grams]
    pool, count = np.concatenate([each.ravel() for each in grams]), sum(map(len, grams))
    vocabulary = {"ngram_counts": np.cumsum([0, grams[0].size, grams[1].size])}
    vocabulary |= {"ngram_indexes": random.permutation(count), "weights": random.random(count)}
    words = strings("a", "", "é", "a b", "unknown")
    lengths = [(1, 1), (1, 3), (2, 2), (3, 3)]
    for mode, (shortest, longest), skips in itertools.product(
        ["TF", "IDF", "TFIDF"], lengths, [0, 2]
    ):
        settings = {"mode": mode, "max_skip_count": skips, **vocabulary}
        settings |= {"min_gram_length": shortest, "max_gram_length": longest}
        x = random.integers(0, 5, (3, 25))
        cases.node("TfIdfVectorizer", [words[x]], pool_strings=words[pool], **settings)
        x = x[0].astype(np.int32) if skips else x
        cases.node("TfIdfVectorizer", [x], pool_int64s=pool, **settings)
    cases.node("TfIdfVectorizer", [np.zeros((2, 0), np.int64)], pool_int64s=pool, **settings)
    cases.check()


WORDS = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
GRAMS = {"mode": "TFIDF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
GRAMS |= {"ngram_counts": [0, 1], "ngram_indexes": [0, 1], "pool_strings": ["a", "a", "b"]}
TEXT = strings("a", "b")


@pytest.mark.parametrize(
    ("op", "x", "attributes", "message"),
    [
        ("RegexFullMatch", TEXT, {"pattern": "a("}, "of the regular expression 'a('"),
        ("RegexFullMatch", strings("a" * 60 + "!"), {"pattern": r"(a|aa)+\1"}, "0 is too costly"),
        ("StringNormalizer", strings(["a"], ["b"]), {}, "must be [n] or [1, n]"),
        (TOKENIZER, TEXT, WORDS, "needs a tokenexp"),
        (TOKENIZER, TEXT, WORDS | {"separators": [" ", "["]}, "regular expression '['"),
        (TOKENIZER, TEXT, WORDS | {"tokenexp": ".", "mincharnum": 2}, "1 for single characters"),
        (TOKENIZER, strings(b"a", b"\xff"), WORDS | {"tokenexp": "a"}, "UTF-8"),
        ("TfIdfVectorizer", TEXT, GRAMS | {"ngram_counts": [0, 2]}, "whole 2-grams"),
        ("TfIdfVectorizer", TEXT, GRAMS | {"ngram_counts": [0, 9]}, "whole 1-grams"),
        ("TfIdfVectorizer", TEXT, GRAMS | {"ngram_indexes": [0]}, "more n-grams than"),
        ("TfIdfVectorizer", TEXT, GRAMS | {"ngram_indexes": [0, -1]}, "cannot hold -1"),
        ("TfIdfVectorizer", TEXT, GRAMS | {"weights": [1.0]}, "1 weights for 2 n-grams"),
        ("TfIdfVectorizer", np.int64([1]), GRAMS, "needs pool_int64s"),
    ],
)
def test_a_malformed_node_or_text_is_refused(cases, op, x, attributes, message):
    assert message in cases.refusal(op, [x], **attributes)
