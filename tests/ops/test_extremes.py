"""The reference kernels on the largest finite values, and on rows longer than a chunk."""

import numpy as np
from batch import ints
from harness import gengine

ROWS = np.float32([[-3e38] * 4, [3e38] * 4, [3e38, -3e38, 3e38, -3e38], [3e38, 0, 1, -1e38]])


def check_reference(batch, tolerance):
    gengine("check", batch.write("fed", lambda key: False, 23, tolerance), "--reference")


def test_the_largest_values_give_the_result_of_exact_arithmetic(batch):
    def add(op, inputs, want, **attributes):
        batch.add(op, inputs, want.astype(np.float32), **attributes)

    x = ROWS.astype(np.float64)
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    norm = np.linalg.norm(x, axis=1, keepdims=True)
    shifted = np.exp(x - x.max(1, keepdims=True))
    add("LayerNormalization", [ROWS, ones], standard)
    add("InstanceNormalization", [ROWS[None], ones, zeros], standard[None])
    add("GroupNormalization", [ROWS, ones, zeros], standard, num_groups=1)
    add("MeanVarianceNormalization", [ROWS], standard, axes=[1])
    add("RMSNormalization", [ROWS, ones], 2 * x / norm)
    add("LpNormalization", [ROWS], x / norm)
    add("Softmax", [ROWS], shifted / shifted.sum(1, keepdims=True))
    add("ReduceMean", [ROWS, ints(1)], x.mean(1), keepdims=0)
    add("ReduceSum", [ROWS[2:].T.copy(), ints(0)], x[2:].sum(1), keepdims=0)
    add("ReduceL2", [ROWS / 4, ints(1)], norm / 4)
    add("ReduceLogSumExp", [ROWS, ints(1)], x.max(1), keepdims=0)
    add("GlobalAveragePool", [ROWS[None]], x.mean(1)[None, :, None])
    add("AveragePool", [ROWS[None]], x.mean(1)[None, :, None], kernel_shape=[4])
    check_reference(batch, 1e-5)


def test_long_rows_are_whole_across_the_places_where_a_kernel_polls(batch):
    x = batch.values(3 * 2**16 + 12)
    wide = x.astype(np.float64)
    order = np.argsort(-x, kind="stable")[:70000]
    batch.add("TopK", [x, ints(70000)], [x[order], order])
    batch.add("Unique", [x], list(np.unique(x, True, True, True)))
    batch.add("NonZero", [x > 0], np.array(np.nonzero(x > 0)))
    batch.add("Gather", [np.stack([wide, -wide]), ints(1, 0)], np.stack([-wide, wide]))
    batch.add("LogSoftmax", [x], np.float32(wide - np.log(np.exp(wide).sum())))
    spectrum = np.fft.fft(wide[: 3 * 2**16])
    want = np.stack([spectrum.real, spectrum.imag], -1)
    batch.add("DFT", [wide[None, : 3 * 2**16, None]], want[None])
    check_reference(batch, 1e-6)
