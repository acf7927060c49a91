"""TFLite's variables are state that its subgraphs share, as in LiteRT."""

import json

import numpy as np
import pytest
import tflite_variables as models
from cases import assert_passes, assert_survives_damage, convert_case
from harness import MODES, check_all_modes, gengine, write_case
from tflite_builder import Model, constant, given, options, result, variable
from tflite_cases import Data, write_stream
from tflite_variables import PAIR, assign, branch, initialized, read

MODELS = {make.__name__: make for make in models.MODELS}
CONDITIONS = [False, True, True, False, True]


def frames_for(model):
    data = Data(0)
    return [
        [np.bool_([condition]) if feed.dtype == bool else data.floats(2) for feed in model.feeds]
        for condition in CONDITIONS
    ]


def save(folder, model):
    (folder / "model.tflite").write_bytes(model.serialize())
    return folder / "model.tflite"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variables")
    for name, make in MODELS.items():
        model = make()
        write_stream(folder / name, model, frames_for(model))
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)


@pytest.mark.parametrize("name", MODELS)
def test_gives_the_same_after_convert(folder, tmp_path, name):
    convert_case(folder / name, tmp_path / name)
    gengine("check", tmp_path / name)


@pytest.mark.parametrize("name", ["a_variable_grows", "an_initializer_computes"])
def test_a_reset_brings_back_the_first_values_and_the_initialiser(tmp_path, name):
    model = MODELS[name]()
    frames = frames_for(model)
    (tmp_path / "files").mkdir()
    for number, (x,) in enumerate(frames):
        np.save(tmp_path / "files" / f"{number}.npy", x)
    done = gengine("run", save(tmp_path, model), "--each", tmp_path / "files", "--threads", 1)
    for line, feeds in zip(done.stdout.splitlines(), frames, strict=True):
        got = json.loads(line)["outputs"][0]["values"]
        np.testing.assert_allclose(got, model.run(feeds)[0], rtol=1e-5)


TWO_CALLS = """
gengine: 1
subgraphs: {model: {import: stateful.tflite}}
inputs: {x: {type: float32, shape: [2]}, y: {type: float32, shape: [2]}}
nodes:
  - {op: Call, graph: model, in: x, out: [a, b]}
  - {op: Call, graph: model, in: y, out: [c, d]}
outputs: [a, b, c, d]
"""


@pytest.mark.parametrize("name", ["an_initializer_computes", "a_loop_and_its_condition_assign"])
def test_each_call_of_an_import_has_its_own_state(tmp_path, name):
    model = MODELS[name]()
    first = frames_for(model)
    second = first[::-1]
    runs = zip(first, second, model.run_frames(first), model.run_frames(second), strict=True)
    write_case(tmp_path, model.serialize(), [(x + y, a + b) for x, y, a, b in runs])
    (tmp_path / "model.tflite").rename(tmp_path / "stateful.tflite")
    (tmp_path / "model.yaml").write_text(TWO_CALLS)
    check_all_modes(tmp_path)


def test_a_quantised_ring_buffer_stays_bytes_and_its_initialiser_costs_nothing(tmp_path):
    def byte(*shape):
        return result(np.int8, 0.5, -3, shape=list(shape))

    model = initialized(ring=constant(np.int8([4, 5, 6]), 0.5, -3))
    parts = [read(model, "ring", byte(3)), given(np.int8([0]), 0.5, -3)]
    window = model.op("CONCATENATION", parts, options("Concatenation"), byte(4))
    assign(model, "ring", model.op("SLICE", [window, [1], [3]], out=byte(3)))
    write_stream(tmp_path, model.returns(window), [[np.int8([i])] for i in range(5)], 0, 0)
    check_all_modes(tmp_path)
    report = gengine("inspect", tmp_path / "model.tflite", "--nodes").stdout
    assert "Call" not in report and "Quantize" not in report
    assert states_of(tmp_path / "model.tflite") == [
        {"name": "ring", "type": "int8", "shape": [3], "scale": 0.5, "zero_point": -3}
    ]


def states_of(path):
    return json.loads(gengine("inspect", path, "--json").stdout)["state"]


def test_states_have_the_names_of_the_variables_and_no_two_are_alike(folder):
    states = states_of(folder / "containers_keep_names_apart" / "model.tflite")
    assert [state["name"] for state in states] == ["v", "box/v", "box/v_2", "variable"]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_only_a_variable_tensor_of_int8_starts_at_its_zero_point(tmp_path, dtype):
    model = Model()
    real = model.op("DEQUANTIZE", [variable(2, dtype=dtype, scale=0.5, zero_point=7)])
    model.returns(model.op("ADD", [real, given(PAIR)]))
    check_all_modes(write_stream(tmp_path, model, [[PAIR]]))


def test_reading_before_assigning_fails_the_run(tmp_path):
    model = Model()
    taken, other = model.subgraph(), model.subgraph()
    assign(taken, "v", PAIR)
    branch(model, [given([True])], [taken, other], [])
    model.returns(read(model, "v"))
    check_all_modes(write_stream(tmp_path, model, [[np.bool_([flag])] for flag in (True, False)]))
    with pytest.raises(RuntimeError):
        model.run([np.bool_([False])])
    for mode in MODES:
        unassigned = tmp_path / "test_data_set_1" / "input_0.npy"
        done = gengine("run", tmp_path / "model.tflite", "-i", unassigned, *mode, status=1)
        assert "nothing has been assigned to the variable 'v'" in done.stderr


def test_a_variable_has_one_type(tmp_path):
    model = initialized(v=PAIR)
    path = save(tmp_path, model.returns(read(model, "v", result(np.int32))))
    assert "the variable 'v' has another type" in gengine("inspect", path, status=1).stderr


def test_any_damage_gives_a_result_or_an_error(tmp_path):
    model = models.a_loop_takes_handles()
    assert_survives_damage(tmp_path, "model.tflite", model.serialize(), *model.feeds)
