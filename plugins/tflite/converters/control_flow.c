/* Lowers the operators that call subgraphs. */
#include "converters.h"

static ge_attribute callee(tflite_op *op, const char *attribute, int field) {
    return GE_GRAPH(attribute, tflite_subgraph(op->model, tflite_int_option(op, field)));
}

static void lower_if(tflite_op *op) {
    enum { THEN, ELSE };
    ge_value **inputs = tflite_inputs(op);
    if (!inputs) {
        return;
    }
    ge_value *branches[2];
    for (int field = THEN; field <= ELSE; field++) {
        branches[field] = ge_emit(op->graph, "Partial", inputs + 1, op->in_count - 1,
                                  GE_ATTRIBUTES(callee(op, "graph", field)));
    }
    ge_value *chosen = GE_EMIT(op->graph, "Switch", inputs[0], branches[THEN], branches[ELSE]);
    tflite_write(op, 0, op->out_count, "Call", GE_INPUTS(chosen), GE_NO_ATTRIBUTES);
}

static void lower_while(tflite_op *op) {
    enum { CONDITION, BODY };
    tflite_write(op, 0, op->out_count, "While", tflite_inputs(op), op->in_count,
                 GE_ATTRIBUTES(callee(op, "cond", CONDITION), callee(op, "body", BODY)));
}

/* A composite names a fused op, and brings a subgraph that computes the same. */
static void lower_composite(tflite_op *op) {
    enum { DECOMPOSITION = 1 };
    tflite_write(op, 0, op->out_count, "Call", tflite_inputs(op), op->in_count,
                 GE_ATTRIBUTES(callee(op, "graph", DECOMPOSITION)));
}

const tflite_converter tflite_control_flow[] = {
    {"IF", 1, 0, lower_if, NULL},
    {"STABLEHLO_COMPOSITE", 0, 0, lower_composite, NULL},
    {"WHILE", 1, 0, lower_while, NULL},
    {0},
};
