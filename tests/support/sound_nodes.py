"""Runs many nodes of the `sound` plugin as one graph, on a recording that strains a front end."""

import numpy as np
from harness import assert_same, gengine
from node_runs import write_nodes
from pymicro_features import MicroFrontend


def recording(length, seed=0):
    """Bursts of a rising tone over noise and an offset, and some silence, in steps of int16."""
    time = np.arange(length) / 16000
    bursts = np.sin(900 * time + 4000 * time**2) ** 9 * np.sin(11 * time + 0.5) ** 4
    sound = 0.6 * bursts + np.random.default_rng(seed).normal(0.01, 0.01, length)
    sound[length // 2 : length * 5 // 8] = 0
    return np.float32(np.round(sound * 32768) / 32768)


def micro_features(sound):
    """What the original of sound.MicroFrontend gives."""
    front_end = MicroFrontend()
    chunks = np.int16(np.clip(np.round(sound * 32768), -32768, 32767)).reshape(-1, 160)
    rows = [front_end.process_samples(chunk.tobytes()).features for chunk in chunks]
    return np.float32([row for row in rows if row])


class Nodes:
    def __init__(self, folder):
        self.folder = folder
        self.inputs, self.nodes, self.outputs = {}, [], []

    def input(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        return name

    def add(self, op, *operands, outputs=1, is_output=True, **attributes):
        """Operands are arrays, or the names that this returns."""
        names = [f"y{len(self.nodes)}_{i}" for i in range(outputs)]
        operands = [x if x is None or isinstance(x, str) else self.input(x) for x in operands]
        self.nodes.append({"op": op, "in": operands, "out": names, **attributes})
        self.outputs += names[:is_output]
        return names if outputs > 1 else names[0]

    def write(self):
        """Returns the arguments of a command."""
        return write_nodes(self.folder, self.nodes, self.inputs, self.outputs, fixed=True)

    def run_on(self, isa, *arguments):
        target = self.folder / "out"
        gengine("run", *arguments, "--output-dir", target, env={"GENGINE_ISA": isa})
        return [np.load(target / f"output_{i}.npy") for i in range(len(self.outputs))]

    def run(self):
        """The outputs, which must have the same bits on each instruction set and thread count."""
        arguments = self.write()
        results = self.run_on("", *arguments, "--threads", 3)
        others = self.run_on("generic", *arguments, "--threads", 1)
        for got, want in zip(others, results, strict=True):
            assert_same(got, want)
        return results

    def error(self):
        return gengine("run", *self.write(), status=1).stderr
