/* The sequential interpreter: one node after another, each result in memory of its own. */
#include "kernel.h"
#include "map.h"

/* A tensor, and how many values refer to it. */
typedef struct box {
    ge_tensor tensor;
    int64_t references;
    bool owns_data;
} box;

typedef struct variable {
    box *box;
    int32_t reads_left;
} variable;

/* One call in progress. They form a stack on the heap. */
typedef struct stack_frame {
    struct stack_frame *caller;
    const ge_graph *graph;
    const ge_node *tail_call; /* that led here, if one did */
    int32_t next;             /* the node that is running */
    int32_t depth;
    int64_t row, rows; /* if that node is a Map */
    uint64_t key;
    variable variables[];
} stack_frame;

typedef struct interpreter {
    ge_evaluation *evaluation;
    ge_heap *heap;
    ge_error *error;
    ge_arena operands; /* of the node that is running */
    stack_frame *top;
} interpreter;

static void release(ge_heap *heap, box *item) {
    if (item && --item->references == 0) {
        if (item->owns_data) {
            ge_heap_free(heap, item->tensor.data, ge_tensor_bytes(&item->tensor));
        }
        ge_heap_free(heap, item, sizeof *item);
    }
}

/* Takes over the data if `owns_data`, even on failure. */
static box *make_box(ge_heap *heap, const ge_tensor *tensor, bool owns_data) {
    box *item = ge_heap_allocate(heap, sizeof *item);
    if (item) {
        *item = (box){*tensor, 1, owns_data};
    } else if (owns_data) {
        ge_heap_free(heap, tensor->data, ge_tensor_bytes(tensor));
    }
    return item;
}

static size_t frame_bytes(const ge_graph *graph) {
    return sizeof(stack_frame) + (size_t)graph->values.count * sizeof(variable);
}

static stack_frame *make_frame(ge_heap *heap, const ge_graph *graph) {
    stack_frame *frame = ge_heap_zeroed(heap, 1, frame_bytes(graph));
    if (frame) {
        frame->graph = graph;
    }
    return frame;
}

static void destroy_frame(ge_heap *heap, stack_frame *frame) {
    for (int32_t i = 0; i < frame->graph->values.count; i++) {
        release(heap, frame->variables[i].box);
    }
    ge_heap_free(heap, frame, frame_bytes(frame->graph));
}

static void pop(interpreter *self) {
    stack_frame *frame = self->top;
    self->top = frame->caller;
    destroy_frame(self->heap, frame);
}

/* Takes over the reference to `item`, which is NULL if memory ran out. */
static ge_status assign(interpreter *self, stack_frame *frame, const ge_value *value, box *item) {
    if (!item) {
        return ge_heap_fail(self->heap, self->error);
    }
    frame->variables[value->index] = (variable){item, value->uses.count + value->output_uses};
    return GE_OK;
}

/* A new reference to a value of the running graph; NULL if memory ran out. */
static box *share(interpreter *self, const ge_value *value) {
    if (value->constant) {
        return make_box(self->heap, &value->constant->tensor, false);
    }
    box *item = self->top->variables[value->index].box;
    item->references++;
    return item;
}

/* Frees what the running node was the last to read, and moves on. */
static void advance(interpreter *self) {
    stack_frame *frame = self->top;
    const ge_node *node = frame->graph->nodes.items[frame->next++];
    frame->row = 0;
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        variable *read = value && !value->constant ? &frame->variables[value->index] : NULL;
        if (read && --read->reads_left == 0) {
            release(self->heap, read->box);
            read->box = NULL;
        }
    }
}

static ge_status evaluate(interpreter *self, const ge_node *node, ge_operands operands) {
    ge_evaluation *evaluation = self->evaluation;
    ge_tensor **out = operands.out;
    evaluation->key = self->top->key;
    GE_TRY((evaluation->evaluate ? evaluation->evaluate : ge_node_evaluate)(
        node, operands.in, out, evaluation, self->error));
    ge_status status = GE_OK;
    for (int32_t i = 0; i < node->output_count; i++) {
        if (out[i] &&
            assign(self, self->top, node->outputs[i], make_box(self->heap, out[i], true))) {
            status = GE_NO_MEMORY;
        }
    }
    advance(self);
    return status;
}

/* A reference to what a call passes: for a Map, perhaps a view of the current row. */
static box *pass(interpreter *self, const ge_node *node, const ge_branch *branch, int32_t index,
                 const ge_tensor *const *in) {
    int32_t operand = branch->arguments[index];
    if (!ge_map_slices(node, index)) {
        return share(self, node->inputs[operand]);
    }
    ge_tensor row = ge_map_row(in[operand], &branch->graph->inputs.items[index].port);
    row.data = (char *)row.data + self->top->row * ge_tensor_bytes(&row);
    return make_box(self->heap, &row, false);
}

static ge_status call(interpreter *self, const ge_node *node, const ge_tensor *const *in) {
    int32_t chosen = 0;
    GE_TRY(ge_node_choose(node, in, &chosen, self->error));
    const ge_branch *branch = &node->dispatch->branches.items[chosen];
    bool replaces_caller = node->dispatch->is_tail;
    int32_t depth = self->top->depth + !replaces_caller;
    GE_TRY(ge_call_check(node, branch->graph, depth, self->error));
    stack_frame *callee = make_frame(self->heap, branch->graph);
    if (!callee) {
        return ge_heap_fail(self->heap, self->error);
    }
    ge_status status = GE_OK;
    for (int32_t i = 0; i < branch->argument_count && status == GE_OK; i++) {
        status = assign(self, callee, branch->graph->inputs.items[i].value,
                        pass(self, node, branch, i, in));
    }
    callee->key = ge_key_at(ge_salt_apply(node->salt, self->top->key), self->top->row);
    if (replaces_caller) {
        pop(self);
        callee->tail_call = node;
    }
    callee->caller = self->top;
    callee->depth = depth;
    self->top = callee;
    return status;
}

