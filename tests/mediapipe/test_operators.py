"""MediaPipe's custom operators in small models, against NumPy."""

import itertools

import numpy as np
import pytest
from flatbuffers import flexbuffers
from harness import MODES, assert_same, check_all_modes, gengine, run_outputs, write_case
from mediapipe_ops import SAME, VALID, affine, compute, pool_options
from tflite_builder import Model, given, result, single
from tflite_cases import Data

TO_MATRIX, POOL, UNPOOL = "Landmarks2TransformMatrix", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"
TRANSFORM, LANDMARKS = "TransformTensorBilinear", "TransformLandmarks"
TURN = {"left_rotation_idx": 1, "right_rotation_idx": 4}
SIZE = {"output_height": 5, "output_width": 7}
CROP = {"subset_idxs": [0, 2, 3, 5, 8], "scale_x": 1.5, "scale_y": 2.25, **TURN, **SIZE}
CROP["target_rotation_radians"] = 0.5
OLD_CROP = {"subset": [0, 2, 3, 5, 8], "input_hw": [48, 40], "output_hw": [5, 7], **TURN}
OLD_CROP |= {"dimensions": 3, "landmarks_range": 192, "bbox_size_multiplier": 1.5}


def flex(options, **changes):
    """A FlexBuffers map. A change to None leaves that key out."""
    return bytes(flexbuffers.Dumps({k: v for k, v in (options | changes).items() if v is not None}))


def model_of(name, options, operands, is_dynamic=False):
    count = {POOL: 2, "FusedBatchNormV3": 6}.get(name, 1)
    inputs = [given(x, shapeSignature=[-1] * x.ndim if is_dynamic else None) for x in operands]
    return single(name, inputs, out=[result() for _ in range(count)], custom=options).serialize()


def matrices(data, count):
    draw = data.random.uniform
    maps = [affine(draw(0.5, 2, 2), draw(0, 5, 2), draw(-1, 1)) for _ in range(count)]
    return np.float32(maps) + np.float32([0, 0, 9, 0])  # the third column does not count


def pools(data):
    windows = [((2, 2), (2, 2)), ((3, 2), (1, 3)), ((5, 4), (2, 1)), ((9, 9), (4, 4))]
    for i, ((window, strides), padding) in enumerate(itertools.product(windows, (SAME, VALID))):
        x = data.floats(2, 7, 8, [3, 16, 37][i % 3]).round() * 2  # with ties
        yield POOL, pool_options(padding, window, strides, i % 4), [x]
    for window, channels in (((2, 2), 32), ((3, 2), 19), ((1, 1), 1)):
        indices = data.integers(0, np.prod(window), 2, 3, 5, channels, dtype=np.float32)
        for extra in (0, 0.1):
            yield (
                UNPOOL,
                pool_options(VALID, window),
                [data.floats(*indices.shape), indices + extra],
            )


def samplers(data):
    for batch, channels in ((1, 32), (3, 21), (2, 1)):
        operands = [data.floats(batch, 9, 11, channels), matrices(data, batch)]
        yield TRANSFORM, flex(SIZE), operands
        yield "TransformTensor", flex({"mode": "bilinear", "output_size": [5, 7]}), operands
        yield "Resampler", None, [operands[0], 5 + 2 * data.floats(batch, 9, 11, 2)]
    x = data.floats(1, 5, 7, 2)
    yield TRANSFORM, flex(SIZE), [x, np.eye(4, dtype=np.float32)[None, None]]  # to the very edge
    yield "Resampler", None, [x, data.integers(-2, 9, 1, 12, 13, 2, dtype=np.float32)]


def landmarks(data):
    for name in (TO_MATRIX, TO_MATRIX + "V2"):
        yield name, flex(CROP), [data.floats(6, 9, 3)]
    yield TO_MATRIX, flex(OLD_CROP), [96 + 20 * data.floats(6, 1, 1, 27)]
    for dimensions in (2, 3):
        yield LANDMARKS, None, [data.floats(2, 5, dimensions), matrices(data, 2)]
        options = flex({"dimensions": dimensions, "scale": 4.0})
        yield LANDMARKS, options, [data.floats(1, 2, 3, 12), matrices(data, 1)]
    yield LANDMARKS, None, [data.floats(1, 1, 1, 12), matrices(data, 1)]


def batch_norms(data):
    for running in (5, 0):
        vectors = [data.floats(count) for count in (5, 5, running, running)]
        yield "FusedBatchNormV3", None, [3 + data.floats(2, 3, 4, 5), *vectors]


@pytest.mark.parametrize("family", [pools, samplers, landmarks, batch_norms])
def test_an_operator_gives_what_numpy_does(tmp_path, family):
    for i, (name, options, operands) in enumerate(family(Data(1))):
        data_sets = [(operands, compute(name, options, operands))]
        is_empty = any(x.size == 0 for x in operands)
        for is_dynamic in {False, not is_empty}:
            model = model_of(name, options, operands, is_dynamic)
            write_case(tmp_path / f"{i}_{name}_{is_dynamic}", model, data_sets)
    check_all_modes(tmp_path)


