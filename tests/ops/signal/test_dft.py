"""DFT and STFT against NumPy."""

import numpy as np
import pytest


def test_stft_takes_a_real_signal_without_its_last_axis(batch):
    signal, taper = batch.normal(2, 30), batch.normal(8)
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, 8, 1)[:, ::4] * taper)
    wanted = np.float32(np.stack([spectra.real, spectra.imag], -1))
    batch.add("STFT", [signal, np.int64(4), taper], wanted)
    batch.check(21, 1e-5)


@pytest.mark.parametrize("length", [1, 2, 4, 12, 17, 32, 64, 105, 120])
def test_fourier_transforms(batch, length):
    def pairs(numbers):
        return np.stack([numbers.real, numbers.imag], -1)

    x = batch.random.standard_normal((2, 20, 3, 2))
    numbers, size, axis = x[..., 0] + 1j * x[..., 1], np.int64(length), np.int64(1)
    batch.add("DFT", [x, size, axis], pairs(np.fft.fft(numbers, length, 1)))
    batch.add("DFT", [x, size], pairs(np.fft.ifft(numbers, length, 2)), inverse=1)
    batch.add("DFT", [x[..., :1], size, axis], pairs(np.fft.rfft(x[..., 0], length, 1)), onesided=1)
    batch.add(
        "DFT", [x, size, axis], np.fft.irfft(numbers, length, 1)[..., None], onesided=1, inverse=1
    )
    signal, weights = batch.random.standard_normal((2, 150, 1)), batch.random.random(length)
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], length, 1)[:, ::7]
    batch.add("STFT", [signal, np.int64(7), weights], pairs(np.fft.rfft(frames * weights)))
    batch.check(21, 1e-10)
