/* An 8-bit convolution, band by band: each task stages the input of a few lines of output, and
 * multiplies that by some or all panels of the weights. */
#ifndef CPU_QUANTIZED_CONV_H
#define CPU_QUANTIZED_CONV_H

#include "weights.h"

#include <gengine/kit/window.h>

/* A band's input and output fit the first-level cache, unless the weights are larger still. */
#define SMALL_BAND_BYTES (24 << 10)

typedef struct banding {
    const cpu_integer_weights *weights;
    ge_window window;                           /* with Winograd, its outputs are tiles */
    int64_t height, width;                      /* of the output */
    int64_t images, lines, bands, parts, tasks; /* `lines` of output in a band */
    cpu_staging staging;                        /* what is the same for all bands */
    cpu_byte_format format;
    int64_t element_size, pixel_size, line_size; /* as staged */
    int64_t staged_bytes;
    int32_t *row_offsets, *step_offsets;
    int32_t *tile_offsets; /* of the rows of a plane of transformed input */
    /* A long band looks at cancellation before each panel, and after this many of its rows. */
    bool has_long_bands;
    int64_t stretch_rows;
} banding;

static inline int64_t staged_lines(const banding *plan, int64_t lines) {
    return (lines - 1) * plan->window.stride[0] + ge_window_extent(&plan->window, 0);
}

/* The bytes of a row of transformed input. */
static inline int64_t tile_row_bytes(const banding *plan) {
    return ge_round_up(plan->pixel_size, 4 * plan->weights->kernels->lanes);
}

/* For each thread. */
int64_t cpu_band_scratch_bytes(const banding *plan);
ge_status cpu_run_integer_bands(ge_call *call);

/* `window` has two axes. Sets call->prepared. */
ge_status cpu_prepare_integer_bands(ge_call *call, ge_setup *setup,
                                    const cpu_integer_weights *weights, int64_t images,
                                    const ge_window *window);

#endif
