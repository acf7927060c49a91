/* Packs, plans and runs the direct convolution. */
#include "direct.h"
#include "gemm/driver.h"

/* Each thread packs through a buffer of this many floats on its stack. */
enum { PACK_FLOATS = 8192 };
/* A run shorter than this is listed float by float, which is quicker. */
enum { MIN_RUN = 12, MIN_NARROW_CHANNELS = 8 };

/* The costs count vector multiply-adds. Only a layer of few channels reads a channels-first input.
 */
bool cpu_direct_is_narrow(const cpu_kernels *kernels, const cpu_layer *layer) {
    const int64_t lanes = kernels->gemm->lanes, to_add_lanes = 8;
    int64_t vectors = cpu_layer_taps(layer) * ge_ceil_div(layer->channels, lanes);
    return layer->groups == 1 && layer->channels >= MIN_NARROW_CHANNELS &&
           5 * layer->filters * (vectors + to_add_lanes) < 4 * cpu_layer_depth(layer);
}

static int64_t group_floats(const cpu_kernels *kernels, const cpu_layer *layer) {
    return cpu_packed_count(kernels->gemm, cpu_layer_depth(layer), layer->filters / layer->groups);
}

int64_t cpu_direct_packed_count(const cpu_kernels *kernels, const cpu_layer *layer) {
    return layer->groups * group_floats(kernels, layer);
}

typedef struct packing {
    const cpu_kernels *kernels;
    const cpu_layer *layer;
    bool planar;
    const char *weights;
    float *packed;
    int64_t panels; /* of each group */
} packing;

/* ONNX has a channel's taps together, but a channels-last image has a tap's channels together. */
static void pack_reordered(const packing *work, const char *from, int64_t columns, float *to) {
    const cpu_gemm_kernels *gemm = work->kernels->gemm;
    int64_t depth = cpu_layer_depth(work->layer), taps = cpu_layer_taps(work->layer);
    int64_t width = ge_round_up(columns, gemm->lanes), channels = depth / taps;
    int64_t step = PACK_FLOATS / gemm->nr, tap = 0, channel = 0;
    _Alignas(64) float buffer[PACK_FLOATS];
    for (int64_t first = 0; first < depth; first += step) {
        int64_t count = ge_min(step, depth - first);
        gemm->pack(count, columns, from + first * sizeof(float), 1, depth, buffer);
        for (int64_t k = 0; k < count; k++) {
            memcpy(to + (tap * channels + channel) * width, buffer + k * width,
                   width * sizeof(float));
            tap = tap + 1 == taps ? 0 : tap + 1;
            channel += tap == 0;
        }
    }
}

/* The narrow GEMM takes a filter's taps one after another, each with all its channels. */
static void pack_narrow(const cpu_layer *layer, const char *weights, float *packed) {
    int64_t taps = cpu_layer_taps(layer), depth = cpu_layer_depth(layer);
    for (int64_t i = 0; i < layer->filters * depth; i++) {
        memcpy(packed + i - i % depth + i % taps * layer->channels + i % depth / taps,
               weights + i * sizeof *packed, sizeof *packed);
    }
}

static void pack_panels(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const packing *work = context;
    const cpu_layer *layer = work->layer;
    const cpu_gemm_kernels *gemm = work->kernels->gemm;
    int64_t depth = cpu_layer_depth(layer), filters = layer->filters / layer->groups;
    for (int64_t panel = first; panel < end && !ge_call_cancelled(call); panel++) {
        int64_t group = panel / work->panels, filter = panel % work->panels * gemm->nr;
        int64_t columns = ge_min(gemm->nr, filters - filter);
        const char *from = work->weights + (group * filters + filter) * depth * sizeof(float);
        float *to = work->packed + group * group_floats(work->kernels, layer) + filter * depth;
        if (work->planar || cpu_layer_taps(layer) == 1) {
            gemm->pack(depth, columns, from, 1, depth, to);
        } else {
            pack_reordered(work, from, columns, to);
        }
    }
}

void cpu_direct_pack(const ge_call *call, const cpu_kernels *kernels, const cpu_layer *layer,
                     bool planar, const void *weights, float *packed) {
    if (cpu_direct_is_narrow(kernels, layer)) {
        pack_narrow(layer, weights, packed);
        return;
    }
    int64_t panels = ge_ceil_div(layer->filters / layer->groups, kernels->gemm->nr);
    double cost_ns = (double)cpu_direct_packed_count(kernels, layer) / 8;
    ge_parallel_ranges(call, layer->groups * panels, 1, cpu_task_count(call->threads, cost_ns),
                       pack_panels, &(packing){kernels, layer, planar, weights, packed, panels});
}

