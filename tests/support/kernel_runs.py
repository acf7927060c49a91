"""Runs many single nodes in one graph file, on each instruction set and on the plain kernels."""

import node_runs
import numpy as np
from harness import assert_same, gengine

# The flags and GENGINE_ISA of each way to run. The first two must give the same bits.
WAYS = {
    "best": (("--threads", 1), ""),
    "threads": (("--threads", 3), ""),
    "generic": ((), "generic"),
    "plain": (("--reference",), ""),
}


def write_nodes(folder, op, nodes):
    """A node is (arrays, attributes). Returns the arguments of a command that runs them all."""
    inputs = {f"x{id(array)}": array for arrays, _ in nodes for array in arrays}
    items = [
        node_runs.node(op, [f"x{id(array)}" for array in arrays], f"y{number}", **attributes)
        for number, (arrays, attributes) in enumerate(nodes)
    ]
    return node_runs.write_nodes(folder, items, inputs, fixed=True)


def run_nodes(folder, op, nodes):
    """Yields (a label, the node's index, its result) for each node in each way."""
    arguments = write_nodes(folder, op, nodes)
    results = {}
    for way, (flags, isa) in WAYS.items():
        gengine("run", *arguments, *flags, "--output-dir", folder / way, env={"GENGINE_ISA": isa})
        results[way] = [np.load(folder / way / f"output_{i}.npy") for i in range(len(nodes))]
    for one, several in zip(results["best"], results.pop("threads"), strict=True):
        assert_same(several, one)
    for way, arrays in results.items():
        for index, (operands, attributes) in enumerate(nodes):
            shapes = [f"{array.dtype}{list(array.shape)}" for array in operands]
            yield f"{way}: {shapes} {attributes}", index, arrays[index]


def refusal(folder, op, arrays, attributes):
    done = gengine("run", *write_nodes(folder, op, [(arrays, attributes)]), status=None)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


def noise(rng, dtype, *shape):
    """From 0 to 255. No picture shows an error in a position more clearly."""
    return rng.uniform(0, 256 if dtype == "uint8" else 255, shape).astype(dtype)


def assert_within(got, want, tolerance, label):
    assert got.shape == want.shape, label
    error = np.abs(got.astype(np.float64) - want).max(initial=0)
    assert error <= tolerance, f"{label} is off by {error}"
