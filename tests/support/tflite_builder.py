"""Builds TFLite models for the tests, and runs them on LiteRT's reference kernels."""

import dataclasses

import flatbuffers
import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

PACKED_BITS = {ml_dtypes.int4: 4, ml_dtypes.uint4: 4, ml_dtypes.int2: 2}


@dataclasses.dataclass
class Spec:
    """A tensor to be. With `data` it is a constant, or if `is_input` an input and its value."""

    dtype: object = np.float32
    data: object = None
    is_input: bool = False
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    fields: dict = dataclasses.field(default_factory=dict)  # more fields of the Tensor table


def array(data):
    """Python numbers get TFLite's usual types."""
    if isinstance(data, np.ndarray | np.generic):
        return np.asarray(data)
    data = np.array(data)
    return data.astype({"f": np.float32, "i": np.int32, "b": bool, "U": str}[data.dtype.kind])


def stored(data):
    """The bytes of a constant's buffer."""
    if data.dtype.kind == "U":
        texts = [text.encode() for text in data.flat]
        offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return np.int32([len(texts), *offsets]).tobytes() + b"".join(texts)
    if bits := PACKED_BITS.get(data.dtype.type):
        rows = np.unpackbits(data.astype(np.int8).view(np.uint8).reshape(-1, 1), 1, bits, "little")
        return np.packbits(rows, bitorder="little").tobytes()
    return data.tobytes()


def tensor_type(dtype):
    dtype = np.dtype(dtype)
    return getattr(schema.TensorType, "STRING" if dtype.kind == "U" else dtype.name.upper())


def constant(data, scale=None, zero_point=0, axis=0, **fields):
    return Spec(array(data).dtype, array(data), False, scale, zero_point, axis, fields)


def given(data, scale=None, zero_point=0, **fields):
    return Spec(array(data).dtype, array(data), True, scale, zero_point, 0, fields)


def result(dtype=np.float32, scale=None, zero_point=0, **fields):
    return Spec(dtype, None, False, scale, zero_point, 0, fields)


def variable(*shape, dtype=np.float32, scale=None, zero_point=0, **fields):
    return result(dtype, scale, zero_point, shape=list(shape), isVariable=True, **fields)


def resource():
    return result(np.int32, type=schema.TensorType.RESOURCE, shape=[])


def options(kind, **fields):
    """options("Conv2D", strideW=2) is a Conv2DOptions table."""
    return getattr(schema, f"{kind}OptionsT")(**fields)


@dataclasses.dataclass
class Tensor:
    index: int


class Graph:
    def __init__(self, model):
        self.model = model
        self.index = len(model.root.subgraphs)
        self.table = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.feeds = []
        model.root.subgraphs.append(self.table)
        model.graphs.append(self)

    def add(self, spec):
        """Takes a Tensor, a Spec, the data of a constant, or None for an operand left out."""
        if spec is None or isinstance(spec, Tensor):
            return spec or Tensor(-1)
        spec = spec if isinstance(spec, Spec) else constant(spec)
        index = len(self.table.tensors)
        table = schema.TensorT(
            name=f"t{index}",
            type=tensor_type(spec.dtype),
            shape=None if spec.data is None else list(spec.data.shape),
            hasRank=spec.data is not None,
        )
        if spec.scale is not None:
            scale = np.atleast_1d(spec.scale).astype(np.float32)
            table.quantization = schema.QuantizationParametersT(
                scale=scale,
                zeroPoint=np.full(len(scale), spec.zero_point, np.int64),
                quantizedDimension=spec.axis,
            )
        if spec.is_input:
            self.table.inputs.append(index)
            self.feeds.append(spec.data)
        elif spec.data is not None:
            table.buffer = len(self.model.root.buffers)
            data = np.frombuffer(stored(spec.data), np.uint8)
            self.model.root.buffers.append(schema.BufferT(data=data))
        vars(table).update(spec.fields)
        self.table.tensors.append(table)
        return Tensor(index)

    def blocked(self, spec, scales, zero_points=None, axis=0, **details):
        """A tensor with scales for its blocks, which have a `blockSize` or a `blockShape`."""
        details = schema.BlockwiseQuantizationT(
            scales=self.add(scales).index, zeroPoints=self.add(zero_points).index, **details
        )
        tensor = self.add(spec)
        self.table.tensors[tensor.index].quantization = schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=details,
            quantizedDimension=axis,
        )
        return tensor

    def op(self, name, inputs, settings=None, out=None, custom=None, intermediates=()):
        """Gives a Tensor, or a list of them if `out` is a list. The default is one float32."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        self.model.root.operatorCodes.append(
            schema.OperatorCodeT(
                deprecatedBuiltinCode=min(code, 127),
                builtinCode=code,
                version=2 if name == "BROADCAST_TO" else 1,  # LiteRT has no first one
                customCode=name if code == schema.BuiltinOperator.CUSTOM else None,
            )
        )
        operator = schema.OperatorT(
            opcodeIndex=len(self.model.root.operatorCodes) - 1,
            inputs=[self.add(spec).index for spec in inputs],
            customOptions=custom and list(custom),
            intermediates=[self.add(spec).index for spec in intermediates] or None,
        )
        outputs = [self.add(spec) for spec in (out if isinstance(out, list) else [out or result()])]
        operator.outputs = [output.index for output in outputs]
        kind = type(settings).__name__[:-1]
        if hasattr(schema.BuiltinOptions, kind):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = settings
        elif settings:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            operator.builtinOptions2 = settings
        self.table.operators.append(operator)
        return outputs if isinstance(out, list) else outputs[0]

    def returns(self, outputs):
        self.table.outputs = [
            t.index for t in (outputs if isinstance(outputs, list) else [outputs])
        ]
        return self


class Model(Graph):
    """A model, which is also its main graph."""

    def __init__(self):
        self.root = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()]
        )
        self.resolver = OpResolverType.BUILTIN_REF
        self.graphs = []
        super().__init__(self)

    def subgraph(self):
        return Graph(self)

    def serialize(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def run(self, feeds=None):
        """Gives LiteRT's outputs."""
        return self.run_frames([feeds or self.feeds])[0]

    def run_frames(self, frames):
        """Gives the outputs of one interpreter for each list of inputs in turn."""
        interpreter = Interpreter(
            model_content=self.serialize(),
            experimental_op_resolver_type=self.resolver,
        )
        for index, feed in zip(self.table.inputs, frames[0], strict=True):
            interpreter.resize_tensor_input(index, np.array(feed.shape, np.int32))
        interpreter.allocate_tensors()
        return [self.invoke(interpreter, feeds) for feeds in frames]

    def invoke(self, interpreter, feeds):
        """As a converter would, it notes the shapes that are still open."""
        for index, feed in zip(self.table.inputs, feeds, strict=True):
            if feed.size:
                interpreter.set_tensor(
                    index, np.strings.encode(feed) if feed.dtype.kind == "U" else feed
                )
        interpreter.invoke()
        for details in interpreter.get_tensor_details()[: len(self.table.tensors)]:
            tensor = self.table.tensors[details["index"]]
            if tensor.shape is None:
                tensor.shape = list(details["shape"])
        outputs = [
            interpreter.get_tensor(output["index"])
            if output["shape"].all()
            else np.zeros(output["shape"], output["dtype"])
            for output in interpreter.get_output_details()
        ]
        return [np.strings.decode(y.astype(bytes)) if y.dtype.kind in "OS" else y for y in outputs]


def single(name, inputs, settings=None, out=None, **more):
    """A model of one operator."""
    model = Model()
    return model.returns(model.op(name, inputs, settings, out, **more))
