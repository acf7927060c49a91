/* A max pool that tells where each maximum was, and the operator that puts values back there. An
 * index is a float: the position in the window, counted by rows, plus 0.1. */
#include "mediapipe.h"

#include <float.h>

/* The stored options: the start of the C struct TfLitePoolParams. */
typedef struct pool_options {
    int32_t padding, stride_width, stride_height, filter_width, filter_height, activation;
} pool_options;

enum { PADDING_SAME = 1, PADDING_VALID };
enum { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_RELU1, ACTIVATION_RELU6 };
/* Up to here, a float holds each index and its 0.1. */
enum { MAX_FILTER = 1024 };

static ge_status read_options(const ge_call *call, pool_options *pool) {
    mediapipe_options options = mediapipe_open_options(call);
    GE_TRY(options.status);
    if (options.file.size < sizeof *pool) {
        return ge_call_fail(call, "its options must have at least %zu bytes, not %zu", sizeof *pool,
                            options.file.size);
    }
    memcpy(pool, options.file.bytes, sizeof *pool);
    if (pool->padding != PADDING_SAME && pool->padding != PADDING_VALID) {
        return ge_call_fail(call, "its padding must be 1 (SAME) or 2 (VALID), not %" PRId32,
                            pool->padding);
    }
    if (ge_min(pool->stride_height, pool->stride_width) < 1) {
        return ge_call_fail(call, "its strides must be positive");
    }
    if (ge_min(pool->filter_height, pool->filter_width) < 1 ||
        ge_max(pool->filter_height, pool->filter_width) > MAX_FILTER) {
        return ge_call_fail(call, "its window's height and width must be from 1 to %d", MAX_FILTER);
    }
    return GE_OK;
}

static double window_ns(const pool_options *pool, const ge_tensor *image) {
    double channels = (double)image->shape[AXIS_CHANNELS];
    return 10 + (2 + 0.25 * channels) * pool->filter_height * pool->filter_width;
}

/* ---- MaxPoolingWithArgmax2D ---- */

typedef struct pool_plan {
    pool_options options;
    int64_t pad_top, pad_left;
    float low, high;
} pool_plan;

/* The part of one window that lies in the image. */
typedef struct window {
    const float *pixels;
    int64_t rows, columns, row_stride, column_stride;
    int64_t first_index;
} window;

static int64_t pooled_size(const pool_options *pool, int64_t size, int64_t filter, int64_t stride) {
    int64_t starts = pool->padding == PADDING_SAME ? size : ge_max(size - filter + 1, 0);
    return size < 0 ? GE_UNKNOWN : ge_ceil_div(starts, stride);
}

static ge_status infer_pool(ge_call *call) {
    pool_options pool;
    GE_TRY(read_options(call, &pool));
    GE_TRY(mediapipe_check_image(call));
    if (pool.activation < ACTIVATION_NONE || pool.activation > ACTIVATION_RELU6) {
        return ge_call_fail(call, "its activation must be from 0 (none) to 3 (RELU6), not %" PRId32,
                            pool.activation);
    }
    ge_tensor *y = call->out[0];
    ge_copy_shape(y, call->in[0]);
    y->shape[AXIS_HEIGHT] =
        pooled_size(&pool, y->shape[AXIS_HEIGHT], pool.filter_height, pool.stride_height);
    y->shape[AXIS_WIDTH] =
        pooled_size(&pool, y->shape[AXIS_WIDTH], pool.filter_width, pool.stride_width);
    ge_copy_shape(call->out[1], y);
    return GE_OK;
}

static int64_t pad_before(const ge_call *call, int axis, int64_t filter, int64_t stride) {
    int64_t last_start = (call->out[0]->shape[axis] - 1) * stride;
    return ge_max(last_start - call->in[0]->shape[axis] + filter, 0) / 2;
}

