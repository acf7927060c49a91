/* Finds the nodes whose results follow from shapes, and works out a region's shapes with them. */
#include "partition.h"

/* A shape rule reads sizes and axes, so a larger operand gets no stand-in. */
enum { LARGEST_STAND_IN = 4096 };

bool ge_host_value_follows_from_shapes(const ge_value *value) {
    return value->producer && value->producer->follows_from_shapes;
}

static bool needs_data(const ge_node *node, int32_t input) {
    return !(node->schema->op.flags & GE_OP_READS_SHAPES_ONLY) || ge_node_reads_value(node, input);
}

/* Whether ge_node_evaluate can run it outside a session, from shapes and constants. */
static bool reads_only_shapes(const ge_node *node) {
    const ge_op *op = &node->schema->op;
    bool can_run = node->schema->builtin == GE_BUILTIN_NONE && !(op->flags & GE_OP_IMPURE) &&
                   op->kernel.run && !op->kernel.destroy && !(op->more && op->more->open_session);
    bool reads_shape = op->flags & GE_OP_READS_SHAPES_ONLY;
    for (int32_t i = 0; can_run && i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        if (input) {
            bool follows = ge_host_value_follows_from_shapes(input);
            can_run = ge_type_is_plain(input->tensor.type) &&
                      (follows || input->constant || !needs_data(node, i));
            reads_shape |= follows;
        }
    }
    for (int32_t i = 0; can_run && i < node->output_count; i++) {
        can_run = !node->outputs[i] || ge_type_is_plain(node->outputs[i]->tensor.type);
    }
    return can_run && reads_shape;
}

/* The input with 1 for what is unknown of its shape, and with zeros if the shape rule reads it. */
static const ge_tensor *stand_in(ge_arena *arena, const ge_node *node, int32_t input) {
    ge_tensor *tensor = ge_arena_copy(arena, &node->inputs[input]->tensor, 1, sizeof *tensor);
    if (!tensor) {
        return NULL;
    }
    if (tensor->rank < 0) {
        tensor->rank = 1;
        tensor->shape[0] = 1;
    }
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        tensor->shape[axis] = tensor->shape[axis] < 0 ? 1 : tensor->shape[axis];
    }
    if (!ge_node_reads_value(node, input) || ge_tensor_bytes(tensor) > LARGEST_STAND_IN) {
        return tensor;
    }
    tensor->data = ge_arena_allocate(arena, LARGEST_STAND_IN, 1);
    return tensor->data ? tensor : NULL;
}

/* No flag says that only a run can tell an op's shapes, so the shape rule is tried on stand-ins. If
 * it refuses those, the node counts: that is safe, since its kernel then gives the shapes. */
ge_status ge_node_find_shape_arithmetic(ge_compiler *compiler, ge_node *node) {
    node->follows_from_shapes = false;
    if (!reads_only_shapes(node)) {
        return GE_OK;
    }
    ge_operands operands;
    GE_TRY(ge_gather_operands(compiler, node, &operands));
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        if (input && !(input->constant && ge_node_reads_value(node, i))) {
            operands.in[i] = stand_in(&compiler->operands, node, i);
            if (!operands.in[i]) {
                return ge_module_fail_memory(compiler->module);
            }
        }
    }
    node->follows_from_shapes = true;
    bool is_inferred = ge_node_infer(node, operands.in, operands.out, NULL) == GE_OK;
    for (int32_t i = 0; is_inferred && i < node->output_count; i++) {
        node->follows_from_shapes &= !operands.out[i] || ge_tensor_count(operands.out[i]) >= 0;
    }
    return GE_OK;
}

static bool can_compute(const ge_node *node, const ge_tensor *const *in) {
    bool can = node->follows_from_shapes;
    for (int32_t i = 0; can && i < node->input_count; i++) {
        can = !in[i] || (ge_tensor_count(in[i]) >= 0 && (in[i]->data || !needs_data(node, i)));
    }
    return can;
}

static ge_status compute(const ge_node *node, ge_operands operands, ge_arena *arena,
                         ge_error *error) {
    ge_evaluation evaluation = {.heap = arena->heap};
    GE_TRY(ge_node_evaluate(node, operands.in, operands.out, &evaluation, error));
    ge_status status = GE_OK;
    for (int32_t i = 0; i < node->output_count; i++) {
        ge_tensor *result = operands.out[i];
        if (result) {
            void *data = result->data;
            size_t bytes = ge_tensor_bytes(result);
            result->data = ge_arena_copy(arena, data, bytes, 1);
            ge_heap_free(arena->heap, data, bytes);
            status = result->data ? status : GE_NO_MEMORY;
        }
    }
    return status;
}

/* Where an operand is missing, the compiler may know more than the shape rule can tell. */
static ge_status infer(const ge_node *node, ge_operands operands, ge_error *error) {
    GE_TRY(ge_node_infer(node, operands.in, operands.out, error));
    for (int32_t i = 0; i < node->output_count; i++) {
        ge_tensor *result = operands.out[i];
        if (result && ge_tensor_count(result) < 0 &&
            (result->rank < 0 || ge_tensor_count(&node->outputs[i]->tensor) >= 0)) {
            *result = node->outputs[i]->tensor;
        }
    }
    return GE_OK;
}

/* `is_strict` fails if a node that follows from shapes cannot be computed. */
static ge_status find_tensors(const ge_call *call, ge_arena *arena, bool is_strict,
                              const ge_tensor **found) {
    const ge_graph *graph = call->node->region->graph;
    ge_error *error = ge_call_context_of(call)->error;
    ge_tensor *tensors = ge_arena_allocate(arena, graph->values.count, sizeof *tensors);
    if (!tensors) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < graph->values.count; i++) {
        tensors[i] = graph->values.items[i]->tensor;
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        ge_tensor *input = &tensors[graph->inputs.items[i].value->index];
        *input = *call->in[i];
        input->data = NULL;
    }
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        ge_operands operands;
        if (!ge_operands_create(arena, node, tensors, &operands)) {
            return GE_NO_MEMORY;
        }
        for (int32_t j = 0; j < node->output_count; j++) {
            operands.out[j] = node->outputs[j] ? &tensors[node->outputs[j]->index] : NULL;
        }
        if (can_compute(node, operands.in)) {
            GE_TRY(compute(node, operands, arena, error));
        } else if (is_strict && node->follows_from_shapes) {
            return GE_FAIL(error, GE_UNSUPPORTED, "only a run can tell the shape that '%s' reads",
                           ge_node_label(node));
        } else {
            GE_TRY(infer(node, operands, error));
        }
    }
    *found = tensors;
    return GE_OK;
}

ge_status ge_region_infer(ge_call *call) {
    const ge_graph *graph = call->node->region->graph;
    ge_arena arena = {.heap = graph->module->heap};
    const ge_tensor *tensors = NULL;
    ge_status status = find_tensors(call, &arena, false, &tensors);
    for (int32_t i = 0; tensors && i < graph->outputs.count; i++) {
        *call->out[i] = tensors[graph->outputs.items[i].value->index];
        call->out[i]->data = NULL;
    }
    ge_arena_clear(&arena);
    return status;
}

ge_status ge_host_call_region_tensors(ge_call *call, const ge_tensor **tensors) {
    ge_call_context *host = ge_call_context_of(call);
    *tensors = NULL;
    if (!host->resize_arena) {
        return GE_FAIL(host->error, GE_FAILED, "ge_call_region_tensors is for a delegate's resize");
    }
    ge_status status = find_tensors(call, host->resize_arena, true, tensors);
    host->lacks_memory |= status == GE_NO_MEMORY;
    return status;
}
