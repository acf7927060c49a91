"""Ops that compare, select and make strings. test_movement.py has those that move them."""

import numpy as np
import pytest
from batch import ints
from cases import assert_passes
from harness import write_case
from onnx_text import parse, refusal


def test_equal_compares_text_and_where_picks_it(batch):
    shapes = [[], [1], [40], [3, 1], [3, 40], [2, 3, 1]]
    for _ in range(25):
        a, b = (batch.values(batch.pick(shapes), np.object_) for _ in range(2))
        condition = batch.values(batch.pick(shapes), np.bool_)
        batch.add("Equal", [a, b], np.asarray(a == b, bool))
        batch.add("Where", [condition, a, b], np.where(condition, a, b))
    a, b = batch.values([3, 2100], np.object_), batch.values([3, 1], np.object_)
    batch.add("Equal", [a, b], a == b)
    batch.add("Where", [a == "a", b, a], np.where(a == "a", b, a))
    batch.check()


def test_unique_sorts_by_code_points(batch):
    x = batch.values([99], np.object_)
    values, firsts, inverse, counts = np.unique(x, True, True, True)
    batch.add("Unique", [x], [values, firsts, inverse, counts])
    batch.add("Unique", [x], x[np.sort(firsts)], sorted=0)
    rows = batch.values([99, 2], np.object_)
    distinct = np.array(sorted(set(map(tuple, rows))), object)
    batch.add("Unique", [rows], distinct, axis=0)
    batch.add("Unique", [rows.T], distinct.T, axis=1)
    batch.check()


def test_strings_are_scattered_reversed_and_one_hot(batch):
    x, updates = batch.values([3, 2], np.object_), batch.values([1, 2], np.object_)
    want = np.concatenate([x[:2], updates])
    batch.add("ScatterND", [x, ints([2]), updates], want)
    batch.add("ScatterElements", [x, ints([2, -1]), updates], want)
    batch.add("ReverseSequence", [x, ints(3, 3)], x[::-1])
    words = np.array(["off", "on"], object)
    batch.add("OneHot", [ints(0, 8), np.int64(9), words], words[np.eye(9, dtype=int)[[0, 8]]])
    batch.add("Size", [x], np.int64(6))
    batch.check()


def test_a_constant_may_be_text(tmp_path):
    text = """gengine: 1
nodes:
  - {op: Constant, value_string: "é", out: one}
  - {op: Constant, value_strings: ["", "b"], out: list}
outputs: [one, list]
"""
    wanted = [np.array("é", object), np.array(["", "b"], object)]
    write_case(tmp_path / "case", text, [([], wanted)])
    assert_passes(tmp_path, "case")


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ('ScatterND<reduction = "add">(x, i, x)', "reduction must be none"),
        ("EyeLike(x)", "dtype cannot be string"),
        ("RandomUniformLike(x)", "dtype cannot be string"),
        ("HannWindow<output_datatype = 8>(n)", "cannot be string"),
        ("QuantizeLinear<output_dtype = 8>(f, f)", "cannot be string"),
    ],
)
def test_no_op_computes_with_strings(tmp_path, node, message):
    ports = "string[1, 1] x, int64[1, 1] i, int64 n, float f"
    assert message in refusal(tmp_path, parse(f"main ({ports}) => (string y) {{ y = {node} }}"))
