"""detect.Suppress, against ONNX Runtime, OpenCV, and MediaPipe's algorithm in NumPy."""

import cv2
import numpy as np
import pytest
from harness import assert_same
from node_runs import complaint, node, run_nodes
from node_text import build, run_oracle
from numpy.testing import assert_allclose

OUTPUTS = ["kept", "kept_scores", "classes", "indices"]


def suppress(folder, boxes, scores, *flags, **attributes):
    nodes = [node("detect.Suppress", ["boxes", "scores"], OUTPUTS, **attributes)]
    return run_nodes(folder, nodes, *flags, boxes=np.float32(boxes), scores=np.float32(scores))


def scene(rows, classes, width=4, field=100):
    random = np.random.default_rng(rows)
    boxes = random.uniform(-field, field, (rows, width)).astype(np.float32)
    boxes[:, 2:4] = boxes[:, :2] + random.uniform(5, 80, (rows, 2))
    return boxes, random.random((rows, classes), np.float32) ** 4


def overlap(box, others):
    sides = np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(1)
    areas = (others[:, 2:4] - others[:, :2]).prod(1) + (box[2:4] - box[:2]).prod()
    return shared / (areas - shared)


def in_rounds(boxes, scores, weighted, per_class, multi_label, first_class, limit=0.3):
    """Each round takes the best that remains, and with it all that overlap it."""
    scores = np.where(np.arange(scores.shape[1]) < first_class, -1, scores)
    is_best = np.arange(scores.shape[1]) == scores.argmax(1)[:, None]
    pairs = np.argwhere((scores >= 0.5) & (is_best | bool(multi_label)))
    pairs = pairs[np.argsort(-scores[tuple(pairs.T)], kind="stable")]
    while len(pairs):
        (row, label), (rows, labels) = pairs[0], pairs.T
        near = (overlap(boxes[row], boxes[rows]) > limit) & ((labels == label) | (not per_class))
        mean = np.average(boxes[rows[near]], 0, np.float64(scores[rows, labels][near]))
        yield mean if weighted else boxes[row], scores[row, label], label, row
        pairs = pairs[~near]


@pytest.mark.parametrize("weighted", [0, 1])
@pytest.mark.parametrize("per_class", [0, 1])
@pytest.mark.parametrize("multi_label", [0, 1])
@pytest.mark.parametrize("first_class", [0, 1])
def test_each_kind_follows_mediapipe(tmp_path, weighted, per_class, multi_label, first_class):
    boxes, scores = scene(501, 7, width=10)
    scores = scores.round(2)  # for ties
    kind = {
        "weighted": weighted,
        "per_class": per_class,
        "multi_label": multi_label,
        "first_class": first_class,
    }
    want = [np.array(column) for column in zip(*in_rounds(boxes, scores, **kind), strict=True)]
    for limit in ({}, {"max_count": 5}):
        got = suppress(tmp_path, boxes[None], scores[None], **kind, **limit)
        count = limit.get("max_count")
        assert_allclose(got[0], want[0][:count], atol=1e-4 * weighted, rtol=0)
        for column, wanted in zip(got[1:], want[1:], strict=True):
            assert_same(column, wanted[:count])


@pytest.mark.parametrize("per_class", [0, 1])
@pytest.mark.parametrize("limit", [0.02, 0.3, 0.7])
def test_a_crowd_of_all_sizes_loses_no_overlap_between_cells(tmp_path, per_class, limit):
    boxes, scores = scene(900, 2, field=400)
    boxes[:, 2:] = boxes[:, :2] + (boxes[:, 2:] - boxes[:, :2]) ** 2 / 40
    kind = {"weighted": 1, "per_class": per_class, "multi_label": 1, "first_class": 0}
    want = list(in_rounds(boxes, scores**0.1, **kind, limit=limit))
    got = suppress(tmp_path, boxes, scores**0.1, **kind, max_overlap=limit)
    assert got[3].tolist() == [row for *_, row in want]
    assert_allclose(got[0], [box for box, *_ in want], atol=1e-3)


def test_half_a_million_boxes_that_only_touch_are_all_kept_in_order(tmp_path):
    corners = np.mgrid[:700, :700].reshape(2, -1).T
    boxes = np.hstack([corners, corners + 1])
    indices = suppress(tmp_path, boxes, np.ones(len(boxes)))[3]
    assert_same(indices, np.arange(len(boxes)))


