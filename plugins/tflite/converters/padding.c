/* Lowers the operators that pad, and those that move blocks between space and the batch. */
#include "converters.h"

#include <gengine/kit/import/blocks.h>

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

static ge_blocks read_blocks(tflite_op *op) {
    int64_t count = ge_tensor_count(&op->in[1]->hint);
    if (count != 1 && count != 2) {
        count = op->in[0]->hint.rank == 3 || ge_tensor_count(&op->in[2]->hint) == 2 ? 1 : 2;
    }
    return ge_emit_blocks(op->graph, tflite_ints(op, 1), (int32_t)count);
}

static void lower_space_to_batch(tflite_op *op) {
    FINISH(op, "Identity",
           ge_emit_space_to_batch(op->graph, tflite_raw(op, 0), read_blocks(op), pads_of(op, 2),
                                  tflite_zero_point(op->graph, op->out[0])));
}

static void lower_batch_to_space(tflite_op *op) {
    FINISH(op, "Identity",
           ge_emit_batch_to_space(op->graph, tflite_raw(op, 0), read_blocks(op), pads_of(op, 2)));
}

const tflite_converter tflite_padding[] = {
    {"BATCH_TO_SPACE_ND", 3, 0, lower_batch_to_space, NULL},
    {"MIRROR_PAD", 2, 0, lower_mirror_pad, NULL},
    {"PAD", 2, 0, lower_pad, NULL},
    {"PADV2", 2, 0, lower_pad, NULL},
    {"SPACE_TO_BATCH_ND", 3, 0, lower_space_to_batch, NULL},
    {0},
};
