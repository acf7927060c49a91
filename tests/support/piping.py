"""Starts the command on pipes, and makes and reads what goes through them."""

import contextlib
import io
import json
import signal
import subprocess
import threading
import wave

import numpy as np
from harness import COMMAND


@contextlib.contextmanager
def started(*arguments, **options):
    """A command that hangs is killed after a minute, which fails the test that waits for it."""
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    command = ["env", "--default-signal=INT", COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, **{**pipes, **options}) as process:
        watchdog = threading.Timer(60, process.send_signal, [signal.SIGKILL])
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def send(pipe, data):
    pipe.write(data)
    pipe.flush()


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def values(text, output=0):
    return [line["outputs"][output]["values"] for line in lines(text)]


def wav_bytes(samples, rate=16000):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(np.int16(samples).tobytes())
    return file.getvalue()


def endless_wav_header():
    """As a recorder writes it, which does not know the length."""
    header = wav_bytes([])
    return header[:4] + b"\xff" * 4 + header[8:-4] + b"\xff" * 4


def read_wav(path):
    """The rate and the samples, once the header is known to count them all."""
    with wave.open(str(path)) as sound:
        samples = np.frombuffer(sound.readframes(10**9), np.int16)
        assert len(samples) == sound.getnframes()
        return sound.getframerate(), samples.tolist()
