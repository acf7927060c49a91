/* cpu.IntegerMaxPool and cpu.IntegerAveragePool, on channels-last bytes. Without a kernel_shape
 * they pool the whole image. */
#include "quantized.h"

#include <gengine/kit/window.h>

/* The sum of more taps would not fit an int32_t. */
#define MAX_TAPS (1 << 23)

typedef struct pooling {
    ge_window window;
    cpu_qpool common; /* with the scale of a mean */
    bool averages, counts_padding;
    int64_t lines, tasks;
} pooling;

static ge_status resolve_window(const ge_call *call, ge_window *window) {
    const ge_tensor *x = call->in[0];
    if (ge_node_attribute(call->node, "kernel_shape")) {
        const char *fault = ge_window_resolve(window, call->node, x->rank - 2, x->shape + 1, NULL);
        return fault ? ge_call_fail(call, "%s", fault) : GE_OK;
    }
    *window = (ge_window){0};
    for (int32_t axis = 0; axis < x->rank - 2; axis++) {
        ge_window_append_axis(window, 1);
        window->input[axis] = window->kernel[axis] = x->shape[axis + 1];
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ge_window window;
    y->type = cpu_format_type(cpu_node_format(call->node, "y"));
    if (x->rank < 0) {
        return GE_OK;
    }
    GE_TRY(resolve_window(call, &window));
    ge_copy_shape(y, x);
    memcpy(y->shape + 1, window.output, window.rank * sizeof *y->shape);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    pooling plan = {.common = {.channels = x->shape[x->rank - 1],
                               .x = cpu_node_format(call->node, "x"),
                               .y = cpu_node_format(call->node, "y"),
                               .scale = (float)ge_node_float(call->node, "scale")},
                    .averages = ge_node_is(call->node, "cpu.IntegerAveragePool"),
                    .counts_padding = ge_node_int(call->node, "count_include_pad")};
    ge_window *window = &plan.window;
    GE_TRY(resolve_window(call, window));
    if (window->rank == 1) {
        ge_window_append_axis(window, 1);
    }
    double taps = (double)ge_min(window->kernel[0], window->input[0]) *
                  (double)ge_min(window->kernel[1], window->input[1]);
    if (plan.averages && taps > MAX_TAPS) {
        return ge_call_fail(call, "an 8-bit mean may have at most %d terms", MAX_TAPS);
    }
    plan.common.column_stride = window->dilation[1] * plan.common.channels;
    plan.common.row_stride = window->dilation[0] * window->input[1] * plan.common.channels;
    setup->flops = taps * (double)ge_tensor_count(call->out[0]);
    setup->cost_ns = 30 + setup->flops * (plan.averages ? 0.05 : 0.025);
    plan.lines = x->shape[0] * window->output[0];
    plan.tasks = cpu_task_count(call->threads, setup->cost_ns);
    return ge_call_keep(call, &plan, sizeof plan);
}

static void pool_line(const ge_call *call, const pooling *plan, int64_t line) {
    const ge_window *window = &plan->window;
    cpu_qpool job = plan->common;
    ge_window_span down = ge_window_clip(window, 0, line % window->output[0]);
    int64_t row = line / window->output[0] * window->input[0] + down.first;
    int64_t unpolled = 0; /* bytes since the last poll for cancellation */
    job.rows = down.count;
    job.output = (uint8_t *)call->out[0]->data + line * window->output[1] * job.channels;
    for (int64_t x = 0; x < window->output[1]; x++, job.output += job.channels) {
        ge_window_span across = ge_window_clip(window, 1, x);
        int64_t taps = down.count * across.count;
        int64_t divisor = plan->counts_padding ? down.padded_count * across.padded_count : taps;
        unpolled += (taps + 1) * ge_max(job.channels, 16);
        if (unpolled > CPU_CHUNK_ELEMENTS) {
            if (ge_call_cancelled(call)) {
                return;
            }
            unpolled = 0;
        }
        job.columns = across.count;
        job.input = (const uint8_t *)call->in[0]->data +
                    (taps ? (row * window->input[1] + across.first) * job.channels : 0);
        if (plan->averages) {
            job.scale = plan->common.scale / (float)ge_max(divisor, 1);
            cpu_kernels_of(call)->qelementwise->average(&job);
        } else {
            cpu_kernels_of(call)->qelementwise->maximum(&job);
        }
    }
}

static void pool_lines(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    for (int64_t line = first; line < end && !ge_call_cancelled(call); line++) {
        pool_line(call, context, line);
    }
}

static ge_status run(ge_call *call) {
    const pooling *plan = call->prepared;
    ge_parallel_ranges(call, plan->lines, 1, plan->tasks, pool_lines, plan);
    return GE_OK;
}

const ge_op cpu_qpool_op = {
    .flags = GE_OP_INFERS_UNRANKED,
    .inputs = "x:int8|uint8",
    .outputs = "y:int8|uint8",
    .attributes = CPU_INTEGER_WINDOW "ceil_mode:int=0 count_include_pad:int=0 "
                                     "storage_order:int=0 x:int y:int scale:float",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
