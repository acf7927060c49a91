"""Writes the graphs that the executor's benchmark times. Each goes from one float `x` to `y`."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Tasks = list[list[int]]  # for each task, the earlier ones that it waits for
Node = dict[str, Any]

ITERATIONS = 10_000


def chain(count: int) -> Tasks:
    return [[]] + [[i] for i in range(count - 1)]


def fan(count: int) -> Tasks:
    return [[]] + [[0]] * (count - 2) + [list(range(1, count - 1))]


def fan_in_pairs(count: int) -> Tasks:
    """A fan for ops of two operands, which join by a tree."""
    leaves = count // 2
    return [[]] + [[0]] * leaves + [[i, i + 1] for i in range(1, 2 * leaves - 2, 2)]


def wavefront(count: int) -> Tasks:
    side = math.isqrt(count)
    return [[i - 1] * (i % side > 0) + [i - side] * (i >= side) for i in range(side * side)]


def node(op: str, inputs: list[str], output: str, **attributes: Any) -> Node:
    return {"op": op, "in": inputs, "out": output, **attributes}


def write_graph(path: Path, nodes: list[Node], **rest: Any) -> Path:
    inputs = {"x": {"type": "float32", "shape": [1]}}
    graph = {"gengine": 1, "inputs": inputs, "nodes": nodes, "outputs": ["y"], **rest}
    path.write_text(json.dumps(graph, indent=0))
    return path


def operands(tasks: Tasks) -> list[tuple[list[str], str]]:
    return [
        ([f"v{i}" for i in waits] or ["x"], f"v{index}" if index + 1 < len(tasks) else "y")
        for index, waits in enumerate(tasks)
    ]


def write_tasks(path: Path, tasks: Tasks) -> Path:
    path.write_text("".join(" ".join(map(str, waits)) + "\n" for waits in tasks))
    return path


def write_empty_ops(path: Path, tasks: Tasks) -> Path:
    return write_graph(path, [node("bench.Empty", *item) for item in operands(tasks)])


def value(name: str, kind: int = TensorProto.FLOAT, shape: tuple[int, ...] = (1,)) -> Any:
    return helper.make_tensor_value_info(name, kind, shape)


def write_onnx(path: Path, nodes: list[Any], **constants: Any) -> Path:
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, path.stem, [value("x")], [value("y")], tensors)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def write_adds(path: Path, tasks: Tasks) -> Path:
    nodes = [helper.make_node("Add", [*ins, "x"][:2], [out]) for ins, out in operands(tasks)]
    return write_onnx(path, nodes)


def write_onnx_loop(path: Path) -> Path:
    """do v += 1 while v < ITERATIONS"""
    body = helper.make_graph(
        [
            helper.make_node("Add", ["v", "one"], ["next"]),
            helper.make_node("Less", ["next", "limit"], ["again"]),
        ],
        "body",
        [value("iteration", TensorProto.INT64, ()), value("go", TensorProto.BOOL), value("v")],
        [value("again", TensorProto.BOOL), value("next")],
    )
    return write_onnx(
        path,
        [helper.make_node("Loop", ["", "yes", "x"], ["y"], body=body)],
        yes=np.array([True]),
        one=np.ones(1, np.float32),
        limit=np.full(1, ITERATIONS, np.float32),
    )


def choose(condition: str, if_true: str, if_false: str, arguments: list[str]) -> list[Node]:
    return [
        node("Partial", arguments, "yes", graph=if_true),
        node("Partial", arguments, "no", graph=if_false),
        node("Switch", [condition, "yes", "no"], "chosen"),
        node("Call", ["chosen"], "y"),
    ]


def subgraph(inputs: list[str], nodes: list[Node]) -> dict[str, Any]:
    return {"inputs": inputs, "nodes": nodes, "outputs": ["y"]}


def floats(**numbers: float) -> dict[str, Any]:
    return {name: {"type": "float32", "value": [number]} for name, number in numbers.items()}


def write_switch_loop(path: Path) -> Path:
    """while v < ITERATIONS: v += 1"""
    test = [node("Less", ["v", "limit"], "again"), *choose("again", "body", "done", ["v"])]
    body = [node("Add", ["v", "one"], "next"), node("Call", ["next"], "y", graph="test")]
    return write_graph(
        path,
        [node("Call", ["x"], "y", graph="test")],
        constants=floats(one=1, limit=ITERATIONS),
        subgraphs={
            "test": subgraph(["v"], test),
            "body": subgraph(["v"], body),
            "done": subgraph(["y"], []),
        },
    )


def write_map(path: Path, width: int) -> Path:
    """Adds `x` to each of ITERATIONS rows."""
    table = {"type": "float32", "shape": [ITERATIONS, width], "value": 1}
    body = subgraph(["row"], [node("Add", ["row", "x"], "y")])
    return write_graph(path, [node("Map", ["table"], "y", graph=body)], constants={"table": table})


def write_row_loop(path: Path, width: int) -> Path:
    """ITERATIONS times, adds `x` to one row. It neither picks a row nor keeps the results."""
    cond = subgraph(["i", "row"], [{"expr": f"i < {ITERATIONS}", "out": "y"}])
    nodes = [{"expr": "i + 1", "out": "j"}, node("Add", ["row", "x"], "y")]
    body = subgraph(["i", "row"], nodes) | {"outputs": ["j", "y"]}
    loop = {"op": "While", "in": [0, "first"], "out": ["count", "y"], "cond": cond, "body": body}
    first = {"type": "float32", "shape": [width], "value": 1}
    return write_graph(path, [loop], constants={"first": first})


def write_branches(path: Path) -> Path:
    """Seven branches of two ops each, the longest seven times the shortest."""
    nodes = []
    for i, size in enumerate([3, 1, 5, 2, 7, 4, 6]):
        nodes.append(node("bench.Work", ["x"], f"a{i}", steps=20_000 * size))
        nodes.append(node("bench.Work", [f"a{i}"], f"b{i}", steps=10_000 * size))
    return write_graph(path, [*nodes, node("bench.Empty", [f"b{i}" for i in range(7)], "y")])


def write_recursion(path: Path, depth: int, steps: int) -> Path:
    """Fibonacci's lopsided tree of calls, with `steps` of work at each leaf."""
    split = [
        node("Sub", ["n", "one"], "n1"),
        node("Sub", ["n", "two"], "n2"),
        node("Call", ["n1"], "left", graph="solve"),
        node("Call", ["n2"], "right", graph="solve"),
        node("Add", ["left", "right"], "y"),
    ]
    solve = [node("Less", ["n", "two"], "is_leaf"), *choose("is_leaf", "leaf", "split", ["n"])]
    return write_graph(
        path,
        [node("Add", ["x", "depth"], "n"), node("Call", ["n"], "y", graph="solve")],
        constants=floats(one=1, two=2, depth=depth),
        subgraphs={
            "solve": subgraph(["n"], solve),
            "split": subgraph(["n"], split),
            "leaf": subgraph(["n"], [node("bench.Work", ["n"], "y", steps=steps)]),
        },
    )


def write_network(path: Path, channels: int, size: int) -> Path:
    """Six 3x3 convolutions with Relu, on a picture that is filled with `x`."""
    nodes = [helper.make_node("Expand", ["x", "shape"], ["r0"])]
    for i in range(6):
        nodes.append(helper.make_node("Conv", [f"r{i}", "w"], [f"c{i}"], pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"c{i}"], [f"r{i + 1}"]))
    nodes.append(helper.make_node("GlobalAveragePool", ["r6"], ["pooled"]))
    nodes.append(helper.make_node("ReduceMax", ["pooled"], ["y"], axes=[1, 2, 3], keepdims=0))
    weights = np.random.default_rng(1).normal(0, 0.1, (channels, channels, 3, 3))
    shape = np.array([1, channels, size, size])
    return write_onnx(path, nodes, shape=shape, w=weights.astype(np.float32))
