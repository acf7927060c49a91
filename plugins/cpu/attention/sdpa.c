/* Plans scaled dot-product attention. Each task takes some query rows of one head. */
#include "head.h"

static float norm_of_keys(const head *h) {
    const cpu_reduce_kernels *reduce = h->kernels->reduce;
    const cpu_gemm_kernels *gemm = h->kernels->gemm;
    int64_t keys = cpu_packed_count(gemm, h->keys.depth, h->keys.columns);
    int64_t values = cpu_packed_count(gemm, h->values.depth, h->values.columns);
    bool is_masked = h->operands[SDPA_KEEP] || h->operands[SDPA_ADDEND];
    float squares = NAN;
    if (h->keys.packed && h->values.packed && keys > 0 &&
        (!is_masked || reduce->are_finite(1, values, h->values.packed, 0))) {
        reduce->reduce_rows(CPU_REDUCE_SQUARES, 1, keys, h->keys.packed, &squares);
    }
    return sqrtf(squares);
}

head cpu_sdpa_head(const job *work, int64_t index) {
    const plan *p = work->call->prepared;
    const cpu_view *result = &p->sdpa.result;
    head h = {.call = work->call,
              .plan = p,
              .kernels = cpu_kernels_of(work->call),
              .keys = p->keys,
              .values = p->values,
              .past = p->sdpa.past};
    for (int i = 0; i < SDPA_OPERANDS; i++) {
        if (work->operands[i]) {
            h.operands[i] =
                (const float *)work->operands[i]->data +
                cpu_view_offset(&p->sdpa.operands[i], result->shape, result->rank - 2, index);
        }
    }
    h.result = work->call->out[0]->data;
    h.result += cpu_view_offset(result, result->shape, result->rank - 2, index);
    h.keys.data = h.operands[SDPA_KEYS];
    h.values.data = h.operands[SDPA_VALUES];
    if (work->lengths) {
        h.keys.columns = h.values.depth = work->lengths[index / (p->heads / result->shape[0])];
        h.past = h.keys.columns - p->rows;
    }
    return h;
}

static void run_task(void *context, int64_t task, void *scratch) {
    const job *work = context;
    const plan *p = work->call->prepared;
    int64_t first = task % p->tasks_per_head * p->rows_per_task;
    int64_t end = ge_min(first + p->rows_per_task, p->rows);
    head h = cpu_sdpa_head(work, task / p->tasks_per_head);
    if (h.keys.columns == 0) {
        for (int64_t row = first; row < end; row++) {
            memset(h.result + row * row_stride(&p->sdpa.result), 0,
                   (size_t)h.values.columns * sizeof *h.result);
        }
        return;
    }
    h.keys.packed = p->key_bytes ? scratch : NULL;
    h.values.packed = p->value_bytes ? (float *)((char *)scratch + p->key_bytes) : NULL;
    h.scores = (float *)((char *)scratch + p->key_bytes + p->value_bytes);
    h.wide = (double *)((char *)h.scores + p->score_bytes);
    cpu_rhs_pack(h.kernels, &h.keys);
    cpu_rhs_pack(h.kernels, &h.values);
    h.key_norm = norm_of_keys(&h);
    for (int64_t row = first; row < end; row += p->row_step) {
        cpu_attend(&h, row, ge_min(p->row_step, end - row));
    }
}

void cpu_sdpa_run(const ge_call *call, const ge_tensor *const operands[SDPA_OPERANDS],
                  const int64_t *lengths) {
    const plan *p = call->prepared;
    job work = {call, operands, lengths};
    if (p->keys.columns == 0) {
        memset(call->out[0]->data, 0, ge_tensor_bytes(call->out[0]));
    } else if (p->ranges > 0) {
        cpu_decode_run(&work);
    } else {
        ge_parallel_for(call, p->tasks, run_task, &work);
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
    int64_t count = p.heads = ge_tensor_count(call->out[0]) / (p.rows * p.values.columns);
    setup->flops = 2.0 * (double)(count * p.rows) * (double)keys * (double)depth;
    if (cpu_decode_prepare(call, &p, setup)) {
        return ge_call_keep(call, &p, sizeof p);
    }
    setup->cost_ns = 1.5 * (double)count * cpu_gemm_cost(gemm, p.rows, keys, depth);
    /* Short rows of scores stay in the first-level cache; long ones need the keys reused more. */
    p.row_step = keys <= 256 ? CPU_SDPA_ROWS / 2 : CPU_SDPA_ROWS;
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
