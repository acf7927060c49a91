/* Chooses each node's kernel and creates it, which is when weights are packed. */
#include "kernel/cache.h"
#include "kernel/share.h"
#include "passes.h"

enum { BUCKETS = 1024, SMALLEST_SHARED = 1024 };

/* In the kernel cache: a created node with weights, whose state will serve an equal node. */
typedef struct cache_entry {
    const ge_node *node;
    const ge_constant **constants; /* as they were before it released any */
    struct cache_entry *next;
} cache_entry;

typedef struct creator {
    ge_call_context host_side; /* first, so that ge_call.reserved points to both */
    ge_compiler *compiler;
    cache_entry **buckets;
    ge_cache folder;
    ge_shared_memory shared;
} creator;

static void parallel_for(const ge_call *call, int64_t count, ge_task task, void *context) {
    const ge_parallel *parallel = &((creator *)call->reserved)->compiler->options->parallel;
    parallel->run(parallel->pool, count, task, context);
}

static ge_status pin(ge_module *module, const ge_value *value) {
    return value && value->constant && !ge_constant_pin(module, value->constant) ? GE_NO_MEMORY
                                                                                 : GE_OK;
}

static ge_status pin_inputs(const ge_node *node) {
    for (int32_t i = 0; i < node->input_count; i++) {
        GE_TRY(pin(node->graph->module, node->inputs[i]));
    }
    return GE_OK;
}

/* Makes the constants as ready as the kernel's create needs them. */
static ge_status ready_inputs(const ge_node *node, uint32_t flags) {
    if (!(flags & GE_READS_UNALIGNED)) {
        return pin_inputs(node);
    }
    for (int32_t i = 0; !(flags & GE_READS_HALVES) && i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        bool is_in_halves = input && input->constant && input->constant->halves;
        GE_TRY(pin(node->graph->module, is_in_halves ? input : NULL));
    }
    return GE_OK;
}

static ge_status create(creator *self, ge_node *node, const ge_phases *phases, bool *released) {
    ge_compiler *compiler = self->compiler;
    ge_program *program = compiler->program;
    ge_operands operands;
    GE_TRY(ge_gather_operands(compiler, node, &operands));
    for (int32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->constant) {
            operands.in[i] = &ge_constant_stored(node->inputs[i]->constant)->tensor;
        }
    }
    const ge_parallel *parallel = &compiler->options->parallel;
    self->host_side =
        (ge_call_context){.error = &compiler->module->error,
                          .parallel_for = parallel->run ? parallel_for : NULL,
                          .arena = &program->kernel_memory,
                          .released = released,
                          .shared = &self->shared,
                          .cache = compiler->module->cache_dir ? &self->folder : NULL};
    self->folder.entries = 0;
    ge_call call = ge_node_call(node, operands.in, operands.out, &self->host_side);
    call.state = node->state;
    call.threads = parallel->run ? parallel->threads : 1;
    ge_status status = phases->create(&call);
    compiler->module->error.status = GE_OK;
    node->state = call.state;
    if (status == GE_OK && !ge_arena_defer(&program->kernel_memory, phases->destroy, call.state)) {
        return GE_NO_MEMORY;
    }
    return self->host_side.lacks_memory ? GE_NO_MEMORY : status;
}

static ge_status own_context(ge_node *node, const ge_more_phases *phases) {
    ge_module *module = node->graph->module;
    if (!phases || !phases->open_session) {
        return GE_OK;
    }
    ge_context_owner owner = {phases, node->state, module->context_owner_count++};
    node->context_owner = ge_arena_copy(&node->graph->arena, &owner, 1, sizeof owner);
    return node->context_owner ? GE_OK : ge_module_fail_memory(module);
}

static ge_status try_kernel(creator *self, ge_node *node, const ge_kernel *kernel,
                            const ge_phases *phases) {
    node->phases = phases;
    node->kernel_name = kernel->name;
    node->state = kernel->data;
    if (!phases->create) {
        return own_context(node, kernel->more);
    }
    GE_TRY(ready_inputs(node, kernel->flags));
    bool *released = ge_arena_allocate(&node->graph->arena, node->input_slots, sizeof *released);
    GE_TRY(released ? create(self, node, phases, released) : GE_NO_MEMORY);
    for (int32_t i = 0; i < node->input_count; i++) {
        node->released = released[i] ? released : node->released;
    }
    return own_context(node, kernel->more);
}

static ge_status choose_kernel(creator *self, ge_node *node) {
    ge_compiler *compiler = self->compiler;
    const ge_op_entry *entry = node->schema->entry;
    const ge_op *op = &node->schema->op;
    bool is_plain = compiler->program->flags & GE_MODEL_REFERENCE;
    ge_status status = GE_UNSUPPORTED;
    compiler->module->error.message[0] = '\0';
    for (int32_t i = 0; status == GE_UNSUPPORTED && i < entry->kernels.count; i++) {
        const ge_kernel *kernel = entry->kernels.items[i];
        if ((!op->kernel.run || (!is_plain && kernel->priority >= 0)) &&
            !ge_node_has_types(node, ge_plugin_of(kernel)->newer_types)) {
            status = try_kernel(self, node, kernel, &kernel->phases);
        }
    }
    if (status == GE_UNSUPPORTED && op->kernel.run) {
        ge_kernel plain = {.name = op->flags & GE_OP_PRIVATE ? op->name : "reference",
                           .flags = op->flags,
                           .data = op->data,
                           .more = op->more};
        status = try_kernel(self, node, &plain, &op->kernel);
    }
    compiler->can_defer = status == GE_INVALID;
    return status == GE_OK ? GE_OK : ge_node_failed(node, status, &compiler->module->error);
}

