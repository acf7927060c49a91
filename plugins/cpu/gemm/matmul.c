/* MatMul of two tensors that are known only at run time, in batches. */
#include "batch.h"
#include "gemm.h"

typedef struct plan {
    cpu_batch batch;
    cpu_rhs rhs;
    bool packs;
    cpu_grid grid;
    int64_t tiles, tasks; /* over all the matrices */
} plan;

static void run_tiles(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    const plan *p = context;
    cpu_rhs rhs = p->rhs;
    rhs.packed = p->packs ? scratch : NULL;
    for (int64_t i = first; i < end; i++) {
        cpu_batch_tile tile = cpu_batch_tile_at(&p->batch, &p->grid, i);
        const float *b = (const float *)call->in[1]->data + tile.b;
        if (rhs.data != b) {
            rhs.data = b;
            rhs.columns = tile.columns;
            cpu_rhs_pack(cpu_kernels_of(call), &rhs);
        }
        cpu_rhs_multiply(call, &rhs, tile.rows, (const float *)call->in[0]->data + tile.a,
                         rhs.depth, (float *)call->out[0]->data + tile.c, p->batch.columns);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->tiles, 1, p->tasks, run_tiles, p);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_gemm_kernels *gemm = cpu_kernels_of(call)->gemm;
    if (ge_tensor_count(call->in[0]) == 0) {
        return GE_UNSUPPORTED;
    }
    plan p = {.batch = cpu_batch_of(*call->in[0], *call->in[1])};
    int64_t matrices = p.batch.matrices, rows = p.batch.rows;
    p.rhs = cpu_rhs_of(&p.batch.b);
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
