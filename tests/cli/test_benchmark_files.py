"""MindSpore Lite's benchmark files in check and run --expect, and the names of models."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, gengine

PAIR = """gengine: 1
inputs: {a: {type: float32, shape: [n]}, b: {type: float32, shape: [2]}}
nodes: [{op: Add, in: [a, b], out: sum}, {op: Sub, in: [a, b], out: difference}]
outputs: [sum, difference]
"""
A, B = np.float32([1, 2]).tobytes(), np.float32([0.5, 4]).tobytes()
SUM, DIFFERENCE = "sum 1 2\n1.5 6 \n", "difference 1 2\n0.5 -2 \n"
BOTH = SUM + DIFFERENCE


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def check_pair(text, *flags, status=0):
    write({"m/p.yaml": PAIR, "m/p.yaml.bin_1": A, "m/p.yaml.bin_2": B, "m/p.yaml.out": text})
    return gengine("check", "m", *flags, status=status).stdout


def test_an_importer_plugin_names_its_models():
    source = Path(__file__).parent / "fixtures" / "negating.c"
    Path("plugins").mkdir()
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", source, "-o", "plugins/negating.so"]
    subprocess.run(command, check=True)
    write({"c/a/model.neg": "negate", "c/b.neg": "negate", "c/b.neg.bin": A})
    write({"c/a/test_data_set_0/input_0.bin": A, "c/a/test_data_set_0/y.out": "y 1 2\n-1 -2"})
    write({"c/b.neg.out": "y 1 2\n-1 -2"})
    assert gengine("check", "c", "--plugin-dir", "plugins").stdout == "2 passed, 0 failed\n"
    assert "no model.ms, model.onnx, model.tflite or model.yaml" in (
        gengine("check", "c", status=1).stdout
    )
    assert "model.neg" in gengine("check", "plugins", "--plugin-dir", "plugins", status=1).stdout


@pytest.mark.parametrize(
    ("model", "inputs", "expected"),
    [
        ("model.yaml", "test_data_set_0/input_{0}.bin", "test_data_set_0/output.txt"),
        ("model.yaml", "test_data_set_0/input_{0}.bin", "test_data_set_0/model.ms.out"),
        ("model.yaml", "input_{0}.bin", "expected.txt"),
        ("model.yaml", "input_{0}.bin", "model.yaml.out"),
        ("model.yaml", "model.yaml.bin_{1}", "output_0.txt"),
        ("net.v2.yaml", "net.v2.yaml.bin_{1}", "net.v2.yaml.out"),
        ("net.yaml", "net.bin_{1}", "net.out"),
        ("net.yaml", "input/net.yaml.bin_{1}", "output/net.yaml.out"),
        ("net.yaml", "input_output/input/net.yaml.bin_{1}", "input_output/output/net.yaml.out"),
    ],
)
def test_each_layout_passes_and_fails(model, inputs, expected):
    write({f"c/{inputs.format(k, k + 1)}": data for k, data in enumerate((A, B))})
    write({f"c/{model}": PAIR, f"c/{expected}": BOTH})
    assert gengine("check", "c").stdout == "1 passed, 0 failed\n"
    write({f"c/{expected}": BOTH.replace("-2", "2")})
    failure = f"c/{expected}:3: output 'difference': 1 of 2 values differ"
    assert failure in gengine("check", "c", status=1).stdout


def test_several_files_are_joined_and_notes_are_left_alone():
    files = {"input_0.bin": A, "input_1.bin": B, "README.txt": "Notes"}
    files |= {"output_0.txt": SUM, "rest.out": DIFFERENCE}
    write({"c/model.yaml": PAIR} | {f"c/test_data_set_0/{k}": v for k, v in files.items()})
    gengine("check", "c")


def test_each_model_of_a_folder_is_a_case_and_none_passes_without_files(identity):
    write(
        {"m/good.yaml.bin": A, "m/no_output.yaml.bin": A, "m/source.onnx": "", "m/f/input.bin": A}
    )
    write({f"m/{name}.out": "y 1 2\n1 2" for name in ("good.yaml", "no_input.yaml", "f/want")})
    for name in ("good", "no_output", "no_input", "bare", "f/model"):
        identity("float32", [2], f"m/{name}.yaml")
    text = gengine("check", "m", status=1).stdout
    assert "FAIL m/bare.yaml: no bare.yaml.out" in text
    assert "FAIL m/no_input.yaml: input 'x' has no file" in text
    assert text.endswith("2 passed, 3 failed\n")
    gengine("check", "m/good.yaml")


def test_a_numbered_input_of_the_wrong_size_is_named():
    check_pair(BOTH)
    write({"m/p.yaml.bin_2": B[:-1]})
    assert "bin_2: float32[2] takes 8 bytes" in gengine("check", "m", status=1).stdout


@pytest.mark.parametrize(
    "text",
    [
        DIFFERENCE + SUM,
        "Add-1 1 2\n1.5 6\nSub-2 1 2\n0.5 -2\n",
        BOTH.rstrip(),
        BOTH.replace("\n", "\r\n"),
        BOTH.replace("\n", "\r"),
        BOTH.replace("\n", "\n \n").replace(" ", " \t"),
        BOTH.replace("1.5 ", "+15e-1\n"),
        BOTH.encode("utf-8-sig"),
        BOTH.encode("utf-16"),
    ],
)
def test_the_same_outputs_written_another_way_pass(text):
    check_pair(text)


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        ("sum 1 2\n1.5\n" + DIFFERENCE, ":1: too few values for 'sum'"),
        (SUM + "difference 1 2\n", ":3: too few values for 'difference'"),
        ("sum 1 2\n1.5 6 7\n" + DIFFERENCE, ":2: too many values for 'sum'"),
        (SUM + "7\n" + DIFFERENCE, ":3: too many values for 'sum'"),
        (BOTH.replace("-2", "-2x"), ":4: '-2x' is not a number"),
        (BOTH.replace(".", ","), ":2: '1,5' is not a number; write decimals with a point"),
        ("sum 2 100000 1000000\n1 2\n", ":1: too few values"),
        ("sum 2 99999999999999999999 4\n1 2\n", ":1: the shape of 'sum' is too large"),
        ("sum 2 2\n1.5 6\n", ":1: an output's name, its rank and that many dimensions"),
        ("sum 1 -2\n1.5 6\n", ":1: an output's name, its rank and that many dimensions"),
        (BOTH.replace("sum", "sun"), ":1: the model has no output 'sun'; did you mean 'sum'?"),
        (SUM, ":1: output 'difference' is missing"),
        (BOTH + SUM, ":5: 'sum' is given twice"),
        (BOTH.replace("sum 1", "sum 2 1"), ":1: output 'sum': the shapes differ: got [2], want"),
        ("\n", ": the file is empty"),
        (A, ":1: not UTF-8 text"),
    ],
)
def test_a_bad_file_is_named_with_its_line(text, failure):
    assert f"m/p.yaml.out{failure}" in check_pair(text, status=1)


@pytest.mark.parametrize("name", ["Default/conv:0", "layer 1", "495"])
def test_a_name_may_hold_anything(name):
    write({"p.yaml": PAIR.replace("sum", f"'{name}'"), "a.bin": A, "b.bin": B})
    write({"p.out": DIFFERENCE + SUM.replace("sum", name)})
    gengine("run", "p.yaml", "-i", "a.bin", "-i", "b.bin", "--expect", "p.out")


@pytest.mark.parametrize(
    ("got", "text", "passes"),
    [
        (np.float32([4.9e-7, -1.23449e-5, 1234567]), "0.000000 -0.000012 1.23457e+06", True),
        (np.float32([3e-6]), "0.000000", False),
        (np.float32([1.002]), "1", False),
        (np.float32([np.nan, np.nan, np.inf, -np.inf]), "nan -nan inf -inf", True),
        (np.float32([1]), "nan", False),
        (np.float16([0.1]), "0.0999756", True),
        (np.float64([1e300]), "1e+300", True),
        (np.int32([1234567, -3, 2**24 + 1]), "1.23457e+06 -3.000000 16777216.000000", True),
        (np.int64([2**63 - 1, 2**60 + 1]), f"9.22337e+18 {2**60 + 1}", True),
        (np.uint64([2**64 - 1]), "1.84467e+19", True),
        (np.int64([2**60 + 1]), f"{2**60}", False),
        (np.int32([1234567]), "1234568.0", False),
        (np.int32([1234567]), "1.23458e+06", False),
        (np.int32([3]), "3.4", False),
        (np.uint8([0]), "256", False),
        (np.bool_([True, False]), "1 0", True),
    ],
)
def test_printing_is_forgiven_but_a_wrong_value_is_not(identity, got, text, passes):
    model = identity(got.dtype, [got.size])
    write({"identity.bin": got.tobytes(), "identity.out": f"y 1 {got.size}\n{text}\n"})
    gengine("check", model, status=int(not passes))
    gengine("run", model, "-i", "identity.bin", "--expect", "identity.out", status=int(not passes))


@pytest.mark.parametrize(("shape", "header"), [([], "y 1 1"), ([1], "y 0"), ([], "y 0")])
def test_a_scalar_matches_one_element(identity, shape, header):
    write({"x.bin": A[:4], "y.txt": f"{header}\n1\n"})
    gengine("run", identity("float32", shape), "-i", "x.bin", "--expect", "y.txt")


def test_data_json_and_then_flags_set_the_tolerance():
    text = BOTH.replace("1.5", "1.6")
    check_pair(text, status=1)
    write({"m/data.json": '{"atol": 0.2}'})
    check_pair(text)
    check_pair(text, "--atol", 0, status=1)


@pytest.mark.parametrize("text", [BOTH, DIFFERENCE, "p 1 2\n0 0\nq 1 2\n0.5 -2\n"])
def test_only_ignores_the_entries_of_other_outputs(text):
    check_pair(text, "--only", "difference")


def test_expect_takes_a_file_for_all_outputs_or_for_a_named_one():
    write({"p.yaml": PAIR, "x.bin_1": A, "x.bin_2": B, "both.out": BOTH, "sum.out": SUM})
    write({"difference.txt": DIFFERENCE})
    run = ("run", "p.yaml", "-i", "x.bin_1", "-i", "x.bin_2", "--expect")
    assert gengine(*run, "both.out").stderr.count("match:") == 2
    assert gengine(*run, "difference.txt", "--expect", "sum.out").stderr.count("match:") == 2
    assert gengine(*run, "difference=both.out").stderr.count("match:") == 1
    assert gengine(*run, "both.out", "--only", "difference").stderr.count("match:") == 1
    assert "output 'difference' is missing" in gengine(*run, "sum.out", status=1).stderr


def test_strings_have_a_line_each_and_expect_still_takes_plain_text(identity):
    model = identity("string", [2])
    write({"identity.bin": "a b\n\n", "identity.out": "y 1 2\na b\n\n", "y.txt": "a b\n\n"})
    gengine("check", model)
    gengine("run", model, "--input-file", "y.txt", "--expect", "y.txt")
