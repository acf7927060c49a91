/* MatMulInteger and QLinearMatMul of two tensors that are known only at run time. Both operands are
 * widened to pairs, less their zero points. */
#include "gemm/batch.h"
#include "quantized.h"

enum { IN_A, IN_B, IN_A_ZERO, IN_B_ZERO };
enum { BLOCK_ROWS = 96, MAX_DEPTH = 1 << 14, LANES = 16 };

typedef struct plan {
    cpu_batch batch;
    cpu_grid grid;
    int64_t steps, tasks;
    int32_t offsets[]; /* of BLOCK_ROWS rows, and then of the steps */
} plan;

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_kernels *kernels = cpu_kernels_of(call);
    const ge_tensor *a_zero = call->in[IN_A_ZERO], *b_zero = call->in[IN_B_ZERO];
    cpu_batch batch = cpu_batch_of(*call->in[IN_A], *call->in[IN_B]);
    if (batch.depth == 0 || batch.depth > MAX_DEPTH || (a_zero && ge_tensor_count(a_zero) != 1) ||
        (b_zero && b_zero->rank > 1)) {
        return GE_UNSUPPORTED;
    }
    int64_t steps = ge_ceil_div(batch.depth, 2);
    plan *p = ge_call_allocate(call, sizeof *p + (size_t)(BLOCK_ROWS + steps) * sizeof(int32_t));
    if (!p) {
        return GE_NO_MEMORY;
    }
    setup->flops = 2.0 * (double)ge_tensor_count(call->out[0]) * (double)batch.depth;
    setup->cost_ns = (double)batch.matrices *
                     cpu_gemm_cost(kernels->gemm, batch.rows, batch.columns, batch.depth);
    /* A tile's share of B should stay in the cache once it is packed. */
    int64_t tasks = cpu_short_task_count(call, setup->cost_ns),
            shares = 1 + batch.depth * batch.columns * 4 / cpu_cache_bytes();
    *p = (plan){.batch = batch, .steps = steps, .tasks = tasks};
    p->grid = cpu_grid_of(call, kernels->gemm, batch.rows, batch.columns,
                          ge_max(ge_ceil_div(tasks, batch.matrices), shares));
    for (int64_t i = 0; i < BLOCK_ROWS + steps; i++) {
        p->offsets[i] = (int32_t)(i < BLOCK_ROWS ? 4 * steps * i : 4 * (i - BLOCK_ROWS));
    }
    int64_t width = ge_round_up(cpu_grid_tile(&p->grid, 0).columns, kernels->qgemm->nr);
    setup->task_scratch_bytes = (size_t)(4 * steps * (width + BLOCK_ROWS));
    call->prepared = p;
    return GE_OK;
}

/* A last row that is odd is paired with itself, and meets a zero of A. */
static void pack_panel(const ge_call *call, const plan *p, const uint8_t *b, int64_t column,
                       int64_t columns, int16_t *restrict panel) {
    const ge_tensor *points = call->in[IN_B_ZERO];
    int64_t width = ge_round_up(columns, cpu_kernels_of(call)->qgemm->lanes),
            stride = p->batch.columns;
    int16_t zeros[CPU_MAX_COLUMNS];
    cpu_byte_format format = {0};
    for (int64_t j = 0; j < columns; j++) {
        const uint8_t *point = cpu_optional_data(points);
        format = cpu_format_of(call->in[IN_B]->type,
                               point && ge_tensor_count(points) > 1 ? point + column + j : point);
        zeros[j] = format.zero;
    }
    memset(panel, 0, columns < width ? (size_t)(4 * p->steps * width) : 0);
    for (int64_t k = 0; k < p->batch.depth; k += 2, panel += 2 * width) {
        const uint8_t *even = b + k * stride, *odd = even + (k + 1 < p->batch.depth ? stride : 0);
        int64_t j = 0;
        for (; j + LANES <= columns; j += LANES) {
            for (int i = 0; i < LANES; i++) {
                (panel + 2 * j)[2 * i] = (int16_t)(((even + j)[i] ^ format.flip) - (zeros + j)[i]);
                (panel + 2 * j)[2 * i + 1] =
                    (int16_t)(((odd + j)[i] ^ format.flip) - (zeros + j)[i]);
            }
        }
        for (; j < columns; j++) {
            panel[2 * j] = (int16_t)((even[j] ^ format.flip) - zeros[j]);
            panel[2 * j + 1] = (int16_t)((odd[j] ^ format.flip) - zeros[j]);
        }
    }
}

