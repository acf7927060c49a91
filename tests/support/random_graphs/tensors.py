"""Steps that suit a tensor of any rank: activations, arithmetic, reductions and moves."""

import math

import numpy as np
from onnx import TensorProto

from .graph import require


def near(graph, value):
    """Mostly the constant that a fusion looks for, and sometimes one that it must not take."""
    return float(value) * (graph.source.pick(1.02, 0.7) if graph.source.chance(0.1) else 1)


def spelled_gelu(g, x):
    if g.source.chance(0.5):
        root = near(g, math.sqrt(2))
        curve = g.Erf(g.Div(x, root) if g.source.chance(0.5) else g.either_way("Mul", x, 1 / root))
    else:
        cube = g.Pow(x, 3.0) if g.source.chance(0.5) else g.either_way("Mul", x, g.Mul(x, x))
        inner = g.either_way("Add", x, g.either_way("Mul", cube, near(g, 0.044715)))
        curve = g.Tanh(g.either_way("Mul", inner, near(g, math.sqrt(2 / math.pi))))
    factors = g.source.sample([x, g.either_way("Add", curve, near(g, 1)), near(g, 0.5)], 3)
    return g.either_way("Mul", g.Mul(factors[0], factors[1]), factors[2])


def spelled_hard_swish(g, x):
    gate = g.Clip(g.either_way("Add", x, near(g, 3)), 0.0, near(g, 6))
    if g.source.chance(0.5):
        return g.Div(g.either_way("Mul", x, gate), near(g, 6))
    return g.either_way("Mul", x, g.Mul(gate, near(g, 1 / 6)))


ACTIVATIONS = [
    *[lambda g, x: g.Relu(x)] * 4,
    lambda g, x: g.Clip(x, g.source.pick(0.0, -0.5, None), g.source.pick(6.0, 0.7, None)),
    lambda g, x: g.add(g.source.pick("Sigmoid", "Tanh", "HardSwish", "Gelu", "Erf"), x),
    lambda g, x: g.add(
        g.source.pick("Softplus", "Mish", "Elu", "Selu", "Softsign", "Abs", "Neg"), x
    ),
    lambda g, x: g.Gelu(x, approximate="tanh"),
    lambda g, x: g.LeakyRelu(x, alpha=g.source.pick(0.1, -0.4, 1.5)),
    lambda g, x: g.HardSigmoid(x, alpha=g.source.pick(0.2, 1 / 6), beta=near(g, 0.5)),
    lambda g, x: g.either_way("Mul", x, g.Sigmoid(g.like(x) if g.source.chance(0.2) else x)),
    lambda g, x: g.either_way("Mul", x, g.Sigmoid(g.Mul(x, 1.702))),
    lambda g, x: g.either_way("Mul", x, g.HardSigmoid(x, alpha=near(g, 1 / 6), beta=0.5)),
    lambda g, x: g.PRelu(x, g.weights(*broadcast_shape(g, x))),
    lambda g, x: g.Where(g.Greater(x, 0.0), x, g.Mul(x, 0.3)),
    lambda g, x: g.add(g.source.pick("Sqrt", "Log", "Reciprocal"), g.Add(g.Abs(x), 0.5)),
    lambda g, x: g.Exp(g.Min(x, 1.0)),
    spelled_gelu,
    spelled_hard_swish,
]


def activation(g, x):
    return g.source.choice(ACTIVATIONS)(g, x)


def broadcast_shape(g, x):
    """A shape that broadcasts to that of x: most often along one axis, such as the channels."""
    kept = g.source.pick({1}, {1}, {x.rank - 1}, {x.rank - 1}, set(), {0, 2}, {1, 2, 3}, {2, 3})
    shape = [size if axis in kept else 1 for axis, size in enumerate(x.shape)]
    while shape and shape[0] == 1 and g.source.chance(0.6):
        shape.pop(0)
    return shape


