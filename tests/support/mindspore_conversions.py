"""Cases that MindSpore Lite's own converter makes, from ONNX and TFLite models."""

import json
import platform
import runpy
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, write_case

SCRIPT = runpy.run_path(str(ROOT / "scripts/mindspore_peer.py"))
Peer, PeerError, converted_inputs = (
    SCRIPT[name] for name in ("Peer", "PeerError", "converted_inputs")
)

needs_converter = pytest.mark.skipif(
    not shutil.which("micromamba") or platform.machine() != "x86_64",
    reason="MindSpore Lite's converter needs micromamba, on x86-64",
)


def quantized(kind, bits=8):
    """The converter's configuration."""
    return (
        f"[common_quant_param]\nquant_type={kind}\nbit_num={bits}\n"
        "min_quant_weight_size=0\nmin_quant_weight_channel=4\n"
    )


def write_conversion(peer, folder, source, inputs, outputs, tolerance, config="", **settings):
    """`source` is a path, an ONNX model or TFLite bytes. Without `outputs`, they are those of
    MindSpore Lite's runtime."""
    with tempfile.TemporaryDirectory() as temporary:
        if not isinstance(source, Path):
            is_tflite = isinstance(source, bytes)
            path = Path(temporary, "source.tflite" if is_tflite else "source.onnx")
            path.write_bytes(source if is_tflite else source.SerializeToString())
            source = path
        target = Path(temporary, "model.ms")
        peer.convert(source, target, config, **settings)
        inputs = converted_inputs(source, inputs)
        if outputs is None:
            peer.load(target, inputs)
            outputs = peer.run()
        outputs = converted_inputs(target, outputs)
        write_case(folder, target.read_bytes(), [(inputs, outputs)], **tolerance)


def read_case(folder):
    """Its model, first inputs and outputs, and tolerance."""

    def read(prefix):
        return [
            np.load(path)
            if path.suffix == ".npy"
            else onnx.numpy_helper.to_array(onnx.load_tensor(path))
            for path in sorted(folder.glob(f"test_data_set_0/{prefix}_*"))
        ]

    stated = folder / "data.json"
    tolerance = json.loads(stated.read_text()) if stated.exists() else {"rtol": 1e-3, "atol": 1e-6}
    return next(folder.glob("model.*")), read("input"), read("output"), tolerance