static void pack_rows(const ge_call *call, const plan *p, const uint8_t *restrict a, int64_t rows,
                      int16_t *restrict pairs) {
    const cpu_byte_format format =
        cpu_format_of(call->in[IN_A]->type, cpu_optional_data(call->in[IN_A_ZERO]));
    const int64_t depth = p->batch.depth;
    for (int64_t row = 0; row < rows; row++, a += depth, pairs += 2 * p->steps) {
        pairs[2 * p->steps - 1] = 0;
        int64_t k = 0;
        for (; k + LANES <= depth; k += LANES) {
            for (int i = 0; i < LANES; i++) {
                (pairs + k)[i] = (int16_t)(((a + k)[i] ^ format.flip) - format.zero);
            }
        }
        for (; k < depth; k++) {
            pairs[k] = (int16_t)((a[k] ^ format.flip) - format.zero);
        }
    }
}

static void multiply_tile(const ge_call *call, const plan *p, cpu_batch_tile tile,
                          int16_t *scratch) {
    static const int32_t zeros[CPU_MAX_COLUMNS];
    const cpu_qgemm_kernels *qgemm = cpu_kernels_of(call)->qgemm;
    int16_t *panels = scratch + 2 * p->steps * BLOCK_ROWS;
    cpu_qgemm job = {.steps = p->steps,
                     .input = (const uint8_t *)scratch,
                     .row_offsets = p->offsets,
                     .step_offsets = p->offsets + BLOCK_ROWS,
                     .bias = zeros,
                     .weight_sums = zeros,
                     .output_stride = p->batch.columns};
    for (int64_t row = 0; row < tile.rows; row += BLOCK_ROWS) {
        job.rows = ge_min(BLOCK_ROWS, tile.rows - row);
        pack_rows(call, p, (const uint8_t *)call->in[IN_A]->data + tile.a + row * p->batch.depth,
                  job.rows, scratch);
        for (int64_t j = 0; j < tile.columns; j += qgemm->nr) {
            job.columns = ge_min(qgemm->nr, tile.columns - j);
            job.weights = panels + 2 * p->steps * j;
            job.output = (int32_t *)call->out[0]->data + tile.c + row * job.output_stride + j;
            if (row == 0) {
                pack_panel(call, p, (const uint8_t *)call->in[IN_B]->data + tile.b + j,
                           tile.column + j, job.columns, panels + 2 * p->steps * j);
            }
            qgemm->multiply[CPU_PAIRS](&job);
        }
    }
}

static void run_tiles(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    const plan *p = context;
    for (int64_t i = first; i < end; i++) {
        multiply_tile(call, p, cpu_batch_tile_at(&p->batch, &p->grid, i), scratch);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->batch.matrices * p->grid.tiles, 1, p->tasks, run_tiles, p);
    return GE_OK;
}

const ge_phases cpu_integer_matmul_kernel = {.prepare = prepare, .run = run};

/* A QLinearMatMul that is left becomes the steps of its definition. */
ge_status cpu_expand_qlinear_matmul(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, OPERANDS };
    ge_value *in[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        in[i] = ge_node_input(node, i);
    }
    if (!cpu_is_byte(ge_value_tensor(in[A])->type) || !cpu_is_byte(ge_value_tensor(in[B])->type) ||
        !cpu_is_byte(ge_value_tensor(in[Y_ZERO])->type) || !cpu_is_float(in[A_SCALE]) ||
        ge_tensor_count(ge_value_tensor(in[A_SCALE])) != 1 || cpu_rank(in[A]) < 2 ||
        cpu_rank(in[B]) < 2 || cpu_rank(in[A_SCALE]) > 1 || cpu_rank(in[Y_SCALE]) > 1 ||
        (uint32_t)cpu_rank(in[B_SCALE]) > 1) {
        return GE_OK;
    }
    ge_value *factor =
        GE_EMIT(graph, "Div", GE_EMIT(graph, "Mul", in[A_SCALE], in[B_SCALE]), in[Y_SCALE]);
    ge_value *y = GE_EMIT(graph, "MatMulInteger", in[A], in[B], in[A_ZERO], in[B_ZERO]);
    y = GE_EMIT(graph, "Mul", ge_emit_cast(graph, y, GE_FLOAT32), factor);
    y = GE_EMIT(graph, "QuantizeLinear", y, ge_emit_scalar(graph, GE_FLOAT32, &(float){1}),
                in[Y_ZERO]);
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return ge_graph_status(graph);
}
