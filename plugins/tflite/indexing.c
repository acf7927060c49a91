/* Lowers the operators that read, write or find elements by their indices. */
#include "import.h"

static ge_value *indices_of(tflite_op *op, int32_t index) {
    return tflite_cast(op->graph, tflite_stored(op, index), GE_INT64);
}

/* Swaps the `first` axes from `start` on with the `second` ones that follow them. */
static ge_value *swap_axes(ge_graph *graph, ge_value *x, int32_t rank, int32_t start, int32_t first,
                           int32_t second) {
    int64_t order[2 * GE_MAX_RANK];
    for (int32_t i = 0; i < rank; i++) {
        bool moves = i >= start && i < start + first + second;
        order[i] = moves ? start + (i - start + first) % (first + second) : i;
    }
    return first == 0 || second == 0 ? x : tflite_transpose(graph, x, rank, order);
}

/* GatherND has batch axes, but gathers only along the axis that follows them. */
static void gather_in_batches(tflite_op *op, int32_t axis, int32_t batch_axes) {
    ge_graph *graph = op->graph;
    int32_t rank = op->in[0]->declared.rank;
    int32_t index_rank = op->in[1]->declared.rank;
    axis += axis < 0 ? rank : 0;
    batch_axes += batch_axes < 0 ? index_rank : 0;
    if (batch_axes < 0 || batch_axes > axis || axis >= rank || batch_axes > index_rank) {
        tflite_fail(op, "its axes do not fit its inputs");
        return;
    }
    int32_t between = axis - batch_axes;
    int32_t added = index_rank - batch_axes;
    ge_value *x = swap_axes(graph, tflite_stored(op, 0), rank, batch_axes, between, 1);
    ge_value *indices = APPLY(graph, "Unsqueeze", indices_of(op, 1), LIST(graph, -1));
    x = emit(graph, "GatherND", OPERANDS(x, indices), ATTRIBUTES(INT("batch_dims", batch_axes)));
    FINISH(op, "Identity", swap_axes(graph, x, rank - 1 + added, batch_axes, added, between));
}

static void lower_gather(tflite_op *op) {
    enum { AXIS, BATCH_AXES };
    int32_t axis = flat_int(op->options, AXIS);
    if (flat_int(op->options, BATCH_AXES) != 0) {
        gather_in_batches(op, axis, flat_int(op->options, BATCH_AXES));
    } else {
        tflite_finish(op, "Gather", OPERANDS(tflite_stored(op, 0), indices_of(op, 1)),
                      ATTRIBUTES(INT("axis", axis)));
    }
}

static void lower_gather_nd(tflite_op *op) {
    FINISH(op, "GatherND", tflite_stored(op, 0), indices_of(op, 1));
}

/* A quantised table stays as it is, and only the rows that are read become floats. */
static void lower_embedding_lookup(tflite_op *op) {
    ge_graph *graph = op->graph;
    tflite_tensor *table = op->in[1];
    ge_value *indices = tflite_stored(op, 0);
    if (table->scales.count == 0 || op->out[0]->declared.type != GE_FLOAT32) {
        FINISH(op, "Gather", tflite_stored(op, 1), indices);
        return;
    }
    ge_value *rows = APPLY(graph, "Gather", tflite_stored(op, 1), indices);
    ge_value *scale = tflite_scale(graph, table);
    ge_value *zero_point = tflite_zero_point(graph, table);
    if (table->scales.count > 1 && table->quantized_axis == 0) {
        scale = APPLY(graph, "Gather", scale, indices);
        zero_point = APPLY(graph, "Gather", zero_point, indices);
    }
    tflite_finish(op, "DequantizeLinear", OPERANDS(rows, scale, zero_point),
                  ATTRIBUTES(INT("axis", table->quantized_axis)));
}