/* The rounded GEMM is slow to gather the short runs of few channels. */
bool cpu_direct_rounds(const ge_call *call, const cpu_kernels *kernels, const cpu_layer *layer) {
    return layer->channels / layer->groups >= MIN_RUN &&
           cpu_gemm_rounds(call, kernels, cpu_layer_depth(layer), layer->filters / layer->groups);
}

void cpu_direct_round(const cpu_kernels *kernels, const cpu_layer *layer, float *packed) {
    for (int64_t group = 0; group < layer->groups; group++) {
        kernels->rounded->round_weights(cpu_layer_depth(layer), layer->filters / layer->groups,
                                        packed + group * group_floats(kernels, layer));
    }
}

int64_t cpu_direct_weight_bytes(const cpu_direct *plan) {
    return plan->layer.kind == CPU_NO_LAYER
               ? 0
               : cpu_direct_packed_count(plan->kernels, &plan->layer) * (int64_t)sizeof(float);
}

/* The output rows of one GEMM. If the weights stay in the cache, a few pixels are enough, and keep
 * the output's cache lines together. Otherwise it takes as many as the cache holds. */
static int64_t choose_chunk_rows(const cpu_direct *plan) {
    const cpu_layer *layer = &plan->layer;
    int64_t cache = cpu_cache_bytes(), pixels = plan->padded ? 384 : 96;
    if (cpu_direct_weight_bytes(plan) > cache / 2) {
        int64_t read = layer->channels * ge_min(layer->down.stride, layer->down.kernel) *
                       ge_min(layer->across.stride, layer->across.kernel);
        pixels = ge_max(cache / 2 / (read * (int64_t)sizeof(float)), 200);
    }
    int64_t rows = layer->down.output;
    int64_t chunks = ge_ceil_div(rows, ge_ceil_div(pixels, layer->across.output));
    return ge_ceil_div(rows, chunks);
}

static int64_t copied_rows(const cpu_direct *plan, int64_t rows) {
    const cpu_axis *down = &plan->layer.down;
    return (down->kernel - 1) * plan->tap_rows + (rows - 1) * down->stride + 1;
}

/* Lists where each run of a window starts. The window has three axes, in the order of the packed
 * weights, and inner ones that are contiguous make one run. */
static ge_status plan_runs(ge_call *call, cpu_direct *plan) {
    const cpu_layer *layer = &plan->layer;
    int64_t pixel = plan->planar ? 1 : layer->channels, counts[3], steps[3];
    int channel = plan->planar ? 0 : 2, down = plan->planar, across = down + 1;
    counts[channel] = layer->channels / layer->groups;
    steps[channel] = plan->planar ? plan->plane : 1;
    counts[down] = layer->down.kernel;
    steps[down] = plan->tap_rows * plan->width * pixel;
    counts[across] = layer->across.kernel;
    steps[across] = layer->across.dilation * pixel;
    int64_t length = 1;
    int inner = 3;
    while (inner > 0 && (steps[inner - 1] == length || counts[inner - 1] == 1)) {
        length *= counts[--inner];
    }
    while (inner < 3 && (length >= MIN_RUN || plan->is_narrow)) {
        counts[inner++] = 1;
    }
    plan->runs = counts[0] * counts[1] * counts[2];
    int64_t pixels = plan->chunk_rows * layer->across.output;
    plan->run_offsets = ge_call_allocate(call, (plan->runs + pixels) * sizeof(int64_t));
    if (!plan->run_offsets) {
        return GE_NO_MEMORY;
    }
    for (int64_t run = 0; run < plan->runs; run++) {
        plan->run_offsets[run] = run / counts[2] / counts[1] * steps[0] +
                                 run / counts[2] % counts[1] * steps[1] +
                                 run % counts[2] * steps[2];
    }
    plan->row_offsets = plan->run_offsets + plan->runs;
    for (int64_t y = 0, i = 0; y < plan->chunk_rows; y++) {
        for (int64_t x = 0; x < layer->across.output; x++) {
            plan->row_offsets[i++] =
                (y * layer->down.stride * plan->width + x * layer->across.stride) * pixel;
        }
    }
    return GE_OK;
}

