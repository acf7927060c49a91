/* Chooses, plans and runs Winograd convolutions. */
#include "winograd.h"

#include <math.h>

enum { MAX_TILES = 48, MIN_TILES = 25 };

static int64_t side_of(const cpu_winograd_variant *variant) {
    return variant->taps + variant->outputs - 1;
}

static int64_t tiles_along(const cpu_winograd_variant *variant, const cpu_axis *axis) {
    int64_t group = (axis->kernel == 1 ? 1 : variant->outputs) * axis->dilation;
    return axis->output / group * axis->dilation + ge_min(axis->output % group, axis->dilation);
}

static bool variant_suits(const cpu_winograd_variant *variant, const cpu_layer *layer) {
    const cpu_axis *down = &layer->down, *across = &layer->across;
    if (down->stride != 1 || across->stride != 1) {
        return false;
    }
    if (variant->axes == 2) {
        return down->kernel == variant->taps && across->kernel == variant->taps;
    }
    int64_t segments = cpu_winograd_segments(variant, layer);
    return (cpu_axis_is_pointwise(down) || cpu_axis_is_pointwise(across)) &&
           segments <= CPU_TILE_SIDE &&
           segments * variant->taps - cpu_layer_taps(layer) <= (segments > 1);
}

/* The time of a GEMM of `rows` by each of `matrices` weight matrices, counted in vector
 * multiply-adds. Loading one weight from memory takes about as long as one, and mostly overlaps. */
static double gemm_cost(const cpu_kernels *kernels, const cpu_layer *layer, double rows,
                        int64_t matrices) {
    int64_t lanes = kernels->gemm->lanes;
    double vectors = (double)(matrices * layer->channels * ge_ceil_div(layer->filters, lanes));
    double sums = fmax(rows, 4), reads = (double)lanes;
    return vectors * (fmax(sums, reads) + fmin(sums, reads) / 4);
}

static double variant_cost(const cpu_kernels *kernels, const cpu_winograd_variant *variant,
                           const cpu_layer *layer, int64_t images) {
    const double per_point = 8; /* to transform a vector and move it through the cache */
    int64_t lanes = kernels->gemm->lanes;
    double tiles = (double)images * (double)tiles_along(variant, &layer->down) *
                   (double)tiles_along(variant, &layer->across);
    int64_t segments = cpu_winograd_segments(variant, layer);
    int64_t vectors =
        segments * ge_ceil_div(layer->channels, lanes) + ge_ceil_div(layer->filters, lanes);
    return gemm_cost(kernels, layer, tiles, variant->points * segments) +
           tiles * (double)(variant->points * vectors) * per_point;
}

const cpu_winograd_variant *cpu_winograd_choose(const cpu_kernels *kernels, const cpu_layer *layer,
                                                int64_t images, uint32_t allowed) {
    if (!allowed) {
        return NULL;
    }
    const cpu_layer group = cpu_layer_group(*layer);
    const cpu_winograd_variant *best = NULL;
    double pixels = (double)images * (double)group.down.output * (double)group.across.output;
    /* A small gain is not worth the larger weights and errors. */
    double least = 0.85 * gemm_cost(kernels, &group, pixels, cpu_layer_taps(layer));
    for (int i = 0; i < kernels->winograd->variant_count; i++) {
        const cpu_winograd_variant *variant = &kernels->winograd->variants[i];
        if (allowed >> i & 1 && variant_suits(variant, &group) &&
            variant_cost(kernels, variant, &group, images) < least) {
            best = variant;
            least = variant_cost(kernels, variant, &group, images);
        }
    }
    return best;
}

static int64_t tile_count(const cpu_winograd *plan) {
    return plan->images * plan->tiles_down * plan->tiles_across;
}

/* The first block is the largest. */
static ge_range tiles_of_block(const cpu_winograd *plan, int64_t block) {
    ge_range units = ge_split(plan->units, 1, plan->blocks, block);
    return (ge_range){ge_split(tile_count(plan), 1, plan->units, units.first).first,
                      ge_split(tile_count(plan), 1, plan->units, units.end - 1).end};
}

/* A block's points, and then a cache line that tells which of its tiles have outliers. */
static int64_t block_floats(const cpu_winograd *plan) {
    return plan->variant->points * plan->point_stride + CPU_LINE_FLOATS;
}

static bool *outliers_of(const cpu_winograd *plan, float *points) {
    _Static_assert(MAX_TILES * sizeof(bool) <= CPU_LINE_FLOATS * sizeof(float), "they fit");
    return (bool *)(points + plan->variant->points * plan->point_stride);
}

static int64_t gemm_floats(const cpu_winograd *plan) {
    return plan->block_tiles * plan->variant->points * plan->kernels->gemm->nr;
}

