"""Times gengine and its peers on the same models, interleaved, after checking that they agree."""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import report
from cases import CASES, Arrays, Case, fetch
from engines import Engine, LiteRt, Loaded, OnnxRuntime, OpenVino
from library import Gengine

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/performance.md"
BLOCK_SECONDS = 0.06
LONGEST_SPIN_SECONDS = 1.0
APPROXIMATE = 0.02  # A peer may be off by this much, as MNN's GELU makes it.


def wait_until_idle() -> None:
    """Lets the last engine's workers stop spinning, so that they take no time from the next."""
    deadline = time.perf_counter() + LONGEST_SPIN_SECONDS
    while time.perf_counter() < deadline:
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


def time_block(loaded: Loaded, seconds: float = BLOCK_SECONDS) -> float:
    """The median of a short burst. A first run, which wakes workers and fills caches, is free."""
    run, clock = loaded.run, time.perf_counter
    wait_until_idle()
    run()
    marks = [clock()]
    while marks[-1] - marks[0] < seconds:
        run()
        marks.append(clock())
    return float(np.median(np.diff(marks)))


def check_agreement(loaded: Loaded, wanted: Arrays, tolerance: float) -> None:
    loaded.run()
    for got, want in zip(loaded.outputs(), wanted, strict=True):
        scale = 255.0 if want.itemsize == 1 else np.abs(want).max(initial=0)
        error = np.abs(got.astype(float) - want).max() if got.shape == want.shape else np.inf
        if not error <= tolerance * scale:
            raise RuntimeError(f"its output is off by {error:.3g} in {scale:.3g}")


def time_case(
    case: Case, path: Path, inputs: Arrays, engines: dict[str, Engine], threads: int, rounds: int
) -> dict[str, float]:
    """The first peer is the judge of outputs. Only it and gengine must be able to run the model."""
    judge = case.peers[0]
    with contextlib.ExitStack() as stack:
        models = {judge: engines[judge].load(path, inputs, threads)}
        models[judge].run()
        wanted = models[judge].outputs()
        for name in (name for name in engines if name != judge):
            try:
                loaded = engines[name].load(path, inputs, threads)
                stack.callback(loaded.close)
                least = APPROXIMATE if name in report.PEERS else 0
                check_agreement(loaded, wanted, max(case.tolerance, least))
                models[name] = loaded
            except RuntimeError as error:
                if name == "gengine":
                    raise
                reason = " ".join(str(error).split())[-80:]
                print(f"{case.title}: {name} cannot run it: {reason}", file=sys.stderr)
        blocks = [{name: time_block(each) for name, each in models.items()} for _ in range(rounds)]
    return {name: statistics.median(block[name] for block in blocks) for name in models}


def time_startup(
    path: Path, inputs: Arrays, build: Path, threads: int, rounds: int, *cache_dirs: str
) -> dict[str, report.Startup]:
    samples: dict[str, list[list[float]]] = {
        name: [] for name in ("gengine", "onnxruntime", *cache_dirs)
    }
    script = Path(__file__).with_name("startup.py")
    with tempfile.NamedTemporaryFile(suffix=".npz") as archive:
        np.savez(archive.name, *inputs)
        for _ in range(rounds):
            for name, taken in samples.items():
                arguments = [name, str(build), str(path), archive.name, str(threads)]
                line = subprocess.check_output([sys.executable, script, *arguments], text=True)
                taken.append([float(word) for word in line.split()])
    return {name: report.Startup(*np.median(taken, axis=0)) for name, taken in samples.items()}


def measure(case: Case, engines: dict[str, Engine], options: argparse.Namespace) -> report.Result:
    found = fetch(case, options.cache, options.small_models)
    result = report.Result(case)
    for threads in options.threads:
        names = ["gengine", *case.peers]
        names += ["avx2"] if "avx2" in options.also and threads == 1 else []
        names += ["xnnpack"] if "xnnpack" in options.also and case.xnnpack else []
        names += ["baseline"] if options.baseline else []
        chosen = {name: engines[name] for name in names}
        result.times[threads] = time_case(case, *found, chosen, threads, 3 if options.quick else 13)
    if "startup" in options.also and "onnxruntime" in case.peers:
        result.startup = time_startup(
            *found, options.build, max(options.threads), 1 if options.quick else 15
        )
    print(report.progress(result), flush=True)
    return result


def parse_options() -> argparse.Namespace:
    names = [case.name for case in CASES]
    extras = ["avx2", "xnnpack", "startup"]
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"some of {', '.join(names)}; by default all")
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--baseline", type=Path, help="another build, to time beside it and print only")
    add("--cache", type=Path, default=ROOT / "build-bench/models", help="for the large models")
    data = subprocess.check_output([ROOT / "scripts/data-folder"], text=True).strip()
    add("--small-models", type=Path, default=Path(data, "models"))
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--also", nargs="*", choices=extras, help="further measurements; by default all")
    add("--quick", action="store_true", help="3 rounds in place of 13, and only what --also names")
    add("--page", type=Path, help=f"the page to rewrite; for a whole run, {PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    if unknown := set(options.models) - set(names):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    is_partial = options.models or options.quick or options.baseline or options.also is not None
    if not (options.page or is_partial):
        options.page = PAGE
    if options.also is None:
        options.also = [] if options.quick else extras
    if "avx2" in options.also and not report.has_avx512():
        print("AVX2 against AVX-512: not measured, since this machine has no AVX-512")
        options.also = [name for name in options.also if name != "avx2"]
    return options


def main() -> int:
    options = parse_options()
    cases = [case for case in CASES if case.name in options.models or not options.models]
    peers = {"onnxruntime": OnnxRuntime, "openvino": OpenVino, "litert": LiteRt}
    needed = {name for case in cases for name in case.peers}
    engines: dict[str, Engine] = {
        "gengine": Gengine(options.build),
        **{name: create() for name, create in peers.items() if name in needed},
    }
    versions = [engine.version for engine in engines.values()]
    engines["avx2"] = Gengine(options.build, isa="avx2")
    engines["xnnpack"] = Gengine(options.build, delegate="xnnpack")
    if options.baseline:
        engines["baseline"] = Gengine(options.baseline)
    results, gaps, status = [], [], 0
    for case in cases:
        try:
            results.append(measure(case, engines, options))
        except FileNotFoundError as error:
            print(f"{case.title}: skipped: {error}", file=sys.stderr)
            gaps.append(f"{case.title} was not measured, since its model was absent.")
        except RuntimeError as error:
            print(f"{case.title}: FAILED: {error}", file=sys.stderr)
            gaps.append(f"{case.title} failed to run or gave wrong outputs.")
            status = 1
    if options.page and results:
        report.publish(results, versions, gaps, options.page)
    return status


if __name__ == "__main__":
    sys.exit(main())
