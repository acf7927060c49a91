"""Integers of 4 and 2 bits, quantisation in blocks, and bfloat16 give what LiteRT gives."""

import itertools

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from cases import assert_passes, assert_survives_damage, convert_case, verdicts
from harness import check_all_modes, gengine, run_outputs, write_case
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2, iinfo, int2, int4, uint4
from tflite_builder import Model, constant, given, options, result, single
from tflite_cases import Data, write_cases

data = Data(7)
STRIDES = {"strideW": 1, "strideH": 1}


def whole(dtype, *shape):
    return data.integers(iinfo(dtype).min, iinfo(dtype).max + 1, *shape).astype(dtype)


def weights(dtype, *shape, axis=0):
    return constant(whole(dtype, *shape), data.random.uniform(0.02, 0.1, shape[axis]), axis=axis)


def layers():
    """Their weights have odd counts, so rows start in the middle of a byte."""
    for name, kind, shape, axis, dtypes in [
        ("CONV_2D", "Conv2D", (5, 3, 1, 3), 0, [int4]),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 3), 3, [int4]),
        ("FULLY_CONNECTED", "FullyConnected", (5, 3), 0, [int4, int2]),
    ]:
        settings = options(kind, **({} if len(shape) == 2 else STRIDES))
        for dtype, activation in itertools.product(dtypes, (np.float32, np.int8, np.int16)):
            label, w = (
                f"{name}_{dtype.__name__}_{activation.__name__}",
                weights(dtype, *shape, axis=axis),
            )
            if activation == np.float32 and axis == 0:
                yield label, single(name, [data.x(2, 4, 5, 3), w, data.floats(5)], settings)
            elif activation == np.int8 or (activation == np.int16 and axis == 0):
                is_byte = activation == np.int8
                x = data.q(activation, 2, 4, 5, 3, offset=3 * is_byte)
                bias = data.bias(x, w, shape[axis], np.int32 if is_byte else np.int64)
                yield (
                    f"rounded_{label}",
                    single(name, [x, w, bias], settings, result(activation, 0.1)),
                )


def large_hybrid_layers():
    """These multiply in integers."""
    for number, (dtype, is_asymmetric) in enumerate(itertools.product((int4, np.int8), (0, 1))):
        settings = options("FullyConnected", asymmetricQuantizeInputs=is_asymmetric)
        settings.keepNumDims, settings.fusedActivationFunction = number > 1, [0, 1, 0, 4][number]
        w = weights(int4, 251, 263) if dtype is int4 else data.weights(251, 263)
        x = data.floats(2, 2, 263) / 50
        w.scale = w.scale if number % 3 else 0.03
        x[0, 0], x[0, 1] = 0, abs(x[0, 1])
        operands = [given(x), w, data.floats(251) if number else None]
        yield f"large_hybrid_{number}", single("FULLY_CONNECTED", operands, settings)


def conversions():
    for dtype in (int4, uint4, int2):
        name = dtype.__name__
        yield f"CAST_{name}", single("CAST", [whole(dtype, 3, 5)])
        yield f"DEQUANTIZE_{name}", single("DEQUANTIZE", [constant(whole(dtype, 7), 0.3, 1)])
        yield f"DEQUANTIZE_rows_{name}", single("DEQUANTIZE", [weights(dtype, 3, 5)])
        model = Model()
        narrow = model.op("CAST", [given(data.floats(33) * 4)], out=result(dtype))
        yield f"CAST_to_{name}", model.returns(model.op("CAST", [narrow]))
    for dtype in (int4, uint4):
        model = Model()
        x = given(np.arange(-41, 42, dtype=np.float32) / 4)
        narrow = model.op("QUANTIZE", [x], out=result(dtype, 0.5, 2))
        yield f"QUANTIZE_{dtype.__name__}", model.returns(model.op("DEQUANTIZE", [narrow]))
    for dtype in (int4, int2):
        operands = [given([4, 0, 4, 2]), weights(dtype, 5, 8)]
        yield f"EMBEDDING_LOOKUP_{dtype.__name__}", single("EMBEDDING_LOOKUP", operands)


def moves():
    x = whole(int4, 4, 6)
    for name, operands, settings in [
        ("GATHER", [x, given([3, 0])], options("Gather")),
        ("SLICE", [x, given([1, 2]), [2, 4]], None),
        ("CONCATENATION", [x, whole(int4, 2, 6)], options("Concatenation")),
    ]:
        model = Model()
        moved = model.op(name, operands, settings, result(int4))
        yield f"{name}_int4", model.returns(model.op("CAST", [moved]))
    for name, count in {"NEG": 1, "FLOOR": 1, "ROUND": 1, "MAXIMUM": 2}.items():
        model = Model()
        operands = [model.op("CAST", [data.x(9)], out=result(bfloat16)) for _ in range(count)]
        y = model.op(name, operands, out=result(bfloat16))
        yield f"{name}_bfloat16", model.returns(model.op("CAST", [y]))
    model = Model()
    rows = model.op(
        "GATHER", [data.floats(4, 3).astype(bfloat16) * 99, given([3, 0])], out=result(bfloat16)
    )
    yield "GATHER_bfloat16", model.returns(model.op("CAST", [rows], out=result(np.int8)))


