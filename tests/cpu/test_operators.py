"""Holds the fast paths for everything but convolutions against ONNX Runtime without rewrites.

Each graph also states the ops that it must compile to, runs with unknown dimensions and on plain C
kernels, and must give the same bits on any number of threads.
"""

import itertools
import json

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, gengine, write_case
from node_text import as_array, build, run_on, run_oracle, save

VIEWS = {"Reshape", "Squeeze", "Unsqueeze"}
random = np.random.default_rng(5)


def normal(*shape, scale=1.0):
    return np.array(scale * random.standard_normal(shape), np.float32)


def weights(*shape):
    return normal(*shape, scale=shape[-2] ** -0.5)


class Graphs:
    """Gathers cases, so that one process checks them all."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()

    def add(self, text, inputs, kernels, opset=18, want=None, **constants):
        """`kernels` names the tuned nodes, and any reference ones but views, alphabetically."""
        name = str(next(self.numbers))
        model = build(text, inputs, constants, opset, is_dynamic=False)
        data = [(inputs.values(), want or run_oracle(model, inputs))]
        case = write_case(self.folder / "oracle" / name, model, data, rtol=2e-5, atol=2e-5)
        dynamic = build(text, inputs, constants, opset, is_dynamic=True)
        write_case(self.folder / "oracle" / f"{name}-dynamic", dynamic, data, rtol=2e-5, atol=2e-5)

        report = json.loads(gengine("inspect", "--json", case / "model.onnx").stdout)
        found = [
            node["op"].removeprefix("cpu.") + ("(plain)" if node["kernel"] == "reference" else "")
            for node in report["nodes"]
            if node["op"] not in VIEWS
        ]
        assert sorted(found) == kernels.split(), text

        exact = write_case(self.folder / "exact" / name, model, [(inputs.values(), [])], 0, 0)
        outputs = exact / "test_data_set_0"
        files = [word for path in sorted(outputs.iterdir()) for word in ("-i", path)]
        gengine("run", exact / "model.onnx", *files, "--threads", 1, "--output-dir", outputs)

    def check(self):
        gengine("check", self.folder / "oracle")
        gengine("check", self.folder / "oracle", env={"GENGINE_ISA": "generic"})
        for threads in (2, 5):
            gengine("check", self.folder / "exact", "--threads", threads)


@pytest.fixture
def graphs(tmp_path):
    return Graphs(tmp_path)


GELU = "a = Div(s, root); b = Erf(a); c = Add(b, one); d = Mul(s, c); y = Mul(d, half)"
NUMBERS = {"root": 2**0.5, "zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "epsilon": 1e-5}


def test_dense_layers_absorb_bias_residual_and_activation(graphs):
    for rows, depth, columns in [(1, 70, 300), (7, 33, 5), (130, 1100, 150), (400, 20, 1)]:
        graphs.add(
            "p = MatMul(x, w); q = Add(bias, p); s = Add(q, r);" + GELU,
            {"x": normal(1, rows, depth), "r": normal(1, rows, columns)},
            "Dense",
            w=weights(depth, columns),
            bias=normal(columns),
            **NUMBERS,
        )
    layer = {"w": weights(12, 20), "bias": normal(20), "flat": [-1, 12], "back": [2, 3, 20]}
    x = {"x": normal(2, 3, 12)}
    flattened = "f = Reshape(x, flat); g = Gemm(f, w, bias); s = Reshape(g, back);"
    graphs.add(flattened + GELU, x, "Dense", **layer, **NUMBERS)
    graphs.add(flattened + "y = Add(r, s)", {**x, "r": normal(2, 3, 20)}, "Dense", **layer)
    graphs.add("y = MatMul(x, w)", {"x": normal(12)}, "Dense", **layer)
    graphs.add("y = MatMul(x, w); y2 = Relu(y)", x, "Dense Elementwise", **layer)
    wider = {**x, "r": normal(4, 1, 1, 20)}
    graphs.add("p = MatMul(x, w); y = Add(p, r)", wider, "Dense Elementwise", **layer)
    graphs.check()


def test_weights_that_came_from_16_bits_give_the_same_numbers_in_half_the_room(tmp_path):
    for kind, rows in itertools.product([np.float16, ml_dtypes.bfloat16], [1, 7, 40]):
        w, x = weights(1100, 150).astype(kind).astype(np.float32), {"x": normal(rows, 1100)}
        results = []
        for last, kernel in [(w[-1, -1], "16-bit weights"), (0.1, "cpu.Dense")]:
            w[-1, -1] = last
            model = build("s = Gemm(x, w, b); y = Tanh(s)", x, {"w": w, "b": w[0]}, 18, True)
            arguments = save(tmp_path, model, x)
            report = gengine("bench", *arguments, "--runs", 1, "--profile", "--json").stdout
            assert json.loads(report)["profile"][0]["kernel"] == kernel
            results.append(run_on("avx512", tmp_path, *arguments)[:, :-1])
        assert_same(*results)


def test_gemm_keeps_its_attributes(graphs):
    a, b = normal(9, 14), normal(11, 9)
    flipped = "y = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(a, b, c)"
    graphs.add(flipped, {"a": a}, "Dense Elementwise Transpose", b=b, c=normal(14, 1))
    graphs.add("y = Gemm(b, a, c)", {"a": a, "b": b}, "Elementwise MatMul", c=normal(14))
    graphs.check()


def test_gemms_of_one_input_become_one_node(graphs):
    graphs.add(
        "y1 = MatMul(x, w1); p = MatMul(x, w2); y2 = Add(p, bias); y3 = MatMul(x, w3)",
        {"x": normal(100, 64)},
        "Dense",
        w1=weights(64, 70),
        w2=weights(64, 3),
        w3=weights(64, 129),
        bias=normal(3),
    )
    graphs.check()


def test_matmul_broadcasts_batches_and_takes_vectors(graphs):
    for a, b in [
        ((3, 1, 50, 20), (4, 20, 35)),
        ((2, 60, 40), (1, 1, 40, 90)),
        ((5, 1, 30), (5, 30, 700)),
        ((30,), (2, 30, 9)),
        ((2, 500, 70), (70,)),
        ((6,), (6,)),
        ((8, 1), (1, 8)),
        ((13, 300), (300, 600)),
    ]:
        graphs.add("y = MatMul(a, b)", {"a": normal(*a), "b": normal(*b, scale=0.1)}, "MatMul")
    graphs.check()


HEADS = """
    qt = Transpose<perm=[0, 2, 1, 3]>(q); vt = Transpose<perm=[0, 2, 1, 3]>(v)
    kt = Transpose<perm=[0, 2, 3, 1]>(k)
