"""Faults that users of other engines have reported. The right values are worked out here."""

import numpy as np
import pytest
from harness import gengine
from onnx_text import assert_gives, f32, parse


def single(node, *inputs, constants=""):
    """A model of the nodes, which make y from inputs of any shape."""
    return parse(f"main ({', '.join(inputs)}) => (y) <{constants}> {{ {node} }}")


def test_an_average_counts_padding_but_no_cell_beyond_it(tmp_path):
    window = "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1"
    model = single(f"y = AveragePool<{window}, count_include_pad = 1>(x)", "float[1, 9, 4, 4] x")
    shares = f32(2 / 3, 1, 1 / 2)
    want = np.broadcast_to(np.outer(shares, shares), (1, 9, 3, 3))
    assert_gives(tmp_path, model, ([np.ones((1, 9, 4, 4), np.float32)], [want]))


def test_no_window_starts_in_the_end_padding(tmp_path):
    window = "kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1"
    x = -np.arange(9 * 25, dtype=np.float32).reshape(1, 9, 5, 5)
    firsts = [0, 1, 3]
    model = single(f"y = MaxPool<{window}>(x)", "float[1, 9, 5, 5] x")
    assert_gives(tmp_path, model, ([x], [x[:, :, firsts][..., firsts]]))


@pytest.mark.parametrize("mode", ["round_prefer_floor", "round_prefer_ceil", "floor"])
def test_rounding_error_does_not_flip_a_tie_in_resize(tmp_path, mode):
    node = f'y = Resize<nearest_mode = "{mode}">(x, "", "", sizes)'
    data_sets = []
    for old, new in [(20, 6), (14, 3), (3, 10), (26, 11), (6, 21)]:
        twice = (2 * np.arange(new) + 1) * old - new  # the coordinate, times 2 * new
        shift = {"round_prefer_floor": new - 1, "round_prefer_ceil": new, "floor": 0}[mode]
        want = np.clip((twice + shift) // (2 * new), 0, old - 1)
        x = np.arange(old, dtype=np.float32).reshape(1, 1, 1, -1)
        data_sets.append(([x, [1, 1, 1, new]], [x[..., want]]))
    assert_gives(tmp_path, single(node, "float[1, 1, 1, n] x", "int64[4] sizes"), *data_sets)


def test_the_ends_of_a_backward_slice_clamp(tmp_path):
    node = "y = Slice(x, start, end, axis, step)"
    inputs = ["float[5] x", "int64[1] start", "int64[1] end", "int64[1] step"]
    x = f32(0, 1, 2, 3, 4)
    lowest, highest = -(2**63), 2**63 - 1
    assert_gives(
        tmp_path,
        single(node, *inputs, constants="int64[1] axis = {0}"),
        ([x, [highest], [lowest], [-2]], [f32(4, 2, 0)]),
        ([x, [3], [highest], [-1]], [x[:0]]),
        ([x, [lowest], [lowest], [-1]], [x[:1]]),
        ([x, [-1], [lowest], [lowest]], [x[4:]]),
    )


def test_a_variance_survives_a_mean_that_dwarfs_the_spread(tmp_path):
    spread = np.tile(f32(-1, 1), (3, 50))
    model = single("y = LayerNormalization(x, scale)", "float[3, 100] x", "float[100] scale")
    assert_gives(tmp_path, model, ([spread + 30000, np.ones(100, np.float32)], [spread]), atol=1e-3)


LIMITS = {
    "Sigmoid": (0, 1),
    "Tanh": (-1, 1),
    "Erf": (-1, 1),
    "Softsign": (-1, 1),
    "Elu": (-1, None),
}
LIMITS |= dict.fromkeys(["Softplus", "Mish", "Gelu", 'Gelu<approximate = "tanh">'], (0, None))


@pytest.mark.parametrize("op", LIMITS)
def test_a_finite_input_gives_a_finite_output(tmp_path, op):
    large = np.geomspace(1e6, 1e38, 40, dtype=np.float32)
    low, high = LIMITS[op]
    want = np.float32([np.full(40, low), large if high is None else np.full(40, high)])
    assert_gives(tmp_path, single(f"y = {op}(x)", "float[2, 40] x"), ([f32(-large, large)], [want]))


@pytest.mark.parametrize(
    "node",
    [
        "Min(x, one)",
        "Min(one, x)",
        "Max(x, one)",
        "Max(one, x, one)",
        "Relu(x)",
        "Clip(x, one, one)",
    ],
)
def test_a_nan_is_kept_in_every_lane(tmp_path, node):
    x = np.where(np.eye(37), np.nan, 1).astype(np.float32)
    model = single(f"y = {node}", "float[37, 37] x", constants="float one = {1}")
    assert_gives(tmp_path, model, ([x], [x]))


def test_no_detections_give_no_rows_and_sums_of_zero(tmp_path):
    model = parse("""main (float[3] scores, float[3, 2] boxes) => (kept, gram)
        <float half = {0.5}> {
        mask = Greater(scores, half)
        kept = Compress<axis = 0>(boxes, mask)
        turned = Transpose(kept)
        gram = MatMul(turned, kept)
    }""")
    boxes = f32([1, 2], [3, 4], [5, 6])
    assert_gives(
        tmp_path,
        model,
        ([f32(1, 0, 1), boxes], [boxes[::2], boxes[::2].T @ boxes[::2]]),
        ([f32(0, 0, 0), boxes], [boxes[:0], f32([0, 0], [0, 0])]),
    )


def test_a_loop_of_no_iterations_passes_its_state_on(tmp_path):
    model = parse("""main (int64 n, float[2] x) => (float[2] y, float[n, 2] rows) {
        y, rows = Loop(n, "", x) <body = b (int64 i, bool go, float[2] v)
            => (bool go, float[2] next, float[2] v) { next = Neg(v) }>
    }""")
    x = f32(1, 2)
    assert_gives(tmp_path, model, ([1, x], [-x, x[None]]), ([0, x], [x, x[None][:0]]))


def test_the_branch_not_taken_may_be_impossible(tmp_path):
    node = """rank = Shape(x)
        count = Size(rank)
        is_matrix = Equal(count, two)
        y = If(is_matrix) <then_branch = t () => (r) { r = Transpose<perm = [1, 0]>(x) },
            else_branch = e () => (r) { r = Reshape(x, three) }>"""
    model = single(node, "float[] x", constants="int64 two = {2}, int64[1] three = {3}")
    assert_gives(
        tmp_path, model, ([f32([[1, 2]])], [f32([1], [2])]), ([f32([[[1, 2, 3]]])], [f32(1, 2, 3)])
    )


def test_a_fusion_keeps_a_value_that_is_also_an_output(tmp_path):
    model = parse("""main (float[1, 1, 8, 8] x) => (product, sum, y)
        <float[1, 1, 1, 1] w = {2}, float[1] b = {-9}> {
        product = Conv(x, w)
        sum = Add(product, b)
        y = Relu(sum)
    }""")
    x = np.arange(64, dtype=np.float32).reshape(1, 1, 8, 8)
    assert_gives(tmp_path, model, ([x], [2 * x, 2 * x - 9, np.maximum(2 * x - 9, 0)]))


def test_ties_go_to_even_before_the_zero_point_is_added(tmp_path):
    constants = "float scale = {2}, int8 zero = {1}"
    model = single("y = QuantizeLinear(x, scale, zero)", "float[54] x", constants=constants)
    x, want = np.tile(f32(-5, -3, -1, 1, 3, 5), 9), np.tile(np.int8([-1, -1, 1, 1, 3, 3]), 9)
    assert_gives(tmp_path, model, ([x], [want]))


def test_integer_sums_do_not_saturate(tmp_path):
    weights = np.tile(np.int8([127, -128]), (70, 9))
    constants = f"int8[70, 18] w = {{{', '.join(map(str, weights.ravel()))}}}"
    x = np.full((5, 70), 255, np.uint8)
    model = single("y = MatMulInteger(x, w)", "uint8[5, 70] x", constants=constants)
    assert_gives(tmp_path, model, ([x], [x.astype(np.int32) @ weights]), rtol=0, atol=0)
    for isa in ("avx2", "generic"):
        gengine("check", tmp_path, env={"GENGINE_ISA": isa})
