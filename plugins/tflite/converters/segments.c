/* Lowers the operators that combine the rows of each segment, or find the bucket of a value. */
#include "converters.h"

#include <float.h>

/* Combines slices of `updates` at `places`, as ScatterND has them, in an array of `shape`. */
static ge_value *combine(ge_graph *graph, ge_value *initial, ge_value *shape, ge_value *places,
                         ge_value *updates, const char *reduction) {
    return ge_emit(graph, "ScatterND",
                   GE_INPUTS(GE_EMIT(graph, "Expand", initial, shape), places, updates),
                   GE_ATTRIBUTES(GE_TEXT("reduction", reduction)));
}

/* What a segment without rows gives. */
static ge_value *identity_of(ge_graph *graph, ge_type type, const char *reduction) {
    bool is_max = strcmp(reduction, "max") == 0;
    if (type == GE_STRING || (!is_max && strcmp(reduction, "min") != 0)) {
        return tflite_scalar(graph, type, strcmp(reduction, "mul") == 0);
    }
    if (ge_type_is_float(type)) {
        double largest = type == GE_FLOAT64 ? DBL_MAX : FLT_MAX;
        return tflite_scalar(graph, type, is_max ? -largest : largest);
    }
    tflite_range range = tflite_range_of(type);
    return ge_emit_scalar(graph, type, is_max ? &range.lowest : &range.highest);
}

/* Rows of a negative segment go to a spare first one, which is dropped. */
static void reduce_segments(tflite_op *op, ge_value *ids, ge_value *count) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, 0);
    ge_value *one = GE_EMIT_INTS(graph, 1);
    ge_value *all = GE_EMIT_INTS(graph, INT64_MAX);
    ge_value *row = GE_EMIT(graph, "Slice", GE_EMIT(graph, "Shape", x),
                            GE_EMIT(graph, "Shape", GE_EMIT(graph, "Shape", ids)), all);
    ge_value *shape = ge_emit_concat(graph, GE_EMIT(graph, "Add", count, one), row);
    ge_value *places = GE_EMIT(graph, "Unsqueeze", ids, GE_EMIT_INTS(graph, -1));
    places = GE_EMIT(graph, "Max", GE_EMIT(graph, "Add", places, one), GE_EMIT_INTS(graph, 0));
    const char *reduction = op->converter->onnx;
    ge_value *initial = identity_of(graph, op->in[0]->known.type, reduction);
    FINISH(op, "Slice", combine(graph, initial, shape, places, x, reduction), one, all);
}

static void lower_unsorted(tflite_op *op) {
    reduce_segments(op, ge_emit_cast(op->graph, tflite_raw(op, 1), GE_INT64),
                    GE_EMIT(op->graph, "litert.Indices", tflite_ints(op, 2)));
}

static void lower_sorted(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *ids = GE_EMIT(graph, "litert.Indices", tflite_ints(op, 1));
    ge_value *last =
        GE_EMIT(graph, "ReduceMax", ge_emit_concat(graph, ids, GE_EMIT_INTS(graph, -1)));
    reduce_segments(op, ids, GE_EMIT(graph, "Add", last, GE_EMIT_INTS(graph, 1)));
}

/* The last column of the indices is an id's place in its bag, which makes no difference. */
static void lower_sparse_embedding(tflite_op *op) {
    enum { IDS, INDICES, SHAPE, WEIGHTS, TABLE };
    enum { COMBINER };
    enum { SUM, MEAN, ROOT_OF_SQUARES };
    ge_graph *graph = op->graph;
    ge_value *zero = tflite_scalar(graph, GE_FLOAT32, 0);
    ge_value *first = GE_EMIT_INTS(graph, 0);
    ge_value *last = GE_EMIT_INTS(graph, -1);
    ge_value *bags = GE_EMIT(graph, "Slice", tflite_ints(op, SHAPE), first, last);
    ge_value *places = GE_EMIT(graph, "Slice", tflite_indices_of(op, INDICES), first, last, last);
    ge_value *weights = tflite_raw(op, WEIGHTS);
    int32_t combiner = tflite_byte_option(op, COMBINER);
    if (combiner == MEAN || combiner == ROOT_OF_SQUARES) {
        ge_value *terms = combiner == MEAN ? weights : GE_EMIT(graph, "Mul", weights, weights);
        ge_value *totals =
            GE_EMIT(graph, "GatherND", combine(graph, zero, bags, places, terms, "add"), places);
        weights = GE_EMIT(graph, "Div", weights,
                          combiner == MEAN ? totals : GE_EMIT(graph, "Sqrt", totals));
    }
    ge_value *rows = GE_EMIT(graph, "Gather", tflite_raw(op, TABLE), tflite_indices_of(op, IDS));
    weights = GE_EMIT(graph, "Unsqueeze", weights, tflite_axes(graph, rows, 1, 0));
    ge_value *shape = ge_emit_concat(graph, bags, ge_emit_dimensions(graph, rows, 1, GE_MAX_RANK));
    FINISH(op, "Identity",
           combine(graph, zero, shape, places, GE_EMIT(graph, "Mul", rows, weights), "add"));
}

/* An integer is compared as a float32. */
static void lower_bucketize(tflite_op *op) {
    enum { BOUNDARIES };
    ge_graph *graph = op->graph;
    ge_flatbuffer_vector list = ge_flatbuffer_items(op->options, BOUNDARIES, sizeof(float));
    ge_tensor boundaries = {(void *)list.items, GE_FLOAT32, 1, {list.count}};
    ge_value *sorted = ge_graph_add_constant(graph, NULL, &boundaries, true);
    ge_value *x = tflite_raw(op, 0);
    x = op->in[0]->known.type == GE_FLOAT64 ? x : ge_emit_cast(graph, x, GE_FLOAT32);
    tflite_write_cast(op, 0,
                      GE_EMIT(graph, "litert.Search", ge_emit_cast(graph, x, GE_FLOAT64),
                              ge_emit_cast(graph, sorted, GE_FLOAT64)));
}

const tflite_converter tflite_segments[] = {
    {"BUCKETIZE", 1, 0, lower_bucketize, NULL},
    {"EMBEDDING_LOOKUP_SPARSE", 5, 0, lower_sparse_embedding, NULL},
    {"SEGMENT_SUM", 2, 0, lower_sorted, "add"},
    {"UNSORTED_SEGMENT_MAX", 3, 0, lower_unsorted, "max"},
    {"UNSORTED_SEGMENT_MIN", 3, 0, lower_unsorted, "min"},
    {"UNSORTED_SEGMENT_PROD", 3, 0, lower_unsorted, "mul"},
    {"UNSORTED_SEGMENT_SUM", 3, 0, lower_unsorted, "add"},
    {0},
};
