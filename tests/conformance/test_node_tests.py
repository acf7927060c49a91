"""ONNX's own node tests pass, but for those about training and those listed with a reason.

Each list fails the suite when it is stale: when a case on it passes, or no longer exists.
"""

import os
import re
import warnings
from pathlib import Path

import onnx
import pytest
from cases import WAYS, verdicts
from harness import write_case
from onnx import numpy_helper

DEBIAN = Path("/usr/share/libonnx-testdata/data")
LISTED_VERSION = "1.24"  # of the onnx package, which tests/requirements.txt holds to
CAPS = os.environ.get("GENGINE_TEST_ISAS", "avx2 generic").split()  # beside the machine's best
# The default of `check` too, which then allows bfloat16 two steps, as ONNX's own runner does.
ONNX_TOLERANCE = (1e-3, 1e-7)
TRAINING = re.compile("training|^test_(gradient|adagrad|adam|momentum|nesterov)")


def read_known_failures(name):
    """A line that starts with # gives the reason for the names below it. After a name come the
    ways in which it fails, unless it fails in all."""
    lines = Path(__file__).with_name(name).read_text().splitlines()
    assert lines[0].startswith("#")
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return {name: ways for name, *ways in rows}


def as_stored(value, port):
    if port.type.HasField("sequence_type"):
        return numpy_helper.from_list(value)
    return numpy_helper.from_optional(value) if port.type.HasField("optional_type") else value


def write_node_tests(folder):
    """The package has the code that makes its cases, but no files."""
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        cases = node.collect_testcases(None)
    for case in cases:
        graph = case.model.graph
        data_sets = [
            (map(as_stored, inputs, graph.input), map(as_stored, outputs, graph.output))
            for inputs, outputs in case.data_sets
        ]
        written = write_case(folder / case.name, case.model, data_sets, case.rtol, case.atol)
        if (case.rtol, case.atol) == ONNX_TOLERANCE:
            (written / "data.json").unlink()


def check_suite(folder, known):
    """Gives the number of cases that pass in every way, and the number in scope."""
    names = {path.parent.name for path in folder.glob("*/model.onnx")}
    in_scope = {name for name in names if not TRAINING.search(name)}
    ways = {way: (mode, {}) for way, mode in WAYS.items()}
    ways |= {isa: ((), {"GENGINE_ISA": isa}) for isa in CAPS}
    for way, (mode, environment) in ways.items():
        found = verdicts(folder, *mode, env=environment)
        failing = {name for name in in_scope if found[name]}
        listed = {name for name, only in known.items() if way in only or not only}
        news = [f"{name}: {found[name]}" for name in sorted(failing - listed)]
        assert not news, "\n".join([way, *news])
        assert not listed - failing, f"{way}: listed, but not failing"
        print(f"{folder.name}, {way}: {len(in_scope - failing)} of {len(in_scope)} cases pass")
    return len(in_scope - known.keys()), len(in_scope)


needs_debian = pytest.mark.skipif(not DEBIAN.is_dir(), reason="libonnx-testdata is not installed")


@needs_debian
def test_debians_node_tests():
    known = read_known_failures("debian.txt")
    passed, in_scope = check_suite(DEBIAN / "node", known)
    unusable = [name for name in known if re.search("bernoulli|BFLOAT16", name)]
    assert passed >= 0.99 * (in_scope - len(unusable)) > 800


@needs_debian
@pytest.mark.parametrize("name", ["pytorch-converted", "pytorch-operator", "simple"])
def test_debians_models_of_early_opsets(name):
    passed, _ = check_suite(DEBIAN / name, {})
    assert passed > 0


@pytest.mark.skipif(
    not onnx.__version__.startswith(f"{LISTED_VERSION}."),
    reason=f"the known failures are those of onnx {LISTED_VERSION}",
)
def test_the_onnx_packages_node_tests(tmp_path):
    write_node_tests(tmp_path)
    passed, in_scope = check_suite(tmp_path, read_known_failures("onnx_package.txt"))
    assert in_scope == 2213 and passed >= 0.99 * in_scope
