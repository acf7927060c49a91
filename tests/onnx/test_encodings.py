"""Any encoding that protobuf reads has protobuf's meaning, and harmless oddities are accepted."""

import struct

import pytest
from onnx import AttributeProto, GraphProto, TensorProto, TypeProto, helper
from onnx_text import assert_like_runtime, f32, field, parse, varint

X = [f32(1, -2)]
TEXT = """main (float[2] x) => (float[2] y) <float[2] w = {3, 4}> {
    t = LeakyRelu<alpha = 0.5>(x)
    y = Add(t, w)
}"""


def without(message, name):
    message.ClearField(name)
    return message.SerializeToString()


def graph_in_parts(model):
    second = GraphProto(node=[model.graph.node.pop()], initializer=[model.graph.initializer.pop()])
    return model.SerializeToString() + field(7, second)


def tensor_in_parts(model):
    del model.graph.initializer[:]
    value = AttributeProto(name="value", type=AttributeProto.TENSOR).SerializeToString()
    value += field(5, TensorProto(data_type=7, dims=[2], float_data=[5]))
    value += field(5, TensorProto(data_type=1).SerializeToString() + b"\x25" + struct.pack("f", 6))
    node = helper.make_node("Constant", [], ["w"]).SerializeToString() + field(5, value)
    return model.SerializeToString() + field(7, field(1, node))


def with_input_type(model, *parts):
    del model.graph.input[:]
    info = field(1, b"x") + b"".join(field(2, part) for part in parts)
    return model.SerializeToString() + field(7, field(11, info))


def type_in_parts(model):
    shape = helper.make_tensor_type_proto(1, [2])
    shape.tensor_type.ClearField("elem_type")
    return with_input_type(model, helper.make_tensor_type_proto(1, None), shape)


def last_kind_of_type(model):
    parts = helper.make_tensor_type_proto(7, [9]), TypeProto(sequence_type=TypeProto.Sequence())
    return with_input_type(model, *parts, helper.make_tensor_type_proto(1, [2]))


def name_after_size(model):
    dimension = b"\x08\x09" + field(2, b"n")
    return with_input_type(model, field(1, b"\x08\x01" + field(2, field(1, dimension))))


def last_float(model):
    node = model.graph.node.pop(0)
    alpha = node.attribute[0].SerializeToString() + b"\x15" + struct.pack("f", 0.25)
    whole = without(node, "attribute") + field(5, alpha)
    return model.SerializeToString() + field(7, field(1, whole))


def unknown_group(model):
    group = varint(99 << 3 | 3) + b"\x0b\x0c" + field(7, b"\xff") + varint(99 << 3 | 4)
    return group + model.SerializeToString()


def other_encodings(model):
    return model.SerializeToString() + varint(7 << 3) + b"\x01" + field(1, b"")


def reserved_attributes(model):
    notes = {"__x": 1, "__text": helper.make_tensor("", TensorProto.STRING, [1], [b"a"])}
    model.graph.node[0].attribute.extend(helper.make_attribute(*note) for note in notes.items())
    return model


def reference_outside_a_function(model):
    model.graph.node[0].attribute[0].ref_attr_name = "slope"
    return model


def zero_bytes_in_names(model):
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "a\0b"
    model.graph.initializer[0].name = model.graph.node[1].input[1] = "a\0c"
    return model


def no_opset_of_onnx(model):
    del model.opset_import[0]
    return model


def type_in_value_info(model):
    model.graph.value_info.append(model.graph.input[0])
    model.graph.input[0].ClearField("type")
    return model


def wrong_shapes(model):
    model.graph.value_info.append(helper.make_tensor_value_info("t", 1, [7]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, [1] * 12))
    return model


@pytest.mark.parametrize(
    "change",
    [
        graph_in_parts,
        tensor_in_parts,
        type_in_parts,
        last_kind_of_type,
        name_after_size,
        last_float,
        unknown_group,
        other_encodings,
        reserved_attributes,
        reference_outside_a_function,
        zero_bytes_in_names,
        no_opset_of_onnx,
        type_in_value_info,
        wrong_shapes,
    ],
)
def test_the_model_runs_as_in_onnx_runtime(tmp_path, change):
    assert_like_runtime(tmp_path, change(parse(TEXT)), X)
