"""If, Loop and Scan keep their meaning as Partial, Switch and Call."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_text import assert_gives, assert_like_runtime, f32, field, parse, refusal


def test_a_branch_captures_from_every_enclosing_graph(tmp_path):
    model = parse("""main (bool a, bool b, float[2] x) => (float[2] y) <float[2] w = {10, 20}> {
        y = If(a) <
            then_branch = outer () => (float[2] chosen) {
                twice = Add(x, x)
                chosen = If(b) <
                    then_branch = deep () => (float[2] r) { r = Sum(twice, x, w) },
                    else_branch = deep () => (float[2] r) { r = Identity(later) }>
            },
            else_branch = outer () => (float[2] own) <float[2] own = {-1, -2}> {}>
        later = Neg(x)
    }""")
    x = f32(1, 2)
    assert_gives(
        tmp_path,
        model,
        ([True, True, x], [f32(13, 26)]),
        ([True, False, x], [-x]),
        ([False, True, x * 5], [f32(-1, -2)]),
    )


def test_an_inner_name_hides_an_outer_one(tmp_path):
    model = parse("""main (int64 n, float x) => (float y) {
        y = Loop(n, "", x) <body = b (int64 n, bool go, float x) => (bool go, float next) {
            step = Cast<to = 1>(n)
            next = Add(x, step)
        }>
    }""")
    assert_gives(tmp_path, model, ([4, f32(0.5)], [f32(6.5)]), ([-1, f32(0.5)], [f32(0.5)]))


LOOP = """main (int64 limit, bool enter, float[1] x) => (float[1] y, float[n, 1] trail)
    <float[1] top = {20}> {
    y, trail = Loop(OPERANDS, x) <body = b (int64 i, bool go, float[1] v)
        => (bool[1] again, float[1] next, float[1] row) {
        next = Add(v, v)
        row = Add(v, x)
        again = Less(next, top)
    }>
}"""


@pytest.mark.parametrize(
    ("operands", "iterations"), [("limit, enter", [2, 4, 0, 0]), ('"", enter', [4, 4, 4, 0])]
)
def test_a_loop_ends_at_its_limit_or_when_its_condition_fails(tmp_path, operands, iterations):
    starts = [(2, True), (9, True), (0, True), (9, False)]
    data_sets = [
        ([*start, f32([2])], [f32([2 << count]), f32([[4], [6], [10], [18]])[:count]])
        for start, count in zip(starts, iterations, strict=True)
    ]
    assert_gives(tmp_path, parse(LOOP.replace("OPERANDS", operands)), *data_sets)


def test_the_state_of_a_loop_may_grow_and_swap(tmp_path):
    model = parse("""main (int64 n, float[1] a, float[1] b) => (float[] first, float[] second) {
        first, second = Loop(n, "", a, b) <body = b (int64 i, bool go, float[] p, float[] q)
            => (bool go, float[] q, float[] joined) { joined = Concat<axis = 0>(p, q) }>
    }""")
    inputs = [f32([0]), f32([1])]
    assert_gives(tmp_path, model, ([3, *inputs], [f32(1, 0, 1), f32(0, 1, 1, 0, 1)]))


def test_an_inner_loop_sees_the_outer_iteration(tmp_path):
    model = parse("""main (int64 n) => (int64[n] sums) <int64 zero = {0}> {
        sums = Loop(n, "") <body = outer (int64 i, bool go) => (bool go, int64 sum) {
            sum = Loop(i, "", zero) <body = inner (int64 j, bool on, int64 s) => (on, t) {
                product = Mul(i, j)
                t = Add(s, product)
            }>
        }>
    }""")
    assert_gives(tmp_path, model, ([5], [[0, 0, 2, 9, 24]]), ([0], [np.int64([])]))


def test_scan_follows_its_axes_and_directions(tmp_path):
    model = parse("""main (float[2] first, float[2, t] x, float[t, 2] z)
        => (float[2] last, float[2, t] sums, float[t, 2] copies) {
        last, sums, copies = Scan(first, x, z) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [1, 0], scan_output_axes = [1, 0],
            scan_output_directions = [0, 1],
            body = b (float[2] sum, float[2] a, float[2] b) => (next, row, b) {
                next = Add(sum, a)
                row = Identity(next)
            }>
    }""")
    data_sets = []
    for steps in (3, 1, 5):
        x = np.arange(2 * steps, dtype=np.float32).reshape(2, steps)
        sums = x[:, ::-1].cumsum(1) + 1
        data_sets.append(([f32(1, 1), x, x.T.copy()], [sums[:, -1], sums, x.T[::-1]]))
    assert_gives(tmp_path, model, *data_sets)


def test_the_first_scan_has_a_batch_and_lengths(tmp_path):
    text = """main (int64[2] lengths, float[2, 1] first, float[2, 3, 1] x)
        => (float[2, 1] last, float[2, 3, 1] sums) {
        last, sums = Scan(lengths, first, x) <num_scan_inputs = 1,
            body = b (float[1] sum, float[1] a) => (next, next) { next = Add(sum, a) }>
    }"""
    inputs = [[3, 2], f32([0], [10]), f32([1, 2, 3], [4, 5, 6])[..., None]]
    outputs = [f32([6], [19]), f32([1, 3, 6], [14, 19, 0])[..., None]]
    assert_gives(tmp_path, parse(text, opset=8), (inputs, outputs))


def test_a_body_may_list_its_initializers_among_its_inputs(tmp_path):
    model = parse("""main (int64 n, float x) => (float y) {
        y = Loop(n, "", x) <body = b (int64 i, bool go, float step, float v) => (bool on, float w)
            <float step = {2}> { on = Identity(go) w = Add(v, step) }>
    }""")
    assert_like_runtime(tmp_path, model, [3, f32(1)])


def test_a_body_with_the_wrong_number_of_outputs_is_named(tmp_path):
    model = parse("""main (int64 n, float x) => (float y) {
        y = Loop(n, "", x) <body = b (int64 i, bool go, float v) => (float v) {}>
    }""")
    assert "Loop 'y': its subgraph has 3 inputs and 1 outputs" in refusal(tmp_path, model)


def test_nesting_has_a_limit(tmp_path):
    # Protobuf's own writers refuse this depth, so the messages are joined here.
    graph = b""
    for _ in range(2000):
        attribute = field(1, b"then_branch") + field(6, graph)
        graph = field(
            1, helper.make_node("If", ["c"], []).SerializeToString() + field(5, attribute)
        )
    graph += field(11, helper.make_tensor_value_info("c", TensorProto.BOOL, []).SerializeToString())
    model = parse("main () => () {}")
    model.ClearField("graph")
    assert "nest more than 64 deep" in refusal(
        tmp_path, model.SerializeToString() + field(7, graph)
    )
