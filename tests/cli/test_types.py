"""Narrow types, sequences and optionals through the command, and every type in control flow."""

import json
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, check_all_modes, gengine, write_case, write_value
from onnx import TensorProto, numpy_helper, parser
from tensor_files import NARROW_TYPES, every_value, passing


def outputs(*arguments, **options):
    return json.loads(gengine("run", *arguments, "--json", **options).stdout)["outputs"]


def integers(*values):
    return {"type": "int64", "shape": [len(values)], "values": list(values)}


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_every_narrow_value_is_printed_saved_and_read_back(identity, name):
    model, given = identity(name, "[n]"), every_value(name)
    wide = given.astype(np.float32 if "float" in name else name[:-1] + "8")
    write_value("x", given)
    (printed,) = outputs(model, "-i", "x.pb", "--output-dir", ".", "--expect", "x.pb")
    assert printed["type"] == name
    assert_same(np.array(printed["values"], float).astype(wide.dtype), wide)
    assert_same(np.load("output_0.npy"), wide)
    gengine("run", model, "-i", "output_0.npy", "--expect", "output_0.npy", "-o", "y.raw")
    gengine("run", model, "-i", "y.raw", "--expect", "x.pb", "--rtol", 0, "--atol", 0)
    write_value("other", np.roll(given, 1))
    assert "differ" in gengine("run", model, "-i", "x.pb", "--expect", "other.pb", status=1).stderr


def test_bfloat16_may_be_two_steps_off_unless_a_tolerance_is_stated(identity):
    arguments = ("run", identity("bfloat16", []), "-i", 1, "--expect")
    for steps in (2, 3):
        write_value(steps, np.array(1 + steps / 128, ml_dtypes.bfloat16))
    gengine(*arguments, "2.pb")
    gengine(*arguments, "3.pb", status=1)
    gengine(*arguments, "2.pb", "--rtol", 1e-3, status=1)
    got, want = np.array([1, 1 + 2 / 128], ml_dtypes.bfloat16)
    for rtol, status in ((1e-3, 0), (1e-4, 1)):
        write_case("case", Path("identity.yaml").read_text(), [([got], [want])], rtol)
        gengine("check", "case", status=status)


def test_narrow_scores_are_ranked(identity):
    (ranked,) = outputs(identity("int4", [3]), "-i", "[-8, 7, -1]", "--top", 2)
    assert [(best["index"], best["score"]) for best in ranked["top"]] == [(1, 7), (2, -1)]


def test_bench_and_diff_make_up_inputs_of_every_type(folder):
    kinds = [*NARROW_TYPES, "string"]
    model = passing(folder, *[(kind, [64]) for kind in kinds], ("optional(int64)", None))
    assert gengine("diff", model).stdout.count("64 of 64 values agree") == len(kinds)
    gengine("bench", model, "--runs", 1, "--profile", "--trace", "trace.json")
    for command in ("bench", "diff"):
        done = gengine(command, passing(folder, ("sequence(int64)", None)), status=1)
        assert "'x0' is a sequence" in done.stderr
        assert "--shape" not in done.stderr


def test_a_sequence_is_printed_and_saved_item_by_item(identity):
    arguments = (identity("sequence(int64)", "null"), "-i", "[[1, 2], [3]]")
    items = [integers(1, 2), integers(3)]
    assert outputs(*arguments, "--top", 1) == [
        {"name": "y", "type": "sequence(int64)", "items": items}
    ]
    shown = "y: sequence(int64)\n  0: int64[2]\n    [1, 2]\n  1: int64[1]\n    [3]\n"
    assert gengine("run", *arguments).stdout == shown
    done = gengine("run", *arguments, "-o", "a.b/y.npy", "--output-dir", ".", "--dump", "y")
    assert "saved as a.b/y_0.npy to a.b/y_1.npy" in done.stdout
    for stem in ("a.b/y", "output_0", "dump_0"):
        assert [np.load(f"{stem}_{i}.npy").tolist() for i in (0, 1)] == [[1, 2], [3]]
    assert outputs(arguments[0], "-i", "dump_0.npy", "--expect", "a.b/y.npy")[0]["items"] == items
    done = gengine("run", arguments[0], "-i", "dump_0.npy", "-o", "dump_0.npy", status=1)
    assert "will not overwrite" in done.stderr
    done = gengine("run", arguments[0], "-i", "[]", "-o", "dump_0.npy")
    assert "nothing was saved" in done.stdout
    assert "dump_0_0.npy is an older file" in done.stderr
    for flags in (("--stream", "/dev/null"), ("-i", "[[1]]", "-o", "y.png")):
        gengine("run", arguments[0], *flags, status=1)


def test_an_item_never_overwrites_an_input():
    np.save("y_1.npy", np.arange(2))
    Path("split.yaml").write_text(
        "gengine: 1\ninputs: {x: {type: int64, shape: [n]}}\n"
        "nodes: [{op: SplitToSequence, in: x, out: y}]\noutputs: [y]"
    )
    done = gengine("run", "split.yaml", "-i", "y_1.npy", "-o", "y.npy", status=1)
    assert "will not overwrite" in done.stderr
    assert np.load("y_1.npy").tolist() == [0, 1]


