"""Seeded TFLite models of one operator, converted by MindSpore Lite, give what LiteRT gives."""

import contextlib

import numpy as np
import pytest
import tflite_sweep_layers  # noqa: F401 (these four fill SWEEPS)
import tflite_sweep_lookups  # noqa: F401
import tflite_sweep_moves  # noqa: F401
import tflite_sweep_values  # noqa: F401
from cases import assert_passes
from harness import check_all_modes
from mindspore_conversions import Peer, PeerError, needs_converter, write_conversion
from tflite_builder import Model, constant, given, options, result
from tflite_draw import SWEEPS, Draw

pytestmark = needs_converter

FLOAT = """
ADD_N AudioSpectrogram AVERAGE_POOL_2D BATCH_TO_SPACE_ND CONV_2D DEPTH_TO_SPACE DEPTHWISE_CONV_2D
EXPAND_DIMS FLOOR_DIV FLOOR_MOD GATHER_ND LOCAL_RESPONSE_NORMALIZATION Mfcc MIRROR_PAD PACK PAD
RESIZE_BILINEAR REVERSE_SEQUENCE REVERSE_V2 SLICE SPACE_TO_BATCH_ND SQUARED_DIFFERENCE SPLIT_V
STRIDED_SLICE TFLite_Detection_PostProcess TILE UNIQUE UNPACK ZEROS_LIKE
""".split()
INT8 = """
ADD CONCATENATION CONV_2D DEPTHWISE_CONV_2D HARD_SWISH LEAKY_RELU LOGISTIC MEAN MIRROR_PAD MUL PAD
RELU6 TANH
""".split()
NAMES = [(name, np.float32) for name in FLOAT] + [(name, np.int8) for name in INT8]


class ConstantDraw(Draw):
    """The converter wants static shapes, and constant axes and sizes."""

    def __init__(self, name, seed):
        super().__init__(name, seed)
        self.style = "exact"

    def operand(self, value, dtype=np.int32):
        return constant(np.asarray(value, dtype))


def models_of(name, dtype):
    """Those whose first input and output have this type, and whose weights are not hybrid."""
    for seed in range(200):
        draw = ConstantDraw(name, seed)
        model = SWEEPS[name](draw)
        is_quantized = any(tensor.quantization for tensor in model.table.tensors)
        if model.feeds and model.feeds[0].dtype == dtype and is_quantized == (dtype == np.int8):
            outputs = model.run()
            if outputs[0].dtype == dtype and all(x.size and x.ndim for x in model.feeds + outputs):
                yield model.serialize(), model.feeds, outputs, draw.tolerance


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("tflite")
    with Peer() as peer:
        for name, dtype in NAMES:
            ports = dict.fromkeys(("input_data_type", "output_data_type"), "INT8")
            settings = ports if dtype == np.int8 else {}
            targets = [root / f"{name}-{dtype.__name__}-{number}" for number in range(2)]
            for case in models_of(name, dtype):
                with contextlib.suppress(PeerError):  # the converter refuses some forms
                    write_conversion(peer, targets[-1], *case, **settings)
                    targets.pop()
                if not targets:
                    break
    return root


@pytest.mark.parametrize(("name", "dtype"), NAMES)
def test_agrees_with_litert(folder, name, dtype):
    for number in range(2):
        assert_passes(folder, f"{name}-{dtype.__name__}-{number}")


def shaped(dtype=np.float32, size=3):
    return result(dtype, shape=[size], hasRank=True)


def subgraphs(model, *names):
    """The converter tells a subgraph's part from its name."""
    for name in names:
        graph = model.subgraph()
        graph.table.name = f"{name}_{graph.index}"
        yield graph


def choose(model, graph, x, counter):
    branches = list(subgraphs(model, "then", "else"))
    for branch, operator in zip(branches, ("SIN", "NEG"), strict=True):
        branch.returns(branch.op(operator, [given([0.0] * 3)], out=shaped()))
    is_first = graph.op("LESS", [counter, [1]], out=shaped(bool, 1))
    indices = {"thenSubgraphIndex": branches[0].index, "elseSubgraphIndex": branches[1].index}
    return graph.op("IF", [is_first, x], options("If", **indices), out=shaped())


def grow(_, graph, x, __):
    return graph.op("MUL", [x, [1.5]], options("Mul"), out=shaped())


def repeat(model, graph, x, step):
    test, body = subgraphs(model, "cond", "body")
    counter, _ = test.add(given([0])), test.add(given([0.0] * 3))
    test.returns(test.op("LESS", [counter, [3]], out=shaped(bool, 1)))
    counter, value = body.add(given([0])), body.add(given([0.0] * 3))
    following = body.op("ADD", [counter, [1]], options("Add"), out=shaped(np.int32, 1))
    body.returns([following, step(model, body, value, counter)])
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    return graph.op("WHILE", [[0], x], settings, out=[shaped(np.int32, 1), shaped()])


def inner_loop(model, graph, x, _):
    return repeat(model, graph, x, grow)[1]


@pytest.mark.parametrize("step", [choose, inner_loop])
def test_a_loop_may_hold_a_branch_or_a_loop(tmp_path, step):
    model = Model()
    model.returns(repeat(model, model, model.add(given([1.0, 2, 3])), step)[::-1])
    outputs = model.run()
    for number, graph in enumerate(model.root.subgraphs):
        for tensor in graph.tensors:
            tensor.name += f"_{number}"
    with Peer() as peer:
        write_conversion(peer, tmp_path, model.serialize(), model.feeds, outputs, {})
    check_all_modes(tmp_path)
