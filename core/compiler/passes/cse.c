/* Common subexpression elimination: equal constants become one value, and equal nodes one node. */
#include "passes.h"

/* Larger constants count as equal only if they share their data, which is then never read. */
enum { LARGEST_COMPARED = 256 };

typedef struct table {
    void **slots;
    size_t mask;
} table;

/* Returns the earlier item that equals this one, or else keeps this one and returns it. */
static void *intern(const table *self, void *item, uint64_t hash,
                    bool (*equals)(const void *, const void *)) {
    while (self->slots[hash & self->mask] && !equals(self->slots[hash & self->mask], item)) {
        hash++;
    }
    void **slot = &self->slots[hash & self->mask];
    *slot = *slot ? *slot : item;
    return *slot;
}

static bool is_small(const ge_constant *constant) {
    return ge_tensor_bytes(&constant->tensor) <= LARGEST_COMPARED;
}

static uint64_t hash_constant(const ge_constant *constant) {
    const ge_tensor *tensor = &constant->tensor;
    if (!is_small(constant)) {
        return ge_hash(0, &constant, sizeof constant);
    }
    uint64_t hash = ge_hash(tensor->type, tensor->shape, (size_t)tensor->rank * sizeof(int64_t));
    return ge_hash(hash, tensor->data, ge_tensor_bytes(tensor));
}

static bool same_constants(const void *first, const void *second) {
    const ge_constant *a = ((const ge_value *)first)->constant;
    const ge_constant *b = ((const ge_value *)second)->constant;
    return a == b || (is_small(a) && ge_constant_equals(a, b));
}

static bool same_nodes(const void *first, const void *second) {
    const ge_node *a = first;
    const ge_node *b = second;
    bool same = a->schema == b->schema && a->opset == b->opset &&
                a->input_count == b->input_count && a->output_count == b->output_count &&
                memcmp(a->inputs, b->inputs, (size_t)a->input_count * sizeof *a->inputs) == 0;
    for (int32_t i = 0; same && i < a->output_count; i++) {
        same = !a->outputs[i] == !b->outputs[i];
    }
    return same && ge_node_same_attributes(a, b);
}

/* A plugin's own op may count its calls or keep time without saying so: the user gets each one. */
static bool is_candidate(const ge_node *node) {
    const ge_op *op = &node->schema->op;
    return !node->dispatch && !node->region && !(op->flags & GE_OP_IMPURE) &&
           ((op->flags & GE_OP_PRIVATE) || !strchr(op->name, '.'));
}

static void share_constants(ge_graph *graph, const table *seen) {
    for (int32_t i = 0; i < graph->values.count; i++) {
        ge_value *value = graph->values.items[i];
        if (value->constant) {
            ge_value *first = intern(seen, value, hash_constant(value->constant), same_constants);
            if (first != value) {
                ge_ir_replace_uses(value, first, INT32_MAX);
            }
        }
    }
}

static void share_nodes(ge_rewrite_driver *driver, const table *seen) {
    const ge_graph *graph = driver->graph;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        if (!is_candidate(node)) {
            continue;
        }
        uint64_t hash = ge_hash((uintptr_t)node->schema, node->inputs,
                                (size_t)node->input_count * sizeof *node->inputs);
        const ge_node *first = intern(seen, node, ge_node_hash_attributes(node, hash), same_nodes);
        for (int32_t j = 0; first != node && j < node->output_count; j++) {
            if (node->outputs[j]) {
                ge_ir_replace_uses(node->outputs[j], first->outputs[j], INT32_MAX);
                driver->has_changed = true;
            }
        }
    }
}

ge_status ge_run_cse(ge_rewrite_driver *driver) {
    ge_graph *graph = driver->graph;
    ge_module *module = graph->module;
    size_t size = 16;
    while (size < (size_t)graph->values.count + graph->nodes.count * (size_t)2) {
        size *= 2;
    }
    table seen = {ge_heap_zeroed(module->heap, size * 2, sizeof(void *)), size * 2 - 1};
    if (!seen.slots) {
        return ge_module_fail_memory(module);
    }
    share_constants(graph, &seen);
    memset(seen.slots, 0, size * 2 * sizeof(void *));
    share_nodes(driver, &seen);
    ge_heap_free(module->heap, seen.slots, size * 2 * sizeof(void *));
    ge_ir_remove_unused(graph);
    return module->error.status;
}