def with_constant(g, x):
    shape = broadcast_shape(g, x)
    if g.source.chance(0.04):
        shape = [g.source.pick(1, 2)] + [1] * x.rank
    if g.source.chance(0.15):
        return g.Div(x, g.weights(*shape, spread=0.1, mean=g.source.pick(1.5, -1.5)))
    op = g.source.pick("Add", "Add", "Mul", "Mul", "Sub", "Max", "Min")
    neutral = np.full(shape, g.source.pick(0, 1), np.float32)
    return g.either_way(op, x, neutral if g.source.chance(0.1) else g.weights(*shape))


def with_earlier(g, x):
    op = g.source.pick("Add", "Add", "Add", "Sub", "Max", "Mul", "Sum", "Mean")
    if op in ("Sum", "Mean"):
        return g.add(op, x, g.like(x), g.like(x))
    other = g.source.choice(g.values) if g.source.chance(0.2) else g.like(x)
    return g.either_way(op, x, g.Tanh(other) if op == "Mul" else other)


def epilogue(g, x):
    """What follows a layer, in any order."""
    for step in g.source.choices(
        [activation, with_constant, with_earlier], k=g.source.randint(0, 3)
    ):
        x = step(g, x)
    return x


def any_axis(g, x):
    require(x.rank > 0)
    return g.source.randrange(-x.rank if g.opset >= 11 else 0, x.rank)


def reduction(g, x):
    axes = {any_axis(g, x) % x.rank for _ in range(g.source.randint(1, 2))}
    axes = [axis - g.source.pick(0, x.rank) for axis in axes]
    op = g.source.pick(
        "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2"
    )
    if g.source.chance(0.7):
        return g.Sub(x, g.Tanh(g.reduce(op, x, axes)))
    return g.reduce(op, x, axes, g.source.pick(0, 1))


def softmax(g, x):
    axis = g.source.pick(-1, any_axis(g, x))
    if g.source.chance(0.2):
        powers = g.Exp(g.Sub(x, g.reduce("ReduceMax", x, [axis])))
        return g.Div(powers, g.reduce("ReduceSum", powers, [axis]))
    return g.add(g.source.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)


def transpose(g, x):
    require(x.rank > 1)
    order = g.source.sample(range(x.rank), x.rank)
    if g.source.chance(0.6):
        order = g.source.pick([0, *range(2, x.rank), 1], [0, x.rank - 1, *range(1, x.rank - 1)])
    moved = g.Transpose(x, perm=order)
    if g.source.chance(0.5):
        return moved
    moved = g.source.pick(epilogue, softmax, pad, concat, cut)(g, moved)
    return g.Transpose(moved, perm=np.argsort(order).tolist())


