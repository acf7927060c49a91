"""Times a frame on the peers whose wheels have only a Python interface, and prints the ns.

stream_peers.py litert MODEL FRAMES RESULTS
stream_peers.py mediapipe FOLDER
"""

import functools
import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

BATCH = 200
PASS_THROUGH = """input_stream: "x" output_stream: "y" max_queue_size: -1
node {calculator: "PassThroughCalculator" input_stream: "x" output_stream: "y"}"""


def mean_ns(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter_ns()
    for _ in range(count):
        call()
    return (time.perf_counter_ns() - start) / count


def model_without_ops() -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    tensors = [schema.TensorT(shape=[1])]
    graph = schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[0], operators=[])
    model = schema.ModelT(3, operatorCodes=[], subgraphs=[graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def time_litert(model: str, frames: str, results: str) -> list[float]:
    """The time of `invoke`, less that for a model without ops, which takes Python's share out."""
    from ai_edge_litert.interpreter import Interpreter

    full = Interpreter(model, num_threads=1)
    empty = Interpreter(model_content=model_without_ops(), num_threads=1)
    full.allocate_tensors()
    empty.allocate_tensors()
    port, output = full.get_input_details()[0], full.get_output_details()[0]
    with open(results, "wb") as file:
        for frame in np.fromfile(frames, port["dtype"]).reshape(-1, *port["shape"]):
            full.set_tensor(port["index"], frame)
            full.invoke()
            file.write(full.get_tensor(output["index"]).tobytes())
    count = 1 + int(1e5 / mean_ns(full.invoke, 100))
    times = (mean_ns(full.invoke, count) - mean_ns(empty.invoke, count) for _ in range(500))
    return [statistics.median(times)]


def pass_through_ns(bindings: Any, executor: str, is_read: bool) -> float:
    graph = bindings.calculator_graph.CalculatorGraph(graph_config=f"{PASS_THROUGH} {executor}")
    if is_read:
        graph.observe_output_stream("y", {}.__setitem__)
    graph.start_run()
    packet = bindings._packet_creator.create_float(0)
    add = functools.partial(graph.add_packet_to_input_stream, "x")
    times = []
    for first in range(0, 25 * BATCH, BATCH):
        packets = [packet.at(first + i) for i in range(BATCH)]
        start = time.perf_counter_ns()
        list(map(add, packets))
        graph.wait_until_idle()
        times.append((time.perf_counter_ns() - start) / BATCH)
    graph.close()
    return statistics.median(times)


def time_mediapipe(folder: str) -> list[float]:
    """With the result read, and unread; each on the quicker of a pool and the calling thread."""
    # The package around the bindings would need OpenCV, JAX and an old protobuf.
    path = next(Path(folder).glob("mediapipe/python/_framework_bindings.*"))
    spec = importlib.util.spec_from_file_location("_framework_bindings", path)
    assert spec
    bindings = importlib.util.module_from_spec(spec)
    executors = ("num_threads: 1", 'executor {type: "ApplicationThreadExecutor"}')
    return [
        min(pass_through_ns(bindings, executor, is_read) for executor in executors)
        for is_read in (True, False)
    ]


if __name__ == "__main__":
    peers: dict[str, Callable[..., list[float]]] = {
        "litert": time_litert,
        "mediapipe": time_mediapipe,
    }
    print(*peers[sys.argv[1]](*sys.argv[2:]))
