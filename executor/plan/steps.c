/* Turns a graph's nodes into steps: infers shapes, computes what follows from them, and prepares
 * the kernels whose shapes are known. */
#include "base/tensor.h"
#include "planner.h"

/* What planning may compute from shapes, such as a Reshape's operand or a table of positions. */
#define MOST_BYTES_OF_A_NODE ((size_t)16 << 10)
#define MOST_BYTES_OF_A_PLAN ((size_t)256 << 10)

typedef struct step_builder {
    ge_planner *planner;
    ge_plan *plan;
    const ge_tensor **known; /* by value, for those that planning computed */
    int32_t *slots;          /* by value, for the rest */
    size_t known_bytes;
    /* For a graph with state. The links are 1 + the index of a state, or 0 for none. */
    bool *is_read;       /* by state */
    int32_t *first_link; /* by value: the states whose next value it is */
    int32_t *next_link;  /* by state */
} step_builder;

/* What planning knows of a node's inputs. */
typedef struct input_facts {
    bool has_shapes;    /* of all inputs */
    bool can_prepare;   /* and the values that prepare reads */
    bool has_values;    /* of all inputs */
    bool follows_shape; /* one was computed here, so the compiler could not fold it */
} input_facts;

static void set_operand(step_builder *self, int32_t position, const ge_value *value) {
    ge_plan *plan = self->plan;
    const ge_tensor *tensor = NULL;
    int32_t slot = -1;
    if (value) {
        tensor = value->constant ? &value->constant->tensor : self->known[value->index];
        slot = tensor ? -1 : self->slots[value->index];
    }
    plan->operands[position] = slot < 0 ? tensor : &plan->tensors[slot];
    plan->operand_slots[position] = slot;
}

static void add_slot(step_builder *self, const ge_value *value, const ge_tensor *tensor) {
    self->slots[value->index] = self->plan->slot_count;
    self->plan->tensors[self->plan->slot_count] = *tensor;
    self->plan->tensors[self->plan->slot_count++].data = NULL;
}

static input_facts add_operands(step_builder *self, ge_step *step) {
    ge_plan *plan = self->plan;
    const ge_node *node = step->node;
    input_facts facts = {true, true, true, false};
    for (int32_t i = 0; i < node->input_slots; i++) {
        const ge_value *value = node->inputs[i];
        set_operand(self, step->inputs + i, value);
        if (value && value->constant) {
            plan->operands[step->inputs + i] = ge_node_constant_input(node, i);
        } else if (value && self->known[value->index]) {
            facts.follows_shape = true;
        } else if (value) {
            facts.has_values = false;
            facts.has_shapes &= ge_tensor_count(plan->operands[step->inputs + i]) >= 0;
            facts.can_prepare &= facts.has_shapes && !ge_node_reads_value(node, i);
        }
    }
    for (int32_t i = 0; i < node->output_slots; i++) {
        if (node->outputs[i]) {
            add_slot(self, node->outputs[i], &node->outputs[i]->tensor);
        }
        set_operand(self, step->outputs + i, node->outputs[i]);
    }
    return facts;
}

static ge_tensor *const *outputs_of(const step_builder *self, const ge_step *step) {
    return (ge_tensor *const *)&self->plan->operands[step->outputs];
}

static bool is_worth_computing(const step_builder *self, const ge_node *node, input_facts facts) {
    uint32_t flags = node->schema->op.flags;
    return !node->region && !(flags & GE_OP_IMPURE) && self->known_bytes < MOST_BYTES_OF_A_PLAN &&
           (flags & GE_OP_READS_SHAPES_ONLY ? facts.can_prepare
                                            : facts.has_values && facts.follows_shape);
}

/* False leaves the node to the run, which then reports whatever is wrong with it. */
static bool compute(step_builder *self, const ge_step *step) {
    ge_plan *plan = self->plan;
    ge_tensor *const *out = outputs_of(self, step);
    ge_evaluation evaluation = {.heap = plan->memory.heap, .max_bytes = MOST_BYTES_OF_A_NODE};
    ge_status status = ge_node_evaluate(step->node, &plan->operands[step->inputs], out, &evaluation,
                                        self->planner->error);
    self->planner->lacks_memory |= status == GE_NO_MEMORY;
    for (int32_t i = 0; status == GE_OK && i < step->out_count; i++) {
        if (out[i]) {
            size_t bytes = ge_tensor_bytes(out[i]);
            ge_tensor *kept = ge_arena_copy(&plan->memory, out[i], 1, sizeof *kept);
            if (kept) {
                kept->data = ge_arena_copy(&plan->memory, out[i]->data, bytes, 1);
            }
            self->planner->lacks_memory |= !kept || !kept->data;
            ge_heap_free(evaluation.heap, out[i]->data, bytes);
            self->known[step->node->outputs[i]->index] = kept;
            self->known_bytes += bytes;
            plan->slot_count--;
        }
    }
    return status == GE_OK;
}

