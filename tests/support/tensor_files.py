"""Reads a file or a literal as the command does for an input."""

import json

from harness import gengine, run_outputs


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