def test_wild_boxes_in_a_crowd_change_nothing_for_the_rest(tmp_path):
    boxes, scores = scene(1500, 1, field=1000)
    wild = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 3e38, -3e38], (500, 4))
    want = suppress(tmp_path, boxes, scores, min_score=0)[3]
    got = suppress(tmp_path, [*boxes, *wild], [*scores, *scores[:500]], min_score=0)[3]
    assert_same(got[got < 1500], want)


@pytest.mark.parametrize("limit", [0, 0.45, 1])
@pytest.mark.parametrize("field", [100, 3000])
def test_plain_suppression_keeps_what_opencv_keeps(tmp_path, limit, field):
    boxes, scores = scene(3000, 1, field=field)
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    want = cv2.dnn.NMSBoxes(sized, scores[:, 0], 0.01, limit)
    attributes = {"min_score": 0.01, "max_overlap": limit}
    got = suppress(tmp_path, boxes, scores[:, 0], "--reference", **attributes)
    assert got[3].tolist() == want.tolist()


def test_classes_apart_keep_what_onnx_runtime_keeps(tmp_path):
    boxes, scores = scene(2000, 21)
    inputs = {"boxes": boxes[None], "scores": scores.T[None].copy()}
    text = "kept = NonMaxSuppression(boxes, scores, most, overlap, least); y = Cast<to = 1>(kept)"
    model = build(text, inputs, {"most": [2000], "overlap": [0.3], "least": [0.5]}, 21, False)
    want = run_oracle(model, inputs)[0][:, 1:].tolist()
    _, _, classes, indices = suppress(tmp_path, boxes, scores, per_class=1, multi_label=1)
    assert sorted(np.transpose([classes, indices]).tolist()) == sorted(want)


@pytest.mark.parametrize(
    ("rows", "attributes"), [(0, {}), (9, {"min_score": 2}), (9, {"max_count": 0})]
)
def test_nothing_may_remain(tmp_path, rows, attributes):
    got = suppress(tmp_path, *scene(rows, 3, 6), weighted=1, per_class=1, **attributes)
    assert [array.shape for array in got] == [(0, 6), (0,), (0,), (0,)]


def test_what_is_no_box_or_no_score_is_dropped(tmp_path):
    good, point = [0, 0, 4, 4], [9, 9, 9, 9]
    bad = [[np.nan, 0, 4, 4], [0, 0, np.inf, 4], [4, 4, 0, 0], [-3e38, -3e38, 3e38, 3e38]]
    scores = [0.9] * 4 + [np.nan, 0.8, 0.5]
    kept, _, _, indices = suppress(tmp_path, [*bad, good, point, good], scores, weighted=1)
    assert (kept.tolist(), indices.tolist()) == ([point, good], [5, 6])


def test_logits_are_ordered_and_weigh_only_above_zero(tmp_path):
    boxes = [[0, 0, 4, 4], [0, 0, 4, 5], [9, 9, 12, 12], [20, 20, 22, 22], [30, 30, 32, 32]]
    got = suppress(tmp_path, boxes, [-1, 2, -3, -0.0, 0], min_score=-5, weighted=1)
    assert got[3].tolist() == [1, 3, 4, 2] and got[0][0].tolist() == boxes[1]


def test_a_long_suppression_can_time_out(tmp_path):
    corners = np.mgrid[:700, :700].reshape(2, -1).T
    inputs = {"a": np.float32(np.hstack([corners, corners + 1])), "b": np.ones(490000, np.float32)}
    nodes = [node("detect.Suppress", ["a", "b"], "y", max_overlap=0, weighted=1)]
    assert "time" in complaint(tmp_path, nodes, "--timeout", 0.1, **inputs)


@pytest.mark.parametrize(
    ("shapes", "attributes", "message"),
    [
        ([(5, 3), (5,)], {}, "the boxes must be [n, 4 or more]"),
        ([(2, 5, 4), (2, 5)], {}, "the boxes must be [n, 4 or more]"),
        ([(5, 4), (4,)], {}, "need a score each"),
        ([(1, 5, 4), (1, 3, 5)], {}, "need a score each"),
        ([(5, 4), (5, 0)], {}, "'first_class' is 0"),
        ([(5, 4), (5, 2)], {"first_class": 2}, "'first_class' is 2"),
        ([(5, 4), (5,)], {"max_overlap": 30}, "from 0 to 1"),
        ([(5, 4), (5,)], {"max_count": -1}, "leave it out"),
    ],
)
def test_a_mistake_is_named(tmp_path, shapes, attributes, message):
    a, b = (np.zeros(shape, np.float32) for shape in shapes)
    nodes = [node("detect.Suppress", ["a", "b"], "y", **attributes)]
    assert message in complaint(tmp_path, nodes, a=a, b=b)
