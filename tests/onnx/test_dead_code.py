"""What no output depends on may be of a kind that gengine lacks."""

import re

import numpy as np
import onnx
import pytest
from harness import check_all_modes, gengine
from onnx import TensorProto, helper
from onnx_text import assert_like_runtime, f32, parse, refusal

MAIN = "main (bool c, int64 n, float[2] x) => (float[2] y) {{ {} }} {}"
INPUTS = [[True, 3, f32(1, -2)], [False, 0, f32(3, 4)]]
FUNCTION = '<domain: "own", opset_import: ["": 21]> F '


def branches(outputs, then, otherwise):
    return (
        f"If(c) <then_branch = t () => ({outputs}) {{ {then} }},"
        f" else_branch = e () => ({outputs}) {{ {otherwise} }}>"
    )


def loop(state, nodes, start="x, x", second="float[2] q"):
    return (
        f'Loop(n, "", {start}) <body = b (int64 i, bool go, {state})'
        f" => (bool on, float[2] w, {second}) {{ on = Identity(go) {nodes} }}>"
    )


STATE = "float[2] v, float[2] p"
DEAD = {
    "op": ("d = RandomNormalLike(x) e = Neg(d) y = Neg(x)", ""),
    "type": ("d = Cast<to = 8>(x) e = Shape(d) y = Neg(x)", ""),
    "constant": ('d = Constant<value_string = "a">() e = Identity(d) y = Neg(x)', ""),
    "attribute": ("d = Optional<type = float[2]>() y = Neg(x)", ""),
    "in a branch": (
        "k = Bernoulli(x) y = " + branches("float[2] r", "d = Neg(k) r = Abs(x)", "r = Neg(x)"),
        "",
    ),
    "result of a branch": (
        "y, z = "
        + branches(
            "float[2] r, int64[2] q",
            "d = Bernoulli(x) q = Cast<to = 7>(d) r = Abs(x)",
            "q = Cast<to = 7>(x) r = Cast<to = 1>(q)",
        ),
        "",
    ),
    "state": ("y, z = " + loop(STATE, "w = Add(v, v) q = RandomNormalLike(p)"), ""),
    "sequence as state": (
        "l = SequenceEmpty() y, z = "
        + loop(
            "float[2] v, seq(float[2]) p",
            "w = Add(v, v) q = SequenceInsert(p, v)",
            "x, l",
            "seq(float[2]) q",
        ),
        "",
    ),
    "beside unread state": (
        "y, z = " + loop(STATE, "w = Add(v, p) q = Mul(p, p) d = Bernoulli(q)"),
        "",
    ),
    "scan output": (
        "y, z = " + loop("float[2] v", "w = Neg(v) q = Cast<to = 8>(v)", "x", "string[2] q"),
        "",
    ),
    "result of a function": ("y, z = own.F(x)", "(a) => (b, d) { b = Neg(a) d = Bernoulli(a) }"),
    "argument": ("k = Bernoulli(x) y = own.F(x, k)", "(a, unread) => (b) { b = Neg(a) }"),
}


@pytest.mark.parametrize("name", DEAD)
def test_dead_nodes_are_dropped(tmp_path, name):
    nodes, function = DEAD[name]
    text = MAIN.format(nodes, function and FUNCTION + function)
    assert_like_runtime(tmp_path, parse(text), *INPUTS)
    # ONNX Runtime refuses a dead op that it lacks, so the same results must do for that.
    lacking = re.sub("RandomNormalLike|Bernoulli|SequenceEmpty|Optional", "own.Lacking", text)
    onnx.save(parse(re.sub("to = 8", "to = 14", lacking)), tmp_path / "case/model.onnx")
    check_all_modes(tmp_path / "case")


def test_state_that_reaches_an_output_in_a_later_iteration_is_not_dead(tmp_path):
    model = parse(MAIN.format("y, z = " + loop(STATE, "w = Add(v, p) q = own.Lacking(p)"), ""))
    assert "own.Lacking" in refusal(tmp_path, model)


def test_a_dead_node_that_can_run_may_be_asked_for(tmp_path):
    model = parse("main (float x) => (float y) { y = Neg(x) side = Mul(x, x) }")
    onnx.save(model, tmp_path / "m.onnx")
    gengine("run", tmp_path / "m.onnx", "-i", "3", "--dump", "side", "--output-dir", tmp_path)
    assert np.load(tmp_path / "dump_0.npy") == 9


def test_unused_initializers_and_inputs_may_be_anything(tmp_path):
    model = parse(
        "main (float[2] x, string[1] a, optional(float) o) => (float[2] y) { y = Neg(x) }"
    )
    absent = TensorProto(name="d", data_type=1, dims=[2], data_location=TensorProto.EXTERNAL)
    absent.external_data.add(key="location", value="absent.bin")
    model.graph.initializer.extend(
        [
            helper.make_tensor("a", TensorProto.STRING, [1], [b"text"]),
            helper.make_tensor("b", TensorProto.BFLOAT16, [1], [1.0]),
            helper.make_tensor("c", TensorProto.FLOAT, [1] * 12, [1.0]),
            absent,
        ]
    )
    assert_like_runtime(tmp_path, model, [f32(1, 2)])
