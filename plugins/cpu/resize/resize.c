/* The tuned Resize: nearest or linear, along two neighbouring axes, in either layout. */
#include "resize.h"
#include "loops/tasks.h"

/* The tensor is seen as [planes, height, width, channels]. */
typedef struct resizing {
    int64_t planes, channels, tasks;
    int64_t input[2], output[2];
    cpu_lerp *lerps[2];
    int32_t first_axis;
    bool is_nearest;
} resizing;

/* A scale is kept as a fraction, since rounding it could flip a tie between two neighbours. */
typedef struct axis_map {
    double input, output, numerator, denominator;
    bool is_nearest, in_float32;
} axis_map;

static bool attribute_is(const ge_node *node, const char *name, const char *word,
                         const char *fallback) {
    const char *stated = ge_node_string(node, name);
    return strcmp(stated ? stated : fallback, word) == 0;
}

static bool has_coordinate_mode(const ge_node *node, const char *mode) {
    return attribute_is(node, "coordinate_transformation_mode", mode, "asymmetric");
}

/* As the reference kernel does it: scales come as float32, where 1 / (1 / 3) is 3. */
static double unscale(const axis_map *map, double position) {
    double result = position * map->denominator / map->numerator;
    return map->in_float32 && map->is_nearest ? (float)result : result;
}

/* Where an output lies in the input; NaN in a mode that is left to the reference kernel. */
static double locate(const ge_node *node, const axis_map *map, double position) {
    if (has_coordinate_mode(node, "asymmetric")) {
        return unscale(map, position);
    }
    if (has_coordinate_mode(node, "align_corners")) {
        return map->output > 1 ? position * (map->input - 1) / (map->output - 1) : 0;
    }
    bool is_pytorch = has_coordinate_mode(node, "pytorch_half_pixel");
    if (is_pytorch || has_coordinate_mode(node, "half_pixel")) {
        return is_pytorch && map->output == 1 ? 0 : unscale(map, position + 0.5) - 0.5;
    }
    return has_coordinate_mode(node, "tf_half_pixel_for_nn") ? unscale(map, position + 0.5) : NAN;
}

static double nearest(const ge_node *node, const axis_map *map, double at) {
    const char *old = map->numerator < map->denominator ? "ceil" : "floor";
    return attribute_is(node, "nearest_mode", "floor", old)                ? floor(at)
           : attribute_is(node, "nearest_mode", "ceil", old)               ? ceil(at)
           : attribute_is(node, "nearest_mode", "round_prefer_floor", old) ? ceil(at - 0.5)
                                                                           : floor(at + 0.5);
}

/* The scale that the node states for an axis, or 0 if it states sizes. */
static float stated_scale(const ge_call *call, int32_t axis) {
    const ge_tensor *x = call->in[0], *scales = call->in[ge_node_version(call->node) < 11 ? 1 : 2];
    int32_t count;
    const int64_t *axes = ge_node_ints(call->node, "axes", &count);
    int64_t stated = scales ? ge_tensor_count(scales) : 0;
    for (int64_t i = 0; i < stated; i++) {
        if ((count ? (axes[i] + x->rank) % x->rank : i) == axis) {
            return ((const float *)scales->data)[i];
        }
    }
    return stated > 0;
}

static ge_status plan_axis(ge_call *call, resizing *plan, int which) {
    int64_t input = plan->input[which], output = plan->output[which];
    float scale = stated_scale(call, plan->first_axis + which);
    axis_map map = {(double)input,
                    (double)output,
                    scale != 0 ? scale : (double)output,
                    scale != 0 ? 1 : (double)input,
                    plan->is_nearest,
                    scale != 0};
    if (ge_max(input, output) > 1 << 20 || isnan(locate(call->node, &map, 0))) {
        return GE_UNSUPPORTED;
    }
    cpu_lerp *lerps = plan->lerps[which] = ge_call_allocate(call, output * sizeof(cpu_lerp));
    for (int64_t i = 0; lerps && i < output; i++) {
        double at =
            map.numerator == map.denominator ? (double)i : locate(call->node, &map, (double)i);
        at = fmin(fmax(map.is_nearest ? nearest(call->node, &map, at) : at, 0), map.input - 1);
        lerps[i] = (cpu_lerp){(int32_t)at, (float)(at - floor(at))};
    }
    return lerps ? GE_OK : GE_NO_MEMORY;
}

static bool changes(const ge_call *call, int32_t axis) {
    float scale = stated_scale(call, axis);
    return call->in[0]->shape[axis] != call->out[0]->shape[axis] || (scale != 0 && scale != 1);
}

