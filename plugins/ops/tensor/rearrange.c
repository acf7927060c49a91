/* Transpose, DepthToSpace, SpaceToDepth, Expand, Tile and ReverseSequence, which permute or repeat
 * the elements of one tensor. */
#include "primitives/strided_copy.h"
#include "primitives/symbolic.h"
#include "tensor.h"

bool ops_permutation(const ge_node *node, int32_t rank, int64_t *perm) {
    int32_t count;
    const int64_t *stated = ge_node_ints(node, "perm", &count);
    uint32_t seen = 0;
    if (rank < 0 || (count > 0 && count != rank)) {
        return false;
    }
    for (int32_t i = 0; i < rank; i++) {
        perm[i] = count == 0 ? rank - 1 - i : stated[i] < 0 ? stated[i] + rank : stated[i];
        seen |= perm[i] >= 0 && perm[i] < rank ? 1U << perm[i] : 0;
    }
    return seen == (1U << rank) - 1;
}

static ge_status infer_transpose(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    int64_t perm[GE_MAX_RANK];
    int32_t count;
    const int64_t *stated = ge_node_ints(call->node, "perm", &count);
    if (x->rank < 0) {
        return ge_set_rank(call, y, count > 0 ? count : GE_UNKNOWN);
    }
    if (!ops_permutation(call->node, x->rank, perm)) {
        return ge_call_fail(call, "perm %s must name each axis of the shape %s once",
                            ge_shape_text(count, stated).text, GE_SHAPE_TEXT(x));
    }
    y->rank = x->rank;
    for (int32_t i = 0; i < x->rank; i++) {
        y->shape[i] = x->shape[perm[i]];
    }
    return GE_OK;
}

/* Fills the output from the input, read with the shape of `view` and permuted. */
static ge_status add_permuted(ge_call *call, ge_setup *setup, const ge_tensor *view,
                              const int64_t *perm) {
    ops_box dense = ops_broadcast_box(view, view);
    ops_box box = {.rank = view->rank};
    for (int32_t i = 0; i < view->rank; i++) {
        box.axes[i] = dense.axes[perm[i]];
    }
    ops_make_target_dense(&box);
    return ops_add_copy(call, setup, &box, 0, 0);
}

static ge_status prepare_transpose(ge_call *call, ge_setup *setup) {
    int64_t perm[GE_MAX_RANK] = {0};
    ops_permutation(call->node, call->in[0]->rank, perm);
    return add_permuted(call, setup, call->in[0], perm);
}

enum { TO_SPACE, TO_DEPTH };

static ge_status infer_blocks(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    int64_t block = ge_node_int(call->node, "blocksize");
    bool fits = x->rank == 4 && block >= 1 && block <= INT32_MAX;
    ge_copy_shape(y, x);
    for (int32_t i = 1; fits && i < 4; i++) {
        int64_t factor = i == 1 ? block * block : block;
        if ((i == 1) == (ops_variant(call) == TO_DEPTH)) {
            y->shape[i] = ge_multiply_dimensions(x->shape[i], factor);
        } else {
            fits = x->shape[i] < 0 || x->shape[i] % factor == 0;
            y->shape[i] = x->shape[i] < 0 ? GE_UNKNOWN : x->shape[i] / factor;
        }
    }
    return fits ? GE_OK
                : ge_call_fail(
                      call, "the shape %s is no [N, C, H, W] that divides into blocks of %" PRId64,
                      GE_SHAPE_TEXT(x), block);
}

static ge_status prepare_blocks(ge_call *call, ge_setup *setup) {
    static const int64_t perms[2][2][6] = {[TO_SPACE] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}},
                                           [TO_DEPTH] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}}};
    int64_t block = ge_node_int(call->node, "blocksize");
    int64_t channels_first = ge_node_int(call->node, "mode");
    const int64_t *in = call->in[0]->shape;
    const int64_t *out = call->out[0]->shape;
    ge_tensor view = {.rank = 6, .shape = {in[0], in[1], out[2], block, out[3], block}};
    if (ops_variant(call) == TO_SPACE) {
        view = (ge_tensor){.rank = 6, .shape = {in[0], block, block, block, in[2], in[3]}};
        view.shape[channels_first ? 1 : 3] = out[1];
    }
    return add_permuted(call, setup, &view, perms[ops_variant(call)][channels_first]);
}

static ge_status infer_expand(ge_call *call) {
    ge_tensor wanted;
    GE_TRY(ops_read_symbolic_shape(call, 1, &wanted));
    if (wanted.rank < 0) {
        return GE_OK;
    }
    ge_copy_shape(call->out[0], call->in[0]);
    return ge_broadcast(call, call->out[0], &wanted);
}

