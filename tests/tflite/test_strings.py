"""Strings and hash tables in TFLite models give what LiteRT gives."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from cases import assert_passes, assert_survives_damage, convert_case, verdicts
from harness import gengine
from tflite_builder import Model, given, options, result, single, tensor_type
from tflite_cases import write_cases
from tflite_variables import argument, assign, branch, call_once, read

WORDS = np.array(["tea", "", "thé", "茶", "te", "tea", "a b\n"])
IDS = np.int64([4, -1, 2**40, 7, 4, 0, 9])
QUERY = np.array([["茶", "t", ""], ["tea", "teas", "thé"]])
TEXT = result(str)


def table(graph, number, keys, values):
    types = {"keyDtype": tensor_type(keys.dtype), "valueDtype": tensor_type(values.dtype)}
    handle = result(np.int32, type=schema.TensorType.RESOURCE, shape=[1])
    return graph.op("HASHTABLE", [], options("Hashtable", tableId=10 + number, **types), handle)


def with_tables(*contents):
    """A model whose initialiser fills a table for each pair of keys and values, and the handles."""
    model = Model()
    initializer = model.subgraph()
    for number, pair in enumerate(contents):
        initializer.op("HASHTABLE_IMPORT", [table(initializer, number, *pair), *pair], out=[])
    call_once(model, initializer)
    return model, [table(model, number, *pair) for number, pair in enumerate(contents)]


def find(graph, handle, keys, default):
    return graph.op("HASHTABLE_FIND", [handle, keys, default], out=result(default.dtype))


def round_trip():
    """Both tables have a key twice."""
    model, (ids, words) = with_tables((WORDS, IDS), (IDS, WORDS))
    found = find(model, ids, given(QUERY), np.int64([-5]))
    size = model.op("HASHTABLE_SIZE", [ids], out=result(np.int64))
    return model.returns([found, find(model, words, found, np.array(["?"])), size])


def imported_twice():
    model = Model()
    handle = table(model, 3, WORDS, IDS)
    for values in (IDS, IDS + 1):
        model.op("HASHTABLE_IMPORT", [handle, WORDS, values], out=[])
    return model.returns(find(model, handle, given(QUERY), given(np.int64([8]))))


def beside_a_computed_variable():
    model, (ids,) = with_tables((WORDS, IDS))
    initializer = model.graphs[1]
    assign(initializer, "v", initializer.op("NEG", [[1.0, 2.0]]))
    return model.returns([find(model, ids, given(QUERY), np.int64([0])), read(model, "v")])


def passed_to_a_branch():
    model, handles = with_tables((WORDS, IDS), (WORDS, IDS * 2))
    inner = model.subgraph()
    handle = argument(inner)
    inner.table.tensors[handle.index].shape = [1]
    inner.returns(find(inner, handle, QUERY, np.int64([0])))
    condition = model.add(given([True]))
    out = result(np.int64)
    return model.returns([branch(model, [condition, h], [inner, inner], out) for h in handles])


MODELS = {
    make.__name__: make()
    for make in (round_trip, imported_twice, beside_a_computed_variable, passed_to_a_branch)
} | {
    "GATHER": single("GATHER", [WORDS, given([[6, 1], [3, 3]])], options("Gather"), TEXT),
    "GATHER_ND": single("GATHER_ND", [given(QUERY), [[1, 2], [0, 0]]], out=TEXT),
    "EQUAL": single("EQUAL", [given(WORDS), np.array(["tea"])], out=result(bool)),
    "NOT_EQUAL": single("NOT_EQUAL", [given(WORDS), WORDS[::-1]], out=result(bool)),
    "RESHAPE": single("RESHAPE", [given(QUERY), [3, 2]], out=TEXT),
    "EXPAND_DIMS": single("EXPAND_DIMS", [given(WORDS), 1], out=TEXT),
    "SQUEEZE": single("SQUEEZE", [given(QUERY[:1])], options("Squeeze"), TEXT),
    "SLICE": single("SLICE", [given(QUERY), [0, 1], [2, 2]], out=TEXT),
    "STRIDED_SLICE": single(
        "STRIDED_SLICE", [given(WORDS), [5], [0], [-2]], options("StridedSlice"), TEXT
    ),
    "TILE": single("TILE", [given(QUERY), [2, 2]], out=TEXT),
    "FILL": single("FILL", [given([2, 3]), np.array("thé")], out=TEXT),
    "SHAPE": single("SHAPE", [given(QUERY)], options("Shape", outType=2), result(np.int32)),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("strings"), MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)


def test_gives_the_same_after_convert(folder, tmp_path):
    convert_case(folder / "round_trip", tmp_path / "round_trip")
    assert verdicts(tmp_path) == {"round_trip": None}


def test_a_table_is_sorted_once_and_is_no_state(folder):
    report = gengine("inspect", folder / "round_trip/model.tflite", "--nodes").stdout
    assert (
        "litert.Search" in report
        and "Unique" not in report.split("Compiled")[1]
        and "has_run" not in report
    )


def test_a_table_of_computed_keys_is_listed_as_missing(tmp_path):
    model = Model()
    handle = table(model, 0, WORDS, IDS)
    model.op("HASHTABLE_IMPORT", [handle, given(WORDS), IDS], out=[])
    model.op("HASHTABLE_IMPORT", [handle, WORDS, IDS], out=[])
    (tmp_path / "m.tflite").write_bytes(model.returns(find(model, handle, QUERY, IDS)).serialize())
    assert "HASHTABLE_IMPORT with" in gengine("inspect", tmp_path / "m.tflite", status=1).stderr


def test_any_damage_gives_a_result_or_an_error(tmp_path):
    model = Model()
    handle = table(model, 0, IDS, WORDS)
    model.op("HASHTABLE_IMPORT", [handle, IDS[:2], WORDS[:2]], out=[])
    model.returns(find(model, handle, given(IDS), WORDS[:1]))
    assert_survives_damage(tmp_path, "model.tflite", model.serialize(), IDS)
