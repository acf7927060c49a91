"""Frames with faces, made from the public-domain portrait of Grace Hopper that matplotlib has."""

import importlib.metadata
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SAMPLE = "matplotlib/mpl-data/sample_data/grace_hopper.jpg"
PORTRAIT = Path(str(importlib.metadata.distribution("matplotlib").locate_file(SAMPLE)))
# The centre of each face, its tilt in degrees, and its scale.
PLACES = [((640, 340), 10, 1.3), ((215, 390), -20, 1.2), ((1065, 360), 15, 1.15)]


def scene(faces: int) -> NDArray[Any]:
    """RGB, 1280 by 720, with up to three faces."""
    wall = np.linspace((90, 110, 150), (200, 190, 170), 720)[:, None]
    frame = (wall + np.random.default_rng(0).integers(-8, 9, (720, 1280, 3))).astype(np.uint8)
    head = np.ascontiguousarray(np.asarray(cv2.imread(str(PORTRAIT)))[20:420, 120:410, ::-1])
    for centre, degrees, scale in PLACES[:faces]:
        matrix = cv2.getRotationMatrix2D((145, 200), degrees, scale)
        matrix[:, 2] += np.subtract(centre, (145, 200))
        cv2.warpAffine(head, matrix, (1280, 720), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return np.asarray(frame)
