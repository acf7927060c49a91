"""Random graph files with state give what a few lines of Python make of them, frame after frame.

The oracle keeps a dictionary by call path, and shares nothing with the compiler's lowering.
GENGINE_SEEDS=FIRST:END tries other seeds. A case that fails stays in pytest's temporary folder.
"""

import itertools
import json
import os
import random

import numpy as np
import pytest
from cases import WAYS, convert_case, verdicts
from harness import gengine

SEEDS = range(*map(int, os.environ.get("GENGINE_SEEDS", "0:40").split(":")))
FRAMES = 12
CONSTANTS = {f"c{value}": [value] for value in (-40, -3, 0, 1, 2, 3, 4, 1009, 1 << 40)}

# Every tensor is a list of integers. A number has one element, and a row any count of them.
OPS = {
    "Add": lambda a, b: [x + b[0] for x in a],
    "Sub": lambda a, b: [x - b[0] for x in a],
    "Mul": lambda a, b: [x * b[0] for x in a],
    "Mod": lambda a, b: [x % b[0] for x in a],
    "Greater": lambda a, b: [a[0] > b[0]],
    "Concat": lambda a, b: a + b,
    "Slice": lambda a, start, end: a[start[0] : end[0]],
    "ReduceSum": lambda a: [sum(a)],
    "Shape": lambda a: [len(a)],
    "Identity": lambda a: a,
    "Switch": lambda condition, yes, no: yes if condition[0] else no,
    "Case": lambda index, *partials: partials[index[0]],
}


class Oracle:
    """Runs graphs by name. Those whose names agree up to a dot are one recursion."""

    def __init__(self, graphs):
        self.graphs = graphs
        self.state = {}

    def run(self, name, arguments, path=()):
        graph = self.graphs[name]
        values = CONSTANTS | dict(zip(graph["inputs"], arguments, strict=True))
        for key, state in graph["state"].items():
            values[key] = self.state.get((path, name, key), state["value"])
        for node in graph["nodes"]:
            operands = [values[operand] for operand in node["in"]]
            own_path = (*path, name, node["out"][0])
            if node["op"] == "Partial":
                results = [(node["graph"], operands)]
            elif node["op"] == "While":
                results = operands
                while self.run(node["cond"], results, own_path)[0][0]:
                    results = self.run(node["body"], results, own_path)
            elif node["op"] == "Call":
                callee, bound = (node["graph"], []) if "graph" in node else operands.pop(0)
                if callee.split(".")[0] == name.split(".")[0]:  # the loop's next iteration
                    self.advance(name, path, values)
                    return self.run(callee, bound + operands, path)
                results = self.run(callee, bound + operands, own_path)
            else:
                results = [OPS[node["op"]](*operands)]
            values.update(zip(node["out"], results, strict=True))
        self.advance(name, path, values)
        return [values[output] for output in graph["outputs"]]

    def advance(self, name, path, values):
        for key, state in self.graphs[name]["state"].items():
            self.state[path, name, key] = values[state["next"]]


