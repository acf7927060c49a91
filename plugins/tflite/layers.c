/* Lowers convolutions, pools, resizing and matrix products. The enums give each operator's
 * options in the order of schema.fbs. */
#include "import.h"

enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT };
enum { PADDING_SAME };

static bool is_same_padded(const tflite_op *op) {
    return flat_byte(op->options, PADDING) == PADDING_SAME;
}

static ge_attribute padding(const tflite_op *op) {
    return STRING("auto_pad", is_same_padded(op) ? "SAME_UPPER" : "VALID");
}

/* Two options, width first, in ONNX's order. */
#define HEIGHT_WIDTH(op, field, absent)                                                            \
    ((int64_t[]){flat_number((op)->options, (field) + 1, 4, absent),                               \
                 flat_number((op)->options, field, 4, absent)})

static int64_t last_size(const tflite_tensor *tensor) {
    const ge_tensor *declared = &tensor->declared;
    return declared->rank > 0 ? declared->shape[declared->rank - 1] : GE_UNKNOWN;
}

/* An integer bias joins the integer sums, so their scale holds for it, whatever it states. */
static ge_value *bias_of(tflite_op *op, int32_t index, int32_t input) {
    ge_graph *graph = op->graph;
    const tflite_tensor *bias = tflite_operand(op, index);
    ge_value *input_scale = tflite_scale(graph, op->in[input]);
    if (!bias || !input_scale || bias->declared.type == GE_FLOAT32) {
        return tflite_input(op, index);
    }
    ge_value *scale = APPLY(graph, "Mul", input_scale, tflite_scale(graph, op->in[1]));
    if (bias->declared.type == GE_INT64) {
        return APPLY(graph, "Mul", tflite_cast(graph, tflite_stored(op, index), GE_FLOAT32), scale);
    }
    return emit(graph, "DequantizeLinear", OPERANDS(tflite_stored(op, index), scale),
                ATTRIBUTES(INT("axis", 0)));
}

static ge_value *hybrid_image(tflite_op *op, int32_t index, bool is_asymmetric) {
    ge_value *x = tflite_round_input(op->graph, tflite_stored(op, index), 3, is_asymmetric);
    op->image_rank = 4;
    return tflite_transpose(op->graph, x, 4, (int64_t[]){0, 3, 1, 2});
}

static void convolve(tflite_op *op, int32_t rank, const int64_t *weight_order, int64_t groups,
                     const int64_t *strides, const int64_t *dilations) {
    ge_value *x = rank == 4 && tflite_is_hybrid(op, 0, 1)
                      ? hybrid_image(op, 0, op->in[1]->scales.count > 1 || groups > 1)
                      : tflite_image(op, 0, rank);
    ge_value *weights = tflite_permuted(op, 1, rank, weight_order);
    tflite_finish(op, "Conv", OPERANDS(x, weights, bias_of(op, 2, 0)),
                  ATTRIBUTES(padding(op), INTS("strides", rank - 2, strides),
                             INTS("dilations", rank - 2, dilations), INT("group", groups)));
}

static void lower_conv(tflite_op *op) {
    enum { ACTIVATION = 3, DILATION_WIDTH };
    int64_t channels = last_size(op->in[0]);
    int64_t group_size = last_size(op->in[1]);
    op->activation = flat_byte(op->options, ACTIVATION);
    convolve(op, 4, (int64_t[]){0, 3, 1, 2},
             group_size > 0 && channels > group_size ? channels / group_size : 1,
             HEIGHT_WIDTH(op, STRIDE_WIDTH, 0), HEIGHT_WIDTH(op, DILATION_WIDTH, 1));
}

/* The stated multiplier is redundant and sometimes wrong, so shapes come first. */
static void lower_depthwise_conv(tflite_op *op) {
    enum { MULTIPLIER = 3, ACTIVATION, DILATION_WIDTH };
    int64_t channels = last_size(op->in[0]);
    int64_t multiplier = flat_int(op->options, MULTIPLIER);
    if (channels <= 0) {
        channels = last_size(op->in[1]) / (multiplier > 0 ? multiplier : 1);
    }
    op->activation = flat_byte(op->options, ACTIVATION);
    convolve(op, 4, (int64_t[]){3, 0, 1, 2}, channels, HEIGHT_WIDTH(op, STRIDE_WIDTH, 0),
             HEIGHT_WIDTH(op, DILATION_WIDTH, 1));
}

