"""gengine run --stream: sources, lines and the files of --stream-out."""

import json
import os
import pty
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import gengine
from piping import lines, read_wav, send, started, values, wav_bytes

FRAMES = np.arange(600, dtype=np.float32).reshape(-1, 2)
SUMS = np.cumsum(FRAMES.sum(axis=1))


@pytest.fixture(autouse=True)
def raw_file(folder):
    FRAMES.tofile(folder / "x.raw")


@pytest.mark.parametrize("flags", ["--threads 1", "--threads 3", "--queue 1", "--reference"])
@pytest.mark.parametrize("is_piped", [False, True])
def test_each_frame_gets_a_line_and_state_is_carried(flags, is_piped):
    source = "-" if is_piped else "x=x.raw"
    with started("run", "total.yaml", "--stream", source, "-i", 2, *flags.split()) as process:
        text, errors = process.communicate(FRAMES.tobytes() if is_piped else None)
    assert (process.returncode, errors) == (0, b"")
    assert lines(text) == [
        {
            "frame": number,
            "outputs": [
                {"name": "scaled", "type": "float32", "shape": [2], "values": list(2 * frame)},
                {"name": "sum", "type": "float32", "shape": [], "values": [2 * SUMS[number]]},
            ],
        }
        for number, frame in enumerate(FRAMES)
    ]


def test_every_float_is_printed_with_the_digits_that_it_needs(identity):
    random = np.random.default_rng(1)
    any_bits = random.integers(0, 2**32, 4000, np.uint32).view(np.float32)
    round_numbers = np.float32([n * 10.0**e for e in range(-16, 25) for n in (1, -25, 9.9999999)])
    numbers = np.concatenate([any_bits[np.isfinite(any_bits)], round_numbers, np.float32([-0.0])])
    numbers.tofile("numbers.raw")
    text = gengine("run", identity("float32", "[]"), "--stream", "numbers.raw").stdout
    printed = [line.split('"values": [')[1].split("]")[0] for line in text.splitlines()]
    trials = ([f"{number:.{digits}g}" for digits in range(6, 10)] for number in numbers.tolist())
    assert printed == [
        next(text for text in texts if np.float32(float(text)) == number)
        for texts, number in zip(trials, numbers, strict=True)
    ]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_line_comes_while_the_source_is_silent(threads):
    os.mkfifo("fifo")
    with started("run", "total.yaml", "--stream", "fifo", "--threads", threads) as process:
        with open("fifo", "wb") as fifo:
            for first, end in ((0, 1), (1, 2), (2, 100), (100, 101)):
                send(fifo, FRAMES[first:end].tobytes())
                for number in range(first, end):
                    assert values(process.stdout.readline(), 1) == [[SUMS[number]]]
        assert process.wait() == 0


def test_lines_come_while_a_later_frame_of_a_file_never_ends():
    np.float32([0, 0, 0, 0, 1]).tofile("x.raw")
    with started("run", "endless.yaml", "--stream", "x.raw", "--threads", 1) as process:
        assert [json.loads(process.stdout.readline())["frame"] for _ in range(4)] == [0, 1, 2, 3]


def test_top_and_labels_rank_each_frame(identity):
    scores = np.random.default_rng(2).integers(0, 9, (30, 40)).astype(np.float32)
    scores.tofile("scores.raw")
    Path("labels.txt").write_text("".join(f'"c{index}"\n' for index in range(40)))
    flags = ("--stream", "scores.raw", "--top", 7, "--labels", "labels.txt")
    text = gengine("run", identity("float32", "[40]"), *flags).stdout
    names = [[entry["label"] for entry in line["outputs"][0]["top"]] for line in lines(text)]
    assert names == [[f'"c{i}"' for i in np.argsort(-row, kind="stable")[:7]] for row in scores]


@pytest.mark.parametrize("count", [5, 300, 301])
def test_several_sources_are_read_in_step_until_one_ends(count):
    gains = np.arange(count, dtype=np.float32)
    gains.tofile("gains.raw")
    done = gengine("run", "total.yaml", "--stream", "gain=gains.raw", "--stream", "x.raw")
    assert values(done.stdout) == (FRAMES[:count] * gains[:300, None]).tolist()
    assert ("is not used" in done.stderr) == (count != 300)


