"""Initializers in each of their forms: inline, sparse, external, and as defaults of inputs."""

import itertools
import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import MODES, gengine, run_outputs
from onnx import helper, numpy_helper
from onnx_text import assert_gives, assert_like_runtime, f32, parse, refusal

TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()


def returning(*tensors, sparse=()):
    names = [tensor.name for tensor in tensors] + [tensor.values.name for tensor in sparse]
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    graph = helper.make_graph([], "main", [], outputs, tensors, sparse_initializer=sparse)
    return helper.make_model(graph)


def extremes(name):
    if name == "bool":
        return np.array([True, False, True])
    limits = np.finfo(name) if "float" in name else np.iinfo(name)
    return np.array([limits.min, 1, limits.max], name)


@pytest.mark.parametrize("raw", [False, True])
def test_every_type_is_read_from_raw_and_from_typed_fields(tmp_path, raw):
    arrays = [extremes(name) for name in TYPES] + [np.zeros((2, 0), np.float32), f32(3)]
    tensors = [
        helper.make_tensor(
            "t" * (1 + number),  # moves the data through every alignment
            helper.np_dtype_to_tensor_dtype(array.dtype),
            array.shape,
            array.tobytes() if raw else array.ravel(),
            raw,
        )
        for number, array in enumerate(arrays)
    ]
    assert_gives(tmp_path, returning(*tensors), ([], arrays), rtol=0, atol=0)


@pytest.mark.parametrize("raw", [False, True])
def test_narrow_types_are_unpacked_whatever_their_count(tmp_path, raw):
    arrays, tensors = [], []
    for number, count in itertools.product(range(onnx.TensorProto.BFLOAT16, 29), [0, 1, 3, 6, 13]):
        dtype = helper.tensor_dtype_to_np_dtype(number)
        codes = (np.arange(count) * 0x1235 + 3).astype(f"u{dtype.itemsize}")
        bits = (ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype).bits
        array = (codes & (1 << bits) - 1).view(dtype)
        array = array[np.isfinite(array.astype(np.float32))]
        name = f"{dtype}_{count}"
        arrays.append(array)
        tensors.append(
            numpy_helper.from_array(array, name)
            if raw
            else helper.make_tensor(name, number, array.shape, array)
        )
    assert_gives(tmp_path, returning(*tensors), ([], arrays), rtol=0, atol=0)


def test_strings_are_read_dense_and_sparse(tmp_path):
    words = np.array(["", "a\0b", "日本語"], object)
    indices = numpy_helper.from_array(np.array([0, 1, 3]))
    sparse = helper.make_sparse_tensor(numpy_helper.from_array(words, "s"), indices, [4])
    model = returning(numpy_helper.from_array(words, "w"), sparse=[sparse])
    assert_gives(tmp_path, model, ([], [words, words[[0, 1, 0, 2]]]))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"data_type": onnx.TensorProto.STRING, "string_data": [b"a"]}, "fewer strings"),
        ({"data_type": onnx.TensorProto.STRING, "raw_data": bytes(48)}, "fewer strings"),
        ({"data_type": onnx.TensorProto.INT4, "raw_data": bytes(3)}, "need 2"),
        ({"data_type": onnx.TensorProto.FLOAT6E2M3, "raw_data": bytes(2)}, "need 3"),
    ],
)
def test_strings_and_packed_elements_must_fill_their_shape(tmp_path, fields, message):
    assert message in refusal(tmp_path, returning(onnx.TensorProto(name="w", dims=[3], **fields)))


def sparse_model(indices, dtype=np.int64):
    values = numpy_helper.from_array(f32(5, 7), "w")
    indices = numpy_helper.from_array(np.array(indices, dtype))
    return returning(sparse=[helper.make_sparse_tensor(values, indices, [2, 3])])


@pytest.mark.parametrize(
    ("indices", "dtype"), [([1, 5], "int64"), ([1, 5], "int8"), ([[0, 1], [1, 2]], "int32")]
)
def test_sparse_initializers_become_dense(tmp_path, indices, dtype):
    assert_gives(tmp_path, sparse_model(indices, dtype), ([], [f32([0, 5, 0], [0, 0, 7])]))


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 2]], [1]])
def test_sparse_indices_are_checked(tmp_path, indices):
    assert "'w' is sparse" in refusal(tmp_path, sparse_model(indices))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ([3], "8 bytes of data"),
        ([-2], "negative"),
        ([2**40, 2**40], "large"),
        ([1] * 11, "rank 11"),
    ],
)
def test_a_shape_must_fit_its_data(tmp_path, shape, message):
    tensor = onnx.TensorProto(name="w", data_type=1, dims=shape, raw_data=bytes(8))
    assert message in refusal(tmp_path, returning(tensor))


WITH_DEFAULT = (
    "main (float[2] w, float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(w, x) }"
)


@pytest.mark.parametrize("mode", MODES)
def test_an_initializer_that_is_an_input_is_its_default(tmp_path, mode):
    onnx.save(parse(WITH_DEFAULT), tmp_path / "m.onnx")
    run = [tmp_path, tmp_path / "m.onnx", "-i", "[3, 4]", *mode]
    assert run_outputs(*run)[0].tolist() == [3, 8]
    assert run_outputs(*run, "-i", "w=[5, 5]")[0].tolist() == [15, 20]


