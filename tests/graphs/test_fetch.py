"""graphs/fetch.py, against a mirror in a folder."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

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


def test_models_come_out_of_the_wheel_that_is_kept(tmp_path, mediapipe_models):
    graph = shutil.copy(ROOT / "graphs/faces.yaml", tmp_path)
    assert fetch(tmp_path, graph)[0] == 0
    for model in ("face_detection_short_range.tflite", "face_landmark.tflite"):
        assert (tmp_path / model).read_bytes() == (mediapipe_models / model).read_bytes()
    assert fetch(tmp_path, graph) == (0, "")
    (tmp_path / model).write_text("mine")
    assert "another model" in fetch(tmp_path, graph)[1]


def test_a_wheel_with_the_wrong_checksum_is_neither_used_nor_kept(tmp_path):
    name = runpy.run_path(SCRIPT)["WHEEL"]
    for folder in ("links", "gengine"):
        (tmp_path / folder).mkdir()
    (tmp_path / "gengine" / name).write_text("cut short")
    graph = shutil.copy(ROOT / "graphs/faces.yaml", tmp_path)
    local = {"XDG_CACHE_HOME": tmp_path, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path / "links"}
    for complaint in ("cannot download", "wrong checksum"):
        command = [sys.executable, SCRIPT, graph]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | local)
        assert done.returncode == 1 and complaint in done.stderr
        with zipfile.ZipFile(tmp_path / "links" / name, "w") as wheel:
            about = "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
            wheel.writestr("mediapipe-0.10.21.dist-info/METADATA", about)
            wheel.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    assert not list(tmp_path.glob("*.tflite"))
    assert [file.read_text() for file in (tmp_path / "gengine").iterdir()] == ["cut short"]
