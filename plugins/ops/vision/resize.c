/* Resize and Upsample. Every mode is separable, so the kernel resamples one axis after another. */
#include "resample.h"

enum { AS_UPSAMPLE, AS_RESIZE };
enum { STRETCH, NOT_LARGER, NOT_SMALLER }; /* in the order of the schema's choices */

typedef struct resize_plan {
    int32_t count, entries;
    axis_scale axes[GE_MAX_RANK];
    bool by_scales;
    int64_t largest_intermediate;
} resize_plan;

/* Old files leave an operand out by making it empty. */
static const ge_tensor *given(const ge_tensor *operand) {
    return operand && ge_tensor_count(operand) != 0 ? operand : NULL;
}

static ge_status apply_scale(const ge_call *call, double scale, axis_scale *along) {
    /* In float32, 10 * 0.7 is the 7 that was meant. */
    double size =
        along->input < 1 << 24 ? (float)along->input * (float)scale : (double)along->input * scale;
    if (!(scale > 0 && scale < 0x1p62 && size < 0x1p62)) {
        return ge_call_fail(call, "a scale must be positive and finite, but one is %g", scale);
    }
    along->numerator = scale;
    along->denominator = 1;
    along->output = scale == 1 ? along->input : along->input < 0 ? GE_UNKNOWN : (int64_t)size;
    return GE_OK;
}

static ge_status apply_size(const ge_call *call, int64_t size, axis_scale *along) {
    if (size < 0 || (size > 0 && along->input == 0)) {
        return ge_call_fail(call, "axis %d of the shape %s cannot get the size %" PRId64,
                            along->axis, GE_SHAPE_TEXT(call->in[0]), size);
    }
    along->output = size;
    along->numerator = along->input ? (double)size : 1;
    along->denominator = along->input ? (double)along->input : 1;
    return GE_OK;
}

static double scale_of(const axis_scale *along) {
    return along->numerator / along->denominator;
}

static void keep_aspect_ratio(resize_plan *plan, int64_t policy) {
    axis_scale chosen = plan->axes[0];
    bool is_known = true;
    for (int32_t i = 0; i < plan->count; i++) {
        is_known &= plan->axes[i].input >= 0;
        if ((scale_of(&plan->axes[i]) < scale_of(&chosen)) == (policy == NOT_LARGER)) {
            chosen = plan->axes[i];
        }
    }
    for (int32_t i = 0; i < plan->count; i++) {
        axis_scale *along = &plan->axes[i];
        double size = (double)along->input * chosen.numerator / chosen.denominator + 0.5;
        along->numerator = chosen.numerator;
        along->denominator = chosen.denominator;
        along->output = is_known ? (int64_t)fmin(size, 0x1p62) : GE_UNKNOWN;
    }
}

static ge_status list_axes(const ge_call *call, resize_plan *plan) {
    const ge_tensor *x = call->in[0];
    ops_int_list axes;
    uint32_t mask;
    GE_TRY(ops_read_list(call, "axes", -1, &axes));
    GE_TRY(ops_check_distinct_axes(call, &axes, x->rank, &mask));
    plan->count = plan->entries = axes.count ? axes.count : x->rank;
    for (int32_t i = 0; i < plan->count; i++) {
        int32_t axis = axes.count ? (int32_t)axes.items[i] : i;
        plan->axes[i] =
            (axis_scale){.axis = axis, .entry = i, .input = x->shape[axis], .output = GE_UNKNOWN};
    }
    return GE_OK;
}

static ge_status resolve(const ge_call *call, resize_plan *plan) {
    bool is_resize = ops_variant(call) == AS_RESIZE;
    const ge_attribute *attribute = ge_node_attribute(call->node, "scales");
    const ge_tensor *scales = given(call->in[is_resize ? 2 : 1]);
    const ge_tensor *sizes = is_resize ? given(call->in[3]) : NULL;
    ge_tensor stated = {.type = GE_FLOAT32, .rank = 1};
    if (attribute) {
        stated.data = (void *)attribute->pointer;
        stated.shape[0] = attribute->count;
        scales = &stated;
    }
    GE_TRY(list_axes(call, plan));
    if ((scales && ge_tensor_count(scales) < 0) || (sizes && ge_tensor_count(sizes) < 0)) {
        return GE_OK;
    }
    if (!scales == !sizes) {
        return ge_call_fail(call, "exactly one of scales and sizes must be given");
    }
    const ge_tensor *amounts = scales ? scales : sizes;
    plan->by_scales = scales;
    if (ge_tensor_count(amounts) != plan->count) {
        return ops_check_shape(call, amounts, scales ? "scales" : "sizes", GE_COUNTED(plan->count));
    }
    for (int32_t i = 0; amounts->data && i < plan->count; i++) {
        GE_TRY(scales ? apply_scale(call, ops_load(scales, i), &plan->axes[i])
                      : apply_size(call, ops_load_int(sizes, i), &plan->axes[i]));
    }
    int64_t policy = ge_node_int(call->node, "keep_aspect_ratio_policy");
    if (sizes && sizes->data && policy != STRETCH) {
        keep_aspect_ratio(plan, policy);
    }
    return GE_OK;
}

static int transformation_of(const ge_call *call) {
    return ops_variant(call) == AS_RESIZE
               ? (int)ge_node_int(call->node, "coordinate_transformation_mode")
               : ASYMMETRIC;
}