def test_an_empty_source_has_no_frames():
    done = gengine("run", "total.yaml", "--stream", "-", "--stream-out", "y.raw", input="")
    assert (done.stdout, done.stderr, Path("y.raw").read_bytes()) == ("", "", b"")


def test_an_output_that_goes_to_a_file_is_left_out_of_the_lines():
    arguments = ("run", "total.yaml", "--stream", "x.raw", "--stream-out", "scaled.raw")
    assert values(gengine(*arguments).stdout) == SUMS[:, None].tolist()
    assert Path("scaled.raw").read_bytes() == FRAMES.tobytes()
    arguments += ("--stream-out", "sum=sums.raw")
    assert gengine(*arguments).stdout == ""
    assert Path("sums.raw").read_bytes() == SUMS.tobytes()
    assert lines(gengine(*arguments, "--json").stdout)[-1] == {"frame": 299, "outputs": []}


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_no_line_is_mixed_into_a_stream_on_standard_output(path):
    with started(
        "run", "total.yaml", "--stream", "x.raw", "--stream-out", f"sum={path}"
    ) as process:
        data, errors = process.communicate()
    assert (process.returncode, data) == (0, SUMS.tobytes())
    assert b"output 'scaled' is not printed" in errors


@pytest.mark.parametrize("is_piped", [False, True])
def test_a_wav_comes_out_as_long_as_it_went_in(identity, is_piped):
    samples = np.random.default_rng(3).integers(-30000, 30000, 1000).tolist()
    Path("in.wav").write_bytes(wav_bytes(samples, 8000))
    flags = ("--stream", "-" if is_piped else "in.wav", "--stream-out", "out.wav")
    with started("run", identity("int16", "[128]"), *flags) as process:
        assert process.communicate(wav_bytes(samples, 8000) if is_piped else None) == (b"", b"")
    assert read_wav("out.wav") == (8000, samples)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--stream x.raw --stream-out x.raw", "will not overwrite"),
        ("--stream x.raw --stream-out link.raw", "will not overwrite"),
        ("--stream - --stream-out x.raw", "will not overwrite"),
        ("--stream x.raw --stream-out total.yaml", "will not overwrite"),
        ("--stream x.raw --trace x.raw", "will not overwrite"),
        ("--stream x.raw --stream-out y.raw --stream-out ./y.raw", "two things"),
        ("--stream x.raw --stream-out y.raw --trace y.raw", "two things"),
        ("--stream x.raw --stream-out - --stream-out -", "two things"),
        ("--stream x.raw --stream-out - --json", "need standard output"),
        ("--stream x.raw --stream-out summ=y.raw", "did you mean 'sum'?"),
        ("--stream - -i -", "only one input"),
        ("--stream gain=x.raw", "input 'x' has no value"),
        ("--stream missing.raw --stream-out y.raw", "missing.raw"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(flags, message):
    os.symlink("x.raw", "link.raw")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with open("x.raw") as source:
        done = gengine("run", "total.yaml", *flags.split(), stdin=source, status=1)
    assert message in done.stderr
    assert done.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_binary_data_is_kept_off_a_terminal():
    controller, terminal = pty.openpty()
    flags = ("--stream", "x.raw", "--stream-out", "-")
    with started("run", "total.yaml", *flags, stdout=terminal) as process:
        assert b"terminal" in process.communicate()[1]
    assert process.returncode == 1
    os.close(controller)
    os.close(terminal)


def test_a_terminal_shows_the_progress_of_a_file():
    np.zeros((20000, 2), np.float32).tofile("long.raw")
    controller, terminal = pty.openpty()
    with started("run", "total.yaml", "--stream", "long.raw", stderr=terminal) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):  # the pipe is full, and progress comes due
            process.wait(0.11)
        process.stdout.read()
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:
        assert b" of 20000 frames, " in screen.read(4096)


def test_fast_lines_share_writes():
    np.zeros((20000, 2), np.float32).tofile("long.raw")
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)  # keeps each write apart
    with ours, started("run", "total.yaml", "--stream", "long.raw", stdout=theirs):
        theirs.close()
        writes = list(iter(lambda: ours.recv(1 << 20), b""))
    assert len(lines(b"".join(writes))) == 20000
    assert len(writes) < 10000
