/* Constants, which stay on the host until a step reads them. Each is then laid out for that step.
 */
#include "builder.h"

#include <gengine/kit/element.h>
#include <math.h>

gpu_view gpu_add_constant(gpu_builder *builder, gpu_source source, gpu_view layout) {
    gpu_view view = gpu_add_buffer(builder, GPU_CONSTANTS, layout, false);
    view.buffer->source = view.buffer == &builder->spare_buffer ? (gpu_source){0} : source;
    return view;
}

gpu_view gpu_add_table(gpu_builder *builder, gpu_view layout, float **data) {
    if (gpu_count(layout) > builder->limits->buffer_range / 4) {
        gpu_decline(builder, "its table of positions passes the device's buffer range");
    }
    *data = gpu_allocate(builder, gpu_count(layout), sizeof **data);
    return gpu_add_constant(builder, (gpu_source){.data = *data, .type = GE_FLOAT32}, layout);
}

gpu_view gpu_number(gpu_builder *builder, double number) {
    float *data;
    gpu_view view = gpu_add_table(builder, (gpu_view){0}, &data);
    if (data) {
        *data = (float)number;
    }
    return view;
}

static double load_element(ge_type type, const void *data, int64_t offset) {
    const char *element = (const char *)data + offset * (int64_t)ge_type_size(type);
    return ge_type_is_float(type)    ? ge_load_float(type, element)
           : ge_type_is_signed(type) ? (double)ge_load_integer(type, element)
                                     : (double)ge_load_bits(type, element);
}

gpu_dequantization gpu_read_dequantization(const ge_node *node) {
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    const ge_value *scales = ge_node_input(node, 1), *zeros = ge_node_input(node, 2);
    gpu_dequantization found = {.scales = ge_value_data(scales),
                                .scale_type = ge_value_tensor(scales)->type,
                                .zero_points = ge_value_data(zeros),
                                .length = 1,
                                .inner = INT64_MAX};
    if (ge_tensor_count(ge_value_tensor(scales)) > 1) {
        int64_t axis = ge_node_int(node, "axis");
        axis += axis < 0 ? x->rank : 0;
        found.length = x->shape[axis];
        found.inner = ge_count_axes(x, (int32_t)axis + 1, x->rank);
        found.block = ge_node_int(node, "block_size");
    }
    return found;
}

double gpu_load(const gpu_source *source, int64_t offset) {
    double number = load_element(source->type, source->data, offset);
    const gpu_dequantization *by = &source->dequantization;
    if (!by->scales) {
        return number;
    }
    int64_t line = offset / by->inner, at = line % by->length;
    if (by->block > 0) {
        at = line / by->length * ge_ceil_div(by->length, by->block) + at / by->block;
        at = at * by->inner + offset % by->inner;
    }
    number -= by->zero_points ? load_element(source->type, by->zero_points, at) : 0;
    return (float)(number * load_element(by->scale_type, by->scales, at));
}

/* Without the axes that repeat. */
static gpu_view distinct_elements(gpu_view view) {
    for (int32_t axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = view.strides[axis] == 0 ? ge_min(view.shape[axis], 1) : view.shape[axis];
    }
    return view;
}

bool gpu_is_within(gpu_view constant, double limit) {
    gpu_view view = gpu_coalesce(distinct_elements(constant));
    for (int64_t i = 0, count = gpu_count(view); i < count; i++) {
        double number = gpu_load(&view.buffer->source, gpu_offset_of(&view, i));
        if (isfinite(number) && fabs(number) > limit) {
            return false;
        }
    }
    return true;
}

void gpu_check_exact(gpu_builder *builder, gpu_view constant) {
    const gpu_source *source = &constant.buffer->source;
    if (!ge_type_is_float(source->type) && !source->dequantization.scales &&
        ge_type_size(source->type) > 2 && !gpu_is_within(constant, GPU_INTEGER_LIMIT)) {
        gpu_decline(builder, "a constant has an integer of 2^24 or more");
    }
}

gpu_view gpu_on_device(gpu_builder *builder, gpu_view view, bool may_be_half) {
    if (!gpu_is_constant(view)) {
        return view;
    }
    gpu_check_exact(builder, view);
    gpu_view distinct = distinct_elements(view);
    gpu_view packed = gpu_add_buffer(builder, GPU_CONSTANTS, gpu_dense(distinct, gpu_row_major()),
                                     may_be_half && builder->limits->float16);
    packed.buffer->packs = gpu_coalesce(distinct);
    return gpu_broadcast(packed, view);
}
