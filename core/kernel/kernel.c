/* Calls a node's shape rule and its kernel's prepare, and reports their failures. */
#include "kernel.h"

const ge_tensor *ge_node_constant_input(const ge_node *node, int32_t index) {
    const ge_value *value = node->inputs[index];
    return node->released && node->released[index] ? &value->tensor : &value->constant->tensor;
}

bool ge_node_reads_value(const ge_node *node, int32_t index) {
    const ge_operand *operand = ge_schema_input(node->schema, index);
    return operand && operand->value_is_read;
}

bool ge_operands_create(ge_arena *arena, const ge_node *node, const ge_tensor *tensors,
                        ge_operands *operands) {
    operands->in = ge_arena_allocate(arena, node->input_slots, sizeof *operands->in);
    operands->out = ge_arena_allocate(arena, node->output_slots, sizeof *operands->out);
    ge_tensor *results = ge_arena_allocate(arena, node->output_count, sizeof *results);
    if (!operands->in || !operands->out || !results) {
        return false;
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value) {
            operands->in[i] = value->constant ? ge_node_constant_input(node, i)
                              : tensors       ? &tensors[value->index]
                                              : &value->tensor;
        }
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            results[i] = node->outputs[i]->tensor;
            operands->out[i] = &results[i];
        }
    }
    return true;
}

ge_call ge_node_call(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                     ge_call_context *context) {
    if (context->error) {
        context->error->message[0] = '\0';
    }
    return (ge_call){.host = node->host,
                     .node = node,
                     .in = in,
                     .out = out,
                     .in_count = node->input_count,
                     .out_count = node->output_count,
                     .state = node->schema->op.data,
                     .threads = 1,
                     .reserved = context};
}

ge_status ge_call_check_outputs(const ge_call *call) {
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i] && !call->out[i]->data) {
            return GE_FAIL(ge_call_context_of(call)->error, GE_FAILED,
                           "neither the shape rule nor the kernel gave output %d a shape", i + 1);
        }
    }
    return GE_OK;
}

ge_status ge_node_failed(const ge_node *node, ge_status status, ge_error *error) {
    if (!error) {
        return status;
    }
    if (error->message[0] == '\0' && status == GE_NO_MEMORY) {
        ge_heap_explain(node->graph->module->heap, error);
    } else if (error->message[0] == '\0') {
        ge_error_append(error, status == GE_UNSUPPORTED ? "no kernel supports these operands"
                                                        : "the kernel failed without saying why");
    }
    error->status = status;
    ge_error_at_node(error, ge_node_original(node));
    return status;
}

static ge_status copy_first_shape(ge_call *call) {
    for (int32_t i = 0; call->in_count > 0 && call->in[0] && i < call->out_count; i++) {
        if (call->out[i]) {
            ge_type type = call->out[i]->type;
            *call->out[i] = *call->in[0];
            call->out[i]->type = type;
        }
    }
    return GE_OK;
}

ge_status ge_node_infer(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                        ge_error *error) {
    const ge_op *op = &node->schema->op;
    bool can_infer = op->infer || op->kernel.run;
    for (int32_t i = 0; i < node->input_count && !(op->flags & GE_OP_INFERS_UNRANKED); i++) {
        can_infer = can_infer && (!in[i] || in[i]->rank >= 0);
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        if (out[i]) {
            *out[i] = (ge_tensor){.type = node->outputs[i]->tensor.type, .rank = GE_UNKNOWN};
            for (int32_t axis = 0; axis < GE_MAX_RANK; axis++) {
                out[i]->shape[axis] = GE_UNKNOWN;
            }
        }
    }
    ge_call_context context = {.error = error};
    ge_call call = ge_node_call(node, in, out, &context);
    ge_status status = !can_infer ? GE_OK : op->infer ? op->infer(&call) : copy_first_shape(&call);
    for (int32_t i = 0; status == GE_OK && i < node->output_count; i++) {
        if (out[i]) {
            out[i]->data = NULL;
            status = ge_tensor_check_bounds(out[i], error);
        }
    }
    return status == GE_OK ? GE_OK : ge_node_failed(node, status, error);
}

static bool all_empty(const ge_call *call) {
    bool any = false;
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i] && ge_tensor_count(call->out[i]) != 0) {
            return false;
        }
        any = any || call->out[i];
    }
    return any;
}

/* A kernel with a context runs through this, so that no other pays for ge_call.session. */
typedef struct bound_run {
    ge_callback run;
    const void *prepared;
    void *session;
} bound_run;

static ge_status run_bound(ge_call *call) {
    const bound_run *bound = call->prepared;
    ge_call own = *call;
    own.prepared = bound->prepared;
    own.session = bound->session;
    return bound->run(&own);
}

static ge_status prepare_with(const ge_phases *phases, const char *name,
                              const ge_context_owner *owner, ge_call *call, ge_prepared *prepared) {
    *prepared = (ge_prepared){.is_empty = all_empty(call)};
    ge_call_context *host = ge_call_context_of(call);
    ge_setup *setup = &prepared->setup;
    call->prepared = call->session = NULL;
    if (owner && !prepared->is_empty) {
        GE_TRY(ge_session_context_find(host->contexts, owner, host->arena, &call->session,
                                       host->error));
    }
    if (phases->prepare && !prepared->is_empty) {
        GE_TRY(phases->prepare(call, setup));
    }
    if (!ge_arena_defer(host->arena, setup->destroy, call->prepared)) {
        return GE_NO_MEMORY;
    }
    prepared->state = call->state;
    prepared->data = call->prepared;
    setup->run = setup->run ? setup->run : phases->run;
    setup->variant = setup->variant ? setup->variant : name;
    if (owner) {
        bound_run bound = {setup->run, call->prepared, call->session};
        prepared->data = ge_arena_copy(host->arena, &bound, 1, sizeof bound);
        setup->run = run_bound;
    }
    return prepared->data || !owner ? GE_OK : GE_NO_MEMORY;
}

/* The reference kernel is then created for each plan, which rules out one that was promised a
 * destroy for each model or a context for each session. */
static ge_status prepare_reference(ge_call *call, ge_prepared *prepared) {
    const ge_op *op = &call->node->schema->op;
    if (!op->kernel.run || op->kernel.destroy || (op->more && op->more->open_session)) {
        return GE_UNSUPPORTED;
    }
    call->state = op->data;
    if (op->kernel.create && !all_empty(call)) {
        GE_TRY(op->kernel.create(call));
    }
    return prepare_with(&op->kernel, "reference", NULL, call, prepared);
}

ge_status ge_node_prepare(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                          int32_t threads, ge_session_contexts *contexts, ge_arena *arena,
                          ge_prepared *prepared, ge_error *error) {
    ge_call_context context = {
        .error = error, .arena = arena, .prepared = prepared, .contexts = contexts};
    ge_call call = ge_node_call(node, in, out, &context);
    call.threads = threads;
    ge_status status = GE_UNSUPPORTED;
    if (node->phases) {
        call.state = node->state;
        status =
            prepare_with(node->phases, node->kernel_name, node->context_owner, &call, prepared);
    }
    if (status == GE_UNSUPPORTED && node->phases != &node->schema->op.kernel && !node->released) {
        status = prepare_reference(&call, prepared);
    }
    if (status == GE_OK && context.lacks_memory) {
        status = GE_NO_MEMORY;
    }
    return status == GE_OK ? GE_OK : ge_node_failed(node, status, error);
}
