/* Lowers Scan to a loop that gathers one slice of each scanned input in each iteration. */
#include "import.h"

#include <stdio.h>

typedef struct scan {
    const onnx_node *node;
    proto_bytes body;
    int32_t state_count, scan_input_count;
    int64_t *input_axes, *input_directions, *output_axes, *output_directions;
} scan;

/* A list of `count` integers, which are zeros if the node does not state it. */
static int64_t *read_list(onnx_scope *scope, const onnx_node *node, const char *name,
                          int32_t count) {
    int64_t *items = ge_graph_allocate(scope->graph, (size_t)count + 1, sizeof *items);
    size_t stated =
        proto_repeated(onnx_find_attribute(scope, node->message, name).message, ATTRIBUTE_INTS,
                       PROTO_VARINT, items, sizeof *items, items ? (size_t)count : 0);
    if (stated != 0 && stated != (size_t)count) {
        onnx_node_fail(node, "'%s' needs %d items", name, count);
    }
    for (int32_t i = 0; items && i < count; i++) {
        if (items[i] < -GE_MAX_RANK || items[i] >= GE_MAX_RANK) {
            onnx_node_fail(node, "an item of '%s' is out of range", name);
        }
    }
    return items;
}

static ge_value *integer(ge_graph *graph, int64_t value) {
    return ge_emit_scalar(graph, GE_INT64, &value);
}

static ge_value *gather(ge_graph *graph, ge_value *value, ge_value *index, int64_t axis) {
    return ge_emit(graph, "Gather", GE_INPUTS(value, index), GE_ATTRIBUTES(GE_INT("axis", axis)));
}

/* The greatest length of the values along their axes, so that a shorter one fails the run. */
static ge_value *length_of(ge_graph *graph, ge_value *const *values, const int64_t *axes,
                           int32_t count) {
    ge_value *longest = NULL;
    for (int32_t i = 0; i < count; i++) {
        ge_value *shape = GE_EMIT(graph, "Shape", values[i]);
        ge_value *length = gather(graph, shape, integer(graph, axes[i]), 0);
        longest = i ? GE_EMIT(graph, "Max", longest, length) : length;
    }
    return longest;
}

static const ge_node *emit_scan(const scan *self, onnx_scope *scope, ge_value *const *operands,
                                ge_value *length) {
    int32_t count = self->state_count + self->scan_input_count;
    ge_value **inputs = ge_graph_allocate(scope->graph, (size_t)count, sizeof *inputs);
    onnx_loop loop;
    if (onnx_loop_open(&loop, scope, self->node, length, 0) != GE_OK) {
        return NULL;
    }
    ge_graph *body = loop.body.graph;
    for (int32_t i = 0; i < self->state_count; i++) {
        inputs[i] = onnx_loop_add_state(&loop, operands[i]);
    }
    for (int32_t i = 0; i < self->scan_input_count; i++) {
        ge_value *index = loop.counter->inner;
        if (self->input_directions[i]) {
            ge_value *last = GE_EMIT(scope->graph, "Sub", length, integer(scope->graph, 1));
            index = GE_EMIT(body, "Sub", onnx_capture(&loop.body, last), index);
        }
        ge_value *whole = onnx_capture(&loop.body, operands[self->state_count + i]);
        inputs[self->state_count + i] = gather(body, whole, index, self->input_axes[i]);
    }
    ge_value **outputs = onnx_import_subgraph(&loop.body, self->node, "body", inputs, count,
                                              self->node->output_count);
    if (!outputs) {
        return NULL;
    }
    onnx_loop_advance(&loop, self->body, 0, outputs);
    return onnx_loop_close(&loop, NULL, NULL, NULL);
}

/* Reverses the stacked rows, and moves their axis. Einsum does that without knowing the rank. */
static ge_value *orient_output(ge_graph *graph, ge_value *rows, int64_t direction, int64_t axis) {
    if (direction) {
        ge_value *last = GE_EMIT_INTS(graph, -1);
        ge_value *end = GE_EMIT_INTS(graph, INT64_MIN);
        ge_value *axes = GE_EMIT_INTS(graph, 0);
        rows = GE_EMIT(graph, "Slice", rows, last, end, axes, last);
    }
    if (axis == 0) {
        return rows;
    }
    static const char letters[GE_MAX_RANK + 1] = "abcdefghij";
    int passed = (int)(axis > 0 ? axis : -axis - 1);
    char equation[48];
    snprintf(equation, sizeof equation, axis > 0 ? "z%.*s...->%.*sz..." : "z...%.*s->...z%.*s",
             passed, letters, passed, letters);
    return ge_emit(graph, "Einsum", GE_INPUTS(rows), GE_ATTRIBUTES(GE_TEXT("equation", equation)));
}

