"""detect.Anchors and detect.Decode, against published layouts and NumPy."""

import itertools

import numpy as np
import pytest
from harness import assert_same, gengine
from node_runs import complaint, node, run_nodes, write_nodes
from numpy.testing import assert_allclose


def anchors(folder, **attributes):
    return run_nodes(folder, [node("detect.Anchors", [], "anchors", **attributes)])[0]


def grid(xs, ys, sides):
    return [(x, y, *pair) for y, x, pair in itertools.product(ys, xs, sides)]


def shaped(scale, ratio):
    return scale * ratio**0.5, scale / ratio**0.5


def test_blazeface_has_two_anchors_to_a_fine_cell_and_six_to_a_coarse_one(tmp_path):
    fine, coarse = range(4, 128, 8), range(8, 128, 16)
    want = grid(fine, fine, [(128, 128)] * 2) + grid(coarse, coarse, [(128, 128)] * 6)
    got = anchors(tmp_path, size=[128, 128], strides=[8, 16, 16, 16], fixed_size=1)
    assert len(got) == 896 and got.tolist() == [list(row) for row in want]


def test_mobilenet_ssd_has_its_1917_anchors(tmp_path):
    ratios, scales = [1, 2, 0.5, 3, 1 / 3], [*np.linspace(0.2, 0.95, 6), 1]
    want = []
    for layer, cells in enumerate([19, 10, 5, 3, 2, 1]):
        sides = [shaped(scales[layer], ratio) for ratio in ratios]
        sides.append(shaped((scales[layer] * scales[layer + 1]) ** 0.5, 1))
        centres = (np.arange(cells) + 0.5) / cells
        want += grid(centres, centres, sides if layer else [(0.1, 0.1), *sides[1:3]])
    layers = {"strides": [16, 32, 64, 128, 256, 512], "reduce_lowest_layer": 1}
    got = anchors(tmp_path, size=[300, 300], aspect_ratios=ratios, **layers)
    assert len(got) == 1917
    assert_allclose(got, np.array(want) * 300, rtol=1e-6)


def test_efficientdet_has_octaves_and_starts_at_the_edge_where_a_stride_does_not_fit(tmp_path):
    ratios, want = [1, 2, 0.5], []
    for stride in (32, 64, 128):
        sides = [shaped(3 * stride * 2 ** (i / 3), ratio) for ratio in ratios for i in range(3)]
        ys = range(0 if stride == 128 else stride // 2, 320, stride)
        want += grid(range(stride // 2, 256, stride), ys, sides)
    octaves = {"scales_per_octave": 3, "anchor_scale": 3, "aspect_ratios": ratios}
    got = anchors(tmp_path, size=[320, 256], strides=[32, 64, 128], **octaves)
    assert_allclose(got, want, rtol=1e-6)


def test_grids_and_offsets_place_the_cells_of_an_oblong_input(tmp_path):
    scales = {"min_scale": 0.25, "max_scale": 0.75, "interpolated_aspect_ratio": 0}
    got = anchors(tmp_path, size=[40, 90], strides=8, grids=[2, 3], offset=[0, 0.25], **scales)
    assert_allclose(got, grid([0, 30, 60], [5, 25], [(45, 20)]))


def test_anchors_are_computed_when_the_model_loads(tmp_path):
    nodes = [node("detect.Anchors", [], "anchors", size=[64, 64], strides=8)]
    (graph,) = write_nodes(tmp_path, nodes, {})
    assert "Anchors" not in gengine("inspect", graph).stdout.partition("Compiled")[2]


@pytest.mark.parametrize("coding", ["linear", "exponential", "distances"])
@pytest.mark.parametrize("order", ["xy", "yx"])
@pytest.mark.parametrize(("rows", "keypoints"), [(0, 1), (37, 0), (37, 6), (20000, 7)])
def test_offsets_are_decoded(tmp_path, coding, order, rows, keypoints):
    random = np.random.default_rng(0)
    offsets = random.normal(0, 3, (1, rows, 4 + 2 * keypoints)).astype(np.float32)
    priors = random.uniform(1, 9, (rows, 4)).astype(np.float32)
    pairs = np.float64(offsets).reshape(rows, 2 + keypoints, 2)[..., :: 1 if order == "xy" else -1]
    first, second, points = pairs[:, :1] / [10, 8], pairs[:, 1:2] / [5, 4], pairs[:, 2:] / [10, 8]
    sides = np.exp(second) if coding == "exponential" else second
    corners = [-first, second] if coding == "distances" else [first - sides / 2, first + sides / 2]
    want = np.hstack([*corners, points]) * priors[:, None, 2:] + priors[:, None, :2]
    attributes = {"scale": [10, 8, 5, 4], "coding": coding, "order": order}
    nodes = [node("detect.Decode", ["offsets", "priors"], "boxes", **attributes)]
    one, two = (
        run_nodes(tmp_path, nodes, "--threads", threads, offsets=offsets, priors=priors)[0]
        for threads in (1, 2)
    )
    assert_allclose(one, want.reshape(offsets.shape), rtol=1e-6, atol=1e-5)
    assert_same(two, one)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"size": 64}, "'size' must be [height, width]"),
        ({"strides": [8, 0]}, "'strides' must have"),
        ({"grids": [8]}, "a height and a width for each stride"),
        ({"offset": []}, "'offset' must be"),
        ({"aspect_ratios": [1, -1]}, "'aspect_ratios' has -1"),
        ({"scales_per_octave": 1 << 40}, "'scales_per_octave' must be"),
        ({"scales_per_octave": 200, "aspect_ratios": [1, 2]}, "more than 256 anchors"),
    ],
)
def test_a_mistake_in_the_anchors_is_named(tmp_path, attributes, message):
    nodes = [node("detect.Anchors", [], "y", **{"size": [64, 64], "strides": 8, **attributes})]
    assert message in complaint(tmp_path, nodes)


@pytest.mark.parametrize(
    ("shapes", "scale", "message"),
    [
        ([(5, 5), (5, 4)], 1, "4 + 2 * keypoints"),
        ([(2, 5, 4), (5, 4)], 1, "4 + 2 * keypoints"),
        ([(1, 5, 4), (6, 4)], 1, "the anchors are [6, 4]"),
        ([(5, 4), (5, 2)], 1, "the anchors are [5, 2]"),
        ([(5, 4), (5, 4)], [1, 1], "'scale' must be"),
        ([(5, 4), (5, 4)], 0, "above 0"),
    ],
)
def test_a_mistake_in_decoding_is_named(tmp_path, shapes, scale, message):
    a, b = (np.zeros(shape, np.float32) for shape in shapes)
    assert message in complaint(
        tmp_path, [node("detect.Decode", ["a", "b"], "y", scale=scale)], a=a, b=b
    )
