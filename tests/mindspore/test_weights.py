"""Weights in each stored form give exactly the numbers that were encoded."""

import numpy as np
import pytest
from cases import assert_passes
from mindspore_builder import (
    BIT_PACKING,
    FSE,
    FSE_INT,
    INDEXING,
    NHWC,
    SPARSE,
    WEIGHTS_ONLY,
    Model,
    channels,
    constant,
    encode_fse,
    encode_indices,
    encode_sparse,
    enum,
    like,
    one_node,
    pack_bits,
    write_case,
)

RANDOM = np.random.default_rng(0)
# Powers of two, so that no result is rounded.
SCALES = np.array([0.5, 0.125, 2, 0.25])
POINTS = np.array([1, -2, 0, 3])


def integers(bits, *shape):
    """They include both ends of the range."""
    half = 1 << bits - 1
    array = RANDOM.integers(-half, half, shape, "int8" if bits <= 8 else "int16")
    array.flat[:2] = -half, half - 1
    return array


def gathered(tensor, real, axis=0):
    """A model that gives the weights, reversed along `axis`."""
    indices = np.arange(real.shape[axis], dtype="int32")[::-1]
    model = Model(indices, version="MindSpore Lite 2.0.0")
    y = model.node("Gather", [tensor, *model.inputs, [axis]], quantization=WEIGHTS_ONLY)
    return model.returns(y), indices, np.flip(real, axis)


def plain():
    halves = RANDOM.normal(size=(3, 5)).astype("float16")
    yield "float16", gathered(constant(halves), halves)
    factors, means = np.array([1.5, 0.75, 1, 2]), np.array([0.25, -1, 0, 3])
    for bits in (8, 16):
        q = integers(bits, 4, 5)
        wide, far = q.astype(int), POINTS << bits
        forms = {
            "tensor": (channels(0.25, -3, bits), (wide + 3) / 4),
            "not-inited": (channels(0.25, -3, bits, inited=False), (wide + 3) / 4),
            "tensor-ignores-corrections": (channels(0.25, 0, bits, 2, 1), wide / 4),
            "tensor-far-zero-point": (channels(0.25, 1 << bits, bits), (wide - (1 << bits)) / 4),
            "channels": (channels(SCALES, POINTS, bits), ((wide.T - POINTS) * SCALES).T),
            "channels-far-zero-points": (channels(SCALES, far, bits), ((wide.T - far) * SCALES).T),
            "corrected": (
                channels(SCALES, POINTS, bits, factors, means),
                ((wide.T - POINTS) * SCALES * factors + means).T,
            ),
            "wild-factors-are-ignored": (
                channels(SCALES, 0, bits, [-1, 11, 10, 0]),
                (wide.T * SCALES * [1, 1, 10, 0]).T,
            ),
        }
        for name, (scales, real) in forms.items():
            yield f"int{bits}-{name}", gathered(constant(q, channels=scales), real)
    q, centres = integers(8, 4, 5), RANDOM.normal(size=256).astype("float32")
    yield "clusters", gathered(constant(q, clusters=centres), centres[q.astype(int) + 128])


