/* Plans and runs scaled dot-product attention. Each task takes some query rows of one head. */
#include "attention.h"

#include <math.h>

enum { MAX_ROWS = 48 };

typedef struct plan {
    cpu_sdpa sdpa;
    cpu_rhs keys, values;
    size_t key_bytes, value_bytes; /* once packed; 0 if they are read as they are */
    size_t score_bytes;
    int64_t score_stride, row_step;
    int64_t rows, rows_per_task, tasks_per_head, tasks;
} plan;

typedef struct job {
    const ge_call *call;
    const ge_tensor *const *operands;
} job;

/* What a task knows of its one head. */
typedef struct head {
    const ge_call *call;
    const plan *plan;
    const cpu_kernels *kernels;
    const float *operands[SDPA_OPERANDS];
    cpu_rhs keys, values;
    float *scores, *result;
    double *wide; /* room for a row of scores and a row of results */
} head;

static const float zero = 0, one = 1;

static int64_t row_stride(const cpu_view *view) {
    return view->strides[view->rank - 2];
}

/* A row of a mask, or the scalar `absent` if there is no such mask. */
static cpu_operand mask_row(const head *h, int operand, int64_t row, const float *absent) {
    const cpu_view *view = &h->plan->sdpa.operands[operand];
    if (!h->operands[operand]) {
        return cpu_scalar(absent);
    }
    return (cpu_operand){h->operands[operand] + row * row_stride(view),
                         view->strides[view->rank - 1] == 0};
}

static bool are_all_masked(const float *scores, int64_t count) {
    while (count > 0 && scores[count - 1] == -INFINITY) {
        count--;
    }
    return count == 0;
}

static int64_t keys_seen(const head *h, int64_t row) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    return sdpa->is_causal ? ge_min(h->keys.columns, sdpa->past + row + 1) : h->keys.columns;
}

/* Masks a row of scores and exponentiates it in place. Returns the factor that makes it sum to 1:
 * an infinite one if ONNX's Attention finds no score above -infinity. */
static float softmax_row(const head *h, int64_t row, float *scores) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    int64_t count = h->keys.columns, seen = keys_seen(h, row);
    float scale = sdpa->scale, largest = -INFINITY, sum = 0;
    if (h->operands[SDPA_KEEP] || h->operands[SDPA_ADDEND]) {
        h->kernels->elementwise->mask(seen, scores, scale, mask_row(h, SDPA_KEEP, row, &one),
                                      sdpa->fill, mask_row(h, SDPA_ADDEND, row, &zero));
        scale = 1;
    }
    if (sdpa->zeroed == CPU_MASKED_ROWS && are_all_masked(scores, seen)) {
        seen = 0;
    } else {
        sum = h->kernels->reduce->exponentiate(seen, scores, scale, &largest, scores);
    }
    if (sdpa->zeroed == CPU_NAN_ROWS && isnan(sum)) {
        seen = 0;
        sum = 1;
    }
    if (seen < count) {
        memset(scores + seen, 0, (size_t)(count - seen) * sizeof *scores);
    }
    return 1 / sum;
}

static double element_of(const cpu_rhs *rhs, int64_t row, int64_t column) {
    const float *data = rhs->data;
    return data[row * rhs->depth_stride + column * rhs->column_stride];
}

/* Fills h->wide with a row's scores. ONNX's Attention does not read the keys that it masks; returns
 * false if it masks them all. */
static bool score_in_float64(const head *h, int64_t row, const float *query) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    cpu_operand keeps = mask_row(h, SDPA_KEEP, row, &one);
    cpu_operand addends = mask_row(h, SDPA_ADDEND, row, &zero);
    bool sees_any = false;
    for (int64_t key = 0; key < keys_seen(h, row); key++) {
        double sum = 0, addend = *cpu_operand_from(addends, key).data;
        bool is_read = sdpa->zeroed != CPU_MASKED_ROWS || addend != -INFINITY;
        for (int64_t i = 0; is_read && i < h->keys.depth && !isnan(sum); i++) {
            sum += query[i] * element_of(&h->keys, i, key);
        }
        bool is_kept = *cpu_operand_from(keeps, key).data != 0;
        h->wide[key] = (is_kept ? sum * sdpa->scale : sdpa->fill) + addend;
        sees_any = sees_any || is_read;
    }
    return sees_any;
}

