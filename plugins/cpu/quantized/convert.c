/* Vector kernels between float32 and bytes, for tensors that have one scale. */
#include "quantized.h"

#include <math.h>

#define CONVERSION_NS 0.2

static ge_status create(ge_call *call) {
    ge_type from = call->in[0]->type, to = call->out[0]->type;
    bool fits = (from == GE_FLOAT32 && cpu_is_byte(to)) || (cpu_is_byte(from) && to == GE_FLOAT32);
    return fits && call->in[1]->type == GE_FLOAT32 && ge_tensor_count(call->in[1]) <= 1
               ? GE_OK
               : GE_UNSUPPORTED;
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

static int64_t range_tasks(const ge_call *call) {
    return cpu_element_tasks(call, CONVERSION_NS);
}

static ge_status prepare_dynamic(ge_call *call, ge_setup *setup) {
    cpu_set_element_cost(call, setup, 1.5 * CONVERSION_NS);
    setup->scratch_bytes = (size_t)range_tasks(call) * 2 * sizeof(float);
    return GE_OK;
}

/* The parts are those that are then quantised, so a thread finds its own in its cache. */
static void find_ranges(const ge_call *call, const void *tasks, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    for (int64_t i = first; i < end; i++) {
        ge_range part = ge_split(ge_tensor_count(call->in[0]), 64, *(const int64_t *)tasks, i);
        cpu_kernels_of(call)->qelementwise->min_max((const float *)call->in[0]->data + part.first,
                                                    part.end - part.first,
                                                    (float *)call->scratch + 2 * i);
    }
}

static ge_status run_dynamic(ge_call *call) {
    const cpu_qelementwise_kernels *kernels = cpu_kernels_of(call)->qelementwise;
    uint8_t *zero = call->out[2]->data;
    int64_t tasks = range_tasks(call);
    float range[2];
    cpu_parallel_ranges(call, tasks, 1, tasks, find_ranges, &tasks);
    kernels->min_max(call->scratch, 2 * tasks, range);
    float scale = *(float *)call->out[1]->data = cpu_dynamic_scale(kernels, range, zero);
    cpu_parallel_elements(call, CONVERSION_NS, convert_range,
                          &(conversion){scale, cpu_format_of(GE_UINT8, zero)});
    return GE_OK;
}

const ge_phases cpu_convert_kernel = {.create = create, .prepare = prepare, .run = run};

const ge_phases cpu_dynamic_quantize_kernel = {.prepare = prepare_dynamic, .run = run_dynamic};
