"""Writes MindSpore Lite models field by field, and compresses weights for them.

A table is a dict from field numbers to values. An int is a `long` and a float a `float`, a list of
ints is a `[long]`, and any other scalar or vector has its NumPy type.
"""

import re
import struct
from dataclasses import dataclass

import flatbuffers
import harness
import numpy as np
from harness import ROOT

_SOURCE = (ROOT / "plugins/mindspore/reader/primitives.c").read_text()
PRIMITIVES = "".join(re.findall(r'"(.*)"', _SOURCE.split("names[] =")[1].split(";")[0])).split()
TYPES = {"list": 17, "bool": 30, "int8": 32, "int16": 33, "int32": 34, "int64": 35, "uint8": 37}
TYPES |= {"float16": 42, "float32": 43}
NCHW, NHWC = 0, 1
WEIGHTS_ONLY, ALL_INTEGERS = 4, 5
INDEXING, SPARSE, FSE, BIT_PACKING, FSE_INT, FSE_INFER = range(1, 7)

enum = np.int8


def _write(builder, value):
    """Writes a string, a vector or a table, and returns its offset."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, dict):
        return _write_table(builder, value)
    if isinstance(value, np.ndarray) or (value and isinstance(value[0], int)):
        return builder.CreateNumpyVector(np.asarray(value))
    offsets = [_write(builder, item) for item in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _write_table(builder, table):
    scalars, offsets = {}, {}
    for field, value in table.items():
        if isinstance(value, np.generic | int | float):
            scalars[field] = np.float32(value) if type(value) is float else np.array(value)
        elif value is not None:
            offsets[field] = _write(builder, value)
    builder.StartObject(max(table, default=-1) + 1)
    for field, value in scalars.items():
        getattr(builder, f"Prepend{value.dtype.name.title()}")(value.item())
        builder.Slot(field)
    for field, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(field, offset, 0)
    return builder.EndObject()


def rows(*lists):
    """A Vec2D."""
    return {0: [{0: list(row)} for row in lists]}


def channels(scales, zero_points=0, bits=8, factors=1, means=0, inited=True):
    """A QuantParam for each scale. `factors` and `means` are varCorr and meanCorr."""
    return [
        {0: np.float64(scale), 1: np.int32(point), 5: np.int32(bits), 6: inited}
        | {7: float(factor), 8: float(mean)}
        for scale, point, factor, mean in np.broadcast(scales, zero_points, factors, means)
    ]


@dataclass(eq=False)
class Tensor:
    """Without a shape, its rank is unknown. `external` is a path, an offset and a length."""

    type: str = "float32"
    shape: tuple = ()
    data: bytes = b""
    layout: int = NHWC
    channels: list | None = None
    clusters: np.ndarray | None = None
    huffman: bool = False
    compression: int = 0
    external: tuple | None = None

    def table(self, name):
        return {
            2: np.array(self.shape, "int32"),
            0: np.int32(0 if self.data or self.external else 2),
            1: np.int32(TYPES[self.type]),
            3: np.int32(self.layout),
            6: np.frombuffer(self.data, "uint8") if self.data else None,
            7: self.channels,
            8: self.clusters,
            9: name,
            10: self.huffman,
            11: np.int32(self.compression),
            12: self.external and [dict(enumerate(("", *self.external)))],
        }


def like(array, **fields):
    return Tensor(**{"type": array.dtype.name, "shape": array.shape} | fields)


def constant(value, **fields):
    """Python's numbers get 32 bits."""
    array = np.asarray(value)
    if not isinstance(value, np.ndarray | np.generic):
        array = array.astype({"i": "int32", "f": "float32", "b": "bool"}[array.dtype.kind])
    return like(array, **{"data": array.tobytes()} | fields)


def tensor_list(item=None):
    """Its data is the items' type, rank and count. The converter omits the type of a constant."""
    return constant([TYPES[item], 0, 0] if item else [0, 0, -1], type="list")