static ge_status prepare_pool(ge_call *call, ge_setup *setup) {
    static const float bounds[][2] = {[ACTIVATION_NONE] = {-FLT_MAX, FLT_MAX},
                                      [ACTIVATION_RELU] = {0, FLT_MAX},
                                      [ACTIVATION_RELU1] = {-1, 1},
                                      [ACTIVATION_RELU6] = {0, 6}};
    pool_options pool;
    GE_TRY(read_options(call, &pool));
    pool_plan plan = {pool, pad_before(call, AXIS_HEIGHT, pool.filter_height, pool.stride_height),
                      pad_before(call, AXIS_WIDTH, pool.filter_width, pool.stride_width),
                      bounds[pool.activation][0], bounds[pool.activation][1]};
    setup->cost_ns =
        (double)ge_count_axes(call->out[0], 0, AXIS_CHANNELS) * window_ns(&pool, call->in[0]);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* The first of equal values wins, and a NaN never does. */
MEDIAPIPE_INLINE void find_maxima(const pool_plan *plan, const window *taps, float *restrict maxima,
                                  float *restrict indices, int64_t first, int count) {
    float best[MEDIAPIPE_LANES];
    int32_t where[MEDIAPIPE_LANES];
    for (int i = 0; i < count; i++) {
        best[i] = -FLT_MAX;
        where[i] = 0;
    }
    for (int64_t row = 0; row < taps->rows; row++) {
        const float *x = taps->pixels + row * taps->row_stride + first;
        int32_t index = (int32_t)(taps->first_index + row * plan->options.filter_width);
        for (int64_t column = 0; column < taps->columns; column++, index++) {
            const float *pixel = x + column * taps->column_stride;
            for (int i = 0; i < count; i++) {
                int32_t wins = -(int32_t)(pixel[i] > best[i]);
                where[i] = (index & wins) | (where[i] & ~wins);
                best[i] = pixel[i] > best[i] ? pixel[i] : best[i];
            }
        }
    }
    const float low = plan->low, high = plan->high;
    for (int i = 0; i < count; i++) {
        float raised = best[i] > low ? best[i] : low;
        maxima[first + i] = raised < high ? raised : high;
        indices[first + i] = (float)where[i] + 0.1f;
    }
}

static void pool_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)context, (void)scratch;
    const pool_plan *plan = call->prepared;
    const pool_options *pool = &plan->options;
    const int64_t *in = call->in[0]->shape, *out = call->out[0]->shape;
    int64_t height = in[AXIS_HEIGHT], width = in[AXIS_WIDTH], channels = in[AXIS_CHANNELS];
    window taps = {.row_stride = width * channels, .column_stride = channels};
    for (int64_t pixel = first; pixel < end;) {
        int64_t row = pixel / out[AXIS_WIDTH], batch = row / out[AXIS_HEIGHT];
        int64_t top = row % out[AXIS_HEIGHT] * pool->stride_height - plan->pad_top;
        int64_t y = ge_max(top, 0);
        const float *line =
            (const float *)call->in[0]->data + (batch * height + y) * taps.row_stride;
        taps.rows = ge_min(top + pool->filter_height, height) - y;
        for (int64_t i = pixel % out[AXIS_WIDTH]; i < out[AXIS_WIDTH] && pixel < end;
             i++, pixel++) {
            int64_t left = i * pool->stride_width - plan->pad_left, x = ge_max(left, 0);
            taps.pixels = line + x * channels;
            taps.columns = ge_min(left + pool->filter_width, width) - x;
            taps.first_index = (y - top) * pool->filter_width + x - left;
            float *maxima = (float *)call->out[0]->data + pixel * channels;
            float *indices = (float *)call->out[1]->data + pixel * channels;
            MEDIAPIPE_FOR_CHANNELS(channels, find_maxima, plan, &taps, maxima, indices);
        }
    }
}

static ge_status run_pool(ge_call *call) {
    const pool_plan *plan = call->prepared;
    ge_parallel_items(call, ge_count_axes(call->out[0], 0, AXIS_CHANNELS),
                      window_ns(&plan->options, call->in[0]), false, pool_range, NULL);
    return GE_OK;
}

/* ---- MaxUnpooling2D ---- */

static ge_status infer_unpool(ge_call *call) {
    pool_options pool;
    GE_TRY(read_options(call, &pool));
    GE_TRY(mediapipe_check_image(call));
    /* For any others, MediaPipe's kernels for the CPU and for the GPU differ even in the shape. */
    if (pool.stride_height != pool.filter_height || pool.stride_width != pool.filter_width) {
        return ge_call_fail(call, "its strides must equal its window's height and width");
    }
    const ge_tensor *indices = call->in[1];
    ge_tensor *y = call->out[0];
    ge_copy_shape(y, call->in[0]);
    for (int32_t axis = 0; axis < y->rank; axis++) {
        if (indices->rank != y->rank ||
            !ge_unify_dimension(&y->shape[axis], indices->shape[axis])) {
            return ge_call_fail(call, "indices must have the shape of X, %s, not %s",
                                GE_SHAPE_TEXT(call->in[0]), GE_SHAPE_TEXT(indices));
        }
    }
    y->shape[AXIS_HEIGHT] = ge_multiply_dimensions(y->shape[AXIS_HEIGHT], pool.filter_height);
    y->shape[AXIS_WIDTH] = ge_multiply_dimensions(y->shape[AXIS_WIDTH], pool.filter_width);
    return GE_OK;
}

