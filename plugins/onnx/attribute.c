/* Reads the attributes of ONNX nodes, and the value of a Constant node. */
#include "import.h"

/* AttributeProto.AttributeType. The field that holds the value is the next number up. */
enum { KIND_FLOAT = 1, KIND_INT, KIND_STRING, KIND_TENSOR, KIND_GRAPH };
enum { KIND_FLOATS = 6, KIND_INTS, KIND_STRINGS, KIND_SPARSE_TENSOR = 11, KIND_TYPE = 13 };

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool is_among(const char *word, const char *const *words) {
    while (*words && strcmp(word, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

onnx_attribute onnx_resolve_attribute(onnx_scope *scope, proto_bytes attribute) {
    const char *reference = proto_string(attribute, ATTRIBUTE_REFERENCE);
    if (!*reference || !scope->context->is_call) {
        return (onnx_attribute){attribute, scope};
    }
    const onnx_attribute *passed = ge_map_get(&scope->context->attributes, reference);
    return passed ? *passed : (onnx_attribute){{.graph = scope->graph}, scope};
}

onnx_attribute onnx_find_attribute(onnx_scope *scope, proto_bytes node, const char *name) {
    FOR_EACH(attribute, node, NODE_ATTRIBUTE) {
        if (strcmp(proto_string(attribute, ATTRIBUTE_NAME), name) == 0) {
            return onnx_resolve_attribute(scope, attribute);
        }
    }
    return (onnx_attribute){{.graph = scope->graph}, scope};
}

/* IR version 1 has no type field; there the field that is present tells. */
static int64_t kind_of(proto_bytes message) {
    int64_t kind = proto_int(message, ATTRIBUTE_TYPE, 0);
    for (uint32_t field = ATTRIBUTE_FLOAT; kind == 0 && field <= ATTRIBUTE_STRINGS; field++) {
        kind = proto_has(message, field) ? field - 1 : 0;
    }
    return kind;
}

static void read_numbers(proto_bytes message, bool is_float, ge_attribute *attribute) {
    uint32_t field = is_float ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS;
    proto_wire_type wire_type = is_float ? PROTO_FIXED32 : PROTO_VARINT;
    size_t size = is_float ? sizeof(float) : sizeof(int64_t);
    size_t count = proto_repeated(message, field, wire_type, NULL, size, 0);
    if (count > INT32_MAX) {
        ge_graph_fail(message.graph, GE_LIMIT, "the attribute '%s' is too long", attribute->name);
        return;
    }
    void *items = ge_graph_allocate(message.graph, count + 1, size);
    proto_repeated(message, field, wire_type, items, size, items ? count : 0);
    *attribute = GE_POINTER_ATTRIBUTE(
        attribute->name, is_float ? GE_ATTRIBUTE_FLOATS : GE_ATTRIBUTE_INTS, (int32_t)count, items);
}

static void read_strings(proto_bytes message, ge_attribute *attribute) {
    size_t count = (size_t)proto_count(message, ATTRIBUTE_STRINGS);
    const char **items = ge_graph_allocate(message.graph, count + 1, sizeof *items);
    *attribute = GE_POINTER_ATTRIBUTE(attribute->name, GE_ATTRIBUTE_STRINGS, 0, items);
    FOR_EACH(item, message, ATTRIBUTE_STRINGS) {
        items[attribute->count++] = proto_text(item);
    }
}

/* This and read_attribute return NULL, or else a text that names what gengine lacks. */
static const char *read_tensor(onnx_scope *scope, proto_bytes message, ge_attribute *attribute) {
    proto_bytes stored = proto_child(message, ATTRIBUTE_TENSOR);
    const char *missing = onnx_missing_type(scope->graph, proto_int(stored, TENSOR_TYPE, 0));
    ge_tensor *tensor = ge_graph_allocate(scope->graph, 1, sizeof *tensor);
    bool in_file;
    *attribute = GE_TENSOR(attribute->name, tensor);
    if (tensor && !missing) {
        onnx_read_tensor(scope->model, stored, tensor, &in_file);
    }
    return missing;
}

static bool names_type(const char *op, const char *name) {
    return !strchr(op, '.') &&
           is_among(name, WORDS("to", "dtype", "output_dtype", "output_datatype"));
}

static const char *read_attribute(onnx_scope *scope, const char *op, proto_bytes message,
                                  ge_attribute *attribute) {
    const char *name = attribute->name;
    const char *missing = NULL;
    int64_t kind = kind_of(message);
    switch (kind) {
    case KIND_FLOAT:
        *attribute = GE_FLOAT(name, proto_float(message, ATTRIBUTE_FLOAT));
        return NULL;
    case KIND_INT:
        *attribute = GE_INT(name, proto_int(message, ATTRIBUTE_INT, 0));
        return names_type(op, name) ? onnx_missing_type(scope->graph, attribute->integer) : NULL;
    case KIND_STRING:
        *attribute = GE_TEXT(name, proto_string(message, ATTRIBUTE_STRING));
        return NULL;
    case KIND_FLOATS:
    case KIND_INTS:
        read_numbers(message, kind == KIND_FLOATS, attribute);
        return NULL;
    case KIND_STRINGS:
        read_strings(message, attribute);
        return NULL;
    case KIND_TENSOR:
        return read_tensor(scope, message, attribute);
    case KIND_TYPE:
        *attribute = GE_INT(name, onnx_type(proto_child(message, ATTRIBUTE_TYPE_PROTO), &missing));
        return missing;
    default:
        return ge_graph_format(scope->graph, "%s with attribute %s", op, name);
    }
}

/* Names that start with two underscores are reserved for tools' own notes, consumed_inputs is a
 * hint about memory, and ONNX lets LayerNormalization have any attribute. */
static bool is_ignored(const char *op, const char *name) {
    return strncmp(name, "__", 2) == 0 || strcmp(name, "consumed_inputs") == 0 ||
           (strcmp(op, "LayerNormalization") == 0 &&
            !is_among(name, WORDS("axis", "epsilon", "stash_type")));
}

/* Whether the attribute is empty, and one for which ONNX Runtime then takes the default. */
static bool is_left_empty(const char *op, const ge_attribute *attribute) {
    if (attribute->kind == GE_ATTRIBUTE_STRINGS && attribute->count == 0) {
        return is_among(op, WORDS("RNN", "GRU", "LSTM"));
    }
    return attribute->kind == GE_ATTRIBUTE_STRING && !*(const char *)attribute->pointer &&
           (strcmp(attribute->name, "auto_pad") == 0 ||
            is_among(op, WORDS("ScatterElements", "ScatterND")));
}

const char *onnx_read_attributes(onnx_scope *scope, const onnx_node *node, ge_node_spec *spec) {
    size_t count = (size_t)proto_count(node->message, NODE_ATTRIBUTE);
    ge_attribute *attributes = ge_graph_allocate(scope->graph, count + 1, sizeof *attributes);
    spec->attributes = attributes;
    FOR_EACH(stated, node->message, NODE_ATTRIBUTE) {
        proto_bytes message = onnx_resolve_attribute(scope, stated).message;
        ge_attribute attribute = {.name = proto_string(stated, ATTRIBUTE_NAME)};
        if (!message.at || is_ignored(node->op, attribute.name)) {
            continue;
        }
        const char *missing = read_attribute(scope, node->op, message, &attribute);
        if (missing) {
            return missing;
        }
        if (!is_left_empty(node->op, &attribute)) {
            attributes[spec->attribute_count++] = attribute;
        }
    }
    return NULL;
}

static ge_value *string_constant(ge_graph *graph, const char *name, proto_bytes message,
                                 bool is_list) {
    int32_t count = is_list ? proto_count(message, ATTRIBUTE_STRINGS) : 1;
    ge_string *strings = ge_graph_allocate(graph, (size_t)count + 1, sizeof *strings);
    ge_string *next = strings;
    FOR_EACH(item, message, is_list ? ATTRIBUTE_STRINGS : ATTRIBUTE_STRING) {
        if (next) { /* of a field that is no list, the last occurrence counts */
            *next = (ge_string){(const char *)item.at, item.size};
            next += is_list;
        }
    }
    return ge_graph_add_constant(graph, name, &(ge_tensor){strings, GE_STRING, is_list, {count}},
                                 false);
}

static ge_value *constant_of_attribute(onnx_scope *scope, const char *name, proto_bytes message) {
    int64_t kind = kind_of(message);
    if (kind == KIND_TENSOR) {
        return onnx_constant(scope, name, proto_child(message, ATTRIBUTE_TENSOR));
    }
    if (kind == KIND_SPARSE_TENSOR) {
        return onnx_sparse_constant(scope, name, proto_child(message, ATTRIBUTE_SPARSE_TENSOR));
    }
    if (kind == KIND_STRING || kind == KIND_STRINGS) {
        return string_constant(scope->graph, name, message, kind == KIND_STRINGS);
    }
    ge_attribute attribute = {.name = "value"};
    const char *missing = read_attribute(scope, "Constant", message, &attribute);
    if (missing) {
        return onnx_placeholder(scope->graph, missing);
    }
    float real = (float)attribute.real;
    ge_tensor tensor = {.data = kind == KIND_FLOAT ? (void *)&real : &attribute.integer,
                        .type = kind == KIND_INT || kind == KIND_INTS ? GE_INT64 : GE_FLOAT32};
    if (kind == KIND_FLOATS || kind == KIND_INTS) {
        tensor = (ge_tensor){(void *)attribute.pointer, tensor.type, 1, {attribute.count}};
    }
    return ge_graph_add_constant(scope->graph, name, &tensor, false);
}

ge_value *onnx_constant_node(onnx_scope *scope, const char *name, proto_bytes node) {
    FOR_EACH(stated, node, NODE_ATTRIBUTE) {
        proto_bytes message = onnx_resolve_attribute(scope, stated).message;
        if (message.at && !is_ignored("Constant", proto_string(stated, ATTRIBUTE_NAME))) {
            return constant_of_attribute(scope, name, message);
        }
    }
    ge_graph_fail(scope->graph, GE_INVALID, "the Constant '%s' has no value", name);
    return NULL;
}
