"""Runs ONNX, TFLite and MindSpore Lite models, and gengine graph files on NumPy arrays."""

from gengine._errors import Error
from gengine._model import Model
from gengine._native import version as __version__
from gengine._ports import Port
from gengine._session import Session, State
from gengine._stream import Stream

__all__ = ["Error", "Model", "Port", "Session", "State", "Stream", "__version__"]
