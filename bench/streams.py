"""Times state and streams against ONNX Runtime, LiteRT and MediaPipe, for docs/performance.md.

It needs Python's onnx, onnxruntime and ai-edge-litert. It gets the models from GitHub, MediaPipe
with pip, and ONNX Runtime's header with micromamba, unless it has them already.
"""

import argparse
import importlib.metadata
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import programs
import stream_graphs as graphs
from numpy.typing import NDArray
from programs import ROOT, Command, output_of
from report import hardware, ratio, replace_section, table, threads_title

WORK = ROOT / "build-bench/streams"
BEGIN, END = "<!-- bench/streams.py: begin -->", "<!-- bench/streams.py: end -->"
MEDIAPIPE = "0.10.21"  # Later wheels have no CalculatorGraph.
MICRO = "tensorflow/tflite-micro/raw/90b983c2b3f1480642e040bbd2ddb37b998f3424/tensorflow/lite/micro"
SOURCES = {
    "person_detection": f"{MICRO}/models/person_detect.tflite",
    "dtln_noise_suppression": f"{MICRO}/examples/dtln/dtln_noise_suppression.tflite",
    "wake_word_vad": "esphome/micro-wake-word-models/raw/"
    "05b65922cc433c9df13e98e32a7fe520758c837e/models/v2/vad.tflite",
    "silero_vad": "snakers4/silero-vad/raw/"
    "806dcba3f0b5d95282d0889a074954a2f8c6397b/src/silero_vad/data/silero_vad.onnx",
}
OURS, THEIRS, UNREAD = WORK / "ours.bin", WORK / "theirs.bin", "/dev/null"

Row = list[str]
Times = NDArray[np.float64]  # in ns, one for each round


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        WORK.mkdir(parents=True, exist_ok=True)
        flags = programs.gengine_flags(options.build)
        self.program = programs.build("streams/time_stream.c", flags, is_ours=True)

    def model(self, name: str) -> Path:
        file = Path(name, "model").with_suffix(Path(SOURCES[name]).suffix)
        for folder in (*self.options.models, WORK):
            if (folder / file).exists():
                return Path(folder, file)
        url = f"https://github.com/{SOURCES[name]}"
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                data = response.read()
        except OSError as error:
            sys.exit(f"cannot download {url}: {error}\n--models names a folder that has {file}")
        (WORK / name).mkdir(exist_ok=True)
        (WORK / file).write_bytes(data)
        return WORK / file

    def measure(self, *commands: Command) -> list[Times]:
        return [np.array(times) for times in programs.samples(self.options.rounds, commands)]

    def ours(self, mode: str, model: Path, frames: Path, threads: int, last: object) -> Command:
        return [self.program, mode, model, frames, threads, last]


def write_frames(values: NDArray[Any]) -> Path:
    values.tofile(WORK / "frames.bin")
    return WORK / "frames.bin"


def noise(dtype: str, size: int) -> Path:
    rng = np.random.default_rng(0)
    shape = (32, size)
    values = rng.integers(-128, 128, shape) if dtype == "int8" else rng.normal(0, 0.1, shape)
    return write_frames(values.astype(dtype))


def check_results(name: str, dtype: str, tolerance: float) -> None:
    ours, theirs = (np.fromfile(path, dtype).astype(float) for path in (OURS, THEIRS))
    if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= tolerance:
        sys.exit(f"{name}: {OURS} and {THEIRS} differ by more than {tolerance}")


def median_ratio(ratios: Times) -> str:
    """A machine that flips between two speeds can put two medians on different sides."""
    return ratio(float(np.median(ratios)))


def microseconds(times: Times) -> str:
    nanoseconds = np.median(times)
    return f"{nanoseconds / 1e3:.0f}" if nanoseconds >= 1e5 else f"{nanoseconds / 1e3:#.3g}"


def compared(name: str, ours: Times, peer: str, theirs: Times) -> Row:
    return [name, microseconds(ours), peer, microseconds(theirs), median_ratio(theirs / ours)]


def on_two_threads(bench: Bench, name: str, model: Path, frames: Path) -> Row:
    twice = ["sh", "-c", '"$@" & "$@"; wait', "sh", *bench.ours("stream", model, frames, 1, UNREAD)]
    one, two, alone, left, right = bench.measure(
        bench.ours("stream", model, frames, 1, THEIRS),
        bench.ours("stream", model, frames, 2, OURS),
        bench.ours("run", model, frames, 2, UNREAD),
        twice,
    )
    check_results(name, "uint8", 0)
    rates = (f"{1e9 / np.median(times):,.0f}" for times in (one, alone, two))
    return [name, *rates, median_ratio(one / two), median_ratio(one / left + one / right)]


def person(bench: Bench) -> list[Row]:
    model, frames = bench.model("person_detection"), noise("int8", 96 * 96)
    return [on_two_threads(bench, "person detection, 96×96, int8", model, frames)]


def stages(bench: Bench) -> list[Row]:
    model, frames = graphs.write_stages(WORK / "stages.yaml", 128), noise("float32", graphs.ROW[1])
    return [on_two_threads(bench, "two stateful stages in a row", model, frames)]


