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

static bool is_left_out(const ge_tree *item) {
    return item->kind == GE_TREE_NULL || (item->kind == GE_TREE_TEXT && !item->text[0]);
}

ge_status ge_set_node_input(ge_node_reader *node, int32_t slot, ge_value *value) {
    while (node->inputs.count <= slot) {
        if (!GE_PUSH(&node->graph->node_arena, &node->inputs, NULL)) {
            return ge_module_fail_memory(node->graph->module);
        }
    }
    node->inputs.items[slot] = value;
    return GE_OK;
}

/* `key` is `in`, or the name of the operand at `first`. */
static ge_status read_inputs(ge_node_reader *node, const ge_tree *key, int32_t first,
                             const ge_tree *items, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (first + i < node->inputs.count && node->inputs.items[first + i]) {
            return GE_TREE_FAIL(node->graph->module, key,
                                "'%s' is given twice: it is also operand %d of 'in'", key->text,
                                first + i + 1);
        }
        ge_value *value = NULL;
        GE_TRY(is_left_out(&items[i]) ? GE_OK : ge_read_operand(node->graph, &items[i], &value));
        GE_TRY(ge_set_node_input(node, first + i, value));
    }
    return GE_OK;
}

static ge_status read_outputs(ge_graph_reader *reader, const ge_tree *list, ge_node_spec *spec) {
    const ge_tree *names = ge_tree_items(list, &spec->output_count);
    ge_value **values = ge_arena_allocate(&reader->node_arena, spec->output_count, sizeof *values);
    if (!values) {
        return ge_module_fail_memory(reader->module);
    }
    spec->outputs = values;
    for (int32_t i = 0; i < spec->output_count; i++) {
        GE_TRY(is_left_out(&names[i]) ? GE_OK : ge_read_value(reader, &names[i], &values[i]));
        if (values[i] && values[i]->constant) {
            return GE_TREE_FAIL(reader->module, &names[i],
                                "'%s' has two producers: it is also a constant; rename one",
                                names[i].text);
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

/* A path, or the bytes as a tensor, which is how a converted graph has them. The node copies them.
 */
static ge_status read_file(ge_graph_reader *reader, const ge_tree *item, ge_attribute *attribute) {
    ge_module *module = reader->module;
    if (item->kind == GE_TREE_MAPPING) {
        return read_tensor(reader, item, attribute);
    }
    ge_mapping file = {0};
    GE_TRY(ge_read_named_file(module, item, attribute->name, &file));
    ge_tensor bytes = {(void *)file.bytes, GE_UINT8, 1, {(int64_t)file.size}};
    attribute->pointer = ge_arena_copy(&reader->node_arena, &bytes, 1, sizeof bytes);
    return attribute->pointer ? GE_OK : ge_module_fail_memory(module);
}

static ge_status check_prefix(const ge_node_reader *node, const ge_tree *body) {
    return node->prefix && ge_tree_find(body, "import")
               ? ge_module_fail(node->graph->module, GE_INVALID,
                                "an import has its own weights, so its Call takes no 'weights'")
               : GE_OK;
}

static ge_status find_subgraph(const ge_node_reader *node, const ge_tree *item, ge_graph **graph) {
    ge_graph_reader *reader = node->graph;
    const char *name = NULL;
    GE_TRY(ge_tree_text(reader->module, item, "a subgraph's name", &name));
    ge_subgraph *subgraph = ge_map_get(&reader->scope->subgraphs, name);
    if (subgraph) {
        GE_TRY(check_prefix(node, subgraph->key + 1));
        return ge_find_instance(reader->scope, subgraph, node->prefix, graph);
    }
    ge_status status = GE_TREE_FAIL(reader->module, item, "unknown subgraph '%s'", name);
    ge_suggestion suggestion = {.word = name};
    ge_suggest_keys(&suggestion, &reader->scope->subgraphs);
    ge_error_suggest(&reader->module->error, &suggestion);
    return status;
}

static ge_status read_graph(ge_node_reader *node, const ge_tree *key, ge_attribute *attribute) {
    ge_graph_reader *reader = node->graph;
    const ge_tree *item = key + 1;
    ge_body body = {.key = key};
    const char *name = ge_arena_format(&reader->node_arena, "%.200s.%s", node->label, key->text);
    if (!name) {
        return ge_module_fail_memory(reader->module);
    }
    GE_TRY(check_prefix(node, item));
    const char *prefix = node->prefix ? node->prefix : reader->prefix;
    GE_TRY(item->kind == GE_TREE_MAPPING ? ge_read_body(reader, name, prefix, item, &body)
                                         : find_subgraph(node, item, &body.graph));
    attribute->pointer = body.graph;
    return GE_PUSH(&reader->node_arena, &node->bodies, body)
               ? GE_OK
               : ge_module_fail_memory(reader->module);
}

static ge_status read_attribute(ge_node_reader *node, const ge_tree *key,
                                const ge_attribute_schema *parameter, ge_attribute *attribute) {
    ge_graph_reader *reader = node->graph;
    ge_module *module = reader->module;
    const ge_tree *item = key + 1;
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
        return (parameter->is_file ? read_file : read_tensor)(reader, item, attribute);
    case GE_ATTRIBUTE_GRAPH:
        return read_graph(node, key, attribute);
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
    for (int32_t i = 0; i < schema->inputs.count; i++) {
        ge_suggest(&suggestion, schema->inputs.items[i].name);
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

/* An attribute, or else an operand by its name. */
static ge_status read_key(ge_node_reader *node, const ge_tree *key) {
    const ge_schema *schema = node->schema;
    const ge_attribute_schema *parameter = ge_schema_attribute(schema, key->text);
    if (parameter) {
        ge_attribute attribute;
        GE_TRY(read_attribute(node, key, parameter, &attribute));
        return GE_PUSH(&node->graph->node_arena, &node->attributes, attribute)
                   ? GE_OK
                   : ge_module_fail_memory(node->graph->module);
    }
    for (int32_t i = 0; i < schema->inputs.count && key[1].kind != GE_TREE_NULL; i++) {
        if (strcmp(schema->inputs.items[i].name, key->text) == 0) {
            int32_t count = 1;
            const ge_tree *items =
                schema->inputs.items[i].variadic ? ge_tree_items(key + 1, &count) : key + 1;
            return read_inputs(node, key, i, items, count);
        }
    }
    return fail_attribute(node->graph->module, key, schema);
}

static ge_status read_keys(ge_node_reader *node, const ge_tree *item) {
    int32_t count = 0;
    const ge_tree *inputs = ge_tree_items(ge_tree_find(item, "in"), &count);
    GE_TRY(read_inputs(node, item, 0, inputs, count));
    for (int32_t i = 0; i < item->count; i++) {
        const ge_tree *key = ge_tree_key(item, i);
        bool is_read =
            ge_is_reserved_key(key->text) || (node->prefix && strcmp(key->text, "weights") == 0);
        GE_TRY(is_read ? GE_OK : read_key(node, key));
    }
    return read_outputs(node->graph, ge_tree_find(item, "out"), &node->spec);
}

/* NULL after a failure. */
static const ge_node *add_node(ge_node_reader *node, const ge_tree *item) {
    ge_tree_locate(node->graph->module, item);
    if (ge_bind_bodies(node) != GE_OK) {
        return NULL;
    }
    ge_node_spec *spec = &node->spec;
    spec->inputs = node->inputs.items;
    spec->input_count = node->inputs.count;
    spec->attributes = node->attributes.items;
    spec->attribute_count = node->attributes.count;
    return ge_ir_add_node(node->graph->graph, spec);
}

/* Names a layer's Call after its weights, or else by its number after the user's name. */
static ge_status name_layer(ge_node_reader *call, int32_t layer) {
    ge_arena *arena = &call->graph->node_arena;
    call->label = call->spec.name =
        call->spec.name
            ? ge_arena_format(arena, "%s.%d", call->spec.name, layer)
            : ge_arena_format(arena, "%.*s", (int)strlen(call->prefix) - 1, call->prefix);
    return call->label ? GE_OK : ge_module_fail_memory(call->graph->module);
}

/* One Call for each prefix. The results of each take the place of the first operands of the next.
 */
static ge_status read_calls(const ge_node_reader *model, const ge_tree *item,
                            const ge_tree *weights) {
    ge_module *module = model->graph->module;
    ge_prefixes prefixes = {0};
    GE_TRY(ge_read_prefixes(model->graph, weights, &prefixes));
    const ge_node *before = NULL;
    for (int32_t layer = 0; layer < ge_max(prefixes.layers, 1); layer++) {
        ge_node_reader call = *model;
        ge_tree_locate(module, weights);
        GE_TRY(ge_prefix_at(call.graph->scope, &prefixes, layer, &call.prefix));
        GE_TRY(prefixes.layers ? name_layer(&call, layer) : GE_OK);
        GE_TRY(read_keys(&call, item));
        if (call.bodies.count == 0 ||
            (prefixes.layers && call.spec.output_count > call.inputs.count)) {
            return GE_TREE_FAIL(module, item,
                                "a Call with 'weights' needs a 'graph', and with a '*' an operand "
                                "for each result to take the place of");
        }
        for (int32_t i = 0; before && i < before->output_count; i++) {
            GE_TRY(ge_set_node_input(&call, i, before->outputs[i]));
        }
        call.spec.outputs = layer + 1 < prefixes.layers ? NULL : call.spec.outputs;
        before = add_node(&call, item);
        GE_TRY(module->error.status);
    }
    return GE_OK;
}

static ge_status read_op_node(ge_node_reader *node, const ge_tree *item, const ge_tree *op) {
    GE_TRY(read_op(node->graph, op, &node->spec, &node->schema));
    node->label = node->label ? node->label : node->spec.op;
    const ge_tree *weights = ge_tree_find(item, "weights");
    if (weights && node->schema->builtin == GE_BUILTIN_CALL) {
        return read_calls(node, item, weights);
    }
    GE_TRY(read_keys(node, item));
    add_node(node, item);
    return node->graph->module->error.status;
}

static ge_status read_expression_node(ge_node_reader *node, const ge_tree *item,
                                      const ge_tree *text) {
    static const char *const keys[] = {"expr", "out", "name", NULL};
    ge_module *module = node->graph->module;
    for (const ge_tree *key = text + 1; key < ge_tree_key(item, item->count); key += 2) {
        if (key[1].kind == GE_TREE_NULL && strcmp(key->text, "name") != 0 &&
            strcmp(key->text, "out") != 0) {
            return GE_TREE_FAIL(module, key,
                                "YAML ends the expression at a comma; put it in \"quotes\"");
        }
    }
    if (text->kind == GE_TREE_TEXT && text->text_column == GE_TREE_LOST_BANG) {
        return GE_TREE_FAIL(
            module, text,
            "YAML takes the '!' for a tag; put it inside the expression's \"quotes\"");
    }
    GE_TRY(ge_tree_check_keys(module, item, "an expression's node", keys));
    GE_TRY(read_outputs(node->graph, ge_tree_find(item, "out"), &node->spec));
    if (node->spec.output_count != 1 || !node->spec.outputs[0]) {
        return GE_TREE_FAIL(module, item, "an expression has one result; name it in 'out'");
    }
    return ge_read_expression(node->graph, text, node->label, node->spec.outputs[0]);
}

ge_status ge_read_node(ge_graph_reader *reader, const ge_tree *item) {
    ge_module *module = reader->module;
    if (item->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(module, item, "a node", "like {op: Relu, in: x, out: y}");
    }
    ge_arena_reset(&reader->node_arena);
    ge_node_reader node = {reader, .spec = {.size = sizeof node.spec, .opset = reader->opset}};
    const ge_tree *name = ge_tree_find(item, "name");
    if (name) {
        GE_TRY(ge_tree_text(module, name, "'name'", &node.spec.name));
    }
    int32_t count = 0;
    const ge_tree *label = ge_tree_items(name ? name : ge_tree_find(item, "out"), &count);
    node.label = count > 0 && label->kind == GE_TREE_TEXT ? label->text : NULL;
    const ge_tree *op = ge_tree_find(item, "op");
    const ge_tree *text = op ? NULL : ge_tree_find(item, "expr");
    return op     ? read_op_node(&node, item, op)
           : text ? read_expression_node(&node, item, text)
                  : GE_TREE_FAIL(module, item, "the node has no 'op' and no 'expr'");
}