static bool same_operand(const ge_value *a, const ge_value *b) {
    return a && b ? ge_tensor_same_shape(&a->tensor, &b->tensor) : a == b;
}

static bool matches_entry(const ge_node *node, const cache_entry *earlier) {
    const ge_node *other = earlier->node;
    bool same = !other->removed && node->schema == other->schema && node->opset == other->opset &&
                node->input_count == other->input_count &&
                node->output_count == other->output_count && ge_node_same_attributes(node, other);
    for (int32_t i = 0; same && i < node->input_count; i++) {
        same = same_operand(node->inputs[i], other->inputs[i]) &&
               (node->inputs[i] ? node->inputs[i]->constant : NULL) == earlier->constants[i];
    }
    for (int32_t i = 0; same && i < node->output_count; i++) {
        same = same_operand(node->outputs[i], other->outputs[i]);
    }
    return same;
}

/* Where the cached nodes with this node's first weights are; NULL if it has none. */
static cache_entry **find_bucket(const creator *self, const ge_node *node) {
    for (int32_t i = 0; i < node->input_count && !(node->schema->op.flags & GE_OP_IMPURE); i++) {
        const ge_constant *constant = node->inputs[i] ? node->inputs[i]->constant : NULL;
        if (constant && ge_tensor_bytes(&constant->tensor) >= SMALLEST_SHARED) {
            return &self->buckets[ge_hash(0, &constant, sizeof constant) % BUCKETS];
        }
    }
    return NULL;
}

static ge_status create_or_share(creator *self, ge_node *node) {
    cache_entry **bucket = find_bucket(self, node);
    int32_t tries = 64;
    for (const cache_entry *at = bucket ? *bucket : NULL; at && tries > 0; at = at->next, tries--) {
        if (matches_entry(node, at)) {
            node->phases = at->node->phases;
            node->kernel_name = at->node->kernel_name;
            node->state = at->node->state;
            node->released = at->node->released;
            return own_context(node,
                               at->node->context_owner ? at->node->context_owner->phases : NULL);
        }
    }
    GE_TRY(choose_kernel(self, node));
    if (!bucket) {
        return GE_OK;
    }
    ge_arena *arena = &self->compiler->arena;
    cache_entry *record = ge_arena_allocate(arena, 1, sizeof *record);
    const ge_constant **constants = ge_arena_allocate(arena, node->input_count, sizeof *constants);
    if (!record || !constants) {
        return ge_module_fail_memory(self->compiler->module);
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        constants[i] = node->inputs[i] ? node->inputs[i]->constant : NULL;
    }
    *record = (cache_entry){node, constants, *bucket};
    *bucket = record;
    return GE_OK;
}

/* The node gets a constant without data in its place, so that the last release frees the data. */
static ge_status release_input(ge_node *node, int32_t slot) {
    ge_module *module = node->graph->module;
    const ge_value *full = node->inputs[slot];
    const ge_constant *stored = ge_constant_stored(full->constant);
    if (!stored->owned) {
        ge_module_drop_pages(module, stored->tensor.data, ge_tensor_bytes(&stored->tensor));
    }
    ge_constant *shape_only = ge_constant_adopt(module, &full->tensor);
    ge_value *value = ge_ir_add_constant(node->graph, NULL, shape_only);
    ge_constant_release(module, shape_only);
    if (value) {
        value->name = full->name;
        ge_ir_set_input(node, slot, value);
        ge_ir_remove_unused(node->graph);
    }
    return module->error.status;
}

static ge_status create_graph(creator *self, ge_graph *graph) {
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        if (!node->dispatch && !node->region) {
            GE_TRY(create_or_share(self, node));
        }
        for (int32_t j = 0; node->released && j < node->input_count; j++) {
            GE_TRY(node->released[j] ? release_input(node, j) : GE_OK);
        }
        GE_TRY(pin_inputs(node));
    }
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        GE_TRY(pin(graph->module, graph->outputs.items[i].value));
    }
    return ge_graph_sort(graph);
}

ge_status ge_create_kernels(ge_compiler *compiler) {
    creator self = {.compiler = compiler, .shared.arena = &compiler->arena};
    self.buckets = ge_arena_allocate(&compiler->arena, BUCKETS, sizeof *self.buckets);
    if (!self.buckets) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < compiler->program->graphs.count; i++) {
        ge_graph *graph = compiler->program->graphs.items[i];
        ge_status status = create_graph(&self, graph);
        GE_TRY(i > 0 ? ge_defer_failure(compiler, graph) : status);
    }
    return GE_OK;
}
