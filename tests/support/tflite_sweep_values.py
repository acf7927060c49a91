"""The options, types and edges of TFLite's operators that work element by element or along axes."""

import numpy as np
from ai_edge_litert.interpreter import OpResolverType
from tflite_builder import given, options, result
from tflite_cases import middle
from tflite_draw import (
    BYTES,
    EDGES,
    EXTREMES,
    F32,
    I8,
    I16,
    I32,
    I64,
    MOVED,
    U8,
    alike,
    like,
    partner,
    sweep,
)

# ---- Element by element ----

UNARY = {
    "ABS": (I8, I16, I32),
    "ELU": (I8,),
    "EXP": (I8, I16),
    "GELU": (I8, U8, I16),
    "HARD_SWISH": BYTES,
    "LEAKY_RELU": (I8, U8, I16),
    "LOG": (I8, I16),
    "NEG": (I8, I16, I32, I64),
    "RELU": (I8, U8, I16),
    "RELU6": (I8, U8, I16),
    "RELU_0_TO_1": BYTES,
    "RELU_N1_TO_1": BYTES,
    "RSQRT": (I8, I16),
    "SIGN": (np.float64, I32),
    "SQRT": (I8, I16),
    "ZEROS_LIKE": (I32, I64),
} | dict.fromkeys(["CEIL", "COS", "FLOOR", "ROUND", "SIN", "SQUARE"], ())


@sweep(" ".join(UNARY))
def unary(d):
    dtype = d.pick(F32, *UNARY[d.name])
    x = d.tensor(dtype, [*d.shape(0, 2), 9])
    if x.scale and "SQRT" in d.name:
        x.data = np.maximum(x.data, dtype(x.zero_point))
    settings = {
        "GELU": options("Gelu", approximate=d.flag()),
        "LEAKY_RELU": d.pick(None, options("LeakyRelu", alpha=d.pick(0.2, -0.5, 1.5))),
    }
    if not (x.scale and d.name in ("SQRT", "NEG")):
        d.rounds(dtype)
    out = like(x) if d.name == "NEG" else result(dtype, *d.quantization(dtype))
    return d.model([x], settings.get(d.name), out)


@sweep("LOGISTIC TANH SOFTMAX LOG_SOFTMAX L2_NORMALIZATION")
def bounded(d):
    has_int16 = d.name in ("LOGISTIC", "TANH", "SOFTMAX")
    dtype = d.pick(F32, I8, U8, I16 if has_int16 else F32)
    scale, offset = {
        "TANH": (1 / 128, 0),
        "L2_NORMALIZATION": (1 / 128, 0),
        "LOG_SOFTMAX": (1 / 16, 127),
    }.get(d.name, (1 / 256, -128))
    quantization = (2**-15, 0) if dtype == I16 else (scale, middle(dtype) + offset)
    out = result(dtype, *(quantization if dtype != F32 else ()))
    settings = options("Softmax", beta=d.pick(1, 0.3, 2)) if d.name == "SOFTMAX" else None
    d.rounds(dtype, {"SOFTMAX": 0, "TANH": 3}.get(d.name, 1) if dtype == I16 else 1)
    return d.model([d.tensor(dtype, [*d.shape(0, 2), d.pick(5, 99)])], settings, out)


@sweep("CAST")
def cast(d):
    types = (F32, np.float16, np.float64, I8, U8, I16, np.uint16, I32, np.uint32, I64, bool)
    source, target = d.pick(F32, F32, *types), d.pick(*types)
    with np.errstate(over="ignore"):
        x = given(d.values(source, [40], np.hstack([EDGES, EXTREMES])))
    return d.model([x], out=result(target))


@sweep("QUANTIZE")
def quantize(d):
    pairs = [(a, b) for a in (F32, I8, U8) for b in (I8, U8, I16)]
    source, target = d.pick(*pairs, (I16, I8), (I16, I16), (I16, I32), (I32, I8), (I32, I16))
    x = d.tensor(source, [3, 4, 5])
    x.scale = 1 / 64 if source == I32 else x.scale
    out = result(target, *(d.quantization(target, d.pick(1, 2, 8)) or (d.pick(2**-15, 1e-3), 7)))
    if source == F32:
        x.data = F32(d.integers(-300, 300, 3, 4, 5) / 2 * out.scale)
    if source == F32 and d.flag():
        out.axis = d.number(0, 2)
        out.scale = out.scale * 2.0 ** d.integers(-1, 2, 3 + out.axis)
        out.fields["shape"] = [3, 4, 5]
    elif source in (F32, *BYTES) and target in BYTES:
        d.rounds(target)
    return d.model([x], out=out)


@sweep("DEQUANTIZE")
def dequantize(d):
    d.rounds(F32)
    x = d.pick(
        d.tensor(d.pick(I8, U8, I16, np.float16), d.shape(0)),
        d.weights(2, 3, 4, axis=d.number(0, 2)),
    )
    return d.model([x], out=result())


BINARY = {
    "ADD": MOVED,
    "SUB": MOVED,
    "MUL": MOVED,
    "DIV": (F32, I32, I8, U8),
    "FLOOR_DIV": (F32, I8, I16, I32),
    "FLOOR_MOD": (F32, I8, I16, I32, I64),
    "MAXIMUM": MOVED,
    "MINIMUM": MOVED,
    "PRELU": (F32, I8, U8, I16),
    "SQUARED_DIFFERENCE": (F32, I8, I32),
    "BITWISE_XOR": (I8, U8, I16, I32),
}


