"""What check, bench, diff and a single run do with a model's state."""

import json
import shutil
from pathlib import Path

import numpy as np
from harness import gengine

# Looks its count of runs up in a table of one entry, so a second run in a row fails.
ONCE = """
gengine: 1
inputs: {x: {type: float32, shape: [1]}}
constants: {one: {type: int64, value: 1}}
state:
  count: {type: int64, value: 0, next: more}
nodes:
  - {op: Gather, in: [x, count], out: y}
  - {op: Add, in: [count, one], out: more}
outputs: [y]
"""


def write_totals(sums):
    for number, total in enumerate(sums):
        data_set = Path(f"case/test_data_set_{number}")
        data_set.mkdir(parents=True, exist_ok=True)
        for name in ("input_0", "output_0"):
            np.save(data_set / name, np.float32([number, 1]))
        np.save(data_set / "output_1", np.float32(total))
    shutil.copy("total.yaml", "case/model.yaml")


def test_check_carries_state_in_numeric_order():
    parts = np.arange(12) + 1
    write_totals(np.cumsum(parts))
    assert gengine("check", "case").stdout == "1 passed, 0 failed\n"
    write_totals(parts)
    assert "test_data_set_1: output 1 'sum'" in gengine("check", "case", status=1).stdout


def test_every_run_of_bench_starts_from_the_first_state():
    Path("once.yaml").write_text(ONCE)
    np.float32([1, 2]).tofile("two.raw")
    assert "frame 1: " in gengine("run", "once.yaml", "--stream", "two.raw", status=1).stderr
    done = gengine("bench", "once.yaml", "--runs", 20, "--profile", "--trace", "t.json", "--json")
    assert json.loads(done.stdout)["runs"] == 20


def test_dump_and_expect_both_see_the_first_run():
    np.save("want.npy", np.float32(3))
    gengine("run", "total.yaml", "-i", "[1, 2]", "--dump", "sum", "--expect", "sum=want.npy")
    assert np.load("dump_0.npy") == 3


def test_diff_compares_the_state_and_a_second_run():
    first, second = gengine("diff", "total.yaml").stdout.split("A second run")
    for text in (first, second):
        assert "ok   state 'total'" in text
        assert "No node strays" in text


def test_diff_finds_a_fault_that_the_first_state_hides(wrong):
    Path("late.yaml").write_text("""
gengine: 1
inputs: {x: {type: float32, shape: [3]}}
state:
  started: {type: bool, value: false, next: always}
constants: {always: {type: bool, value: true}}
nodes:
  - {op: Partial, graph: size, in: x, out: later}
  - {op: Partial, graph: same, in: x, out: first}
  - {op: Switch, in: [started, later, first], out: chosen}
  - {op: Call, in: chosen, out: y}
outputs: [y]
subgraphs:
  size: {inputs: [x], nodes: [{op: Abs, in: x, out: size}], outputs: [size]}
  same: {inputs: [x], nodes: [{op: Sin, in: x, out: sine}], outputs: [sine]}
""")
    first, second = gengine("diff", "late.yaml", *wrong, status=1).stdout.split("A second run")
    assert "No node strays" in first
    assert "The first node to stray is Abs 'size'" in second


def test_inspect_lists_and_draws_the_state(tmp_path):
    graph = tmp_path / "once.yaml"
    graph.write_text(ONCE)
    report = json.loads(gengine("inspect", graph, "--json").stdout)
    assert report["state"] == [{"name": "count", "type": "int64", "shape": []}]
    assert [port["name"] for port in report["inputs"] + report["outputs"]] == ["x", "y"]
    assert "State:\n  count  int64[]" in gengine("inspect", graph).stdout
    assert gengine("inspect", graph, "--dot").stdout.count("next run") == 1
