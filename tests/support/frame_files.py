"""Streams bytes through a graph that passes them on: from a file, a pipe, or one at a time."""

import socket
import subprocess

import numpy as np
from harness import COMMAND
from tensor_files import passing

WAYS = ["file", "pipe"]


def stream(folder, data, way, graph, out="out.raw", status=0):
    """Returns the finished command. A "trickle" has its first 300 bytes arrive one by one."""
    path = folder / "frames.in"
    path.write_bytes(data)
    command = [COMMAND, "run", graph, "--threads", "1", "--stream", path if way == "file" else "-"]
    command += ["--stream-out", out if out == "-" else folder / out]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if way == "trickle":
        # Each read of such a socket gives one message.
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs, subprocess.Popen(command, stdin=theirs, **pipes) as process:
            theirs.close()
            for piece in [*(data[i : i + 1] for i in range(300)), *pieces(data[300:], 997)]:
                if piece:
                    ours.send(piece)
            ours.close()
            output = process.communicate(timeout=600)
        done = subprocess.CompletedProcess(command, process.returncode, *output)
    else:
        done = subprocess.run(command, input=data, timeout=600, check=False, **pipes)
    assert done.returncode == status, done.stderr
    return done


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def frames(folder, data, way, dtype, shape, **keys):
    """The elements of all frames, as a flat array."""
    stream(folder, data, way, passing(folder, (dtype, shape), **keys))
    return np.fromfile(folder / "out.raw", dtype)


def frame_refusal(folder, data, way, dtype, shape):
    return stream(folder, data, way, passing(folder, (dtype, shape)), status=1).stderr.decode()
