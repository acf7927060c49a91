"""Primitives and attributes that the converter does not write for ONNX or TFLite, against NumPy."""

import math

import numpy as np
import pytest
from cases import assert_passes
from mindspore_builder import (
    NCHW,
    TYPES,
    Model,
    Tensor,
    enum,
    like,
    one_node,
    rows,
    write_case,
)

RANDOM = np.random.default_rng(0)
RELU, RELU6 = enum(1), enum(3)


def gaussian(*shape):
    return RANDOM.normal(size=shape).astype("float32")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def normalized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def case(primitive, inputs, attributes, *outputs, **stated):
    """`stated` has what the file says of the first input."""
    outputs = [y.astype("float32") if y.dtype.kind == "f" else y for y in map(np.asarray, outputs)]
    operands = [like(x, **stated) for x in inputs[:1]] + inputs[1:]
    model = one_node(primitive, operands, *attributes, out=[Tensor(y.dtype.name) for y in outputs])
    return model, [(inputs[:1], outputs)]


X = 4 * gaussian(2, 3, 5, 4)
A, B = gaussian(4), gaussian(4)


def activations():
    """By ActivationType, with an alpha of 0.3 and bounds of -2 and 3."""
    results = [
        *(X, np.maximum(X, 0), sigmoid(X), X.clip(0, 6)),
        *(np.where(X > 0, X, 0.3 * np.expm1(X)), np.where(X > 0, X, 0.3 * X), abs(X)),
        *(X.clip(-1, 1), X / (1 + abs(X)), np.logaddexp(X, 0), np.tanh(X)),
        1.050701 * np.where(X > 0, X, 1.673263 * np.expm1(X)),
        *(X * (X / 6 + 0.5).clip(0, 1), (X / 6 + 0.5).clip(0, 1), X * (X > 0.3)),
        *(X, X.clip(-2, 3), np.sign(X), X * sigmoid(X)),
        *(X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2, X * sigmoid(1.702 * X)),
    ]
    for kind, y in enumerate(results):
        yield f"activation-{kind}", case("Activation", [X], [enum(kind), 0.3, -2.0, 3.0], y)
    y = X * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2
    yield "gelu-approximate", case("Activation", [X], [enum(19), None, None, None, True], y)
    yield "elu", case("Elu", [X], [0.3], results[4])
    yield "leaky-relu", case("LeakyRelu", [X], [0.3], results[5])
    yield "prelu-last", case("PReLUFusion", [X, A], [], np.where(X > 0, X, X * A))
    yield "prelu-shared", case("PReLUFusion", [X, A[:1]], [True], np.where(X > 0, X, X * A[0]))
    x = gaussian(2, 4, 3, 4)
    y = np.where(x > 0, x, x * A[:, None, None])
    yield "prelu-first", case("PReLUFusion", [x, A], [], y, layout=NCHW)


def arithmetic():
    other, small = gaussian(*X.shape), X / 8
    for mode, y in enumerate([X * other, X + other, np.maximum(X, other)]):
        yield f"eltwise-{mode}", case("Eltwise", [X, other], [enum(mode)], y)
    yield "eltwise-of-three", case("Eltwise", [X, other, X], [enum(1)], 2 * X + other)
    yield "exp", case("ExpFusion", [small], [-1.0, 0.5, 0.25], np.exp(small / 2 + 0.25))
    yield "exp-base", case("ExpFusion", [small], [3.0, 0.5, 0.25], 3 ** (small / 2 + 0.25))
    yield "pow", case("PowFusion", [X, [2.0]], [0.5, 1.5], (X / 2 + 1.5) ** 2)
    yield "bias-add", case("BiasAdd", [X, A], [], X + A)
    yield "real-div", case("RealDiv", [X, A], [], X / A)
    yield "log1p", case("Log1p", [abs(X)], [], np.log1p(abs(X)))
    edges = np.float32([0, -np.inf, np.inf, np.nan, 3e38])
    yield "is-finite", case("IsFinite", [edges], [], np.isfinite(edges))
    w, flat = gaussian(4, 20), X.reshape(6, 20)
    y = flat @ w.T + A
    yield "dense", case("FullConnection", [X, w, A], [True, False, 0, RELU], y.clip(0))
    yield "dense-axis-2", case("FullConnection", [X, w, A], [True, True, 2], y.reshape(2, 3, 4))
    w = gaussian(4, 60)
    yield "dense-axis-1", case("FullConnection", [X, w], [False, True, 1], X.reshape(2, 60) @ w.T)


def normalizations():
    variance = A * A
    y = (X - B) / np.sqrt(variance + 0.01)
    yield "batch-norm", case("BatchNorm", [X, B, variance], [0.01], y)
    x = gaussian(2, 4, 3, 5)
    y = normalized(x.reshape(2, 2, -1), 2, 0.01).reshape(x.shape)
    y = y * A[:, None, None] + B[:, None, None]
    yield "group-norm", case("GroupNormFusion", [x, A, B], [2, 0.01], y, layout=NCHW)
    y = normalized(x, (2, 3), 0.01) * A[:, None, None] + B[:, None, None]
    yield "instance-norm-first", case("InstanceNorm", [x, A, B], [0.01], y, layout=NCHW)
    y = normalized(X, (1, 2), 0.01) * A + B
    yield "instance-norm-last", case("InstanceNorm", [X, A, B], [0.01], y)
    row = gaussian(2, 4, 5)
    for x, want in [(X, y), (row, normalized(row, 2, 0.01) * A[:, None] + B[:, None])]:
        model = Model(x)
        unranked = model.node("Dropout", model.inputs)
        model.returns(model.node("InstanceNorm", [unranked, A, B], 0.01))
        yield f"instance-norm-unranked-{x.ndim}", (model, [([x], [want])])
    squares = (X * X).sum(3, keepdims=True)
    y = X / np.sqrt(squares.clip(30))
    yield "l2-normalize", case("L2NormalizeFusion", [X], [[3], 30.0, RELU], y.clip(0))
    for p in (1, 2):
        y = X / np.linalg.norm(X, p, 1, keepdims=True)
        yield f"lp-normalization-{p}", case("LpNormalization", [X], [1, p], y)
    yield "scale-last", case("ScaleFusion", [X, A, B], [-1, RELU6], (X * A + B).clip(0, 6))
    factors = gaussian(3, 5)
    yield "scale-middle", case("ScaleFusion", [X, factors], [1], X * factors[..., None])


