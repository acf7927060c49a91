"""Products whose inputs are quantised as they run, or whose weights stay packed, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from batch import declare
from contrib_nodes import DOMAIN, compiled_ops, runtime_results
from harness import gengine, write_case
from integer_sums import convolve
from onnx import helper, numpy_helper


class Graph:
    """Many small graphs side by side. An array among a node's operands is a constant."""

    def __init__(self, folder):
        self.folder, self.random = folder, np.random.default_rng(3)
        self.nodes, self.constants, self.inputs, self.outputs = [], [], {}, {}

    def pick(self, *items):
        return items[self.random.integers(len(items))]

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def feed(self, array):
        self.inputs[name := f"x{len(self.inputs)}"] = np.asarray(array)
        return name

    def name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def node(self, op, *operands, outputs=1, **attributes):
        names = [f"{op}{len(self.nodes)}.{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, map(self.name, operands), names, **attributes))
        return names if outputs > 1 else names[0]

    def finish(self, name, y, bias_shape):
        """Adds any of a bias, a residual and an activation, and expects the result."""
        if self.pick(True, True, False):
            bias = self.normal(*bias_shape)
            name, y = self.node("Add", bias, name), y + bias
        if self.pick(True, False):
            residual = self.normal(*y.shape)
            name, y = self.node("Add", name, self.feed(residual)), y + residual
        if self.pick(True, False):
            name, y = self.node("LeakyRelu", name, alpha=0.5), np.maximum(y, y / 2)
        self.outputs[name] = np.float32(y)

    def check(self, tolerance):
        """Returns the ops that it compiles to, and the profile of a run with AVX2."""
        ports = [[declare(*item) for item in side.items()] for side in (self.inputs, self.outputs)]
        graph = helper.make_graph(self.nodes, "all", *ports, self.constants)
        opsets = [helper.make_opsetid("", 25), helper.make_opsetid(DOMAIN, 1)]
        data = [(self.inputs.values(), self.outputs.values())]
        model = helper.make_model(graph, opset_imports=opsets)
        case = write_case(self.folder, model, data, tolerance, tolerance)
        for isa, threads in [("", 3), ("avx2", 1), ("generic", 2)]:
            gengine("check", case, "--threads", threads, env={"GENGINE_ISA": isa})
        path = case / "model.onnx"
        profile = gengine("bench", path, "--runs", 1, "--profile", env={"GENGINE_ISA": "avx2"})
        return set(compiled_ops(path)), profile.stdout


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path)


def quantize(x):
    """As DynamicQuantizeLinear: the integers less their zero point, and the scale."""
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = np.float32(high - low) / np.float32(255)
    zero = np.rint(-low / scale)
    return np.int64(np.clip(np.rint(x / scale) + zero, 0, 255) - zero), scale


