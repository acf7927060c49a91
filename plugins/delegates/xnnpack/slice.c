/* Cuts a layer into slices that can run in parallel. */
#include "slice.h"

#define MIN_WORK 1e6    /* operations, below which a slice is not worth a thread */
#define FILTER_BLOCK 32 /* a multiple of the width of XNNPACK's tiles */

static bool has_window(const layer *item) {
    return item->kind <= LAYER_AVERAGE_POOL;
}

/* The axis of the result to cut along, or -1. Slices of an image each need all the weights, and
 * slices of the filters all of the image, so the larger of the two is cut. */
static int32_t cut_axis(const layer *item) {
    const layer_operand *y = &item->out;
    if (item->kind <= LAYER_DENSE && item->groups == 1 && y->shape[3] >= 2 * FILTER_BLOCK &&
        layer_weight_count(item) * y->shape[3] > layer_count(&item->in[0])) {
        return 3;
    }
    int32_t axis = 0;
    while (axis < y->rank && y->shape[axis] == 1) {
        axis++;
    }
    if (!has_window(item)) {
        return axis < y->rank - (item->kind == LAYER_SOFTMAX) ? axis : -1;
    }
    int64_t extent = ge_window_extent(&item->window, 0);
    bool reads_in_each_row = item->window.before[0] < extent && item->window.after[0] < extent;
    return axis == 0 || (axis == 1 && reads_in_each_row) ? axis : -1;
}

static int64_t block_along(const layer *item, int32_t axis) {
    return has_window(item) && axis == 3 ? FILTER_BLOCK : 1;
}

int32_t slice_count(const layer *item, int32_t threads) {
    int32_t axis = cut_axis(item);
    if (axis < 0) {
        return 1;
    }
    double worth = (layer_flops(item) + 8 * (double)layer_count(&item->out)) / MIN_WORK;
    int64_t blocks = item->out.shape[axis] / block_along(item, axis);
    int64_t count = worth < 1 ? 1 : worth < threads ? (int64_t)worth : threads;
    return (int32_t)ge_min(count, blocks);
}

static void cut_filters(slice *piece, int64_t first) {
    layer_weights *weights = &piece->part.weights;
    size_t filter_bytes = layer_weight_count(&piece->part) * ge_type_size(piece->part.out.type);
    weights->values = (char *)weights->values + first * filter_bytes;
    weights->bias = (int32_t *)weights->bias + first;
    weights->scales += first;
}

static void cut_rows(slice *piece, int64_t first, int64_t count) {
    ge_window *window = &piece->part.window;
    layer_operand *x = &piece->part.in[0];
    int64_t top = first * window->stride[0] - window->before[0];
    int64_t bottom = top + (count - 1) * window->stride[0] + ge_window_extent(window, 0);
    window->before[0] = ge_max(-top, 0);
    window->after[0] = ge_max(bottom - x->shape[1], 0);
    window->input[0] = x->shape[1] = bottom - top - window->before[0] - window->after[0];
    piece->offsets[0] = (top + window->before[0]) * x->strides[1] * ge_type_size(x->type);
}

slice slice_cut(const layer *item, int32_t index, int32_t count) {
    slice piece = {.part = *item, .pixel_channels = has_window(item) ? item->out.shape[3] : 0};
    int32_t axis = cut_axis(item);
    if (count == 1 || axis < 0) {
        return piece;
    }
    int64_t block = block_along(item, axis);
    int64_t blocks = item->out.shape[axis] / block;
    int64_t first = blocks * index / count * block;
    int64_t end = index == count - 1 ? item->out.shape[axis] : blocks * (index + 1) / count * block;
    size_t size = ge_type_size(item->out.type);
    piece.part.out.shape[axis] = end - first;
    piece.offsets[2] = first * item->out.strides[axis] * size;
    if (has_window(item) && axis == 3) {
        cut_filters(&piece, first);
    } else if (has_window(item) && axis == 1) {
        cut_rows(&piece, first, end - first);
    } else {
        for (int32_t i = 0; i < item->input_count; i++) {
            if (item->in[i].shape[axis] > 1) {
                piece.part.in[i].shape[axis] = end - first;
                piece.offsets[i] = first * item->in[i].strides[axis] * size;
            }
        }
    }
    return piece;
}
