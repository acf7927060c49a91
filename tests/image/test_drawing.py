"""The drawing ops against Pillow and OpenCV, and against their definitions in NumPy."""

import cv2
import numpy as np
import pytest
from harness import MODES, assert_same, gengine, run_outputs
from node_runs import node, write_nodes
from picture_files import pixels
from PIL import Image, ImageDraw

RED, GREEN, BLUE = [255, 0, 0], [0, 255, 0], [0, 0, 255]
PICTURE = pixels(48, 64)
BLACK = np.zeros_like(PICTURE)


def arguments(folder, op, operands, styles):
    names = ["picture", "shapes", "classes"][: len(operands)]
    arrays = [np.float32(x) if isinstance(x, list) else x for x in operands]
    nodes = [node(f"image.Draw{op}", names, f"y{i}", **style) for i, style in enumerate(styles)]
    return write_nodes(folder, nodes, dict(zip(names, arrays, strict=True)))


def draw_each(folder, op, operands, styles, *flags):
    return run_outputs(folder, *arguments(folder, op, operands, styles), *flags)


def draw(folder, op, *operands, **style):
    return draw_each(folder, op, operands, [style])[0]


def scattered(*shape):
    """Coordinates inside the picture and up to 20 pixels beyond it."""
    return np.random.default_rng(1).uniform(-20, 80, shape).astype("float32")


def painted(where, color=GREEN, picture=PICTURE):
    return np.where(where[..., None], np.uint8(color), picture)


def test_boxes_are_pillows_rectangles(tmp_path):
    corners = scattered(12, 2)
    sizes = np.random.default_rng(2).uniform(11, 30, (12, 2)).astype("float32")
    boxes = np.hstack([corners, corners + sizes])
    classes = np.arange(12) % 5
    palette = [RED, GREEN, BLUE]
    styles = [{"thickness": 1}, {}, {"thickness": 5}, {"fill": 1}]
    colored = [{**style, "color": RED + GREEN + BLUE} for style in styles]
    results = draw_each(tmp_path, "Boxes", [PICTURE, boxes, classes], colored)
    for got, style in zip(results, styles, strict=True):
        want = Image.fromarray(PICTURE)
        for box, number in zip(np.rint(boxes) - [0, 0, 1, 1], classes, strict=True):
            color = tuple(palette[number % 3])
            inside = color if "fill" in style else None
            ImageDraw.Draw(want).rectangle(box.tolist(), inside, color, style.get("thickness", 2))
        assert_same(got, np.array(want))


def test_a_box_may_be_reversed_tiny_or_endless(tmp_path):
    boxes = [[10, 8, 4, 2, 99], [20.2, 20.2, 20.3, 20.3, 99], [-np.inf, 30, np.inf, 1e30, 99]]
    want = np.zeros((48, 64), bool)
    want[2:8, 4:10] = want[20, 20] = want[30:34] = True
    assert_same(draw(tmp_path, "Boxes", PICTURE, boxes, thickness=4), painted(want))


def test_points_are_opencvs_circles(tmp_path):
    points = scattered(2, 15, 3)
    radii = [0, 1, 2, 3, 7, 12]
    results = draw_each(tmp_path, "Points", [PICTURE, points], [{"radius": r} for r in radii])
    for got, radius in zip(results, radii, strict=True):
        want = PICTURE.copy()
        for x, y, _ in np.floor(points).reshape(-1, 3).astype(int).tolist():
            cv2.circle(want, (x, y), radius, GREEN, cv2.FILLED)
        assert_same(got, want)


def distances(a, b):
    """From each pixel's centre to a segment."""
    centres = np.dstack(np.meshgrid(np.arange(64), np.arange(48))) + 0.5
    a, step = np.float64(a), np.float64(b) - np.float64(a)
    along = np.clip((centres - a) @ step / max(step @ step, 1e-300), 0, 1)
    return np.linalg.norm(centres - a - along[..., None] * step, axis=2)


def test_a_line_covers_the_centres_within_half_its_thickness(tmp_path):
    points = scattered(3, 6, 2)
    points[0, 1, 0], points[0, 3, 1] = points[0, 0, 0], points[0, 2, 1]  # upright and level
    points[1, :2] = [30.3, 20.4]  # of no length
    pairs = [(0, 1), (2, 3), (5, 4)]
    styles = [{"thickness": t, "pairs": np.ravel(pairs).tolist()} for t in (1, 2, 3.5, 9)]
    styles.append({"thickness": 2})
    results = draw_each(tmp_path, "Lines", [PICTURE, points], styles)
    for got, style in zip(results, styles, strict=True):
        lines = pairs if "pairs" in style else [(i, i + 1) for i in range(5)]
        nearest = np.min([distances(p[a], p[b]) for p in points for a, b in lines], axis=0)
        assert_same(got, painted(nearest < style["thickness"] / 2))


