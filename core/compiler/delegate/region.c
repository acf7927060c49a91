/* A delegate's region as one kernel, with the CPU's kernels to fall back on. */
#include "base/tensor.h"
#include "delegate.h"

#include <string.h>

void ge_delegate_lock(const ge_delegate_instance *instance) {
    if (instance->lock) {
        pthread_mutex_lock(instance->lock);
    }
}

void ge_delegate_unlock(const ge_delegate_instance *instance) {
    if (instance->lock) {
        pthread_mutex_unlock(instance->lock);
    }
}

/* A pass through a region's nodes, which infers them or else runs them. */
typedef struct walk {
    ge_call *call;
    const ge_graph *graph;
    bool runs;
    ge_arena arena;
    ge_tensor *tensors; /* by value */
    int32_t *reads;     /* likewise, so far */
} walk;

static ge_error *error_of(const ge_call *call) {
    return ((ge_call_context *)call->reserved)->error;
}

static bool is_cancelled(void *call) {
    return ge_call_cancelled(call);
}

static void drop(const walk *self, const ge_value *value) {
    ge_tensor *tensor = &self->tensors[value->index];
    if (value->producer && tensor->data) {
        ge_heap_free(self->arena.heap, tensor->data, ge_tensor_bytes(tensor));
        tensor->data = NULL;
    }
}

static ge_status step(walk *self, const ge_node *node) {
    const ge_tensor **in = ge_arena_allocate(&self->arena, node->input_slots, sizeof *in);
    ge_tensor **out = ge_arena_allocate(&self->arena, node->output_slots, sizeof *out);
    if (!in || !out) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value) {
            in[i] =
                value->constant ? ge_node_constant_input(node, i) : &self->tensors[value->index];
        }
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        out[i] = node->outputs[i] ? &self->tensors[node->outputs[i]->index] : NULL;
    }
    if (!self->runs) {
        return ge_node_infer(node, in, out, error_of(self->call));
    }
    ge_evaluation evaluation = {self->arena.heap, .cancelled = is_cancelled, .user = self->call};
    GE_TRY(ge_node_evaluate(node, in, out, &evaluation, error_of(self->call)));
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value && ++self->reads[value->index] == value->uses.count + value->output_uses) {
            drop(self, value);
        }
    }
    return GE_OK;
}

static ge_status deliver(const walk *self, int32_t index) {
    const ge_value *value = self->graph->outputs.items[index].value;
    const ge_tensor *result =
        value->constant ? &value->constant->tensor : &self->tensors[value->index];
    ge_tensor *output = self->call->out[index];
    if (!self->runs) {
        *output = *result;
        return GE_OK;
    }
    if (ge_tensor_count(output) < 0) {
        GE_TRY(ge_call_allocate_output(self->call, index, result->rank, result->shape));
    }
    if (!ge_tensor_same_shape(output, result)) {
        return ge_call_fail(self->call, "the CPU gives %s in place of %s",
                            ge_tensor_text(result).text, ge_tensor_text(output).text);
    }
    memmove(output->data, result->data, ge_tensor_bytes(result)); /* it may be a view of an input */
    return GE_OK;
}

static ge_status walk_nodes(walk *self) {
    const ge_graph *graph = self->graph;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        self->tensors[graph->inputs.items[i].value->index] = *self->call->in[i];
    }
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        GE_TRY(step(self, graph->nodes.items[i]));
    }
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        GE_TRY(deliver(self, i));
    }
    return GE_OK;
}

static ge_status walk_graph(ge_call *call, const ge_graph *graph, bool runs) {
    walk self = {call, graph, runs, .arena.heap = graph->module->heap};
    self.tensors = ge_arena_allocate(&self.arena, graph->values.count, sizeof *self.tensors);
    self.reads = ge_arena_allocate(&self.arena, graph->values.count, sizeof *self.reads);
    ge_status status = self.tensors && self.reads ? walk_nodes(&self) : GE_NO_MEMORY;
    for (int32_t i = 0; runs && self.tensors && i < graph->values.count; i++) {
        drop(&self, graph->values.items[i]);
    }
    ge_arena_clear(&self.arena);
    return status;
}

ge_status ge_region_infer(ge_call *call) {
    return walk_graph(call, call->node->region->graph, false);
}

static ge_status run_fallback(ge_call *call) {
    return walk_graph(call, call->prepared, true);
}

/* The region as the CPU's kernels compute it, which is compiled when it is first needed. */
static ge_status find_fallback(const ge_call *call, const ge_graph **graph) {
    ge_region *region = call->node->region;
    ge_module *module = region->graph->module;
    pthread_mutex_lock(&module->lock);
    if (!region->fallback) {
        ge_compile_graph(region->graph, region->program->flags, &region->fallback);
    }
    ge_status status = ge_module_status(module, error_of(call));
    module->error.status = GE_OK;
    *graph = region->fallback ? region->fallback->graphs.items[0] : NULL;
    pthread_mutex_unlock(&module->lock);
    return status;
}

static ge_status prepare_fallback(ge_call *call, ge_setup *setup) {
    ge_region *region = call->node->region;
    ge_module *module = region->graph->module;
    ge_error *error = error_of(call);
    ge_error_prepend(error, "delegate '%s' cannot take these shapes%s", region->delegate->name,
                     error->message[0] ? ": " : "");
    if (region->program->flags & GE_MODEL_STRICT_DELEGATE) {
        return GE_FAILED;
    }
    ge_log(&module->registry->logger, GE_LOG_WARNING, "%s; %s runs on the CPU instead",
           error->message, call->node->name);
    error->message[0] = '\0';
    const ge_graph *graph = NULL;
    ge_status status = find_fallback(call, &graph);
    call->prepared = graph;
    ((ge_call_context *)call->reserved)->prepared->aliases.count = 0;
    *setup = (ge_setup){.run = run_fallback, .variant = "fallback"};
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
    ge_status status = region->delegate->resize ? region->delegate->resize(call, setup) : GE_OK;
    ge_delegate_unlock(region->instance);
    if (status == GE_OK) {
        *choice = (resized){setup->run ? setup->run : region->delegate->execute, call->prepared};
        call->prepared = choice;
        setup->run = NULL;
    } else if (!context->lacks_memory) {
        status = prepare_fallback(call, setup);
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
    if (ge_call_cancelled(call)) {
        return GE_OK;
    }
    const ge_graph *graph = NULL;
    GE_TRY(find_fallback(call, &graph));
    return walk_graph(call, graph, true);
}

const ge_phases ge_region_phases = {.run = run, .prepare = prepare};
