/* Resize, one axis after another. The host works out each output's positions and weights, with the
 * arithmetic of the reference kernel, so that ties fall the same way. */
#include "ops.h"

#include <math.h>

/* The scale is a fraction, since rounding it could flip a tie. */
typedef struct scaling {
    double input, output, numerator, denominator;
    int32_t axis;
    bool in_float32;
} scaling;

/* Opset 10 and Upsample have no such attributes, and behave as `old` says. */
static bool has_mode(const ge_node *node, const char *name, const char *mode, const char *old) {
    const char *stated = ge_node_string(node, name);
    return strcmp(stated ? stated : old, mode) == 0;
}

static bool locates_by(const ge_node *node, const char *mode) {
    return has_mode(node, "coordinate_transformation_mode", mode, "asymmetric");
}

static double scale_of(const scaling *along) {
    return along->numerator / along->denominator;
}

static double unscale(const scaling *along, double position) {
    double result = position * along->denominator / along->numerator;
    return along->in_float32 && fabs(result) < 1 << 22 ? (float)result : result;
}

static double locate(const ge_node *node, const scaling *along, double position) {
    if (locates_by(node, "asymmetric")) {
        return unscale(along, position);
    }
    if (locates_by(node, "align_corners")) {
        return position * (along->input - 1) / fmax(along->output - 1, 1);
    }
    if (locates_by(node, "half_pixel_symmetric")) {
        return (along->input - 1) / 2 + unscale(along, position + 0.5 - along->output / 2);
    }
    if (locates_by(node, "pytorch_half_pixel") && along->output == 1) {
        return 0;
    }
    return unscale(along, position + 0.5) - (locates_by(node, "tf_half_pixel_for_nn") ? 0 : 0.5);
}

static double find_nearest(const ge_node *node, const scaling *along, double position) {
    if (ge_node_is(node, "litert.ResizeNearest")) {
        bool aligns = ge_node_int(node, "align_corners");
        float less = (float)(aligns && along->output > 1);
        float at = ((float)position + (ge_node_int(node, "half_pixel_centers") ? 0.5F : 0)) *
                   (((float)along->input - less) / ((float)along->output - less));
        return aligns ? roundf(at) : floorf(at);
    }
    const char *mode = ge_node_string(node, "nearest_mode");
    double at = locate(node, along, position);
    if (!mode) {
        return scale_of(along) < 1 ? ceil(at) : floor(at);
    }
    return strcmp(mode, "round_prefer_floor") == 0  ? ceil(at - 0.5)
           : strcmp(mode, "round_prefer_ceil") == 0 ? floor(at + 0.5)
           : strcmp(mode, "floor") == 0             ? floor(at)
                                                    : ceil(at);
}

static float clamp_position(const scaling *along, double position) {
    return (float)fmin(fmax(position, 0), along->input - 1);
}

static gpu_view pick_nearest(const gpu_call *call, gpu_view x, const scaling *along) {
    float *positions;
    int64_t size = (int64_t)along->output;
    gpu_view table = gpu_add_table(call->builder, gpu_shaped(1, &size), &positions);
    for (int64_t i = 0; positions && i < size; i++) {
        positions[i] = clamp_position(along, find_nearest(call->node, along, (double)i));
    }
    return gpu_resample(call->builder, x, along->axis, table, NULL);
}

static double weigh(const ge_node *node, bool is_cubic, double distance) {
    double a = ge_node_float(node, "cubic_coeff_a"), x = fabs(distance);
    return !is_cubic ? fmax(1 - x, 0)
           : x <= 1  ? 1 + x * x * ((a + 2) * x - (a + 3))
           : x < 2   ? a * (x - 1) * (x - 2) * (x - 2)
                     : 0;
}

static gpu_view interpolate(const gpu_call *call, gpu_view x, const scaling *along) {
    const ge_node *node = call->node;
    bool is_cubic = has_mode(node, "mode", "cubic", "");
    bool excludes_outside = ge_node_int(node, "exclude_outside");
    double sharpness = ge_node_int(node, "antialias") ? fmin(scale_of(along), 1) : 1;
    double radius = (is_cubic ? 2 : 1) / sharpness;
    int64_t taps = (int64_t)fmin(ceil(2 * radius), INT32_MAX), size = (int64_t)along->output;
    float *positions, *weights;
    gpu_view shape = gpu_shaped(GE_COUNTED(taps, size));
    gpu_view position_table = gpu_add_table(call->builder, shape, &positions);
    gpu_view weight_table = gpu_add_table(call->builder, shape, &weights);
    for (int64_t i = 0; positions && weights && i < size; i++) {
        double at = locate(node, along, (double)i), first = floor(at - radius) + 1, total = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            double position = first + (double)tap;
            positions[tap * size + i] = clamp_position(along, position);
            if (!excludes_outside || positions[tap * size + i] == position) {
                weights[tap * size + i] = (float)weigh(node, is_cubic, (position - at) * sharpness);
                total += weights[tap * size + i];
            }
        }
        for (int64_t tap = 0; total != 0 && tap < taps; tap++) {
            weights[tap * size + i] /= total;
        }
    }
    return gpu_resample(call->builder, x, along->axis, position_table, &weight_table);
}

