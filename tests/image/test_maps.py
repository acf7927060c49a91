"""Maps for image.Warp and the way back, against OpenCV and MediaPipe's formulas."""

import cv2
import numpy as np
import pytest
from node_runs import complaint, node, run_nodes
from numpy.testing import assert_allclose, assert_array_equal

SIZE = [48, 64]


def floats(values):
    return np.asarray(values, np.float32)


def turned(points, angle):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def mediapipe_map(centre, sides, angle, fit="contain", scale=(1, 1), shift=(0, 0), size=SIZE):
    """Its transformation of a rectangle, and then the corners as it gives them to OpenCV."""
    centre = centre + turned(sides * shift, angle)
    if fit != "stretch":
        sides = np.array(size[::-1]) * {"contain": max, "cover": min}[fit](sides / size[::-1])
    corners = cv2.boxPoints((tuple(centre), tuple(sides * scale), np.degrees(angle)))
    return cv2.getAffineTransform(floats([[0, size[0]], [0, 0], [size[1], 0]]), corners[:3])


def mediapipe_angle(start, end, target):
    return target - np.arctan2(-(end[1] - start[1]), end[0] - start[0])


@pytest.mark.parametrize("shape", [(96, 128), (130, 71), (20, 30)])
def test_stretching_samples_where_opencv_resizes(tmp_path, shape):
    picture = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    nodes = [
        node("image.PictureMap", "picture", "map", size=SIZE, fit="stretch"),
        node("image.Warp", ["picture", "map"], "small", size=SIZE, border="replicate"),
    ]
    _, small = run_nodes(tmp_path, nodes, picture=picture)
    assert_allclose(small[0], cv2.resize(floats(picture), SIZE[::-1]), atol=0.02)


@pytest.mark.parametrize(
    ("attributes", "seen"),
    [
        ({}, [0, -70, 320, 170]),
        ({"align": "corner"}, [0, 0, 320, 240]),
        ({"fit": "cover"}, [280 / 3, 0, 680 / 3, 100]),
        ({"fit": "stretch"}, [0, 0, 320, 100]),
    ],
)
@pytest.mark.parametrize("half_pixel", [0, 1])
def test_the_edges_of_a_crop_go_back_to_what_it_shows(tmp_path, attributes, seen, half_pixel):
    common = {"half_pixel": half_pixel}
    nodes = [
        node("image.PictureMap", "picture", "map", size=SIZE, **attributes, **common),
        node("image.ProjectBoxes", ["whole", "map"], "a", **common),
        node("image.ProjectBoxes", ["unit", "map"], "b", size=SIZE, **common),
    ]
    picture, whole = np.zeros((100, 320, 3), np.uint8), floats([[0, 0, 64, 48]])
    _, a, b = run_nodes(tmp_path, nodes, picture=picture, whole=whole, unit=floats([[0, 0, 1, 1]]))
    assert_allclose([a[0], b[0]], [seen, seen], atol=1e-4)


def test_a_point_in_a_crop_goes_back_to_where_it_was_sampled(tmp_path):
    """Each pixel holds the coordinates of its own centre."""
    picture = floats(np.mgrid[:200, :200][::-1].transpose(1, 2, 0) + 0.5)
    centres = floats(np.mgrid[:48, :64][::-1].transpose(1, 2, 0)[None] + 0.5)
    nodes = [
        node("image.BoxMaps", ["boxes", "angles"], "maps", size=SIZE, scale=1.7),
        node("image.Warp", ["picture", "maps"], "crops", size=SIZE),
        node("image.ProjectPoints", ["centres", "maps"], "points"),
    ]
    inputs = {"boxes": floats([[70, 80, 140, 120]]), "angles": floats([0.7])}
    _, crops, points = run_nodes(tmp_path, nodes, picture=picture, centres=centres, **inputs)
    assert_allclose(points, crops, atol=1e-3)


@pytest.mark.parametrize("fit", ["contain", "cover", "stretch"])
def test_boxes_are_turned_shifted_squared_and_enlarged_as_in_mediapipe(tmp_path, fit):
    boxes = floats(np.random.default_rng(1).uniform(0, 100, (9, 10)))
    boxes[:, 2:4] += boxes[:, :2] + 5
    shape = {"fit": fit, "scale": (2.6, 1.5), "shift": (0.2, -0.5)}
    turn = {"from": 0, "to": 2, "angle": np.pi / 2}
    nodes = [node("image.BoxMaps", "boxes", "maps", size=SIZE, half_pixel=0, **shape, **turn)]
    (maps,) = run_nodes(tmp_path, nodes, boxes=boxes)
    for got, (low, high, start, _, end) in zip(maps, boxes.reshape(9, 5, 2), strict=True):
        angle = mediapipe_angle(start, end, np.pi / 2)
        assert_allclose(got, mediapipe_map((low + high) / 2, high - low, angle, **shape), atol=2e-4)


@pytest.mark.parametrize("bounds", ["turned", "upright"])
def test_points_are_enclosed_as_mediapipe_tracks_hands_and_faces(tmp_path, bounds):
    points = floats(np.random.default_rng(2).uniform(0, 100, (5, 21, 3)))
    palm, shape = [0, 1, 2, 3, 5, 6, 9, 10], {"scale": (2, 2), "shift": (0, -0.1)}
    turn = {"from": 0, "to": [5, 9, 9, 13], "angle": np.pi / 2, "bounds": bounds, "points": palm}
    nodes = [node("image.PointMaps", "points", "maps", size=SIZE, half_pixel=0, **shape, **turn)]
    (maps,) = run_nodes(tmp_path, nodes, points=points)
    for got, hand in zip(maps, points[..., :2], strict=True):
        angle = mediapipe_angle(hand[0], ((hand[5] + hand[13]) / 2 + hand[9]) / 2, np.pi / 2)
        frame = angle if bounds == "turned" else 0
        level = turned(hand[palm], -frame)
        centre = turned((level.min(0) + level.max(0)) / 2, frame)
        assert_allclose(got, mediapipe_map(centre, np.ptp(level, 0), angle, **shape), atol=2e-4)