def trained_weights(graph, shape, columns):
    """Mostly small, with a few that are too large for a signed byte, or for a sum of two."""
    dtype, center = graph.pick((np.int8, 0), (np.uint8, 115), (np.uint8, 140))
    w = center + graph.random.standard_t(4, shape) * graph.pick(4, 12)
    w = np.clip(w, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    return w, dtype(center + graph.random.integers(-2, 3, graph.pick((), columns)))


def has_avx2():
    return "avx2" in open("/proc/cpuinfo").read()


def test_dynamic_matrix_products_become_one_node(graph):
    shapes = [((1,), 64, 64), ((), 200, 70), ((2, 7), 384, 100), ((50,), 120, 257), ((5,), 9, 3)]
    for (rows, depth, columns), _ in itertools.product([*shapes, ((301,), 700, 80)], range(4)):
        x = graph.normal(*rows, depth) ** graph.pick(1, 3, 4)
        w, w_zero = trained_weights(graph, (depth, columns), columns)
        w_scale = np.float32(graph.random.uniform(0.001, 0.01, graph.pick((), columns)))
        q, scale, zero = graph.node("DynamicQuantizeLinear", graph.feed(x), outputs=3)
        sums = graph.node("Cast", graph.node("MatMulInteger", q, w, zero, w_zero), to=1)
        integers, x_scale = quantize(x)
        y = np.float32(integers @ (np.int64(w) - w_zero)) * (x_scale * w_scale)
        graph.finish(graph.node("Mul", sums, graph.node("Mul", scale, w_scale)), y, [columns])
    ops, profile = graph.check(0)
    assert ops - {"Mul", "cpu.Elementwise"} == {"DynamicQuantizeLinear", "cpu.IntegerMatMul"}
    assert "integer bursts" in profile or "integer quads" in profile or not has_avx2()


def test_dynamic_convolutions_take_a_bias_that_is_quantised_as_they_run(graph):
    layers = [(64, 72, [3]), (100, 64, [5]), (5, 1, [1]), (32, 80, [2, 2]), (8, 9, [3, 3])]
    for (channels, filters, kernel), _ in itertools.product(layers, range(3)):
        rank = len(kernel)
        geometry = {
            "strides": [graph.pick(1, 1, 2)] * rank,
            "dilations": [graph.pick(1, 1, 3)] * rank,
            "pads": [graph.pick(0, 2) for _ in range(2 * rank)],
            "group": 1,
        }
        x = graph.normal(graph.pick(1, 2), channels, *[graph.pick(13, 20)] * rank) ** 3
        w, w_zero = trained_weights(graph, (filters, channels, *kernel), ())
        bias = graph.random.integers(-9999, 9999, (1, filters, *[1] * rank), np.int32)
        q, scale, zero = graph.node("DynamicQuantizeLinear", graph.feed(x), outputs=3)
        sums = graph.node("ConvInteger", q, w, zero, w_zero, **geometry)
        sums = graph.node("Cast", graph.node("Add", sums, graph.feed(bias)), to=1)
        integers, x_scale = quantize(x)
        y = np.float32(convolve(integers, np.int64(w) - w_zero, **geometry) + bias) * x_scale
        graph.finish(graph.node("Mul", sums, scale), y, bias.shape[1:])
    ops, _ = graph.check(0)
    assert "cpu.IntegerConv" in ops and "Cast" not in ops


def test_sums_at_the_bound_of_a_burst_are_exact(graph):
    """Equal inputs and equal weights make the bound tight."""
    for level, weight in itertools.product([1, 7, 8, 15, 16, 17, 128, 255], [64, -64, 31, 127]):
        x = np.full((7, 320), level, np.uint8)
        w = np.full((320, 64), weight, np.int8)
        for zero in (0, 255):
            name = graph.node("MatMulInteger", graph.feed(x ^ zero), w, graph.feed(np.uint8(zero)))
            graph.outputs[name] = (np.int32(x ^ zero) - zero) @ np.int32(w)
    graph.check(0)


def test_a_scaling_of_rows_is_not_taken_for_one_of_columns(graph):
    x = graph.random.integers(0, 256, (8, 8), np.uint8)
    w = graph.random.integers(-9, 9, (8, 8), np.int8)
    for shape in [(8, 1), (8, 8), (1, 1, 8)]:
        sums = graph.node("Cast", graph.node("MatMulInteger", graph.feed(x), w), to=1)
        scales = graph.normal(*shape)
        graph.finish(graph.node("Mul", sums, scales), np.float32(np.int32(x) @ w) * scales, (8, 1))
    graph.check(0)


def test_dynamic_lstms_agree_with_onnx_runtime(graph):
    for direction, size in itertools.product(["forward", "reverse", "bidirectional"], [5, 64]):
        count, batch = 1 + (direction == "bidirectional"), graph.pick(1, 3)
        x, bias = graph.normal(4, batch, 11), graph.pick(None, graph.normal(count, 8 * size))
        states = [graph.pick(None, graph.normal(count, batch, size)) for _ in range(2)]
        weights = [
            graph.random.integers(-63, 64, (count, n, 4 * size), np.int8) for n in (11, size)
        ]
        shape = graph.pick((count,), (count, 4 * size))
        scales = [np.float32(graph.random.uniform(0.002, 0.004, shape)), np.zeros(shape, np.int8)]
        operands = [*weights, bias, None, *states, None, *scales, *scales]
        attributes = {"direction": direction, "hidden_size": size}
        op = "DynamicQuantizeLSTM"
        names = graph.node(op, graph.feed(x), *operands, outputs=3, domain=DOMAIN, **attributes)
        results = runtime_results(op, [x, *operands], 3, **attributes)
        graph.outputs.update(zip(names, results, strict=True))
    assert "cpu.IntegerLSTM" in graph.check(2e-5)[0]


def pack(integers, bits):
    """Along the last axis, which is padded to whole bytes."""
    fields = np.unpackbits(np.uint8(integers)[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(fields.reshape(*integers.shape[:-1], -1), axis=-1, bitorder="little")


def round_blocks(x, size):
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % size)]).reshape(len(x), -1, size)
    largest = np.abs(blocks).max(-1, keepdims=True)
    rounded = np.rint(blocks * (np.float32(127) / largest)) * (largest / 127)
    return rounded.reshape(len(x), -1)[:, : x.shape[1]]


