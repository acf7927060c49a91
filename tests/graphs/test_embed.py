"""graphs/embed.yaml against the `tokenizers` package and ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import tokenizers
from harness import run_outputs
from hub_mirror import fetched

SENTENCES = ["A cat naps.", "The kitten is asleep.", "Die Steuern stiegen 😀", "", "word " * 200]


def test_the_fetched_model_embeds_sentences(tmp_path):
    graph = fetched(tmp_path, "embed", "minilm.onnx", "minilm_tokenizer.json")
    (got,) = run_outputs(tmp_path, graph, "-i", json.dumps(SENTENCES, ensure_ascii=False))

    tokenizer = tokenizers.Tokenizer.from_file(tmp_path / "minilm_tokenizer.json").compile()
    session = onnxruntime.InferenceSession(tmp_path / "minilm.onnx")
    for sentence, embedding in zip(SENTENCES, got, strict=True):
        ids = np.array([tokenizer.encode(sentence, padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        mean = session.run(None, inputs)[0][0].mean(0)
        np.testing.assert_allclose(embedding, mean / np.linalg.norm(mean), atol=1e-5)
    assert got[0] @ got[1] > 0.5 > got[0] @ got[2]
