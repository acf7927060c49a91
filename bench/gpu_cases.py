"""The GPU benchmark's models, their inputs and their reference outputs."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from cases import Arrays
from engines import OnnxRuntime

PRECISIONS = ("float32", "float16")
PRODUCTS = "products"


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    shape: tuple[int, ...]  # of the input, without the batch axis
    depth: int = 0  # ViT's layers, or a chain's products

    @property
    def file_name(self) -> str:
        return f"{self.name}_{self.shape[-1]}_{self.depth}.onnx"


@dataclass(frozen=True)
class Case:
    model: Model
    path: Path
    batch: int
    precision: str

    @property
    def title(self) -> str:
        batch = "" if self.model.name == PRODUCTS else f", batch {self.batch}"
        return f"{self.model.title}{batch}, {self.precision}"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.batch, *self.model.shape)

    def inputs(self) -> Arrays:
        """Each image has a tint of its own, or all would have nearly the same output."""
        random = np.random.default_rng(1)
        noise = random.standard_normal(self.shape, np.float32)
        tint = random.standard_normal((*self.shape[:2], *[1] * (noise.ndim - 2)), np.float32)
        return [noise + tint / 2]


@dataclass(frozen=True)
class Sizes:
    networks: list[Model]
    batches: tuple[int, ...]
    sides: tuple[int, ...]  # of the square products
    chain: int  # the products of the longer chain

    def chains(self, side: int) -> list[Model]:
        """Their times differ by that of the products alone."""
        titles = {depth: f"a chain of {depth}, {side}×{side}" for depth in (1, self.chain)}
        return [Model(PRODUCTS, title, (side,), depth) for depth, title in titles.items()]


FULL = Sizes(
    [
        Model("resnet50", "ResNet-50", (3, 224, 224)),
        Model("mobilenet_v2", "MobileNetV2", (3, 224, 224)),
        Model("vit", "ViT-B/16", (3, 224, 224), 12),
    ],
    batches=(1, 32),
    sides=(2048, 4096),
    chain=33,
)
REDUCED = Sizes(
    [
        replace(model, title=f"reduced {model.title}", shape=(3, 64, 64), depth=model.depth // 6)
        for model in FULL.networks
    ],
    batches=(2,),
    sides=(256,),
    chain=5,
)


def fetch(model: Model, cache: Path) -> Path:
    path = cache / model.file_name
    if not path.exists():
        import gpu_networks  # Slow to import.

        cache.mkdir(parents=True, exist_ok=True)
        gpu_networks.write(model, path)
    return path


def reference(case: Case) -> Arrays:
    return float32_outputs(replace(case, precision="float32"))


@functools.lru_cache(maxsize=2)
def float32_outputs(case: Case) -> Arrays:
    inputs = case.inputs()
    loaded = OnnxRuntime(fixes_shapes=False).load(case.path, inputs, threads=0)
    loaded.run()
    return loaded.outputs()
