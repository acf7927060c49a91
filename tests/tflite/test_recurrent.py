"""TFLite's recurrent layers keep their state, and give what LiteRT gives over several frames."""

import itertools

import numpy as np
import pytest
from cases import assert_passes, convert_case
from harness import check_all_modes, gengine, write_case
from tflite_cases import RELU, RELU6, write_stream
from tflite_recurrent import Layers, declare_input

PARTS = [(), ("coupled", "peepholes"), ("peepholes", "projection"), ("norms",)]
PARTS += [("coupled", "norms", "projection")]
LAYOUTS = {"step": {}, "time_major": {"timeMajor": True}, "batch_major": {"timeMajor": False}}
CLIPS = {"cellClip": 0.9, "projClip": 0.6}


def float_layers(make, **more):
    for (name, layout), parts in itertools.product(LAYOUTS.items(), PARTS):
        clips = CLIPS if "peepholes" in parts else {}
        yield "_".join(["LSTM", name, *parts]), make.lstm(*parts, **layout, **clips, **more)
    for name, layout in LAYOUTS.items():
        yield f"RNN_{name}", make.rnn(**layout, **more)
    for major, auxiliary in itertools.product((False, True), (None, "weighted", "backward")):
        # This leaves out the forms in which the manual says that LiteRT is wrong.
        settings, name = {"auxiliary": auxiliary, "timeMajor": major} | more, f"{major}_{auxiliary}"
        lstm = make.bidirectional_lstm(*PARTS[2], mergeOutputs=major, **settings, **CLIPS)
        yield f"two_way_LSTM_{name}", lstm
        if not make.hybrid if major else auxiliary != "backward":
            merges = auxiliary is None and more.get("asymmetricQuantizeInputs", True)
            yield f"two_way_RNN_{name}", make.bidirectional_rnn(mergeOutputs=merges, **settings)
    yield "SVDF", make.svdf(**more)
    yield "SVDF_relu", make.svdf(1, 1, biased=False, fusedActivationFunction=RELU, **more)


def integer_layers(make):
    for (name, layout), parts in itertools.product(LAYOUTS.items(), PARTS):
        clips = CLIPS if "peepholes" in parts else {}
        yield "_".join(["LSTM", name, *parts]), make.integer_lstm(*parts, **layout, **clips)
    for bits in range(7):
        yield f"LSTM_{bits}_bits", make.integer_lstm(cell_bits=bits, timeMajor=True)
    yield "SVDF", make.integer_svdf()


def all_layers():
    yield from float_layers(Layers(0))
    for flag in (False, True):
        for name, model in float_layers(Layers(1, hybrid=True), asymmetricQuantizeInputs=flag):
            yield f"hybrid_{flag}_{name}", model
    for name, model in integer_layers(Layers(2, steps=9, cells=7)):
        yield f"exact_{name}", model
    make = Layers(3, batch=1, steps=1, features=40, cells=32)
    yield "exact_LSTM_of_a_stream", make.integer_lstm(timeMajor=False, cellClip=10)
    yield "LSTM_of_a_stream", make.lstm(timeMajor=False, cellClip=10)
    yield "LSTM_relu6", Layers(4).lstm(timeMajor=False, fusedActivationFunction=RELU6)
    yield "RNN_linear", Layers(5).rnn(fusedActivationFunction=0)
    yield "basic_LSTM", Layers(6).basic_lstm()
    yield "rounded_basic_LSTM", Layers(7).basic_lstm(quantized=True)


MODELS = dict(all_layers())
TOLERANCES = {"exact": (0, 0), "rounded": (0, 1)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recurrent")
    for name, model in MODELS.items():
        tolerance = TOLERANCES.get(name.split("_")[0], (1e-4, 5e-5))
        write_stream(folder / name, model, Layers(8).frames(model), *tolerance)
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_litert(folder, name):
    assert_passes(folder, name)


@pytest.mark.parametrize(
    "name",
    [
        "LSTM_batch_major_peepholes_projection",
        "two_way_RNN_True_weighted",
        "exact_LSTM_step_coupled_norms_projection",
        "exact_LSTM_of_a_stream",
        "exact_SVDF",
        "basic_LSTM",
    ],
)
def test_gives_the_same_after_convert(folder, tmp_path, name):
    convert_case(folder / name, tmp_path / name)
    gengine("check", tmp_path / name)


@pytest.mark.parametrize("name", ["LSTM_of_a_stream", "exact_LSTM_of_a_stream"])
def test_a_sequence_of_one_step_needs_no_loop(folder, name):
    report = gengine("inspect", folder / name / "model.tflite", "--nodes").stdout
    assert "Graph 0" in report and "Graph 1" not in report


def test_a_batch_that_the_signature_lets_vary_starts_with_the_first_value_in_each_row(tmp_path):
    large = Layers(9, batch=3).lstm(timeMajor=False)
    frames = Layers(0).frames(large)
    data_sets = zip(frames, large.run_frames(frames), strict=True)
    for tensor in large.table.tensors:
        if tensor.isVariable:
            tensor.shape[0] = 1
    declare_input(large, shape=[1, 3, 3], shapeSignature=[-1, 3, 3])
    check_all_modes(write_case(tmp_path, large.serialize(), data_sets))


def test_a_variable_may_be_stored_flat(tmp_path):
    model = Layers(11).lstm(timeMajor=False)
    for tensor in model.table.tensors:
        if tensor.isVariable:
            tensor.shape = [np.prod(tensor.shape)]
    check_all_modes(write_stream(tmp_path, model, Layers(0).frames(model)))


def test_a_sequence_may_have_another_length_in_each_run(tmp_path):
    model = Layers(10, steps=6).lstm(timeMajor=True)
    ((whole,),) = Layers(0).frames(model, 1)
    (outputs,) = model.run([whole])
    parts = zip(np.split(whole, [1, 1, 4]), np.split(outputs, [1, 1, 4]), strict=True)
    declare_input(model, shape=[1, 2, 3], shapeSignature=[-1, 2, 3])
    check_all_modes(write_case(tmp_path, model.serialize(), [([x], [y]) for x, y in parts]))


@pytest.mark.parametrize(
    ("model", "index", "fields", "message"),
    [
        (Layers(0).integer_lstm(), 19, {"quantization": None}, "needs one scale"),
        (Layers(0).integer_lstm(cell_bits=7), 19, {}, "a power of two"),
        (Layers(0).lstm(), 18, None, "it lacks input 18"),
        (Layers(0).svdf(), 4, {"shape": [2, 39]}, "SVDF 't5': "),
    ],
)
def test_a_faulty_layer_is_refused_with_the_cause(tmp_path, model, index, fields, message):
    inputs = model.table.operators[0].inputs
    if fields is None:
        inputs[index] = -1
    else:
        vars(model.table.tensors[inputs[index]]).update(fields)
    (tmp_path / "m.tflite").write_bytes(model.serialize())
    assert message in gengine("inspect", tmp_path / "m.tflite", status=1).stderr
