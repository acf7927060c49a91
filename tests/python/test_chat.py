"""A language model from Python: listening to a run, and what a failed one leaves."""

import copy

import numpy as np
import pytest
from small_llama import Llama


def test_a_listener_gets_the_answer_in_pieces(gengine, tmp_path):
    llama, heard = Llama(1), []
    model = gengine.Model(llama.write(tmp_path))
    model.listen(lambda name, piece: heard.append((name, piece.item())))
    (answer,) = model.run("Hello", 12)
    assert answer == llama.answer("Hello", 12) == "".join(piece for _, piece in heard)
    assert [name for name, _ in heard] == ["answer"] * 12
    model.listen(None)
    assert model.run("More", 3) == [llama.answer("More", 3)] and len(heard) == 12


@pytest.mark.parametrize("stop_at", [1, 4])
def test_an_exception_ends_the_run_and_keeps_the_state(gengine, tmp_path, stop_at):
    llama, heard = Llama(1), []
    session = gengine.Model(llama.write(tmp_path)).session()

    def listener(name, piece):
        heard.append(piece)
        if len(heard) == stop_at:
            raise KeyError("enough")

    assert session.run("Hello", 5) == [llama.answer("Hello", 5)]
    session.listen(listener)
    with pytest.raises(KeyError, match="enough"):
        session.run("Forget this", 4)
    assert len(heard) == stop_at
    assert session.run("Go on", 6) == [llama.answer("Go on", 6)]


def test_the_state_outlasts_a_conversation_that_is_too_long(gengine, tmp_path):
    llama = Llama(1)
    model = gengine.Model(llama.write(tmp_path, context=200))
    assert model.run("Hello", 5) == [llama.answer("Hello", 5)]
    before = {name: np.array(value) for name, value in model.state.items()}
    for prompt, count in [("a" * 100, 1), ("a" * 50, 90)]:
        with pytest.raises(gengine.Error, match="context length of 200 tokens"):
            model.run(prompt, count)
    np.testing.assert_equal(dict(model.state), before)
    fork = copy.copy(model)
    assert fork.run("Other", 6) == [copy.deepcopy(llama).answer("Other", 6)]
    assert model.run("Go on", 6) == [llama.answer("Go on", 6)]
    model.reset()
    assert model.run("Hello", 5) == [Llama(1).answer("Hello", 5)]


def test_an_output_becomes_the_state_of_an_input(gengine):
    graph = b"""
gengine: 1
inputs: {x: {type: int32, shape: [1, n]}, past: {type: int32, shape: [1, m]}}
nodes: [{op: Concat, in: [past, x], axis: 1, out: present}, {expr: reduce_sum(present), out: sum}]
outputs: [sum, present]
"""
    model = gengine.Model(graph, states={"past": "present"})
    assert [model.run([[1, 2]])[0].item(), model.run([[4]])[0].item()] == [3, 7]
    assert copy.deepcopy(model).run([[1]])[0].item() == 8
