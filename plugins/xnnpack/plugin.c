/* The `xnnpack` delegate: runs regions on XNNPACK's operators, on the engine's threads. */
#include "slice.h"

#include <math.h>
#include <stdlib.h>

_Static_assert(LAYER_SLACK >= XNN_EXTRA_BYTES, "XNNPACK reads beyond its operands");

static const char *refuse(const layer *sketch) {
    bool has_bad_slope =
        (sketch->kind == LAYER_ELU && !(sketch->alpha > 0 && isnormal(sketch->alpha))) ||
        (sketch->kind == LAYER_LEAKY_RELU && !isfinite(sketch->alpha));
    return has_bad_slope ? "XNNPACK does not take its alpha" : NULL;
}

static bool is_within(float ratio, float least) {
    return ratio >= least && ratio < 256;
}

/* These are the ranges of scales in which XNNPACK's fixed-point arithmetic works. */
static bool takes_quantized(const layer *item) {
    float first = item->in[0].scale / item->out.scale;
    bool fits = true;
    switch (item->kind) {
    case LAYER_CONVOLUTION:
    case LAYER_DENSE:
        for (int64_t i = 0; i < item->out.shape[3]; i++) {
            fits = fits && is_within(first * item->weights.scales[i], 0x1p-31F);
        }
        return fits;
    case LAYER_MAX_POOL:
    case LAYER_CLAMP:
        return layer_same_scale(&item->in[0], &item->out);
    case LAYER_AVERAGE_POOL:
        return covers_image(item) && is_within(first, 0x1p-8F);
    case LAYER_ADD:
    case LAYER_SUBTRACT:
        return is_within(first, 0x1p-10F) &&
               is_within(item->in[1].scale / item->out.scale, 0x1p-10F);
    case LAYER_MULTIPLY:
        return is_within(first * item->in[1].scale, 0x1p-16F);
    default:
        return false;
    }
}

/* plan->compiled has one for each layer. A host layer has no slices. */
typedef struct stage {
    slice *slices;
    int32_t count;
} stage;

static ge_status compile(void *device, layer_plan *plan, int32_t threads, ge_error *error) {
    (void)device;
    stage *stages = plan->compiled = calloc(plan->layer_count, sizeof *stages);
    for (int32_t i = 0; stages && i < plan->layer_count; i++) {
        layer *item = &plan->layers[i];
        if (layer_is_on_host(item)) {
            continue;
        }
        int32_t count = slice_count(item, threads);
        stages[i].slices = calloc(count, sizeof(slice));
        if (!stages[i].slices) {
            return GE_NO_MEMORY;
        }
        while (stages[i].count < count) {
            slice *piece = &stages[i].slices[stages[i].count];
            *piece = slice_cut(item, stages[i].count++, count);
            enum xnn_status status = slice_create(piece);
            if (status != xnn_status_success) {
                return layer_fail(error, "XNNPACK made no operator (status %d)", (int)status);
            }
        }
        layer_free_weights(item); /* the operators have packed them */
    }
    return stages ? GE_OK : GE_NO_MEMORY;
}

static void release(void *device, layer_plan *plan) {
    (void)device;
    stage *stages = plan->compiled;
    for (int32_t i = 0; stages && i < plan->layer_count; i++) {
        for (int32_t k = 0; k < stages[i].count; k++) {
            if (stages[i].slices[k].handle) {
                xnn_delete_operator(stages[i].slices[k].handle);
            }
        }
        free(stages[i].slices);
    }
    free(stages);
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
    if (piece->status != xnn_status_success || memcmp(data, piece->bound, sizeof data) != 0) {
        memcpy(piece->bound, data, sizeof data);
        piece->status = slice_bind(piece, data[0], data[1], data[2]);
    }
    if (piece->status == xnn_status_success) {
        piece->status = xnn_run_operator(piece->handle, NULL);
    }
}

static ge_status run(void *device, const layer_plan *plan, const ge_call *call) {
    (void)device;
    const stage *stages = plan->compiled;
    for (int32_t i = 0; i < plan->layer_count && !ge_call_cancelled(call); i++) {
        const layer *item = &plan->layers[i];
        if (layer_is_on_host(item)) {
            layer_run_on_host(plan, call, item);
            continue;
        }
        job work = {stages[i].slices,
                    {layer_data(plan, call, item->in[0].buffer),
                     layer_data(plan, call, item->in[item->input_count - 1].buffer),
                     layer_data(plan, call, item->out.buffer)}};
        ge_parallel_for(call, stages[i].count, run_slice, &work);
        for (int32_t k = 0; k < stages[i].count; k++) {
            if (work.slices[k].status != xnn_status_success) {
                return ge_call_fail(call, "XNNPACK failed (status %d)", (int)work.slices[k].status);
            }
        }
    }
    return GE_OK;
}

static ge_status start(const char *const *options, void **self, ge_error *error) {
    (void)self;
    if (options[0]) {
        layer_fail(error, "it takes no options");
        return GE_INVALID;
    }
    if (xnn_initialize(NULL) != xnn_status_success) {
        layer_fail(error, "XNNPACK does not support this CPU");
        return GE_UNSUPPORTED;
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static const layer_backend backend = {.refuse = refuse,
                                          .takes_quantized = takes_quantized,
                                          .reads_beyond = true,
                                          .needs_wide_pools = true,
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
