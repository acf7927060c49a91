/* MatMul of two tensors that are known only at run time, in batches. */
#include "driver.h"
#include "gemm.h"

typedef struct plan {
    cpu_view a, b;
    int64_t batch_shape[GE_MAX_RANK];
    cpu_factor factor;
    bool packs;
    cpu_grid grid;
    int64_t patches, tasks; /* over all the matrices */
} plan;

static void run_patches(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    const plan *p = context;
    int32_t batch_axes = p->a.rank - 2;
    int64_t depth = p->factor.depth, width = p->grid.columns;
    cpu_factor factor = p->factor;
    factor.packed = p->packs ? scratch : NULL;
    for (int64_t i = first; i < end; i++) {
        int64_t matrix = i / p->grid.patches;
        cpu_patch patch = cpu_grid_patch(&p->grid, i % p->grid.patches);
        const float *a = call->in[0]->data, *b = call->in[1]->data;
        float *c = (float *)call->out[0]->data + (matrix * p->grid.rows + patch.row) * width;
        a += cpu_view_offset(&p->a, p->batch_shape, batch_axes, matrix) + patch.row * depth;
        b += cpu_view_offset(&p->b, p->batch_shape, batch_axes, matrix) + patch.column;
        if (factor.data != b) {
            factor.data = b;
            factor.columns = patch.columns;
            cpu_factor_pack(cpu_kernels_of(call), &factor);
        }
        cpu_factor_multiply(call, &factor, patch.rows, a, depth, c + patch.column, width);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->patches, p->tasks, run_patches, p);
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
    p.factor = cpu_factor_of(&p.b);
    p.packs = cpu_factor_needs_packing(&p.factor, rows);
    int64_t depth = p.factor.depth, columns = p.factor.columns;
    setup->flops = 2.0 * (double)ge_tensor_count(call->out[0]) * (double)depth;
    setup->cost_ns = (double)matrices * cpu_product_cost(gemm, rows, columns, depth);
    p.tasks = cpu_tasks_for(call, setup->cost_ns);
    /* A patch's share of the right-hand side should stay in the cache once it is packed. */
    int64_t shares = p.packs ? 1 + depth * columns * 8 / cpu_cache_bytes() : 1;
    p.grid = cpu_grid_of(call, gemm, rows, columns, ge_max(ge_ceil_div(p.tasks, matrices), shares));
    p.patches = matrices * p.grid.patches;
    p.factor.columns = cpu_grid_patch(&p.grid, 0).columns;
    setup->task_scratch_bytes =
        p.packs ? cpu_factor_packed_bytes(cpu_kernels_of(call), &p.factor) : 0;
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_matmul_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
