/* MatMul of float64 and of int32. */
#include "gemm/batch.h"
#include "typed.h"

/* A tile's rows, for one block of depth, stay in the cache. With very few, packing does not pay. */
enum { MAX_TILE_ROWS = 192, FEW_ROWS = 2 };

typedef struct plan {
    void (*multiply)(const cpu_typed_gemm *gemm);
    cpu_batch batch;
    cpu_grid grid;
    int64_t tasks;
} plan;

static ge_status create(ge_call *call) {
    ge_type type = call->in[0]->type;
    return type == GE_FLOAT64 || type == GE_INT32 || type == GE_UINT32 ? GE_OK : GE_UNSUPPORTED;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_kernels *kernels = cpu_kernels_of(call);
    plan p = {.batch = cpu_batch_of(*call->in[0], *call->in[1])};
    const cpu_batch *batch = &p.batch;
    if (batch->depth == 0 || batch->depth > CPU_CHUNK_MACS / 1024) {
        return GE_UNSUPPORTED;
    }
    const cpu_typed_products *products =
        call->in[0]->type == GE_FLOAT64 ? &kernels->wide->float64 : &kernels->wide->int32;
    p.multiply = batch->columns == 1       ? products->multiply_column
                 : batch->rows <= FEW_ROWS ? products->multiply_row
                                           : products->multiply;
    setup->flops = 2.0 * (double)ge_tensor_count(call->out[0]) * (double)batch->depth;
    setup->cost_ns = 2.0 * (double)batch->matrices *
                     cpu_gemm_cost(kernels->gemm, batch->rows, batch->columns, batch->depth);
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    p.grid = cpu_grid_of(call, kernels->gemm, batch->rows, batch->columns,
                         ge_ceil_div(p.tasks, batch->matrices));
    return ge_call_keep(call, &p, sizeof p);
}

static void run_tiles(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)scratch;
    const plan *p = context;
    const int64_t size = (int64_t)ge_type_size(call->in[0]->type), width = p->batch.columns;
    for (int64_t i = first; i < end; i++) {
        cpu_batch_tile tile = cpu_batch_tile_at(&p->batch, &p->grid, i);
        int64_t blocks = ge_ceil_div(tile.rows, MAX_TILE_ROWS);
        for (int64_t block = 0; block < blocks; block++) {
            ge_range rows = ge_split(tile.rows, p->grid.mr, blocks, block);
            p->multiply(&(cpu_typed_gemm){
                .rows = rows.end - rows.first,
                .columns = tile.columns,
                .depth = p->batch.depth,
                .a =
                    (const char *)call->in[0]->data + (tile.a + rows.first * p->batch.depth) * size,
                .b = (const char *)call->in[1]->data + tile.b * size,
                .c = (char *)call->out[0]->data + (tile.c + rows.first * width) * size,
                .b_stride = width,
                .c_stride = width});
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->batch.matrices * p->grid.tiles, 1, p->tasks, run_tiles, p);
    return GE_OK;
}

const ge_phases cpu_wide_matmul_kernel = {.create = create, .prepare = prepare, .run = run};
