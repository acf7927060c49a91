"""gengine run: its inputs, what it prints and saves, and how it fails."""

import json
import os
import resource
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from harness import COMMAND, ROOT, gengine


def outputs(*arguments):
    return json.loads(gengine("run", *arguments, "--json").stdout)["outputs"]


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (["-i", "[1, 2]"], [-11, -12]),
        (["-i", "[1, 2]", "-i", "-3"], [2, 1]),
        (["-i", "y=0.5", "--input=x=[1]"], [-1.5]),
        (["-i", "y=0", "-i", "x.npy"], [-4, -5]),
        (["-i", "x.bin"], [-14, -15]),
        (["-i", "a=b.npy"], [-14, -15]),
        (["-i", "x=a=b.npy"], [-14, -15]),
    ],
)
def test_values_reach_inputs_by_name_or_in_order(arguments, values):
    x = np.array([4, 5], np.float32)
    np.save("x.npy", x)
    np.save("a=b.npy", x)
    x.tofile("x.bin")
    want = {"name": "negated", "type": "float32", "shape": [len(values)], "values": values}
    assert outputs("add.yaml", *arguments) == [want]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "input 'x' has no value"),
        (["-i", "z=1"], "no input 'z', only 'x', 'y'"),
        (["-i", "x=[1]", "-i", "x=[2]"], "given twice"),
        (["-i", "[1]", "-i", "2", "-i", "3"], "no input is left for '3'"),
        (["-i", "missing.npy"], "missing.npy"),
        (["-i", "[1]", "--dump", "nothing"], "nothing"),
        (["-i", "[1]", "--labels", "missing.txt"], "missing.txt"),
        (["-i", "[1]", "--max-memory", "1K"], "memory"),
    ],
)
def test_work_that_fails_exits_with_1_and_prints_no_result(arguments, message):
    done = gengine("run", "add.yaml", *arguments, status=1)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_wav_file_feeds_an_audio_input(identity):
    with wave.open("tone.wav", "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.array([0, 16384, -32768], "<i2").tobytes())
    assert outputs(identity("float32", "[n]"), "-i", "tone.wav")[0]["values"] == [0, 0.5, -1]


def test_small_tensors_are_printed_whole_and_large_ones_as_a_summary(identity):
    graph = identity("int64", "[a, b]")
    small = gengine("run", graph, "-i", "[[1, 2], [3, 9007199254740993]]").stdout
    assert small == "y: int64[2, 2]\n  [[1, 2],\n   [3, 9007199254740993]]\n"
    np.save("x.npy", np.arange(1000).reshape(10, 100))
    large = gengine("run", graph, "-i", "x.npy").stdout
    assert "[0, 1, 2, ..., 997, 998, 999]\n  1000 values, min 0, max 999, mean 499.5" in large


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_json_keeps_every_bit_and_stays_json(identity, dtype):
    x = np.append(np.random.default_rng(1).normal(size=50), [np.nan, np.inf, -np.inf]).astype(dtype)
    np.save("x.npy", x)
    text = gengine("run", identity(dtype, "[n]"), "-i", "x.npy", "--json").stdout
    values = json.loads(text, parse_constant=pytest.fail)["outputs"][0]["values"]
    np.testing.assert_array_equal(np.array([float(value) for value in values], dtype), x)


def test_outputs_and_inner_values_are_saved():
    gengine("run", "add.yaml", "-i", "[1, 2]", "--output-dir", "a/b", "--dump", "sum")
    assert sorted(os.listdir("a/b")) == ["dump_0.npy", "output_0.npy"]
    assert np.load("a/b/output_0.npy").tolist() == [-11, -12]
    assert np.load("a/b/dump_0.npy").tolist() == [11, 12]


def test_a_value_inside_a_loop_can_be_saved():
    done = gengine("run", ROOT / "graphs" / "collatz.yaml", "-i", 6, "--dump", "half")
    assert "the last of 8 'half'" in done.stderr
    assert np.load("dump_0.npy") == 1


def test_every_value_of_the_main_graph_can_be_saved(folder):
    gengine("run", "add.yaml", "-i", "[1]", "--dump", "*")
    assert sorted(np.load(path).item() for path in folder.glob("dump_*.npy")) == [-11, 11]


@pytest.mark.parametrize(
    "arguments",
    [
        "run add.yaml -i output_0.npy --output-dir .",
        "run add.yaml -i x=link.npy --output-dir .",
        "run add.yaml -i [1] --expect negated=output_0.npy --output-dir .",
        "run add.yaml -i [1] --trace add.yaml",
        "bench add.yaml --runs 1 --trace ./add.yaml",
        "convert add.yaml -o add.yaml",
    ],
)
def test_no_command_overwrites_its_own_input(folder, arguments):
    np.save("output_0.npy", np.ones(1, np.float32))
    os.symlink("output_0.npy", "link.npy")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "overwrite" in gengine(*arguments.split(), status=1).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("flags", [("--output-dir", "."), ("--trace", "output_0.npy")])
def test_a_failed_write_leaves_the_old_file_and_no_other(flags, tmp_path_factory, monkeypatch):
    # In a build that measures coverage, the limit would cut the counts short.
    monkeypatch.setenv("GCOV_PREFIX", str(tmp_path_factory.mktemp("coverage")))
    Path("output_0.npy").write_text("old")
    before = sorted(os.listdir())

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    done = gengine("run", "add.yaml", "-i", "[1]", *flags, status=1, preexec_fn=limit_files)
    assert "output_0.npy" in done.stderr
    assert Path("output_0.npy").read_text() == "old"
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    "arguments",
    ["run add.yaml -i [1]", "bench add.yaml --runs 1", "inspect add.yaml", "plugins", "--version"],
)
def test_a_full_standard_output_is_a_failure(arguments):
    with open("/dev/full", "w") as full:
        command = [COMMAND, *arguments.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert "cannot write to standard output" in done.stderr


def test_a_timeout_ends_an_endless_loop():
    assert "time" in gengine("run", "endless.yaml", "--timeout", 0.02, status=1).stderr


def test_a_trace_has_a_row_for_each_worker_and_a_span_for_each_node():
    arguments = ("-i", "[[1, 2, 3], [4, 5, 6]]", "--threads", 3, "--no-optimize")
    gengine("run", "chain.yaml", *arguments, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["tid"] for event in events if event["name"] == "thread_name"] == [0, 1, 2]
    spans = sorted((e for e in events if e.get("cat") == "node"), key=lambda event: event["ts"])
    assert [span["name"] for span in spans] == ["Sin", "Neg", "Abs", "Neg", "Exp"]
    assert spans[2]["args"]["node"] == "culprit"


def test_bench_reports_ordered_times_and_a_profile():
    flags = ("--runs", 7, "--profile", "--no-optimize")
    report = json.loads(gengine("bench", "chain.yaml", *flags, "--json").stdout)
    assert report["runs"] == 7
    assert 0 < report["min_ns"] <= report["median_ns"] <= report["p99_ns"]
    assert report["load_ns"] > 0
    assert [(row["node"], row["calls"]) for row in report["profile"]] == [
        (name, 1) for name in ("a", "b", "culprit", "d", "e")
    ]
    assert "GFLOP/s" in gengine("bench", "chain.yaml", *flags).stdout


def test_a_profiles_columns_make_room_for_a_long_op(tmp_path):
    (tmp_path / "g.yaml").write_text(
        "{gengine: 1, inputs: {x: {type: float32, shape: [1, 2]}}, outputs: [y, z], nodes:"
        " [{op: Neg, in: x, out: y}, {op: SoftmaxCrossEntropyLoss, in: [x, [0]], out: z}]}"
    )
    report = gengine("bench", tmp_path / "g.yaml", "--runs", 1, "--profile", "--no-optimize").stdout
    rows = [line for line in report.splitlines() if " reference" in line]
    assert any("NegativeLogLikelihoodLoss" in row for row in rows)
    heading = next(line for line in report.splitlines() if "GFLOP/s" in line)
    assert {row.index("reference") for row in rows} == {heading.index("kernel")}


def test_a_converted_graph_gives_the_same_outputs():
    digits, picture = ROOT / "graphs" / "digits.yaml", ROOT / "graphs" / "digit.png"
    gengine("convert", digits, "-o", "copy.yaml")
    assert Path("copy.safetensors").exists()
    assert outputs("copy.yaml", "-i", picture) == outputs(digits, "-i", picture)


def test_a_mistyped_setting_or_instruction_set_is_pointed_out():
    arguments = ("run", "add.yaml", "-i", "[1]")
    assert "'cpu.winogard=0'" in gengine(*arguments, "--set", "cpu.winogard=0").stderr
    assert "GENGINE_ISA must be" in gengine(*arguments, env={"GENGINE_ISA": "sse"}).stderr
