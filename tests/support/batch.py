"""Collects many single nodes, with the results that NumPy gives, into one model to check."""

import numpy as np
from harness import gengine, write_case
from onnx import helper, numpy_helper

FLOATS = [np.float32, np.float64, np.float16]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
WIDTHS = [np.bool_, np.uint8, np.float16, np.float32, np.int64]


def ints(*values):
    return np.array(values, np.int64)


def declare(name, array):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


class Batch:
    def __init__(self, folder):
        self.folder = folder
        self.random = np.random.default_rng(1)
        self.nodes, self.inputs, self.outputs = [], {}, {}

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def shape(self, least_rank=1, most_rank=4, sizes=(1, 2, 3, 5, 9, 18)):
        rank = self.random.integers(least_rank, most_rank + 1)
        shape = [self.pick(sizes) for _ in range(rank)]
        return shape if np.prod(shape) < 3000 else self.shape(least_rank, most_rank, sizes)

    def values(self, shape, dtype=np.float32):
        """Gaussian floats, or integers from the type's whole range."""
        if dtype in FLOATS:
            return np.asarray(3 * self.random.standard_normal(shape), dtype)
        if dtype is np.bool_:
            return np.asarray(self.random.random(shape) < 0.5)
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def add(self, op, inputs, outputs, **attributes):
        """`outputs` is an array or a list of them. An input of None is left out."""
        label = f"{len(self.nodes)} {op} {attributes or ''}"
        names = []
        for index, array in enumerate(inputs):
            names.append("" if array is None else f"in {len(self.nodes)}.{index}")
            if array is not None:
                self.inputs[names[-1]] = np.asarray(array)
                label += f" {np.asarray(array).dtype}{list(np.shape(array))}"
        listed = outputs if isinstance(outputs, list) else [outputs]
        results = {f"{label} {index}": np.asarray(array) for index, array in enumerate(listed)}
        self.outputs.update(results)
        self.nodes.append(helper.make_node(op, names, list(results), **attributes))

    def write(self, name, is_constant, opset, tolerance):
        fed = {key: array for key, array in self.inputs.items() if not is_constant(key)}
        graph = helper.make_graph(
            self.nodes,
            name,
            [declare(*item) for item in fed.items()],
            [declare(*item) for item in self.outputs.items()],
            [numpy_helper.from_array(self.inputs[key], key) for key in self.inputs.keys() - fed],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        data = [(list(fed.values()), list(self.outputs.values()))]
        return write_case(self.folder / name, model, data, tolerance, tolerance)

    def check(self, opset=29, tolerance=0.0):
        """Runs with every operand fed, with only the first fed, and with all of them folded."""
        cases = [
            self.write("fed", lambda key: False, opset, tolerance),
            self.write("mixed", lambda key: not key.endswith(".0"), opset, tolerance),
            self.write("folded", lambda key: True, opset, tolerance),
        ]
        gengine("check", *cases, "--threads", 2)
        gengine("check", cases[0], "--reference")