ge_status cpu_direct_plan(ge_call *call, cpu_direct *plan, bool gated) {
    const cpu_layer *layer = &plan->layer;
    plan->padded = cpu_axis_is_padded(&layer->down) || cpu_axis_is_padded(&layer->across);
    plan->is_narrow = cpu_direct_is_narrow(plan->kernels, layer);
    plan->streams = cpu_direct_weight_bytes(plan) > 16384;
    plan->chunk_rows = choose_chunk_rows(plan);
    plan->width = layer->across.input;
    plan->plane = layer->down.input * plan->width;
    plan->tap_rows = layer->down.dilation;
    if (plan->padded) {
        /* The copy leaves out the rows that a wide dilation steps over. */
        plan->tap_rows = ge_min(plan->tap_rows, (plan->chunk_rows - 1) * layer->down.stride + 1);
        plan->width = cpu_axis_span(&layer->across, layer->across.output);
        plan->plane = copied_rows(plan, plan->chunk_rows) * plan->width;
        plan->scratch_floats = plan->plane * layer->channels;
    } else if (gated && layer->groups == 1 && !plan->is_narrow &&
               cpu_layer_pixels(layer) > 4 * layer->filters) {
        plan->gates_weights = true;
        plan->scratch_floats = cpu_direct_packed_count(plan->kernels, layer);
    } else if (gated) {
        plan->scratch_floats = plan->chunk_rows * plan->width * layer->channels;
    }
    if (!cpu_layer_is_pointwise(layer) || plan->planar) {
        GE_TRY(plan_runs(call, plan));
    }
    cpu_gemm largest = {.rows = plan->chunk_rows * layer->across.output,
                        .columns = layer->filters / layer->groups,
                        .depth = cpu_layer_depth(layer),
                        .runs = plan->runs};
    plan->sparse_floats = gated ? 0 : plan->kernels->sparse->scratch_floats(&largest);
    plan->scratch_floats += plan->sparse_floats;
    return GE_OK;
}

/* Copies the rows of one plane, or of a channels-last image, that some output rows read. */
static void pad_rows(const cpu_direct *plan, const float *in, int64_t pixel, ge_range rows,
                     float *copy) {
    const cpu_axis *down = &plan->layer.down, *across = &plan->layer.across;
    int64_t floats = plan->width * pixel, before = ge_min(across->before * pixel, floats);
    int64_t kept = ge_min(across->input * pixel, floats - before);
    int64_t count = copied_rows(plan, rows.end - rows.first);
    int64_t y = cpu_axis_start(down, rows.first), gap = down->dilation - plan->tap_rows;
    /* Rows without side padding are contiguous, which matters where a row is one pixel. */
    bool joins = gap == 0 && kept == floats && kept == across->input * pixel;
    for (int64_t i = 0, done = 1; i < count; i += done, y += done, copy += done * floats) {
        y += gap > 0 && i > 0 && i % plan->tap_rows == 0 ? gap : 0;
        done = 1;
        if (y < 0 || y >= down->input) {
            memset(copy, 0, floats * sizeof *copy);
        } else if (joins) {
            done = ge_min(count - i, down->input - y);
            memcpy(copy, in + y * floats, done * floats * sizeof *copy);
        } else {
            memset(copy, 0, before * sizeof *copy);
            memcpy(copy + before, in + y * across->input * pixel, kept * sizeof *copy);
            memset(copy + before + kept, 0, (floats - before - kept) * sizeof *copy);
        }
    }
}

/* Returns the GEMM's A for these output rows: the input itself, or a padded or gated copy. */
static const float *read_chunk(const cpu_direct *plan, const cpu_layer_args *args, ge_range rows,
                               float *scratch) {
    const cpu_layer *layer = &plan->layer;
    int64_t pixel = plan->planar ? 1 : layer->channels;
    if (plan->padded) {
        for (int64_t i = 0; i < (plan->planar ? layer->channels : 1); i++) {
            pad_rows(plan, args->in + i * layer->down.input * layer->across.input, pixel, rows,
                     scratch + i * plan->plane);
        }
        return scratch;
    }
    const float *in = args->in + rows.first * layer->down.stride * plan->width * pixel;
    if (!args->gate || plan->gates_weights) {
        return in;
    }
    plan->kernels->channelwise->scale((rows.end - rows.first) * plan->width, pixel, in, args->gate,
                                      scratch);
    return scratch;
}

