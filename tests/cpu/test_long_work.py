"""Work that is cut into chunks, so that it can be cancelled, still gives the right result."""

import numpy as np
import pytest
from harness import assert_same
from node_text import build, run_on, run_oracle, save

LONG = (1 << 22) + 77
random = np.random.default_rng(9)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def run(folder, text, x, **constants):
    model = build(text, {"x": x}, constants, 21, False)
    arguments = save(folder, model, {"x": x})
    got = run_on("", folder, *arguments, "--threads", 1)
    assert_same(run_on("", folder, *arguments, "--threads", 3), got)
    return got, model


def log_softmax(x):
    return x - np.log(np.exp(x).sum())


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        (
            "y = LayerNormalization(x, x, x)",
            lambda x: (x - x.mean()) / np.sqrt(x.var() + 1e-5) * x + x,
        ),
        ("y = Softmax(x)", lambda x: np.exp(log_softmax(x))),
        ("y = LogSoftmax(x)", log_softmax),
        ("y = ReduceMean(x)", np.mean),
        ("y = ReduceMin(x)", np.min),
        ("y = ReduceL2(x)", np.linalg.norm),
        ("y = GlobalAveragePool(x)", np.mean),
        ("y = GlobalMaxPool(x)", np.max),
        ("q, y, z = DynamicQuantizeLinear(x)", lambda x: np.ptp(x) / 255),
    ],
)
def test_one_long_row(tmp_path, text, formula):
    x = normal(1, 1, LONG) + 1
    x[..., -50:] += 9
    x[..., -1] = -9
    want = formula(x.astype(np.float64))
    assert abs(run(tmp_path, text, x)[0] - want).max() < 2e-6 * abs(want).max()


@pytest.mark.parametrize(
    ("text", "shape", "weights"),
    [
        ("y = LogSoftmax<axis = 1>(x)", (2, 530000, 3), ()),
        ("y = ReduceSum(x, second)", (1, 70000, 70), ()),
        ("c = Conv<strides = [1, 2]>(x, w); y = Relu(c)", (1, 200, 3, 1001), (800, 200, 3, 2)),
        ("y = Conv<pads = [9, 2000]>(x, w)", (1, 1, 3000), (1, 1, 2100)),
        ("y = MaxPool<kernel_shape = [2100], pads = [900, 1000]>(x)", (1, 3, 3000), ()),
        ("y = AveragePool<kernel_shape = [2100], pads = [900, 1000]>(x)", (1, 3, 3000), ()),
        (
            "q = Cast<to = 3>(x); i = ConvInteger(q, k); y = Cast<to = 1>(i)",
            (1, 128, 3, 8000),
            (9, 128, 3, 5),
        ),
    ],
)
def test_wide_layers_and_large_windows(tmp_path, text, shape, weights):
    x, w = normal(*shape), normal(*weights)
    got, model = run(tmp_path, text, x, w=w, k=(w * 20).astype(np.int8), second=[1])
    want = run_oracle(model, {"x": x})[0]
    assert abs(got - want).max() < 2e-5 * abs(want).max()
