/* Lowers the nodes that change the size of a channels-last image. */
#include "converters.h"

#include <math.h>

enum { RESIZE_METHOD = 1, RESIZE_HEIGHT, RESIZE_WIDTH, RESIZE_COORDINATES = 5, RESIZE_CUBIC };
enum { ASYMMETRIC, ALIGN_CORNERS, HALF_PIXEL };

/* The height and the width from a list of them, or of all four axes. */
static ge_value *spatial_part(ge_graph *graph, ge_value *list) {
    ge_value *count = GE_EMIT(graph, "Shape", list);
    ge_value *end = GE_EMIT(graph, "Add", GE_EMIT(graph, "Div", count, GE_EMIT_INTS(graph, 2)),
                            GE_EMIT_INTS(graph, 1));
    return GE_EMIT(graph, "Slice", list, GE_EMIT(graph, "Sub", end, GE_EMIT_INTS(graph, 2)), end);
}

/* Whole factors need no rounding, so they hold for any size of image. */
static bool are_whole_factors(const ge_value *factors) {
    const float *items = ge_value_is_constant(factors) ? ge_value_data(factors) : NULL;
    bool are_whole = items && ge_value_tensor(factors)->type == GE_FLOAT32;
    for (int64_t i = 0; are_whole && i < ge_tensor_count(ge_value_tensor(factors)); i++) {
        are_whole = items[i] == floorf(items[i]);
    }
    return are_whole;
}

/* Sets Resize's scales or its sizes. The second input has sizes, or factors if it has floats. */
static void find_target(mindspore_op *op, ge_value *x, ge_value **scales, ge_value **sizes) {
    ge_graph *graph = op->graph;
    if (op->in_count < 2) {
        *sizes = GE_EMIT_INTS(graph, mindspore_long(op, RESIZE_HEIGHT, 0),
                              mindspore_long(op, RESIZE_WIDTH, 0));
    } else if (!ge_type_is_float(op->in[1]->stated.type)) {
        *sizes = spatial_part(graph, mindspore_ints(op, 1));
    } else if (are_whole_factors(mindspore_raw(op, 1))) {
        *scales = spatial_part(graph, mindspore_raw(op, 1));
    } else {
        ge_value *exact =
            GE_EMIT(graph, "Mul", spatial_part(graph, mindspore_raw(op, 1)),
                    ge_emit_cast(graph, ge_emit_dimensions(graph, x, 2, 4), GE_FLOAT32));
        *sizes =
            ge_emit_cast(graph, GE_EMIT(graph, "Add", exact, ge_emit_float(graph, 0.5F)), GE_INT64);
    }
}

/* MindSpore Lite's kernel ignores the attribute nearest_mode. */
static void lower_resize(mindspore_op *op) {
    static const char *const methods[] = {"linear", "nearest", "cubic"};
    static const char *const transforms[] = {"asymmetric", "align_corners", "half_pixel"};
    uint8_t method = (uint8_t)mindspore_byte(op, RESIZE_METHOD);
    uint8_t transform = (uint8_t)mindspore_byte(op, RESIZE_COORDINATES);
    if (method >= GE_COUNT_OF(methods) || transform >= GE_COUNT_OF(transforms)) {
        mindspore_note_missing(op, "an unknown method or transform");
        return;
    }
    ge_value *inputs[4] = {mindspore_image(op)};
    find_target(op, inputs[0], &inputs[2], &inputs[3]);
    mindspore_finish(
        op, "Resize", inputs, 4,
        GE_ATTRIBUTES(
            GE_TEXT("mode", methods[method]), GE_INTS("axes", 2, ((int64_t[]){2, 3})),
            GE_TEXT("coordinate_transformation_mode", transforms[transform]),
            GE_TEXT("nearest_mode", transform == ALIGN_CORNERS ? "round_prefer_ceil" : "floor"),
            GE_FLOAT("cubic_coeff_a", mindspore_float(op, RESIZE_CUBIC, 0))));
}

enum { BLOCK_SIZE };

static void lower_depth_to_space(mindspore_op *op) {
    enum { MODE = 2 };
    const char *mode = ge_flatbuffer_string(op->node->attributes, MODE);
    mindspore_finish(op, "DepthToSpace", GE_INPUTS(mindspore_image(op)),
                     GE_ATTRIBUTES(GE_INT("blocksize", mindspore_long(op, BLOCK_SIZE, 0)),
                                   GE_TEXT("mode", *mode ? mode : "DCR")));
}

static void lower_space_to_depth(mindspore_op *op) {
    mindspore_finish(op, "SpaceToDepth", GE_INPUTS(mindspore_image(op)),
                     GE_ATTRIBUTES(GE_INT("blocksize", mindspore_long(op, BLOCK_SIZE, 0))));
}

const mindspore_converter mindspore_images[] = {
    {"DepthToSpace", 1, MINDSPORE_MOVES, lower_depth_to_space, NULL},
    {"Resize", 1, MINDSPORE_KEEPS_RANGE, lower_resize, NULL},
    {"SpaceToDepth", 1, MINDSPORE_MOVES, lower_space_to_depth, NULL},
    {0},
};
