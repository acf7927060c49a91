"""Strings, narrow types, sequences and optionals, and the choice of outputs and seeds."""

import copy
import gc
import json
import pickle
import subprocess
import sys
import tracemalloc

import harness
import ml_dtypes
import numpy as np
import pytest
from harness import assert_same
from mindspore_builder import one_node
from tensor_files import NARROW_TYPES, every_value
from tflite_signatures import with_signatures

TEXTS = ["", "Zoë 😀", "ends with NUL\0", "007"]

WIDENING = """
gengine: 1
inputs: {x: {type: KIND}}
nodes: [{op: Cast, in: x, to: float32, out: wide}, {op: Cast, in: wide, to: KIND, out: back}]
outputs: [x, wide, back]
"""

NOISE = b"""
gengine: 1
inputs: {x: {type: float32, shape: [8], default: 0}}
nodes: [{op: RandomUniformLike, in: x, out: noise}]
outputs: [noise]
"""


@pytest.fixture
def identity(gengine):
    def load(kind, shape=None):
        graph = {"gengine": 1, "inputs": {"x": {"type": kind, "shape": shape}}, "outputs": ["x"]}
        return gengine.Model(json.dumps(graph).encode(), threads=2)

    return load


def plain(value):
    """A value as nested lists, with each array's type."""
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.tolist()
    return None if value is None else list(map(plain, value))


def test_text_goes_in_in_many_forms_and_comes_out_as_objects(identity, tmp_path):
    model = identity("string")
    assert (model.inputs[0].dtype, model.inputs[0].type) == (np.dtype(object), "string")
    for given in (TEXTS, tuple(TEXTS), np.array(TEXTS, object), [t.encode() for t in TEXTS]):
        assert_same(model.run(given)[0], np.array(TEXTS, object))
    table = np.array([["a", "é"], ["", "d"]])
    np.save(tmp_path / "x.npy", table.T)
    for given in (table.T, table.T.astype(object), np.char.encode(table.T), tmp_path / "x.npy"):
        assert_same(model.run(given)[0], table.T.astype(object))
    assert plain(model.run("007") + model.run([])) == [("object", "007"), ("object", [])]
    assert identity("string", ["n", 1]).run("one")[0].tolist() == [["one"]]
    assert model.run(b"\xff")[0] == "\ufffd"


@pytest.mark.parametrize(
    "value", [3, ["a", None], np.arange(2), [["a"], "b"], "\ud800", np.full([1] * 11, "a")]
)
def test_what_is_no_text_is_refused(gengine, identity, value):
    with pytest.raises(gengine.Error, match="input 'x' must be text"):
        identity("string").run(value)


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_narrow_types_are_those_of_ml_dtypes(gengine, name):
    model = gengine.Model(WIDENING.replace("KIND", name).encode())
    given = every_value(name)
    size = np.abs(given.astype(np.float32))
    given = given[np.isfinite(size) & ((size == 0) | (size >= 2**-126))]  # a run flushes the rest
    wide = given.astype(np.float32)
    for value in (given, wide, wide.tolist()):
        same, widened, back = model.run(value)
        assert_same(widened, wide)
        assert same.dtype == back.dtype == model.inputs[0].dtype == given.dtype
        assert same.tobytes() == back.tobytes() == given.tobytes()
    with pytest.raises(gengine.Error, match=f"must be {name}"):
        model.run(np.float32([1.001]))


def test_narrow_values_convert_only_if_they_stay(gengine, identity):
    assert identity("int64").run(np.array([-8], ml_dtypes.int4))[0].tolist() == [-8]
    assert identity("float16").run(np.array([1.5], ml_dtypes.bfloat16))[0].tolist() == [1.5]
    assert identity("float8_e4m3fn").run([0.3])[0].tolist() == [0.3125]
    for name, value in (
        ("int4", [8]),
        ("uint2", [-1]),
        ("float8_e4m3fn", [1e3]),
        ("float4_e2m1fn", [7.5]),
        ("int8", ["1"]),
    ):
        with pytest.raises(gengine.Error, match="cannot hold"):
            identity(name).run(value)


