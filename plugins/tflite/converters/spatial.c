/* Lowers the operators on channels-last images: convolutions, pools, resizing and the like. The
 * enums give each operator's options in the order of schema.fbs. */
#include "converters.h"

enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT };
enum { PADDING_SAME };

static bool is_same_padded(const tflite_op *op) {
    return tflite_byte_option(op, PADDING) == PADDING_SAME;
}

static ge_attribute padding(const tflite_op *op) {
    return GE_TEXT("auto_pad", is_same_padded(op) ? "SAME_UPPER" : "VALID");
}

/* Two options, width first, in ONNX's order. */
#define HEIGHT_WIDTH(op, field, absent)                                                            \
    ((int64_t[]){ge_flatbuffer_scalar((op)->options, (field) + 1, 4, absent),                      \
                 ge_flatbuffer_scalar((op)->options, field, 4, absent)})

/* The size of the last axis, as the file states it. */
static int64_t last_size(const tflite_tensor *tensor) {
    return ge_dimension(&tensor->hint, tensor->hint.rank - 1);
}

static ge_value *conv_input(tflite_op *op, int32_t index, bool is_asymmetric) {
    if (!tflite_is_hybrid(op, index, 1)) {
        return tflite_channels_first(op, index, 4);
    }
    ge_value *x = tflite_fake_quantize(op->graph, tflite_raw(op, index), 3, is_asymmetric);
    tflite_use_channels_first(op, 4);
    return ge_emit_transpose(op->graph, x, 4, (int64_t[]){0, 3, 1, 2});
}

/* `groups` follows from the file's shapes. Where those are in doubt, litert.Conv waits for the
 * inferred ones. */
typedef struct conv_params {
    const int64_t *order, *strides, *dilations;
    int64_t groups;
    bool defers_groups;
} conv_params;

static void emit_conv(tflite_op *op, ge_value *x, conv_params conv) {
    int32_t rank = op->image_rank;
    ge_value *weights = tflite_permuted(op, 1, rank, conv.order);
    tflite_finish(op, conv.defers_groups ? "litert.Conv" : "Conv",
                  GE_INPUTS(x, weights, tflite_bias(op, 2, 0)),
                  GE_ATTRIBUTES(padding(op), GE_INTS("strides", rank - 2, conv.strides),
                                GE_INTS("dilations", rank - 2, conv.dilations),
                                GE_INT("group", conv.groups)));
}

static bool has_several_scales(const tflite_tensor *tensor) {
    for (int32_t i = 1; i < tensor->scales.count; i++) {
        if (tflite_scale_at(tensor, i) != tflite_scale_at(tensor, 0)) {
            return true;
        }
    }
    return false;
}

static void lower_conv(tflite_op *op) {
    enum { ACTIVATION = 3, DILATION_WIDTH };
    int64_t channels = last_size(op->in[0]);
    int64_t group_size = last_size(op->in[1]);
    int64_t groups = group_size > 0 && channels > group_size ? channels / group_size : 1;
    ge_value *x = conv_input(op, 0, has_several_scales(op->in[1]) || groups > 1);
    op->activation = tflite_byte_option(op, ACTIVATION);
    emit_conv(op, x,
              (conv_params){(int64_t[]){0, 3, 1, 2}, HEIGHT_WIDTH(op, STRIDE_WIDTH, 0),
                            HEIGHT_WIDTH(op, DILATION_WIDTH, 1), groups,
                            channels != group_size || channels <= 1});
}

