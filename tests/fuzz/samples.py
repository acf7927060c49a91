"""Writes the well-formed binary files in cases/, for the replay and the fault tests."""

import sys
import wave
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite
from flatbuffers import flexbuffers
from onnx import numpy_helper, parser
from safetensors.numpy import save

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import mindspore_builder as ms  # noqa: E402
import tflite_variables  # noqa: E402
from mediapipe_ops import SAME, pool_options  # noqa: E402
from tflite_builder import Model, given, result  # noqa: E402
from tflite_recurrent import Layers  # noqa: E402

CASES = Path(__file__).resolve().parent / "cases"
RANDOM = np.random.default_rng(0)

NETWORK = """
<ir_version: 9, opset_import: ["": 18, "local": 1]>
network (float[batch, 2, 5, 5] x) => (float[batch, 3] y, float[2, batch, 3] rows, int64[2, n] at) {
    c = Conv <pads = [1, 1, 1, 1]> (x, w, b)
    n = BatchNormalization (c, b, b, b, variance)
    r = local.Swish (n)
    p = GlobalAveragePool (r)
    f = Flatten (p)
    g = Gemm (f, dense)
    two = Constant <value = int64 {2}> ()
    go = Constant <value = bool {1}> ()
    y, rows = Loop (two, go, g) <body = turn (int64 i, bool on, float[batch, 3] v) => (
            bool more, float[batch, 3] next, float[batch, 3] row) {
        more = Identity (on)
        odd = Cast <to = 9> (i)
        next = If (odd) <then_branch = a () => (float[batch, 3] s) { s = Softmax (v) },
                         else_branch = b () => (float[batch, 3] t) { t = Add (v, g) }>
        row = Relu (next)
    }>
    at = NonZero (y)
}
<domain: "local", opset_import: ["": 18]>
Swish (x) => (y) { s = Sigmoid (x)  y = Mul (x, s) }
"""


def gaussian(*shape):
    return RANDOM.normal(size=shape).astype("float32")


def onnx_network():
    model = parser.parse_model(NETWORK)
    weights = {"w": gaussian(4, 2, 3, 3), "b": gaussian(4), "dense": gaussian(4, 3)}
    for name, array in (weights | {"variance": np.ones(4, "float32")}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model.SerializeToString()


def table(kind, **fields):
    result = getattr(tflite, f"{kind}T")()
    vars(result).update(fields)
    return result


def tflite_network():
    """A convolution, a depthwise one, a fully connected layer in int8, and a Softmax."""
    buffers, tensors, codes, operators = [table("Buffer")], [], [], []

    def tensor(shape, data=None, scale=None):
        if data is not None:
            buffers.append(table("Buffer", data=np.frombuffer(data.tobytes(), "uint8")))
        fields = {"name": f"t{len(tensors)}", "buffer": 0 if data is None else len(buffers) - 1}
        if scale:
            quantization = table("QuantizationParameters", scale=[scale], zeroPoint=[0])
            fields |= {"type": tflite.TensorType.INT8, "quantization": quantization}
        tensors.append(table("Tensor", shape=shape, **fields))
        return len(tensors) - 1

    def constant(*shape):
        return tensor(shape, gaussian(*shape))

    def operator(name, inputs, output, kind=None, **options):
        code = getattr(tflite.BuiltinOperator, name)
        codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code))
        fields = {"opcodeIndex": len(codes) - 1, "inputs": inputs, "outputs": [output]}
        if kind:
            fields["builtinOptionsType"] = getattr(tflite.BuiltinOptions, kind)
            fields["builtinOptions"] = table(kind, **options)
        operators.append(table("Operator", **fields))
        return output

    window = {"strideW": 2, "strideH": 2, "fusedActivationFunction": 1}
    x = tensor([1, 6, 6, 2])
    operands = [x, constant(4, 3, 3, 2), constant(4)]
    y = operator("CONV_2D", operands, tensor([1, 3, 3, 4]), "Conv2DOptions", **window)
    operands = [y, constant(1, 3, 3, 4), constant(4)]
    window |= {"kind": "DepthwiseConv2DOptions", "depthMultiplier": 1}
    y = operator("DEPTHWISE_CONV_2D", operands, tensor([1, 2, 2, 4]), **window)
    y = operator("QUANTIZE", [y], tensor([1, 2, 2, 4], scale=0.5))
    operands = [y, tensor([3, 16], RANDOM.integers(-9, 9, 48, "int8"), 0.1), -1]
    y = operator("FULLY_CONNECTED", operands, tensor([1, 3], scale=0.5), "FullyConnectedOptions")
    y = operator("DEQUANTIZE", [y], tensor([1, 3]))
    y = operator("SOFTMAX", [y], tensor([1, 3]), "SoftmaxOptions", beta=1.0)
    graph = table("SubGraph", tensors=tensors, inputs=[x], outputs=[y], operators=operators)
    model = table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def stateful_tflite_models():
    make = Layers(0, batch=1, steps=2, features=2, cells=3)
    return {
        "handles": tflite_variables.a_loop_takes_handles(),
        "call-once": tflite_variables.a_branch_initializes(),
        "integer-lstm": make.integer_lstm("norms", "peepholes", "projection", timeMajor=False),
        "two-way-lstm": make.bidirectional_lstm(auxiliary="weighted", timeMajor=True),
        "svdf": make.integer_svdf(),
    }


