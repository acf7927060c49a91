"""A Call's `weights`, sharded weights, and weights of 16 bits."""

import json

import ml_dtypes
import numpy as np
import pytest
from harness import gengine
from safetensors.numpy import save_file
from short_graphs import refusal, run_graph, write_graph

HEAD = "weights: w.safetensors\noutputs: [y]\n"
SCALE = "  scale: {inputs: [x], nodes: [{expr: x * weight, out: y}], outputs: [y]}\n"
ONE = np.float32([1])


def save(folder, file="w.safetensors", **values):
    """Two underscores stand for a dot."""
    save_file({k.replace("__", "."): np.float32([v]) for k, v in values.items()}, folder / file)


def call(keys, subgraphs=SCALE):
    return f"{HEAD}nodes: [{{op: Call, in: x, out: y, {keys}}}]\nsubgraphs:\n{subgraphs}"


def test_layers_run_in_the_order_of_their_numbers(tmp_path):
    layers = {f"net__{i}__fc__weight": 1 + i % 2 for i in range(12)}
    save(tmp_path, **layers, **{f"net__{i}__bias": i for i in range(12)}, bias=1e6, shared=3)
    layer = """  layer:
    inputs: [x, step]
    nodes:
      - {op: Call, graph: scale, weights: fc, in: x, out: scaled}
      - {expr: scaled + bias + shared * step, out: y}
    outputs: [y]
"""
    text = f"{HEAD}nodes: [{{op: Call, graph: layer, weights: net.*, in: [x, x], out: y}}]\n"
    want = 1
    for i in range(12):
        want = want * (1 + i % 2) + i + 3
    assert run_graph(tmp_path, f"{text}subgraphs:\n{layer}{SCALE}", x=ONE) == [want]


def test_a_graph_in_place_has_the_prefix_and_its_own_names_come_first(tmp_path):
    save(tmp_path, a__weight=5, a__x=100, a__own=100)
    inner = "{nodes: [{expr: x + 1, out: own}, {expr: own * weight, out: z}], outputs: [z]}"
    body = f"{{inputs: [x], nodes: [{{op: Call, graph: {inner}, out: y}}], outputs: [y]}}"
    assert run_graph(tmp_path, call(f"weights: a., graph: {body}", "  {}"), x=ONE) == [10]


def test_each_layer_has_its_own_state(tmp_path):
    save(tmp_path, l__0__weight=2, l__1__weight=3)
    keep = "  keep: {inputs: [x], state: {sum: {value: [0.0], next: y}},\n"
    keep += "         nodes: [{expr: sum + x * weight, out: y}], outputs: [y]}\n"
    assert run_graph(tmp_path, call("graph: keep, weights: l.*", keep), x=ONE) == [6]
    listed = gengine("inspect", tmp_path / "graph.yaml").stdout
    assert "l.0/sum" in listed and "l.1/sum" in listed


@pytest.mark.parametrize(
    "keys, cause",
    [
        ("graph: scale, weights: b", "no weight's name starts with 'b.'"),
        ("graph: scale, weights: b.*", "no weight's name starts with 'b.0.'"),
        ("graph: scale, weights: gap.*", "no weight's name starts with 'gap.1.'"),
        ("graph: scale, weights: gap.*.fc", "only at the end"),
        ("graph: scale, weights: a", "no weight is called 'a.weight'"),
        ("graph: scale, weights: [a]", "'weights'"),
        ("graph: {import: other.yaml}, weights: a", "an import has its own weights"),
        ("weights: a", "needs a 'graph'"),
    ],
)
def test_a_wrong_prefix_is_named(tmp_path, keys, cause):
    save(tmp_path, a__other=1, gap__0__weight=1, gap__2__weight=1)
    assert cause in refusal(tmp_path, call(keys), x=ONE)


SUM = HEAD + "nodes: [{expr: x + a + b + c, out: y}]\n"
SHARDS = {"a": "one.safetensors", "b": "two.safetensors", "c": "one.safetensors"}


