"""Each engine's files of SmolLM2 and Whisper, which are made at first use, and a text."""

import functools
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

ROOT = Path(__file__).resolve().parent.parent.parent
FOLDER = ROOT / "build-bench/models/language"
SMOLLM, WHISPER = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-tiny"
# The edits that keep chat.yaml's cache in float16.
SHORT_CACHE = {
    "&cache {type: float32": "&cache {type: float16",
    "[keys, new_keys]": "[keys, k16]",
    "[values, v]": "[values, v16]",
    "      - {op: Attention, in: [queries, all_keys, all_values]": """\
      - {expr: float16(new_keys), out: k16}
      - {expr: float16(v), out: v16}
      - {expr: float32(all_keys), out: k32}
      - {expr: float32(all_values), out: v32}
      - {op: Attention, in: [queries, k32, v32]""",
}


@functools.cache
def checkpoint(repository: str) -> Path:
    from huggingface_hub import snapshot_download  # Slow to import.

    return Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def made(name: str, make: Callable[[Path], object]) -> Path:
    path, part = FOLDER / name, FOLDER / f"part-{name}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        make(part)
        part.rename(path)
    return path


def copied(repository: str, name: str, target: str) -> Path:
    return made(target, lambda path: shutil.copyfile(checkpoint(repository) / name, path))


def prose() -> str:
    """Python's manual, without its examples and tables."""
    paragraphs = [each for topic in topics.values() for each in topic.split("\n\n")]
    kept = [each for each in paragraphs if each[:1].isupper() and len(each) > 200]
    return "\n\n".join(" ".join(each.split()) for each in dict.fromkeys(kept))


def chat_graph(name: str, edits: dict[str, str]) -> Path:
    """A copy of chat.yaml, beside its files, with some of its text replaced."""
    for file in ("model.safetensors", "tokenizer.json"):
        copied(SMOLLM, file, file)
    text = (ROOT / "graphs/chat.yaml").read_text()
    for old, new in edits.items():
        if text.count(old) != 1:
            raise SystemExit(f"chat.yaml does not have '{old}' once")
        text = text.replace(old, new)
    path = FOLDER / f"{name}.yaml"
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


def endless_graph(has_short_cache: bool = False) -> Path:
    """It has no token that ends an answer."""
    edits = {"end: 2 ": "end: -1"}
    return (
        chat_graph("short", edits | SHORT_CACHE)
        if has_short_cache
        else chat_graph("endless", edits)
    )


def weight_bytes(graph: Path) -> int:
    """Of the matrices, and so without the tokenizer that a converted graph keeps among them."""
    own = graph.with_suffix(".safetensors")
    with (own if own.exists() else graph.with_name("model.safetensors")).open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    matrices = [each for each in header.values() if len(each.get("shape", ())) == 2]
    return sum(each["data_offsets"][1] - each["data_offsets"][0] for each in matrices)


def quantised(graph: Path, bits: int, build: Path, *settings: str) -> Path:
    if bits == 16:
        return graph
    path = graph.with_stem(re.sub(r"\W", "_", "_".join([graph.stem, str(bits), *settings])))
    sources = [graph, build / "lib/gengine/.libs/microsoft.so"]
    newest = max(each.stat().st_mtime for each in sources if each.exists())
    if not path.exists() or path.stat().st_mtime < newest:
        flags = [f"--quantize=int{bits}", *(f"--set={each}" for each in settings)]
        subprocess.run([build / "gengine", "convert", graph, *flags, "-o", path], check=True)
    return path


def transcribe_graph() -> Path:
    copied(WHISPER, "model.safetensors", "whisper.safetensors")
    copied(WHISPER, "tokenizer.json", "whisper_tokenizer.json")
    return Path(shutil.copy(ROOT / "graphs/transcribe.yaml", FOLDER))


def gguf_file(bits: int) -> Path:
    def make(path: Path) -> None:
        from language import ggml_files  # Slow to import.

        if bits == 16:
            ggml_files.write_llama(checkpoint(SMOLLM), path)
        else:
            ggml_files.quantise_llama(gguf_file(16), bits, path)

    return made(f"smollm_{bits}.gguf", make)


def whisper_cpp_file() -> Path:
    from language import ggml_files  # Slow to import.

    return made("whisper.bin", lambda path: ggml_files.write_whisper(checkpoint(WHISPER), path))


def genai_folder(bits: int) -> Path:
    """As ONNX Runtime's own builder exports SmolLM2, with only the last token's scores."""
    precision = {32: "fp32", 8: "int8", 4: "int4"}[bits]

    def make(path: Path) -> None:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        builder += ["-i", str(checkpoint(SMOLLM)), "-o", str(path), "-p", precision]
        builder += ["-c", str(FOLDER / "cache"), "--extra_options", "prune_lm_head=true"]
        subprocess.run(builder, check=True, capture_output=True)

    return made(f"genai_{bits}", make)
