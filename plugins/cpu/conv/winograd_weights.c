/* Transforms and packs the weights of Winograd convolutions.
 *
 * The weights are packed as [panel][point][segment][channel], which is the order in which they are
 * read. For tiles with outliers there follow each kernel's smallest tap, as
 * [panel][segment][channel], and each channel's gain, which is the sum of the squares of its
 * weights. */
#include "winograd.h"

#include <math.h>

enum { PACK_FLOATS = 8192 };

int64_t cpu_winograd_smallest_offset(const cpu_kernels *kernels,
                                     const cpu_winograd_variant *variant, const cpu_layer *layer) {
    return variant->points *
           cpu_packed_count(kernels->gemm, cpu_winograd_depth(variant, layer), layer->filters);
}

int64_t cpu_winograd_gains_offset(const cpu_kernels *kernels, const cpu_winograd_variant *variant,
                                  const cpu_layer *layer) {
    return cpu_winograd_smallest_offset(kernels, variant, layer) / variant->points *
           (variant->points + 1);
}

/* Each panel has a row of gains, and the first gets their sum. */
static int64_t gain_stride(const cpu_layer *layer) {
    return ge_round_up(layer->channels, CPU_LINE_FLOATS);
}

static int64_t panel_count(const cpu_kernels *kernels, const cpu_layer *layer) {
    return ge_ceil_div(layer->filters, kernels->gemm->nr);
}

int64_t cpu_winograd_packed_count(const cpu_kernels *kernels, const cpu_winograd_variant *variant,
                                  const cpu_layer *layer) {
    const cpu_layer group = cpu_layer_group(*layer);
    return layer->groups * (cpu_winograd_gains_offset(kernels, variant, &group) +
                            panel_count(kernels, &group) * gain_stride(&group));
}

typedef struct packing {
    const cpu_gemm_kernels *gemm;
    const cpu_reduce_kernels *reduce;
    const cpu_winograd_variant *variant;
    const cpu_layer *layer;
    const char *weights;
    float *packed, *smallest, *gains;
    int64_t tasks;
} packing;

static void pack_panels(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const packing *work = context;
    int64_t panel = work->gemm->nr, channels = work->layer->channels;
    int64_t segments = cpu_winograd_segments(work->variant, work->layer),
            depth = segments * channels;
    int64_t taps = cpu_layer_taps(work->layer),
            step = segments > 1 ? 1 : PACK_FLOATS / panel / taps;
    ge_range filters = ge_split(work->layer->filters, panel, work->tasks, task);
    _Alignas(64) float buffer[PACK_FLOATS];
    for (int64_t filter = filters.first; filter < filters.end; filter += panel) {
        int64_t columns = ge_min(panel, filters.end - filter);
        int64_t width = ge_round_up(columns, work->gemm->lanes);
        float *to = work->packed + filter * work->variant->points * depth;
        float *gains = work->gains + filter / panel * gain_stride(work->layer);
        memset(gains, 0, gain_stride(work->layer) * sizeof *gains);
        memset(buffer + taps * width, 0, width * sizeof *buffer); /* a tap that may be lacking */
        for (int64_t channel = 0; channel < channels; channel += step) {
            int64_t count = ge_min(step, channels - channel);
            const char *from = work->weights + (filter * channels + channel) * taps * sizeof(float);
            work->gemm->pack(count * taps, columns, from, 1, channels * taps, buffer);
            work->reduce->reduce_rows(CPU_REDUCE_SQUARES, count, taps * width, buffer,
                                      gains + channel);
            for (int64_t s = 0, row = channel; s < segments; s++, row += channels) {
                work->variant->transform_weights(buffer + s * work->variant->taps * width, count,
                                                 width, to + row * width, depth * width,
                                                 work->smallest + filter * depth + row * width);
            }
        }
    }
}

static bool pack_group(const ge_call *call, const cpu_kernels *kernels,
                       const cpu_winograd_variant *variant, const cpu_layer *layer,
                       const void *weights, float *packed) {
    double cost_ns = (double)cpu_winograd_packed_count(kernels, variant, layer) / 8;
    float *gains = packed + cpu_winograd_gains_offset(kernels, variant, layer), total = 0;
    packing work = {.gemm = kernels->gemm,
                    .reduce = kernels->reduce,
                    .variant = variant,
                    .layer = layer,
                    .weights = weights,
                    .packed = packed,
                    .smallest = packed + cpu_winograd_smallest_offset(kernels, variant, layer),
                    .gains = gains,
                    .tasks = cpu_task_count(call->threads, cost_ns)};
    ge_parallel_for(call, work.tasks, pack_panels, &work);
    work.reduce->reduce_columns(CPU_REDUCE_SUM, panel_count(kernels, layer), layer->channels, gains,
                                gain_stride(layer), gains);
    work.reduce->reduce_rows(CPU_REDUCE_SUM, 1, layer->channels, gains, &total);
    return isfinite(total);
}

bool cpu_winograd_pack(const ge_call *call, const cpu_kernels *kernels,
                       const cpu_winograd_variant *variant, const cpu_layer *layer,
                       const void *weights, float *packed) {
    const cpu_layer group = cpu_layer_group(*layer);
    size_t bytes = group.filters * cpu_layer_depth(&group) * sizeof(float);
    bool is_finite = true;
    for (int64_t i = 0; is_finite && i < layer->groups; i++) {
        is_finite = pack_group(call, kernels, variant, &group, (const char *)weights + i * bytes,
                               packed + i * cpu_winograd_packed_count(kernels, variant, &group));
    }
    return is_finite;
}
