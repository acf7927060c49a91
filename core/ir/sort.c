/* Orders a graph's nodes, producers first, and finds cycles. */
#include "node.h"

typedef struct visit {
    ge_node *node;
    int32_t next_input;
} visit;

/* Each node on the stack reads the next one's output, and the last reads that of `first`. */
static ge_status fail_cycle(const visit *stack, int32_t depth, const ge_node *first) {
    ge_error path = {0};
    ge_error_append(&path, "'%s'", ge_node_label(first));
    for (int32_t i = depth - 1, listed = 0; i >= 0; i--, listed++) {
        if (listed <= 20 || stack[i].node == first) {
            ge_error_append(&path, " -> '%s'", listed == 20 ? "..." : ge_node_label(stack[i].node));
        }
        if (stack[i].node == first) {
            break;
        }
    }
    return ge_node_fail(first, GE_INVALID,
                        "is part of a cycle, %s; a loop is written with While or a recursive Call",
                        path.message);
}

/* A depth-first walk from each node in turn, which keeps an order that is already right. */
static ge_status order_nodes(ge_graph *graph, visit *stack, ge_node **sorted) {
    uint32_t open = ++graph->mark;
    uint32_t done = ++graph->mark;
    int32_t count = 0;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *root = graph->nodes.items[i];
        if (root->removed || root->mark == done) {
            continue;
        }
        int32_t depth = 0;
        stack[depth++] = (visit){root, 0};
        root->mark = open;
        while (depth > 0) {
            visit *top = &stack[depth - 1];
            if (top->next_input == top->node->input_count) {
                top->node->mark = done;
                sorted[count++] = top->node;
                depth--;
                continue;
            }
            const ge_value *input = top->node->inputs[top->next_input++];
            ge_node *producer = input ? input->producer : NULL;
            if (producer && producer->mark == open) {
                return fail_cycle(stack, depth, producer);
            }
            if (producer && producer->mark != done) {
                producer->mark = open;
                stack[depth++] = (visit){producer, 0};
            }
        }
    }
    for (int32_t i = 0; i < count; i++) {
        graph->nodes.items[i] = sorted[i];
        sorted[i]->index = sorted[i]->level = i;
    }
    graph->nodes.count = count;
    return GE_OK;
}

static void drop_unused_values(ge_graph *graph) {
    int32_t count = 0;
    for (int32_t i = 0; i < graph->values.count; i++) {
        ge_value *value = graph->values.items[i];
        if (value->is_input || value->producer || ge_value_is_used(value)) {
            value->index = count;
            graph->values.items[count++] = value;
        } else {
            ge_constant_release(graph->module, value->constant);
            value->constant = NULL;
        }
    }
    graph->values.count = count;
}

ge_status ge_graph_sort(ge_graph *graph) {
    ge_module *module = graph->module;
    GE_TRY(module->error.status);
    size_t count = (size_t)graph->nodes.count;
    size_t bytes = count * (sizeof(visit) + sizeof(ge_node *));
    visit *stack = ge_heap_allocate(module->heap, bytes);
    if (!stack) {
        return ge_module_fail_memory(module);
    }
    ge_status status = order_nodes(graph, stack, (ge_node **)(stack + count));
    ge_heap_free(module->heap, stack, bytes);
    if (status == GE_OK) {
        drop_unused_values(graph);
    }
    return status;
}
