"""The three ways to compare results: check, run --expect and diff."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import gengine

NAN, INF = np.nan, np.inf


@pytest.fixture
def case(identity):
    """Writes a case whose model gives `got` where `want` is wanted."""

    def write(path, got, want, **tolerance):
        data_set = Path(path, "test_data_set_0")
        data_set.mkdir(parents=True)
        identity(got.dtype, list(got.shape), f"{path}/model.yaml")
        np.save(data_set / "input_0.npy", got)
        np.save(data_set / "output_0.npy", want)
        if tolerance:
            Path(path, "data.json").write_text(json.dumps(tolerance))
        return path

    return write


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("got", "want", "tolerance", "failure"),
    [
        (floats(1.0005, NAN, INF), floats(1, NAN, INF), {}, None),
        (floats(1, 1.002), floats(1, 1), {}, "worst at [1]: got 1.002, want 1"),
        (floats(0.998), floats(1), {}, "mean absolute error 0.002, mean relative error 0.002"),
        (floats(1.002), floats(1), {"rtol": 1e-2}, None),
        (floats(NAN), floats(1), {"atol": 1e9}, "got nan, want 1"),
        (floats(1), floats(NAN), {}, "got 1, want nan"),
        (floats(1), floats(INF), {}, "got 1, want inf"),
        (floats(-INF), floats(INF), {}, "got -inf, want inf"),
        (floats(1), np.float64([1]), {}, "got float32[1], want float64[1]"),
        (floats(1), np.float32([[1]]), {}, "got float32[1], want float32[1, 1]"),
        (np.int64([2**60 + 1]), np.int64([2**60]), {"rtol": 0.5}, "1 of 1 values differ"),
        (np.int8([1, 2, 3, 4]), np.int8([1, 2, 3, 5]), {}, "25% off by one"),
        (np.uint8([1, 255]), np.uint8([0, 254]), {"atol": 1}, None),
        (np.uint8([0]), np.uint8([255]), {"atol": 1}, "got 0, want 255"),
        (floats(1), floats(1), {"atol": "loose"}, "atol must be a number"),
    ],
)
def test_check_applies_the_tolerance(case, got, want, tolerance, failure):
    done = gengine("check", case("case", got, want, **tolerance), status=1 if failure else 0)
    assert done.stdout.endswith("0 passed, 1 failed\n" if failure else "1 passed, 0 failed\n")
    assert (failure or "") in done.stdout


def test_check_walks_folders_and_nothing_passes_by_being_absent(case):
    for name in ("good", "deep/good", "no_model", "no_data", "no_output", "second_set"):
        case(f"cases/{name}", floats(1), floats(1))
    Path("cases/no_model/model.yaml").unlink()
    shutil.rmtree("cases/no_data/test_data_set_0")
    Path("cases/no_output/test_data_set_0/output_0.npy").unlink()
    shutil.copytree("cases/good/test_data_set_0", "cases/second_set/test_data_set_1")
    np.save("cases/second_set/test_data_set_1/output_0.npy", floats(2))
    Path("empty").mkdir()
    text = gengine("check", "cases/", "empty", "missing", status=1).stdout
    assert "FAIL cases/second_set: test_data_set_1: output 0 'y'" in text
    assert text.endswith("2 passed, 6 failed\n")


@pytest.mark.parametrize("file", ["want.npy", "negated=want.bin"])
def test_expect_compares_one_run(file):
    np.save("want.npy", floats(-11, -12.5))
    floats(-11, -12.5).tofile("want.bin")
    arguments = ("run", "add.yaml", "-i", "[1, 2]", "--expect", file)
    assert "worst at [1]: got -12, want -12.5" in gengine(*arguments, status=1).stderr
    assert "2 of 2 values agree" in gengine(*arguments, "--atol", 0.5).stderr
    gengine(*arguments, "--rtol", 0.05)


def test_diff_finds_nothing_in_a_right_path():
    text = gengine("diff", "chain.yaml").stdout
    assert "No node strays; 5 of 5 named values" in text


def test_diff_names_the_wrong_node_inside_a_region(wrong):
    text = gengine("diff", "chain.yaml", *wrong, status=1).stdout
    assert "FAIL output 'e'" in text
    assert "The first node to stray is Abs 'culprit'" in text
    assert "mean absolute error 0.25," in text
    gengine("diff", "chain.yaml", *wrong, "--atol", 0.3)


def test_diff_names_the_wrong_node_inside_a_loop(wrong):
    Path("loop.yaml").write_text("""
gengine: 1
inputs: {x: {type: float32, shape: []}}
constants: {one: {type: float32, value: 1}, limit: {type: float32, value: 9}}
nodes: [{op: While, cond: below, body: step, in: x, out: y}]
outputs: [y]
subgraphs:
  below: {inputs: [x], nodes: [{op: Less, in: [x, limit], out: again}], outputs: [again]}
  step:
    inputs: [x]
    nodes: [{op: Abs, in: x, out: size}, {op: Add, in: [size, one], out: next}]
    outputs: [next]
""")
    gengine("diff", "loop.yaml", "-i", -2)
    text = gengine("diff", "loop.yaml", "-i", -2, *wrong, status=1).stdout
    assert "The first node to stray is Abs 'size'" in text


def test_diff_names_the_last_node_of_an_inlined_subgraph(wrong):
    Path("blocks.yaml").write_text("""
gengine: 1
inputs: {x: {type: float32, shape: [5]}}
nodes: [{op: Call, graph: block, in: x, out: a}, {op: Call, graph: block, in: a, out: b}]
outputs: [b]
subgraphs:
  block:
    inputs: [x]
    nodes: [{op: Sin, in: x, out: sine}, {op: Abs, in: sine, out: size}]
    outputs: [size]
""")
    text = gengine("diff", "blocks.yaml", *wrong, status=1).stdout
    assert "The first node to stray is Abs 'size' in graph 'block'" in text


def test_diff_finds_a_fault_that_the_outputs_hide(wrong):
    Path("hidden.yaml").write_text("""
gengine: 1
inputs: {x: {type: float32, shape: [5]}}
nodes: [{op: Abs, in: x, out: size}, {op: ArgMax, in: size, out: y}]
outputs: [y]
""")
    text = gengine("diff", "hidden.yaml", *wrong, status=1).stdout
    assert "ok   output 'y'" in text
    assert "The first node to stray is Abs 'size'" in text
