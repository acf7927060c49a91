/* Kernels that convert to and from float32: Cast, and QuantizeLinear and DequantizeLinear with a
 * scale for each channel or with 16 bits. */
#include "quantized/quantized.h"
#include "typed.h"

#include <gengine/kit/axis.h>

enum { BLOCK = 1024, MIN_RUN = 8 };
#define ELEMENT_NS 0.2

/* The input is seen along the axis of the scales. */
typedef struct plan {
    cpu_conversion convert;
    ge_axis_view along;
    int64_t tasks;
} plan;

static const void *element_at(const ge_tensor *tensor, int64_t index) {
    return (const char *)tensor->data + index * (int64_t)ge_type_size(tensor->type);
}

static cpu_conversion find(const ge_call *call, ge_type from, ge_type to) {
    const cpu_convert_kernels *kernels = cpu_kernels_of(call)->convert;
    return kernels ? kernels->find(from, to) : NULL;
}

static ge_status create_cast(ge_call *call) {
    return find(call, call->in[0]->type, call->out[0]->type) ? GE_OK : GE_UNSUPPORTED;
}

static ge_status keep_plan(ge_call *call, ge_setup *setup, ge_axis_view along) {
    setup->cost_ns = 10 + ELEMENT_NS * (double)ge_tensor_count(call->in[0]);
    plan p = {find(call, call->in[0]->type, call->out[0]->type), along,
              cpu_short_task_count(call, setup->cost_ns)};
    return ge_call_keep(call, &p, sizeof p);
}

static ge_status prepare_cast(ge_call *call, ge_setup *setup) {
    return keep_plan(call, setup, (ge_axis_view){0});
}

static void cast_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    ((const plan *)context)
        ->convert(end - first, element_at(call->in[0], first),
                  (void *)element_at(call->out[0], first));
}

static ge_status run_cast(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, ge_tensor_count(call->in[0]), 64, p->tasks, cast_range, p);
    return GE_OK;
}

const ge_phases cpu_cast_kernel = {.create = create_cast, .prepare = prepare_cast, .run = run_cast};

/* ---- With scales and zero points ---- */

static ge_type integer_type(const ge_call *call) {
    return call->in[0]->type == GE_FLOAT32 ? call->out[0]->type : call->in[0]->type;
}

static ge_status create_scaled(ge_call *call) {
    ge_type type = integer_type(call);
    bool is_exact = !ge_type_is_float(type) && ge_type_size(type) <= 2; /* in float32 */
    return is_exact && call->in[1]->type == GE_FLOAT32 && !ge_node_int(call->node, "block_size")
               ? create_cast(call)
               : GE_UNSUPPORTED;
}

/* Of the elements that share a scale, or that have neighbouring ones. */
static int64_t run_length(ge_axis_view along) {
    return along.inner > 1 ? along.inner : along.length;
}

static ge_status prepare_scaled(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    ge_axis_view along = ge_tensor_count(call->in[1]) == 1
                             ? (ge_axis_view){1, 1, ge_tensor_count(x)}
                             : ge_view_around_axis(x, ge_node_axis(call, x->rank));
    return run_length(along) < MIN_RUN ? GE_UNSUPPORTED : keep_plan(call, setup, along);
}

static void convert_run(const ge_call *call, const plan *p, int64_t first, int64_t count) {
    const cpu_kernels *kernels = cpu_kernels_of(call);
    const ge_type type = integer_type(call);
    int64_t channel = first / p->along.inner % p->along.length;
    const void *x = element_at(call->in[0], first);
    void *y = (void *)element_at(call->out[0], first);
    float values[BLOCK], points[BLOCK];
    cpu_operand scale = {element_at(call->in[1], channel), p->along.inner > 1};
    if (scale.is_scalar && cpu_is_byte(type)) {
        cpu_byte_format format =
            cpu_format_of(type, call->in[2] ? element_at(call->in[2], channel) : NULL);
        if (call->out[0]->type == GE_FLOAT32) {
            kernels->qelementwise->dequantize(x, count, *scale.data, format, y);
        } else {
            kernels->qelementwise->quantize(x, count, *scale.data, format, y);
        }
        return;
    }
    cpu_operand zero = {points, scale.is_scalar || !call->in[2]};
    points[0] = 0;
    if (call->in[2]) {
        find(call, type, GE_FLOAT32)(zero.is_scalar ? 1 : count, element_at(call->in[2], channel),
                                     points);
    }
    if (call->out[0]->type == GE_FLOAT32) {
        p->convert(count, x, values);
        if (!zero.is_scalar) {
            kernels->elementwise->apply[CPU_SUBTRACT](count, cpu_array(values), zero, values);
        }
        kernels->elementwise->standardize(count, values,
                                          (float[]){zero.is_scalar ? points[0] : 0, 0}, 1, scale,
                                          cpu_scalar(&(float){-0.0F}), y);
        return;
    }
    float span = (float)(1 << 8 * ge_type_size(type)),
          lowest = ge_type_is_signed(type) ? -span / 2 : 0;
    kernels->convert->quantize(count, x, scale, zero, (float[]){lowest, lowest + span - 1}, values);
    p->convert(count, values, y);
}

static void convert_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const plan *p = context;
    int64_t period = run_length(p->along);
    for (int64_t count; first < end; first += count) {
        count = ge_min(ge_min(BLOCK, end - first), period - first % period);
        convert_run(call, p, first, count);
    }
}

static ge_status run_scaled(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, ge_tensor_count(call->in[0]), 64, p->tasks, convert_range, p);
    return GE_OK;
}

const ge_phases cpu_scaled_cast_kernel = {
    .create = create_scaled, .prepare = prepare_scaled, .run = run_scaled};
