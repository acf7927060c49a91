"""Downloads the public models and pictures that some tests and the benchmark read.

Each model becomes a case for `gengine check`, with outputs from ONNX Runtime or LiteRT.
Run it with build/venv/bin/python, which scripts/venv makes.
"""

import argparse
import json
import shutil
import sys
import tempfile
import tomllib
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from PIL import Image

HERE = Path(__file__).resolve().parent
Arrays = list[NDArray[Any]]


def run_onnx(model: Path, inputs: Arrays) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    names = [port.name for port in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


def run_tflite(model: Path, inputs: Arrays) -> Arrays:
    """On the default path: the reference kernels round twice, and drift from it in 8 bits."""
    runner = Interpreter(str(model))
    runner.allocate_tensors()
    for port, array in zip(runner.get_input_details(), inputs, strict=True):
        runner.set_tensor(port["index"], array)
    runner.invoke()
    return [runner.get_tensor(port["index"]) for port in runner.get_output_details()]


def make_input(photo: Path, dtype: str, shape: list[int], low: float, high: float) -> NDArray[Any]:
    """Noise would leave a classifier between two classes, where rounding decides."""
    if len(shape) == 4 and 3 in shape:
        axis = shape.index(3)
        height, width = (shape[i] for i in (1, 2, 3) if i != axis)
        pixels = np.asarray(Image.open(photo).resize((width, height)))
        shares = np.moveaxis(pixels[None], 3, axis) / 255
    else:
        shares = np.random.default_rng(0).random(shape)
    return np.asarray(low + shares * (high - low)).astype(dtype)


def write_case(model: Path, entry: dict[str, Any], photo: Path) -> None:
    inputs = [make_input(photo, *described) for described in entry["inputs"]]
    outputs = (run_onnx if model.suffix == ".onnx" else run_tflite)(model, inputs)
    data_set = model.with_name("test_data_set_0")
    data_set.mkdir()
    for prefix, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            np.save(data_set / f"{prefix}_{index}.npy", array)
    model.with_name("data.json").write_text(json.dumps(entry["tolerance"]))


def fetch(folder: Path, server: str) -> None:
    for name, entry in tomllib.loads((HERE / "public_models.toml").read_text()).items():
        repository, commit, path = entry["source"]
        url = f"{server}/{repository}/raw/{commit}/{path}"
        print(f"{name}: {entry['licence']}", file=sys.stderr)
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                target.write_bytes(response.read())
        except OSError as error:
            sys.exit(f"cannot download {url}: {error}")
        if "inputs" in entry:
            write_case(target, entry, folder / "pictures/parrot.jpg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE.parent / "build-data")
    parser.add_argument("--server", default="https://github.com", help="GitHub, or a mirror of it")
    options = parser.parse_args()
    if options.folder.exists():
        sys.exit(f"{options.folder} exists; remove it to fetch it again")
    # The folder appears only when it is whole, since the tests take it to be so.
    with tempfile.TemporaryDirectory(dir=options.folder.parent) as scratch:
        fetch(Path(scratch, "data"), options.server)
        shutil.move(Path(scratch, "data"), options.folder)


if __name__ == "__main__":
    main()
