"""Random ops follow their distributions, whatever the threads and the optimiser do."""

import math

import numpy as np
import pytest
from harness import MODES, assert_same
from node_runs import complaint, node, run_nodes

COUNT = 200_001


def assert_follows(values, cumulative):
    """Kolmogorov and Smirnov's test, at the level of 0.001."""
    expected = cumulative(np.sort(values.astype(np.float64).ravel()))
    assert np.abs(expected - np.linspace(0, 1, values.size)).max() < 1.95 / values.size**0.5


def assert_unrelated(a, b):
    assert abs(np.corrcoef(a, b)[0, 1]) < 4 / len(a) ** 0.5


def test_normal_numbers_have_their_distribution_and_are_independent(tmp_path):
    nodes = [
        node("RandomNormal", [], "a", shape=[COUNT], mean=3.0, scale=0.5),
        node("RandomNormalLike", ["x"], "b", dtype="float64"),
    ]
    a, b = run_nodes(tmp_path, nodes, x=np.zeros(COUNT, np.int8))
    assert (a.dtype, b.dtype) == (np.float32, np.float64)
    for values in ((a - 3) / 0.5, b):
        assert_follows(values, np.vectorize(lambda x: (1 + math.erf(x / 2**0.5)) / 2))
        assert abs(np.mean(values**4) - 3) < 0.1
        for lag in (1, 2, 32, 64):
            assert_unrelated(values[lag:], values[:-lag])
            assert_unrelated(values[lag:] ** 2, values[:-lag] ** 2)


def test_uniform_numbers_stay_below_their_bound(tmp_path):
    nodes = [
        node("RandomUniform", [], "a", shape=[COUNT], low=-2.0, high=6.0),
        node("RandomUniformLike", ["x"], "b"),
    ]
    a, b = run_nodes(tmp_path, nodes, x=np.zeros(COUNT, np.float16))
    assert_follows(a, lambda x: (x + 2) / 8)
    assert_follows(b, lambda x: x)
    assert b.dtype == np.float16 and b.min() >= 0 and b.max() < 1


def test_equal_nodes_differ_and_each_gives_the_same_bits_in_every_way(tmp_path):
    ops = ["RandomNormal", "RandomUniform"] * 2
    nodes = [node(op, [], f"y{i}", shape=[COUNT]) for i, op in enumerate(ops)]
    first = run_nodes(tmp_path, nodes, "--threads", 1)
    assert_unrelated(first[0], first[2])
    assert_unrelated(first[1], first[3])
    for mode in MODES:
        for got, want in zip(run_nodes(tmp_path, nodes, "--threads", 3, *mode), first, strict=True):
            assert_same(got, want)


def test_the_seed_attribute_picks_another_stream(tmp_path):
    a, b = (
        run_nodes(tmp_path, [node("RandomNormal", [], "y", shape=[9999], seed=seed)])[0]
        for seed in (1.0, 1.5)
    )
    assert_unrelated(a, b)


def test_bernoulli_and_multinomial_follow_their_probabilities(tmp_path):
    chances = np.array([0, 0.1, 0.9, 1], np.float32)
    logits = np.array([[-np.inf, 1000, 1000 + np.log(3), -np.inf], [0, np.inf, 5, 0]], np.float32)
    nodes = [
        node("Bernoulli", ["p"], "coins", dtype="bool"),
        node("Multinomial", ["logits"], "classes", sample_size=40_000),
    ]
    coins, classes = run_nodes(tmp_path, nodes, p=np.tile(chances, (40_000, 1)), logits=logits)
    assert (coins.dtype, classes.dtype) == (np.bool_, np.int32)
    np.testing.assert_allclose(coins.mean(0), chances, rtol=0.05)
    shares = [np.bincount(row, minlength=4) / len(row) for row in classes]
    np.testing.assert_allclose(shares, [[0, 0.25, 0.75, 0], [0, 1, 0, 0]], rtol=0.03)


def test_dropout_in_training_mode_zeroes_and_scales(tmp_path):
    x = np.arange(1, COUNT, dtype=np.float32)
    nodes = [node("Dropout", ["x", "ratio", "training"], ["y", "mask"])]
    y, mask = run_nodes(tmp_path, nodes, x=x, ratio=np.float32(0.75), training=np.True_)
    assert_same(y, x * mask * 4)
    assert abs(mask.mean() - 0.25) < 0.005


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (node("RandomNormal", [], "y", shape=[2, -1]), "negative dimension"),
        (node("RandomNormal", [], "y", shape=[2], dtype="int32"), "int32"),
        (node("Multinomial", ["x"], "y"), "has a NaN"),
        (node("Dropout", ["x", 1.0, True], "y"), "below 1"),
    ],
)
def test_bad_parameters_are_refused(tmp_path, bad, message):
    assert message in complaint(tmp_path, [bad], x=np.float32([[1, np.nan]]))
