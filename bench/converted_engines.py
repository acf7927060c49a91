"""MNN and ncnn, which run a model only after their own converters have rewritten it."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cases import Arrays
from engines import Loaded


def converted(path: Path, folder: Path, suffix: str, command: Callable[[Path], list[Any]]) -> Path:
    """Runs a converter in a folder of its own, unless its result is there already."""
    name = path.parent.name if path.stem == "model" else path.stem
    result = folder / f"{name}.{suffix}"
    if not result.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as work:
            link = Path(work, f"model{path.suffix}")
            link.symlink_to(path.resolve())
            subprocess.run(command(link), cwd=work, capture_output=True, check=False)
            result.mkdir()
            for made in Path(work).glob(f"model.{suffix}*"):
                made.rename(result / made.name)
    if not any(result.iterdir()):
        raise RuntimeError("its converter fails")
    return result


def output_names(path: Path) -> list[str]:
    if path.suffix == ".tflite":
        from ai_edge_litert.interpreter import Interpreter

        return [port["name"] for port in Interpreter(str(path)).get_output_details()]
    import onnx

    return [port.name for port in onnx.load(path).graph.output]


class Mnn:
    def __init__(self, folder: Path) -> None:
        import MNN

        self.library, self.folder = MNN, folder
        self.version = f"MNN {MNN.version()}"

    def open(self, path: Path, inputs: Arrays, settings: dict[str, object]) -> tuple[Any, Any]:
        """An interpreter, and its session for the shape of the input."""
        # The mnnconvert command would also report its use over the network.
        script = "import sys, _tools; _tools.mnnconvert(sys.argv)"
        convert = [sys.executable, "-c", script, "-f", path.suffix[1:].upper()]
        convert += ["--MNNModel", "model.mnn", "--modelFile"]
        folder = converted(path, self.folder, "mnn", lambda link: [*convert, link])
        interpreter = self.library.Interpreter(str(folder / "model.mnn"))
        session = interpreter.createSession(settings)
        ports = interpreter.getSessionInputAll(session)
        if len(ports) != 1:
            raise RuntimeError("the benchmark gives it only one input")
        (port,), (array,) = ports.values(), inputs
        interpreter.resizeTensor(port, array.shape)
        interpreter.resizeSession(session)
        return interpreter, session

    def load(self, path: Path, inputs: Arrays, threads: int) -> Loaded:
        settings = {"numThread": threads, "precision": "high"}
        return self.bind(path, inputs, *self.open(path, inputs, settings))

    def bind(self, path: Path, inputs: Arrays, interpreter: Any, session: Any) -> Loaded:
        mnn = self.library
        order = mnn.Tensor_DimensionType_Caffe
        order = mnn.Tensor_DimensionType_Tensorflow if path.suffix == ".tflite" else order
        (port,), (array,) = interpreter.getSessionInputAll(session).values(), inputs
        array = array.astype(np.int32) if array.dtype == np.int64 else array
        given = mnn.Tensor(array.shape, port.getDataType(), array, order)
        names = output_names(path)

        def run() -> None:
            port.copyFrom(given)  # a run may overwrite its input
            interpreter.runSession(session)

        def read(name: str) -> Any:
            tensor = interpreter.getSessionOutput(session, name)
            room = np.zeros(tensor.getShape(), np.float32)
            host = mnn.Tensor(room.shape, mnn.Halide_Type_Float, room, order)
            tensor.copyToHostTensor(host)
            return np.array(host.getNumpyData())

        return Loaded(run, lambda: [read(name) for name in names])


class Ncnn:
    def __init__(self, folder: Path) -> None:
        import ncnn
        import pnnx

        self.library, self.folder = ncnn, folder
        self.converter = Path(pnnx.__file__).with_name("pnnx")
        self.version = f"ncnn {ncnn.__version__}"

    def plain_net(self) -> Any:
        """In float32, on the CPU."""
        net = self.library.Net()
        for option in filter(re.compile("use_(fp16|bf16|vulkan)").match, dir(net.opt)):
            setattr(net.opt, option, False)
        return net

    def convert(self, path: Path, *options: str) -> Path:
        """The path of its two files, without their suffixes."""
        options = ("fp16=0", *options)
        folder = converted(path, self.folder, "ncnn", lambda link: [self.converter, link, *options])
        return folder / "model.ncnn"

    def load(self, path: Path, inputs: Arrays, threads: int) -> Loaded:
        if path.suffix != ".onnx" or [array.dtype for array in inputs] != [np.float32]:
            raise RuntimeError("the benchmark gives it only ONNX models of one float32 input")
        stem, net = self.convert(path), self.plain_net()
        net.opt.num_threads = threads
        if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
            raise RuntimeError("it cannot load what its converter wrote")
        given, names = self.library.Mat(inputs[0][0]), sorted(net.output_names())
        results: list[Any] = []

        def run() -> None:
            with net.create_extractor() as extractor:
                extractor.input("in0", given)
                results[:] = [extractor.extract(name)[1] for name in names]

        return Loaded(run, lambda: [np.array(result)[None] for result in results])