class Subgraph:
    def __init__(self, index, inputs):
        self.index, self.inputs, self.outputs, self.nodes = index, list(inputs), [], []

    def node(self, primitive, inputs, *attributes, out=None, quantization=0):
        """Attributes are in the schema's order, and None leaves one out. `out` may be a list."""
        inputs = [x if isinstance(x, Tensor) else constant(x) for x in inputs]
        out = out or Tensor()
        number = PRIMITIVES.index(primitive) if isinstance(primitive, str) else primitive
        table = {0: np.uint8(number), 1: dict(enumerate(attributes))}
        self.nodes.append((table, inputs, out if isinstance(out, list) else [out], quantization))
        return out

    def partial(self, callee, *arguments):
        return self.node("PartialFusion", arguments, callee.index)

    def returns(self, *outputs):
        self.outputs = list(outputs)
        return self

    def jump(self, partial):
        """Ends in a tail call."""
        return self.returns(self.node("Call", [partial], True))

    def branch(self, condition, if_true, if_false):
        return self.jump(self.node("Switch", [condition, if_true, if_false]))


class Model(Subgraph):
    """The main subgraph. After a tail call, `results` lists the model's outputs."""

    def __init__(self, *inputs, version=None):
        super().__init__(0, [x if isinstance(x, Tensor) else like(x) for x in inputs])
        self.subgraphs, self.results, self.version = [self], None, version

    def subgraph(self, *types):
        """A type in brackets is that of a list's items."""
        inputs = [tensor_list(*x) if isinstance(x, list) else Tensor(x) for x in types]
        self.subgraphs.append(Subgraph(len(self.subgraphs), inputs))
        return self.subgraphs[-1]

    def serialize(self, identifier=b"MSL2", obfuscated=False):
        numbers, nodes, subgraphs = {}, [], []

        def indices(tensors):
            return np.array([numbers.setdefault(x, len(numbers)) for x in tensors], "uint32")

        for graph in self.subgraphs:
            table = {0: f"g{graph.index}", 1: indices(graph.inputs), 2: indices(graph.outputs)}
            table[3] = np.arange(len(graph.nodes), dtype="uint32") + np.uint32(len(nodes))
            used = list(graph.inputs)
            for primitive, inputs, outputs, quantization in graph.nodes:
                node = {0: f"n{len(nodes)}", 2: primitive, 3: indices(inputs), 4: indices(outputs)}
                nodes.append(node | {5: np.int32(quantization)})
                used += inputs + outputs
            subgraphs.append(table | {4: np.unique(indices(used))})
        ports = {3: indices(self.inputs), 4: indices(self.results or self.outputs)}
        root = {7: [tensor.table(f"t{number}") for tensor, number in numbers.items()]} | ports
        root |= {1: self.version, 6: nodes, 8: subgraphs, 9: obfuscated}
        builder = flatbuffers.Builder()
        builder.Finish(_write(builder, root), identifier)
        return bytes(builder.Output())


def one_node(primitive, inputs, *attributes, version=None, **options):
    """A model of one node, whose first operand is the model's input."""
    model = Model(*inputs[:1], version=version)
    out = model.node(primitive, [*model.inputs, *inputs[1:]], *attributes, **options)
    return model.returns(*(out if isinstance(out, list) else [out]))


def write_case(folder, model, data_sets, rtol=0, atol=0):
    """Results are exact by default."""
    return harness.write_case(folder, model.serialize(), data_sets, rtol, atol)


# ---- Compression. A stream is a string of the digits 0 and 1. ----


def _digits(numbers, width):
    return "".join(f"{int(number):0{width}b}" for number in numbers) if width else ""


def _bytes(stream, order="big"):
    return np.packbits(np.array(list(stream), "uint8"), bitorder=order).tobytes()


def pack_bits(array, bits):
    numbers = array.ravel().astype(int) + (1 << bits - 1)
    data = _bytes(_digits(numbers[::-1], bits)[::-1], "little")
    return data + bytes(len(data) % array.itemsize)


def _indexed(values, bits):
    palette, indices = np.unique(values.astype(int), return_inverse=True)
    head = _digits([len(palette) % (1 << bits), *palette + (1 << bits - 1)], bits)
    return head + _digits(indices, (len(palette) - 1).bit_length())


