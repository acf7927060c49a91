"""Sequences and optionals give what ONNX Runtime gives, whether or not they are rewritten away."""

import json

import numpy as np
import pytest
from harness import gengine
from onnx_text import assert_gives, assert_like_runtime, f32, parse

X = np.arange(30, dtype=np.float32).reshape(2, 5, 3)


def ops_left(folder):
    report = json.loads(gengine("inspect", "--json", folder / "case/model.onnx").stdout)
    return set(report["compiled_ops"])


@pytest.mark.parametrize("shape", ["2, 5, 3", "a, b, c"])
def test_parts_of_a_tensor(tmp_path, shape):
    model = parse(f"""main (float[{shape}] x) => (float[] p, float[] q, float[] r, float[] s)
        <int64 one = {{1}}, int32 last = {{-1}}, int64 two = {{2}}, int64[3] sizes = {{1, 0, 4}}> {{
        rows = SplitToSequence<axis = 1, keepdims = 0>(x)
        chunks = SplitToSequence<axis = -2>(x, two)
        parts = SplitToSequence<axis = 1>(x, sizes)
        p = SequenceAt(rows, one)
        q = SequenceAt(chunks, last)
        r = SequenceAt(parts, one)
        s = SequenceAt(parts, two)
    }}""")
    assert_like_runtime(tmp_path, model, [X])
    assert ("SequenceAt" in ops_left(tmp_path)) == ("a" in shape)


def test_a_list_of_the_graphs_own_values_is_no_sequence(tmp_path):
    model = parse("""main (float[a, b, c] x)
        => (float[] stacked, float[] joined, int64 n, float[] y)
        <int64 first = {-2}> {
        minus = Neg(x)
        none = SequenceEmpty()
        one = SequenceInsert(none, x)
        two = SequenceInsert(one, minus)
        stacked = ConcatFromSequence<axis = -1, new_axis = 1>(two)
        joined = ConcatFromSequence<axis = 1>(two)
        n = SequenceLength(two)
        y = SequenceAt(two, first)
    }""")
    assert_like_runtime(tmp_path, model, [X], [X[:, :0]])
    assert not any("Sequence" in op for op in ops_left(tmp_path))


EDITS = """main (float16[n] x, int64 add, int64 drop, int64 at) => (float16[] all, float16[] item)
    <int64[3] sizes = {1, 2, 9}, float16[3] extra = {15360, 15360, 15360}> {
    parts = SplitToSequence(x, sizes)
    more = SequenceInsert(parts, extra, add)
    fewer = SequenceErase(more, drop)
    fewest = SequenceErase(fewer)
    all = ConcatFromSequence<axis = 0>(fewest)
    item = SequenceAt(fewer, at)
}"""


def test_every_position_of_an_insertion_an_erasure_and_a_read(tmp_path):
    x = np.arange(12, dtype=np.float16)
    positions = [(add, drop, drop % 6 - 3) for add in range(-3, 4) for drop in range(-4, 4)]
    assert_like_runtime(tmp_path, parse(EDITS), *([x, *each] for each in positions))


@pytest.mark.parametrize(
    ("count", "positions", "message"),
    [
        (12, (4, 0, 0), "position 4 is out of range for a sequence of 3"),
        (12, (-4, 0, 0), "position -4 is out of range for a sequence of 3"),
        (12, (0, 4, 0), "position 4 is out of range for a sequence of 4"),
        (12, (0, 0, 2**62), "out of range for a sequence of 3"),
        (11, (0, 0, 0), "the sizes in split must add up to 11"),
    ],
)
def test_what_is_out_of_range_is_an_error(tmp_path, count, positions, message):
    (tmp_path / "model.onnx").write_bytes(parse(EDITS).SerializeToString())
    values = [f"x={[0] * count}", *map("{}={}".format, ("add", "drop", "at"), positions)]
    inputs = [word for value in values for word in ("-i", value)]
    assert message in gengine("run", tmp_path / "model.onnx", *inputs, status=1).stderr


def test_a_loop_collects_items_of_many_shapes_and_a_map_reads_them(tmp_path):
    model = parse("""main (int64 n, float step) => (float[] y, int64 count) <float zero = {0}> {
        none = SequenceEmpty()
        ranges = Loop(n, "", none) <body = b (int64 i, bool go, seq(float[]) list)
            => (bool go, seq(float[]) longer) {
            end = Cast<to = 1>(i)
            range = Range(zero, end, step)
            longer = SequenceInsert(list, range)
        }>
        squares = SequenceMap(ranges, step, ranges) <body = m (float[k] a, float b, float[k] c)
            => (float[k] r) { scaled = Mul(a, b)  r = Mul(scaled, c) }>
        y = ConcatFromSequence<axis = 0>(squares)
        count = SequenceLength(squares)
    }""")
    assert_like_runtime(tmp_path, model, [40, f32(0.5)], [1, f32(1)], [3, f32(2)])


def test_a_growing_sequence_is_not_copied_at_each_step(tmp_path):
    """A copy at each step would move 400 GB, and run into the time-out."""
    model = parse("""main (int64 n, float[128] x) => (int64 count) {
        none = SequenceEmpty()
        all = Loop(n, "", none) <body = b (int64 i, bool go, seq(float[]) list)
            => (bool go, seq(float[]) longer) { longer = SequenceInsert(list, x) }>
        same = SequenceMap(all) <body = m (float[k] a) => (float[k] r) { r = Neg(a) }>
        count = SequenceLength(same)
    }""")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    inputs = ("-i", "n=40000", "-i", f"x={[0] * 128}")
    done = gengine("run", tmp_path / "model.onnx", *inputs, "--json", "--timeout", 30)
    assert json.loads(done.stdout)["outputs"][0]["values"] == [40000]


def test_an_optional_that_a_branch_may_leave_empty(tmp_path):
    model = parse("""main (bool c, float[n] x) => (float[] y, bool has) {
        maybe = If(c) <then_branch = t () => (optional(float[]) o) { o = Optional(x) },
            else_branch = e () => (optional(float[]) o) {
                o = Optional<type: type_proto = float[n]>()
            }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = t () => (float[] r) { r = OptionalGetElement(maybe) },
            else_branch = e () => (float[] r) { r = Neg(x) }>
    }""")
    x = f32(1, 2)
    assert_gives(tmp_path, model, ([True, x], [x, True]), ([False, x], [-x, False]))
