/* The operators that sample a channels-last image bilinearly: through a transform, or at given
 * points. */
#include "mediapipe.h"

typedef struct sampler {
    /* What a transform adds to an output pixel's position, and takes from the result: 0.5 if the
     * matrix counts from the images' corners, and 0 if from the centres of their first pixels. */
    float centre;
    float zeros[]; /* a pixel outside the image */
} sampler;

MEDIAPIPE_INLINE void blend(const float *const taps[4], const float weights[4], float *restrict y,
                            int64_t first, int count) {
    const float *a = taps[0] + first, *b = taps[1] + first;
    const float *c = taps[2] + first, *d = taps[3] + first;
    for (int i = 0; i < count; i++) {
        y[first + i] =
            a[i] * weights[0] + b[i] * weights[1] + c[i] * weights[2] + d[i] * weights[3];
    }
}

/* Writes one pixel of the output, from the point (x, y) of image `batch`. It is 0 unless the point
 * lies within `margin` pixels of the outermost centres. */
static void sample(const ge_call *call, int64_t pixel, int64_t batch, float x, float y,
                   float margin) {
    const sampler *self = call->prepared;
    const int64_t *shape = call->in[0]->shape;
    int64_t height = shape[AXIS_HEIGHT], width = shape[AXIS_WIDTH], channels = shape[AXIS_CHANNELS];
    float *out = (float *)call->out[0]->data + pixel * channels;
    if (!(x >= -margin && x <= (float)(width - 1) + margin && y >= -margin &&
          y <= (float)(height - 1) + margin)) {
        memset(out, 0, (size_t)channels * sizeof *out);
        return;
    }
    float left = floorf(x), top = floorf(y), across = x - left, down = y - top;
    const float weights[] = {(1 - across) * (1 - down), across * (1 - down), (1 - across) * down,
                             across * down};
    const float *image = call->in[0]->data, *taps[4];
    for (int i = 0; i < 4; i++) {
        int64_t column = (int64_t)left + i % 2, row = (int64_t)top + i / 2;
        bool is_inside = column >= 0 && column < width && row >= 0 && row < height;
        taps[i] =
            is_inside ? image + ((batch * height + row) * width + column) * channels : self->zeros;
    }
    MEDIAPIPE_FOR_CHANNELS(channels, blend, taps, weights, out);
}

static double pixel_ns(const ge_call *call) {
    return 15 + 0.3 * (double)call->out[0]->shape[AXIS_CHANNELS];
}

static ge_status prepare(ge_call *call, ge_setup *setup, float centre) {
    const ge_tensor *y = call->out[0];
    size_t channels = ge_tensor_count(y) > 0 ? (size_t)y->shape[AXIS_CHANNELS] : 0;
    sampler *self = ge_call_allocate(call, sizeof *self + channels * sizeof(float));
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->centre = centre;
    call->prepared = self;
    setup->flops = 7 * (double)ge_tensor_count(y);
    setup->cost_ns = (double)ge_count_axes(y, 0, AXIS_CHANNELS) * pixel_ns(call);
    return GE_OK;
}

static ge_status run_pixels(const ge_call *call, ge_range_task task) {
    ge_parallel_items(call, ge_count_axes(call->out[0], 0, AXIS_CHANNELS), pixel_ns(call), false,
                      task, NULL);
    return GE_OK;
}

/* ---- TransformTensorBilinear ---- */

static bool is_first_version(mediapipe_options *options) {
    return mediapipe_has_option(options, "output_size");
}

static ge_status infer_transform(ge_call *call) {
    GE_TRY(mediapipe_check_image(call));
    GE_TRY(mediapipe_check_matrices(call));
    ge_tensor *y = call->out[0];
    ge_copy_shape(y, call->in[0]);
    mediapipe_options options = mediapipe_open_options(call);
    if (is_first_version(&options)) {
        ge_flexbuffer_value mode = ge_flexbuffer_option(&options.file, "mode");
        mediapipe_require(&options,
                          mode.type == GE_FLEXBUFFER_NULL || ge_flexbuffer_is(mode, "bilinear"),
                          "mode", "be bilinear");
        mediapipe_size_option(&options, "output_size", 1, &y->shape[AXIS_HEIGHT]);
    } else {
        y->shape[AXIS_HEIGHT] = mediapipe_int_option(&options, "output_height", 1);
        y->shape[AXIS_WIDTH] = mediapipe_int_option(&options, "output_width", 1);
    }
    return options.status;
}

