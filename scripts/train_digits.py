"""Trains the network of graphs/digits.yaml, and draws graphs/digit.png.

Needs numpy, pillow, safetensors, scikit-learn and scipy, and takes under a minute.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from safetensors.numpy import save_file
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

GRAPHS = Path(__file__).resolve().parents[1] / "graphs"
SIZE = 16
COPIES = 40

Array = NDArray[np.float32]


def ink(digit: Array, matrix: Array, shift: Array, power: float) -> Array:
    """Resamples an 8 x 8 digit through `matrix` about its centre, as a row from 0 to 1."""
    matrix = matrix * np.float32(8 / SIZE)
    offset = 3.5 + shift - matrix @ np.full(2, (SIZE - 1) / 2)
    large = ndimage.affine_transform(
        digit, matrix, offset, (SIZE, SIZE), order=1, mode="grid-constant"
    )
    return np.asarray((large / large.max()) ** power, np.float32).ravel()


def as_scanned(digit: Array) -> Array:
    return ink(digit, np.eye(2, dtype=np.float32), np.zeros(2, np.float32), 1)


def as_drawn(digit: Array, random: np.random.Generator) -> Array:
    """The digit with another margin, slant, place and stroke width."""
    matrix = (np.eye(2) + random.normal(0, 0.09, (2, 2))) * random.uniform(0.95, 1.45)
    shift = random.normal(0, 0.35, 2)
    power = float(2 ** random.uniform(-0.5, 1.5))
    return ink(digit, matrix.astype(np.float32), shift.astype(np.float32), power)


def draw_three(path: Path) -> None:
    picture = Image.new("L", (384, 384), 255)
    pen = ImageDraw.Draw(picture)
    pen.arc((104, 44, 276, 204), 205, 95, fill=30, width=38)
    pen.arc((92, 166, 292, 340), 265, 155, fill=30, width=38)
    picture.rotate(-5, fillcolor=255).reduce(4).save(path, optimize=True)


def main() -> None:
    data = load_digits()
    train, test, train_labels, test_labels = train_test_split(
        data.images.astype(np.float32), data.target, test_size=0.2, random_state=0
    )
    random = np.random.default_rng(0)
    rows = [as_scanned(digit) for _ in range(2) for digit in train]
    rows += [as_drawn(digit, random) for _ in range(COPIES - 2) for digit in train]
    network = MLPClassifier((80,), alpha=0.01, tol=0.002, n_iter_no_change=4, random_state=0)
    network.fit(np.array(rows), np.tile(train_labels, COPIES))
    right = np.sum(network.predict(np.array([as_scanned(digit) for digit in test])) == test_labels)
    print(f"{right} of {len(test)} held-back digits are right")

    weights = {}
    for layer, name in enumerate(("hidden", "output")):
        weights[f"{name}.weight"] = np.ascontiguousarray(network.coefs_[layer], np.float32)
        weights[f"{name}.bias"] = np.ascontiguousarray(network.intercepts_[layer], np.float32)
    save_file(weights, GRAPHS / "digits.safetensors")
    draw_three(GRAPHS / "digit.png")


if __name__ == "__main__":
    main()
