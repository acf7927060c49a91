/* Lowers LSTM and GRU, whose weights the converter leaves in ONNX's layout and order of gates. */
#include "converters.h"

enum { IN_X, IN_WEIGHTS, IN_RECURRENCE, IN_BIAS, IN_HIDDEN, IN_CELL, IN_LENGTHS = IN_CELL };
enum { IS_BIDIRECTIONAL };

static ge_attribute direction(const mindspore_op *op) {
    return GE_TEXT("direction", mindspore_byte(op, IS_BIDIRECTIONAL) ? "bidirectional" : "forward");
}

static ge_value *batch_size(mindspore_op *op) {
    return ge_emit_dimensions(op->graph, mindspore_raw(op, IN_X), 1, 2);
}

/* A first state may lack the axis of the directions, or have one row for the whole batch. */
static ge_value *first_state(mindspore_op *op, int32_t index) {
    ge_graph *graph = op->graph;
    ge_value *one = GE_EMIT_INTS(graph, 1);
    return GE_EMIT(graph, "Expand", mindspore_input(op, index),
                   ge_emit_concat(graph, one, ge_emit_concat(graph, batch_size(op), one)));
}

static void lower_lstm(mindspore_op *op) {
    enum { CELL_ZONEOUT = 7, HIDDEN_ZONEOUT };
    if (op->in_count != IN_CELL + 1) {
        mindspore_note_missing(op, op->in_count > IN_CELL ? "a projection" : "its weights joined");
    } else if (mindspore_float(op, CELL_ZONEOUT, 0) != 0 ||
               mindspore_float(op, HIDDEN_ZONEOUT, 0) != 0) {
        mindspore_note_missing(op, "zoneout");
    } else {
        mindspore_write(op, 3, "LSTM",
                        GE_INPUTS(mindspore_input(op, IN_X), mindspore_input(op, IN_WEIGHTS),
                                  mindspore_input(op, IN_RECURRENCE), mindspore_input(op, IN_BIAS),
                                  NULL, first_state(op, IN_HIDDEN), first_state(op, IN_CELL)),
                        GE_ATTRIBUTES(direction(op)));
    }
}

static void lower_gru(mindspore_op *op) {
    ge_value *lengths = mindspore_raw(op, IN_LENGTHS);
    lengths = lengths ? GE_EMIT(op->graph, "Expand", lengths, batch_size(op)) : NULL;
    mindspore_write(op, 2, "GRU",
                    GE_INPUTS(mindspore_input(op, IN_X), mindspore_input(op, IN_WEIGHTS),
                              mindspore_input(op, IN_RECURRENCE), mindspore_input(op, IN_BIAS),
                              lengths, first_state(op, IN_HIDDEN)),
                    GE_ATTRIBUTES(direction(op)));
}

const mindspore_converter mindspore_recurrent[] = {
    {"GRU", 5, 0, lower_gru, NULL},
    {"LSTM", 4, 0, lower_lstm, NULL},
    {0},
};