def write_shards(folder, index, encoding="utf-8"):
    save(folder, "one.safetensors", a=10, c=1000, b=-1)
    save(folder, "two.safetensors", b=100)
    text = json.dumps(index, indent=2).replace("\n", "\r\n")
    (folder / "w.safetensors.index.json").write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_stands_in_for_a_missing_file(tmp_path, encoding):
    write_shards(tmp_path, {"metadata": {}, "weight_map": SHARDS}, encoding)
    assert run_graph(tmp_path, SUM, x=ONE) == [1111]
    save(tmp_path, a=0, b=0, c=0)
    assert run_graph(tmp_path, SUM, x=ONE) == [1]
    flags = ["-i", "[1]", "--weights", tmp_path / "w.safetensors.index.json"]
    assert "1111" in gengine("run", tmp_path / "graph.yaml", *flags).stdout


@pytest.mark.parametrize(
    "index, cause",
    [
        ({"weight_map": SHARDS | {"b": "three.safetensors"}}, "three.safetensors"),
        ({"weight_map": SHARDS | {"a": "two.safetensors"}}, "'two.safetensors' has no tensor 'a'"),
        ({"weight_map": SHARDS | {"a": "../outside.safetensors"}}, "outside the model's folder"),
        ({"weight_map": SHARDS | {"a": ["one.safetensors"]}}, "a shard's name"),
        ({"weight_map": SHARDS | {"a": "w.safetensors.index.json"}}, "index.json"),
        ({"weights": SHARDS}, "no 'weight_map'"),
        ([], "no 'weight_map'"),
    ],
)
def test_a_wrong_index_is_named(tmp_path, index, cause):
    (tmp_path / "model").mkdir()
    save(tmp_path, "outside.safetensors", a=1)
    write_shards(tmp_path / "model", index)
    assert cause in refusal(tmp_path / "model", SUM, x=ONE)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    "expression, oracle",
    [
        ("mat_mul(x, w)", lambda x, w: x @ w),
        ("gather(w, int64(x * 9))", lambda x, w: w[(x * 9).astype(int)]),
        (
            "mat_mul(gather(w, int64(x * 9)), transpose(w))",
            lambda x, w: w[(x * 9).astype(int)] @ w.T,
        ),
        ("mat_mul(x, w) + reduce_max(w)", lambda x, w: x @ w + w.max()),
        ("w * reduce_max(x)", lambda x, w: w * x.max()),
        ("w", lambda x, w: w),
    ],
)
def test_halves_are_read_as_float32_by_every_op(tmp_path, dtype, expression, oracle):
    """Eighths make every sum exact."""
    random = np.random.default_rng(0)
    x, w = (np.float32(random.integers(-16, 17, shape) / 8) for shape in [(3, 83), (83, 101)])
    save_file({"w": w.astype(dtype)}, tmp_path / "w.safetensors")
    (got,) = run_graph(tmp_path, f"{HEAD}nodes: [{{expr: '{expression}', out: y}}]\n", x=x)
    np.testing.assert_array_equal(got, oracle(x, w), strict=True)
    assert (tmp_path / "converted.safetensors").stat().st_size < w.nbytes * 0.6


def test_a_lookup_checks_its_indices(tmp_path):
    save_file({"w": np.ones((80, 80), np.float16)}, tmp_path / "w.safetensors")
    text = HEAD + "nodes: [{expr: 'gather(w, x)', out: y}]\n"
    path, flags = write_graph(tmp_path, text, {"x": [0, 80]})
    assert "80, which is not from -80 to 79" in gengine("run", path, *flags, status=1).stderr


def test_halves_are_never_held_as_float32(tmp_path):
    table = np.random.default_rng(0).normal(size=(8192, 1024)).astype(ml_dtypes.bfloat16)
    save_file({"w": table}, tmp_path / "w.safetensors")
    text = f"gengine: 1\ninputs: {{x: {{type: int64, shape: [1]}}}}\n{HEAD}"
    text += (
        "nodes: [{op: Gather, in: [w, x], out: row}, {op: Gemm, in: [row, w], transB: 1, out: y}]"
    )
    (tmp_path / "graph.yaml").write_text(text)
    gengine("run", tmp_path / "graph.yaml", "-i", "[5]", "--max-memory", int(1.4 * table.nbytes))