def test_an_optional_has_a_value_or_none(identity):
    model = identity("optional(int64)", "null")
    np.save("x.npy", np.array([4]))
    for flags, items in {
        (): [],
        ("-i", "null"): [],
        ("-i", "[4]"): [integers(4)],
        ("-i", "x.npy"): [integers(4)],
    }.items():
        assert outputs(model, *flags) == [{"name": "y", "type": "optional(int64)", "items": items}]
    assert gengine("run", model).stdout == "y: optional(int64)\n  none\n"
    gengine("run", model, "-i", "[4]", "-o", "y.npy", "--expect", "x.npy")
    assert np.load("y.npy").tolist() == [4]
    (nested,) = outputs(identity("optional(sequence(int64))", "null"), "-i", "[[4]]")
    assert nested["items"] == [{"type": "sequence(int64)", "items": [integers(4)]}]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ([[1], [2, 3]], None),
        ([[1], [2, 4]], "item 1: 1 of 2 values differ"),
        ([[1, 2], [3]], "item 0: got int64[1], want int64[2]"),
        ([[1]], "got sequence(int64) of length 2, want 1"),
    ],
)
def test_sequences_are_compared_item_by_item(identity, wanted, message):
    write_value("y", numpy_helper.from_list(list(map(np.array, wanted))))
    arguments = (identity("sequence(int64)", "null"), "-i", "[[1], [2, 3]]", "--expect", "y.pb")
    assert (message or "2 of 2 items agree") in gengine(
        "run", *arguments, status=int(bool(message))
    ).stderr


# Each output is `a` or `b` again, by way of another kind of control flow.
PASSING_ON = """
gengine: 1
inputs: {a: {type: "KIND"}, b: {type: "KIND"}, flag: {type: bool, shape: []}}
state:
  last: {type: "KIND", value: FIRST, next: chosen}
constants: {turns: {type: int64, value: 3}}
nodes:
  - {op: If, in: flag, then: {outputs: [a]}, else: {outputs: [b]}, out: chosen}
  - {op: While, cond: more, body: swap, in: [turns, a, b], out: [zero, swapped, other]}
outputs: [chosen, swapped, last]
subgraphs:
  more: {inputs: [n, x, y], nodes: [{expr: n > 0, out: again}], outputs: [again]}
  swap: {inputs: [n, x, y], nodes: [{expr: n - 1, out: left}], outputs: [left, y, x]}
"""

# Each output is the rows of `x`, one by one.
BY_ROWS = """
<ir_version: 13, opset_import: ["" : 25]>
rows (KIND[3, 2] x) => (KIND[3, 2] scanned, KIND[3, 2] looped) <int64 count = {3}> {
    scanned = Scan <num_scan_inputs = 1, body = s (KIND[2] a) => (KIND[2] b) {
        b = Identity(a)
    }> (x)
    looped = Loop <body = l (int64 i, bool go) => (bool on, KIND[2] row) {
        on = Identity(go)
        row = Gather(x, i)
    }> (count, "")
}
"""

MAPPED = """
gengine: 1
inputs: {x: {type: KIND, shape: [n, 2]}}
nodes: [{op: Map, graph: {inputs: [row], outputs: [row, row]}, in: x, out: [first, second]}]
outputs: [first, second]
"""


def sequence(*items):
    return numpy_helper.from_list(
        [np.array(item, object if "" in item else None) for item in items]
    )


def check_as_written_and_converted(cases):
    """Each of the folders under `cases` gets its model converted, beside its own data sets."""
    for case in list(cases.iterdir()):
        (model,) = case.glob("model.*")
        copy = shutil.copytree(case, f"{case} converted", ignore=shutil.ignore_patterns("model.*"))
        gengine("convert", model, "-o", Path(copy, "model.yaml"))
    check_all_modes(cases)


def test_every_kind_of_type_passes_through_branches_loops_and_state(folder):
    samples = {
        "string": ('["a", ""]', np.array(["a", ""], object), np.array(["é\0"], object)),
        "bfloat16": ("[1.5]", np.array([1.5], ml_dtypes.bfloat16), every_value("bfloat16")),
        "int4": ("[-3]", np.array([-3], ml_dtypes.int4), every_value("int4")),
        "sequence(string)": ('[["a", ""]]', sequence(["a", ""]), sequence([""], ["b", "", "c"])),
        "optional(sequence(int64))": (
            "none",
            numpy_helper.from_optional(None),
            numpy_helper.from_optional([np.arange(3), np.arange(0)]),
        ),
    }
    for kind, (first, a, b) in samples.items():
        runs = [([a, b, False], [b, b, a]), ([b, a, False], [a, a, b]), ([b, a, True], [b, a, a])]
        case = write_case(
            folder / "cases" / kind,
            PASSING_ON.replace("KIND", kind).replace("FIRST", first),
            runs,
            0,
            0,
        )
        files = [f"--input-file={path}" for path in sorted(case.glob("*_0/input_*"))]
        assert "A second run" in gengine("diff", case / "model.yaml", *files).stdout
    check_as_written_and_converted(folder / "cases")


def test_every_type_passes_through_scan_loop_and_map(folder):
    arrays = {name: np.resize(every_value(name)[::-1], (3, 2)) for name in NARROW_TYPES}
    arrays["string"] = np.array([["a", ""], ["é", "b" * 99], ["\0", "c"]], object)
    for name, x in arrays.items():
        kind = TensorProto.DataType.Name(numpy_helper.from_array(x).data_type).lower()
        models = {
            "onnx": parser.parse_model(BY_ROWS.replace("KIND", kind)),
            "map": MAPPED.replace("KIND", name),
        }
        for title, model in models.items():
            write_case(folder / "cases" / f"{name} {title}", model, [([x], [x, x])], 0, 0)
    check_as_written_and_converted(folder / "cases")
