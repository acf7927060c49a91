/* Arithmetic on shapes and strides. */
#include "view.h"

#include <stdlib.h>

int64_t gpu_count(gpu_view view) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < view.rank; axis++) {
        count = ge_multiply_dimensions(count, view.shape[axis]);
    }
    return count;
}

int64_t gpu_offset_of(const gpu_view *view, int64_t index) {
    int64_t offset = view->offset;
    for (int32_t axis = view->rank - 1; axis >= 0 && index > 0; axis--) {
        offset += index % view->shape[axis] * view->strides[axis];
        index /= view->shape[axis];
    }
    return offset;
}

bool gpu_is_broadcast(gpu_view view) {
    bool repeats = false;
    for (int32_t axis = 0; axis < view.rank; axis++) {
        repeats = repeats || (view.shape[axis] > 1 && view.strides[axis] == 0);
    }
    return repeats;
}

gpu_order gpu_row_major(void) {
    gpu_order order;
    for (int32_t i = 0; i < GPU_MAX_RANK; i++) {
        order.axes[i] = i;
    }
    return order;
}

/* Axes of one element go first, where they are in no one's way. */
static int64_t reach_of(const gpu_view *view, int32_t axis) {
    return view->shape[axis] == 1 ? INT64_MAX : llabs(view->strides[axis]);
}

gpu_order gpu_order_of(gpu_view view) {
    gpu_order order = gpu_row_major();
    for (int32_t axis = 1; axis < view.rank; axis++) {
        int32_t place = axis;
        for (; place > 0 && reach_of(&view, order.axes[place - 1]) < reach_of(&view, axis);
             place--) {
            order.axes[place] = order.axes[place - 1];
        }
        order.axes[place] = axis;
    }
    return order;
}

gpu_view gpu_dense(gpu_view view, gpu_order order) {
    int64_t stride = 1;
    view.offset = 0;
    for (int32_t i = view.rank - 1; i >= 0; i--) {
        view.strides[order.axes[i]] = stride;
        stride = ge_multiply_dimensions(stride, view.shape[order.axes[i]]);
    }
    return view;
}

gpu_view gpu_shaped(int32_t rank, const int64_t *shape) {
    gpu_view view = {.rank = rank};
    memcpy(view.shape, shape, (size_t)rank * sizeof *shape);
    return gpu_dense(view, gpu_row_major());
}

gpu_view gpu_permute(gpu_view view, gpu_order order) {
    gpu_view result = view;
    for (int32_t i = 0; i < view.rank; i++) {
        result.shape[i] = view.shape[order.axes[i]];
        result.strides[i] = view.strides[order.axes[i]];
    }
    return result;
}

gpu_view gpu_move_axis(gpu_view view, int32_t from, int32_t to) {
    gpu_view result = gpu_insert_axis(gpu_remove_axis(view, from), to, view.shape[from]);
    result.strides[to] = view.strides[from];
    return result;
}

gpu_view gpu_insert_axis(gpu_view view, int32_t axis, int64_t size) {
    for (int32_t i = view.rank++; i > axis; i--) {
        view.shape[i] = view.shape[i - 1];
        view.strides[i] = view.strides[i - 1];
    }
    view.shape[axis] = size;
    view.strides[axis] = 0;
    return view;
}

gpu_view gpu_remove_axis(gpu_view view, int32_t axis) {
    view.rank--;
    for (int32_t i = axis; i < view.rank; i++) {
        view.shape[i] = view.shape[i + 1];
        view.strides[i] = view.strides[i + 1];
    }
    return view;
}

gpu_view gpu_split_axis(gpu_view view, int32_t axis, int64_t size) {
    view = gpu_insert_axis(view, axis, size);
    view.shape[axis + 1] /= size;
    view.strides[axis] = view.strides[axis + 1] * view.shape[axis + 1];
    return view;
}

gpu_view gpu_slice(gpu_view view, int32_t axis, int64_t start, int64_t count, int64_t step) {
    view.offset += count > 0 ? start * view.strides[axis] : 0;
    view.shape[axis] = count;
    view.strides[axis] *= count > 1 ? step : 1;
    return view;
}

gpu_view gpu_broadcast(gpu_view view, gpu_view like) {
    gpu_view result = {view.buffer, view.offset, .rank = like.rank};
    for (int32_t axis = 0, own = view.rank - like.rank; axis < like.rank; axis++, own++) {
        result.shape[axis] = like.shape[axis];
        result.strides[axis] = own >= 0 && view.shape[own] != 1 ? view.strides[own] : 0;
    }
    return result;
}

gpu_view gpu_coalesce(gpu_view view) {
    gpu_view result = {view.buffer, view.offset, .rank = 0};
    for (int32_t axis = 0; axis < view.rank; axis++) {
        int64_t size = view.shape[axis];
        if (size == 1) {
            continue;
        }
        bool joins =
            result.rank > 0 && result.strides[result.rank - 1] == view.strides[axis] * size;
        result.shape[result.rank - joins] = joins ? result.shape[result.rank - 1] * size : size;
        result.strides[result.rank - joins] = view.strides[axis];
        result.rank += !joins;
    }
    return result;
}

bool gpu_try_reshape(gpu_view *view, gpu_view like) {
    gpu_view runs = gpu_coalesce(*view);
    like.buffer = view->buffer;
    like.offset = view->offset;
    for (int32_t axis = 0, run = 0; axis < like.rank; axis++) {
        like.strides[axis] = 0;
        if (like.shape[axis] == 1) {
            continue;
        }
        if (run == runs.rank || runs.shape[run] % like.shape[axis] != 0) {
            return false;
        }
        runs.shape[run] /= like.shape[axis];
        like.strides[axis] = runs.strides[run] * runs.shape[run];
        run += runs.shape[run] == 1;
    }
    *view = like;
    return true;
}

gpu_view gpu_common_shape(gpu_view a, gpu_view b) {
    gpu_view result = a.rank >= b.rank ? a : b;
    const gpu_view *other = a.rank >= b.rank ? &b : &a;
    for (int32_t i = 0; i < other->rank; i++) {
        int64_t *size = &result.shape[result.rank - other->rank + i];
        *size = *size == 1 ? other->shape[i] : *size;
    }
    return gpu_shaped(result.rank, result.shape);
}