def test_points_go_back_with_z_scaled_as_x_and_other_columns_kept(tmp_path):
    random = np.random.default_rng(3)
    points, maps = floats(random.normal(0, 9, (3, 7, 5))), floats(random.normal(0, 2, (3, 2, 3)))
    nodes = [
        node("image.ProjectPoints", ["points", "maps"], "a", half_pixel=0, z_scale=2.5),
        node("image.ProjectPoints", ["points", "one"], "b", half_pixel=0, has_z=0, order="yx"),
    ]
    a, b = run_nodes(tmp_path, nodes, points=points, maps=maps, one=maps[0])
    for got, rows, matrix in zip(a, points, maps, strict=True):
        assert_allclose(got[:, :2], cv2.transform(rows[:, None, :2], matrix)[:, 0], atol=1e-4)
        assert_allclose(got[:, 2], rows[:, 2] * 2.5 * np.hypot(*matrix[:, 0]), rtol=1e-6)
    assert_array_equal(a[..., 3:], points[..., 3:])
    assert_allclose(b[..., :2], cv2.transform(points[..., 1::-1].copy(), maps[0]), atol=1e-4)
    assert_array_equal(b[..., 2:], points[..., 2:])


def test_a_turned_box_goes_back_as_the_bounds_of_its_corners(tmp_path):
    random = np.random.default_rng(4)
    boxes, maps = floats(random.random((4, 8))), floats(random.normal(0, 2, (4, 2, 3)))
    attributes = {"half_pixel": 0, "order": "yx", "size": SIZE}
    nodes = [node("image.ProjectBoxes", ["boxes", "maps"], "back", **attributes)]
    (back,) = run_nodes(tmp_path, nodes, boxes=boxes, maps=maps)
    for got, box, matrix in zip(back, boxes.reshape(4, 4, 2) * SIZE, maps, strict=True):
        (top, left), (bottom, right) = box[:2]
        points = [[left, top], [right, top], [left, bottom], [right, bottom], *box[2:, ::-1]]
        moved = cv2.transform(np.array([points]), matrix)[0]
        want = [moved[:4].min(0), moved[:4].max(0), *moved[4:]]
        assert_allclose(got, np.ravel(want), atol=1e-4)


@pytest.mark.parametrize("rows", [0, 200])
def test_no_rows_and_wild_coordinates_harm_no_other_row(tmp_path, rows):
    wild = [np.nan, np.inf, -np.inf, 3e38, -3e38, 0, 1]
    boxes = floats(np.random.default_rng(5).choice(wild, (rows, 8)))
    boxes[:1] = [0, 0, 64, 48, 1, 1, 2, 1]
    turn = {"size": SIZE, "from": 0, "to": 1}
    nodes = [
        node("image.BoxMaps", "boxes", "maps", **turn),
        node("image.PointMaps", "points", "others", size=SIZE),
        node("image.ProjectBoxes", ["boxes", "maps"], "back"),
        node("image.ProjectPoints", ["points", "others"], "points_back"),
    ]
    points = boxes.reshape(rows, 4, 2)
    maps, others, back, points_back = run_nodes(tmp_path, nodes, boxes=boxes, points=points)
    assert maps.shape == others.shape == (rows, 2, 3)
    assert_array_equal(back[:1], boxes[:1])
    assert_array_equal(points_back[:1], points[:1])


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("PictureMap", [(4, 4)], {}, "must be [height, width, channels]"),
        ("PictureMap", [(4, 4, 3)], {"size": [0, 4]}, "'size' must be [height, width]"),
        ("BoxMaps", [(2, 5)], {}, "4 + 2 * keypoints"),
        ("BoxMaps", [(2, 4), (3,)], {}, "one angle each"),
        ("BoxMaps", [(2, 6)], {"from": 0, "to": 1}, "'to' has 1, but a row has 1 point"),
        ("BoxMaps", [(2, 6)], {"from": 0}, "go together"),
        ("BoxMaps", [(2, 4)], {"scale": []}, "'scale' must be"),
        ("BoxMaps", [(2, 4)], {"shift": 1}, "'shift' must be"),
        ("PointMaps", [(2, 0, 2)], {}, "the points must be"),
        ("PointMaps", [(2, 3, 2)], {"points": -1}, "count from 0"),
        ("ProjectPoints", [(2, 1), (2, 3)], {}, "the points must be"),
        ("ProjectPoints", [(3, 2), (2, 2, 3)], {}, "one for each row"),
        ("ProjectPoints", [(3, 2), (0, 2, 3)], {}, "one for each row"),
        ("ProjectBoxes", [(2, 4), (3, 2)], {}, "the maps must be"),
        ("ProjectBoxes", [(2, 7), (2, 3)], {}, "the boxes must be"),
    ],
)
def test_a_mistake_is_named(tmp_path, op, shapes, attributes, message):
    inputs = {f"x{i}": np.zeros(shape, np.float32) for i, shape in enumerate(shapes)}
    nodes = [node(f"image.{op}", list(inputs), "y", **{"size": SIZE, **attributes})]
    assert message in complaint(tmp_path, nodes, **inputs)
