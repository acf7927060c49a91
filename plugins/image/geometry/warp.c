/* image.Warp: its schema, its shape rule, its plain kernel, and the choice of a tuned one. */
#include "warp.h"

#include "affine.h"
#include "image.h"
#include "size.h"

#include <math.h>

static ge_status check_operands(const ge_call *call) {
    const ge_tensor *picture = call->in[0], *maps = call->in[1];
    GE_TRY(image_check_picture(call, picture));
    if (!image_is_maps(maps)) {
        return ge_call_fail(call, "the maps must be [n, 2, 3], but are %s", GE_SHAPE_TEXT(maps));
    }
    int64_t pictures = picture->rank == 4 ? picture->shape[0] : 1;
    int64_t count = image_count_maps(maps);
    if (pictures != 1 && pictures >= 0 && !ge_unify_dimension(&count, pictures)) {
        return ge_call_fail(call,
                            "there are %" PRId64 " pictures for %" PRId64
                            " maps; give one picture, or one for each map",
                            pictures, count);
    }
    return GE_OK;
}

static ge_status check_attributes(const ge_call *call, int64_t channels) {
    static const char *const lists[] = {"scale", "bias", "fill"};
    for (size_t i = 0; i < GE_COUNT_OF(lists); i++) {
        const ge_attribute *list = ge_node_attribute(call->node, lists[i]);
        if (list && list->count != 1 && channels >= 0 && list->count != channels) {
            return ge_call_fail(
                call, "'%s' has %d values; give one, or one for each of the %" PRId64 " channels",
                lists[i], list->count, channels);
        }
        for (int32_t k = 0; list && k < list->count; k++) {
            if (!isfinite(((const float *)list->pointer)[k])) {
                return ge_call_fail(call, "'%s' must be finite", lists[i]);
            }
        }
    }
    ge_type type = (ge_type)ge_node_int(call->node, "dtype");
    if (type != GE_FLOAT32 && type != GE_UINT8) {
        return ge_call_fail(call, "'dtype' is %s, and must be float32 or uint8",
                            ge_type_name(type));
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *picture = call->in[0], *maps = call->in[1];
    ge_tensor *out = call->out[0];
    out->type = ge_node_int(call->node, "dtype") == GE_UINT8 ? GE_UINT8 : GE_FLOAT32;
    int64_t channels = ge_dimension(picture, picture->rank - 1), size[2];
    GE_TRY(check_operands(call));
    GE_TRY(check_attributes(call, channels));
    GE_TRY(image_read_size(call, call->in[2], size));
    int64_t count = ge_dimension(maps, 0);
    const int64_t last[] = {count, size[0], size[1], channels};
    const int64_t first[] = {count, channels, size[0], size[1]};
    const int64_t *shape = ge_node_int(call->node, "channels_first") ? first : last;
    ge_set_shape(out, maps->rank < 0 ? GE_UNKNOWN : maps->rank + 1, shape + (maps->rank == 2));
    return GE_OK;
}

/* An attribute of one number, or one for each channel, as one for each channel. */
static const float *spread(ge_call *call, const char *name, float otherwise, int64_t channels) {
    const ge_attribute *list = ge_node_attribute(call->node, name);
    float *values = ge_call_allocate(call, (size_t)ge_max(channels, 1) * sizeof *values);
    for (int64_t c = 0; values && c < channels; c++) {
        values[c] = list ? ((const float *)list->pointer)[c % list->count] : otherwise;
    }
    return values;
}

static ge_status make_plan(ge_call *call, ge_setup *setup, double element_ns, warp_plan *plan) {
    const ge_tensor *picture = call->in[0], *out = call->out[0];
    bool is_planar = ge_node_int(call->node, "channels_first");
    const int64_t *shape = picture->shape + picture->rank - 3;
    const int64_t *size = out->shape + out->rank - 3 + is_planar;
    int64_t pictures = ge_count_axes(picture, 0, picture->rank - 3);
    *plan = (warp_plan){
        .height = shape[0],
        .width = shape[1],
        .channels = shape[2],
        .count = ge_count_axes(out, 0, out->rank - 3),
        .out_height = size[0],
        .out_width = size[1],
        .picture_step = pictures > 1 ? ge_tensor_bytes(picture) / (size_t)pictures : 0,
        .pixel_step = is_planar ? 1 : shape[2],
        .channel_step = is_planar ? size[0] * size[1] : 1,
        .reads_floats = picture->type == GE_FLOAT32,
        .writes_floats = out->type == GE_FLOAT32,
        .border = (warp_border)ge_node_int(call->node, "border"),
        .scale = spread(call, "scale", 1, shape[2]),
        .bias = spread(call, "bias", 0, shape[2]),
        .fill = spread(call, "fill", 0, shape[2]),
    };
    setup->flops = 8 * (double)ge_tensor_count(out);
    setup->cost_ns = element_ns * (double)ge_tensor_count(out);
    return plan->scale && plan->bias && plan->fill ? GE_OK : GE_NO_MEMORY;
}

/* ---- The plain kernel ---- */

static ge_status prepare(ge_call *call, ge_setup *setup) {
    warp_plan plan;
    GE_TRY(make_plan(call, setup, 10, &plan));
    return ge_call_keep(call, &plan, sizeof plan);
}

/* The pixel that stands at a whole position of an axis, or -1 where that is the fill. */
static int64_t find_pixel(double position, int64_t length, warp_border border) {
    if (position >= 0 && position < (double)length) {
        return (int64_t)position;
    }
    if (border == WARP_CONSTANT || length == 0) {
        return -1;
    }
    if (border == WARP_REPLICATE || length == 1) {
        return position < 0 ? 0 : length - 1;
    }
    int64_t period = 2 * (length - (border == WARP_REFLECT_101));
    int64_t phase = (int64_t)fmod(position, (double)period);
    phase += phase < 0 ? period : 0;
    return phase < length ? phase : period - phase - (border == WARP_REFLECT);
}

/* The two pixels around a position on one axis, and the share of the second. */
typedef struct neighbours {
    int64_t pixels[2];
    double share;
} neighbours;

static neighbours find_neighbours(double position, int64_t length, warp_border border) {
    double first = floor(position);
    return (neighbours){{find_pixel(first, length, border), find_pixel(first + 1, length, border)},
                        position - first};
}

static double read_sample(const warp_plan *plan, const void *picture, int64_t y, int64_t x,
                          int64_t c) {
    if (x < 0 || y < 0) {
        return plan->fill[c];
    }
    int64_t at = (y * plan->width + x) * plan->channels + c;
    return plan->reads_floats ? ((const float *)picture)[at] : ((const uint8_t *)picture)[at];
}

/* Writes the pixel whose first channel is element `at` of `out`. */
static void warp_pixel(const warp_plan *plan, const void *picture, double x, double y, void *out,
                       int64_t at) {
    neighbours across = {{-1, -1}, 0}, down = across;
    if (isfinite(x) && isfinite(y)) {
        across = find_neighbours(x, plan->width, plan->border);
        down = find_neighbours(y, plan->height, plan->border);
    }
    for (int64_t c = 0; c < plan->channels; c++, at += plan->channel_step) {
        double rows[2];
        for (int i = 0; i < 2; i++) {
            double left = read_sample(plan, picture, down.pixels[i], across.pixels[0], c);
            double right = read_sample(plan, picture, down.pixels[i], across.pixels[1], c);
            rows[i] = left + (right - left) * across.share;
        }
        double sample = rows[0] + (rows[1] - rows[0]) * down.share;
        double value = sample * plan->scale[c] + plan->bias[c];
        if (plan->writes_floats) {
            ((float *)out)[at] = (float)value;
        } else {
            ((uint8_t *)out)[at] = value >= 255 ? 255 : value > 0 ? (uint8_t)rint(value) : 0;
        }
    }
}

static ge_status run(ge_call *call) {
    const warp_plan *plan = call->prepared;
    int64_t area = plan->out_height * plan->out_width;
    GE_FOR_ROWS(call, i, plan->count * area, plan->channels) {
        int64_t n = i / area, pixel = i % area, row = pixel / plan->out_width;
        const float *map = (const float *)call->in[1]->data + 6 * n;
        double x = (double)(pixel % plan->out_width), y = (double)row;
        warp_pixel(plan, warp_picture(call, plan, n), map[0] * x + (map[1] * y + map[2]),
                   map[3] * x + (map[4] * y + map[5]), call->out[0]->data,
                   n * area * plan->channels + pixel * plan->pixel_step);
    }
    return GE_OK;
}

/* ---- The tuned kernel ---- */

/* About the time of one element of the result. */
#define ELEMENT_NS 0.5

static ge_status prepare_tuned(ge_call *call, ge_setup *setup) {
    const ge_tensor *picture = call->in[0];
    const int64_t *shape = picture->shape + picture->rank - 3;
    int64_t bytes = ge_multiply_dimensions(ge_count_axes(picture, picture->rank - 3, picture->rank),
                                           (int64_t)ge_type_size(picture->type));
    if (ge_min(shape[0], shape[1]) < 2 || ge_max(shape[0], shape[1]) > WARP_MAX_SIDE ||
        bytes / shape[0] < WARP_LOAD_BYTES || bytes > INT32_MAX) {
        return GE_UNSUPPORTED;
    }
    warp_plan plan;
    GE_TRY(make_plan(call, setup, ELEMENT_NS, &plan));
    /* Tall tiles spread the cost of their columns, but threads need many to share. */
    int64_t strips =
        ge_multiply_dimensions(plan.count, ge_ceil_div(plan.out_width, WARP_TILE_WIDTH));
    plan.tile_height = ge_clamp(ge_multiply_dimensions(strips, plan.out_height) / 16, 16, 128);
    return ge_call_keep(call, &plan, sizeof plan);
}

static ge_status run_tuned(ge_call *call) {
    const warp_plan *plan = call->prepared;
    int64_t tiles = plan->count * ge_ceil_div(plan->out_height, plan->tile_height) *
                    ge_ceil_div(plan->out_width, WARP_TILE_WIDTH);
    double tile_ns = ELEMENT_NS * (double)ge_tensor_count(call->out[0]) / (double)tiles;
    ge_parallel_items(call, tiles, tile_ns, false, *(const ge_range_task *)call->state, plan);
    return GE_OK;
}

static ge_status register_tuned(ge_registry *registry, ge_cpu_features features) {
    static const ge_range_task portable = warp_tiles_portable;
    ge_kernel kernel = {.name = "image.warp",
                        .op = "image.Warp",
                        .priority = 100,
                        .phases = {.prepare = prepare_tuned, .run = run_tuned},
                        .data = &portable};
#ifdef __x86_64__
    static const ge_range_task avx2 = warp_tiles_avx2;
    kernel.data = ge_cpu_has(features, GE_CPU_X86_V3) ? &avx2 : &portable;
#else
    (void)features;
#endif
    return ge_register_kernels(registry, &kernel, 1);
}

ge_status image_register_warp(ge_registry *registry, ge_cpu_features features) {
    const ge_op op = {
        .name = "image.Warp",
        .flags = GE_OP_INFERS_UNRANKED,
        .inputs = "picture:uint8|float32 maps:float32 shape?!:int64",
        .outputs = "crops:float32|uint8",
        .attributes = "size?:ints scale?:floats bias?:floats channels_first:int=0 "
                      "border:constant|replicate|reflect|reflect_101=constant fill?:floats "
                      "dtype:type=float32",
        .summary = "Samples a picture bilinearly through each of some affine maps, and gives "
                   "`sample * scale + bias`.",
        .infer = infer,
        .kernel = {.prepare = prepare, .run = run}};
    GE_TRY(ge_register_ops(registry, &op, 1));
    return register_tuned(registry, features);
}
