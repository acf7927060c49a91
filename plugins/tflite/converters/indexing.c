/* Lowers the operators that read, write or find elements by their indices. */
#include "converters.h"

static void lower_gather(tflite_op *op) {
    enum { AXIS, BATCH_AXES };
    int32_t batch_axes = tflite_int_option(op, BATCH_AXES);
    const ge_attribute axes[] = {GE_INT("axis", tflite_int_option(op, AXIS)),
                                 GE_INT("batch_dims", batch_axes)};
    tflite_finish(op, batch_axes ? "litert.Gather" : "Gather",
                  GE_INPUTS(tflite_raw(op, 0), tflite_indices_of(op, 1)), axes, batch_axes ? 2 : 1);
}

static void lower_gather_nd(tflite_op *op) {
    FINISH(op, "GatherND", tflite_raw(op, 0), tflite_indices_of(op, 1));
}

/* A quantised table stays as it is, and only the rows that are read become floats. Its bytes are
 * signed whatever their type says, and have no zero point. */
static void lower_embedding_lookup(tflite_op *op) {
    ge_graph *graph = op->graph;
    tflite_tensor *table = op->in[1];
    ge_type type = op->out[0]->known.type;
    ge_value *indices = tflite_indices_of(op, 0);
    if (table->blocks) {
        tflite_write_cast(op, 0, tflite_dequantize_blocks(op, 1, indices));
        return;
    }
    if (ge_type_size(table->known.type) != 1 || (type != GE_FLOAT32 && type != GE_FLOAT16)) {
        FINISH(op, "Gather", tflite_raw(op, 1), indices);
        return;
    }
    ge_value *rows =
        ge_emit_cast(graph, GE_EMIT(graph, "Gather", tflite_raw(op, 1), indices), GE_INT8);
    ge_value *scale = tflite_scale(graph, table);
    if (table->scales.count > 1 && table->quantized_axis == 0) {
        scale = GE_EMIT(graph, "Gather", scale, indices);
    }
    tflite_write_cast(op, 0,
                      ge_emit(graph, "DequantizeLinear", GE_INPUTS(rows, scale),
                              GE_ATTRIBUTES(GE_INT("axis", table->quantized_axis))));
}

static void lower_scatter_nd(tflite_op *op) {
    ge_value *zero = tflite_scalar(op->graph, op->out[0]->known.type, 0);
    ge_value *zeros = GE_EMIT(op->graph, "Expand", zero, tflite_ints(op, 2));
    tflite_finish(op, "ScatterND", GE_INPUTS(zeros, tflite_indices_of(op, 0), tflite_raw(op, 1)),
                  GE_ATTRIBUTES(GE_TEXT("reduction", "add")));
}

static void lower_sparse_to_dense(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *shape = tflite_ints(op, 1);
    ge_value *rows = ge_emit_concat(graph, GE_EMIT_INTS(graph, -1), GE_EMIT(graph, "Shape", shape));
    ge_value *indices = GE_EMIT(graph, "Reshape", tflite_indices_of(op, 0), rows);
    ge_value *count = ge_emit_dimensions(graph, indices, 0, 1);
    FINISH(op, "ScatterND",
           GE_EMIT(graph, "Expand", GE_EMIT(graph, "Squeeze", tflite_raw(op, 3)), shape), indices,
           GE_EMIT(graph, "Expand", tflite_raw(op, 2), count));
}

/* The start is moved so that the update fits. */
static void lower_update_slice(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, 0);
    ge_value *update = tflite_raw(op, 1);
    ge_value *shape = GE_EMIT(graph, "Shape", update);
    ge_value *room = GE_EMIT(graph, "Sub", GE_EMIT(graph, "Shape", x), shape);
    ge_value *start = GE_EMIT(
        graph, "Min", GE_EMIT(graph, "Max", tflite_ints(op, 2), GE_EMIT_INTS(graph, 0)), room);
    ge_value *pads = ge_emit_concat(graph, start, GE_EMIT(graph, "Sub", room, start));
    ge_value *covered = GE_EMIT(graph, "Expand", tflite_scalar(graph, GE_BOOL, 1), shape);
    FINISH(op, "Where", GE_EMIT(graph, "Pad", covered, pads), GE_EMIT(graph, "Pad", update, pads),
           x);
}

