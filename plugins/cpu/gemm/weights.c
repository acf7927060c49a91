/* Packs constant weights, and multiplies by them in blocks that fit the cache. */
#include "weights.h"

enum {
    MAX_SLICE_DEPTH = 1024,
    /* From this size of a tile on, it pays to copy each slice of its rows to a compact block. */
    COPIED_ROWS = 24,
    COPIED_COLUMNS = 128,
    /* Fewer weights stay in the cache as they are. */
    MIN_HALVED = 1 << 16,
    /* For more rows, each halved panel is restored once and then multiplied. */
    MAX_HALVED_ROWS = 8,
    /* Each thread halves through a buffer of this many floats on its stack. */
    HALVING_FLOATS = 8192
};

typedef struct packing {
    const cpu_rhs *source;
    const cpu_weights *weights;
    cpu_grid grid;
} packing;

/* Where the slice that starts at `first` has its columns from `column` on. */
static float *slice_at(const cpu_weights *weights, int64_t first, int64_t depth, int64_t column) {
    if (weights->format) {
        int64_t width = ge_round_up(weights->columns, weights->gemm->nr);
        return weights->packed + (first * width + column * depth) / 2;
    }
    return weights->packed + cpu_packed_count(weights->gemm, first, weights->columns) +
           column * depth;
}

static void pack_part(const packing *job, int64_t first, int64_t depth, int64_t column,
                      int64_t columns, float *packed) {
    const cpu_rhs *source = job->source;
    int64_t offset = first * source->depth_stride + column * source->column_stride;
    job->weights->gemm->pack(depth, columns, (const char *)source->data + offset * sizeof(float),
                             source->depth_stride, source->column_stride, packed);
}

static void pack_tile(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const packing *job = context;
    const cpu_weights *weights = job->weights;
    int64_t first = index / job->grid.tiles * weights->slice_depth;
    int64_t depth = ge_min(weights->slice_depth, weights->depth - first);
    cpu_gemm_tile tile = cpu_grid_tile(&job->grid, index % job->grid.tiles);
    if (!weights->format) {
        pack_part(job, first, depth, tile.column, tile.columns,
                  slice_at(weights, first, depth, tile.column));
        if (weights->rounded) {
            weights->rounded->round_weights(depth, tile.columns,
                                            slice_at(weights, first, depth, tile.column));
        }
        return;
    }
    _Alignas(64) float buffer[HALVING_FLOATS];
    int64_t panel = weights->gemm->nr, step = HALVING_FLOATS / panel;
    for (int64_t j = tile.column; j < tile.column + tile.columns; j += panel) {
        for (int64_t k = 0; k < depth; k += step) {
            int64_t count = ge_min(step, depth - k), columns = ge_min(panel, weights->columns - j);
            pack_part(job, first + k, count, j, columns, buffer);
            weights->halved->halve(weights->format, count, columns, buffer,
                                   slice_at(weights, first, depth, j) + k * panel / 2);
        }
    }
}

/* The rows of A that fit the cache, for one slice. The rest of it is for the weights and the
 * results that pass through. */
static int64_t block_rows(const cpu_weights *weights) {
    return cpu_cache_bytes() / (int64_t)sizeof(float) * (weights->format ? 9 : 13) / 16 /
           weights->slice_depth;
}

cpu_weights cpu_weights_of(const cpu_kernels *kernels, const cpu_rhs *source) {
    int64_t slices = ge_ceil_div(source->depth, MAX_SLICE_DEPTH);
    return (cpu_weights){.gemm = kernels->gemm,
                         .halved = kernels->halved,
                         .depth = source->depth,
                         .columns = source->columns,
                         .slice_depth =
                             ge_round_up(ge_ceil_div(source->depth, slices), CPU_LINE_FLOATS)};
}

