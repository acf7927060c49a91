"""Times image.Warp against OpenCV and image.Resize against Pillow, for docs/performance.md."""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL
from library import Gengine
from numpy.typing import NDArray
from PIL import Image
from report import hardware, ratio, replace_section, table

ROOT = Path(__file__).resolve().parents[1]
BEGIN, END = "<!-- bench/warp.py: begin -->", "<!-- bench/warp.py: end -->"
BORDERS = {"constant": cv2.BORDER_CONSTANT, "replicate": cv2.BORDER_REPLICATE}
TURN_SECONDS = 0.01
HD, FULL_HD = (720, 1280), (1080, 1920)

Array = NDArray[Any]


class Warp(NamedTuple):
    title: str
    shape: tuple[int, ...]
    size: tuple[int, int]
    zoom: float  # the picture's pixels for one of the result's
    degrees: float = 0
    center: tuple[float, float] = (0.5, 0.5)
    border: str = "constant"
    dtype: str = "uint8"


WARPS = [
    Warp("720p to 128², letterboxed", (*HD, 3), (128, 128), 10),
    Warp("1080p to 640², letterboxed", (*FULL_HD, 3), (640, 640), 3),
    Warp("192² crop, upright", (*HD, 3), (192, 192), 1.6),
    Warp("192² crop at whole pixels", (*HD, 3), (192, 192), 1),
    Warp("720p whole, only converted", (*HD, 3), HD, 1),
    Warp("192² crop, 20°", (*HD, 3), (192, 192), 1.6, 20),
    Warp("192² crop, 85°", (*HD, 3), (192, 192), 1.6, 85),
    Warp("256² crop, enlarged, 45°", (*HD, 3), (256, 256), 0.4, 45),
    Warp("224² crop, 30°, over a corner", (*HD, 3), (224, 224), 2, 30, (0.95, 0.9)),
    Warp("the same, replicated", (*HD, 3), (224, 224), 2, 30, (0.95, 0.9), "replicate"),
    Warp("192² crop, 20°, 1 channel", (*HD, 1), (192, 192), 1.6, 20),
    Warp("192² crop, 20°, 4 channels", (*HD, 4), (192, 192), 1.6, 20),
    Warp("192² crop, 20°, float32", (*HD, 3), (192, 192), 1.6, 20, dtype="float32"),
    Warp("192² crop, upright, float32", (*HD, 3), (192, 192), 1.6, dtype="float32"),
    Warp("720p whole, 10°", (*HD, 3), HD, 1, 10),
    Warp("256² float32 mask to 720p", (256, 256, 1), HD, 0.2, dtype="float32"),
]
RESIZES = [
    ("720p to 256×455, bilinear", (*HD, 3), "uint8", (256, 455), "bilinear"),
    ("375×500 to 235×313, bicubic", (375, 500, 3), "uint8", (235, 313), "bicubic"),
    ("3000×4000 to 224×298, bicubic", (3000, 4000, 3), "uint8", (224, 298), "bicubic"),
    ("1080p to 720p, Lanczos", (*FULL_HD, 3), "uint8", HD, "lanczos"),
    ("720p to 360×640, box", (*HD, 3), "uint8", (360, 640), "box"),
    ("720p to 360×640, nearest", (*HD, 3), "uint8", (360, 640), "nearest"),
    ("720p to 224², bilinear, 1 channel", (*HD, 1), "uint8", (224, 224), "bilinear"),
    ("256² float32 mask to 720p, bilinear", (256, 256, 1), "float32", HD, "bilinear"),
]


def seconds_per_call(function: Callable[[], object]) -> float:
    function()
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or not times:
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Bench(NamedTuple):
    library: Gengine
    rounds: int

    def compare(
        self,
        node: dict[str, Any],
        inputs: list[Array],
        peer: Callable[[], Any],
        tolerance: float,
        threads: int,
    ) -> list[str]:
        """The cells of gengine's time, the peer's, and their ratio."""
        ports = {
            f"x{i}": {"type": array.dtype.name, "shape": array.shape}
            for i, array in enumerate(inputs)
        }
        nodes = [{**node, "in": list(ports), "out": "y"}]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph.json")
            graph = {"gengine": 1, "inputs": ports, "nodes": nodes, "outputs": ["y"]}
            path.write_text(json.dumps(graph))
            ours = self.library.load(path, inputs, threads)
        error = np.abs(np.float64(ours.outputs()[0]).ravel() - np.ravel(peer())).max()
        if not error <= tolerance:
            raise SystemExit(f"{node} differs from its peer by {error}")
        times = np.array(
            [[seconds_per_call(ours.run), seconds_per_call(peer)] for _ in range(self.rounds)]
        )
        ours.close()
        cells = [f"{1e6 * each:,.0f}" for each in np.median(times, axis=0)]
        return [*cells, ratio(float(np.median(times[:, 1] / times[:, 0])))]

    def warp(self, case: Warp, threads: int) -> list[str]:
        picture, (height, width) = noise(case.shape, case.dtype), case.size
        middle = np.array([width - 1, height - 1]) / 2
        matrix = np.array(cv2.getRotationMatrix2D(tuple(middle), case.degrees, case.zoom))
        matrix[:, 2] += np.multiply(case.center, case.shape[1::-1]) - 0.5 - middle
        matrix = matrix.astype(np.float32)
        crop = np.empty((*case.size, case.shape[2]), case.dtype)
        floats = np.empty(crop.shape, np.float32)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.setNumThreads(threads)

        def peer() -> Array:
            cv2.warpAffine(picture, matrix, (width, height), crop, flags, BORDERS[case.border])
            if case.dtype == "float32":
                return crop
            floats[...] = crop
            return floats

        node = {"op": "image.Warp", "size": case.size, "border": case.border}
        return self.compare(node, [picture, matrix[None]], peer, 1, threads)

    def resize(
        self, shape: tuple[int, ...], dtype: str, size: tuple[int, int], name: str, threads: int
    ) -> list[str]:
        picture = noise(shape, dtype)
        image, resample = Image.fromarray(picture.squeeze()), Image.Resampling[name.upper()]
        node = {"op": "image.Resize", "size": size, "filter": name}
        tolerance = 0 if dtype == "uint8" else 1e-3
        return self.compare(
            node, [picture], lambda: image.resize(size[::-1], resample), tolerance, threads
        )


def noise(shape: tuple[int, ...], dtype: str) -> Array:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8).astype(dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--rounds", type=int, default=25)
    add("--print", action="store_true", help="only print the tables, and leave the page alone")
    options = parser.parse_args()
    bench = Bench(Gengine(options.build), options.rounds)
    warps = [[case.title, *bench.warp(case, 1), *bench.warp(case, 2)] for case in WARPS]
    resizes = [[c[0], *bench.resize(*c[1:], 1), *bench.resize(*c[1:], 2)[::2]] for c in RESIZES]
    two = "gengine, 2 threads"
    parts = [
        f"Hardware: {hardware()}.\nPeers: OpenCV {cv2.__version__}, Pillow {PIL.__version__}.",
        table("Warp", ["µs", "gengine", "OpenCV", "speed-up", two, "OpenCV", "speed-up"], warps),
        table("Resize", ["µs", "gengine", "Pillow", "speed-up", two, "speed-up"], resizes),
    ]
    print(*parts, sep="\n\n")
    if not options.print:
        replace_section(ROOT / "docs/performance.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
