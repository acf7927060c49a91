/* A kernel for BatchNormalization by given statistics, where no convolution has absorbed it. */
#include "loops/tasks.h"
#include "normalize.h"

#include <gengine/kit/axis.h>

enum { IN_X, IN_SCALE, IN_BIAS, IN_MEAN, IN_VARIANCE };

static ge_status create(ge_call *call) {
    bool fits = call->out_count == 1 && !ge_node_int(call->node, "training_mode") &&
                ge_node_int(call->node, "spatial");
    for (int i = IN_X; i <= IN_VARIANCE; i++) {
        fits = fits && call->in[i]->type == GE_FLOAT32;
    }
    return fits ? GE_OK : GE_UNSUPPORTED;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[IN_X];
    if (x->rank < 2) {
        return GE_UNSUPPORTED;
    }
    setup->cost_ns = 30 + 0.2 * (double)ge_tensor_count(x);
    setup->scratch_bytes = cpu_float_bytes(2.0 * (double)x->shape[1]);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, IN_X, 0, 0);
    return ge_call_keep(call, &(int64_t){cpu_short_task_count(call, setup->cost_ns)},
                        sizeof(int64_t));
}

static void normalize_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    (void)scratch;
    const ge_axis_view along = *(const ge_axis_view *)context;
    const float *factors = call->scratch, *shifts = factors + along.length;
    const bool is_plane = along.inner > 1;
    int64_t period = is_plane ? along.inner : along.length;
    for (int64_t count; first < end; first += count) {
        int64_t channel = first / along.inner % along.length;
        count = ge_min(end - first, period - first % period);
        cpu_kernels_of(call)->elementwise->standardize(
            count, (const float *)call->in[IN_X]->data + first,
            (float[]){is_plane ? ((const float *)call->in[IN_MEAN]->data)[channel] : 0, 0}, 1,
            (cpu_operand){factors + channel, is_plane}, (cpu_operand){shifts + channel, is_plane},
            (float *)call->out[0]->data + first);
    }
}

/* Where the channels are the last axis, the mean goes into the shift. */
static ge_status run(ge_call *call) {
    ge_axis_view along = ge_view_around_axis(call->in[IN_X], 1);
    const float *scales = call->in[IN_SCALE]->data, *biases = call->in[IN_BIAS]->data;
    const float *means = call->in[IN_MEAN]->data, *variances = call->in[IN_VARIANCE]->data;
    float *factors = call->scratch, *shifts = factors + along.length;
    double epsilon = ge_node_float(call->node, "epsilon");
    for (int64_t i = 0; i < along.length; i++) {
        factors[i] = (float)(scales[i] / sqrt(variances[i] + epsilon));
        shifts[i] =
            along.inner > 1 ? biases[i] : (float)(biases[i] - (double)means[i] * factors[i]);
    }
    cpu_parallel_ranges(call, ge_tensor_count(call->out[0]), 64, *(const int64_t *)call->prepared,
                        normalize_range, &along);
    return GE_OK;
}

const ge_phases cpu_batch_norm_kernel = {.create = create, .prepare = prepare, .run = run};
