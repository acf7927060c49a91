/* MatMul of two tensors that are known only at run time, in batches. */
#include "driver.h"
#include "gemm.h"

typedef struct plan {
    cpu_view a, b;
    int64_t batch_shape[GE_MAX_RANK];
    cpu_rhs rhs;
    bool packs;
    cpu_grid grid;
    int64_t tiles, tasks; /* over all the matrices */
} plan;

static void run_tiles(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    const plan *p = context;
    int32_t batch_axes = p->a.rank - 2;
    int64_t depth = p->rhs.depth, width = p->grid.columns;
    cpu_rhs rhs = p->rhs;
    rhs.packed = p->packs ? scratch : NULL;
    for (int64_t i = first; i < end; i++) {
        int64_t matrix = i / p->grid.tiles;
        cpu_gemm_tile tile = cpu_grid_tile(&p->grid, i % p->grid.tiles);
        const float *a = call->in[0]->data, *b = call->in[1]->data;
        float *c = (float *)call->out[0]->data + (matrix * p->grid.rows + tile.row) * width;
        a += cpu_view_offset(&p->a, p->batch_shape, batch_axes, matrix) + tile.row * depth;
        b += cpu_view_offset(&p->b, p->batch_shape, batch_axes, matrix) + tile.column;
        if (rhs.data != b) {
            rhs.data = b;
            rhs.columns = tile.columns;
            cpu_rhs_pack(cpu_kernels_of(call), &rhs);
        }
        cpu_rhs_multiply(call, &rhs, tile.rows, a, depth, c + tile.column, width);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->tiles, 1, p->tasks, run_tiles, p);
    return GE_OK;
}

/* Makes matrices of vectors, and one tall matrix of a batch that shares its right-hand side. */
static void view_operands(ge_tensor a, ge_tensor b, plan *p) {
    if (b.rank == 1) {
        b.shape[b.rank++] = 1;
    }
    if (ge_count_axes(&b, 0, b.rank - 2) == 1) {
        a = (ge_tensor){.rank = 2,
                        .shape = {ge_count_axes(&a, 0, a.rank - 1), a.shape[a.rank - 1]}};
    }
    p->a = cpu_view_of(&a, NULL, (int32_t)ge_max(a.rank, b.rank));
    p->b = cpu_view_of(&b, NULL, p->a.rank);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_gemm_kernels *gemm = cpu_kernels_of(call)->gemm;
    if (ge_tensor_count(call->in[0]) == 0) {
        return GE_UNSUPPORTED;
    }
    plan p = {0};
    view_operands(*call->in[0], *call->in[1], &p);
    int64_t matrices = 1, rows = p.a.shape[p.a.rank - 2];
    for (int32_t axis = 0; axis < p.a.rank - 2; axis++) {
        p.batch_shape[axis] = ge_max(p.a.shape[axis], p.b.shape[axis]);
        matrices *= p.batch_shape[axis];
    }
    p.rhs = cpu_rhs_of(&p.b);
    p.packs = cpu_rhs_needs_packing(&p.rhs, rows);
    int64_t depth = p.rhs.depth, columns = p.rhs.columns;
    setup->flops = 2.0 * (double)ge_tensor_count(call->out[0]) * (double)depth;
    setup->cost_ns = (double)matrices * cpu_gemm_cost(gemm, rows, columns, depth);
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    /* A tile's share of the right-hand side should stay in the cache once it is packed. */
    int64_t shares = p.packs ? 1 + depth * columns * 8 / cpu_cache_bytes() : 1;
    p.grid = cpu_grid_of(call, gemm, rows, columns, ge_max(ge_ceil_div(p.tasks, matrices), shares));
    p.tiles = matrices * p.grid.tiles;
    p.rhs.columns = cpu_grid_tile(&p.grid, 0).columns;
    setup->task_scratch_bytes = p.packs ? cpu_rhs_packed_bytes(cpu_kernels_of(call), &p.rhs) : 0;
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_matmul_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
