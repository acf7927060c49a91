"""How a stream ends: by a bad frame, a signal, or the loss of its reader."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import gengine
from piping import endless_wav_header, lines, read_wav, send, started, values

ECHO = """
gengine: 1
inputs: {x: {type: int16, shape: [128]}}
nodes: [{op: Identity, in: x, out: sound}, {op: ArgMax, in: x, out: peak}]
outputs: [sound, peak]
"""
LOOKUP = """
gengine: 1
inputs: {index: {type: int64, shape: []}}
constants: {table: {type: int64, value: [10, 11, 12]}}
nodes: [{op: Gather, in: [table, index], out: y}]
outputs: [y]
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_a_frame_that_fails_ends_the_stream_after_the_earlier_ones(threads):
    Path("lookup.yaml").write_text(LOOKUP)
    with started("run", "lookup.yaml", "--stream", "-", "--threads", threads) as process:
        send(process.stdin, np.int64([0, 1, 2, 7, 0, 9]).tobytes())
        assert process.wait() == 1  # although the source is still open
        assert values(process.stdout.read()) == [[10], [11], [12]]
        assert process.stderr.read().startswith(b"frame 3: ")


@pytest.mark.parametrize("source", ["-", "x.raw"])
def test_a_frame_that_is_cut_short_is_an_error_with_its_number(source):
    Path("x.raw").write_bytes(bytes(8 * 50 + 3))
    done = gengine("run", "total.yaml", "--stream", source, input="\0" * 403, status=1)
    assert len(lines(done.stdout)) == 50
    assert done.stderr.startswith("frame 50: ")


def test_a_write_that_fails_is_an_error():
    arguments = ("run", "total.yaml", "--stream", "/dev/zero")
    assert gengine(*arguments, "--stream-out", "/dev/full", status=1).stderr.startswith("frame 0: ")
    with open("/dev/full", "w") as full, started(*arguments, stdout=full) as process:
        assert b"cannot write to standard output" in process.communicate()[1]
        assert process.returncode == 1


@pytest.mark.parametrize(("source", "closed"), [("-", 0), ("/dev/zero", 1)])
def test_a_standard_stream_that_is_closed_is_an_error(source, closed):
    arguments = ("run", "total.yaml", "--stream", source)
    with started(*arguments, preexec_fn=lambda: os.close(closed)) as process:
        assert process.wait() == 1
        assert b"Bad file descriptor" in process.stderr.read()


def test_the_timeout_holds_for_each_frame():
    np.float32([0, 0, 1, 0]).tofile("x.raw")
    done = gengine("run", "endless.yaml", "--stream", "x.raw", "--timeout", 0.5, status=1)
    assert values(done.stdout) == [[0], [0]]
    assert done.stderr.startswith("frame 2: ")
    assert "time" in done.stderr


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGPIPE])
def test_a_stop_during_silence_leaves_a_valid_wav(threads, number):
    Path("echo.yaml").write_text(ECHO)
    samples = list(range(3 * 128))
    flags = ("--stream", "-", "--stream-out", "out.wav", "--threads", threads)
    with started("run", "echo.yaml", *flags) as process:
        send(process.stdin, endless_wav_header() + np.int16(samples).tobytes())
        assert [values(process.stdout.readline()) for _ in range(3)] == [[[127]]] * 3
        if number == signal.SIGPIPE:
            process.stdout.close()
        else:
            process.send_signal(number)
        assert process.wait() == -number
        assert process.stderr.read() == (b"" if number == signal.SIGPIPE else b"cancelled\n")
    assert read_wav("out.wav") == (16000, samples)


def test_a_signal_ends_the_wait_for_a_header_and_keeps_an_older_file():
    Path("echo.yaml").write_text(ECHO)
    Path("out.wav").write_text("older")
    os.mkfifo("in.wav")
    with started("run", "echo.yaml", "--stream", "in.wav", "--stream-out", "out.wav") as process:
        with open("in.wav", "wb"):
            process.send_signal(signal.SIGINT)
            assert process.wait() == -signal.SIGINT
    assert Path("out.wav").read_text() == "older"


def test_a_reader_that_leaves_ends_the_wait_for_a_header():
    with started("run", "total.yaml", "--stream", "-") as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (-signal.SIGPIPE, b"")


def test_a_signal_ends_a_frame_that_is_running():
    with started("run", "endless.yaml", "--stream", "-") as process:
        send(process.stdin, np.float32([0, 1]).tobytes())
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


@pytest.mark.parametrize("is_drained", [False, True])
def test_a_signal_leaves_whole_lines_even_in_a_full_pipe(is_drained):
    with started("run", "total.yaml", "--stream", "/dev/zero") as process:
        text = process.stdout.read(100000)
        process.send_signal(signal.SIGTERM)
        text += process.stdout.read() if is_drained else b""
        assert process.wait() == -signal.SIGTERM
        numbers = [line["frame"] for line in lines(text + process.stdout.read())]
    assert numbers == list(range(len(numbers)))


@pytest.mark.parametrize("flags", [(), ("--stream-out", "-", "--stream-out", "/dev/null")])
@pytest.mark.parametrize("source", ["/dev/zero", "long.raw"])
def test_a_busy_stream_stops_quietly_when_its_reader_leaves(source, flags):
    Path("long.raw").write_bytes(bytes(10**6))
    with started("run", "total.yaml", "--stream", source, *flags) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (-signal.SIGPIPE, b"")
