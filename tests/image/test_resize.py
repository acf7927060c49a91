"""image.Resize against Pillow: bit for bit in uint8."""

import numpy as np
import pytest
from harness import assert_same, gengine
from kernel_runs import assert_within, noise, refusal, run_nodes, write_nodes
from PIL import Image

OP = "image.Resize"
FILTERS = ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
# Down, up, one of each, each order of the passes, one pass, none, and sides of 1.
SIZES = [
    ((97, 131), (40, 45)),
    ((21, 17), (70, 99)),
    ((33, 200), (64, 7)),
    ((300, 40), (20, 35)),
    ((120, 90), (60, 60)),
    ((121, 90), (60, 60)),
    ((50, 60), (50, 33)),
    ((50, 60), (75, 60)),
    ((20, 30), (20, 30)),
    ((1, 1), (5, 40)),
    ((2, 2), (67, 67)),
    ((64, 900), (1, 1)),
    ((3, 500), (2, 123)),
]


def pillow(picture, size, name):
    """Channel by channel, since Pillow would take the last of two or four for alpha."""
    planes = [Image.fromarray(picture[..., c]) for c in range(picture.shape[2])]
    return np.dstack([each.resize(size[::-1], Image.Resampling[name.upper()]) for each in planes])


@pytest.mark.parametrize("name", FILTERS)
def test_it_matches_pillow(tmp_path, name):
    rng = np.random.default_rng(FILTERS.index(name))
    sizes = SIZES + rng.integers(1, 100, (12, 2, 2)).tolist()
    nodes = []
    for shape, size in sizes:
        # Black and white make the filters that overshoot saturate.
        stark = rng.integers(0, 2, (*shape, rng.choice([1, 2, 4, 5, 33])), np.uint8) * 255
        floats = noise(rng, "float32", *shape, rng.choice([1, 3]))
        for picture in (noise(rng, "uint8", *shape, 3), stark, floats):
            nodes.append(((picture,), {"size": list(size), "filter": name}))
    wanted = [pillow(arrays[0], attributes["size"], name) for arrays, attributes in nodes]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert got.dtype == wanted[index].dtype
        is_exact = got.dtype == np.uint8 or name == "nearest"
        # float32 sums of up to 900 samples of 255, where Pillow's are in float64.
        assert_within(got, wanted[index], 0 if is_exact else 3e-4, label)


def test_a_photo_is_resized_as_by_pillow_in_rgb_and_bilinearly_by_default(tmp_path):
    picture = noise(np.random.default_rng(0), "uint8", 480, 640, 3)
    want = np.array(Image.fromarray(picture).resize((341, 256), Image.Resampling.BILINEAR))
    for _, _, got in run_nodes(tmp_path, OP, [((picture,), {"size": 256})]):
        assert_same(got, want)


def test_one_number_is_the_shorter_side_as_in_torchvision(tmp_path):
    cases = [
        ((37, 50), {"size": 20}, (20, 27)),
        ((50, 37), {"size": [20]}, (27, 20)),
        ((30, 30), {"size": 41}, (41, 41)),
        ((10, 50), {"size": 20, "max_size": 64}, (12, 64)),
        ((50, 10), {"size": 20, "max_size": 100}, (100, 20)),
        ((1, 90), {"size": 4, "max_size": 8}, (1, 8)),
    ]
    nodes = [((np.zeros((*shape, 1), np.uint8),), attributes) for shape, attributes, _ in cases]
    for label, index, got in run_nodes(tmp_path, OP, nodes):
        assert got.shape == (*cases[index][2], 1), label


@pytest.mark.parametrize("name", ["nearest", "bicubic"])
def test_batches_shapes_from_a_run_and_empty_results(tmp_path, name):
    pictures = noise(np.random.default_rng(1), "uint8", 3, 25, 40, 3)
    cases = [
        ((pictures,), [12, 17], np.stack([pillow(each, (12, 17), name) for each in pictures])),
        ((pictures[0], np.int64([30, 9, 3])), None, pillow(pictures[0], (30, 9), name)),
        ((pictures[:0],), [12, 17], np.zeros((0, 12, 17, 3), np.uint8)),
        ((pictures[0],), [0, 17], np.zeros((0, 17, 3), np.uint8)),
    ]
    nodes = [(x, {"filter": name} | ({"size": size} if size else {})) for x, size, _ in cases]
    for _, index, got in run_nodes(tmp_path, OP, nodes):
        assert_same(got, cases[index][2])


def test_the_tuned_kernel_is_chosen(tmp_path):
    graph = write_nodes(tmp_path, OP, [((np.zeros((4, 4, 3), np.uint8),), {"size": 2})])[0]
    assert "image.resize" in gengine("inspect", graph, "--nodes").stdout


@pytest.mark.parametrize(
    ("shape", "attributes", "message"),
    [
        ((4, 4), {"size": 2}, "must be [height, width, channels], but is [4, 4]"),
        ((0, 4, 3), {"size": 2}, "the picture is [0, 4, 3], and has no pixels"),
        ((4, 4, 3), {}, "give either"),
        ((4, 4, 3), {"size": [1, 2, 3]}, "'size' must be [height, width], but has 3 values"),
        ((4, 4, 3), {"size": 0}, "the shorter side is 0"),
        ((1, 99, 3), {"size": 2**20}, "the longer side would be 103809024"),
        ((4, 4, 3), {"size": 8, "max_size": 7}, "'max_size' is 7"),
        ((4, 4, 3), {"size": [8, 8], "max_size": 9}, "'max_size' goes only with"),
    ],
)
def test_mistakes_are_named(tmp_path, shape, attributes, message):
    assert message in refusal(tmp_path, OP, (np.zeros(shape, np.uint8),), attributes)
