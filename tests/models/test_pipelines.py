"""The shipped pipelines join imported models of different formats and opsets."""

import shutil
import wave

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import tflite_builder as build
from harness import DATA, MODES, ROOT, gengine, needs_data, run_outputs
from PIL import Image

SMALL = "mobilenet_v2_1.0_224_quant.tflite"


def save(path, opset, text):
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    onnx.save(onnx.parser.parse_model(header + text), path)


@pytest.fixture
def cascade(tmp_path):
    """The large model scores every class by its number, in hundredths."""
    text = """large (float[1, 3, 224, 224] image) => (float[1, 1000] logits)
        <float start = {0}, float end = {9.995}, float step = {0.01}> {
        scores = Range(start, end, step)
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(image)
        shift = ReduceMax<axes = [1]>(mean)
        logits = Add(scores, shift)
    }"""
    save(tmp_path / "resnet50.onnx", 11, text)
    return shutil.copy(ROOT / "graphs/cascade.yaml", tmp_path)


@pytest.mark.parametrize("mode", MODES)
def test_the_large_model_runs_only_where_the_small_one_is_unsure(tmp_path, cascade, mode):
    # The small model's confidence in its last class is the picture's brightness.
    small = build.Model()
    pixels = build.given(np.zeros((1, 224, 224, 3), np.uint8), 1 / 256)
    scores = build.result(np.uint8, 1 / 256)
    brightest = small.op("REDUCE_MAX", [pixels, [1, 2, 3]], out=scores)
    row = small.op("RESHAPE", [brightest, [1, 1]], out=scores)
    small.returns(small.op("PAD", [row, [[0, 0], [1000, 0]]], out=scores))
    (tmp_path / SMALL).write_bytes(small.serialize())
    from_large = np.exp(np.arange(1000) / 100)
    for brightness, want in ((192, np.eye(1000)[999] * 0.75), (128, from_large / from_large.sum())):
        Image.new("L", (90, 60), brightness).save(tmp_path / "grey.png")
        got, used_large = run_outputs(tmp_path, cascade, "-i", tmp_path / "grey.png", *mode)
        assert used_large == (brightness < 0.6 * 256)
        np.testing.assert_allclose(got, [want], rtol=1e-3)


@needs_data
def test_the_real_small_model_is_sure_of_a_macaw(tmp_path, cascade):
    shutil.copy(DATA / "models/mobilenet_v2_224_uint8/model.tflite", tmp_path / SMALL)
    got, used_large = run_outputs(tmp_path, cascade, "-i", DATA / "pictures/parrot.jpg")
    labels = (DATA / "pictures/imagenet_labels.txt").read_text().splitlines()[1:]
    assert labels[got.argmax()] == "macaw" and not used_large


def listen_window_by_window(model, audio):
    session = onnxruntime.InferenceSession(model)
    padded = np.pad(audio, (64, 511))
    feeds = {"state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    scores = []
    for start in range(0, len(audio), 512):
        score, feeds["state"] = session.run(None, feeds | {"input": padded[None, start:][:, :576]})
        scores.append(score.item())
    return np.float32(scores)


def write_own_detector(path):
    text = """detector (float[n, m] input, float[2, n, 128] state, int64 sr)
        => (float[n, 1] output, float[2, n, 128] next) {
        energy = ReduceL2<axes = [1]>(input)
        sum = Add(state, energy)
        next = Sin(sum)
        level = ReduceMean<axes = [0, 2], keepdims = 0>(next)
        output = Unsqueeze<axes = [1]>(level)
    }"""
    save(path, 11, text)


def copy_silero(path):
    shutil.copy(DATA / "models/silero_vad/model.onnx", path)


@pytest.mark.parametrize("write", [write_own_detector, pytest.param(copy_silero, marks=needs_data)])
@pytest.mark.parametrize("length", [0, 512, 5000])
def test_voice_carries_the_state_through_a_recording(tmp_path, write, length):
    write(tmp_path / "silero_vad.onnx")
    graph = shutil.copy(ROOT / "graphs/voice.yaml", tmp_path)
    time = np.arange(length) / 16000
    samples = np.int16(9000 * np.sin(900 * time + 4000 * time**2) ** 9)
    with wave.open(str(tmp_path / "sound.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    want = listen_window_by_window(tmp_path / "silero_vad.onnx", np.float32(samples / 32768))
    for mode in MODES:
        (got,) = run_outputs(tmp_path, graph, "-i", tmp_path / "sound.wav", *mode)
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-5, strict=True)


@needs_data
def test_voice_hears_the_same_at_any_rate(tmp_path):
    copy_silero(tmp_path / "silero_vad.onnx")
    graph = shutil.copy(ROOT / "graphs/voice.yaml", tmp_path)
    heard = []
    for rate in (16000, 44100, 48000):
        # A vowel: the harmonics of a gliding pitch, under two formants.
        time = np.arange(rate)[:, None] / rate
        pitches = 120 * np.arange(1, 31)
        gains = 1 / (1 + ((pitches - 700) / 90) ** 2) + 0.5 / (1 + ((pitches - 1200) / 110) ** 2)
        waves = gains * np.sin(2 * np.pi * pitches * (time + 0.1 * time**2))
        sound = 0.2 * waves * np.sin(3 * np.pi * time) ** 2
        soundfile.write(tmp_path / "vowel.flac", sound.sum(1), rate, "PCM_24")
        heard += run_outputs(tmp_path, graph, "-i", tmp_path / "vowel.flac")
    assert heard[0].max() > 0.5
    np.testing.assert_allclose(heard[1:], [heard[0]] * 2, atol=0.01)


def test_a_model_that_is_not_there_is_named(tmp_path):
    graph = shutil.copy(ROOT / "graphs/voice.yaml", tmp_path)
    assert "silero_vad.onnx" in gengine("inspect", graph, status=1).stderr