/* The stated multiplier is redundant and sometimes wrong, so shapes come first. */
static void lower_depthwise_conv(tflite_op *op) {
    enum { MULTIPLIER = 3, ACTIVATION, DILATION_WIDTH };
    int64_t channels = last_size(op->in[0]);
    int64_t multiplier = tflite_int_option(op, MULTIPLIER);
    int64_t implied = last_size(op->in[1]) / ge_max(multiplier, 1);
    ge_value *x = conv_input(op, 0, true);
    op->activation = tflite_byte_option(op, ACTIVATION);
    emit_conv(op, x,
              (conv_params){(int64_t[]){3, 0, 1, 2}, HEIGHT_WIDTH(op, STRIDE_WIDTH, 0),
                            HEIGHT_WIDTH(op, DILATION_WIDTH, 1),
                            channels > 0 ? channels : ge_max(implied, 1),
                            channels != implied || channels <= 1});
}

/* Three options from `field` on, for depth, width and height, in ONNX's order. */
#define DEPTH_HEIGHT_WIDTH(op, field, absent)                                                      \
    ((int64_t[]){ge_flatbuffer_scalar((op)->options, field, 4, absent),                            \
                 ge_flatbuffer_scalar((op)->options, (field) + 2, 4, absent),                      \
                 ge_flatbuffer_scalar((op)->options, (field) + 1, 4, absent)})

enum { STRIDE_DEPTH = 1, ACTIVATION_3D = 4, DILATION_DEPTH };

static void lower_conv_3d(tflite_op *op) {
    op->activation = tflite_byte_option(op, ACTIVATION_3D);
    emit_conv(op, tflite_channels_first(op, 0, 5),
              (conv_params){(int64_t[]){4, 3, 0, 1, 2}, DEPTH_HEIGHT_WIDTH(op, STRIDE_DEPTH, 0),
                            DEPTH_HEIGHT_WIDTH(op, DILATION_DEPTH, 1), 1, false});
}

static void lower_transpose_conv_3d(tflite_op *op) {
    ge_value *x = tflite_channels_first(op, 2, 5);
    ge_value *weights = tflite_permuted(op, 1, 5, (int64_t[]){4, 3, 0, 1, 2});
    ge_value *size =
        GE_EMIT(op->graph, "Gather", tflite_ints(op, 0), GE_EMIT_INTS(op->graph, 1, 2, 3));
    op->activation = tflite_byte_option(op, ACTIVATION_3D);
    tflite_finish(
        op, "litert.ConvTranspose", GE_INPUTS(x, weights, tflite_bias(op, 3, 2), size),
        GE_ATTRIBUTES(padding(op), GE_INTS("strides", 3, DEPTH_HEIGHT_WIDTH(op, STRIDE_DEPTH, 0)),
                      GE_INTS("dilations", 3, DEPTH_HEIGHT_WIDTH(op, DILATION_DEPTH, 1))));
}

static void lower_transpose_conv(tflite_op *op) {
    enum { ACTIVATION = 3 };
    ge_value *x = conv_input(op, 2, true);
    ge_value *weights = tflite_permuted(op, 1, 4, (int64_t[]){3, 0, 1, 2});
    ge_value *size =
        GE_EMIT(op->graph, "Gather", tflite_ints(op, 0), GE_EMIT_INTS(op->graph, 1, 2));
    op->activation = tflite_byte_option(op, ACTIVATION);
    tflite_finish(
        op, "litert.ConvTranspose", GE_INPUTS(x, weights, tflite_bias(op, 3, 2), size),
        GE_ATTRIBUTES(padding(op), GE_INTS("strides", 2, HEIGHT_WIDTH(op, STRIDE_WIDTH, 0))));
}

/* MediaPipe's segmenters end in this custom operator. Its options are a C struct of three ints. */
static void lower_biased_transpose_conv(tflite_op *op) {
    enum { SAME = 1, VALID };
    int32_t options[3] = {0};
    if (op->custom_options.count >= (int64_t)sizeof options) {
        memcpy(options, op->custom_options.items, sizeof options);
    }
    if (options[PADDING] != SAME && options[PADDING] != VALID) {
        tflite_note_missing(op, "options of another form");
        return;
    }
    int64_t strides[] = {options[STRIDE_HEIGHT], options[STRIDE_WIDTH]};
    ge_value *x = tflite_channels_first(op, 0, 4);
    ge_value *weights = tflite_permuted(op, 1, 4, (int64_t[]){3, 0, 1, 2});
    tflite_finish(
        op, "ConvTranspose", GE_INPUTS(x, weights, tflite_input(op, 2)),
        GE_ATTRIBUTES(GE_INTS("strides", 2, strides),
                      GE_TEXT("auto_pad", options[PADDING] == SAME ? "SAME_UPPER" : "VALID")));
}

