#!/usr/bin/env python3
"""Compares graphs/chat.yaml and graphs/transcribe.yaml with transformers, and the perplexity of
quantised weights with llama.cpp's. It rewrites the tables in docs/language-models.md."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from compare import ROOT
from language import chat_engines, files, speech
from library import Gengine, as_strings, copy_of
from numpy.typing import NDArray
from report import replace_section, table

BEGIN, END = (f"<!-- bench/generation_quality.py: {each} -->" for each in ("begin", "end"))
NEW_TOKENS, WINDOW, WINDOWS = 64, 512, 16
CLIPS = [(voice, seconds) for voice in speech.VOICES for seconds in (4, 17, 30, 31, 100)]
PROMPTS = """\
Why is the sky blue?
Write a short story about a lighthouse.
Explain recursion to a child.
Write a Python function that merges two sorted lists.
What are the planets, in order from the Sun?
Translate into French: the library opens at nine.
Give me a recipe for lentil soup.
What is 17 times 23? Show your steps.
Summarise the causes of the First World War.
Compare trains and buses for a long journey.
Write a poem about autumn rain.
How does a vaccine work?
Draft an email that asks for a day off.
List ten uses of a paper clip.
Was ist die Hauptstadt von Österreich, und warum?
请介绍一下长城。
Describe this in words: 🌧️☂️🐕
Fix the SQL: SELEC name FORM users WERE id = 3;
Plan three days in Kyoto.
  What   happens after
""".splitlines()


def greedy_answers(build: Path, model: Any, tokenizer: Any) -> list[str]:
    """Neither side stops at the end of an answer."""
    loaded, equal = Gengine(build).load(files.endless_graph(), [], 2), 0
    for prompt in PROMPTS:
        chat = [{"role": "user", "content": prompt}]
        given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        ids = model.generate(
            **given, max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=None, pad_token_id=2
        )
        want = tokenizer.decode(ids[0, -NEW_TOKENS:], skip_special_tokens=True)
        text, _kept = as_strings(prompt)
        inputs = [text, np.array(NEW_TOKENS)]
        loaded.reset()
        loaded.with_inputs(inputs)()
        equal += copy_of(loaded.borrowed_outputs()[0]).item() == want
    return [f"SmolLM2, {NEW_TOKENS} greedy tokens", f"{equal} of {len(PROMPTS)} prompts"]


def transcripts(build: Path) -> list[str]:
    checkpoint = files.checkpoint(files.WHISPER)
    processor = transformers.WhisperProcessor.from_pretrained(checkpoint)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    graph, equal = files.transcribe_graph(), 0
    for voice, seconds in CLIPS:
        samples, is_long = speech.spoken(voice, seconds), seconds > 30
        whole = {"truncation": False, "padding": "longest", "return_attention_mask": True}
        given = processor(
            samples, sampling_rate=speech.RATE, return_tensors="pt", **whole if is_long else {}
        )
        ids = model.generate(**given, return_timestamps=is_long)
        loaded = Gengine(build).load(graph, [samples], 2)
        equal += loaded.outputs()[0].item() == processor.decode(ids[0], skip_special_tokens=True)
        loaded.close()
    return ["Whisper tiny, 4 to 100 s of speech", f"{equal} of {len(CLIPS)} files"]


def scoring_graph() -> Path:
    """chat.yaml's subgraphs, with the scores after every token as the output."""
    text = (ROOT / "graphs/chat.yaml").read_text()
    inputs = text[text.index("inputs:") : text.index("x-config:")]
    main = text[text.index("\nstate:") : text.index("\nsubgraphs:")]
    edits = {inputs: "inputs: {ids: {type: int64, shape: [n]}}\n"}
    edits[main] = "\n  none: {type: int64, shape: [0], value: 0}"
    edits[main] += (
        "\nnodes: [{op: Call, graph: model, in: [ids, none], out: scores}]\noutputs: [scores]"
    )
    edits["op: Gather, in: [states, [-1]]"] = "op: Identity, in: states"
    return files.chat_graph("scoring", edits)


def perplexities(build: Path, model: Any, tokenizer: Any) -> list[list[str]]:
    """Over the second half of each window, as llama.cpp's own tool does it."""
    ids = np.array(tokenizer.encode(files.prose())[: WINDOW * WINDOWS]).reshape(WINDOWS, WINDOW)

    def log_shares(scores: NDArray[Any]) -> torch.Tensor:
        return torch.tensor(scores[WINDOW // 2 : -1]).log_softmax(-1)

    exact = [log_shares(model(torch.tensor(row[None])).logits[0].numpy()) for row in ids]

    def row_of(title: str, size: int, shares: list[torch.Tensor]) -> list[str]:
        ours, theirs = torch.cat(shares), torch.cat(exact)
        targets = torch.tensor(ids[:, WINDOW // 2 + 1 :]).ravel()
        perplexity = torch.nn.functional.nll_loss(ours, targets).exp()
        divergence = (theirs.exp() * (theirs - ours)).sum(-1).mean().clamp(min=0)
        return [title, f"{size / 1e6:.0f}", f"{perplexity:.3f}", f"{divergence:.5f}"]

    def of_gengine(title: str, bits: int, *settings: str) -> list[str]:
        graph = files.quantised(scoring_graph(), bits, build, *settings)
        loaded, shares = Gengine(build).load(graph, [], 2), []
        for row in ids:
            loaded.reset()
            loaded.with_inputs([row])()
            shares.append(log_shares(loaded.borrowed_outputs()[0]))
        loaded.close()
        return row_of(title, files.weight_bytes(graph), shares)

    def of_peer(title: str, bits: int) -> list[str]:
        peer, shares = chat_engines.LlamaCpp(bits, 2, WINDOW), []
        for row in ids:
            peer.reset()
            shares.append(log_shares(peer.read(row.tolist(), WINDOW)))
        return row_of(title, files.gguf_file(bits).stat().st_size, shares)

    rows = [of_gengine("the checkpoint, in bfloat16", 16)]
    for bits in (8, 4):
        rows.append(of_gengine(f"`--quantize int{bits}`", bits))
        rows.append(
            of_gengine("the same, with float32 activations", bits, "quantize.activations=float32")
        )
        rows.append(of_peer(f"llama.cpp's Q{bits}_0", bits))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    build = parser.parse_args().build
    torch.set_grad_enabled(False)
    checkpoint = files.checkpoint(files.SMOLLM)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    equal = [greedy_answers(build, model, tokenizer), transcripts(build)]
    header = ["SmolLM2", "MB", "perplexity", "KL divergence"]
    parts = [
        table(f"Against transformers {transformers.__version__}", ["", "the same text"], equal),
        table("Quantised weights", header, perplexities(build, model, tokenizer)),
    ]
    print(*parts, sep="\n\n")
    replace_section(ROOT / "docs/language-models.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
