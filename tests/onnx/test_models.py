"""Whole ONNX models: versions, dynamic shapes, float16, quantisation, and what is refused."""

import numpy as np
import pytest
from cases import assert_survives_damage
from onnx_text import assert_gives, f32, parse, refusal


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 6), (13, 1 / 2)])
def test_an_op_has_the_meaning_of_its_version(tmp_path, opset, share):
    model = parse("main (float[1, 2, 3] x) => (float[] y) { y = Softmax<axis = 1>(x) }", opset)
    ones = np.ones((1, 2, 3), np.float32)
    assert_gives(tmp_path, model, ([ones], [ones * share]))


def test_one_session_takes_new_sizes_at_each_run(tmp_path):
    model = parse("""main (float[batch, length, 2] x) => (float[batch, n] y, int64[m] positions)
        <float[2, 2] w = {1, 2, 3, 4}, int64[1] rest = {-1}, int64 zero = {0}, int64 one = {1}> {
        product = MatMul(x, w)
        rows = Shape<end = 1>(product)
        target = Concat<axis = 0>(rows, rest)
        y = Reshape(product, target)
        shape = Shape(x)
        count = Gather(shape, one)
        positions = Range(zero, count, one)
    }""")
    data_sets = []
    for batch, length in [(1, 3), (4, 50), (2, 1), (1, 3), (3, 1), (1, 50)]:
        x = np.random.default_rng(batch).normal(size=(batch, length, 2)).astype(np.float32)
        data_sets.append(([x], [(x @ f32([1, 2], [3, 4])).reshape(batch, -1), np.arange(length)]))
    assert_gives(tmp_path, model, *data_sets)


def test_a_dimensions_name_binds_nothing(tmp_path):
    """Exporters give one name, such as "?" or "batch", to sizes that differ."""
    model = parse("main (float[n] a, float[n] b) => (float[n] y) { y = Concat<axis = 0>(a, b) }")
    assert_gives(tmp_path, model, ([f32([1]), f32(2, 3)], [f32(1, 2, 3)]))


def test_float16_models_keep_their_type(tmp_path):
    model = parse("""main (float16[1, 2] x, float16[2, 2] w) => (float16[1, 2] y) {
        product = MatMul(x, w)
        y = Relu(product)
    }""")
    inputs = [np.float16([[1.5, -2]]), np.float16([[2, 1], [0.25, 3]])]
    assert_gives(tmp_path, model, (inputs, [np.float16([[2.5, 0]])]))


def test_qdq_and_qlinear_forms_agree(tmp_path):
    model = parse("""main (uint8[1, 2, 1, 2] x) => (uint8[] direct, uint8[] spelled)
        <int8[1, 2, 1, 1] w = {3, -2}, float s = {0.5}, uint8 z = {10}, int8 wz = {0}> {
        direct = QLinearConv(x, s, z, w, s, wz, s, z)
        real = DequantizeLinear(x, s, z)
        weights = DequantizeLinear(w, s, wz)
        sums = Conv(real, weights)
        spelled = QuantizeLinear(sums, s, z)
    }""")
    want = np.uint8([[[[24, 255]]]])
    assert_gives(tmp_path, model, ([np.uint8([[[[20, 250]], [[11, 0]]]])], [want, want]))


def test_one_message_lists_all_that_is_missing(tmp_path):
    model = parse("""main (bool c, float x, complex64 s, map(int64, float) m)
        => (float y, complex128 h, int64[0] n) {
        n = own.Size(s, m)
        unread = own.Unread(x)
        a = own.Fancy(x)
        b = own.Fancy(a)
        y = If(c) <then_branch = t () => (float r) { r = own.Inner(b) },
            else_branch = e () => (float r) { r = Neg(b) }>
        h = Cast<to = 15>(x)
    }""")
    message = refusal(tmp_path, model)
    assert len(message.splitlines()) == 1 and "a plugin can add" in message
    for name in ("own.Fancy", "own.Inner", "own.Size", "maps", "complex64", "complex128"):
        assert message.count(name) == 1
    assert "Unread" not in message


def test_that_message_has_the_forms_that_a_known_op_lacks(tmp_path):
    model = parse("""main (float x, uint8 w, int32 n) => (float y) {
        a = com.microsoft.MatMulNBits<K = 32, N = 1, block_size = 32, weight_prepacked = 1>(x, w, x)
        b = com.microsoft.GroupQueryAttention
            <num_heads = 1, kv_num_heads = 1, k_quant_type = "NONE", v_quant_type = "PER_TENSOR">
            (a, a, a, "", "", n, n)
        c = Relu<leak = 1>(b)
        y = own.Fancy(c)
    }""")
    message = refusal(tmp_path, model)
    for name in ("weight_prepacked other than 0", "v_quant_type", "attribute leak", "own.Fancy"):
        assert message.count(name) == 1
    assert "k_quant_type" not in message


def test_an_unknown_attribute_joins_that_list(tmp_path):
    model = parse("main (float x) => (float y) { a = own.Fancy(x) y = Neg<twice = 1>(a) }")
    message = refusal(tmp_path, model)
    assert "Neg with attribute twice" in message and "own.Fancy" in message


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Neg(nothing)", "'nothing' is read, but no input"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("a = Add(x, y) y = Neg(a)", "cycle"),
        ("y = Relu<slope = 1>(x)", "slope"),
        ("y = Add(x)", "Add"),
    ],
)
def test_a_faulty_graph_is_refused_with_the_cause(tmp_path, nodes, message):
    assert message in refusal(tmp_path, parse(f"main (float x) => (float y) {{ {nodes} }}"))


LOOPING = """main (float[1, 1, 3] x) => (float[] y, float[] rows)
    <float[1, 1, 2] w = {1, 2}, int64 n = {3}> {
    c = Conv<pads = [1, 0]>(x, w)
    y, rows = Loop(n, "", c) <body = b (int64 i, bool go, float[] v) => (go, float[] t, float[] v) {
        t = Add(v, x)
    }>
}"""


def test_a_file_that_is_cut_short_is_named_as_such(tmp_path):
    whole = parse(LOOPING).SerializeToString()
    assert "cut short" in refusal(tmp_path, whole[: len(whole) // 2])


def test_any_damage_gives_a_result_or_an_error(tmp_path):
    whole = parse(LOOPING).SerializeToString()
    assert_survives_damage(tmp_path, "model.onnx", whole, np.ones((1, 1, 3), np.float32))
