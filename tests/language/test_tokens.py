"""text.Sample, text.DecodeStream and text.Join."""

import json

import numpy as np
import pytest
import tokenizers
from harness import MODES, gengine, write_case
from node_runs import complaint, node, run_nodes
from tokenizer_cases import download, sentences

SAMPLE = [node("text.Sample", ["logits", "temperature", "top_k", "top_p", "seed"], "token")]


def operands(logits, temperature=0, top_k=0, top_p=1, seed=0):
    reals = {"logits": logits, "temperature": temperature, "top_p": top_p}
    arrays = {name: np.array(value, np.float32) for name, value in reals.items()}
    return arrays | {"top_k": np.array(top_k), "seed": np.array(seed)}


@pytest.mark.parametrize("count", [1, 15, 16, 1000])
def test_greedy_takes_the_first_of_the_best(tmp_path, count):
    logits = np.random.default_rng(0).integers(-50, 50, (3, 20, count)).astype(float)
    logits[..., 1::7] = -np.inf
    (tokens,) = run_nodes(tmp_path, SAMPLE, **operands(logits))
    np.testing.assert_array_equal(tokens, logits.argmax(-1), strict=True)


@pytest.mark.parametrize(
    "temperature, top_k, top_p", [(1, 0, 1), (0.5, 4, 1), (2, 0, 0.7), (1.5, 6, 0.8), (1, 99, 1)]
)
def test_draws_follow_the_filtered_softmax(tmp_path, temperature, top_k, top_p):
    """As in transformers: the temperature, then top-k, and then top-p of what is left."""
    logits, draws = np.append(np.random.default_rng(1).normal(500, 1, 11), -np.inf), 40000
    order = np.argsort(-logits)[: top_k or None]
    shares = np.exp((logits[order] - logits.max()) / temperature)
    shares[np.cumsum(shares) - shares >= top_p * shares.sum()] = 0
    want = np.bincount(order, shares / shares.sum(), len(logits))
    given = operands(np.tile(logits, (draws, 1)), temperature, top_k, top_p)
    got = np.bincount(run_nodes(tmp_path, SAMPLE, **given)[0], minlength=len(logits)) / draws
    assert np.all(abs(got - want) <= 4.5 * np.sqrt(want * (1 - want) / draws))


def test_both_seeds_count(tmp_path):
    def draw(seed, *flags):
        given = operands(np.zeros((50, 9)), 1, seed=seed)
        return run_nodes(tmp_path, SAMPLE, *flags, **given)[0].tolist()

    assert draw(1) == draw(1, "--reference") != draw(2)
    assert draw(1) != draw(1, "--seed", 5)


@pytest.mark.parametrize(
    "given, cause",
    [
        (operands([1] * 40 + [np.nan] + [0] * 40), "NaN"),
        (operands([np.nan, 1]), "NaN"),
        (operands([-np.inf] * 2), "not finite"),
        (operands([1, 2], -1), "temperature must"),
        (operands([1, 2], 1, -1), "top_k 0 or more"),
        (operands([1, 2], 1, 0, 1.5), "top_p from 0 to 1"),
        (operands([1, 2], [1, 1]), "temperature"),
        (operands([]), "last axis"),
    ],
)
def test_bad_operands_are_refused(tmp_path, given, cause):
    assert cause in complaint(tmp_path, SAMPLE, **given)


STREAM = """
gengine: 1
inputs: {ids: {type: int64, shape: [n]}}
nodes:
  - op: While
    in: [[0], [0, 0], {type: string, shape: [0], value: ""}]
    out: [~, ~, pieces]
    cond:
      inputs: [count, marks, pieces]
      nodes: [{expr: count < size(ids), out: goes_on}]
      outputs: [goes_on]
    body:
      inputs: [count, marks, pieces]
      nodes:
        - {expr: count + 1, out: end}
        - {op: Slice, in: ids, starts: [0], ends: end, out: some}
        - {expr: end == size(ids), out: is_last}
        - {op: text.DecodeStream, tokenizer: tokenizer.json, in: [some, marks, is_last],
           out: [piece, next]}
        - {op: gengine.Append, in: [pieces, piece], out: more}
      outputs: [end, next, more]
  - {op: text.Join, in: pieces, out: text}
outputs: [text]
"""


@pytest.mark.parametrize(
    "model", ["openai-community/gpt2", "google-t5/t5-small", "google-bert/bert-base-cased"]
)
def test_the_pieces_of_a_stream_make_the_whole_text(tmp_path, model):
    """Were half a character shown, it would stay in the text as U+FFFD."""
    peer = tokenizers.Tokenizer.from_file(download(model)).compile()
    lists = [peer.encode(each).ids for each in sentences(3, 60)]
    lists.append(peer.encode("a 👨‍👩‍👧").ids[:-1])
    data_sets = [
        ([np.array(ids, np.int64)], [np.array(peer.decode(ids, True), object)]) for ids in lists
    ]
    write_case(tmp_path, STREAM, data_sets)
    (tmp_path / "tokenizer.json").write_bytes(download(model).read_bytes())
    gengine("check", tmp_path)


def test_marks_from_elsewhere_are_refused(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(download("openai-community/gpt2").read_bytes())
    nodes = [node("text.DecodeStream", ["ids", "marks"], ["a", "b"], tokenizer="tokenizer.json")]
    for marks in ([-1, 0], [1, 0], [0, 3]):
        assert "marks must" in complaint(
            tmp_path, nodes, ids=np.array([5, 6]), marks=np.array(marks)
        )


def test_join_works_along_the_last_axis(tmp_path):
    graph = {"gengine": 1, "inputs": {"x": "string"}, "outputs": ["y"]}
    graph["nodes"] = [node("text.Join", "x", "y")]
    pairs = [([["a", "", "é"], ["", "", ""]], ["aé", ""]), ([[], []], ["", ""]), ("one", "one")]
    data_sets = [([np.array(x, object)], [np.array(y, object)]) for x, y in pairs]
    for mode in MODES:
        gengine("check", write_case(tmp_path, json.dumps(graph), data_sets), *mode)
