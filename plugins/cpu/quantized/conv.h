/* An 8-bit convolution, in blocks of a few lines (image rows) of output. A task packs the input of
 * a block, and multiplies that by some or all panels of the weights. */
#ifndef CPU_QUANTIZED_CONV_H
#define CPU_QUANTIZED_CONV_H

#include "graph/activation.h"
#include "weights.h"

#include <gengine/kit/window.h>

/* A block's input and output fit the first-level cache, unless the weights are larger still. */
#define SMALL_BLOCK_BYTES (24 << 10)

typedef struct cpu_qconv_plan {
    const cpu_qweights *weights;
    ge_window window;                            /* with Winograd, its outputs are tiles */
    int64_t height, width;                       /* of the output */
    int64_t images, lines, blocks, parts, tasks; /* `lines` in a block, `parts` of the panels */
    cpu_qpack pack;                              /* what is the same for all blocks */
    cpu_byte_format format;
    bool gives_floats;
    cpu_activation activation;
    int64_t element_size, pixel_size, line_size; /* as packed */
    int64_t input_bytes;
    int32_t *row_offsets, *step_offsets;
    int32_t *tile_offsets; /* of the rows of a plane of transformed input */
    /* A long block polls for cancellation before each panel, and after this many of its rows. */
    bool has_long_blocks;
    int64_t chunk_rows;
    bool is_row; /* conv_row.c runs it, and reads a depthwise input as plain bytes */
} cpu_qconv_plan;

static inline cpu_byte_format input_format(const ge_call *call) {
    return cpu_format_of(call->in[CPU_IN_X]->type, cpu_optional_data(call->in[CPU_IN_X_ZERO]));
}

/* For a run whose output is float32. */
static inline cpu_qfloats floats_of(const ge_call *call, cpu_activation activation) {
    return (cpu_qfloats){.output = call->out[0]->data,
                         .offsets = cpu_optional_data(call->in[CPU_IN_BIAS]),
                         .scales = call->in[CPU_IN_SCALES]->data,
                         .has_one_scale = ge_tensor_count(call->in[CPU_IN_SCALES]) == 1,
                         .epilogue = {.bias = cpu_optional_data(call->in[CPU_IN_SHIFTS]),
                                      .residual = cpu_optional_data(call->in[CPU_IN_RESIDUAL]),
                                      .activation = activation}};
}

static inline int64_t input_lines(const cpu_qconv_plan *plan, int64_t lines) {
    return (lines - 1) * plan->window.stride[0] + ge_window_extent(&plan->window, 0);
}

/* Sets which lines of the input, and of padding, some lines of the output read. Returns the first
 * of the input. */
static inline int64_t select_lines(const cpu_qconv_plan *plan, ge_range lines, cpu_qpack *job) {
    int64_t first = lines.first * plan->window.stride[0] - plan->window.before[0];
    int64_t count = input_lines(plan, lines.end - lines.first), height = plan->window.input[0];
    job->above = ge_clamp(-first, 0, count);
    job->lines = ge_max(ge_min(height, first + count) - ge_max(first, 0), 0);
    job->below = count - job->above - job->lines;
    return job->lines ? first + job->above : 0;
}

/* The bytes of a row of transformed input. */
static inline int64_t tile_row_bytes(const cpu_qconv_plan *plan) {
    return ge_round_up(plan->pixel_size, 4 * plan->weights->qgemm->lanes);
}

/* The scratch of one task. */
int64_t cpu_qconv_scratch_bytes(const cpu_qconv_plan *plan);
ge_status cpu_qconv_run(ge_call *call);
/* Turns the plan of a single row into call->prepared. */
ge_status cpu_qconv_prepare_row(ge_call *call, ge_setup *setup, const cpu_qconv_plan *whole);

/* `window` has two axes. Sets call->prepared. */
ge_status cpu_qconv_prepare(ge_call *call, ge_setup *setup, const cpu_qweights *weights,
                            int64_t images, const ge_window *window);

#endif
