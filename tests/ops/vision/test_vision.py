"""Resizing, sampling and NMS with seeded attributes, against outside implementations."""

import itertools

import numpy as np
import pytest
from batch import ints
from peer_nodes import add_like_reference, add_like_runtime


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
        x = batch.normal(1, 2, 8, 5)
        scales = np.float32([1, 1, batch.pick([0.25, 0.5, 2]), batch.pick([0.625, 1.5, 4])])
        for amounts in [[scales], [None, ints(1, 2, *batch.several(2, 3, 7, 11))]]:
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


def test_resize_of_images_in_each_layout_and_type(batch):
    for mode, dtype in itertools.product(["linear", "cubic"], [np.float32, np.float64]):
        for shape, sizes in [((37, 45, 3), (9, 34, 3)), ((3, 11, 9), (3, 35, 4))]:
            operands = [batch.normal(*shape).astype(dtype), None, None, ints(*sizes)]
            add_like_reference(batch, "Resize", operands, mode=mode, antialias=1)
    batch.check(21, 1e-5)


def test_sampling_of_many_channels(batch):
    x = batch.normal(2, 70, 5, 4)
    add_like_runtime(batch, "GridSample", [x, batch.normal(2, 3, 2, 2)])
    corners = np.float32([[0, 1, 3, 4], [1, 0, 2, 5]])
    add_like_runtime(batch, "RoiAlign", [x, corners, ints(1, 0)], output_width=2)
    batch.check(21, 1e-5)


def test_sampling(batch):
    modes = itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    )
    for mode, padding, corners in modes:
        operands = [batch.normal(2, 3, 5, 4), batch.normal(2, 3, 6, 2)]
        if mode == "cubic" and padding == "border":  # beyond it, the peers differ from PyTorch
            operands[1] = np.tanh(operands[1])
        add_like_runtime(
            batch, "GridSample", operands, mode=mode, padding_mode=padding, align_corners=corners
        )
    x = batch.normal(2, 3, 9, 12)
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


def test_nms_breaks_ties_by_position(batch):
    for centered, limit, least in itertools.product([0, 1], [0, 3, 99], [None, np.float32([0])]):
        boxes, scores = np.abs(batch.normal(2, 40, 4)), np.round(batch.normal(2, 3, 40), 1)
        operands = [boxes, scores, ints(limit), np.float32([0.2]), least]
        add_like_runtime(batch, "NonMaxSuppression", operands, center_point_box=centered)
    batch.check(21)
