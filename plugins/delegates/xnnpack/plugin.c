/* The `xnnpack` delegate: runs regions on XNNPACK's operators, on the engine's threads. */
#include "slice.h"

#include <math.h>
#include <stdlib.h>

#define MAX_POOLED_CHANNELS 16384 /* an average pool keeps a sum for each on the stack */
#define MAX_AVERAGED (1 << 20)    /* it adds them one by one, so a longer sum drifts or wraps */
#define MAX_PADDING (1 << 24)

static const char *refuse(const layer *match) {
    bool has_bad_slope =
        (match->kind == LAYER_ELU && !(match->alpha > 0 && isnormal(match->alpha))) ||
        (match->kind == LAYER_LEAKY_RELU && !isfinite(match->alpha));
    return has_bad_slope ? "XNNPACK does not take its alpha" : NULL;
}

/* These are the ranges of scales in which XNNPACK's fixed-point arithmetic works. */
static bool takes_quantized(const layer *item) {
    float first = item->in[0].scale / item->out.scale;
    bool fits = true;
    switch (item->kind) {
    case LAYER_CONVOLUTION:
    case LAYER_DENSE:
        for (int64_t i = 0; i < item->out.shape[3]; i++) {
            fits = fits && layer_in_range(first * item->weights.scales[i], 0x1p-31F, 256);
        }
        return fits;
    case LAYER_MAX_POOL:
    case LAYER_CLAMP:
        return layer_same_scale(&item->in[0], &item->out);
    case LAYER_AVERAGE_POOL:
        return is_global_pool(item) && layer_in_range(first, 0x1p-8F, 256);
    case LAYER_ADD:
    case LAYER_SUBTRACT:
        return layer_in_range(first, 0x1p-10F, 256) &&
               layer_in_range(item->in[1].scale / item->out.scale, 0x1p-10F, 256);
    case LAYER_MULTIPLY:
        return layer_in_range(first * item->in[1].scale, 0x1p-16F, 256);
    default:
        return false;
    }
}

/* NULL, or why XNNPACK would take a layer of this size and then go wrong. */
static const char *check_size(const layer *item) {
    const ge_window *window = &item->window;
    if (item->kind == LAYER_AVERAGE_POOL &&
        (item->out.shape[3] > MAX_POOLED_CHANNELS ||
         window->kernel[0] * window->kernel[1] > MAX_AVERAGED)) {
        return "an average pool has too many channels or cells";
    }
    return window->before[0] + window->before[1] + window->after[0] + window->after[1] > MAX_PADDING
               ? "the padding is too wide"
               : NULL;
}

/* plan->compiled has one for each layer. A host layer has no slices. */
typedef struct sliced_layer {
    slice *slices;
    int32_t count;
} sliced_layer;

static ge_status compile(void *device, layer_plan *plan, int32_t threads, ge_error *error) {
    (void)device;
    sliced_layer *sliced = plan->compiled = calloc(plan->layer_count, sizeof *sliced);
    for (int32_t i = 0; sliced && i < plan->layer_count; i++) {
        layer *item = &plan->layers[i];
        if (layer_is_on_host(item)) {
            continue;
        }
        const char *excess = check_size(item);
        if (excess) {
            return layer_fail(error, GE_FAILED, "%s", excess);
        }
        int32_t count = slice_count(item, threads);
        sliced[i].slices = calloc(count, sizeof(slice));
        if (!sliced[i].slices) {
            return GE_NO_MEMORY;
        }
        while (sliced[i].count < count) {
            slice *piece = &sliced[i].slices[sliced[i].count];
            *piece = slice_cut(item, sliced[i].count++, count);
            slice_create(piece);
            if (piece->status != xnn_status_success) {
                return layer_fail(error, GE_FAILED, "XNNPACK made no operator (status %d)",
                                  (int)piece->status);
            }
        }
        layer_free_weights(item); /* the operators have packed them */
    }
    return sliced ? GE_OK : GE_NO_MEMORY;
}

static void release(void *device, layer_plan *plan) {
    (void)device;
    sliced_layer *sliced = plan->compiled;
    for (int32_t i = 0; sliced && i < plan->layer_count; i++) {
        for (int32_t k = 0; k < sliced[i].count; k++) {
            slice_destroy(&sliced[i].slices[k]);
        }
        free(sliced[i].slices);
    }
    free(sliced);
}

typedef struct job {
    slice *slices;
    char *data[3];
} job;

static void run_slice(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const job *work = context;
    slice *piece = &work->slices[index];
    void *data[3];
    for (int i = 0; i < 3; i++) {
        data[i] = work->data[i] + piece->offsets[i];
    }
    slice_run(piece, data);
}

/* XNNPACK clamps every result, and on x86 that turns a NaN into the lower bound. So a layer runs
 * only if it cannot meet one, or else if the NaN would show, as an infinity. */
static ge_status run_layer(const layer_plan *plan, const ge_call *call, int32_t index) {
    const layer *item = &plan->layers[index];
    const sliced_layer *sliced = (const sliced_layer *)plan->compiled + index;
    if (!layer_stays_within(plan, call, index, INFINITY)) {
        return GE_UNSUPPORTED;
    }
    job work = {sliced->slices,
                {layer_data(plan, call, item->in[0].buffer),
                 layer_data(plan, call, item->in[item->input_count - 1].buffer),
                 layer_data(plan, call, item->out.buffer)}};
    ge_parallel_for(call, sliced->count, run_slice, &work);
    for (int32_t k = 0; k < sliced->count; k++) {
        if (work.slices[k].status != xnn_status_success) {
            return ge_call_fail(call, "XNNPACK failed (status %d)", (int)work.slices[k].status);
        }
    }
    bool is_in_doubt = (item->kind == LAYER_DIVIDE || item->kind == LAYER_SOFTMAX) &&
                       isinf(plan->buffers[item->out.buffer].bound);
    return is_in_doubt && !isfinite(layer_measure(plan, call, item->out.buffer)) ? GE_UNSUPPORTED
                                                                                 : GE_OK;
}

static ge_status run(void *device, const layer_plan *plan, const ge_call *call) {
    (void)device;
    for (int32_t i = 0; i < plan->layer_count && !ge_call_cancelled(call); i++) {
        if (layer_is_on_host(&plan->layers[i])) {
            layer_run_on_host(plan, call, &plan->layers[i]);
        } else {
            GE_TRY(run_layer(plan, call, i));
        }
    }
    return GE_OK;
}

static ge_status start(const char *const *options, void **self, ge_error *error) {
    (void)self;
    if (options[0]) {
        return layer_fail(error, GE_INVALID, "it takes no options");
    }
    if (!slice_start_library()) {
        return layer_fail(error, GE_UNSUPPORTED, "XNNPACK does not support this CPU");
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static const layer_backend backend = {.refuse = refuse,
                                          .takes_quantized = takes_quantized,
                                          .reads_past_end = true,
                                          .lacks_unit_pools = true,
                                          .depends_on_threads = true,
                                          .compile = compile,
                                          .run = run,
                                          .release = release};
    static const layer_device device = {&backend};
    static const ge_delegate delegate = {
        .name = "xnnpack",
        .summary = "Runs convolutions, pools, dense layers and elementwise ops on XNNPACK.",
        .init = start,
        .data = (void *)&device,
        LAYER_CALLBACKS};
    return ge_register_delegate(registry, &delegate);
}

GE_PLUGIN(xnnpack, "a delegate for the XNNPACK library", init);
