"""A bad cell of an image changes only the outputs that read it, and those as in ONNX Runtime."""

import numpy as np
import pytest
from harness import assert_same, gengine
from node_text import ISAS, build, run_on, run_oracle, save

LOWEST = float(np.finfo(np.float32).min)
VALUES = [np.nan, np.inf, -np.inf, LOWEST, 1e20, 1e9, 1e6, 1e4, 300]
SAME = 'auto_pad = "SAME_UPPER"'


def spoil(random, x, values):
    """Each image gets its value in one cell, in scattered cells, or in a region of all channels."""
    cells = np.zeros(x.shape, bool)
    for number, image in enumerate(cells):
        if number % 3 == 2:
            image[(slice(None), *(slice(size // 3 + 1) for size in image.shape[1:]))] = True
        else:
            image.flat[random.integers(image.size, size=4 if number % 3 else 1)] = True
    return np.where(cells, values, x).astype(np.float32), np.where(cells, np.nan, x)


def check(folder, text, kernel, shape, weights, **constants):
    """`kernel` is what the first layer must run on. The input `r` is a residual."""
    random = np.random.default_rng(3)
    values = np.repeat(VALUES, 3).reshape(-1, *[1] * len(shape))
    x = random.standard_normal((len(values), *shape), np.float32)
    w = random.standard_normal(weights, np.float32) * np.float32(0.5)
    w[random.random(weights) < 0.1] = 0
    bad, marked = spoil(random, x, values)
    inputs = {"x": bad, **({"r": x} if "(r)" in text else {})}
    model = build(text, inputs, {"w": w, "b": x.flat[: weights[1]], **constants}, 21, False)
    want = run_oracle(model, inputs)[0]
    is_reached = np.isnan(run_oracle(model, {**inputs, "x": marked})[0])
    assert 0 < is_reached.mean() < 0.9
    # Whether a sum of several of the lowest floats overflows depends on its order.
    is_settled = ~is_reached | (values != LOWEST) | (np.indices(values.shape)[0] % 3 == 0)
    slack = 1e-3 + is_reached * 2e-4 * abs(np.nan_to_num(values, posinf=0, neginf=0))
    arguments = save(folder, model, inputs)
    for isa in ISAS:
        plan = gengine("inspect", "--json", arguments[0], env={"GENGINE_ISA": isa}).stdout
        assert kernel in plan or (isa == "generic" and "F(4,3)" not in kernel)
        got = run_on(isa, folder, *arguments, "--threads", 1)
        is_wrong = is_settled & ~np.isclose(got, want, rtol=0, atol=slack, equal_nan=True)
        assert not is_wrong.any(), (isa, np.argwhere(is_wrong), got[is_wrong], want[is_wrong])
        assert_same(run_on(isa, folder, *arguments, "--threads", 7), got)


@pytest.mark.parametrize(
    ("variant", "shape", "window"),
    [
        ("2-D F(4,3)", (37, 18, 21), (3, 3)),
        ("2-D F(2,3)", (130, 2, 21), (3, 3)),
        ("2-D F(2,5)", (20, 15, 13), (5, 5)),
        ("2-D F(5,2)", (48, 11, 14), (2, 2)),
        ("1-D F(4,3)", (100, 75), (3,)),
        ("1-D F(4,5)", (70, 43, 2), (5, 1)),
        ("1-D F(5,2)", (100, 75), (2,)),
        ("1-D F(5,4)", (37, 150), (7,)),
    ],
)
@pytest.mark.parametrize(
    "text",
    [
        f"y = Conv<{SAME}>(x, w)",
        f"c = Conv<{SAME}>(x, w, b); s = Neg(r); t = Add(c, s); y = LeakyRelu(t)",
    ],
    ids=["alone", "fused"],
)
def test_each_winograd_variant(tmp_path, variant, shape, window, text):
    check(tmp_path, text, variant, shape, (shape[0], shape[0], *window))


def test_groups(tmp_path):
    text = f"c = Conv<{SAME}, group = 3>(x, w); s = Neg(r); y = Add(c, s)"
    check(tmp_path, text, "2-D F(4,3)", (111, 18, 21), (111, 37, 3, 3))


@pytest.mark.parametrize(
    ("variant", "shape", "window", "dilations"),
    [
        ("1-D F(4,3)", (64, 103), (3,), [5]),
        ("1-D F(5,4)", (33, 211), (11,), [3]),
        ("1-D F(4,5)", (40, 91, 2), (9, 1), [2, 1]),
        ("2-D F(4,3)", (37, 23, 21), (3, 3), [3, 2]),
    ],
)
def test_dilated_and_long_kernels(tmp_path, variant, shape, window, dilations):
    pads = [size // 2 * step for size, step in zip(window, dilations, strict=True)] * 2
    text = f"c = Conv<dilations = {dilations}, pads = {pads}>(x, w, b); s = Neg(r); t = Add(c, s)"
    check(tmp_path, text + "; y = LeakyRelu(t)", variant, shape, (shape[0], shape[0], *window))


@pytest.mark.parametrize(
    ("attributes", "kernel", "shape", "weights"),
    [
        ("strides = [2, 2], pads = [1, 1, 1, 1]", "F(5,2)", (48, 9, 10), (48, 16, 3, 3)),
        ("strides = [2, 2], output_padding = [1, 1]", "F(4,3)", (32, 9, 9), (32, 16, 5, 5)),
        ("strides = [2, 2]", "F(5,2)", (48, 9, 9), (48, 16, 4, 4)),
        ("strides = [2]", "1-D F(4,3)", (100, 40), (100, 48, 5)),
        ("strides = [2]", "1-D F(5,4)", (40, 90), (40, 24, 13)),
        ("strides = [3, 2]", "direct", (3, 6, 7), (3, 5, 2, 3)),
        ("strides = [2, 2]", "pointwise", (9, 6, 7), (9, 5, 1, 1)),
    ],
)
def test_transposed_convolutions(tmp_path, attributes, kernel, shape, weights):
    text = f"c = ConvTranspose<{attributes}>(x, w, b); y = LeakyRelu(c)"
    check(tmp_path, text, kernel, shape, weights)


@pytest.mark.parametrize(
    ("text", "kernel", "shape", "weights"),
    [
        ("y = Conv<pads = [1, 1, 1, 1, 1, 1]>(x, w)", "F(4,3)", (12, 5, 8, 8), (32, 12, 3, 3, 3)),
        (f"y = Conv<{SAME}, group = 3>(x, w)", "direct", (15, 9, 9), (21, 5, 3, 3)),
        (f"y = Conv<{SAME}, group = 19>(x, w)", "Channelwise", (19, 9, 9), (38, 1, 3, 3)),
        (
            "y = Conv<dilations = [2, 3], strides = [2, 1]>(x, w)",
            "direct",
            (3, 19, 19),
            (7, 3, 3, 3),
        ),
        ("y = ConvTranspose<strides = [2, 2], group = 3>(x, w)", "direct", (6, 7, 7), (6, 5, 3, 3)),
        (
            "c = Conv(x, w); d = Conv(x, w, b); y = Concat<axis = 1>(c, d)",
            "F(4,3)",
            (32, 10, 10),
            (32, 32, 3, 3),
        ),
        ("p = Pad(x, pads); y = Conv(p, w)", "F(4,3)", (32, 12, 12), (32, 32, 3, 3)),
    ],
)
def test_other_layers(tmp_path, text, kernel, shape, weights):
    check(tmp_path, text, kernel, shape, weights, pads=[0, 0, 4, 1, 0, 0, 0, 3])


def test_an_outlier_is_found_at_any_scale_of_its_channel(tmp_path):
    random = np.random.default_rng(4)
    scales = np.geomspace(1e-8, 1e8, 32, dtype=np.float32).reshape(-1, 1, 1)
    x = random.standard_normal((32, 32, 12, 12), np.float32) * scales
    x[np.arange(32), np.arange(32), 5, 6] = 1e6 * scales.ravel()
    w = random.standard_normal((32, 32, 3, 3), np.float32) / scales
    model = build(f"y = Conv<{SAME}>(x, w)", {"x": x}, {"w": w}, 21, False)
    for isa in ISAS:
        got = run_on(isa, tmp_path, *save(tmp_path, model, {"x": x}))
        error = got - run_oracle(model, {"x": x})[0]
        error[:, :, 4:7, 5:8] = 0
        assert abs(error).max() < 1e-3


def test_threads_that_share_a_few_tiles_agree_on_the_outliers(tmp_path):
    random = np.random.default_rng(5)
    x = random.standard_normal((1, 160, 14, 14), np.float32)
    x[0, 3, 9, 2], x[0, 70, 1, 12] = np.nan, -np.inf
    w = random.standard_normal((160, 160, 3, 3), np.float32) / 20
    model = build(f"y = Conv<{SAME}>(x, w)", {"x": x}, {"w": w}, 21, False)
    arguments, want = save(tmp_path, model, {"x": x}), run_oracle(model, {"x": x})[0]
    for isa in ISAS:
        got = run_on(isa, tmp_path, *arguments, "--threads", 3)
        assert np.allclose(got, want, atol=1e-4, equal_nan=True)
        assert_same(run_on(isa, tmp_path, *arguments, "--threads", 1), got)


def test_an_infinite_weight_stays_infinite(tmp_path):
    x = np.ones((1, 32, 14, 14), np.float32)
    w = np.ones((32, 32, 3, 3), np.float32)
    w[5, 7, 1, 1] = np.inf
    model = build("y = Conv(x, w)", {"x": x}, {"w": w}, 21, False)
    for isa in ISAS:
        got = run_on(isa, tmp_path, *save(tmp_path, model, {"x": x}))
        assert_same(got, run_oracle(model, {"x": x})[0])
