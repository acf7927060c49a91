"""`-i -` reads standard input, and knows its format by the content."""

import io
import subprocess
import wave

import numpy as np
import pytest
from harness import COMMAND, PLUGINS, assert_same
from tensor_files import passing


def run(folder, data, dtype, shape, value="-"):
    command = [COMMAND, "run", passing(folder, (dtype, shape)), "-i", value, "--output-dir", folder]
    return subprocess.run(command, input=data, capture_output=True, cwd=folder, check=False)


def read(folder, *arguments):
    done = run(folder, *arguments)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "output_0.npy")


def test_npy_raw_elements_and_bytes(tmp_path):
    array = np.random.default_rng(0).normal(size=(30000, 2)).astype("float32")
    file = io.BytesIO()
    np.save(file, array)
    assert_same(read(tmp_path, file.getvalue(), "float32", None), array)
    assert_same(read(tmp_path, array.tobytes(), "float32", ["n", 2]), array)
    assert read(tmp_path, b"\x89PNG\r\n", "uint8", ["n"]).tobytes() == b"\x89PNG\r\n"


@pytest.mark.skipif(not (PLUGINS / "audio.so").exists(), reason="needs the audio plugin")
def test_sound(tmp_path):
    samples = np.arange(-50, 50, dtype="int16")
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(samples.tobytes())
    assert_same(read(tmp_path, file.getvalue(), "int16", ["n"]), samples)


@pytest.mark.parametrize(
    ("data", "shape", "message"),
    [
        (b"", ["n"], "this is empty"),
        (b"1 2 3.5\n", ["n"], "this is text"),
        (b"[1, 2.5]", ["n"], "this is text"),
        (b"\x89PNG\r\n\x1a\n", ["n"], "a picture"),
        (b"YUV4MPEG2 W1", ["n"], "a picture or video"),
        (bytes(8), ["n", "m"], "more than one dimension"),
        (bytes(7), [2], "takes 8 bytes"),
    ],
)
def test_what_is_not_plainly_raw_is_an_error(tmp_path, data, shape, message):
    done = run(tmp_path, data, "float32", shape)
    assert done.returncode == 1
    assert "standard input" in done.stderr.decode()
    assert message in done.stderr.decode()


def test_a_file_of_that_name_needs_its_folder(tmp_path):
    (tmp_path / "-").write_bytes(b"file")
    assert read(tmp_path, b"pipe", "uint8", ["n"]).tobytes() == b"pipe"
    assert read(tmp_path, b"pipe", "uint8", ["n"], "./-").tobytes() == b"file"