/* The converter of L2_POOL_2D names no ONNX op: that pool is the root of the mean square. */
static void pool(tflite_op *op, const int64_t *strides, const int64_t *kernel) {
    ge_graph *graph = op->graph;
    const ge_attribute window[] = {padding(op), GE_INTS("strides", 2, strides),
                                   GE_INTS("kernel_shape", 2, kernel)};
    ge_value *x = tflite_channels_first(op, 0, 4);
    ge_type type = tflite_input_type(op, 0);
    if (!op->converter->onnx) {
        x = GE_EMIT(graph, "Mul", x, x);
        FINISH(op, "Sqrt",
               ge_emit(graph, "AveragePool", GE_INPUTS(x), window, GE_COUNT_OF(window)));
    } else if (type == GE_INT8 || type == GE_UINT8 || type == GE_INT16) { /* without a scale */
        x = ge_emit_cast(graph, x, GE_FLOAT32);
        x = ge_emit(graph, op->converter->onnx, GE_INPUTS(x), window, GE_COUNT_OF(window));
        tflite_finish(op, "Cast", GE_INPUTS(tflite_round(graph, x)),
                      GE_ATTRIBUTES(GE_INT("to", type)));
    } else {
        tflite_finish(op, op->converter->onnx, GE_INPUTS(x), window, GE_COUNT_OF(window));
    }
}

/* ONNX lets a window overhang a short input by under a stride. LiteRT's result is then empty. */
static void lower_pool(tflite_op *op) {
    enum { FILTER_WIDTH = 3, ACTIVATION = 5 };
    ge_graph *graph = op->graph;
    const int64_t *strides = HEIGHT_WIDTH(op, STRIDE_WIDTH, 0);
    const int64_t *kernel = HEIGHT_WIDTH(op, FILTER_WIDTH, 0);
    ge_value *x = tflite_raw(op, 0);
    op->activation = tflite_byte_option(op, ACTIVATION);
    pool(op, strides, kernel);
    if (!is_same_padded(op) && (strides[0] > 1 || strides[1] > 1)) {
        ge_value *axes = GE_EMIT_INTS(graph, 1, 2);
        ge_value *none = GE_EMIT_INTS(graph, 0, 0);
        ge_value *size = GE_EMIT(graph, "Gather", GE_EMIT(graph, "Shape", x), axes);
        ge_value *is_short = GE_EMIT(graph, "Less", size, ge_emit_ints(graph, 2, kernel));
        ge_value *ends = GE_EMIT(graph, "Where", is_short, none, GE_EMIT_INTS(graph, INT64_MAX));
        tflite_write(op, 0, 1, "Slice", GE_INPUTS(op->out[0]->value, none, ends, axes),
                     GE_NO_ATTRIBUTES);
    }
}

/* Resizes the raw input. `field` is align_corners, and the next one half_pixel_centers. */
static void resize_raw(tflite_op *op, const char *name, int field) {
    tflite_write(
        op, 0, 1, name, GE_INPUTS(tflite_raw(op, 0), tflite_ints(op, 1)),
        GE_ATTRIBUTES(GE_INT("align_corners", tflite_byte_option(op, field) != 0),
                      GE_INT("half_pixel_centers", tflite_byte_option(op, field + 1) != 0)));
}

