/* Reads one node of a graph file: its op, its operands, and its attributes by the op's schema. */
#include "reader.h"

static const char *const reserved_keys[] = {"op", "in", "out", "name"};

ge_status ge_read_opset(ge_module *module, const ge_tree *item, int32_t *opset) {
    GE_TRY(ge_tree_number(module, item, "an opset", GE_INT32, opset));
    return *opset >= 1 && *opset <= GE_MAX_OPSET
               ? GE_OK
               : ge_tree_mismatch(module, item, "an opset", "an ONNX version such as 21");
}

/* "Name", or "Name@11" for the op as another opset defines it. */
static ge_status read_op(ge_graph_reader *reader, const ge_tree *item, ge_node_spec *spec,
                         const ge_schema **schema) {
    ge_module *module = reader->module;
    GE_TRY(ge_tree_text(module, item, "'op'", &spec->op));
    const char *at = strrchr(spec->op, '@');
    if (at) {
        ge_tree version = *item;
        version.text = at + 1;
        GE_TRY(ge_read_opset(module, &version, &spec->opset));
        spec->op = ge_arena_format(&reader->node_arena, "%.*s", (int)(at - spec->op), spec->op);
        if (!spec->op) {
            return ge_module_fail_memory(module);
        }
    }
    ge_error error;
    ge_status status =
        ge_registry_resolve_op(module->registry, spec->op, spec->opset, schema, &error);
    ge_tree_locate(module, item);
    return status == GE_OK ? GE_OK : ge_module_fail(module, status, "%s", error.message);
}

static ge_status read_operands(ge_graph_reader *reader, const ge_tree *list, bool are_outputs,
                               ge_value *const **operands, int32_t *count) {
    const ge_tree *names = ge_tree_items(list, count);
    ge_value **values = ge_arena_allocate(&reader->node_arena, (size_t)*count, sizeof *values);
    if (!values) {
        return ge_module_fail_memory(reader->module);
    }
    *operands = values;
    for (int32_t i = 0; i < *count; i++) {
        const ge_tree *name = &names[i];
        if (name->kind == GE_TREE_NULL || (name->kind == GE_TREE_TEXT && !name->text[0])) {
            continue;
        }
        GE_TRY(ge_read_value(reader, name, &values[i]));
        if (are_outputs && values[i]->constant) {
            return GE_TREE_FAIL(reader->module, name,
                                "'%s' has two producers: it is also a constant; rename one",
                                name->text);
        }
    }
    return GE_OK;
}

static ge_status read_list(ge_graph_reader *reader, const ge_tree *list, ge_attribute *attribute) {
    ge_module *module = reader->module;
    const ge_tree *items = ge_tree_items(list, &attribute->count);
    bool is_text = attribute->kind == GE_ATTRIBUTE_STRINGS;
    ge_type type = attribute->kind == GE_ATTRIBUTE_INTS ? GE_INT64 : GE_FLOAT32;
    size_t size = is_text ? sizeof(const char *) : ge_type_size(type);
    char *elements = ge_arena_allocate(&reader->node_arena, (size_t)attribute->count, size);
    if (!elements) {
        return ge_module_fail_memory(module);
    }
    attribute->pointer = elements;
    for (int32_t i = 0; i < attribute->count; i++) {
        void *element = elements + i * size;
        GE_TRY(is_text ? ge_tree_text(module, &items[i], attribute->name, element)
                       : ge_tree_number(module, &items[i], attribute->name, type, element));
    }
    return GE_OK;
}

static ge_status read_tensor(ge_graph_reader *reader, const ge_tree *item,
                             ge_attribute *attribute) {
    ge_constant *constant = ge_read_tensor(reader->scope, item, NULL);
    if (!constant) {
        return reader->module->error.status;
    }
    ge_tensor *copy = ge_arena_copy(&reader->node_arena, &constant->tensor, 1, sizeof *copy);
    if (copy) {
        copy->data = ge_arena_copy(&reader->node_arena, copy->data, ge_tensor_bytes(copy), 1);
    }
    ge_constant_release(reader->module, constant);
    attribute->pointer = copy;
    return copy && copy->data ? GE_OK : ge_module_fail_memory(reader->module);
}

static ge_status read_graph_name(ge_graph_reader *reader, const ge_tree *item,
                                 ge_attribute *attribute) {
    const char *name = NULL;
    GE_TRY(ge_tree_text(reader->module, item, "a subgraph's name", &name));
    attribute->pointer = ge_map_get(&reader->scope->subgraphs, name);
    if (attribute->pointer) {
        return GE_OK;
    }
    ge_status status = GE_TREE_FAIL(reader->module, item, "unknown subgraph '%s'", name);
    ge_suggestion suggestion = {.word = name};
    ge_suggest_keys(&suggestion, &reader->scope->subgraphs);
    ge_error_suggest(&reader->module->error, &suggestion);
    return status;
}

