"""Models with state: their one session, independent ones, copies, pickles and forks."""

import copy
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT

TOTAL = ROOT / "graphs/total.yaml"

# Keeps every x, and fails if x has no element at `index`.
HISTORY = b"""
gengine: 1
inputs: {x: {type: int32, shape: [n]}, index: {type: int64, shape: [], default: 0}}
state: {seen: {type: int32, value: [7], next: all}}
nodes: [{op: Concat, in: [seen, x], out: all, axis: 0}, {op: Gather, in: [x, index], out: one}]
outputs: [all, one]
"""


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_model_keeps_one_state_and_each_session_another(gengine):
    model = gengine.Model(TOTAL)
    assert [model.run([1, 2]), model.run(x=[4])] == [[3], [7]]
    first, second = model.session(), model.session()
    assert [first.run([10]), second.run({"x": [20]}), first.run([1])] == [[10], [20], [11]]
    first.reset()
    assert [first.run([1]), second.run([1]), model.run([1])] == [[1], [21], [8]]
    model.reset()
    assert [model.run([1]), second.run([1])] == [[1], [22]]


def test_a_model_without_state_has_the_same_calls(gengine):
    model = gengine.Model(ROOT / "graphs/collatz.yaml")
    model.reset()
    assert dict(model.state) == {} and model.session().run(6) == [8]
    assert list(model.stream([6, 7])) == [[8], [16]]


def test_state_is_read_and_set_by_name(gengine):
    model = gengine.Model(HISTORY)
    model.run([1, 2])
    saved = model.state.copy()
    model.run([3])
    np.testing.assert_array_equal(saved["seen"], np.int32([7, 1, 2]), strict=True)
    model.state.update(saved)
    assert model.run([4])[0].tolist() == [7, 1, 2, 4]
    value = np.int32([5, 0, 6])
    model.state["seen"] = value[::2]
    value[:] = 0
    assert model.run([1])[0].tolist() == [5, 6, 1]
    with pytest.raises(ValueError, match="read-only"):
        model.state["seen"][0] = 1


def test_what_fails_leaves_the_state_as_it_was(gengine):
    model = gengine.Model(HISTORY)
    with pytest.raises(gengine.Error):
        model.run([1], 5)
    for name, value, error in [
        ("seen", [1.5], gengine.Error),
        ("seen", [[1]], gengine.Error),
        ("seen", None, TypeError),
        ("unseen", [1], KeyError),
    ]:
        with pytest.raises(error, match=name):
            model.state[name] = value
    assert model.run([2])[0].tolist() == [7, 2]


def test_a_session_outlives_its_model_and_ends_with_its_block(gengine):
    with gengine.Model(TOTAL).session() as session:
        assert session.run([2]) == [2]
    for use in (session.reset, session.state.copy, lambda: next(session.stream([[1]]))):
        with pytest.raises(gengine.Error, match="closed"):
            use()


def test_threads_take_turns(gengine):
    model = gengine.Model(TOTAL)
    with ThreadPoolExecutor(4) as pool:
        totals = [total for (total,) in pool.map(model.run, np.ones((400, 1000), np.float32))]
    assert sorted(totals) == list(range(1000, 401000, 1000))


def test_a_ctrl_c_that_is_handled_neither_skips_nor_repeats_a_step(gengine):
    model, x, count = gengine.Model(TOTAL), np.zeros(20000, np.float32), 1500
    x[0] = 1
    done = threading.Event()

    def interrupt():
        while not done.wait(0.0002):
            os.kill(os.getpid(), signal.SIGINT)

    caught = []
    handler = signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        totals = [model.run(x) for _ in range(count)] + list(model.stream([x] * count))
    finally:
        done.set()
        thread.join()
        signal.signal(signal.SIGINT, handler)
    assert caught and totals == [[n + 1] for n in range(2 * count)]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_from_the_same_state_on_its_own(gengine, duplicate):
    model = gengine.Model(TOTAL)
    for original in (model, model.session()):
        original.run([5])
        twin = duplicate(original)
        assert [twin.run([1]), twin.run([1]), original.run([10])] == [[6], [7], [15]]
        twin.reset()
        assert [twin.run([1]), original.run([1])] == [[1], [16]]


@pytest.mark.parametrize("is_imported", [False, True])
def test_each_unpickling_goes_on_from_the_pickled_state(gengine, tmp_path, is_imported):
    path = tmp_path / "total.yaml"
    path.write_text(TOTAL.read_text())
    if is_imported:
        path = tmp_path / "outer.yaml"
        path.write_text("""
            gengine: 1
            inputs: {x: {type: float32, shape: [n]}}
            nodes: [{op: Call, graph: g, in: x, out: sum}, {op: Call, graph: g, in: x, out: total}]
            outputs: [sum, total]
            subgraphs: {g: {import: total.yaml}}""")
    model = gengine.Model(path)
    model.run([5])
    pickled = pickle.dumps(model)
    first = pickle.loads(pickled)
    assert set(map(float, first.run([1]))) == {6}
    assert pickle.loads(pickled).run([2])[0] == 7
    assert pickle.loads(pickle.dumps(first)).run([2])[0] == 8
    first.reset()
    assert [first.run([1])[0], model.run([1])[0]] == [1, 6]
    for unpicklable in (model.session(), model.stream([])):
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(unpicklable)


def test_a_forked_child_has_a_copy_of_the_state(gengine):
    model = gengine.Model(TOTAL, threads=2)
    model.run([5])
    in_child(lambda: sys.exit(list(model.stream(iter([[1], [2]]))) != [[6], [8]]))
    assert model.run([1]) == [6]


def test_a_forked_child_refuses_a_state_that_was_in_use(gengine):
    model = gengine.Model(TOTAL, threads=2)
    stream = model.stream(iter([[1]] * 50))
    assert next(stream) == [1]

    def child():
        for use in (lambda: model.run([1]), lambda: next(stream)):
            with pytest.raises(gengine.Error, match="fork"):
                use()
        model.reset()
        assert model.run([3]) == [3]

    in_child(child)
    assert list(stream) == [[n] for n in range(2, 51)]
