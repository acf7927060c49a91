"""The float32 kernels of DFT and STFT against NumPy."""

import numpy as np
import pytest
from harness import gengine
from numpy.lib.stride_tricks import sliding_window_view

# Each radix, primes that need Bluestein's algorithm, and both inside the four-step algorithm.
SHORT = [*range(1, 13), 30, 43, 47, 94, 256, 400, 441, 512, 551, 1009, 1102]
LONG = [8200, 8209, 16 * 1009, 44100]


def pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


def check(nodes, wanted):
    for node, got, want in zip(nodes.nodes, nodes.run(), wanted, strict=True):
        assert got.shape == want.shape, node
        assert abs(got - want).max() <= 1e-6 * abs(want).max(), (node, want.shape)


def add_transforms(nodes, x, length, axis):
    """Adds each kind of transform, and returns their results."""
    numbers = np.float64(x[..., 0]) + 1j * x[..., 1]
    both, real, *rest = map(nodes.input, [x, x[..., :1], np.int64(length), np.int64(axis)])
    kinds = [(both, 0, 0), (both, 1, 0), (real, 0, 0), (real, 1, 0), (real, 0, 1), (both, 1, 1)]
    for signal, inverse, onesided in kinds:
        nodes.add("DFT", signal, *rest, inverse=inverse, onesided=onesided)
    return [
        *(
            pairs(f(z, length, axis))
            for z in (numbers, numbers.real)
            for f in (np.fft.fft, np.fft.ifft)
        ),
        pairs(np.fft.rfft(numbers.real, length, axis)),
        np.fft.irfft(numbers, length, axis)[..., None],
    ]


@pytest.mark.parametrize(("lengths", "lines"), [(SHORT, 1), (SHORT, 11), (LONG, 2)])
def test_any_length(nodes, lengths, lines):
    random, wanted = np.random.default_rng(0), []
    for length in lengths:
        wanted += add_transforms(nodes, random.standard_normal((lines, length, 2), "f"), length, 1)
    check(nodes, wanted)


def test_any_axis_padded_or_cut(nodes):
    x, wanted = np.random.default_rng(0).standard_normal((3, 20, 5, 2), "f"), []
    for length, axis in [(20, 1), (7, 1), (47, 1), (64, 2), (2, 0), (8256, 1)]:
        wanted += add_transforms(nodes, x[:1] if length > 64 else x, length, axis)
    check(nodes, wanted)


def test_short_time_transforms(nodes):
    random, wanted = np.random.default_rng(0), []
    for length, size, batch in [(15, 100, 2), (400, 2000, 2), (512, 512, 1), (9000, 9100, 1)]:
        x, window = random.standard_normal((batch, size, 2), "f"), random.random(length, "f")
        frames = sliding_window_view(np.float64(x[..., 0]) + 1j * x[..., 1], length, 1)[:, ::67]
        nodes.add("STFT", x[..., :1], np.int64(67), window)
        nodes.add("STFT", x[..., 0], np.int32(67), None, np.int32(length))
        nodes.add("STFT", x, np.int64(67), window, onesided=0)
        spectra = np.fft.rfft(frames.real * window), np.fft.rfft(frames.real)
        wanted += map(pairs, [*spectra, np.fft.fft(frames * window)])
    check(nodes, wanted)


def test_float32_gets_the_fast_kernels(nodes):
    nodes.add("DFT", np.zeros((1, 400, 1), "f"))
    nodes.add("STFT", np.zeros((1, 400, 1), "f"), np.int64(1), np.ones(9, "f"))
    nodes.add("DFT", np.zeros((1, 400, 1)))
    report = gengine("inspect", nodes.write()[0], "--nodes", env={"GENGINE_ISA": "generic"}).stdout
    assert report.count("sound.generic") == 2
