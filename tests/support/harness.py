"""Runs the gengine command for the Python tests, and writes cases for `gengine check`."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GENGINE_BUILD", ROOT / "build")).resolve()
COMMAND = str(BUILD / ".libs" / "gengine")
PLUGINS = BUILD / "lib" / ".libs" / "gengine"
# For a build for another CPU, such as "qemu-aarch64 -cpu max".
EMULATOR = os.environ.get("GENGINE_EMULATOR", "").split()

# Other people's models and pictures, which are no part of the repository.
DATA = Path(subprocess.check_output([ROOT / "scripts/data-folder"], text=True).strip())
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="needs the public models, which scripts/fetch_models.py gets"
)

# The three ways to run a model, which must all agree.
MODES = [(), ("--no-optimize",), ("--reference",)]


def gengine(*arguments, status=0, env=None, **options):
    """Runs the command and asserts its exit status, unless that is None."""
    done = subprocess.run(
        [*EMULATOR, COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        timeout=600,
        check=False,
        **options,
    )
    assert status in (None, done.returncode), (
        f"exit {done.returncode}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    )
    return done


def write_value(stem, value):
    """Saves an array, or an ONNX proto, under a name that lacks its suffix."""
    if not hasattr(value, "SerializeToString"):
        value = np.asarray(value)
        if value.dtype != object and value.dtype.type.__module__ != "ml_dtypes":
            return np.save(f"{stem}.npy", value)
        value = numpy_helper.from_array(value)
    return Path(f"{stem}.pb").write_bytes(value.SerializeToString())


def write_case(folder, model, data_sets, rtol=1e-4, atol=1e-5):
    """Writes a ModelProto, .tflite or .ms bytes or a graph's text, with (inputs, outputs) lists."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(model, bytes):
        (folder / ("model.ms" if model[4:8] == b"MSL2" else "model.tflite")).write_bytes(model)
    elif isinstance(model, str):
        (folder / "model.yaml").write_text(model)
    else:
        (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}))
    for number, (inputs, outputs) in enumerate(data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        for prefix, arrays in (("input", inputs), ("output", outputs)):
            for index, array in enumerate(arrays):
                write_value(data_set / f"{prefix}_{index}", array)
    return folder


def check_all_modes(*folders):
    """Asserts that the cases pass with and without optimisation, and on the reference path."""
    for mode in MODES:
        gengine("check", *folders, *mode)


def run_outputs(folder, model, *arguments):
    """Runs a model, with its outputs written under `folder`, and returns them as arrays."""
    target = Path(tempfile.mkdtemp(dir=folder))
    gengine("run", model, *arguments, "--output-dir", target)
    count = len(list(target.glob("output_*")))
    return [np.load(target / f"output_{i}.npy") for i in range(count)]


def assert_same(got, want):
    """The same type, shape and values."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(got, want)
