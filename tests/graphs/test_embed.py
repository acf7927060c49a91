"""graphs/embed.yaml against the `tokenizers` package and ONNX Runtime."""

import json
import runpy
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import tokenizers
from harness import ROOT, run_outputs
from tokenizer_cases import download

SENTENCES = ["A cat naps.", "The kitten is asleep.", "Die Steuern stiegen 😀", "", "word " * 200]


def test_the_fetched_model_embeds_sentences(tmp_path):
    script, graph = ROOT / "graphs/fetch.py", shutil.copy(ROOT / "graphs/embed.yaml", tmp_path)
    for path, _, _ in runpy.run_path(script)["HUB_FILES"].values():
        owner, model, _, _, file = path.split("/", 4)
        (tmp_path / "hub" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hub" / path).symlink_to(download(f"{owner}/{model}", file))
    subprocess.run(
        [sys.executable, script, graph, "--hub", (tmp_path / "hub").as_uri()], check=True
    )
    (got,) = run_outputs(tmp_path, graph, "-i", json.dumps(SENTENCES, ensure_ascii=False))

    tokenizer = tokenizers.Tokenizer.from_file(tmp_path / "minilm_tokenizer.json").compile()
    session = onnxruntime.InferenceSession(tmp_path / "minilm.onnx")
    for sentence, embedding in zip(SENTENCES, got, strict=True):
        ids = np.array([tokenizer.encode(sentence, padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        mean = session.run(None, inputs)[0][0].mean(0)
        np.testing.assert_allclose(embedding, mean / np.linalg.norm(mean), atol=1e-5)
    assert got[0] @ got[1] > 0.5 > got[0] @ got[2]
