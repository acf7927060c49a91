/* Lowers the nodes that pick or place elements by indices or by a condition. */
#include "converters.h"

static void lower_gather(mindspore_op *op) {
    int64_t axis = op->in_count > 2 ? mindspore_known_int(op, 2, "an axis") : 0;
    mindspore_finish(op, "Gather",
                     GE_INPUTS(mindspore_weights(op, 0, axis, 0, NULL), mindspore_indices(op, 1)),
                     GE_ATTRIBUTES(GE_INT("axis", axis)));
}

static void lower_gather_elements(mindspore_op *op) {
    mindspore_finish(op, "GatherElements",
                     GE_INPUTS(mindspore_input(op, 0), mindspore_indices(op, 2)),
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_known_int(op, 1, "an axis"))));
}

static void lower_gather_nd(mindspore_op *op) {
    FINISH(op, "GatherND", mindspore_input(op, 0), mindspore_indices(op, 1));
}

static void lower_scatter_elements(mindspore_op *op) {
    mindspore_finish(
        op, "ScatterElements",
        GE_INPUTS(mindspore_input(op, 0), mindspore_indices(op, 1), mindspore_input(op, 2)),
        GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, 0))));
}

static void scatter(mindspore_op *op, ge_value *x, ge_value *indices, ge_value *updates) {
    mindspore_finish(op, "ScatterND", GE_INPUTS(x, indices, updates),
                     GE_ATTRIBUTES(GE_TEXT("reduction", op->converter->onnx)));
}

static void lower_scatter_into(mindspore_op *op) {
    scatter(op, mindspore_input(op, 0), mindspore_indices(op, 1), mindspore_input(op, 2));
}

static void lower_scatter_nd(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *updates = mindspore_input(op, 1);
    ge_value *zero = GE_EMIT(graph, "CastLike", ge_emit_float(graph, 0), updates);
    scatter(op, GE_EMIT(graph, "Expand", zero, mindspore_ints(op, 2)), mindspore_indices(op, 0),
            updates);
}

static void lower_sparse_to_dense(mindspore_op *op) {
    enum { IN_INDICES, IN_SHAPE, IN_VALUES, IN_DEFAULT };
    ge_graph *graph = op->graph;
    ge_value *shape = mindspore_ints(op, IN_SHAPE);
    ge_value *indices =
        GE_EMIT(graph, "Reshape", mindspore_indices(op, IN_INDICES),
                ge_emit_concat(graph, GE_EMIT_INTS(graph, -1), GE_EMIT(graph, "Shape", shape)));
    ge_value *filler = GE_EMIT(graph, "Squeeze", mindspore_raw(op, IN_DEFAULT));
    scatter(op, GE_EMIT(graph, "Expand", filler, shape), indices,
            GE_EMIT(graph, "Expand", mindspore_raw(op, IN_VALUES),
                    ge_emit_dimensions(graph, indices, 0, 1)));
}

/* ONNX's form has its two values in one input, and counts a negative index from the end. In
 * TensorFlow's, with an input for each, such an index sets nothing. */
static void lower_one_hot(mindspore_op *op) {
    enum { IN_INDICES, IN_DEPTH, IN_ON, IN_OFF };
    ge_graph *graph = op->graph;
    ge_value *indices = mindspore_indices(op, IN_INDICES);
    ge_value *depth = GE_EMIT(graph, "Squeeze", mindspore_indices(op, IN_DEPTH));
    ge_value *values = mindspore_raw(op, IN_ON);
    if (op->in_count > IN_OFF) {
        ge_value *one = GE_EMIT_INTS(graph, 1);
        ge_value *zero = ge_emit_scalar(graph, GE_INT64, &(int64_t){0});
        indices = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", indices, zero), depth, indices);
        values = ge_emit_concat(graph, ge_emit_reshape(graph, mindspore_raw(op, IN_OFF), one),
                                ge_emit_reshape(graph, values, one));
    }
    mindspore_finish(op, "OneHot", GE_INPUTS(indices, depth, values),
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, 0))));
}

static void lower_non_zero(mindspore_op *op) {
    mindspore_write_int32(op, GE_EMIT(op->graph, "NonZero", mindspore_raw(op, 0)));
}

/* With one input, it gives a row for each element that is not zero. */
static void lower_where(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *condition = ge_emit_cast(graph, mindspore_raw(op, 0), GE_BOOL);
    if (op->in_count == 1) {
        mindspore_write_int32(op,
                              GE_EMIT(graph, "Transpose", GE_EMIT(graph, "NonZero", condition)));
    } else {
        FINISH(op, "Where", condition, mindspore_input(op, 1), mindspore_input(op, 2));
    }
}

static void lower_triangle(mindspore_op *op) {
    ge_value *diagonal = mindspore_indices(op, 1);
    mindspore_finish(op, "Trilu",
                     GE_INPUTS(mindspore_input(op, 0),
                               diagonal ? GE_EMIT(op->graph, "Squeeze", diagonal) : NULL),
                     GE_ATTRIBUTES(GE_INT("upper", strcmp(op->converter->name, "Triu") == 0)));
}

const mindspore_converter mindspore_indexing[] = {
    {"Gather", 2, MINDSPORE_MOVES, lower_gather, NULL},
    {"GatherD", 3, MINDSPORE_MOVES, lower_gather_elements, NULL},
    {"GatherNd", 2, MINDSPORE_MOVES, lower_gather_nd, NULL},
    {"NonZero", 1, MINDSPORE_RAW, lower_non_zero, NULL},
    {"OneHot", 3, MINDSPORE_RAW, lower_one_hot, NULL},
    {"ScatterElements", 3, 0, lower_scatter_elements, NULL},
    {"ScatterNd", 3, 0, lower_scatter_nd, "add"},
    {"ScatterNdUpdate", 3, 0, lower_scatter_into, "none"},
    {"Select", 3, 0, lower_where, NULL},
    {"SparseToDense", 4, MINDSPORE_RAW, lower_sparse_to_dense, "none"},
    {"TensorScatterAdd", 3, 0, lower_scatter_into, "add"},
    {"Tril", 1, 0, lower_triangle, NULL},
    {"Triu", 1, 0, lower_triangle, NULL},
    {"Where", 1, 0, lower_where, NULL},
    {0},
};