"""
TIMES_V = "; o = MatMul(p, vt); y = Transpose<perm=[0, 2, 1, 3]>(o)"


def heads(queries, keys, count=3, size=10):
    shapes = {"q": (queries, size), "k": (keys, size), "v": (keys, size + 3)}
    return {name: normal(2, tokens, count, width) for name, (tokens, width) in shapes.items()}


def test_attention_is_one_node_however_it_is_masked(graphs):
    added = "s = MatMul(qt, kt); t = Div(s, two); u = Add(mask, t); p = Softmax<axis=3>(u)"
    for queries, keys, mask in [(50, 37, (2, 1, 1, 37)), (1, 300, (300,)), (5, 1, (3, 5, 1))]:
        inputs = {**heads(queries, keys), "mask": normal(*mask)}
        graphs.add(HEADS + added + TIMES_V, inputs, "Attention", **NUMBERS)
    widening = {**heads(1, 9), "mask": normal(4, 9)}
    graphs.add(HEADS + added + TIMES_V, widening, "Attention", opset=11, **NUMBERS)

    capped = "s = MatMul(qt, kt); a = Div(s, two); b = Tanh(a); t = Mul(b, two); p = Softmax(t)"
    graphs.add(HEADS + capped + TIMES_V, heads(20, 20), "Attention", **NUMBERS)

    seen = np.tri(20, dtype=bool, k=-1)
    selected = "s = MatMul(qt, kt); t = Where(seen, s, low); p = Softmax(t)"
    inputs = {**heads(20, 20), "seen": seen}
    graphs.add(HEADS + selected + TIMES_V, inputs, "Attention Cast", low=-1e4)
    filled = selected.replace("s, low", "low, s")
    graphs.add(HEADS + filled + TIMES_V, heads(20, 20), "Attention", seen=seen, low=-3e38)
    graphs.check()


def test_attention_of_a_row_that_is_masked_whole_is_nan_unless_guarded(graphs):
    scores = """
        kh = Transpose<perm=[0, 2, 1, 3]>(k); kf = Reshape(kh, flat)
        ks = Transpose<perm=[0, 2, 1]>(kf); kb = Reshape(ks, back)
        qs = Mul(qt, half); km = Mul(kb, half); s = MatMul(qs, km); t = Add(s, mask);
    """
    mask = np.where(np.tri(7, k=-1), 0, -np.inf)
    constants = {"mask": mask, "flat": [6, 7, 10], "back": [2, 3, 10, 7], **NUMBERS}
    for ending in ("p = Softmax(t)", "w = Softmax(t); n = IsNaN(w); p = Where(n, zero, w)"):
        graphs.add(HEADS + scores + ending + TIMES_V, heads(7, 7), "Attention", **constants)
    graphs.check()


FOLDED = """
    qt = Transpose<perm=[0, 2, 1, 3]>(q); kt = Transpose<perm=[0, 2, 1, 3]>(k)
    vt = Transpose<perm=[0, 2, 1, 3]>(v); batch = Shape<end=1>(q); all = Mul(batch, three)
    flat = Concat<axis=0>(all, rest); qf = Reshape(qt, flat); kf = Reshape(kt, flat)
    vf = Reshape(vt, flat); ks = Transpose<perm=[0, 2, 1]>(kf); s = MatMul(qf, ks)
    rows = Shape<start=1, end=2>(q); keys = Shape<start=1, end=2>(kf)
    apart = Concat<axis=0>(batch, three, rows, keys); joined = Concat<axis=0>(all, rows, keys)
    sw = Reshape(s, apart); t = Add(sw, mask); tf = Reshape(t, joined); p = Softmax<axis=2>(tf)
    o = MatMul(p, vf); shape = Concat<axis=0>(batch, three, rows, ten); ow = Reshape(o, shape)
    y = Transpose<perm=[0, 2, 1, 3]>(ow)
