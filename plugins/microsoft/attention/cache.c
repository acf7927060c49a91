/* The bookkeeping of GroupQueryAttention, where each sequence of a batch has its own length.
 * microsoft.Locate reads no layer's data, so one node of it can serve a whole model.
 *
 * A sliding cache has a fixed capacity, and evicts the tokens that have left the window. The
 * position that its first row holds is its origin. */
#include "attention.h"

#include <math.h>

/* ---- microsoft.Locate ---- */

enum { IN_LAST_KEYS, IN_TOTAL, IN_TOKENS, IN_COUNTS, IN_CAPACITY };
/* Each sequence has two origins: that of its past, and that of its present. */
enum { OUT_POSITIONS, OUT_ORIGINS, OUT_MASK };

static ge_status read_size(const ge_call *call, int32_t input, const char *name, int64_t *size) {
    const ge_tensor *operand = call->in[input];
    GE_TRY(ge_check_scalar(call, operand, name));
    *size = operand->data ? *(const int64_t *)operand->data : GE_UNKNOWN;
    return operand->data ? ge_check_range(call, operand, name, 0, INT32_MAX) : GE_OK;
}

static ge_status infer_locate(ge_call *call) {
    const ge_tensor *last = call->in[IN_LAST_KEYS];
    int64_t total, tokens, batch = last->rank ? last->shape[0] : 1;
    GE_TRY(read_size(call, IN_TOTAL, "total_sequence_length", &total));
    GE_TRY(read_size(call, IN_TOKENS, "the number of queries", &tokens));
    GE_TRY(ge_check_count(call, last, "seqlens_k", batch));
    GE_TRY(ge_check_count(call, call->in[IN_COUNTS], "query_seqlens", batch));
    if (call->in[IN_CAPACITY]) {
        GE_TRY(read_size(call, IN_CAPACITY, "the capacity", &total));
        if (total >= 0 && total < ge_node_int(call->node, "window")) {
            return ge_call_fail(call, "a sliding cache needs room for its window");
        }
        total = total < 0 || tokens < 0 ? GE_UNKNOWN : total + tokens;
    } else if (total >= 0 && total < tokens) {
        return ge_call_fail(call, "total_sequence_length is less than the number of queries");
    }
    ge_set_shape(call->out[OUT_POSITIONS], GE_COUNTED(batch, tokens));
    ge_set_shape(call->out[OUT_ORIGINS], GE_COUNTED(batch, 2));
    ge_set_shape(call->out[OUT_MASK], GE_COUNTED(batch, 1, tokens, total));
    return GE_OK;
}

/* A full cache evicts all that the next token will not see. */
static int64_t origin_at(const ge_call *call, int64_t length) {
    if (!call->in[IN_CAPACITY]) {
        return 0;
    }
    int64_t capacity = *(const int64_t *)call->in[IN_CAPACITY]->data;
    return ge_round_up(ge_max(length - capacity, 0),
                       capacity - ge_node_int(call->node, "window") + 1);
}

static void locate_sequence(const ge_call *call, int64_t item, int64_t past, int64_t length) {
    const ge_tensor *mask = call->out[OUT_MASK];
    int64_t tokens = mask->shape[2], keys = mask->shape[3];
    int64_t window = ge_node_int(call->node, "window"), origin = origin_at(call, past);
    bool is_causal = ge_node_int(call->node, "causal");
    int64_t *origins = (int64_t *)call->out[OUT_ORIGINS]->data + 2 * item;
    origins[0] = origin;
    origins[1] = origin_at(call, length);
    GE_FOR_ROWS(call, token, tokens, keys) {
        int64_t end = (is_causal ? ge_min(past + token + 1, length) : length) - origin;
        int64_t first = window < 0 ? 0 : end - window, row = item * tokens + token;
        ((int64_t *)call->out[OUT_POSITIONS]->data)[row] = past + token;
        for (int64_t key = 0; key < keys; key++) {
            ((float *)mask->data)[row * keys + key] = key >= first && key < end ? 0 : -INFINITY;
        }
    }
}

/* A sequence that is shorter than the queries is a prompt, padded at its end. */
static ge_status run_locate(ge_call *call) {
    const ge_tensor *mask = call->out[OUT_MASK], *counts = call->in[IN_COUNTS];
    int64_t tokens = mask->shape[2], total = *(const int64_t *)call->in[IN_TOTAL]->data;
    GE_TRY(ge_check_range(call, call->in[IN_LAST_KEYS], "seqlens_k", 0, total - 1));
    GE_TRY(ge_check_range(call, counts, "query_seqlens", 0, tokens));
    GE_FOR_ROWS(call, item, mask->shape[0], tokens * mask->shape[3]) {
        int64_t length = ((const int32_t *)call->in[IN_LAST_KEYS]->data)[item] + 1;
        int64_t count = counts ? ((const int32_t *)counts->data)[item] : ge_min(tokens, length);
        if (count > length) {
            return ge_call_fail(call, "query_seqlens may not exceed seqlens_k + 1");
        }
        locate_sequence(call, item, length - count, length);
    }
    return GE_OK;
}

/* ---- microsoft.Cache ---- */

