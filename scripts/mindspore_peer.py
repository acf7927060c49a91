"""MindSpore Lite's converter and runtime, as a child process of the tests or the benchmark.

scripts/mindspore-python runs this file under Python 3.7. `Peer` is the parent's side. They exchange
a line of JSON for each call, and arrays as .npy files.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

PYTHON = Path(__file__).with_name("mindspore-python")
# On some files MindSpore Lite allocates without end, or hangs.
MOST_BYTES = 8 << 30
MOST_SECONDS = 300
RETIRED = 77  # the exit status of a worker that makes room for the next


class PeerError(Exception):
    """MindSpore Lite refused a model, or crashed on it."""


def converted_inputs(source: Path, inputs: list[Any]) -> list[Any]:
    """The converter gives ONNX images their channels last, and narrows 64 bits to 32."""
    narrow = {"int64": "int32", "float64": "float32"}
    moved = [
        x.transpose(0, 2, 3, 1) if x.ndim == 4 and source.suffix == ".onnx" else x for x in inputs
    ]
    return [np.array(x, narrow.get(x.dtype.name, x.dtype), order="C") for x in moved]


class Peer:
    def __init__(self) -> None:
        self.child = subprocess.Popen(
            [PYTHON, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self) -> Peer:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.communicate()

    def call(self, name: str, *arguments: object) -> Any:
        assert self.child.stdin and self.child.stdout
        print(json.dumps([name, *arguments], default=str), file=self.child.stdin, flush=True)
        reply = json.loads(self.child.stdout.readline())
        if "error" in reply:
            raise PeerError(reply["error"])
        return reply["result"]

    def convert(self, source: Path, target: Path, config: str = "", **settings: object) -> None:
        """`config` is the text of a configuration file, and `settings` are a Converter's."""
        self.call("convert", source, target, config, settings)

    def load(self, model: Path, inputs: list[Any], threads: int = 1) -> None:
        """Makes this the model that `run` and `time` use."""
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/inputs.npz", *inputs)
            self.call("load", model, f"{folder}/inputs.npz", threads)

    def run(self) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            self.call("run", f"{folder}/outputs.npz")
            return list(np.load(f"{folder}/outputs.npz").values())

    def time(self, runs: int) -> list[float]:
        """The seconds of each of so many runs."""
        return list(self.call("time", runs))


class Runtime:
    """The child's side of each call."""

    def __init__(self) -> None:
        import mindspore_lite

        self.lite = mindspore_lite

    def convert(self, source: str, target: str, config: str, settings: dict[str, Any]) -> None:
        converter = self.lite.Converter()
        converter.save_type = self.lite.ModelType.MINDIR_LITE
        for name, value in settings.items():
            kind = type(getattr(converter, name))  # an enumeration goes by a member's name
            setattr(converter, name, kind[value] if hasattr(kind, "__members__") else value)
        with tempfile.NamedTemporaryFile("w", suffix=".cfg") as file:
            print(config, file=file, flush=True)
            converter.convert(
                self.lite.FmkType[Path(source).suffix[1:].upper()],
                source,
                str(Path(target).with_suffix("")),
                config_file=file.name if config else "",
            )

    def load(self, path: str, inputs: str, threads: int) -> None:
        arrays = list(np.load(inputs).values())
        context = self.lite.Context()
        context.target = ["cpu"]
        context.cpu.thread_num = threads
        self.model = self.lite.Model()
        self.model.build_from_file(path, self.lite.ModelType.MINDIR_LITE, context)
        shapes = [list(array.shape) for array in arrays]
        if shapes != [tensor.shape for tensor in self.model.get_inputs()]:
            self.model.resize(self.model.get_inputs(), shapes)
        self.inputs = self.model.get_inputs()
        for index, tensor in enumerate(self.inputs):
            tensor.set_data_from_numpy(arrays[index])

    def run(self, outputs: str) -> None:
        np.savez(outputs, *(y.get_data_to_numpy() for y in self.model.predict(self.inputs)))

    def time(self, runs: int) -> list[float]:
        """Calls the binding itself, to leave out the checks of its Python wrapper."""
        inputs = [tensor._tensor for tensor in self.inputs]
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            self.model._model.predict(inputs)
            times.append(time.perf_counter() - start)
        return times


def serve() -> None:
    """A worker answers until it crashes, as MindSpore Lite often makes it, or has converted a
    model, after which the converter refuses some others. Then another worker starts."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    runtime = Runtime()
    with open(os.environ.get("GENGINE_MINDSPORE_LOG", os.devnull), "a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    while os.fork():
        status = os.wait()[1]
        if status == 0:
            return
        if status != RETIRED << 8:
            print(json.dumps({"error": "MindSpore Lite crashed"}), file=replies)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        signal.alarm(MOST_SECONDS)
        try:
            reply = {"result": getattr(runtime, name)(*arguments)}
        except (RuntimeError, ValueError, TypeError, MemoryError) as error:
            reply = {"error": str(error)}
        signal.alarm(0)
        print(json.dumps(reply), file=replies)
        if name == "convert":
            os._exit(RETIRED)
    os._exit(0)


if __name__ == "__main__":
    serve()
