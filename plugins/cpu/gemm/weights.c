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
    /* Each thread widens and halves through buffers of this many floats on its stack. */
    BUFFER_FLOATS = 4096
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

/* The same from 16 bits, for at most BUFFER_FLOATS of them. */
static void pack_halves(const packing *job, int64_t first, int64_t depth, int64_t column,
                        int64_t columns, float *packed) {
    const cpu_rhs *source = job->source;
    const bool is_transposed = source->depth_stride == 1;
    const int64_t lines = is_transposed ? columns : depth, length = is_transposed ? depth : columns;
    const int64_t stride = is_transposed ? source->column_stride : source->depth_stride;
    const int64_t offset = first * source->depth_stride + column * source->column_stride;
    float floats[BUFFER_FLOATS];
    for (int64_t i = 0; i < lines; i++) {
        job->weights->halved->widen(source->halves == GE_BFLOAT16, length,
                                    (const char *)source->data + 2 * (offset + i * stride),
                                    floats + i * length);
    }
    job->weights->gemm->pack(depth, columns, floats, is_transposed ? 1 : length,
                             is_transposed ? length : 1, packed);
}

/* One panel of a slice, through buffers. */
static void pack_panel(const packing *job, int64_t first, int64_t depth, int64_t column) {
    const cpu_weights *weights = job->weights;
    const int64_t panel = weights->gemm->nr, step = BUFFER_FLOATS / panel;
    const int64_t columns = ge_min(panel, weights->columns - column);
    float *target = slice_at(weights, first, depth, column);
    _Alignas(64) float buffer[BUFFER_FLOATS];
    for (int64_t k = 0; k < depth; k += step) {
        int64_t count = ge_min(step, depth - k);
        (job->source->halves ? pack_halves : pack_part)(
            job, first + k, count, column, columns,
            weights->format ? buffer : target + cpu_packed_count(weights->gemm, k, columns));
        if (weights->format) {
            weights->halved->halve(weights->format, count, columns, buffer, target + k * panel / 2);
        }
    }
}

static void pack_tile(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const packing *job = context;
    const cpu_weights *weights = job->weights;
    int64_t first = index / job->grid.tiles * weights->slice_depth;
    int64_t depth = ge_min(weights->slice_depth, weights->depth - first);
    cpu_gemm_tile tile = cpu_grid_tile(&job->grid, index % job->grid.tiles);
    float *target = slice_at(weights, first, depth, tile.column);
    if (weights->format || job->source->halves) {
        for (int64_t j = 0; j < tile.columns; j += weights->gemm->nr) {
            pack_panel(job, first, depth, tile.column + j);
        }
    } else {
        pack_part(job, first, depth, tile.column, tile.columns, target);
    }
    if (weights->rounded) {
        weights->rounded->round_weights(depth, tile.columns, target);
    }
}

void cpu_weights_column(const cpu_weights *weights, int64_t column, float *scratch, float *floats) {
    const int64_t start = column - column % weights->gemm->nr;
    const int64_t columns = ge_min(weights->gemm->nr, weights->columns - start);
    const int64_t width = cpu_packed_count(weights->gemm, 1, columns);
    for (int64_t first = 0; first < weights->depth; first += weights->slice_depth) {
        int64_t depth = ge_min(weights->slice_depth, weights->depth - first);
        const float *panel = slice_at(weights, first, depth, start);
        if (weights->format) {
            weights->halved->restore(weights->format, depth, columns, panel, scratch);
            panel = scratch;
        }
        for (int64_t k = 0; k < depth; k++) {
            *floats++ = panel[k * width + column - start];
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

static bool fits(const request *job, cpu_halving format) {
    const cpu_halved_kernels *halved = job->kernels->halved;
    const cpu_rhs *source = job->source;
    const int64_t count = source->depth * source->columns;
    bool all_fit = source->halves || halved->fits(format, count, source->data);
    for (int64_t first = 0; source->halves && all_fit && first < count; first += BUFFER_FLOATS) {
        float floats[BUFFER_FLOATS];
        int64_t part = ge_min(BUFFER_FLOATS, count - first);
        halved->widen(false, part, (const char *)source->data + 2 * first, floats);
        all_fit = halved->fits(format, part, floats);
    }
    return all_fit;
}

static void find_format(void *context, void *format) {
    const request *job = context;
    *(cpu_halving *)format = job->source->halves == GE_BFLOAT16 ? CPU_AS_BFLOAT16
                             : fits(job, CPU_AS_FLOAT16)        ? CPU_AS_FLOAT16
                             : fits(job, CPU_AS_BFLOAT16)       ? CPU_AS_BFLOAT16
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

/* `choice` is what decided the form of the memory, beside the source. */
static const void *share(ge_call *call, request *job, int32_t input, int64_t choice, size_t bytes,
                         ge_filler filler) {
    const cpu_rhs *source = job->source;
    const int64_t recipe[] = {choice,
                              (const char *)source->data - (const char *)call->in[input]->data,
                              source->depth,
                              source->columns,
                              source->depth_stride,
                              source->column_stride};
    return cpu_shared(call, job->kernels, 1U << input, ge_hash(0, recipe, sizeof recipe), bytes,
                      filler, job);
}

ge_status cpu_weights_pack(ge_call *call, const cpu_kernels *kernels, int32_t input,
                           const cpu_rhs *source, cpu_weights_use use, cpu_weights *weights) {
    *weights = cpu_weights_of(kernels, source);
    request job = {call, kernels, source, weights};
    int64_t last_slice = (source->depth - 1) % weights->slice_depth + 1;
    if (use != CPU_FOR_LOOKUP && cpu_gemm_rounds(call, kernels, source->depth, source->columns) &&
        last_slice >= CPU_LEAST_ROUNDED_DEPTH) {
        weights->rounded = kernels->rounded;
    } else if (use == CPU_FOR_ZEROS) {
        weights->sparse = kernels->sparse;
    } else if ((use != CPU_FOR_ANY_ROWS || source->halves) &&
               source->depth * source->columns >= MIN_HALVED &&
               source->columns >= 2 * kernels->gemm->nr) {
        const cpu_halving *format = share(call, &job, input, 0, sizeof *format, find_format);
        if (!format) {
            return GE_NO_MEMORY;
        }
        weights->format = *format;
    }
    size_t bytes = cpu_weights_bytes(weights);
    uint32_t choice =
        weights->format << 2 | (weights->rounded != NULL) << 1 | (weights->sparse != NULL);
    const void *packed = share(call, &job, input, choice, bytes + sizeof(bool), fill);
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