/* `fresh` is [batch, tokens, heads, size], and the caches are [batch, heads, tokens, size]. */
enum { IN_FRESH, IN_LENGTH, IN_POSITIONS, IN_ORIGINS, IN_PAST };

static ge_status infer_cache(ge_call *call) {
    const ge_tensor *fresh = call->in[IN_FRESH], *past = call->in[IN_PAST];
    int64_t batch = fresh->shape[0], tokens = fresh->shape[1], total;
    int64_t room = past ? ge_dimension(past, 2) : 0;
    GE_TRY(read_size(call, IN_LENGTH, "total_sequence_length", &total));
    GE_TRY(ge_check_shape(call, past, "the past",
                          GE_COUNTED(batch, fresh->shape[2], room, fresh->shape[3])));
    /* Without new keys, a layer reads the cache of another. */
    GE_TRY(ge_check_shape(call, call->in[IN_POSITIONS], "seqlens_k, for each query,",
                          GE_COUNTED(batch, tokens == 0 ? GE_UNKNOWN : tokens)));
    room = room < 0 || total < 0 ? GE_UNKNOWN : ge_max(room, total);
    ge_set_shape(call->out[0], GE_COUNTED(batch, fresh->shape[2], room, fresh->shape[3]));
    return GE_OK;
}

static ge_status prepare_cache(ge_call *call, ge_setup *setup) {
    setup->cost_ns = 20 + 0.1 * (double)ge_tensor_bytes(call->out[0]);
    return GE_OK;
}

/* The rows of a sequence's past that come before its new tokens. */
static int64_t kept_tokens(const ge_call *call, int64_t item) {
    const ge_tensor *positions = call->in[IN_POSITIONS];
    int64_t queries = positions->shape[1];
    int64_t origin = ((const int64_t *)call->in[IN_ORIGINS]->data)[2 * item];
    int64_t first = queries ? ((const int64_t *)positions->data)[item * queries] - origin : 0;
    return first + queries - call->in[IN_FRESH]->shape[1];
}

static void write_heads(const ge_call *call, const void *evicts, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const ge_tensor *fresh = call->in[IN_FRESH], *past = call->in[IN_PAST], *y = call->out[0];
    int64_t heads = y->shape[1], room = y->shape[2], tokens = fresh->shape[1];
    size_t row_bytes = (size_t)y->shape[3] * ge_type_size(y->type);
    for (int64_t index = first; index < end; index++) {
        int64_t item = index / heads, kept = kept_tokens(call, item);
        const int64_t *origins = (const int64_t *)call->in[IN_ORIGINS]->data + 2 * item;
        int64_t evicted = *(const bool *)evicts ? origins[1] - origins[0] : 0;
        int64_t row = ge_max(kept - evicted, 0);
        char *to = (char *)y->data + index * room * row_bytes;
        if (row > 0) {
            memcpy(to, (const char *)past->data + (index * past->shape[2] + evicted) * row_bytes,
                   row * row_bytes);
        }
        for (int64_t token = ge_max(evicted - kept, 0); token < tokens && row < room; token++) {
            int64_t source = (item * tokens + token) * heads + index % heads;
            memcpy(to + row++ * row_bytes, (const char *)fresh->data + source * row_bytes,
                   row_bytes);
        }
        /* A masked value still enters the product, with a weight of 0, so it must be finite. */
        memset(to + row * row_bytes, 0, (room - row) * row_bytes);
    }
}

static ge_status run_cache(ge_call *call) {
    const ge_tensor *y = call->out[0];
    int64_t held = call->in[IN_PAST] ? call->in[IN_PAST]->shape[2] : 0;
    if (ge_node_int(call->node, "evicts") && call->in[IN_FRESH]->shape[1] == 0) {
        return ge_call_fail(call, "a sliding cache needs new keys and values");
    }
    for (int64_t item = 0; item < y->shape[0]; item++) {
        if (kept_tokens(call, item) > held) {
            return ge_call_fail(call, "seqlens_k needs a past of %" PRId64 " tokens, not %" PRId64,
                                kept_tokens(call, item), held);
        }
    }
    ge_parallel_items(call, y->shape[0] * y->shape[1], 0.3 * (double)ge_count_axes(y, 2, 4), false,
                      write_heads, &(bool){ge_node_int(call->node, "evicts")});
    return GE_OK;
}

static const ge_op ops[] = {
    {.name = MS_LOCATE,
     .flags = GE_OP_PRIVATE,
     .inputs = "seqlens_k:int32 total!:int64 tokens!:int64 query_seqlens?:int32 capacity?!:int64",
     .outputs = "positions:int64 origins:int64 mask:float32",
     .attributes = "causal:int window:int",
     .summary = "The position of each query in its sequence, and the mask of the keys it sees.",
     .infer = infer_locate,
     .kernel.run = run_locate},
    {.name = MS_CACHE,
     .flags = GE_OP_PRIVATE,
     .inputs = "fresh:T length!:int64 positions:int64 origins:int64 past?:T",
     .outputs = "present:T",
     .types = MS_FLOATS,
     .attributes = "evicts:int",
     .summary = "Each sequence's past, then its new keys or values, and then zeros.",
     .infer = infer_cache,
     .kernel = {.prepare = prepare_cache, .run = run_cache}},
};

const ms_family ms_cache_family = {ops, GE_COUNT_OF(ops)};
