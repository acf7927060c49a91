"""The benchmark's models and their inputs."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]


def image() -> Arrays:
    return [np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)]


def tokens(count: int) -> Callable[[], Arrays]:
    ids = np.random.default_rng(1).integers(1000, 20000, (1, count))
    return lambda: [ids, np.ones_like(ids), np.zeros_like(ids)]


@dataclass(frozen=True)
class Group:
    title: str
    by_mean: bool = False  # its table ends with the geometric mean


CONVOLUTIONAL = Group("Convolutional networks")
TRANSFORMERS = Group("Transformers")
SMALL = Group("Small models", by_mean=True)
INTEGER = Group("8-bit models", by_mean=True)


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    group: Group
    # With `inputs`, a recipe of export.py; without, a test case that brings its own inputs.
    source: str
    inputs: Callable[[], Arrays] | None = None
    peers: tuple[str, ...] = ("onnxruntime", "openvino")
    xnnpack: bool = False  # also timed with that delegate
    tolerance: float = 1e-3  # a share of the largest output


LITERT = ("litert",)
CASES = [
    Case("resnet18", "ResNet-18", CONVOLUTIONAL, "resnet18", image),
    Case("resnet50", "ResNet-50", CONVOLUTIONAL, "resnet50", image, xnnpack=True),
    Case("squeezenet", "SqueezeNet 1.1", CONVOLUTIONAL, "squeezenet", image),
    Case("mobilenet_v2", "MobileNetV2", CONVOLUTIONAL, "mobilenet_v2", image, xnnpack=True),
    Case("mobilenet_v3", "MobileNetV3-Large", CONVOLUTIONAL, "mobilenet_v3", image),
    Case("efficientnet_b0", "EfficientNet-B0", CONVOLUTIONAL, "efficientnet_b0", image),
    Case("minilm_16", "MiniLM-L6, 16 tokens", TRANSFORMERS, "minilm", tokens(16)),
    Case("minilm_128", "MiniLM-L6, 128 tokens", TRANSFORMERS, "minilm", tokens(128)),
    Case("vit", "ViT-B/16", TRANSFORMERS, "vit", image),
    Case("silero", "Silero VAD", SMALL, "silero_vad"),
    Case("mnist", "MNIST", SMALL, "mnist"),
    Case("ultraface", "UltraFace", SMALL, "ultraface_rfb_320"),
    Case("magika", "Magika", SMALL, "magika_v3_3"),
    Case("resnet8", "ResNet-8", SMALL, "resnet8_fp32", peers=LITERT),
    Case("blazeface", "BlazeFace", SMALL, "blazeface_short_fp16", peers=LITERT),
    *(
        Case(name, title, INTEGER, source, inputs, peers, xnnpack=True, tolerance=0.1)
        for name, title, source, inputs, peers in [
            ("mobilenet_v2_uint8", "MobileNetV2, uint8", "mobilenet_v2_224_uint8", None, LITERT),
            ("resnet8_int8", "ResNet-8, int8", "resnet8_int8", None, LITERT),
            ("kws_int8", "Keyword spotting, int8", "kws_int8", None, LITERT),
            ("resnet50_qdq", "ResNet-50, QDQ", "resnet50_qdq", image, ("onnxruntime",)),
        ]
    ),
]


def read_tensor(path: Path) -> NDArray[Any]:
    if path.suffix == ".npy":
        return np.asarray(np.load(path))
    import onnx  # Slow to import, and most cases do without.

    return np.array(onnx.numpy_helper.to_array(onnx.load_tensor(path)))


def fetch(case: Case, cache: Path, small_models: Path) -> tuple[Path, Arrays]:
    """The model's file and its inputs."""
    if case.inputs:
        path = cache / f"{case.source}.onnx"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            exporter = Path(__file__).with_name("export.py")
            subprocess.run([sys.executable, exporter, cache, case.source], check=True)
        return path, case.inputs()
    folder = small_models / case.source
    for path in folder.glob("model.*"):
        files = sorted(folder.glob("test_data_set_0/input_*"))
        return path, [read_tensor(file) for file in files]
    raise FileNotFoundError(f"{folder} has no model")
