#!/usr/bin/env python3
"""Times chat.yaml and transcribe.yaml against llama.cpp, whisper.cpp and ONNX Runtime.

It rewrites the tables in docs/language-models.md, unless it is given --only.
"""

import argparse
import importlib.metadata
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import programs
from compare import ROOT, wait_until_idle
from language import chat_engines, exported, files, speech, whisper_engines
from language.memory import ENGINES as MEMORY_ENGINES
from report import hardware, milliseconds, ratio, replace_section, table

BEGIN, END = "<!-- bench/generation.py: begin -->", "<!-- bench/generation.py: end -->"
BITS, THREADS, CONTEXTS, PROMPT = (16, 8, 4), (1, 2), (128, 2000), 512
NEW_TOKENS, ROUNDS = 48, 5
CACHE_BYTES = 30 * 2 * 192 * 4  # for each token of SmolLM2
PEERS = ("llama_cpp_python", "pywhispercpp", "onnxruntime", "onnxruntime-genai")

Times = dict[str, float]


def take_turns(names: list[str], measure: Callable[[str], float], rounds: int = ROUNDS) -> Times:
    times: dict[str, list[float]] = {name: [] for name in names}
    for name in names * rounds:
        wait_until_idle()
        times[name].append(measure(name))
    return {name: statistics.median(each) for name, each in times.items()}


def cells(times: Times, peers: int = 2) -> list[str]:
    """The times, and the speed-up of the first over the fastest of the last `peers`."""
    values = list(times.values())
    return [*map(milliseconds, values), ratio(min(values[-peers:]) / values[0])]


def bandwidth(threads: int) -> float:
    (ROOT / "build-bench/language").mkdir(parents=True, exist_ok=True)
    return float(programs.output_of([programs.build("language/bandwidth.c", []), threads]))


def time_chat(build: Path, bits: int, threads: int, length: int, count: int) -> Times:
    """The time for a token if it generates several, and else that up to the first."""
    prompt = chat_engines.prompt_of(length)
    loaded = {
        name: load(build, bits, threads, length + count)
        for name, load in chat_engines.ENGINES.items()
    }

    def measure(name: str) -> float:
        gaps = np.diff(loaded[name](prompt, count))
        return float(np.median(gaps[1:]) if count > 1 else gaps[0])

    return take_turns(list(loaded), measure, ROUNDS if length <= PROMPT else 3)


def generating(build: Path) -> Iterator[str]:
    peaks, rows = {threads: bandwidth(threads) for threads in THREADS}, []
    for bits, length, threads in ((b, n, t) for b in BITS for n in CONTEXTS for t in THREADS):
        times = time_chat(build, bits, threads, length, NEW_TOKENS)
        read = files.weight_bytes(files.quantised(files.endless_graph(), bits, build))
        read += CACHE_BYTES * (length + NEW_TOKENS // 2)
        rates = f"{1 / times['gengine']:.0f}", f"{read / times['gengine'] / peaks[threads]:.0%}"
        rows.append([str(bits), f"{length:,}", str(threads), *cells(times), *rates])
    header = ["bits", "context", "threads", *times, "speed-up", "tokens/s", "of the bandwidth"]
    yield table("Generating, in ms a token", header, rows)
    rates_text = " and ".join(f"{peaks[threads] / 1e9:.0f}" for threads in THREADS)
    yield f"One thread and two can read {rates_text} GB/s from memory."


def prompts(build: Path) -> Iterator[str]:
    rows = [
        [str(bits), str(threads), *cells(time_chat(build, bits, threads, PROMPT, 1))]
        for bits in BITS
        for threads in THREADS
    ]
    header = ["bits", "threads", *chat_engines.ENGINES, "speed-up"]
    yield table(f"A prompt of {PROMPT} tokens, in ms", header, rows)


def time_whisper(build: Path, threads: int) -> Times:
    clips = [speech.spoken(voice, 30) for voice in speech.VOICES]
    loaded = {name: load(build, threads) for name, load in whisper_engines.ENGINES.items()}
    words = [len(" ".join(map(transcribe, clips)).split()) for transcribe in loaded.values()]
    if max(words) > 1.05 * min(words):
        raise SystemExit(f"the engines heard {words} words, so their work differs")

    def measure(name: str) -> float:
        start = time.perf_counter()
        for clip in clips:
            loaded[name](clip)
        return (time.perf_counter() - start) / len(clips)

    return take_turns(list(loaded), measure)


def whisper(build: Path) -> Iterator[str]:
    rows = [[str(threads), *cells(time_whisper(build, threads))] for threads in THREADS]
    header = ["threads", *whisper_engines.ENGINES, "speed-up"]
    yield table("Whisper tiny on 30 s, in ms", header, rows)


def time_export(build: Path, length: int, threads: int) -> Times:
    tokens = chat_engines.prompt_of(length + NEW_TOKENS).tokens
    return take_turns(
        list(exported.ENGINES),
        lambda name: exported.token_seconds(name, build, threads, tokens, NEW_TOKENS),
        rounds=3,
    )


def exports(build: Path) -> Iterator[str]:
    rows = [
        [f"{length:,}", str(threads), *cells(time_export(build, length, threads), peers=1)]
        for length in CONTEXTS
        for threads in THREADS
    ]
    header = ["context", "threads", *exported.ENGINES, "speed-up"]
    yield table("An exported decoder of 4 bits, in ms a token", header, rows)


def memory(build: Path) -> Iterator[str]:
    os.environ["PYTHONPATH"] = str(ROOT / "bench")
    rows = []
    for bits, length in ((b, n) for b in BITS for n in CONTEXTS):
        for has_short_cache in (False, True):  # so that no file is made while memory is measured
            files.quantised(files.endless_graph(has_short_cache), bits, build)
        files.gguf_file(bits)
        command = [sys.executable, "-m", "language.memory"]
        peaks = [
            int(programs.output_of([*command, name, build, bits, length]))
            for name in MEMORY_ENGINES
        ]
        ours, theirs, short = (f"{each / 1e6:.0f}" for each in peaks)
        rows.append([str(bits), f"{length:,}", ours, theirs, ratio(peaks[0] / peaks[1]), short])
    first, second, third = MEMORY_ENGINES
    yield table("Peak memory, in MB", ["bits", "context", first, second, "share", third], rows)


PARTS = {each.__name__: each for each in (generating, prompts, whisper, exports, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", nargs="+", choices=PARTS)
    options = parser.parse_args()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in PEERS)
    parts = [f"Hardware: {hardware()}.\nPeers: {versions}."]
    for name in options.only or PARTS:
        for part in PARTS[name](options.build):
            print(part, end="\n\n", flush=True)
            parts.append(part)
    if not options.only:
        replace_section(ROOT / "docs/language-models.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
