"""Times the vulkan delegate against ncnn's and MNN's Vulkan back ends and PyTorch's CUDA."""

import argparse
import collections
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import gpu_report
from compare import APPROXIMATE, PAGE, ROOT
from gpu_cases import FULL, PRECISIONS, PRODUCTS, REDUCED, Case, Model, fetch, reference
from gpu_engines import ENGINES, Delegate, Plan, Target, Variant
from gpu_report import VULKAN_PEERS, Result
from gpu_worker import Host, Worker
from report import replace_section

TIMES = "<!-- bench/gpu: begin -->", "<!-- bench/gpu: end -->"
PLANS = "<!-- bench/gpu --plan: begin -->", "<!-- bench/gpu --plan: end -->"
BLOCK_SECONDS = 0.2


def tolerance(engine: str, precision: str) -> float:
    """A share of the largest output. The Vulkan peers approximate GELU, and may add in float16."""
    if engine in VULKAN_PEERS:
        return APPROXIMATE if precision == "float32" else 0.05
    return 1e-3 if precision == "float32" else 0.02


class Comparison:
    def __init__(self, target: Target, rounds: int, tries_variants: bool) -> None:
        self.rounds, self.tries_variants = rounds, tries_variants
        self.workers: dict[str, Worker] = {}
        self.versions: list[str] = []
        self.notes: list[str] = []
        self.has_failed = False
        for name in ENGINES:
            worker = Worker(name, target)
            try:
                self.versions.append(worker.call(Host.version))
                self.workers[name] = worker
            except RuntimeError as error:
                self.note(f"{name} is absent: {error}")
                self.has_failed |= name == "gengine"
                worker.stop()

    def close(self) -> None:
        for worker in self.workers.values():
            worker.stop()

    def note(self, text: str) -> None:
        self.notes.append(text.rstrip(".") + ".")
        print(self.notes[-1], file=sys.stderr)

    def fail(self, name: str, case: Case, error: RuntimeError) -> None:
        reason = str(error).replace(f"{case.path}: ", "")
        self.note(f"{case.title}: {name} cannot run it: {reason[:240]}")
        self.has_failed |= name == "gengine" and Delegate.TOO_LARGE not in reason

    def load_variant(self, worker: Worker, case: Case, variant: Variant) -> list[str]:
        worker.call(Host.unload, case)
        allowed = tolerance(worker.name, case.precision)
        return worker.call(Host.load, case, variant, reference(case), allowed)

    def load_best(self, worker: Worker, case: Case) -> None:
        """With the fastest settings that give the right outputs, or else the first that do."""
        variants = worker.call(Host.variants, case.precision)
        # No setting changes a lone product.
        compares = self.tries_variants and len(variants) > 1 and case.model.name != PRODUCTS
        trials: dict[Variant, float] = {}
        for variant in variants:
            try:
                on_cpu = self.load_variant(worker, case, variant)
                trials[variant] = worker.call(Host.time, case, BLOCK_SECONDS) if compares else 0
                if not compares:
                    break
            except RuntimeError as error:
                if variant == variants[-1] and not trials:
                    raise
                print(f"{case.title}: {worker.name} with {variant}: {error}", file=sys.stderr)
        best = min(trials, key=trials.__getitem__)
        if best != variant:
            on_cpu = self.load_variant(worker, case, best)
        if best and compares:
            print(f"{case.title}: {worker.name} uses {' and '.join(best)}", file=sys.stderr)
        if on_cpu:
            counts = ", ".join(f"{n} {kind}" for kind, n in collections.Counter(on_cpu).items())
            self.note(f"{case.title}: {worker.name} runs these layers on its CPU: {counts}")

    def measure(self, cases: list[Case], names: list[str]) -> list[Result]:
        """All the engines take turns, on all the cases."""
        present = [name for name in names if name in self.workers]
        blocks: dict[tuple[Case, str], list[float]] = {}
        for case, name in itertools.product(cases, present):
            if name != "gengine" and (case, "gengine") not in blocks:
                continue  # Its time would be compared with nothing.
            try:
                self.load_best(self.workers[name], case)
                blocks[case, name] = []
            except RuntimeError as error:
                self.fail(name, case, error)
        for _ in range(self.rounds):
            for (case, name), times in list(blocks.items()):
                try:
                    times.append(self.workers[name].call(Host.time, case, BLOCK_SECONDS))
                except RuntimeError as error:
                    self.fail(name, case, error)
                    del blocks[case, name]
        for case, name in itertools.product(cases, present):
            with contextlib.suppress(RuntimeError):
                self.workers[name].call(Host.unload, case)
        results = {case: Result(case) for case in cases}
        for (case, name), times in blocks.items():
            results[case].times[name] = statistics.median(times)
        return list(results.values())

    def peak(self, stated: float | None) -> float | None:
        if stated:
            self.note(f"The float32 peak is {stated:,g} GFLOP/s, as given by `--peak`")
            return stated * 1e9
        peak = self.workers["PyTorch"].call(Host.peak) if "PyTorch" in self.workers else None
        if peak:
            source = "from the multiprocessors and the highest clock that CUDA reports"
            self.note(f"The float32 peak is {peak / 1e9:,.0f} GFLOP/s, {source}")
        else:
            self.note("The float32 peak is unknown: give it by `--peak`")
        return peak


