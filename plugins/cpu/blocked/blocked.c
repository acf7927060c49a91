/* Runs cpu.BlockedMatMul. Few rows widen the weights in registers. More rows share a slice of a
 * panel that is widened into the first-level cache, for the float GEMM. */
#include "blocked.h"
#include "gemm/driver.h"
#include "graph/activation.h"

enum {
    MOST_UNSHARED_ROWS = 3,
    SLICE_BYTES = 24 << 10,
    /* Rows are staged or copied in blocks that leave half of the second-level cache free. */
    MOST_BLOCK_ROWS = 384,
    LEAST_BLOCK_ROWS = 24,
    /* So many rounded rows repay a pass over the weights. */
    OWN_ROUNDED_ROWS = 32
};

typedef struct layer {
    const cpu_kernels *kernels;
    cpu_blocked_weights weights[BLOCKED_MAX_GEMMS];
    int64_t columns[BLOCKED_MAX_GEMMS];
    bool rounds;
    cpu_activation activation;
} layer;

/* One grid covers all the GEMMs side by side, each starting on a whole panel. */
typedef struct plan {
    cpu_grid grid;
    const cpu_blocked_form *form; /* NULL for the float GEMM */
    int64_t slice_blocks;
    int64_t row_floats, block_rows; /* of the input in the scratch */
} plan;

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[BLOCKED_X];
    GE_TRY(cpu_check_depth(call, x->rank > 0 ? x->shape[x->rank - 1] : 0,
                           ge_node_int(call->node, "K")));
    for (int i = 0; i < call->out_count; i++) {
        ge_copy_shape(call->out[i], x);
        call->out[i]->shape[x->rank - 1] = cpu_blocked_columns(call->node, i);
    }
    return GE_OK;
}

static ge_status create(ge_call *call) {
    layer *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->kernels = cpu_kernels_of(call);
    self->activation = cpu_node_activation(call->node);
    for (int i = 0; i < call->out_count; i++) {
        self->columns[i] = cpu_blocked_columns(call->node, i);
        GE_TRY(cpu_blocked_pack(call, i, &self->weights[i]));
    }
    self->rounds =
        self->weights->block_size >= CPU_ROUNDED_GROUP && ge_node_int(call->node, "rounds");
    call->state = self;
    return GE_OK;
}

/* Each tile stages its rows, so tiles lie side by side only if there are too few of those. */
static cpu_grid rounded_grid(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns,
                             int64_t wanted) {
    int64_t down = rows / OWN_ROUNDED_ROWS >= wanted ? wanted : 1;
    int64_t across = ge_min(wanted / down, columns / gemm->nr);
    return (cpu_grid){rows, columns, CPU_ROUNDED_ROWS, gemm->nr, down, across, down * across};
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const layer *self = call->state;
    const cpu_blocked_weights *weights = self->weights;
    const cpu_gemm_kernels *gemm = self->kernels->gemm;
    int64_t columns = 0, rows = ge_tensor_count(call->in[BLOCKED_X]) / weights->depth;
    for (int i = 0; i < call->out_count; i++) {
        columns += ge_round_up(self->columns[i], gemm->nr);
        setup->flops += 2.0 * (double)ge_tensor_count(call->out[i]) * (double)weights->depth;
    }
    plan p = {.row_floats = cpu_staged_floats(weights)};
    if (self->rounds) {
        p.form = &self->kernels->blocked->rounded;
        setup->variant = "blocked rounded";
        setup->cost_ns = 100 + setup->flops / gemm->flops_per_ns * (rows == 1 ? 1 : 0.5);
    } else if (rows <= MOST_UNSHARED_ROWS) {
        p.form = &self->kernels->blocked->exact;
        setup->variant = "blocked row";
        setup->cost_ns = 100 + 2 * setup->flops / gemm->flops_per_ns;
    } else {
        int64_t most = ge_max(SLICE_BYTES / (4 * gemm->nr), 256) / weights->block_size;
        p.slice_blocks = ge_ceil_div(weights->blocks, ge_ceil_div(weights->blocks, most));
        /* An odd number of cache lines, so that the rows spread over all the sets of the cache. */
        p.row_floats =
            ge_round_up(p.slice_blocks * weights->block_size, CPU_LINE_FLOATS) | CPU_LINE_FLOATS;
        setup->variant = "blocked panels";
        setup->cost_ns = cpu_gemm_cost(gemm, rows + 3, columns, weights->depth);
    }
    int64_t row_bytes = self->rounds ? 2 * weights->depth : 4 * p.row_floats;
    p.block_rows = ge_min(
        rows,
        ge_clamp(cpu_cache_bytes() / 2 / row_bytes, LEAST_BLOCK_ROWS, MOST_BLOCK_ROWS) + gemm->mr);
    int64_t tasks = cpu_short_task_count(call, setup->cost_ns);
    p.grid = self->rounds ? rounded_grid(gemm, rows, columns, tasks)
                          : cpu_grid_of(call, gemm, rows, columns, tasks);
    setup->task_scratch_bytes = cpu_float_bytes(
        (double)(p.block_rows * p.row_floats + p.slice_blocks * weights->block_size * gemm->nr));
    return ge_call_keep(call, &p, sizeof p);
}

