/* Removes the dead code of a model in which an importer met something that no plugin has, so that
 * only what the outputs depend on is reported as missing. Liveness follows single arguments and
 * results through calls. Dead ones become placeholders, which leaves every signature as it is. */
#include "node.h"

typedef struct usage {
    bool *live_values, *live_nodes, *live_outputs;
    int32_t *positions; /* each value's place among the inputs, or its node's outputs */
    GE_LIST(const ge_node *) partials; /* the live ones that bind this graph */
} usage;

typedef struct analysis {
    ge_module *module;
    ge_arena arena;
    usage *graphs;
    GE_LIST(const ge_value *) pending;
    bool has_effects_in_calls;
} analysis;

static usage *usage_of(const analysis *self, const ge_graph *graph) {
    return &self->graphs[graph->index];
}

static bool is_live(const analysis *self, const ge_value *value) {
    return usage_of(self, value->graph)->live_values[value->index];
}

static bool is_kept(const analysis *self, const ge_node *node) {
    return usage_of(self, node->graph)->live_nodes[node->index];
}

static bool is_op(const ge_node *node, ge_builtin builtin) {
    return node && node->schema->builtin == builtin;
}

static const ge_graph *callee_of(const ge_node *partial) {
    return ge_ir_attribute(partial, "graph")->pointer;
}

static void need_value(analysis *self, const ge_value *value) {
    if (value && !is_live(self, value)) {
        usage_of(self, value->graph)->live_values[value->index] = true;
        if (!GE_PUSH(&self->arena, &self->pending, value)) {
            ge_module_fail_memory(self->module);
        }
    }
}

static void need_output(analysis *self, const ge_graph *graph, int32_t index) {
    if (index < graph->outputs.count) {
        usage_of(self, graph)->live_outputs[index] = true;
        need_value(self, graph->outputs.items[index].value);
    }
}

static void need_signature(analysis *self, const ge_graph *graph) {
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        need_value(self, graph->inputs.items[i].value);
    }
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        need_output(self, graph, i);
    }
}

static bool is_dead_argument(const analysis *self, const ge_node *node, int32_t index) {
    const ge_graph *callee = is_op(node, GE_BUILTIN_PARTIAL) ? callee_of(node) : NULL;
    const ge_graph_port *input =
        callee && index < callee->inputs.count ? &callee->inputs.items[index] : NULL;
    return input && input->port.tensor.type == GE_TYPE_UNKNOWN && !is_live(self, input->value);
}

static void need_node(analysis *self, const ge_node *node) {
    if (is_kept(self, node)) {
        return;
    }
    usage_of(self, node->graph)->live_nodes[node->index] = true;
    if (is_op(node, GE_BUILTIN_PARTIAL) &&
        !GE_PUSH(&self->arena, &usage_of(self, callee_of(node))->partials, node)) {
        ge_module_fail_memory(self->module);
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        need_value(self, is_dead_argument(self, node, i) ? NULL : node->inputs[i]);
    }
}

static void need_result(analysis *self, const ge_node *call, int32_t index) {
    const ge_node *source = call->inputs[0] ? call->inputs[0]->producer : NULL;
    for (int32_t i = 1; i <= 2; i++) {
        const ge_node *partial =
            source && is_op(source, GE_BUILTIN_SWITCH) ? source->inputs[i]->producer : source;
        if (is_op(partial, GE_BUILTIN_PARTIAL)) {
            need_output(self, callee_of(partial), index);
        }
    }
}

static void follow(analysis *self, const ge_value *value) {
    const usage *used = usage_of(self, value->graph);
    int32_t position = used->positions[value->index];
    if (value->producer) {
        need_node(self, value->producer);
    }
    if (is_op(value->producer, GE_BUILTIN_CALL)) {
        need_result(self, value->producer, position);
    }
    for (int32_t i = 0; value->is_input && i < used->partials.count; i++) {
        const ge_node *partial = used->partials.items[i];
        need_value(self, position < partial->input_count ? partial->inputs[position] : NULL);
    }
}

static const ge_node *sole_reader(const ge_node *node) {
    const ge_value *result = node->outputs[0];
    return result->uses.count == 1 ? result->uses.items[0].node : NULL;
}

/* The form in which importers write control flow, and the only one that is looked into. */
static bool is_called_plainly(const ge_node *node) {
    const ge_node *reader = is_op(node, GE_BUILTIN_PARTIAL) ? sole_reader(node) : NULL;
    reader = is_op(reader, GE_BUILTIN_SWITCH) ? sole_reader(reader) : reader;
    return reader && is_op(reader, GE_BUILTIN_CALL) && reader->input_count == 1;
}

