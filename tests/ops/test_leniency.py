"""Nodes on which the specification is silent or stricter, held against ONNX Runtime."""

import numpy as np
import pytest
from batch import ints
from onnx import AttributeProto
from onnx_text import assert_like_runtime, f32, parse
from peer_nodes import add_like_runtime

REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp".split()


@pytest.mark.parametrize("opset", [11, 18])
def test_reductions_and_squeeze_take_their_axes_as_a_set(batch, opset):
    def add(op, x, axes, **attributes):
        inputs, stated = ([x], {"axes": axes}) if opset < 13 else ([x, ints(*axes)], {})
        add_like_runtime(batch, op, inputs, opset=opset, **stated, **attributes)

    x = 0.1 + np.abs(batch.values((2, 3, 4, 4)))
    for name in REDUCTIONS:
        for axes, keepdims in [([1, -3], 0), ([2, 2], 1), ([3, 2, -1], 0), ([1] * 5, 0)]:
            add("Reduce" + name, x, axes, keepdims=keepdims)
    add("Squeeze", batch.values((1, 3, 1)), [0, -3])
    add("Squeeze", batch.values((1, 3, 1)), [2, 0, 2])
    add_like_runtime(batch, "MeanVarianceNormalization", [x], opset=opset, axes=[2, 2, -1])
    batch.check(opset, 1e-4)


def test_repeated_axes_after_a_convolution(tmp_path):
    model = parse("""main (float[1, 2, 3, 3] x) => (float[] y, float[] z)
        <float[2, 2, 1, 1] w = {1, 2, 3, 4}, int64[2] rows = {2, -2}, int64[3] both = {2, 3, 3}> {
        c = Conv(x, w)
        y = ReduceMean<keepdims = 0>(c, rows)
        z = ReduceMax<keepdims = 0>(c, both)
    }""")
    assert_like_runtime(tmp_path, model, [f32(range(18)).reshape(1, 2, 3, 3)])


@pytest.mark.parametrize("outputs", ["", ", float[] a, float[] b, float[] c, float[] d"])
def test_batch_normalization_with_five_outputs_uses_the_batch(tmp_path, outputs):
    text = f"""main (float[2, 2, 2, 1] x) => (float[] y{outputs})
        <float[2, 2, 1, 1] w = {{1, 2, 3, -4}}, float[2] s = {{2, 3}}, float[2] k = {{0, 7}},
        float[2] m = {{1, 5}}, float[2] v = {{4, 9}}> {{
        t = Conv(x, w)
        y, a, b, c, d = BatchNormalization(t, s, k, m, v)
    }}"""
    x = f32(3, 1, 4, 1, 5, 9, 2, 6).reshape(2, 2, 2, 1)
    assert_like_runtime(tmp_path, parse(text, opset=12), [x])


def test_empty_words_mean_the_default(batch):
    x = batch.values((1, 2, 5, 5))
    add_like_runtime(batch, "Conv", [x, batch.values((2, 2, 3, 3))], auto_pad="", pads=[1] * 4)
    add_like_runtime(batch, "ConvTranspose", [x, batch.values((2, 2, 3, 3))], auto_pad="")
    for op in ("MaxPool", "AveragePool", "LpPool"):
        add_like_runtime(batch, op, [x], auto_pad="", kernel_shape=[2, 2], pads=[1, 0, 0, 1])
    add_like_runtime(batch, "ScatterND", [f32(1, 2), ints([1]), f32([7])], reduction="")
    add_like_runtime(batch, "ScatterElements", [f32(1, 2), ints(1), f32([7])], reduction="")
    batch.check(21, 1e-4)


def test_an_empty_list_of_activations_means_the_default(tmp_path):
    model = parse("""main (float[2, 1, 1] x) => (float[] y) <float[1, 3, 1] w = {1, -2, 0.5}> {
        y = GRU<hidden_size = 1>(x, w, w)
    }""")
    model.graph.node[0].attribute.add(name="activations", type=AttributeProto.STRINGS)
    assert_like_runtime(tmp_path, model, [f32([[1]], [[-2]])])


