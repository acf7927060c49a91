/* Creates and runs the XNNPACK operator for each kind of layer. None gets a thread pool. */
#include "slice.h"

_Static_assert(LAYER_EXTRA_BYTES >= XNN_EXTRA_BYTES, "XNNPACK reads beyond its operands");

/* Sequences of arguments that XNNPACK's functions have in common. */
#define PADDING(w) (w)->before[0], (w)->after[1], (w)->after[0], (w)->before[1]
#define WINDOW(w) PADDING(w), (w)->kernel[0], (w)->kernel[1], (w)->stride[0], (w)->stride[1]
#define DILATED(w) WINDOW(w), (w)->dilation[0], (w)->dilation[1]
#define DENSE(channels) (channels), (channels), (channels) /* and the two pixel strides */
#define SCALE(operand) (operand).zero, (operand).scale
#define REAL_RANGE(item) (item)->low, (item)->high
#define RANGE(item)                                                                                \
    layer_quantize(&(item)->out, (item)->low), layer_quantize(&(item)->out, (item)->high)

/* Calls the function for the layer's 8-bit type. */
#define BY_SIGN(item, function, if_signed, if_unsigned, ...)                                       \
    ((item)->out.type == GE_INT8 ? function##if_signed(__VA_ARGS__)                                \
                                 : function##if_unsigned(__VA_ARGS__))
#define BY_TYPE(item, function, if_signed, if_unsigned, ...)                                       \
    ((item)->out.type == GE_FLOAT32                                                                \
         ? function##f32(__VA_ARGS__)                                                              \
         : BY_SIGN(item, function, if_signed, if_unsigned, __VA_ARGS__))

static enum xnn_status create_convolution(slice *piece) {
    const layer *item = &piece->part;
    const layer_weights *weights = &item->weights;
    int64_t channels = item->in[0].shape[3];
#define GEOMETRY                                                                                   \
    DILATED(&item->window), item->groups, channels / item->groups,                                 \
        item->out.shape[3] / item->groups, channels, piece->pixel_channels
    if (item->out.type == GE_FLOAT32) {
        return xnn_create_convolution2d_nhwc_f32(GEOMETRY, weights->values, weights->bias,
                                                 REAL_RANGE(item), 0, &piece->handle);
    }
    if (item->out.type == GE_INT8) {
        return xnn_create_convolution2d_nhwc_qc8(GEOMETRY, SCALE(item->in[0]), weights->scales,
                                                 weights->values, weights->bias, SCALE(item->out),
                                                 RANGE(item), 0, &piece->handle);
    }
    return xnn_create_convolution2d_nhwc_qu8(GEOMETRY, SCALE(item->in[0]), weights->zero,
                                             weights->scales[0], weights->values, weights->bias,
                                             SCALE(item->out), RANGE(item), 0, &piece->handle);
#undef GEOMETRY
}

static enum xnn_status create_pool(const layer *item, xnn_operator_t *result) {
    const ge_window *window = &item->window;
    size_t channels = item->out.shape[3];
    bool is_real = item->out.type == GE_FLOAT32;
    if (item->kind == LAYER_MAX_POOL) {
        return is_real ? xnn_create_max_pooling2d_nhwc_f32(DILATED(window), DENSE(channels),
                                                           REAL_RANGE(item), 0, result)
                       : BY_SIGN(item, xnn_create_max_pooling2d_nhwc_, s8, u8, DILATED(window),
                                 DENSE(channels), RANGE(item), 0, result);
    }
    if (!is_global_pool(item)) {
        return xnn_create_average_pooling2d_nhwc_f32(WINDOW(window), DENSE(channels),
                                                     REAL_RANGE(item), 0, result);
    }
    return is_real
               ? xnn_create_global_average_pooling_nwc_f32(DENSE(channels), REAL_RANGE(item), 0,
                                                           result)
               : BY_SIGN(item, xnn_create_global_average_pooling_nwc_, qs8, qu8, DENSE(channels),
                         SCALE(item->in[0]), SCALE(item->out), RANGE(item), 0, result);
}

#define CREATE_BINARY(name)                                                                        \
    (item->out.type == GE_FLOAT32                                                                  \
         ? xnn_create_##name##_nd_f32(REAL_RANGE(item), 0, result)                                 \
         : BY_SIGN(item, xnn_create_##name##_nd_, qs8, qu8, SCALE(item->in[0]),                    \
                   SCALE(item->in[1]), SCALE(item->out), RANGE(item), 0, result))

static size_t softmax_length(const layer *item) {
    return item->out.shape[item->out.rank - 1];
}

static enum xnn_status create(slice *piece) {
    const layer *item = &piece->part;
    xnn_operator_t *result = &piece->handle;
    switch (item->kind) {
    case LAYER_CONVOLUTION:
    case LAYER_DENSE:
        return create_convolution(piece);
    case LAYER_MAX_POOL:
    case LAYER_AVERAGE_POOL:
        return create_pool(item, result);
    case LAYER_ADD:
        return CREATE_BINARY(add);
    case LAYER_SUBTRACT:
        return CREATE_BINARY(subtract);
    case LAYER_MULTIPLY:
        return CREATE_BINARY(multiply);
    case LAYER_DIVIDE:
        return xnn_create_divide_nd_f32(REAL_RANGE(item), 0, result);
    case LAYER_CLAMP:
        return item->out.type == GE_FLOAT32
                   ? xnn_create_clamp_nc_f32(DENSE(1), REAL_RANGE(item), 0, result)
                   : BY_SIGN(item, xnn_create_clamp_nc_, s8, u8, DENSE(1), RANGE(item), 0, result);
    case LAYER_SIGMOID:
        return xnn_create_sigmoid_nc_f32(DENSE(1), 0, result);
    case LAYER_HARD_SWISH:
        return xnn_create_hardswish_nc_f32(DENSE(1), 0, result);
    case LAYER_LEAKY_RELU:
        return xnn_create_leaky_relu_nc_f32(DENSE(1), item->alpha, 0, result);
    case LAYER_ELU:
        return xnn_create_elu_nc_f32(DENSE(1), item->alpha, 0, result);
    default:
        return xnn_create_softmax_nc_f32(DENSE(softmax_length(item)), 0, result);
    }
}

static enum xnn_status bind_window(const slice *piece, const void *x, void *y) {
    const layer *item = &piece->part;
    const int64_t *shape = item->in[0].shape;
#define IMAGE piece->handle, shape[0], shape[1], shape[2], x, y, NULL
    if (item->kind <= LAYER_DENSE) {
        return BY_TYPE(item, xnn_setup_convolution2d_nhwc_, qc8, qu8, IMAGE);
    }
    if (item->kind == LAYER_MAX_POOL) {
        return BY_TYPE(item, xnn_setup_max_pooling2d_nhwc_, s8, u8, IMAGE);
    }
    return is_global_pool(item) ? BY_TYPE(item, xnn_setup_global_average_pooling_nwc_, qs8, qu8,
                                          piece->handle, shape[0], shape[1] * shape[2], x, y, NULL)
                                : xnn_setup_average_pooling2d_nhwc_f32(IMAGE);
#undef IMAGE
}

static enum xnn_status bind_binary(const slice *piece, const void *a, const void *b, void *y) {
    const layer *item = &piece->part;
    size_t shapes[2][LAYER_MAX_RANK] = {{0}};
    size_t rank = item->out.rank;
    for (size_t i = 0; i < rank; i++) {
        shapes[0][i] = item->in[0].shape[i];
        shapes[1][i] = item->in[1].shape[i];
    }
#define BOTH piece->handle, rank, shapes[0], rank, shapes[1], a, b, y, NULL
    switch (item->kind) {
    case LAYER_ADD:
        return BY_TYPE(item, xnn_setup_add_nd_, qs8, qu8, BOTH);
    case LAYER_SUBTRACT:
        return BY_TYPE(item, xnn_setup_subtract_nd_, qs8, qu8, BOTH);
    case LAYER_MULTIPLY:
        return BY_TYPE(item, xnn_setup_multiply_nd_, qs8, qu8, BOTH);
    default:
        return xnn_setup_divide_nd_f32(BOTH);
    }
#undef BOTH
}

static enum xnn_status bind(const slice *piece, const void *a, const void *b, void *y) {
    const layer *item = &piece->part;
    xnn_operator_t handle = piece->handle;
    size_t count = layer_count(&item->out);
    switch (item->kind) {
    case LAYER_CLAMP:
        return BY_TYPE(item, xnn_setup_clamp_nc_, s8, u8, handle, count, a, y, NULL);
    case LAYER_SIGMOID:
        return xnn_setup_sigmoid_nc_f32(handle, count, a, y, NULL);
    case LAYER_HARD_SWISH:
        return xnn_setup_hardswish_nc_f32(handle, count, a, y, NULL);
    case LAYER_LEAKY_RELU:
        return xnn_setup_leaky_relu_nc_f32(handle, count, a, y, NULL);
    case LAYER_ELU:
        return xnn_setup_elu_nc_f32(handle, count, a, y, NULL);
    case LAYER_SOFTMAX:
        return xnn_setup_softmax_nc_f32(handle, count / softmax_length(item), a, y, NULL);
    default:
        return item->input_count == 2 ? bind_binary(piece, a, b, y) : bind_window(piece, a, y);
    }
}

bool slice_start_library(void) {
    return xnn_initialize(NULL) == xnn_status_success;
}

void slice_create(slice *piece) {
    piece->status = create(piece);
}

void slice_run(slice *piece, void *const data[3]) {
    if (piece->status != xnn_status_success ||
        memcmp(data, piece->addresses, sizeof piece->addresses) != 0) {
        memcpy(piece->addresses, data, sizeof piece->addresses);
        piece->status = bind(piece, data[0], data[1], data[2]);
    }
    if (piece->status == xnn_status_success) {
        piece->status = xnn_run_operator(piece->handle, NULL);
    }
}

void slice_destroy(slice *piece) {
    if (piece->handle) {
        xnn_delete_operator(piece->handle);
    }
}