/* `stacked` has no data yet. */
static ge_status start_result(interpreter *self, stack_frame *frame, const ge_value *value,
                              ge_tensor stacked) {
    stacked.data = ge_heap_allocate(self->heap, ge_tensor_bytes(&stacked));
    return assign(self, frame, value, stacked.data ? make_box(self->heap, &stacked, true) : NULL);
}

/* Calls the next row. The node runs again after each, until none is left. */
static ge_status map(interpreter *self, const ge_node *node, const ge_tensor *const *in) {
    stack_frame *frame = self->top;
    GE_TRY(ge_map_count_rows(node, in, &frame->rows, self->error));
    if (frame->row < frame->rows) {
        return call(self, node, in);
    }
    for (int32_t i = 0; frame->rows == 0 && i < node->output_count; i++) {
        ge_tensor empty;
        GE_TRY(ge_map_infer(node, in, i, &empty, self->error));
        GE_TRY(start_result(self, frame, node->outputs[i], empty));
    }
    advance(self);
    return GE_OK;
}

static const ge_tensor *output_of(const stack_frame *frame, int32_t index) {
    const ge_value *value = frame->graph->outputs.items[index].value;
    return value->constant ? &value->constant->tensor : &frame->variables[value->index].box->tensor;
}

static ge_status return_row(interpreter *self, stack_frame *caller, const ge_node *node) {
    for (int32_t i = 0; i < node->output_count; i++) {
        const ge_tensor *row = output_of(self->top, i);
        if (caller->row == 0) {
            ge_tensor shape;
            GE_TRY(ge_map_stack(node, row, caller->rows, &shape, self->error));
            GE_TRY(start_result(self, caller, node->outputs[i], shape));
        }
        const ge_tensor *stacked = &caller->variables[node->outputs[i]->index].box->tensor;
        GE_TRY(ge_map_check_row(i, row, stacked, self->error));
        size_t bytes = ge_tensor_bytes(row);
        if (bytes > 0) {
            memcpy((char *)stacked->data + caller->row * bytes, row->data, bytes);
        }
    }
    pop(self);
    caller->row++;
    return GE_OK;
}

static ge_status return_to_caller(interpreter *self) {
    stack_frame *caller = self->top->caller;
    const ge_node *node = caller->graph->nodes.items[caller->next];
    if (node->dispatch->over > 0) {
        return return_row(self, caller, node);
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            box *result = share(self, self->top->graph->outputs.items[i].value);
            GE_TRY(assign(self, caller, node->outputs[i], result));
        }
    }
    pop(self);
    advance(self);
    return GE_OK;
}

static ge_status interpret(interpreter *self) {
    for (;;) {
        if (ge_evaluation_cancelled(self->evaluation)) {
            return GE_CANCELLED;
        }
        const stack_frame *frame = self->top;
        if (frame->next == frame->graph->nodes.count) {
            if (!frame->caller) {
                return GE_OK;
            }
            GE_TRY(return_to_caller(self));
            continue;
        }
        const ge_node *node = frame->graph->nodes.items[frame->next];
        ge_arena_reset(&self->operands);
        ge_operands operands;
        if (!ge_operands_create(&self->operands, node, NULL, &operands)) {
            return ge_heap_fail(self->heap, self->error);
        }
        for (int32_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && !node->inputs[i]->constant) {
                operands.in[i] = &frame->variables[node->inputs[i]->index].box->tensor;
            }
        }
        GE_TRY(!node->dispatch            ? evaluate(self, node, operands)
               : node->dispatch->over > 0 ? map(self, node, operands.in)
                                          : call(self, node, operands.in));
    }
}

static ge_status enter_main(interpreter *self, const ge_graph *graph, const ge_tensor *inputs) {
    GE_TRY(ge_call_check(NULL, graph, 0, self->error));
    self->top = make_frame(self->heap, graph);
    if (!self->top) {
        return ge_heap_fail(self->heap, self->error);
    }
    self->top->key = self->evaluation->key;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        GE_TRY(assign(self, self->top, graph->inputs.items[i].value,
                      make_box(self->heap, &inputs[i], false)));
    }
    return GE_OK;
}

static ge_status copy_outputs(interpreter *self, ge_tensor *outputs) {
    const ge_graph *graph = self->top->graph;
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        const ge_tensor *result = output_of(self->top, i);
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

static void add_callers(const stack_frame *frame, ge_error *error) {
    for (int32_t position = 0; frame; frame = frame->caller) {
        const stack_frame *caller = frame->caller;
        ge_call_site site = {frame->graph, caller ? caller->graph->nodes.items[caller->next] : NULL,
                             frame->tail_call, frame->depth, caller ? caller->row : 0};
        if (!ge_error_add_call(error, site, position++)) {
            return;
        }
    }
}

ge_status ge_interpret(const ge_graph *graph, const ge_tensor *inputs, ge_tensor *outputs,
                       ge_evaluation *evaluation, ge_error *error) {
    interpreter self = {evaluation, evaluation->heap, error, {.heap = evaluation->heap}, NULL};
    ge_status status = enter_main(&self, graph, inputs);
    if (status == GE_OK) {
        status = interpret(&self);
    }
    if (status == GE_OK) {
        status = copy_outputs(&self, outputs);
    } else if (self.top && !ge_evaluation_cancelled(evaluation)) {
        add_callers(self.top, error);
    }
    while (self.top) {
        pop(&self);
    }
    ge_arena_clear(&self.operands);
    return status;
}
