"""MediaPipe's face mesh in OpenCV, LiteRT and NumPy: the script that graphs/faces.yaml replaces.

It is the benchmark's peer and the tests' oracle.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

Array = NDArray[Any]
ANCHORS = np.array(
    [
        (x, y)
        for stride, count in ((8, 2), (16, 6))
        for y in range(stride // 2, 128, stride)
        for x in range(stride // 2, 128, stride)
        for _ in range(count)
    ],
    np.float32,
)


class Network:
    def __init__(self, path: Path, threads: int, low: float, border: int) -> None:
        self.runner = Interpreter(str(path), num_threads=threads)
        self.runner.allocate_tensors()
        port = self.runner.get_input_details()[0]
        self.input, self.side = self.runner.tensor(port["index"]), int(port["shape"][1])
        self.outputs = [port["index"] for port in self.runner.get_output_details()]
        self.low, self.border = low, border

    def __call__(self, picture: Array, matrix: Array) -> list[Array]:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(picture, matrix, (self.side, self.side), None, flags, self.border)
        # One pass that converts, scales and shifts, straight into the input tensor.
        scale = (1 - self.low) / 255
        cv2.addWeighted(crop, scale, crop, 0, self.low, self.input()[0], cv2.CV_32F)
        self.runner.invoke()
        return [self.runner.get_tensor(index) for index in self.outputs]


def square(x: float, y: float, side: float, angle: float, pixels: int) -> Array:
    cos, sin = side * math.cos(angle), side * math.sin(angle)
    return np.array(
        [
            [cos / pixels, -sin / pixels, x - (cos - sin) / 2],
            [sin / pixels, cos / pixels, y - (sin + cos) / 2],
        ]
    )


def suppress(offsets: Array, logits: Array) -> Iterator[Array]:
    """Rows of a face's centre, its width and height, and its eyes, in the detector's pixels."""
    found = np.flatnonzero(logits >= 0)
    if found.size == 0:
        return
    found = found[np.argsort(-logits[found], kind="stable")]
    scores = 1 / (1 + np.exp(-logits[found]))
    rows = offsets[found, :8].reshape(-1, 4, 2)
    rows[:, (0, 2, 3)] += ANCHORS[found, None]
    low, high = rows[:, 0] - rows[:, 1] / 2, rows[:, 0] + rows[:, 1] / 2
    areas = rows[:, 1].prod(axis=1)
    sides = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    shared = np.maximum(sides, 0).prod(axis=2)
    overlaps = shared > 0.3 * (areas[:, None] + areas - shared)
    for best, overlap in enumerate(overlaps):
        if scores[best] > 0 and areas[best] > 0:
            weights = scores * overlap
            scores[overlap] = 0
            yield weights @ rows.reshape(-1, 8) / weights.sum()


class FaceMesh:
    def __init__(self, models: Path, threads: int = 1) -> None:
        self.threads = threads
        detector = models / "face_detection_short_range.tflite"
        self.detector = Network(detector, threads, -1, cv2.BORDER_CONSTANT)
        self.mesh = Network(models / "face_landmark.tflite", threads, 0, cv2.BORDER_REPLICATE)

    def __call__(self, picture: Array) -> Array:
        if cv2.getNumThreads() != self.threads:
            cv2.setNumThreads(self.threads)
        height, width = picture.shape[:2]
        letterbox = square(width / 2, height / 2, max(width, height), 0, 128)
        offsets, logits = self.detector(picture, letterbox)
        (step, _, left), (_, _, top) = letterbox.tolist()
        faces = []
        for row in suppress(offsets[0], logits.ravel()):
            x, y, w, h, x0, y0, x1, y1 = (row * step).tolist()
            side = 1.5 * max(w, h)
            matrix = square(x + left, y + top, side, math.atan2(y1 - y0, x1 - x0), 192)
            points, presence = self.mesh(picture, matrix)
            if presence.item() > 0:
                to_picture = np.zeros((3, 4))
                to_picture[:2, (0, 1, 3)], to_picture[2, 2] = matrix, side / 192
                faces.append(cv2.transform(points.reshape(468, 1, 3), to_picture)[:, 0])
        return np.array(faces, np.float32).reshape(-1, 468, 3)
