"""Measures a cold start in a fresh process: startup.py ENGINE BUILD MODEL INPUTS.npz THREADS

ENGINE is gengine, onnxruntime, or a folder for gengine to use as its cache.

Prints the seconds from opening the model to the first result, and the most bytes that were
resident meanwhile, mapped files included, above those of the idle process.
"""

import sys
import time
from pathlib import Path

import numpy as np
from engines import OnnxRuntime
from library import Gengine


def resident(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def main(name: str, build: str, model: str, archive: str, threads: str) -> None:
    engine = (
        OnnxRuntime(fixes_shapes=False)
        if name == "onnxruntime"
        else Gengine(Path(build), cache_dir=None if name == "gengine" else name)
    )
    if isinstance(engine, Gengine):
        engine.load_plugins()
    inputs = list(np.load(archive).values())
    idle = resident("VmRSS")
    start = time.perf_counter()
    loaded = engine.load(Path(model), inputs, int(threads))
    loaded.run()
    print(time.perf_counter() - start, resident("VmHWM") - idle)


if __name__ == "__main__":
    main(*sys.argv[1:])
