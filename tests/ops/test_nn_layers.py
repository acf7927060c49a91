"""Neural-network ops with seeded attributes and odd sizes, against outside implementations."""

import itertools

import numpy as np
import pytest
from batch import ints
from peer_nodes import add_like_reference, add_like_runtime


def normal(batch, *shape):
    return batch.random.standard_normal(shape, np.float32)


def several(batch, count, *choices):
    return [int(batch.pick(choices)) for _ in range(count)]


def window(batch, rank):
    """Attributes of a window, and the sizes of an input that holds it."""
    kernel = several(batch, rank, 1, 2, 3)
    pads = [int(batch.random.integers(size)) for size in kernel * 2]
    attributes = {
        "kernel_shape": kernel,
        "pads": pads,
        "strides": several(batch, rank, 1, 2, 3),
        "dilations": several(batch, rank, 1, 1, 2),
    }
    return attributes, several(batch, rank, 5, 6, 9)


def test_convolutions(batch):
    for rank, group, _ in itertools.product([1, 2, 3], [1, 3], range(4)):
        attributes, sizes = window(batch, rank)
        x, kernel = normal(batch, 2, 6, *sizes), attributes["kernel_shape"]
        w, b = normal(batch, 9, 6 // group, *kernel), batch.pick([None, normal(batch, 9)])
        add_like_runtime(batch, "Conv", [x, w, b], group=group, **attributes)
        extra = [int(batch.random.integers(stride)) for stride in attributes["strides"]]
        w = normal(batch, 6, 9 // group, *kernel)
        add_like_runtime(
            batch, "ConvTranspose", [x, w, b], group=group, output_padding=extra, **attributes
        )
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        operands = [normal(batch, 1, 2, 7, 6), normal(batch, 2, 2, 4, 3)]
        for op in ["Conv", "ConvTranspose"]:
            add_like_runtime(batch, op, operands, auto_pad=mode, strides=[2, 3])
    batch.check(21, 1e-4)


def test_pools_and_their_inverses(batch):
    for rank, flag, _ in itertools.product([1, 2, 3], [0, 1], range(3)):
        attributes, sizes = window(batch, rank)
        x = normal(batch, 2, 3, *sizes)
        add_like_runtime(batch, "MaxPool", [x], 2, ceil_mode=flag, storage_order=flag, **attributes)
        add_like_runtime(batch, "AveragePool", [x], count_include_pad=flag, **attributes)
        add_like_runtime(batch, "LpPool", [x], p=1 + 2 * flag, **attributes)
        kernel = attributes.pop("kernel_shape")
        extents = (np.array(kernel) - 1) * attributes["dilations"] + 1
        padded = sizes + np.reshape(attributes["pads"], (2, -1)).sum(0)
        blocks = np.prod((padded - extents) // attributes["strides"] + 1)
        columns = normal(batch, 2, 3 * np.prod(kernel), blocks)
        add_like_reference(batch, "Col2Im", [columns, ints(*sizes), ints(*kernel)], **attributes)
    places = batch.random.permutation(70)[:12].reshape(1, 2, 2, 3)
    operands = [normal(batch, 1, 2, 2, 3), places, ints(1, 2, 5, 7)]
    add_like_runtime(batch, "MaxUnpool", operands, kernel_shape=[2, 2], strides=[2, 2])
    batch.check(21, 1e-4)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(batch, mode):
    transformations = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ]
    for transformation, smooth in itertools.product(transformations, [0, int(mode != "nearest")]):
        x = normal(batch, 1, 2, 8, 5)
        scales = np.float32([1, 1, batch.pick([0.25, 0.5, 2]), batch.pick([0.625, 1.5, 4])])
        for amounts in [[scales], [None, ints(1, 2, *several(batch, 2, 3, 7, 11))]]:
            add_like_reference(
                batch,
                "Resize",
                [x, None, *amounts],
                mode=mode,
                antialias=smooth,
                coordinate_transformation_mode=transformation,
                exclude_outside=int(mode == "cubic" and batch.pick([0, 1])),
                nearest_mode=batch.pick(
                    ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
                ),
            )
    batch.check(21, 1e-4)


def test_resize_of_pictures_in_each_layout_and_type(batch):
    for mode, dtype in itertools.product(["linear", "cubic"], [np.float32, np.float64]):
        for shape, sizes in [((37, 45, 3), (9, 34, 3)), ((3, 11, 9), (3, 35, 4))]:
            operands = [normal(batch, *shape).astype(dtype), None, None, ints(*sizes)]
            add_like_reference(batch, "Resize", operands, mode=mode, antialias=1)
    batch.check(21, 1e-5)


def test_sampling_of_many_channels(batch):
    x = normal(batch, 2, 70, 5, 4)
    add_like_runtime(batch, "GridSample", [x, normal(batch, 2, 3, 2, 2)])
    corners = np.float32([[0, 1, 3, 4], [1, 0, 2, 5]])
    add_like_runtime(batch, "RoiAlign", [x, corners, ints(1, 0)], output_width=2)
    batch.check(21, 1e-5)


def test_stft_takes_a_real_signal_without_its_last_axis(batch):
    signal, taper = normal(batch, 2, 30), normal(batch, 8)
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, 8, 1)[:, ::4] * taper)
    wanted = np.float32(np.stack([spectra.real, spectra.imag], -1))
    batch.add("STFT", [signal, np.int64(4), taper], wanted)
    batch.check(21, 1e-5)


