"""Writes the graphs that the benchmark of streams times. Each goes from `x` to `y`."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from executor_graphs import Node, node, subgraph, write_graph

WINDOW = [1, 576]
ROW = [1, 64]


def floats(shape: list[int]) -> dict[str, Any]:
    return {"type": "float32", "shape": shape}


def state(shape: list[int], following: str) -> dict[str, Any]:
    return {**floats(shape), "value": 0, "next": following}


def write_silero(path: Path, model: Path) -> Path:
    shutil.copyfile(model, path.with_suffix(".onnx"))
    return write_graph(
        path,
        [{"op": "Call", "graph": "vad", "in": ["x", "cells", "rate"], "out": ["y", "next"]}],
        inputs={"x": floats(WINDOW)},
        constants={"rate": 16000},
        state={"cells": state([2, 1, 128], "next")},
        subgraphs={"vad": {"import": path.with_suffix(".onnx").name}},
    )


def write_stages(path: Path, layers: int) -> Path:
    """Two recurrent stages in a row. Each one's first layer reads what its last gave for the frame
    before, so a stage cannot overlap with itself. No layer is large enough to share out."""
    rng = np.random.default_rng(1)
    width = ROW[1]
    nodes: list[Node] = []
    constants = {}
    for stage, source, result in (("a", "x", "middle"), ("b", "middle", "y")):
        nodes.append(node("Add", [source, f"{stage}_memory"], f"{stage}0"))
        for i in range(layers):
            weights, product = f"{stage}_weights{i % 8}", f"{stage}_product{i}"
            values = rng.normal(0, 1.2 / width**0.5, (width, width))
            constants[weights] = values.round(3).tolist()
            activated = f"{stage}{i + 1}" if i + 1 < layers else result
            nodes.append(node("MatMul", [f"{stage}{i}", weights], product))
            nodes.append(node("Tanh", [product], activated))
    memories = {"a_memory": state(ROW, "middle"), "b_memory": state(ROW, "y")}
    return write_graph(path, nodes, inputs={"x": floats(ROW)}, constants=constants, state=memories)


def write_pass_through(path: Path) -> Path:
    return write_graph(path, [node("Identity", ["x"], "y")])


def write_moving_mean(path: Path) -> Path:
    """The mean of the last eight frames."""
    nodes = [
        node("Concat", ["past", "x"], "window", axis=0),
        node("Slice", ["window", "one", "end"], "kept"),
        node("ReduceMean", ["window"], "y"),
    ]
    return write_graph(
        path,
        nodes,
        inputs={"x": floats(ROW)},
        constants={"one": [1], "end": [8]},
        state={"past": state([7, ROW[1]], "kept")},
    )


def write_growing_state(path: Path) -> Path:
    """Appends each frame to a state, and gives the first row of that."""
    nodes = [node("Concat", ["rows", "x"], "more", axis=0), node("Gather", ["more", "zero"], "y")]
    return write_graph(
        path,
        nodes,
        inputs={"x": floats(ROW)},
        constants={"zero": 0},
        state={"rows": state([0, ROW[1]], "more")},
    )


def write_growing_loop(path: Path, iterations: int) -> Path:
    """Appends `x` to an operand in each iteration, and gives the last row of that."""
    operands = ["i", "rows", "row"]
    body = [node("Add", ["i", "one"], "j"), node("Concat", ["rows", "row"], "more", axis=0)]
    loop = {"op": "While", "cond": "test", "body": "body", "in": ["one", "x", "x"], "out": operands}
    return write_graph(
        path,
        [loop, node("Gather", ["rows", "limit"], "y")],
        inputs={"x": floats(ROW)},
        constants={"one": 1, "limit": iterations},
        subgraphs={
            "test": subgraph(operands, [node("LessOrEqual", ["i", "limit"], "y")]),
            "body": {"inputs": operands, "nodes": body, "outputs": ["j", "more", "row"]},
        },
    )
