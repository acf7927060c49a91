/* cpu.Attention, which fuse.c makes of separate nodes. Q, K and V are read, and Y is written,
 * through the Transposes that the attributes `*_order` describe. With `repeats`, all have four
 * axes, and each head of K and V serves that many of Q. */
#include "attention.h"

#include <gengine/kit/broadcast.h>

enum { IN_SHAPES = SDPA_OPERANDS, IN_PAST, HEAD_AXIS = 1, SHAPE_ITEMS = 5 + 4 };

static const int64_t *order_of(const ge_call *call, const char *name) {
    int32_t count = 0;
    return name ? ge_node_ints(call->node, name, &count) : NULL;
}

/* Views every operand with the result's rank, which it returns. */
static int32_t view_operands(const ge_call *call, cpu_view views[SDPA_OPERANDS]) {
    static const char *const orders[SDPA_OPERANDS] = {"q_order", "k_order", "v_order"};
    int32_t rank = 2;
    for (int i = 0; i < SDPA_OPERANDS; i++) {
        rank = (int32_t)ge_max(rank, call->in[i] ? call->in[i]->rank : 0);
    }
    for (int i = 0; i < SDPA_OPERANDS; i++) {
        views[i] = cpu_view_of(call->in[i], order_of(call, orders[i]), rank);
    }
    return rank;
}

/* `shapes` are those of an Expand and a Reshape, which had to repeat the heads and do no more. */
static bool only_repeat(const int64_t *shapes, const int64_t few[4], int64_t repeats,
                        int64_t batch) {
    const int64_t *expanded = shapes, *joined = shapes + 5;
    bool fits = expanded[2] == repeats;
    for (int axis = 0; fits && axis < 4; axis++) {
        int64_t stated = expanded[axis + (axis >= 2)], size = few[axis];
        size = axis == 0 && size == 1 && stated == batch ? batch : size;
        fits = size < 0 || ((stated == 1 || stated == size) &&
                            (joined[axis] == size * (axis == HEAD_AXIS ? repeats : 1) ||
                             joined[axis] == -1 || (axis == 0 && joined[axis] == 0)));
    }
    return fits;
}

static ge_status repeat_heads(const ge_call *call, cpu_view views[SDPA_OPERANDS]) {
    const int64_t repeats = ge_node_int(call->node, "repeats");
    const int64_t *shapes = cpu_optional_data(call->in[IN_SHAPES]);
    for (int i = SDPA_KEYS; repeats > 1 && i <= SDPA_VALUES; i++) {
        int64_t *shape = views[i].shape;
        const int64_t few[] = {shape[0], shape[1], shape[2 + (i == SDPA_KEYS)],
                               shape[3 - (i == SDPA_KEYS)]};
        if (shapes && views[SDPA_QUERIES].shape[0] >= 0 &&
            !only_repeat(shapes + (i - SDPA_KEYS) * SHAPE_ITEMS, few, repeats,
                         views[SDPA_QUERIES].shape[0])) {
            return ge_call_fail(call, "the Expand and Reshape of its keys and values do more than "
                                      "repeat their heads, which only --no-optimize can run");
        }
        shape[HEAD_AXIS] = ge_multiply_dimensions(shape[HEAD_AXIS], repeats);
    }
    return GE_OK;
}

/* Gives the heads that share their keys an axis of their own, after that of the heads. */
static void split_heads(cpu_view *view, int64_t members) {
    int64_t *shape = view->shape + HEAD_AXIS, *strides = view->strides + HEAD_AXIS;
    members = shape[0] == 1 ? 1 : members;
    memmove(shape + 1, shape, 3 * sizeof *shape);
    memmove(strides + 1, strides, 3 * sizeof *strides);
    view->rank++;
    shape[0] /= members;
    shape[1] = members;
    strides[0] *= members;
    strides[1] *= members > 1;
}

static ge_status infer(ge_call *call) {
    cpu_view views[SDPA_OPERANDS];
    int32_t rank = view_operands(call, views), last = rank - 1;
    GE_TRY(repeat_heads(call, views));
    int64_t *shape = views[SDPA_QUERIES].shape;
    GE_TRY(cpu_check_depth(call, shape[last], views[SDPA_KEYS].shape[last - 1]));
    shape[last] = views[SDPA_KEYS].shape[last];
    for (int i = SDPA_KEYS; i < SDPA_OPERANDS; i++) {
        for (int32_t axis = 0; axis < (i >= SDPA_KEEP ? rank : rank - 2); axis++) {
            if (!ge_broadcast_dimension(&shape[axis], views[i].shape[axis])) {
                return ge_call_fail(call,
                                    "dimensions of %lld and %lld cannot be broadcast together",
                                    (long long)shape[axis], (long long)views[i].shape[axis]);
            }
        }
    }
    GE_TRY(cpu_check_depth(call, shape[last], views[SDPA_VALUES].shape[last - 1]));
    shape[last] = views[SDPA_VALUES].shape[last];
    const int64_t *order = order_of(call, "y_order");
    call->out[0]->rank = rank;
    for (int32_t axis = 0; axis < rank; axis++) {
        call->out[0]->shape[axis] = shape[order[axis]];
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    cpu_sdpa sdpa = {.scale = (float)ge_node_float(call->node, "scale"),
                     .cap = (float)ge_node_float(call->node, "cap"),
                     .fill = (float)ge_node_float(call->node, "fill"),
                     .zeroed = (cpu_zeroed_rows)ge_node_int(call->node, "zeroed"),
                     .has_window = ge_node_int(call->node, "causal"),
                     .past = call->in[IN_PAST] ? call->in[IN_PAST]->shape[0] : 0,
                     .left = INT32_MAX};
    int32_t rank = view_operands(call, sdpa.operands);
    const int64_t *order = order_of(call, "y_order");
    int64_t inverse[GE_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        inverse[order[axis]] = axis;
    }
    sdpa.result = cpu_view_of(call->out[0], inverse, rank);
    const int64_t repeats = ge_node_int(call->node, "repeats");
    for (int i = 0; repeats > 1 && i <= SDPA_OPERANDS; i++) {
        split_heads(i < SDPA_OPERANDS ? &sdpa.operands[i] : &sdpa.result,
                    i == SDPA_KEYS || i == SDPA_VALUES ? 1 : repeats);
    }
    return cpu_sdpa_prepare(call, &sdpa, setup);
}

static ge_status run(ge_call *call) {
    cpu_sdpa_run(call, call->in, NULL);
    return GE_OK;
}

const ge_op cpu_attention_op = {
    .inputs = "Q:T K:T V:T keep?:T addend?:T shapes?!:int64 past?:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "q_order:ints k_order:ints v_order:ints y_order:ints scale:float fill:float "
                  "cap:float zeroed:int repeats:int causal:int",
    .summary = "Scaled dot-product attention, with its masks and Transposes.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
