/* Lowers each Call, with the Partials, Switches and Cases behind it, to one node that holds a tree
 * of choices. No closure is then left to build in a run. A Map is such a node, with one callee. */
#include "compile.h"

/* The Calls of a graph may share one large tree, which each of them copies. */
#define MOST_OPERANDS_IN_ALL (INT64_C(4) * GE_MAX_NODES)

typedef struct lowering {
    ge_graph *graph;
    ge_arena arena;
    int64_t operand_total;
    /* The rest is for one Call. A partial that has been met has the graph's mark, and its target
     * as its level. */
    const ge_node *call;
    int32_t first_argument; /* of the Call's own inputs */
    ge_dispatch *dispatch;
    GE_LIST(ge_value *) inputs;
    GE_LIST(const ge_node *) choosers; /* the Switch or Case of each choice */
    int32_t *slots;                    /* by value: where it last stood in `inputs` */
    int32_t slot_count;
} lowering;

static ge_status add_input(lowering *self, ge_value *value, int32_t *slot) {
    bool is_old = value->index < self->slot_count;
    *slot = is_old ? self->slots[value->index] : self->inputs.count;
    if (++self->operand_total > MOST_OPERANDS_IN_ALL) {
        return ge_node_fail(self->call, GE_LIMIT, "the calls of this graph have too many operands");
    }
    if (*slot >= self->dispatch->over && *slot < self->inputs.count &&
        self->inputs.items[*slot] == value) {
        return GE_OK;
    }
    *slot = self->inputs.count;
    if (is_old) {
        self->slots[value->index] = *slot;
    }
    return GE_PUSH(&self->arena, &self->inputs, value) ? GE_OK
                                                       : ge_module_fail_memory(self->graph->module);
}

static ge_status check_callee(const ge_node *call, const ge_graph *callee, int32_t given) {
    if (callee->index == 0) {
        return ge_node_fail(call, GE_INVALID, "the main graph cannot be called");
    }
    if (given > callee->inputs.count) {
        return ge_node_fail(call, GE_INVALID, "passes %d arguments, but graph '%s' has %d inputs",
                            given, callee->name, callee->inputs.count);
    }
    if (call->output_count != callee->outputs.count) {
        return ge_node_fail(call, GE_INVALID, "names %d results, but graph '%s' has %d outputs",
                            call->output_count, callee->name, callee->outputs.count);
    }
    return GE_OK;
}

/* `binder` is a Partial, or the Call itself if that names its graph. */
static ge_status add_branch(lowering *self, const ge_node *binder) {
    const ge_node *call = self->call;
    ge_graph *callee = (ge_graph *)ge_ir_attribute(binder, "graph")->pointer;
    int32_t bound = binder == call ? 0 : binder->input_count;
    int32_t given = bound + call->input_count - self->first_argument;
    GE_TRY(check_callee(call, callee, given));
    ge_branch branch = {.source = callee, .argument_count = callee->inputs.count};
    branch.arguments =
        ge_arena_allocate(&self->graph->arena, callee->inputs.count, sizeof(int32_t));
    if (!branch.arguments || !GE_PUSH(&self->graph->arena, &self->dispatch->branches, branch)) {
        return ge_module_fail_memory(self->graph->module);
    }
    for (int32_t i = 0; i < callee->inputs.count; i++) {
        const ge_graph_port *input = &callee->inputs.items[i];
        ge_value *argument = i < bound   ? binder->inputs[i]
                             : i < given ? call->inputs[i - bound + self->first_argument]
                                         : NULL;
        argument =
            argument ? argument : ge_ir_add_constant(self->graph, NULL, input->default_value);
        if (!argument) {
            return ge_node_fail(call, GE_INVALID,
                                "passes nothing for input %d, '%s', of graph '%s'", i + 1,
                                input->port.name, callee->name);
        }
        branch.arguments[i] = i;
        GE_TRY(i < self->dispatch->over ? GE_OK : add_input(self, argument, &branch.arguments[i]));
    }
    return GE_OK;
}

static ge_status find_target(lowering *self, const ge_value *partial, int32_t *target) {
    ge_node *node = partial->producer;
    if (node->mark != self->graph->mark) {
        node->mark = self->graph->mark;
        if (node->schema->builtin == GE_BUILTIN_PARTIAL) {
            node->level = self->dispatch->branches.count;
            GE_TRY(add_branch(self, node));
        } else {
            node->level = ~self->choosers.count;
            if (!GE_PUSH(&self->arena, &self->choosers, node)) {
                return ge_module_fail_memory(self->graph->module);
            }
        }
    }
    *target = node->level;
    self->operand_total++;
    return GE_OK;
}

