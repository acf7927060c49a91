/* Reads the attributes of ONNX nodes, and the value of a Constant node. */
#include "import.h"

/* AttributeProto.AttributeType. The field that holds the value is the next number up. */
enum { KIND_FLOAT = 1, KIND_INT, KIND_STRING, KIND_TENSOR, KIND_GRAPH };
enum { KIND_FLOATS = 6, KIND_INTS, KIND_STRINGS, KIND_SPARSE_TENSOR = 11 };

onnx_bytes onnx_resolve_attribute(const onnx_scope *scope, onnx_bytes attribute) {
    const char *reference = onnx_string(attribute, ATTRIBUTE_REFERENCE);
    return *reference ? onnx_table_bytes(scope->graph, &scope->context->attributes, reference)
                      : attribute;
}

onnx_bytes onnx_find_attribute(const onnx_scope *scope, onnx_bytes node, const char *name) {
    FOR_EACH(attribute, node, NODE_ATTRIBUTE) {
        if (strcmp(onnx_string(attribute, ATTRIBUTE_NAME), name) == 0) {
            return onnx_resolve_attribute(scope, attribute);
        }
    }
    return (onnx_bytes){.graph = scope->graph};
}

/* IR version 1 has no type field; there the field that is present tells. */
static int64_t kind_of(onnx_bytes message) {
    int64_t kind = onnx_number(message, ATTRIBUTE_TYPE, 0);
    for (uint32_t field = ATTRIBUTE_FLOAT; kind == 0 && field <= ATTRIBUTE_STRINGS; field++) {
        kind = onnx_has(message, field) ? field - 1 : 0;
    }
    return kind;
}

static void read_numbers(onnx_bytes message, bool is_float, ge_attribute *attribute) {
    uint32_t field = is_float ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS;
    onnx_encoding encoding = is_float ? WIRE_FIXED32 : WIRE_VARINT;
    size_t size = is_float ? sizeof(float) : sizeof(int64_t);
    size_t count = onnx_numbers(message, field, encoding, NULL, size, 0);
    if (count > INT32_MAX) {
        ge_graph_fail(message.graph, GE_LIMIT, "the attribute '%s' is too long", attribute->name);
        return;
    }
    void *items = ge_graph_allocate(message.graph, count + 1, size);
    onnx_numbers(message, field, encoding, items, size, items ? count : 0);
    *attribute = POINTER_ATTRIBUTE(
        attribute->name, is_float ? GE_ATTRIBUTE_FLOATS : GE_ATTRIBUTE_INTS, (int32_t)count, items);
}

static void read_strings(onnx_bytes message, ge_attribute *attribute) {
    size_t count = (size_t)onnx_count(message, ATTRIBUTE_STRINGS);
    const char **items = ge_graph_allocate(message.graph, count + 1, sizeof *items);
    *attribute = POINTER_ATTRIBUTE(attribute->name, GE_ATTRIBUTE_STRINGS, 0, items);
    FOR_EACH(item, message, ATTRIBUTE_STRINGS) {
        items[attribute->count++] = onnx_text(item);
    }
}

static bool read_tensor(onnx_scope *scope, onnx_bytes message, ge_attribute *attribute) {
    ge_tensor *tensor = ge_graph_allocate(scope->graph, 1, sizeof *tensor);
    bool in_file;
    *attribute = TENSOR(attribute->name, tensor);
    return tensor &&
           onnx_read_tensor(scope->model, onnx_child(message, ATTRIBUTE_TENSOR), tensor, &in_file);
}

