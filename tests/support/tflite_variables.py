"""TFLite models with resource variables. Each takes a float32 [2], after a bool if it branches."""

import numpy as np
from tflite_builder import Model, given, options, resource, result, variable

PAIR = np.float32([1, 2])


def pair():
    return result(shape=[2])


def handle(graph, name, container=None):
    table = options("VarHandle", sharedName=name, container=container)
    return graph.op("VAR_HANDLE", [], table, resource())


def read(graph, target, out=None):
    """`target` is a name or a handle."""
    target = handle(graph, target) if isinstance(target, str) else target
    return graph.op("READ_VARIABLE", [target], out=out or pair())


def assign(graph, target, value):
    target = handle(graph, target) if isinstance(target, str) else target
    graph.op("ASSIGN_VARIABLE", [target, value], out=[])


def update(graph, target, operator, operand):
    value = graph.op(operator, [read(graph, target), operand], out=pair())
    assign(graph, target, value)
    return value


def call_once(graph, initializer):
    graph.op("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=initializer.index), [])


def initialized(**constants):
    model = Model()
    initializer = model.subgraph()
    for name, value in constants.items():
        assign(initializer, name, value)
    call_once(model, initializer)
    return model


def branch(graph, operands, branches, out):
    table = options("If", thenSubgraphIndex=branches[0].index, elseSubgraphIndex=branches[1].index)
    return graph.op("IF", operands, table, out)


def loop(graph, operands, condition, body, out):
    table = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    return graph.op("WHILE", operands, table, out)


def composite(graph, operands, inner, out):
    table = options(
        "StableHLOComposite",
        name="own.op",
        decompositionSubgraphIndex=inner.index,
        compositeAttributes=[0],
    )
    return graph.op("STABLEHLO_COMPOSITE", operands, table, out)


def argument(graph):
    """An input that is a handle."""
    tensor = graph.add(resource())
    graph.table.inputs.append(tensor.index)
    return tensor


def countdown(model):
    """A condition and a body whose first value is a count, and that count in the next iteration."""
    condition, body = model.subgraph(), model.subgraph()
    condition.returns(condition.op("GREATER", [given(0), 0], out=result(bool, shape=[])))
    return condition, body, body.op("SUB", [given(0), 1], out=result(np.int32, shape=[]))


def reads_see_the_assignments_before_them():
    model = initialized(a=PAIR, b=-PAIR)
    before, other = read(model, "a"), read(model, "b")
    assign(model, "a", given(PAIR))
    after = update(model, "a", "ADD", other)
    assign(model, "b", before)
    return model.returns([before, after, read(model, "b")])


def containers_keep_names_apart():
    model = Model()
    initializer = model.subgraph()
    places = [("v", None), ("v", "box"), ("box/v", None), (None, None)]
    for number, place in enumerate(places):
        assign(initializer, handle(initializer, *place), PAIR * number)
    call_once(model, initializer)
    x = model.add(given(PAIR))
    return model.returns([update(model, handle(model, *place), "ADD", x) for place in places])


def a_variable_grows():
    model = initialized(log=np.float32([9]))
    parts = [read(model, "log", result(shape=[])), given(PAIR)]
    longer = model.op("CONCATENATION", parts, options("Concatenation"), result(shape=[]))
    assign(model, "log", longer)
    return model.returns(longer)


def variables_of_other_types():
    model = initialized(count=np.int64([5]), is_odd=np.bool_([True]))
    model.add(given(PAIR))
    count = read(model, "count", result(np.int64, shape=[1]))
    assign(model, "count", model.op("ADD", [count, np.int64([2])], out=result(np.int64)))
    is_odd = read(model, "is_odd", result(bool, shape=[1]))
    assign(model, "is_odd", model.op("LOGICAL_NOT", [is_odd], out=result(bool)))
    return model.returns([count, is_odd])


def an_initializer_computes():
    model = Model()
    initializer = model.subgraph()
    assign(initializer, "total", initializer.op("EXP", [PAIR], out=pair()))
    call_once(model, initializer)
    total = update(model, "total", "ADD", given(PAIR))
    call_once(model, initializer)
    return model.returns([total, read(model, "total")])


def an_initializer_computes_what_grows():
    model = Model()
    initializer = model.subgraph()
    assign(initializer, "log", initializer.op("EXP", [PAIR], out=pair()))
    call_once(model, initializer)
    parts = [read(model, "log", result(shape=[])), given(PAIR)]
    longer = model.op("CONCATENATION", parts, options("Concatenation"), result(shape=[]))
    assign(model, "log", longer)
    return model.returns(longer)


def an_initializer_comes_late():
    model = Model()
    initializer = model.subgraph()
    assign(initializer, "v", PAIR)
    assign(model, "v", given(PAIR))
    call_once(model, initializer)
    return model.returns(read(model, "v"))


def a_branch_initializes():
    model = initialized(total=PAIR)
    initializer, taken, other = model.subgraph(), model.subgraph(), model.subgraph()
    update(initializer, "total", "MUL", 100.0)
    call_once(taken, initializer)
    branch(model, [given([True])], [taken, other], [])
    return model.returns(update(model, "total", "ADD", given(PAIR)))


def one_branch_assigns():
    model = initialized(total=PAIR, unshared=PAIR)
    taken, other = model.subgraph(), model.subgraph()
    taken.returns(update(taken, "total", "ADD", given(PAIR)))
    other.returns(other.op("NEG", [given(PAIR)], out=pair()))
    condition, x = model.add(given([True])), model.add(given(PAIR))
    chosen = branch(model, [condition, x], [taken, other], pair())
    return model.returns([chosen, read(model, "total"), update(model, "unshared", "SUB", x)])


def a_loop_and_its_condition_assign():
    model = initialized(total=PAIR, tests=PAIR)
    condition, body, count = countdown(model)
    update(condition, "tests", "ADD", read(condition, "total"))
    condition.add(given(PAIR))
    inner = model.subgraph()
    inner.returns(update(inner, "total", "ADD", given(PAIR)))
    body.returns([count, composite(body, [given(PAIR)], inner, pair())])
    out = loop(model, [3, given(PAIR)], condition, body, [result(np.int32, shape=[]), pair()])
    return model.returns([out[1], read(model, "tests")])


def a_loop_takes_handles():
    """It swaps them in each iteration."""
    model = initialized(a=PAIR, b=-PAIR)
    condition, body, count = countdown(model)
    argument(condition), argument(condition), condition.add(given(PAIR))
    first, second = argument(body), argument(body)
    body.returns([count, second, first, update(body, first, "ADD", given(PAIR))])
    operands = [3, handle(model, "a"), handle(model, "b"), given(PAIR)]
    out = [result(np.int32, shape=[]), resource(), resource(), pair()]
    out = loop(model, operands, condition, body, out)
    return model.returns([read(model, "a"), read(model, "b"), read(model, out[1])])


def two_calls_pass_different_handles():
    model = initialized(a=PAIR, b=-PAIR)
    taken, other = model.subgraph(), model.subgraph()
    taken.returns(update(taken, argument(taken), "ADD", given(PAIR)))
    other.returns(update(other, argument(other), "MUL", given(PAIR)))
    condition, x = model.add(given([True])), model.add(given(PAIR))
    return model.returns(
        [branch(model, [condition, handle(model, v), x], [taken, other], pair()) for v in "aba"]
    )


def other_operators_read_and_write_a_variable_tensor():
    model = Model()
    total = model.add(variable(2))
    before = model.op("NEG", [total], out=pair())
    model.op("SUB", [given(PAIR), before], out=total)
    return model.returns([before, total])


def accumulate(graph, x):
    """A recurrent layer that adds up its input."""
    unit = np.eye(2, dtype=np.float32)
    row = graph.op("RESHAPE", [x, [1, 2]], out=result(shape=[1, 2]))
    operands = [row, unit, unit, PAIR, variable(1, 2)]
    total = graph.op("RNN", operands, options("RNN"), result(shape=[1, 2]))
    return graph.op("RESHAPE", [total, [2]], out=pair())


def the_variable_tensor_of_a_subgraph_lasts_for_one_call():
    model = Model()
    condition, body, count = countdown(model)
    condition.add(given(PAIR))
    inner = model.subgraph()
    inner.returns(accumulate(inner, given(PAIR)))
    body.returns([count, composite(body, [accumulate(body, given(PAIR))], inner, pair())])
    out = loop(model, [3, given(PAIR)], condition, body, [result(np.int32, shape=[]), pair()])
    return model.returns(accumulate(model, out[1]))


MODELS = [
    reads_see_the_assignments_before_them,
    containers_keep_names_apart,
    a_variable_grows,
    variables_of_other_types,
    an_initializer_computes,
    an_initializer_computes_what_grows,
    an_initializer_comes_late,
    a_branch_initializes,
    one_branch_assigns,
    a_loop_and_its_condition_assign,
    a_loop_takes_handles,
    two_calls_pass_different_handles,
    other_operators_read_and_write_a_variable_tensor,
    the_variable_tensor_of_a_subgraph_lasts_for_one_call,
]
