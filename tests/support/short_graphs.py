"""Runs a graph of a few lines in every mode and after `convert`, all of which must agree."""

import numpy as np
from harness import MODES, assert_same, gengine, run_outputs


def write_graph(folder, text, inputs):
    """Returns the file and the flags of its inputs, which are declared with no dimension fixed."""
    ports, flags = [], []
    for index, (name, value) in enumerate(inputs.items()):
        array = np.asarray(value)
        np.save(folder / f"{index}.npy", array)
        ports.append(f"'{name}': {{type: {array.dtype}, shape: [{', '.join('~' * array.ndim)}]}}")
        flags += ["-i", f"{name}={folder / str(index)}.npy"]
    path = folder / "graph.yaml"
    path.write_text(f"gengine: 1\ninputs: {{{', '.join(ports)}}}\n{text}", "utf-8")
    return path, flags


def run_graph(folder, text, **inputs):
    path, flags = write_graph(folder, text, inputs)
    gengine("convert", path, "-o", folder / "converted.yaml")
    first = run_outputs(folder, folder / "converted.yaml", *flags)
    for mode in MODES:
        for got, want in zip(run_outputs(folder, path, *flags, *mode), first, strict=True):
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)
            else:
                assert_same(got, want)
    return first


def refusal(folder, text, **inputs):
    """The message with which it fails, which must be the same in every mode."""
    path, flags = write_graph(folder, text, inputs)
    messages = {gengine("run", path, *flags, *mode, status=1).stderr for mode in MODES}
    assert len(messages) == 1, messages
    return messages.pop()
