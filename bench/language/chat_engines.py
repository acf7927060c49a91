"""Each engine as a function that generates greedily after a prompt, and times each token."""

import ctypes
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from library import Gengine, as_strings
from numpy.typing import NDArray

from language import files

TEMPLATE_TOKENS = 30


class Prompt(NamedTuple):
    text: str  # the user's
    tokens: list[int]  # of the whole turn


def prompt_of(length: int) -> Prompt:
    """Prose, of which gengine's chat template makes so many tokens."""
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(
        str(files.copied(files.SMOLLM, "tokenizer.json", "tokenizer.json"))
    )
    ids = tokenizer.encode(files.prose()[: 10 * length]).ids
    return Prompt(tokenizer.decode(ids[: length - TEMPLATE_TOKENS]), ids[:length])


Generate = Callable[[Prompt, int], list[float]]  # gives the start, and then a time for each token


def gengine(
    build: Path, bits: int, threads: int, context: int, has_short_cache: bool = False
) -> Generate:
    times: list[float] = []
    loaded = Gengine(build).load(
        files.quantised(files.endless_graph(has_short_cache), bits, build), [], threads
    )
    loaded.listen(lambda: times.append(time.perf_counter()))

    def generate(prompt: Prompt, count: int) -> list[float]:
        text, _kept = as_strings(prompt.text)
        inputs = [text, np.array(count)]
        loaded.reset()
        times[:] = [time.perf_counter()]
        loaded.with_inputs(inputs)()
        return [times[0], *times[-count:]]  # A long prompt is read in parts, and each yields.

    return generate


class LlamaCpp:
    """By its C functions, with its default settings, and no more context than it needs."""

    def __init__(self, bits: int, threads: int, context: int) -> None:
        import llama_cpp

        self.api = api = llama_cpp
        self.quiet = api.llama_log_callback(lambda *_: None)
        api.llama_log_set(self.quiet, None)
        api.llama_backend_init()
        path = bytes(files.gguf_file(bits))
        model = api.llama_model_load_from_file(path, api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx = context
        settings.n_threads = settings.n_threads_batch = threads
        self.context = api.llama_init_from_model(model, settings)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def read(self, tokens: list[int], rows: int = 1) -> NDArray[Any]:
        """The scores after each of the last `rows` tokens, which is one or all."""
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        batch = self.api.llama_batch_get_one(ids, len(tokens))
        if rows > 1:
            batch.logits = (ctypes.c_int8 * rows)(*[1] * rows)
        if self.api.llama_decode(self.context, batch):
            raise SystemExit("llama.cpp cannot decode")
        scores = self.api.llama_get_logits(self.context)
        return np.ctypeslib.as_array(scores, (rows, self.vocabulary))

    def reset(self) -> None:
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)


def llama_cpp(build: Path, bits: int, threads: int, context: int) -> Generate:
    model = LlamaCpp(bits, threads, context)

    def generate(prompt: Prompt, count: int) -> list[float]:
        model.reset()
        tokens, times = prompt.tokens, [time.perf_counter()]
        for _ in range(count):
            tokens = [int(model.read(tokens).argmax())]
            times.append(time.perf_counter())
        return times

    return generate


def onnxruntime(build: Path, bits: int, threads: int, context: int) -> Generate:
    """By ONNX Runtime GenAI, whose cache stays in place."""
    import onnxruntime_genai as genai

    # Its export in float16 does not run on the CPU.
    config = genai.Config(str(files.genai_folder(32 if bits == 16 else bits)))
    options = {"decoder": {"session_options": {"intra_op_num_threads": threads}}}
    config.overlay(json.dumps({"model": options}))
    model = genai.Model(config)

    def generate(prompt: Prompt, count: int) -> list[float]:
        settings = genai.GeneratorParams(model)
        length = len(prompt.tokens) + count
        settings.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = genai.Generator(model, settings)
        times = [time.perf_counter()]
        generator.append_tokens(prompt.tokens)
        for _ in range(count):
            generator.generate_next_token()
            times.append(time.perf_counter())
        return times

    return generate


ENGINES = {"gengine": gengine, "llama.cpp": llama_cpp, "ONNX Runtime": onnxruntime}
