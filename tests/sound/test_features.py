"""The front ends against librosa, kaldi-native-fbank and pymicro-features.

bench/sound_conventions.py holds them against the libraries that are too large for these tests.
"""

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
import scipy.fft
from harness import assert_same
from numpy.lib.stride_tricks import sliding_window_view
from sound_nodes import micro_features, recording

X = recording(12000)
WIDE = np.float64(X)


def check(nodes, wanted, tolerance):
    """Logarithms have one tolerance for all their values."""
    for node, got, want in zip(nodes.nodes, nodes.run(), wanted, strict=True):
        assert got.shape == want.shape, node
        assert abs(got - want).max() <= tolerance, node


def test_spectra_follow_librosa(nodes, librosa):
    wanted = []
    for ours, theirs in [
        ({}, {}),
        ({"fft_length": 400, "hop": 160}, {"n_fft": 400, "hop_length": 160}),
        ({"fft_length": 255, "frame_length": 200}, {"n_fft": 255, "win_length": 200}),
        ({"padding": "reflect", "window": "hamming"}, {"pad_mode": "reflect", "window": "hamming"}),
        ({"padding": "none", "window": "blackman"}, {"center": False, "window": "blackman"}),
        ({"window": "sqrt_hann", "periodic": 0}, {"window": np.hanning(2048) ** 0.5}),
    ]:
        spectra = librosa.stft(WIDE, **theirs).T
        nodes.add("sound.STFT", X, convention="librosa", **ours)
        nodes.add("sound.Spectrogram", X, convention="librosa", power=1, **ours)
        wanted += [np.stack([spectra.real, spectra.imag], -1), abs(spectra)]
    check(nodes, wanted, 3e-5)


def test_log_mel_and_mfcc_follow_librosa(nodes, librosa):
    wanted = []
    for ours, theirs in [
        ({"sample_rate": 22050}, {}),
        (
            {"sample_rate": 16000, "fft_length": 512, "bands": 40, "low_hz": 60, "high_hz": 7000},
            {"sr": 16000, "n_fft": 512, "n_mels": 40, "fmin": 60, "fmax": 7000},
        ),
        (
            {"sample_rate": 22050, "mel_scale": "htk", "hop": 100, "power": 1},
            {"htk": True, "hop_length": 100, "power": 1},
        ),
    ]:
        decibels = librosa.power_to_db(librosa.feature.melspectrogram(y=WIDE, **theirs))
        nodes.add("sound.LogMel", X, convention="librosa", **ours)
        nodes.add("sound.MFCC", X, convention="librosa", **ours)
        nodes.add("sound.MFCC", X, convention="librosa", coefficients=7, lifter=2, **ours)
        wanted += [decibels.T, librosa.feature.mfcc(y=WIDE, **theirs).T]
        wanted += [librosa.feature.mfcc(S=decibels, n_mfcc=7, lifter=2).T]
    check(nodes, wanted, 2e-3)


def test_whisper_and_torchaudio_are_librosa_with_other_settings(nodes, librosa):
    def mel(**options):
        common = {"y": WIDE, "sr": 16000, "n_fft": 400, "pad_mode": "reflect"}
        return librosa.feature.melspectrogram(**common, **options).T

    wanted = []
    for bands in (80, 128):
        logs = np.log10(np.maximum(mel(hop_length=160, n_mels=bands)[:-1], 1e-10))
        nodes.add("sound.LogMel", X, convention="whisper", bands=bands)
        wanted.append((np.maximum(logs, logs.max() - 8) + 4) / 4)
    powers = mel(hop_length=200, n_mels=64, htk=True, norm=None)
    for op, options, want in [
        ("sound.LogMel", {"log": "none", "gain": 0.1}, powers / 100),
        ("sound.LogMel", {"log": "log10", "offset": 1}, np.log10(powers + 1)),
        ("sound.LogMel", {}, librosa.power_to_db(powers, top_db=None)),
        ("sound.MFCC", {}, scipy.fft.dct(librosa.power_to_db(powers), norm="ortho")[:, :40]),
    ]:
        nodes.add(op, X, convention="torchaudio", sample_rate=16000, bands=64, **options)
        wanted.append(want)
    for got, want, tolerance in zip(nodes.run(), wanted, [1e-4] * 4 + [2e-3] * 2, strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance)


def tensorflow_bands(length, hop, fft_length, bands, low, high, first_bin=0):
    frames = sliding_window_view(WIDE, length)[::hop] * np.hanning(length + 1)[:-1]
    mels = np.log1p(np.fft.rfftfreq(fft_length, 1 / 16000) / 700)
    corners = np.linspace(*np.log1p(np.array([low, high]) / 700), bands + 2)
    weights = np.stack([np.interp(mels, corners[i : i + 3], [0, 1, 0]) for i in range(bands)], 1)
    return abs(np.fft.rfft(frames, fft_length))[:, first_bin:] @ weights[first_bin:]


