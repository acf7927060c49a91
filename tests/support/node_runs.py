"""Runs a few nodes of a graph file on arrays."""

import json

import numpy as np
from harness import gengine, run_outputs


def write_nodes(folder, nodes, inputs, outputs=None, fixed=False):
    """Returns the arguments of a run. By default each node's `out` is an output, and no dimension
    is fixed."""
    outputs = outputs or [name for node in nodes for name in np.atleast_1d(node["out"]).tolist()]
    ports, arguments = {}, []
    for name, array in inputs.items():
        shape = array.shape if fixed else [None] * array.ndim
        ports[name] = {"type": array.dtype.name, "shape": shape}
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
