/* Rounds the float input of a layer with int8 weights to 8 bits, as LiteRT does in each run. */
#include "litert.h"

#include <math.h>

/* A real value is `scale * (byte - zero)`. */
typedef struct quantization {
    float scale, inverse, zero;
} quantization;

static quantization fit_range(float lowest, float highest, bool is_asymmetric) {
    if (lowest == highest) {
        return (quantization){1, 1, 0};
    }
    if (!is_asymmetric) {
        float range = fmaxf(-lowest, highest);
        return (quantization){range / INT8_MAX, INT8_MAX / range, 0};
    }
    /* Either end gives the zero point. They differ only by rounding, which decides the tie that a
     * range such as -1 to 1 makes. */
    double scale = (double)(highest - lowest) / UINT8_MAX;
    double below = -lowest / scale;
    double above = highest / scale;
    double zero = below + 128 < above + 127 ? INT8_MIN + below : INT8_MAX - above;
    return (quantization){(float)scale, 1 / (float)scale, (float)round(zero)};
}

/* The byte less the zero point. Ties go away from zero, and the bounds lose a NaN. */
static inline int32_t count_steps(float x, quantization to) {
    float steps = x * to.inverse;
    steps = steps > INT8_MIN - to.zero ? steps : INT8_MIN - to.zero;
    steps = steps < INT8_MAX - to.zero ? steps : INT8_MAX - to.zero;
    return (int32_t)(steps + copysignf(0x1.fffffep-2F, steps));
}

/* The last term brings a NaN back. */
static inline float fake_quantize(float x, quantization to) {
    return (float)count_steps(x, to) * to.scale + x * 0;
}

static quantization choose_quantization(const float *x, int64_t count, bool is_asymmetric) {
    float lowest[LITERT_LANES] = {0};
    float highest[LITERT_LANES] = {0};
    int64_t done = 0;
    for (; done + LITERT_LANES <= count; done += LITERT_LANES) {
        for (int i = 0; i < LITERT_LANES; i++) {
            lowest[i] = (x + done)[i] < lowest[i] ? (x + done)[i] : lowest[i];
            highest[i] = (x + done)[i] > highest[i] ? (x + done)[i] : highest[i];
        }
    }
    float low = 0;
    float high = 0;
    for (int i = 0; i < LITERT_LANES; i++) {
        float rest = done + i < count ? x[done + i] : 0;
        low = fminf(low, rest < lowest[i] ? rest : lowest[i]);
        high = fmaxf(high, rest > highest[i] ? rest : highest[i]);
    }
    return fit_range(low, high, is_asymmetric);
}

static void fake_quantize_all(float *restrict y, const float *restrict x, int64_t count,
                              quantization to) {
    int64_t done = 0;
    for (; done + LITERT_LANES <= count; done += LITERT_LANES) {
        for (int i = 0; i < LITERT_LANES; i++) {
            (y + done)[i] = fake_quantize((x + done)[i], to);
        }
    }
    for (; done < count; done++) {
        y[done] = fake_quantize(x[done], to);
    }
}

static void round_groups(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    int64_t size = *(const int64_t *)context;
    bool is_asymmetric = ge_node_int(call->node, "asymmetric");
    for (int64_t i = first; i < end; i++) {
        const float *x = (const float *)call->in[0]->data + i * size;
        fake_quantize_all((float *)call->out[0]->data + i * size, x, size,
                          choose_quantization(x, size, is_asymmetric));
    }
}

static ge_status run_round(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int32_t axes = (int32_t)ge_clamp(ge_node_int(call->node, "axes"), 0, x->rank);
    int64_t size = ge_count_axes(x, x->rank - axes, x->rank);
    return litert_parallel(call, ge_tensor_count(x) / size, size, round_groups, &size);
}

/* Gives NaN if an element is not finite, and else 0. */
static float quantize_all(int8_t *restrict y, const float *restrict x, int64_t count,
                          quantization to) {
    float faults[LITERT_LANES] = {0};
    int64_t done = 0;
    for (; done + LITERT_LANES <= count; done += LITERT_LANES) {
        for (int i = 0; i < LITERT_LANES; i++) {
            (y + done)[i] = (int8_t)(count_steps((x + done)[i], to) + (int32_t)to.zero);
            faults[i] += (x + done)[i] * 0;
        }
    }
    for (; done < count; done++) {
        y[done] = (int8_t)(count_steps(x[done], to) + (int32_t)to.zero);
        faults[0] += x[done] * 0;
    }
    for (int i = 1; i < LITERT_LANES; i++) {
        faults[0] += faults[i];
    }
    return faults[0];
}

static void quantize_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    int64_t size = *(const int64_t *)context;
    for (int64_t i = first; i < end; i++) {
        const float *x = (const float *)call->in[0]->data + i * size;
        quantization to = choose_quantization(x, size, ge_node_int(call->node, "asymmetric"));
        to = isfinite(to.zero) ? to : (quantization){NAN, 0, 0};
        float fault = quantize_all((int8_t *)call->out[0]->data + i * size, x, size, to);
        ((float *)call->out[1]->data)[i] = to.scale + fault;
        ((float *)call->out[2]->data)[i] = to.zero;
    }
}

static ge_status infer_rows(ge_call *call) {
    const ge_tensor *x = call->in[0];
    if (x->rank == 0) {
        return ge_call_fail(call, "x must not be a scalar");
    }
    for (int i = 0; i < 3; i++) {
        ge_copy_shape(call->out[i], x);
        call->out[i]->shape[x->rank - 1] = i == 0 ? x->shape[x->rank - 1] : 1;
    }
    return GE_OK;
}

static ge_status run_rows(ge_call *call) {
    int64_t size = call->in[0]->shape[call->in[0]->rank - 1];
    return litert_parallel(call, ge_tensor_count(call->out[1]), size, quantize_rows, &size);
}

const ge_op litert_hybrid[] = {
    {.name = "litert.RoundToBytes",
     .inputs = "x:float32",
     .outputs = "y:float32",
     .attributes = "axes:int=1 asymmetric:int=0",
     .summary = "Quantises to int8 and back, with a scale that fits the last `axes` axes.",
     .kernel = {.run = run_round}},
    {.name = "litert.QuantizeRows",
     .inputs = "x:float32",
     .outputs = "y:int8 scales:float32 zero_points:float32",
     .attributes = "asymmetric:int=0",
     .summary = "Quantises to int8, with a scale that fits each row. A NaN makes that scale NaN.",
     .infer = infer_rows,
     .kernel = {.run = run_rows}},
    {0},
};
