"""Loads a case on the GPU in each engine, and makes sure that the GPU is what runs it.

A run starts with float32 inputs in the host's memory, and ends with float32 outputs there. A
constructor raises RuntimeError, with the reason, if its engine cannot use the device.
"""

import copy
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from cases import Arrays
from converted_engines import Mnn, Ncnn
from engines import Loaded
from gpu_cases import Case
from library import Gengine, Session

Variant = tuple[str, ...]  # the optional settings that are on


@dataclass(frozen=True)
class Target:
    number: int  # in `gengine devices`, which is the order of the Vulkan loader
    name: str
    details: str
    is_software: bool
    build: Path
    cache: Path


class Placed(NamedTuple):
    loaded: Loaded
    on_cpu: list[str]  # the types of the layers that the engine keeps on its CPU


class GpuEngine(Protocol):
    version: str

    def variants(self, precision: str) -> list[Variant]:
        """The settings worth trying, the likeliest first."""

    def place(self, case: Case, variant: Variant) -> Placed: ...


class Plan(NamedTuple):
    dispatches: int
    pipelines: int
    moved_bytes: int
    weight_bytes: int
    pool_bytes: int


class Delegate:
    PLAN = re.compile(
        r"vulkan: (\d+) dispatches, (\d+) pipelines, (\d+) bytes moved, "
        r"(\d+) bytes of weights uploaded, (\d+) bytes in the pool"
    )
    TOO_LARGE = "the device's buffer range"
    HANDED_BACK = "the CPU computes this run"

    def __init__(self, target: Target) -> None:
        self.target = target
        self.version = Gengine(target.build).version

    def variants(self, precision: str) -> list[Variant]:
        return [()]

    def open(self, case: Case, inputs: Arrays, log: Callable[[str], object]) -> Session:
        request = f"vulkan:device={self.target.number},precision={case.precision}"
        request += ",software=1" if self.target.is_software else ""
        shape = "input=" + "x".join(map(str, case.shape))
        engine = Gengine(self.target.build, delegate=request, shape=shape, is_strict=True, log=log)
        return engine.load(case.path, inputs, threads=0)

    def only_plan(self, lines: list[str]) -> Plan:
        plans = [Plan(*map(int, found.groups())) for found in map(self.PLAN.search, lines) if found]
        if len(plans) != 1:
            raise RuntimeError(f"the delegate planned {len(plans)} regions, and not one")
        return plans[0]

    def plan(self, case: Case) -> Plan:
        """A session plans in its first run, which is cancelled as soon as the plan is logged."""
        lines: list[str] = []
        sessions: list[Session] = []

        def log(line: str) -> None:
            lines.append(line)
            if self.PLAN.search(line):
                sessions[0].cancel()

        inputs = case.inputs()
        sessions.append(self.open(case, inputs, log))
        try:
            sessions[0].outputs()
        except RuntimeError:
            if not any(map(self.PLAN.search, lines)):
                raise
        finally:
            sessions[0].close()
        return self.only_plan(lines)

    def place(self, case: Case, variant: Variant) -> Placed:
        lines: list[str] = []
        inputs = case.inputs()
        session = self.open(case, inputs, lines.append)

        def run(kept: Arrays = inputs) -> None:
            set_and_run()
            if lines and any(self.HANDED_BACK in line for line in lines):
                raise RuntimeError("the delegate handed a run to the CPU")
            lines.clear()

        set_and_run = session.with_inputs(inputs)
        set_and_run()
        self.only_plan(lines)
        return Placed(Loaded(run, session.borrowed_outputs, session.close), [])


class NcnnVulkan(Ncnn):
    HINTS, ARITHMETIC = "shape hints", "float16 arithmetic"

    def __init__(self, target: Target) -> None:
        super().__init__(target.cache / "converted")
        if not hasattr(self.library, "get_gpu_count"):
            raise RuntimeError(f"this build of {self.version} has no Vulkan back end")
        found = map(self.library.get_gpu_info, range(self.library.get_gpu_count()))
        names = [device.device_name() for device in found]
        if target.name not in names:
            raise RuntimeError("it does not find the device")
        self.device = names.index(target.name)

    def variants(self, precision: str) -> list[Variant]:
        both: list[Variant] = [(self.HINTS,), ()]
        if precision == "float32":
            return both
        return [(*each, self.ARITHMETIC) for each in both] + both

    def with_shape_hints(self, stem: Path, image: Any) -> Path:
        """ncnn specialises its shaders for the shapes that a file states, and pnnx states none."""
        path = stem.with_name("hinted.param")
        if path.exists():
            return path
        net = self.plain_net()
        self.read(net, Path(f"{stem}.param"), stem)
        lines = Path(f"{stem}.param").read_text().splitlines()
        with net.create_extractor() as extractor:
            extractor.set_light_mode(False)
            extractor.input("in0", self.library.Mat(image))
            for index, line in enumerate(lines[2:], 2):
                _, _, input_count, output_count, *rest = line.split()
                names = rest[int(input_count) :][: int(output_count)]
                blobs = [extractor.extract(name)[1] for name in names]
                sizes = [size for b in blobs for size in (b.dims, b.w, b.h, b.d, b.c)]
                lines[index] += " -23330=" + ",".join(map(str, [len(sizes), *sizes]))
        path.write_text("\n".join(lines) + "\n")
        return path

    def read(self, net: Any, layers: Path, stem: Path) -> None:
        if net.load_param(str(layers)) or net.load_model(f"{stem}.bin"):
            raise RuntimeError("it cannot load what its converter wrote")

    def place(self, case: Case, variant: Variant) -> Placed:
        (images,) = case.inputs()
        stem = self.convert(case.path, f"inputshape=[1,{','.join(map(str, case.model.shape))}]")
        net, is_half = self.plain_net(), case.precision == "float16"
        net.opt.use_vulkan_compute = True
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = is_half
        net.opt.use_fp16_arithmetic = self.ARITHMETIC in variant
        net.set_vulkan_device(self.device)
        layers = Path(f"{stem}.param")
        self.read(
            net, self.with_shape_hints(stem, images[0]) if self.HINTS in variant else layers, stem
        )
        # Loading turns off what the device cannot do.
        if not net.opt.use_vulkan_compute:
            raise RuntimeError("it fell back to its CPU")
        if is_half and not (net.opt.use_fp16_packed or net.opt.use_fp16_storage):
            raise RuntimeError("it fell back to float32")
        result = self.library.Mat()
        given = self.library.Mat(images, batch_index=0)

        def run(kept: object = images) -> None:
            with net.create_extractor() as extractor:
                if extractor.input("in0", given) or extractor.extract("out0", result):
                    raise RuntimeError("its run fails")

        def outputs() -> Arrays:
            return [np.array(result.numpy(batch_index=0))]

        def close() -> None:
            result.release()
            net.clear()

        on_cpu = [layer.type for layer in net.layers() if not layer.support_vulkan]
        return Placed(Loaded(run, outputs, close), on_cpu)


