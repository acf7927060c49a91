"""bench --stream and --trace of a stream. Times are held against each other, never a clock."""

import itertools
import json
import re
import signal
from pathlib import Path

import pytest
from harness import gengine
from piping import send, started


@pytest.mark.parametrize("threads", [1, 3])
def test_bench_gives_the_rate_and_the_latencies(threads):
    Path("x.raw").write_bytes(bytes(8 * 5000))
    arguments = ("bench", "total.yaml", "--stream", "x.raw", "--threads", threads)
    report = json.loads(gengine(*arguments, "--json").stdout)
    assert (report["frames"], report["dropped"], report["threads"]) == (5000, 0, threads)
    whole_ns = 1e9 * report["frames"] / report["frames_per_second"]
    assert 0 < report["median_ns"] <= report["p99_ns"] <= report["max_ns"] <= whole_ns
    assert 0 < report["first_run_ns"] <= report["max_ns"]
    summary = r"[\d.]+ frames a second \(5000 frames on .*\nlatency: median .*, p99 .*, worst "
    assert re.match(summary, gengine(*arguments).stdout)


def test_time_in_a_deep_queue_is_no_latency():
    """By Little's law, rate times latency is the number of frames that are under way."""
    flags = ("--stream", "/dev/zero", "--runs", 20000, "--queue", 1000, "--threads", 1, "--json")
    report = json.loads(gengine("bench", "total.yaml", *flags).stdout)
    assert report["frames"] == 20000
    assert report["frames_per_second"] * report["median_ns"] / 1e9 < 20


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_bench_reports_what_came_before_ctrl_c(flags):
    with started("bench", "total.yaml", "--stream", "-", "--json", *flags) as process:
        send(process.stdin, bytes(8 * 200000))
        process.send_signal(signal.SIGINT)
        report = json.loads(process.stdout.read())
        assert process.wait() == -signal.SIGINT
    assert 0 < report["frames"] + report["dropped"] <= 200000


def test_bench_needs_a_frame():
    done = gengine("bench", "total.yaml", "--stream", "/dev/null", status=1)
    assert "no frames" in done.stderr


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_trace_has_a_span_around_each_frames_nodes(command):
    Path("x.raw").write_bytes(bytes(8 * 40))
    gengine(command, "total.yaml", "--stream", "x.raw", "--threads", 3, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    frames = [event for event in events if event.get("cat") == "frame"]
    nodes = [event for event in events if event.get("cat") == "node"]
    assert [frame["name"] for frame in frames] == [f"frame {number}" for number in range(40)]
    assert {node["args"]["frame"] for node in nodes} == set(range(40))

    def ends(span):
        return round(1000 * span["ts"]), round(1000 * (span["ts"] + span["dur"]))

    for node in nodes:
        start, end = ends(frames[node["args"]["frame"]])
        assert start <= ends(node)[0] <= ends(node)[1] <= end
    for first, second in itertools.combinations(frames, 2):
        assert first["tid"] != second["tid"] or ends(first)[1] <= ends(second)[0]