/* The scratch holds a widened slice, and then a copy of the rows for it if there are several. */
static void multiply_slices(const ge_call *call, const cpu_blocked_gemm *job, float *scratch) {
    const cpu_kernels *kernels = ((const layer *)call->state)->kernels;
    const plan *p = call->prepared;
    const cpu_blocked_weights *weights = job->weights;
    const int64_t width = kernels->gemm->nr, depth = p->slice_blocks * weights->block_size;
    cpu_gemm part = {.rows = job->rows, .b = scratch, .c_stride = job->output_stride};
    cpu_epilogue epilogue = job->epilogue;
    for (int64_t first = 0; first < weights->depth; first += depth) {
        part.depth = ge_min(depth, weights->depth - first);
        part.a = job->input + first;
        part.a_stride = weights->depth;
        if (depth < weights->depth) {
            for (int64_t row = 0; row < job->rows; row++) {
                memcpy(scratch + depth * width + row * p->row_floats, part.a + row * part.a_stride,
                       (size_t)part.depth * sizeof(float));
            }
            part.a = scratch + depth * width;
            part.a_stride = p->row_floats;
        }
        epilogue.activation =
            first + depth >= weights->depth ? job->epilogue.activation : (cpu_activation){0};
        for (int64_t column = 0; column < job->columns; column += width) {
            int64_t block = column / width * weights->blocks + first / weights->block_size;
            part.columns = ge_min(width, job->columns - column);
            part.c = job->output + column;
            part.epilogue = cpu_epilogue_at(&epilogue, 0, column);
            kernels->blocked->widen(weights, job->panel + block * weights->block_bytes,
                                    ge_ceil_div(part.depth, weights->block_size), part.columns,
                                    scratch);
            kernels->gemm->multiply(&part);
        }
        epilogue = (cpu_epilogue){.residual = job->output, .residual_stride = job->output_stride};
    }
}

/* The block's columns are those of one GEMM. The scratch has its rows, if they need staging. */
static void multiply_block(const ge_call *call, int gemm, cpu_gemm_tile block, float *scratch) {
    const layer *self = call->state;
    const plan *p = call->prepared;
    const cpu_blocked_weights *weights = &self->weights[gemm];
    const int64_t columns = self->columns[gemm];
    const cpu_epilogue whole = {cpu_optional_data(call->in[BLOCKED_BIAS + gemm * BLOCKED_STRIDE]),
                                cpu_optional_data(call->in[BLOCKED_RESIDUAL]), columns,
                                gemm == 0 ? self->activation : (cpu_activation){0}};
    const float *rows = (const float *)call->in[BLOCKED_X]->data + block.row * weights->depth;
    cpu_blocked_gemm job = {.weights = weights,
                            .rows = block.rows,
                            .columns = block.columns,
                            .panel = weights->panels + block.column / p->grid.nr * weights->blocks *
                                                           weights->block_bytes,
                            .input = p->form ? scratch : rows,
                            .output =
                                (float *)call->out[gemm]->data + block.row * columns + block.column,
                            .output_stride = columns,
                            .epilogue = cpu_epilogue_at(&whole, block.row, block.column)};
    if (p->form) {
        p->form->multiply(&job);
    } else {
        multiply_slices(call, &job, scratch);
    }
}

static void run_block(const ge_call *call, cpu_gemm_tile whole, float *scratch) {
    const layer *self = call->state;
    const plan *p = call->prepared;
    const float *x = call->in[BLOCKED_X]->data;
    for (int64_t row = 0; p->form && row < whole.rows; row++) {
        p->form->stage(self->weights, x + (whole.row + row) * self->weights->depth,
                       scratch + row * p->row_floats);
    }
    for (int i = 0; i < call->out_count; i++) {
        cpu_gemm_tile block = cpu_take_columns(&whole, self->columns[i], p->grid.nr);
        if (block.columns > 0) {
            multiply_block(call, i, block, scratch);
        }
    }
}

static void run_tile(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const plan *p = call->prepared;
    const cpu_gemm_tile tile = cpu_grid_tile(&p->grid, index);
    const int64_t most = tile.rows <= p->block_rows ? tile.rows : p->block_rows - p->grid.mr;
    const int64_t blocks = ge_ceil_div(tile.rows, most);
    for (int64_t i = 0; i < blocks; i++) {
        ge_range rows = ge_split(tile.rows, p->grid.mr, blocks, i);
        run_block(call,
                  (cpu_gemm_tile){tile.row + rows.first, rows.end - rows.first, tile.column,
                                  tile.columns},
                  scratch);
    }
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ((const plan *)call->prepared)->grid.tiles, run_tile, call);
    return GE_OK;
}

const ge_op cpu_blocked_op = {
    .inputs =
        "x:T w:W scales:T zeros?:T bias?:T residual?:T "
        "w2?:W scales2?:T zeros2?:T bias2?:T residual2?:T w3?:W scales3?:T zeros3?:T bias3?:T",
    .outputs = "y:T y2?:T y3?:T",
    .types = "T:float32 W:int8|uint8|int4|uint4",
    .flags = GE_READS_UNALIGNED,
    .attributes = BLOCKED_WEIGHTS_SCHEMA "N2?:int N3?:int rounds:int " CPU_ACTIVATION_SCHEMA,
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run},
};