def test_lines_are_within_a_pixel_of_opencvs(tmp_path):
    ends = np.random.default_rng(3).integers(6, 42, (6, 2, 2))
    got = draw(tmp_path, "Lines", BLACK, np.float32(ends + 0.5), thickness=4)
    want = BLACK.copy()
    for a, b in ends.tolist():
        cv2.line(want, a, b, GREEN, 4)
    neighbours = np.ones((3, 3), "uint8")
    assert want.any()
    assert np.all(got <= cv2.dilate(want, neighbours))
    assert np.all(want <= cv2.dilate(got, neighbours))


@pytest.mark.parametrize("thickness", [1, 2, 3])
@pytest.mark.parametrize("at", [10, 10.5])
def test_a_straight_line_is_exactly_as_thick_as_asked(tmp_path, at, thickness):
    lines = [[[-1e30, at], [40, at]], [[at, 20], [at, 3e38]]]
    got = draw(tmp_path, "Lines", BLACK, lines, thickness=thickness)[..., 1] > 0
    assert (got[:, 30].sum(), got[40].sum()) == (thickness, thickness)


@pytest.mark.parametrize(("op", "shape"), [("Boxes", [4]), ("Points", [2]), ("Lines", [2, 2])])
def test_no_shapes_and_wild_coordinates(tmp_path, op, shape):
    assert_same(draw(tmp_path, op, PICTURE, np.zeros((0, *shape), "float32")), PICTURE)
    size = np.prod(shape)
    with_nan = np.where(np.eye(size), np.nan, 9).reshape(-1, *shape).astype("float32")
    assert_same(draw(tmp_path, op, PICTURE, with_nan), PICTURE)
    far = [np.inf, -np.inf, 3e38, -3e38, 1e19, -3e9]
    wild = np.random.default_rng(4).choice(np.float32(far), (300, *shape))
    wild[..., 1::2] = np.abs(wild[..., 1::2])  # all below the picture
    assert_same(draw(tmp_path, op, PICTURE, wild), PICTURE)


def test_colours_go_by_class_or_by_row(tmp_path):
    points = np.float32([[[2 * row + column, 0] for column in (0, 1)] for row in range(3)])

    def colors(*classes, **style):
        return draw(tmp_path, "Points", BLACK, points, *classes, radius=0, **style)[0, :6].tolist()

    assert colors() == [GREEN] * 6
    assert colors(color=RED + BLUE) == [RED, RED, BLUE, BLUE, RED, RED]
    assert colors(np.uint8(3), color=RED + BLUE) == [BLUE] * 6
    hiding = np.float32([[1, -1], [np.nan, 0], [np.inf, 3]])
    none = [0, 0, 0]
    assert colors(hiding, color=RED + BLUE) == [BLUE, none, none, RED, none, BLUE]
    by_class = colors(np.int64([0, 1, 2**63 - 1]))
    assert by_class[:2] == [GREEN, GREEN]
    assert len(set(map(tuple, by_class))) == 3


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_a_colour_takes_the_pictures_channels(tmp_path, mode):
    picture = np.array(Image.new(mode, (3, 2)))
    want = np.array(Image.new("RGB", (3, 2), (10, 200, 90)).convert(mode))
    for batch in (False, True) if mode != "L" else (False,):
        given = picture[None] if batch else picture
        got = draw(tmp_path, "Boxes", given, [0, 0, 3, 2], color=[10, 200, 90])
        assert_same(got, want.reshape(given.shape))


def pasted(picture, color, alpha):
    image = Image.fromarray(picture)
    image.paste(tuple(color), mask=Image.fromarray(np.uint8(alpha)))
    return np.array(image)


def test_probabilities_blend_as_pillow_pastes(tmp_path):
    alphas = pixels(2, 48, 64)
    masks = np.float32(alphas / 255)
    masks[0, 0, :4], alphas[0, 0, :4] = [np.nan, -1, 7, np.inf], [0, 0, 255, 255]
    want = pasted(pasted(PICTURE, RED, alphas[0]), BLUE, alphas[1])
    for form in (masks, masks[:, None], masks[..., None]):
        assert_same(draw(tmp_path, "Masks", PICTURE, form, opacity=1, color=RED + BLUE), want)
    assert_same(draw(tmp_path, "Masks", PICTURE, masks[:0]), PICTURE)
    assert_same(draw(tmp_path, "Masks", PICTURE, masks[:, :0]), PICTURE)


