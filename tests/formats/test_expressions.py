"""`expr`: its values against Python's and NumPy's, and the places of its errors."""

import json
import random

import numpy as np
import pytest
from harness import assert_same
from short_graphs import refusal, run_graph

X = np.array([0.5, 1.25, 2, 3.5])
Y = np.array([1.5, 0.75, 2, 0.25])
FUNCTIONS = {"tanh": np.tanh, "abs": np.abs, "max": np.maximum, "min": np.minimum}


def graph_of(*expressions):
    nodes = [{"expr": text, "out": f"r{i}"} for i, text in enumerate(expressions)]
    return f"nodes: {json.dumps(nodes)}\noutputs: {[node['out'] for node in nodes]}"


def random_text(rng, depth):
    """Text for both Python and gengine. Nothing but their precedence rules gives it structure."""

    def operand(depth):
        kind = rng.randrange(8 if depth else 4)
        if kind < 4:
            return rng.choice(["x", "y", "x", "2", "3", "0.5", "1e-1", "x ** 2", "2 ** -y"])
        if kind == 4:
            return rng.choice("-+") + operand(depth - 1)
        inner = random_text(rng, depth - 1)
        if kind == 5:
            return f"({inner})"
        if kind == 6:
            return f"{rng.choice(['tanh', 'abs'])}(x*({inner}))"
        return f"{rng.choice(['max', 'min'])}(y, {inner})"

    text = operand(depth)
    for _ in range(rng.randrange(4)):
        space = rng.choice(["", " "])
        operator = rng.choice("+-*/")
        text += (
            space + operator + space + (rng.choice("xy34") if operator == "/" else operand(depth))
        )
    return text


def test_random_arithmetic_is_pythons(tmp_path):
    rng = random.Random(1)
    texts = [f"{random_text(rng, 3)} + x" for _ in range(200)]
    for text, got in zip(texts, run_graph(tmp_path, graph_of(*texts), x=X, y=Y), strict=True):
        want = eval(text, {"x": X, "y": Y, **FUNCTIONS})
        np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-12, strict=True, err_msg=text)


def test_comparisons_logic_casts_and_names(tmp_path):
    n = np.int32([7, -7, 8, 0])
    cases = {
        "x < y": X < Y,
        "x <= y": X <= Y,
        "x>y": X > Y,
        "x >= y": X >= Y,
        "x == y": X == Y,
        "x != y": X != Y,
        "x > 1 and y > 1 or n == 0": (X > 1) & (Y > 1) | (n == 0),
        "n == 0 || x > 1 && y > 1": (X > 1) & (Y > 1) | (n == 0),
        "not x > 1 and y > 1": ~(X > 1) & (Y > 1),
        "!(x + 1 > 2 * y)": ~(X + 1 > 2 * Y),
        "where(n % 2 == 0, n / 2, 3 * n + 1)": np.int32([22, -20, 4, 0]),
        "n / 2": np.int32([3, -3, 4, 0]),
        "-x % 2": -X % 2,
        "2 ** 3 ** 2 - n": 512 - n,
        "-2 ** 2 * n": -4 * n,
        "x * (1 / 3)": X * (1 / 3),
        "9007199254740992 + 1": np.int64(2**53 + 1),
        "float32(n) / 2": np.float32(n / 2),
        "leaky_relu(x) + Clip(x, 1, 2)": X + np.clip(X, 1, 2),
        "layer.0.größe - `a-b`": Y,
        "notes": X,
        "2.5": np.float32(2.5),
    }
    others = {"layer.0.größe": 2 * Y, "a-b": Y, "notes": X}
    outputs = run_graph(tmp_path, graph_of(*cases), x=X, y=Y, n=n, **others)
    for got, want in zip(outputs, cases.values(), strict=True):
        assert_same(got, np.asarray(want))


def test_a_long_sum_is_not_nesting(tmp_path):
    deep = "(" * 64 + "x" + ")" * 64
    got = run_graph(tmp_path, graph_of(" + ".join(["x"] * 2000), deep), x=X)
    assert_same(got[0], X * 2000)
    assert_same(got[1], X)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("x + * 2", 5, "expected a value, but found '*'"),
        ("x +", 4, "expected a value, but the text ends"),
        ("", 1, "expected a value"),
        ("(x + 1", 7, "expected an operator or ')'"),
        ("x + 1)", 6, "expected an operator, but found ')'"),
        ("max(x 1)", 7, "expected ',' or ')'"),
        ("x ^ 2", 3, "a power is **"),
        ("x = 2", 3, "equality is =="),
        ("`é` + 2x", 7, "'2x' is no number and no value"),
        ("`x", 3, "expected '`'"),
        ("0 < x < 1", 7, "comparisons cannot be chained"),
        ("1 + sigmod(x)", 5, "did you mean 'Sigmoid'?"),
        ("map(x)", 1, "Map needs a node of its own"),
        ("(" * 65 + "x" + ")" * 65, 66, "nesting is deeper than the limit of 64"),
        ("-" * 100_000 + "x", 66, "nesting is deeper than the limit of 64"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_syntax_error_gives_its_column(tmp_path, text, column, message):
    said = refusal(tmp_path, f'nodes:\n- {{expr: "{text}", out: y}}\noutputs: y', x=X)
    assert f"graph.yaml:4:{10 + column}: " in said
    assert message in said and f"at column {column} of the expression" in said


@pytest.mark.parametrize(
    ("node", "place", "message"),
    [
        ("{expr: x + 2 * ex, out: y}", "4:18", "undefined value 'ex'"),
        ("{expr: 1 + x * n, out: y}", "4:16", "'x' is float64 and 'n' is int64"),
        ("{expr: n * (1 / 2), out: y}", "4:12", "the literal 0.5 must be int64"),
        ("{expr: 'relu(x, x)', out: y}", "4:11", "takes at most 1"),
        ("{expr: max(x, 1), out: y}", "4:17", 'put it in "quotes"'),
        ("{expr: ! (x > 0), out: y}", "4:10", "YAML takes the '!' for a tag"),
        ('{expr: ! "x > 0", out: y}', "4:10", "YAML takes the '!' for a tag"),
        ("expr: ! x > 0\n  out: y", "4:9", "YAML takes the '!' for a tag"),
        ("expr: !(x > 0)\n  out: y", "4:15", "line 4 has a '!' that needs quotes"),
        ("{expr: `x` + 1, out: y}", "4:10", "line 4 has a '`' that needs quotes"),
        ("{name: &e ! x > 0, expr: *e, out: y}", "4:28", "YAML takes the '!' for a tag"),
        ("{expr: x, out: [y, z]}", "4:3", "an expression has one result"),
        ("{expr: x, in: x, out: y}", "4:13", "unknown key 'in'"),
        ("{expr: y + 1, out: y}", "4:12", "cycle"),
    ],
)
def test_other_errors_point_into_the_text(tmp_path, node, place, message):
    said = refusal(tmp_path, f"nodes:\n- {node}\noutputs: y", x=X, n=np.int64(1))
    assert f"graph.yaml:{place}: " in said and message in said
