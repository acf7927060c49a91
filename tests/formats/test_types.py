"""Strings, narrow numbers and containers in graph files, weights and .npy files."""

import json

import ml_dtypes
import numpy as np
import pytest
import safetensors
from harness import assert_same, gengine, run_outputs

NARROW = """bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu
    float6_e2m3fn float6_e3m2fn float4_e2m1fn int4 uint4 int2 uint2""".split()
TEXTS = ["", " a: b # c", "null", 'q"\\\n\t', "n\0l", "é😀\ufeff", "[1]", "none"]


def every_value(name):
    """All of a type's values, or a spread of them, more than once."""
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    codes = np.arange(0, 2**bits, 1 if bits <= 8 else 127).astype(f"u{dtype.itemsize}")
    return np.tile(codes, 3).view(dtype)


def widened(array):
    name = array.dtype.name
    with np.errstate(invalid="ignore"):
        return array.astype("f4" if "float" in name else "u1" if name[0] == "u" else "i1")


def write_graph(folder, text):
    (folder / "graph.yaml").write_text("gengine: 1\n" + text)
    return folder / "graph.yaml"


def converted(folder, graph):
    (folder / "out").mkdir()
    gengine("convert", graph, "-o", folder / "out/graph.yaml")
    return folder / "out/graph.yaml"


def outputs_of(graph, *arguments):
    return json.loads(gengine("run", graph, "--json", *arguments).stdout)["outputs"]


def test_every_narrow_value_survives_literals_files_and_convert(tmp_path):
    lines, wanted = [], []
    for name in NARROW:
        values = every_value(name)
        np.save(tmp_path / f"{name}.npy", values)
        np.save(tmp_path / f"{name}_wide.npy", widened(values))
        lines += [
            f"{name}_own: {{type: {name}, file: {name}.npy}}",
            f"{name}_wide: {{type: {name}, file: {name}_wide.npy}}",
            f"{name}_few: {{type: {name}, value: {widened(values[:4]).tolist()}}}",
        ]
        wanted += [widened(values), widened(values), widened(values[:4])]
    names = ", ".join(line.partition(":")[0] for line in lines)
    graph = write_graph(tmp_path, f"constants: {{{', '.join(lines)}}}\noutputs: [{names}]\n")
    for path in (graph, converted(tmp_path, graph)):
        for got, want in zip(run_outputs(tmp_path, path), wanted, strict=True):
            assert_same(got, want)
    stored = dict(safetensors.deserialize((tmp_path / "out/graph.safetensors").read_bytes()))
    assert stored["bfloat16_own"]["dtype"] == "BF16"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("int4", 8),
        ("int2", -3),
        ("uint4", 16),
        ("float8_e4m3fn", 500),
        ("float8_e8m0fnu", -1),
        ("float4_e2m1fn", 100),
        ("float4_e2m1fn", ".nan"),
    ],
)
def test_a_literal_that_the_type_cannot_hold_is_refused(tmp_path, name, value):
    graph = write_graph(tmp_path, f"constants: {{c: {{type: {name}, value: {value}}}}}\noutputs: c")
    assert f"which {name} cannot hold" in gengine("run", graph, status=1).stderr


def test_text_stays_text_in_graph_files(tmp_path):
    listed = json.dumps(TEXTS * 2, ensure_ascii=False).replace("\ufeff", "\\ufeff")
    constants = f"""
  table: {{type: string, shape: [4, 4], value: {listed}}}
  filled: {{type: string, shape: [2], value: 007}}
  list: {{type: sequence(string), value: [a, [b, c], [[d], [e]]]}}
  word: {{type: optional(string), value: "none"}}
  nothing: {{type: optional(sequence(int4)), value: none}}
  empty: {{type: optional(sequence(int4)), value: []}}
"""
    outputs = "outputs: [table, filled, list, word, nothing, empty]"
    graph = write_graph(tmp_path, f"constants:{constants}{outputs}")
    table, filled, items, word, nothing, empty = found = outputs_of(graph)
    assert (table["values"], table["shape"], filled["values"]) == (TEXTS * 2, [4, 4], ["007"] * 2)
    assert [item["shape"] for item in items["items"]] == [[], [2], [2, 1]]
    assert word["items"][0]["values"] == ["none"]
    assert (nothing["items"], empty["items"][0]["items"]) == ([], [])
    assert outputs_of(converted(tmp_path, graph)) == found


def test_numpys_strings_in_every_order(tmp_path):
    texts = np.array(TEXTS).reshape(2, 4)
    np.save(tmp_path / "a.npy", texts)
    np.save(tmp_path / "b.npy", np.asfortranarray(texts).astype(texts.dtype.newbyteorder()))
    np.save(tmp_path / "c.npy", np.char.encode(texts))
    constants = ", ".join(f"{name}: {{file: {name}.npy}}" for name in "abc")
    graph = write_graph(tmp_path, f"constants: {{{constants}}}\noutputs: [a, b, c]")
    for got in run_outputs(tmp_path, graph):
        assert_same(got, texts)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("type: string, file: bytes.raw", "raw bytes cannot be read as string"),
        ("type: sequence(string), file: bytes.raw", "raw bytes cannot be read as string"),
        ("type: string, file: numbers.npy", "the data is int64 where string is wanted"),
        ("type: int64, file: text.npy", "the data is string where int64 is wanted"),
        ("file: cut.npy", "the file's size does not fit string[2]"),
        ("file: objects.npy", "an array of dtype str"),
        ("type: string, value: [a, ~]", "must be text, in quotes"),
        ("type: sequence(int8), shape: [2], value: [1, 2]", "sequence(int8) has no shape"),
        ("type: sequence(int8), value: 1", "must be a list of its items"),
        ("type: sequence(sequence(int8)), value: []", "unknown type"),
    ],
)
def test_what_cannot_be_such_a_value_is_refused(tmp_path, declaration, message):
    (tmp_path / "bytes.raw").write_bytes(b"\1" * 32)
    np.save(tmp_path / "numbers.npy", np.arange(2))
    np.save(tmp_path / "text.npy", np.array(["1", "2"]))
    np.save(tmp_path / "objects.npy", np.array(["1", "2"], object))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "text.npy").read_bytes()[:-1])
    graph = write_graph(tmp_path, f"constants: {{c: {{{declaration}}}}}\noutputs: [c]")
    assert message in gengine("run", graph, status=1).stderr
