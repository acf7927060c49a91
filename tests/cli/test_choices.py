"""--only, --seed and --signature, in each subcommand that takes them."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import MODES, gengine, write_case
from tflite_signatures import with_signatures

# Its first output fails for any index but 0.
FORKED = """
gengine: 1
inputs: {x: {type: int64, shape: [1]}}
nodes:
  - {op: Gather, in: [x, x], out: picked}
  - {op: Neg, in: x, out: inner}
  - {op: Mul, in: [inner, 2], out: twice}
  - {op: Abs, in: x, out: size}
outputs: [picked, twice, size]
"""

NOISY = """
gengine: 1
inputs: {x: {type: float32, shape: [8], default: 0}}
state: {total: {type: float32, shape: [8], value: 0, next: sum}}
nodes:
  - {op: RandomUniformLike, in: x, out: noise}
  - {op: Add, in: [total, noise], out: sum}
outputs: [sum]
"""


@pytest.fixture(autouse=True)
def graphs(folder):
    (folder / "forked.yaml").write_text(FORKED)
    (folder / "noisy.yaml").write_text(NOISY)


def results(*arguments):
    outputs = json.loads(gengine("run", *arguments, "--json").stdout)["outputs"]
    return [(output["name"], output["values"]) for output in outputs]


def test_only_the_chosen_values_are_computed_in_their_order():
    gengine("run", "forked.yaml", "-i", "[5]", status=1)
    chosen = ("-i", "[5]", "--only", "size", "--only", "inner")
    for mode in MODES:
        assert results("forked.yaml", *chosen, *mode) == [("size", [5]), ("inner", [-5])]
    gengine("bench", "forked.yaml", *chosen, "--runs", 1)
    assert gengine("diff", "forked.yaml", *chosen).stdout.count("ok   output") == 2
    gengine("run", "forked.yaml", "-i", "[5]", "--only", "twice", "--dump", "inner")
    assert np.load("dump_0.npy").tolist() == [-5]
    assert (
        "did you mean 'twice'?"
        in gengine("inspect", "forked.yaml", "--only", "twcie", status=1).stderr
    )


def test_inspect_and_convert_leave_out_what_is_not_needed():
    report = json.loads(gengine("inspect", "forked.yaml", "--only", "size", "--json").stdout)
    assert [node["op"] for node in report["nodes"]] == ["Abs"]
    gengine("convert", "forked.yaml", "--only", "twice", "-o", "part.yaml")
    assert "Gather" not in Path("part.yaml").read_text()
    assert results("part.yaml", "-i", "[5]") == [("twice", [-10])]


def test_a_case_has_files_for_all_outputs_or_for_the_chosen_ones(folder):
    chosen = ("--only", "size", "--only", "twice")
    write_case(folder / "all", FORKED, [([[5]], [[0], [-10], [5]])])
    write_case(folder / "chosen", FORKED, [([[5]], [[5], [-10]])])
    gengine("check", "all", "chosen", *chosen)
    write_case(folder / "wrong", FORKED, [([[5]], [[0], [10], [5]])])
    assert "output 1 'twice'" in gengine("check", "wrong", *chosen, status=1).stdout


def test_a_seed_gives_the_same_draws_on_every_path(folder):
    drawn = {seed: results("noisy.yaml", "--seed", seed) for seed in (0, 7, 2**64 - 1)}
    assert len({tuple(result[0][1]) for result in drawn.values()}) == 3
    assert results("noisy.yaml") == drawn[0]
    for mode in MODES:
        assert results("noisy.yaml", "--seed", 7, "--threads", 3, *mode) == drawn[7]
    assert "A second run" in gengine("diff", "noisy.yaml", "--seed", 7, "--atol", 0).stdout
    write_case(folder / "case", NOISY, [([], [np.float32(drawn[7][0][1])])])
    gengine("check", "case", "--seed", 7)
    gengine("check", "case", status=1)
    for wrong in ("-1", "1.5", 2**64):
        assert (
            "whole number from 0" in gengine("run", "noisy.yaml", "--seed", wrong, status=2).stderr
        )


def test_a_signature_is_run_and_converted():
    Path("model.tflite").write_bytes(with_signatures())
    for name, wanted in (("negate", [-3]), ("square", [9])):
        assert results("model.tflite", "--signature", name, "-i", "x=[3]") == [("y", wanted)]
        gengine("convert", "model.tflite", "--signature", name, "-o", "copy.yaml")
        assert results("copy.yaml", "-i", "x=[3]") == [("y", wanted)]
    assert "square" in gengine("inspect", "model.tflite", "--signature", "cube", status=1).stderr
