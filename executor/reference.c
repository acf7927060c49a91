/* The plain sequential interpreter: one node after another, each result in memory of its own. */
#include "reference.h"

#include <string.h>

/* A tensor, and how many values refer to it. */
typedef struct cell {
    ge_tensor tensor;
    int64_t references;
    bool owns_data;
} cell;

typedef struct variable {
    cell *cell;
    int32_t reads_left;
} variable;

/* One call in progress. They form a stack on the heap. */
typedef struct activation {
    struct activation *caller;
    const ge_graph *graph;
    const ge_node *tail_call; /* that led here, if one did */
    int32_t next;             /* the node that is running */
    int32_t depth;
    variable variables[];
} activation;

typedef struct interpreter {
    ge_run *run;
    ge_heap *heap;
    ge_error *error;
    ge_arena operands; /* of the node that is running */
    activation *top;
} interpreter;

static void release(ge_heap *heap, cell *item) {
    if (item && --item->references == 0) {
        if (item->owns_data) {
            ge_heap_free(heap, item->tensor.data, ge_tensor_bytes(&item->tensor));
        }
        ge_heap_free(heap, item, sizeof *item);
    }
}

/* Takes over the data if `owns_data`, even on failure. */
static cell *make_cell(ge_heap *heap, const ge_tensor *tensor, bool owns_data) {
    cell *item = ge_heap_allocate(heap, sizeof *item);
    if (item) {
        *item = (cell){*tensor, 1, owns_data};
    } else if (owns_data) {
        ge_heap_free(heap, tensor->data, ge_tensor_bytes(tensor));
    }
    return item;
}

static size_t activation_bytes(const ge_graph *graph) {
    return sizeof(activation) + (size_t)graph->values.count * sizeof(variable);
}

static activation *make_activation(ge_heap *heap, const ge_graph *graph) {
    activation *frame = ge_heap_zeroed(heap, 1, activation_bytes(graph));
    if (frame) {
        frame->graph = graph;
    }
    return frame;
}

static void destroy_activation(ge_heap *heap, activation *frame) {
    for (int32_t i = 0; i < frame->graph->values.count; i++) {
        release(heap, frame->variables[i].cell);
    }
    ge_heap_free(heap, frame, activation_bytes(frame->graph));
}

static void pop(interpreter *self) {
    activation *frame = self->top;
    self->top = frame->caller;
    destroy_activation(self->heap, frame);
}

/* Takes over the reference to `item`, which is NULL if memory ran out. */
static ge_status assign(interpreter *self, activation *frame, const ge_value *value, cell *item) {
    if (!item) {
        return ge_heap_fail(self->heap, self->error);
    }
    frame->variables[value->index] = (variable){item, value->uses.count + value->output_uses};
    return GE_OK;
}

/* A new reference to a value of the running graph; NULL if memory ran out. */
static cell *share(interpreter *self, const ge_value *value) {
    if (value->constant) {
        return make_cell(self->heap, &value->constant->tensor, false);
    }
    cell *item = self->top->variables[value->index].cell;
    item->references++;
    return item;
}

/* Frees what the running node was the last to read, and moves on. */
static void advance(interpreter *self) {
    activation *frame = self->top;
    const ge_node *node = frame->graph->nodes.items[frame->next++];
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        variable *read = value && !value->constant ? &frame->variables[value->index] : NULL;
        if (read && --read->reads_left == 0) {
            release(self->heap, read->cell);
            read->cell = NULL;
        }
    }
}

static const ge_tensor **gather_inputs(interpreter *self, const ge_node *node) {
    const ge_tensor **in = ge_arena_allocate(&self->operands, node->input_slots, sizeof *in);
    for (int32_t i = 0; in && i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value) {
            in[i] = value->constant ? ge_node_constant_input(node, i)
                                    : &self->top->variables[value->index].cell->tensor;
        }
    }
    return in;
}

static bool should_stop(void *run) {
    return ge_run_should_stop(run);
}

static ge_status evaluate(interpreter *self, const ge_node *node, const ge_tensor *const *in) {
    ge_tensor *results = ge_arena_allocate(&self->operands, node->output_slots, sizeof *results);
    ge_tensor **out = ge_arena_allocate(&self->operands, node->output_slots, sizeof *out);
    const char **names = ge_arena_allocate(&self->operands, node->output_slots, sizeof *names);
    if (!results || !out || !names) {
        return ge_heap_fail(self->heap, self->error);
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        out[i] = node->outputs[i] ? &results[i] : NULL;
    }
    ge_evaluation evaluation = {.heap = self->heap, .cancelled = should_stop, .user = self->run};
    int64_t start = self->run->observer ? ge_now_ns() : 0;
    GE_TRY(ge_node_evaluate(node, in, out, &evaluation, self->error));
    if (self->run->observer) {
        ge_event event = {.kind = GE_EVENT_NODE,
                          .start_ns = start,
                          .end_ns = ge_now_ns(),
                          .kernel = evaluation.setup.variant,
                          .flops = evaluation.setup.flops,
                          .outputs = (const ge_tensor *const *)out};
        ge_run_report(self->run, &event, node, names);
    }
    ge_status status = GE_OK;
    for (int32_t i = 0; i < node->output_count; i++) {
        if (out[i] &&
            assign(self, self->top, node->outputs[i], make_cell(self->heap, out[i], true))) {
            status = GE_NO_MEMORY;
        }
    }
    advance(self);
    return status;
}

