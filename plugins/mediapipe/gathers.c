/* The operators of MediaPipe's text models that only gather, and so are defined by ONNX ops. */
#include "mediapipe.h"

#include <gengine/kit/emit.h>

static ge_value *whole(ge_graph *graph, int64_t number) {
    return ge_emit_scalar(graph, GE_INT64, &number);
}

static ge_value *column(ge_graph *graph, ge_value *x) {
    return GE_EMIT(graph, "Unsqueeze", x, GE_EMIT_INTS(graph, 1));
}

/* An id's embedding is the rows of the codebook that its codes name. The first 0 ends the ids. */
static ge_status expand_kmeans(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { IDS, CODES, CODEBOOK };
    ge_value *zero = whole(graph, 0);
    ge_value *ids = ge_emit_cast(graph, ge_node_input(node, IDS), GE_INT64);
    ge_value *ends = ge_emit_cast(graph, GE_EMIT(graph, "Equal", ids, zero), GE_INT64);
    ge_value *is_used =
        GE_EMIT(graph, "Equal", GE_EMIT(graph, "CumSum", ends, whole(graph, 1)), zero);
    ge_value *codes = GE_EMIT(graph, "Gather", ge_node_input(node, CODES),
                              GE_EMIT(graph, "Where", is_used, ids, zero));
    ge_value *rows = GE_EMIT(graph, "Gather", ge_node_input(node, CODEBOOK),
                             ge_emit_cast(graph, codes, GE_INT64));
    ge_value *weights = ge_emit_cast(graph, is_used, GE_FLOAT32);
    ge_value *tokens = GE_EMIT_INTS(graph, 1);
    rows = GE_EMIT(graph, "Mul", rows,
                   GE_EMIT(graph, "Unsqueeze", weights, GE_EMIT_INTS(graph, 2, 3)));
    ge_value *sums = GE_EMIT(graph, "Flatten", GE_EMIT(graph, "ReduceSum", rows, tokens));
    ge_value *count = GE_EMIT(graph, "Max", GE_EMIT(graph, "ReduceSum", weights, tokens),
                              ge_emit_scalar(graph, GE_FLOAT32, &(float){1}));
    ge_graph_replace(graph, ge_node_output(node, 0), GE_EMIT(graph, "Div", sums, count));
    return GE_OK;
}

enum { IN_SHAPE, IN_VALUES, IN_FILLER, IN_PARTITION, IN_ROW_IDS };

/* Whether the options list these kinds of partition. The kit reads no vector of strings. */
static bool has_partitions(const ge_node *node, const char *const *kinds, uint64_t count) {
    enum { VECTOR_KEY = 14, VECTOR_STRING };
    const ge_attribute *attribute = ge_node_attribute(node, "options");
    const ge_tensor *bytes = attribute ? attribute->pointer : NULL;
    ge_flexbuffer file = {bytes ? bytes->data : NULL, bytes ? ge_tensor_bytes(bytes) : 0, false};
    ge_flexbuffer_value list = ge_flexbuffer_option(&file, "row_partition_types");
    bool fits = (list.type == VECTOR_KEY || list.type == VECTOR_STRING ||
                 list.type == GE_FLEXBUFFER_VECTOR) &&
                ge_flexbuffer_load(&file, list.at - list.width, list.width) == count;
    for (uint64_t i = 0, at = list.at; fits && i < count; i++, at += list.width) {
        fits =
            ge_flexbuffer_has_text(&file, at - ge_flexbuffer_load(&file, at, list.width), kinds[i]);
    }
    return fits && !file.is_damaged && ge_node_input_count(node) == IN_PARTITION + (int32_t)count;
}

/* Where each row starts among the values, and then their end; NULL for other partitions. */
static ge_value *row_splits(ge_graph *graph, const ge_node *node) {
    ge_value *first = ge_emit_cast(graph, ge_node_input(node, IN_PARTITION), GE_INT64);
    if (has_partitions(node, (const char *[]){"ROW_SPLITS"}, 1)) {
        return first;
    }
    if (!has_partitions(node, (const char *[]){"FIRST_DIM_SIZE", "VALUE_ROWIDS"}, 2)) {
        return NULL;
    }
    ge_value *one = GE_EMIT_INTS(graph, 1);
    ge_value *ids = ge_emit_cast(graph, ge_node_input(node, IN_ROW_IDS), GE_INT64);
    ge_value *lengths = ge_emit(
        graph, "ScatterElements",
        GE_INPUTS(GE_EMIT(graph, "Expand", whole(graph, 0), GE_EMIT(graph, "Add", first, one)),
                  GE_EMIT(graph, "Add", ids, one),
                  GE_EMIT(graph, "Expand", one, GE_EMIT(graph, "Shape", ids))),
        GE_ATTRIBUTES(GE_TEXT("reduction", "add")));
    return GE_EMIT(graph, "CumSum", lengths, whole(graph, 0));
}

