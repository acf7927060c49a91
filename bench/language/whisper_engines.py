"""Each engine as a function from samples to text, with Whisper tiny: greedy, and in English."""

import ctypes
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from library import Gengine, copy_of
from numpy.typing import NDArray
from published_models import WHISPER_PRESENT, WHISPER_PROMPT, whisper

from language import files, speech

Transcribe = Callable[[NDArray[Any]], str]
END, MOST_TOKENS = 50257, 444


def gengine(build: Path, threads: int) -> Transcribe:
    engine, english = Gengine(build), np.array(WHISPER_PROMPT[1])
    loaded = engine.load(files.transcribe_graph(), [], threads)

    def transcribe(samples: NDArray[Any]) -> str:
        loaded.with_inputs([samples, english])()
        return str(copy_of(loaded.borrowed_outputs()[0]).item())

    return transcribe


def whisper_cpp(build: Path, threads: int) -> Transcribe:
    """In float16, without timestamps, and with no second try at a higher temperature."""
    # Built from source, the package looks for its libraries where they were built.
    for name in ("ggml-base.so.0", "ggml-cpu.so.0", "ggml.so.0", "whisper.so.1"):
        ctypes.CDLL(f"{sysconfig.get_path('platlib')}/lib{name}")
    from pywhispercpp.model import Model

    model = Model(
        str(files.whisper_cpp_file()),
        redirect_whispercpp_logs_to=None,
        n_threads=threads,
        language="en",
        no_timestamps=True,
        temperature_inc=0.0,
        print_progress=False,
    )
    return lambda samples: "".join(" " + each.text for each in model.transcribe(samples))


def onnx_runtime(build: Path, threads: int) -> Transcribe:
    """On the published export, with the log-mel of transformers and a loop in Python."""
    from transformers import GenerationConfig, WhisperProcessor  # Slow to import.

    processor = WhisperProcessor.from_pretrained(files.checkpoint(files.WHISPER))
    banned = GenerationConfig.from_pretrained(files.checkpoint(files.WHISPER)).suppress_tokens
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    encoder, decoder = (
        onnxruntime.InferenceSession(whisper(name)(Path()), options)
        for name in ("encoder_model", "decoder_model_merged")
    )
    both, own = sum(WHISPER_PRESENT, []), sum(WHISPER_PRESENT[::2], [])

    def transcribe(samples: NDArray[Any]) -> str:
        mel = processor(samples, sampling_rate=speech.RATE, return_tensors="np").input_features
        (sound,) = encoder.run(["last_hidden_state"], {"input_features": mel})
        given = {"encoder_hidden_states": sound}
        names, cache = both, [np.zeros((1, 6, 0, 64), np.float32)] * len(both)
        said: list[int] = []
        while len(said) < MOST_TOKENS and END not in said[-1:]:
            given |= {
                n.replace("present", "past_key_values"): c
                for n, c in zip(names, cache, strict=True)
            }
            given["input_ids"] = np.array([said[-1:] or WHISPER_PROMPT])
            given["use_cache_branch"] = np.array([bool(said)])
            names = own if said else both
            logits, *cache = decoder.run(["logits", *names], given)
            logits[0, -1, banned] = -np.inf
            said.append(int(logits[0, -1].argmax()))
        return str(processor.decode(said, skip_special_tokens=True))

    return transcribe


ENGINES = {"gengine": gengine, "whisper.cpp": whisper_cpp, "ONNX Runtime": onnx_runtime}
