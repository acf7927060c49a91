/* Lowers the nodes that read or change a shape, and those that fill one. */
#include "converters.h"

/* The second input, or else the first attribute. */
static ge_value *list_operand(mindspore_op *op) {
    return op->in_count > 1 ? mindspore_ints(op, 1)
                            : mindspore_emit_list(op, mindspore_ints_attribute(op, 0));
}

static void lower_with_list(mindspore_op *op) {
    FINISH(op, op->converter->onnx, mindspore_input(op, 0), list_operand(op));
}

/* Without axes it removes all of size 1. */
static void lower_squeeze(mindspore_op *op) {
    mindspore_list axes =
        op->in_count > 1 ? mindspore_known_ints(op, 1) : mindspore_ints_attribute(op, 0);
    FINISH(op, "Squeeze", mindspore_input(op, 0), axes.count ? list_operand(op) : NULL);
}

static void lower_flatten(mindspore_op *op) {
    mindspore_finish(op, "Flatten", GE_INPUTS(mindspore_input(op, 0)),
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, 1))));
}

static bool is_order(mindspore_list order, const int64_t *four_axes) {
    return order.count == 4 && memcmp(order.items, four_axes, 4 * sizeof *four_axes) == 0;
}

/* An empty order reverses the axes. */
static void lower_transpose(mindspore_op *op) {
    mindspore_list order = mindspore_known_ints(op, 1);
    if (order.count < 0) {
        FINISH(op, "litert.Transpose", mindspore_input(op, 0), mindspore_ints(op, 1));
        return;
    }
    bool moves_first = is_order(order, (int64_t[]){0, 3, 1, 2});
    if ((moves_first || is_order(order, (int64_t[]){0, 2, 3, 1})) && op->in[0]->stated.rank != 4) {
        mindspore_finish(op, mindspore_move_channels.name, GE_INPUTS(mindspore_input(op, 0)),
                         GE_ATTRIBUTES(GE_TEXT("to", moves_first ? "first" : "last")));
        return;
    }
    for (int32_t i = 0; i < order.count; i++) {
        order.items[i] += order.items[i] < 0 ? order.count : 0;
    }
    mindspore_finish(op, "Transpose", GE_INPUTS(mindspore_input(op, 0)),
                     &GE_INTS("perm", order.count, order.items), order.count > 0);
}

/* A constant size of -1 keeps the input's, as 1 does. A computed list stays as it is, so that the
 * compiler can follow its sizes. */
static void lower_broadcast(mindspore_op *op) {
    ge_value *sizes = list_operand(op);
    FINISH(op, "Expand", mindspore_input(op, 0),
           ge_value_is_constant(sizes) ? GE_EMIT(op->graph, "Abs", sizes) : sizes);
}

static void lower_tile(mindspore_op *op) {
    mindspore_list axes = mindspore_ints_attribute(op, 0);
    for (int32_t i = 0; i < axes.count; i++) {
        if (axes.items[i] != i) {
            mindspore_note_missing(op, "chosen axes");
        }
    }
    FINISH(op, "Tile", mindspore_input(op, 0), mindspore_ints(op, 1));
}

static void lower_shape(mindspore_op *op) {
    mindspore_write_int32(op, GE_EMIT(op->graph, op->converter->onnx, mindspore_raw(op, 0)));
}

/* The result is a list of one number. */
static void lower_rank(mindspore_op *op) {
    ge_value *shape = GE_EMIT(op->graph, "Shape", mindspore_raw(op, 0));
    mindspore_write_int32(op, GE_EMIT(op->graph, "Shape", shape));
}

static void fill(mindspore_op *op, ge_value *element, ge_value *shape) {
    FINISH(op, "Expand", GE_EMIT(op->graph, "Squeeze", element), shape);
}

static void lower_fill(mindspore_op *op) {
    fill(op, mindspore_input(op, 0), mindspore_ints(op, 1));
}

static void lower_zeros_like(mindspore_op *op) {
    fill(op, mindspore_number(op, 0), GE_EMIT(op->graph, "Shape", mindspore_raw(op, 0)));
}

static void lower_ones_like(mindspore_op *op) {
    fill(op, mindspore_number(op, 1), GE_EMIT(op->graph, "Shape", mindspore_raw(op, 0)));
}

/* The value is stored as a float, whatever its type. */
static void lower_constant_of_shape(mindspore_op *op) {
    enum { TYPE, VALUE };
    ge_graph *graph = op->graph;
    ge_flatbuffer_vector values = ge_flatbuffer_items(op->node->attributes, VALUE, sizeof(float));
    int32_t bits = values.count ? (int32_t)ge_flatbuffer_int_at(values, 0) : 0;
    ge_type type = mindspore_type(mindspore_long(op, TYPE, 0));
    ge_value *value = ge_emit_scalar(graph, GE_FLOAT32, &bits);
    fill(op, ge_emit_cast(graph, value, mindspore_held_type(type)), mindspore_ints(op, 0));
}

/* Without inputs, its attributes give int32. */
static void lower_range(mindspore_op *op) {
    enum { START = 1 };
    ge_value *operands[3];
    for (int32_t i = 0; i < 3; i++) {
        int32_t stated = (int32_t)mindspore_long(op, START + i, i == 2);
        operands[i] = op->in_count >= 3 ? GE_EMIT(op->graph, "Squeeze", mindspore_raw(op, i))
                                        : ge_emit_scalar(op->graph, GE_INT32, &stated);
    }
    mindspore_finish(op, "Range", operands, 3, GE_NO_ATTRIBUTES);
}

const mindspore_converter mindspore_shapes[] = {
    {"BroadcastTo", 1, MINDSPORE_MOVES, lower_broadcast, NULL},
    {"ConstantOfShape", 1, MINDSPORE_RAW, lower_constant_of_shape, NULL},
    {"Dropout", 1, MINDSPORE_MOVES, mindspore_lower_directly, "Identity"},
    {"ExpandDims", 2, MINDSPORE_MOVES, lower_with_list, "Unsqueeze"},
    {"Fill", 2, MINDSPORE_MOVES, lower_fill, NULL},
    {"Flatten", 1, MINDSPORE_MOVES, lower_flatten, NULL},
    {"OnesLike", 1, 0, lower_ones_like, NULL},
    {"Range", 0, MINDSPORE_RAW, lower_range, NULL},
    {"Rank", 1, MINDSPORE_RAW, lower_rank, NULL},
    {"Reshape", 2, MINDSPORE_MOVES, lower_with_list, "Reshape"},
    {"Shape", 1, MINDSPORE_RAW, lower_shape, "Shape"},
    {"Size", 1, MINDSPORE_RAW, lower_shape, "Size"},
    {"Squeeze", 1, MINDSPORE_MOVES, lower_squeeze, NULL},
    {"TileFusion", 2, MINDSPORE_MOVES, lower_tile, NULL},
    {"Transpose", 2, MINDSPORE_MOVES, lower_transpose, NULL},
    {"Unsqueeze", 1, MINDSPORE_MOVES, lower_with_list, "Unsqueeze"},
    {"ZerosLike", 1, 0, lower_zeros_like, NULL},
    {0},
};
