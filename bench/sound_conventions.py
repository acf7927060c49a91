#!/usr/bin/env python3
"""Holds the `sound` plugin against the libraries that are too large for the tests.

bench/sound_conventions.py torch         # needs torchaudio and transformers
bench/sound_conventions.py tensorflow
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
# An op, its attributes, its operand, the library's result, and the largest difference allowed.
Case = tuple[str, dict[str, Any], Any, Any, float]


def recording(length: int) -> Any:
    """Bursts of a rising tone over noise, with a silent stretch, in steps of int16."""
    time = np.arange(length) / 16000
    bursts = np.sin(900 * time + 4000 * time**2) ** 9 * np.sin(11 * time) ** 4
    sound = 0.6 * bursts + np.random.default_rng(0).normal(0, 0.01, length)
    sound[length // 2 : length * 5 // 8] = 0
    return (np.round(sound * 32768) / 32768).astype(np.float32)


def pairs(numbers: Any) -> Any:
    return np.stack([np.real(numbers), np.imag(numbers)], -1).astype(np.float32)


def torch_cases(x: Any) -> Iterator[Case]:
    import torch
    from torchaudio import transforms
    from torchaudio.compliance import kaldi
    from transformers import WhisperFeatureExtractor

    sound, named = torch.from_numpy(x), {"convention": "torchaudio", "sample_rate": 16000}
    spectra = transforms.Spectrogram(power=None)(sound)
    decibels = transforms.AmplitudeToDB()(transforms.MelSpectrogram()(sound))
    yield "STFT", named, x, pairs(spectra.T.numpy()), 2e-5
    yield "Spectrogram", named, x, transforms.Spectrogram()(sound).T, 2e-3
    yield "LogMel", named, x, decibels.T, 5e-3
    yield "MFCC", named, x, transforms.MFCC()(sound).T, 2e-3
    altered = spectra * torch.linspace(0, 1, 201)[:, None]
    yield (
        "InverseSTFT",
        named,
        pairs(altered.T.numpy()),
        transforms.InverseSpectrogram()(altered),
        1e-6,
    )
    named = {"convention": "kaldi", "sample_rate": 16000}
    yield (
        "LogMel",
        {**named, "bands": 80},
        x,
        kaldi.fbank(sound[None] * 32768, num_mel_bins=80),
        2e-3,
    )
    yield "MFCC", {**named, "energy": 0}, x, kaldi.mfcc(sound[None] * 32768), 2e-3
    for bands in (80, 128):
        extract = WhisperFeatureExtractor(feature_size=bands)
        want = extract(x, sampling_rate=16000)["input_features"][0].T
        yield (
            "LogMel",
            {"convention": "whisper", "bands": bands},
            np.pad(x, (0, 480000 - len(x))),
            want,
            2e-4,
        )


def tensorflow_cases(x: Any) -> Iterator[Case]:
    import tensorflow as tf
    from tensorflow.lite.experimental.microfrontend.python.ops import audio_microfrontend_op

    signal, named = tf.signal, {"convention": "tensorflow", "sample_rate": 16000}
    mel = abs(signal.stft(x, 1024, 256)) @ signal.linear_to_mel_weight_matrix(
        80, 513, 16000, 80, 7600
    )
    logs = tf.math.log(mel + 1e-6)
    yield "LogMel", named, x, logs, 1e-3
    yield "MFCC", named, x, signal.mfccs_from_log_mel_spectrograms(logs)[:, :13], 1e-3
    for length, hop in [(255, 128), (400, 160)]:
        sized = {**named, "frame_length": length, "hop": hop}
        spectra = signal.stft(x, length, hop, pad_end=True)
        exact = signal.inverse_stft(
            spectra, length, hop, window_fn=signal.inverse_stft_window_fn(hop)
        )
        yield "STFT", {**sized, "padding": "end"}, x, pairs(spectra), 2e-5
        yield "InverseSTFT", sized, pairs(spectra), exact, 2e-6
        yield (
            "InverseSTFT",
            {**sized, "normalize": 0},
            pairs(spectra),
            signal.inverse_stft(spectra, length, hop),
            2e-6,
        )

    for length, hop in [(480, 160), (641, 320)]:
        sized = {**named, "convention": "tensorflow_ops", "frame_length": length, "hop": hop}
        powers = tf.raw_ops.AudioSpectrogram(
            input=x[:, None], window_size=length, stride=hop, magnitude_squared=True
        )
        yield "Spectrogram", sized, x, np.sqrt(powers[0]), 2e-5
        yield "MFCC", sized, x, tf.raw_ops.Mfcc(spectrogram=powers, sample_rate=16000)[0], 1e-4

    for ours, theirs in [
        ({}, {}),
        ({"frame_length": 640, "hop": 320}, {"window_size": 40, "window_step": 20}),
        ({"frame_length": 160, "bands": 32}, {"window_size": 10, "num_channels": 32}),
        ({"pcan": 0, "scale_shift": 8}, {"enable_pcan": False, "scale_shift": 8}),
        ({"take_log": 0, "smoothing_bits": 6}, {"enable_log": False, "smoothing_bits": 6}),
        ({"sample_rate": 8000, "high_hz": 3800}, {"sample_rate": 8000, "upper_band_limit": 3800}),
    ]:
        options = {"window_size": 30, "num_channels": 40, "enable_pcan": True, **theirs}
        want = audio_microfrontend_op.audio_microfrontend(
            tf.constant(np.int16(x * 32768)), **options
        )
        yield "MicroFrontend", {"scale": 1, "double_tables": 1, **ours}, x, want, 0


def run(command: Path, node: dict[str, Any], x: Any) -> Any:
    with tempfile.TemporaryDirectory() as name:
        graph, operand = Path(name, "graph.json"), Path(name, "x.npy")
        nodes = [{**node, "in": "x", "out": "y"}]
        graph.write_text(
            json.dumps({"gengine": 1, "inputs": {"x": "float32"}, "nodes": nodes, "outputs": ["y"]})
        )
        np.save(operand, x)
        subprocess.run(
            [command, "run", graph, "-i", operand, "--output-dir", name],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return np.load(Path(name, "output_0.npy"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["torch", "tensorflow"])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    cases = torch_cases if options.library == "torch" else tensorflow_cases
    failures = 0
    for op, attributes, x, theirs, tolerance in cases(recording(48000)):
        got = run(options.build / "gengine", {"op": f"sound.{op}", **attributes}, x)
        want = np.asarray(theirs)
        error = abs(got - want).max() if got.shape == want.shape else np.inf
        verdict = "ok" if error <= tolerance else "FAILED"
        print(f"{verdict:6} off by {error:7.2g} in {abs(want).max():5.4g}: {op} {attributes}")
        failures += verdict != "ok"
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