static ge_status call(interpreter *self, const ge_node *node, const ge_tensor *const *in) {
    int32_t chosen = 0;
    GE_TRY(ge_node_choose(node, in, &chosen, self->error));
    const ge_branch *branch = &node->dispatch->branches.items[chosen];
    bool replaces_caller = node->dispatch->is_tail;
    int32_t depth = self->top->depth + !replaces_caller;
    GE_TRY(ge_call_check(node, branch->graph, depth, self->error));
    activation *callee = make_activation(self->heap, branch->graph);
    if (!callee) {
        return ge_heap_fail(self->heap, self->error);
    }
    ge_status status = GE_OK;
    for (int32_t i = 0; i < branch->argument_count && status == GE_OK; i++) {
        const ge_value *argument = node->inputs[branch->arguments[i]];
        if (argument) {
            status =
                assign(self, callee, branch->graph->inputs.items[i].value, share(self, argument));
        }
    }
    if (replaces_caller) {
        pop(self);
        callee->tail_call = node;
    }
    callee->caller = self->top;
    callee->depth = depth;
    self->top = callee;
    return status;
}

static ge_status return_to_caller(interpreter *self) {
    activation *caller = self->top->caller;
    const ge_node *node = caller->graph->nodes.items[caller->next];
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            cell *result = share(self, self->top->graph->outputs.items[i].value);
            GE_TRY(assign(self, caller, node->outputs[i], result));
        }
    }
    pop(self);
    advance(self);
    return GE_OK;
}

static ge_status interpret(interpreter *self) {
    for (;;) {
        if (ge_run_should_stop(self->run)) {
            return GE_CANCELLED;
        }
        const activation *frame = self->top;
        if (frame->next == frame->graph->nodes.count) {
            if (!frame->caller) {
                return GE_OK;
            }
            GE_TRY(return_to_caller(self));
            continue;
        }
        const ge_node *node = frame->graph->nodes.items[frame->next];
        ge_arena_reset(&self->operands);
        const ge_tensor **in = gather_inputs(self, node);
        if (!in) {
            return ge_heap_fail(self->heap, self->error);
        }
        GE_TRY(node->dispatch ? call(self, node, in) : evaluate(self, node, in));
    }
}

static ge_status enter_main(interpreter *self, const ge_graph *graph, const ge_tensor *inputs) {
    GE_TRY(ge_call_check(NULL, graph, 0, self->error));
    self->top = make_activation(self->heap, graph);
    if (!self->top) {
        return ge_heap_fail(self->heap, self->error);
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        GE_TRY(assign(self, self->top, graph->inputs.items[i].value,
                      make_cell(self->heap, &inputs[i], false)));
    }
    return GE_OK;
}

static ge_status copy_outputs(interpreter *self, ge_tensor *outputs) {
    const ge_graph *graph = self->top->graph;
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        const ge_value *value = graph->outputs.items[i].value;
        const ge_tensor *result = value->constant
                                      ? &value->constant->tensor
                                      : &self->top->variables[value->index].cell->tensor;
        size_t bytes = ge_tensor_bytes(result);
        outputs[i] = *result;
        outputs[i].data = ge_heap_allocate(self->heap, bytes);
        if (!outputs[i].data) {
            while (i-- > 0) {
                ge_heap_free(self->heap, outputs[i].data, ge_tensor_bytes(&outputs[i]));
            }
            return ge_heap_fail(self->heap, self->error);
        }
        if (bytes) {
            memcpy(outputs[i].data, result->data, bytes);
        }
    }
    return GE_OK;
}

static void add_callers(const activation *frame, ge_error *error) {
    for (int32_t position = 0; frame; frame = frame->caller) {
        const activation *caller = frame->caller;
        ge_call_site link = {frame->graph, caller ? caller->graph->nodes.items[caller->next] : NULL,
                             frame->tail_call, frame->depth};
        if (!ge_error_add_call(error, link, position++)) {
            return;
        }
    }
}

ge_status ge_reference_run(ge_run *run, const ge_program *program, const ge_tensor *inputs,
                           ge_tensor *outputs, ge_error *error) {
    interpreter self = {run, run->heap, error, {.heap = run->heap}, NULL};
    ge_status status = enter_main(&self, program->graphs.items[0], inputs);
    if (status == GE_OK) {
        status = interpret(&self);
    }
    if (status == GE_OK) {
        status = copy_outputs(&self, outputs);
    } else if (self.top && !ge_run_should_stop(run)) {
        add_callers(self.top, error);
    }
    while (self.top) {
        pop(&self);
    }
    ge_arena_clear(&self.operands);
    return status;
}