def test_operands_of_unusual_shapes(batch):
    x = batch.values((3, 4))
    for data, slope in [(x[0], x), (x[:, :1], x[0]), (f32(-2), f32([3])), (x, x[None, :1])]:
        add_like_runtime(batch, "PRelu", [data, slope])
    add_like_runtime(batch, "Compress", [x, np.bool_([1, 0, 1, 1, 1])], axis=0)
    add_like_runtime(batch, "Compress", [x, x > 0])
    add_like_runtime(batch, "Resize", [x, None, f32([[2, 2]])])
    add_like_runtime(batch, "Einsum", [x], equation="ij - > ji")
    add_like_runtime(batch, "MeanVarianceNormalization", [batch.values((2, 3, 4))])
    add_like_runtime(batch, "LayerNormalization", [x, x[0]], note="any")
    batch.check(21, 1e-4)


def test_a_pool_may_be_larger_than_its_input(batch):
    x = batch.values((1, 2, 5, 5))
    for op in ("MaxPool", "AveragePool", "LpPool"):
        for stride in (1, 2):
            add_like_runtime(batch, op, [x], kernel_shape=[6, 2], strides=[stride, 1])
    batch.check(21, 1e-4)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "AveragePool count_include_pad = 1,"])
def test_an_image_of_any_size_may_shrink_below_a_pool(tmp_path, op):
    name, _, attribute = op.partition(" ")
    model = parse(f"""main (float[1, 2, h, w] x) => (float[] y)
        <float[2, 2, 1, 1] k = {{1, -2, 3, 4}}> {{
        c = Conv(x, k)
        y = {name}<{attribute} kernel_shape = [4, 4], strides = [2, 2]>(c)
    }}""")
    random = np.random.default_rng(0)
    sizes = [(6, 6), (3, 6), (3, 3), (2, 6), (6, 1), (4, 3)]
    assert_like_runtime(tmp_path, model, *[[random.random((1, 2, *s), "f")] for s in sizes])


def test_quantised_pools_may_have_their_channels_last(tmp_path):
    model = parse("""main (uint8[1, 3, 3, 2] x) => (uint8[] y, uint8[] g)
        <float s = {0.5}, uint8 z = {3}> {
        y = com.microsoft.QLinearAveragePool<kernel_shape = [3, 1], channels_last = 1>(
            x, s, z, s, z)
        g = com.microsoft.QLinearGlobalAveragePool<channels_last = 1>(x, s, z, s, z)
    }""")
    model.opset_import.add(domain="com.microsoft", version=1)
    assert_like_runtime(tmp_path, model, [np.arange(18, dtype=np.uint8).reshape(1, 3, 3, 2) ** 2])


def test_samples_fall_on_the_border_as_in_float32(batch):
    for width in (3, 6, 11):
        x = f32(range(1, width + 1)).reshape(1, 1, 1, -1)
        for start, end, size in [(-0.1, 0.5, 7), (0.4, 1.3, 4), (-0.3, 0.6, 4), (0.2, 1.2, 16)]:
            add_like_runtime(
                batch,
                "Resize",
                [x, f32(0, 0, 0, start, 1, 1, 1, end), None, ints(1, 1, 1, size)],
                coordinate_transformation_mode="tf_crop_and_resize",
                extrapolation_value=-9.0,
                mode="linear",
            )
        ends = np.arange(-30, 40) / 10
        rois = f32([[low, 0, high, 1] for low in ends[:25] for high in width + ends[30::3]])
        indices = np.zeros(len(rois), np.int64)
        add_like_runtime(batch, "RoiAlign", [x, rois, indices], output_width=5, sampling_ratio=3)
    batch.check(21, 1e-4)