def in_blocks(name, before, dtype, shape, block, settings=None, out=None, after=(), zeros=None):
    """`block` is a shape, or in older files the length along a row."""
    model = Model()
    model.resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    is_shape = isinstance(block, list)
    grid = -(-np.int32(shape) // (block if is_shape else [1, block]))
    scales = data.random.uniform(0.02, 0.1, grid).astype(np.float16)
    details = {"blockShape" if is_shape else "blockSize": block}
    tensor = model.blocked(whole(dtype, *shape), scales, zeros, **details)
    return model.returns(model.op(name, [*before, tensor, *after], settings, out))


def blocks():
    for block, is_asymmetric in itertools.product((32, [1, 16]), (False, True)):
        settings = options("FullyConnected", asymmetricQuantizeInputs=is_asymmetric)
        settings.keepNumDims, bias = is_asymmetric, [data.floats(8)]
        model = in_blocks(
            "FULLY_CONNECTED", [data.x(2, 3, 64)], int4, (8, 64), block, settings, after=bias
        )
        yield f"FULLY_CONNECTED_{np.ndim(block)}_{is_asymmetric}", model
    x, out, bias = (
        [data.q(np.int8, 2, 3, 12)],
        result(np.int8, 0.1, 1),
        [constant([90, -70, 5], 0.02)],
    )
    settings = options("FullyConnected")
    model = in_blocks(
        "FULLY_CONNECTED", x, int2, (3, 12), [1, 4], settings, out, bias, np.float32([[-0.5]])
    )
    yield "rounded_FULLY_CONNECTED_centred", model
    settings = options("BatchMatMul", adjY=True)
    yield (
        "rounded_BATCH_MATMUL",
        in_blocks("BATCH_MATMUL", x, int4, (2, 5, 12), [1, 1, 4], settings, out),
    )
    for number, (dtype, block, zeros) in enumerate(
        [
            (int4, 4, None),
            (int2, 8, None),
            (uint4, [1, 4], whole(int4, 6, 2).astype(np.int8)),
            (np.int8, [2, 1], None),
            (np.uint8, [3, 4], np.float32([[127.5]])),
        ]
    ):
        ids = [given([5, 0, 2, 5])]
        yield (
            f"lookup_{number}",
            in_blocks("EMBEDDING_LOOKUP", ids, dtype, (6, 8), block, zeros=zeros),
        )
    for number, block in enumerate(([1, 1, 1], [2, 1, 3], [1, 4, 1], [3, 5, 7])):
        zeros = np.float32([[[1.5]]]) if number % 2 else None
        yield (
            f"DEQUANTIZE_{number}",
            in_blocks("DEQUANTIZE", [], int4, (3, 5, 7), block, zeros=zeros),
        )


MODELS = {
    name: model
    for family in (layers, large_hybrid_layers, conversions, moves, blocks)
    for name, model in family()
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("narrow"), MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)


def test_gives_the_same_after_convert(folder, tmp_path):
    names = ["rounded_CONV_2D_int4_int8", "lookup_2", "GATHER_bfloat16"]
    for name in names:
        convert_case(folder / name, tmp_path / name)
    assert verdicts(tmp_path) == dict.fromkeys(names)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("rounded_CONV_2D_int4_int8", "cpu.IntegerConv"),
        ("large_hybrid_1", "cpu.IntegerMatMul"),
        ("FULLY_CONNECTED_0_True", "cpu.BlockedMatMul"),
    ],
)
def test_packed_weights_reach_the_tuned_kernels(folder, name, kernel):
    assert kernel in gengine("inspect", folder / name / "model.tflite").stdout


def test_a_row_that_is_not_finite_spoils_only_its_own_results(folder, tmp_path):
    for name in ("large_hybrid_0", "large_hybrid_3"):
        x = MODELS[name].feeds[0].copy()
        x[0, 0, 5], x[1, 1, -1] = np.nan, np.inf
        np.save(tmp_path / "x.npy", x)
        (y,) = run_outputs(tmp_path, folder / name / "model.tflite", "-i", tmp_path / "x.npy")
        assert np.isnan(y).reshape(4, -1).mean(1).tolist() == [1, 0, 0, 1]


def test_types_that_litert_cannot_feed_or_run_keep_their_values(tmp_path):
    for dtype in (int4, uint4, int2, bfloat16, float8_e4m3fn, float8_e5m2):
        x = np.float32([0, 1, 1, 0, 1]).astype(dtype)
        model = Model()
        wide = model.op("CAST", [given(x)])
        model.returns([wide, model.op("CAST", [wide], out=result(dtype)), model.op("CAST", [x])])
        outputs = [np.float32(x), x, np.float32(x)]
        write_case(tmp_path / dtype.__name__, model.serialize(), [([x], outputs)], 0, 0)
    check_all_modes(tmp_path)


def test_any_damage_to_blocks_gives_a_result_or_an_error(tmp_path):
    model = MODELS["lookup_2"]
    assert_survives_damage(tmp_path, "model.tflite", model.serialize(), *model.feeds)
