"""Keeps an engine in a process of its own, so that its crash or its lost device ends no other."""

import gc
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from cases import Arrays
from compare import check_agreement, time_block, wait_until_idle
from engines import Loaded
from gpu_cases import Case
from gpu_engines import ENGINES, GpuEngine, Target, TorchCuda, Variant

Answer = TypeVar("Answer")


class Host:
    """The engine and what it has loaded, inside the worker's process."""

    def __init__(self, engine: GpuEngine) -> None:
        self.engine = engine
        self.loaded: dict[Case, Loaded] = {}

    def version(self) -> str:
        return self.engine.version

    def variants(self, precision: str) -> list[Variant]:
        return self.engine.variants(precision)

    def peak(self) -> float | None:
        return self.engine.peak() if isinstance(self.engine, TorchCuda) else None

    def load(self, case: Case, variant: Variant, wanted: Arrays, tolerance: float) -> list[str]:
        """Gives the layers that stay on the CPU."""
        self.loaded[case], on_cpu = self.engine.place(case, variant)
        check_agreement(self.loaded[case], wanted, tolerance)
        return on_cpu

    def time(self, case: Case, seconds: float) -> float:
        median = time_block(self.loaded[case], seconds)
        wait_until_idle()
        return median

    def unload(self, case: Case) -> None:
        if case in self.loaded:
            self.loaded.pop(case).close()
        gc.collect()


hosts: dict[str, Host] = {}


def serve(name: str, target: Target, method: Callable[..., Answer], *arguments: Any) -> Answer:
    try:
        if name not in hosts:
            os.dup2(2, 1)  # The peers chatter, and standard output is for the results.
            hosts[name] = Host(ENGINES[name](target))
        return method(hosts[name], *arguments)
    except Exception as error:  # Each library has its own, and not all can be pickled.
        raise RuntimeError(" ".join(str(error).split()) or repr(error)) from error


class Worker:
    def __init__(self, name: str, target: Target) -> None:
        self.name, self.target = name, target
        self.start()

    def start(self) -> None:
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def stop(self) -> None:
        self.process.shutdown()

    def call(self, method: Callable[..., Answer], *arguments: Any) -> Answer:
        """Runs a method of Host. Any failure is a RuntimeError, and the next call may succeed."""
        try:
            return self.process.submit(serve, self.name, self.target, method, *arguments).result()
        except BrokenProcessPool:
            self.start()
            raise RuntimeError("its process crashed") from None
