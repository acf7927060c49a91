"""Quantisation to every type, by tensor, axis and block, against the onnx package's reference."""

import itertools

import numpy as np
import pytest
from harness import check_all_modes, write_case
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_text import f32, parse, refusal
from peer_nodes import add_like_reference

INTEGERS = "int8 uint8 int16 int4 uint4 int2 uint2".split()
FLOATS = """float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float4_e2m1fn float6_e2m3fn
    float6_e3m2fn""".split()
SHAPE = [3, 37, 10]


def layouts():
    """Each is the scale's shape, and the attributes."""
    yield [], {}
    for axis, size in enumerate(SHAPE):
        yield [size], {"axis": axis}
        for block in (1, 2, 16):
            shape = [*SHAPE[:axis], -(-size // block), *SHAPE[axis + 1 :]]
            if shape[axis] > 1:
                yield shape, {"axis": axis - 3, "block_size": block}


def test_every_type_in_every_layout(batch):
    for name, (shape, layout) in itertools.product(INTEGERS + FLOATS, layouts()):
        scale = np.asarray(batch.random.uniform(0.01, 2, shape), np.float32)
        zero = np.asarray(batch.random.integers(2 if name in INTEGERS else 1, size=shape), name)
        operands = [batch.values(SHAPE), scale, zero]
        add_like_reference(batch, "QuantizeLinear", operands, opset=28, **layout)
        operands[0] = [*batch.outputs.values()][-1]
        add_like_reference(batch, "DequantizeLinear", operands, opset=28, **layout)
    batch.check()


def test_saturate_precision_and_the_types_of_scales(batch):
    x = batch.values([999]) * 300
    for name in FLOATS:
        stated = {"output_dtype": helper.np_dtype_to_tensor_dtype(np.dtype(name)), "saturate": 0}
        add_like_reference(batch, "QuantizeLinear", [x, f32(0.01)], opset=28, **stated)
    for precision, zero in itertools.product([1, 10, 11, 16], [np.int16(0), np.uint8(9)]):
        operands = [x, f32(3.3), zero]
        add_like_reference(batch, "QuantizeLinear", operands, opset=28, precision=precision)
    codes = batch.values([9], np.int8)
    batch.add(
        "DequantizeLinear", [codes, np.array(2, "bfloat16")], (codes * f32(2)).astype("bfloat16")
    )
    power = np.array(0.25, "float8_e8m0fnu")
    batch.add("DequantizeLinear", [codes, power], codes / f32(4), output_dtype=TensorProto.FLOAT)
    batch.add("QuantizeLinear", [codes / f32(4), power, np.int8(0)], codes)
    batch.check()


QDQ_LAYERS = """main (float[1, 8, 4, 4] x) => (float[] y, float[] z) <int64[2] rows = {8, 4}> {
    xq = QuantizeLinear(x, s, zero)   xd = DequantizeLinear(xq, s, zero)
    wd = DequantizeLinear(w, s)       c = Conv(xd, wd)
    cq = QuantizeLinear(c, s, zero)   cd = DequantizeLinear(cq, s, zero)
    a = Add(cd, xd)                   r = Relu(a)
    rq = QuantizeLinear(r, s, zero)   rd = DequantizeLinear(rq, s, zero)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(rd)
    f = Reshape(p, rows)
    fq = QuantizeLinear(f, s, zero)   z = DequantizeLinear(fq, s, zero)
    md = DequantizeLinear(m, s)       y = MatMul(z, md)
}"""


def test_no_fusion_takes_a_narrow_type_for_a_byte(batch):
    """The scale is a power of two, so every sum is exact."""
    narrow = ["int4", "uint4", "int2", "float8_e4m3fn", "float4_e2m1fn"]
    for pair in [*((name, "int8") for name in narrow), *(("int8", name) for name in narrow)]:
        constants = {
            "s": f32(0.5),
            "zero": np.zeros([], pair[0]),
            "w": batch.random.integers(-2, 2, [8, 8, 1, 1]).astype(pair[1]),
            "m": batch.random.integers(-2, 2, [4, 16]).astype(pair[1]),
        }
        model = parse(QDQ_LAYERS, 25)
        model.graph.initializer.extend(map(numpy_helper.from_array, constants.values(), constants))
        x = batch.values([1, 8, 4, 4])
        wanted = ReferenceEvaluator(model).run(None, {"x": x})
        write_case(batch.folder / "-".join(pair), model, [([x], wanted)], 0, 0)
    check_all_modes(batch.folder)


def test_qlinear_matmul_takes_float8(batch):
    a, b = (batch.values(shape).astype("float8_e4m3fn") for shape in ([3, 5], [5, 4]))
    zero = np.zeros([], a.dtype)
    want = np.clip(a.astype("f") @ b.astype("f") * 16, -448, 448).astype(a.dtype)
    batch.add("QLinearMatMul", [a, f32(2), zero, b, f32(4), zero, f32(0.5), zero], want)
    batch.check()


def test_gguf_blocks_decode_to_the_same_bits(batch):
    for name, kind in GGUF_FORMATS.items():
        if not name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
            elements, size = GGUF_BLOCK_SIZES[kind]
            x = batch.values([24, size], np.uint8)
            if name in ("gguf:mxfp4", "gguf:q8_k"):  # a run takes subnormal scales for 0
                x[:, 0 if size == 17 else 3] |= 2
            stated = {"format": name, "shape": [12, 2 * elements]}
            add_like_reference(batch, "DequantizePacked", [x.ravel()], opset=29, **stated)
    batch.check()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ('format = "gguf:iq2_s", shape = [256]', "'gguf:iq2_s' is not supported"),
        ('format = "gguf:q4_0", shape = [32, 1]', "multiple of 32"),
        ('format = "gguf:q4_0", shape = [2, 32]', "[36]"),
        ('format = "gguf:q4_0", shape = [4294967296, 4294967296, 32]', "but needs"),
        ('format = "gguf:q4_0", shape = [32], output_dtype = 3', "cannot be int8"),
    ],
)
def test_gguf_blocks_must_fit_their_attributes(tmp_path, attributes, message):
    text = f"main (uint8[18] x) => (float[] y) {{ y = DequantizePacked<{attributes}>(x) }}"
    assert message in refusal(tmp_path, parse(text, 29))
