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

/* microsoft.TokenCache is the same with caches of [tokens, batch, heads, size], and never evicts.
 */
static int32_t token_axis(const ge_call *call) {
    return ge_node_is(call->node, MS_TOKEN_CACHE) ? 0 : 2;
}

static ge_tensor cache_shape(const ge_call *call, int64_t room) {
    const int64_t *fresh = call->in[IN_FRESH]->shape;
    return token_axis(call) == 0
               ? (ge_tensor){.rank = 4, .shape = {room, fresh[0], fresh[2], fresh[3]}}
               : (ge_tensor){.rank = 4, .shape = {fresh[0], fresh[2], room, fresh[3]}};
}

static ge_status infer_cache(ge_call *call) {
    const ge_tensor *fresh = call->in[IN_FRESH], *past = call->in[IN_PAST];
    int64_t batch = fresh->shape[0], tokens = fresh->shape[1], total;
    int64_t room = past ? ge_dimension(past, token_axis(call)) : 0;
    GE_TRY(read_size(call, IN_LENGTH, "total_sequence_length", &total));
    /* A past without tokens may have any other sizes, since a state starts without knowing them. */
    ge_tensor wanted = cache_shape(call, room);
    GE_TRY(room > 0 ? ge_check_shape(call, past, "the past", wanted.rank, wanted.shape) : GE_OK);
    /* Without new keys, a layer reads the cache of another. */
    GE_TRY(ge_check_shape(call, call->in[IN_POSITIONS], "seqlens_k, for each query,",
                          GE_COUNTED(batch, tokens == 0 ? GE_UNKNOWN : tokens)));
    room = room < 0 || total < 0 ? GE_UNKNOWN : ge_max(room, total);
    wanted = cache_shape(call, room);
    ge_copy_shape(call->out[0], &wanted);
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

static ge_status check_past(const ge_call *call) {
    int64_t held = call->in[IN_PAST] ? ge_dimension(call->in[IN_PAST], token_axis(call)) : 0;
    for (int64_t item = 0; item < call->in[IN_FRESH]->shape[0]; item++) {
        if (kept_tokens(call, item) > held) {
            return ge_call_fail(call, "seqlens_k needs a past of %" PRId64 " tokens, not %" PRId64,
                                kept_tokens(call, item), held);
        }
    }
    return GE_OK;
}

static ge_status run_cache(ge_call *call) {
    const ge_tensor *y = call->out[0];
    if (ge_node_int(call->node, "evicts") && call->in[IN_FRESH]->shape[1] == 0) {
        return ge_call_fail(call, "a sliding cache needs new keys and values");
    }
    GE_TRY(check_past(call));
    ge_parallel_items(call, y->shape[0] * y->shape[1], 0.3 * (double)ge_count_axes(y, 2, 4), false,
                      write_heads, &(bool){ge_node_int(call->node, "evicts")});
    return GE_OK;
}

/* The past can stay where it is if every sequence keeps all of it. */
static ge_status prepare_token_cache(ge_call *call, ge_setup *setup) {
    bool keeps_all = true;
    for (int64_t item = 0; item < call->out[0]->shape[1]; item++) {
        keeps_all = keeps_all && kept_tokens(call, item) == call->in[IN_PAST]->shape[0];
    }
    if (keeps_all) {
        ge_call_alias(call, GE_ALIAS_PART, IN_PAST, 0, 0);
    }
    setup->cost_ns = 20 + 0.1 * (double)ge_tensor_bytes(call->in[IN_FRESH]);
    return GE_OK;
}

static ge_status run_token_cache(ge_call *call) {
    const ge_tensor *fresh = call->in[IN_FRESH], *past = call->in[IN_PAST], *y = call->out[0];
    const int64_t batch = y->shape[1], tokens = fresh->shape[1];
    const size_t bytes = (size_t)ge_count_axes(y, 2, 4) * ge_type_size(y->type);
    GE_TRY(check_past(call));
    for (int64_t item = 0; item < batch; item++) {
        const int64_t kept = kept_tokens(call, item), first = y->data == past->data ? kept : 0;
        GE_FOR_ROWS(call, i, y->shape[0] - first, (int64_t)bytes) {
            const int64_t row = first + i;
            char *to = (char *)y->data + (row * batch + item) * bytes;
            if (row < kept) {
                memcpy(to, (const char *)past->data + (row * batch + item) * bytes, bytes);
            } else if (row < kept + tokens) {
                memcpy(to, (const char *)fresh->data + (item * tokens + row - kept) * bytes, bytes);
            } else {
                memset(to, 0, bytes);
            }
        }
    }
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
    {.name = MS_TOKEN_CACHE,
     .flags = GE_OP_PRIVATE,
     .inputs = "fresh:T length!:int64 positions!:int64 origins!:int64 past:T",
     .outputs = "present:T",
     .types = MS_FLOATS,
     .summary = "The same with the tokens first, so that it can grow in place.",
     .infer = infer_cache,
     .kernel = {.prepare = prepare_token_cache, .run = run_token_cache}},
};

const ms_family ms_cache_family = {ops, GE_COUNT_OF(ops)};