def run(folder, model, operands, *flags):
    (folder / "m.tflite").write_bytes(model)
    for i, x in enumerate(operands):
        np.save(folder / f"{i}.npy", x)
    inputs = [word for i in range(len(operands)) for word in ("-i", folder / f"{i}.npy")]
    return run_outputs(folder, folder / "m.tflite", *inputs, *flags)


def test_large_images_give_the_same_bits_on_any_threads(tmp_path):
    data, window = Data(2), pool_options(SAME, (2, 2))
    size = flex({"output_height": 61, "output_width": 47})
    x, matrix = data.floats(2, 66, 70, 20), matrices(data, 2)
    model = Model()
    pooled = model.op(POOL, [given(x)], out=[result(), result()], custom=window)
    unpooled = model.op(UNPOOL, pooled, custom=window)
    model.returns([unpooled, model.op(TRANSFORM, [unpooled, given(matrix)], custom=size)])
    one, four = (run(tmp_path, model.serialize(), model.feeds, "--threads", n) for n in (1, 4))
    assert_same(one[0], compute(UNPOOL, window, compute(POOL, window, [x]))[0])
    np.testing.assert_allclose(one[1], compute(TRANSFORM, size, [one[0], matrix])[0], atol=2e-4)
    for got, want in zip(four, one, strict=True):
        assert_same(got, want)


def test_a_point_that_is_not_finite_or_far_away_samples_zero(tmp_path):
    x, wild = np.ones((1, 3, 3, 2), np.float32), np.float32([np.nan, np.inf, -np.inf, 3e38, -1e19])
    warp = np.stack([wild, np.ones(5, np.float32)], -1)
    matrix = wild[:, None, None] * np.ones((5, 4, 4), np.float32)
    for name, operands in (
        ("Resampler", [x, np.stack([warp, warp[:, ::-1]])[None]]),
        (TRANSFORM, [x.repeat(5, 0), matrix]),
    ):
        (y,) = run(tmp_path, model_of(name, flex(SIZE), operands), operands)
        assert y.size > 0 and not y.any()


def test_an_empty_batch_gives_empty_results(tmp_path):
    for name, options, operands in itertools.chain(
        pools(Data(3)), samplers(Data(3)), landmarks(Data(3))
    ):
        data_sets = [([x[:0] for x in operands], [y[:0] for y in compute(name, options, operands)])]
        if not (tmp_path / name).exists():
            write_case(tmp_path / name, model_of(name, options, operands, True), data_sets)
    check_all_modes(tmp_path)


def test_a_list_may_be_stored_in_any_form(tmp_path):
    operands = [Data(4).floats(1, 300, 3)]
    subset = [0, 299, 7]
    want = compute(TO_MATRIX, flex(CROP, subset_idxs=subset), operands)
    for form in ("TypedVectorFromElements", "FixedTypedVectorFromElements", "VectorFromElements"):
        builder = flexbuffers.Builder()
        with builder.Map():
            for key, value in CROP.items():
                if key == "subset_idxs":
                    getattr(builder, form)(key, subset)
                else:
                    (builder.IndirectInt if isinstance(value, int) else builder.Float)(key, value)
        model = model_of(TO_MATRIX, bytes(builder.Finish()), operands)
        write_case(tmp_path / form, model, [(operands, want)])
    gengine("check", tmp_path)