/* The size that the shape operand asks for on an axis, unless that is -1 or absent. */
static ge_value *size_or(ge_graph *graph, const ge_node *node, int64_t axis, ge_value *otherwise) {
    ge_value *shape = ge_emit_cast(graph, ge_node_input(node, IN_SHAPE), GE_INT64);
    shape = GE_EMIT(graph, "Pad", GE_EMIT(graph, "Reshape", shape, GE_EMIT_INTS(graph, -1)),
                    GE_EMIT_INTS(graph, 0, 2), whole(graph, -1));
    ge_value *size = GE_EMIT(graph, "Gather", shape, whole(graph, axis));
    return GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", size, whole(graph, 0)), otherwise, size);
}

static ge_status expand_ragged(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *splits = row_splits(graph, node);
    if (!splits) {
        return ge_graph_fail(graph, GE_UNSUPPORTED,
                             "it needs one ragged axis, by ROW_SPLITS or by VALUE_ROWIDS");
    }
    ge_value *zero = whole(graph, 0);
    ge_value *one = whole(graph, 1);
    ge_value *first = GE_EMIT_INTS(graph, 0);
    ge_value *starts = GE_EMIT(graph, "Pad", splits, GE_EMIT_INTS(graph, 0, -1));
    ge_value *lengths =
        GE_EMIT(graph, "Sub", GE_EMIT(graph, "Pad", splits, GE_EMIT_INTS(graph, -1, 0)), starts);
    ge_value *count = GE_EMIT(graph, "Size", starts);
    /* With splits, MediaPipe gives rows that are all empty one column. */
    ge_value *least = ge_node_input(node, IN_ROW_IDS) ? zero : GE_EMIT(graph, "Min", count, one);
    ge_value *longest =
        ge_emit(graph, "ReduceMax", GE_INPUTS(lengths), GE_ATTRIBUTES(GE_INT("keepdims", 0)));
    ge_value *width = size_or(graph, node, 1, GE_EMIT(graph, "Max", longest, least));
    ge_value *at_end = GE_EMIT_INTS(graph, 0, 1);
    ge_value *more =
        GE_EMIT(graph, "Mul", at_end, GE_EMIT(graph, "Sub", size_or(graph, node, 0, count), count));
    ge_value *steps = GE_EMIT(graph, "Range", zero, width, one);
    ge_value *is_inside =
        GE_EMIT(graph, "Less", steps, column(graph, GE_EMIT(graph, "Pad", lengths, more)));
    ge_value *places =
        GE_EMIT(graph, "Add", steps, column(graph, GE_EMIT(graph, "Pad", starts, more)));
    ge_value *values = GE_EMIT(graph, "Pad", ge_node_input(node, IN_VALUES), at_end,
                               GE_EMIT(graph, "Squeeze", ge_node_input(node, IN_FILLER)), first);
    ge_graph_replace(graph, ge_node_output(node, 0),
                     GE_EMIT(graph, "Gather", values,
                             GE_EMIT(graph, "Where", is_inside, places, whole(graph, -1))));
    return GE_OK;
}

const ge_op mediapipe_gathers[] = {
    {.name = "tflite.KmeansEmbeddingLookup",
     .inputs = "ids:int32 codes:uint8 codebook:float32",
     .outputs = "Y:float32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "The mean of the embeddings of each row's ids, which a codebook compresses.",
     .infer = mediapipe_infer_later,
     .expand = expand_kmeans},
    {.name = "tflite.RaggedTensorToTensor",
     .inputs = "shape:int32|int64 values:T filler:T partitions*:int32|int64",
     .outputs = "Y:T",
     .types = "T:all",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "Pads or cuts rows of different lengths to one length.",
     .infer = mediapipe_infer_later,
     .expand = expand_ragged},
    {0},
};