def encode_indices(array, bits):
    return _bytes(_indexed(array.ravel(), bits))


def encode_sparse(array, bits, zero_points, gap_bits):
    """A gap that its bits cannot hold is broken by a stored zero point."""
    places, gaps, gap = [], [], 0
    for place, is_zero in enumerate((array == zero_points).ravel()):
        if is_zero and gap < (1 << gap_bits) - 1:
            gap += 1
        else:
            places, gaps, gap = [*places, place], [*gaps, gap], 0
    head = _digits([gap_bits], 8) + _digits([len(places)], 32)
    return _bytes(head + _indexed(array.ravel()[places], bits) + _digits(gaps, gap_bits))


def encode_fse(array, table_bits):
    """The symbols stand for float32 numbers, or else for int32."""
    values, symbols, counts = np.unique(array.ravel(), return_inverse=True, return_counts=True)
    size = 1 << table_bits
    frequencies = 1 + counts * (size - len(values)) // array.size
    frequencies[counts.argmax()] += size - frequencies.sum()
    table = np.empty(size, int)
    spread = np.arange(size) * (size // 2 + size // 8 + 3) % size
    table[spread] = np.repeat(np.arange(len(values)), frequencies)
    stream, state = "", size
    for symbol in symbols:
        shed = 0
        while state >> shed >= 2 * frequencies[symbol]:
            shed += 1
        stream += _digits([state % (1 << shed)], shed)
        state = size + int(np.flatnonzero(table == symbol)[(state >> shed) - frequencies[symbol]])
    stream += _digits([state - size], table_bits)
    top_bits = len(stream) % 64
    words = np.frombuffer(_bytes(stream + "0" * (64 - top_bits)), ">u8").astype("<u8")
    values = values.astype("float32" if array.dtype.kind == "f" else "int32")
    lists = [np.pad(x, (0, len(x) % 2)).tobytes() for x in (frequencies.astype("uint32"), values)]
    head = struct.pack("<HHI", len(values), table_bits, len(words))
    return b"".join([head, *lists, words.tobytes(), bytes([top_bits])])


# ---- Whole models ----


def while_loop(model, initial, types, condition, step, after=lambda graph, *state: state):
    """Ends in a loop, as the converter does. Each function takes a graph and the state."""
    head, body, rest = (model.subgraph(*types) for _ in range(3))
    model.jump(model.partial(head, *initial))
    choices = [head.partial(graph, *head.inputs) for graph in (body, rest)]
    head.branch(condition(head, *head.inputs), *choices)
    body.jump(body.partial(head, *step(body, *body.inputs)))
    model.results = rest.returns(*after(rest, *rest.inputs)).outputs
    return model


def compressed_loop():
    """Takes float32[2, 4], and lists its products with weights in each kind of compression."""
    numbers = np.array([[0, 1, 0, -2], [0, 0, 3, 0], [1, 0, 0, 0], [0, -2, 0, 1]], "int8")
    scales = channels([0.5, 0.25, 1, 2], bits=4, means=0.125)
    weights = [
        like(numbers, data=data, channels=scales, compression=kind)
        for kind, data in [
            (BIT_PACKING, pack_bits(numbers, 4)),
            (INDEXING, encode_indices(numbers, 4)),
            (SPARSE, encode_sparse(numbers, 4, 0, 2)),
            (FSE_INT, encode_fse(numbers, 5)),
        ]
    ]

    def step(graph, i, x, items):
        for weight in weights:
            x = graph.node("MatMulFusion", [x, weight], quantization=WEIGHTS_ONLY)
        items = graph.node("TensorListSetItem", [items, i, x], out=tensor_list("float32"))
        return graph.node("AddFusion", [i, 1], out=Tensor("int32")), x, items

    model = Model(Tensor(shape=(2, 4)))
    return while_loop(
        model,
        [0, *model.inputs, tensor_list()],
        ["int32", "float32", ["float32"]],
        lambda graph, i, *_: graph.node("Less", [i, 2], out=Tensor("bool")),
        step,
        lambda graph, i, x, items: [graph.node("TensorListStack", [items, -1], -1)],
    )
