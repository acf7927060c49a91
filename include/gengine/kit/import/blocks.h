/* TensorFlow's SpaceToBatchND and BatchToSpaceND, for importers. A tensor [N, H·h, W·w, C] holds
 * the same blocks as [h·w·N, H, W, C]. Either is reshaped to the parts of its axes, which one
 * transpose then moves. There may be one spatial axis, too. */
#ifndef GENGINE_KIT_IMPORT_BLOCKS_H
#define GENGINE_KIT_IMPORT_BLOCKS_H

#include "../emit.h"

typedef struct ge_blocks {
    int32_t rank;            /* of the parts */
    ge_value *sizes;         /* [h, w] */
    ge_value *space_factors; /* [1, h, w, 1] */
    ge_value *batch_factors; /* [h·w, 1, 1, 1] */
    ge_value *axes;          /* the spatial ones */
    const int64_t *to_space; /* from [h, w, N, H, W, C] to [N, H, h, W, w, C] */
    const int64_t *to_batch;
} ge_blocks;

/* `sizes` is an int64 list of `count` items, which is 1 or 2. */
static inline ge_blocks ge_emit_blocks(ge_graph *graph, ge_value *sizes, int32_t count) {
    static const int64_t to_space[2][6] = {{1, 2, 0, 3}, {2, 3, 0, 4, 1, 5}};
    static const int64_t to_batch[2][6] = {{2, 0, 1, 3}, {2, 4, 0, 1, 3, 5}};
    ge_value *one = GE_EMIT_INTS(graph, 1);
    ge_value *ones = ge_emit_ints(graph, count + 1, (int64_t[]){1, 1, 1});
    sizes = GE_EMIT(graph, "Reshape", sizes, GE_EMIT_INTS(graph, count));
    return (ge_blocks){2 * count + 2,
                       sizes,
                       ge_emit_concat(graph, one, ge_emit_concat(graph, sizes, one)),
                       ge_emit_concat(graph, GE_EMIT(graph, "ReduceProd", sizes), ones),
                       ge_emit_ints(graph, count, (int64_t[]){1, 2}),
                       to_space[count - 1],
                       to_batch[count - 1]};
}

/* `pads` are Pad's, for the spatial axes, and `filler` may be NULL. */
static inline ge_value *ge_emit_space_to_batch(ge_graph *graph, ge_value *x, ge_blocks block,
                                               ge_value *pads, ge_value *filler) {
    x = GE_EMIT(graph, "Pad", x, pads, filler, block.axes);
    ge_value *grid = GE_EMIT(graph, "Div", GE_EMIT(graph, "Shape", x), block.space_factors);
    ge_value *parts = GE_EMIT(graph, "Gather", ge_emit_concat(graph, block.sizes, grid),
                              ge_emit_ints(graph, block.rank, block.to_space));
    x = ge_emit_transpose(graph, ge_emit_reshape(graph, x, parts), block.rank, block.to_batch);
    return ge_emit_reshape(graph, x, GE_EMIT(graph, "Mul", grid, block.batch_factors));
}

/* `crops` are in the order of Pad's pads. */
static inline ge_value *ge_emit_batch_to_space(ge_graph *graph, ge_value *x, ge_blocks block,
                                               ge_value *crops) {
    ge_value *grid = GE_EMIT(graph, "Div", GE_EMIT(graph, "Shape", x), block.batch_factors);
    x = ge_emit_reshape(graph, x, ge_emit_concat(graph, block.sizes, grid));
    x = ge_emit_transpose(graph, x, block.rank, block.to_space);
    x = ge_emit_reshape(graph, x, GE_EMIT(graph, "Mul", grid, block.space_factors));
    return GE_EMIT(graph, "Pad", x, GE_EMIT(graph, "Neg", crops), NULL, block.axes);
}

#endif