"""


@pytest.mark.parametrize("size", [2, "batch"])
def test_attention_is_recognised_with_its_heads_folded_into_the_batch(tmp_path, size):
    inputs = {"q": normal(2, 5, 3, 10), "k": normal(2, 9, 3, 10), "v": normal(2, 9, 3, 10)}
    constants = {"three": [3], "ten": [10], "rest": [-1, 10], "mask": normal(9)}
    model = build(FOLDED, inputs, constants, 18, is_dynamic=False)
    for port, length in zip(model.graph.input, ["rows", "keys", "keys"], strict=True):
        dimensions = port.type.tensor_type.shape.dim
        if size == "batch":
            dimensions[0].dim_param, dimensions[1].dim_param = size, length
    arguments = save(tmp_path, model, inputs)
    nodes = json.loads(gengine("inspect", "--json", arguments[0]).stdout)["nodes"]
    ops = [node["op"] for node in nodes]
    assert "cpu.Attention" in ops and (len(ops) == 1 or size == "batch")
    got = run_on("avx512", tmp_path, *arguments)
    np.testing.assert_allclose(got, run_oracle(model, inputs)[0], atol=2e-5)


def test_attention_leaves_weights_that_are_an_output(graphs):
    text = "s = MatMul(q, k); y1 = Softmax(s); y2 = MatMul(y1, v)"
    inputs = {"q": normal(2, 5, 4), "k": normal(2, 4, 6), "v": normal(2, 6, 3)}
    graphs.add(text, inputs, "MatMul MatMul Softmax")
    graphs.check()


def test_the_attention_op_has_groups_masks_and_a_cache(graphs):
    split = {"q": normal(2, 4, 30, 8), "k": normal(2, 2, 30, 8), "v": normal(2, 2, 30, 8)}
    graphs.add("y = Attention<is_causal=1>(q, k, v)", split, "Attention", opset=23)
    mask = random.random((2, 4, 30, 30)) < 0.8
    graphs.add("y = Attention(q, k, v, mask)", split, "Attention", opset=23, mask=mask)
    packed = {"q": normal(2, 1, 32), "k": normal(2, 1, 16), "v": normal(2, 1, 16)}
    cache = {"mask": normal(1, 6), "old_k": normal(2, 2, 5, 8), "old_v": normal(2, 2, 5, 8)}
    text = "y, yk, yv = Attention<q_num_heads=4, kv_num_heads=2>(q, k, v, mask, old_k, old_v)"
    graphs.add(text, {**packed, **cache}, "Attention", opset=23)
    graphs.check()


def test_normalisations_are_recognised_in_each_spelling(graphs):
    mean = "m = ReduceMean(x, last); d = Sub(x, m);"
    root = "v = ReduceMean(s, last); e = Add(v, epsilon); r = Sqrt(e);"
    constants = {"last": [-1], "gain": normal(45), "bias": normal(1, 45), **NUMBERS}
    for text, kernels in [
        (
            mean + "s = Pow(d, two);" + root + "n = Div(d, r); g = Mul(n, gain); y = Add(g, bias)",
            "LayerNormalization",
        ),
        (mean + "s = Mul(d, d);" + root + "y = Div(d, r)", "LayerNormalization"),
        (
            mean + "s = Mul(d, d);" + root + "i = Reciprocal(r); f = Mul(i, gain); a = Mul(x, f);"
            "b = Mul(m, f); c = Sub(bias, b); y = Add(a, c)",
            "LayerNormalization",
        ),
        (
            "s = Pow(x, two);" + root + "i = Div(one, r); n = Mul(x, i); y = Mul(gain, n)",
            "RMSNormalization",
        ),
    ]:
        graphs.add(text, {"x": normal(3, 200, 45) + 1}, kernels, **constants)
    graphs.check()


def test_normalisations_take_groups_and_survive_a_large_mean(graphs):
    x, channels = {"x": normal(2, 6, 5, 7)}, {"gain": normal(6), "bias": normal(6)}
    graphs.add("y = InstanceNormalization(x, gain, bias)", x, "InstanceNormalization", **channels)
    grouped = "y = GroupNormalization<num_groups=2>(x, gain, bias)"
    graphs.add(grouped, x, "GroupNormalization", opset=21, **channels)
    far = normal(4, 5, 60) + np.float32(20000)
    centred = far - far.mean((1, 2), np.float64, keepdims=True)
    want = [as_array(centred / np.sqrt(centred.var((1, 2), keepdims=True) + 1e-5))]
    layer = "y = LayerNormalization<axis=1>(x, gain)"
    graphs.add(layer, {"x": far}, "LayerNormalization", want=want, gain=np.ones((5, 60)))
    graphs.check()


def test_instance_normalisation_keeps_images_channels_last_and_fuses(graphs):
    spelled = """m = ReduceMean(c, last); d = Sub(c, m); q = Mul(d, d); v = ReduceMean(q, last)
        e = Add(v, epsilon); s = Sqrt(e); n = Div(d, s)"""
    whole = "n = InstanceNormalization(c, scale, bias)"
    for norm, channels, sizes in [(spelled, 20, [300]), (whole, 300, [9]), (whole, 5, [17, 19])]:
        ones = [1] * len(sizes)
        graphs.add(
            f"c = Conv(x, w); {norm}; g = Mul(style, n); t = Sin(g); u = Add(g, t); y = Conv(u, r)",
            {"x": normal(2, 3, *sizes), "style": normal(2, channels, *ones)},
            "ChannelMoments Conv Conv Elementwise Transpose Transpose",
            w=normal(channels, 3, *ones),
            r=normal(6, channels, *ones, scale=channels**-0.5),
            scale=normal(channels),
            bias=normal(channels),
            last=[2],
            **NUMBERS,
        )
    graphs.check()


def test_the_phase_of_a_spectrum_is_that_of_atan2_on_the_real_axis(tmp_path):
    text = """s = STFT(x, hop, none, hop); re = Gather<axis = 3>(s, first)
        im = Gather<axis = 3>(s, second); r = Div(im, re); a = Atan(r); up = Add(a, pi)
        down = Sub(a, pi); above = Greater(im, zero); turned = Where(above, up, down)
        left = Less(re, zero); y = Where(left, turned, a)""".replace("none", '""')
    x = normal(1, 200, 1) - 1
    x[:, :20] = 0
    constants = {"hop": 20, "first": 0, "second": 1, "pi": np.pi, "zero": 0.0}
    model = build(text, {"x": x}, constants, 17, is_dynamic=False)
    want = np.angle(np.fft.rfft(x.reshape(1, 10, 20).astype(float)) + 0j)
    got = run_on("avx2", tmp_path, *save(tmp_path, model, {"x": x}))
    np.testing.assert_allclose(got, want, atol=1e-4)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_softmax_works_along_any_axis(graphs, op):
    for shape, axis in [((90, 333), 1), ((1000, 3), -1), ((2, 21, 150), 1), ((1, 1), 0)]:
        graphs.add(f"y = {op}<axis={axis}>(x)", {"x": normal(*shape, scale=9)}, op)
    graphs.add(f"y = {op}<axis=1>(x)", {"x": normal(3, 4, 5)}, op, opset=11)
    graphs.check()


def test_reductions_take_adjacent_axes(graphs):
    x = {"x": normal(6, 1, 50, 70, scale=0.3)}
    for op, axes in [
        ("ReduceSum", [2]),
        ("ReduceMean", [0, 2]),
        ("ReduceMax", [-1]),
        ("ReduceMin", [0]),
        ("ReduceL2", [2, 3]),
        ("ReduceSumSquare", [1]),
    ]:
        graphs.add(f"y = {op}<keepdims=0>(x, axes)", x, op, axes=axes)
    graphs.check()


def test_fused_elementwise_ops_broadcast_in_every_way(graphs):
    text = "s = Sub(a, b); t = Mul(s, s); u = Add(t, c); w = Sigmoid(u); y = Max(w, s)"
    for shapes in [
        [(40, 3000), (40, 3000), ()],
        [(900, 3), (3,), (900, 1)],
        [(2, 5, 60), (5, 1), (2, 1, 60)],
        [(7, 1), (1, 1100), (1100,)],
        [(3, 1, 4, 1, 2), (5, 1, 6, 1), (1,)],
    ]:
        inputs = {name: normal(*shape) for name, shape in zip("abc", shapes, strict=True)}
        graphs.add(text, inputs, "Elementwise")
    graphs.check()


def test_fused_elementwise_ops_have_each_function_and_any_length(graphs):
    x = {"x": normal(10, 13, scale=3)}
    text = """
        a = Abs(x); b = Sqrt(a); c = Log(b); d = Neg(c); e = Exp(d); f = Reciprocal(e)
        g = Softplus(x); h = Mish(x); i = Elu<alpha=0.3>(x); j = PRelu(x, slopes); k = Erf(x)
        l = Div(f, g); m = Min(l, h); n = Sum(m, i, j, k); o = Clip(n, zero, two)
        y = Pow(o, two)
    """
    graphs.add(text, x, "Elementwise", slopes=normal(13), **NUMBERS)
    steps = [f"x{i + 1} = {'Add' if i % 2 else 'Mul'}(x{i}, half)" for i in range(60)]
    long = ";".join(["x0 = Tanh(x)", *steps, "y = Sub(x60, x)"])
    graphs.add(long, x, "Elementwise Elementwise Elementwise", **NUMBERS)
    graphs.add("y1 = Relu(x); y2 = Mul(y1, x)", x, "Elementwise Elementwise")
    graphs.check()


def recurrent_weights(gates, directions, size=19):
    shapes = {"w": (gates * size, 11), "r": (gates * size, size), "b": (2 * gates * size,)}
    return {name: normal(directions, *shape, scale=0.3) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("op", "gates", "extra"),
    [("LSTM", 4, ""), ("GRU", 3, ""), ("GRU", 3, ", linear_before_reset=1"), ("RNN", 1, "")],
)
def test_recurrent_layers_follow_directions_and_lengths(graphs, op, gates, extra):
    outputs = "y, yh, yc" if op == "LSTM" else "y, yh"
    for direction, directions in [("forward", 1), ("reverse", 1), ("bidirectional", 2)]:
        states = {name: normal(directions, 5, 19) for name in ("hc" if op == "LSTM" else "h")}
        graphs.add(
            f'{outputs} = {op}<hidden_size=19, direction="{direction}"{extra}>'
            f"(x, w, r, b, lengths, {', '.join(states)})",
            {"x": normal(30, 5, 11), "lengths": np.int32([30, 1, 17, 30, 4]), **states},
            op,
            **recurrent_weights(gates, directions),
        )
    bare = f"y = {op}<hidden_size=19{extra}>(x, w, r)"
    graphs.add(bare, {"x": normal(4, 1, 11)}, op, **recurrent_weights(gates, 1))
    graphs.check()


BLOCK = (
    """
    qp = MatMul(x, wq); q = Reshape(qp, split); kp = MatMul(x, wk); k = Reshape(kp, split)
    vp = MatMul(x, wv); v = Reshape(vp, split)