/* The compiler may know more of a shape than the shape rule does from a dynamic step's inputs. */
static void complete_shapes(const ge_step *step, ge_tensor *const *out, bool is_inferred) {
    for (int32_t i = 0; i < step->out_count; i++) {
        if (out[i] && (!is_inferred || ge_tensor_count(out[i]) < 0)) {
            const ge_tensor *compiled = &step->node->outputs[i]->tensor;
            if (!is_inferred || out[i]->rank < 0 || ge_tensor_count(compiled) >= 0) {
                *out[i] = *compiled;
            }
        }
    }
}

bool ge_step_has_shapes(const ge_plan *plan, const ge_step *step) {
    for (int32_t i = step->outputs; i < step->outputs + step->out_count; i++) {
        if (plan->operands[i] && ge_tensor_count(plan->operands[i]) < 0) {
            return false;
        }
    }
    return true;
}

static ge_status prepare(step_builder *self, ge_step *step, input_facts facts) {
    ge_plan *plan = self->plan;
    ge_planner *planner = self->planner;
    const ge_tensor *const *in = &plan->operands[step->inputs];
    ge_tensor *const *out = outputs_of(self, step);
    ge_status status = ge_node_infer(step->node, in, out, planner->error);
    if (!facts.can_prepare || status != GE_OK || !ge_step_has_shapes(plan, step)) {
        complete_shapes(step, out, status == GE_OK);
        step->kind = GE_STEP_DYNAMIC;
        return facts.can_prepare ? status : GE_OK;
    }
    if (planner->inference_depth > 0) {
        return GE_OK;
    }
    ge_prepared prepared;
    GE_TRY(ge_node_prepare(step->node, in, out, planner->threads, planner->contexts, &plan->memory,
                           &prepared, planner->error));
    const ge_setup *setup = &prepared.setup;
    step->run = prepared.is_empty ? NULL : setup->run;
    step->state = prepared.state;
    step->prepared = prepared.data;
    plan->cold[plan->step_count] = (ge_step_cold){.kernel = setup->variant, .flops = setup->flops};
    planner->infos[plan->step_count] = (ge_step_info){.aliases = prepared.aliases.items,
                                                      .alias_count = prepared.aliases.count,
                                                      .scratch_bytes = setup->scratch_bytes,
                                                      .cost_ns = setup->cost_ns};
    if (setup->task_scratch_bytes > planner->task_scratch_bytes) {
        planner->task_scratch_bytes = setup->task_scratch_bytes;
    }
    return GE_OK;
}

static void add_state_step(step_builder *self, ge_step_kind kind, int32_t state,
                           const ge_value *value) {
    ge_plan *plan = self->plan;
    bool is_write = kind == GE_STEP_WRITE_STATE;
    plan->cold[plan->step_count].state = state;
    plan->steps[plan->step_count++] = (ge_step){.kind = kind,
                                                .in_count = is_write,
                                                .out_count = !is_write,
                                                .inputs = plan->operand_count,
                                                .outputs = plan->operand_count + is_write};
    set_operand(self, plan->operand_count++, value);
}

/* For a value that has just come to exist. */
static void write_states(step_builder *self, const ge_value *value) {
    for (int32_t link = value ? self->first_link[value->index] : 0; link > 0;
         link = self->next_link[link - 1]) {
        add_state_step(self, GE_STEP_WRITE_STATE, link - 1, value);
        self->first_link[value->index] = 0;
    }
}

/* For a value that is about to be read, which may be a state. */
static void read_state(step_builder *self, const ge_value *value) {
    const ge_graph *graph = self->plan->graph;
    int32_t state = value && value->is_input
                        ? self->slots[value->index] - (graph->inputs.count - graph->state_count)
                        : -1;
    if (state >= 0 && !self->is_read[state]) {
        self->is_read[state] = true;
        add_state_step(self, GE_STEP_READ_STATE, state, value);
        write_states(self, value);
    }
}

/* Lists the next values, and writes those that are there before any step. */
static void start_states(step_builder *self) {
    const ge_graph *graph = self->plan->graph;
    const ge_graph_port *next = graph->outputs.items + graph->outputs.count - graph->state_count;
    for (int32_t i = 0; i < graph->state_count; i++) {
        self->next_link[i] = self->first_link[next[i].value->index];
        self->first_link[next[i].value->index] = i + 1;
    }
    for (int32_t i = 0; i < graph->state_count; i++) {
        const ge_value *value = next[i].value;
        if (value->constant || (value->is_input && self->slots[value->index] <
                                                       graph->inputs.count - graph->state_count)) {
            write_states(self, value);
        }
    }
}

