"""Steps for rows of features: dense layers, normalisations, attention and recurrent layers."""

import numpy as np

from .graph import require
from .tensors import activation, epilogue, near, with_constant
from .vision import batch_norm, channels


def linear(g, x, outputs):
    require(x.rank > 0 and x.shape[-1] < 2000)
    depth = x.shape[-1]
    if g.source.chance(0.2):
        weights = g.Transpose(g.weights(outputs, depth, spread=depth**-0.5))
    else:
        weights = g.weights(depth, outputs, spread=depth**-0.5)
    y = g.MatMul(x, weights)
    return g.either_way("Add", y, g.weights(outputs)) if g.source.chance(0.7) else y


def dense(g, x):
    require(x.rank > 0)
    y = linear(g, x, g.source.pick(x.shape[-1], channels(g), 130))
    return epilogue(g, batch_norm(g, y) if g.source.chance(0.1) else y)


def gemm(g, x):
    require(x.rank > 0)
    x = x if x.rank == 2 else g.Flatten(x, axis=-1)
    turn_a, turn_b = int(g.source.chance(0.15)), g.source.pick(0, 1)
    rows, depth = x.shape[:: 1 - 2 * turn_a]
    columns = channels(g)
    weights = g.weights(*(depth, columns)[:: 1 - 2 * turn_b], spread=depth**-0.5)
    addend = g.weights(*g.source.pick([columns], [1, columns], [rows, 1], [], [rows, columns]))
    factors = {"alpha": g.source.pick(1.0, 1.0, -0.5), "beta": g.source.pick(1.0, 1.0, 0.0, 2.0)}
    y = g.Gemm(
        x, weights, g.source.pick(addend, addend, None), transA=turn_a, transB=turn_b, **factors
    )
    return epilogue(g, batch_norm(g, y) if g.source.chance(0.15) else y)


def product(g, x):
    """The products whose second operand is not a matrix of weights."""
    require(x.rank > 1)
    swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    other, spread = g.Tanh(g.like(x)), x.shape[-1] ** -0.5
    y = g.source.pick(
        lambda: g.Mul(g.MatMul(x, g.Transpose(other, perm=swap)), spread),
        lambda: g.Div(g.MatMul(g.Transpose(x, perm=swap), other), float(x.shape[-2])),
        lambda: g.MatMul(g.weights(channels(g), x.shape[-2], spread=x.shape[-2] ** -0.5), x),
        lambda: g.MatMul(x, g.weights(x.shape[-1], spread=spread)),
        lambda: g.MatMul(x, g.weights(*x.shape[-3:-2], x.shape[-1], 5, spread=spread)),
        lambda: g.Mul(g.Einsum(x, other, equation="...id,...jd->...ij"), spread),
    )()
    return epilogue(g, y)


def feed_forward(g, x):
    hidden = activation(g, linear(g, x, g.source.pick(20, 96, 150)))
    if g.source.chance(0.3):
        hidden = g.Mul(hidden, linear(g, x, hidden.shape[-1]))
    return g.either_way("Add", x, linear(g, hidden, x.shape[-1]))


def layer_norm(g, x):
    require(x.rank > 1)
    axes = g.source.pick([-1], [-1], [x.rank - 1], [-2, -1], [1])
    require(x.shape[axes[-1]] > 3)
    epsilon = g.source.pick(1e-3, 0.1)
    if g.source.chance(0.35):
        shape = x.shape[axes[0] :]
        bias = g.source.pick(g.weights(*shape), None)
        op = "RMSNormalization" if g.opset >= 23 and not bias else "LayerNormalization"
        operands = [x, g.weights(*shape), bias][: 3 if bias else 2]
        return g.add(op, *operands, axis=axes[0], epsilon=epsilon)
    centred = g.Sub(x, g.reduce("ReduceMean", x, axes)) if g.source.chance(0.7) else x
    square = g.Pow(centred, 2.0) if g.source.chance(0.6) else g.Mul(centred, centred)
    variance = g.reduce("ReduceMean", square, [0] if g.source.chance(0.05) else axes)
    deviation = g.Sqrt(g.either_way("Add", variance, epsilon))
    if g.source.chance(0.6):
        y = g.Div(centred, deviation)
    else:
        inverse = g.source.pick(
            lambda: g.Reciprocal(deviation), lambda: g.Div(near(g, 1), deviation)
        )
        y = g.either_way("Mul", centred, inverse())
    if g.source.chance(0.2):
        return with_constant(g, y)
    return g.either_way(
        "Add", g.either_way("Mul", y, g.weights(x.shape[-1])), g.weights(x.shape[-1])
    )


