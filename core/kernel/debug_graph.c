/* Makes the debug graph of a graph, and replays it after a failure. */
#include "debug_graph.h"

#include "kernel.h"

static bool is_small(const ge_tensor *tensor) {
    return ge_tensor_count(tensor) >= 0 && ge_tensor_bytes(tensor) <= GE_DEBUG_GRAPH_BYTES;
}

/* Any other node has passed its shape rule for good, and no shape follows from its results. */
static bool may_fail_later(const ge_node *node) {
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value &&
            (ge_tensor_count(&value->tensor) < 0 || ge_may_hold_indices(&value->tensor) ||
             (is_small(&value->tensor) && value->debug_value && value->debug_value->producer))) {
            return true;
        }
    }
    return false;
}

static ge_value *add_debug_value(ge_graph *debug_graph, ge_value *value) {
    value->debug_value = ge_ir_add_value(debug_graph, NULL);
    if (value->debug_value) {
        value->debug_value->name = value->name;
        value->debug_value->tensor = value->tensor;
    }
    if (value->debug_value && value->constant && is_small(&value->tensor) &&
        ge_constant_align(debug_graph->module, value->constant)) {
        ge_ir_make_constant(value->debug_value, value->constant);
    }
    return value->debug_value;
}

ge_status ge_debug_graph_add(const ge_node *node) {
    ge_graph *graph = node->graph;
    if (!may_fail_later(node)) {
        return GE_OK;
    }
    graph->debug_graph =
        graph->debug_graph ? graph->debug_graph : ge_graph_create(graph->module, graph->name);
    ge_node *copy = graph->debug_graph ? ge_ir_add_like(graph->debug_graph, node, NULL,
                                                        node->input_count, NULL, node->output_count)
                                       : NULL;
    if (!copy) {
        return graph->module->error.status;
    }
    copy->original = ge_node_original(node);
    for (int32_t i = 0; i < node->input_count; i++) {
        ge_value *value = node->inputs[i];
        if (value && (!value->debug_value || (value->constant && value->debug_value->producer))) {
            add_debug_value(graph->debug_graph, value);
        }
        ge_ir_set_input(copy, i, value ? value->debug_value : NULL);
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        copy->outputs[i] =
            node->outputs[i] ? add_debug_value(graph->debug_graph, node->outputs[i]) : NULL;
        if (copy->outputs[i]) {
            copy->outputs[i]->producer = copy;
        }
    }
    return graph->module->error.status;
}

typedef struct replay {
    const ge_node *failed;
    ge_arena arena;
    ge_tensor *tensors; /* by value of the debug graph */
    ge_error error;
} replay;

static void refine(ge_tensor *known, const ge_tensor *news) {
    if (ge_tensor_count(news) >= 0 ? !known->data : known->rank < 0) {
        *known = *news;
    }
}

/* The kernel may have failed on its indices, which any other numbers will show as well. */
static const ge_tensor *with_zeros(replay *self, const ge_tensor *tensor) {
    if (tensor->data || ge_may_hold_indices(tensor) || ge_tensor_count(tensor) < 0) {
        return tensor;
    }
    ge_tensor *filled = ge_arena_copy(&self->arena, tensor, 1, sizeof *tensor);
    if (filled) {
        filled->data = ge_arena_allocate(&self->arena, ge_tensor_bytes(tensor), 1);
    }
    return filled ? filled : tensor;
}

static bool can_evaluate(const ge_node *node, const ge_tensor *const *in) {
    const ge_op *op = &node->schema->op;
    bool can = op->kernel.run && !(op->flags & GE_OP_IMPURE);
    for (int32_t i = 0; can && i < node->input_count; i++) {
        can = !in[i] || in[i]->data ||
              ((op->flags & GE_OP_READS_SHAPES_ONLY) && ge_tensor_count(in[i]) >= 0);
    }
    return can;
}

/* Runs the node whose moved copy failed, for its error alone. Only indices can cause one now. */
static ge_status rerun_original(replay *self, const ge_node *node, const ge_tensor **in,
                                ge_tensor *const *out) {
    bool has_indices = false;
    for (int32_t i = 0; i < node->input_count; i++) {
        has_indices |= in[i] && ge_may_hold_indices(in[i]) && !ge_node_reads_value(node, i);
    }
    for (int32_t i = 0; has_indices && i < node->input_count; i++) {
        in[i] = in[i] && !ge_node_reads_value(node, i) ? with_zeros(self, in[i]) : in[i];
    }
    if (!has_indices || !can_evaluate(node, in)) {
        return GE_OK;
    }
    ge_evaluation evaluation = {.heap = self->arena.heap};
    GE_TRY(ge_node_evaluate(node, in, out, &evaluation, &self->error));
    for (int32_t i = 0; i < node->output_count; i++) {
        if (out[i]) {
            ge_heap_free(evaluation.heap, out[i]->data, ge_tensor_bytes(out[i]));
        }
    }
    return GE_OK;
}

/* Computes small results, and infers the others. */
static ge_status try_node(replay *self, const ge_node *node, const ge_tensor *const *in,
                          ge_tensor *const *out) {
    ge_evaluation evaluation = {.heap = self->arena.heap, .max_bytes = GE_DEBUG_GRAPH_BYTES};
    ge_status status = can_evaluate(node, in)
                           ? ge_node_evaluate(node, in, out, &evaluation, &self->error)
                           : GE_LIMIT;
    GE_TRY(status == GE_LIMIT ? ge_node_infer(node, in, out, &self->error) : status);
    for (int32_t i = 0; i < node->output_count; i++) {
        void *data = out[i] ? out[i]->data : NULL;
        if (data) {
            out[i]->data = ge_arena_copy(&self->arena, data, ge_tensor_bytes(out[i]), 1);
            ge_heap_free(evaluation.heap, data, ge_tensor_bytes(out[i]));
        }
        if (out[i]) {
            refine(&self->tensors[node->outputs[i]->index], out[i]);
        }
    }
    return GE_OK;
}

static ge_status replay_node(replay *self, const ge_node *node) {
    ge_operands operands;
    if (!ge_operands_create(&self->arena, node, self->tensors, &operands)) {
        return GE_NO_MEMORY;
    }
    GE_TRY(try_node(self, node, operands.in, operands.out));
    bool is_original =
        node->original == self->failed->original && node->schema == self->failed->schema;
    return is_original ? rerun_original(self, node, operands.in, operands.out) : GE_OK;
}

void ge_debug_graph_explain(const ge_node *failed, const ge_tensor *known, ge_error *error) {
    const ge_graph *graph = failed->graph, *debug_graph = graph->debug_graph;
    replay self = {.failed = failed, .arena.heap = graph->module->heap};
    self.tensors = ge_arena_allocate(&self.arena, debug_graph->values.count, sizeof *self.tensors);
    ge_status status = self.tensors ? GE_OK : GE_NO_MEMORY;
    for (int32_t i = 0; status == GE_OK && i < debug_graph->values.count; i++) {
        self.tensors[i] = debug_graph->values.items[i]->tensor;
    }
    for (int32_t i = 0; status == GE_OK && i < graph->values.count; i++) {
        const ge_value *debug_value = graph->values.items[i]->debug_value;
        if (debug_value && known[i].type != GE_TYPE_UNKNOWN) {
            refine(&self.tensors[debug_value->index], &known[i]);
        }
    }
    for (int32_t i = 0; status == GE_OK && i < debug_graph->nodes.count; i++) {
        status = replay_node(&self, debug_graph->nodes.items[i]);
    }
    if (status == error->status) {
        *error = self.error;
    }
    ge_arena_clear(&self.arena);
}
