/* Lowers the operators that pad, and those that move blocks between space and the batch. */
#include "converters.h"

/* TFLite has a pair for each axis; ONNX lists all the beginnings first. */
static ge_value *pads_of(tflite_op *op, int32_t index) {
    int64_t pairs[TFLITE_MAX_INTS];
    int64_t pads[TFLITE_MAX_INTS];
    int32_t count = tflite_known_ints(op, index, pairs);
    if (count < 0 || count % 2 != 0) {
        ge_value *columns = GE_EMIT(op->graph, "Transpose", tflite_raw(op, index));
        return GE_EMIT(op->graph, "Reshape", ge_emit_cast(op->graph, columns, GE_INT64),
                       GE_EMIT_INTS(op->graph, -1));
    }
    for (int32_t i = 0; i < count; i++) {
        pads[i % 2 * (count / 2) + i / 2] = pairs[i];
    }
    return ge_emit_ints(op->graph, count, pads);
}

static void lower_pad(tflite_op *op) {
    ge_value *filler = tflite_raw(op, 2);
    if (filler && op->in[2]->known.rank != 0) {
        filler = GE_EMIT(op->graph, "Squeeze", filler);
    }
    FINISH(op, "Pad", tflite_raw(op, 0), pads_of(op, 1),
           filler ? filler : tflite_zero_point(op->graph, op->out[0]));
}

static void lower_mirror_pad(tflite_op *op) {
    enum { IS_SYMMETRIC };
    if (tflite_byte_option(op, IS_SYMMETRIC)) {
        FINISH(op, "litert.SymmetricPad", tflite_raw(op, 0), pads_of(op, 1));
    } else {
        tflite_finish(op, "Pad", GE_INPUTS(tflite_raw(op, 0), pads_of(op, 1)),
                      GE_ATTRIBUTES(GE_TEXT("mode", "reflect")));
    }
}

/* A tensor [N, H·h, W·w, C] holds the same blocks as [h·w·N, H, W, C]. Either is reshaped to the
 * parts of its axes, which one transpose then moves. There may be one spatial axis, too. */
typedef struct blocks {
    int32_t count;
    ge_value *sizes;         /* [h, w] */
    ge_value *space_factors; /* [1, h, w, 1] */
    ge_value *batch_factors; /* [h·w, 1, 1, 1] */
    ge_value *axes;          /* the spatial ones */
    const int64_t *to_space; /* from [h, w, N, H, W, C] to [N, H, h, W, w, C] */
    const int64_t *to_batch;
} blocks;

static blocks read_blocks(tflite_op *op) {
    static const int64_t to_space[2][6] = {{1, 2, 0, 3}, {2, 3, 0, 4, 1, 5}};
    static const int64_t to_batch[2][6] = {{2, 0, 1, 3}, {2, 4, 0, 1, 3, 5}};
    ge_graph *graph = op->graph;
    int64_t count = ge_tensor_count(&op->in[1]->hint);
    if (count != 1 && count != 2) {
        count = op->in[0]->hint.rank == 3 || ge_tensor_count(&op->in[2]->hint) == 2 ? 1 : 2;
    }
    ge_value *one = GE_EMIT_INTS(graph, 1);
    ge_value *sizes = GE_EMIT(graph, "Reshape", tflite_ints(op, 1), GE_EMIT_INTS(graph, count));
    ge_value *ones = ge_emit_ints(graph, count + 1, (int64_t[]){1, 1, 1});
    return (blocks){(int32_t)count,
                    sizes,
                    tflite_concat(graph, one, tflite_concat(graph, sizes, one)),
                    tflite_concat(graph, GE_EMIT(graph, "ReduceProd", sizes), ones),
                    ge_emit_ints(graph, count, (int64_t[]){1, 2}),
                    to_space[count - 1],
                    to_batch[count - 1]};
}

static void lower_space_to_batch(tflite_op *op) {
    ge_graph *graph = op->graph;
    blocks block = read_blocks(op);
    int32_t rank = 2 * block.count + 2;
    ge_value *x = GE_EMIT(graph, "Pad", tflite_raw(op, 0), pads_of(op, 2),
                          tflite_zero_point(graph, op->out[0]), block.axes);
    ge_value *grid = GE_EMIT(graph, "Div", GE_EMIT(graph, "Shape", x), block.space_factors);
    ge_value *parts = GE_EMIT(graph, "Gather", tflite_concat(graph, block.sizes, grid),
                              ge_emit_ints(graph, rank, block.to_space));
    x = tflite_transpose(graph, tflite_reshape(graph, x, parts), rank, block.to_batch);
    tflite_finish(op, "Reshape", GE_INPUTS(x, GE_EMIT(graph, "Mul", grid, block.batch_factors)),
                  GE_ATTRIBUTES(GE_INT("allowzero", 1)));
}

static void lower_batch_to_space(tflite_op *op) {
    ge_graph *graph = op->graph;
    blocks block = read_blocks(op);
    ge_value *x = tflite_raw(op, 0);
    ge_value *grid = GE_EMIT(graph, "Div", GE_EMIT(graph, "Shape", x), block.batch_factors);
    x = tflite_reshape(graph, x, tflite_concat(graph, block.sizes, grid));
    x = tflite_transpose(graph, x, 2 * block.count + 2, block.to_space);
    x = tflite_reshape(graph, x, GE_EMIT(graph, "Mul", grid, block.space_factors));
    FINISH(op, "Pad", x, GE_EMIT(graph, "Neg", pads_of(op, 2)), NULL, block.axes);
}

const tflite_converter tflite_padding[] = {
    {"BATCH_TO_SPACE_ND", 3, 0, lower_batch_to_space, NULL},
    {"MIRROR_PAD", 2, 0, lower_mirror_pad, NULL},
    {"PAD", 2, 0, lower_pad, NULL},
    {"PADV2", 2, 0, lower_pad, NULL},
    {"SPACE_TO_BATCH_ND", 3, 0, lower_space_to_batch, NULL},
    {0},
};
