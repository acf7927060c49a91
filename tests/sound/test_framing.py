"""Frames and their sums, on recordings and on streams, and what the ops refuse."""

import json

import numpy as np
import pytest
from harness import MODES, assert_same, gengine
from sound_nodes import recording

PADDINGS = ["none", "causal", "end", "zeros", "reflect", "symmetric"]


def cut(x, length, hop, padding):
    n, half = x.shape[-1], length // 2
    left, count, mode = {
        "none": (0, (n - length) // hop + 1, "constant"),
        "causal": (length - hop, n // hop, "constant"),
        "end": (0, -(-n // hop), "constant"),
        "zeros": (half, (n + 2 * half - length) // hop + 1, "constant"),
        "reflect": (half, (n + 2 * half - length) // hop + 1, "reflect"),
        "symmetric": (half - hop // 2, (n + hop // 2) // hop, "symmetric"),
    }[padding]
    places = hop * np.arange(max(count, 0) if n else 0)[:, None] + np.arange(length)
    return np.pad(x, [(0, 0), (99, 99)], mode if n else "constant")[:, 99 - left + places]


def test_frames_with_each_padding(nodes):
    wanted = []
    for samples in (0, 1, 3, 40):
        x = np.arange(1, 2 * samples + 1, dtype="f").reshape(2, samples)
        name = nodes.input(x)
        for length, hop in [(8, 2), (7, 3), (4, 4), (3, 8), (1, 1)]:
            for padding in PADDINGS:
                nodes.add("sound.Frames", name, frame_length=length, hop=hop, padding=padding)
                wanted.append(cut(x, length, hop, padding))
    for got, want in zip(nodes.run(), wanted, strict=True):
        assert_same(got, want)


def test_overlap_add(nodes):
    wanted = []
    for count, length, hop in [(5, 8, 2), (3, 4, 9), (1, 5, 1), (0, 4, 2), (4, 5000, 1100)]:
        frames = np.float32(np.random.default_rng(0).integers(-99, 99, (2, count, length)))
        wanted.append(np.zeros((2, count and (count - 1) * hop + length), "f"))
        for i in range(count):
            wanted[-1][:, i * hop : i * hop + length] += frames[:, i]
        nodes.add("sound.OverlapAdd", frames, hop=hop)
    for got, want in zip(nodes.run(), wanted, strict=True):
        assert_same(got, want)


def in_chunks(nodes, op, x, cuts, **attributes):
    """Adds the op on all of x, and then on its chunks along axis 1, with their results joined."""
    nodes.add(op, x, **attributes)
    memory, parts = np.float32(0), []
    for chunk in np.split(x, cuts, 1):
        part, memory = nodes.add(op, chunk, memory, outputs=2, is_output=False, **attributes)
        parts.append(part)
    nodes.add("Concat", *parts, axis=1)


def check_streams(nodes, missing):
    """Each stream gave the start of its recording's result, and all but `missing` of it."""
    results = nodes.run()
    for whole, stream, most in zip(results[::2], results[1::2], missing, strict=True):
        assert 0 <= whole.shape[1] - stream.shape[1] <= most
        assert_same(stream, whole[:, : stream.shape[1]])


@pytest.mark.parametrize("padding", PADDINGS)
def test_chunks_of_any_size_give_the_frames_of_the_recording(nodes, padding):
    x, missing = np.arange(1, 121, dtype="f").reshape(2, 60), []
    for length, hop in [(8, 2), (7, 3), (4, 4), (3, 8)]:
        cuts = [0, 1, 3, 4, 5, 5, 6, 30, 31]
        in_chunks(nodes, "sound.Frames", x, cuts, frame_length=length, hop=hop, padding=padding)
        missing.append(0 if padding in ("none", "causal") else -(-length // hop))
    check_streams(nodes, missing)


def test_chunks_give_the_features_of_the_recording(nodes):
    x = np.stack([recording(6000), recording(6000, 1)[::-1]])
    cases = [
        ("sound.STFT", {"convention": "torchaudio"}, 2),
        ("sound.Spectrogram", {"convention": "tensorflow_ops", "sample_rate": 16000}, 0),
        ("sound.LogMel", {"convention": "whisper", "top_db": 0}, 1),
        ("sound.MFCC", {"convention": "kaldi", "sample_rate": 16000}, 0),
        ("sound.MFCC", {"convention": "tensorflow", "sample_rate": 16000}, 0),
        ("sound.MicroFrontend", {}, 0),
    ]
    for op, attributes, _ in cases:
        in_chunks(nodes, op, x, [100, 200, 777, 3000], **attributes)
    check_streams(nodes, [missing for *_, missing in cases])


def test_chunks_give_the_sums_of_the_recording(nodes):
    random, cuts = np.random.default_rng(0), [0, 1, 2, 2, 9]
    in_chunks(nodes, "sound.OverlapAdd", random.standard_normal((2, 12, 3000), "f"), cuts, hop=700)
    spectra = random.standard_normal((2, 12, 33, 2), "f")
    for convention, padding in [
        ("librosa", "zeros"),
        ("librosa", "causal"),
        ("tensorflow", "none"),
    ]:
        options = {"convention": convention, "padding": padding, "frame_length": 64, "hop": 12}
        in_chunks(nodes, "sound.InverseSTFT", spectra, cuts, fft_length=64, **options)
    check_streams(nodes, [2300, 20, 0, 52])


def test_a_stream_is_clamped_below_its_peak_so_far(nodes):
    x = (recording(6000) * np.geomspace(1e-3, 1, 6000, dtype="f"))[None]
    nodes.add("sound.LogMel", x, convention="whisper", top_db=0)
    in_chunks(nodes, "sound.LogMel", x, [777, 3000], convention="whisper", top_db=40)
    free, whole, stream = (result[0] for result in nodes.run())
    assert_same(whole, np.maximum(free, free.max() - 1))
    floors = np.maximum.accumulate(free.max(1, keepdims=True)) - 1
    assert_same(stream, np.maximum(free, floors)[: len(stream)])
    assert np.any(stream != whole[: len(stream)])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("size", "first"), [(100, "0"), (480, "[]")])
def test_the_memory_is_a_state_that_convert_keeps(nodes, tmp_path, mode, size, first):
    x = recording(4800)
    nodes.add("sound.MicroFrontend", x)
    x.tofile(tmp_path / "sound.raw")
    (tmp_path / "stream.yaml").write_text(f"""
        gengine: 1
        inputs: {{x: {{type: float32, shape: [{size}]}}}}
        state: {{past: {{type: float32, value: {first}, next: rest}}}}
        nodes: [{{op: sound.MicroFrontend, in: [x, past], out: [y, rest]}}]
        outputs: [y]""")
    gengine("convert", tmp_path / "stream.yaml", "-o", tmp_path / "again.yaml")
    done = gengine("run", tmp_path / "again.yaml", "--stream", tmp_path / "sound.raw", *mode)
    chunks = [json.loads(line)["outputs"][0]["values"] for line in done.stdout.splitlines()]
    got = np.concatenate([np.float32(chunk).reshape(-1, 40) for chunk in chunks])
    assert_same(got, nodes.run()[0])


def test_samples_that_are_not_finite_spoil_only_their_own_frames(nodes):
    clean = recording(4000)
    x = clean.copy()
    x[[3700, 3800, 3900]] = np.nan, np.inf, -3e38
    for sound in (clean, x):
        nodes.add("sound.MFCC", sound, convention="whisper")
    nodes.add("sound.MicroFrontend", x)
    nodes.add("sound.MicroFrontend", np.clip(np.nan_to_num(x), -1, 1))
    want, got, micro, saturated = nodes.run()
    assert_same(got[:22], want[:22])
    assert np.isnan(got[22:]).all()
    assert_same(micro, saturated)


X = np.zeros(500, "f")
KALDI = {"convention": "kaldi", "sample_rate": 16000}


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("LogMel", [X], {}, "convention"),
        ("LogMel", [X], {"convention": "librosa"}, "needs the sample_rate of its samples"),
        ("STFT", [X], {"convention": "kaldi", "hop": 80}, "needs the sample_rate"),
        ("LogMel", [X[0]], KALDI, "axis of time"),
        ("LogMel", [X], {**KALDI, "hop": 0}, "hop must be from 1"),
        ("LogMel", [X], {**KALDI, "fft_length": 256}, "400, which is more than fft_length, 256"),
        ("LogMel", [X], {**KALDI, "fft_length": 1 << 40}, "fft_length must be from 1 to 131072"),
        ("LogMel", [X], {**KALDI, "high_hz": 9000}, "8000, which is half of sample_rate"),
        ("LogMel", [X], {**KALDI, "floor": 0}, "silence has no logarithm"),
        ("LogMel", [X, X], KALDI, "memory must start as a scalar"),
        ("LogMel", [X, X[None, :9]], KALDI, "memory must start as a scalar"),
        ("LogMel", [X], {**KALDI, "outputs": 2}, "next_memory needs a memory"),
        ("MFCC", [X], {**KALDI, "coefficients": 24}, "coefficients must be from 1 to 23"),
        ("MicroFrontend", [X], {"odd_smoothing": 2}, "odd_smoothing must be from 0 to 1"),
        ("MicroFrontend", [X, X[:9]], {}, "memory must start as a scalar"),
        ("OverlapAdd", [X], {"hop": 1}, "[..., frames, frame_length]"),
        ("OverlapAdd", [X[None], X[:9]], {"hop": 1}, "memory must start as a scalar"),
        ("InverseSTFT", [X.reshape(1, -1, 2)], {"convention": "torchaudio"}, "frames, 201, 2]"),
    ],
)
def test_mistakes_are_named(nodes, op, operands, attributes, message):
    nodes.add(f"sound.{op}", *operands, **attributes)
    assert message in nodes.error()
