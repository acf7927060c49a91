"""Times published models in gengine and in ONNX Runtime, interleaved, and compares their outputs.

Both engines get the same file, with its shapes left open, and are asked for the same outputs.
A whole run with default options rewrites the table in docs/performance.md.
"""

import argparse
import contextlib
import fnmatch
import os
import shlex
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from cases import Arrays
from compare import ROOT, time_block, wait_until_idle
from engines import Loaded, OnnxRuntime
from library import Gengine
from published_models import MODELS, Published
from report import hardware, milliseconds, ratio, replace_section, table, threads_title

BEGIN, END = "<!-- bench/published.py: begin -->", "<!-- bench/published.py: end -->"
SLOW_SECONDS = 0.25  # a run this long needs no other to warm it


def all_steps(loaded: Loaded, steps: list[Arrays]) -> Loaded:
    if len(steps) == 1:
        return loaded
    runs = [loaded.with_inputs(inputs) for inputs in steps]
    return Loaded(lambda: [run() for run in runs], loaded.outputs)


def time_once(loaded: Loaded) -> float:
    wait_until_idle()
    start = time.perf_counter()
    loaded.run()
    return time.perf_counter() - start


def measure(model: Published, threads: int, options: argparse.Namespace) -> tuple[list[str], float]:
    """The cells of both times and their ratio, and the difference of the outputs."""
    path, steps = model.source(options.cache), model.inputs(options.short)
    engines = (Gengine(options.build), OnnxRuntime(fixes_shapes=False))
    loaded = [engine.load(path, steps[-1], threads, model.outputs) for engine in engines]
    with contextlib.closing(loaded[0]):
        both = [all_steps(each, steps) for each in loaded]
        first = min(time_once(each) for each in both)
        difference = model.difference(*(each.outputs() for each in both))
        timer = time_once if first > SLOW_SECONDS else time_block
        rounds: list[list[float]] = []
        deadline = time.perf_counter() + (1 if options.quick else 4)
        while len(rounds) < (1 if options.quick else 3) or time.perf_counter() < deadline:
            rounds.append([timer(each) / len(steps) for each in both])
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    speedup = statistics.median(peer / own for own, peer in rounds)
    return [milliseconds(ours), milliseconds(theirs), ratio(speedup)], difference


def save_inputs(model: Published, options: argparse.Namespace) -> None:
    """Prints the arguments that give `gengine bench` the same work, at its last step."""
    path, folder = model.source(options.cache), options.cache / model.name
    folder.mkdir(parents=True, exist_ok=True)
    words = [str(path)]
    for port, array in zip(
        onnx.load(path).graph.input, model.inputs(options.short)[-1], strict=True
    ):
        np.save(folder / f"{port.name}.npy", array)
        words += ["-i", f"{port.name}={folder / port.name}.npy"]
    print(shlex.join(words + [word for name in model.outputs for word in ("--only", name)]))


def main() -> int:
    names = [model.name for model in MODELS]
    cache = os.environ.get("GENGINE_BENCH_CACHE", ROOT / "build-bench/models")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["*"], help=f"names or patterns, of {', '.join(names)}")
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--cache", type=Path, default=cache, help="for what is made here; or GENGINE_BENCH_CACHE")
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--quick", action="store_true", help="time for 1 second in place of 4")
    add("--short", action="store_true", help="use the short inputs of the tests")
    add("--save", action="store_true", help="only save inputs, and print `gengine bench` arguments")
    options = parser.parse_args()
    if unknown := [pattern for pattern in options.models if not fnmatch.filter(names, pattern)]:
        parser.error(f"no such model: {', '.join(unknown)}")
    chosen = [m for m in MODELS if any(fnmatch.fnmatch(m.name, each) for each in options.models)]
    if options.save:
        for model in chosen:
            save_inputs(model, options)
        return 0
    rows, status = [], 0
    for model in chosen:
        cells, differences = zip(
            *(measure(model, n, options) for n in options.threads), strict=True
        )
        agrees = all(each <= model.bound.tolerance for each in differences)
        status |= not agrees
        verdict = f"{max(differences):.0e}" + ("" if agrees else ", TOO LARGE")
        rows.append([model.name, *sum(cells, []), verdict])
        print(*rows[-1], file=sys.stderr)
    columns = [
        [f"gengine, {threads_title(n)}", "ONNX Runtime", "speed-up"] for n in options.threads
    ]
    parts = [
        f"Hardware: {hardware()}.\nPeer: {OnnxRuntime().version}.",
        table("One run, or one step", ["ms", *sum(columns, []), "difference"], rows),
    ]
    print(*parts, sep="\n\n")
    is_whole = chosen == MODELS and options.threads == [1, 2]
    if is_whole and not (options.quick or options.short or status):
        replace_section(ROOT / "docs/performance.md", BEGIN, END, parts)
    return status


if __name__ == "__main__":
    sys.exit(main())
