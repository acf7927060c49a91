"""Small graphs and plugins for the tests of the command, which each run in an empty folder."""

import subprocess
from pathlib import Path

import pytest
from harness import ROOT

GRAPHS = {
    "add": """
inputs:
  x: {type: float32, shape: [n]}
  y: {type: float32, shape: [], default: 10}
nodes:
  - {op: Add, in: [x, y], out: sum}
  - {op: Neg, in: sum, out: negated}
outputs: [negated]
""",
    "chain": """
inputs:
  x: {type: float32, shape: [2, 3]}
nodes:
  - {op: Sin, in: x, out: a}
  - {op: Neg, in: a, out: b}
  - {op: Abs, in: b, out: c, name: culprit}
  - {op: Neg, in: c, out: d}
  - {op: Exp, in: d, out: e}
outputs: [e]
""",
    "total": """
inputs:
  x: {type: float32, shape: [2]}
  gain: {type: float32, shape: [], default: 1}
state:
  total: {type: float32, value: 0, next: sum}
nodes:
  - {op: Mul, in: [x, gain], out: scaled}
  - {op: ReduceSum, in: scaled, keepdims: 0, out: part}
  - {op: Add, in: [total, part], out: sum}
outputs: [scaled, sum]
""",
    "endless": """
inputs:
  x: {type: float32, shape: [], default: 1}
constants: {zero: {type: float32, value: 0}}
nodes:
  - {op: While, cond: positive, body: root, in: x, out: y}
outputs: [y]
subgraphs:
  positive: {inputs: [x], nodes: [{op: Greater, in: [x, zero], out: again}], outputs: [again]}
  root: {inputs: [x], nodes: [{op: Sqrt, in: x, out: y}], outputs: [y]}
""",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in GRAPHS.items():
        Path(f"{name}.yaml").write_text("gengine: 1" + text)
    return tmp_path


@pytest.fixture
def identity():
    """Writes a graph whose output y is its input x."""

    def write(dtype, shape, path="identity.yaml"):
        Path(path).write_text(
            f"gengine: 1\ninputs: {{x: {{type: {dtype}, shape: {shape}}}}}\n"
            "nodes: [{op: Identity, in: x, out: y}]\noutputs: [y]\n"
        )
        return path

    return write


@pytest.fixture(scope="session")
def build_plugin(tmp_path_factory):
    """Compiles fixtures/NAME.c, and gives the flags that load it."""

    def build(name):
        folder = tmp_path_factory.mktemp(name)
        source = Path(__file__).parent / "fixtures" / f"{name}.c"
        flags = ["-shared", "-fPIC", f"-I{ROOT}/include"]
        subprocess.run(["cc", *flags, source, "-o", folder / f"{name}.so"], check=True)
        return "--plugin-dir", folder

    return build


@pytest.fixture(scope="session")
def wrong(build_plugin):
    """The flags that hand nodes to the delegate of fixtures/wrong.c."""
    return *build_plugin("wrong"), "--delegate", "wrong"
