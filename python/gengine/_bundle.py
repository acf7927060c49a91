"""A model as bytes, for a process that may not have its files."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gengine import _native

GRAPH, WEIGHTS = "model.yaml", "model.safetensors"


@dataclass(frozen=True)
class Bundle:
    """A model file of any format, and the weights beside it if it is a graph file with some."""

    model: bytes
    weights: bytes | None = None

    def digest(self) -> str:
        return "".join(
            hashlib.sha256(part).hexdigest() for part in (self.model, self.weights or b"")
        )

    @contextmanager
    def unpacked(self) -> Iterator[bytes | Path]:
        """Gives a source for Model. Its files can go once that has loaded."""
        if self.weights is None:
            yield self.model
            return
        with tempfile.TemporaryDirectory(prefix="gengine-") as folder:
            Path(folder, GRAPH).write_bytes(self.model)
            Path(folder, WEIGHTS).write_bytes(self.weights)
            yield Path(folder, GRAPH)


def stamp(path: bytes) -> tuple[int, ...] | None:
    """Changes when the file is written to, replaced or removed."""
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def bundle_files(
    engine: object,
    path: bytes,
    weights: bytes,
    allow_dirs: tuple[bytes, ...],
    outputs: tuple[bytes, ...],
) -> Bundle:
    """Converts a model of several files, so that no path to any of them remains."""
    with tempfile.TemporaryDirectory(prefix="gengine-") as folder:
        graph, tensors = Path(folder, GRAPH), Path(folder, WEIGHTS)
        _native.convert(engine, path, weights, allow_dirs, outputs, os.fsencode(graph))
        return Bundle(graph.read_bytes(), tensors.read_bytes() if tensors.exists() else None)