static void lower_conv_3d(tflite_op *op) {
    enum { STRIDE_DEPTH = 1, ACTIVATION = 4, DILATION_DEPTH };
    static const int after_depth[] = {0, 2, 1};
    int64_t strides[3];
    int64_t dilations[3];
    for (int i = 0; i < 3; i++) {
        strides[i] = flat_int(op->options, STRIDE_DEPTH + after_depth[i]);
        dilations[i] = flat_number(op->options, DILATION_DEPTH + after_depth[i], 4, 1);
    }
    op->activation = flat_byte(op->options, ACTIVATION);
    convolve(op, 5, (int64_t[]){4, 3, 0, 1, 2}, 1, strides, dilations);
}

/* The pads and the output padding that give a transposed convolution its declared size. */
static bool find_transposed_pads(const tflite_op *op, const int64_t *strides, int64_t *pads,
                                 int64_t *extra) {
    const ge_tensor *x = &op->in[2]->declared;
    const ge_tensor *weights = &op->in[1]->declared;
    ge_tensor y = op->out[0]->declared;
    int64_t stated[TFLITE_MAX_ITEMS];
    if (tflite_known_items(op, 0, stated) == 4) {
        y = (ge_tensor){.rank = 4, .shape = {0, (int32_t)stated[1], (int32_t)stated[2]}};
    }
    for (int i = 0; i < 2; i++) {
        int64_t size = y.shape[i + 1];
        if (x->rank != 4 || y.rank != 4 || x->shape[i + 1] <= 0 || size <= 0 || strides[i] <= 0) {
            return false;
        }
        int64_t kernel = weights->shape[i + 1];
        int64_t padded = (size - 1) / strides[i] * strides[i] + kernel;
        pads[i] = is_same_padded(op) && padded > size ? (padded - size) / 2 : 0;
        int64_t after = (x->shape[i + 1] - 1) * strides[i] + kernel - size - pads[i];
        pads[i + 2] = after > 0 ? after : 0;
        extra[i] = after < 0 ? -after : 0;
    }
    return true;
}

/* Where the size is only known in a run, the largest result is computed, and then cut. */
static void crop_transposed(tflite_op *op, ge_value *whole, const int64_t *strides) {
    ge_graph *graph = op->graph;
    const int64_t *kernel = op->in[1]->declared.shape + 1;
    ge_value *size = APPLY(graph, "Gather", tflite_list(op, 0), LIST(graph, 1, 2));
    ge_value *start = LIST(graph, 0, 0);
    if (is_same_padded(op)) {
        ge_value *short_by =
            APPLY(graph, "Mod", APPLY(graph, "Neg", size), emit_ints(graph, 2, strides));
        ge_value *total = APPLY(graph, "Add", short_by,
                                LIST(graph, kernel[0] - strides[0], kernel[1] - strides[1]));
        start = APPLY(graph, "Div", APPLY(graph, "Max", total, start), LIST(graph, 2));
    }
    FINISH(op, "Slice", whole, start, APPLY(graph, "Add", start, size), LIST(graph, 2, 3));
}

static void lower_transpose_conv(tflite_op *op) {
    enum { ACTIVATION = 3 };
    const int64_t *strides = HEIGHT_WIDTH(op, STRIDE_WIDTH, 0);
    if (op->in[1]->declared.rank != 4 || ge_tensor_count(&op->in[1]->declared) < 0) {
        tflite_lacks(op, "weights of unknown shape");
        return;
    }
    ge_value *x = tflite_is_hybrid(op, 2, 1) ? hybrid_image(op, 2, true) : tflite_image(op, 2, 4);
    ge_value *weights = tflite_permuted(op, 1, 4, (int64_t[]){3, 0, 1, 2});
    ge_value *bias = bias_of(op, 3, 2);
    int64_t pads[4];
    int64_t extra[2];
    op->activation = flat_byte(op->options, ACTIVATION);
    if (find_transposed_pads(op, strides, pads, extra)) {
        tflite_finish(op, "ConvTranspose", OPERANDS(x, weights, bias),
                      ATTRIBUTES(INTS("strides", 2, strides), INTS("pads", 4, pads),
                                 INTS("output_padding", 2, extra)));
        return;
    }
    int64_t most[] = {strides[0] - 1, strides[1] - 1};
    crop_transposed(op,
                    emit(op->graph, "ConvTranspose", OPERANDS(x, weights, bias),
                         ATTRIBUTES(INTS("strides", 2, strides), INTS("output_padding", 2, most))),
                    strides);
}