"""
    + HEADS
    + """
    s = MatMul(qt, kt); t = Add(s, mask); p = Softmax(t); o = MatMul(p, vt)
    ot = Transpose<perm=[0, 2, 1, 3]>(o); j = Reshape(ot, joined); m = MatMul(j, wo)
    r = Add(m, x); n = LayerNormalization(r, gain); u = MatMul(n, wu); z = Add(u, r);
"""
)


@pytest.mark.parametrize(
    ("selection", "op"),
    [("y = Gather<axis=1>(z, index)", "Gather"), ("y = Slice(z, start, end, axes)", "Slice")],
)
def test_a_selected_row_is_all_that_the_last_layer_computes(graphs, selection, op):
    constants = {name: weights(16, 16) for name in ("wq", "wk", "wv", "wo", "wu")}
    constants |= {"split": [0, 0, 2, 8], "joined": [0, 0, 16], "gain": normal(16)}
    constants |= {"index": 3, "start": [-1], "end": [99], "axes": [1]}
    inputs = {"x": normal(2, 9, 16), "mask": normal(2, 1, 9, 9)}
    kernels = ["Attention", *["Dense"] * 4, "LayerNormalization", *[f"{op}(plain)"] * 2]
    graphs.add(BLOCK + selection, inputs, " ".join(sorted(kernels)), **constants)
    graphs.check()


def test_one_hot_rows_become_a_lookup_unless_the_table_is_infinite(graphs):
    text = "e = Equal(index, range); h = Cast<to=1>(e); y = MatMul(h, table)"
    inputs = {"index": np.int32([[0], [4], [-1], [5], [-70], [2**31 - 1]])}
    constants = {"range": np.arange(5, dtype=np.int32), "table": normal(5, 3)}
    graphs.add(text, inputs, "Cast(plain) Clip(plain) Gather(plain)", **constants)
    constants["table"][1, 1] = np.inf
    graphs.add(text, inputs, "Cast Dense Equal(plain)", **constants)
    graphs.check()


def test_a_nan_reaches_its_own_row_and_no_other(graphs):
    x, w = normal(37, 37), weights(37, 5)
    x[np.arange(0, 37, 2), np.arange(0, 37, 2)] = np.nan
    powers = np.exp(x)
    centred = x - x.mean(1, keepdims=True)
    graphs.add(
        "y1 = ReduceMax(x, last); y2 = Softmax(x); y3 = LayerNormalization(x, gain);"
        "p = MatMul(x, w); y4 = Relu(p); m = Min(half, x); y5 = Clip(m, zero, one)",
        {"x": x},
        "Dense Elementwise LayerNormalization ReduceMax Softmax",
        want=[
            x.max(1, keepdims=True),
            powers / powers.sum(1, keepdims=True),
            centred / np.sqrt(centred.var(1, keepdims=True) + np.float32(1e-5)),
            np.maximum(x @ w, 0),
            np.clip(x, 0, 0.5),
        ],
        **{"last": [1], "gain": np.ones(37), "w": w, **NUMBERS},
    )
    graphs.check()


def test_empty_operands_give_zeros_or_nothing(graphs):
    added = "s = MatMul(qt, kt); p = Softmax(s)"
    graphs.add(HEADS + added + TIMES_V, heads(4, 0), "Attention", want=[normal(2, 4, 3, 13) * 0])
    inputs = {"a": normal(3, 0), "b": normal(0, 9), "x": normal(0, 5)}
    text = "y1 = MatMul(a, b); p = MatMul(x, w); y2 = Tanh(p)"
    want = [normal(3, 9) * 0, normal(0, 2)]
    graphs.add(text, inputs, "Dense MatMul(plain)", want=want, w=weights(5, 2))
    graphs.check()