def test_both_of_tensorflows_conventions_follow_their_formulas(nodes):
    signal = np.log(tensorflow_bands(1024, 256, 1024, 80, 80, 7600) + 1e-6)
    ops = np.log(np.maximum(tensorflow_bands(480, 160, 512, 40, 20, 4000, first_bin=2), 1e-12))
    wanted = []
    for convention, logs in [("tensorflow", signal), ("tensorflow_ops", ops)]:
        nodes.add("sound.LogMel", X, convention=convention, sample_rate=16000)
        nodes.add("sound.MFCC", X, convention=convention, sample_rate=16000)
        wanted += [logs, scipy.fft.dct(logs)[:, :13] / np.sqrt(2 * logs.shape[1])]
    check(nodes, wanted, 5e-4)


def kaldi_features(computer, options, settings):
    options.frame_opts.dither = 0
    for key, value in settings.items():
        setattr(
            options.mel_opts if hasattr(options.mel_opts, key) else options.frame_opts, key, value
        )
    online = computer(options)
    online.accept_waveform(options.frame_opts.samp_freq, X * 32768)
    online.input_finished()
    return np.stack([online.get_frame(i) for i in range(online.num_frames_ready)])


def test_fbank_and_mfcc_follow_kaldi(nodes):
    wanted = []
    for ours, theirs in [
        ({}, {}),
        (
            {"padding": "symmetric", "bands": 80, "high_hz": -400},
            {"snip_edges": False, "num_bins": 80, "high_freq": -400},
        ),
        ({"sample_rate": 8000, "window": "hamming"}, {"samp_freq": 8000, "window_type": "hamming"}),
        (
            {"remove_dc": 0, "preemphasis": 0, "fft_length": 400},
            {"remove_dc_offset": False, "preemph_coeff": 0, "round_to_power_of_two": False},
        ),
    ]:
        nodes.add("sound.LogMel", X, convention="kaldi", **{"sample_rate": 16000, **ours})
        nodes.add("sound.MFCC", X, convention="kaldi", **{"sample_rate": 16000, **ours})
        wanted.append(kaldi_features(kaldi.OnlineFbank, kaldi.FbankOptions(), theirs))
        wanted.append(kaldi_features(kaldi.OnlineMfcc, kaldi.MfccOptions(), theirs))
    check(nodes, wanted, 2e-3)


def test_the_micro_front_end_has_the_bits_of_the_original(nodes):
    random = np.random.default_rng(0)
    swell = np.geomspace(1e-5, 4, 32000) * random.standard_normal(32000)
    square = np.sign(np.sin(np.arange(32000) ** 2 / 40000))
    clicks = np.where(np.arange(32000) % 400 == 0, -1, swell / 100)
    sounds = np.float32([recording(32000), swell, swell[::-1], square, clicks])
    nodes.add("sound.MicroFrontend", sounds)
    assert_same(nodes.run()[0], np.stack([micro_features(row) for row in sounds]))


@pytest.mark.parametrize("convention", ["librosa", "tensorflow"])
def test_the_inverse_gives_the_recording_back(nodes, convention):
    options = {"convention": convention, "frame_length": 400, "fft_length": 512, "hop": 160}
    for padding in ("causal", "none"):
        spectra = nodes.add("sound.STFT", X, is_output=False, padding=padding, **options)
        nodes.add("sound.InverseSTFT", spectra, padding=padding, **options)
    causal, plain = nodes.run()
    delay = (512 if convention == "librosa" else 400) - 160
    np.testing.assert_allclose(causal, np.pad(X, (delay, 0))[: len(X)], atol=1e-6)
    np.testing.assert_allclose(plain[400:11000], X[400:11000], atol=1e-6)


def test_the_inverse_of_altered_spectra_follows_librosa(nodes, librosa):
    random, wanted = np.random.default_rng(0), []
    for ours, theirs in [
        ({"fft_length": 512}, {"n_fft": 512}),
        ({"fft_length": 255, "frame_length": 200}, {"n_fft": 255, "win_length": 200}),
        (
            {"fft_length": 94, "padding": "none", "window": "hamming", "hop": 100},
            {"n_fft": 94, "center": False, "window": "hamming", "hop_length": 100},
        ),
    ]:
        spectra = random.standard_normal((2, 50, ours["fft_length"] // 2 + 1, 2), "f")
        nodes.add("sound.InverseSTFT", spectra, convention="librosa", **ours)
        wanted.append(librosa.istft((spectra @ [1, 1j]).swapaxes(1, 2), **theirs))
    check(nodes, wanted, 2e-6)
