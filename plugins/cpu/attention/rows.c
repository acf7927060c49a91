/* Computes a few rows of one head's attention, over only the keys that can count for them. */
#include "head.h"

/* e to the power of minus this is 0 in float32. */
#define NEGLIGIBLE 110
/* Sums of products below this cannot overflow. */
#define SAFE_PRODUCT 1e30F

typedef struct block {
    int64_t first, rows;
    const float *queries;
    int64_t query_stride;
    ge_range keys;
    /* No score is larger in size before it is scaled. NaN if that is not known to be safe. */
    float bound;
} block;

/* By the Cauchy-Schwarz inequality. */
static float bound_scores(const head *h, const block *b) {
    float total = 0;
    for (int64_t row = 0; row < b->rows && !isnan(h->key_norm); row++) {
        float squares;
        h->kernels->reduce->reduce_rows(CPU_REDUCE_SQUARES, 1, h->keys.depth,
                                        b->queries + row * b->query_stride, &squares);
        total = squares < total ? total : isnan(total) ? total : squares;
    }
    /* Squares that are too small for float32 were lost, hence the 1. */
    float bound = (sqrtf(total) + 1) * (h->key_norm + 1);
    return bound < SAFE_PRODUCT ? bound : NAN;
}

/* The end of the keys that a row's mask leaves any weight, or `least` if that is further on. */
static int64_t end_of_unmasked(const head *h, const block *b, int64_t row, int64_t least) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    bool adds = h->operands[SDPA_ADDEND];
    cpu_operand mask = mask_row(h, adds ? SDPA_ADDEND : SDPA_KEEP, row, &zero);
    ge_range seen = keys_seen(h, row);
    float margin = 2 * b->bound * sdpa->scale + NEGLIGIBLE, top;
    if (mask.is_scalar || seen.end <= ge_max(least, seen.first) ||
        !(adds ? mask.data[seen.end - 1] < -margin
               : mask.data[seen.end - 1] == 0 && sdpa->fill < -margin)) {
        return ge_max(seen.end, least);
    }
    const cpu_reduce_kernels *reduce = h->kernels->reduce;
    reduce->reduce_rows(CPU_REDUCE_MAX, 1, seen.end - seen.first, mask.data + seen.first, &top);
    /* Next to a huge addend, the margin would be lost in rounding. */
    float limit = !adds ? top : top > -1e6F ? top - margin : -INFINITY;
    int64_t end = seen.end, step = h->kernels->gemm->nr;
    for (int64_t start = (end - 1) / step * step; start >= ge_max(least, seen.first);
         start -= step) {
        reduce->reduce_rows(CPU_REDUCE_MAX, 1, end - start, mask.data + start, &top);
        if (!(top < limit)) {
            break;
        }
        end = start;
    }
    return ge_max(end, least);
}

/* Whole panels of keys, outside which every weight of every row is 0. */
static ge_range keys_that_count(const head *h, const block *b) {
    int64_t panel = h->kernels->gemm->nr, last = b->first + b->rows - 1;
    ge_range keys = {keys_seen(h, b->first).first / panel * panel, keys_seen(h, last).end};
    if (!isnan(b->bound) && !h->operands[SDPA_KEEP] != !h->operands[SDPA_ADDEND]) {
        const cpu_view *mask =
            &h->plan->sdpa.operands[h->operands[SDPA_KEEP] ? SDPA_KEEP : SDPA_ADDEND];
        bool is_shared = row_stride(mask) == 0 && !h->plan->sdpa.has_window;
        int64_t end = 0;
        for (int64_t row = last; row >= (is_shared ? last : b->first) && end < keys.end; row--) {
            end = end_of_unmasked(h, b, row, end);
        }
        keys.end = end;
    }
    keys.end = ge_min(ge_round_up(keys.end, panel), h->keys.columns);
    return keys.end > keys.first ? keys : (ge_range){0, h->keys.columns};
}

/* The scores of the block's first key start each row of h->scores. */
static void score(const head *h, const block *b) {
    cpu_rhs keys = h->keys;
    keys.columns = b->keys.end - b->keys.first;
    keys.data = (const float *)keys.data + b->keys.first * keys.column_stride;
    keys.packed = keys.packed ? keys.packed + b->keys.first * keys.depth : NULL;
    cpu_rhs_multiply(h->call, &keys, b->rows, b->queries, b->query_stride, h->scores,
                     h->plan->score_stride);
}

static void hide(float *scores, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        scores[i] = -INFINITY;
    }
}

void cpu_mask_scores(const head *h, int64_t row, ge_range keys, float *scores) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    const int64_t count = keys.end - keys.first;
    if (sdpa->cap != 0) {
        h->kernels->elementwise->apply[CPU_MULTIPLY](
            count, cpu_array(scores), cpu_scalar(&(float){sdpa->scale / sdpa->cap}), scores);
        h->kernels->activation->activate(&(cpu_activation){.kind = CPU_TANH}, 1, count, scores, 0,
                                         scores, 0);
    }
    if (count > 0 && (h->operands[SDPA_KEEP] || h->operands[SDPA_ADDEND])) {
        h->kernels->elementwise->mask(
            count, scores, sdpa->cap != 0 ? sdpa->cap : sdpa->scale,
            cpu_operand_from(mask_row(h, SDPA_KEEP, row, &one), keys.first), sdpa->fill,
            cpu_operand_from(mask_row(h, SDPA_ADDEND, row, &zero), keys.first));
    }
}

