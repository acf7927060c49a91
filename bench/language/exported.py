"""Times one step of an exported decoder, whose cache goes out and comes back in."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from library import Gengine
from numpy.typing import NDArray

from language import files

STATE = "past_key_values.*=present.*"
Step = Callable[[list[NDArray[Any]]], object]  # takes the new tokens, and the mask of all


def empty_cache(path: Path) -> dict[str, NDArray[Any]]:
    import onnx  # Slow to import.

    inputs = onnx.load(path, load_external_data=False).graph.input
    return {port.name: np.zeros((1, 3, 0, 64), np.float32) for port in inputs[2:]}


def runtime_step(path: Path, build: Path, threads: int) -> Step:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session, cache = onnxruntime.InferenceSession(path, options), empty_cache(path)
    outputs = [name.replace("past_key_values", "present") for name in cache]

    def step(inputs: list[NDArray[Any]]) -> None:
        given = dict(zip(["input_ids", "attention_mask"], inputs, strict=True))
        cache.update(zip(cache, session.run(["logits", *outputs], given | cache)[1:], strict=True))

    return step


def fed_back_step(path: Path, build: Path, threads: int) -> Step:
    cache = empty_cache(path)
    outputs = [name.replace("past_key_values", "present") for name in cache]
    loaded = Gengine(build).load(path, [], threads, ["logits", *outputs])

    def step(inputs: list[NDArray[Any]]) -> None:
        past = loaded.borrowed_outputs()[1:] if inputs[0].size == 1 else list(cache.values())
        loaded.with_inputs([*inputs, *past])()

    return step


def state_step(path: Path, build: Path, threads: int) -> Step:
    loaded = Gengine(build, state=STATE).load(path, [], threads)
    return lambda inputs: loaded.with_inputs(inputs)()


ENGINES = {"`--state`": state_step, "fed back": fed_back_step, "ONNX Runtime": runtime_step}


def token_seconds(name: str, build: Path, threads: int, tokens: list[int], count: int) -> float:
    """The median time for each of the last `count` tokens, of ONNX Runtime's 4-bit export."""
    step = ENGINES[name](files.genai_folder(4) / "model.onnx", build, threads)
    start, times = 0, []
    for end in range(len(tokens) - count, len(tokens) + 1):
        inputs = [np.array([tokens[start:end]]), np.ones((1, end), np.int64)]
        began = time.perf_counter()
        step(inputs)
        times.append(time.perf_counter() - began)
        start = end
    return float(np.median(times[1:]))
