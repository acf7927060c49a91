"""Sound is resampled to the rate that a graph or the caller states."""

import json

import numpy as np
import pytest
import soundfile
from harness import assert_same, gengine, run_outputs
from tensor_files import passing, read, refusal


def tones(rate, *pitches):
    """One second, with a channel for each pitch."""
    return 0.5 * np.sin(2 * np.pi * np.outer(np.arange(rate) / rate, pitches))


def record(folder, rate, *pitches):
    soundfile.write(folder / "x.wav", tones(rate, *pitches), rate, "DOUBLE")
    return folder / "x.wav"


def assert_sounds_like(got, want, atol=1e-4):
    """The ends aside, where the tones start and stop with a click."""
    assert got.shape == want.shape
    np.testing.assert_allclose(got[300:-300], want[300:-300], atol=atol)


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 48000, 192000])
def test_each_channel_keeps_its_pitch_and_phase(tmp_path, rate):
    path = record(tmp_path, rate, 440, 3000)
    want = tones(16000, 440, 3000)
    assert_sounds_like(read(tmp_path, path, "float32", ["n", 2], sample_rate=16000), want)
    assert_sounds_like(read(tmp_path, path, "float16", [2, "n"], sample_rate=16000).T, want, 4e-4)
    mixed = read(tmp_path, path, "int16", [1, 16000], sample_rate=16000)
    assert_sounds_like(mixed[0] / 32768, want.mean(1))


def test_what_the_new_rate_cannot_hold_is_removed_and_not_folded_down(tmp_path):
    got = read(tmp_path, record(tmp_path, 48000, 9000), "float32", sample_rate=16000)
    assert_sounds_like(got, np.zeros(16000))


@pytest.mark.parametrize("keys", [{}, {"sample_rate": 44100}])
def test_samples_stay_as_they_are_without_another_rate(tmp_path, keys):
    got = read(tmp_path, record(tmp_path, 44100, 440), "float64", ["n", 1], **keys)
    assert_same(got, tones(44100, 440))


@pytest.mark.parametrize(("frames", "want"), [(0, 0), (1, 0), (2, 1), (16385, 5462)])
def test_the_length_is_rounded_to_the_nearest_sample(tmp_path, frames, want):
    soundfile.write(tmp_path / "x.wav", np.zeros(frames), 48000)
    got = read(tmp_path, tmp_path / "x.wav", "float32", sample_rate=16000)
    assert_same(got, np.zeros(want, "float32"))


@pytest.mark.parametrize(
    ("rates", "want"),
    [
        (["16000"], [16000, 16000]),
        (["x1=16000"], [48000, 16000]),
        (["8000", "x0=16000"], [16000, 8000]),
    ],
)
def test_the_caller_gives_a_rate_to_one_input_or_to_all(tmp_path, rates, want):
    path = record(tmp_path, 48000, 440)
    graph = passing(tmp_path, ("float32", ["a"]), ("int16", ["b"]))
    flags = [f"--sample-rate={rate}" for rate in rates]
    assert [len(x) for x in run_outputs(tmp_path, graph, "-i", path, "-i", path, *flags)] == want


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("48000", "'x0' takes sound at 16000 Hz, not 48000"),
        ("x0=8000", "'x0' takes sound at 16000 Hz, not 8000"),
        ("x1=16000", "no input 'x1'"),
        ("16k", "whole number of Hz"),
        ("0", "whole number of Hz"),
    ],
)
def test_a_wrong_rate_from_the_caller_is_named(tmp_path, flag, message):
    graph = passing(tmp_path, ("float32", None), sample_rate=16000)
    assert message in gengine("inspect", graph, "--sample-rate", flag, status=1).stderr


def test_a_wrong_rate_in_a_file_is_named(tmp_path):
    path = record(tmp_path, 8000, 440)
    for rate in (0, -1, 44.1, "16 kHz", [1]):
        assert "whole number of Hz" in refusal(tmp_path, path, "float32", sample_rate=rate)
    assert "limit of 1000 times" in refusal(tmp_path, path, "float32", sample_rate=4)


def rates_of(model):
    inputs = json.loads(gengine("inspect", model, "--json").stdout)["inputs"]
    return [port.get("sample_rate") for port in inputs]


def test_an_input_takes_the_rate_of_the_import_that_it_feeds_and_convert_keeps_it(tmp_path):
    passing(tmp_path, ("float32", None), sample_rate=16000)
    text = """
        gengine: 1
        inputs: {gain: float32, sound: float32}
        nodes: [{op: Call, graph: inner, in: sound, out: y}]
        outputs: [y]
        subgraphs:
          model: {import: pass.yaml}
          inner: {inputs: [x], nodes: [{op: Call, graph: model, in: x, out: y}], outputs: [y]}
    """
    graph = tmp_path / "pipeline.yaml"
    graph.write_text(text)
    assert rates_of(graph) == [None, 16000]
    gengine("convert", graph, "-o", tmp_path / "whole.yaml", "--sample-rate", "gain=8000")
    assert rates_of(tmp_path / "whole.yaml") == [8000, 16000]
    text = text.replace("out: y}]\n", "out: y}, {op: Call, graph: slow, in: sound, out: z}]\n")
    graph.write_text(text + "      slow: {inputs: {x: {sample_rate: 8000}}, outputs: [x]}")
    assert "give it a sample_rate" in gengine("inspect", graph, status=1).stderr


def test_a_default_and_a_constant_are_resampled_too(tmp_path):
    record(tmp_path, 48000, 440)
    (tmp_path / "graph.yaml").write_text("""
        gengine: 1
        inputs: {x: {type: float32, sample_rate: 16000, default: {file: x.wav}}}
        constants: {slow: {file: x.wav, sample_rate: 8000}, same: {file: x.wav}}
        outputs: [x, slow, same]
    """)
    outputs = run_outputs(tmp_path, tmp_path / "graph.yaml")
    for got, rate in zip(outputs, (16000, 8000, 48000), strict=True):
        assert_sounds_like(got, tones(rate, 440)[:, 0])
