"""graphs/fetch.py, against a mirror in a folder."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest
from harness import DATA, ROOT, gengine, needs_data

SCRIPT = ROOT / "graphs/fetch.py"
MODELS = runpy.run_path(SCRIPT)["MODELS"]


def fetch(folder, graph):
    command = [sys.executable, "-S", SCRIPT, graph, "--server", (folder / "mirror").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stderr


@pytest.mark.parametrize("name", ["voice", "voice_stream", "wake_word", "denoise", "objects"])
def test_a_graph_says_how_to_fetch_its_models_and_each_is_listed(name):
    text = (ROOT / f"graphs/{name}.yaml").read_text()
    assert f"#   python3 graphs/fetch.py graphs/{name}.yaml" in text.splitlines()[:3]
    assert set() < set(re.findall(r"\w+\.(?:onnx|tflite)", text)) <= set(MODELS)


@needs_data
def test_only_the_right_model_is_put_beside_the_graph(tmp_path):
    (tmp_path / "home").mkdir()
    graph = shutil.copy(ROOT / "graphs/voice_stream.yaml", tmp_path / "home/mine.yaml")
    served = tmp_path / "mirror" / MODELS["silero_vad.onnx"][0]
    served.parent.mkdir(parents=True)
    for complaint in ("cannot download", "wrong checksum"):
        status, message = fetch(tmp_path, graph)
        assert status == 1 and complaint in message and list(graph.parent.iterdir()) == [graph]
        served.write_text("a login page")
    shutil.copyfile(DATA / "models/silero_vad/model.onnx", served)
    assert fetch(tmp_path, graph)[0] == 0
    gengine("inspect", graph)
    served.unlink()
    assert fetch(tmp_path, graph) == (0, "")


def test_a_users_own_model_is_not_overwritten(tmp_path):
    graph = shutil.copy(ROOT / "graphs/denoise.yaml", tmp_path)
    (tmp_path / "dtln_1.tflite").write_text("mine")
    status, message = fetch(tmp_path, graph)
    assert status == 1 and "another model" in message
    assert (tmp_path / "dtln_1.tflite").read_text() == "mine"