/* MediaPipe's segmenters end in this custom operator. Its options are a C struct of three ints. */
static void lower_biased_transpose_conv(tflite_op *op) {
    enum { SAME = 1, VALID };
    int32_t options[3] = {0};
    if (op->custom_options.count >= (int64_t)sizeof options) {
        memcpy(options, op->custom_options.items, sizeof options);
    }
    if (options[PADDING] != SAME && options[PADDING] != VALID) {
        tflite_lacks(op, "options of another form");
        return;
    }
    int64_t strides[] = {options[STRIDE_HEIGHT], options[STRIDE_WIDTH]};
    ge_value *x = tflite_image(op, 0, 4);
    ge_value *weights = tflite_permuted(op, 1, 4, (int64_t[]){3, 0, 1, 2});
    tflite_finish(
        op, "ConvTranspose", OPERANDS(x, weights, tflite_input(op, 2)),
        ATTRIBUTES(INTS("strides", 2, strides),
                   STRING("auto_pad", options[PADDING] == SAME ? "SAME_UPPER" : "VALID")));
}

/* L2_POOL_2D names no op: it is the root of the mean square. */
static void lower_pool(tflite_op *op) {
    enum { FILTER_WIDTH = 3, ACTIVATION = 5 };
    const ge_attribute window[] = {padding(op),
                                   INTS("strides", 2, HEIGHT_WIDTH(op, STRIDE_WIDTH, 0)),
                                   INTS("kernel_shape", 2, HEIGHT_WIDTH(op, FILTER_WIDTH, 0))};
    ge_value *x = tflite_image(op, 0, 4);
    op->activation = flat_byte(op->options, ACTIVATION);
    if (op->builtin->onnx) {
        tflite_finish(op, op->builtin->onnx, OPERANDS(x), window, COUNT_OF(window));
        return;
    }
    ge_value *square = APPLY(op->graph, "Mul", x, x);
    FINISH(op, "Sqrt", emit(op->graph, "AveragePool", OPERANDS(square), window, COUNT_OF(window)));
}

/* `field` is align_corners, and the next one half_pixel_centers. */
static void resize(tflite_op *op, const char *mode, int field) {
    bool aligns_corners = flat_byte(op->options, field);
    bool has_half_pixels = flat_byte(op->options, field + 1);
    if (aligns_corners && has_half_pixels) {
        tflite_lacks(op, "both align_corners and half_pixel_centers");
        return;
    }
    const char *coordinates = aligns_corners    ? "align_corners"
                              : has_half_pixels ? "half_pixel"
                                                : "asymmetric";
    const char *rounding = aligns_corners || has_half_pixels ? "round_prefer_ceil" : "floor";
    tflite_finish(op, "Resize", OPERANDS(tflite_image(op, 0, 4), NULL, NULL, tflite_list(op, 1)),
                  ATTRIBUTES(STRING("mode", mode), INTS("axes", 2, ((int64_t[]){2, 3})),
                             STRING("coordinate_transformation_mode", coordinates),
                             STRING("nearest_mode", rounding)));
}

static void lower_resize_bilinear(tflite_op *op) {
    resize(op, "linear", 2);
}

static void lower_resize_nearest(tflite_op *op) {
    resize(op, "nearest", 0);
}

static void lower_depth_and_space(tflite_op *op) {
    enum { BLOCK_SIZE };
    tflite_finish(op, op->builtin->onnx, OPERANDS(tflite_image(op, 0, 4)),
                  ATTRIBUTES(INT("blocksize", flat_int(op->options, BLOCK_SIZE))));
}

/* ONNX divides alpha by the window's size. */
static void lower_response_normalization(tflite_op *op) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    int64_t size = 2 * (int64_t)flat_int(op->options, RADIUS) + 1;
    tflite_finish(op, "LRN", OPERANDS(tflite_image(op, 0, 4)),
                  ATTRIBUTES(INT("size", size), FLOAT("bias", flat_float(op->options, BIAS)),
                             FLOAT("alpha", flat_float(op->options, ALPHA) * (float)size),
                             FLOAT("beta", flat_float(op->options, BETA))));
}