def silero(bench: Bench) -> list[Row]:
    model, frames = bench.model("silero_vad"), noise("float32", graphs.WINDOW[1])
    peer = programs.onnxruntime_command("streams/time_onnxruntime.c", bench.options.peers)
    ours, theirs = bench.measure(
        bench.ours("run", graphs.write_silero(WORK / "silero.yaml", model), frames, 1, OURS),
        [*peer, model, frames, THEIRS],
    )
    check_results("Silero VAD", "float32", 1e-4)
    return [compared("Silero VAD", ours, "ONNX Runtime", theirs)]


def versus_litert(bench: Bench, name: str, model: Path, frames: Path, dtype: str) -> Row:
    peer = [sys.executable, ROOT / "bench/stream_peers.py", "litert", model, frames, THEIRS]
    ours, theirs = bench.measure(bench.ours("run", model, frames, 1, OURS), peer)
    check_results(name, dtype, 25)
    return compared(name, ours, "LiteRT", theirs)


def dtln(bench: Bench) -> list[Row]:
    model = bench.model("dtln_noise_suppression")
    return [versus_litert(bench, "DTLN", model, noise("int8", 257), "int8")]


def wake_word(bench: Bench) -> list[Row]:
    model = bench.model("wake_word_vad")
    return [versus_litert(bench, "wake word", model, noise("int8", 3 * 40), "uint8")]


def empty(bench: Bench) -> list[Row]:
    folder = WORK / f"mediapipe-{MEDIAPIPE}"
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        output_of([*install, folder, f"mediapipe=={MEDIAPIPE}"])
    model, frames = graphs.write_pass_through(WORK / "empty.yaml"), noise("float32", 1)
    one, two, read, unread = bench.measure(
        *(bench.ours("single", model, frames, threads, OURS) for threads in (1, 2)),
        [sys.executable, ROOT / "bench/stream_peers.py", "mediapipe", folder],
    )
    return [
        compared("an empty frame", one, "MediaPipe", read),
        compared("", one, "MediaPipe, with its result unread", unread),
        compared("the same on 2 threads", two, "MediaPipe", read),
    ]


def long_life(bench: Bench) -> list[Row]:
    model, frames = graphs.write_moving_mean(WORK / "mean.yaml"), noise("float32", graphs.ROW[1])
    rows = []
    for threads in (1, 2):
        command = bench.ours("long", model, frames, threads, 10_000_000)
        count, *sizes = programs.medians(1, [command])
        rows.append([threads_title(threads), f"{count:.0f}", *(f"{n / 1e3:,.0f}" for n in sizes)])
    return rows


def growth(bench: Bench) -> list[Row]:
    frames, counts = noise("float32", graphs.ROW[1]), (1000, 10_000)
    state = graphs.write_growing_state(WORK / "state.yaml")
    loops = [graphs.write_growing_loop(WORK / f"loop{count}.yaml", count) for count in counts]
    cases = {
        "a state": [bench.ours("first", state, frames, 1, count) for count in counts],
        "a loop's operand": [bench.ours("first", loop, frames, 1, 1) for loop in loops],
    }
    times = {name: bench.measure(*commands) for name, commands in cases.items()}
    return [
        [name, *map(microseconds, pair), median_ratio(pair[1] / pair[0])]
        for name, pair in times.items()
    ]


TABLES: list[tuple[str, Row, list[Callable[[Bench], list[Row]]]]] = [
    (
        "Frames a second",
        [
            "model",
            "a stream, 1 thread",
            "runs, 2 threads",
            "a stream, 2 threads",
            "speed-up",
            "two processes",
        ],
        [person, stages],
    ),
    (
        "One frame, in µs",
        ["model", "gengine", "peer", "its time", "speed-up"],
        [silero, dtln, wake_word, empty],
    ),
    (
        "Ten million frames",
        ["a moving mean", "allocations", "resident KB before", "and after"],
        [long_life],
    ),
    (
        "A Concat that appends 256 bytes, in µs",
        ["to", "1,000 times", "10,000 times", "ratio"],
        [growth],
    ),
]


def main() -> None:
    names = [rows.__name__ for _, _, group in TABLES for rows in group]
    data = Path(output_of([ROOT / "scripts/data-folder"]).strip(), "models")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--peers", type=Path, default=programs.PEERS, help="the prefix with the peers' headers")
    add(
        "--models",
        type=Path,
        nargs="+",
        default=[data],
        action="extend",
        help="more folders that have models, such as wake_word_vad/model.tflite",
    )
    add("--rounds", type=int, default=25)
    add("--only", nargs="+", choices=names, help="print these rows, and leave the page alone")
    options = parser.parse_args()
    bench = Bench(options)
    version = importlib.metadata.version
    peers = f"ONNX Runtime {version('onnxruntime')}, LiteRT {version('ai-edge-litert')}"
    parts = [f"Hardware: {hardware()}.\nPeers: {peers}, MediaPipe {MEDIAPIPE}."]
    for title, header, group in TABLES:
        chosen = [rows for rows in group if rows.__name__ in (options.only or names)]
        if chosen:
            parts.append(table(title, header, [row for rows in chosen for row in rows(bench)]))
            print(parts[-1], end="\n\n", flush=True)
    if not options.only:
        replace_section(ROOT / "docs/performance.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
