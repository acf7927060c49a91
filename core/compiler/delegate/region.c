/* The shape rule and the kernel of a region's node, which call its delegate. */
#include "delegate.h"

static ge_status infer_nodes(ge_call *call, const ge_graph *graph, ge_arena *arena) {
    ge_tensor *tensors = ge_arena_allocate(arena, graph->values.count, sizeof *tensors);
    if (!tensors) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        tensors[graph->inputs.items[i].value->index] = *call->in[i];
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
        GE_TRY(ge_node_infer(node, operands.in, operands.out, ge_call_context_of(call)->error));
    }
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        *call->out[i] = tensors[graph->outputs.items[i].value->index];
    }
    return GE_OK;
}

ge_status ge_region_infer(ge_call *call) {
    ge_arena arena = {.heap = call->node->graph->module->heap};
    ge_status status = infer_nodes(call, call->node->region->graph, &arena);
    ge_arena_clear(&arena);
    return status;
}

/* What the delegate's resize chose. */
typedef struct resized {
    ge_callback execute;
    const void *prepared;
} resized;

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_region *region = call->node->region;
    ge_error unwanted;
    ge_call_context *context = call->reserved;
    ge_error *wanted = context->error;
    resized *choice = ge_call_allocate(call, sizeof *choice);
    if (!choice) {
        return GE_NO_MEMORY;
    }
    context->error = wanted ? wanted : &unwanted;
    context->error->message[0] = '\0';
    ge_delegate_lock(region->instance);
    ge_status status = region->instance->delegate->resize
                           ? region->instance->delegate->resize(call, setup)
                           : GE_OK;
    ge_delegate_unlock(region->instance);
    if (status == GE_OK) {
        *choice = (resized){setup->run ? setup->run : region->instance->delegate->execute,
                            call->prepared};
        call->prepared = choice;
        setup->run = NULL;
    } else if (!context->lacks_memory) {
        status = ge_fallback_prepare(call, setup);
    }
    context->error = wanted;
    return status;
}

static ge_status run(ge_call *call) {
    const ge_delegate_instance *instance = call->node->region->instance;
    const resized *choice = call->prepared;
    call->prepared = choice->prepared;
    ge_delegate_lock(instance);
    ge_status status = choice->execute(call);
    ge_delegate_unlock(instance);
    call->prepared = choice;
    if (status != GE_UNSUPPORTED) {
        return status;
    }
    /* The delegate declines these values. Only nodes and shapes are held to strictness. */
    return ge_call_cancelled(call) ? GE_OK : ge_fallback_run(call);
}

const ge_phases ge_region_phases = {.run = run, .prepare = prepare};
