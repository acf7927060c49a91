/* Groups the nodes that a delegate takes into as few regions as can be.
 *
 * A node's depth is the greatest number of times that a path to it leaves the taken nodes. Taken
 * nodes of one depth form a region. No path leaves a region and comes back, since leaving adds to
 * the depth; and some path goes from each region to the next through a node that was not taken.
 *
 * Shape arithmetic is copied into each region that reads it. The original joins a region only if it
 * reads a shape from inside, which spares handing out a whole tensor. Otherwise it stays for any
 * other readers, where the planner computes it, and adds to no depth. */
#include "partition.h"

#include <stdlib.h>

typedef struct placement {
    int32_t depth;
    int32_t exit_depth; /* of a reader that is not taken; above `depth` if it joins a region */
    bool is_taken;
    bool is_constant; /* it waits to be folded */
} placement;

typedef struct partition {
    ge_compiler *compiler;
    ge_graph *graph;
    ge_delegate_instance *instance;
    int32_t node_count; /* before any region was added */
    placement *placements;
    ge_node_list *regions; /* by depth */
} partition;

ge_status ge_refuse_node(ge_node *node, const ge_delegate_instance *instance, const char *reason) {
    ge_module *module = node->graph->module;
    node->refusal =
        ge_arena_format(&module->arena, "%s%s%s: %s", node->refusal ? node->refusal : "",
                        node->refusal ? "; " : "", instance->delegate->name, reason);
    return node->refusal ? GE_OK : ge_module_fail_memory(module);
}

static ge_status ask(const partition *self, ge_node *node, bool *is_taken) {
    const ge_delegate_instance *instance = self->instance;
    const char *reason = instance->decline_reason;
    if (!reason && ge_node_has_types(node, ge_plugin_of(instance->delegate)->newer_types)) {
        reason = "not offered, since it has a type that is newer than the plugin";
    }
    if (!reason && instance->takes_shapes) {
        GE_TRY(ge_node_find_shape_arithmetic(self->compiler, node));
    }
    if (!reason && ge_is_shape_node(instance, node)) {
        *is_taken = true;
        return GE_OK;
    }
    for (int32_t i = 0; !reason && i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        if (input && !input->constant && !ge_is_shape_node(instance, input->producer) &&
            ge_node_reads_value(node, i)) {
            reason = "not offered, since its shape depends on a value that the run computes";
        }
    }
    ge_delegate_lock(instance);
    reason = reason ? reason : instance->delegate->refuse(instance->self, node);
    ge_status status = reason ? ge_refuse_node(node, instance, reason) : GE_OK;
    ge_delegate_unlock(instance);
    *is_taken = !reason;
    return status == GE_OK ? self->graph->module->error.status : status;
}

static ge_status place_node(const partition *self, ge_node *node) {
    placement *own = &self->placements[node->index];
    if (!node->dispatch && !node->region) {
        GE_TRY(ask(self, node, &own->is_taken));
    }
    own->is_constant = ge_node_awaits_folding(node);
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
        const placement *earlier = producer ? &self->placements[producer->index] : NULL;
        if (earlier && !earlier->is_constant) {
            own->depth = (int32_t)ge_max(own->depth, earlier->depth);
            own->exit_depth = (int32_t)ge_max(own->exit_depth, earlier->exit_depth);
        }
    }
    if (!own->is_taken) {
        own->depth = own->exit_depth;
    } else if (!ge_is_shape_node(self->instance, node)) {
        own->exit_depth = own->depth + 1;
    }
    if (own->exit_depth > own->depth && !own->is_constant &&
        !GE_PUSH(&self->compiler->arena, &self->regions[own->depth], node)) {
        return ge_module_fail_memory(self->compiler->module);
    }
    return GE_OK;
}

static int compare_nodes(const void *a, const void *b) {
    return (*(ge_node *const *)a)->index - (*(ge_node *const *)b)->index;
}

/* A quantised pattern starts at DequantizeLinear nodes, so each region that reads one gets its own
 * copy, wherever the original stands. The same goes for whatever else only waits to be folded,
 * and for shape arithmetic. */
static ge_status rematerialize(const partition *self, ge_node_list *members) {
    uint32_t mark = ++self->graph->mark;
    for (int32_t i = 0; i < members->count; i++) {
        members->items[i]->mark = mark;
    }
    for (int32_t i = 0; i < members->count; i++) {
        const ge_node *node = members->items[i];
        for (int32_t j = 0; j < node->input_count; j++) {
            ge_node *producer = node->inputs[j] ? node->inputs[j]->producer : NULL;
            if (!producer || producer->mark == mark || producer->index >= self->node_count) {
                continue;
            }
            const placement *earlier = &self->placements[producer->index];
            if (earlier->is_taken &&
                (earlier->is_constant || ge_is_shape_node(self->instance, producer) ||
                 (producer->schema->op.flags & GE_OP_FOLDS_LATE))) {
                producer->mark = mark;
                producer->is_shared = true;
                if (!GE_PUSH(&self->compiler->arena, members, producer)) {
                    return ge_module_fail_memory(self->compiler->module);
                }
            }
        }
    }
    qsort(members->items, (size_t)members->count, sizeof *members->items, compare_nodes);
    return GE_OK;
}

static ge_status outline_members(const partition *self, ge_node_list *members) {
    int32_t count = 0;
    for (int32_t i = 0; i < members->count; i++) {
        members->items[i]->is_shared = false;
        members->items[count] = members->items[i];
        count += !members->items[i]->removed;
    }
    members->count = count;
    if (count == 0) {
        return GE_OK;
    }
    GE_TRY(rematerialize(self, members));
    return ge_outline_region(self->compiler, self->instance, members);
}

ge_status ge_partition_graph(ge_compiler *compiler, ge_graph *graph,
                             ge_delegate_instance *instance) {
    int32_t count = graph->nodes.count;
    partition self = {compiler,
                      graph,
                      instance,
                      count,
                      ge_arena_allocate(&compiler->arena, count, sizeof(placement)),
                      ge_arena_allocate(&compiler->arena, count / 2 + 1, sizeof(ge_node_list))};
    if (!self.placements || !self.regions) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < count; i++) {
        GE_TRY(place_node(&self, graph->nodes.items[i]));
    }
    /* Last to first, so that an original whose readers all took copies is gone by its turn. */
    for (int32_t depth = count / 2; depth >= 0; depth--) {
        GE_TRY(outline_members(&self, &self.regions[depth]));
    }
    return ge_graph_sort(graph);
}
