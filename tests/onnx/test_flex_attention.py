"""FlexAttention with modifier graphs, beyond ONNX's own cases."""

import numpy as np
from onnx_text import assert_gives, parse


def test_modifiers_see_grouped_heads_and_outer_values_at_any_size(tmp_path):
    model = parse("""main (float[b, 6, l, e] q, float[b, 2, s, e] k, float[b, 2, s, 5] v,
                           float[6, 1, s] bias) => (float[] y) {
        y = ai.onnx.preview.FlexAttention(q, k, v) <
            score_mod = scores (float[] x) => (float[] z) { z = Add(x, bias) },
            prob_mod = weights (float[] x) => (float[] z) { z = Mul(x, x) }>
    }""")
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    random = np.random.default_rng(0)
    data_sets = []
    for batch, rows, keys, size in [(2, 3, 4, 8), (1, 1, 7, 3)]:
        shapes = [(batch, 6, rows, size), (batch, 2, keys, size), (batch, 2, keys, 5), (6, 1, keys)]
        q, k, v, bias = inputs = [random.standard_normal(shape, np.float32) for shape in shapes]
        powers = np.exp(q @ k.repeat(3, 1).swapaxes(2, 3) / size**0.5 + bias)
        y = (powers / powers.sum(3, keepdims=True)) ** 2 @ v.repeat(3, 1)
        data_sets.append((inputs, [y]))
    assert_gives(tmp_path, model, *data_sets)
