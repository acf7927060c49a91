"""Gathers the small files that the tests write, as fuzzing seeds: seeds.py FOLDER [PYTEST...]"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import ROOT, gengine  # noqa: E402

TARGETS = ("yaml", "onnx", "tflite", "ms", "npy", "safetensors", "wav", "picture", "frames")
MOST_BYTES = 16384
MOST_TENSOR_FILES = 300


def keep(folder, target, data):
    (folder / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


def as_graph_file(model, scratch):
    """Without its weights, since the targets have no file access. None if it does not convert."""
    if gengine("convert", model, "-o", scratch / "seed.yaml", status=None).returncode != 0:
        return None
    return re.sub(rb"weights: .*\n", b"", (scratch / "seed.yaml").read_bytes(), count=1)


def gather(folder, scratch, target):
    pattern = {"picture": "picture", "frames": "frames.*"}.get(target, f"*.{target}")
    found = [path for top in (ROOT / "graphs", scratch / "tests") for path in top.rglob(pattern)]
    small = [path for path in found if path.is_file() and path.stat().st_size <= MOST_BYTES]
    for path in small[: MOST_TENSOR_FILES if target == "npy" else None]:
        keep(folder, target, path.read_bytes())
        if target in ("onnx", "tflite", "ms") and (text := as_graph_file(path, scratch)):
            keep(folder, "yaml", text)


def main(folder, *selection):
    for target in TARGETS:
        (Path(folder) / target).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={scratch}/tests", *selection]
        # Other people's models stay out, since the corpora are part of the repository.
        command += ["--ignore=tests/conformance/test_node_tests.py"]
        environment = os.environ | {"GENGINE_TEST_DATA": f"{scratch}/none"}
        subprocess.run(command, cwd=ROOT, env=environment, check=False)
        for target in TARGETS:
            gather(Path(folder), Path(scratch), target)


if __name__ == "__main__":
    main(*sys.argv[1:])