/* Caps and masks a row. False if one of its scores overflowed, and could pass for a masked one. */
static bool mask_scores(const head *h, const block *b, int64_t row, float *scores) {
    ge_range seen = keys_seen(h, row);
    int64_t width = b->keys.end - b->keys.first, first = ge_min(seen.first - b->keys.first, width);
    int64_t count = ge_max(ge_min(seen.end - b->keys.first, width) - first, 0);
    hide(scores, 0, first);
    hide(scores, first + count, width);
    scores += first;
    bool is_finite = !isnan(b->bound) || h->kernels->reduce->are_finite(1, count, scores, 0);
    cpu_mask_scores(h, row, (ge_range){seen.first, seen.first + count}, scores);
    return is_finite;
}

/* Turns the scores into weights, and gives the factors that make each row of them sum to 1. A NaN
 * sends a row to float64. */
static void weigh(const head *h, const block *b, float *factors) {
    const int64_t stride = h->plan->score_stride, width = b->keys.end - b->keys.first;
    for (int64_t first = 0; first < b->rows; first += CPU_SOFTMAX_ROWS) {
        int64_t rows = ge_min(CPU_SOFTMAX_ROWS, b->rows - first);
        float *scores = h->scores + first * stride, largest[CPU_SOFTMAX_ROWS],
              sums[CPU_SOFTMAX_ROWS];
        bool is_finite[CPU_SOFTMAX_ROWS];
        if (b->rows * width > CPU_CHUNK_ELEMENTS && ge_call_cancelled(h->call)) {
            return;
        }
        for (int64_t i = 0; i < rows; i++) {
            is_finite[i] = mask_scores(h, b, b->first + first + i, scores + i * stride);
        }
        h->kernels->softmax->exponentiate_rows(rows, width, scores, stride, remaining_scale(h),
                                               largest, sums, scores);
        for (int64_t i = 0; i < rows; i++) {
            if (isnan(sums[i]) && h->plan->sdpa.zeroed == CPU_NAN_ROWS) {
                memset(scores + i * stride, 0, (size_t)width * sizeof *scores);
                sums[i] = 1;
            }
            factors[first + i] = is_finite[i] ? 1 / sums[i] : NAN;
        }
    }
}

/* A panel of packed values has all the keys, so with only some of them each is multiplied alone. */
static void add_values(const head *h, const block *b, float *results, int64_t stride) {
    const cpu_gemm_kernels *gemm = h->kernels->gemm;
    const cpu_rhs *all = &h->values;
    cpu_rhs part = *all;
    part.depth = b->keys.end - b->keys.first;
    part.data = (const float *)all->data + b->keys.first * all->depth_stride;
    int64_t step = all->packed && part.depth < all->depth ? gemm->nr : all->columns;
    for (int64_t column = 0; column < all->columns; column += step) {
        part.columns = ge_min(step, all->columns - column);
        if (all->packed) {
            part.packed = all->packed + column * all->depth +
                          cpu_packed_count(gemm, b->keys.first, part.columns);
        }
        cpu_rhs_multiply(h->call, &part, b->rows, h->scores, h->plan->score_stride,
                         results + column, stride);
    }
}

void cpu_attend(const head *h, int64_t first, int64_t rows) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    const cpu_reduce_kernels *reduce = h->kernels->reduce;
    int64_t stride = row_stride(&sdpa->result), columns = h->values.columns;
    float factors[CPU_SDPA_ROWS] = {0}, *results = h->result + first * stride;
    block b = {
        .first = first, .rows = rows, .query_stride = row_stride(&sdpa->operands[SDPA_QUERIES])};
    b.queries = h->operands[SDPA_QUERIES] + first * b.query_stride;
    b.bound = bound_scores(h, &b);
    b.keys = keys_that_count(h, &b);
    score(h, &b);
    weigh(h, &b, factors);
    add_values(h, &b, results, stride);
    for (int64_t row = 0; row < rows; row++) {
        float *result = results + row * stride;
        h->kernels->elementwise->apply[CPU_MULTIPLY](columns, cpu_array(result),
                                                     cpu_scalar(&factors[row]), result);
    }
    bool is_finite = reduce->are_finite(rows, columns, results, stride);
    for (int64_t row = 0; !is_finite && row < rows && !ge_call_cancelled(h->call); row++) {
        if (!reduce->are_finite(1, columns, results + row * stride, 0)) {
            cpu_attend_in_float64(h, first + row, b.queries + row * b.query_stride,
                                  results + row * stride);
        }
    }
}