static void lower_scatter_nd(tflite_op *op) {
    ge_value *zero = tflite_number(op->graph, op->out[0]->declared.type, 0);
    ge_value *zeros = APPLY(op->graph, "Expand", zero, tflite_list(op, 2));
    tflite_finish(op, "ScatterND", OPERANDS(zeros, indices_of(op, 0), tflite_stored(op, 1)),
                  ATTRIBUTES(STRING("reduction", "add")));
}

static void lower_sparse_to_dense(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *indices = indices_of(op, 0);
    if (op->in[0]->declared.rank < 2) {
        indices = APPLY(graph, "Reshape", indices, LIST(graph, -1, 1));
    }
    ge_value *count = emit(graph, "Shape", OPERANDS(indices), ATTRIBUTES(INT("end", 1)));
    FINISH(op, "ScatterND", APPLY(graph, "Expand", tflite_stored(op, 3), tflite_list(op, 1)),
           indices, APPLY(graph, "Expand", tflite_stored(op, 2), count));
}

/* The start is moved so that the update fits. */
static void lower_update_slice(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_stored(op, 0);
    ge_value *update = tflite_stored(op, 1);
    ge_value *shape = APPLY(graph, "Shape", update);
    ge_value *room = APPLY(graph, "Sub", APPLY(graph, "Shape", x), shape);
    ge_value *start =
        APPLY(graph, "Min", APPLY(graph, "Max", tflite_list(op, 2), LIST(graph, 0)), room);
    ge_value *pads = tflite_join(graph, start, APPLY(graph, "Sub", room, start));
    ge_value *covered = APPLY(graph, "Expand", tflite_number(graph, GE_BOOL, 1), shape);
    FINISH(op, "Where", APPLY(graph, "Pad", covered, pads), APPLY(graph, "Pad", update, pads), x);
}

/* A negative index selects nothing, where ONNX counts from the end. */
static void lower_one_hot(tflite_op *op) {
    enum { AXIS };
    ge_graph *graph = op->graph;
    ge_value *indices = indices_of(op, 0);
    ge_value *depth = APPLY(graph, "Squeeze", tflite_list(op, 1));
    ge_value *is_negative = APPLY(graph, "Less", indices, tflite_number(graph, GE_INT64, 0));
    ge_value *flat = LIST(graph, 1);
    ge_value *off_on = tflite_join(graph, APPLY(graph, "Reshape", tflite_stored(op, 3), flat),
                                   APPLY(graph, "Reshape", tflite_stored(op, 2), flat));
    tflite_finish(op, "OneHot",
                  OPERANDS(APPLY(graph, "Where", is_negative, depth, indices), depth, off_on),
                  ATTRIBUTES(INT("axis", flat_int(op->options, AXIS))));
}

static void lower_where(tflite_op *op) {
    FINISH(op, "Transpose", APPLY(op->graph, "NonZero", tflite_stored(op, 0)));
}

static void lower_unique(tflite_op *op) {
    const ge_node *unique = emit_node(op->graph, "Unique", 3, OPERANDS(tflite_stored(op, 0)),
                                      ATTRIBUTES(INT("sorted", 0)));
    FINISH(op, "Identity", ge_node_output(unique, 0));
    tflite_write_cast(op, 1, ge_node_output(unique, 2));
}

const tflite_builtin tflite_indexing[] = {
    {"DYNAMIC_UPDATE_SLICE", 3, 0, lower_update_slice, NULL},
    {"EMBEDDING_LOOKUP", 2, 0, lower_embedding_lookup, NULL},
    {"GATHER", 2, 0, lower_gather, NULL},
    {"GATHER_ND", 2, 0, lower_gather_nd, NULL},
    {"ONE_HOT", 4, 0, lower_one_hot, NULL},
    {"SCATTER_ND", 3, 0, lower_scatter_nd, NULL},
    {"SPARSE_TO_DENSE", 4, 0, lower_sparse_to_dense, NULL},
    {"UNIQUE", 1, 0, lower_unique, NULL},
    {"WHERE", 1, 0, lower_where, NULL},
    {0},
};