class MnnVulkan(Mnn):
    BACKEND, BACKEND_QUERY = 7, 2  # MNN_FORWARD_VULKAN, and Interpreter::BACKENDS
    TUNING_WIDE, RECORD_BATCH = 1 << 2, 1 << 9

    def __init__(self, target: Target) -> None:
        super().__init__(target.cache / "converted")
        _, (exists,) = self.library.Interpreter.createRuntime(({"backend": self.BACKEND},))
        if not exists:
            raise RuntimeError(f"this build of {self.version} has no Vulkan back end that starts")
        if target.number != 0:
            raise RuntimeError("it always takes device 0; VK_DRIVER_FILES can hide the others")

    def variants(self, precision: str) -> list[Variant]:
        return [("one command buffer",), ()]

    def layers_on_cpu(self, interpreter: Any, session: Any) -> list[str]:
        types = []

        def after(tensors: Any, layer: Any) -> bool:
            try:
                tensors[0].getHost()
            except ValueError:  # A tensor on the device has a null address.
                return True
            types.append(layer.getType())
            return True

        interpreter.runSessionWithCallBackInfo(session, lambda *_: True, after)
        return types

    def place(self, case: Case, variant: Variant) -> Placed:
        inputs = case.inputs()
        # On a GPU, the number of threads holds the mode.
        mode = self.TUNING_WIDE | (self.RECORD_BATCH if variant else 0)
        precision = "high" if case.precision == "float32" else "low"
        settings = {"backend": self.BACKEND, "numThread": mode, "precision": precision}
        interpreter, session = self.open(case.path, inputs, settings)
        if interpreter.getSessionInfo(session, self.BACKEND_QUERY) != self.BACKEND:
            raise RuntimeError("it fell back to its CPU")
        bound = self.bind(case.path, inputs, interpreter, session)
        results: Arrays = []

        def run(kept: Arrays = inputs) -> None:
            bound.run()
            results[:] = bound.outputs()

        run()
        return Placed(Loaded(run, lambda: results), self.layers_on_cpu(interpreter, session))


class TorchCuda:
    def __init__(self, target: Target) -> None:
        import torch

        self.library, self.version = torch, f"PyTorch {torch.__version__}"
        names = list(map(torch.cuda.get_device_name, range(torch.cuda.device_count())))
        if target.name not in names:
            raise RuntimeError(f"CUDA finds {', '.join(names) or 'no device'}")
        self.device = torch.device("cuda", names.index(target.name))
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    def variants(self, precision: str) -> list[Variant]:
        return [("channels last",), ()]

    def peak(self) -> float | None:
        """In FLOP/s: a multiply-add in each float32 lane at each tick of the highest clock."""
        device = self.library.cuda.get_device_properties(self.device)
        is_narrow = device.major == 7 or (device.major, device.minor) in ((6, 0), (8, 0))
        lanes = device.multi_processor_count * (64 if is_narrow else 128)
        return 2e3 * lanes * getattr(device, "clock_rate", 0) or None  # in kHz

    def place(self, case: Case, variant: Variant) -> Placed:
        from gpu_networks import create

        torch = self.library
        given, dtype = torch.from_numpy(case.inputs()[0]), getattr(torch, case.precision)
        is_last = variant and given.ndim == 4
        layout = torch.channels_last if is_last else torch.contiguous_format
        network = copy.deepcopy(create(case.model)).to(self.device, dtype, memory_format=layout)
        results: Arrays = []

        def run() -> None:
            with torch.inference_mode():
                on_device = given.to(self.device).to(dtype, memory_format=layout)
                results[:] = [network(on_device).float().cpu().numpy()]

        return Placed(Loaded(run, lambda: results, functools.partial(network.to, "meta")), [])


ENGINES: dict[str, Callable[[Target], GpuEngine]] = {
    "gengine": Delegate,
    "ncnn": NcnnVulkan,
    "MNN": MnnVulkan,
    "PyTorch": TorchCuda,
}
