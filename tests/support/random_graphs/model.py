"""Draws a whole model for a seed, and asks ONNX Runtime for its outputs."""

import numpy as np
import onnxruntime
from harness import write_case
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as peer

from . import control, quantized, sequences, tensors, vision
from .graph import Graph, Source, Value

# Of each output's largest value. Winograd convolutions lose about 1e-5 of it in each layer.
TOLERANCE = 2e-4
PEER_ERRORS = (peer.Fail, peer.InvalidArgument, peer.RuntimeException, peer.NotImplemented)


def image_shape(graph):
    source = graph.source
    extents = source.pick(*[[source.randint(1, 30), source.randint(1, 30)]] * 6, [14, 14], [56, 40])
    extents = source.pick(*[extents] * 8, [source.randint(4, 90)], [3, 6, 5])
    return (source.pick(1, 1, 2, 3), source.pick(3, vision.channels(graph)), *extents)


def token_shape(graph):
    source = graph.source
    shape = (
        source.pick(1, 1, 2, 3),
        source.pick(1, 5, 16, 23, 70),
        source.pick(8, 19, 32, 64, 100),
    )
    return source.pick(shape, shape, shape, shape[1:])


KINDS = [
    (image_shape, vision.STEPS * 2 + tensors.STEPS),
    (token_shape, sequences.STEPS * 2 + tensors.STEPS),
    (image_shape, vision.STEPS + sequences.STEPS + tensors.STEPS * 3 + control.steps(0)),
    (token_shape, tensors.STEPS + control.steps(2) * 3),
    (image_shape, quantized.STEPS),
]


def draw(seed):
    """Gives a model, and the shapes to try its input at."""
    source = Source(seed)
    draw_shape, steps = KINDS[seed % len(KINDS)]
    source.opset = max(source.opset, 13 if steps is quantized.STEPS else 0)
    graph = Graph(source)
    x = first = Value("x", draw_shape(graph))
    graph.values.append(x)
    if steps is quantized.STEPS:
        first = quantized.quantize(graph, x)
    last = graph.grow(first, steps, source.randint(1, 6))
    others = [value for value in graph.values if value not in (x, last)]
    outputs = [last, *source.sample(others, min(len(others), source.pick(0, 0, 1, 2, 3)))]
    features = 1 if draw_shape is image_shape else x.rank - 1
    varying = source.pick([], [], [0], [axis for axis in range(x.rank) if axis != features])
    declared = [f"n{axis}" if axis in varying else size for axis, size in enumerate(x.shape)]
    other = [size + source.randint(1, 2) * (axis in varying) for axis, size in enumerate(x.shape)]
    infos = [value.info(None) for value in outputs]
    model = helper.make_model(
        helper.make_graph(
            graph.nodes, "random", [x.info(declared)], infos, source.constants.values()
        ),
        opset_imports=[helper.make_opsetid("", source.opset)],
        ir_version=10,
    )
    return model, [x.shape, other, x.shape] if varying else [x.shape] * 2


def open_peer(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def largest(arrays):
    return max(float(np.max(abs(array), initial=0, where=np.isfinite(array))) for array in arrays)


def is_stable(session, x, outputs, random):
    """Whether rounding the input differently leaves the outputs well within the tolerance."""
    shaken = session.run(None, {"x": x * np.float32(1 + 1e-5 * random.normal(size=x.shape))})
    allowed = TOLERANCE * max(1, largest(outputs))
    return all(
        np.allclose(a, b, rtol=0, atol=allowed, equal_nan=True)
        for a, b in zip(outputs, shaken, strict=True)
    )


def write_random_case(folder, seed):
    """Gives False for a model that the peer cannot run, or that magnifies rounding errors."""
    model, shapes = draw(seed)
    random = np.random.default_rng(seed)
    data_sets = []
    try:
        session = open_peer(model)
    except PEER_ERRORS:
        return False
    for shape in shapes:
        # Whole 1024ths that are odd stay clear of the ties of a first QuantizeLinear.
        x = np.float32((np.round(random.normal(size=shape) * 512) * 2 + 1) / 1024)
        try:
            outputs = session.run(None, {"x": x})
        except PEER_ERRORS:
            continue  # a weight or a Reshape fixes a size that the input lets vary
        if all(output.size for output in outputs) and is_stable(session, x, outputs, random):
            data_sets.append(([x], outputs))
    if data_sets:
        atol = TOLERANCE * max(1, *(largest(outputs) for _, outputs in data_sets))
        write_case(folder / f"seed_{seed}", model, data_sets, rtol=0, atol=atol)
    return bool(data_sets)