@sweep(" ".join(BINARY))
def binary(d):
    dtype, shape = d.pick(*BINARY[d.name]), d.shape(0)
    a, b = d.tensor(dtype, shape), d.tensor(dtype, partner(d, shape))
    if d.name == "PRELU" and dtype == I16:
        b = d.tensor(I8, b.data.shape)
    if d.name == "DIV" and dtype in BYTES:  # LiteRT's shift overflows for the smallest quotients
        b.scale = a.scale / 16
    if "DIV" in d.name or "MOD" in d.name:
        b.data = np.where(np.isin(b.data, [0, -1, b.zero_point]), dtype(77), b.data)
    if d.name == "SQUARED_DIFFERENCE" and dtype == I32:
        a.data, b.data = np.asarray(a.data // 2), np.asarray(b.data // 2)
    settings = None
    if d.name in ("ADD", "SUB", "MUL", "DIV") and d.number(0, 4):
        settings = options(d.name.title(), fusedActivationFunction=d.number(0, 5))
        settings.potScaleInt16 = False
    if (
        settings
        or dtype == F32
        or d.name in ("ADD", "SUB", "MUL", "DIV", "PRELU", "SQUARED_DIFFERENCE")
    ):
        d.rounds(dtype)
    return d.model([a, b], settings, result(dtype, *d.quantization(dtype, 2)))


@sweep("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL")
def comparison(d):
    dtype, shape, size = d.pick(*MOVED), [*d.shape(0, 2), 30], d.pick(1, 0.02, 0.001)
    a, b = d.tensor(dtype, shape, size), d.tensor(dtype, partner(d, shape), size)
    return d.model([a, d.pick(b, alike(a, b.data))], out=result(bool))


@sweep("POW")
def power(d):
    dtype = d.pick(F32, I32)
    d.rounds(dtype)
    base = d.values(F32, [3, 9]) if dtype == F32 else d.integers(-5, 6, 3, 9)
    exponent = d.pick(d.integers(0, 7, 9), d.number(0, 4), d.floats(9) if dtype == F32 else 1)
    return d.model([given(base), d.operand(exponent, dtype)])


@sweep("ATAN2")
def angle(d):
    dtype = d.pick(F32, np.float64)
    d.rounds(dtype)
    return d.model(
        [given(d.values(dtype, [99], F32([0, -0.0, 1, -1, *EXTREMES[:3]]))) for _ in "yx"]
    )


@sweep("ADD_N")
def add_n(d):
    dtype, shape = d.pick(F32, I32), d.shape(0)
    d.rounds(dtype)
    return d.model([d.tensor(dtype, shape) for _ in range(d.number(2, 4))])


@sweep("SELECT SELECT_V2")
def select(d):
    shape = [*d.shape(), 2]
    x = d.tensor(d.pick(*MOVED, bool), shape)
    rows = d.pick(shape, shape[:1], []) if d.name == "SELECT" else partner(d, shape)
    other = alike(x, np.flip(x.data).copy())
    return d.model([d.tensor(bool, rows), x, other], out=like(x))


# ---- Along axes ----


@sweep("MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL")
def reduction(d):
    types = {"REDUCE_ANY": [bool], "REDUCE_ALL": [bool], "REDUCE_PROD": [F32, I32, I64]}
    dtype = d.pick(*types.get(d.name, MOVED))
    x = d.tensor(dtype, d.shape(0, empty=dtype not in (I8, U8, I16)))
    if d.name == "REDUCE_PROD":
        x.data = d.integers(-2, 3, *x.data.shape).astype(dtype)
    axes = [d.axis(max(x.data.ndim, 1)) for _ in range(d.number(0, 3))]
    adds = d.name in ("MEAN", "SUM")
    if adds:
        d.rounds(dtype)
    out = result(dtype, *d.quantization(dtype, 2)) if adds else like(x)
    model = d.model([x, d.operand(axes)], d.pick(None, options("Reducer", keepDims=d.flag())), out)
    if d.name == "SUM" and dtype in (I8, I16):  # the reference kernel reads these as uint8
        model.resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return model


@sweep("ARG_MAX ARG_MIN")
def position(d):
    dtype, shape = d.pick(F32, F32, I8, U8, I32, bool), d.shape(empty=False)
    x = given(d.values(dtype, shape, F32([1, 1, *EXTREMES[:3]])))
    if dtype == F32 and 4 in shape:  # from this length on, a NaN upsets LiteRT's vector loop
        x.data[np.isnan(x.data)] = 0
    axis = d.operand(d.pick([d.axis(len(shape))], d.axis(len(shape))), d.pick(I32, I64))
    settings = options(d.name.title().replace("_", ""), outputType=d.pick(2, 4))
    return d.model([x, axis], settings, result(d.pick(I32, I64)))


@sweep("TOPK_V2")
def top_k(d):
    dtype, shape = d.pick(F32, *MOVED), [*d.shape(0, 2), d.number(1, 20)]
    x = given(d.values(dtype, shape, F32([0, -0.0, 1, *EXTREMES[:3]])))
    count = d.operand(d.number(-1, shape[-1]), d.pick(I32, I16))
    return d.model([x, count], out=[like(x), result(d.pick(I32, I16))])


@sweep("CUMSUM")
def cumsum(d):
    x = d.tensor(d.pick(F32, I32, I64), d.shape(empty=False))
    d.rounds(x.dtype)
    settings = options("Cumsum", exclusive=d.flag(), reverse=d.flag())
    return d.model([x, d.operand(d.axis(x.data.ndim))], settings)
