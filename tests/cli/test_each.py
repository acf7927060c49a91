"""gengine run --each: many files, in order, with the bad ones skipped."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import COMMAND, gengine


def write_files(count):
    os.mkdir("in")
    paths = [f"in/{number:05}.bin" for number in range(count)]
    for number, path in enumerate(paths):
        Path(path).write_bytes(np.float32(number).tobytes())
    return paths


def first_values(text):
    lines = map(json.loads, text.splitlines())
    return [(line["file"], line["outputs"][0]["values"][0]) for line in lines]


@pytest.mark.parametrize("threads", [1, 5])
def test_results_come_in_the_order_of_the_files(threads):
    paths = write_files(300)
    os.mkdir("in/folder")
    Path("in/.hidden").touch()
    done = gengine("run", "add.yaml", "--each", "x=in", "-i", "y=1", "--threads", threads)
    assert first_values(done.stdout) == [(path, -1 - n) for n, path in enumerate(paths)]
    assert done.stderr == ""


def test_a_folder_of_more_names_than_are_held_at_once_stays_sorted():
    (first,) = write_files(1)
    paths = [first, *(f"in/{number:05}.bin" for number in range(1, 17000))]
    for path in paths[1:]:
        os.link(first, path)
    done = gengine("run", "add.yaml", "--each", "in")
    assert [path for path, _ in first_values(done.stdout)] == paths


@pytest.mark.parametrize("source", ["-", "x=-"])
def test_paths_can_come_from_standard_input(source):
    paths = write_files(3)
    done = gengine("run", "add.yaml", "--each", source, input=f"{paths[2]}\r\n\n{paths[0]}")
    assert first_values(done.stdout) == [(paths[2], -12), (paths[0], -10)]


def test_a_bad_file_is_reported_and_skipped():
    write_files(3)
    Path('in/00001 "bad".npy').write_text("not an array")
    done = gengine("run", "add.yaml", "--each", "in", status=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert ["error" in line for line in lines] == [False, True, False, False]
    assert lines[1]["file"] == 'in/00001 "bad".npy'
    assert lines[1]["file"] in done.stderr
    assert "1 of 4 files failed" in done.stderr


def test_a_file_that_times_out_does_not_stop_the_next():
    os.mkdir("in")
    np.save("in/a.npy", np.float32(1))
    np.save("in/b.npy", np.float32(0))
    flags = ("--each", "in", "--timeout", 0.3, "--threads", 1)
    first, second = gengine("run", "endless.yaml", *flags, status=1).stdout.splitlines()
    assert "time" in json.loads(first)["error"]
    assert first_values(second) == [("in/b.npy", 0)]


def test_a_missing_folder_is_an_error():
    assert "nowhere" in gengine("run", "add.yaml", "--each", "nowhere", status=1).stderr


def test_a_terminal_shows_progress_and_each_result_comes_at_once():
    (path,) = write_files(1)
    controller, terminal = pty.openpty()
    command = [COMMAND, "run", "add.yaml", "--each", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        for pause in (0, 0.11):  # progress waits a tenth of a second
            time.sleep(pause)
            process.stdin.write(path + "\n")
            assert first_values(process.stdout.readline()) == [(path, -10)]
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:
        assert b"2 files, " in screen.read(4096)


@pytest.mark.parametrize("threads", [1, 3])
def test_each_file_starts_from_the_first_state(threads):
    os.mkdir("in")
    for number in range(20):
        np.float32([number, 1]).tofile(f"in/{number:02}.bin")
    done = gengine("run", "total.yaml", "--each", "in", "--threads", threads)
    sums = [json.loads(line)["outputs"][1]["values"] for line in done.stdout.splitlines()]
    assert sums == [[number + 1] for number in range(20)]


def test_an_error_names_its_file_and_no_frame():
    done = gengine("run", "add.yaml", "--each", "-", input="gone.npy\n-\n", status=1)
    gone, dash = (json.loads(line)["error"] for line in done.stdout.splitlines())
    assert "gone.npy" in gone
    assert "No such file" in dash
    assert "frame" not in done.stderr


def test_a_silent_list_does_not_keep_the_command_from_stopping():
    (path,) = write_files(1)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "run", "add.yaml", "--each", "-"], **pipes) as process:
        os.write(process.stdin.fileno(), f"{path}\n".encode())
        assert first_values(process.stdout.readline()) == [(path, -10)]
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == -signal.SIGTERM