static void lower_resize_bilinear(tflite_op *op) {
    enum { ALIGNS_CORNERS = 2, HAS_HALF_PIXELS };
    bool aligns_corners = tflite_byte_option(op, ALIGNS_CORNERS);
    bool has_half_pixels = tflite_byte_option(op, HAS_HALF_PIXELS);
    ge_type type = op->in[0]->known.type;
    if (aligns_corners && has_half_pixels) {
        tflite_note_missing(op, "both align_corners and half_pixel_centers");
    } else if (type == GE_INT8 || type == GE_INT16) {
        resize_raw(op, "litert.ResizeBilinear", ALIGNS_CORNERS);
    } else {
        const char *coordinates = litert_coordinates(aligns_corners, has_half_pixels);
        tflite_finish(op, "Resize",
                      GE_INPUTS(tflite_channels_first(op, 0, 4), NULL, NULL, tflite_ints(op, 1)),
                      GE_ATTRIBUTES(GE_TEXT("mode", "linear"),
                                    GE_INTS("axes", 2, ((int64_t[]){2, 3})),
                                    GE_TEXT("coordinate_transformation_mode", coordinates)));
    }
}

static void lower_resize_nearest(tflite_op *op) {
    resize_raw(op, "litert.ResizeNearest", 0);
}

static void lower_depth_and_space(tflite_op *op) {
    enum { BLOCK_SIZE };
    tflite_finish(op, op->converter->onnx, GE_INPUTS(tflite_channels_first(op, 0, 4)),
                  GE_ATTRIBUTES(GE_INT("blocksize", tflite_int_option(op, BLOCK_SIZE))));
}

/* ONNX divides alpha by the window's size. */
static void lower_lrn(tflite_op *op) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    int64_t size = 2 * (int64_t)tflite_int_option(op, RADIUS) + 1;
    tflite_finish(op, "LRN", GE_INPUTS(tflite_channels_first(op, 0, 4)),
                  GE_ATTRIBUTES(GE_INT("size", size),
                                GE_FLOAT("bias", tflite_float_option(op, BIAS)),
                                GE_FLOAT("alpha", tflite_float_option(op, ALPHA) * (float)size),
                                GE_FLOAT("beta", tflite_float_option(op, BETA))));
}

const tflite_converter tflite_spatial[] = {
    {"AVERAGE_POOL_2D", 1, TFLITE_QDQ | TFLITE_SAME_SCALE, lower_pool, "AveragePool"},
    {"CONV_2D", 2, TFLITE_QDQ, lower_conv, NULL},
    {"CONV_3D", 2, TFLITE_QDQ, lower_conv_3d, NULL},
    {"CONV_3D_TRANSPOSE", 3, TFLITE_QDQ, lower_transpose_conv_3d, NULL},
    {"Convolution2DTransposeBias", 3, TFLITE_QDQ | TFLITE_CUSTOM, lower_biased_transpose_conv,
     NULL},
    {"DEPTHWISE_CONV_2D", 2, TFLITE_QDQ, lower_depthwise_conv, NULL},
    {"DEPTH_TO_SPACE", 1, 0, lower_depth_and_space, "DepthToSpace"},
    {"L2_POOL_2D", 1, TFLITE_QDQ, lower_pool, NULL},
    {"LOCAL_RESPONSE_NORMALIZATION", 1, TFLITE_QDQ, lower_lrn, NULL},
    {"MAX_POOL_2D", 1, TFLITE_QDQ | TFLITE_SAME_SCALE, lower_pool, "MaxPool"},
    {"RESIZE_BILINEAR", 2, TFLITE_QDQ | TFLITE_SAME_SCALE, lower_resize_bilinear, NULL},
    {"RESIZE_NEAREST_NEIGHBOR", 2, 0, lower_resize_nearest, NULL},
    {"SPACE_TO_DEPTH", 1, 0, lower_depth_and_space, "SpaceToDepth"},
    {"TRANSPOSE_CONV", 3, TFLITE_QDQ, lower_transpose_conv, NULL},
    {0},
};
