"""Models as people download them, with seeded inputs, for bench/published.py and the tests."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from cases import Arrays, tokens
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Source = Callable[[Path], Path]  # gives the model's file, which it may make in the folder
Inputs = Callable[[bool], list[Arrays]]  # gives those of each step, short ones if asked

SENTENCE = "the birch canoe slid on the smooth planks"
KOKORO_DURATIONS = "/encoder/Div_output_0"
WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # English, to transcribe, without timestamps
WHISPER_PRESENT = [
    [f"present.{layer}.{side}.{part}" for part in ("key", "value")]
    for layer in range(4)
    for side in ("decoder", "encoder")
]


def download(repository: str, name: str) -> Source:
    return lambda _: Path(hf_hub_download(repository, name))


def derived(name: str, source: Source, convert: Callable[[str, str], None]) -> Source:
    def fetch(cache: Path) -> Path:
        path = cache / f"{name}.onnx"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            convert(str(source(cache)), str(path.with_suffix(".part")))
            path.with_suffix(".part").rename(path)
        return path

    return fetch


def optimise(source: str, target: str) -> None:
    from onnxruntime.transformers.optimizer import optimize_model  # Slow to import.

    optimize_model(source, "bert", opt_level=0).save_model_to_file(target)


def quantise_to_4_bits(source: str, target: str) -> None:
    from onnxruntime.quantization import matmul_nbits_quantizer  # Slow to import.

    logging.disable(logging.INFO)  # The import has turned it on for every package.
    quantiser = matmul_nbits_quantizer.MatMulNBitsQuantizer(source, block_size=32)
    quantiser.process()
    quantiser.model.save_model_to_file(target)


def minilm(suffix: str = "") -> Source:
    return download("Xenova/all-MiniLM-L6-v2", f"onnx/model{suffix}.onnx")


def whisper(name: str) -> Source:
    return download("Xenova/whisper-tiny", f"onnx/{name}.onnx")


def kokoro(suffix: str = "") -> Source:
    return download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/model{suffix}.onnx")


def take_durations(source: str, target: str) -> None:
    """Makes the phonemes' rounded durations an input, and Kokoro's own prediction an output.

    With quantised activations the prediction moves by up to 0.8 frames, in ONNX Runtime too, if
    the biases move by their last bit. Two engines would so make sounds of different lengths.
    """
    model = onnx.load(source)
    graph = model.graph
    rounding = next(node for node in graph.node if list(node.input) == [KOKORO_DURATIONS])
    rounding.input[0] = "durations"
    for ports, name in [(graph.input, "durations"), (graph.output, KOKORO_DURATIONS)]:
        ports.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "ids"]))
    onnx.save(model, target)


def run_peer(source: Source, inputs: Arrays, outputs: list[str]) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(source(Path()), options)
    names = [port.name for port in session.get_inputs()]
    return list(session.run(outputs, dict(zip(names, inputs, strict=True))))


def sentence(count: int) -> Inputs:
    return lambda short: [tokens(13 if short else count)()]


def log_mel(_: bool = False) -> list[Arrays]:
    """Thirty seconds of syllables, with harmonics that glide, in the range of Whisper's input."""
    band, time = np.ogrid[:80, :3000]
    harmonics = np.cos(band * (0.9 + 0.2 * np.sin(time / 23))) / 4
    loudness = np.abs(np.sin(time / 7) * np.sin(time / 61))
    noise = np.random.default_rng(1).normal(0, 0.1, (80, 3000))
    levels = loudness * (1.6 - band / 100 + harmonics) + noise - 0.6
    return [[np.maximum(levels, -0.6)[None].astype(np.float32)]]


@functools.cache
def encoded_sound() -> NDArray[Any]:
    return run_peer(whisper("encoder_model"), log_mel()[0], ["last_hidden_state"])[0]


def first_step(short: bool, words: tuple[int, ...] = ()) -> list[Arrays]:
    sound = encoded_sound()[:, : 100 if short else None]
    no_cache = [np.zeros((1, 6, 0, 64), np.float32)] * 16
    return [[np.array([[*WHISPER_PROMPT, *words]]), sound, *no_cache, np.array([False])]]


@functools.cache
def later_steps(short: bool) -> list[Arrays]:
    """One token a step, with a cache that grows, so that no step has the shapes of the last."""
    words = tuple(np.random.default_rng(1).integers(200, 5000, 2 if short else 32))
    ids, sound, *_ = prompt = first_step(short, words)[0]
    cache = run_peer(whisper("decoder_model_merged"), prompt, sum(WHISPER_PRESENT, []))

    def step(seen: int) -> Arrays:
        past = [each[:, :, :seen].copy() if i % 4 < 2 else each for i, each in enumerate(cache)]
        return [ids[:, seen : seen + 1], sound, *past, np.array([True])]

    return [step(seen) for seen in range(len(WHISPER_PROMPT), ids.size)]


def phonemes(short: bool, letter_a: int, space: int) -> list[int]:
    """Both voices have the 26 letters among their phonemes, in order."""
    # Some words amplify rounding: for Piper's "birch", ONNX Runtime's own paths are 1e-3 apart.
    text = "canoe" if short else SENTENCE
    return [space if letter == " " else letter_a + ord(letter) - ord("a") for letter in text]


