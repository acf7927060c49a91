/* Groups the nodes that a delegate takes into as few regions as can be.
 *
 * A node's depth is the greatest number of times that a path to it leaves the taken nodes. Taken
 * nodes of one depth form a region. No path leaves a region and comes back, since leaving adds to
 * the depth; and some path goes from each region to the next through a node that was not taken. */
#include "partition.h"

#include <stdlib.h>

typedef struct verdict {
    int32_t depth;
    bool is_taken;
    bool is_constant; /* it waits to be folded */
} verdict;

typedef struct partition {
    ge_compiler *compiler;
    ge_graph *graph;
    ge_engagement *engagement;
    int32_t node_count; /* before any region was added */
    verdict *verdicts;
    ge_node_list *regions; /* by depth */
} partition;

ge_status ge_refuse_node(ge_node *node, const ge_engagement *engagement, const char *reason) {
    ge_module *module = node->graph->module;
    node->refusal =
        ge_arena_format(&module->arena, "%s%s%s: %s", node->refusal ? node->refusal : "",
                        node->refusal ? "; " : "", engagement->delegate->name, reason);
    return node->refusal ? GE_OK : ge_module_fail_memory(module);
}

static ge_status ask(const partition *self, ge_node *node, bool *is_taken) {
    const ge_engagement *engagement = self->engagement;
    const char *reason = engagement->excuse;
    for (int32_t i = 0; !reason && i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant && ge_node_reads_value(node, i)) {
            reason = "not offered, since its shape depends on a value that the run computes";
        }
    }
    ge_engagement_enter(engagement);
    reason = reason ? reason : engagement->delegate->refuse(engagement->self, node);
    ge_status status = reason ? ge_refuse_node(node, engagement, reason) : GE_OK;
    ge_engagement_leave(engagement);
    *is_taken = !reason;
    return status == GE_OK ? self->graph->module->error.status : status;
}

static ge_status judge(const partition *self, ge_node *node) {
    verdict *own = &self->verdicts[node->index];
    if (!node->dispatch && !node->region) {
        GE_TRY(ask(self, node, &own->is_taken));
    }
    own->is_constant = ge_node_awaits_folding(node);
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
        const verdict *earlier = producer ? &self->verdicts[producer->index] : NULL;
        if (earlier && !earlier->is_constant) {
            int32_t depth = earlier->depth + (earlier->is_taken && !own->is_taken);
            own->depth = depth > own->depth ? depth : own->depth;
        }
    }
    if (own->is_taken && !own->is_constant &&
        !GE_PUSH(&self->compiler->arena, &self->regions[own->depth], node)) {
        return ge_module_fail_memory(self->compiler->module);
    }
    return GE_OK;
}

static int compare_nodes(const void *a, const void *b) {
    return (*(ge_node *const *)a)->index - (*(ge_node *const *)b)->index;
}

/* A quantised pattern starts at DequantizeLinear nodes, so each region that reads one gets its own
 * copy, wherever the original stands. The same goes for whatever else only waits to be folded. */
static ge_status add_preludes(const partition *self, ge_node_list *members) {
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
            const verdict *earlier = &self->verdicts[producer->index];
            if (earlier->is_taken &&
                (earlier->is_constant || (producer->schema->op.flags & GE_OP_FOLDS_LATE))) {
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

static ge_status contract(const partition *self, ge_node_list *members) {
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
    GE_TRY(add_preludes(self, members));
    return ge_contract_region(self->compiler, self->engagement, members);
}

ge_status ge_partition_graph(ge_compiler *compiler, ge_graph *graph, ge_engagement *engagement) {
    int32_t count = graph->nodes.count;
    partition self = {compiler,
                      graph,
                      engagement,
                      count,
                      ge_arena_allocate(&compiler->arena, count, sizeof(verdict)),
                      ge_arena_allocate(&compiler->arena, count / 2 + 1, sizeof(ge_node_list))};
    if (!self.verdicts || !self.regions) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < count; i++) {
        GE_TRY(judge(&self, graph->nodes.items[i]));
    }
    /* Last to first, so that an original whose readers all took copies is gone by its turn. */
    for (int32_t depth = count / 2; depth >= 0; depth--) {
        GE_TRY(contract(&self, &self.regions[depth]));
    }
    return ge_graph_sort(graph);
}
