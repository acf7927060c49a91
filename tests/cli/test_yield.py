"""What the command shows of gengine.Yield, and gengine.Assert."""

import json

import pytest
from harness import MODES, gengine

COUNT = """
gengine: 1
inputs: {end: {type: int64, shape: []}, word: {type: string, shape: [], default: "la "}}
nodes:
  - op: While
    in: 0
    out: count
    cond: {inputs: [i], nodes: [{expr: i < end, out: goes_on}], outputs: [goes_on]}
    body:
      inputs: [i]
      nodes:
        - {op: gengine.Yield, in: %s, as: %s}
        - {expr: i < 3, out: fits}
        - {op: gengine.Assert, in: [fits, i], out: checked, message: "{} is 100%% too many"}
        - {expr: checked + 1, out: next}
      outputs: [next]
outputs: [count, word]
"""


def run(folder, value, name, *flags, status=0):
    (folder / "count.yaml").write_text(COUNT % (value, name))
    return gengine("run", folder / "count.yaml", *flags, status=status)


@pytest.mark.parametrize("mode", MODES)
def test_pieces_of_text_join_up_and_stand_for_the_output_of_their_name(tmp_path, mode):
    lines = run(tmp_path, "word", "word", "-i", 3, *mode).stdout.splitlines()
    assert lines[:2] == ["la la la ", "count: int64[]"] and len(lines) == 3
    assert "word: string" in run(tmp_path, "word", "song", "-i", 3, *mode).stdout


def test_other_values_get_lines_of_their_own(tmp_path):
    words = run(tmp_path, "i", "step", "-i", 2).stdout.split()
    assert words[:7] == ["step:", "int64[]", "0", "step:", "int64[]", "1", "count:"]


def test_text_cannot_drive_the_terminal(tmp_path):
    shown = run(tmp_path, "word", "word", "-i", 1, "-i", "word=a\x1b[2J\té\n").stdout
    assert shown.startswith("a\\x1b[2J\té\ncount")


def test_json_stays_json(tmp_path):
    outputs = json.loads(run(tmp_path, "word", "word", "-i", 2, "--json").stdout)["outputs"]
    assert [output["values"] for output in outputs] == [[2], ["la "]]


@pytest.mark.parametrize("mode", MODES)
def test_a_failed_assert_gives_its_message(tmp_path, mode):
    done = run(tmp_path, "word", "word", "-i", 9, *mode, status=1)
    assert "3 is 100% too many" in done.stderr and done.stdout.startswith("la la la ")
    assert done.stdout.endswith("\n")


def test_an_assert_without_an_output_still_runs(tmp_path):
    text = "gengine: 1\ninputs: {x: bool}\noutputs: [x]\n"
    text += "nodes: [{op: gengine.Assert, in: x, message: 'no {}'}]"
    (tmp_path / "graph.yaml").write_text(text)
    gengine("run", tmp_path / "graph.yaml", "-i", "true")
    assert "no {}" in gengine("run", tmp_path / "graph.yaml", "-i", "false", status=1).stderr