static ge_value *as_rows(tflite_op *op) {
    ge_value *x = tflite_stored(op, 0);
    int64_t depth = last_size(op->in[1]);
    if (depth <= 0) {
        x = emit(op->graph, "Flatten", OPERANDS(x), ATTRIBUTES(INT("axis", -1)));
    } else if (op->in[0]->declared.rank != 2 || last_size(op->in[0]) != depth) {
        x = APPLY(op->graph, "Reshape", x, LIST(op->graph, -1, depth));
    }
    return tflite_dequantize(op, 0, x, op->in[0]->quantized_axis);
}

/* `field` is asymmetric_quantize_inputs. */
static ge_value *round_rows(tflite_op *op, ge_value *x, int field) {
    return tflite_is_hybrid(op, 0, 1)
               ? tflite_round_input(op->graph, x, 1, flat_byte(op->options, field))
               : x;
}

static void lower_fully_connected(tflite_op *op) {
    enum { WEIGHTS_FORMAT = 1, KEEP_DIMENSIONS, IS_ASYMMETRIC };
    if (flat_byte(op->options, WEIGHTS_FORMAT)) {
        tflite_lacks(op, "shuffled weights");
        return;
    }
    bool is_flat = !flat_byte(op->options, KEEP_DIMENSIONS) || op->in[0]->declared.rank == 2;
    ge_value *x = round_rows(op, is_flat ? as_rows(op) : tflite_input(op, 0), IS_ASYMMETRIC);
    ge_value *bias = bias_of(op, 2, 0);
    if (is_flat) {
        tflite_finish(op, "Gemm", OPERANDS(x, tflite_input(op, 1), bias),
                      ATTRIBUTES(INT("transB", 1)));
        return;
    }
    ge_value *weights = tflite_permuted(op, 1, 2, (int64_t[]){1, 0});
    if (bias) {
        FINISH(op, "Add", APPLY(op->graph, "MatMul", x, weights), bias);
    } else {
        FINISH(op, "MatMul", x, weights);
    }
}

/* The option with an operand's number says whether to transpose it. */
static ge_value *matrix(tflite_op *op, int32_t index) {
    if (!flat_byte(op->options, index)) {
        return tflite_input(op, index);
    }
    int32_t rank = op->in[index]->declared.rank < 2 ? 2 : op->in[index]->declared.rank;
    int64_t order[GE_MAX_RANK];
    for (int32_t i = 0; i < rank; i++) {
        order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    }
    return tflite_permuted(op, index, rank, order);
}

static void lower_batch_matmul(tflite_op *op) {
    enum { IS_ASYMMETRIC = 2 };
    if (op->out[0]->declared.type == GE_INT32) {
        tflite_lacks(op, "an int32 output");
    } else {
        ge_value *x = round_rows(op, matrix(op, 0), IS_ASYMMETRIC);
        FINISH(op, "MatMul", x, matrix(op, 1));
    }
}

const tflite_builtin tflite_layers[] = {
    {"AVERAGE_POOL_2D", 1, TFLITE_REAL, lower_pool, "AveragePool"},
    {"BATCH_MATMUL", 2, TFLITE_REAL, lower_batch_matmul, NULL},
    {"CONV_2D", 2, TFLITE_REAL, lower_conv, NULL},
    {"CONV_3D", 2, TFLITE_REAL, lower_conv_3d, NULL},
    {"Convolution2DTransposeBias", 3, TFLITE_REAL | TFLITE_CUSTOM, lower_biased_transpose_conv,
     NULL},
    {"DEPTHWISE_CONV_2D", 2, TFLITE_REAL, lower_depthwise_conv, NULL},
    {"DEPTH_TO_SPACE", 1, 0, lower_depth_and_space, "DepthToSpace"},
    {"FULLY_CONNECTED", 2, TFLITE_REAL | TFLITE_FUSED, lower_fully_connected, NULL},
    {"L2_POOL_2D", 1, TFLITE_REAL, lower_pool, NULL},
    {"LOCAL_RESPONSE_NORMALIZATION", 1, TFLITE_REAL, lower_response_normalization, NULL},
    {"MAX_POOL_2D", 1, TFLITE_REAL, lower_pool, "MaxPool"},
    {"RESIZE_BILINEAR", 2, TFLITE_REAL, lower_resize_bilinear, NULL},
    {"RESIZE_NEAREST_NEIGHBOR", 2, TFLITE_REAL, lower_resize_nearest, NULL},
    {"SPACE_TO_DEPTH", 1, 0, lower_depth_and_space, "SpaceToDepth"},
    {"TRANSPOSE_CONV", 3, TFLITE_REAL, lower_transpose_conv, NULL},
    {0},
};
