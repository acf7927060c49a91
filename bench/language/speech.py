"""Speech for the benchmarks, read aloud by Debian's flite."""

import shutil
import subprocess
import wave
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from language import files

RATE = 16000
VOICES = ("slt", "rms", "awb")  # those of 16 kHz


def spoken(voice: str, seconds: int) -> NDArray[Any]:
    """Samples of Python's manual, of which each voice reads another part."""

    def make(path: Path) -> None:
        if not shutil.which("flite"):
            raise SystemExit("flite is missing: run scripts/packages flite")
        start = 5000 * VOICES.index(voice)
        text = files.prose()[start : start + 2500]
        subprocess.run(["flite", "-voice", voice, "-t", text, "-o", path], check=True)

    with wave.open(str(files.made(f"{voice}.wav", make))) as sound:
        samples = np.frombuffer(sound.readframes(seconds * RATE), np.int16)
    return (samples / 32768).astype(np.float32)
