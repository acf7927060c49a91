/* Finds the value that an operand stands for: one of its graph or of a graph around that, a
 * constant of the file, or a literal. */
#include "reader.h"

static void list_results(ge_graph_reader *reader) {
    const ge_tree *nodes = reader->unlisted_nodes;
    reader->unlisted_nodes = NULL;
    for (int32_t i = 0; nodes && i < nodes->count; i++) {
        int32_t count = 0;
        const ge_tree *names = ge_tree_items(ge_tree_find(&nodes->items[i], "out"), &count);
        for (int32_t k = 0; k < count; k++) {
            if (names[k].kind == GE_TREE_TEXT &&
                !ge_map_put(&reader->results, reader->scope->arena, names[k].text, reader)) {
                ge_module_fail_memory(reader->module);
            }
        }
    }
}

static bool defines(ge_graph_reader *reader, const char *name) {
    const ge_value *value = ge_map_get(&reader->values, name);
    if (value && (value->is_input || value->producer)) {
        return true;
    }
    list_results(reader);
    return ge_map_get(&reader->results, name) != NULL;
}

static bool is_visible(ge_graph_reader *reader, const char *name) {
    while (reader && !defines(reader, name)) {
        reader = reader->outer;
    }
    return reader != NULL;
}

bool ge_is_in_scope(ge_graph_reader *reader, const char *name) {
    return ge_scope_has_constant(reader->scope, name) || is_visible(reader, name) ||
           ge_prefixed_weight(reader, name);
}

static ge_value *capture(ge_graph_reader *reader, const ge_tree *name) {
    ge_value *outside = NULL;
    if (ge_read_value(reader->outer, name, &outside) != GE_OK ||
        !GE_PUSH(&reader->outer->node_arena, &reader->captures, outside)) {
        return NULL;
    }
    ge_port port = {.size = sizeof port, .name = name->text, .tensor.rank = GE_UNKNOWN};
    return ge_ir_add_input(reader->graph, &port, NULL);
}

ge_status ge_read_value(ge_graph_reader *reader, const ge_tree *name, ge_value **value) {
    ge_scope *scope = reader->scope;
    ge_module *module = reader->module;
    const char *text = NULL;
    GE_TRY(ge_tree_text(module, name, "a value's name", &text));
    ge_tree_locate(module, name);
    *value = ge_map_get(&reader->values, text);
    if (*value) {
        return GE_OK;
    }
    if (reader->outer && !defines(reader, text) && is_visible(reader->outer, text)) {
        *value = capture(reader, name);
    } else {
        const char *whole = ge_prefixed_weight(reader, text);
        whole = whole && !defines(reader, text) ? whole : text;
        ge_constant *constant = ge_scope_constant(scope, whole);
        *value = constant ? ge_ir_add_constant(reader->graph, whole, constant)
                          : ge_ir_add_value(reader->graph, text);
    }
    return *value && ge_map_put(&reader->values, scope->arena, text, *value)
               ? GE_OK
               : ge_module_fail_memory(module);
}

ge_status ge_read_literal(ge_graph_reader *reader, const ge_tree *item, ge_value **value) {
    ge_module *module = reader->module;
    if (item->kind == GE_TREE_MAPPING && item->count == 1 && ge_tree_find(item, "value")) {
        item = ge_tree_value(item, 0);
    }
    ge_constant *constant = item->kind == GE_TREE_MAPPING
                                ? ge_read_tensor(reader->scope, item, NULL)
                                : ge_literal_read_untyped(module, item);
    *value = ge_ir_add_constant(reader->graph, NULL, constant);
    ge_constant_release(module, constant);
    return module->error.status;
}

ge_status ge_read_operand(ge_graph_reader *reader, const ge_tree *item, ge_value **value) {
    bool is_name = item->kind == GE_TREE_TEXT ? ge_number_type(item->text) == GE_TYPE_UNKNOWN ||
                                                    ge_is_in_scope(reader, item->text)
                                              : item->kind == GE_TREE_NULL;
    return is_name ? ge_read_value(reader, item, value) : ge_read_literal(reader, item, value);
}

/* The verifier would find it too, but knows neither the unused constants nor the weights. */
static ge_status fail_undefined(const ge_graph_reader *reader, const ge_value *value) {
    ge_module *module = reader->module;
    const ge_scope *scope = reader->scope;
    module->location = value->location;
    ge_status status =
        ge_module_fail(module, GE_INVALID,
                       "undefined value '%s': no input, constant or node's output of this graph "
                       "has that name",
                       value->name);
    if (reader->prefix) {
        ge_error_append(&module->error, ", and no weight is called '%s%s'", reader->prefix,
                        value->name);
    }
    ge_suggestion suggestion = {.word = value->name};
    for (int32_t i = 0; i < reader->graph->values.count; i++) {
        const ge_value *other = reader->graph->values.items[i];
        if (ge_value_is_defined(other) && !ge_constant_is_literal(other->constant)) {
            ge_suggest(&suggestion, other->name);
        }
    }
    for (const ge_graph_reader *outer = reader->outer; outer; outer = outer->outer) {
        ge_suggest_keys(&suggestion, &outer->values);
        ge_suggest_keys(&suggestion, &outer->results);
    }
    ge_suggest_keys(&suggestion, &scope->constants);
    ge_suggest_keys(&suggestion, &scope->weights.entries);
    if (ge_map_get(&scope->subgraphs, value->name)) {
        ge_error_append(&module->error, "; to use the subgraph, write 'graph: %s'", value->name);
    } else {
        ge_error_suggest(&module->error, &suggestion);
    }
    return status;
}

ge_status ge_check_values_defined(const ge_graph_reader *reader) {
    for (int32_t i = 0; i < reader->graph->values.count; i++) {
        if (!ge_value_is_defined(reader->graph->values.items[i])) {
            return fail_undefined(reader, reader->graph->values.items[i]);
        }
    }
    return GE_OK;
}
