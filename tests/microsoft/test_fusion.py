"""Layers as ONNX Runtime's tools write them reach the tuned kernels, with open shapes."""

import numpy as np
import pytest
from contrib_nodes import DOMAIN, compiled_ops, session
from harness import check_all_modes, write_case
from onnx import numpy_helper
from onnx_text import parse

ENCODER = """main (int32[b, s] ids, int32[b, s] mask) => (T[] y) {
    x, lengths = ms.EmbedLayerNormalization<epsilon = 1e-5>(ids, "", words, places, "", g, c, mask)
    heads = ms.Attention<num_heads = 2>(x, wide, wide_bias, lengths)
    mixed = MatMul(heads, square)
    z = ms.SkipLayerNormalization(x, mixed, g, c, c)
    inner = MatMul(z, wide)
    active = ms.BiasGelu(inner, wide_bias)
    outer = ms.FusedMatMul<transB = 1>(active, wide)
    y = ms.SkipLayerNormalization(outer, z, g, c, c)
}"""
# The second layer reads the first one's cache as its past.
DECODER = """main (T[b, s, 32] x, T[b, 1, p, 16] k, T[b, 1, p, 16] v, int32[b] last, int32 total)
    => (T[] y, T[] k2, T[] v2) {
    z = SimplifiedLayerNormalization(x, g)
    a, k1, v1 = ms.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
        qkv, "", "", k, v, last, total, cos, sin)
    qkv = MatMul(z, packed)
    mixed = MatMul(a, square)
    normed = ms.SkipSimplifiedLayerNormalization(x, mixed, g)
    again = MatMul(normed, packed)
    y, k2, v2 = ms.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
        again, "", "", k1, v1, last, total, cos, sin)
}"""
WEIGHTS = {
    "words": (9, 32),
    "places": (9, 32),
    "g": (32,),
    "c": (32,),
    "square": (32, 32),
    "wide": (32, 96),
    "wide_bias": (96,),
    "packed": (32, 64),
    "cos": (9, 8),
    "sin": (9, 8),
}
random = np.random.default_rng(5)


def build(text, dtype):
    element = "float" if dtype == np.float32 else "float16"
    model = parse(text.replace("ms.", f"{DOMAIN}.").replace("T[", f"{element}["))
    model.opset_import.add(domain=DOMAIN, version=1)
    for name, shape in WEIGHTS.items():
        weights = np.random.default_rng(list(name.encode())).standard_normal(shape) / 4
        model.graph.initializer.append(numpy_helper.from_array(weights.astype(dtype), name))
    return model


def compile_and_check(folder, text, dtype, steps):
    """ONNX Runtime computes in float32, since it lacks some of the ops in float16."""
    peer = session(build(text, np.float32))
    names = [port.name for port in peer.get_inputs()]

    def rounded(arrays):
        return [array.astype(dtype) if array.dtype == np.float32 else array for array in arrays]

    data = [
        (rounded(inputs), rounded(peer.run(None, dict(zip(names, inputs, strict=True)))))
        for inputs in steps
    ]
    tolerance = 2e-5 if dtype == np.float32 else 4e-3
    check_all_modes(write_case(folder, build(text, dtype), data, tolerance, tolerance))
    return compiled_ops(folder / "model.onnx")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_encoder_leaves_no_sum_activation_or_transpose_alone(tmp_path, dtype):
    steps = [
        [np.int32(random.integers(0, 9, (2, length))), np.int32(np.arange(length) < [[2], [9]])]
        for length in (3, 7)
    ]
    ops = compile_and_check(tmp_path, ENCODER, dtype, steps)
    assert (ops["cpu.Attention"], ops["cpu.Dense"], ops["cpu.Elementwise"]) == (1, 4, 1)
    assert not ops.keys() & {"Transpose", "Softmax", "MatMul", "Split", "Add", "Gelu"}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_decoder_makes_one_mask_and_repeats_no_keys(tmp_path, dtype):
    def step(tokens, past, lengths):
        cache = random.standard_normal((2, 2, 1, past, 16), np.float32)
        x = random.standard_normal((2, tokens, 32), np.float32)
        return [x, *cache, np.int32(lengths) - 1, np.array(max(lengths), np.int32)]

    ops = compile_and_check(tmp_path, DECODER, dtype, [step(4, 0, [4, 4]), step(1, 4, [3, 5])])
    assert (ops["cpu.Attention"], ops["microsoft.Locate"], ops["cpu.Dense"]) == (2, 1, 3)
    assert not ops.keys() & {"Transpose", "Softmax", "MatMul", "Expand", "Add", "cpu.Elementwise"}
