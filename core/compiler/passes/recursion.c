/* Finds the graphs that can call each other: Tarjan's components, on a stack of its own. */
#include "passes.h"

typedef struct vertex {
    int32_t order, low; /* 0 until it is reached */
    int32_t component;  /* -1 while it is on the stack */
    int32_t caller, below;
    int32_t next_node, next_branch;
    bool is_on_cycle;
} vertex;

typedef struct search {
    const ge_module *module;
    bool follows_choices;
    vertex *vertices;
    int32_t reached, top;
    int32_t *finished; /* where the next member of a finished component goes */
} search;

/* The index of the graph's next callee, or -1. */
static int32_t next_callee(const search *self, int32_t index) {
    vertex *at = &self->vertices[index];
    const ge_graph *graph = self->module->graphs.items[index];
    for (; at->next_node < graph->nodes.count; at->next_node++, at->next_branch = 0) {
        const ge_dispatch *dispatch = graph->nodes.items[at->next_node]->dispatch;
        if (dispatch && (self->follows_choices || dispatch->choices.count + dispatch->over == 0) &&
            at->next_branch < dispatch->branches.count) {
            return dispatch->branches.items[at->next_branch++].source->index;
        }
    }
    return -1;
}

static int32_t enter(search *self, int32_t index, int32_t caller) {
    self->reached++;
    self->vertices[index] = (vertex){self->reached, self->reached, -1, caller, self->top, 0, 0, 0};
    self->top = index;
    return index;
}

static int32_t leave(search *self, int32_t index) {
    vertex *at = &self->vertices[index];
    if (at->low < at->order) {
        vertex *caller = &self->vertices[at->caller];
        caller->low = at->low < caller->low ? at->low : caller->low;
        return at->caller;
    }
    bool has_others = self->top != index;
    while (at->component < 0) {
        vertex *member = &self->vertices[self->top];
        member->component = index;
        member->is_on_cycle = member->is_on_cycle || has_others;
        *self->finished++ = self->top;
        self->top = member->below;
    }
    return at->caller;
}

static void search_from(search *self, int32_t root) {
    for (int32_t index = enter(self, root, -1); index >= 0;) {
        vertex *at = &self->vertices[index];
        int32_t callee = next_callee(self, index);
        if (callee < 0) {
            index = leave(self, index);
        } else if (self->vertices[callee].order == 0) {
            index = enter(self, callee, index);
        } else if (self->vertices[callee].component < 0) {
            int32_t order = self->vertices[callee].order;
            at->low = order < at->low ? order : at->low;
            at->is_on_cycle = true;
        }
    }
}

static const vertex *find_components(ge_compiler *compiler, bool follows_choices) {
    int32_t count = compiler->module->graphs.count;
    search self = {compiler->module,
                   follows_choices,
                   ge_arena_allocate(&compiler->arena, count, sizeof(vertex)),
                   0,
                   -1,
                   compiler->callees_first};
    for (int32_t i = 0; self.vertices && self.finished && i < count; i++) {
        if (self.vertices[i].order == 0) {
            search_from(&self, i);
        }
    }
    return self.vertices;
}

ge_status ge_find_recursion(ge_compiler *compiler) {
    int32_t count = compiler->module->graphs.count;
    compiler->sources = ge_arena_allocate(&compiler->arena, count, sizeof(ge_graph_info));
    compiler->callees_first = ge_arena_allocate(&compiler->arena, count, sizeof(int32_t));
    const vertex *plain = find_components(compiler, false);
    const vertex *all = find_components(compiler, true); /* last, for its order to stay */
    if (!compiler->sources || !compiler->callees_first || !all || !plain) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < count; i++) {
        compiler->sources[i] = (ge_graph_info){.component = all[i].component,
                                               .is_recursive = all[i].is_on_cycle,
                                               .always_recurses = plain[i].is_on_cycle};
    }
    return GE_OK;
}
