"""A signal to stop has the command clean up, and then die of it."""

import os
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import COMMAND


def start(*arguments, **options):
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    return subprocess.Popen([COMMAND, *arguments], text=True, **pipes, **options)


def has_signal(process, field, number):
    mask = Path(f"/proc/{process.pid}/status").read_text().split(field)[1].split()[0]
    return int(mask, 16) >> number - 1 & 1


def await_handler(process, number):
    while not has_signal(process, "SigCgt:", number):
        assert process.poll() is None
        time.sleep(0.005)


def await_run(process):
    """Until it has had 0.2 s of CPU time with its handler in place."""

    def ticks():
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))

    await_handler(process, signal.SIGTERM)
    enough = ticks() + os.sysconf("SC_CLK_TCK") / 5
    while ticks() < enough:
        assert process.poll() is None
        time.sleep(0.005)


def default_signals():
    """A test runner in the background passes on that they are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("command", "number"),
    [(command, signal.SIGINT) for command in ("run", "bench", "diff")]
    + [("run", signal.SIGTERM), ("run", signal.SIGHUP)],
)
def test_a_run_is_cancelled(command, number):
    with start(command, "endless.yaml", preexec_fn=default_signals) as process:
        await_run(process)
        process.send_signal(number)
        assert "cancelled" in process.communicate(timeout=60)[1]
        assert process.returncode == -number


def test_a_shell_loop_stops_too():
    script = f"for i in 1 2; do echo $i; '{COMMAND}' run endless.yaml; done"
    options = {"stdout": subprocess.PIPE, "start_new_session": True, "preexec_fn": default_signals}
    with subprocess.Popen(["bash", "-c", script], **options) as shell:
        children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
        while not children.read_text():
            time.sleep(0.005)
        await_run(SimpleNamespace(pid=int(children.read_text()), poll=shell.poll))
        os.killpg(shell.pid, signal.SIGINT)
        try:
            assert shell.communicate(timeout=60)[0] == b"1\n"
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
            raise


def test_waiting_for_a_pipe_ends_at_once(identity):
    os.mkfifo("x.bin")
    with start(
        "run", identity("uint8", "[n]"), "-i", "x.bin", preexec_fn=default_signals
    ) as process:
        with open("x.bin", "wb"):
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == -signal.SIGINT


def test_convert_leaves_whole_files_and_no_temporary_one():
    os.mkfifo("source.yaml")
    os.mkdir("out")
    with start("convert", "source.yaml", "-o", "out/x.yaml") as process:
        with open("source.yaml", "w") as source:
            process.send_signal(signal.SIGTERM)
            source.write(Path("endless.yaml").read_text())
        assert process.wait(timeout=60) == -signal.SIGTERM
    assert sorted(os.listdir("out")) == ["x.safetensors", "x.yaml"]


def test_a_signal_that_is_ignored_stays_so():
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with start("run", "endless.yaml", preexec_fn=nohup) as process:
        await_run(process)
        is_ignored = has_signal(process, "SigIgn:", signal.SIGHUP)
        process.kill()
    assert is_ignored
