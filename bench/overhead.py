#!/usr/bin/env python3
"""Measures what a start of the command and a call from Python cost, for docs/python.md.

pip install . onnx onnxruntime && make install && bench/overhead.py PREFIX/bin/gengine
"""

import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gengine
import numpy as np
import onnxruntime
from onnx import TensorProto, helper

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "python.md"
BEGIN, END = "<!-- bench/overhead.py: begin -->", "<!-- bench/overhead.py: end -->"
ROUNDS = 300

Work = Callable[[], object]


def compare(ours: Work, theirs: Work, repeats: int) -> tuple[float, float]:
    """The median microseconds of each, taken in turns so that both meet the same noise."""
    samples: tuple[list[float], list[float]] = [], []
    for _ in range(ROUNDS):
        for work, times in zip((ours, theirs), samples, strict=True):
            start = time.perf_counter()
            for _ in range(repeats):
                work()
            times.append((time.perf_counter() - start) / repeats * 1e6)
    return statistics.median(samples[0]), statistics.median(samples[1])


def process(*command: str) -> Work:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

    def run() -> None:
        if os.waitpid(os.posix_spawnp(command[0], command, {}, file_actions=quiet), 0)[1]:
            sys.exit(f"{' '.join(command)} failed")

    return run


def compare_calls() -> tuple[float, float]:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "one", [x], [y])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ours = gengine.Model(model.SerializeToString())
    array = np.array([-1, 2, -3, 4], np.float32)
    names, feed = ["y"], {"x": array}
    np.testing.assert_array_equal(ours.run(array), theirs.run(names, feed))
    return compare(lambda: ours.run(array), lambda: theirs.run(names, feed), repeats=200)


def row(work: str, peer: str, times: tuple[float, float]) -> str:
    ours, theirs = (f"{time:.1f} µs" if time < 100 else f"{time / 1e3:.2f} ms" for time in times)
    return f"| {work} | {ours} | {peer}: {theirs} | {times[0] / times[1]:.2f} |"


def main(command: str = "gengine") -> None:
    small_run = process(command, "run", str(ROOT / "graphs" / "collatz.yaml"), "-i", "27")
    starts = compare(small_run, process("/bin/true"), repeats=1)
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peer = f"ONNX Runtime {onnxruntime.__version__}"
    lines = [
        "| work | gengine | against | ratio |",
        "|---|---|---|---|",
        row("a call of a one-node model from Python", peer, compare_calls()),
        row("a whole `gengine run graphs/collatz.yaml`", "`/bin/true`", starts),
        "",
        f"Medians on {len(os.sched_getaffinity(0))} cores of an {(cpu or [platform.machine()])[0]},"
        f" with Python {platform.python_version()}.",
    ]
    table = "\n".join(lines)
    print(table)
    before, rest = PAGE.read_text().split(BEGIN)
    PAGE.write_text(f"{before}{BEGIN}\n{table}\n{END}{rest.split(END)[1]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