static ge_status prepare_transform(ge_call *call, ge_setup *setup) {
    mediapipe_options options = mediapipe_open_options(call);
    return prepare(call, setup, is_first_version(&options) ? 0 : 0.5f);
}

static float apply_row(const float *row, float x, float y, float centre) {
    return row[0] * x + row[1] * y + (row[3] + (row[0] + row[1] - 1) * centre);
}

static void transform_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    (void)context, (void)scratch;
    const sampler *self = call->prepared;
    int64_t height = call->out[0]->shape[AXIS_HEIGHT], width = call->out[0]->shape[AXIS_WIDTH];
    for (int64_t pixel = first; pixel < end;) {
        int64_t row = pixel / width, batch = row / height;
        const float *matrix = (const float *)call->in[1]->data + batch * MATRIX_SIZE;
        float y = (float)(row % height);
        for (int64_t x = pixel % width; x < width && pixel < end; x++, pixel++) {
            sample(call, pixel, batch, apply_row(matrix, (float)x, y, self->centre),
                   apply_row(matrix + MATRIX_ROW, (float)x, y, self->centre), 0);
        }
    }
}

static ge_status run_transform(ge_call *call) {
    return run_pixels(call, transform_range);
}

/* ---- Resampler ---- */

static ge_status infer_resampler(ge_call *call) {
    GE_TRY(mediapipe_check_image(call));
    const ge_tensor *x = call->in[0], *warp = call->in[1];
    ge_tensor *y = call->out[0];
    ge_copy_shape(y, warp);
    if (warp->rank != 4 || !ge_unify_dimension(&y->shape[AXIS_BATCH], x->shape[AXIS_BATCH]) ||
        !ge_unify_dimension(&y->shape[AXIS_CHANNELS], 2)) {
        return ge_call_fail(call, "warp must be [batch, height, width, 2] for X of %s, not %s",
                            GE_SHAPE_TEXT(x), GE_SHAPE_TEXT(warp));
    }
    y->shape[AXIS_CHANNELS] = x->shape[AXIS_CHANNELS];
    return GE_OK;
}

static ge_status prepare_resampler(ge_call *call, ge_setup *setup) {
    return prepare(call, setup, 0);
}

static void resample_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)context, (void)scratch;
    const float *points = call->in[1]->data;
    int64_t area = ge_count_axes(call->out[0], AXIS_HEIGHT, AXIS_CHANNELS);
    for (int64_t pixel = first; pixel < end; pixel++) {
        sample(call, pixel, pixel / area, points[2 * pixel], points[2 * pixel + 1], 1);
    }
}

static ge_status run_resampler(ge_call *call) {
    return run_pixels(call, resample_range);
}

#define TRANSFORM(NAME, SUMMARY)                                                                   \
    {                                                                                              \
        .name = (NAME), .inputs = "X:float32 matrix:float32", .outputs = "Y:float32",              \
        .attributes = MEDIAPIPE_ATTRIBUTES, .summary = (SUMMARY), .infer = infer_transform,        \
        .kernel = {                                                                                \
            .prepare = prepare_transform,                                                          \
            .run = run_transform                                                                   \
        }                                                                                          \
    }

const ge_op mediapipe_sampling[] = {
    TRANSFORM(
        "tflite.TransformTensorBilinear",
        "Crops a channels-last image through a 4x4 matrix from the crop's pixels to its own."),
    TRANSFORM("tflite.TransformTensor", "The name of TransformTensorBilinear's first version."),
    {.name = "tflite.Resampler",
     .inputs = "X:float32 warp:float32",
     .outputs = "Y:float32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "Samples a channels-last image at each (x, y) of `warp`, with zeros around it.",
     .infer = infer_resampler,
     .kernel = {.prepare = prepare_resampler, .run = run_resampler}},
    {0},
};