size_t cpu_weights_bytes(const cpu_weights *weights) {
    int64_t width = weights->format ? ge_round_up(weights->columns, weights->gemm->nr) / 2
                                    : cpu_packed_count(weights->gemm, 1, weights->columns);
    return cpu_float_bytes((double)weights->depth * (double)width);
}

void cpu_weights_fill(const ge_call *call, const cpu_rhs *source, cpu_weights *weights,
                      float *packed) {
    weights->packed = packed;
    int64_t tasks = cpu_short_task_count(call, (double)(weights->slice_depth * source->columns));
    packing job = {source, weights, cpu_grid_of(call, weights->gemm, 1, source->columns, tasks)};
    ge_parallel_for(call, ge_ceil_div(source->depth, weights->slice_depth) * job.grid.tiles,
                    pack_tile, &job);
}

typedef struct request {
    const ge_call *call;
    const cpu_kernels *kernels;
    const cpu_rhs *source;
    cpu_weights *weights;
} request;

static void find_format(void *context, void *format) {
    const request *job = context;
    const cpu_halved_kernels *halved = job->kernels->halved;
    int64_t count = job->source->depth * job->source->columns;
    *(cpu_halving *)format = halved->fits(CPU_AS_FLOAT16, count, job->source->data) ? CPU_AS_FLOAT16
                             : halved->fits(CPU_AS_BFLOAT16, count, job->source->data)
                                 ? CPU_AS_BFLOAT16
                                 : CPU_NOT_HALVED;
}

/* After the weights comes a bool, which allows the sparse GEMM. */
static void fill(void *context, void *memory) {
    const request *job = context;
    cpu_weights *weights = job->weights;
    int64_t count = cpu_packed_count(weights->gemm, weights->depth, weights->columns);
    cpu_weights_fill(job->call, job->source, weights, memory);
    ((bool *)memory)[cpu_weights_bytes(weights)] =
        weights->sparse && job->kernels->reduce->are_finite(1, count, memory, 0);
}

ge_status cpu_weights_pack(ge_call *call, const cpu_kernels *kernels, const cpu_rhs *source,
                           cpu_weights_use use, cpu_weights *weights) {
    *weights = cpu_weights_of(kernels, source);
    request job = {call, kernels, source, weights};
    int64_t last_slice = (source->depth - 1) % weights->slice_depth + 1;
    if (cpu_gemm_rounds(call, kernels, source->depth, source->columns) &&
        last_slice >= CPU_LEAST_ROUNDED_DEPTH) {
        weights->rounded = kernels->rounded;
    } else if (use == CPU_FOR_ZEROS) {
        weights->sparse = kernels->sparse;
    } else if (use == CPU_FOR_FEW_ROWS && source->depth * source->columns >= MIN_HALVED &&
               source->columns >= 2 * kernels->gemm->nr) {
        const cpu_halving *format = cpu_cached(call, kernels, 0, sizeof *format, find_format, &job);
        if (!format) {
            return GE_NO_MEMORY;
        }
        weights->format = *format;
    }
    size_t bytes = cpu_weights_bytes(weights);
    uint32_t choice =
        weights->format << 2 | (weights->rounded != NULL) << 1 | (weights->sparse != NULL);
    const void *packed = cpu_cached(call, kernels, choice, bytes + sizeof(bool), fill, &job);
    weights->packed = (float *)packed;
    weights->sparse = packed && ((const bool *)packed)[bytes] ? weights->sparse : NULL;
    return packed ? GE_OK : GE_NO_MEMORY;
}

/* An odd number of cache lines, so that the rows spread over all the sets of the cache. */
static int64_t copy_stride(const cpu_weights *weights) {
    return weights->slice_depth | CPU_LINE_FLOATS;
}

static bool may_copy(const cpu_weights *weights, int64_t rows) {
    return weights->depth > weights->slice_depth && rows >= COPIED_ROWS && !weights->rounded;
}

