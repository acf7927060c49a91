#!/usr/bin/env python3
"""Times log-mel against torchaudio, the FFT against PyTorch, and one frame of streaming graphs.

It rewrites the tables in docs/performance.md, unless it is given --graphs.
"""

import argparse
import functools
import importlib.metadata
import json
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compare import time_block
from engines import Loaded
from library import Gengine
from report import hardware, ratio, replace_section, table
from sound_conventions import ROOT, recording
from torchaudio import transforms

BEGIN, END = "<!-- bench/sound.py: begin -->", "<!-- bench/sound.py: end -->"


def compare(
    engine: Gengine,
    node: dict[str, Any],
    x: Any,
    peer: Callable[[], Any],
    threads: int,
    rounds: int,
) -> tuple[Any, list[str]]:
    """Gives gengine's result, and a table's cells: both times and the median of their ratios."""
    torch.set_num_threads(threads)
    graph = {
        "gengine": 1,
        "inputs": {"x": {"type": "float32", "shape": x.shape}},
        "nodes": [{**node, "in": "x", "out": "y"}],
        "outputs": ["y"],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.json").write_text(json.dumps(graph))
        ours = engine.load(Path(folder, "graph.json"), [x], threads)
    theirs = Loaded(peer, list, lambda: None)
    times = np.array([[time_block(ours), time_block(theirs)] for _ in range(rounds)]) * 1e6
    (result,) = ours.outputs()
    ours.close()
    medians, gain = np.median(times, 0), np.median(times[:, 1] / times[:, 0])
    return result, [f"{medians[0]:,.1f}", f"{medians[1]:,.1f}", ratio(float(gain))]


def check(got: Any, want: Any, tolerance: float) -> None:
    if got.shape != want.shape or not abs(got - want).max() <= tolerance:
        raise SystemExit("gengine's result is not the peer's")


def time_log_mel(engine: Gengine, rounds: int) -> Iterator[list[str]]:
    for seconds in (1, 30):
        x = recording(16000 * seconds)
        for length in (400, 512):
            mel = transforms.MelSpectrogram(n_fft=length, hop_length=160, n_mels=80)
            peer = functools.partial(
                torch.nn.Sequential(mel, transforms.AmplitudeToDB()), torch.from_numpy(x)
            )
            node = {"op": "sound.LogMel", "convention": "torchaudio", "fft_length": length}
            node |= {"sample_rate": 16000, "hop": 160, "bands": 80}
            for threads in (1, 2):
                got, cells = compare(engine, node, x, peer, threads, rounds)
                check(got, peer().numpy().T, 0.05)
                yield [f"{seconds} s", str(length), str(threads), *cells]


def time_fft(engine: Gengine, rounds: int) -> Iterator[list[str]]:
    for length, count in [(400, 1), (512, 1), (400, 3000), (512, 3000), (1009, 300), (1 << 20, 1)]:
        x = np.random.default_rng(0).standard_normal((count, length, 1), np.float32)
        peer = functools.partial(torch.fft.rfft, torch.from_numpy(x[..., 0]))
        got, cells = compare(engine, {"op": "DFT", "onesided": 1}, x, peer, 1, rounds)
        check(got, torch.view_as_real(peer()).numpy(), 1e-5 * length**0.5)
        yield [f"{length:,}", f"{count:,}", *cells]


def time_graphs(engine: Gengine, graphs: list[Path], rounds: int) -> Iterator[list[str]]:
    shapes = [re.findall(r"shape: (\[[\d, ]+\]), sample_rate", g.read_text())[0] for g in graphs]
    frames = [np.resize(recording(16000)[2000:], json.loads(shape)) for shape in shapes]
    loaded = [engine.load(graph, [x], 1) for graph, x in zip(graphs, frames, strict=True)]
    times = [[time_block(each) for each in loaded] for _ in range(rounds)]
    for graph, each, column in zip(graphs, loaded, zip(*times, strict=True), strict=True):
        each.outputs()  # raises if the runs failed
        yield [str(graph), f"{statistics.median(column) * 1e6:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--graphs", type=Path, nargs="+", help="time these, beside their models")
    options = parser.parse_args()
    engine = Gengine(options.build)
    if options.graphs:
        rows = time_graphs(engine, options.graphs, options.rounds)
        print(table("A frame on one thread", ["graph", "µs"], rows))
        return
    version = importlib.metadata.version
    with torch.inference_mode():
        parts = [
            f"Hardware: {hardware()}.\n"
            f"Peers: torchaudio {version('torchaudio')}, PyTorch {version('torch')}.",
            table(
                "Log-mel, in µs",
                ["sound", "`fft_length`", "threads", "gengine", "torchaudio", "speed-up"],
                time_log_mel(engine, options.rounds),
            ),
            table(
                "A real DFT on one thread, in µs",
                ["length", "signals", "gengine", "PyTorch", "speed-up"],
                time_fft(engine, options.rounds),
            ),
        ]
    print(*parts, sep="\n\n")
    replace_section(ROOT / "docs/performance.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