def test_matmul_nbits_keeps_its_weights_packed(graph):
    for bits, size, rows in itertools.product([2, 4, 4, 8], [16, 32, 128, 256], [1, 3, 10, 50]):
        depth, columns = graph.pick(16, 100, 256, 1100), graph.pick(1, 16, 70)
        blocks, level = -(-depth // size), graph.pick(0, 4)
        stored = graph.random.integers(0, 2**bits, (columns, blocks, size))
        scales, x = graph.normal(columns, blocks) / 2**bits / 8, graph.normal(rows, depth)
        if level == 4 and bits == 8:  # How finely these are rounded depends on the CPU.
            x = np.sign(np.rint(x)) * graph.normal(rows, 1)
        points = graph.random.integers(0, 2**bits, (columns, blocks))
        zeros, given = graph.pick(
            (points * 0 + 2 ** (bits - 1), None),
            (points, pack(points, bits)),
            (points / 2, np.float32(points / 2)),
        )
        w = ((stored - zeros[..., None]) * scales[..., None]).reshape(columns, -1)[:, :depth]
        bias = graph.normal(columns) if size == 32 else None
        attributes = {"K": depth, "N": columns, "bits": bits, "block_size": size}
        operands = [graph.feed(x), pack(stored, bits), scales, given, None, bias]
        name = graph.node(
            "MatMulNBits", *operands, domain=DOMAIN, accuracy_level=level, **attributes
        )
        if level == 4 and bits < 8 and min(size, depth) > 16:
            x = round_blocks(x, min(size, 128))
        graph.finish(name, x @ w.T + (0 if bias is None else bias), [columns])
    ops, profile = graph.check(2e-5)
    assert f"{DOMAIN}.MatMulNBits" not in ops
    assert all(f"blocked {form}" in profile for form in ("row", "panels", "rounded"))


def dequantized_product(graph, dtype, depth, columns, axis, size):
    """`axis` is that of the scales in a matrix of depth by columns, or None for one scale."""
    limits, shape = ml_dtypes.iinfo(dtype), [depth, columns]
    w = graph.random.integers(limits.min, limits.max + 1, shape)
    scale_shape = [
        -(-n // (size or 1)) if i == axis else n if size else 1 for i, n in enumerate(shape)
    ]
    scales = graph.normal(*scale_shape) / limits.max / 8
    zeros = graph.random.integers(limits.min, limits.max + 1, scale_shape)
    spread = [np.repeat(a, size or 1, axis or 0)[:depth, :columns] for a in (scales, zeros)]
    x = graph.normal(graph.pick(1, 2, 9), depth)
    y = x @ ((w - spread[1]) * spread[0])
    form = graph.pick("MatMul", "Gemm", "Transpose")
    if form != "MatMul":
        w, scales, zeros, axis = w.T, scales.T, zeros.T, None if axis is None else -1 - axis
    parameters = [a if size else a.squeeze() for a in (scales, zeros.astype(dtype))]
    name = graph.node(
        "DequantizeLinear", w.astype(dtype), *parameters, axis=axis or 0, block_size=size
    )
    if form == "Gemm":
        name = graph.node("Gemm", graph.feed(x), name, transB=1)
    else:
        name = graph.node("Transpose", name) if form == "Transpose" else name
        name = graph.node("MatMul", graph.feed(x), name)
    graph.finish(name, y, [columns])


def test_dequantised_weights_stay_packed(graph):
    for dtype in (ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8):
        for size in (8, 24, 32, 256, 999):
            dequantized_product(graph, dtype, graph.pick(64, 301), graph.pick(5, 33), 0, size)
        for axis in (None, 1):
            dequantized_product(graph, dtype, 301, 220, axis, 0)
    assert graph.check(2e-5)[0] == {"cpu.BlockedMatMul"}


def test_weights_that_are_scaled_in_other_ways_become_floats(graph):
    for axis, size, _ in itertools.product([0], [0, 5], range(3)):
        dequantized_product(graph, np.int8, 260, 260, axis, size)
    dequantized_product(graph, ml_dtypes.int4, 32, 32, 1, 8)
    dequantized_product(graph, ml_dtypes.int2, 32, 32, 0, 8)
    assert "cpu.BlockedMatMul" not in graph.check(2e-5)[0]
