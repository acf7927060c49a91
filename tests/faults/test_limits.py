"""Past each limit of docs/limits.md the refusal is clear, in little time and address space."""

import resource

import pytest
from harness import gengine

HEAD = "gengine: 1\ninputs: {x: {type: int64, shape: [], default: 1}}\noutputs: [y]\n"
RELAY = "{{inputs: x, nodes: [{{op: Call, graph: {}, in: x, out: y}}], outputs: y}}"
CALL = HEAD + "nodes: [{op: Call, graph: g0, in: x, out: y}]\nsubgraphs:\n"


def confine():
    """As `ulimit -v 1000000 -t 20`."""
    resource.setrlimit(resource.RLIMIT_AS, (1_024_000_000, 1_024_000_000))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.fixture(scope="module")
def limits():
    """A sanitizer reserves terabytes of address space, so its builds run unconfined."""
    starts = gengine("--version", status=None, preexec_fn=confine).returncode == 0
    return confine if starts else None


def refusal(folder, limits, text, *arguments):
    if text is not None:
        (folder / "g.yaml").write_text(text)
    command = ("run", "g.yaml", "--threads", 2, *arguments)
    return gengine(*command, cwd=folder, status=1, preexec_fn=limits).stderr


def aliases(first, repeat):
    levels = (f"x-{i + 1}: &a{i + 1} " + repeat.format(f"*a{i}, " * 9) for i in range(30))
    return HEAD + f"x-0: &a0 {first}\n" + "\n".join(levels)


def filled(*shape):
    return HEAD + (
        f"constants: {{size: {list(shape)}}}\n"
        "nodes: [{op: Mul, in: [size, x], out: s}, {op: ConstantOfShape, in: s, out: y}]"
    )


CASES = {
    "nesting": (HEAD + "x-a: " + "[" * 1_000_000, "nesting is deeper than the limit of 64"),
    "block nesting": (HEAD + "x-a:\n" + "- " * 1_000_000, "nesting is deeper"),
    "aliases": (aliases("[1]", "[{}]"), "aliases expand past the limit"),
    "merges": (aliases("{a: 1}", "{{<<: [{}]}}"), "aliases expand past the limit"),
    "directives": ("".join(f"%TAG !t{i}! t\n" for i in range(200_000)), "than the limit of 100"),
    "rank": (HEAD + f"constants: {{y: {{shape: {[1] * 11}, value: 0}}}}", "the limit is 10"),
    "rank of a literal": (HEAD + f"constants: {{y: {'[' * 11}1{']' * 11}}}", "limit of rank 10"),
    "rank in a run": (filled(*[1] * 11), "10"),
    "elements": (HEAD + f"constants: {{y: {{shape: {[2**32] * 2}, value: 0}}}}", "limit of 2^40"),
    "elements in a run": (filled(2**32, 2**32), "limit of 2^40"),
    "a negative dimension": (filled(2, -3), "negative"),
    "memory": (HEAD + f"constants: {{y: {{shape: [{2**39}], value: 0}}}}", "out of memory"),
    "memory in a run": (filled(2**39), "out of memory"),
    "subgraphs": (
        CALL + "".join(f"  g{i}: {{}}\n" for i in range(100_001)),
        "more subgraphs than the limit",
    ),
    "subgraph nesting": (
        CALL
        + "".join(f"  g{i}: {RELAY.format(f'g{i + 1}')}\n" for i in range(200))
        + "  g200: {inputs: x, outputs: x}",
        "nested deeper than the limit of 100",
    ),
    "call depth": (
        CALL + "  g0: {inputs: x, outputs: y, nodes: [{op: Greater, in: [x, x], out: stop},"
        " {op: Partial, graph: g1, out: a}, {op: Partial, graph: g0, out: b},"
        " {op: Switch, in: [stop, a, b], out: c}, {op: Call, in: [c, x], out: r},"
        " {op: Add, in: [r, x], out: y}]}\n  g1: {inputs: x, outputs: x}",
        "calls are nested more than",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit(tmp_path, limits, name):
    text, message = CASES[name]
    assert message in refusal(tmp_path, limits, text, "--no-optimize")


def test_file_size(tmp_path, limits):
    with open(tmp_path / "g.yaml", "w") as file:
        file.write(HEAD)
        file.truncate((256 << 20) + 1)
    assert "past the limit of 256 MiB" in refusal(tmp_path, limits, None)


def test_import_depth(tmp_path, limits):
    for i in range(34):
        (tmp_path / f"{i}.yaml").write_text(CALL + f"  g0: {{import: {i + 1}.yaml}}")
    message = refusal(tmp_path, limits, CALL + "  g0: {import: 0.yaml}")
    assert "imports nest deeper than the limit of 32" in message


def test_a_chosen_memory_limit(tmp_path, limits):
    assert "memory limit" in refusal(tmp_path, limits, filled(2**23), "--max-memory", "16M")


def test_an_endless_loop_stops_at_the_timeout(tmp_path, limits):
    text = HEAD + (
        "nodes: [{op: While, cond: same, body: keep, in: x, out: y}]\nsubgraphs:\n"
        "  same: {inputs: x, nodes: [{op: Equal, in: [x, x], out: y}], outputs: y}\n"
        "  keep: {inputs: x, outputs: x}"
    )
    assert "time" in refusal(tmp_path, limits, text, "--timeout", 0.05)
