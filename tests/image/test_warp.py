"""image.Warp against a float64 model in NumPy, and against OpenCV."""

import itertools

import cv2
import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs
from kernel_runs import assert_within, noise, refusal, run_nodes, write_nodes

OP = "image.Warp"
BORDERS = {
    "constant": (cv2.BORDER_CONSTANT, "constant"),
    "replicate": (cv2.BORDER_REPLICATE, "edge"),
    "reflect": (cv2.BORDER_REFLECT, "symmetric"),
    "reflect_101": (cv2.BORDER_REFLECT_101, "reflect"),
}
ROUNDING = 1e-4  # A few roundings of float32, for samples up to 255.
IDENTITY = np.eye(2, 3, dtype=np.float32)[None]


def model(picture, maps, size, border="constant", fill=0, scale=1, bias=0, **layout):
    """Pads the indexes of each axis as far as the maps reach, with -1 for the fill."""
    y, x = np.mgrid[: size[0], : size[1]]
    at = np.einsum("nij,jyx->inyx", maps.astype(np.float64), np.stack([x, y, np.ones_like(x)]))
    first = np.floor(at).astype(int)
    share, reach = (at - first)[..., None], np.abs(first).max(initial=0) + 2
    fill, scale, bias = (np.float32(each).astype(np.float64) for each in (fill, scale, bias))
    columns, rows = (
        np.pad(np.arange(1, length + 1), reach, BORDERS[border][1]) - 1
        for length in picture.shape[1::-1]
    )
    total = 0
    for right, down in itertools.product((0, 1), repeat=2):
        column, row = columns[first[0] + right + reach], rows[first[1] + down + reach]
        pixel = np.where(((column < 0) | (row < 0))[..., None], fill, picture[row, column])
        total += pixel * np.abs(1 - right - share[0]) * np.abs(1 - down - share[1])
    result = total * scale + bias
    return result.transpose(0, 3, 1, 2) if layout.get("channels_first") else result


def turned(angle, zoom, center, size):
    """The map that puts the middle of the result at `center`."""
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.c_[linear, center - linear @ [(size[1] - 1) / 2, (size[0] - 1) / 2]]


def some_maps(rng, shape, size):
    """Inside, across each edge and outside; turned, upright, mirrored, sheared and flat."""
    last = np.array(shape[1::-1]) - 1
    maps = [
        turned(rng.uniform(-4, 4), rng.uniform(0.1, 0.4), last / 2, size),
        turned(rng.uniform(-4, 4), rng.uniform(1, 5), last * rng.uniform(0, 1, 2), size),
        turned(rng.uniform(-4, 4), 0.7, last * rng.integers(0, 2, 2), size),
        turned(0.3, 1, last * -3, size),
        turned(0, rng.uniform(0.05, 0.6), last * rng.integers(0, 2, 2), size),
        turned(0, -rng.uniform(0.3, 0.7), last / 2, size),
        turned(0, 2.5, last / 2, size),
        rng.uniform(-2, 2, (2, 3)),
        [[0, 0, last[0]], [0, 0, last[1]]],
        IDENTITY[0],
    ]
    return np.array(maps, np.float32)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_every_channel_count_border_and_layout_matches_the_model(tmp_path, dtype):
    rng = np.random.default_rng(1)
    sizes = itertools.cycle([[19, 72], [3, 331], [33, 5], [1, 64], [9, 1]])
    nodes = []
    for channels in (1, 2, 3, 4, 5, 9):
        picture = noise(rng, dtype, *rng.integers(40, 90, 2), channels)
        for border, channels_first in itertools.product(BORDERS, (0, 1)):
            size = next(sizes)
            attributes = {"size": size, "border": border, "channels_first": channels_first}
            for name, most in (("fill", 255), ("scale", 1), ("bias", -100)):
                attributes[name] = (most * rng.uniform(0, 1, channels)).tolist()
            nodes.append(((picture, some_maps(rng, picture.shape, size)), attributes))
    wanted = [model(*arrays, **attributes) for arrays, attributes in nodes]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert got.dtype == np.float32
        assert_within(got, wanted[index], ROUNDING, label)


def test_positions_keep_their_precision_in_large_and_tiny_pictures(tmp_path):
    rng = np.random.default_rng(2)
    shapes = [(720, 1280, 3), (2, 70000, 1), (1, 1, 3), (1, 9, 1), (9, 1, 4), (2, 2, 3), (2, 2, 4)]
    pictures = [noise(rng, "uint8", *shape) for shape in shapes]
    nodes = [
        ((picture, some_maps(rng, picture.shape, [20, 70])), {"size": [20, 70], "border": border})
        for picture, border in itertools.product(pictures, BORDERS)
    ]
    wanted = [model(*arrays, **attributes) for arrays, attributes in nodes]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert_within(got, wanted[index], ROUNDING, label)


