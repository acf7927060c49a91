"""A model's own functions are inlined, with their attributes, overloads and opsets."""

import numpy as np
from onnx_text import assert_gives, f32, parse, refusal


def function(text, opset=21, more=""):
    return f'<domain: "own", opset_import: ["": {opset}, "own": 1]{more}> {text}'


def test_attributes_come_from_the_call_or_from_defaults(tmp_path):
    model = parse(
        """main (float[2] x) => (float[2] a, float[2] b, float[2] c) {
            a = own.Outer<slope = 0.5>(x)
            b = own.Outer(x)
            c = own.Plain(x)
        }"""
        + function("Outer <slope> (x) => (y) { y = own.Inner<leak: float = @slope>(x) }")
        + function(
            "Inner <leak: float = 2.0> (x) => (y) { y = LeakyRelu<alpha: float = @leak>(x) }"
        )
        + function("Plain <leak> (x) => (y) { y = LeakyRelu<alpha: float = @leak>(x) }")
    )
    assert_gives(tmp_path, model, ([f32(-4, 4)], [f32(-2, 4), f32(-8, 4), f32(-0.04, 4)]))


def test_operands_may_be_left_out(tmp_path):
    model = parse(
        """main (float[3] x, float top) => (float[3] a, float[3] b) {
            a = own.Clamp(x, "", top)
            "", b = own.Clamp(x)
        }"""
        + function("Clamp (x, low, high) => (y, z) { y = Clip(x, low, high) z = Neg(y) }")
    )
    assert_gives(tmp_path, model, ([f32(-4, 1, 4), f32(2)], [f32(-4, 1, 2), f32(4, -1, -4)]))


def test_overloads_have_their_own_bodies_and_opsets(tmp_path):
    body = "F (x) => (y) { y = Softmax<axis = 0>(x) }"
    model = parse(
        "main (float[2, 2] x) => (float[2, 2] a, float[2, 2] b) { a = own.F:old(x) b = own.F(x) }"
        + function(body, 11, ', overload: "old"')
        + function(body)
    )
    ones = np.ones((2, 2), np.float32)
    assert_gives(tmp_path, model, ([ones], [ones / 4, ones / 2]))


def test_a_branch_in_a_function_sees_its_operands_and_attributes(tmp_path):
    model = parse(
        "main (bool c, float x) => (float y) { y = own.Pick<other = 7.0>(c, x) }"
        + function("""Pick <other> (flag, v) => (r) {
            r = If(flag) <then_branch = t () => (float a) { a = Neg(v) },
                else_branch = e () => (float b) { b = Constant<value_float: float = @other>() }>
        }""")
    )
    assert_gives(tmp_path, model, ([True, f32(3)], [f32(-3)]), ([False, f32(3)], [f32(7)]))


def test_a_graph_that_is_passed_sees_the_names_of_the_caller(tmp_path):
    model = parse(
        """main (bool c, float x) => (float y) {
            k = Neg(x)
            y = own.Pick<first = g () => (float r) { r = Add(k, x2) }>(c, x)
            x2 = Mul(x, x)
        }"""
        + function("""Pick <first> (flag, v) => (r) {
            k = Add(v, v)
            r = If(flag) <else_branch = e () => (float b) { b = Identity(k) },
                then_branch = t () => (float a) {
                    a = If(flag) <then_branch: graph = @first, else_branch: graph = @first>
                }>
        }""")
    )
    assert_gives(tmp_path, model, ([True, f32(3)], [f32(6)]), ([False, f32(4)], [f32(8)]))


def test_a_function_that_calls_itself_is_refused(tmp_path):
    text = "main (float x) => (float y) { y = own.F(x) }" + function(
        "F (x) => (y) { y = own.F(x) }"
    )
    assert "nest more than 64 deep" in refusal(tmp_path, parse(text))


def test_functions_cannot_expand_without_bound(tmp_path):
    text = "main (float x) => (float y) { y = own.F40(x) }" + function(
        "F0 (x) => (y) { y = Neg(x) }"
    )
    for n in range(40):
        text += function(f"F{n + 1} (x) => (y) {{ t = own.F{n}(x) y = own.F{n}(t) }}")
    assert "limit" in refusal(tmp_path, parse(text))