class Body:
    """One graph in the making. A subgraph takes a count of iterations, a number and a row."""

    def __init__(self, maker, depth, inputs=("count", "number", "row")):
        self.maker, self.chance, self.depth, self.inputs = maker, maker.chance, depth, inputs
        self.nodes, self.state = [], {}
        self.numbers, self.rows = ["c3", *inputs[:2]], ["c2", inputs[-1]]
        for index in range(self.chance.choice([0, 1, 1, 2, 3])):
            is_row = self.chance.random() < 0.5
            length = self.chance.choice([0, 1, 3, 20]) if is_row else 1
            first = [self.chance.randrange(1009) for _ in range(length)]
            self.state[f"s{index}"] = {"type": "int64", "value": first}
            (self.rows if is_row else self.numbers).append(f"s{index}")
        for _ in range(self.chance.randrange(5)):
            self.chance.choice([self.add_number, self.add_row])()
        for _ in range(self.chance.choice([1, 1, 2]) if depth > 0 else 0):
            self.add_control_flow()
            self.chance.choice([self.add_number, self.add_row, list])()

    def add(self, op, *operands, results=1, **attributes):
        names = [f"v{len(self.nodes)}_{index}" for index in range(results)]
        self.nodes.append({"op": op, "in": list(operands), "out": names, **attributes})
        return names if results > 1 else names[0]

    def pick(self, values):
        return self.chance.choice(values[-2:] if self.chance.random() < 0.5 else values)

    def mix(self, value, number):
        mixed = self.add(self.chance.choice(["Add", "Sub", "Mul"]), value, number)
        return self.add("Mod", mixed, "c1009")

    def measure(self, row):
        return self.add(self.chance.choice(["ReduceSum", "ReduceSum", "Shape"]), row)

    def add_number(self):
        is_plain = self.chance.random() < 0.5
        other = self.pick(self.numbers) if is_plain else self.measure(self.pick(self.rows))
        self.numbers.append(self.mix(self.pick(self.numbers), other))

    def add_row(self):
        row, kind = self.pick(self.rows), self.chance.randrange(6)
        if kind < 2:
            row = self.add("Concat", row, self.pick(self.numbers), axis=0)
        elif kind == 2:
            both = self.add("Concat", row, self.pick(self.rows), axis=0)
            row = self.add("Slice", both, self.chance.choice(["c-3", "c-40"]), f"c{1 << 40}")
        elif kind == 3:
            row = self.add("Slice", row, "c0", self.chance.choice(["c-3", self.below(4)]))
        else:
            row = self.mix(row, self.pick(self.numbers)) if kind == 4 else self.add("Identity", row)
        self.rows.append(row)

    def below(self, limit):
        return self.add("Mod", self.pick(self.numbers), f"c{limit}")

    def choose(self, callee, bound, levels):
        """A tree of choices between partials."""
        if levels == 0:
            return self.add("Partial", *bound, graph=callee())
        count = self.chance.choice([2, 2, 3])
        branches = [self.choose(callee, bound, self.chance.randrange(levels)) for _ in range(count)]
        if count == 2:
            return self.add("Switch", self.add("Greater", self.below(2), "c0"), *branches)
        return self.add("Case", self.below(count), *branches)

    def add_control_flow(self):
        maker, depth = self.maker, self.chance.randrange(self.depth)
        operands = [self.below(4), self.pick(self.numbers), self.pick(self.rows)]
        kind = self.chance.randrange(4)
        if kind == 0:
            results = self.add("Call", *operands, results=3, graph=maker.callee(depth))
        elif kind == 1:
            graphs = {"cond": maker.cond(depth), "body": maker.plain(depth)}
            results = self.add("While", *operands, results=3, **graphs)
        else:
            bound = self.chance.randrange(4)
            chosen = self.choose(lambda: maker.callee(depth), operands[:bound], kind - 1)
            results = self.add("Call", chosen, *operands[bound:], results=3)
        self.numbers.append(results[1])
        self.rows.append(results[2])

    def results(self):
        """Most states show in the number, since a test sees them only through the outputs."""
        number = self.pick(self.numbers)
        for key in self.state:
            if self.chance.random() < 0.7:
                number = self.add("Mod", self.add("Add", number, self.measure(key)), "c1009")
        return [number, self.pick(self.rows)]

    def end(self, outputs):
        return {
            "inputs": {name: {"type": "int64"} for name in self.inputs},
            "state": self.state,
            "nodes": self.nodes,
            "outputs": outputs,
        }

    def choose_next_values(self):
        for key, state in self.state.items():
            values = self.rows if key in self.rows else self.numbers
            if self.chance.random() < 0.4:
                state["next"] = self.chance.choice(values)
            elif values is self.rows:
                state["next"] = self.add("Concat", key, self.pick(self.numbers), axis=0)
            else:
                state["next"] = self.mix(key, self.pick(self.numbers))


