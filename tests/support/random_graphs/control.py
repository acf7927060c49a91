"""Steps that nest other steps in If, Loop and Scan, with captures from the graphs around them."""

import numpy as np
from onnx import TensorProto, helper

from . import sequences, tensors, vision
from .graph import Graph, Value, require


def inner_steps(depth):
    layers = [sequences.feed_forward, sequences.layer_norm, vision.residual]
    return tensors.SHAPE_KEEPING + layers + (steps(depth - 1) if depth else [])


def same_shaped(graph, x, depth):
    """A few steps that end in a bounded value of the shape of x."""
    y = graph.grow(x, inner_steps(depth), graph.source.randint(1, 3))
    require(y.shape == x.shape)
    return graph.Tanh(y)


def finish(graph, inputs, outputs):
    """A subgraph's outputs must be values of its own."""
    outputs = [graph.Identity(value) for value in outputs]
    inputs = [value.info(None if value.shape else []) for value in inputs]
    return helper.make_graph(graph.nodes, "inner", inputs, [value.info(None) for value in outputs])


def branch(g, x, depth):
    first = g.Gather(g.Reshape(x, [-1]), 0)
    condition = g.source.pick(
        lambda: g.Greater(first, 0.123),
        lambda: g.Less(g.Gather(g.Shape(x), 0), 2),
        lambda: g.constant(np.bool_(g.source.chance(0.5))),
    )()
    graphs = {}
    for name in ("then_branch", "else_branch"):
        inner = Graph(g.source, g.values)
        graphs[name] = finish(inner, [], [same_shaped(inner, x, depth), inner.like(x)])
    return g.source.choice(g.If(condition, outputs=2, shapes=[x.shape] * 2, **graphs))


def loop(g, x, depth):
    turn = Value(g.source.name("turn"), (), TensorProto.INT64)
    goes_on = Value(g.source.name("goes_on"), (), TensorProto.BOOL)
    state = [Value(g.source.name("state"), x.shape) for _ in range(2)]
    inner = Graph(g.source, g.values + state)
    y = same_shaped(inner, inner.Add(state[0], inner.Cast(turn, to=TensorProto.FLOAT)), depth)
    following = g.source.pick([y, state[0]], [y, state[1]], [state[1], y], [y, y], state[::-1])
    limit = g.source.randint(0, 4)
    stops_early = limit > 2 and g.source.chance(0.5)
    turns = 2 if stops_early else limit
    repeats = inner.Less(turn, 1) if stops_early else goes_on
    rows = [inner.like(x)] if turns else []
    results = g.Loop(
        limit,
        np.bool_(True),
        x,
        g.like(x),
        body=finish(inner, [turn, goes_on, *state], [repeats, *following, *rows]),
        outputs=2 + len(rows),
        shapes=[x.shape, x.shape, *[(turns, *x.shape)] * len(rows)],
    )
    y = g.Add(results[0], results[1])
    return g.Add(y, g.reduce("ReduceMean", results[2], [0], 0)) if rows else y


def scan(g, x, depth):
    axis = tensors.any_axis(g, x)
    require(x.rank > 1 and x.shape[axis] < 12)
    first = g.Gather(x, 0, axis=axis)
    state, item = (Value(g.source.name(name), first.shape) for name in ("state", "item"))
    inner = Graph(g.source, [*g.values, state, item])
    y = same_shaped(inner, inner.Sub(item, state), depth)
    return g.Scan(
        first,
        x,
        body=finish(inner, [state, item], [y, inner.like(y)]),
        num_scan_inputs=1,
        scan_input_axes=[axis],
        scan_output_axes=[axis],
        scan_input_directions=[g.source.pick(0, 1)],
        scan_output_directions=[g.source.pick(0, 1)],
        outputs=2,
        shapes=[first.shape, x.shape],
    )[1]


def steps(depth):
    return [lambda g, x, step=step: step(g, x, depth) for step in (branch, loop, scan)]
