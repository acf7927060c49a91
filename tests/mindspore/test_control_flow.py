"""Subgraphs that call each other, and the tensor lists that loops fill."""

import numpy as np
import pytest
from cases import assert_passes, convert_case
from harness import MODES, assert_same, gengine, run_outputs
from mindspore_builder import (
    TYPES,
    Model,
    Tensor,
    constant,
    tensor_list,
    while_loop,
    write_case,
)

X = np.float32([1, -2, 3])
COUNTS = [np.int32([n]) for n in (0, 1, 5)]


def add(graph, a, b):
    return graph.node("AddFusion", [a, b])


def plus(graph, i, step):
    return graph.node("AddFusion", [i, step], out=Tensor("int32"))


def less(graph, a, b):
    return graph.node("Less", [a, b], out=Tensor("bool"))


def count_down(x, step, after):
    """Takes a count and `x`, and applies `step` to that so many times."""
    model = Model(COUNTS[0], x)
    return while_loop(
        model,
        model.inputs,
        ["int32", x.dtype.name],
        lambda graph, n, x: less(graph, 0, n),
        lambda graph, n, x: (plus(graph, n, -1), step(graph, x)),
        after,
    )


def a_loop():
    model = count_down(X, lambda graph, x: add(graph, x, x), lambda graph, n, x: [n, x])
    return model, [([n, X], [n * 0, X * 2 ** int(n[0])]) for n in COUNTS]


def outputs_in_another_order():
    model, data_sets = a_loop()
    model.results = model.results[::-1]
    return model, [(inputs, outputs[::-1]) for inputs, outputs in data_sets]


def unordered_nodes():
    model, data_sets = a_loop()
    for graph in model.subgraphs:
        graph.nodes.reverse()
    return model, data_sets


def shared_constants():
    half = constant(np.float16([0.5, 1, 2]))
    model = count_down(
        X, lambda graph, x: add(graph, x, half), lambda graph, n, x: [add(graph, x, half)]
    )
    return model, [([n, X], [X + np.float32([0.5, 1, 2]) * int(n[0] + 1)]) for n in COUNTS]


def nested_loops():
    """For each i from n down to 1, an inner loop adds 1 to x, i times."""
    model = Model(COUNTS[0], X)
    outer, enter, done = (model.subgraph("int32", "float32") for _ in range(3))
    inner, body, leave = (model.subgraph("int32", "int32", "float32") for _ in range(3))
    model.jump(model.partial(outer, *model.inputs))
    for head, *callees in [(outer, enter, done), (inner, body, leave)]:
        choices = [head.partial(callee, *head.inputs) for callee in callees]
        head.branch(less(head, 0, head.inputs[0]), *choices)
    i, x = enter.inputs
    enter.jump(enter.partial(inner, i, i, x))
    j, i, x = body.inputs
    body.jump(body.partial(inner, plus(body, j, -1), i, add(body, x, 1.0)))
    _, i, x = leave.inputs
    leave.jump(leave.partial(outer, plus(leave, i, -1), x))
    model.results = done.returns(done.inputs[1]).outputs
    return model, [([n, X], [X + sum(range(n[0] + 1))]) for n in COUNTS]


def choice(primitive, selector, branches):
    """Each branch applies its primitive, and goes on to a subgraph that adds 1."""
    model = Model(selector, X)
    rest = model.subgraph("float32")
    model.results = rest.returns(add(rest, *rest.inputs, 1.0)).outputs
    partials = []
    for name in branches:
        graph = model.subgraph("float32")
        graph.jump(graph.partial(rest, graph.node(name, graph.inputs)))
        partials.append(model.partial(graph, model.inputs[1]))
    return model.jump(model.node(primitive, [model.inputs[0], *partials]))


def an_if():
    model = choice("Switch", np.array([True]), ["Neg", "Square"])
    return model, [([np.array([c]), X], [(-X if c else X * X) + 1]) for c in (True, False)]


def a_switch_layer():
    model = choice("SwitchLayer", COUNTS[0], ["Neg", "Square", "Abs"])
    return model, [([np.int32([i]), X], [y + 1]) for i, y in enumerate([-X, X * X, abs(X)])]


def fibonacci(is_main):
    model = Model(COUNTS[0])
    function = model if is_main else model.subgraph("int32")
    small, large = model.subgraph("int32"), model.subgraph("int32")

    def call(graph, partial):
        return graph.node("Call", [partial], False, out=Tensor("int32"))

    small.returns(*small.inputs)
    terms = [call(large, large.partial(function, plus(large, *large.inputs, -k))) for k in (1, 2)]
    large.returns(plus(large, *terms))
    choices = [function.partial(graph, *function.inputs) for graph in (small, large)]
    chosen = function.node("Switch", [less(function, *function.inputs, 2), *choices])
    function.returns(call(function, chosen))
    if not is_main:
        model.returns(call(model, model.partial(function, *model.inputs)))
    return model, [([np.int32([n])], [np.int32([y])]) for n, y in [(0, 0), (2, 1), (10, 55)]]


def recursion():
    return fibonacci(False)


def recursion_of_the_main_subgraph():
    return fibonacci(True)


def a_call_with_two_results():
    model = Model(X)
    callee = model.subgraph("float32")
    callee.returns(callee.node("Neg", callee.inputs), callee.node("Square", callee.inputs))
    results = model.node(
        "Call", [model.partial(callee, *model.inputs)], False, out=[Tensor(), Tensor()]
    )
    return model.returns(model.node("SubFusion", results)), [([X], [-X - X * X])]


