"""Loads a model in each engine, ready to be timed.

Inputs are bound beforehand and outputs stay where the engine puts them, so `run` is the thinnest
call that each Python interface has. An engine's constructor imports its library and does all
that needs no model.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from cases import Arrays


def keeps_its_inputs(_: Arrays) -> Callable[[], object]:
    raise NotImplementedError("this engine takes its inputs when it loads")


@dataclass
class Loaded:
    run: Callable[[], object]
    outputs: Callable[[], Arrays]
    close: Callable[[], None] = lambda: None
    # Gives a run of the same session on other inputs.
    with_inputs: Callable[[Arrays], Callable[[], object]] = keeps_its_inputs


class Engine(Protocol):
    version: str

    def load(self, path: Path, inputs: Arrays, threads: int) -> Loaded: ...


class OnnxRuntime:
    def __init__(self, fixes_shapes: bool = True) -> None:
        """Fixed shapes are its fastest mode, but finding their names takes a second load."""
        import onnxruntime

        self.library = onnxruntime
        self.fixes_shapes = fixes_shapes
        self.version = f"ONNX Runtime {onnxruntime.__version__}"

    def load(self, path: Path, inputs: Arrays, threads: int, outputs: Sequence[str] = ()) -> Loaded:
        options = self.library.SessionOptions()
        options.graph_optimization_level = self.library.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = self.library.InferenceSession(path, options, ["CPUExecutionProvider"])
        sizes = {
            name: size
            for port, array in zip(session.get_inputs(), inputs, strict=True)
            for name, size in zip(port.shape, array.shape, strict=True)
            if isinstance(name, str)
        }
        if sizes and self.fixes_shapes:
            for name, size in sizes.items():
                options.add_free_dimension_override_by_name(name, size)
            session = self.library.InferenceSession(path, options, ["CPUExecutionProvider"])

        def bind(arrays: Arrays) -> Any:
            binding = session.io_binding()
            for port, array in zip(session.get_inputs(), arrays, strict=True):
                binding.bind_cpu_input(port.name, array)
            for name in outputs or [port.name for port in session.get_outputs()]:
                binding.bind_output(name)
            return binding

        def with_inputs(arrays: Arrays) -> Callable[[], object]:
            chosen = binding if arrays is inputs else bind(arrays)
            return functools.partial(session.run_with_iobinding, chosen)

        binding = bind(inputs)
        return Loaded(with_inputs(inputs), binding.copy_outputs_to_cpu, with_inputs=with_inputs)


class OpenVino:
    def __init__(self, precision: str = "f32") -> None:
        import openvino

        self.precision = precision
        self.library = openvino
        self.core = openvino.Core()
        self.version = f"OpenVINO {openvino.__version__.split('-')[0]}"

    def load(self, path: Path, inputs: Arrays, threads: int) -> Loaded:
        model = self.core.read_model(path)
        # Static shapes are OpenVINO's fastest mode.
        model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": self.precision,
            "INFERENCE_NUM_THREADS": threads,
            # Pinning would outlast the call, and slow the other engines of this process.
            "ENABLE_CPU_PINNING": False,
        }
        request = self.core.compile_model(model, "CPU", settings).create_infer_request()
        for index, array in enumerate(inputs):
            request.get_input_tensor(index).data[...] = array
        # The base class skips the conversion of inputs in Python.
        infer = self.library._pyopenvino.InferRequest.infer
        return Loaded(
            functools.partial(infer, request, {}, share_outputs=True, decode_strings=False),
            lambda: [tensor.data.copy() for tensor in request.output_tensors],
        )


class LiteRt:
    def __init__(self) -> None:
        import ai_edge_litert.interpreter

        self.library = ai_edge_litert.interpreter
        self.version = f"LiteRT {ai_edge_litert.__version__}"

    def load(self, path: Path, inputs: Arrays, threads: int) -> Loaded:
        # XNNPACK is its default delegate.
        interpreter = self.library.Interpreter(str(path), num_threads=threads)
        interpreter.allocate_tensors()
        for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], array)
        ports = interpreter.get_output_details()
        return Loaded(
            interpreter.invoke, lambda: [interpreter.get_tensor(port["index"]) for port in ports]
        )
