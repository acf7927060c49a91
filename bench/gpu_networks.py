"""Makes the GPU benchmark's models in PyTorch, with seeded random weights and no download."""

import functools
from pathlib import Path

import torch
import torchvision
import transformers
from export import randomise, save, write_whole
from gpu_cases import PRODUCTS, Model

# With half of their units off, deep random networks amplify float16's rounding until no check
# could tell it from a fault. This bias keeps most units on.
MEAN_BIAS = 0.6


class Vit(torch.nn.Module):
    def __init__(self, side: int, layers: int) -> None:
        super().__init__()
        settings = transformers.ViTConfig(image_size=side, num_hidden_layers=layers)
        self.encoder = transformers.ViTModel(settings, add_pooling_layer=False)
        self.classifier = torch.nn.Linear(settings.hidden_size, 1000)

    def forward(self, x: torch.Tensor) -> object:
        # An index in place of the slice becomes a Squeeze, which ncnn would run on its CPU.
        return self.classifier(self.encoder(x).last_hidden_state[:, :1].flatten(1))


class Chain(torch.nn.Module):
    """Multiplies by one matrix again and again. The values keep their magnitude."""

    def __init__(self, side: int, length: int) -> None:
        super().__init__()
        self.matrix = torch.nn.Parameter(torch.randn(side, side) / side**0.5)
        self.length = length

    def forward(self, x: torch.Tensor) -> object:
        for _ in range(self.length):
            x = x @ self.matrix
        return x


@functools.lru_cache(maxsize=1)
def create(model: Model) -> torch.nn.Module:
    """Every process gets the same weights."""
    torch.manual_seed(0)
    if model.name == PRODUCTS:
        return Chain(model.shape[-1], model.depth).eval()
    if model.name == "vit":
        return randomise(Vit(model.shape[-1], model.depth), model.shape).eval()
    return randomise(torchvision.models.get_model(model.name), model.shape, MEAN_BIAS).eval()


def write(model: Model, path: Path) -> None:
    """One ONNX file serves every batch size."""
    example, axes = torch.zeros(1, *model.shape), {"input": {0: "batch"}}
    write_whole(path, lambda partial: save(create(model), partial, example, dynamic_axes=axes))
