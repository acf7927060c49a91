"""ONNX's own node tests pass, but for those out of scope and those listed with a reason.

Each list fails the suite when it is stale: when a case on it passes, or no longer exists.
"""

import json
import os
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from cases import WAYS, verdicts
from onnx import TensorProto

DEBIAN = Path("/usr/share/libonnx-testdata/data")
LISTED_VERSION = "1.24"  # of the onnx package, which tests/requirements.txt holds to
CAPS = os.environ.get("GENGINE_TEST_ISAS", "avx2 generic").split()  # beside the machine's best

NUMERIC = {
    getattr(TensorProto, name)
    for name in """UNDEFINED BOOL FLOAT16 FLOAT DOUBLE INT8 INT16 INT32 INT64
        UINT8 UINT16 UINT32 UINT64""".split()
}
OTHER_OPS = re.compile(
    "Optional|(?<!Reverse)Sequence|String|Regex|TfIdf|Random|Bernoulli|Multinomial"
)


def is_in_scope(graph):
    """Whether a graph keeps to the default domain's deterministic ops on numeric tensors."""
    ports = [*graph.input, *graph.output]
    types = [port.type.tensor_type.elem_type for port in ports]
    types += [tensor.data_type for tensor in graph.initializer]
    for node in graph.node:
        if node.domain or OTHER_OPS.search(node.op_type):
            return False
        if not all(is_in_scope(item.g) for item in node.attribute):
            return False
        types += [item.i if item.name == "to" else item.t.data_type for item in node.attribute]
    kinds = {port.type.WhichOneof("value") for port in ports}
    return kinds <= {"tensor_type", None} and set(types) <= NUMERIC


def read_known_failures(name):
    """A line that starts with # gives the reason for the names below it."""
    lines = Path(__file__).with_name(name).read_text().splitlines()
    assert lines[0].startswith("#")
    return {line for line in lines if line and not line.startswith("#")}


def write_node_tests(folder):
    """The package has the code that makes its cases, but no files."""
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        cases = node.collect_testcases(None)
    for case in cases:
        (folder / case.name).mkdir()
        onnx.save(case.model, folder / case.name / "model.onnx")
        tolerance = json.dumps({"rtol": case.rtol, "atol": case.atol})
        (folder / case.name / "data.json").write_text(tolerance)
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / case.name / f"test_data_set_{number}"
            data_set.mkdir()
            if is_in_scope(case.model.graph):
                write_tensors(data_set, "input", inputs)
                write_tensors(data_set, "output", outputs)


def write_tensors(folder, prefix, tensors):
    for index, tensor in enumerate(tensors):
        if not isinstance(tensor, TensorProto):
            tensor = onnx.numpy_helper.from_array(np.asarray(tensor))
        (folder / f"{prefix}_{index}.pb").write_bytes(tensor.SerializeToString())


def check_suite(folder, known):
    """Gives the number of cases that pass in every way, and the number in scope."""
    names = {path.parent.name: path for path in folder.glob("*/model.onnx")}
    in_scope = {name for name, path in names.items() if is_in_scope(onnx.load(path).graph)}
    training = {name for name in in_scope if "training_dropout" in name}
    in_scope -= training
    ways = {way: (mode, {}) for way, mode in WAYS.items()}
    ways |= {isa: ((), {"GENGINE_ISA": isa}) for isa in CAPS}
    for way, (mode, environment) in ways.items():
        found = verdicts(folder, *mode, env=environment)
        failing = {name for name in in_scope if found[name]}
        news = [f"{name}: {found[name]}" for name in sorted(failing - known)]
        assert not news, "\n".join([way, *news])
        assert not known - failing, f"{way}: listed, but not failing"
        for name in names.keys() - in_scope - training:
            assert "a plugin can add" in (found[name] or "it passes"), name
    print(f"{folder}: {len(in_scope - known)} of {len(in_scope)} cases in scope pass")
    return len(in_scope - known), len(in_scope)


needs_debian = pytest.mark.skipif(not DEBIAN.is_dir(), reason="libonnx-testdata is not installed")


@needs_debian
def test_debians_node_tests():
    passed, in_scope = check_suite(DEBIAN / "node", read_known_failures("debian.txt"))
    assert passed >= 0.99 * in_scope > 800


@needs_debian
@pytest.mark.parametrize("name", ["pytorch-converted", "pytorch-operator", "simple"])
def test_debians_models_of_early_opsets(name):
    passed, _ = check_suite(DEBIAN / name, set())
    assert passed > 0


@pytest.mark.skipif(
    not onnx.__version__.startswith(f"{LISTED_VERSION}."),
    reason=f"the known failures are those of onnx {LISTED_VERSION}",
)
def test_the_onnx_packages_node_tests(tmp_path):
    write_node_tests(tmp_path)
    passed, in_scope = check_suite(tmp_path, read_known_failures("onnx_package.txt"))
    assert passed >= 0.95 * in_scope > 1500