static ge_status infer(ge_call *call) {
    resize_plan plan = {0};
    GE_TRY(resolve(call, &plan));
    ge_copy_shape(call->out[0], call->in[0]);
    for (int32_t i = 0; i < plan.count; i++) {
        call->out[0]->shape[plan.axes[i].axis] = plan.axes[i].output;
    }
    if (transformation_of(call) != CROP_AND_RESIZE) {
        return GE_OK;
    }
    return ops_check_shape(call, given(call->in[1]), "roi", GE_COUNTED(2 * plan.count));
}

/* Drops the axes that stay as they are. Shrinking comes first, to keep intermediates small. */
static ge_status prepare(ge_call *call, ge_setup *setup) {
    resize_plan all = {0};
    GE_TRY(resolve(call, &all));
    resize_plan plan = {.entries = all.entries, .by_scales = all.by_scales};
    for (int32_t i = 0; i < all.count; i++) {
        const axis_scale *along = &all.axes[i];
        if (scale_of(along) != 1 || transformation_of(call) == CROP_AND_RESIZE) {
            int32_t slot = plan.count++;
            for (; slot > 0 && scale_of(&plan.axes[slot - 1]) > scale_of(along); slot--) {
                plan.axes[slot] = plan.axes[slot - 1];
            }
            plan.axes[slot] = *along;
        }
    }
    ge_tensor between = *call->in[0];
    for (int32_t i = 0; i + 1 < plan.count; i++) {
        between.shape[plan.axes[i].axis] = plan.axes[i].output;
        plan.largest_intermediate =
            ge_max(plan.largest_intermediate, ge_count_axes(&between, 0, between.rank));
    }
    setup->scratch_bytes = ops_double_bytes(plan.largest_intermediate) * (plan.count > 2 ? 2 : 1);
    setup->cost_ns =
        100 + 6.0 * (double)(ge_tensor_count(call->in[0]) + ge_tensor_count(call->out[0]));
    return ge_call_keep(call, &plan, sizeof plan);
}

static void start_pass(const ge_call *call, const axis_scale *along, resample_pass *pass) {
    const resize_plan *plan = call->prepared;
    const ge_node *node = call->node;
    const ge_tensor *roi = transformation_of(call) == CROP_AND_RESIZE ? given(call->in[1]) : NULL;
    int old_rounding = scale_of(along) < 1 ? CEIL : FLOOR;
    pass->call = call;
    pass->along = along;
    pass->outer = ge_count_axes(&pass->source, 0, along->axis);
    pass->inner = ge_count_axes(&pass->source, along->axis + 1, pass->source.rank);
    pass->mode = (int)ge_node_int(node, "mode");
    pass->transformation = transformation_of(call);
    pass->rounding =
        ops_variant(call) == AS_RESIZE ? (int)ge_node_int(node, "nearest_mode") : old_rounding;
    pass->in_float32 = plan->by_scales && pass->mode == NEAREST;
    pass->excludes_outside = ge_node_int(node, "exclude_outside");
    pass->cubic_a = ge_node_float(node, "cubic_coeff_a");
    pass->extrapolation = ge_node_float(node, "extrapolation_value");
    pass->roi_start = ops_load_or(roi, along->entry, 0);
    pass->roi_end = ops_load_or(roi, plan->entries + along->entry, 1);
    pass->sharpness = ge_node_int(node, "antialias") ? fmin(scale_of(along), 1) : 1;
}

static ge_status run(ge_call *call) {
    const resize_plan *plan = call->prepared;
    resample_pass pass = {.target = *call->in[0]};
    if (plan->count == 0) {
        ops_copy(call, call->out[0]->data, call->in[0]->data,
                 (int64_t)ge_tensor_bytes(call->in[0]));
    }
    for (int32_t i = 0; i < plan->count; i++) {
        pass.source = pass.target;
        start_pass(call, &plan->axes[i], &pass);
        if (i + 1 == plan->count) {
            pass.target = *call->out[0];
        } else {
            pass.target.shape[plan->axes[i].axis] = plan->axes[i].output;
            bool keeps_type = pass.mode == NEAREST || pass.source.type == GE_FLOAT32;
            pass.target.type = keeps_type ? pass.source.type : GE_FLOAT64;
            pass.target.data = (double *)call->scratch + i % 2 * plan->largest_intermediate;
        }
        ops_resample(&pass);
    }
    return GE_OK;
}

#define RESIZE(KIND)                                                                               \
    .infer = infer, .kernel = {.run = run, .prepare = prepare}, .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("Upsample", 7, "X:T scales?!:float32", "Y:T", "T:any|bfloat16",
       "mode:nearest|linear=nearest scales?:floats", "The forerunner of Resize.",
       RESIZE(AS_UPSAMPLE)),
    OP("Resize", 10, "X:T scales!:float32", "Y:T", "T:any|bfloat16", "mode:nearest|linear=nearest",
       "Scales each axis, by nearest neighbours or linear interpolation.", RESIZE(AS_UPSAMPLE)),
    OP("Resize", 11, "X:T roi?:float|bfloat16 scales?!:float32 sizes?!:int64", "Y:T",
       "T:any|bfloat16",
       "mode:nearest|linear|cubic=nearest antialias:int=0 axes?:ints "
       "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|"
       "pytorch_half_pixel|align_corners|asymmetric|tf_crop_and_resize|"
       "tf_half_pixel_for_nn=half_pixel cubic_coeff_a:float=-0.75 "
       "exclude_outside:int=0 extrapolation_value:float=0 "
       "keep_aspect_ratio_policy:stretch|not_larger|not_smaller=stretch "
       "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil=round_prefer_floor",
       "Resamples to given scales or sizes: nearest, linear or cubic.", RESIZE(AS_RESIZE)),
};

const ops_family ops_resize_family = {OPS(ops)};