@pytest.mark.parametrize("size", [0, 2, 999])
@pytest.mark.parametrize("shape", [["n"], [None], None])
def test_a_default_does_not_fix_the_size_of_its_input(tmp_path, shape, size):
    model = parse("main (float x) => (float[] y, int64[] s) { y = Mul(w, x) s = Shape(w) }")
    model.graph.input.append(helper.make_tensor_value_info("w", 1, shape))
    model.graph.initializer.append(numpy_helper.from_array(np.arange(size, dtype="f"), "w"))
    x = f32(2)
    assert_like_runtime(tmp_path, model, [x], [x, f32(4, 5, 6)], [x], [x, f32([7])])


@pytest.mark.parametrize(("shape", "value"), [("n", [1, 2, 3]), ("", [[1], [2]])])
def test_the_command_takes_another_size_for_a_default(tmp_path, shape, value):
    text = f"main (float[{shape}] w) => (float[] y) <float[2] w = {{1, 2}}> {{ y = Identity(w) }}"
    onnx.save(parse(text), tmp_path / "m.onnx")
    np.save(tmp_path / "w.npy", f32(value))
    for given in (value, tmp_path / "w.npy"):
        assert run_outputs(tmp_path, tmp_path / "m.onnx", "-i", f"w={given}")[0].tolist() == value


def test_a_default_overrules_a_shape_that_it_contradicts(tmp_path):
    model = parse("main (float[3] w) => (float[] y) <float[2] w = {1, 2}> { y = Neg(w) }")
    assert_gives(tmp_path, model, ([], [f32(-1, -2)]), ([f32(3, 4)], [f32(-3, -4)]))


def test_a_sparse_initializer_may_be_an_input(tmp_path):
    model = parse("main (float[2, 3] x, float[2, 3] w) => (float[2, 3] y) { y = Add(x, w) }")
    model.graph.sparse_initializer.extend(sparse_model([1, 5]).graph.sparse_initializer)
    x = f32([1, 2, 3], [4, 5, 6])
    assert_like_runtime(tmp_path, model, [x], [x, x], [x])


@pytest.mark.parametrize(
    "body",
    [
        "<float w = {1}, float w = {2}> {",
        "<float w = {1}> { w = Constant<value_float = 2.0>()",
        "{ w = Constant<value_float = 1.0>() w = Constant<value_float = 2.0>()",
    ],
)
def test_the_last_initializer_of_a_name_counts(tmp_path, body):
    model = parse(f"main (float x) => (float y) {body} y = Add(x, w) }}")
    assert_like_runtime(tmp_path, model, [f32(10)])


def test_before_ir_version_4_such_an_input_is_a_constant(tmp_path):
    onnx.save(parse(WITH_DEFAULT, opset=8, ir_version=3), tmp_path / "m.onnx")
    report = json.loads(gengine("inspect", tmp_path / "m.onnx", "--json").stdout)
    assert [port["name"] for port in report["inputs"]] == ["x"]


def external(name, **entries):
    tensor = onnx.TensorProto(name=name, data_type=1, dims=[2], data_location=1)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with weights inside and beside it."""
    (tmp_path / "model/data").mkdir(parents=True)
    for path in ("beside.bin", "model/data/w.bin"):
        (tmp_path / path).write_bytes(b"x" + f32(1, 2, 3, 4).tobytes())
    return tmp_path / "model"


def test_external_data_is_read_at_any_offset(folder):
    (folder / "link.bin").symlink_to("data/w.bin")
    first = external("a", location="data/w.bin", offset=1, length=8)
    onnx.save(returning(first, external("b", location="link.bin", offset=9)), folder / "m.onnx")
    outputs = run_outputs(folder, folder / "m.onnx")
    assert [output.tolist() for output in outputs] == [[1, 2], [3, 4]]


def test_external_data_may_be_packed(folder):
    tensor = external("w", location="data/w.bin", offset=4)
    tensor.data_type = onnx.TensorProto.INT4
    model = parse("main () => (int8[2] y) { y = Cast<to = 3>(w) }")
    model.graph.initializer.append(tensor)
    onnx.save(model, folder / "m.onnx")
    assert run_outputs(folder, folder / "m.onnx")[0].tolist() == [-1, 3]


@pytest.mark.parametrize(
    "location", ["../beside.bin", "data/../../beside.bin", "file", "up/beside.bin", None]
)
def test_external_data_cannot_leave_the_folder(folder, location):
    (folder / "file").symlink_to("../beside.bin")
    (folder / "up").symlink_to("..")
    tensor = external("w", location=location or folder.parent / "beside.bin")
    assert "folder" in refusal(folder, returning(tensor))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 10}, "past the end"),
        ({"offset": 2**64 - 4}, "past the end"),
        ({"offset": 2**64}, "valid location, offset and length"),
        ({"offset": -1}, "valid location, offset and length"),
        ({"length": 4}, "4 bytes of data"),
        ({"location": "absent.bin"}, "absent.bin"),
        ({"location": "data"}, "data"),
    ],
)
def test_external_data_must_be_there(folder, entries, message):
    tensor = external("w", **{"location": "data/w.bin"} | entries)
    assert message in refusal(folder, returning(tensor))