IMAGE, POINTS, MATRIX = (1, 4, 4, 2), (1, 9, 3), (1, 4, 4)
FAULTS = [
    (POOL, None, [IMAGE], "options must have at least 24 bytes, not 0"),
    (POOL, pool_options(0, (2, 2)), [IMAGE], "padding must be 1 (SAME) or 2 (VALID), not 0"),
    (POOL, pool_options(SAME, (2, 2), (2, 0)), [IMAGE], "strides must be positive"),
    (POOL, pool_options(SAME, (2, 2**31 - 1)), [IMAGE], "must be from 1 to 1024"),
    (POOL, pool_options(SAME, (2, 2), None, 4), [IMAGE], "activation must be from 0"),
    (POOL, pool_options(SAME, (2, 2)), [POINTS], "X must be [batch, height, width, channels]"),
    (UNPOOL, pool_options(SAME, (2, 2), (3, 3)), [IMAGE, IMAGE], "strides must equal its window"),
    (UNPOOL, pool_options(SAME, (2, 2)), [IMAGE, (1, 4, 4, 1)], "must have the shape of X"),
    (TRANSFORM, None, [IMAGE, MATRIX], "'output_height' must be a whole number from 1"),
    (TRANSFORM, flex(SIZE, output_width=2.5), [IMAGE, MATRIX], "'output_width' must be a whole"),
    (TRANSFORM, flex(SIZE)[-9:], [IMAGE, MATRIX], "its options are damaged or cut short"),
    (TRANSFORM, flex(SIZE), [IMAGE, (1, 2, 3)], "matrix must be 4x4"),
    (TRANSFORM, flex({"output_size": [2]}), [IMAGE, MATRIX], "must list a height and a width"),
    (TRANSFORM, flex({"output_size": [2, 2], "mode": "x"}), [IMAGE, MATRIX], "must be bilinear"),
    (TRANSFORM, flex({"output_size": [2**31 - 1] * 2}), [IMAGE, MATRIX], "limit"),
    ("Resampler", None, [IMAGE, (1, 4, 4, 3)], "warp must be [batch, height, width, 2]"),
    ("Resampler", None, [IMAGE, (2, 4, 4, 2)], "warp must be [batch, height, width, 2]"),
    (TO_MATRIX, flex(CROP, subset_idxs=[]), [POINTS], "'subset_idxs' must list some landmarks"),
    (TO_MATRIX, flex(CROP, subset_idxs=[0, -1]), [POINTS], "must list whole numbers from 0"),
    (TO_MATRIX, flex(CROP, subset_idxs=[9]), [POINTS], "landmark 9, but [1, 9, 3] has only 9"),
    (TO_MATRIX, flex(CROP, left_rotation_idx=70), [POINTS], "name landmark 70"),
    (TO_MATRIX, flex(CROP, scale_x="wide"), [POINTS], "'scale_x' must be a positive number"),
    (TO_MATRIX, flex(CROP), [(1, 99, 2)], "points of 3 numbers, not [1, 99, 2]"),
    (TO_MATRIX, flex(OLD_CROP, output_hw=[1, 1]), [POINTS], "must list whole numbers from 2"),
    (TO_MATRIX, flex(OLD_CROP, dimensions=2), [POINTS], "'dimensions' must be 3"),
    (LANDMARKS, None, [(1, 5, 4), MATRIX], "must be [batch, count, 2 or 3], not [1, 5, 4]"),
    (LANDMARKS, None, [(2, 5, 3), MATRIX], "matrix must be 4x4 for each of the batch"),
    (LANDMARKS, flex({"dimensions": 0}), [IMAGE, MATRIX], "'dimensions' must be 2 or 3"),
    (LANDMARKS, None, [IMAGE, MATRIX], "points of 3 numbers"),
    (LANDMARKS, None, [POINTS], "input"),
    ("FusedBatchNormV3", None, [IMAGE, (2,), (3,), (2,), (2,)], "a number for each channel"),
]


@pytest.mark.parametrize(("name", "options", "shapes", "message"), FAULTS, ids=range(len(FAULTS)))
def test_bad_options_and_operands_are_refused_at_load(tmp_path, name, options, shapes, message):
    operands = [np.zeros(shape, np.float32) for shape in shapes]
    (tmp_path / "m.tflite").write_bytes(model_of(name, options, operands))
    complaint = gengine("inspect", tmp_path / "m.tflite", status=1).stderr
    assert message in complaint and name in complaint


@pytest.mark.parametrize("index", [-1, 4, np.nan])
def test_an_index_outside_its_window_fails_the_run(tmp_path, index):
    x, indices = np.zeros((2, 1, 3, 3, 5), np.float32)
    indices[0, 2, 2, 4] = index
    model = model_of(UNPOOL, pool_options(VALID, (2, 2)), [x, indices])
    case = write_case(tmp_path, model, [([x, indices], [x])])
    for mode in MODES:
        done = gengine("check", case, *mode, status=1)
        assert "outside the 4 places of the window" in done.stdout + done.stderr


def test_damage_to_any_byte_of_the_options_is_survived(tmp_path):
    options, x = flex(CROP), Data(5).floats(*POINTS)
    data_sets = [([x], compute(TO_MATRIX, options, [x]))]
    whole = model_of(TO_MATRIX, options, [x])
    for at in range(whole.index(options), whole.index(options) + len(options)):
        damaged = whole[:at] + bytes([whole[at] ^ (0xFF, 0x04, 0x03)[at % 3]]) + whole[at + 1 :]
        write_case(tmp_path / str(at), damaged, data_sets)
    done = gengine("check", tmp_path, status=1)
    assert "damaged or cut short" in done.stdout and " failed" in done.stdout.splitlines()[-1]


def test_a_converted_model_keeps_its_options(tmp_path):
    operands = [Data(6).floats(*POINTS)]
    want = run(tmp_path, model_of(TO_MATRIX, flex(CROP), operands), operands)
    gengine("convert", tmp_path / "m.tflite", "-o", tmp_path / "m.yaml")
    assert_same(run_outputs(tmp_path, tmp_path / "m.yaml", "-i", tmp_path / "0.npy")[0], want[0])
