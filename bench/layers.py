"""Times single layers against ONNX Runtime, for docs/performance.md."""

import argparse
import contextlib
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from compare import PAGE, ROOT, check_agreement, wait_until_idle
from engines import Loaded, OnnxRuntime
from layer_cases import FAMILIES, Layer
from library import Gengine
from report import hardware, ratio, replace_section, table

BEGIN, END = "<!-- bench/layers.py: begin -->", "<!-- bench/layers.py: end -->"
ROUNDS, BLOCK_SECONDS, SLOW = 5, 0.003, 0.9


def seconds(loaded: Loaded, threads: int) -> float:
    if threads > 1:
        wait_until_idle()
    loaded.run()
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < BLOCK_SECONDS:
        loaded.run()
        marks.append(time.perf_counter())
    return float(np.median(np.diff(marks)))


def measure(layer: Layer, ours: Gengine, peer: OnnxRuntime, threads: int) -> float | None:
    """The speed-up, or None if the peer has no kernel."""
    model, inputs = layer.build()
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        path = Path(file.name)
        path.write_bytes(model.SerializeToString())
        try:
            theirs = peer.load(path, inputs, threads)
            theirs.run()
        except Exception as error:  # It has a class for each status.
            print(f"{layer.title}: the peer fails: {str(error)[-70:]}", file=sys.stderr)
            return None
        with contextlib.closing(ours.load(path, inputs, threads)) as mine:
            wanted = theirs.outputs()
            check_agreement(mine, wanted, 4e-3 if wanted[0].itemsize < 4 else 2e-4)
            pairs = [(seconds(mine, threads), seconds(theirs, threads)) for _ in range(ROUNDS)]
    speedup = statistics.median(b / a for a, b in pairs)
    print(f"{speedup:6.2f}x {statistics.median(a for a, _ in pairs) * 1e6:8.0f} us  {layer.title}")
    return speedup


def publish(results: dict[str, dict[str, float]], peer: str) -> None:
    rows = [
        [family, str(len(each)), ratio(statistics.geometric_mean(each.values()))]
        + [ratio(min(each.values())), str(sum(value < SLOW for value in each.values()))]
        for family, each in results.items()
    ]
    header = ["", "cases", "geometric mean", "lowest", f"under {SLOW}×"]
    parts = [f"Hardware: {hardware()}.\nPeer: {peer}.", table("Speed-ups", header, rows)]
    every = sorted((value, title) for each in results.values() for title, value in each.items())
    slowest = [[f"`{title}`", ratio(value)] for value, title in every if value < SLOW]
    parts += [table(f"Under {SLOW}×", ["layer", "speed-up"], slowest)] if slowest else []
    replace_section(PAGE, BEGIN, END, parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="print the layers that match this")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    ours, peer, status = Gengine(ROOT / "build"), OnnxRuntime(), 0
    results: dict[str, dict[str, float]] = {}
    for family in FAMILIES:
        for layer in family():
            if not re.search(options.pattern, f"{layer.title} {family.__name__}"):
                continue
            try:
                if speedup := measure(layer, ours, peer, options.threads):
                    results.setdefault(family.__name__, {})[layer.title] = speedup
            except RuntimeError as error:
                print(f"{layer.title}: FAILED: {error}", file=sys.stderr)
                status = 1
    if len(sys.argv) == 1 and status == 0:
        publish(results, peer.version)
    return status


if __name__ == "__main__":
    sys.exit(main())
