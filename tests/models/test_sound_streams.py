"""The shipped graphs for streams of sound, against NumPy, on stand-ins for their models."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import tflite_builder as build
from harness import DATA, MODES, ROOT, gengine, needs_data, run_outputs
from sound_nodes import micro_features

each_mode = pytest.mark.parametrize("mode", MODES)


def write_sound(path, length):
    """Bursts of a rising tone, over noise."""
    time = np.arange(length) / 16000
    bursts = np.sin(900 * time + 4000 * time**2) ** 9 * np.sin(11 * time) ** 4
    sound = np.float32(0.3 * bursts + np.random.default_rng(0).normal(0, 0.003, length))
    soundfile.write(path, sound, 16000, "FLOAT")
    return sound


def stream(graph, sound, *arguments):
    """Each output's values, with a row for each frame."""
    lines = gengine("run", graph, "--stream", sound, *arguments).stdout.splitlines()
    frames = [[output["values"] for output in json.loads(line)["outputs"]] for line in lines]
    return [np.reshape(values, (len(lines), -1)) for values in zip(*frames, strict=True)]


@needs_data
@each_mode
def test_voice_on_a_stream_agrees_with_voice_on_a_recording(tmp_path, mode):
    shutil.copy(DATA / "models/silero_vad/model.onnx", tmp_path / "silero_vad.onnx")
    for name in ("voice.yaml", "voice_stream.yaml"):
        shutil.copy(ROOT / "graphs" / name, tmp_path)
    write_sound(tmp_path / "sound.wav", 5000)
    (want,) = run_outputs(tmp_path, tmp_path / "voice.yaml", "-i", tmp_path / "sound.wav", *mode)
    (got,) = stream(tmp_path / "voice_stream.yaml", tmp_path / "sound.wav", *mode)
    np.testing.assert_allclose(got[:, 0], want, rtol=1e-3, atol=1e-5)
    assert len((tmp_path / "voice_stream.yaml").read_text().splitlines()) <= 15


@each_mode
def test_the_wake_word_makes_its_features_and_reports_each_word_once(tmp_path, mode):
    # The stand-in's score is its largest feature.
    model = build.Model()
    features = build.given(np.zeros((1, 3, 40), np.int8), 26 / 255, -128)
    stored = build.result(np.int8, 26 / 255, -128)
    largest = model.op("REDUCE_MAX", [features, [1, 2]], out=stored)
    score = model.op("RESHAPE", [largest, [1, 1]], out=stored)
    model.returns(model.op("QUANTIZE", [score], out=build.result(np.uint8, 26 / 255)))
    (tmp_path / "okay_nabu.tflite").write_bytes(model.serialize())
    graph = tmp_path / "wake_word.yaml"
    text = (ROOT / "graphs/wake_word.yaml").read_text()
    graph.write_text(text.replace("[detected, probability]", "[detected, probability, features]"))
    sound = write_sound(tmp_path / "sound.wav", 480 * 40)
    want = micro_features(np.pad(sound, (320, 0))).reshape(-1, 120)
    detected, probability, got = stream(graph, tmp_path / "sound.wav", "-i", "threshold=18", *mode)
    np.testing.assert_array_equal(np.float32(got), want)
    scores = np.minimum(np.round(want.max(1) * 255 / 26), 255) * 26 / 255
    means = np.convolve(scores, np.full(5, 0.2))[:40]
    np.testing.assert_allclose(probability[:, 0], means, rtol=1e-6)
    rises = np.diff(np.int8(means > 18), prepend=0) == 1
    assert detected[:, 0].tolist() == rises.tolist() and 1 < rises.sum() < np.sum(means > 18)


def write_stage(path, width):
    """Gives tanh(x * m), where m is the mean of a memory that grows by the mean of x."""
    model = build.Model()
    x = model.add(build.given(np.zeros((1, 1, width), np.float32)))
    memory = model.add(build.given(np.zeros((1, 2, 128, 2), np.float32)))
    next_memory = model.op("ADD", [memory, model.op("MEAN", [model.op("ABS", [x]), [0, 1, 2]])])
    y = model.op("TANH", [model.op("MUL", [x, model.op("MEAN", [memory, [0, 1, 2, 3]])])])
    path.write_bytes(model.returns([y, next_memory]).serialize())


@each_mode
def test_denoising_goes_through_both_stages_and_adds_the_overlaps(tmp_path, mode):
    write_stage(tmp_path / "dtln_1.tflite", 257)
    write_stage(tmp_path / "dtln_2.tflite", 512)
    graph = shutil.copy(ROOT / "graphs/denoise.yaml", tmp_path)
    sound = write_sound(tmp_path / "noisy.wav", 3000)
    padded = np.pad(np.float64(sound), (384, 72))
    want, first, second = np.zeros(len(padded)), 0, 0
    for start in range(0, len(sound), 128):
        spectrum = np.fft.rfft(padded[start : start + 512])
        rough = np.fft.irfft(spectrum * np.tanh(abs(spectrum) * first))
        want[start : start + 512] += np.tanh(rough * second)
        first, second = first + abs(spectrum).mean(), second + abs(rough).mean()
    clean = tmp_path / "clean.wav"
    gengine("run", graph, "--stream", tmp_path / "noisy.wav", "--stream-out", clean, *mode)
    got, rate = soundfile.read(clean)
    assert rate == 16000 and abs(want).max() > 0.1
    np.testing.assert_allclose(got, want[: len(sound)], atol=1 / 32768)
