/* Tells whether float32 layers are sure to meet no NaN, which the libraries clamp to a number.
 *
 * Each buffer has a bound on the magnitude of its elements, and a layer's bound follows from those
 * of its inputs. Data is read only where that leaves a doubt: at the region's inputs, and a few
 * times in a deep network, as the bounds drift apart from the values. */
#include "layers.h"

#include <math.h>

float layer_measure(const layer_plan *plan, const ge_call *call, int32_t buffer) {
    const char *data = layer_data(plan, call, buffer);
    int32_t largest = 0; /* without their signs, floats are in the order of their bits, NaN last */
    for (size_t i = 0, count = plan->buffers[buffer].bytes / sizeof largest; i < count; i++) {
        int32_t bits;
        memcpy(&bits, data + i * sizeof bits, sizeof bits);
        largest = (bits & INT32_MAX) > largest ? bits & INT32_MAX : largest;
    }
    memcpy(&plan->buffers[buffer].bound, &largest, sizeof largest);
    return plan->buffers[buffer].bound;
}

/* The bound after a `gain`, or NaN if a partial result may overflow. The 2 covers rounding. */
static float amplified(float bound, float gain) {
    float result = 2 * (bound + 1) * gain;
    return isfinite(result) ? result : NAN;
}

static float unclamped_bound(const layer *item, float a, float b) {
    switch (item->kind) {
    case LAYER_CONVOLUTION:
    case LAYER_DENSE:
        return amplified(a, item->weights.gain);
    case LAYER_AVERAGE_POOL:
        return amplified(a, (float)(item->window.kernel[0] * item->window.kernel[1]));
    case LAYER_MAX_POOL:
    case LAYER_CLAMP:
        return a;
    case LAYER_ADD:
    case LAYER_SUBTRACT:
        return isinf(a) && isinf(b) ? NAN : a + b;
    case LAYER_MULTIPLY:
        return isinf(a + b) ? NAN : a * b;
    case LAYER_DIVIDE:
        return INFINITY;
    case LAYER_SOFTMAX:
        return isinf(a) ? INFINITY : 1;
    case LAYER_SIGMOID:
        return a < 0x1p80F ? 1 : NAN; /* XNNPACK's gives NaN from 2^88 on, with AVX-512 */
    default:
        return amplified(a, 1 + fabsf(item->alpha));
    }
}

float layer_bound(const layer *item, float a, float b) {
    float bound = isnan(a + b) ? NAN : unclamped_bound(item, a, b);
    float clamp = fmaxf(-item->low, item->high);
    return bound > clamp ? clamp : bound;
}

bool layer_stays_within(const layer_plan *plan, const ge_call *call, int32_t first, float limit) {
    bool stays = false;
    for (int measures = 0; !stays && measures <= 1; measures++) {
        stays = true;
        for (int32_t i = first; i < plan->layer_count && plan->layers[i].step == first; i++) {
            const layer *item = &plan->layers[i];
            float bounds[2] = {0, 0};
            for (int32_t k = 0; item->out.type == GE_FLOAT32 && k < item->input_count; k++) {
                const layer_buffer *input = &plan->buffers[item->in[k].buffer];
                bounds[k] = measures && input->writer < first
                                ? layer_measure(plan, call, item->in[k].buffer)
                                : input->bound;
            }
            float bound =
                item->out.type == GE_FLOAT32 ? layer_bound(item, bounds[0], bounds[1]) : 0;
            plan->buffers[item->out.buffer].bound = bound;
            stays = stays && bounds[0] <= limit && bounds[1] <= limit && bound <= limit;
        }
    }
    return stays;
}
