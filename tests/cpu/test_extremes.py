"""On huge, tiny, infinite and NaN values the tuned kernels agree with the reference kernels, which
compute in float64. Each item of a batch is one kind of input."""

import numpy as np
import pytest
from node_text import ISAS, build, run_on, run_oracle, save

random = np.random.default_rng(8)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def extremes(*shape):
    """Inputs of this shape with each kind of extreme value, by name."""
    noise = np.clip(normal(*shape), -3, 3)
    kinds = {f"noise of {size}": noise * size for size in (1, 100, 1e15, 1e19, 1e25, 1e38)}
    kinds |= {f"noise of {size}": noise * size for size in (1e-10, 1e-20, 1e-25, 1e-30)}
    kinds |= {"large mean": 3e38 - abs(noise) * 1e36, "both ends": np.sign(noise) * 3e38}
    kinds |= {"one other sign": np.where(noise == noise.max(), 3e38, -3e38)}
    for value in (0, 1e20, 3e38, np.finfo(np.float32).min, np.inf, -np.inf, np.nan):
        kinds[f"all {value}"] = np.full(shape, value)
        kinds[f"one {value}"] = np.where(noise == noise.max(), value, noise)
    return {name: array.astype(np.float32) for name, array in kinds.items()}


def check(
    folder,
    text,
    shape,
    cancels=False,
    floor=1e-35,
    largest=np.inf,
    opset=23,
    others=(),
    **constants,
):
    """If terms may cancel, the error is measured against the input."""
    kinds = extremes(*shape)
    kinds = {name: x for name, x in kinds.items() if not largest < abs(x).max() < np.inf}
    x = np.stack(list(kinds.values()))
    inputs = {"x": x, **{name: normal(*x.shape) for name in others}}
    arguments = save(folder, build(text, inputs, constants, opset, False), inputs)
    want = run_on("generic", folder, *arguments, "--reference")
    faults = []
    for isa in ISAS:
        got = run_on(isa, folder, *arguments)
        for name, given, a, b in zip(kinds, x, got, want, strict=True):
            scale = np.append(b, given if cancels else 0)
            slack = 2e-5 * float(abs(scale[np.isfinite(scale)]).max(initial=0)) + floor
            is_wrong = ~np.isclose(a.astype(float), b, rtol=0, atol=slack, equal_nan=True)
            if is_wrong.any():
                faults.append(f"{isa}, {name}: {a[is_wrong][0]} for {b[is_wrong][0]}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("epsilon", [1e-5, 0.0])
@pytest.mark.parametrize(
    "text",
    [
        "y = LayerNormalization<epsilon = {}>(x, row, row)",
        "y = RMSNormalization<epsilon = {}>(x, row)",
        "y = InstanceNormalization<epsilon = {}>(x, column, column)",
        "p = MaxPool<kernel_shape = [1]>(x);"  # which makes it channels-last
        "y = InstanceNormalization<epsilon = {}>(p, column, column)",
        "y = GroupNormalization<epsilon = {}, num_groups = 2>(x, column, column)",
    ],
)
def test_normalisations(tmp_path, text, epsilon):
    check(tmp_path, text.format(epsilon), (4, 77), row=normal(77), column=normal(4))


def test_a_row_of_one_huge_number_normalises_to_zeros(tmp_path):
    x = np.full((2, 77), -3e38, np.float32)
    model = build("y = LayerNormalization(x, one)", {"x": x}, {"one": np.ones(77)}, 23, False)
    for isa in ISAS:
        assert (run_on(isa, tmp_path, *save(tmp_path, model, {"x": x})) == 0).all()


@pytest.mark.parametrize("axes", [[2], [1]])
@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min", "L2", "SumSquare"])
def test_reductions(tmp_path, op, axes):
    cancels = op in ("Sum", "Mean")
    check(tmp_path, f"y = Reduce{op}(x, axes)", (21, 77), cancels, axes=axes)


@pytest.mark.parametrize(
    "text",
    [
        "y = GlobalAveragePool(x)",
        "y = GlobalMaxPool(x)",
        "y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)",
        "y = AveragePool<kernel_shape = [2, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(x)",
        "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)",
        "p = MaxPool<kernel_shape = [2, 2]>(x); y = GlobalAveragePool(p)",
        'y = Resize<mode = "linear">(x, "", scales)',
        'y = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">(x, "", scales)',
        'y = Resize(x, "", scales)',
    ],
)
def test_pools_and_resizes(tmp_path, text):
    check(tmp_path, text, (70, 5, 15), True, scales=[1.0, 1.0, 2.0, 2.0])


@pytest.mark.parametrize(("shape", "axis"), [((3, 77), 2), ((21, 19), 1), ((9, 5), 2)])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_softmax(tmp_path, op, shape, axis):
    check(tmp_path, f"y = {op}<axis = {axis}>(x)", shape)


@pytest.mark.parametrize("operands", ["x, a, b", "a, x, b", "a, b, x", "x, x, x", "a, b, a, x"])
@pytest.mark.parametrize("causal", [0, 1])
def test_attention(tmp_path, operands, causal):
    text = f"y = Attention<is_causal = {causal}>({operands})"
    check(tmp_path, text, (2, 20, 20), others="ab")


@pytest.mark.parametrize(("keys", "values", "mask"), ["xba", "bxa", "bax"])
def test_attention_that_is_spelled_out(tmp_path, keys, values, mask):
    text = f"""s = MatMul(a, {keys}); t = Mul(s, half); u = Add(t, {mask})
        p = Softmax(u); y = MatMul(p, {values})"""
    # Between separate nodes, a score beyond float32 becomes an infinity.
    check(
        tmp_path, text, (2, 20, 20), largest=1e30 if keys == "x" else np.inf, others="ab", half=0.5
    )


def test_what_attention_masks_may_be_anything(tmp_path):
    q, k, v = normal(3, 1, 2, 20, 20)
    keep = np.arange(20) < 15
    model = build(
        "y = Attention(q, k, v, keep)",
        {"q": q, "k": k, "v": v},
        {"keep": np.tile(keep, (20, 1))},
        23,
        False,
    )
    want = run_oracle(model, {"q": q, "k": k, "v": v})[0]
    k[:, :, ~keep] = v[:, :, ~keep] = np.array([[np.nan], [np.inf], [-np.inf], [3e38], [-3e38]])
    arguments = save(tmp_path, model, {"q": q, "k": k, "v": v})
    for isa in ISAS:
        assert np.allclose(run_on(isa, tmp_path, *arguments), want, atol=1e-5)


UNARY = """Relu LeakyRelu Elu Sigmoid HardSigmoid HardSwish Tanh Gelu Mish Softplus Erf Exp Log Sqrt
    Reciprocal Sin Cos Floor Ceil Round Abs Swish"""


@pytest.mark.parametrize(
    "text",
    [
        *(f"y = {op}(x)" for op in UNARY.split()),
        'y = Gelu<approximate = "tanh">(x)',
        "s = Sigmoid(x); y = Mul(x, s)",
        "y = Clip(x, half, three)",
        "y = Clip(x, half)",
        "y = Max(half, x)",
        "y = Min(x, half)",
        "y = PRelu(x, half)",
        "y = Pow(x, half)",
        "y = Pow(x, three)",
        "q = QuantizeLinear(x, half); y = DequantizeLinear(q, half)",
        "q, s, z = DynamicQuantizeLinear(x); y = DequantizeLinear(q, s, z)",
    ],
)
def test_activations(tmp_path, text):
    check(tmp_path, text, (77,), floor=1e-20, opset=24, half=0.5, three=3.0)


@pytest.mark.parametrize("start", ["x, w, r", 'a, w, r, "", "", h'])
@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(tmp_path, op, gates, start):
    text = f"h = Gather<axis = 1>(x, first); y = {op}<hidden_size = 9, layout = 1>({start})"
    w, r = normal(2, 1, gates * 9, 9) / 20
    check(tmp_path, text, (5, 9), others="a", w=w, r=r, first=[0])
