"""The shipped graphs give the results in their headers, in every form that people save them in."""

import json
import math
import shutil

import numpy as np
import pytest
import yaml
from harness import MODES, ROOT, assert_same, gengine, run_outputs
from PIL import Image
from sklearn import datasets, model_selection

GRAPHS = ROOT / "graphs"
INPUTS = {"digits": GRAPHS / "digit.png", "collatz": 27, "fibonacci": 12, "branches": 1000}


def run(folder, name, value, *arguments):
    return run_outputs(folder, GRAPHS / f"{name}.yaml", "-i", value, *arguments)


@pytest.mark.parametrize("mode", MODES)
def test_results(tmp_path, mode):
    assert run(tmp_path, "collatz", 27, *mode) == [111]
    assert run(tmp_path, "fibonacci", 15, *mode) == [610]
    errors = [math.pi - pi for pi in run(tmp_path, "branches", 1000, *mode)]
    assert 9e-4 < errors[0] < 1e-3 and abs(errors[1]) < 1e-9 and abs(errors[2]) < 1e-13
    (probabilities,) = run(tmp_path, "digits", INPUTS["digits"], *mode)
    assert probabilities.shape == (1, 10) and probabilities[0, 3] > 0.9


def test_digits_has_the_accuracy_that_it_states(tmp_path):
    data = datasets.load_digits()
    split = model_selection.train_test_split
    _, digits, _, labels = split(data.images, data.target, test_size=0.2, random_state=0)
    for i, digit in enumerate(digits):
        Image.fromarray((255 - 15 * digit).astype("uint8")).save(tmp_path / f"{i:03}.png")
    lines = gengine("run", GRAPHS / "digits.yaml", "--each", tmp_path, "--top", 1).stdout
    answers = [json.loads(line)["outputs"][0]["top"][0]["index"] for line in lines.splitlines()]
    assert f"gets {np.sum(answers == labels)} of" in (GRAPHS / "digits.yaml").read_text()


def with_quoted_numbers(item):
    if isinstance(item, dict):
        return {key: with_quoted_numbers(value) for key, value in item.items()}
    if isinstance(item, list):
        return [with_quoted_numbers(value) for value in item]
    return item if item is None else str(item)


def forms_of(text):
    graph = yaml.safe_load(text)
    windows = text.replace("\n", "\r\n")
    return [
        windows.encode("utf-8-sig"),
        windows.encode("utf-16"),
        ("\ufeff" + text).encode("utf-16-be"),
        text.encode("utf-16-le"),
        text.replace("\n", "\r").rstrip().encode(),
        f"---\n{text}---\n".encode(),
        text.replace("\n", " \t# é\n").encode(),
        yaml.safe_dump(graph, default_flow_style=False).encode(),
        yaml.safe_dump(graph, default_flow_style=True, width=20).encode(),
        yaml.safe_dump(graph, canonical=True).encode(),
        json.dumps(graph, separators=(",", ":")).encode(),
        json.dumps(with_quoted_numbers(graph), indent="\t").encode(),
    ]


@pytest.mark.parametrize("name", INPUTS)
def test_every_form_gives_the_same_result(tmp_path, name):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    shutil.copy(GRAPHS / "digits.safetensors", folder)
    want = run(tmp_path, name, INPUTS[name])
    gengine("convert", GRAPHS / f"{name}.yaml", "-o", folder / "converted.yaml")
    converted = (folder / "converted.yaml").read_bytes()
    for form in [*forms_of((GRAPHS / f"{name}.yaml").read_text()), converted]:
        (folder / "a gráph.txt").write_bytes(form)
        outputs = run_outputs(tmp_path, folder / "a gráph.txt", "-i", INPUTS[name])
        for got, array in zip(outputs, want, strict=True):
            assert_same(got, array)
