/* text.Sample: picks a token from each row of scores, greedily or at random. */
#include "tokenizer/ops.h"

#include <gengine/kit/operand.h>

enum { IN_LOGITS, IN_TEMPERATURE, IN_TOP_K, IN_TOP_P, IN_SEED, OPERANDS };

typedef struct settings {
    double temperature, top_p;
    int64_t top_k;
} settings;

typedef struct candidate {
    float logit;
    int32_t token;
} candidate;

static ge_status infer(ge_call *call) {
    static const char *const names[] = {NULL, "temperature", "top_k", "top_p", "seed"};
    const ge_tensor *logits = call->in[IN_LOGITS];
    for (int i = IN_TEMPERATURE; i < OPERANDS; i++) {
        GE_TRY(ge_check_scalar(call, call->in[i], names[i]));
    }
    int64_t count = logits->rank > 0 ? logits->shape[logits->rank - 1] : 0;
    if (count == 0 || count > INT32_MAX) {
        return ge_call_fail(call, "logits is %s, and needs a last axis of 1 to 2^31 - 1 tokens",
                            GE_SHAPE_TEXT(logits));
    }
    ge_set_shape(call->out[0], logits->rank - 1, logits->shape);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *logits = call->in[IN_LOGITS];
    setup->scratch_bytes = (size_t)logits->shape[logits->rank - 1] * sizeof(candidate);
    return GE_OK;
}

/* The first of the best, or -1 if a score is NaN or none is finite at the top. */
static int64_t best_of(const float *logits, int64_t count) {
    typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
    typedef int32_t flags __attribute__((vector_size(16)));
    enum { RUN = 16 };
    int64_t best = 0;
    for (int64_t first = 0; first < count; first += RUN) {
        flags are_lower = (flags){0} - (first + RUN <= count);
        for (int i = 0; first + RUN <= count && i < RUN; i += 4) {
            are_lower &= *(const quad *)(logits + first + i) <= logits[best];
        }
        bool has_none = are_lower[0] & are_lower[1] & are_lower[2] & are_lower[3];
        for (int64_t i = first; !has_none && i < ge_min(first + RUN, count); i++) {
            if (isnan(logits[i])) {
                return -1;
            }
            best = logits[i] > logits[best] ? i : best;
        }
    }
    return isfinite(logits[best]) ? best : -1;
}

static bool ranks_before(candidate a, candidate b) {
    return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

static void sift_down(candidate *heap, int64_t count, int64_t at) {
    const candidate item = heap[at];
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && ranks_before(heap[child + 1], heap[child]);
        if (!ranks_before(heap[child], item)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* Moves the best of a heap to the place after what is left of it. */
static void pop(candidate *heap, int64_t count) {
    const candidate best = heap[0];
    heap[0] = heap[count - 1];
    sift_down(heap, count - 1, 0);
    heap[count - 1] = best;
}

static double weight_of(candidate item, float top, const settings *given) {
    return expf((float)(((double)item.logit - top) / given->temperature));
}

/* Leaves the candidates that pass top-k and then top-p at the end, the best last. Returns where
 * they start, and sets their total weight. Only those are sorted, since they are few as a rule. */
static int64_t narrow(candidate *items, int64_t count, float top, const settings *given,
                      double *total) {
    const bool has_top_k = given->top_k > 0 && given->top_k < count;
    for (int64_t i = has_top_k || given->top_p < 1 ? count / 2 : 0; i-- > 0;) {
        sift_down(items, count, i);
    }
    int64_t sorted = count;
    while (has_top_k && sorted > count - given->top_k) {
        pop(items, sorted--);
    }
    int64_t first = has_top_k ? sorted : 0;
    *total = 0;
    for (int64_t i = first; i < count; i++) {
        *total += weight_of(items[i], top, given);
    }
    if (given->top_p == 1) {
        return first;
    }
    const double enough = given->top_p * *total;
    int64_t kept = count;
    for (*total = 0; kept > first && (kept == count || *total < enough);) {
        if (kept == sorted) {
            pop(items, sorted--);
        }
        *total += weight_of(items[--kept], top, given);
    }
    return kept;
}

/* `uniform` is from 0 up to 1. */
static int64_t draw(const float *logits, int64_t count, int64_t best, const settings *given,
                    double uniform, candidate *items) {
    for (int64_t i = 0; i < count; i++) {
        items[i] = (candidate){logits[i], (int32_t)i};
    }
    double total = 0;
    int64_t first = narrow(items, count, logits[best], given, &total);
    double left = uniform * total;
    for (int64_t i = count; i-- > first;) {
        left -= weight_of(items[i], logits[best], given);
        if (left < 0) {
            return items[i].token;
        }
    }
    return best;
}

static double real_or(const ge_tensor *operand, double otherwise) {
    return operand ? *(const float *)operand->data : otherwise;
}

static int64_t integer_or_zero(const ge_tensor *operand) {
    return operand ? *(const int64_t *)operand->data : 0;
}

static ge_status run(ge_call *call) {
    const ge_tensor *all = call->in[IN_LOGITS];
    const settings given = {real_or(call->in[IN_TEMPERATURE], 0), real_or(call->in[IN_TOP_P], 1),
                            integer_or_zero(call->in[IN_TOP_K])};
    if (!(given.temperature >= 0 && isfinite(given.temperature)) || given.top_k < 0 ||
        !(given.top_p >= 0 && given.top_p <= 1)) {
        return ge_call_fail(call, "temperature must be finite and 0 or more, top_k 0 or more, and "
                                  "top_p from 0 to 1");
    }
    const uint64_t key = ge_random_bits(ge_call_seed(call), integer_or_zero(call->in[IN_SEED]));
    const int64_t count = all->shape[all->rank - 1];
    GE_FOR_ROWS(call, row, ge_tensor_count(call->out[0]), count) {
        const float *logits = (const float *)all->data + row * count;
        const int64_t best = best_of(logits, count);
        if (best < 0) {
            return ge_call_fail(call, "the logits have a NaN, or their largest is not finite");
        }
        const double uniform = ge_random_uniform(key, row);
        ((int64_t *)call->out[0]->data)[row] =
            given.temperature == 0 ? best
                                   : draw(logits, count, best, &given, uniform, call->scratch);
    }
    return GE_OK;
}

ge_status text_register_sample(ge_registry *registry) {
    static const ge_op op = {
        .name = "text.Sample",
        .flags = GE_OP_RANDOM,
        .inputs = "logits:float32 temperature?:float32 top_k?:int64 top_p?:float32 seed?:int64",
        .outputs = "token:int64",
        .summary =
            "Picks a token along the last axis: the best, or with a temperature a random one.",
        .infer = infer,
        .kernel = {.run = run, .prepare = prepare}};
    return ge_register_ops(registry, &op, 1);
}
