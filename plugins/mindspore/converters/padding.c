/* Lowers the nodes that pad, and those that move blocks between space and the batch. */
#include "converters.h"

#include <gengine/kit/import/blocks.h>

/* The input, or without it the attribute, has a pair for each axis. ONNX lists all the beginnings
 * first. */
static ge_value *pads_of(mindspore_op *op, int32_t index, int field) {
    ge_graph *graph = op->graph;
    mindspore_list pairs = index < op->in_count ? mindspore_known_ints(op, index)
                                                : mindspore_rows_attribute(op, field);
    if (pairs.count < 0) {
        ge_value *rows =
            GE_EMIT(graph, "Reshape", mindspore_indices(op, index), GE_EMIT_INTS(graph, -1, 2));
        return GE_EMIT(graph, "Reshape", GE_EMIT(graph, "Transpose", rows),
                       GE_EMIT_INTS(graph, -1));
    }
    mindspore_list pads = {.count = pairs.count};
    for (int32_t i = 0; i < pairs.count; i++) {
        pads.items[i % 2 * (pairs.count / 2) + i / 2] = pairs.items[i];
    }
    return mindspore_emit_list(op, pads);
}

/* A real number, as the op holds its elements. */
static ge_value *filler_of(mindspore_op *op, float number) {
    ge_scaling scaling = op->is_raw ? mindspore_scaling(op->graph, op->out[0]) : (ge_scaling){0};
    return scaling.scale ? GE_EMIT(op->graph, "QuantizeLinear", ge_emit_float(op->graph, number),
                                   scaling.scale, scaling.zero_point)
                         : mindspore_number(op, number);
}

static void lower_pad(mindspore_op *op) {
    enum { PADS, MODE, FILLER };
    enum { CONSTANT, REFLECT, SYMMETRIC };
    ge_value *x = mindspore_input(op, 0);
    ge_value *pads = pads_of(op, 1, PADS);
    int32_t mode = mindspore_byte(op, MODE);
    if (mode == CONSTANT) {
        FINISH(op, "Pad", x, pads,
               op->in_count > 2 ? GE_EMIT(op->graph, "Squeeze", mindspore_input(op, 2))
                                : filler_of(op, mindspore_float(op, FILLER, 0)));
    } else if (mode == REFLECT) {
        mindspore_finish(op, "Pad", GE_INPUTS(x, pads), GE_ATTRIBUTES(GE_TEXT("mode", "reflect")));
    } else if (mode == SYMMETRIC) {
        FINISH(op, "litert.SymmetricPad", x, pads);
    } else {
        mindspore_note_missing(op, ge_graph_format(op->graph, "the mode %d", mode));
    }
}

enum { BLOCK_SIZES, BLOCK_PADS };

/* Inputs replace the attributes. */
static ge_blocks read_blocks(mindspore_op *op) {
    mindspore_list stated = mindspore_ints_attribute(op, BLOCK_SIZES);
    int64_t count = op->in_count > 1 ? ge_tensor_count(&op->in[1]->stated) : stated.count;
    ge_value *sizes = op->in_count > 1 ? mindspore_ints(op, 1) : mindspore_emit_list(op, stated);
    return ge_emit_blocks(op->graph, sizes, count == 1 ? 1 : 2);
}

static void lower_space_to_batch(mindspore_op *op) {
    FINISH(op, "Identity",
           ge_emit_space_to_batch(op->graph, mindspore_input(op, 0), read_blocks(op),
                                  pads_of(op, 2, BLOCK_PADS), filler_of(op, 0)));
}

static void lower_batch_to_space(mindspore_op *op) {
    FINISH(op, "Identity",
           ge_emit_batch_to_space(op->graph, mindspore_input(op, 0), read_blocks(op),
                                  pads_of(op, 2, BLOCK_PADS)));
}

const mindspore_converter mindspore_padding[] = {
    {"BatchToSpace", 1, MINDSPORE_MOVES, lower_batch_to_space, NULL},
    {"BatchToSpaceND", 1, MINDSPORE_MOVES, lower_batch_to_space, NULL},
    {"PadFusion", 1, MINDSPORE_MOVES, lower_pad, NULL},
    {"SpaceToBatch", 1, MINDSPORE_MOVES, lower_space_to_batch, NULL},
    {"SpaceToBatchND", 1, MINDSPORE_MOVES, lower_space_to_batch, NULL},
    {0},
};
