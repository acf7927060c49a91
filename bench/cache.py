"""Times the first result with a cache folder, and what processes share, for docs/performance.md."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES, fetch
from compare import PAGE, ROOT, time_startup
from library import Gengine
from report import hardware, milliseconds, ratio, replace_section, table

BEGIN, END = "<!-- bench/cache.py: begin -->", "<!-- bench/cache.py: end -->"
MODELS = ROOT / "build-bench/models"
NAMES = ("resnet50", "resnet18", "mobilenet_v2", "minilm_128", "resnet50_qdq")
BY_NAME = {case.name: case for case in CASES}


def hold(name: str, folder: str) -> None:
    """Runs a model, and keeps it loaded until standard input ends."""
    path, inputs = fetch(BY_NAME[name], MODELS, MODELS)
    engine = Gengine(ROOT / "build", cache_dir=folder or None)
    engine.load_plugins()
    before = private_bytes()
    engine.load(path, inputs, 2).run()
    print(private_bytes() - before, flush=True)
    sys.stdin.read()


def private_bytes() -> int:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Private_"))


def second_process_megabytes(name: str, folder: str) -> str:
    command, sizes = [sys.executable, __file__, name, folder], []
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert stack.enter_context(process).stdout and process.stdout
            sizes.append(int(process.stdout.readline()))
    return f"{sizes[1] / 1e6:.1f}"


def measure(name: str) -> list[str]:
    with tempfile.TemporaryDirectory(dir=MODELS) as folder:
        found = fetch(BY_NAME[name], MODELS, MODELS)
        megabytes = [second_process_megabytes(name, each) for each in ("", folder)]
        starts = time_startup(*found, ROOT / "build", 2, 15, folder)
    theirs, plain, cached = (starts[each].seconds for each in ("onnxruntime", "gengine", folder))
    times = map(milliseconds, (theirs, plain, cached))
    row = [BY_NAME[name].title, *times, ratio(theirs / cached), *megabytes]
    print(*row, sep="  ", flush=True)
    return row


def main() -> None:
    header = ["", "ONNX Runtime, ms", "gengine, ms", "with the cache, ms", "speed-up"]
    header += ["a second process, MB", "with the cache, MB"]
    rows = table("First result with a cache folder", header, map(measure, NAMES))
    replace_section(PAGE, BEGIN, END, [f"Hardware: {hardware()}.", rows])


if __name__ == "__main__":
    hold(*sys.argv[1:]) if sys.argv[1:] else main()
