/* Vector kernels between float32 and bytes, for tensors that have one scale. */
#include "quantized.h"

#include <math.h>

#define CONVERSION_NS 0.2

static ge_status create(ge_call *call) {
    ge_type from = call->in[0]->type, to = call->out[0]->type;
    bool fits = (from == GE_FLOAT32 && cpu_is_byte(to)) || (cpu_is_byte(from) && to == GE_FLOAT32);
    return fits && call->in[1]->type == GE_FLOAT32 ? GE_OK : GE_UNSUPPORTED;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    cpu_set_element_cost(call, setup, CONVERSION_NS);
    return ge_tensor_count(call->in[1]) == 1 ? GE_OK : GE_UNSUPPORTED;
}

typedef struct conversion {
    float scale;
    cpu_byte_format format;
} conversion;

static void convert_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const conversion *how = context;
    const void *x = call->in[0]->data;
    void *y = call->out[0]->data;
    if (call->in[0]->type == GE_FLOAT32) {
        cpu_kernels_of(call)->qelementwise->quantize((const float *)x + first, end - first,
                                                     how->scale, how->format, (uint8_t *)y + first);
    } else {
        cpu_kernels_of(call)->qelementwise->dequantize((const uint8_t *)x + first, end - first,
                                                       how->scale, how->format, (float *)y + first);
    }
}

static ge_status run(ge_call *call) {
    const ge_tensor *bytes = call->in[0]->type == GE_FLOAT32 ? call->out[0] : call->in[0];
    conversion how = {*(const float *)call->in[1]->data,
                      cpu_format_of(bytes->type, cpu_optional_data(call->in[2]))};
    cpu_parallel_elements(call, CONVERSION_NS, convert_range, &how);
    return GE_OK;
}

static ge_status prepare_dynamic(ge_call *call, ge_setup *setup) {
    cpu_set_element_cost(call, setup, 2 * CONVERSION_NS);
    return GE_OK;
}

static ge_status run_dynamic(ge_call *call) {
    const cpu_qelementwise_kernels *kernels = cpu_kernels_of(call)->qelementwise;
    uint8_t *zero = call->out[2]->data;
    float range[2] = {0, 0};
    int64_t count = ge_tensor_count(call->in[0]);
    for (int64_t i = 0; i < count && !ge_call_cancelled(call); i += CPU_CHUNK_ELEMENTS) {
        float part[2];
        kernels->min_max((const float *)call->in[0]->data + i,
                         ge_min(count - i, CPU_CHUNK_ELEMENTS), part);
        range[0] = fminf(range[0], part[0]);
        range[1] = fmaxf(range[1], part[1]);
    }
    float scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / UINT8_MAX;
    *(float *)call->out[1]->data = scale;
    kernels->quantize(&(float){-range[0]}, 1, scale, cpu_format_of(GE_UINT8, NULL), zero);
    cpu_parallel_elements(call, CONVERSION_NS, convert_range,
                          &(conversion){scale, cpu_format_of(GE_UINT8, zero)});
    return GE_OK;
}

const ge_phases cpu_convert_kernel = {.create = create, .prepare = prepare, .run = run};

const ge_phases cpu_dynamic_quantize_kernel = {.prepare = prepare_dynamic, .run = run_dynamic};
