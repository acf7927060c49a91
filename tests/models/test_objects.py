"""graphs/objects.yaml on a stand-in for its model, against OpenCV, LiteRT and Pillow."""

import json
import shutil

import cv2
import numpy as np
import pytest
import tflite_builder as build
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from harness import MODES, ROOT, assert_same, gengine, run_outputs
from picture_files import pixels
from PIL import Image, ImageDraw

# Stretching this to 300 x 300 takes whole pixels, so no rounding tells the two sides apart.
PICTURE = pixels(300, 900)


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Its model has the real one's ports, and reads offsets and scores from a grid of pixels."""
    model = build.Model()
    square = model.add(build.given(np.zeros((1, 300, 300, 3), np.uint8), 1 / 128, 128))
    real = model.op("DEQUANTIZE", [square])
    steps = [[0, 7, 7, 0], [1, 300, 300, 3], [1, 75, 75, 1]]
    grid = model.op("STRIDED_SLICE", [real, *steps], build.options("StridedSlice"))
    rows = model.op("RESHAPE", [grid, [1, 12, 4]])
    anchors = np.float32(np.random.default_rng(0).uniform(0.1, 0.8, (12, 4)))
    settings = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 3}
    settings |= {"nms_score_threshold": 0.01, "nms_iou_threshold": 0.6}
    settings |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    outputs, custom = [build.result()] * 4, flexbuffers.Dumps(settings)
    found = model.op("TFLite_Detection_PostProcess", [rows, rows, anchors], None, outputs, custom)
    folder = tmp_path_factory.mktemp("objects")
    (folder / "ssd_mobilenet_v1.tflite").write_bytes(model.returns(found).serialize())
    Image.fromarray(PICTURE).save(folder / "photo.png")
    return shutil.copy(ROOT / "graphs/objects.yaml", folder / "objects.yaml")


def detect(graph, picture):
    runner = Interpreter(str(graph.with_name("ssd_mobilenet_v1.tflite")))
    runner.allocate_tensors()
    runner.set_tensor(runner.get_input_details()[0]["index"], cv2.resize(picture, (300, 300))[None])
    runner.invoke()
    outputs = (runner.get_tensor(port["index"])[0] for port in runner.get_output_details())
    corners, kinds, scores, count = outputs
    found = (scores > 0.5) & (np.arange(10) < count)
    boxes = corners[found].clip(0, 1)[:, [1, 0, 3, 2]] * np.tile(picture.shape[1::-1], 2)
    return boxes, np.int64(kinds[found]) + 1, scores[found]


@pytest.mark.parametrize("mode", MODES)
def test_the_boxes_agree_with_litert_and_are_drawn_in_their_classes_colours(graph, tmp_path, mode):
    flags = ("-i", graph.with_name("photo.png"), "-o", tmp_path / "result.png", *mode)
    drawn, boxes, classes, scores = run_outputs(tmp_path, graph, *flags)
    want_boxes, want_classes, want_scores = detect(graph, PICTURE)
    assert 2 < len(want_boxes) < 10
    np.testing.assert_allclose(boxes, want_boxes, rtol=0, atol=1e-3)
    assert_same(classes, want_classes)
    assert_same(scores, want_scores)
    outlines = Image.new("L", (900, 300))
    for box, number in zip(np.rint(want_boxes) - [0, 0, 1, 1], classes.tolist(), strict=True):
        ImageDraw.Draw(outlines).rectangle(box.tolist(), None, number, 3)
    outlines = np.array(outlines)
    assert_same(drawn[outlines == 0], PICTURE[outlines == 0])
    colors = [np.unique(drawn[outlines == number], axis=0) for number in set(classes)]
    assert len(np.vstack(colors)) == len(np.unique(np.vstack(colors), axis=0)) == len(colors) > 1
    assert_same(np.array(Image.open(tmp_path / "result.png")), drawn)


def test_a_video_gets_boxes_only_in_the_frames_that_have_objects(graph, tmp_path):
    lumas = [np.zeros((300, 900), "uint8"), PICTURE[..., 0]]
    header = b"YUV4MPEG2 W900 H300 F30:1 Cmono XCOLORRANGE=FULL\n"
    (tmp_path / "in.y4m").write_bytes(header + b"".join(b"FRAME\n" + y.tobytes() for y in lumas))
    flags = ("--stream", tmp_path / "in.y4m", "--stream-out", tmp_path / "out.y4m")
    lines = gengine("run", graph, *flags).stdout.splitlines()
    written = (tmp_path / "out.y4m").read_bytes().split(b"\n", 1)[1]
    frames = np.frombuffer(written, "uint8").reshape(2, -1)[:, 6:].reshape(2, 3, -1)
    for line, luma, planes in zip(lines, lumas, frames, strict=True):
        want = detect(graph, np.dstack([luma] * 3))[0]
        got = json.loads(line)["outputs"][0]["values"]
        np.testing.assert_allclose(got, want.ravel(), rtol=0, atol=1e-3)
        assert (len(want) > 0) == (planes[1:] != 128).any() == luma.any()