/* For a row that came out infinite or NaN, perhaps only through an overflow or a masked key. */
static void attend_in_float64(const head *h, int64_t row, const float *query, float *result) {
    cpu_zeroed_rows zeroed = h->plan->sdpa.zeroed;
    int64_t seen = score_in_float64(h, row, query) ? keys_seen(h, row) : 0;
    double *weights = h->wide, *sums = weights + h->keys.columns, largest = -INFINITY, total = 0;
    for (int64_t key = 0; key < seen; key++) {
        largest = weights[key] > largest ? weights[key] : largest;
    }
    for (int64_t key = 0; key < seen; key++) {
        total += weights[key] = exp(weights[key] - largest);
    }
    memset(sums, 0, (size_t)h->values.columns * sizeof *sums);
    bool is_nan = isnan(total) && zeroed != CPU_NAN_ROWS;
    for (int64_t key = 0; key < seen && !is_nan; key++) {
        double weight = isnan(total) ? 0 : weights[key] / total;
        /* Match the unfused nodes, which round the weight and multiply even by a zero. */
        if (zeroed != CPU_MASKED_ROWS) {
            weight = (float)weight;
        } else if (weight == 0) {
            continue;
        }
        for (int64_t j = 0; j < h->values.columns; j++) {
            sums[j] += weight * element_of(&h->values, key, j);
        }
    }
    for (int64_t j = 0; j < h->values.columns; j++) {
        result[j] = is_nan ? NAN : (float)sums[j];
    }
}

static void attend(const head *h, int64_t first, int64_t rows) {
    const plan *p = h->plan;
    const cpu_reduce_kernels *reduce = h->kernels->reduce;
    int64_t query_stride = row_stride(&p->sdpa.operands[SDPA_QUERIES]);
    int64_t stride = row_stride(&p->sdpa.result), columns = p->values.columns;
    float factors[MAX_ROWS], *results = h->result + first * stride;
    const float *queries = h->operands[SDPA_QUERIES] + first * query_stride;
    cpu_rhs_multiply(h->call, &h->keys, rows, queries, query_stride, h->scores, p->score_stride);
    /* A score that overflowed could pass for a masked one. */
    bool is_finite = reduce->are_finite(rows, h->keys.columns, h->scores, p->score_stride);
    for (int64_t row = 0; row < rows; row++) {
        if (rows * h->keys.columns > CPU_CHUNK_ELEMENTS && ge_call_cancelled(h->call)) {
            return;
        }
        float *scores = h->scores + row * p->score_stride;
        bool is_row_finite =
            is_finite || reduce->are_finite(1, keys_seen(h, first + row), scores, 0);
        factors[row] = is_row_finite ? softmax_row(h, first + row, scores) : NAN;
    }
    cpu_rhs_multiply(h->call, &h->values, rows, h->scores, p->score_stride, results, stride);
    for (int64_t row = 0; row < rows; row++) {
        float *result = results + row * stride;
        h->kernels->elementwise->apply[CPU_MULTIPLY](columns, cpu_array(result),
                                                     cpu_scalar(&factors[row]), result);
    }
    is_finite = reduce->are_finite(rows, columns, results, stride);
    for (int64_t row = 0; !is_finite && row < rows && !ge_call_cancelled(h->call); row++) {
        if (!reduce->are_finite(1, columns, results + row * stride, 0)) {
            attend_in_float64(h, first + row, queries + row * query_stride, results + row * stride);
        }
    }
}

