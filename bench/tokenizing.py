#!/usr/bin/env python3
"""Times text.Encode and text.Decode against the `tokenizers` package, of version 1 or later.

Both cache what they have seen, so there are texts that come again and texts that are new in each
run. It rewrites the tables in docs/text.md, unless it is given --models.
"""

import argparse
import functools
import json
import re
import shutil
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import huggingface_hub
import numpy as np
import tokenizers
from compare import ROOT, wait_until_idle
from library import Gengine, as_strings
from report import hardware, ratio, replace_section, table

BEGIN, END = "<!-- bench/tokenizing.py: begin -->", "<!-- bench/tokenizing.py: end -->"
MODELS = {
    "BERT": "google-bert/bert-base-uncased",
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "T5": "google-t5/t5-small",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
ROUNDS, LENGTH = 15, 200_000

Text = str | list[str]


def download(name: str) -> str:
    return str(huggingface_hub.hf_hub_download(MODELS[name], "tokenizer.json"))


def workloads() -> dict[str, list[Text]]:
    """The text of each round. Python's manual stands for prose, and its library for code."""
    prose = re.sub(" +", " ", " ".join(topics.values()))
    sentences = [each for each in re.split(r"(?<=\.)\s+", prose) if len(each) < 300][:2000]
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = "".join(source.read_text("utf-8") for source in sources)
    # XLM-R's tokens, drawn as often as it expects them, make words of a hundred languages.
    pieces, scores = zip(
        *json.loads(Path(download("XLM-R")).read_bytes())["model"]["vocab"][4:-1], strict=True
    )
    odds = np.exp(scores)
    drawn = np.random.default_rng(0).choice(len(pieces), (ROUNDS, LENGTH // 5), p=odds / odds.sum())
    return {
        "prose": [prose] * ROUNDS,
        "2,000 sentences": [sentences] * ROUNDS,
        "one sentence": [sentences[5]] * ROUNDS,
        "new code": [code[i * LENGTH : (i + 1) * LENGTH] for i in range(ROUNDS)],
        "new words": ["".join(pieces[i] for i in row).replace("▁", " ") for row in drawn],
    }


def seconds(run: Callable[[], object], repeats: int) -> float:
    wait_until_idle()
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    return (time.perf_counter() - start) / repeats


def cell(times: list[list[float]]) -> str:
    ours, theirs = np.transpose(times) * 1e6
    median = float(np.median(ours))
    return f"{ratio(float(np.median(theirs / ours)))} ({median:,.{int(median < 100)}f})"


def write_graph(folder: Path, op: str, kind: str, outputs: list[str]) -> Path:
    node = {"op": op, "tokenizer": "tokenizer.json", "in": "x", "out": outputs}
    graph = {"gengine": 1, "inputs": {"x": kind}, "nodes": [node], "outputs": outputs}
    (folder / "graph.json").write_text(json.dumps(graph))
    return folder / "graph.json"


def time_encoding(
    engine: Gengine, folder: Path, loads: dict[str, list[Text]], threads: int
) -> Iterator[list[str]]:
    tokenizers.set_max_threads(threads)
    peer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
    ours = engine.load(write_graph(folder, "text.Encode", "string", ["ids", "mask"]), [], threads)
    for title, texts in loads.items():
        encode = peer.encode if isinstance(texts[0], str) else peer.encode_batch
        repeats = 1 if texts[0] is not texts[1] else 1000 if title == "one sentence" else 3
        times = []
        for text in texts:
            tensor, _kept = as_strings(text)
            set_and_run = ours.with_inputs([tensor])
            if repeats > 1:
                set_and_run()
                encode(text)
            runs = ours.run if repeats > 1 else set_and_run, functools.partial(encode, text)
            times.append([seconds(run, repeats) for run in runs])
        ids, mask = ours.outputs()
        rows = peer.encode_batch([text] if isinstance(text, str) else text)
        if ids[mask == 1].tolist() != [each for row in rows for each in row.ids]:
            raise SystemExit(f"gengine's ids for {title} are not the peer's")
        yield [title, str(threads), cell(times)]
    ours.close()


def time_the_rest(engine: Gengine, folder: Path, prose: Text) -> Iterator[list[str]]:
    start = time.perf_counter()
    engine.load(write_graph(folder, "text.Encode", "string", ["ids"]), [], 1).close()
    middle = time.perf_counter()
    peer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
    yield ["loading", "1", cell([[middle - start, time.perf_counter() - middle]])]
    ids = peer.encode(prose).ids
    array = np.array(ids)
    ours = engine.load(write_graph(folder, "text.Decode", "int64", ["text"]), [array], 1)
    runs = ours.run, functools.partial(peer.decode, ids)
    yield ["decoding prose", "1", cell([[seconds(run, 1) for run in runs] for _ in range(5)])]
    ours.close()


def time_growth(engine: Gengine, folder: Path, prose: Text) -> Iterator[list[str]]:
    ours = engine.load(write_graph(folder, "text.Encode", "string", ["ids"]), [], 1)
    samples = {"prose": str(prose), "one word": re.sub("[^a-z]", "", str(prose)), "spaces": " "}
    for title, sample in samples.items():
        times = []
        for length in (LENGTH, 10 * LENGTH):
            tensor, _kept = as_strings((sample * (length // len(sample) + 1))[:length])
            times.append(np.median([seconds(ours.with_inputs([tensor]), 1) for _ in range(5)]))
        yield [title, ratio(float(times[1] / times[0]))]
    ours.close()


def side_by_side(models: list[list[list[str]]]) -> list[list[str]]:
    """Joins tables that differ only in their last column."""
    return [[*rows[0][:-1], *(row[-1] for row in rows)] for rows in zip(*models, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--models", nargs="+", choices=MODELS)
    options = parser.parse_args()
    engine, loads = Gengine(options.build), workloads()
    names, speeds, growths = list(options.models or MODELS), [], []
    for name in names:
        with tempfile.TemporaryDirectory() as path:
            folder, prose = Path(path), loads["prose"][0]
            shutil.copyfile(download(name), folder / "tokenizer.json")
            rows = [row for n in (1, 2) for row in time_encoding(engine, folder, loads, n)]
            speeds.append([*rows, *time_the_rest(engine, folder, prose)])
            growths.append([*time_growth(engine, folder, prose)])
    parts = [
        f"Hardware: {hardware()}.\nPeer: tokenizers {tokenizers.__version__}.",
        table("Speed-up, and gengine's µs", ["text", "threads", *names], side_by_side(speeds)),
        table("The time for 2 MB over that for 200 KB", ["text", *names], side_by_side(growths)),
    ]
    print(*parts, sep="\n\n")
    if not options.models:
        replace_section(ROOT / "docs/text.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
