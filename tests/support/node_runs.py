"""Runs a few nodes of a graph file on arrays."""

import json

import numpy as np
from harness import gengine, run_outputs


def write_nodes(folder, nodes, inputs):
    """Returns the arguments of a run. Each node's `out` is an output, and no dimension is fixed."""
    outputs = [name for node in nodes for name in np.atleast_1d(node["out"]).tolist()]
    ports, arguments = {}, []
    for name, array in inputs.items():
        ports[name] = {"type": array.dtype.name, "shape": [None] * array.ndim}
        np.save(folder / f"{name}.npy", array)
        arguments += ["-i", f"{name}={folder / name}.npy"]
    graph = {"gengine": 1, "inputs": ports, "nodes": nodes, "outputs": outputs}
    (folder / "nodes.json").write_text(json.dumps(graph))
    return [folder / "nodes.json", *arguments]


def node(op, operands, out, **attributes):
    return {"op": op, "in": operands, "out": out, **attributes}


def run_nodes(folder, nodes, *flags, **inputs):
    return run_outputs(folder, *write_nodes(folder, nodes, inputs), *flags)


def complaint(folder, nodes, *flags, **inputs):
    """The message of a run that must fail."""
    return gengine("run", *write_nodes(folder, nodes, inputs), *flags, status=1).stderr