def find_target(options: argparse.Namespace) -> Target:
    """Without --software the delegate itself refuses a device that is a CPU."""
    programs = [
        path for name in ("gengine", "bin/gengine") if (path := options.build / name).is_file()
    ]
    if not programs:
        raise SystemExit(f"{options.build} has no gengine: build it, or name a folder by --build")
    listed = json.loads(subprocess.check_output([programs[0], "devices", "--json"]))["delegates"]
    vulkan = next((each for each in listed if each["name"] == "vulkan"), None)
    if not vulkan:
        raise SystemExit("this build of gengine has no vulkan delegate")
    devices = [
        device
        for device in vulkan["devices"]
        if options.device in (None, device["number"])
        and device["details"].startswith("software") == options.software
        and (options.software or not device["unusable"])
    ]
    if not devices:
        wanted = "software device" if options.software else "GPU; --software runs without one"
        raise SystemExit(f"`gengine devices` lists no such {wanted}")
    device = max(devices, key=lambda each: each["details"].startswith("discrete"))
    if "float16" in options.precision and "float16" not in device["details"]:
        raise SystemExit(f"{device['name']} has no float16: add --precision float32")
    found = device["number"], device["name"], device["details"]
    return Target(*found, options.software, options.build, options.cache)


def network_cases(networks: list[Model], options: argparse.Namespace) -> Iterator[Case]:
    for model in (each for each in networks if each.name in options.models):
        path = fetch(model, options.cache)
        for batch, precision in itertools.product(options.batch, options.precision):
            yield Case(model, path, batch, precision)


def plan_all(target: Target, options: argparse.Namespace) -> tuple[list[str], bool]:
    """The text for the page, and whether gengine has failed."""
    plans: dict[Case, Plan | None] = {}
    has_failed = False
    for case in network_cases(FULL.networks, options):
        try:
            plans[case] = Delegate(target).plan(case)
            print(f"{case.title}: planned", file=sys.stderr)
        except RuntimeError as error:
            plans[case] = None
            has_failed |= Delegate.TOO_LARGE not in str(error)
            print(f"{case.title}: {error}", file=sys.stderr)
    return gpu_report.plan_parts(target, plans), has_failed


def time_all(target: Target, options: argparse.Namespace) -> tuple[list[str], bool]:
    """The text for the page, and whether gengine has failed."""
    sizes, prefix = (REDUCED, "software run: ") if target.is_software else (FULL, "")
    is_quick = options.quick or target.is_software
    networks, chains, peak = [], [], None
    with contextlib.closing(Comparison(target, 3 if is_quick else 9, not is_quick)) as comparison:

        def measure(cases: list[Case], names: list[str]) -> list[Result]:
            results = comparison.measure(cases, names)
            for result in results:
                print(prefix + gpu_report.progress(result), flush=True)
            return results

        for case in network_cases(sizes.networks, options):
            networks += measure([case], list(ENGINES))
        if PRODUCTS in options.models:
            peak = comparison.peak(options.peak)
            for side, precision in itertools.product(sizes.sides, options.precision):
                pair = sizes.chains(side)
                cases = [Case(each, fetch(each, options.cache), side, precision) for each in pair]
                chains.append(measure(cases, ["gengine", "PyTorch"]))
    parts = gpu_report.timing_parts(
        target, comparison.versions, networks, chains, peak, comparison.notes
    )
    return parts, comparison.has_failed


def parse_options() -> argparse.Namespace:
    names = [*(model.name for model in FULL.networks), PRODUCTS]
    parser = argparse.ArgumentParser(prog="bench/gpu", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"some of {', '.join(names)}; by default all")
    add("--batch", type=int, nargs="+", help="by default 1 and 32")
    add("--precision", nargs="+", choices=PRECISIONS, help="by default both")
    add("--device", type=int, help="its number in `gengine devices`; by default the best")
    add("--peak", type=float, metavar="GFLOPS", help="the device's float32 peak")
    add("--quick", action="store_true", help="3 rounds in place of 9, and one setting of each peer")
    add("--software", action="store_true", help="on a CPU's driver: small, and to print only")
    add("--plan", action="store_true", help="count dispatches and bytes moved, and run nothing")
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--cache", type=Path, default=ROOT / "build-bench/models/gpu", help="for the models")
    add("--page", type=Path, help=f"the page to rewrite; for a whole run, {PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    if unknown := set(options.models) - set(names):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    if min(options.batch or [1]) < 1 or not (options.peak is None or options.peak > 0):
        parser.error("--batch and --peak must be positive")
    is_reduced = options.software and not options.plan
    if is_reduced and options.page:
        parser.error("the times of a software device go into no page")
    if not (options.models or options.batch or options.precision or options.quick or is_reduced):
        options.page = options.page or PAGE
    options.markers = PLANS if options.plan else TIMES
    if options.page and not (
        options.page.is_file() and options.markers[0] in options.page.read_text()
    ):
        parser.error(f"{options.page} is no page with {options.markers[0]}")
    options.models = options.models or names
    options.batch = options.batch or (REDUCED if is_reduced else FULL).batches
    options.precision = options.precision or PRECISIONS
    options.cache = options.cache.resolve()
    return options


def main() -> int:
    options = parse_options()
    parts, has_failed = (plan_all if options.plan else time_all)(find_target(options), options)
    print("", *parts, sep="\n\n")
    if has_failed:
        print("gengine FAILED, so no page is written", file=sys.stderr)
    elif options.page:
        begin, end = options.markers
        replace_section(options.page, begin, end, parts)
        print(f"\nwrote {options.page}")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