def test_ml_dtypes_is_imported_only_for_its_types(python_package):
    code = (
        f"import gengine, sys; gengine.Model({NOISE}).run(); assert 'ml_dtypes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=python_package, check=True)


def test_a_sequence_is_a_list_of_arrays(gengine, identity):
    model = identity("sequence(int8)")
    (port,) = model.inputs
    assert (port.type, port.dtype, port.shape, port.optional) == (
        "sequence(int8)",
        "int8",
        None,
        False,
    )
    items = [np.int8([[1, 2, 3], [4, 5, 6]]).T, 7, np.zeros((0, 2))]
    assert plain(model.run(items)[0]) == [
        ("int8", [[1, 4], [2, 5], [3, 6]]),
        ("int8", 7),
        ("int8", []),
    ]
    assert model.run([]) == [[]]
    assert plain(identity("sequence(int4)").run([[-8, 7]])[0]) == [("int4", [-8, 7])]
    for wrong in (np.int8([1]), [None], [[300]], None):
        with pytest.raises(gengine.Error, match="'x'"):
            model.run(wrong)


def test_an_optional_is_its_value_or_none(identity):
    model = identity("optional(float32)")
    assert model.inputs[0].optional
    assert plain(model.run([1])) == [("float32", [1])]
    assert model.run() == model.run(None) == [None]
    nested = identity("optional(sequence(string))")
    results = nested.stream([None, [], ["a", TEXTS]])
    assert plain(results) == [[None], [[]], [[("object", "a"), ("object", TEXTS)]]]


@pytest.mark.parametrize(
    ("kind", "first", "given", "wanted"),
    [
        ("string", '[""]', TEXTS, ("object", TEXTS)),
        ("int4", "[0]", [-8, 7], ("int4", [-8, 7])),
        ("sequence(string)", "[]", ["a", TEXTS], [("object", "a"), ("object", TEXTS)]),
        ("optional(bfloat16)", "none", [1.5], ("bfloat16", [1.5])),
        ("optional(int64)", "[1]", None, None),
    ],
)
def test_a_state_of_any_type_is_read_set_copied_and_pickled(gengine, kind, first, given, wanted):
    model = gengine.Model(
        f"""{{gengine: 1, inputs: {{x: {{type: "{kind}"}}}}, outputs: [last],
        state: {{last: {{type: "{kind}", value: {first}, next: x}}}}}}""".encode()
    )
    start = model.state["last"]
    model.run(given)
    assert plain(model.state["last"]) == wanted
    for twin in (copy.copy(model), pickle.loads(pickle.dumps(model))):
        assert plain(twin.stream([{"x": start}] * 2)) == [[wanted], [plain(start)]]
    with model.session() as session:
        session.state["last"] = given
        assert plain(session.run(start)) == [wanted]


def test_a_stream_keeps_its_frames_when_their_buffer_is_filled_again(identity, tmp_path):
    def refill(buffer):
        for number in range(200):
            buffer[0] = str(number) * number
            yield buffer

    model, wanted = identity("string", ["n"]), [str(number) * number for number in range(200)]
    assert [text[0] for (text,) in model.stream(refill(np.empty(1, object)))] == wanted
    (tmp_path / "a.txt").write_text("\r\n".join(wanted))
    assert [text[0] for (text,) in model.stream(tmp_path / "a.txt")] == wanted


def test_runs_with_text_leak_nothing(gengine, identity):
    model = identity("optional(sequence(string))")

    def memory_after_runs():
        for number in range(200):
            model.run([[str(number) * 500]])
            with pytest.raises(gengine.Error):
                model.run([[str(number) * 500, number]])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert abs(memory_after_runs() - memory_after_runs()) < 3000
    finally:
        tracemalloc.stop()


def test_chosen_outputs_survive_pickling(gengine):
    path, picture = harness.ROOT / "graphs/digits.yaml", harness.ROOT / "graphs/digit.png"
    model = gengine.Model(path, outputs=["ink"])
    twin = pickle.loads(pickle.dumps(model))
    assert [port.name for port in model.outputs + twin.outputs] == ["ink", "ink"]
    assert_same(twin.run(picture)[0], model.run(picture)[0])
    for wrong, error in (("ink", TypeError), ([], ValueError), (["inc"], gengine.Error)):
        with pytest.raises(error):
            gengine.Model(path, outputs=wrong)


def test_a_tokenizer_travels_in_a_pickle(gengine, tmp_path):
    words = {"type": "WordPiece", "vocab": {"[UNK]": 0, "é": 1, "##s": 2}, "unk_token": "[UNK]"}
    (tmp_path / "words.json").write_text(json.dumps({"model": words}))
    (tmp_path / "m.yaml").write_text(
        "gengine: 1\ninputs: {text: {type: string, shape: []}}\noutputs: [ids]\n"
        "nodes: [{op: text.Encode, tokenizer: words.json, in: text, out: ids}]"
    )
    pickled = pickle.dumps(gengine.Model(tmp_path / "m.yaml"))
    (tmp_path / "words.json").unlink()
    assert pickle.loads(pickled).run("és")[0].tolist() == [1, 2]


def test_the_package_has_every_plugin(python_package, installed):
    bundled = {path.name for path in python_package.glob("gengine/lib/gengine/*")}
    assert bundled == {path.name for path in installed.prefix.glob("lib/gengine/*.so")}
    assert {"text.so", "ml.so", "microsoft.so"} <= bundled


def test_a_signature_survives_pickling(gengine):
    for name, wanted in (("negate", [-3]), ("square", [9])):
        model = pickle.loads(pickle.dumps(gengine.Model(with_signatures(), signature=name)))
        assert model.run(x=[3])[0].tolist() == wanted


def test_draws_follow_the_seed_and_do_not_repeat(gengine, tmp_path):
    (tmp_path / "noise.yaml").write_bytes(NOISE)
    (printed,) = harness.run_outputs(tmp_path, tmp_path / "noise.yaml", "--seed", 7)
    model = gengine.Model(NOISE, seed=7)
    drawn = [plain(model.run()) for _ in range(3)]
    assert drawn[0] == [plain(printed)] != drawn[1]
    assert plain(next(model.stream([()]))) not in drawn
    model.reset()
    assert plain(model.stream([()] * 3)) == drawn
    other = gengine.Model(NOISE)
    for twin in (model.session(), other.session(seed=7), pickle.loads(pickle.dumps(model))):
        assert plain(twin.run()) == drawn[0]
    assert plain(other.run()) not in drawn
    with pytest.raises(ValueError, match="seed"):
        gengine.Model(NOISE, seed=-1)


def test_a_mindspore_model_loads_from_its_bytes(gengine):
    x = np.float32([1, -2, 3])
    assert_same(gengine.Model(one_node("Neg", [x]).serialize()).run(x)[0], -x)