def mask_scores(g, scores):
    batch, heads, rows, columns = scores.shape
    shape = g.source.pick(
        (rows, columns), (batch, 1, 1, columns), (heads, rows, columns), (rows, 1)
    )
    keep = g.source.arrays.random(shape) < 0.7
    keep[..., 0] = True
    lowest = g.source.pick(-np.inf, float(np.finfo(np.float32).min), -1e4)
    return g.source.pick(
        lambda: g.either_way("Add", scores, np.where(keep, 0, lowest).astype(np.float32)),
        lambda: g.Where(keep, scores, lowest),
        lambda: g.Where(~keep, lowest, scores),
        lambda: g.Add(scores, g.weights(*shape)),
        lambda: g.Mul(scores, near(g, 0.5)),
    )()


def spelled_attention(g, query, key, value):
    scale = query.shape[-1] ** -0.5
    query, value = (g.Transpose(part, perm=[0, 2, 1, 3]) for part in (query, value))
    if g.source.chance(0.5):
        key = g.Transpose(key, perm=[0, 2, 3, 1])
    else:
        key = g.Transpose(g.Transpose(key, perm=[0, 2, 1, 3]), perm=[0, 1, 3, 2])
    scores = g.source.pick(
        lambda: g.Div(g.MatMul(query, key), 1 / scale),
        lambda: g.MatMul(g.Mul(query, scale), key),
        lambda: g.MatMul(g.Mul(query, scale**0.5), g.Mul(key, scale**0.5)),
    )()
    for _ in range(g.source.pick(0, 1, 1, 2)):
        scores = mask_scores(g, scores)
    shares = g.Softmax(scores, axis=2 if g.source.chance(0.03) else g.source.pick(-1, 3))
    if g.source.chance(0.2):
        shares = g.Where(g.IsNaN(shares), g.source.pick(0.0, 0.0, 1.0), shares)
    return g.MatMul(shares, value)


def attention(g, x):
    require(x.rank == 3 and x.shape[1] < 200)
    heads, depth = g.source.pick(1, 2, 3, 4), g.source.pick(4, 7, 16, 32)
    memory = g.Concat(g.like(x), x, axis=1) if g.source.chance(0.2) else x
    shared = g.source.pick(heads, heads, heads, 1)

    def project(rows, count):
        return g.reshape(linear(g, rows, count * depth), (*rows.shape[:2], count, depth), 2)

    parts = [project(x, heads), project(memory, shared), project(memory, shared)]
    if g.opset >= 23 and memory is x and g.source.chance(0.6):
        parts = [g.Transpose(part, perm=[0, 2, 1, 3]) for part in parts]
        y = g.Attention(*parts, is_causal=g.source.pick(0, 1))
    else:
        y = spelled_attention(g, *parts)
    y = g.reshape(g.Transpose(y, perm=[0, 2, 1, 3]), (*x.shape[:2], heads * depth), 2)
    return g.Add(x, linear(g, y, x.shape[2]))


def recurrent(g, x):
    require(x.rank == 3 and max(x.shape) < 150)
    op, gates = g.source.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction = g.source.pick("forward", "forward", "reverse", "bidirectional")
    ways, size = 1 + (direction == "bidirectional"), g.source.pick(1, 5, 16, 19, 40)
    x = g.Transpose(x, perm=[1, 0, 2]) if g.source.chance(0.7) else x
    steps, batch, depth = x.shape
    optional = [
        g.weights(ways, 2 * gates * size),
        g.source.arrays.integers(1, steps + 1, batch).astype(np.int32),
        g.weights(ways, batch, size),
        *([g.weights(ways, batch, size), g.weights(ways, 3 * size)] if op == "LSTM" else []),
    ]
    results = g.add(
        op,
        x,
        g.weights(ways, gates * size, depth, spread=depth**-0.5),
        g.weights(ways, gates * size, size, spread=0.5 * size**-0.5),
        *(operand if g.source.chance(0.4) else None for operand in optional),
        outputs=3 if op == "LSTM" else 2,
        hidden_size=size,
        direction=direction,
        **({"linear_before_reset": g.source.pick(0, 1)} if op == "GRU" else {}),
    )
    return g.reshape(g.Transpose(results[0], perm=[2, 0, 1, 3]), (batch, steps, ways * size), 2)


STEPS = [dense, layer_norm, attention] * 3 + [feed_forward, gemm, product, recurrent] * 2
