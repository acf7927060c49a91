"""Small ONNX networks, converted by MindSpore Lite, give what ONNX Runtime gives for them."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import assert_passes, convert_case, verdicts
from mindspore_conversions import Peer, needs_converter, quantized, read_case, write_conversion
from onnx_text import parse

pytestmark = needs_converter

WINDOW = "kernel_shape=[3,3], strides=[2,2], dilations=[1,1], pads=[1,0,1,2]"
LINE = "kernel_shape=[3], strides=[2], dilations=[1], pads=[1,1], group=1"
# The input's shape, and the nodes. In them, w2x3 is a constant of that shape, and p2x3 a positive
# one. Each is converted with that shape, with its first size open, and with 16-bit weights.
NETWORKS = {
    "residual": (
        [2, 4, 9, 8],
        f"""
        a = Conv<{WINDOW}, group=2>(x, w6x2x3x3, w6)
        b = BatchNormalization<epsilon=0.01>(a, w6, w6, w6, p6)  c = PRelu(b, w6x1x1)
        d = Add(c, a)  e = GlobalAveragePool(d)  f = Sigmoid(e)  y = Mul(d, f)
        """,
    ),
    "decoder": (
        [2, 8, 5, 4],
        f"""
        a = ConvTranspose<{WINDOW}, output_padding=[1,0]>(x, w8x8x3x3, w8)
        b = LeakyRelu<alpha=0.2>(a)  c = InstanceNormalization<epsilon=0.001>(b, w8, w8)
        y = DepthToSpace<blocksize=2, mode="CRD">(c)
        """,
    ),
    "depthwise_decoder": ([2, 4, 5, 4], f"y = ConvTranspose<{WINDOW}, group=4>(x, w4x1x3x3, w4)"),
    "pyramid": (
        [2, 3, 6, 8],
        """
        s = Constant<value=float[4] {1,1,2,2}>()  h = Constant<value=float[4] {1,1,0.5,0.5}>()
        r = Constant<value=float[0] {}>()
        a = Resize<mode="linear", coordinate_transformation_mode="half_pixel">(x, r, s)
        b = Resize<mode="nearest", coordinate_transformation_mode="asymmetric",
            nearest_mode="floor">(a, r, h)
        c = Concat<axis=1>(b, x)  y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(c)
        """,
    ),
    "computed_size": (
        [2, 3, 4, 5],
        """
        zero = Constant<value=int64[1] {0}>()  two = Constant<value=int64[1] {2}>()
        size = Constant<value=int64[2] {7,9}>()  none = Constant<value=float[0] {}>()
        a = Relu(x)  s = Shape(a)  n = Slice(s, zero, two)  t = Concat<axis=0>(n, size)
        y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(a, none, none, t)
        """,
    ),
    "speech": (
        [2, 4, 11],
        f"""
        a = Conv<{LINE}>(x, w6x4x3, w6)  b = Relu(a)
        c = BatchNormalization<epsilon=0.01>(b, w6, w6, w6, p6)
        d = InstanceNormalization<epsilon=0.001>(c, w6, w6)  e = PRelu(d, w6x1)  y = Tanh(e)
        """,
    ),
    "attention": (
        [2, 5, 8],
        """
        s = Constant<value=int64[4] {0,5,2,4}>()  a = MatMul(x, w8x8)  b = Add(a, w8)
        c = Reshape(b, s)  q = Transpose<perm=[0,2,1,3]>(c)  k = Transpose<perm=[0,2,3,1]>(c)
        d = MatMul(q, k)  e = Softmax<axis=3>(d)  f = MatMul(e, q)  m = ReduceMean<axes=[-1]>(f)
        g = Sub(f, m)  y = Erf(g)
        """,
    ),
    "recurrent": (
        [5, 2, 3],
        """
        y, h, c = LSTM<hidden_size=4,
            direction="bidirectional">(x, w2x16x3, w2x16x4, w2x32, , w2x2x4, p2x2x4)
        """,
    ),
    "shape_arithmetic": (
        [2, 3, 4],
        """
        one = Constant<value=int64[1] {1}>()  last = Constant<value=int64[1] {-1}>()
        zero = Constant<value=int64[1] {0}>()  s = Shape(x)  n = Slice(s, zero, one)
        t = Concat<axis=0>(n, last)  a = Reshape(x, t)  y = Gemm<transB=1>(a, w5x12, w5)
        """,
    ),
}
# Of ONNX's own tests, with all inputs but the first made constants.
NODE_TESTS = """
argmax_keepdims_random averagepool_2d_same_upper averagepool_2d_ceil cast_FLOAT_to_FLOAT16 clip
concat_3d_axis_negative_2 constantofshape_float_ones cumsum_2d_axis_1 elu erf expand_dim_changed
flatten_axis2 gather_1 gather_elements_1 gathernd_example_float32 globalmaxpool lrn
logsoftmax_axis_1 matmul_4d max_two_inputs mod_int64_fmod nonmaxsuppression_center_point_box_format
nonzero_example not_3d or_bcast3v1d pow range_int32_type_negative_delta reciprocal
reduce_l2_keep_dims_random reduce_prod_do_not_keepdims_random reflect_pad constant_pad
reshape_zero_and_negative_dim scatter_elements_with_axis scatternd slice_default_axes
slice_neg_steps softplus spacetodepth split_variable_parts_2d squeeze_negative_axes sum_two_inputs
tile top_k tril_neg triu unsqueeze_two_axes where_example
""".split()
NAMES = [
    f"{name}-{kind}" for name in NETWORKS for kind in ("fixed", "open", "16_bits")
] + NODE_TESTS


def network(name, is_open):
    shape, nodes = NETWORKS[name]
    random = np.random.default_rng(0)
    stated = ",".join(map(str, ["N", *shape[1:]] if is_open else shape))
    model = parse(f"g (float[{stated}] x) => (float[] y) {{ {nodes} }}", opset=13, ir_version=7)
    for weight in sorted(set(re.findall(r"\b[wp]\d[\dx]*", nodes))):
        values = random.normal(0, 0.5, [*map(int, weight[1:].split("x"))]).astype(np.float32)
        values = np.abs(values) + 0.1 if weight[0] == "p" else values
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, weight))
    x = random.normal(0, 1, shape).astype(np.float32)
    return model, [x], onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})


def node_test(name):
    path, inputs, outputs, _ = read_case(
        Path("/usr/share/libonnx-testdata/data/node", f"test_{name}")
    )
    model = onnx.load(path)
    for port, array in zip(model.graph.input[1:], inputs[1:], strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
    del model.graph.input[1:]
    return model, inputs[:1], outputs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("onnx")
    with Peer() as peer:
        for name in NAMES:
            base, _, kind = name.partition("-")
            case = network(base, kind == "open") if kind else node_test(name)
            config = quantized("WEIGHT_QUANT", 16) if kind == "16_bits" else ""
            tolerance = {"rtol": 1e-3, "atol": 2e-3 if config else 1e-5}
            write_conversion(peer, root / name, *case, tolerance, config)
    return root


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_the_source(folder, name):
    assert_passes(folder, name)


def test_gives_the_same_after_convert(folder, tmp_path):
    for name in NAMES:
        convert_case(folder / name, tmp_path / name)
    assert verdicts(tmp_path) == dict.fromkeys(NAMES)
