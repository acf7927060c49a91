"""graphs/transcribe.yaml with Whisper tiny, on speech from flite. The texts are those that
transformers gives."""

import json
import subprocess

import numpy as np
import pytest
import soundfile
from harness import gengine
from hub_mirror import fetched

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Please remember to water the plants on Tuesday morning.",
    "The long train of wagons moved slowly across the open country.",
]


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    return fetched(folder, "transcribe", "whisper.safetensors", "whisper_tokenizer.json")


def spoken(folder, text):
    subprocess.run(["flite", "-voice", "rms", "-t", text, "-o", folder / "said.wav"], check=True)
    return soundfile.read(folder / "said.wav")[0]


def test_a_short_file_of_another_rate(tmp_path, graph):
    sound = spoken(tmp_path, SENTENCES[0])
    soundfile.write(tmp_path / "stereo.flac", np.stack([sound.repeat(3)] * 2, 1), 48000)
    assert gengine("run", graph, "-i", tmp_path / "stereo.flac").stdout == f" {SENTENCES[0]}\n"


def test_a_long_file_loses_no_word_between_windows(tmp_path, graph):
    """The second sentence lies across the end of the first 30 s."""
    sound = np.zeros(40 * 16000)
    for second, sentence in zip([0, 28, 34], SENTENCES, strict=True):
        samples = spoken(tmp_path, sentence)
        sound[second * 16000 :][: len(samples)] = samples
    soundfile.write(tmp_path / "long.wav", sound, 16000)
    done = gengine("run", graph, "-i", tmp_path / "long.wav", "--json")
    assert json.loads(done.stdout)["outputs"][0]["values"] == [" " + " ".join(SENTENCES)]
