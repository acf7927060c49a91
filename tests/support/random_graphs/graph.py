"""A graph under construction, which knows the shape of each value."""

import dataclasses
import functools
import itertools
import math
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Unfit(Exception):
    """The drawn step does not suit the value, so another is drawn."""


def require(condition):
    if not condition:
        raise Unfit


@dataclasses.dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    type: int = onnx.TensorProto.FLOAT

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)

    def info(self, shape):
        return helper.make_tensor_value_info(self.name, self.type, shape)


class Source(random.Random):
    """What the graphs of one model share: chance, names and constants."""

    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self.opset = self.choice([9, 11, 12, 13, 17, 17, 18, 20, 21, 23])
        self.numbers = itertools.count()
        self.constants = {}
        self.weights = {}
        self.quantizations = {}  # the scale and zero point of each dequantised value

    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def name(self, stem):
        return f"{stem}_{next(self.numbers)}"


# What the operands after the first were called while they were attributes.
FORMER_ATTRIBUTES = {
    "Clip": ["min", "max"],
    "Pad": ["pads", "value"],
    "Slice": ["starts", "ends", "axes", "steps"],
    "Split": ["split"],
    "TopK": ["k"],
}


@functools.cache
def schema_of(op, opset):
    require(onnx.defs.has(op, opset))
    return onnx.defs.get_schema(op, opset)


class Graph:
    """graph.Relu(x) adds a node. Operands may be values, arrays, numbers, lists or None."""

    MOST_ELEMENTS = 400_000

    def __init__(self, source, visible=()):
        self.source = source
        self.opset = source.opset
        self.nodes = []
        self.values = list(visible)  # the float32 ones that later steps may read

    def __getattr__(self, op):
        return functools.partial(self.add, op)

    def constant(self, data):
        if not isinstance(data, np.ndarray | np.generic):
            data = np.array(data)
            data = data.astype(np.float32) if data.dtype == np.float64 else data
        tensor = numpy_helper.from_array(np.asarray(data), self.source.name("k"))
        self.source.constants[tensor.name] = tensor
        return Value(tensor.name, data.shape, tensor.data_type)

    def weights(self, *shape, spread=1.0, mean=0.0):
        """A constant of normal values, which an earlier node may share."""
        key = (shape, spread, mean)
        if key not in self.source.weights or self.source.chance(0.6):
            data = self.source.arrays.normal(mean, spread, shape)
            self.source.weights[key] = self.constant(np.asarray(data, np.float32))
        return self.source.weights[key]

    def add(self, op, *operands, outputs=1, shapes=None, kind=onnx.TensorProto.FLOAT, **attributes):
        """Gives the node's output, or a list. ONNX infers the shapes that are not stated."""
        schema = schema_of(op, self.opset)
        if schema.max_input == 1:
            for name, x in zip(FORMER_ATTRIBUTES.get(op, ["axes"]), operands[1:], strict=False):
                attributes[name] = None if (name, x) == ("steps", [1]) else x
            operands = operands[:1]
        inputs = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        names = [self.source.name(op.lower()) for _ in range(outputs)]
        node = helper.make_node(op, [x.name if x else "" for x in inputs], names, **attributes)
        if shapes is None:
            results = self.infer(node, [x for x in inputs if x])
        else:
            require(attributes.keys() <= schema.attributes.keys())
            results = [
                Value(name, tuple(shape), kind) for name, shape in zip(names, shapes, strict=True)
            ]
        require(all(0 < x.size <= self.MOST_ELEMENTS and min(x.shape + (1,)) > 0 for x in results))
        self.nodes.append(node)
        self.values += [x for x in results if x.type == onnx.TensorProto.FLOAT]
        return results[0] if outputs == 1 else results

    def infer(self, node, inputs):
        types = {x.name: helper.make_tensor_type_proto(x.type, x.shape) for x in inputs}
        constants = self.source.constants
        data = {x.name: constants[x.name] for x in inputs if x.name in constants and x.size < 20}
        try:
            found = onnx.shape_inference.infer_node_outputs(
                schema_of(node.op_type, self.opset),
                node,
                types,
                data,
                opset_imports=[helper.make_opsetid("", self.opset)],
            )
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise Unfit from error
        require(found.keys() >= set(node.output))
        tensors = [found[name].tensor_type for name in node.output]
        require(all(tensor.HasField("shape") for tensor in tensors))
        return [
            Value(name, tuple(size.dim_value for size in tensor.shape.dim), tensor.elem_type)
            for name, tensor in zip(node.output, tensors, strict=True)
        ]

    def either_way(self, op, first, second):
        """A commutative op, with its operands in a random order."""
        return self.add(op, *self.source.sample([first, second], 2))

    def reduce(self, op, x, axes, keepdims=1):
        return self.add(op, x, axes, keepdims=keepdims)

    def reshape(self, x, shape, kept=0):
        """The first `kept` sizes are those of x, which the graph may look up as exporters do."""
        rest = list(shape[kept:])
        if kept == 0 or self.source.chance(0.5):
            return self.Reshape(x, [0] * kept + rest)
        sizes = [self.Unsqueeze(self.Gather(self.Shape(x), axis), [0]) for axis in range(kept)]
        return self.Reshape(x, self.Concat(*sizes, np.int64(rest), axis=0), shapes=[shape])

    def like(self, x):
        """An earlier value of the same shape."""
        return self.source.choice([other for other in self.values if other.shape == x.shape] or [x])

    def grow(self, x, steps, count):
        """Takes `count` steps from x, now and then from an earlier value instead."""
        for _ in range(count * 20):
            start = self.source.choice(self.values) if self.source.chance(0.12) else x
            lengths = len(self.nodes), len(self.values)
            try:
                x = self.source.choice(steps)(self, start)
                count -= 1
            except Unfit:
                del self.nodes[lengths[0] :], self.values[lengths[1] :]
            if count == 0:
                break
        return x