/* For the direct convolution of a tile: a panel of taps and a spare one, and the tile's input. */
static int64_t tap_floats(const cpu_winograd *plan) {
    return (cpu_layer_depth(&plan->layer) + plan->layer.channels) * plan->kernels->gemm->nr;
}

static int64_t direct_floats(const cpu_winograd *plan) {
    return tap_floats(plan) + plan->variant->points * plan->depth;
}

void cpu_winograd_plan(const ge_call *call, cpu_winograd *plan, ge_setup *setup) {
    const cpu_gemm_kernels *gemm = plan->kernels->gemm;
    const cpu_layer *layer = &plan->layer;
    plan->groups = layer->groups;
    plan->layer = cpu_layer_group(*layer);
    plan->group_floats = cpu_winograd_packed_count(plan->kernels, plan->variant, layer);
    plan->tiles_down = tiles_along(plan->variant, &layer->down);
    plan->tiles_across = tiles_along(plan->variant, &layer->across);
    plan->segments = cpu_winograd_segments(plan->variant, layer);
    plan->depth = cpu_winograd_depth(plan->variant, layer);
    /* The last segment is written in whole vectors. */
    plan->tile_stride = ge_round_up(
        plan->depth - layer->channels + ge_round_up(layer->channels, gemm->lanes), gemm->lanes);
    setup->cost_ns = variant_cost(plan->kernels, plan->variant, layer, plan->images) * 2 *
                     (double)plan->groups * (double)gemm->lanes / gemm->flops_per_ns;
    int64_t tiles = tile_count(plan), panels = ge_ceil_div(layer->filters, gemm->nr);
    int64_t threads = ge_min(call->threads, cpu_task_count(call->threads, setup->cost_ns));
    int64_t tile_bytes =
        plan->variant->points * (plan->tile_stride + gemm->nr) * (int64_t)sizeof(float);
    int64_t fitting = ge_max(cpu_cache_bytes() * 3 / 4 / tile_bytes, MIN_TILES);
    plan->blocks = ge_ceil_div(tiles, ge_min(fitting, MAX_TILES));
    plan->parts = 1;
    if (tiles >= 12 * threads || panels == 1 || plan->groups > 1) {
        plan->blocks = ge_min(ge_round_up(plan->blocks, ge_ceil_div(threads, plan->groups)), tiles);
    } else {
        plan->parts = ge_min(panels, cpu_task_count(call->threads, setup->cost_ns));
    }
    /* Small blocks are cut where the GEMM would cut its rows, so that cutting costs nothing. */
    plan->units = ge_ceil_div(tiles, gemm->mr);
    if (plan->units < plan->blocks || plan->units > 2 * plan->blocks) {
        plan->units = tiles;
    }
    plan->block_tiles = tiles_of_block(plan, 0).end;
    /* An odd number of cache lines spreads a tile's points over the sets of the cache. */
    plan->point_stride =
        (ge_ceil_div(plan->block_tiles * plan->tile_stride, CPU_LINE_FLOATS) | 1) * CPU_LINE_FLOATS;
    bool shares = plan->parts > 1;
    setup->scratch_bytes = shares ? plan->blocks * block_floats(plan) * sizeof(float) : 0;
    plan->direct_offset = gemm_floats(plan) + (shares ? 0 : block_floats(plan));
    setup->task_scratch_bytes = (plan->direct_offset + direct_floats(plan)) * sizeof(float);
    setup->variant = plan->variant->name;
}

typedef struct job {
    const ge_call *call;
    const cpu_winograd *plan;
    const cpu_layer_args *args;
} job;

/* A tile's pixels along one axis of the input or the output: those from `first` to `end` exist. */
typedef struct extent {
    int64_t start, size, first, end;
} extent;

static inline extent extent_of(const cpu_winograd *plan, const cpu_axis *axis, int64_t tile,
                               bool of_input) {
    int64_t size = of_input ? axis->input : axis->output, step = axis->dilation;
    if (axis->kernel == 1) {
        return (extent){tile, size, 0, 1};
    }
    int64_t outputs = plan->variant->outputs, phase = step > 1 ? tile % step : 0;
    int64_t length = outputs + (of_input ? plan->segments * plan->variant->taps - 1 : 0);
    int64_t start = (tile - phase) * outputs + phase - (of_input ? axis->before : 0);
    bool is_cut = start + length * step > size;
    return (extent){start, size, start < 0 ? ge_ceil_div(-start, step) : 0,
                    is_cut ? ge_min(ge_ceil_div(ge_max(size - start, 0), step), length) : length};
}

/* The pixels that exist of a tile along one axis. */
static uint64_t segment_bits(const cpu_winograd *plan, extent along, bool of_input) {
    uint64_t bits = 0;
    for (int64_t row = 0; row < (of_input ? plan->segments : 1); row++) {
        int64_t skipped = row * plan->variant->taps;
        bits |= cpu_tile_bits(row, row + 1, ge_max(along.first - skipped, 0),
                              ge_min(along.end - skipped, side_of(plan->variant)));
    }
    return bits;
}

