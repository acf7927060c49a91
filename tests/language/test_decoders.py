"""Exported decoders, whose cache goes out and comes back in, against ONNX Runtime.

Each runs as it is, and with `--state`, which keeps the cache in the session."""

import json

import numpy as np
import pytest
from contrib_nodes import session
from harness import MODES, gengine, write_case
from onnx_text import parse

STATE = ("--state", "past.*=present.*")
PORTS = """g (float[B, n, {width}] q, float[B, n, {kept}] k, float[B, n, {kept}] v,
    float[B, {groups}, p, {size}] "past.k", float[B, {groups}, p, {size}] "past.v")
    => (float[B, n, {width}] y, float[B, {groups}, t, {size}] "present.k",
        float[B, {groups}, t, {size}] "present.v")
    <int64[4] split = {{0, 0, -1, {size}}}, int64[3] join = {{0, 0, -1}}, int64[1] two = {{2}},
     int64 zero = {{0}}, int64 one = {{1}}, int64[1] first = {{1}}, int64[1] size = {{{size}}},
     int64[1] heads = {{{heads}}}, int64[2] both = {{{groups}, {repeats}}},
     float scale = {{0.25}}, float never = {{-1e30}}, float open = {{0}}>"""
HEADS = """
    q4 = Reshape(q, split)  k4 = Reshape(k, split)  v4 = Reshape(v, split)
    qh = Transpose<perm=[0, 2, 1, 3]>(q4)
    kh = Transpose<perm=[0, 2, 1, 3]>(k4)  vh = Transpose<perm=[0, 2, 1, 3]>(v4)
    "present.k" = Concat<axis=-2>("past.k", kh)  "present.v" = Concat<axis=2>("past.v", vh)
    batch = Shape<end=1>(q)  length = Shape<start=2, end=3>("present.k")
    wide = Concat<axis=0>(batch, both, length, size)
    all = Concat<axis=0>(batch, heads, length, size)
    k5 = Unsqueeze("present.k", two)  ke = Expand(k5, wide)  kr = Reshape(ke, all)
    v5 = Unsqueeze("present.v", two)  ve = Expand(v5, wide)  vr = Reshape(ve, all)
    held = Shape<start=2, end=3>("past.k")  from = Squeeze(held)  to = Squeeze(length)
    own = Range(from, to, one)  column = Unsqueeze(own, first)  others = Range(zero, to, one)
    sees = LessOrEqual(others, column)  mask = Where(sees, open, never)
"""
JOIN = "rows = Transpose<perm=[0, 2, 1, 3]>(mixed)  y = Reshape(rows, join)"
BODIES = {
    "spelled out": f"""{HEADS}
        kt = Transpose<perm=[0, 1, 3, 2]>(kr)  raw = MatMul(qh, kt)  scaled = Mul(raw, scale)
        scores = Add(scaled, mask)  shares = Softmax(scores)  mixed = MatMul(shares, vr)  {JOIN}""",
    "Attention on repeats": f"{HEADS} mixed = Attention(qh, kr, vr, mask)  {JOIN}",
    "Attention with a past": """
        y, "present.k", "present.v" = Attention<q_num_heads={heads}, kv_num_heads={groups},
            is_causal=1>(q, k, v, "", "past.k", "past.v")""",
    "GroupQueryAttention": """
        batch = Shape<end=1>(q)  new = Shape<start=1, end=2>(q)
        held = Shape<start=2, end=3>("past.k")
        length = Add(new, held)  last = Sub(length, one)  lasts = Expand(last, batch)
        seqlens = Cast<to=6>(lasts)  total = Cast<to=6>(length)
        y, "present.k", "present.v" = com.microsoft.GroupQueryAttention<num_heads={heads},
            kv_num_heads={groups}>(q, k, v, "past.k", "past.v", seqlens, total)""",
}


def decoder(body, heads, groups, size):
    sizes = {"heads": heads, "groups": groups, "size": size, "repeats": heads // groups}
    sizes |= {"width": heads * size, "kept": groups * size}
    model = parse(f"{PORTS.format(**sizes)} {{ {BODIES[body].format(**sizes)} }}", opset=23)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def decoded(model, counts, heads, groups, size):
    """The inputs and outputs of each run."""
    random, peer = np.random.default_rng(0), session(model)
    past, runs = [np.zeros((1, groups, 0, size), np.float32)] * 2, []
    for count in counts:
        new = [
            random.normal(size=(1, count, n * size)).astype("f") for n in (heads, groups, groups)
        ]
        names = [port.name for port in model.graph.input]
        runs.append((new + past, peer.run(None, dict(zip(names, new + past, strict=True)))))
        past = runs[-1][1][1:]
    return runs


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("sizes", [(6, 2, 16), (4, 1, 32), (3, 3, 8), (10, 2, 24)], ids=str)
def test_a_decoder_gives_the_same_either_way(tmp_path, body, sizes):
    model = decoder(body, *sizes)
    runs = decoded(model, [5, *[1] * 14, 70, 1, 1], *sizes)
    fed = write_case(tmp_path / "fed", model, runs)
    kept = write_case(tmp_path / "kept", model, [(given[:3], got[:1]) for given, got in runs])
    for mode in [*MODES, ("--threads", 3)]:
        gengine("check", fed, *mode)
        gengine("check", kept, *STATE, *mode)
    gengine("convert", kept / "model.onnx", *STATE, "-o", kept / "model.yaml")
    (kept / "model.onnx").unlink()
    gengine("check", kept)


@pytest.mark.parametrize("body", BODIES)
def test_a_cache_that_is_state_grows_in_place(tmp_path, body):
    """What has a length that changes is only added to, or is a view or the mask."""
    path = write_case(tmp_path, decoder(body, 6, 2, 16), []) / "model.onnx"
    shapes = ["--shape=q=1x1x96", "--shape=k=1x1x32", "--shape=v=1x1x32"]
    report = json.loads(gengine("inspect", path, *STATE, *shapes, "--nodes", "--json").stdout)
    ops = {
        node["op"]
        for node in report["nodes"]
        if node["op"] != "cpu.Attention"
        for output in node["outputs"]
        if output["shape"][-1:] == [16] and None in output["shape"]
    }
    assert ops and ops <= {"Concat", "microsoft.TokenCache", "Slice", "Unsqueeze"}
    assert report["compiled_ops"]["cpu.Attention"] == 1


@pytest.mark.parametrize(
    "request_, cause",
    [
        ("old.*=present.*", "no input matches the state 'old.*=present.*'"),
        ("past.*=new.*", "there is no output 'new.k' to feed the input 'past.k'"),
    ],
)
def test_a_wrong_state_is_named(tmp_path, request_, cause):
    path = write_case(tmp_path, decoder("spelled out", 2, 1, 8), []) / "model.onnx"
    assert cause in gengine("inspect", path, "--state", request_, status=1).stderr
