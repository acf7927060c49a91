/* cpu.Attention, which fuse.c makes of separate nodes. Q, K and V are read, and Y is written,
 * through the Transposes that the attributes `*_order` describe. */
#include "attention.h"

#include <gengine/kit/broadcast.h>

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

static ge_status infer(ge_call *call) {
    cpu_view views[SDPA_OPERANDS];
    int32_t rank = view_operands(call, views), last = rank - 1;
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
                     .zeroed = ge_node_int(call->node, "zeroes_nans") ? CPU_NAN_ROWS : CPU_NO_ROWS};
    int32_t rank = view_operands(call, sdpa.operands);
    const int64_t *order = order_of(call, "y_order");
    int64_t inverse[GE_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        inverse[order[axis]] = axis;
    }
    sdpa.result = cpu_view_of(call->out[0], inverse, rank);
    return cpu_sdpa_prepare(call, &sdpa, setup);
}

static ge_status run(ge_call *call) {
    cpu_sdpa_run(call, call->in, NULL);
    return GE_OK;
}

const ge_op cpu_attention_op = {
    .inputs = "Q:T K:T V:T keep?:T addend?:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "q_order:ints k_order:ints v_order:ints y_order:ints scale:float fill:float "
                  "cap:float zeroes_nans:int",
    .summary = "Scaled dot-product attention, with its masks and Transposes.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
