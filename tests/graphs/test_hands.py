"""graphs/hands.yaml with MediaPipe's models, on hands that the tests draw."""

import json
import shutil

import numpy as np
import pytest
from harness import ROOT, assert_same, gengine, run_outputs
from PIL import Image
from piping import lines

HEIGHT, WIDTH = 240, 400
# A left hand's palm: the wrist, and then four joints for each finger from the thumb on.
JOINTS = np.reshape(
    [
        *(0, 80),
        *(-30, 62, -52, 36, -68, 12, -84, -6),
        *(-30, -12, -38, -50, -42, -74, -45, -96),
        *(-6, -18, -7, -62, -8, -88, -8, -112),
        *(16, -13, 22, -54, 26, -78, 29, -100),
        *(35, -1, 48, -30, 56, -48, 62, -66),
    ],
    (21, 2),
)
SCALE = 0.7


def hand(x, y, angle, is_right=False):
    cos, sin = np.cos(angle), np.sin(angle)
    return SCALE * JOINTS * [-1 if is_right else 1, 1] @ [[cos, sin], [-sin, cos]] + [x, y]


def draw(*hands):
    """Each bone is a capsule, shaded towards its edge."""
    pixels = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), -1) + 0.5
    relief = np.zeros((HEIGHT, WIDTH))
    for joints in hands:
        bones = [(joints[0], 2 * joints[0] - joints[9], 27), (joints[0], joints[1], 24)]
        bones += [(joints[0], joints[k], 17) for k in (2, 5, 9, 13, 17)]
        bones += [(joints[k], joints[k + 1], 11 - (k - 1) % 4) for k in range(2, 20) if k % 4]
        for start, end, radius in bones:
            along = np.clip((pixels - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
            squares = np.sum((pixels - start - along[..., None] * (end - start)) ** 2, -1)
            relief = np.maximum(relief, radius**2 - squares / SCALE**2)
    light = 0.6 + 0.4 * np.minimum(np.sqrt(relief[..., None]) / 12, 1)
    return np.uint8(np.where(relief[..., None] > 0, light * [232, 180, 152], [60, 80, 100]))


@pytest.fixture
def graph(tmp_path, mediapipe_models):
    for name in ("palm_detection_full.tflite", "hand_landmark_full.tflite"):
        shutil.copyfile(mediapipe_models / name, tmp_path / name)
    return shutil.copyfile(ROOT / "graphs/hands.yaml", tmp_path / "hands.yaml")


def run_picture(graph, hands, *flags):
    Image.fromarray(draw(*hands)).save(graph.with_name("picture.png"))
    return run_outputs(graph.parent, graph, "-i", graph.with_name("picture.png"), *flags)


def write_y4m(clip, scenes):
    with clip.open("wb") as file:
        file.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F30:1 C444 XCOLORRANGE=FULL\n".encode())
        for hands in scenes:
            planes = Image.fromarray(draw(*hands)).convert("YCbCr").split()
            file.write(b"FRAME\n" + b"".join(plane.tobytes() for plane in planes))


def run_clip(graph, clip, *flags):
    """Each frame's landmarks, and the numbers of the frames in which the detector ran."""
    trace = graph.with_name("trace.json")
    frames = lines(gengine("run", graph, "--stream", clip, "--trace", trace, *flags).stdout)
    outputs = [frame["outputs"][0] for frame in frames]
    events = json.loads(trace.read_text())["traceEvents"]
    searched = {event["args"]["frame"] for event in events if event["name"] == "detect.Decode"}
    return [np.reshape(y["values"], y["shape"]) for y in outputs], sorted(searched)


def assert_found(landmarks, hands):
    """On average, a point lies within half a finger's width of the joint that was drawn."""
    assert landmarks.shape == (len(hands), 21, 3)
    for points, joints in zip(landmarks, hands, strict=True):
        assert np.linalg.norm(points[:, :2] - joints, axis=1).mean() < 10 * SCALE


LEFT, RIGHT = hand(100, 120, -0.3), hand(300, 115, 0.2, is_right=True)


def test_a_picture_gives_each_hand_and_its_side(graph):
    landmarks, scores, handedness = run_picture(graph, [LEFT, RIGHT])
    order = np.argsort(landmarks[:, 0, 0])
    assert landmarks.dtype == np.float32
    assert_found(landmarks[order], [LEFT, RIGHT])
    assert (scores > 0.9).tolist() == [True, True]
    assert (handedness[order] > 0.5).tolist() == [False, True]
    assert_same(run_picture(graph, [LEFT, RIGHT], "-i", "max_hands=1")[0], landmarks[:1])


def test_a_picture_without_hands_gives_no_rows(graph):
    assert [y.shape for y in run_picture(graph, [])] == [(0, 21, 3), (0,), (0,)]


MOVING = [[hand(120 + 12 * i, 120, 0.15 * i)] for i in range(4)]
CLIP = [*MOVING, [], [], [RIGHT], [RIGHT]]
# The tips of the thumb and the middle finger in the frames of CLIP that have a hand, as given by
# mediapipe.solutions.hands.Hands(max_num_hands=1) of MediaPipe 0.10.21.
MEDIAPIPE_TIPS = [
    [[60.36, 119.45, -71.31], [114.01, 40.35, -58.78]],
    [[73.60, 105.85, -51.48], [139.10, 41.64, -49.46]],
    [[86.48, 97.34, -61.22], [161.79, 42.74, -56.02]],
    [[102.42, 89.85, -59.86], [185.31, 46.86, -53.76]],
    [[358.37, 122.89, -61.33], [320.33, 39.06, -49.56]],
    [[358.47, 123.21, -58.15], [321.05, 39.71, -43.00]],
]


def test_a_hand_is_found_tracked_lost_and_found_again(graph):
    clip, shape = graph.with_name("clip.raw"), ("--shape", f"picture={HEIGHT}x{WIDTH}x3")
    np.stack([draw(*hands) for hands in CLIP]).tofile(clip)
    frames, searched = run_clip(graph, clip, *shape, "--threads", 3)
    assert searched == [0, 5, 6]
    for landmarks, hands in zip(frames, CLIP, strict=True):
        assert_found(landmarks, hands)
    # MediaPipe rounds its crops to 8 bits, which moves a depth more than a position.
    tips, wanted = np.concatenate(frames)[:, [4, 12]], np.array(MEDIAPIPE_TIPS)
    np.testing.assert_allclose(tips[..., :2], wanted[..., :2], rtol=0, atol=0.5)
    np.testing.assert_allclose(tips[..., 2], wanted[..., 2], rtol=0.05)
    for got, want in zip(run_clip(graph, clip, *shape, "--threads", 1)[0], frames, strict=True):
        assert_same(got, want)


def test_min_hands_looks_for_a_second_hand_and_keeps_the_first(graph):
    clip, scenes = graph.with_name("clip.y4m"), [[LEFT], [LEFT], [LEFT, RIGHT], [LEFT, RIGHT]]
    write_y4m(clip, scenes)
    frames, searched = run_clip(graph, clip, "-i", "min_hands=2")
    assert searched == [0, 1, 2]
    for landmarks, hands in zip(frames, scenes, strict=True):
        assert_found(landmarks, hands)
