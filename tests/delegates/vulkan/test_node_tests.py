"""ONNX's node tests of each op that the delegate claims, joined into one model for each opset."""

import collections
import json
import warnings

import numpy as np
import onnx
import pytest
from harness import ROOT, gengine
from node_text import save
from onnx import helper, numpy_helper
from vulkan_runs import OPS_BEYOND_ONNX, claimed_ops, difference

TYPES = {"float32", "float16", "bool"} | {f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}


def shaping_operands():
    """Maps each op to the places of the operands whose values decide a shape."""
    places = collections.defaultdict(set)
    for plugin in json.loads(gengine("plugins", "--json").stdout)["plugins"]:
        for op in plugin["definitions"]:
            operands = enumerate((op["inputs"] or "").split())
            places[op["name"]] |= {place for place, text in operands if "!" in text}
    return places


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_held_exactly(array):
    if not isinstance(array, np.ndarray | np.generic) or array.dtype.name not in TYPES:
        return False
    return array.dtype.kind == "f" or np.all(np.abs(np.float64(array)) < 2**24)


class Case:
    """Its node and values are named after it. Shapes and axes become constants."""

    def __init__(self, case, shaping):
        self.name, self.tolerance = case.name, (case.rtol, case.atol)
        self.opset = case.model.opset_import[0].version
        graph = onnx.compose.add_prefix_graph(case.model.graph, f"{case.name}.")
        self.node = graph.node[0]
        self.node.name = case.name
        inputs, outputs = case.data_sets[0]
        self.inputs = {x.name: as_array(a) for x, a in zip(graph.input, inputs, strict=True)}
        self.outputs = {y.name: as_array(a) for y, a in zip(graph.output, outputs, strict=True)}
        fixed = {name for i, name in enumerate(self.node.input) if i in shaping[self.node.op_type]}
        if self.node.op_type == "LayerNormalization":  # each case asks for the statistics too
            del self.node.output[1:]
            self.outputs = {name: self.outputs[name] for name in self.node.output}
        if self.node.op_type == "CumSum":
            fixed.add(self.node.input[1])
        self.constants = {name: self.inputs.pop(name) for name in fixed & self.inputs.keys()}

    @property
    def is_in_scope(self):
        return all(map(is_held_exactly, [*self.inputs.values(), *self.outputs.values()]))


def collect_cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        found = node.collect_testcases(None)
    wrong = (ROOT / "tests/conformance/onnx_package.txt").read_text().split()
    ops, shaping = claimed_ops(), shaping_operands()
    cases = [
        Case(case, shaping)
        for case in found
        if [item.op_type in ops for item in case.model.graph.node] == [True]
        and case.name not in wrong
        and "training" not in case.name
        and "_expanded" not in case.name
    ]
    return [case for case in cases if case.is_in_scope]


def write_model(folder, cases):
    """Returns the arguments of a run."""

    def declare(name, array):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, kind, array.shape)

    inputs = {name: array for case in cases for name, array in case.inputs.items()}
    graph = helper.make_graph(
        [case.node for case in cases],
        "node tests",
        [declare(*item) for item in inputs.items()],
        [declare(*item) for case in cases for item in case.outputs.items()],
        [
            numpy_helper.from_array(np.asarray(array), name)
            for case in cases
            for name, array in case.constants.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", cases[0].opset)])
    return save(folder, model, inputs)


def refused_names(gpu, folder, cases):
    model, *_ = write_model(folder, cases)
    described = gpu.inspect(model, "--no-optimize", mock={"no_shaders": 1}, mock_above=True)
    return {node["name"] for node in described["refused"]}


@pytest.fixture(scope="module")
def results(gpu, tmp_path_factory):
    """The failures, the cases that the device computed, and those that the delegate refused."""
    by_opset = collections.defaultdict(list)
    for case in collect_cases():
        by_opset[case.opset].append(case)
    failures, taken, left = [], [], []
    for opset, cases in by_opset.items():
        folder = tmp_path_factory.mktemp(f"opset{opset}_")
        refused = refused_names(gpu, folder, cases)
        left += [case for case in cases if case.name in refused]
        if not (cases := [case for case in cases if case.name not in refused]):
            continue
        taken += cases
        # A rewrite would drop some of the nodes, and replace others.
        outputs = iter(gpu.compute(*write_model(folder, cases), "--no-optimize").arrays)
        for case in cases:
            for name, want in case.outputs.items():
                if failure := difference(next(outputs), np.asarray(want), *case.tolerance):
                    failures.append(f"{name}: {failure}")
    return failures, taken, left


def test_every_case_passes(results):
    failures, _, _ = results
    assert not failures, "\n".join(failures)


def test_the_device_computes_a_case_of_each_op(results):
    _, taken, _ = results
    assert len(claimed_ops()) > 90
    assert claimed_ops() - {case.node.op_type for case in taken} == OPS_BEYOND_ONNX


def test_the_device_computes_most_cases(results):
    _, taken, left = results
    print(f"{len(taken)} cases on the device, and {len(left)} on the CPU")
    assert len(taken) > 0.9 * (len(taken) + len(left)) > 700, [case.name for case in left]
