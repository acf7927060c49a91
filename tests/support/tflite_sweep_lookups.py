"""The options, types and edges of TFLite's operators on segments, bits, diagonals and sound."""

import numpy as np
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers
from tflite_builder import Model, given, options, result
from tflite_draw import F32, I8, I16, I32, I64, MOVED, U8, alike, partner, sweep

# ---- Segments and lookups ----


@sweep("SEGMENT_SUM")
def segment_sum(d):
    x = d.tensor(d.pick(F32, I32), d.shape())
    steps = np.cumsum(d.integers(0, 2, len(x.data)))
    d.rounds(x.dtype)
    return d.model([x, d.operand(steps - steps[:1])])


@sweep("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM")
def unsorted_segments(d):
    x, count = d.tensor(d.pick(F32, I32), d.shape()), d.number(0, 5)
    ids = d.integers(-2, count, *x.data.shape[: d.number(1, x.data.ndim)])
    d.rounds(x.dtype)
    return d.model([x, d.operand(ids), d.operand(d.pick(count, [count]))])


@sweep("EMBEDDING_LOOKUP_SPARSE")
def sparse_embedding(d):
    shape = [*d.shape(1, 2, empty=False), 3]
    places = np.argwhere(d.integers(0, 2, *shape))
    weights = F32(d.random.uniform(0.5, 2, len(places)))
    operands = [d.operand(d.integers(0, 5, len(places))), d.operand(places), d.operand(shape)]
    operands += [d.operand(weights, F32), d.floats(5, *d.shape(1, 2, empty=False))]
    d.rounds(F32)
    return d.model(operands, options("EmbeddingLookupSparse", combiner=d.number(0, 2)), result())


@sweep("HASHTABLE_LOOKUP")
def hashtable_lookup(d):
    keys = np.unique(d.integers(-9, 9, d.number(1, 9)))
    values = d.values(d.pick(F32, I32), [len(keys), *d.shape(0, 2, empty=False)])
    values = d.pick(values, np.array([f"é{key}" for key in keys]))
    operands = [given(d.integers(-10, 10, d.number(1, 12))), d.operand(keys), values]
    return d.model(operands, out=[result(values.dtype), result(U8)])


@sweep("BUCKETIZE")
def bucketize(d):
    x = given(d.values(d.pick(F32, np.float64, I32, I64), d.shape(0)))
    boundaries = np.sort(d.values(F32, [d.number(1, 9)]))
    return d.model([x], options("Bucketize", boundaries=boundaries), result(I32))


# ---- Diagonals and bits ----


@sweep("MATRIX_DIAG")
def diagonal(d):
    return d.model([d.tensor(d.pick(*MOVED), d.shape(1, 3))])


@sweep("MATRIX_SET_DIAG")
def set_diagonal(d):
    x = d.tensor(d.pick(*MOVED), d.shape(2, 4, empty=False))
    *batch, rows, columns = x.data.shape
    return d.model([x, alike(x, d.values(x.dtype, [*batch, min(rows, columns)]))])


@sweep("BITCAST")
def bitcast(d):
    source, target = (np.dtype(d.pick(I8, U8, I16, np.uint16, I32, np.uint32, I64)) for _ in "ab")
    source = d.pick(source, np.dtype(F32))
    parts = target.itemsize // source.itemsize
    x = given(d.values(source.type, d.shape(0, 3) + [parts] * (parts > 1)))
    return d.model([x], out=result(target))


@sweep("RIGHT_SHIFT")
def right_shift(d):
    dtype, shape = d.pick(I8, U8, I16, np.uint16, I32, np.uint32), d.shape(empty=False)
    counts = d.integers(-3, 40, *partner(d, shape)).astype(dtype)
    return d.model([given(d.values(dtype, shape)), given(counts)])


@sweep("FAKE_QUANT")
def fake_quant(d):
    lowest, highest = d.pick(0, -1, -2.3), d.pick(0.5, 1, 6)
    settings = options("FakeQuant", min=lowest, max=highest, numBits=d.pick(2, 4, 8, 16))
    return d.model([d.tensor(F32, d.shape())], settings)


# ---- The custom operators that LiteRT ships ----


@sweep("AudioSpectrogram")
def spectrogram(d):
    size = d.pick(2, 8, 13, 30)
    settings = {"window_size": size, "stride": d.number(1, 9), "magnitude_squared": d.flag()}
    d.rounds(F32)
    return d.model(
        [d.x(size + d.number(0, 40), d.number(1, 2))], custom=flexbuffers.Dumps(settings)
    )


@sweep("Mfcc")
def mfcc(d):
    bands = d.number(2, 40)
    settings = {"filterbank_channel_count": bands, "dct_coefficient_count": d.number(1, bands)}
    settings["lower_frequency_limit"] = d.pick(0, 20, 125, 300)
    settings["upper_frequency_limit"] = d.pick(3800, 4000)
    x = given(d.floats(d.number(1, 2), d.number(1, 3), d.pick(33, 129, 257)) ** 2)
    d.rounds(F32)
    return d.model([x, d.operand([d.pick(8000, 16000, 22050)])], custom=flexbuffers.Dumps(settings))


@sweep("aeq.hadamard_rotation")
def hadamard(d):
    size = 2 ** d.pick(0, 1, 4, 6, 7, 9, 13)
    x = d.x(*d.shape(1, 2, empty=False), size * d.number(1, 2))
    settings = flexbuffers.Dumps({"hadamard_size": size, "random_binary_vector": [1]})
    model = Model()
    model.resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    d.rounds(F32)
    return model.returns(model.op(d.name, [x], out=result(shape=x.data.shape), custom=settings))