/* With a policy, every axis that the node names gets the least or the greatest of their scales. */
static void keep_aspect_ratio(const gpu_call *call, scaling *scalings, int32_t count) {
    bool takes_least = has_mode(call->node, "keep_aspect_ratio_policy", "not_larger", "");
    gpu_list sizes = gpu_read_list(call, NULL, 3);
    scaling chosen = {0};
    for (int32_t i = 0; i < count; i++) {
        scalings[i].numerator = (double)sizes.items[i];
        bool is_less = i > 0 && scale_of(&scalings[i]) < scale_of(&chosen);
        chosen = i == 0 || is_less == takes_least ? scalings[i] : chosen;
    }
    for (int32_t i = 0; i < count; i++) {
        scalings[i].numerator = chosen.numerator;
        scalings[i].denominator = chosen.denominator;
    }
}

static int32_t read_scalings(const gpu_call *call, bool is_nearest, scaling *scalings) {
    const ge_attribute *stated = ge_node_attribute(call->node, "scales");
    const gpu_view *scales = &call->in[call->variant                      ? call->variant
                                       : ge_node_version(call->node) < 11 ? 1
                                                                          : 2];
    bool by_scales = stated || (gpu_is_constant(*scales) && gpu_count(*scales) > 0);
    gpu_list axes = gpu_read_list(call, "axes", GPU_LEAST_OPERANDS - 1);
    int32_t rank = call->in[0].rank, count = axes.count ? axes.count : rank;
    for (int32_t i = 0; i < count; i++) {
        int32_t axis = axes.count ? gpu_axis(axes.items[i], rank) : i;
        double input = (double)call->in[0].shape[axis], output = (double)call->out[0].shape[axis];
        scalings[i] = (scaling){input, output, output, input, axis, by_scales && is_nearest};
        if (by_scales) {
            scalings[i].numerator =
                stated ? ((const float *)stated->pointer)[i]
                       : gpu_load(&scales->buffer->source, gpu_offset_of(scales, i));
            scalings[i].denominator = 1;
        }
    }
    if (!by_scales && ge_node_int(call->node, "keep_aspect_ratio_policy")) {
        keep_aspect_ratio(call, scalings, count);
    }
    return count;
}

static bool is_nearest(const ge_node *node) {
    return has_mode(node, "mode", "nearest", "nearest");
}

/* The variant is the input that has the scales, if that is the same in all opsets. Axes that shrink
 * go first, which keeps the tensors between the passes small. */
static void lower_resize(const gpu_call *call) {
    scaling scalings[GE_MAX_RANK];
    int32_t count = read_scalings(call, is_nearest(call->node), scalings);
    gpu_view x = call->in[0];
    for (int32_t grows = 0; grows < 2; grows++) {
        for (const scaling *along = scalings; along < scalings + count; along++) {
            if (grows ? scale_of(along) > 1 : scale_of(along) < 1) {
                x = is_nearest(call->node) ? pick_nearest(call, x, along)
                                           : interpolate(call, x, along);
            }
        }
    }
    call->out[0] = x;
}

/* LiteRT's kernel for integers walks in steps of 1/1024 of a pixel. */
static gpu_view interpolate_fixed(const gpu_call *call, gpu_view x, int32_t axis) {
    enum { ONE = 1024 };
    int64_t size = call->out[0].shape[axis], last = x.shape[axis] - 1;
    int64_t less = ge_node_int(call->node, "align_corners") && size > 1;
    int64_t step = (ONE * (last + 1 - less) + (size - less) / 2) / (size - less);
    int64_t start = ge_node_int(call->node, "half_pixel_centers") ? step / 2 - ONE / 2 : 0;
    float *positions, *weights;
    gpu_view shape = gpu_shaped(GE_COUNTED(2, size));
    gpu_view position_table = gpu_add_table(call->builder, shape, &positions);
    gpu_view weight_table = gpu_add_table(call->builder, shape, &weights);
    for (int64_t i = 0; positions && weights && i < size; i++) {
        double at = (double)ge_clamp(start + i * step, 0, last * ONE) / ONE;
        positions[i] = (float)floor(at);
        positions[size + i] = (float)ceil(at);
        weights[size + i] = (float)(at - floor(at));
        weights[i] = 1 - weights[size + i];
    }
    return gpu_resample(call->builder, x, axis, position_table, &weight_table);
}

/* Ties go away from zero. */
static void lower_fixed_bilinear(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view y = interpolate_fixed(call, interpolate_fixed(call, call->in[0], 2), 1);
    y = GPU_APPLY(builder, GPU_MULTIPLY_ADD, GPU_APPLY(builder, GPU_SIGN, y),
                  gpu_number(builder, 0.5), y);
    call->out[0] =
        gpu_check_type(builder, GPU_APPLY(builder, GPU_TRUNCATE, y), gpu_output_type(call->node));
}

static const char *refuse_resize(const ge_node *node) {
    return locates_by(node, "tf_crop_and_resize") ? "it crops"
           : is_nearest(node)                     ? NULL
                                                  : gpu_refuse_integers(node);
}

const gpu_op gpu_resize_ops[] = {
    {"Resize", lower_resize, .refuse = refuse_resize},
    {"Upsample", lower_resize, 1, .refuse = refuse_resize},
    {"litert.ResizeNearest", lower_resize, .variant = 2},
    {"litert.ResizeBilinear", .lower = lower_fixed_bilinear},
    {0},
};
