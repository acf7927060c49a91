"""cpu.precision=bfloat16 rounds the operands of large products, on a CPU that gains by it."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs
from node_text import build, run_oracle, save

HAS_BFLOAT16 = "GENGINE_HAS_BFLOAT16" in os.environ or bool(
    {"avx512_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split())
)
ROUNDING = ("--set", "cpu.precision=bfloat16")


def rounded(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32)


@pytest.mark.parametrize(
    ("text", "shape", "weights", "is_large"),
    [
        ("p = MatMul(x, w); s = Add(p, b); y = Relu(s)", (37, 100), (100, 70), True),
        ("y = Gemm<transB = 1>(x, w, b)", (1, 1300), (70, 1300), True),
        ("c = Conv(x, w, b); y = Tanh(c)", (1, 65, 5, 9), (70, 65, 1, 1), True),
        (
            "y = Conv<group = 2, strides = [2, 2], pads = [1, 1, 1, 1]>(x, w, b)",
            (2, 26, 9, 8),
            (70, 13, 3, 3),
            True,
        ),
        ("y = MatMul(x, w)", (37, 20), (20, 70), False),
        ("y = Conv(x, w)", (1, 3, 12, 12), (70, 3, 5, 5), False),
    ],
)
def test_only_the_operands_are_rounded(tmp_path, text, shape, weights, is_large):
    random = np.random.default_rng(0)
    x, w, b = (random.standard_normal(size, np.float32) / 2 for size in (shape, weights, 70))
    model = build(text, {"x": x}, {"w": w, "b": b}, 21, False)
    exact = run_oracle(model, {"x": x})[0]
    coarse = build(text, {"x": x}, {"w": rounded(w), "b": b}, 21, False)
    want = run_oracle(coarse, {"x": rounded(x)})[0]
    assert abs(want - exact).max() > 2e-3
    arguments = (*save(tmp_path, model, {"x": x}), "--cache-dir", tmp_path / "cache")
    np.testing.assert_allclose(run_outputs(tmp_path, *arguments)[0], exact, rtol=0, atol=1e-4)
    got = run_outputs(tmp_path, *arguments, *ROUNDING, "--threads", 1)[0]
    want = want if HAS_BFLOAT16 and is_large else exact
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-4)
    assert_same(run_outputs(tmp_path, *arguments, *ROUNDING, "--threads", 3)[0], got)


def test_another_precision_is_refused_and_a_valid_one_gets_no_warning(tmp_path):
    inputs = {"x": np.ones(3, np.float32)}
    arguments = save(tmp_path, build("y = Relu(x)", inputs, {}, 21, False), inputs)
    done = gengine("run", *arguments, "--set", "cpu.precision=bf16", status=None)
    assert done.returncode and "must be float32 or bfloat16, not 'bf16'" in done.stderr
    assert gengine("run", *arguments, "--set", "cpu.precision=float32").stderr == ""
