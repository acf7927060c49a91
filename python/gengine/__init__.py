"""Runs ONNX models, TFLite models and gengine graph files on NumPy arrays."""

from gengine._errors import Error
from gengine._model import Model
from gengine._native import version as __version__
from gengine._ports import Port

__all__ = ["Error", "Model", "Port", "__version__"]