def mediapipe_network():
    model, window = Model(), pool_options(SAME, (2, 2))
    crop = {"subset_idxs": [0, 1, 3], "left_rotation_idx": 0, "right_rotation_idx": 2}
    crop |= {"scale_x": 1.5, "scale_y": 1.5, "output_height": 4, "output_width": 4}
    crop = flexbuffers.Dumps(crop)
    points, x = (model.add(given(np.ones(shape, "float32"))) for shape in [(1, 4, 3), (1, 5, 5, 2)])
    matrix = model.op("Landmarks2TransformMatrix", [points], custom=crop)
    y = model.op("TransformTensorBilinear", [x, matrix], custom=crop)
    y = model.op("MaxPoolingWithArgmax2D", [y], out=[result(), result()], custom=window)
    y = model.op("Resampler", [x, model.op("MaxUnpooling2D", y, custom=window)])
    return model.returns([y, model.op("TransformLandmarks", [points, matrix])]).serialize()


def mindspore_network():
    """A convolution with float16 weights, a pool, a dense layer in int8, and a Softmax."""
    chance = np.random.default_rng(0)
    model = ms.Model(ms.Tensor(shape=(1, 6, 6, 2)))
    window = (
        np.int32(ms.NHWC),
        [3, 3],
        [2, 2],
        [1, 1],
        ms.enum(1),
        [0] * 4,
        0,
        1,
        2,
        4,
        ms.enum(1),
    )
    filters = chance.normal(size=(4, 3, 3, 2)).astype("float16")
    y = model.node("Conv2DFusion", [*model.inputs, filters, [0.5] * 4], *window)
    y = model.node("MaxPoolFusion", [y], [2, 2], [1, 1], [0] * 4)
    rounded, sums = (ms.Tensor("int8", channels=ms.channels(0.5)) for _ in range(2))
    model.node("QuantDTypeCast", [y], out=rounded)
    weights = ms.constant(chance.integers(-9, 9, (3, 16), "int8"), channels=ms.channels([0.1] * 3))
    model.node("FullConnection", [rounded, weights], out=sums, quantization=ms.ALL_INTEGERS)
    return model.returns(model.node("Softmax", [model.node("QuantDTypeCast", [sums])], [-1]))


def main():
    (CASES / "onnx/good-network").write_bytes(onnx_network())
    (CASES / "tflite/good-network").write_bytes(tflite_network())
    (CASES / "tflite/good-mediapipe").write_bytes(mediapipe_network())
    for name, model in stateful_tflite_models().items():
        (CASES / f"tflite/good-{name}").write_bytes(model.serialize())
    (CASES / "ms/good-network").write_bytes(mindspore_network().serialize())
    (CASES / "ms/good-compressed-loop").write_bytes(ms.compressed_loop().serialize())
    weights = {"a": gaussian(2, 3).astype("float16"), "b": np.arange(3, dtype="int8")}
    (CASES / "safetensors/good-pair").write_bytes(save(weights))
    with open(CASES / "npy/good-fortran", "wb") as file:
        np.save(file, np.arange(6, dtype=">i2").reshape(2, 3).T)
    with wave.open(str(CASES / "wav/good-stereo"), "wb") as sound:
        sound.setparams((2, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.arange(8, dtype="<i2").tobytes())


if __name__ == "__main__":
    main()