@pytest.mark.parametrize("border", BORDERS)
def test_it_matches_opencv(tmp_path, border):
    rng = np.random.default_rng(3)
    picture, size = noise(rng, "uint8", 60, 80, 3), [48, 64]
    # OpenCV has rounded positions to 1/32 of a pixel, or to float32. These need no rounding.
    maps = np.round(some_maps(rng, picture.shape, size) * 32) / 32
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    options = {"flags": flags, "borderMode": BORDERS[border][0], "borderValue": (10, 20, 30)}
    want = np.stack([cv2.warpAffine(np.float32(picture), m, size[::-1], **options) for m in maps])
    node = ((picture, maps), {"size": size, "border": border, "fill": [10, 20, 30]})
    for label, _, got in run_nodes(tmp_path, OP, [node]):
        assert_within(got, want, ROUNDING, label)


def test_bytes_are_rounded_and_saturate(tmp_path):
    rng = np.random.default_rng(4)
    nodes = []
    for channels, channels_first in itertools.product((1, 2, 3, 4, 6), (0, 1)):
        picture, size = noise(rng, "uint8", 50, 60, channels), [9, 69 + channels]
        attributes = {"size": size, "scale": 1.5, "bias": -60, "channels_first": channels_first}
        maps = some_maps(rng, picture.shape, size)
        nodes.append(((picture, maps), {**attributes, "dtype": "uint8"}))
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert got.dtype == np.uint8
        want = model(*nodes[index][0], **nodes[index][1]).clip(0, 255)
        assert_within(got, want, 0.5 + 2 * ROUNDING, label)


def test_whole_positions_copy_pixels_exactly(tmp_path):
    picture = noise(np.random.default_rng(5), "uint8", 70, 70, 3)
    maps = np.float32([IDENTITY[0], [[0, -1, 69], [1, 0, 0]], [[-1, 0, 69], [0, 1, 0]]])
    nodes = [((picture, maps), {"size": [70, 70], "border": border}) for border in BORDERS]
    for _, _, got in run_nodes(tmp_path, OP, nodes):
        assert_same(got, np.float32([picture, np.rot90(picture), picture[:, ::-1]]))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_crops_at_whole_pixels_match_the_model_inside_and_over_each_edge(tmp_path, dtype):
    rng = np.random.default_rng(7)
    nodes = []
    for channels, width, channels_first in itertools.product(range(1, 6), (7, 25, 347), (0, 1)):
        picture, size = noise(rng, dtype, 45, width + 6, channels), [40, width]
        corners = [(0, 0), (6, 5), (3, 2), (-1, 0), (0, -1), (7, 0), (0, 6), (0.5, 0), (0, 0.5)]
        maps = np.float32([[[1, 0, x], [0, 1, y]] for x, y in corners])
        attributes = {"size": size, "channels_first": channels_first}
        for name, most in (("scale", 1), ("bias", -100)):
            attributes[name] = (most * rng.uniform(0, 1, channels)).tolist()
        nodes.append(((picture, maps), attributes))
    wanted = [model(*arrays, **attributes) for arrays, attributes in nodes]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert_within(got, wanted[index], ROUNDING, label)


def test_a_mask_matches_the_model_at_every_zoom_around_1(tmp_path):
    rng, size = np.random.default_rng(8), [5, 83]
    zooms = [sign * zoom for sign in (1, -1) for zoom in (0.1, 0.8, 0.99, 1, 1.01, 1.1, 1.3, 1.5)]
    nodes = []
    for width, border in itertools.product((4, 5, 8, 9, 10, 60, 200), BORDERS):
        maps = np.float32([turned(0, zoom, rng.uniform(0, [width, 6]), size) for zoom in zooms])
        nodes.append(((noise(rng, "float32", 6, width, 1), maps), {"size": size, "border": border}))
    wanted = [model(*arrays, **attributes) for arrays, attributes in nodes]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert_within(got, wanted[index], ROUNDING, label)


def test_batches_single_maps_and_empty_operands(tmp_path):
    rng = np.random.default_rng(6)
    pictures, size = noise(rng, "float32", 10, 20, 30, 2), [8, 16]
    maps, one = some_maps(rng, (20, 30), size), pictures[0]
    each = [model(picture, m[None], size)[0] for picture, m in zip(pictures, maps, strict=True)]
    cases = [
        ((pictures, maps), {"size": size}, np.stack(each)),
        ((pictures[:1], maps), {"size": size}, model(one, maps, size)),
        ((one, maps[0]), {"size": size}, each[0]),
        ((one, IDENTITY, np.int64(one.shape)), {}, one[None]),
        ((one, maps, np.int64(size)), {}, model(one, maps, size)),
        ((one, maps[:0]), {"size": size}, np.zeros((0, 8, 16, 2))),
        ((pictures[:0], maps[:0]), {"size": size}, np.zeros((0, 8, 16, 2))),
        ((one, maps), {"size": [0, 4]}, np.zeros((10, 0, 4, 2))),
        (
            (one[:0], maps),
            {"size": size, "border": "reflect", "fill": 7},
            np.full((10, 8, 16, 2), 7),
        ),
    ]
    for label, index, got in run_nodes(tmp_path, OP, [case[:2] for case in cases]):
        assert_within(got, cases[index][2], ROUNDING, label)