static void lower_unbatched(const scan *self, onnx_scope *scope) {
    const onnx_node *node = self->node;
    ge_value *length = length_of(scope->graph, node->inputs + self->state_count, self->input_axes,
                                 self->scan_input_count);
    const ge_node *call = emit_scan(self, scope, node->inputs, length);
    for (int32_t i = 0; i < node->output_count; i++) {
        ge_value *result = ge_node_output(call, i);
        int32_t list = i - self->state_count;
        if (list >= 0) {
            result = orient_output(scope->graph, result, self->output_directions[list],
                                   self->output_axes[list]);
        }
        onnx_emit_into(scope->graph, "Identity", NULL, result, &node->outputs[i], 1);
    }
}

/* In opset 8 every operand has a batch axis, and the first one may give each sequence's length. */
static ge_status lower_batched(const scan *self, onnx_scope *scope) {
    const onnx_node *node = self->node;
    int32_t count = node->input_count - 1;
    ge_value **items = ge_graph_allocate(scope->graph, (size_t)count, sizeof *items);
    onnx_loop loop;
    ge_value *batch = length_of(scope->graph, node->inputs + count, (int64_t[]){0}, 1);
    GE_TRY(onnx_loop_open(&loop, scope, node, batch, 0));
    ge_graph *body = loop.body.graph;
    ge_value *index = loop.counter->inner;
    for (int32_t i = 0; i < count; i++) {
        items[i] = gather(body, onnx_capture(&loop.body, node->inputs[i + 1]), index, 0);
    }
    ge_value *length =
        length_of(body, items + self->state_count, self->input_axes, self->scan_input_count);
    ge_value *pads = NULL;
    if (node->inputs[0]) {
        ge_value *own = gather(body, onnx_capture(&loop.body, node->inputs[0]), index, 0);
        ge_value *rest = GE_EMIT(body, "Sub", length, own);
        pads = GE_EMIT(body, "Mul", rest, GE_EMIT_INTS(body, 0, 1));
        length = own;
    }
    const ge_node *call = emit_scan(self, &loop.body, items, length);
    int32_t position = 0;
    FOR_EACH(info, self->body, GRAPH_OUTPUT) {
        ge_value *result = ge_node_output(call, position);
        ge_tensor declared = {.type = onnx_port(info, NULL).tensor.type};
        if (position++ >= self->state_count && pads) {
            result = GE_EMIT(body, "Pad", result, pads, NULL, GE_EMIT_INTS(body, 0));
        }
        onnx_loop_add_scan_output(&loop, result, &declared);
    }
    onnx_loop_close(&loop, NULL, NULL, node->outputs);
    return ge_graph_status(scope->graph);
}

ge_status onnx_lower_scan(onnx_scope *scope, const onnx_node *node) {
    bool is_batched = node->opset < 9;
    int32_t count = node->input_count - is_batched;
    int64_t scanned = proto_int(
        onnx_find_attribute(scope, node->message, "num_scan_inputs").message, ATTRIBUTE_INT, 0);
    if (scanned < 1 || scanned > count || count - scanned > node->output_count) {
        return onnx_node_fail(node, "'num_scan_inputs' does not fit its inputs and outputs");
    }
    scan self = {.node = node,
                 .body = onnx_graph_attribute(scope, node, "body"),
                 .state_count = count - (int32_t)scanned,
                 .scan_input_count = (int32_t)scanned};
    int32_t scan_output_count = node->output_count - self.state_count;
    self.input_axes = read_list(scope, node, "scan_input_axes", self.scan_input_count);
    self.input_directions = read_list(
        scope, node, is_batched ? "directions" : "scan_input_directions", self.scan_input_count);
    self.output_axes = read_list(scope, node, "scan_output_axes", scan_output_count);
    self.output_directions = read_list(scope, node, "scan_output_directions", scan_output_count);
    GE_TRY(ge_graph_status(scope->graph));
    if (is_batched) {
        return lower_batched(&self, scope);
    }
    lower_unbatched(&self, scope);
    return ge_graph_status(scope->graph);
}
