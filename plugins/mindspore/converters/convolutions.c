/* Lowers the convolutions and pools, which slide a window over a channels-last image. */
#include "converters.h"

enum { PADDING_SAME = 1, PADDING_VALID };

/* An attribute of a height and a width. */
static mindspore_list pair(mindspore_op *op, int field, int64_t absent) {
    mindspore_list list = mindspore_ints_attribute(op, field);
    list = list.count ? list : (mindspore_list){2, {absent, absent}};
    if (list.count != 2 || ge_min(list.items[0], list.items[1]) < 0 ||
        ge_max(list.items[0], list.items[1]) > INT32_MAX) {
        mindspore_fail(op, "its window needs a height and a width that are in range");
        return (mindspore_list){2, {1, 1}};
    }
    return list;
}

/* From top, bottom, left and right to ONNX's order. */
static mindspore_list pads(mindspore_op *op, int field) {
    const mindspore_list sides = mindspore_ints_attribute(op, field);
    return (mindspore_list){4, {sides.items[0], sides.items[2], sides.items[1], sides.items[3]}};
}

/* With SAME, the stored pads hold only for the shape at conversion. */
static ge_attribute padding(mindspore_op *op, int mode_field, const mindspore_list *stated) {
    return mindspore_byte(op, mode_field) == PADDING_SAME ? GE_TEXT("auto_pad", "SAME_UPPER")
                                                          : GE_INTS("pads", 4, stated->items);
}

/* 0 stands for a depthwise layer. */
static int64_t group_count(const mindspore_op *op, int field) {
    int64_t stated = mindspore_long(op, field, 0);
    return stated ? stated : op->in[1]->stated.shape[0];
}

/* Weights are stored with their channels last too. */
static ge_value *filters(mindspore_op *op, int64_t scale_axis) {
    return mindspore_weights(op, 1, scale_axis, 4, (int64_t[]){0, 3, 1, 2});
}

enum { CONV_KERNEL = 1, CONV_STRIDES, CONV_DILATIONS, CONV_PADDING };

static void lower_conv(mindspore_op *op) {
    enum { PADS = 5, GROUPS = 7, ACTIVATION = 10 };
    mindspore_list strides = pair(op, CONV_STRIDES, 1);
    mindspore_list dilations = pair(op, CONV_DILATIONS, 1);
    mindspore_list sides = pads(op, PADS);
    ge_value *x = mindspore_image(op);
    op->activation = mindspore_byte(op, ACTIVATION);
    mindspore_finish(op, "Conv", GE_INPUTS(x, filters(op, 0), mindspore_bias(op)),
                     GE_ATTRIBUTES(padding(op, CONV_PADDING, &sides),
                                   GE_INTS("strides", 2, strides.items),
                                   GE_INTS("dilations", 2, dilations.items),
                                   GE_INT("group", group_count(op, GROUPS))));
}

/* With SAME the result has the input's size times the stride, plus the output padding. */
static void pad_to_multiple(mindspore_op *op, const int64_t *strides, const int64_t *dilations,
                            int64_t *sides, int64_t *extra) {
    const ge_tensor *weights = &op->in[1]->stated;
    mindspore_list kernel = weights->rank == 4 && weights->shape[1] > 0 && weights->shape[2] > 0
                                ? (mindspore_list){2, {weights->shape[1], weights->shape[2]}}
                                : pair(op, CONV_KERNEL, 1);
    for (int i = 0; i < 2; i++) {
        int64_t total = (kernel.items[i] - 1) * dilations[i] + 1 - strides[i] - extra[i];
        sides[i] = ge_max(total, 0) / 2;
        sides[i + 2] = ge_max(total, 0) - sides[i];
        extra[i] = ge_max(-total, 0);
    }
}

static void lower_conv_transpose(mindspore_op *op) {
    enum { PADS = 6, GROUPS = 8, ACTIVATION = 11, OUTPUT_PADDING };
    mindspore_list strides = pair(op, CONV_STRIDES, 1);
    mindspore_list dilations = pair(op, CONV_DILATIONS, 1);
    mindspore_list extra = pair(op, OUTPUT_PADDING, 0);
    int32_t mode = mindspore_byte(op, CONV_PADDING);
    mindspore_list sides = mode == PADDING_VALID ? (mindspore_list){0} : pads(op, PADS);
    if (mode == PADDING_SAME) {
        pad_to_multiple(op, strides.items, dilations.items, sides.items, extra.items);
    }
    ge_value *x = mindspore_image(op);
    ge_value *weights = filters(op, op->in[1]->model->version < 108 ? 0 : -1);
    op->activation = mindspore_byte(op, ACTIVATION);
    mindspore_finish(op, "ConvTranspose", GE_INPUTS(x, weights, mindspore_bias(op)),
                     GE_ATTRIBUTES(GE_INTS("pads", 4, sides.items),
                                   GE_INTS("strides", 2, strides.items),
                                   GE_INTS("dilations", 2, dilations.items),
                                   GE_INTS("output_padding", 2, extra.items),
                                   GE_INT("group", group_count(op, GROUPS))));
}

/* The converter leaves a global pool of one axis as it is. */
static void pool_globally(mindspore_op *op) {
    ge_graph *graph = op->graph;
    const char *onnx = ge_graph_format(graph, "Global%s", op->converter->onnx);
    if (op->in[0]->stated.rank == 4) {
        FINISH(op, onnx, mindspore_image(op));
        return;
    }
    ge_value *x = mindspore_emit_move(graph, mindspore_raw(op, 0), "first", 3);
    x = GE_EMIT(graph, onnx, mindspore_dequantize(op, 0, x));
    FINISH(op, "Identity", mindspore_emit_move(graph, x, "last", 3));
}

static void lower_pool(mindspore_op *op) {
    enum { KERNEL, STRIDES, PADS, PADDING, ROUNDS_UP, IS_GLOBAL = 6, ACTIVATION };
    op->activation = mindspore_byte(op, ACTIVATION);
    if (mindspore_byte(op, IS_GLOBAL)) {
        pool_globally(op);
        return;
    }
    mindspore_list kernel = pair(op, KERNEL, 0);
    mindspore_list strides = pair(op, STRIDES, 1);
    mindspore_list sides = pads(op, PADS);
    bool rounds_up = mindspore_byte(op, ROUNDS_UP) && mindspore_byte(op, PADDING) != PADDING_SAME;
    mindspore_finish(
        op, op->converter->onnx, GE_INPUTS(mindspore_image(op)),
        GE_ATTRIBUTES(padding(op, PADDING, &sides), GE_INTS("kernel_shape", 2, kernel.items),
                      GE_INTS("strides", 2, strides.items), GE_INT("ceil_mode", rounds_up)));
}

const mindspore_converter mindspore_convolutions[] = {
    {"AvgPoolFusion", 1, MINDSPORE_KEEPS_RANGE, lower_pool, "AveragePool"},
    {"Conv2DFusion", 2, 0, lower_conv, NULL},
    {"Conv2dTransposeFusion", 2, 0, lower_conv_transpose, NULL},
    {"MaxPoolFusion", 1, MINDSPORE_KEEPS_RANGE, lower_pool, "MaxPool"},
    {0},
};