@functools.cache
def average_voice() -> NDArray[Any]:
    """Kokoro makes only noise of a random style. But a layer that reads the style was trained by
    steps on its weights that are those on its bias times the style, so the mean style shows."""
    graph = onnx.load(kokoro()(Path())).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    halves = {"/decoder/Slice_output_0": np.zeros(128), "/encoder/Slice_output_0": np.zeros(128)}
    for node in graph.node:
        if node.op_type == "Gemm":
            weights, bias = (onnx.numpy_helper.to_array(constants[name]) for name in node.input[1:])
            halves[node.input[0]] += bias @ weights
    return np.hstack([half / np.linalg.norm(half) for half in halves.values()]).astype(np.float32)


def kokoro_inputs(short: bool) -> list[Arrays]:
    ids = np.array([[0, *phonemes(short, 43, 16), 0]])
    return [[ids, average_voice()[None], np.ones(1, np.float32)]]


def kokoro_inputs_with_durations(short: bool) -> list[Arrays]:
    inputs = kokoro_inputs(short)[0]
    durations = np.random.default_rng(1).integers(1, 5, inputs[0].shape).astype(np.float32)
    durations[0, [0, -1]] = 10
    return [[*inputs, durations]]


def piper_inputs(short: bool) -> list[Arrays]:
    ids = [1, 0, *(each for phoneme in phonemes(short, 14, 3) for each in (phoneme, 0)), 2]
    return [[np.array([ids]), np.array([len(ids)]), np.array([0, 1, 0], np.float32)]]


def largest_difference(got: NDArray[Any], want: NDArray[Any]) -> float:
    """As a share of the largest value."""
    return float(np.abs(got - want).max() / np.abs(want).max())


def overall_difference(got: NDArray[Any], want: NDArray[Any]) -> float:
    """The norm of the difference, as a share of that of the second."""
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def spectral_difference(got: NDArray[Any], want: NDArray[Any], bins: int = 1) -> float:
    """The same for two sounds' spectrograms, in bands of `bins`. A short array is no sound."""
    if want.size < 1024:
        return overall_difference(got, want)

    def spectrogram(sound: NDArray[Any]) -> NDArray[Any]:
        frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
        power = np.abs(np.fft.rfft(frames * np.hanning(1024))) ** 2
        return np.asarray(np.sqrt(np.add.reduceat(power, np.arange(0, 513, bins), axis=1)))

    return overall_difference(spectrogram(got), spectrogram(want))


class Bound(NamedTuple):
    measure: Callable[[NDArray[Any], NDArray[Any]], float]
    tolerance: float


CLOSE, DEEP = Bound(largest_difference, 1e-4), Bound(largest_difference, 1e-3)
# Where activations are quantised, one that rounds the other way changes all later ones. ONNX
# Runtime's own outputs move by 0.07 to 0.11 without its optimisations, or for inputs 1e-6 apart.
ROUNDED = Bound(overall_difference, 0.2)
# Kokoro takes the phase of bins that hold only rounding errors.
SOUND = Bound(spectral_difference, 0.1)
# Rounding also moves the pitch, and so each harmonic. If the biases move by their last bit, ONNX
# Runtime's own spectrogram moves by 0.37 to 0.55, and in these bands by 0.12 to 0.18.
ROUNDED_SOUND = Bound(functools.partial(spectral_difference, bins=16), 0.2)


@dataclass(frozen=True)
class Published:
    name: str
    source: Source
    inputs: Inputs
    bound: Bound
    outputs: tuple[str, ...] = ()  # the ones that both engines are asked for; by default all

    def difference(self, got: Arrays, wanted: Arrays) -> float:
        """That of the worst output. It is NaN if an output is, and infinite for a wrong shape."""
        if [each.shape for each in got] != [each.shape for each in wanted]:
            return np.inf
        pairs = zip(got, wanted, strict=True)
        return float(
            np.max([self.bound.measure(ours, theirs) for ours, theirs in pairs if ours.size])
        )


def whisper_models(name: str, suffix: str, bound: Bound) -> list[Published]:
    encoder, decoder = whisper(f"encoder_model{suffix}"), whisper(f"decoder_model_merged{suffix}")
    both, own = sum(WHISPER_PRESENT, []), sum(WHISPER_PRESENT[::2], [])
    return [
        Published(f"{name}_encoder", encoder, log_mel, bound, ("last_hidden_state",)),
        Published(f"{name}_first", decoder, first_step, bound, ("logits", *both)),
        Published(f"{name}_cached", decoder, later_steps, bound, ("logits", *own)),
    ]


PIPER = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
KOKORO_INT8 = derived("kokoro_int8", kokoro("_quantized"), take_durations)
MODELS = [
    *(
        Published(f"{name}_{count}", source, sentence(count), bound)
        for name, source, bound in [
            ("minilm", minilm(), CLOSE),
            ("minilm_optimised", derived("minilm_optimised", minilm(), optimise), CLOSE),
            ("minilm_int8", minilm("_quantized"), ROUNDED),
            ("minilm_4bit", derived("minilm_4bit", minilm(), quantise_to_4_bits), CLOSE),
        ]
        for count in (16, 128)
    ),
    *whisper_models("whisper", "", DEEP),
    *whisper_models("whisper_int8", "_quantized", ROUNDED),
    Published("kokoro", kokoro(), kokoro_inputs, SOUND),
    Published("kokoro_int8", KOKORO_INT8, kokoro_inputs_with_durations, ROUNDED_SOUND),
    Published("piper", PIPER, piper_inputs, DEEP),
]