/* False if axes change that are not two neighbours. */
static bool find_axes(const ge_call *call, resizing *plan) {
    const ge_tensor *x = call->in[0];
    int32_t down = 0;
    for (plan->planes = 1; down < x->rank - 2 && !changes(call, down); down++) {
        plan->planes *= x->shape[down];
    }
    plan->first_axis = down;
    memcpy(plan->input, x->shape + down, sizeof plan->input);
    memcpy(plan->output, call->out[0]->shape + down, sizeof plan->output);
    plan->channels = 1;
    for (int32_t axis = down + 2; axis < x->rank; axis++) {
        plan->channels *= changes(call, axis) ? 0 : x->shape[axis];
    }
    return plan->channels > 0;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *y = call->out[0];
    resizing plan = {.is_nearest = attribute_is(call->node, "mode", "nearest", "")};
    bool is_linear = x->type == GE_FLOAT32 && attribute_is(call->node, "mode", "linear", "");
    if (!(plan.is_nearest || is_linear) || x->rank < 2 || ge_node_int(call->node, "antialias") ||
        ge_node_attribute(call->node, "scales") ||
        !attribute_is(call->node, "keep_aspect_ratio_policy", "stretch", "stretch") ||
        !find_axes(call, &plan)) {
        return GE_UNSUPPORTED;
    }
    GE_TRY(plan_axis(call, &plan, 0));
    GE_TRY(plan_axis(call, &plan, 1));
    setup->cost_ns = 50 + (double)ge_tensor_count(y) / (double)ge_min(plan.channels, 8);
    setup->task_scratch_bytes = is_linear ? plan.input[1] * plan.channels * sizeof(float) : 0;
    plan.tasks = cpu_task_count(call->threads, setup->cost_ns);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Where it is inlined `size` is a constant, and the copy an instruction or two. */
static inline __attribute__((always_inline)) void pick_sized(const resizing *plan, size_t size,
                                                             const char *in, char *out) {
    const cpu_lerp *places = plan->lerps[1];
    _Pragma("GCC unroll 4") for (int64_t i = 0, count = plan->output[1]; i < count; i++) {
        memcpy(out + i * size, in + places[i].index * size, size);
    }
}

static void pick_pixels(const resizing *plan, size_t size, const char *in, char *out) {
    if (size == 1) {
        pick_sized(plan, 1, in, out);
    } else if (size == 3) {
        pick_sized(plan, 3, in, out);
    } else if (size == 4) {
        pick_sized(plan, 4, in, out);
    } else if (size == 12) {
        pick_sized(plan, 12, in, out);
    } else {
        pick_sized(plan, size, in, out);
    }
}

static void resize_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    const resizing *plan = context;
    const cpu_channelwise_kernels *kernels = cpu_kernels_of(call)->channelwise;
    size_t pixel = (size_t)plan->channels * ge_type_size(call->in[0]->type);
    size_t in_row = plan->input[1] * pixel, out_row = plan->output[1] * pixel;
    const char *previous = NULL;
    for (int64_t row = first; row < end && !ge_call_cancelled(call); row++) {
        const cpu_lerp *down = &plan->lerps[0][row % plan->output[0]];
        const char *plane =
            (const char *)call->in[0]->data + row / plan->output[0] * plan->input[0] * in_row;
        const char *in = plane + down->index * in_row;
        char *out = (char *)call->out[0]->data + row * out_row;
        if (plan->is_nearest && in == previous) {
            memcpy(out, out - out_row, out_row);
        } else if (plan->is_nearest) {
            pick_pixels(plan, pixel, in, out);
        } else {
            if (down->fraction != 0) {
                kernels->lerp(1, down, plan->input[1] * plan->channels, (const float *)plane,
                              scratch);
            }
            kernels->lerp(plan->output[1], plan->lerps[1], plan->channels,
                          down->fraction != 0 ? scratch : (const float *)in, (float *)out);
        }
        previous = in;
    }
}

static ge_status run(ge_call *call) {
    const resizing *plan = call->prepared;
    ge_parallel_ranges(call, plan->planes * plan->output[0], 1, plan->tasks, resize_rows, plan);
    return GE_OK;
}

const ge_phases cpu_resize_kernel = {.prepare = prepare, .run = run};

/* Bytes are interpolated as floats, and rounded once at the end. */
ge_status cpu_widen_resize(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *operands[4];
    ge_type type = ge_value_tensor(ge_node_input(node, 0))->type;
    if ((type != GE_UINT8 && type != GE_INT8) || attribute_is(node, "mode", "nearest", "")) {
        return GE_OK;
    }
    for (int32_t i = 0; i < 4; i++) {
        operands[i] = ge_node_input(node, i);
    }
    operands[0] = ge_emit_cast(graph, operands[0], GE_FLOAT32);
    ge_value *y = ge_node_output(ge_emit_like(graph, node, operands, ge_node_input_count(node)), 0);
    y = GE_EMIT(graph, "QuantizeLinear", y, ge_emit_scalar(graph, GE_FLOAT32, &(float){1}),
                ge_emit_scalar(graph, type, &(uint8_t){0}));
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return ge_graph_status(graph);
}
