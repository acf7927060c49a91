"""Tensors from .npy, .safetensors and raw files and from literals, against other readers."""

import json
import struct

import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs
from safetensors.numpy import load_file, save_file
from tensor_files import passing, read, refusal

TYPES = "float16 float32 float64 bool int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()


def sample(dtype, shape=(2, 3, 4)):
    return np.random.default_rng(0).uniform(0, 2 if dtype == "bool" else 100, shape).astype(dtype)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("ending", "<>")
def test_npy_in_every_layout(tmp_path, version, order, ending):
    arrays = [sample(dtype) for dtype in TYPES]
    arrays += [sample("int32", shape) for shape in [(), (0, 3), (5,)]]
    arguments = []
    for i, array in enumerate(arrays):
        with open(tmp_path / f"{i}.npy", "wb") as file:
            stored = array.astype(array.dtype.newbyteorder(ending), order=order)
            np.lib.format.write_array(file, stored, version)
        arguments += ["-i", tmp_path / f"{i}.npy"]
    graph = passing(tmp_path, *((array.dtype.name, None) for array in arrays))
    for got, want in zip(run_outputs(tmp_path, graph, *arguments), arrays, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize(
    ("array", "dtype", "fits"),
    [
        (np.array([0.1, np.inf, np.nan]), "float32", True),
        (np.array([1e300]), "float32", False),
        (np.array([-3, 2**24]), "float32", True),
        (np.array([2**24 + 1]), "float32", False),
        (np.array([2**53 + 1]), "float64", False),
        (np.array([255.0, 0]), "uint8", True),
        (np.array([0.5]), "int64", False),
        (np.array([-1]), "uint64", False),
        (np.array([0.1], "float32"), "float16", False),
        (np.array([0, 1]), "bool", True),
    ],
)
def test_another_type_is_converted_only_if_no_value_changes(tmp_path, array, dtype, fits):
    np.save(tmp_path / "x.npy", array)
    if fits:
        assert_same(read(tmp_path, tmp_path / "x.npy", dtype), array.astype(dtype))
    else:
        assert f"{array.dtype} where {dtype}" in refusal(tmp_path, tmp_path / "x.npy", dtype)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], "takes 96 bytes, but the file has 95"),
        (lambda data: data[:40], "truncated"),
        (lambda data: data.replace(b"<f4", b"<c8"), "dtype '<c8' is not supported"),
        (lambda data: data.replace(b"(2,", b"(-2"), "shape is not valid"),
        (lambda data: data.replace(b"False", b"Maybe"), "fortran_order"),
        (lambda data: data.replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
        (lambda data: b"1,2,3\n", "no .npy file"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_bad_npy_file_is_named(tmp_path, change, message):
    path = tmp_path / "x.npy"
    np.save(path, sample("float32"))
    path.write_bytes(change(path.read_bytes()))
    assert message in refusal(tmp_path, path, "float32")


def test_raw_data_takes_the_shape_of_its_input(tmp_path):
    path = tmp_path / "x.bin"
    sample("int16").tofile(path)
    assert_same(read(tmp_path, path, "int16", ["n", 3, 4]), sample("int16"))
    assert "takes 50 bytes, but the file has 48" in refusal(tmp_path, path, "int16", [5, 5])
    assert "more than one dimension" in refusal(tmp_path, path, "int16", ["n", "m"])
    path = path.rename(tmp_path / "x.dat")
    assert read(tmp_path, path, "uint8", ["n"]).tobytes() == path.read_bytes()
    assert "one-dimensional uint8" in refusal(tmp_path, path, "int16")


def test_raw_data_need_not_be_as_long_as_a_default(tmp_path):
    sample("int16").tofile(tmp_path / "x.bin")
    got = read(tmp_path, tmp_path / "x.bin", "int16", ["n", 2], default=[[1, 2]])
    assert_same(got, sample("int16").reshape(-1, 2))


@pytest.mark.parametrize(
    ("text", "shape", "want"),
    [
        ("3", [], 3),
        ("3", [1, 1], [[3]]),
        ("[1, 2]", ["batch", 2], [[1, 2]]),
        ("[1, 2, 3, 4]", [2, 2], [[1, 2], [3, 4]]),
        ("[[1e-3], [-.inf]]", None, [[1e-3], [-np.inf]]),
        ("[]", ["n"], []),
    ],
)
def test_literals_fit_their_input(tmp_path, text, shape, want):
    assert_same(read(tmp_path, text, "float32", shape), np.array(want, "float32"))


def weights_graph(folder, header, data, outputs="[w]"):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    (folder / "w.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    path = folder / "graph.yaml"
    path.write_text(f"gengine: 1\nweights: w.safetensors\noutputs: {outputs}\n", "utf-8")
    return path


def test_safetensors_of_every_type(tmp_path):
    tensors = {dtype: sample(dtype, (3, 101)) for dtype in TYPES}
    tensors |= {"scalar": sample("float32", ()), "empty": sample("int8", (0, 2))}
    graph = weights_graph(tmp_path, {}, b"", json.dumps(list(tensors)))
    save_file(tensors, tmp_path / "w.safetensors", {"format": "np"})
    tensors["float16"] = tensors["float16"].astype("float32")
    for got, want in zip(run_outputs(tmp_path, graph), tensors.values(), strict=True):
        assert_same(got, want)


def test_bfloat16_is_widened_and_names_may_be_escaped(tmp_path):
    want = np.array([1.5, -np.inf, 2.0**-130], "float32")
    header = {"\N{PARROT}/é": {"dtype": "BF16", "shape": [3], "data_offsets": [0, 6]}}
    graph = weights_graph(tmp_path, header, want.view("<u2")[1::2].tobytes(), "\N{PARROT}/é")
    assert_same(run_outputs(tmp_path, graph)[0], want)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data_offsets": [0, 12]}, "truncated"),
        ({"data_offsets": [8, 0]}, "lacks a valid"),
        ({"shape": [3]}, "takes 12 bytes"),
        ({"shape": [-2]}, "negative"),
        ({"shape": [2**40, 2**40]}, "limit"),
        ({"dtype": "C64"}, "'C64' is not supported"),
    ],
)
def test_a_bad_safetensors_entry_is_named(tmp_path, change, message):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | change
    stderr = gengine("run", weights_graph(tmp_path, {"w": entry}, bytes(8)), status=1).stderr
    assert message in stderr and "'w'" in stderr


ENTRY = '{"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}'


@pytest.mark.parametrize(
    "header",
    [
        '{"__metadata__": {"%s": ""}, "w": %%s}' % ("k" * 2000),
        '{"__metadata__": {"a": "\x7f \x80 \x85 \u2028 \ufffe \uffff"}, "w": %s}',
        r'{"__metadata__": {"a": "\u0000 \/ \b \"}\\", "\ud83e\udd9c": "{\"b\": 1}"}, "w": %s}',
        '{"__metadata__": {"a": "1", "a": "2", "<<": "3"}, "w": %s}',
        '{\n\t"__metadata__"\n:\tnull,\r\n"\\u0077"\n\t:%s}\t\n   ',
    ],
    ids=["long key", "controls", "escapes", "repeats", "white space"],
)
def test_a_safetensors_header_may_be_any_json(tmp_path, header):
    graph = weights_graph(tmp_path, header % ENTRY, b"\3\4")
    assert_same(run_outputs(tmp_path, graph)[0], load_file(tmp_path / "w.safetensors")["w"])


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (f'{{"w": {ENTRY}, "w": {ENTRY}}}', "'w' is repeated"),
        (f'{{"w": {ENTRY}', "invalid JSON at byte 59"),
        (f'{{"w": {ENTRY},}}', "invalid JSON"),
        (f'{{"w": {ENTRY}}} x', "invalid JSON"),
        (r'{"\u12": 1}', "invalid JSON at byte 2"),
        ('{"w\\', "invalid JSON"),
        ('{"w":' + "[" * 99, "limit of 64"),
    ],
)
def test_a_bad_safetensors_header_is_named(tmp_path, header, message):
    assert message in gengine("run", weights_graph(tmp_path, header, bytes(2)), status=1).stderr
