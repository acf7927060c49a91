"""Cast and BitCast with narrow types against ml_dtypes, and with text against ONNX Runtime."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import gengine
from onnx import TensorProto, helper
from onnx_text import assert_gives, f32, parse
from peer_nodes import add_like_reference, add_like_runtime

NARROW = [helper.tensor_dtype_to_np_dtype(number) for number in range(TensorProto.BFLOAT16, 29)]
INTEGERS = [dtype for dtype in NARROW if "int" in dtype.name]
POWERS = np.dtype(ml_dtypes.float8_e8m0fnu)
FLOATS = [dtype for dtype in NARROW if dtype not in [*INTEGERS, POWERS]]
number_of = helper.np_dtype_to_tensor_dtype


def width(dtype):
    return (ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype).bits


def every_value(dtype):
    """But for those that are subnormal in float32, which a run takes for 0."""
    values = np.arange(1 << width(dtype)).astype(f"u{dtype.itemsize}").view(dtype)
    magnitudes = np.abs(values.astype(np.float64))
    return values[~((magnitudes > 0) & (magnitudes < 2.0**-126))]


def test_every_narrow_value_widens_exactly(batch):
    for dtype in NARROW:
        x = every_value(dtype)
        batch.add("Cast", [x], x.astype(np.float32), to=TensorProto.FLOAT)
        batch.add("Cast", [x], x.astype(np.float64) != 0, to=TensorProto.BOOL)
        batch.add("IsNaN", [x], np.isnan(x.astype(np.float64)))
        batch.add("Where", [np.True_, x, x[::-1]], x)
    batch.check()


def test_floats_round_to_even_at_every_tie_and_saturate_if_asked(batch):
    for dtype, saturate in itertools.product(FLOATS, [0, 1]):
        values = np.unique(every_value(dtype).astype(np.float64))
        values = values[np.isfinite(values) & (np.abs(values) > 1e-30)]
        ties = ((values[1:] + values[:-1]) / 2).astype(np.float32)[:: 1 + len(values) // 999]
        ends = f32(*values[[0, -1]]) * f32([1.01], [1.07], [1.2], [9], [np.inf])
        x = np.concatenate([ties, np.nextafter(ties, 0), ties * f32(1 + 2e-7), ends.ravel()])
        add_like_reference(batch, "Cast", [x], opset=25, to=number_of(dtype), saturate=saturate)
        like = [x, x[:1].astype(dtype)]
        add_like_reference(batch, "CastLike", like, opset=25, saturate=saturate)
    batch.check()


def test_powers_of_two_follow_the_round_mode(batch):
    x = f32(1, 1.0001, 1.49, 1.5, 1.99, 3e-20, 2.0**127, np.nan)
    for mode, saturate in itertools.product(["up", "down", "nearest"], [0, 1]):
        rule = {"to": number_of(POWERS), "round_mode": mode, "saturate": saturate}
        add_like_reference(batch, "Cast", [x], opset=25, **rule)
        beyond = np.array([0, 1e-50, 1e50, np.inf])
        batch.add(
            "Cast",
            [beyond],
            np.uint8([0, 0, 254, 254] if saturate else [255] * 4).view(POWERS),
            **rule,
        )
    batch.check()


def test_small_integers_wrap_but_a_float_out_of_range_is_0(batch):
    for dtype in INTEGERS:
        whole = np.arange(-40, 40)
        for x in [whole, whole.astype(np.uint8)]:
            batch.add("Cast", [x], x.astype(dtype), to=number_of(dtype))
        cut = (whole / 2).astype(int)
        kept = np.where(cut.astype(dtype).astype(int) == cut, cut, 0)
        batch.add("Cast", [whole / 2], kept.astype(dtype), to=number_of(dtype))
        for other in INTEGERS:
            x = every_value(other)
            batch.add("Cast", [x], x.astype(np.int8).astype(dtype), to=number_of(dtype))
    batch.check()


def test_bit_cast_keeps_the_bits(batch):
    types = [*NARROW, *map(np.dtype, ["uint8", "int16"])]
    for source, target in itertools.permutations(types, 2):
        if width(source) == width(target):
            x = every_value(source)[:: 1 + width(source) // 16 * 96]
            batch.add("BitCast", [x], x.view(target), to=number_of(target))
    batch.check()


def test_a_round_trip_is_dropped_only_if_it_keeps_every_value(tmp_path):
    model = parse(
        """main (float8e5m2[2] a, bfloat16[2] b, bool[2] c) => (float[] x, float[] y, bool[] z) {
        a1 = Cast<to = 1>(a)   a2 = Cast<to = 19>(a1)  x = Cast<to = 1>(a2)
        b1 = Cast<to = 10>(b)  b2 = Cast<to = 16>(b1)  y = Cast<to = 1>(b2)
        c1 = Cast<to = 24, saturate = 0>(c)            z = Cast<to = 9>(c1)
    }""",
        opset=25,
    )
    a, b = f32(1, np.inf).astype("float8_e5m2"), f32(1, 1e9).astype("bfloat16")
    wanted = [f32(1, 57344), f32(1, np.inf), np.bool_([1, 1])]
    assert_gives(tmp_path, model, ([a, b, np.bool_([0, 1])], wanted))


def test_text_is_written_and_read_as_onnx_runtime_does(batch):
    reals = np.array([0, -0.0, 0.1, 1 / 3, 1e8, 123456789.5, -1e-7, np.nan, np.inf, -np.inf])
    for dtype in [np.float16, np.float32, np.float64]:
        add_like_runtime(batch, "Cast", [reals.astype(dtype)], to=TensorProto.STRING)
    for dtype in [np.bool_, np.int8, np.uint8, np.int64, np.uint64]:
        x = batch.values([9], dtype)
        add_like_runtime(batch, "Cast", [x], to=TensorProto.STRING)
        text = np.array([str(int(number)) for number in x], object)
        add_like_runtime(batch, "Cast", [text], to=number_of(x.dtype))
    text = np.array(["3.14", " -7 ", "+1E8", "1e-5", "+INF", "-inf", "nAn", ".5"], object)
    for to in [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16]:
        add_like_runtime(batch, "Cast", [text], to=to)
    add_like_runtime(batch, "Cast", [np.array(["100.5", "-2.9"], object)], to=TensorProto.INT32)
    batch.add("Cast", [text[:3]], f32(3.25, -7, 448).astype("float8_e4m3fn"), to=17)
    batch.check(21)


@pytest.mark.parametrize(
    ("node", "text", "message"),
    [
        *(("Cast<to = 1>(x)", text, "is not a number") for text in ["a", "1,5", " ", "1" * 2000]),
        ("Cast<to = 7>(x)", "9" * 20, "does not fit"),
        ("BitCast<to = 1>(x)", "1", "string"),
    ],
    ids=lambda value: value[:20],
)
def test_text_that_is_no_number_is_an_error(tmp_path, node, text, message):
    onnx.save(parse(f"main (string x) => (float y) {{ y = {node} }}", 26), tmp_path / "m.onnx")
    assert message in gengine("run", tmp_path / "m.onnx", "-i", f"x={text}", status=1).stderr
