/* A slice is a part of a layer, as one XNNPACK operator. Slices run on the engine's threads. */
#ifndef GE_DELEGATES_XNNPACK_SLICE_H
#define GE_DELEGATES_XNNPACK_SLICE_H

#include "layers/layers.h"

#include <xnnpack.h>

typedef struct slice {
    layer part;             /* the layer, cut down to this slice; it borrows the weights */
    int64_t pixel_channels; /* of the whole result; a slice may have only some of them */
    size_t offsets[3];      /* in bytes, into both inputs and the result */
    xnn_operator_t handle;
    const void *addresses[3]; /* those that the operator is set up for */
    enum xnn_status status;   /* of its creation, or its last run */
} slice;

/* The number of slices that a layer is worth, at most `threads`. */
int32_t slice_count(const layer *item, int32_t threads);
slice slice_cut(const layer *item, int32_t index, int32_t count);

/* operators.c has every call of XNNPACK, since configure compiles it to test the version. */
bool slice_start_library(void);
/* Both set `status`. */
void slice_create(slice *piece);
void slice_run(slice *piece, void *const data[3]);
void slice_destroy(slice *piece);

/* Whether an average pool's window is the whole image. */
static inline bool is_global_pool(const layer *item) {
    const ge_window *window = &item->window;
    return window->kernel[0] == window->input[0] && window->kernel[1] == window->input[1] &&
           window->before[0] + window->before[1] + window->after[0] + window->after[1] == 0;
}

#endif