def scale_axes():
    """Each axis that could have the scales is as long as the one that has them."""

    def weights(shape, axis, means):
        q = integers(8, *shape)
        real = np.moveaxis((np.moveaxis(q, axis, -1) - POINTS) * SCALES + means, -1, axis)
        return constant(q, channels=channels(SCALES, POINTS, means=means)), real

    def layer(primitive, x, operands, real, *attributes, **options):
        model = one_node(
            primitive, [x, *operands], *attributes, quantization=WEIGHTS_ONLY, **options
        )
        return model, x, real

    x, image = (integers(4, *shape).astype("float32") for shape in [(3, 4), (1, 2, 3, 4)])
    window = (np.int32(NHWC), [1, 1], [1, 1], [1, 1], enum(0))
    for kind, means in {"plain": 0, "corrected": np.array([0.5, -1, 0, 2])}.items():
        w, real = weights((4, 4), 1, means)
        yield f"matmul-{kind}", layer("MatMulFusion", x, [w], x @ real)
        yield f"gather-columns-{kind}", gathered(w, real, 1)
        w, real = weights((4, 4), 0, means)
        yield f"matmul-transposed-{kind}", layer("MatMulFusion", x, [w], x @ real.T, False, True)
        yield f"full-connection-{kind}", layer("FullConnection", x, [w], x @ real.T)
        w, real = weights((4, 4, 4), 2, means)
        batch = np.stack([x] * 4)
        yield f"matmul-batched-{kind}", layer("MatMulFusion", batch, [w], batch @ real)
        w, real = weights((4, 1, 1, 4), 0, means)
        conv = (*window, [0] * 4, 0, 1, 4, 4)
        yield f"conv-{kind}", layer("Conv2DFusion", image, [w], image @ real[:, 0, 0].T, *conv)
        deconv = (*window, None, [0] * 4, 0, 1, 4, 4, None, [0, 0])
        for version, axis in {"1.7.0": 0, "1.8.1": 3, "1.10.0": 3}.items():
            w, real = weights((4, 1, 1, 4), axis, means)
            operands = ("Conv2dTransposeFusion", image, [w], image @ real[:, 0, 0], *deconv)
            yield f"deconv-{version}-{kind}", layer(*operands, version=f"MindSpore Lite {version}")


def compressed():
    def stored(q, bits, kind, data):
        tensor = like(q, data=data, channels=channels(0.5, bits=bits), compression=kind)
        return gathered(tensor, q / 2)

    for bits in (*range(1, 8), *range(9, 16)):
        q = integers(bits, 3, 7)
        yield f"packed-{bits}", stored(q, bits, BIT_PACKING, pack_bits(q, bits))
    q = integers(5, 3, 7)
    yield "packed-without-a-method", stored(q, 5, 0, pack_bits(q, 5))
    for bits, distinct in [(2, 4), (3, 1), (8, 2), (8, 5), (8, 256), (12, 9), (16, 17)]:
        palette = RANDOM.choice(1 << bits, distinct, replace=False) - (1 << bits - 1)
        q = RANDOM.permutation(np.resize(palette, 300)).astype("int8" if bits <= 8 else "int16")
        yield f"indexed-{bits}-{distinct}", stored(q, bits, INDEXING, encode_indices(q, bits))
    for bits, gap_bits, points in [(8, 2, POINTS), (8, 10, POINTS[:1]), (4, 3, POINTS), (16, 4, 0)]:
        points = np.reshape(points, (-1, 1))
        q = integers(bits, 4, 30)
        q = np.where(RANDOM.random(q.shape) < 0.15, q, points).astype(q.dtype)
        data = encode_sparse(q, bits, points, gap_bits)
        tensor = like(q, data=data, channels=channels(0.5, points, bits), compression=SPARSE)
        yield f"sparse-{bits}-{gap_bits}", gathered(tensor, (q - points) / 2)
    for table_bits, spread in [(4, 0), (5, 1), (8, 5), (12, 30)]:
        q = RANDOM.normal(0, spread, (20, 25)).round().astype("int8")
        real = q * np.float32(0.37)
        tensor = like(real, data=encode_fse(real, table_bits), compression=FSE)
        yield f"fse-{table_bits}", gathered(tensor, real)
        yield f"fse-int8-{table_bits}", stored(q, 8, FSE_INT, encode_fse(q, table_bits))
    q = integers(16, 6, 7)
    yield "fse-int16", stored(q, 16, FSE_INT, encode_fse(q, 7))
    # One bit for each element, so the stream ends just before, at and after the end of a word.
    for count in (122, 123, 124):
        q = np.resize(np.int8([-1, 1]), count)
        yield f"fse-{count}-elements", stored(q, 8, FSE_INT, encode_fse(q, 5))


CASES = dict([*plain(), *scale_axes(), *compressed()])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    for name, (model, x, y) in CASES.items():
        write_case(folder / name, model, [([x], [y.astype("float32")])])
    return folder


@pytest.mark.parametrize("name", CASES)
def test_weights_are_decoded_exactly(folder, name):
    assert_passes(folder, name)