/* Describes some tiles of the input or the output, with `list` as storage. */
static cpu_winograd_tiles locate_tiles(const cpu_winograd *plan, ge_range tiles, bool of_input,
                                       cpu_winograd_tile *list) {
    const cpu_layer *layer = &plan->layer;
    bool runs_down = layer->across.kernel == 1, is_square = plan->variant->axes == 2;
    int64_t width = of_input ? layer->across.input : layer->across.output;
    for (int64_t tile = tiles.first; tile < tiles.end;) {
        int64_t row = tile / plan->tiles_across, image = row / plan->tiles_down;
        int64_t first = row * plan->tiles_across;
        extent y = extent_of(plan, &layer->down, row % plan->tiles_down, of_input);
        uint64_t rows =
            runs_down ? segment_bits(plan, y, of_input) : cpu_tile_bits(y.first, y.end, 0, 1);
        for (; tile < ge_min(first + plan->tiles_across, tiles.end); tile++) {
            extent x = extent_of(plan, &layer->across, tile - first, of_input);
            uint64_t columns = is_square || runs_down ? cpu_tile_bits(0, 1, x.first, x.end)
                                                      : segment_bits(plan, x, of_input);
            list[tile - tiles.first] =
                (cpu_winograd_tile){(image * y.size + y.start) * width + x.start, rows * columns};
        }
    }
    int64_t down = width * layer->down.dilation, along = runs_down ? down : layer->across.dilation;
    return (cpu_winograd_tiles){.tiles = list,
                                .count = tiles.end - tiles.first,
                                .channels = layer->channels,
                                .segments = plan->segments,
                                .pixel_stride = layer->channels * plan->groups,
                                .row_step = is_square ? down : along * plan->variant->taps,
                                .column_step = along};
}

static void transform_input(const job *work, ge_range tiles, float *points, bool *outliers) {
    const cpu_winograd *plan = work->plan;
    cpu_winograd_tile lists[2][MAX_TILES];
    cpu_tile_energy energies[MAX_TILES];
    cpu_winograd_tiles input = locate_tiles(plan, tiles, true, lists[0]);
    cpu_winograd_tiles output = locate_tiles(plan, tiles, false, lists[1]);
    input.points = points;
    input.tile_stride = plan->tile_stride;
    input.point_stride = plan->point_stride;
    input.gains =
        work->args->weights + cpu_winograd_gains_offset(plan->kernels, plan->variant, &plan->layer);
    input.energies = energies;
    plan->variant->transform_input(&input, work->args->in);
    cpu_find_outliers(plan, &input, &output, work->args->in, outliers);
}

/* Directly convolves the tiles that have outliers, for the panel that starts at `filter`. The taps
 * are recovered from the transformed weights, since a second copy would hardly ever be used. */
static void convolve_outliers(const job *work, ge_range tiles, const bool *outliers, int64_t filter,
                              float *scratch) {
    const cpu_winograd *plan = work->plan;
    const cpu_gemm_kernels *gemm = plan->kernels->gemm;
    cpu_winograd_tile lists[2][MAX_TILES];
    cpu_winograd_tiles input = locate_tiles(plan, tiles, true, lists[0]);
    cpu_winograd_tiles output = locate_tiles(plan, tiles, false, lists[1]);
    output.channels = ge_min(gemm->nr, plan->layer.filters - filter);
    cpu_layer_args part = *work->args;
    const float *smallest =
        part.weights + cpu_winograd_smallest_offset(plan->kernels, plan->variant, &plan->layer);
    plan->variant->recover_weights(part.weights + filter * plan->variant->points * plan->depth,
                                   smallest + filter * plan->depth, plan->depth,
                                   ge_round_up(output.channels, gemm->lanes), scratch);
    part.weights = scratch;
    part.out += filter;
    part.epilogue = cpu_epilogue_at(&part.epilogue, 0, filter);
    for (int64_t i = 0; i < output.count && !ge_call_cancelled(work->call); i++) {
        if (outliers[i]) {
            cpu_convolve_tile(plan, &input, &output, i, &part, scratch + tap_floats(plan));
        }
    }
}

static void activate_tiles(const job *work, const cpu_winograd_tiles *output, ge_range filters) {
    const cpu_layer_args *args = work->args;
    cpu_epilogue part = cpu_epilogue_at(&args->epilogue, 0, filters.first);
    int64_t stride = output->column_step * args->out_stride;
    for (int64_t i = 0; i < output->count; i++) {
        int64_t pixel = output->tiles[i].pixel;
        for (uint64_t bits = output->tiles[i].inside; bits; bits >>= CPU_TILE_SIDE) {
            float *row = args->out + pixel * args->out_stride + filters.first;
            work->plan->kernels->activation->activate(&part.activation, __builtin_ctzll(~bits),
                                                      filters.end - filters.first, row, stride, row,
                                                      stride);
            pixel += output->row_step;
        }
    }
}

