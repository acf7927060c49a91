/* microsoft.Mask: turns the many forms of mask of Attention and MultiHeadAttention, and causality,
 * into one addend for the scores. Which form a mask has can depend on the size of the batch. */
#include "attention.h"

#include <float.h>

/* Only the shapes of the queries and of the new keys are read. */
enum { IN_QUERIES, IN_KEYS, IN_PAST_LENGTH, IN_MASK };

static ge_status check_mask(const ge_call *call, int64_t batch, int64_t tokens, int64_t keys) {
    const ge_tensor *mask = call->in[IN_MASK];
    int64_t length = ge_dimension(mask, mask->rank - 1);
    bool is_open = length < 0 || batch < 0 || keys < 0;
    if (mask->rank == 1) { /* ends; ends and starts; or ends and two lists of running sums */
        if (is_open || length == batch || length == 2 * batch || length == 3 * batch + 2) {
            return GE_OK;
        }
    } else if (mask->rank == 2 && (length < 0 || length == 1)) {
        return GE_OK; /* one value for all keys changes no weight */
    } else if (mask->rank == 3) {
        return ge_check_shape(call, mask, "the mask", GE_COUNTED(batch, tokens, keys));
    } else if (mask->rank == 4 && (is_open || length >= ge_max(keys, tokens))) {
        return ge_check_shape(call, mask, "the mask", GE_COUNTED(batch, 1, length, length));
    }
    return ge_check_shape(call, mask, "the mask", GE_COUNTED(batch, keys));
}

static ge_status infer(ge_call *call) {
    const ge_tensor *past = call->in[IN_PAST_LENGTH], *mask = call->in[IN_MASK];
    int64_t batch = ge_dimension(call->in[IN_QUERIES], 0);
    int64_t tokens = ge_dimension(call->in[IN_QUERIES], 1);
    int64_t keys = ge_dimension(call->in[IN_KEYS], call->in[IN_KEYS]->rank - 2);
    if (past) {
        GE_TRY(ge_check_scalar(call, past, "the length of the past"));
        GE_TRY(past->data ? ge_check_range(call, past, "the length of the past", 0, INT32_MAX)
                          : GE_OK);
        keys = past->data && keys >= 0 ? keys + *(const int64_t *)past->data : GE_UNKNOWN;
    }
    bool has_rows = ge_node_int(call->node, "causal") || (mask && mask->rank > 2);
    ge_set_shape(call->out[0], GE_COUNTED(mask ? batch : 1, 1, has_rows ? tokens : 1, keys));
    return mask ? check_mask(call, batch, tokens, keys) : GE_OK;
}

static void apply_mask(const ge_call *call, int64_t item, int64_t token, int64_t past, float filter,
                       float *row) {
    const ge_tensor *mask = call->in[IN_MASK];
    const int32_t *values = mask->data;
    int64_t batch = call->out[0]->shape[0], keys = call->out[0]->shape[3];
    int64_t width = mask->shape[mask->rank - 1];
    if (mask->rank == 1) {
        int64_t start = width == 2 * batch ? values[batch + item] : 0;
        for (int64_t key = 0; key < keys; key++) {
            row[key] = key >= start && key < values[item] ? 0 : filter;
        }
    } else if (width != 1) {
        values += width * (mask->rank == 2   ? item
                           : mask->rank == 3 ? item * mask->shape[1] + token
                                             : item * width + ge_min(past + token, width - 1));
        for (int64_t key = 0; key < keys; key++) {
            row[key] = values[key] > 0 ? 0 : filter;
        }
    }
}

static ge_status run(ge_call *call) {
    const ge_tensor *y = call->out[0], *known = call->in[IN_PAST_LENGTH];
    int64_t tokens = y->shape[2], keys = y->shape[3], past = known ? *(int64_t *)known->data : 0;
    bool is_causal = ge_node_int(call->node, "causal");
    float filter = (float)ge_node_float(call->node, "filter");
    GE_FOR_ROWS(call, i, y->shape[0] * tokens, keys) {
        float *row = memset((float *)y->data + i * keys, 0, (size_t)keys * sizeof *row);
        if (call->in[IN_MASK]) {
            apply_mask(call, i / tokens, i % tokens, past, filter, row);
        }
        /* As in ONNX Runtime, the last query sees all keys, even if they outnumber the queries. */
        int64_t next = i % tokens + 1;
        for (int64_t key = is_causal && next < tokens ? past + next : keys; key < keys; key++) {
            row[key] = -FLT_MAX;
        }
    }
    return GE_OK;
}

static const ge_op ops[] = {
    {.name = MS_MASK,
     .flags = GE_OP_PRIVATE,
     .inputs = "queries:any keys:any past_length?!:int64 mask?:int32",
     .outputs = "addend:float32",
     .attributes = "causal:int filter:float",
     .summary = "What a mask and causality add to the scores of attention.",
     .infer = infer,
     .kernel.run = run},
};

const ms_family ms_mask_family = {ops, GE_COUNT_OF(ops)};
