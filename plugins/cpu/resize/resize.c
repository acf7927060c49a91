/* The tuned Resize: nearest or linear, along two neighbouring axes, in either layout. */
#include "resize.h"
#include "loops/tasks.h"

/* The tensor is seen as [planes, height, width, channels]. */
typedef struct resizing {
    int64_t planes, channels, tasks;
    int64_t input[2], output[2];
    cpu_lerp *lerps[2];
} resizing;

/* Output `i` lies at (step * i + start) / divisor. Whole numbers keep ties exact. */
typedef struct coordinate_map {
    int64_t step, start, divisor;
} coordinate_map;

static bool attribute_is(const ge_node *node, const char *name, const char *word,
                         const char *fallback) {
    const char *stated = ge_node_string(node, name);
    return strcmp(stated ? stated : fallback, word) == 0;
}

static bool has_coordinate_mode(const ge_node *node, const char *mode) {
    return attribute_is(node, "coordinate_transformation_mode", mode, "asymmetric");
}

/* Its divisor is even, or 0 for a mode that is left to the reference kernel. */
static coordinate_map coordinate_map_of(const ge_node *node, int64_t input, int64_t output) {
    if (has_coordinate_mode(node, "asymmetric") ||
        has_coordinate_mode(node, "tf_half_pixel_for_nn")) {
        return (coordinate_map){2 * input, has_coordinate_mode(node, "asymmetric") ? 0 : input,
                                2 * output};
    }
    if (output == 1 && (has_coordinate_mode(node, "align_corners") ||
                        has_coordinate_mode(node, "pytorch_half_pixel"))) {
        return (coordinate_map){0, 0, 2};
    }
    if (has_coordinate_mode(node, "align_corners")) {
        return (coordinate_map){2 * (input - 1), 0, 2 * (output - 1)};
    }
    bool is_centered =
        has_coordinate_mode(node, "half_pixel") || has_coordinate_mode(node, "pytorch_half_pixel");
    return (coordinate_map){2 * input, input - output, is_centered ? 2 * output : 0};
}

/* What to add to a numerator, so that rounding down rounds as the node wants. */
static int64_t rounding_of(const ge_node *node, int64_t divisor, bool shrinks) {
    const char *old = shrinks ? "ceil" : "floor";
    if (attribute_is(node, "nearest_mode", "floor", old) ||
        attribute_is(node, "nearest_mode", "ceil", old)) {
        return attribute_is(node, "nearest_mode", "ceil", old) ? divisor - 1 : 0;
    }
    return divisor / 2 - attribute_is(node, "nearest_mode", "round_prefer_floor", old);
}

static ge_status plan_axis(ge_call *call, resizing *plan, int axis) {
    int64_t input = plan->input[axis], output = plan->output[axis];
    if (ge_max(input, output) > 1 << 20) {
        return GE_UNSUPPORTED;
    }
    coordinate_map map = coordinate_map_of(call->node, input, output);
    if (map.divisor == 0) {
        return GE_UNSUPPORTED;
    }
    plan->lerps[axis] = ge_call_allocate(call, output * sizeof(cpu_lerp));
    bool is_nearest = attribute_is(call->node, "mode", "nearest", "");
    map = input == output ? (coordinate_map){2, 0, 2} : map;
    map.start += is_nearest ? rounding_of(call->node, map.divisor, output < input) : 0;
    for (int64_t i = 0; plan->lerps[axis] && i < output; i++) {
        int64_t at = ge_clamp(map.step * i + map.start, 0, (input - 1) * map.divisor);
        double fraction = is_nearest ? 0 : (double)(at % map.divisor) / (double)map.divisor;
        plan->lerps[axis][i] = (cpu_lerp){(int32_t)(at / map.divisor), (float)fraction};
    }
    return plan->lerps[axis] ? GE_OK : GE_NO_MEMORY;
}

/* Whether the scales, if there are any, are exactly the ratios of the sizes. */
static bool scales_are_exact(const ge_call *call) {
    const ge_tensor *x = call->in[0], *scales = call->in[ge_node_version(call->node) < 11 ? 1 : 2];
    int32_t count;
    const int64_t *axes = ge_node_ints(call->node, "axes", &count);
    for (int64_t i = 0; scales && i < ge_tensor_count(scales); i++) {
        int64_t axis = count ? (axes[i] + x->rank) % x->rank : i;
        if ((double)x->shape[axis] * ((const float *)scales->data)[i] !=
            (double)call->out[0]->shape[axis]) {
            return false;
        }
    }
    return attribute_is(call->node, "keep_aspect_ratio_policy", "stretch", "stretch");
}

/* False if axes change that are not two neighbours. */
static bool find_axes(const ge_tensor *x, const ge_tensor *y, resizing *plan) {
    int32_t down = 0;
    for (plan->planes = 1; down < x->rank - 2 && x->shape[down] == y->shape[down]; down++) {
        plan->planes *= x->shape[down];
    }
    memcpy(plan->input, x->shape + down, sizeof plan->input);
    memcpy(plan->output, y->shape + down, sizeof plan->output);
    plan->channels = 1;
    for (int32_t axis = down + 2; axis < x->rank; axis++) {
        plan->channels *= x->shape[axis] == y->shape[axis] ? x->shape[axis] : 0;
    }
    return plan->channels > 0;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *y = call->out[0];
    resizing plan = {0};
    if (x->type != GE_FLOAT32 || x->rank < 2 || attribute_is(call->node, "mode", "cubic", "") ||
        ge_node_int(call->node, "antialias") || ge_node_attribute(call->node, "scales") ||
        !scales_are_exact(call) || !find_axes(x, y, &plan)) {
        return GE_UNSUPPORTED;
    }
    GE_TRY(plan_axis(call, &plan, 0));
    GE_TRY(plan_axis(call, &plan, 1));
    setup->cost_ns = 50 + (double)ge_tensor_count(y) / (double)ge_min(plan.channels, 8);
    setup->task_scratch_bytes = plan.input[1] * plan.channels * sizeof(float);
    plan.tasks = cpu_task_count(call->threads, setup->cost_ns);
    return ge_call_keep(call, &plan, sizeof plan);
}

static void resize_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    const resizing *plan = context;
    const cpu_channelwise_kernels *kernels = cpu_kernels_of(call)->channelwise;
    int64_t in_row = plan->input[1] * plan->channels, out_row = plan->output[1] * plan->channels;
    for (int64_t row = first; row < end && !ge_call_cancelled(call); row++) {
        const cpu_lerp *down = &plan->lerps[0][row % plan->output[0]];
        const float *in =
            (const float *)call->in[0]->data + row / plan->output[0] * plan->input[0] * in_row;
        if (down->fraction != 0) {
            kernels->lerp(1, down, in_row, in, scratch);
        }
        kernels->lerp(plan->output[1], plan->lerps[1], plan->channels,
                      down->fraction != 0 ? scratch : in + down->index * in_row,
                      (float *)call->out[0]->data + row * out_row);
    }
}

static ge_status run(ge_call *call) {
    const resizing *plan = call->prepared;
    ge_parallel_ranges(call, plan->planes * plan->output[0], 1, plan->tasks, resize_rows, plan);
    return GE_OK;
}

const ge_phases cpu_resize_kernel = {.prepare = prepare, .run = run};
