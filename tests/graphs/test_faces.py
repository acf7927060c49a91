"""graphs/faces.yaml with its real models, against the same steps in OpenCV and LiteRT."""

import json
import runpy
import shutil

import cv2
import numpy as np
import pytest
from harness import ROOT, assert_same, gengine, run_outputs
from PIL import Image

SCENES = runpy.run_path(ROOT / "bench/face_scenes.py")
scene = SCENES["scene"]
PORTRAIT = np.asarray(Image.open(SCENES["PORTRAIT"]))
BLOBS = np.random.default_rng(0).integers(60, 200, (9, 16, 3), np.uint8)
PICTURES = {
    "false detections": (cv2.resize(BLOBS, (1280, 720), interpolation=cv2.INTER_CUBIC), 0),
    "none": (scene(0), 0),
    "one": (scene(1), 1),
    "three": (scene(3), 3),
    "tall": (np.pad(PORTRAIT, ((300, 37), (0, 1), (0, 0))), 1),
    "at the edge": (PORTRAIT[110:, 165:], 1),
    "smaller than a crop": (cv2.resize(PORTRAIT, (77, 90), interpolation=cv2.INTER_AREA), 1),
    "one pixel": (PORTRAIT[:1, :1], 0),
}


@pytest.fixture(scope="module")
def graph(tmp_path_factory, mediapipe_models):
    folder = tmp_path_factory.mktemp("faces")
    for name in ("face_detection_short_range.tflite", "face_landmark.tflite"):
        shutil.copy(mediapipe_models / name, folder)
    return shutil.copyfile(ROOT / "graphs/faces.yaml", folder / "faces.yaml")


@pytest.fixture(scope="module")
def script(mediapipe_models):
    return runpy.run_path(ROOT / "bench/face_script.py")["FaceMesh"](mediapipe_models)


def run_on(folder, graph, picture, *flags):
    np.save(folder / "picture.npy", picture)
    return run_outputs(folder, graph, "-i", folder / "picture.npy", *flags)


def assert_near(landmarks, script, picture):
    """On bytes OpenCV rounds its crops, as MediaPipe does, which moves the landmarks a little."""
    for source, pixels in ((np.float32(picture), 0.01), (picture, 1)):
        want = script(source)
        assert (landmarks.dtype, landmarks.shape) == (np.float32, want.shape)
        assert np.linalg.norm(landmarks - want, axis=2).max(initial=0) <= pixels


def test_the_graph_fits_a_page():
    lines = (ROOT / "graphs/faces.yaml").read_text().splitlines()
    assert sum(not line.lstrip().startswith("#") for line in lines) <= 40
    assert max(map(len, lines)) <= 100


@pytest.mark.parametrize("name", PICTURES)
def test_the_landmarks_are_those_of_the_script(tmp_path, graph, script, name):
    picture, faces = np.ascontiguousarray(PICTURES[name][0]), PICTURES[name][1]
    landmarks, scores = run_on(tmp_path, graph, picture)
    assert landmarks.shape == (faces, 468, 3) and scores.shape == (faces,)
    assert scores.tolist() == sorted(scores, reverse=True)
    assert_near(landmarks, script, picture)


def test_a_jpeg_file_is_decoded_for_it(tmp_path, graph, script):
    landmarks, _ = run_outputs(tmp_path, graph, "-i", SCENES["PORTRAIT"])
    assert_near(landmarks, script, PORTRAIT)


def test_threads_and_conversion_change_no_bit(tmp_path, graph):
    gengine("convert", graph, "-o", tmp_path / "whole.yaml")
    want, _ = run_on(tmp_path, graph, scene(3), "--threads", 1)
    assert_same(run_on(tmp_path, graph, scene(3), "--threads", 3)[0], want)
    assert_same(run_on(tmp_path, tmp_path / "whole.yaml", scene(3))[0], want)


def test_faces_come_and_go_in_a_video(tmp_path, graph, script):
    counts, clip = [1, 0, 3, 2, 0, 1], tmp_path / "clip.y4m"
    planes = (cv2.cvtColor(scene(count), cv2.COLOR_RGB2YUV_I420).tobytes() for count in counts)
    clip.write_bytes(b"FRAME\n".join([b"YUV4MPEG2 W1280 H720 F30:1\n", *planes]))
    (tmp_path / "same.yaml").write_text("{gengine: 1, inputs: {x: uint8}, outputs: x}")
    gengine("run", tmp_path / "same.yaml", "--stream", clip, "--stream-out", tmp_path / "rgb.raw")
    frames = np.fromfile(tmp_path / "rgb.raw", np.uint8).reshape(-1, 720, 1280, 3)
    lines = gengine("run", graph, "--stream", clip).stdout.splitlines()
    for line, frame, count in zip(lines, frames, counts, strict=True):
        output = json.loads(line)["outputs"][0]
        assert output["shape"] == [count, 468, 3]
        assert_near(np.float32(output["values"]).reshape(output["shape"]), script, frame)
