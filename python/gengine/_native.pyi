"""The C half of the package. An empty path stands for none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str

def create_engine(threads: int, max_memory: int, plugin_dirs: tuple[bytes, ...], /) -> object: ...
def load_model(
    engine: object,
    path: bytes,
    content: bytes,
    flags: int,
    weights: bytes,
    delegates: tuple[bytes, ...],
    settings: tuple[bytes, ...],
    shapes: tuple[bytes, ...],
    allow_dirs: tuple[bytes, ...],
    /,
) -> object: ...
def convert(
    engine: object, path: bytes, weights: bytes, allow_dirs: tuple[bytes, ...], target: bytes, /
) -> None: ...
def describe_port(
    model: object, is_input: bool, index: int, /
) -> (
    tuple[str, str, tuple[int, ...] | None, tuple[str | None, ...], bool, float, int, int] | None
): ...
def model_file(model: object, index: int, /) -> bytes | None: ...
def run_model(
    model: object,
    inputs: list[NDArray[Any] | None],
    output_types: tuple[np.dtype[Any], ...],
    timeout: float,
    /,
) -> list[NDArray[Any]] | None: ...