def reshape(g, x):
    axis = any_axis(g, x) % x.rank
    head, size, tail = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    factor = g.source.choice([n for n in range(1, size + 1) if size % n == 0])
    if x.rank > 2 and tail:
        return g.reshape(x, (*head, size * tail[0], *tail[1:]), g.source.randint(0, axis))
    return g.source.pick(
        lambda: g.reshape(x, (*head, factor, size // factor, *tail), g.source.randint(0, axis)),
        lambda: g.Flatten(x, axis=axis),
        lambda: g.Squeeze(activation(g, g.Unsqueeze(x, [axis])), [axis]),
    )()


def cut(g, x):
    axis = any_axis(g, x)
    size = x.shape[axis]
    first = g.source.randrange(size)
    if g.source.chance(0.25):
        indices = g.source.pick(-1, [g.source.randrange(-size, size) for _ in range(3)])
        return g.Gather(x, indices, axis=axis)
    step = g.source.pick(1, 1, 1, 2, -1)
    end = g.source.pick(2**62, -1, first + 4) if step > 0 else -size - 1
    return g.Slice(x, [first // 2], [end], [axis], [step])


def split(g, x):
    axis = g.source.pick(1, -1, any_axis(g, x))
    require(x.rank > 1 and x.shape[axis] > 1)
    first = g.source.pick(x.shape[axis] // 2, g.source.randrange(1, x.shape[axis]))
    parts = g.Split(x, [first, x.shape[axis] - first], axis=axis, outputs=2)
    if parts[0].shape == parts[1].shape and g.source.chance(0.5):
        return g.Mul(parts[0], g.Sigmoid(parts[1]))
    return g.Concat(*g.source.sample([parts[0], epilogue(g, parts[1])], 2), axis=axis)


def concat(g, x):
    parts = [x, *(g.like(x) for _ in range(g.source.randint(1, 2)))]
    return g.Concat(*g.source.sample(parts, len(parts)), axis=g.source.pick(1, any_axis(g, x)))


def pad(g, x):
    mode = g.source.pick("constant", "constant", "constant", "reflect", "edge")
    axes = g.source.pick(range(2, x.rank), range(2, x.rank), [any_axis(g, x) % x.rank])
    pads = [g.source.randint(0, min(2, x.shape[i] - 1)) * (i in axes) for i in range(x.rank)]
    ends = [g.source.pick(before, before // 2) for before in pads]
    return g.Pad(x, pads + ends, g.source.pick(None, None, 0.0, 0.8), mode=mode)


def shape_arithmetic(g, x):
    """Sizes that the graph works out from shapes, as exporters of dynamic models write them."""
    axis = any_axis(g, x) % x.rank
    sizes = g.Shape(g.source.pick(x, g.like(x)))
    size = g.source.pick(
        lambda: g.Gather(sizes, [axis]), lambda: g.Slice(sizes, [axis], [axis + 1])
    )()

    def resized(extent):
        return [(*x.shape[:axis], extent, *x.shape[axis + 1 :])]

    if g.source.chance(0.3):
        shape = [1] * axis + [-1] + [1] * (x.rank - axis - 1)
        positions = g.Range(
            0, g.Squeeze(size, [0]), 1, kind=TensorProto.INT64, shapes=[[x.shape[axis]]]
        )
        return g.Add(x, g.Sin(g.Reshape(g.Cast(positions, to=TensorProto.FLOAT), shape)))
    if g.source.chance(0.3):
        return g.Add(x, g.ConstantOfShape(sizes, shapes=[x.shape]))
    require(g.opset >= 10)
    half = g.Div(g.Add(size, [1]), [2])
    if g.source.chance(0.5):
        return g.Slice(x, [0], half, [axis], shapes=resized((x.shape[axis] + 1) // 2))
    return g.Slice(
        x, g.Sub(size, half), g.Mul(size, [2]), [axis], shapes=resized((x.shape[axis] + 1) // 2)
    )


def select(g, x):
    """A result whose size depends on the data."""
    require(x.rank > 1)
    axis = any_axis(g, x)
    scores = g.reduce("ReduceMax", g.Sin(x), [i for i in range(x.rank) if i != axis % x.rank], 0)
    known = len(g.values)
    chosen = g.Compress(x, g.Greater(g.Sin(g.Mul(scores, 3.0)), 0.123), axis=axis, shapes=[x.shape])
    chosen = g.source.pick(spelled_gelu, spelled_hard_swish)(g, chosen)
    total = g.reduce("ReduceSum", g.Tanh(chosen), [axis])
    del g.values[known:]  # their shapes are only bounds
    return g.Add(x, g.Tanh(total))


def rare(g, x):
    axis = any_axis(g, x)
    return g.source.pick(
        lambda: g.Identity(x),
        lambda: g.Dropout(x),
        lambda: g.Cast(g.Cast(x, to=11), to=1),
        lambda: g.Tanh(g.CumSum(x, axis)),
        lambda: g.Tile(x, [g.source.pick(1, 1, 2) for _ in x.shape]),
        lambda: g.Expand(g.reduce("ReduceMax", x, [axis]), g.Shape(x), shapes=[x.shape]),
        lambda: g.TopK(x, [min(3, x.shape[axis])], axis=axis, outputs=2)[0],
        lambda: g.Trilu(x, upper=0),
        lambda: g.Mul(x, g.Reciprocal(g.Cast(g.Gather(g.Shape(x), axis), to=1))),
    )()


SHAPE_KEEPING = [activation, with_constant, with_earlier, softmax]
STEPS = [*SHAPE_KEEPING, epilogue, reduction, transpose, reshape, cut, split, concat, pad]
STEPS += [shape_arithmetic, select, rare]
