"""Exact sums for the tests of quantised layers."""

import numpy as np


def convolve(x, w, strides, dilations, pads, group):
    """Of int64 operands that are already less their zero points."""
    rank = x.ndim - 2
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    extents = (np.array(w.shape[2:]) - 1) * dilations + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, extents, range(2, x.ndim))
    windows = windows[..., *(slice(None, None, step) for step in [*strides, *dilations])]
    axes = ([1, *range(x.ndim, x.ndim + rank)], list(range(1, x.ndim)))
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(a, b, axes) for a, b in parts], -1), -1, 1)
