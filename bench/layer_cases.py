"""The single layers that layers.py times: each op in its usual types, layouts and sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
IMAGE, PIXELS, TOKENS = (1, 64, 56, 56), (1, 56, 56, 64), (1, 256, 768)
VOLUME, SOUND, PHOTO = (1, 16, 16, 32, 32), (1, 128, 2000), (1, 3, 480, 640)
LOGITS, CLASSES, SAMPLES = (8, 50000), (1, 21, 256, 256), (1, 480, 640, 3)


@dataclass(frozen=True)
class Operand:
    shape: Shape
    kind: str
    make: Callable[[np.random.Generator], Array]
    is_constant: bool = False
    text: str = ""  # stands in a title in place of the shape


def x(shape: Shape, kind: str = "float32", low: float = -1, high: float = 1) -> Operand:
    """An input, evenly spread over a range. Without one, integers are from 1 to 100."""
    if not kind.startswith("float") and (low, high) == (-1, 1):
        low, high = (0, 2) if kind == "bool" else (1, 100)
    draw = np.floor if kind == "bool" else np.asarray
    return Operand(shape, kind, lambda rng: draw(rng.uniform(low, high, shape)).astype(kind))


def w(shape: Shape, kind: str = "float32", low: float = -0.1, high: float = 0.1) -> Operand:
    """Weights."""
    return Operand(shape, kind, x(shape, kind, low, high).make, True)


def c(value: object, kind: str = "int64") -> Operand:
    array = np.array(value, kind)
    text = str(value).replace(" ", "") if array.size <= 8 else ""
    return Operand(array.shape, kind, lambda _: array, True, text)


def boxes(shape: Shape, side: float, largest: float) -> Operand:
    def make(rng: np.random.Generator) -> Array:
        corners = rng.uniform(0, side - largest, (*shape, 2))
        sizes = rng.uniform(largest / 8, largest, corners.shape)
        return np.concatenate([corners, corners + sizes], -1).astype(np.float32)

    return Operand((*shape, 4), "float32", make)


def flow(shape: Shape) -> Operand:
    """A grid that moves each point a little."""

    def make(rng: np.random.Generator) -> Array:
        still = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij"), -1)
        return (still[None, ..., ::-1] + rng.normal(0, 0.02, still.shape)).astype(np.float32)

    return Operand((1, *shape, len(shape)), "float32", make)


class Layer:
    def __init__(
        self, op: str, *operands: Operand | None, outputs: int = 1, **attributes: Any
    ) -> None:
        self.op, self.operands, self.outputs, self.attributes = op, operands, outputs, attributes
        given = [each for each in operands if each]
        words = [
            each.text or "×".join(map(str, each.shape)) + "(constant)" * each.is_constant
            for each in given[:4]
        ]
        words += [f"{key}={value}".replace(" ", "") for key, value in attributes.items()]
        kinds = [given[0].kind] if given[0].kind != "float32" else []
        self.title = " ".join([op, *kinds, *words, *[f"({outputs} outputs)"] * (outputs > 1)])

    def build(self) -> tuple[onnx.ModelProto, list[Array]]:
        rng, helper = np.random.default_rng(0), onnx.helper
        names = [f"x{i}" if each else "" for i, each in enumerate(self.operands)]
        inputs, ports, constants = [], [], []
        for name, operand in zip(names, self.operands, strict=True):
            if operand and operand.is_constant:
                constants.append(onnx.numpy_helper.from_array(operand.make(rng), name))
            elif operand:
                inputs.append(np.asarray(operand.make(rng)))
                kind = helper.np_dtype_to_tensor_dtype(inputs[-1].dtype)
                ports.append(helper.make_tensor_value_info(name, kind, operand.shape))
        results = [f"y{i}" for i in range(self.outputs)]
        node = helper.make_node(self.op, names, results, **self.attributes)
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph([node], "layer", ports, outputs, constants)
        opset = 23 if self.op in ("Attention", "RMSNormalization", "RotaryEmbedding") else 21
        imports = [helper.make_opsetid("", opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10), inputs


def elementwise() -> Iterator[Layer]:
    unary = """Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
        HardSwish IsInf IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin
        Sinh Softplus Softsign Tan Tanh ThresholdedRelu"""
    yield from (Layer(op, x(IMAGE)) for op in unary.split())
    yield from (Layer(op, x(IMAGE, low=1, high=9)) for op in ("Acosh", "Log", "Sqrt"))
    for op in ("Abs", "Exp", "Sigmoid", "Tanh", "Relu"):
        yield from (Layer(op, x(IMAGE, kind)) for kind in ("float64", "float16"))
    for op in ("Add", "Mul", "Div", "Max", "Less", "Equal"):
        for kind in ("float32", "float64", "int32", "int64"):
            yield Layer(op, x(IMAGE, kind), x(IMAGE, kind))
    for kind in ("uint8", "int8", "float16"):
        yield from (Layer(op, x(IMAGE, kind), x(IMAGE, kind)) for op in ("Add", "Max"))
    for a, b in [(IMAGE, (64, 1, 1)), (SAMPLES, (3,)), ((512, 1), (1, 512)), (TOKENS, (256, 1))]:
        yield from (Layer(op, x(a), x(b)) for op in ("Sub", "Greater"))
    for power in (2, 3, 0.5, 1.7):
        yield Layer("Pow", x(IMAGE, low=0.1), c(power, "float32"))
    yield Layer("Pow", x(IMAGE, low=0.1), x(IMAGE))
    yield Layer("PRelu", x(IMAGE), w((64, 1, 1)))
    yield Layer("Mod", x(IMAGE, "int64"), c(7))
    yield Layer("Mod", x(IMAGE), c(0.3, "float32"), fmod=1)
    yield from (Layer(op, x(IMAGE), x(IMAGE), x(IMAGE)) for op in ("Sum", "Mean"))
    yield from (Layer(op, x(IMAGE, "bool"), x(IMAGE, "bool")) for op in ("And", "Xor"))
    yield Layer("Not", x(IMAGE, "bool"))
    for kind in ("uint8", "int32"):
        yield Layer("BitwiseAnd", x(IMAGE, kind), x(IMAGE, kind))
    yield Layer("BitShift", x(IMAGE, "uint8"), c(2, "uint8"), direction="RIGHT")
    for kind in ("float32", "uint8", "int64"):
        yield Layer("Clip", x(IMAGE, kind), c(0, kind), c(6, kind))
        yield Layer("Where", x(IMAGE, "bool"), x(IMAGE, kind), x(IMAGE, kind))
    for kind in ("uint8", "int32", "int64", "float16", "float64", "bool"):
        number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        yield Layer("Cast", x(IMAGE, kind), to=onnx.TensorProto.FLOAT)
        yield Layer("Cast", x(IMAGE, low=0, high=99), to=number)
    yield Layer("Cast", x(IMAGE, "int64"), to=onnx.TensorProto.INT32)
    for kind in ("uint8", "int16"):
        yield Layer("QuantizeLinear", x(IMAGE), c(0.01, "float32"), c(3, kind))
        yield Layer("DequantizeLinear", x(IMAGE, kind), c(0.01, "float32"), c(3, kind))
    scales, zeros = w((64,), low=0.01), c([0] * 64, "int8")
    yield Layer("QuantizeLinear", x(IMAGE), scales, zeros)
    yield Layer("DequantizeLinear", x(IMAGE, "int8"), scales, zeros)
    yield Layer("DynamicQuantizeLinear", x(TOKENS), outputs=3)


def reductions() -> Iterator[Layer]:
    for op in "Sum Mean Max Min L1 L2 SumSquare LogSum LogSumExp Prod".split():
        for shape, axes in [(TOKENS, [2]), (IMAGE, [1])]:
            yield Layer(f"Reduce{op}", x(shape, low=0.9, high=1.1), c(axes))
    for op in ("ReduceSum", "ReduceMax"):
        for shape, axes in [
            (IMAGE, [2, 3]),
            (IMAGE, [0, 1, 2, 3]),
            (SAMPLES, [3]),
            (IMAGE, [1, 3]),
        ]:
            yield Layer(op, x(shape), c(axes))
        yield Layer(op, x(SAMPLES), c([1, 2]))
        yield from (Layer(op, x(TOKENS, kind), c([2])) for kind in ("int32", "int64", "float64"))
    yield Layer("ReduceMax", x(IMAGE, "uint8"), c([1]))
    for shape, axis in [(LOGITS, 1), (CLASSES, 1), ((8400, 80), 1), ((65536, 4), 1)]:
        yield from (Layer(op, x(shape), axis=axis) for op in ("ArgMax", "Softmax", "LogSoftmax"))
    yield Layer("ArgMin", x(TOKENS), axis=2)
    yield from (Layer("ArgMax", x(LOGITS, kind), axis=1) for kind in ("uint8", "int32", "float64"))
    yield Layer("Softmax", x(TOKENS, "float64"))
    yield Layer("Hardmax", x(TOKENS))
    for shape, count in [(LOGITS, 50), ((1, 25200), 1000), ((1024, 64), 2), ((16, 1024), 1024)]:
        yield Layer("TopK", x(shape), c([count]), outputs=2)
    for kind, axis in [("float32", 1), ("float32", 2), ("int64", 2), ("int32", 1)]:
        yield Layer("CumSum", x(TOKENS, kind), c(axis))
    yield from (Layer("NonZero", x(IMAGE, kind)) for kind in ("bool", "float32"))
    yield Layer("Unique", x((50000,), "int64", 0, 5000))


def normalizations() -> Iterator[Layer]:
    for shape, kind in [(TOKENS, "float32"), (PIXELS, "float32"), (TOKENS, "float16")]:
        yield Layer("LayerNormalization", x(shape, kind), w(shape[-1:], kind), w(shape[-1:], kind))
    yield Layer("RMSNormalization", x(TOKENS), w((768,)))
    each = w((64,), low=0.5, high=1)
    for shape in (IMAGE, (2048, 64)):
        yield Layer("BatchNormalization", x(shape), each, each, each, each)
    yield Layer("InstanceNormalization", x(IMAGE), each, each)
    yield Layer("GroupNormalization", x(IMAGE), each, each, num_groups=8)
    for shape, axis, p in [(TOKENS, 2, 2), (TOKENS, 2, 1), (IMAGE, 1, 2)]:
        yield Layer("LpNormalization", x(shape), axis=axis, p=p)
    yield Layer("MeanVarianceNormalization", x(IMAGE))
    yield Layer("LRN", x(IMAGE), size=5)


def products() -> Iterator[Layer]:
    a: Shape
    b: Shape
    for a, b in [((256, 512), (512, 512)), ((1, 1024), (1024, 1024)), ((4096, 256), (256, 1))]:
        for kind in ("float32", "float64"):
            yield from (Layer("MatMul", x(a, kind), make(b, kind)) for make in (x, w))
    for a, b in [((12, 128, 64), (12, 64, 128)), ((4096, 4, 4), (4096, 4, 4))]:
        yield Layer("MatMul", x(a), x(b))
    yield Layer("MatMul", w((256, 256)), x((256, 512)))
    for kind in ("float16", "int32"):
        yield Layer("MatMul", x((128, 256), kind), x((256, 256), kind))
    square = (256, 256)
    yield Layer("Gemm", x(square), x(square), x((256,)), transA=1, alpha=0.5)
    yield Layer("Gemm", x(square, "float64"), w(square, "float64"), w((256,), "float64"), transB=1)
    one, zero, signed = c(0.02, "float32"), c(3, "uint8"), c(0, "int8")
    for right in (x(square, "int8", -60, 60), w(square, "int8", -60, 60)):
        left, out = x(square, "uint8"), c(2, "float32")
        yield Layer("MatMulInteger", left, right, zero)
        yield Layer("QLinearMatMul", left, one, zero, right, one, signed, out, zero)
    heads = (1, 12, 128, 64)
    equations: dict[str, list[Shape]] = {
        "bhqd,bhkd->bhqk": [heads, heads],
        "bqhd,hdo->bqo": [(1, 128, 12, 64), (12, 64, 256)],
        "bchw,bc->bhw": [IMAGE, (1, 64)],
        "bld,bld->bl": [TOKENS, TOKENS],
        "i,j->ij": [(512,), (512,)],
        "bchw->bhwc": [IMAGE],
        "bchw->bc": [IMAGE],
        "ij,jk,kl->il": [(64, 64)] * 3,
    }
    for equation, shapes in equations.items():
        yield Layer("Einsum", *map(x, shapes), equation=equation)
    long, few = x((1, 8, 1024, 64)), x((1, 2, 1024, 64))
    yield Layer("Attention", long, long, long)
    yield Layer("Attention", long, few, few, is_causal=1)
    yield Layer("Attention", long, long, long, softcap=30.0)
    yield Layer("Attention", x((1, 8, 1, 64)), long, long)
    yield Layer("RotaryEmbedding", long, x((1, 1024, 32)), x((1, 1024, 32)))
    for op, gates in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]:
        shape = (1, gates * 128, 128)
        for batch, make in [(1, w), (16, w), (1, x)]:
            weights = make(shape, "float32", -0.1, 0.1)
            yield Layer(op, x((64, batch, 128)), weights, weights, hidden_size=128)
    yield Layer("Det", x((1024, 4, 4)))


def convolutions() -> Iterator[Layer]:
    options: Any
    for shape, weights, options in [
        (IMAGE, (64, 64, 3, 3), {}),
        (IMAGE, (128, 64, 1, 1), {}),
        (IMAGE, (128, 64, 3, 3), {"strides": [2, 2]}),
        (IMAGE, (64, 64, 3, 3), {"dilations": [4, 4]}),
        (IMAGE, (64, 1, 3, 3), {"group": 64}),
        (IMAGE, (64, 1, 3, 3), {"group": 64, "dilations": [2, 2]}),
        (IMAGE, (64, 1, 13, 13), {"group": 64}),
        (IMAGE, (64, 4, 3, 3), {"group": 16}),
        (IMAGE, (1, 64, 3, 3), {}),
        (IMAGE, (3, 64, 1, 1), {}),
        (PHOTO, (16, 3, 3, 3), {"strides": [2, 2]}),
        (PHOTO, (3, 1, 5, 5), {"group": 3}),
        ((1, 1, 480, 640), (1, 1, 3, 3), {}),
        (SOUND, (128, 128, 7), {}),
        (SOUND, (128, 1, 31), {"group": 128}),
        ((1, 1, 16000), (64, 1, 400), {"strides": [160]}),
        (VOLUME, (16, 16, 3, 3, 3), {}),
        (VOLUME, (16, 1, 3, 3, 3), {"group": 16}),
    ]:
        yield Layer("Conv", x(shape), w(weights), **options)
    yield Layer("Conv", x(IMAGE), x((64, 64, 3, 3)))
    for shape, weights, options in [
        (IMAGE, (64, 32, 4, 4), {"strides": [2, 2]}),
        (IMAGE, (64, 32, 2, 2), {"strides": [2, 2]}),
        (IMAGE, (64, 3, 3, 3), {}),
        (IMAGE, (64, 1, 4, 4), {"strides": [2, 2], "group": 64}),
        (SOUND, (128, 64, 16), {"strides": [8]}),
        (VOLUME, (16, 16, 2, 2, 2), {"strides": [2, 2, 2]}),
        (VOLUME, (16, 8, 3, 3, 3), {"strides": [2, 2, 2]}),
    ]:
        yield Layer("ConvTranspose", x(shape), w(weights), **options)
    one, zero, kernel = c(0.02, "float32"), c(3, "uint8"), w((64, 64, 3, 3), "int8", -60, 60)
    image, out = x(IMAGE, "uint8"), c(2, "float32")
    yield Layer("QLinearConv", image, one, zero, kernel, one, c(0, "int8"), out, zero)
    yield Layer("ConvInteger", image, w((64, 64, 3, 3), "uint8", 0, 99), zero)
    for op in ("MaxPool", "AveragePool", "LpPool"):
        for shape, size, stride in [(IMAGE, 3, 2), (PHOTO, 2, 2), (SOUND, 4, 4), (VOLUME, 2, 2)]:
            axes = len(shape) - 2
            yield Layer(op, x(shape), kernel_shape=[size] * axes, strides=[stride] * axes)
    yield Layer("MaxPool", x(IMAGE), kernel_shape=[13, 13], pads=[6] * 4)
    yield Layer("MaxPool", x(IMAGE, "uint8"), kernel_shape=[3, 3], strides=[2, 2])
    yield Layer("MaxPool", x(IMAGE), outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    yield from (Layer(f"Global{op}Pool", x(IMAGE)) for op in ("Average", "Max", "Lp"))


def sampling() -> Iterator[Layer]:
    options: Any
    for shape, scales in [
        (IMAGE, [1, 1, 2, 2]),
        (PHOTO, [1, 1, 0.6, 0.6]),
        (SAMPLES, [1, 0.6, 0.6, 1]),
    ]:
        for kind in ("float32", "uint8"):
            for mode in ("nearest", "linear"):
                yield Layer("Resize", x(shape, kind), None, c(scales, "float32"), mode=mode)
    yield Layer("Resize", x(IMAGE), None, c([1, 1, 2, 2], "float32"), mode="cubic")
    for kind in ("float32", "uint8"):
        sizes = c([1, 3, 224, 224])
        yield Layer("Resize", x(PHOTO, kind), None, None, sizes, mode="linear", antialias=1)
    yield Layer("Resize", x(VOLUME), None, c([1, 1, 2, 2, 2], "float32"), mode="linear")
    yield Layer("Resize", x(VOLUME), None, c([1, 1, 2, 2, 2], "float32"))
    yield Layer("Resize", x(SOUND), None, c([1, 1, 4], "float32"), mode="linear")
    for shape in (IMAGE, (1, 3, 256, 256)):
        for options in ({}, {"mode": "nearest"}, {"mode": "cubic"}, {"padding_mode": "border"}):
            yield Layer("GridSample", x(shape), flow(shape[2:]), **options)
    yield Layer("GridSample", x(VOLUME), flow(VOLUME[2:]))
    yield Layer("AffineGrid", x((1, 2, 3)), c([1, 3, 256, 256]))
    yield Layer("AffineGrid", x((1, 3, 4)), c([1, 1, 32, 32, 32]))
    regions, bins = (boxes((100,), 56, 24), c([0] * 100)), {"output_height": 7, "output_width": 7}
    for options in ({"sampling_ratio": 2}, {}, {"sampling_ratio": 2, "mode": "max"}):
        yield Layer("RoiAlign", x(IMAGE), *regions, **bins, **options)
    for count, classes, limit in [(50000, 1, 2000), (50000, 1, 100), (1000, 80, 100)]:
        found, scores = boxes((1, count), 640, 100), x((1, classes, count), low=0)
        yield Layer("NonMaxSuppression", found, scores, c(limit), c(0.5, "float32"))
    for length in (400, 512):
        window = w((length,))
        yield Layer("STFT", x((1, 160000, 1)), c(160), window, c(length))
        yield Layer("DFT", x((100, length, 1)), onesided=1)
    yield Layer("DFT", x((16, 4096, 2)), inverse=1)


def movement() -> Iterator[Layer]:
    for kind in ("float32", "uint8", "float16", "int64"):
        for shape, order in [
            (IMAGE, [0, 2, 3, 1]),
            (SAMPLES, [0, 3, 1, 2]),
            (PHOTO, [0, 2, 3, 1]),
            ((1, 256, 12, 64), [0, 2, 1, 3]),
            ((1024, 1024), [1, 0]),
        ]:
            yield Layer("Transpose", x(shape, kind), perm=order)
    for shape, axis in [(IMAGE, 1), (IMAGE, 3), ((65536, 2), 1)]:
        yield Layer("Concat", x(shape), x(shape), axis=axis)
        yield Layer("Split", x(shape), outputs=2, axis=axis, num_outputs=2)
    for kind in ("float32", "uint8"):
        yield Layer("Slice", x(PHOTO, kind), c([0, 0]), c([480, 640]), c([2, 3]), c([2, 2]))
        yield Layer("Slice", x(SAMPLES, kind), c([-1]), c([-9]), c([3]), c([-1]))
        yield Layer("Gather", x(SAMPLES, kind), c([2, 1, 0]), axis=3)
        for mode in ("constant", "reflect", "edge"):
            yield Layer("Pad", x(IMAGE, kind), c([0, 0, 2, 2] * 2), mode=mode)
    yield Layer("Gather", w((30000, 384)), x((1, 256), "int64", 0, 30000))
    yield Layer("Gather", x((256,)), x(IMAGE, "int64", 0, 256))
    yield Layer("Gather", x(TOKENS), x((256,), "int64", 0, 768), axis=2)
    for axis in (1, 2):
        places = x(TOKENS, "int64", 0, 256)
        yield Layer("GatherElements", x(TOKENS), places, axis=axis)
        yield Layer("ScatterElements", x(TOKENS), places, x(TOKENS), axis=axis, reduction="add")
    for count, depth, rest in [(50000, 2, ()), (1000, 1, (512,))]:
        table, places = x((512, 512)), x((count, depth), "int64", 0, 512)
        yield Layer("GatherND", table, places)
        yield Layer("ScatterND", table, places, x((count, *rest)), reduction="add")
    yield from (Layer("Expand", x(shape), c([512, 512])) for shape in [(512, 1), (1, 512)])
    yield from (Layer("Tile", x(IMAGE), c(times)) for times in [[1, 2, 1, 1], [1, 1, 1, 3]])
    for mode in ("DCR", "CRD"):
        yield Layer("DepthToSpace", x(IMAGE), blocksize=2, mode=mode)
    yield Layer("SpaceToDepth", x(PHOTO), blocksize=2)
    yield Layer("Trilu", x((512, 512)))
    yield Layer("OneHot", x((1024,), "int64", 0, 256), c(256), c([0, 1], "float32"))
    yield Layer("Compress", x((20000, 4)), x((20000,), "bool"), axis=0)
    yield Layer("ReverseSequence", x((256, 8, 128)), c([200] * 8))
    yield Layer("Col2Im", x((1, 144, 2916)), c([56, 56]), c([3, 3]))
    yield Layer("CenterCropPad", x(PHOTO), c([224, 224]), axes=[2, 3])
    yield Layer("Range", x((), "float32", 0, 0), c(1e5, "float32"), c(1, "float32"))
    yield Layer("EyeLike", x((512, 512)))


FAMILIES = [elementwise, reductions, normalizations, products, convolutions, sampling, movement]