def test_sampling(batch):
    modes = itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    )
    for mode, padding, corners in modes:
        operands = [normal(batch, 2, 3, 5, 4), normal(batch, 2, 3, 6, 2)]
        if mode == "cubic" and padding == "border":  # beyond it, the peers differ from PyTorch
            operands[1] = np.tanh(operands[1])
        add_like_runtime(
            batch, "GridSample", operands, mode=mode, padding_mode=padding, align_corners=corners
        )
    x = normal(batch, 2, 3, 9, 12)
    corners = np.float32(np.sort(batch.random.uniform(-3, 26, (6, 2, 2)), 1)).reshape(6, 4)
    images = ints(0, 1, 1, 0, 1, 0)
    for mode, ratio, shift in itertools.product(
        ["avg", "max"], [0, 2], ["half_pixel", "output_half_pixel"]
    ):
        add_like_reference(
            batch,
            "RoiAlign",
            [x, corners, images],
            mode=mode,
            sampling_ratio=ratio,
            coordinate_transformation_mode=shift,
            spatial_scale=0.5,
            output_height=2,
            output_width=3,
        )
    regions = np.float32(np.column_stack([images, corners]))
    add_like_runtime(batch, "MaxRoiPool", [x, regions], pooled_shape=[2, 3], spatial_scale=0.5)
    batch.check(21, 1e-4)


def test_suppression_breaks_ties_by_position(batch):
    for centered, limit, least in itertools.product([0, 1], [0, 3, 99], [None, np.float32([0])]):
        boxes, scores = np.abs(normal(batch, 2, 40, 4)), np.round(normal(batch, 2, 3, 40), 1)
        operands = [boxes, scores, ints(limit), np.float32([0.2]), least]
        add_like_runtime(batch, "NonMaxSuppression", operands, center_point_box=centered)
    batch.check(21)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(batch, op, gates):
    for direction, flag in itertools.product(["forward", "reverse", "bidirectional"], [0, 1]):
        ways = 1 + (direction == "bidirectional")
        operands = [
            normal(batch, 4, 3, 2),
            normal(batch, ways, gates * 5, 2),
            normal(batch, ways, gates * 5, 5) / 2,
            normal(batch, ways, gates * 10),
            np.int32([4, 1, 3]),
            normal(batch, ways, 3, 5),
        ]
        attributes = {"clip": 1.5} if flag else {}
        if op == "LSTM":
            operands += [normal(batch, ways, 3, 5), normal(batch, ways, 15)]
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


def test_einsum(batch):
    sizes = dict(zip("abcdeB", [2, 3, 4, 5, 1, 6], strict=True))
    equations = (
        "ab,bc->ac ab,cb abc,abd->dca abc,dc->dab abcd,Bd->aBbc ab,cdb->cad abc,bcd->ad aa->a abb "
        "ab,bc,cd->ad a,b c,c Ba ab,ab->ab ae,ec->ac ...ab,...bc->...ca a...,a...->... ab,bc->"
    )
    for equation, dtype in itertools.product(equations.split(), [np.float32, np.int64]):
        terms = equation.split("->")[0].replace("...", "dB").split(",")
        operands = [
            batch.random.integers(-5, 6, [sizes[c] for c in t]).astype(dtype) for t in terms
        ]
        batch.add("Einsum", operands, np.einsum(equation, *operands), equation=equation)
    batch.check(21)


@pytest.mark.parametrize("length", [1, 2, 12, 17, 64, 105])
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


def test_normalizations_survive_a_large_mean(batch):
    def standardized(values):
        values = np.float64(values)
        return np.float32(
            (values - values.mean(-1, keepdims=True))
            / np.sqrt(values.var(-1, keepdims=True) + 1e-5)
        )

    x = normal(batch, 2, 4, 9) + np.float32(30000)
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
        add_like_runtime(batch, op, [normal(batch, *shape)], opset=11, axis=axis)
    batch.check(11, 1e-5)