/* A negative index selects nothing, where ONNX counts from the end. */
static void lower_one_hot(tflite_op *op) {
    enum { AXIS };
    ge_graph *graph = op->graph;
    ge_value *indices = ge_emit_cast(graph, tflite_raw(op, 0), GE_INT64);
    ge_value *depth = GE_EMIT(graph, "Squeeze", tflite_ints(op, 1));
    ge_value *is_negative = GE_EMIT(graph, "Less", indices, tflite_scalar(graph, GE_INT64, 0));
    ge_value *flat = GE_EMIT_INTS(graph, 1);
    ge_value *off_on = ge_emit_concat(graph, GE_EMIT(graph, "Reshape", tflite_raw(op, 3), flat),
                                      GE_EMIT(graph, "Reshape", tflite_raw(op, 2), flat));
    tflite_finish(op, "OneHot",
                  GE_INPUTS(GE_EMIT(graph, "Where", is_negative, depth, indices), depth, off_on),
                  GE_ATTRIBUTES(GE_INT("axis", tflite_int_option(op, AXIS))));
}

/* Puts `diagonal` into matrices of `rows` by `columns`, which otherwise hold `rest`. */
static void set_diagonal(tflite_op *op, ge_value *diagonal, ge_value *rows, ge_value *columns,
                         ge_value *rest) {
    ge_graph *graph = op->graph;
    ge_value *last = GE_EMIT_INTS(graph, -1);
    ge_value *is_on =
        GE_EMIT(graph, "Equal", GE_EMIT(graph, "Unsqueeze", tflite_count_to(graph, rows), last),
                tflite_count_to(graph, columns));
    ge_value *lacking = GE_EMIT(graph, "Sub", rows, GE_EMIT(graph, "Min", rows, columns));
    ge_value *pads = GE_EMIT(graph, "Mul", GE_EMIT_INTS(graph, 0, 1), lacking);
    diagonal = GE_EMIT(graph, "Pad", diagonal, pads, NULL, last);
    FINISH(op, "Where", is_on, GE_EMIT(graph, "Unsqueeze", diagonal, last), rest);
}

static void lower_diagonal(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *size = ge_emit_gather(graph, GE_EMIT(graph, "Shape", tflite_raw(op, 0)), -1, 0);
    set_diagonal(op, tflite_raw(op, 0), size, size, tflite_scalar(graph, op->in[0]->known.type, 0));
}

static void lower_set_diagonal(tflite_op *op) {
    ge_value *shape = GE_EMIT(op->graph, "Shape", tflite_raw(op, 0));
    set_diagonal(op, tflite_raw(op, 1), ge_emit_gather(op->graph, shape, -2, 0),
                 ge_emit_gather(op->graph, shape, -1, 0), tflite_raw(op, 0));
}

static void lower_where(tflite_op *op) {
    FINISH(op, "Transpose", GE_EMIT(op->graph, "NonZero", tflite_raw(op, 0)));
}

static void lower_unique(tflite_op *op) {
    const ge_node *unique = ge_emit_node(op->graph, "Unique", 3, GE_INPUTS(tflite_raw(op, 0)),
                                         GE_ATTRIBUTES(GE_INT("sorted", 0)));
    FINISH(op, "Identity", ge_node_output(unique, 0));
    tflite_write_cast(op, 1, ge_node_output(unique, 2));
}

const tflite_converter tflite_indexing[] = {
    {"DYNAMIC_UPDATE_SLICE", 3, 0, lower_update_slice, NULL},
    {"EMBEDDING_LOOKUP", 2, TFLITE_BLOCKS, lower_embedding_lookup, NULL},
    {"GATHER", 2, 0, lower_gather, NULL},
    {"GATHER_ND", 2, 0, lower_gather_nd, NULL},
    {"MATRIX_DIAG", 1, 0, lower_diagonal, NULL},
    {"MATRIX_SET_DIAG", 2, 0, lower_set_diagonal, NULL},
    {"ONE_HOT", 4, 0, lower_one_hot, NULL},
    {"SCATTER_ND", 3, 0, lower_scatter_nd, NULL},
    {"SPARSE_TO_DENSE", 4, 0, lower_sparse_to_dense, NULL},
    {"UNIQUE", 1, 0, lower_unique, NULL},
    {"WHERE", 1, 0, lower_where, NULL},
    {0},
};
