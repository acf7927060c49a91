"""Models of MediaPipe's text operators, and the FlatBuffer of its SentencePiece tokeniser."""

import itertools

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from tflite_builder import given, result, single


def options(**fields):
    """A FlexBuffers map whose lists are typed vectors."""
    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in fields.items():
            if isinstance(value, list) and isinstance(value[0], str):
                with builder.TypedVector(key):
                    for text in value:
                        builder.Key(text)
            elif isinstance(value, list):
                builder.TypedVectorFromElements(key, value)
            elif key == "seed":
                builder.UInt(key, value)
            else:
                builder.Key(key)
                builder.Add(value)
    return bytes(builder.Finish())


def trie(values):
    """A double array of darts-clone, with a whole block of units for the children of each node."""
    units, blocks = {}, itertools.count(256, 256)

    def add(unit, label, prefix):
        block = next(blocks)
        units[unit] = (unit ^ block) << 10 | (prefix in values) << 8 | label
        units[block] = 2**31 | values.get(prefix, 0)
        longer = [key for key in values if key.startswith(prefix) and key != prefix]
        for byte in {key[len(prefix)] for key in longer}:
            add(block ^ byte, byte, prefix + bytes([byte]))

    add(0, 0, b"")
    return np.uint32([units.get(i, 2**31) for i in range(next(blocks))])


def sentencepiece(pieces, replacements, joins=True, prefixes=True, escapes=True, unknown=0):
    """`pieces` maps each to its score. Their ids count from 3, and are given 100 higher."""
    builder = flatbuffers.Builder()

    def table_of(values):
        units = builder.CreateNumpyVector(trie({key.encode(): i for key, i in values}))
        builder.StartObject(1)
        builder.PrependUOffsetTRelativeSlot(0, units, 0)
        return builder.EndObject()

    texts = [text.encode() + b"\0" for text in replacements.values()]
    children = {
        6: table_of(zip(pieces, itertools.count(3))),
        7: builder.CreateNumpyVector(np.float32([0, 0, 0, *pieces.values()])),
        11: table_of(zip(replacements, itertools.accumulate([0, *map(len, texts)]), strict=False)),
        12: builder.CreateByteVector(b"".join(texts)),
    }
    builder.StartObject(13)
    for field, child in children.items():
        builder.PrependUOffsetTRelativeSlot(field, child, 0)
    for field, number in {1: 1, 2: 2, 3: unknown, 5: 100}.items():
        builder.PrependInt32Slot(field, number, None)
    builder.PrependFloat32Slot(4, -20, 0)
    for field, flag in {8: joins, 9: prefixes, 10: escapes}.items():
        builder.PrependBoolSlot(field, flag, False)
    builder.Finish(builder.EndObject())
    return np.frombuffer(builder.Output(), np.uint8)


def tokenizer(config, texts, flags=(False, False, False)):
    operands = [config, given(texts), 0, 1.0, *flags]
    return single("TFSentencepieceTokenizeOp", operands, out=[result(np.int32), result(np.int32)])


def ngram_hash(text, **settings):
    return single("NGramHash", [given([text])], out=result(np.int32), custom=options(**settings))


def ragged(shape, values, filler, kinds, *partitions):
    operands = [given(shape), given(values), filler, *map(given, partitions)]
    custom = options(row_partition_types=kinds)
    return single("RaggedTensorToTensor", operands, out=result(values.dtype), custom=custom)