static const float *read_weights(const cpu_direct *plan, const cpu_layer_args *args,
                                 ge_range filters, float *scratch) {
    const cpu_gemm_kernels *gemm = plan->kernels->gemm;
    int64_t depth = plan->layer.channels;
    for (int64_t j = filters.first; plan->gates_weights && j < filters.end; j += gemm->nr) {
        plan->kernels->channelwise->scale_rows(
            depth, ge_min(gemm->nr, ge_round_up(filters.end - j, gemm->lanes)),
            args->weights + j * depth, args->gate, scratch + j * depth);
    }
    return plan->gates_weights ? scratch : args->weights;
}

/* Fits a GEMM from `filter` on to a residual of fewer channels than the layer has filters. It keeps
 * the panels that the residual covers. If there are none, C starts as what is left and zeros. */
static void fit_to_residual(const cpu_kernels *kernels, cpu_gemm *gemm, int64_t filter) {
    cpu_epilogue *epilogue = &gemm->epilogue;
    int64_t left = epilogue->residual_stride - filter, panel = kernels->gemm->nr;
    if (left <= 0) {
        epilogue->residual = NULL;
    } else if (left >= panel) {
        gemm->columns = left - left % panel;
    } else {
        gemm->columns = ge_min(gemm->columns, panel);
        kernels->channelwise->widen(gemm->rows, left, epilogue->residual, epilogue->residual_stride,
                                    gemm->columns, gemm->c, gemm->c_stride);
        epilogue->residual = gemm->c;
        epilogue->residual_stride = gemm->c_stride;
    }
}

void cpu_direct_run(const ge_call *call, const cpu_direct *plan, const cpu_layer_args *args,
                    ge_range rows, ge_range filters, float *scratch) {
    const cpu_layer *layer = &plan->layer;
    int64_t width = layer->across.output, group_filters = layer->filters / layer->groups;
    int64_t group_step = layer->channels / layer->groups * (plan->planar ? plan->plane : 1);
    int64_t count = rows.end - rows.first, chunks = ge_ceil_div(count, plan->chunk_rows);
    float *copy = plan->sparse_floats ? scratch + plan->sparse_floats : scratch;
    const float *weights = read_weights(plan, args, filters, copy);
    cpu_gemm_kind kind = plan->is_narrow                            ? CPU_NARROW
                         : args->is_rounded                         ? CPU_ROUNDED
                         : args->skips_zeros && plan->sparse_floats ? CPU_SPARSE
                                                                    : CPU_DENSE;
    cpu_gemm gemm = {.depth = cpu_layer_depth(layer),
                     .a_stride = layer->channels,
                     .c_stride = args->out_stride,
                     .streams = plan->streams,
                     .row_offsets = plan->row_offsets,
                     .run_offsets = plan->run_offsets,
                     .runs = plan->runs};
    for (int64_t i = 0; i < chunks && (i == 0 || !ge_call_cancelled(call)); i++) {
        ge_range chunk = ge_split(count, 1, chunks, i);
        const float *in = read_chunk(
            plan, args, (ge_range){rows.first + chunk.first, rows.first + chunk.end}, copy);
        gemm.rows = (chunk.end - chunk.first) * width;
        for (int64_t filter = filters.first; filter < filters.end; filter += gemm.columns) {
            int64_t group = filter / group_filters, column = filter % group_filters;
            gemm.columns = ge_min(group_filters - column, filters.end - filter);
            gemm.a = in + group * group_step;
            gemm.b = weights + column * gemm.depth +
                     (group ? group * group_floats(plan->kernels, layer) : 0);
            gemm.c = args->out + chunk.first * width * gemm.c_stride + (filter - filters.first);
            gemm.epilogue =
                cpu_epilogue_at(&args->epilogue, chunk.first * width, filter - filters.first);
            if (gemm.epilogue.residual && filter + gemm.columns > gemm.epilogue.residual_stride) {
                fit_to_residual(plan->kernels, &gemm, filter);
            }
            cpu_gemm_in_chunks(call, plan->kernels, kind, &gemm, scratch);
            if (layer->groups > 1 && ge_call_cancelled(call)) {
                return;
            }
        }
    }
}