def test_a_map_that_is_not_finite_gives_the_fill_and_a_huge_one_the_border(tmp_path):
    picture = np.full((20, 30, 3), 100, np.uint8)
    values = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e19, 3e9, -3e9]
    maps = np.tile(np.float32([[0.5, 0, 1], [0, 0.5, 1]]), (len(values), 6, 1, 1))
    for index in range(6):
        maps[:, index, index // 3, index % 3] = values
    operands = (picture, maps.reshape(-1, 2, 3))
    nodes = [(operands, {"size": [5, 20], "border": border, "fill": 7}) for border in BORDERS]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert (got[:18] == 7).all(), label
        assert (got[18:, 1:, 1:] == (100 if index else 7)).all(), label


def test_a_nan_in_the_picture_stays_out_of_the_fill(tmp_path):
    maps = np.float32([[[1, 0, -10], [0, 1, 0]]])
    node = ((np.full((4, 8, 1), np.nan, np.float32), maps), {"size": [3, 32], "fill": 7})
    for label, _, got in run_nodes(tmp_path, OP, [node]):
        assert (got[:, :, :9] == 7).all() and (got[:, :, 18:] == 7).all(), label
        assert np.isnan(got[:, :, 10:18]).all(), label


def test_a_mask_takes_its_size_from_a_picture_of_any_shape(tmp_path):
    (tmp_path / "back.yaml").write_text("""
        gengine: 1
        inputs: {picture: {type: uint8, shape: [h, w, 3]}}
        constants:
          mask: {type: float32, value: [[[0], [8]]]}
          map: {type: float32, value: [[0.25, 0, 0], [0, 0, 0]]}
        nodes:
          - {op: Shape, in: picture, out: whole}
          - {op: image.Warp, in: [mask, map, whole], scale: 0.5, bias: -1, out: back}
        outputs: [back]
    """)
    np.save(tmp_path / "picture.npy", np.zeros((2, 5, 3), np.uint8))
    (got,) = run_outputs(tmp_path, tmp_path / "back.yaml", "-i", tmp_path / "picture.npy")
    assert_same(got, np.float32([[-1, 0, 1, 2, 3]] * 2)[..., None])


def test_the_tuned_kernel_is_chosen(tmp_path):
    node = ((np.zeros((4, 4, 3), np.uint8), IDENTITY), {"size": [2, 2]})
    assert (
        "image.warp" in gengine("inspect", write_nodes(tmp_path, OP, [node])[0], "--nodes").stdout
    )


@pytest.mark.parametrize(
    ("picture", "maps", "attributes", "message"),
    [
        ((4, 4), (1, 2, 3), {}, "must be [height, width, channels], but is [4, 4]"),
        ((4, 4, 3), (1, 3, 3), {}, "the maps must be [n, 2, 3], but are [1, 3, 3]"),
        ((4, 4, 3), (6,), {}, "the maps must be [n, 2, 3], but are [6]"),
        ((2, 4, 4, 3), (3, 2, 3), {}, "2 pictures for 3 maps"),
        ((4, 4, 3), (1, 2, 3), {"size": 4}, "'size' must be [height, width], but has 1 value"),
        ((4, 4, 3), (1, 2, 3), {"size": [4, -1]}, "the width is -1"),
        ((4, 4, 3), (1, 2, 3), {"size": [2**40, 1]}, "the height is 1099511627776"),
        ((4, 4, 3), (1, 2, 3), {"scale": [1, 2]}, "'scale' has 2 values"),
        ((4, 4, 3), (1, 2, 3), {"bias": []}, "'bias' has 0 values"),
        ((4, 4, 3), (1, 2, 3), {"fill": float("nan")}, "'fill' must be finite"),
        ((4, 4, 3), (1, 2, 3), {"dtype": "int8"}, "'dtype' is int8"),
    ],
)
def test_mistakes_are_named(tmp_path, picture, maps, attributes, message):
    arrays = (np.zeros(picture, np.uint8), np.zeros(maps, np.float32))
    assert message in refusal(tmp_path, OP, arrays, {"size": [2, 2], **attributes})


def test_the_size_is_given_once(tmp_path):
    picture = np.zeros((4, 4, 3), np.uint8)
    assert "give either" in refusal(tmp_path, OP, (picture, IDENTITY), {})
    both = refusal(tmp_path, OP, (picture, IDENTITY, np.int64([2, 2])), {"size": [2, 2]})
    assert "give either" in both
    long = refusal(tmp_path, OP, (picture, IDENTITY, np.int64([1, 2, 2, 3])), {})
    assert "'shape' must hold a height and a width, but is int64[4]" in long