def filling(x, make_list, place):
    """Takes n and x. For each i below n it doubles x, and stores that at `place`."""
    model = Model(COUNTS[0], x)

    def step(graph, i, n, x, items):
        x = graph.node("AddFusion", [x, x], out=Tensor(x.type))
        items = graph.node(
            "TensorListSetItem", [items, place(graph, i, n), x], out=tensor_list(x.type)
        )
        return plus(graph, i, 1), n, x, items

    def stack(graph, i, n, x, items):
        return [graph.node("TensorListStack", [items, -1], -1, out=Tensor(x.type))]

    initial = [[0], *model.inputs, make_list(model, model.inputs[0])]
    types = ["int32", "int32", x.dtype.name, [x.dtype.name]]
    return while_loop(model, initial, types, lambda g, i, n, *_: less(g, i, n), step, stack)


def doublings(x, n):
    return np.stack([x * 2 ** (i + 1) for i in range(n[0])])


def appending(x):
    model = filling(x, lambda graph, n: tensor_list(), lambda graph, i, n: i)
    return model, [([n, x], [doublings(x, n)]) for n in COUNTS[1:]]


def appending_floats():
    return appending(X)


def appending_integers():
    return appending(np.int32([[1, 2], [3, -(2**24) - 1]]))


def appending_nothing():
    return appending(X)[0], [([COUNTS[0], X], [np.float32([])])]


def appending_no_integers():
    return appending(np.int32(X))[0], [([COUNTS[0], np.int32(X)], [np.int32([])])]


def reserving(x):
    def reserve(graph, n):
        return graph.node("TensorListReserve", [[-1], n], TYPES[x.dtype.name], out=tensor_list())

    def from_the_end(graph, i, n):
        return graph.node("SubFusion", [plus(graph, n, -1), i], out=Tensor("int32"))

    model = filling(x, reserve, from_the_end)
    return model, [([n, x], [doublings(x, n)[::-1]]) for n in COUNTS[1:]]


def a_reserved_list_filled_backwards():
    return reserving(X)


def a_reserved_list_of_integers():
    return reserving(np.int32([7]))


def a_list_from_a_tensor():
    table = np.arange(12, dtype="float32").reshape(4, 3)
    model = Model(table, COUNTS[0])
    x, i = model.inputs
    kind = TYPES["float32"]
    items = model.node("TensorListFromTensor", [x, [3]], kind, out=tensor_list("float32"))
    item = model.node("TensorListGetItem", [items, i, [3]], kind)
    items = model.node("TensorListSetItem", [items, 1, item], kind, out=tensor_list("float32"))
    model.returns(item, model.node("TensorListStack", [items, [3]], 4, kind))
    return model, [([table, np.int32([i])], [table[i], table[[0, i, 2, 3]]]) for i in (0, 3)]


CASES = [
    a_loop,
    outputs_in_another_order,
    unordered_nodes,
    shared_constants,
    nested_loops,
    an_if,
    a_switch_layer,
    recursion,
    recursion_of_the_main_subgraph,
    a_call_with_two_results,
    appending_floats,
    appending_integers,
    appending_nothing,
    appending_no_integers,
    a_reserved_list_filled_backwards,
    a_reserved_list_of_integers,
    a_list_from_a_tensor,
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("control_flow")
    for case in CASES:
        write_case(folder / case.__name__, *case())
    return folder


@pytest.mark.parametrize("case", CASES)
def test_control_flow_gives_what_numpy_does(folder, case):
    assert_passes(folder, case.__name__)


def test_control_flow_survives_conversion(folder, tmp_path):
    for case in CASES:
        convert_case(folder / case.__name__, tmp_path / case.__name__)
    for case in CASES:
        assert_passes(tmp_path, case.__name__)


def saved(folder, model, *inputs):
    """The arguments of `gengine run`."""
    (folder / "model.ms").write_bytes(model.serialize())
    arguments = [folder / "model.ms"]
    for index, array in enumerate(inputs):
        np.save(folder / f"{index}.npy", array)
        arguments += ["-i", folder / f"{index}.npy"]
    return arguments


def test_a_long_loop_takes_constant_memory(tmp_path):
    model = count_down(X, lambda graph, x: add(graph, x, 1.0), lambda graph, n, x: [x])
    arguments = saved(tmp_path, model, np.int32([10**6]), X)
    assert_same(*run_outputs(tmp_path, *arguments, "--max-memory", "4M"), X + 10**6)


def test_tail_calls_that_never_return_are_refused(tmp_path):
    model = Model(X)
    endless = model.subgraph("float32")
    for graph in (model, endless):
        graph.jump(graph.partial(endless, *graph.inputs))
    done = gengine("run", *saved(tmp_path, model, X), status=1)
    assert "calls no subgraph that ever returns" in done.stderr


@pytest.mark.parametrize("mode", MODES)
def test_an_item_past_the_end_of_a_list_is_refused(tmp_path, mode):
    model = filling(X, lambda graph, n: tensor_list(), lambda graph, i, n: plus(graph, i, i))
    done = gengine("run", *saved(tmp_path, model, np.int32([3]), X), *mode, status=1)
    assert "the index 2 is outside the list" in done.stderr
