/* The grids and factors that product.h declares. */
#include "product.h"
#include "lines.h"

double cpu_product_cost(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns,
                        int64_t depth) {
    /* Fewer rows than a tile wait for the weights to arrive. */
    double work = (double)cpu_max(rows, gemm->tile_rows) * (double)columns * (double)(depth + 8);
    return 30 + 2 * work / gemm->flops_per_ns;
}

cpu_grid cpu_grid_of(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns, int64_t wanted) {
    int64_t panels = cpu_divide_up(columns, gemm->panel);
    int64_t tiles = cpu_divide_up(rows, gemm->tile_rows);
    /* Each block reads all of one operand, which had best be the smaller. */
    int64_t down = cpu_min(rows > columns ? wanted : cpu_divide_up(wanted, panels), tiles);
    int64_t across = cpu_min(cpu_divide_up(wanted, down), panels);
    cpu_grid grid = {.rows = rows,
                     .columns = columns,
                     .row_step = cpu_divide_up(tiles, down) * gemm->tile_rows,
                     .column_step = cpu_divide_up(panels, across) * gemm->panel};
    grid.column_blocks = cpu_divide_up(columns, grid.column_step);
    grid.blocks = cpu_divide_up(rows, grid.row_step) * grid.column_blocks;
    return grid;
}

cpu_block cpu_grid_block(const cpu_grid *grid, int64_t index) {
    int64_t row = index / grid->column_blocks * grid->row_step;
    int64_t column = index % grid->column_blocks * grid->column_step;
    return (cpu_block){row, cpu_min(grid->row_step, grid->rows - row), column,
                       cpu_min(grid->column_step, grid->columns - column)};
}

void cpu_multiply_block(const cpu_gemm_kernels *gemm, const cpu_gemm *whole, cpu_block block) {
    cpu_gemm part = *whole;
    part.rows = block.rows;
    part.columns = block.columns;
    part.a += block.row * whole->a_stride;
    part.b += block.column * whole->depth;
    part.c += block.row * whole->c_stride + block.column;
    part.epilogue = cpu_epilogue_at(&whole->epilogue, block.row, block.column);
    gemm->multiply(&part);
}

cpu_factor cpu_factor_of(const cpu_view *view) {
    const int64_t *shape = view->shape + view->rank - 2, *strides = view->strides + view->rank - 2;
    return (cpu_factor){.depth = shape[0],
                        .columns = shape[1],
                        .depth_stride = strides[0],
                        .column_stride = strides[1]};
}

typedef struct packing {
    cpu_isa isa;
    const cpu_factor *whole;
    int64_t column_step;
} packing;

static void pack_columns(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const packing *job = context;
    cpu_factor part = *job->whole;
    int64_t column = index * job->column_step;
    part.columns = cpu_min(job->column_step, part.columns - column);
    part.data = (const char *)part.data + column * part.column_stride * sizeof(float);
    part.packed += column * part.depth;
    cpu_factor_pack(job->isa, &part);
}

ge_status cpu_factor_pack_constant(ge_call *call, cpu_isa isa, cpu_factor *factor) {
    factor->packed = ge_call_allocate(call, cpu_factor_packed_bytes(isa, factor));
    if (!factor->packed) {
        return GE_NO_MEMORY;
    }
    if (factor->depth > 0 && factor->columns > 0) {
        int64_t tasks = cpu_task_count(call, (double)(factor->depth * factor->columns));
        cpu_grid grid = cpu_grid_of(CPU_PICK_TABLE(cpu_gemm, isa), 1, factor->columns, tasks);
        ge_parallel_for(call, grid.blocks, pack_columns, &(packing){isa, factor, grid.column_step});
    }
    return GE_OK;
}

static bool is_dense_column(const cpu_factor *factor) {
    return factor->columns == 1 && factor->depth_stride == 1;
}

bool cpu_factor_needs_packing(const cpu_factor *factor, int64_t rows) {
    bool has_lines = factor->depth_stride == 1 || factor->column_stride == 1;
    return !(rows == 1 && has_lines && factor->depth > 0) && !is_dense_column(factor);
}

size_t cpu_factor_packed_bytes(cpu_isa isa, const cpu_factor *factor) {
    int64_t width = cpu_packed_count(CPU_PICK_TABLE(cpu_gemm, isa), 1, factor->columns);
    return cpu_float_bytes((double)factor->depth * (double)width);
}

void cpu_factor_pack(cpu_isa isa, const cpu_factor *factor) {
    if (factor->packed) {
        CPU_PICK_TABLE(cpu_gemm, isa)
            ->pack(factor->depth, factor->columns, factor->data, factor->depth_stride,
                   factor->column_stride, factor->packed);
    }
}

void cpu_factor_multiply(cpu_isa isa, const cpu_factor *factor, int64_t rows, const float *a,
                         int64_t a_stride, float *c, int64_t c_stride) {
    const cpu_lines_kernels *lines = CPU_PICK_TABLE(cpu_lines, isa);
    int64_t depth = factor->depth, columns = factor->columns;
    if (factor->packed) {
        CPU_PICK_TABLE(cpu_gemm, isa)
            ->multiply(&(cpu_gemm){rows, columns, depth, a, a_stride, factor->packed, c,
                                   .c_stride = c_stride});
    } else if (is_dense_column(factor)) {
        lines->weigh_rows(rows, depth, a, a_stride, factor->data, c);
    } else if (factor->depth_stride == 1) {
        lines->weigh_rows(columns, depth, factor->data, factor->column_stride, a, c);
    } else {
        lines->weigh_columns(depth, columns, factor->data, factor->depth_stride, a, c);
    }
}
