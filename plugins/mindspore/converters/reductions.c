/* Lowers the nodes that reduce, accumulate or rank along axes. */
#include "converters.h"

/* The axes from the first that the node lists to the last. */
static ge_value *axes_to_end(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *rest = ge_emit_dimensions(graph, mindspore_raw(op, 0),
                                        mindspore_known_int(op, 1, "an axis"), INT64_MAX);
    return GE_EMIT(graph, "Range", GE_EMIT(graph, "Neg", GE_EMIT(graph, "Size", rest)),
                   ge_emit_scalar(graph, GE_INT64, &(int64_t){0}),
                   ge_emit_scalar(graph, GE_INT64, &(int64_t){1}));
}

/* Without axes it reduces all. The coefficient counts only with reduce_to_end, and 0 is none. */
static void lower_reduce(mindspore_op *op) {
    enum { KEEPS_AXES, MODE, REDUCES_TO_END, COEFFICIENT };
    static const char *const modes[] = {
        "ReduceMean", "ReduceMax",       "ReduceMin", "ReduceProd",
        "ReduceSum",  "ReduceSumSquare", "ReduceL1",  "ReduceMin" /* of bools */,
        "ReduceL2"};
    uint8_t mode = (uint8_t)mindspore_byte(op, MODE);
    if (mode >= GE_COUNT_OF(modes)) {
        mindspore_note_missing(op, ge_graph_format(op->graph, "the mode %d", mode));
        return;
    }
    ge_value *inputs[] = {mindspore_input(op, 0), mindspore_byte(op, REDUCES_TO_END)
                                                      ? axes_to_end(op)
                                                      : mindspore_ints(op, 1)};
    ge_attribute keeps = GE_INT("keepdims", mindspore_byte(op, KEEPS_AXES) != 0);
    float coefficient =
        mindspore_byte(op, REDUCES_TO_END) ? mindspore_float(op, COEFFICIENT, 0) : 0;
    if (coefficient == 0 || coefficient == 1) {
        mindspore_finish(op, modes[mode], inputs, 2, &keeps, 1);
    } else {
        FINISH(op, "Mul", ge_emit(op->graph, modes[mode], inputs, 2, &keeps, 1),
               mindspore_number(op, coefficient));
    }
}

static void lower_arg(mindspore_op *op) {
    enum { AXIS, COUNT, KEEPS_AXIS, GIVES_VALUES };
    if (mindspore_long(op, COUNT, 1) > 1 || mindspore_byte(op, GIVES_VALUES)) {
        mindspore_note_missing(op, "top_k or out_max_value");
        return;
    }
    ge_value *x = mindspore_raw(op, 0);
    x = op->in[0]->stated.type == GE_BOOL ? ge_emit_cast(op->graph, x, GE_UINT8) : x;
    mindspore_write_int32(
        op, ge_emit(op->graph, op->converter->onnx, GE_INPUTS(x),
                    GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, AXIS, 0)),
                                  GE_INT("keepdims", mindspore_byte(op, KEEPS_AXIS) != 0))));
}

/* The converter leaves the attribute `largest` at 0, and the kernel does not read it. */
static void lower_top_k(mindspore_op *op) {
    enum { AXIS = 1 };
    const ge_node *top =
        ge_emit_node(op->graph, "TopK", 2, GE_INPUTS(mindspore_input(op, 0), mindspore_ints(op, 1)),
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, AXIS, 0))));
    FINISH(op, "Identity", ge_node_output(top, 0));
    mindspore_write_int32(op, ge_node_output(top, 1));
}

static void lower_cumsum(mindspore_op *op) {
    enum { IS_EXCLUSIVE, IS_REVERSED };
    ge_value *axis = GE_EMIT(op->graph, "Squeeze", mindspore_raw(op, 1));
    mindspore_finish(op, "CumSum", GE_INPUTS(mindspore_input(op, 0), axis),
                     GE_ATTRIBUTES(GE_INT("exclusive", mindspore_byte(op, IS_EXCLUSIVE) != 0),
                                   GE_INT("reverse", mindspore_byte(op, IS_REVERSED) != 0)));
}

/* The distinct elements in the order of their first places, and each element's number there. */
static void lower_unique(mindspore_op *op) {
    const ge_node *found = ge_emit_node(op->graph, "Unique", 3, GE_INPUTS(mindspore_raw(op, 0)),
                                        GE_ATTRIBUTES(GE_INT("sorted", 0)));
    FINISH(op, "Identity", ge_node_output(found, 0));
    mindspore_write_int32(op, ge_node_output(found, 2));
}

const mindspore_converter mindspore_reductions[] = {
    {"ArgMaxFusion", 1, MINDSPORE_RAW, lower_arg, "ArgMax"},
    {"ArgMinFusion", 1, MINDSPORE_RAW, lower_arg, "ArgMin"},
    {"CumSum", 2, 0, lower_cumsum, NULL},
    {"ReduceFusion", 1, 0, lower_reduce, NULL},
    {"TopKFusion", 2, MINDSPORE_KEEPS_RANGE, lower_top_k, NULL},
    {"Unique", 1, MINDSPORE_RAW, lower_unique, NULL},
    {0},
};
