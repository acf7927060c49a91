/* Lowers the operators that pad, and those that move blocks between space and the batch. */
#include "import.h"

/* TFLite has a pair for each axis; ONNX lists all the beginnings first. */
static ge_value *pads_of(tflite_op *op, int32_t index) {
    int64_t pairs[TFLITE_MAX_ITEMS];
    int64_t pads[TFLITE_MAX_ITEMS];
    int32_t count = tflite_known_items(op, index, pairs);
    if (count < 0 || count % 2 != 0) {
        ge_value *columns = APPLY(op->graph, "Transpose", tflite_stored(op, index));
        return APPLY(op->graph, "Reshape", tflite_cast(op->graph, columns, GE_INT64),
                     LIST(op->graph, -1));
    }
    for (int32_t i = 0; i < count; i++) {
        pads[i % 2 * (count / 2) + i / 2] = pairs[i];
    }
    return emit_ints(op->graph, count, pads);
}

static void lower_pad(tflite_op *op) {
    ge_value *filler = tflite_stored(op, 2);
    if (filler && op->in[2]->declared.rank > 0) {
        filler = APPLY(op->graph, "Squeeze", filler);
    }
    FINISH(op, "Pad", tflite_stored(op, 0), pads_of(op, 1),
           filler ? filler : tflite_zero_point(op->graph, op->out[0]));
}

/* Walks back along an axis from `start`, and stops before `end`. */
static ge_value *mirror(ge_graph *graph, ge_value *x, int64_t axis, int64_t start, int64_t end) {
    return APPLY(graph, "Slice", x, LIST(graph, start), LIST(graph, end), LIST(graph, axis),
                 LIST(graph, -1));
}

/* ONNX has no mode that repeats the edge as it reflects. */
static void pad_symmetrically(tflite_op *op) {
    int64_t pairs[TFLITE_MAX_ITEMS];
    int32_t rank = tflite_items(op, 1, pairs) / 2;
    ge_value *x = tflite_stored(op, 0);
    for (int32_t axis = 0; axis < rank; axis++) {
        int64_t before = pairs[2 * axis];
        int64_t after = pairs[2 * axis + 1];
        ge_value *parts[3];
        int32_t count = 0;
        if (before > 0) {
            parts[count++] = mirror(op->graph, x, axis, before - 1, INT64_MIN);
        }
        parts[count++] = x;
        if (after > 0) {
            parts[count++] = mirror(op->graph, x, axis, -1, -1 - after);
        }
        x = count > 1 ? emit(op->graph, "Concat", parts, count, ATTRIBUTES(INT("axis", axis))) : x;
    }
    FINISH(op, "Identity", x);
}

static void lower_mirror_pad(tflite_op *op) {
    enum { IS_SYMMETRIC };
    if (flat_byte(op->options, IS_SYMMETRIC)) {
        pad_symmetrically(op);
    } else {
        tflite_finish(op, "Pad", OPERANDS(tflite_stored(op, 0), pads_of(op, 1)),
                      ATTRIBUTES(STRING("mode", "reflect")));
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
    int64_t sizes[TFLITE_MAX_ITEMS] = {1, 1};
    int32_t count = tflite_items(op, 1, sizes);
    int64_t area;
    if (count > 2 || sizes[0] < 1 || sizes[1] < 1 ||
        __builtin_mul_overflow(sizes[0], sizes[1], &area)) {
        tflite_fail(op, "it needs one or two positive block sizes");
        area = 1;
    }
    count = count == 2 ? 2 : 1;
    return (blocks){count,
                    emit_ints(graph, count, sizes),
                    emit_ints(graph, count + 2, (int64_t[]){1, sizes[0], sizes[1], 1}),
                    emit_ints(graph, count + 2, (int64_t[]){area, 1, 1, 1}),
                    emit_ints(graph, count, (int64_t[]){1, 2}),
                    to_space[count - 1],
                    to_batch[count - 1]};
}

static void lower_space_to_batch(tflite_op *op) {
    ge_graph *graph = op->graph;
    blocks block = read_blocks(op);
    int32_t rank = 2 * block.count + 2;
    ge_value *x = APPLY(graph, "Pad", tflite_stored(op, 0), pads_of(op, 2),
                        tflite_zero_point(graph, op->out[0]), block.axes);
    ge_value *grid = APPLY(graph, "Div", APPLY(graph, "Shape", x), block.space_factors);
    ge_value *parts = APPLY(graph, "Gather", tflite_join(graph, block.sizes, grid),
                            emit_ints(graph, rank, block.to_space));
    x = tflite_transpose(graph, APPLY(graph, "Reshape", x, parts), rank, block.to_batch);
    FINISH(op, "Reshape", x, APPLY(graph, "Mul", grid, block.batch_factors));
}

static void lower_batch_to_space(tflite_op *op) {
    ge_graph *graph = op->graph;
    blocks block = read_blocks(op);
    ge_value *x = tflite_stored(op, 0);
    ge_value *grid = APPLY(graph, "Div", APPLY(graph, "Shape", x), block.batch_factors);
    x = APPLY(graph, "Reshape", x, tflite_join(graph, block.sizes, grid));
    x = tflite_transpose(graph, x, 2 * block.count + 2, block.to_space);
    x = APPLY(graph, "Reshape", x, APPLY(graph, "Mul", grid, block.space_factors));
    FINISH(op, "Pad", x, APPLY(graph, "Neg", pads_of(op, 2)), NULL, block.axes);
}

const tflite_builtin tflite_padding[] = {
    {"BATCH_TO_SPACE_ND", 3, 0, lower_batch_to_space, NULL},
    {"MIRROR_PAD", 2, 0, lower_mirror_pad, NULL},
    {"PAD", 2, 0, lower_pad, NULL},
    {"PADV2", 2, 0, lower_pad, NULL},
    {"SPACE_TO_BATCH_ND", 3, 0, lower_space_to_batch, NULL},
    {0},
};
