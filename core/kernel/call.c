/* The host functions that shape rules and kernels call. */
#include "call.h"

ge_status ge_host_call_fail(const ge_call *call, const char *format, va_list arguments) {
    ge_error_format(ge_call_context_of(call)->error, GE_INVALID, NULL, format, arguments);
    return GE_INVALID;
}

void *ge_host_call_allocate(ge_call *call, size_t bytes) {
    ge_call_context *host_side = ge_call_context_of(call);
    if (!host_side->arena) {
        return NULL;
    }
    void *memory = ge_arena_aligned(host_side->arena, bytes);
    host_side->lacks_memory = host_side->lacks_memory || !memory;
    return memory;
}

void ge_host_call_release_input(ge_call *call, int32_t input) {
    bool *released = ge_call_context_of(call)->released;
    if (released && input >= 0 && input < call->in_count &&
        ge_value_is_constant(call->node->inputs[input])) {
        released[input] = true;
    }
}

void ge_host_call_alias(ge_call *call, ge_alias kind, int32_t input, int32_t output,
                        size_t offset) {
    ge_call_context *host_side = ge_call_context_of(call);
    if (!host_side->prepared || input < 0 || input >= call->in_count || !call->in[input] ||
        output < 0 || output >= call->out_count || !call->out[output] ||
        ge_tensor_count(call->out[output]) < 0) {
        return;
    }
    size_t whole = ge_tensor_bytes(kind == GE_ALIAS_PART ? call->out[output] : call->in[input]);
    size_t piece = ge_tensor_bytes(kind == GE_ALIAS_PART ? call->in[input] : call->out[output]);
    bool is_known = kind == GE_ALIAS_VIEW || kind == GE_ALIAS_PART ||
                    (kind == GE_ALIAS_IN_PLACE && offset == 0);
    if (is_known && offset <= whole && piece <= whole - offset &&
        !GE_PUSH(host_side->arena, &host_side->prepared->aliases,
                 (ge_alias_request){kind, input, output, offset})) {
        host_side->lacks_memory = true;
    }
}

ge_status ge_host_call_allocate_output(ge_call *call, int32_t output, int32_t rank,
                                       const int64_t *shape) {
    ge_call_context *host_side = ge_call_context_of(call);
    if (!host_side->allocate_output || output < 0 || output >= call->out_count ||
        !call->out[output]) {
        return GE_FAIL(host_side->error, GE_FAILED, "the kernel cannot allocate output %d here",
                       output + 1);
    }
    ge_tensor tensor = {.data = call->out[output]->data, .type = call->out[output]->type};
    tensor.rank = rank;
    if (rank > 0 && rank <= GE_MAX_RANK) {
        memcpy(tensor.shape, shape, (size_t)rank * sizeof *shape);
    }
    GE_TRY(ge_tensor_check(&tensor, host_side->error));
    const ge_tensor *promised = &call->node->outputs[output]->tensor;
    if (!ge_tensor_shapes_agree(&tensor, promised)) {
        return GE_FAIL(host_side->error, GE_FAILED,
                       "the kernel gives %s, but the shape rule said %s",
                       ge_tensor_text(&tensor).text, ge_tensor_text(promised).text);
    }
    *call->out[output] = tensor;
    return host_side->allocate_output(call, output);
}

char *ge_host_call_allocate_text(const ge_call *call, size_t bytes) {
    const ge_call_context *host_side = ge_call_context_of(call);
    return host_side->allocate_text ? host_side->allocate_text(call, bytes) : NULL;
}

uint64_t ge_host_call_seed(const ge_call *call) {
    const ge_call_context *host_side = ge_call_context_of(call);
    return ge_mix(ge_salt_apply(call->node->salt, host_side->key ? host_side->key(call) : 0));
}

bool ge_host_call_cancelled(const ge_call *call) {
    const ge_call_context *host_side = ge_call_context_of(call);
    return host_side->cancelled && host_side->cancelled(call);
}

void ge_host_parallel_for(const ge_call *call, int64_t count, ge_task task, void *context) {
    const ge_call_context *host_side = ge_call_context_of(call);
    if (host_side->parallel_for) {
        host_side->parallel_for(call, count, task, context);
        return;
    }
    for (int64_t i = 0; i < count && (i % 16 != 0 || !ge_host_call_cancelled(call)); i++) {
        task(context, i, host_side->task_scratch);
    }
}
