"""Builds the benchmarks' C programs, and runs them in turn."""

import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "build-bench/executor/peers"

Command = Sequence[object]


def output_of(command: Command) -> str:
    """What a command says on standard error shows only if it fails, since the peers log there."""
    done = subprocess.run([str(word) for word in command], text=True, capture_output=True)
    if done.returncode != 0:
        raise SystemExit(f"{done.stderr}status {done.returncode} from {' '.join(done.args)}")
    return done.stdout


def build(source: str, flags: Command, is_ours: bool = False) -> Path:
    path = ROOT / "bench" / source
    program = (ROOT / "build-bench" / source).with_suffix("")
    if is_ours or not program.exists() or program.stat().st_mtime < path.stat().st_mtime:
        compiler = "cc" if path.suffix == ".c" else "c++"
        output_of([compiler, "-O2", "-DNDEBUG", "-pthread", path, "-o", program, *flags])
    return program


def gengine_flags(folder: Path) -> Command:
    found = [*folder.glob("lib/.libs/libgengine.so"), *folder.glob("lib/libgengine.so")]
    if not found:
        raise SystemExit(f"{folder} has no libgengine.so: build it, or name a folder by --build")
    return [f"-I{ROOT}/include", found[0], f"-Wl,-rpath,{found[0].parent.resolve()}"]


def peer_headers(prefix: Path) -> Path:
    if not prefix.exists():
        packages = ["taskflow", "onnxruntime-cpp"]
        output_of(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages])
    return prefix / "include"


def onnxruntime_command(source: str, prefix: Path) -> Command:
    """The program, and as its first argument the library of Python's onnxruntime."""
    headers = next(peer_headers(prefix).glob("**/onnxruntime_c_api.h")).parent
    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    return [build(source, [f"-I{headers}", "-ldl"]), library]


def samples(rounds: int, commands: Sequence[Command]) -> list[list[float]]:
    """For each number that the commands print, its values over interleaved rounds."""
    printed = [
        [float(word) for command in commands for word in output_of(command).split()]
        for _ in range(rounds)
    ]
    return [list(values) for values in zip(*printed, strict=True)]


def medians(rounds: int, commands: Sequence[Command]) -> list[float]:
    return [statistics.median(values) for values in samples(rounds, commands)]
