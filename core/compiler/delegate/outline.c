/* Moves the nodes of a region into a graph of their own, and leaves one node in their place. */
#include "partition.h"

typedef struct outliner {
    ge_compiler *compiler;
    ge_graph *outer;
    ge_region *region;
    ge_value **map; /* by the index of an outer value */
    GE_LIST(ge_value *) inputs, outputs;
} outliner;

static bool is_member(const outliner *self, const ge_node *node) {
    return node && node->mark == self->outer->mark;
}

static ge_status take_input(outliner *self, ge_value *value) {
    ge_module *module = self->compiler->module;
    if (!value || self->map[value->index] || is_member(self, value->producer)) {
        return GE_OK;
    }
    if (value->constant) {
        /* Now, because a delegate may first ask for the data in a run, on any thread. */
        return ge_constant_pin(module, value->constant) ? GE_OK : GE_NO_MEMORY;
    }
    ge_port port = {.name = value->name, .tensor = value->tensor};
    ge_value *input = ge_ir_add_input(self->region->graph, &port, NULL);
    if (!input || !GE_PUSH(&self->compiler->operands, &self->inputs, value)) {
        return ge_module_fail_memory(module);
    }
    input->tensor = value->tensor;
    self->map[value->index] = input;
    return GE_OK;
}

static ge_status take_output(outliner *self, ge_value *value) {
    bool is_read_outside = value && value->output_uses > 0;
    for (int32_t i = 0; value && i < value->uses.count; i++) {
        const ge_node *reader = value->uses.items[i].node;
        is_read_outside = is_read_outside || !is_member(self, reader);
    }
    if (!is_read_outside) {
        return GE_OK;
    }
    ge_ir_add_output(self->region->graph, self->map[value->index], NULL);
    return GE_PUSH(&self->compiler->operands, &self->outputs, value)
               ? self->compiler->module->error.status
               : ge_module_fail_memory(self->compiler->module);
}

static ge_status extract(outliner *self, const ge_node_list *members) {
    for (int32_t i = 0; i < members->count; i++) {
        const ge_node *node = members->items[i];
        for (int32_t j = 0; j < node->input_count; j++) {
            GE_TRY(take_input(self, node->inputs[j]));
        }
        ge_node *copy = ge_copy_node(self->region->graph, node, self->map);
        if (!copy) {
            return self->compiler->module->error.status;
        }
        copy->follows_from_shapes = ge_is_shape_node(self->region->instance, node);
        for (int32_t j = 0; !node->is_shared && j < node->output_count; j++) {
            GE_TRY(take_output(self, node->outputs[j]));
        }
    }
    return GE_OK;
}

static void destroy_region(const void *pointer) {
    const ge_region *region = pointer;
    if (region->is_prepared && region->instance->delegate->release) {
        ge_delegate_lock(region->instance);
        region->instance->delegate->release(region->state);
        ge_delegate_unlock(region->instance);
    }
    ge_program_destroy(region->fallback);
    ge_graph_destroy(region->graph);
}

static ge_region *create_region(ge_compiler *compiler, ge_delegate_instance *instance) {
    ge_program *program = compiler->program;
    ge_module *module = compiler->module;
    ge_region *region = ge_arena_allocate(&program->arena, 1, sizeof *region);
    const char *name = ge_arena_format(&module->arena, "%s.%d", instance->delegate->name,
                                       ++instance->region_count);
    if (!region || !name || !ge_arena_defer(&program->kernel_memory, destroy_region, region)) {
        ge_module_fail_memory(module);
        return NULL;
    }
    *region = (ge_region){ge_graph_create(module, name), instance, program, .state = NULL};
    return region->graph ? region : NULL;
}

/* The nodes stay where they are. */
static ge_status fall_back(const outliner *self, const ge_node_list *members, ge_error *why) {
    ge_region *region = self->region;
    ge_module *module = self->compiler->module;
    ge_graph_destroy(region->graph);
    region->graph = NULL;
    ge_error_prepend(why, "its region failed to compile%s", why->message[0] ? ": " : "");
    if (region->program->flags & GE_MODEL_STRICT_DELEGATE) {
        return ge_node_fail(members->items[members->count - 1], GE_FAILED, "delegate '%s': %s",
                            region->instance->delegate->name, why->message);
    }
    ge_log(&module->registry->logger, GE_LOG_WARNING,
           "delegate '%s': %s; its %d nodes run on the CPU instead",
           region->instance->delegate->name, why->message, members->count);
    for (int32_t i = 0; i < members->count; i++) {
        GE_TRY(ge_refuse_node(members->items[i], region->instance, why->message));
    }
    return GE_OK;
}

static ge_status replace(const outliner *self, const ge_node_list *members) {
    ge_graph *graph = self->outer;
    ge_region *region = self->region;
    ge_node model = {.schema = ge_registry_find_op(graph->module->registry, "gengine.Region", 1),
                     .opset = GE_DEFAULT_OPSET,
                     .name = region->graph->name,
                     .location.file = members->items[0]->location.file};
    for (int32_t i = 0; i < members->count; i++) {
        if (!members->items[i]->is_shared) {
            ge_ir_remove_node(members->items[i]);
        }
    }
    ge_node *node = ge_ir_add_like(graph, &model, self->inputs.items, self->inputs.count,
                                   self->outputs.items, self->outputs.count);
    if (node) {
        node->region = region;
        node->phases = &ge_region_phases;
        node->kernel_name = region->instance->delegate->name;
        node->state = region->state;
        node->is_visited = true;
    }
    ge_ir_remove_unused(graph);
    return graph->module->error.status;
}

ge_status ge_outline_region(ge_compiler *compiler, ge_delegate_instance *instance,
                            const ge_node_list *members) {
    ge_graph *outer = members->items[0]->graph;
    ge_arena_reset(&compiler->operands);
    outliner self = {
        compiler, outer, create_region(compiler, instance),
        .map = ge_arena_allocate(&compiler->operands, outer->values.count, sizeof(ge_value *))};
    if (!self.region || !self.map) {
        return ge_module_fail_memory(compiler->module);
    }
    GE_TRY(extract(&self, members));
    if (self.outputs.count == 0) {
        return GE_OK;
    }
    ge_error why = {0};
    ge_delegate_lock(instance);
    ge_status status =
        instance->delegate->prepare(instance->self, self.region->graph, &self.region->state, &why);
    ge_delegate_unlock(instance);
    self.region->is_prepared = status == GE_OK;
    why.message[sizeof why.message - 1] = '\0';
    return status == GE_OK ? replace(&self, members) : fall_back(&self, members, &why);
}
