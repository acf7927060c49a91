"""Neural-network ops with seeded attributes and odd sizes, against outside implementations."""

import itertools

import numpy as np
import pytest
from batch import ints
from peer_nodes import add_like_reference, add_like_runtime


def window(batch, rank):
    """Attributes of a window, and the sizes of an input that holds it."""
    kernel = batch.several(rank, 1, 2, 3)
    pads = [int(batch.random.integers(size)) for size in kernel * 2]
    attributes = {
        "kernel_shape": kernel,
        "pads": pads,
        "strides": batch.several(rank, 1, 2, 3),
        "dilations": batch.several(rank, 1, 1, 2),
    }
    return attributes, batch.several(rank, 5, 6, 9)


def test_convolutions(batch):
    for rank, group, _ in itertools.product([1, 2, 3], [1, 3], range(4)):
        attributes, sizes = window(batch, rank)
        x, kernel = batch.normal(2, 6, *sizes), attributes["kernel_shape"]
        w, b = batch.normal(9, 6 // group, *kernel), batch.pick([None, batch.normal(9)])
        add_like_runtime(batch, "Conv", [x, w, b], group=group, **attributes)
        extra = [int(batch.random.integers(stride)) for stride in attributes["strides"]]
        w = batch.normal(6, 9 // group, *kernel)
        add_like_runtime(
            batch, "ConvTranspose", [x, w, b], group=group, output_padding=extra, **attributes
        )
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        operands = [batch.normal(1, 2, 7, 6), batch.normal(2, 2, 4, 3)]
        for op in ["Conv", "ConvTranspose"]:
            add_like_runtime(batch, op, operands, auto_pad=mode, strides=[2, 3])
    batch.check(21, 1e-4)


def test_pools_and_their_inverses(batch):
    for rank, flag, _ in itertools.product([1, 2, 3], [0, 1], range(3)):
        attributes, sizes = window(batch, rank)
        x = batch.normal(2, 3, *sizes)
        add_like_runtime(batch, "MaxPool", [x], 2, ceil_mode=flag, storage_order=flag, **attributes)
        add_like_runtime(batch, "AveragePool", [x], count_include_pad=flag, **attributes)
        add_like_runtime(batch, "LpPool", [x], p=1 + 2 * flag, **attributes)
        kernel = attributes.pop("kernel_shape")
        extents = (np.array(kernel) - 1) * attributes["dilations"] + 1
        padded = sizes + np.reshape(attributes["pads"], (2, -1)).sum(0)
        blocks = np.prod((padded - extents) // attributes["strides"] + 1)
        columns = batch.normal(2, 3 * np.prod(kernel), blocks)
        add_like_reference(batch, "Col2Im", [columns, ints(*sizes), ints(*kernel)], **attributes)
    places = batch.random.permutation(70)[:12].reshape(1, 2, 2, 3)
    operands = [batch.normal(1, 2, 2, 3), places, ints(1, 2, 5, 7)]
    add_like_runtime(batch, "MaxUnpool", operands, kernel_shape=[2, 2], strides=[2, 2])
    batch.check(21, 1e-4)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(batch, op, gates):
    for direction, flag in itertools.product(["forward", "reverse", "bidirectional"], [0, 1]):
        ways = 1 + (direction == "bidirectional")
        operands = [
            batch.normal(4, 3, 2),
            batch.normal(ways, gates * 5, 2),
            batch.normal(ways, gates * 5, 5) / 2,
            batch.normal(ways, gates * 10),
            np.int32([4, 1, 3]),
            batch.normal(ways, 3, 5),
        ]
        attributes = {"clip": 1.5} if flag else {}
        if op == "LSTM":
            operands += [batch.normal(ways, 3, 5), batch.normal(ways, 15)]
            attributes = {"input_forget": flag}
        if op == "GRU":
            attributes |= {"linear_before_reset": flag}
        add_like_runtime(
            batch,
            op,
            operands,
            2 + (op == "LSTM"),
            hidden_size=5,
            direction=direction,
            **attributes,
        )
    batch.check(21, 1e-4)


def test_normalizations_survive_a_large_mean(batch):
    def standardized(values):
        values = np.float64(values)
        return np.float32(
            (values - values.mean(-1, keepdims=True))
            / np.sqrt(values.var(-1, keepdims=True) + 1e-5)
        )

    x = batch.normal(2, 4, 9) + np.float32(30000)
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    batch.add("LayerNormalization", [x, np.ones(9, np.float32)], standardized(x))
    batch.add("InstanceNormalization", [x, ones, zeros], standardized(x))
    grouped = standardized(x.reshape(2, 2, 18)).reshape(x.shape)
    batch.add("GroupNormalization", [x, ones, zeros], grouped, num_groups=2)
    batch.check(21, 1e-4)


def test_old_softmax_works_on_all_later_axes(batch):
    for op, shape, axis in itertools.product(
        ["Softmax", "LogSoftmax", "Hardmax"], [(2, 3, 4), (2, 5, 1)], [0, 1, -1]
    ):
        add_like_runtime(batch, op, [batch.normal(*shape)], opset=11, axis=axis)
    batch.check(11, 1e-5)
