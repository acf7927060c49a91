/* Runs an 8-bit convolution or matrix product whose output is one pixel, as in a streaming model.
 * Such a layer is over in some tens of nanoseconds, so all that a run needs lies close together. */
#include "conv.h"

/* How fast a single row gets through its weights. */
#define WEIGHT_BYTES_PER_NS 60

typedef struct operands {
    cpu_qpack pack;
    cpu_qgemv gemv;
} operands;

typedef struct row_plan {
    operands fixed; /* without their addresses */
    void (*pack)(const cpu_qpack *pack);
    void (*multiply)(const cpu_qgemv *gemv, const cpu_qpanel *panels, int64_t count);
    const cpu_qpanel *panels;
    int64_t panel_count, tasks;
    /* Unless the words of the steps lie in order as packed, they are gathered to `words_at`. */
    int64_t gathered, words_at;
    bool zero_point_varies, gives_floats;
    cpu_activation activation;
} row_plan;

static void read_zero_point(const ge_call *call, operands *job) {
    const cpu_qweights *weights = call->state;
    cpu_byte_format format = input_format(call);
    job->gemv.input_zero = format.zero;
    if (weights->qgemm->packs_quads_signed && weights->layout == CPU_QUADS) {
        job->gemv.input_zero -= 128;
    } else if (weights->qgemm->packs_quads_signed && weights->layout == CPU_ZIPPED) {
        /* Packed as quads, its bytes must still come out unsigned. */
        format.flip ^= 0x80;
        format.zero ^= 0x80;
    }
    job->pack.format = format;
}

static void multiply_panels(const ge_call *call, const void *gemv, int64_t first, int64_t end,
                            void *scratch) {
    (void)scratch;
    const row_plan *plan = call->prepared;
    plan->multiply(gemv, plan->panels + first, end - first);
}

static ge_status run(ge_call *call) {
    const row_plan *plan = call->prepared;
    uint8_t *packed = call->scratch;
    operands job = plan->fixed;
    if (plan->zero_point_varies) {
        read_zero_point(call, &job);
    }
    cpu_qfloats floats;
    if (plan->gives_floats) {
        floats = floats_of(call, plan->activation);
        job.gemv.floats = &floats;
    }
    job.pack.source = call->in[CPU_IN_X]->data;
    job.pack.target = packed;
    job.gemv.input = packed + plan->words_at;
    job.gemv.output = call->out[0]->data;
    plan->pack(&job.pack);
    for (int64_t i = 0; i < plan->gathered; i++) {
        memcpy(packed + plan->words_at + 4 * i, packed + job.gemv.step_offsets[i], 4);
    }
    cpu_parallel_ranges(call, plan->panel_count, 1, plan->tasks, multiply_panels, &job.gemv);
    return GE_OK;
}

static bool lies_in_order(const cpu_qconv_plan *whole) {
    bool in_order = true;
    for (int64_t i = 0; i < whole->weights->step_count; i++) {
        in_order &= whole->step_offsets[i] == 4 * i;
    }
    return in_order;
}

ge_status cpu_qconv_prepare_row(ge_call *call, ge_setup *setup, const cpu_qconv_plan *whole) {
    const cpu_qweights *weights = whole->weights;
    const ge_tensor *zero = call->in[CPU_IN_X_ZERO];
    bool is_constant = ge_value_is_constant(ge_node_input(call->node, CPU_IN_X_ZERO));
    bool is_zipped = weights->layout == CPU_ZIPPED, has_gap = is_zipped && weights->run_taps > 1;
    cpu_qgemv gemv = {.layout = weights->layout,
                      .is_narrow = weights->is_narrow,
                      .is_modest = weights->burst,
                      .step_offsets = whole->step_offsets,
                      .gap = has_gap ? whole->window.dilation[1] * whole->pixel_size : 0,
                      .format = whole->format};
    setup->run = run;
    setup->variant = "integer row";
    setup->cost_ns = 30 + (double)weights->bytes / WEIGHT_BYTES_PER_NS;
    row_plan plan = {.fixed = {whole->pack, gemv},
                     .pack = weights->qgemm->pack_input[is_zipped ? CPU_QUADS : weights->layout],
                     .multiply = weights->qgemm->multiply_row,
                     .panels = weights->panels,
                     .panel_count = weights->panel_count,
                     .tasks = cpu_short_task_count(call, setup->cost_ns),
                     .gives_floats = whole->gives_floats,
                     .activation = whole->activation,
                     .zero_point_varies = zero && !(is_constant && zero->data)};
    select_lines(whole, (ge_range){0, 1}, &plan.fixed.pack);
    if (!plan.zero_point_varies) {
        read_zero_point(call, &plan.fixed);
    }
    if (!is_zipped && !lies_in_order(whole)) {
        plan.gathered = weights->step_count;
        plan.words_at = whole->input_bytes;
    }
    /* An odd number of taps ends in a pair that reads one gap further. */
    setup->scratch_bytes = whole->input_bytes + 4 * plan.gathered + gemv.gap;
    setup->task_scratch_bytes = 0;
    return ge_call_keep(call, &plan, sizeof plan);
}