static void run_task(void *context, int64_t task, void *scratch) {
    const job *j = context;
    const plan *p = j->call->prepared;
    const cpu_view *result = &p->sdpa.result;
    int64_t index = task / p->tasks_per_head, first = task % p->tasks_per_head * p->rows_per_task;
    head h = {.call = j->call,
              .plan = p,
              .kernels = cpu_kernels_of(j->call),
              .keys = p->keys,
              .values = p->values};
    for (int i = 0; i < SDPA_OPERANDS; i++) {
        int64_t at = cpu_view_offset(&p->sdpa.operands[i], result->shape, result->rank - 2, index);
        h.operands[i] = j->operands[i] ? (const float *)j->operands[i]->data + at : NULL;
    }
    h.result = j->call->out[0]->data;
    h.result += cpu_view_offset(result, result->shape, result->rank - 2, index);
    h.keys.data = h.operands[SDPA_KEYS];
    h.keys.packed = p->key_bytes ? scratch : NULL;
    h.values.data = h.operands[SDPA_VALUES];
    h.values.packed = p->value_bytes ? (float *)((char *)scratch + p->key_bytes) : NULL;
    h.scores = (float *)((char *)scratch + p->key_bytes + p->value_bytes);
    h.wide = (double *)((char *)h.scores + p->score_bytes);
    cpu_rhs_pack(h.kernels, &h.keys);
    cpu_rhs_pack(h.kernels, &h.values);
    int64_t end = ge_min(first + p->rows_per_task, p->rows);
    for (int64_t row = first; row < end; row += p->row_step) {
        attend(&h, row, ge_min(p->row_step, end - row));
    }
}

void cpu_sdpa_run(const ge_call *call, const ge_tensor *const operands[SDPA_OPERANDS]) {
    const plan *p = call->prepared;
    if (p->keys.columns == 0) {
        memset(call->out[0]->data, 0, ge_tensor_bytes(call->out[0]));
    } else {
        ge_parallel_for(call, p->tasks, run_task, &(job){call, operands});
    }
}

/* Only a single query does without packing, since scores and results are not dense columns. */
static size_t packed_bytes(const ge_call *call, const cpu_rhs *rhs, int64_t rows) {
    if (rows == 1 && !cpu_rhs_needs_packing(rhs, rows)) {
        return 0;
    }
    return (size_t)ge_max((int64_t)cpu_rhs_packed_bytes(cpu_kernels_of(call), rhs), 64);
}

ge_status cpu_sdpa_prepare(ge_call *call, const cpu_sdpa *sdpa, ge_setup *setup) {
    const cpu_gemm_kernels *gemm = cpu_kernels_of(call)->gemm;
    plan p = {.sdpa = *sdpa,
              .keys = cpu_rhs_of(&sdpa->operands[SDPA_KEYS]),
              .values = cpu_rhs_of(&sdpa->operands[SDPA_VALUES]),
              .rows = sdpa->result.shape[sdpa->result.rank - 2]};
    /* V tells the number of keys, since a mask may broadcast the scores of a single key. */
    int64_t keys = p.keys.columns = p.values.depth, depth = p.keys.depth + p.values.columns;
    int64_t count = ge_tensor_count(call->out[0]) / (p.rows * p.values.columns);
    setup->flops = 2.0 * (double)(count * p.rows) * (double)keys * (double)depth;
    setup->cost_ns = 1.5 * (double)count * cpu_gemm_cost(gemm, p.rows, keys, depth);
    /* Short rows of scores stay in the first-level cache; long ones need the keys reused more. */
    p.row_step = keys <= 256 ? MAX_ROWS / 2 : MAX_ROWS;
    int64_t parts = ge_ceil_div(cpu_short_task_count(call, setup->cost_ns), count);
    p.rows_per_task = ge_round_up(ge_ceil_div(p.rows, parts), p.row_step);
    p.tasks_per_head = ge_ceil_div(p.rows, p.rows_per_task);
    p.tasks = count * p.tasks_per_head;
    /* An odd number of cache lines, so that rows do not fight for one set. */
    p.score_stride = ge_round_up(keys, CPU_LINE_FLOATS) | CPU_LINE_FLOATS;
    p.key_bytes = packed_bytes(call, &p.keys, p.rows);
    p.value_bytes = packed_bytes(call, &p.values, p.rows);
    p.score_bytes = cpu_float_bytes((double)ge_min(p.rows, p.row_step) * (double)p.score_stride);
    setup->task_scratch_bytes = p.key_bytes + p.value_bytes + p.score_bytes +
                                cpu_float_bytes(2 * ((double)keys + (double)p.values.columns));
    return ge_call_keep(call, &p, sizeof p);
}
