"""Published tokenizers give the ids and the text that the `tokenizers` package gives."""

import json

import pytest
from harness import gengine
from tokenizer_cases import download, sentences, write_tokenizer_case

MODELS = """
    google-bert/bert-base-uncased google-bert/bert-base-cased
    google-bert/bert-base-multilingual-cased sentence-transformers/all-mpnet-base-v2
    FacebookAI/roberta-base openai-community/gpt2 FacebookAI/xlm-roberta-base google-t5/t5-small
    google/flan-t5-small openai/whisper-tiny HuggingFaceTB/SmolLM2-135M-Instruct
""".split()


@pytest.mark.parametrize("model", MODELS)
def test_seeded_text(tmp_path, model):
    file = download(model).read_text()
    tokens = [token["content"] for token in json.loads(file)["added_tokens"]]
    texts = sentences(1, 800, tokens[:5] + tokens[-3:])
    runs = [piece * count for piece in ("a", ".", " ", "-=", "\u0323\u0301") for count in (7, 150)]
    # The long text is shared among threads, and finds its chunks in the cache.
    batches = [texts + runs, " ".join(texts), texts[1], "", ["", ""]]
    gengine("check", write_tokenizer_case(tmp_path, file, batches), "--threads", 2)