@pytest.mark.parametrize("size", [(7, 11), (100, 90)])
def test_masks_are_stretched_as_opencv_resizes(tmp_path, size):
    mask = np.random.default_rng(5).random(size, "float32")
    got = draw(tmp_path, "Masks", BLACK, mask, opacity=1)[..., 1]
    np.testing.assert_allclose(got, 255 * cv2.resize(mask, (64, 48)), rtol=0, atol=0.501)
    numbers = np.int32(4 * mask) - 1
    centres = [
        (2 * np.arange(to) + 1) * n // (2 * to) for to, n in zip((48, 64), size, strict=True)
    ]
    stretched = numbers[np.ix_(*centres)]
    want = pasted(pasted(PICTURE, RED, 128 * (stretched == 1)), BLUE, 128 * (stretched == 2))
    assert_same(draw(tmp_path, "Masks", PICTURE, numbers, color=GREEN + RED + BLUE), want)


def test_masks_of_instances_take_their_classes(tmp_path):
    masks = pixels(3, 48, 64) > 128
    want = painted(masks[2], RED, painted(masks[0], BLUE))
    for form in (masks, np.uint8(255 * masks)):
        got = draw(tmp_path, "Masks", PICTURE, form, [1, -1, 0], opacity=1, color=RED + BLUE)
        assert_same(got, want)


def test_threads_and_modes_give_the_same_bits(tmp_path):
    operands = [pixels(300, 200), np.random.default_rng(6).random((3, 20, 30), "float32")]
    flags = [("--threads", 1), ("--threads", 3), *MODES]
    first, *others = (draw_each(tmp_path, "Masks", operands, [{}], *f)[0] for f in flags)
    assert (first != operands[0]).any()
    for other in others:
        assert_same(other, first)


def test_drawing_leaves_a_picture_that_others_read(tmp_path):
    (tmp_path / "chain.yaml").write_text("""
        gengine: 1
        inputs: {x: {type: uint8, shape: [2, 2, 1]}, at: {type: float32, shape: [2]}}
        nodes:
          - {op: image.DrawPoints, in: [x, at], radius: 0, color: [1, 1, 1], out: a}
          - {op: image.DrawPoints, in: [a, at], radius: 1, color: [2, 2, 2], out: b}
          - {op: image.DrawPoints, in: [b, at], radius: 0, color: [4, 4, 4], out: c}
          - {op: Add, in: [a, c], out: sum}
        outputs: [sum]""")
    inputs = ("-i", "[[[0], [0]], [[0], [0]]]", "-i", "[0, 0]")
    assert run_outputs(tmp_path, tmp_path / "chain.yaml", *inputs)[0].ravel().tolist() == [
        5,
        2,
        2,
        0,
    ]


@pytest.mark.parametrize("op", ["Boxes", "Points", "Lines", "Masks"])
def test_a_long_drawing_can_be_cancelled(tmp_path, op):
    shapes = np.tile(np.float32([[0, 0, 2000, 2000], [9, 9, 2000, 2000]]), (200000, 1, 1))
    style = {"Boxes": {"fill": 1}, "Points": {"radius": 5000}, "Lines": {"thickness": 5000}}
    words = arguments(tmp_path, op, [np.zeros((2000, 2000), "uint8"), shapes], [style.get(op, {})])
    assert "time" in gengine("run", *words, "--timeout", 0.05, status=1).stderr


@pytest.mark.parametrize(
    ("op", "operands", "style", "message"),
    [
        ("Boxes", [PICTURE, [[1, 2, 3]]], {}, "boxes are [..., 4 or more]"),
        ("Boxes", [PICTURE.T, [1, 2, 3, 4]], {}, "1 to 4 channels], not [3, 64, 48]"),
        ("Boxes", [PICTURE, [1, 2, 3, 4]], {"thickness": 0}, "'thickness' is 0"),
        ("Points", [PICTURE, [[1, 2]] * 3, [0, 1]], {}, "2 classes for shapes of [3, 2]"),
        ("Points", [PICTURE, [1, 2]], {"color": [1, 2]}, "'color' has 2 values"),
        ("Points", [PICTURE, [1, 2]], {"color": [1, 2, 256]}, "outside 0 to 255"),
        ("Points", [PICTURE, [1, 2]], {"radius": 2**40}, "must be from 0 to"),
        ("Lines", [PICTURE, [1, 2]], {}, "points are [..., count, 2 or more]"),
        ("Lines", [PICTURE, [[1, 2]] * 3], {"pairs": [0, 3]}, "3, which is no point of [3, 2]"),
        ("Lines", [PICTURE, [[1, 2]] * 3], {"pairs": [0, 1, 2]}, "two for each line"),
        ("Masks", [PICTURE, np.zeros((1, 4, 4, 21), "float32")], {}, "ArgMax"),
        ("Masks", [PICTURE, [[1]]], {"opacity": 2}, "'opacity' is 2"),
    ],
)
def test_mistakes_are_named(tmp_path, op, operands, style, message):
    assert message in gengine("run", *arguments(tmp_path, op, operands, [style]), status=1).stderr