static ge_status prepare_unpool(ge_call *call, ge_setup *setup) {
    pool_options pool;
    GE_TRY(read_options(call, &pool));
    setup->cost_ns =
        (double)ge_count_axes(call->in[0], 0, AXIS_CHANNELS) * window_ns(&pool, call->in[0]);
    return ge_call_keep(call, &pool, sizeof pool);
}

MEDIAPIPE_INLINE void flag_outside(const float *indices, float area, int32_t *restrict flags,
                                   int64_t first, int count) {
    for (int i = 0; i < count; i++) {
        flags[i] |= !(indices[first + i] >= 0) | (indices[first + i] >= area);
    }
}

static ge_status check_indices(const ge_call *call, int32_t area) {
    int32_t flags[MEDIAPIPE_LANES] = {0};
    GE_FOR_CHUNKS(call, first, end, ge_tensor_count(call->in[1]), GE_POLL_INTERVAL) {
        const float *indices = (const float *)call->in[1]->data + first;
        MEDIAPIPE_FOR_CHANNELS(end - first, flag_outside, indices, (float)area, flags);
    }
    for (int i = 0; i < MEDIAPIPE_LANES; i++) {
        if (flags[i]) {
            return ge_call_fail(call, "an index lies outside the %" PRId32 " places of the window",
                                area);
        }
    }
    return GE_OK;
}

/* Writes one pixel of a window: the values whose index is `place`, and zeros. */
MEDIAPIPE_INLINE void select_place(const float *values, const float *indices, float place,
                                   float *restrict y, int64_t first, int count) {
    const float next = place + 1;
    for (int i = 0; i < count; i++) {
        float value = values[first + i], index = indices[first + i];
        y[first + i] = ((index >= place) & (index < next)) ? value : 0;
    }
}

static void unpool_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)context, (void)scratch;
    const pool_options *pool = call->prepared;
    int64_t width = call->in[0]->shape[AXIS_WIDTH], channels = call->in[0]->shape[AXIS_CHANNELS];
    int64_t rows = pool->filter_height, columns = pool->filter_width;
    for (int64_t pixel = first; pixel < end; pixel++) {
        const float *values = (const float *)call->in[0]->data + pixel * channels;
        const float *indices = (const float *)call->in[1]->data + pixel * channels;
        int64_t corner = (pixel / width * rows * width + pixel % width) * columns;
        for (int64_t row = 0; row < rows; row++) {
            float *y = (float *)call->out[0]->data + (corner + row * width * columns) * channels;
            for (int64_t column = 0; column < columns; column++, y += channels) {
                float place = (float)(row * columns + column);
                MEDIAPIPE_FOR_CHANNELS(channels, select_place, values, indices, place, y);
            }
        }
    }
}

static ge_status run_unpool(ge_call *call) {
    const pool_options *pool = call->prepared;
    GE_TRY(check_indices(call, pool->filter_height * pool->filter_width));
    ge_parallel_items(call, ge_count_axes(call->in[0], 0, AXIS_CHANNELS),
                      window_ns(pool, call->in[0]), false, unpool_range, NULL);
    return GE_OK;
}

const ge_op mediapipe_pooling[] = {
    {.name = "tflite.MaxPoolingWithArgmax2D",
     .inputs = "X:float32",
     .outputs = "Y:float32 indices:float32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "A max pool of a channels-last image, with each maximum's place in its window.",
     .infer = infer_pool,
     .kernel = {.prepare = prepare_pool, .run = run_pool}},
    {.name = "tflite.MaxUnpooling2D",
     .inputs = "X:float32 indices:float32",
     .outputs = "Y:float32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary =
         "Puts each value at its place in a window of zeros, to undo MaxPoolingWithArgmax2D.",
     .infer = infer_unpool,
     .kernel = {.prepare = prepare_unpool, .run = run_unpool}},
    {0},
};