static bool read_attribute(onnx_scope *scope, const char *op, onnx_bytes message,
                           ge_attribute *attribute) {
    const char *name = attribute->name;
    int64_t kind = kind_of(message);
    float real = 0;
    switch (kind) {
    case KIND_FLOAT:
        onnx_numbers(message, ATTRIBUTE_FLOAT, WIRE_FIXED32, &real, sizeof real, 1);
        *attribute = FLOAT(name, real);
        return true;
    case KIND_INT:
        *attribute = INT(name, onnx_number(message, ATTRIBUTE_INT, 0));
        return true;
    case KIND_STRING:
        *attribute = STRING(name, onnx_string(message, ATTRIBUTE_STRING));
        return true;
    case KIND_FLOATS:
    case KIND_INTS:
        read_numbers(message, kind == KIND_FLOATS, attribute);
        return true;
    case KIND_STRINGS:
        read_strings(message, attribute);
        return true;
    case KIND_TENSOR:
        return read_tensor(scope, message, attribute);
    default:
        ge_graph_note_missing(scope->graph, onnx_join(scope->graph, op, " with attribute ", name));
        return false;
    }
}

static bool names_missing_type(ge_graph *graph, const onnx_node *node,
                               const ge_attribute *attribute) {
    static const char names[][16] = {"to", "dtype", "output_dtype", "output_datatype"};
    if (attribute->kind != GE_ATTRIBUTE_INT || attribute->integer == 0 || strchr(node->op, '.')) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(attribute->name, names[i]) == 0) {
            return onnx_type(graph, attribute->integer) == GE_TYPE_UNKNOWN;
        }
    }
    return false;
}

bool onnx_read_attributes(onnx_scope *scope, const onnx_node *node, ge_node_spec *spec) {
    size_t count = (size_t)onnx_count(node->message, NODE_ATTRIBUTE);
    ge_attribute *attributes = ge_graph_allocate(scope->graph, count + 1, sizeof *attributes);
    bool is_complete = true;
    spec->attributes = attributes;
    FOR_EACH(stated, node->message, NODE_ATTRIBUTE) {
        onnx_bytes message = onnx_resolve_attribute(scope, stated);
        ge_attribute attribute = {.name = onnx_string(stated, ATTRIBUTE_NAME)};
        /* consumed_inputs, of the first opsets, is only a hint about memory. */
        if (message.at && strcmp(attribute.name, "consumed_inputs") != 0) {
            is_complete &= read_attribute(scope, node->op, message, &attribute) &&
                           !names_missing_type(scope->graph, node, &attribute);
            attributes[spec->attribute_count++] = attribute;
        }
    }
    return is_complete;
}

static ge_value *constant_of_attribute(onnx_scope *scope, const char *name, onnx_bytes message) {
    int64_t kind = kind_of(message);
    if (kind == KIND_TENSOR) {
        return onnx_constant(scope, name, onnx_child(message, ATTRIBUTE_TENSOR));
    }
    if (kind == KIND_SPARSE_TENSOR) {
        return onnx_sparse_constant(scope, name, onnx_child(message, ATTRIBUTE_SPARSE_TENSOR));
    }
    ge_attribute attribute = {.name = "value"};
    if (kind == KIND_STRING || kind == KIND_STRINGS) {
        ge_graph_note_missing(scope->graph, "string tensors");
    } else if (read_attribute(scope, "Constant", message, &attribute)) {
        float real = (float)attribute.real;
        ge_tensor tensor = {.data = kind == KIND_FLOAT ? (void *)&real : &attribute.integer,
                            .type = kind == KIND_INT || kind == KIND_INTS ? GE_INT64 : GE_FLOAT32};
        if (kind == KIND_FLOATS || kind == KIND_INTS) {
            tensor = (ge_tensor){(void *)attribute.pointer, tensor.type, 1, {attribute.count}};
        }
        return ge_graph_add_constant(scope->graph, name, &tensor, false);
    }
    return ge_graph_add_value(scope->graph, name);
}

ge_value *onnx_constant_node(onnx_scope *scope, const char *name, onnx_bytes node) {
    FOR_EACH(stated, node, NODE_ATTRIBUTE) {
        onnx_bytes message = onnx_resolve_attribute(scope, stated);
        if (message.at) {
            return constant_of_attribute(scope, name, message);
        }
    }
    ge_graph_fail(scope->graph, GE_INVALID, "the Constant '%s' has no value", name);
    return NULL;
}
