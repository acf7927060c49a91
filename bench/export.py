"""Downloads or exports the benchmark's large models: export.py FOLDER NAME...

Architectures without public weights on Hugging Face get seeded random ones. Speed does not depend
on the values, as long as activations neither die nor explode and no two tensors are equal.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization

IMAGE = (1, 3, 224, 224)
Recipe = Callable[[Path, Path], None]


class FirstOutput(torch.nn.Module):
    """Of a network that returns a dictionary."""

    def __init__(self, network: torch.nn.Module, **options: object) -> None:
        super().__init__()
        self.network, self.options = network, options

    def forward(self, x: torch.Tensor) -> object:
        return next(iter(self.network(x, **self.options).values()))


def save(
    network: torch.nn.Module, path: Path, example: torch.Tensor | None = None, **options: object
) -> None:
    torch.onnx.export(
        network.eval(),
        (torch.rand(IMAGE) if example is None else example,),
        str(path),
        input_names=["image" if example is None else "input"],
        opset_version=17,
        dynamo=False,
        **options,
    )


def randomise(
    network: torch.nn.Module, image: tuple[int, ...] = IMAGE[1:], mean_bias: float = 0.1
) -> torch.nn.Module:
    """Gives each layer weights of its own, and BatchNorm the statistics of its real input."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            layer.momentum = 1.0
        else:
            continue
        if layer.bias is not None:
            torch.nn.init.normal_(layer.bias, mean_bias, 0.1)
    with torch.no_grad():
        network.train()(torch.randn(4, *image))
    return network


def from_torchvision(name: str) -> Recipe:
    return lambda _, path: save(randomise(torchvision.models.get_model(name)), path)


def from_timm(name: str) -> Recipe:
    return lambda _, path: save(timm.create_model(name, pretrained=True), path)


def untrained(name: str) -> Recipe:
    return lambda _, path: save(randomise(timm.create_model(name)), path)


def pretrained(name: str, example: torch.Tensor, part: str = "", **options: object) -> Recipe:
    def recipe(_: Path, path: Path) -> None:
        network = transformers.AutoModel.from_pretrained(name).get_submodule(part)
        save(FirstOutput(network, **options), path, example)

    return recipe


def lraspp(_: Path, path: Path) -> None:
    network = torchvision.models.get_model("lraspp_mobilenet_v3_large", weights_backbone=None)
    save(FirstOutput(randomise(network)), path)


def minilm(_: Path, path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def vit(_: Path, path: Path) -> None:
    name = "google/vit-base-patch16-224"
    save(transformers.ViTForImageClassification.from_pretrained(name), path)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = iter(np.random.default_rng(0).standard_normal((4, *IMAGE), np.float32))

    def get_next(self) -> dict[str, object] | None:
        image = next(self.images, None)
        return None if image is None else {"image": image}


def resnet50_qdq(folder: Path, path: Path) -> None:
    """Unsigned activations and signed weights, which is ONNX Runtime's fastest form on x86."""
    quantization.quantize_static(
        export(folder, "resnet50"),
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def minilm_int8(folder: Path, path: Path) -> None:
    quantization.quantize_dynamic(export(folder, "minilm"), path)


TOKENS = torch.arange(1000, 1128)[None]
RECIPES: dict[str, Recipe] = {
    "resnet18": from_timm("resnet18.a1_in1k"),
    "resnet50": from_timm("resnet50.a1_in1k"),
    "squeezenet": from_torchvision("squeezenet1_1"),
    "mobilenet_v2": from_torchvision("mobilenet_v2"),
    "mobilenet_v3": from_torchvision("mobilenet_v3_large"),
    "efficientnet_b0": from_torchvision("efficientnet_b0"),
    "minilm": minilm,
    "vit": vit,
    "resnet50_qdq": resnet50_qdq,
    "minilm_int8": minilm_int8,
    "convnext": from_torchvision("convnext_tiny"),
    "shufflenet": from_torchvision("shufflenet_v2_x1_0"),
    "regnet": from_torchvision("regnet_y_800mf"),
    "densenet": from_torchvision("densenet121"),
    "inception": untrained("inception_v3"),
    "resnext": untrained("resnext26ts"),
    "ghostnet": untrained("ghostnet_100"),
    "mobilevit": untrained("mobilevit_xs"),
    "lraspp": lraspp,
    "swin": from_torchvision("swin_t"),
    "dinov2": pretrained("facebook/dinov2-small", torch.zeros(IMAGE)),
    "distilbert": pretrained("distilbert/distilbert-base-uncased", TOKENS),
    "t5": pretrained("google-t5/t5-small", TOKENS, "encoder"),
    "whisper": pretrained("openai/whisper-tiny", torch.zeros(1, 80, 3000), "encoder"),
    "wav2vec2": pretrained("facebook/wav2vec2-base-960h", torch.zeros(1, 32000)),
}


def write_whole(path: Path, write: Callable[[Path], None]) -> None:
    """An interrupted export leaves nothing behind."""
    print(f"exporting {path}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary:
        partial = Path(temporary) / path.name
        write(partial)
        partial.replace(path)


def export(folder: Path, name: str) -> Path:
    """Makes the model's file unless it is there."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        torch.manual_seed(0)
        write_whole(path, lambda partial: RECIPES[name](folder, partial))
    return path


if __name__ == "__main__":
    for model in sys.argv[2:]:
        export(Path(sys.argv[1]), model)