static ge_status read_attribute(ge_graph_reader *reader, const ge_tree *item,
                                const ge_attribute_schema *parameter, ge_attribute *attribute) {
    ge_module *module = reader->module;
    const char *name = parameter->default_value.name;
    *attribute = (ge_attribute){.name = name, .kind = parameter->default_value.kind};
    ge_type type = GE_TYPE_UNKNOWN;
    float real = 0; /* as in ONNX, so that a model gives the same numbers in both forms */
    const char *text = NULL;
    switch (attribute->kind) {
    case GE_ATTRIBUTE_INT:
        /* A type's number is for the op to judge, and some take 0 for none. */
        if (!parameter->is_type ||
            (item->kind == GE_TREE_TEXT && ge_number_type(item->text) == GE_INT64)) {
            return ge_tree_number(module, item, name, GE_INT64, &attribute->integer);
        }
        GE_TRY(ge_tree_type(module, item, &type));
        attribute->integer = type;
        return GE_OK;
    case GE_ATTRIBUTE_FLOAT:
        GE_TRY(ge_tree_number(module, item, name, GE_FLOAT32, &real));
        attribute->real = real;
        return GE_OK;
    case GE_ATTRIBUTE_STRING:
        GE_TRY(ge_tree_text(module, item, name, &text));
        attribute->pointer = text;
        return GE_OK;
    case GE_ATTRIBUTE_TENSOR:
        return read_tensor(reader, item, attribute);
    case GE_ATTRIBUTE_GRAPH:
        return read_graph_name(reader, item, attribute);
    default:
        return read_list(reader, item, attribute);
    }
}

static ge_status fail_attribute(ge_module *module, const ge_tree *key, const ge_schema *schema) {
    ge_status status =
        GE_TREE_FAIL(module, key, "unknown attribute '%.80s' of %s", key->text, schema->op.name);
    ge_suggestion suggestion = {.word = key->text};
    for (int32_t i = 0; i < schema->attributes.count; i++) {
        ge_suggest(&suggestion, schema->attributes.items[i].default_value.name);
    }
    for (size_t i = 0; i < GE_COUNT_OF(reserved_keys); i++) {
        ge_suggest(&suggestion, reserved_keys[i]);
    }
    /* {in: a, b} reads as a key b without a value. */
    if (key[1].kind == GE_TREE_NULL) {
        ge_error_append(&module->error, "; if it belongs to a list, put that in [brackets]");
        return status;
    }
    ge_error_suggest(&module->error, &suggestion);
    for (int32_t i = 0; !suggestion.best && i < schema->attributes.count; i++) {
        ge_error_append(&module->error, "%s%s", i ? ", " : "; it has ",
                        schema->attributes.items[i].default_value.name);
    }
    return status;
}

bool ge_is_reserved_key(const char *key) {
    for (size_t i = 0; i < GE_COUNT_OF(reserved_keys); i++) {
        if (strcmp(key, reserved_keys[i]) == 0) {
            return true;
        }
    }
    return false;
}

static ge_status read_attributes(ge_graph_reader *reader, const ge_tree *node,
                                 const ge_schema *schema, ge_node_spec *spec) {
    ge_attribute *attributes =
        ge_arena_allocate(&reader->node_arena, (size_t)node->count, sizeof *attributes);
    if (!attributes) {
        return ge_module_fail_memory(reader->module);
    }
    spec->attributes = attributes;
    for (int32_t i = 0; i < node->count; i++) {
        const ge_tree *key = ge_tree_key(node, i);
        if (ge_is_reserved_key(key->text)) {
            continue;
        }
        const ge_attribute_schema *parameter = ge_schema_attribute(schema, key->text);
        if (!parameter) {
            return fail_attribute(reader->module, key, schema);
        }
        GE_TRY(read_attribute(reader, ge_tree_value(node, i), parameter,
                              &attributes[spec->attribute_count++]));
    }
    return GE_OK;
}

ge_status ge_read_node(ge_graph_reader *reader, const ge_tree *node) {
    ge_module *module = reader->module;
    if (node->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(module, node, "a node", "like {op: Relu, in: x, out: y}");
    }
    const ge_tree *op = ge_tree_find(node, "op");
    const ge_tree *name = ge_tree_find(node, "name");
    if (!op) {
        return GE_TREE_FAIL(module, node, "the node has no 'op'");
    }
    ge_arena_reset(&reader->node_arena);
    ge_node_spec spec = {.size = sizeof spec, .opset = reader->opset};
    const ge_schema *schema = NULL;
    GE_TRY(read_op(reader, op, &spec, &schema));
    if (name) {
        GE_TRY(ge_tree_text(module, name, "'name'", &spec.name));
    }
    GE_TRY(read_attributes(reader, node, schema, &spec));
    GE_TRY(read_operands(reader, ge_tree_find(node, "in"), false, &spec.inputs, &spec.input_count));
    GE_TRY(
        read_operands(reader, ge_tree_find(node, "out"), true, &spec.outputs, &spec.output_count));
    ge_tree_locate(module, node);
    ge_ir_add_node(reader->graph, &spec);
    return module->error.status;
}
