"""Times the executor against Taskflow, oneTBB and ONNX Runtime, for docs/executor.md.

It needs g++, oneTBB's headers (libtbb-dev), Python's onnx and onnxruntime, and a prefix with the
headers of Taskflow and ONNX Runtime, which it makes with micromamba if there is none.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import executor_graphs as graphs
import onnxruntime
import programs
from programs import ROOT, Command, output_of
from report import hardware, replace_section, table, threads_title

WORK = ROOT / "build-bench/executor"
BEGIN, END = "<!-- bench/executor.py: begin -->", "<!-- bench/executor.py: end -->"
NODES = 10_000
THREADS = (1, 2)

Rows = Iterator[list[str]]


class Bench:
    def __init__(self, build: Path, prefix: Path, rounds: int) -> None:
        self.rounds = rounds
        WORK.mkdir(parents=True, exist_ok=True)
        ours = programs.gengine_flags(build)
        self.gengine = programs.build("executor/time_gengine.c", ours, is_ours=True)
        flags = ["-std=c++20", f"-I{programs.peer_headers(prefix)}", "-ltbb"]
        self.tasks = programs.build("executor/time_tasks.cc", flags)
        self.ort = programs.onnxruntime_command("executor/time_onnxruntime.c", prefix)

    def measure(self, *commands: Command) -> list[float]:
        return programs.medians(self.rounds, commands)

    def ours(self, model: Path, threads: int, optimize: bool = True, mode: str = "run") -> Command:
        return [self.gengine, mode, model, threads, int(optimize)]

    def versus_ort(self, model: Path, threads: int, optimize: bool) -> tuple[float, float]:
        """Our time, and that of the quicker of ONNX Runtime's sequential and parallel modes."""
        modes = range(2 if threads > 1 else 1)
        peers: list[Command] = [[*self.ort, model, threads, int(optimize), mode] for mode in modes]
        ours, *theirs = self.measure(self.ours(model, threads, optimize), *peers)
        return ours, min(theirs)


def nanoseconds(total: float, count: int = 1) -> str:
    return f"{total / count:.1f}"


def ratio(numerator: float, denominator: float) -> str:
    return f"{numerator / denominator:.2f}×"


def empty_ops(bench: Bench) -> Rows:
    for shape in (graphs.chain, graphs.fan, graphs.wavefront):
        model = graphs.write_empty_ops(WORK / f"{shape.__name__}.yaml", shape(NODES))
        tasks = graphs.write_tasks(WORK / "tasks.txt", shape(NODES))
        for threads in THREADS:
            peers = [[bench.tasks, peer, tasks, threads] for peer in ("taskflow", "tbb")]
            times = bench.measure(bench.ours(model, threads), *peers)
            cells = [nanoseconds(time, NODES) for time in times]
            title = f"{shape.__name__}, {threads_title(threads)}"
            yield [title, *cells, ratio(min(times[1:]), times[0])]


def scalar_work(bench: Bench) -> Rows:
    shapes = {"chain": graphs.chain, "fan": graphs.fan_in_pairs, "wavefront": graphs.wavefront}
    cases = [
        (f"an Add in a {name}", graphs.write_adds(WORK / f"{name}.onnx", shape(NODES)), NODES)
        for name, shape in shapes.items()
    ]
    loop = graphs.write_onnx_loop(WORK / "loop.onnx")
    cases.append(("an iteration of a Loop", loop, graphs.ITERATIONS))
    cases.append(("a one-node call", graphs.write_adds(WORK / "one.onnx", graphs.chain(1)), 1))
    for name, model, count in cases:
        for threads in THREADS:
            ours, theirs = bench.versus_ort(model, threads, optimize=not name.startswith("an Add"))
            cells = [nanoseconds(ours, count), nanoseconds(theirs, count)]
            yield [f"{name}, {threads_title(threads)}", *cells, ratio(theirs, ours)]


