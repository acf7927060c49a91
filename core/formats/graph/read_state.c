/* Reads a graph's `state` section: each state's first value, and the value that takes its place. */
#include "reader.h"

/* Those before FIRST_TENSOR_KEY are a state's own, and the rest a constant's. */
static const char *const keys[] = {"next",  "scale", "zero_point", "type",        "shape",
                                   "value", "file",  "weight",     "sample_rate", NULL};
enum { FIRST_TENSOR_KEY = 3 };

static ge_constant *read_first_value(ge_scope *scope, const ge_tree *item) {
    const ge_tree *value = ge_tree_find(item, "value");
    if (value && value->kind == GE_TREE_CONSTANT) {
        return ge_read_tensor(scope, value, NULL);
    }
    ge_tree pairs[GE_COUNT_OF(keys)][2];
    ge_tree tensor = *item;
    tensor.items = pairs[0];
    tensor.count = 0;
    for (const char *const *key = keys + FIRST_TENSOR_KEY; *key; key++) {
        const ge_tree *found = ge_tree_find(item, *key);
        if (found) {
            memcpy(pairs[tensor.count++], found - 1, sizeof pairs[0]);
        }
    }
    return ge_read_tensor(scope, &tensor, NULL);
}

static ge_status check_state(const ge_graph_reader *reader, const ge_tree *name,
                             const ge_tree *item) {
    ge_module *module = reader->module;
    if (item->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(module, item, "a state", "like {type: float32, value: 0, next: y}");
    }
    GE_TRY(ge_tree_check_keys(module, item, "a state", keys));
    bool is_input = ge_map_get(&reader->values, name->text) != NULL;
    if (is_input ||
        (reader->graph->index == 0 && ge_scope_has_constant(reader->scope, name->text))) {
        return GE_TREE_FAIL(module, name, "'%s' is both a state and %s; rename one", name->text,
                            is_input ? "an input" : "a constant");
    }
    if (!ge_tree_find(item, "next")) {
        return GE_TREE_FAIL(
            module, name, "the state '%s' needs a 'next': the value that it holds in the next run",
            name->text);
    }
    return GE_OK;
}

static ge_status read_state(ge_graph_reader *reader, const ge_tree *name, const ge_tree *item) {
    ge_module *module = reader->module;
    ge_port port = {0};
    GE_TRY(ge_tree_text(module, name, "a state's name", &port.name));
    GE_TRY(check_state(reader, name, item));
    GE_TRY(ge_read_quantization(module, item, &port));
    ge_constant *first = read_first_value(reader->scope, item);
    if (!first) {
        return module->error.status;
    }
    ge_tree_locate(module, name);
    ge_value *value = ge_ir_add_state(reader->graph, &port, first);
    ge_constant_release(module, first);
    return value && ge_map_put(&reader->values, reader->scope->arena, port.name, value)
               ? GE_OK
               : ge_module_fail_memory(module);
}

ge_status ge_read_states(ge_graph_reader *reader, const ge_tree *states) {
    if (states && states->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(reader->module, states, "'state'", "a mapping by name");
    }
    for (int32_t i = 0; states && i < states->count; i++) {
        GE_TRY(read_state(reader, ge_tree_key(states, i), ge_tree_value(states, i)));
    }
    return GE_OK;
}

ge_status ge_read_next_values(ge_graph_reader *reader, const ge_tree *states) {
    for (int32_t i = 0; states && i < states->count; i++) {
        ge_graph_port *next = &reader->graph->states.items[i].next;
        ge_value *value = NULL;
        GE_TRY(ge_read_value(reader, ge_tree_find(ge_tree_value(states, i), "next"), &value));
        next->location = reader->module->location;
        ge_ir_set_output(next, value);
    }
    return GE_OK;
}