static ge_status add_node(step_builder *self, const ge_node *node) {
    ge_plan *plan = self->plan;
    assert(node && !plan->has_tail); /* the order is complete, and a tail call is last */
    ge_step *step = &plan->steps[plan->step_count];
    *step = (ge_step){.node = node,
                      .in_count = node->input_count,
                      .out_count = node->output_count,
                      .inputs = plan->operand_count,
                      .outputs = plan->operand_count + node->input_slots};
    input_facts facts = add_operands(self, step);
    if (node->dispatch) {
        step->kind = GE_STEP_CALL;
        plan->has_tail = node->dispatch->is_tail;
        plan->has_calls |= !plan->has_tail;
        if (facts.has_shapes && node->dispatch->over == 0 &&
            (!plan->has_tail || self->planner->inference_depth > 0)) {
            ge_planner_infer_call(self->planner, step);
        }
    } else if (node->schema->builtin == GE_BUILTIN_APPEND) {
        step->kind = GE_STEP_APPEND;
        plan->cold[plan->step_count].kernel = "append";
    } else if (is_worth_computing(self, node, facts) && compute(self, step)) {
        return GE_OK;
    } else {
        ge_status status = prepare(self, step, facts);
        if (status != GE_OK) {
            ge_plan_explain(plan, step, plan->operands, plan->tensors, false, self->planner->error);
            return status;
        }
    }
    plan->operand_count = step->outputs + node->output_slots;
    plan->step_count += !plan->has_tail;
    return GE_OK;
}

static ge_status add_node_with_states(step_builder *self, const ge_node *node) {
    for (int32_t i = 0; i < node->input_count; i++) {
        read_state(self, node->inputs[i]);
    }
    GE_TRY(add_node(self, node));
    for (int32_t i = 0; !self->planner->lacks_memory && i < node->output_count; i++) {
        write_states(self, node->outputs[i]);
    }
    return GE_OK;
}

static void allocate(step_builder *self) {
    ge_planner *planner = self->planner;
    ge_plan *plan = self->plan;
    const ge_graph *graph = plan->graph;
    size_t steps = (size_t)graph->nodes.count + 2 * (size_t)graph->state_count;
    size_t operands = (size_t)graph->outputs.count + 2 * (size_t)graph->state_count;
    size_t slots = (size_t)graph->inputs.count;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        operands += (size_t)node->input_slots + (size_t)node->output_slots;
        slots += (size_t)node->output_count;
    }
    plan->steps = ge_planner_allocate(planner, steps, sizeof *plan->steps);
    plan->cold = ge_planner_allocate(planner, steps, sizeof *plan->cold);
    plan->tensors = ge_planner_allocate(planner, slots, sizeof *plan->tensors);
    plan->is_dynamic = ge_planner_allocate(planner, graph->inputs.count, sizeof *plan->is_dynamic);
    operands = operands < INT32_MAX ? operands : SIZE_MAX;
    plan->operands = ge_planner_allocate(planner, operands, sizeof *plan->operands);
    plan->operand_slots = ge_planner_allocate(planner, operands, sizeof *plan->operand_slots);
    planner->infos = ge_planner_temporary(planner, steps, sizeof *planner->infos);
    self->known = ge_planner_temporary(planner, graph->values.count, sizeof *self->known);
    self->slots = ge_planner_temporary(planner, graph->values.count, sizeof *self->slots);
    if (graph->state_count > 0) {
        self->is_read = ge_planner_temporary(planner, graph->state_count, sizeof(bool));
        self->first_link = ge_planner_temporary(planner, graph->values.count, sizeof(int32_t));
        self->next_link = ge_planner_temporary(planner, graph->state_count, sizeof(int32_t));
    }
}

ge_status ge_planner_make_steps(ge_planner *self, const ge_tensor *const *inputs) {
    ge_plan *plan = self->plan;
    const ge_graph *graph = plan->graph;
    step_builder builder = {.planner = self, .plan = plan};
    allocate(&builder);
    const ge_node **order = ge_planner_order(self);
    for (int32_t i = 0; !self->lacks_memory && i < graph->inputs.count; i++) {
        const ge_value *value = graph->inputs.items[i].value;
        plan->is_dynamic[i] = !inputs || !inputs[i];
        add_slot(&builder, value, plan->is_dynamic[i] ? &value->tensor : inputs[i]);
    }
    bool has_state = graph->state_count > 0;
    if (has_state && !self->lacks_memory) {
        start_states(&builder);
    }
    for (int32_t i = 0; !self->lacks_memory && i < graph->nodes.count; i++) {
        GE_TRY(has_state ? add_node_with_states(&builder, order[i]) : add_node(&builder, order[i]));
    }
    for (int32_t i = 0; has_state && !self->lacks_memory && i < graph->outputs.count; i++) {
        read_state(&builder, graph->outputs.items[i].value);
    }
    plan->results = plan->operand_count;
    for (int32_t i = 0; !self->lacks_memory && i < graph->outputs.count; i++) {
        set_operand(&builder, plan->operand_count++, graph->outputs.items[i].value);
    }
    return GE_OK;
}