def map_rows(bench: Bench) -> Rows:
    for width in (1, 64):
        rows = graphs.write_map(WORK / "map.yaml", width)
        loop = graphs.write_row_loop(WORK / "while.yaml", width)
        for threads in THREADS:
            times = bench.measure(bench.ours(rows, threads), bench.ours(loop, threads))
            cells = [nanoseconds(time, graphs.ITERATIONS) for time in times]
            yield [f"float32[{width}], {threads_title(threads)}", *cells, ratio(*times)]


def two_threads(bench: Bench) -> Rows:
    cases = [
        ("seven uneven branches", graphs.write_branches(WORK / "branches.yaml")),
        ("recursion, 233 long leaves", graphs.write_recursion(WORK / "long.yaml", 12, 20_000)),
        ("recursion, 46,368 empty leaves", graphs.write_recursion(WORK / "deep.yaml", 23, 0)),
        ("recursion, 5 empty leaves", graphs.write_recursion(WORK / "short.yaml", 4, 0)),
        ("one node", graphs.write_adds(WORK / "one.onnx", graphs.chain(1))),
    ]
    for channels, size in ((8, 4), (16, 8), (16, 16), (32, 32)):
        model = graphs.write_network(WORK / f"network{size}.onnx", channels, size)
        cases.append((f"six convolutions of {channels}×{size}×{size}", model))
    for name, model in cases:
        one, two = bench.measure(bench.ours(model, 2, mode="threads"))
        yield [name, f"{one / 1000:.3f}", f"{two / 1000:.3f}", ratio(one, two)]


def bounds(bench: Bench) -> Rows:
    imported, written = bench.measure(
        bench.ours(graphs.write_onnx_loop(WORK / "loop.onnx"), 1),
        bench.ours(graphs.write_switch_loop(WORK / "loop.yaml"), 1),
    )
    name = "an iteration written with Partial and Switch, to an imported one"
    yield [name, ratio(written, imported)]
    model = graphs.write_network(WORK / "network32.onnx", 32, 32)
    in_turn, at_once = bench.measure(bench.ours(model, 2, mode="callers"))
    name = "two models run by two callers at once, to running them in turn"
    yield [name, ratio(at_once, in_turn)]
    for shape in (graphs.chain, graphs.fan, graphs.wavefront):
        small, large = (
            bench.ours(graphs.write_empty_ops(WORK / f"{count}.yaml", shape(count)), 2, mode="load")
            for count in (NODES, 10 * NODES)
        )
        figures = bench.measure(small, large)
        for i, what in enumerate(("time", "memory")):
            name = f"{what} to load and first run a {shape.__name__}, 100,000 nodes to 10,000"
            yield [name, ratio(figures[i + 2], figures[i])]


SECTIONS: list[tuple[Callable[[Bench], Rows], str, list[str]]] = [
    (
        empty_ops,
        "10,000 empty ops, in ns for each",
        ["graph", "gengine", "Taskflow", "oneTBB", "speed-up"],
    ),
    (scalar_work, "Scalar work, in ns", ["work", "gengine", "ONNX Runtime", "speed-up"]),
    (map_rows, "An Add in a Map and in a While, in ns", ["row", "a row", "an iteration", "ratio"]),
    (two_threads, "A second thread, in µs", ["model", "1 thread", "2 threads", "speed-up"]),
    (bounds, "Ratios of cost", ["comparison", "ratio"]),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--peers", type=Path, default=programs.PEERS, help="the prefix with the peers' headers")
    add("--rounds", type=int, default=9)
    add("--only", choices=[rows.__name__ for rows, _, _ in SECTIONS], help="print one table")
    options = parser.parse_args()
    bench = Bench(options.build, options.peers, options.rounds)
    software = f"{output_of([bench.tasks]).strip()}, ONNX Runtime {onnxruntime.__version__}"
    parts = [f"Hardware: {hardware()}.\nPeers: {software}."]
    for rows, title, header in SECTIONS:
        if options.only in (None, rows.__name__):
            parts.append(table(title, header, rows(bench)))
            print(parts[-1], flush=True)
    if not options.only:
        replace_section(ROOT / "docs/executor.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
