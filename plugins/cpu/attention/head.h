/* What the files that run attention share: the plan, and one head of one task. */
#ifndef CPU_ATTENTION_HEAD_H
#define CPU_ATTENTION_HEAD_H

#include "attention.h"

typedef struct plan {
    cpu_sdpa sdpa;
    cpu_rhs keys, values;
    size_t key_bytes, value_bytes; /* once packed; 0 if they are read as they are */
    size_t score_bytes;
    int64_t score_stride, row_step;
    int64_t heads, rows, rows_per_task, tasks_per_head, tasks;
    /* For decode.c, or else 0: the ranges of each head's keys, and the groups of an item's heads.
     */
    int64_t ranges, groups;
} plan;

typedef struct job {
    const ge_call *call;
    const ge_tensor *const *operands;
    const int64_t *lengths;
} job;

/* What a task knows of its one head. */
typedef struct head {
    const ge_call *call;
    const plan *plan;
    const cpu_kernels *kernels;
    const float *operands[SDPA_OPERANDS];
    cpu_rhs keys, values;
    int64_t past; /* the position of the first query */
    float *scores, *result;
    /* The Frobenius norm of the keys, or NaN unless they are packed and masked values are finite.
     */
    float key_norm;
    double *wide; /* room for a row of scores and a row of results */
} head;

static const float zero = 0, one = 1;

static inline int64_t row_stride(const cpu_view *view) {
    return view->strides[view->rank - 2];
}

/* A row of a mask, or the scalar `absent` if there is no such mask. */
static inline cpu_operand mask_row(const head *h, int operand, int64_t row, const float *absent) {
    const cpu_view *view = &h->plan->sdpa.operands[operand];
    if (!h->operands[operand]) {
        return cpu_scalar(absent);
    }
    return (cpu_operand){h->operands[operand] + row * row_stride(view),
                         view->strides[view->rank - 1] == 0};
}

/* The keys within a query's window. */
static inline ge_range keys_seen(const head *h, int64_t row) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    int64_t count = h->keys.columns, position = h->past + row;
    if (!sdpa->has_window) {
        return (ge_range){0, count};
    }
    return (ge_range){ge_clamp(position - sdpa->left, 0, count),
                      ge_min(position + sdpa->right + 1, count)};
}

/* The head of this number, without its scratch. */
head cpu_sdpa_head(const job *work, int64_t index);

/* The scale that is left for the softmax, once the scores are masked. */
static inline float remaining_scale(const head *h) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    return h->operands[SDPA_KEEP] || h->operands[SDPA_ADDEND] ? 1
           : sdpa->cap != 0                                   ? sdpa->cap
                                                              : sdpa->scale;
}

/* Caps and masks a row's scores for some of the keys in its window. */
void cpu_mask_scores(const head *h, int64_t row, ge_range keys, float *scores);
/* Computes `rows` rows of the result from row `first` on, at most CPU_SDPA_ROWS. */
enum { CPU_SDPA_ROWS = 48 };
void cpu_attend(const head *h, int64_t first, int64_t rows);
/* For a row that came out infinite or NaN, perhaps only through an overflow or a masked key. */
void cpu_attend_in_float64(const head *h, int64_t row, const float *query, float *result);

/* For one query in each head. The first is false, and changes nothing, if the plan does not suit.
 */
bool cpu_decode_prepare(const ge_call *call, plan *p, ge_setup *setup);
void cpu_decode_run(const job *work);

#endif
