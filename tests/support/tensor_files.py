"""Reads a file or a literal as the command does for an input."""

import json

import ml_dtypes
import numpy as np
from harness import gengine, run_outputs

NARROW_TYPES = """bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu
    float6_e2m3fn float6_e3m2fn float4_e2m1fn int4 uint4 int2 uint2""".split()


def passing(folder, *ports, **keys):
    """A graph whose outputs are its inputs, each given as (type, shape)."""
    inputs = {
        f"x{i}": {"type": kind, "shape": shape, **keys} for i, (kind, shape) in enumerate(ports)
    }
    path = folder / "pass.yaml"
    path.write_text(json.dumps({"gengine": 1, "inputs": inputs, "outputs": list(inputs)}))
    return path


def read(folder, value, dtype, shape=None, **keys):
    return run_outputs(folder, passing(folder, (dtype, shape), **keys), "-i", value)[0]


def refusal(folder, value, dtype, shape=None, **keys):
    return gengine("run", passing(folder, (dtype, shape), **keys), "-i", value, status=1).stderr


def every_value(name):
    """An array of all the values of a narrow type."""
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(dtype).bits
    return np.arange(1 << bits).astype(f"u{dtype.itemsize}").view(dtype)