def reductions():
    total = enum(4)
    yield "reduce-to-end", case("ReduceFusion", [X, [2]], [False, total, True], X.sum((2, 3)))
    y = X.sum(1, keepdims=True)
    yield "reduce-ignores-coefficient", case("ReduceFusion", [X, [1]], [True, total, False, 0.5], y)
    y = abs(X).sum((1, 2, 3)) * 3
    yield "reduce-absolute", case("ReduceFusion", [X, [1]], [False, enum(6), True, 3.0], y)
    yield "reduce-all", case("ReduceFusion", [X > -4, [3]], [False, enum(7)], (X > -4).all(3))


def moves():
    yield "range", case("Range", [], [TYPES["int32"], 2, 11, 3], np.int32([2, 5, 8]))
    yield "range-default-step", case("Range", [], [None, None, 3], np.int32([0, 1, 2]))
    yield "ones-like", case("OnesLike", [X], [], np.ones_like(X))
    yield "size", case("Size", [X], [], np.int32(X.size))
    mask = X[0, 0] > 0
    yield "non-zero", case("NonZero", [mask], [], np.int32(np.nonzero(mask)))
    yield "select", case("Select", [X > 0, X, -2 * X], [], np.where(X > 0, X, -2 * X))
    x, updates = gaussian(3, 4), gaussian(3, 4)
    y = x.copy()
    np.add.at(y, [2, 0, 2], updates)
    yield "scatter-add", case("TensorScatterAdd", [x, [[2], [0], [2]], updates], [], y)
    yield "dropout", case("Dropout", [X], [0.5], X)
    yield "split-rest", case("Split", [X], [3, [1, 2, -1], 2], *np.split(X, [1, 3], 2))
    yield "split-evenly", case("Split", [X], [2, None, -1], *np.split(X, 2, 3))
    pads = [[0, 0], [1, 2], [2, 0], [0, 1]]
    for mode, name in enumerate(["constant", "reflect", "symmetric"]):
        y = np.pad(X, pads, name, **({} if mode else {"constant_values": 1.5}))
        yield f"pad-{name}", case("PadFusion", [X], [rows(*pads), enum(mode), 1.5], y)
    attributes = [[2, 3], rows([1, 0], [0, 1])]
    y = np.pad(X, [[0, 0], [1, 0], [0, 1], [0, 0]]).reshape(2, 2, 2, 2, 3, 4)
    y = y.transpose(2, 4, 0, 1, 3, 5).reshape(12, 2, 2, 4)
    for suffix in ("", "ND"):
        yield f"space-to-batch{suffix}", case(f"SpaceToBatch{suffix}", [X], attributes, y)
        yield f"batch-to-space{suffix}", case(f"BatchToSpace{suffix}", [y], attributes, X)


def recurrent():
    def run(step, x, w, r, bias, *states):
        """Gives each step's output, and the last states, for each direction."""
        y, states = np.zeros((len(x), *states[0].shape)), np.array(states)
        for way in range(len(w)):
            for t in range(len(x))[:: -1 if way else 1]:
                given = x[t] @ w[way].T + bias[way].reshape(2, -1).sum(0)
                states[:, way] = step(given, r[way], *states[:, way])
                y[t, way] = states[0, way]
        return y, *states

    def lstm(given, r, h, c):
        i, o, f, g = np.split(given + h @ r.T, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c

    def gru(given, r, h):
        update, reset = np.split(sigmoid(given[:, :32] + h @ r[:32].T), 2, 1)
        return [update * h + (1 - update) * np.tanh(given[:, 32:] + reset * h @ r[32:].T)]

    for ways in (1, 2):
        for name, step, gates, states in [("LSTM", lstm, 64, 2), ("GRU", gru, 48, 1)]:
            inputs = [gaussian(3, 2, 4), gaussian(ways, gates, 4), gaussian(ways, gates, 16) / 4]
            inputs += [gaussian(ways, 2 * gates), *gaussian(states, ways, 2, 16)]
            yield f"{name}-{ways}", case(name, inputs, [ways == 2], *run(step, *inputs))


def dynamic_quantization():
    x, w = gaussian(3, 4), gaussian(4, 5)
    model = Model(x)
    rounded = model.node("DynamicQuant", model.inputs, True, out=Tensor("int8"))
    model.returns(model.node("MatMulFusion", [rounded, w]))
    scale = abs(x).max() / 127
    yield "dynamic-quant-symmetric", (model, [([x], [(x / scale).round() * scale @ w])])


FAMILIES = activations, arithmetic, normalizations, reductions, moves, recurrent
CASES = {name: case for family in (*FAMILIES, dynamic_quantization) for name, case in family()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    for name, (model, data_sets) in CASES.items():
        write_case(folder / name, model, data_sets, rtol=1e-4, atol=1e-5)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_a_node_gives_what_numpy_does(folder, name):
    assert_passes(folder, name)