/* The scratch of the sparse GEMM, or room for a restored panel. The copy follows it. */
static int64_t kernel_floats(const cpu_weights *weights, int64_t rows) {
    if (weights->format) {
        return weights->slice_depth * weights->gemm->nr;
    }
    cpu_gemm largest = {.rows = rows, .columns = weights->columns, .depth = weights->slice_depth};
    return weights->sparse ? weights->sparse->scratch_floats(&largest) : 0;
}

size_t cpu_weights_scratch_bytes(const cpu_weights *weights, int64_t rows) {
    int64_t most_rows = ge_min(rows, block_rows(weights) + weights->gemm->mr);
    int64_t copied = may_copy(weights, rows) ? most_rows * copy_stride(weights) : 0;
    return cpu_float_bytes((double)(kernel_floats(weights, most_rows) + copied));
}

static void multiply_halved(const cpu_weights *weights, const cpu_gemm *whole, float *panel) {
    if (whole->rows <= MAX_HALVED_ROWS) {
        weights->halved->multiply(weights->format, whole);
        return;
    }
    cpu_gemm part = *whole;
    part.b = panel;
    part.upcoming = whole->b;
    for (int64_t column = 0; column < whole->columns; column += weights->gemm->nr) {
        part.columns = ge_min(weights->gemm->nr, whole->columns - column);
        part.c = whole->c + column;
        part.epilogue = cpu_epilogue_at(&whole->epilogue, 0, column);
        weights->halved->restore(weights->format, part.depth, part.columns, part.upcoming, panel);
        part.upcoming += part.depth * weights->gemm->nr / 2;
        weights->gemm->multiply(&part);
    }
}

static void multiply_block(const cpu_weights *weights, const cpu_gemm_args *args,
                           cpu_gemm_tile block, float *scratch) {
    cpu_epilogue epilogue = cpu_epilogue_at(&args->epilogue, block.row, block.column);
    cpu_gemm part = {.rows = block.rows,
                     .columns = block.columns,
                     .c = args->c + block.row * args->c_stride + block.column,
                     .c_stride = args->c_stride,
                     .epilogue = epilogue,
                     .streams = true};
    for (int64_t first = 0; first < weights->depth; first += part.depth) {
        part.depth = ge_min(weights->slice_depth, weights->depth - first);
        part.a = args->a + block.row * weights->depth + first;
        part.a_stride = weights->depth;
        part.b = slice_at(weights, first, part.depth, block.column);
        if (may_copy(weights, block.rows) && block.columns >= COPIED_COLUMNS) {
            float *copy = scratch + kernel_floats(weights, block.rows);
            for (int64_t row = 0; row < block.rows; row++) {
                memcpy(copy + row * copy_stride(weights), part.a + row * part.a_stride,
                       (size_t)part.depth * sizeof(float));
            }
            part.a = copy;
            part.a_stride = copy_stride(weights);
        }
        bool is_last = first + part.depth == weights->depth;
        part.epilogue.activation = is_last ? epilogue.activation : (cpu_activation){0};
        if (weights->format) {
            multiply_halved(weights, &part, scratch);
        } else if (weights->rounded) {
            weights->rounded->multiply(&part);
        } else if (weights->sparse) {
            weights->sparse->multiply(&part, scratch);
        } else {
            weights->gemm->multiply(&part);
        }
        part.epilogue = (cpu_epilogue){.residual = part.c, .residual_stride = part.c_stride};
    }
}

void cpu_weights_multiply(const cpu_weights *weights, const cpu_gemm_args *args, cpu_gemm_tile tile,
                          float *scratch) {
    int64_t blocks = ge_ceil_div(tile.rows, block_rows(weights));
    for (int64_t i = 0; i < blocks; i++) {
        ge_range rows = ge_split(tile.rows, weights->gemm->mr, blocks, i);
        cpu_gemm_tile block = {tile.row + rows.first, rows.end - rows.first, tile.column,
                               tile.columns};
        multiply_block(weights, args, block, scratch);
    }
}