static bool start_graph(analysis *self, const ge_graph *graph) {
    usage *used = usage_of(self, graph);
    used->live_values = ge_arena_allocate(&self->arena, graph->values.count, sizeof(bool));
    used->live_nodes = ge_arena_allocate(&self->arena, graph->nodes.count, sizeof(bool));
    used->live_outputs = ge_arena_allocate(&self->arena, graph->outputs.count, sizeof(bool));
    used->positions = ge_arena_allocate(&self->arena, graph->values.count, sizeof(int32_t));
    if (!used->live_values || !used->live_nodes || !used->live_outputs || !used->positions) {
        return false;
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        used->positions[graph->inputs.items[i].value->index] = i;
    }
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        for (int32_t k = 0; k < node->output_count; k++) {
            if (node->outputs[k]) {
                used->positions[node->outputs[k]->index] = k;
            }
        }
    }
    return true;
}

typedef void (*node_visitor)(analysis *self, ge_node *node);

static void visit_nodes(analysis *self, node_visitor visit) {
    for (int32_t i = 0; i < self->module->graphs.count; i++) {
        const ge_graph *graph = self->module->graphs.items[i];
        for (int32_t k = 0; k < graph->nodes.count; k++) {
            visit(self, graph->nodes.items[k]);
        }
    }
}

static void need_roots(analysis *self, ge_node *node) {
    if (node->schema->has_effects) {
        self->has_effects_in_calls |= node->graph->index > 0;
        need_node(self, node);
    }
    for (int32_t i = 0; i < node->attribute_count && !is_called_plainly(node); i++) {
        if (node->attributes[i].kind == GE_ATTRIBUTE_GRAPH) {
            need_signature(self, node->attributes[i].pointer);
        }
    }
}

static void need_call(analysis *self, ge_node *node) {
    if (is_op(node, GE_BUILTIN_CALL) || is_op(node, GE_BUILTIN_WHILE) ||
        is_op(node, GE_BUILTIN_MAP)) {
        need_node(self, node);
    }
}

static ge_status analyze(analysis *self) {
    ge_module *module = self->module;
    self->graphs = ge_arena_allocate(&self->arena, module->graphs.count, sizeof *self->graphs);
    for (int32_t i = 0; i < module->graphs.count; i++) {
        if (!self->graphs || !start_graph(self, module->graphs.items[i])) {
            return ge_module_fail_memory(module);
        }
    }
    need_signature(self, module->graphs.items[0]);
    for (int32_t i = 0; i < module->graphs.count; i++) {
        const ge_graph *graph = module->graphs.items[i];
        for (int32_t k = 0; k < graph->states.count; k++) {
            self->has_effects_in_calls |= i > 0;
            need_value(self, graph->states.items[k].next.value);
        }
    }
    visit_nodes(self, need_roots);
    if (self->has_effects_in_calls) {
        visit_nodes(self, need_call);
    }
    while (self->pending.count > 0) {
        follow(self, self->pending.items[--self->pending.count]);
    }
    return module->error.status;
}

static ge_value *add_placeholder(ge_graph *graph) {
    return ge_ir_add_tensor(graph, NULL, &(ge_tensor){.data = &(float){0}, .type = GE_FLOAT32},
                            false);
}

/* A dead result of a live call is a placeholder already, and a tail call must keep it. */
static void replace_dead_outputs(const analysis *self, ge_graph *graph) {
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        ge_graph_port *output = &graph->outputs.items[i];
        const ge_node *producer = output->value->producer;
        bool stays = usage_of(self, graph)->live_outputs[i] ||
                     (is_op(producer, GE_BUILTIN_CALL) && is_kept(self, producer) &&
                      !is_live(self, output->value));
        ge_ir_set_output(output, stays ? NULL : add_placeholder(graph));
    }
}

static void prune_node(analysis *self, ge_node *node) {
    if (!is_kept(self, node)) {
        ge_ir_remove_node(node);
        return;
    }
    if (is_op(node, GE_BUILTIN_MISSING)) {
        ge_module_note_missing(self->module, node->name);
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        if (is_dead_argument(self, node, i)) {
            ge_ir_set_input(node, i, add_placeholder(node->graph));
        }
    }
}

ge_status ge_module_prune(ge_module *module) {
    analysis self = {.module = module, .arena.heap = module->heap};
    if (analyze(&self) == GE_OK) {
        for (int32_t i = 0; i < module->graphs.count; i++) {
            replace_dead_outputs(&self, module->graphs.items[i]);
        }
        visit_nodes(&self, prune_node);
    }
    ge_arena_clear(&self.arena);
    for (int32_t i = 0; i < module->graphs.count; i++) {
        ge_graph_sort(module->graphs.items[i]);
    }
    return module->error.status;
}