/* Multiplies a block's points by some filters, and transforms each panel while it is in cache. */
static void multiply_block(const job *work, ge_range tiles, ge_range filters, float *points,
                           float *scratch) {
    const cpu_winograd *plan = work->plan;
    const cpu_layer_args *args = work->args;
    const cpu_gemm_kernels *kernels = plan->kernels->gemm;
    cpu_winograd_tile list[MAX_TILES];
    cpu_winograd_tiles output = locate_tiles(plan, tiles, false, list);
    output.pixel_stride = args->out_stride;
    output.points = scratch;
    const bool *outliers = outliers_of(plan, points);
    bool has_outliers = false;
    for (int64_t i = 0; i < output.count; i++) {
        list[i].inside = outliers[i] ? 0 : list[i].inside;
        has_outliers = has_outliers || outliers[i];
    }
    for (int64_t filter = filters.first; filter < filters.end && !ge_call_cancelled(work->call);
         filter += kernels->nr) {
        output.channels = ge_min(kernels->nr, filters.end - filter);
        output.point_stride = ge_round_up(output.channels, kernels->lanes);
        output.tile_stride = plan->variant->points * output.point_stride;
        kernels->multiply(
            &(cpu_gemm){.rows = output.count,
                        .columns = output.point_stride,
                        .depth = plan->depth,
                        .a = points,
                        .a_stride = plan->tile_stride,
                        .b = args->weights + filter * plan->variant->points * plan->depth,
                        .c = scratch,
                        .c_stride = output.tile_stride,
                        .streams = true,
                        .repeats = plan->variant->points - 1,
                        .a_step = plan->point_stride,
                        .c_step = output.point_stride});
        cpu_epilogue epilogue = cpu_epilogue_at(&args->epilogue, 0, filter);
        plan->variant->transform_output(&output, &epilogue, args->out + filter);
        if (has_outliers) {
            convolve_outliers(work, tiles, outliers, filter, scratch + plan->direct_offset);
        }
    }
    if (args->epilogue.activation.kind > CPU_CLAMP) {
        activate_tiles(work, &output, filters);
    }
}

static void run_block(void *context, int64_t index, void *scratch) {
    job work = *(const job *)context;
    const cpu_winograd *plan = work.plan;
    int64_t group = index % plan->groups;
    cpu_layer_args args = *work.args;
    args.in += group * plan->layer.channels;
    args.weights += group * plan->group_floats;
    args.out += group * plan->layer.filters;
    args.epilogue = cpu_epilogue_at(&args.epilogue, 0, group * plan->layer.filters);
    work.args = &args;
    float *points = (float *)scratch + gemm_floats(plan);
    ge_range tiles = tiles_of_block(plan, index / plan->groups);
    transform_input(&work, tiles, points, outliers_of(plan, points));
    multiply_block(&work, tiles, (ge_range){0, plan->layer.filters}, points, scratch);
}

static float *shared_points(const job *work, int64_t block) {
    return (float *)work->call->scratch + block * block_floats(work->plan);
}

static int64_t input_parts(const job *work) {
    return ge_min(work->plan->parts, work->call->threads);
}

static void transform_part(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const job *work = context;
    int64_t parts = input_parts(work), block = index / parts;
    ge_range all = tiles_of_block(work->plan, block);
    ge_range part = ge_split(all.end - all.first, 1, parts, index % parts);
    float *points = shared_points(work, block);
    transform_input(work, (ge_range){all.first + part.first, all.first + part.end},
                    points + part.first * work->plan->tile_stride,
                    outliers_of(work->plan, points) + part.first);
}

static void multiply_part(void *context, int64_t index, void *scratch) {
    const job *work = context;
    const cpu_winograd *plan = work->plan;
    int64_t block = index / plan->parts, panel = plan->kernels->gemm->nr;
    multiply_block(work, tiles_of_block(plan, block),
                   ge_split(plan->layer.filters, panel, plan->parts, index % plan->parts),
                   shared_points(work, block), scratch);
}

void cpu_winograd_run(const ge_call *call, const cpu_winograd *plan, const cpu_layer_args *args) {
    job work = {call, plan, args};
    if (plan->parts == 1) {
        ge_parallel_for(call, plan->blocks * plan->groups, run_block, &work);
        return;
    }
    ge_parallel_for(call, plan->blocks * input_parts(&work), transform_part, &work);
    ge_parallel_for(call, plan->blocks * plan->parts, multiply_part, &work);
}
