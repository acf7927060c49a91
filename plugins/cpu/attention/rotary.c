/* A kernel for RotaryEmbedding. It moves more than it computes, so four lanes are enough. */
#include "attention.h"

#include <gengine/kit/operand.h>

enum { IN_X, IN_COSINES, IN_SINES, IN_POSITIONS };

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct plan {
    int64_t tokens, heads, size, pairs;
    int64_t token_stride, head_stride;
    int64_t angle_rows; /* of the positions, or else of the tables: one item's may serve a batch */
    int64_t tasks;
    bool is_interleaved;
} plan;

static void rotate_head(const plan *p, const float *cosines, const float *sines, const float *x,
                        float *y) {
    int64_t step = p->is_interleaved ? 2 : 1, gap = p->is_interleaved ? 1 : p->pairs, pair = 0;
    for (; step == 1 && pair + 4 <= p->pairs; pair += 4) {
        quad real = *(const quad *)(x + pair), imaginary = *(const quad *)(x + pair + gap);
        quad cosine = *(const quad *)(cosines + pair), sine = *(const quad *)(sines + pair);
        *(quad *)(y + pair) = cosine * real - sine * imaginary;
        *(quad *)(y + pair + gap) = sine * real + cosine * imaginary;
    }
    for (; pair < p->pairs; pair++) {
        float real = x[step * pair], imaginary = x[step * pair + gap];
        y[step * pair] = cosines[pair] * real - sines[pair] * imaginary;
        y[step * pair + gap] = sines[pair] * real + cosines[pair] * imaginary;
    }
    if (x != y && p->size > 2 * p->pairs) {
        memcpy(y + 2 * p->pairs, x + 2 * p->pairs, (size_t)(p->size - 2 * p->pairs) * sizeof *y);
    }
}

static void rotate_tokens(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const plan *p = context;
    const int64_t *positions = cpu_optional_data(call->in[IN_POSITIONS]);
    const float *cosines = call->in[IN_COSINES]->data, *sines = call->in[IN_SINES]->data;
    for (int64_t index = first; index < end; index++) {
        int64_t row = index % p->angle_rows, token = index % p->tokens;
        int64_t angles = (positions ? positions[row] : row) * p->pairs;
        int64_t at = (index - token) * p->heads * p->size + token * p->token_stride;
        for (int64_t head = 0; head < p->heads; head++, at += p->head_stride) {
            rotate_head(p, cosines + angles, sines + angles,
                        (const float *)call->in[IN_X]->data + at, (float *)call->out[0]->data + at);
        }
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[IN_X], *cosines = call->in[IN_COSINES];
    const ge_tensor *rows = call->in[IN_POSITIONS] ? call->in[IN_POSITIONS] : cosines;
    bool is_packed = x->rank == 3;
    plan p = {.tokens = x->shape[x->rank - 2],
              .heads = is_packed ? ge_node_int(call->node, "num_heads") : x->shape[1],
              .pairs = cosines->shape[cosines->rank - 1],
              .angle_rows = ge_count_axes(rows, 0, 2),
              .is_interleaved = ge_node_int(call->node, "interleaved")};
    p.size = is_packed ? x->shape[2] / p.heads : x->shape[3];
    p.token_stride = is_packed ? x->shape[2] : p.size;
    p.head_stride = is_packed ? p.size : ge_multiply_dimensions(p.tokens, p.size);
    setup->flops = 3 * (double)ge_tensor_count(x);
    setup->cost_ns = 30 + 0.1 * setup->flops;
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, IN_X, 0, 0);
    return ge_call_keep(call, &p, sizeof p);
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    GE_TRY(ge_check_range(call, call->in[IN_POSITIONS], "position_ids", 0,
                          call->in[IN_COSINES]->shape[0] - 1));
    cpu_parallel_ranges(call, call->in[IN_X]->shape[0] * p->tokens, 1, p->tasks, rotate_tokens, p);
    return GE_OK;
}

const ge_phases cpu_rotary_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