static ge_status prepare_expand(ge_call *call, ge_setup *setup) {
    ops_box box = ops_broadcast_box(call->out[0], call->in[0]);
    return ops_add_copy(call, setup, &box, 0, 0);
}

static ge_status infer_tile(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor repeats;
    GE_TRY(ops_read_symbolic_shape(call, 1, &repeats));
    if (repeats.rank >= 0 && repeats.rank != x->rank) {
        return ge_call_fail(call, "repeats has %d values, but the input has the shape %s",
                            repeats.rank, GE_SHAPE_TEXT(x));
    }
    call->out[0]->rank = x->rank;
    for (int32_t i = 0; i < repeats.rank; i++) {
        call->out[0]->shape[i] = ge_multiply_dimensions(x->shape[i], repeats.shape[i]);
    }
    return GE_OK;
}

static ge_status prepare_tile(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    ops_box dense = ops_broadcast_box(x, x);
    ops_box box = {0};
    for (int32_t i = 0; i < x->rank; i++) {
        box.axes[box.rank++] = (ops_box_axis){.count = call->out[0]->shape[i] / x->shape[i]};
        box.axes[box.rank++] = dense.axes[i];
    }
    ops_make_target_dense(&box);
    return ops_add_copy(call, setup, &box, 0, 0);
}

static ge_status infer_reverse_sequence(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t batch = ge_node_int(call->node, "batch_axis");
    int64_t time = ge_node_int(call->node, "time_axis");
    if (x->rank < 2 || (batch != 0 && batch != 1) || time != 1 - batch) {
        return ge_call_fail(call, "batch_axis and time_axis must be axes 0 and 1 of the shape %s",
                            GE_SHAPE_TEXT(x));
    }
    ge_copy_shape(call->out[0], x);
    return ops_unify_shape(call, &(ge_tensor){.rank = 1, .shape = {x->shape[batch]}}, call->in[1],
                           -1);
}

static ge_status run_reverse_sequence(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t batch = ge_node_int(call->node, "batch_axis");
    int64_t steps = x->shape[1 - batch];
    int64_t inner = ge_count_axes(x, 2, x->rank);
    int64_t strides[] = {x->shape[1] * inner, inner};
    GE_FOR_ROWS(call, i, x->shape[batch], steps * inner) {
        int64_t length = ops_load_int(call->in[1], i);
        if (length < 0 || length > steps) {
            return ge_call_fail(call, "the sequence length %" PRId64 " is not from 0 to %" PRId64,
                                length, steps);
        }
        GE_FOR_ROWS(call, step, steps, inner) {
            int64_t from = step < length ? length - 1 - step : step;
            ops_copy_elements(call, call->out[0], i * strides[batch] + step * strides[1 - batch], x,
                              i * strides[batch] + from * strides[1 - batch], inner);
        }
    }
    return GE_OK;
}

#define BLOCKS(NAME, SUMMARY, DIRECTION)                                                           \
    OP(NAME, 1, "input:T", "output:T", "T:all", "blocksize:int mode:DCR|CRD=DCR", SUMMARY,         \
       COPIES(infer_blocks, prepare_blocks), .data = VARIANT(DIRECTION))

static const ge_op ops[] = {
    OP("Transpose", 1, "data:T", "transposed:T", "T:all", "perm?:ints",
       "Puts the axes in the order of `perm`, or else reverses them.",
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_SELECTS, COPIES(infer_transpose, prepare_transpose)),
    BLOCKS("DepthToSpace", "Moves channels into square blocks of pixels.", TO_SPACE),
    BLOCKS("SpaceToDepth", "Moves square blocks of pixels into channels.", TO_DEPTH),
    OP("Expand", 8, "input:T shape!:int64", "output:T", "T:all", "",
       "Broadcasts the input together with a shape.", .flags = GE_OP_SELECTS,
       COPIES(infer_expand, prepare_expand)),
    OP("Tile", 6, "input:T repeats!:int64", "output:T", "T:all", "",
       "Repeats the input along each axis.", .flags = GE_OP_SELECTS,
       COPIES(infer_tile, prepare_tile)),
    OP("ReverseSequence", 10, "input:T sequence_lens:int64", "Y:T", "T:all",
       "batch_axis:int=1 time_axis:int=0", "Reverses the first steps of each sequence of a batch.",
       .infer = infer_reverse_sequence, COSTS(run_reverse_sequence, 1)),
};

const ops_family ops_rearrange_family = {OPS(ops)};