static ge_status add_choice(lowering *self, const ge_node *chooser) {
    ge_choice choice = {.is_switch = chooser->schema->builtin == GE_BUILTIN_SWITCH,
                        .target_count = chooser->input_count - 1,
                        .location = chooser->location};
    GE_TRY(add_input(self, chooser->inputs[0], &choice.selector));
    choice.targets = ge_arena_allocate(&self->graph->arena, choice.target_count, sizeof(int32_t));
    if (!choice.targets || !GE_PUSH(&self->graph->arena, &self->dispatch->choices, choice)) {
        return ge_module_fail_memory(self->graph->module);
    }
    for (int32_t i = 0; i < choice.target_count; i++) {
        GE_TRY(find_target(self, chooser->inputs[i + 1], &choice.targets[i]));
    }
    return GE_OK;
}

/* They come first, and stand for themselves even if another operand is the same value. */
static ge_status add_mapped_inputs(lowering *self, const ge_node *map) {
    int64_t over = ge_ir_attribute(map, "over")->integer;
    if (over < 1 || over > map->input_count) {
        return ge_node_fail(map, GE_INVALID,
                            "'over' is %lld, and must be from 1 to its %d operands",
                            (long long)over, map->input_count);
    }
    for (int32_t i = 0; i < over; i++) {
        if (!map->inputs[i]) {
            return ge_node_fail(map, GE_INVALID, "lacks input %d, whose rows it takes", i + 1);
        }
        if (!GE_PUSH(&self->arena, &self->inputs, map->inputs[i])) {
            return ge_module_fail_memory(self->graph->module);
        }
    }
    self->dispatch->over = (int32_t)over;
    return GE_OK;
}

static ge_status lower_call(lowering *self, ge_node *call) {
    ge_graph *graph = self->graph;
    self->call = call;
    self->first_argument = ge_ir_attribute(call, "graph") ? 0 : 1;
    self->inputs.count = self->choosers.count = 0;
    self->dispatch = ge_arena_allocate(&graph->arena, 1, sizeof *self->dispatch);
    if (!self->dispatch) {
        return ge_module_fail_memory(graph->module);
    }
    self->dispatch->dequantizes = ge_ir_attribute(call, "dequantize")->integer != 0;
    GE_TRY(call->schema->builtin == GE_BUILTIN_MAP ? add_mapped_inputs(self, call) : GE_OK);
    graph->mark++;
    int32_t root = 0;
    GE_TRY(self->first_argument ? find_target(self, call->inputs[0], &root)
                                : add_branch(self, call));
    for (int32_t i = 0; i < self->choosers.count; i++) {
        GE_TRY(add_choice(self, self->choosers.items[i]));
    }
    ge_ir_remove_node(call);
    call->attribute_count = 0;
    ge_node *node = ge_ir_add_like(graph, call, self->inputs.items, self->inputs.count,
                                   call->outputs, call->output_count);
    if (node) {
        node->dispatch = self->dispatch;
        /* It keeps the Call's place, so that nodes run in the order in which they were written. */
        graph->nodes.items[call->index] = node;
        graph->nodes.count--;
    }
    return graph->module->error.status;
}

static ge_status lower_nodes(lowering *self) {
    ge_graph *graph = self->graph;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        node->salt = ge_salt_of((uint64_t)graph->index << 32 | (uint32_t)i);
        if (node->schema->builtin == GE_BUILTIN_WHILE) {
            GE_TRY(ge_lower_while(node));
        }
        if (node->schema->builtin == GE_BUILTIN_CALL || node->schema->builtin == GE_BUILTIN_MAP) {
            GE_TRY(lower_call(self, node));
        }
        if (graph->index > 0 && node->schema->has_effects) {
            graph->module->calls_are_impure = true;
        }
    }
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        if (node->outputs[0] && ge_value_is_partial(node->outputs[0])) {
            ge_ir_remove_node(node);
        }
    }
    graph->unused.count = 0;
    return ge_graph_sort(graph);
}

ge_status ge_lower_control_flow(ge_module *module) {
    for (int32_t i = 0; i < module->graphs.count; i++) {
        lowering self = {.graph = module->graphs.items[i], .arena.heap = module->heap};
        self.slot_count = self.graph->values.count;
        self.slots = ge_arena_allocate(&self.arena, self.slot_count, sizeof *self.slots);
        ge_status status = self.slots ? lower_nodes(&self) : ge_module_fail_memory(module);
        ge_arena_clear(&self.arena);
        GE_TRY(status);
    }
    return GE_OK;
}