class Maker:
    """The graphs of one file, by name."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.names = (f"g{number}" for number in itertools.count())
        self.graphs, self.callees = {}, {}
        main = Body(self, self.chance.choice([0, 1, 2, 2, 3]), inputs=("x",))
        main.choose_next_values()
        self.graphs["main"] = main.end([*main.results(), main.numbers[-1], main.rows[-1]])
        self.graphs["main"]["inputs"]["x"]["shape"] = [1]

    def cond(self, depth):
        """Its state can end a loop early."""
        name, body = next(self.names), Body(self, depth)
        body.choose_next_values()
        floor = body.add("Mod", body.results()[0], "c2")
        self.graphs[name] = body.end([body.add("Greater", "count", floor)])
        return name

    def plain(self, depth):
        name, body = next(self.names), Body(self, depth)
        body.choose_next_values()
        self.graphs[name] = body.end([body.add("Sub", "count", "c1"), *body.results()])
        return name

    def recursion(self, depth):
        """A ring of graphs. Each goes on to the next or to any other, until the count runs out."""
        name = next(self.names)
        ring = [f"{name}.{index}" for index in range(self.chance.randint(1, 3))]
        for index, member in enumerate(ring):
            body = Body(self, self.chance.randint(0, depth))
            body.choose_next_values()
            operands = [body.add("Sub", "count", "c1"), *body.results()]
            targets = itertools.chain([ring[index - 1]], self.chance.choices(ring, k=2))
            again = body.choose(targets.__next__, [], self.chance.randrange(2))
            leave = body.add("Partial", graph=self.callee(0, may_recurse=False))
            chosen = body.add("Switch", body.add("Greater", "count", "c0"), again, leave)
            self.graphs[member] = body.end(body.add("Call", chosen, *operands, results=3))
        return ring

    def callee(self, depth, may_recurse=True):
        """Often one that another node or branch calls too."""
        known = self.callees.setdefault((depth, may_recurse), [])
        if known and self.chance.random() < 0.6:
            return self.chance.choice(known)
        recurses = may_recurse and self.chance.random() < 0.3
        made = self.recursion(depth) if recurses else [self.plain(depth)]
        known.extend(made)
        return made[0]


def write_files(folder, graphs, chance):
    """Some of the subgraphs that call no other become imports."""
    head = {"gengine": 1, "constants": CONSTANTS}
    subgraphs = {name: graph for name, graph in graphs.items() if name != "main"}
    for name, graph in subgraphs.items():
        if all(node["op"] in OPS for node in graph["nodes"]) and chance.random() < 0.2:
            (folder / f"{name}.yaml").write_text(json.dumps(head | graph))
            subgraphs[name] = {"import": f"{name}.yaml"}
    (folder / "model.yaml").write_text(json.dumps(head | graphs["main"] | {"subgraphs": subgraphs}))


def write_case(folder, seed):
    """Returns each frame's outputs."""
    maker = Maker(seed)
    folder.mkdir(parents=True)
    write_files(folder, maker.graphs, maker.chance)
    (folder / "data.json").write_text(json.dumps({"rtol": 0, "atol": 0}))
    inputs = [[maker.chance.randrange(1009)] for _ in range(FRAMES)]
    np.array(inputs, np.int64).tofile(folder / "x.raw")
    oracle = Oracle(maker.graphs)
    frames = [oracle.run("main", [x]) for x in inputs]
    for number, (x, outputs) in enumerate(zip(inputs, frames, strict=True)):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        np.save(data_set / "input_0.npy", np.array(x, np.int64))
        for index, output in enumerate(outputs):
            np.save(data_set / f"output_{index}.npy", np.array(output, np.int64))
    return frames


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each case's folder, with its frames' outputs."""
    folder = tmp_path_factory.mktemp("state")
    return {folder / str(seed): write_case(folder / str(seed), seed) for seed in SEEDS}


def assert_all_pass(folders, *arguments):
    found = verdicts(*folders, *arguments)
    failures = [f"{name}: {failure}" for name, failure in found.items() if failure]
    assert len(found) == len(folders) and not failures, "\n".join(failures)


@pytest.mark.parametrize("way", WAYS)
def test_one_run_after_another_agrees_with_the_oracle(cases, way):
    assert_all_pass(cases, *WAYS[way])


def test_so_does_the_converted_file(cases, tmp_path):
    for folder in cases:
        convert_case(folder, tmp_path / folder.name)
    assert_all_pass(list(tmp_path.iterdir()), "--threads", 1)


def test_so_does_a_stream(cases):
    for folder, frames in cases.items():
        done = gengine("run", folder / "model.yaml", "--stream", folder / "x.raw", "--threads", 3)
        lines = map(json.loads, done.stdout.splitlines())
        got = [[output["values"] for output in line["outputs"]] for line in lines]
        assert got == frames, folder
