/* Lowers the matrix multiplications. */
#include "converters.h"

/* An input of MatMulFusion. The attribute with its number transposes it. Its scales go with the
 * rows of the first, and with the columns of the second. */
static ge_value *matrix(mindspore_op *op, int32_t index) {
    bool is_transposed = mindspore_byte(op, index);
    int64_t scale_axis = is_transposed == (index == 0) ? -1 : -2;
    int32_t rank = op->in[index]->stated.rank;
    if (!is_transposed) {
        return mindspore_weights(op, index, scale_axis, 0, NULL);
    }
    if (rank < 2) {
        return ge_emit(op->graph, "Einsum", GE_INPUTS(mindspore_input(op, index)),
                       GE_ATTRIBUTES(GE_TEXT("equation", "...ij->...ji")));
    }
    int64_t order[GE_MAX_RANK];
    for (int32_t i = 0; i < rank; i++) {
        order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    }
    return mindspore_weights(op, index, scale_axis, rank, order);
}

static void finish_product(mindspore_op *op, ge_value *a, ge_value *b) {
    if (op->in_count > 2) {
        FINISH(op, "Add", GE_EMIT(op->graph, "MatMul", a, b), mindspore_bias(op));
    } else {
        FINISH(op, "MatMul", a, b);
    }
}

static void lower_matmul(mindspore_op *op) {
    enum { ACTIVATION = 2 };
    ge_value *a = matrix(op, 0);
    op->activation = mindspore_byte(op, ACTIVATION);
    finish_product(op, a, matrix(op, 1));
}

/* The weights have a row for each output. The input is cut into rows as long as those, and keeps
 * its axes before `axis` if the node says so. */
static void lower_full_connection(mindspore_op *op) {
    enum { USES_AXIS = 1, AXIS, ACTIVATION };
    ge_graph *graph = op->graph;
    ge_value *x = mindspore_raw(op, 0);
    bool keeps_axes = mindspore_byte(op, USES_AXIS) && mindspore_long(op, AXIS, 0) != 1;
    ge_value *outer = mindspore_byte(op, USES_AXIS)
                          ? ge_emit_dimensions(graph, x, 0, mindspore_long(op, AXIS, 0))
                          : GE_EMIT_INTS(graph, -1);
    ge_value *depth = ge_emit_dimensions(graph, mindspore_raw(op, 1), 1, 2);
    x = mindspore_dequantize(op, 0,
                             GE_EMIT(graph, "Reshape", x, ge_emit_concat(graph, outer, depth)));
    op->activation = mindspore_byte(op, ACTIVATION);
    if (keeps_axes) {
        finish_product(op, x, mindspore_weights(op, 1, 0, 2, (int64_t[]){1, 0}));
    } else {
        mindspore_finish(op, "Gemm", GE_INPUTS(x, mindspore_input(op, 1), mindspore_bias(op)),
                         GE_ATTRIBUTES(GE_INT("transB", 1)));
    }
}

const mindspore_converter mindspore_matmul[] = {
    {"FullConnection", 2, 0, lower_full_connection, NULL},
    {"MatMulFusion", 2, 0, lower_matmul, NULL},
    {0},
};
