/* Reads and checks the operands of ops. */
#include "ops.h"

#include <math.h>

bool gpu_is_known(const ge_value *value) {
    return !value || ge_value_is_constant(value) || ge_value_follows_from_shapes(value);
}

gpu_list gpu_read_list(const gpu_call *call, const char *attribute, int32_t input) {
    gpu_list list = {0};
    const int64_t *stated = attribute ? ge_node_ints(call->node, attribute, &list.count) : NULL;
    const gpu_view *view = &call->in[input];
    if (list.count == 0 && gpu_is_constant(*view)) {
        stated = NULL;
        list.count = (int32_t)ge_min(gpu_count(*view), INT32_MAX);
    }
    if (list.count > (int32_t)GE_COUNT_OF(list.items)) {
        gpu_decline(call->builder, "a list has more than %zu items", GE_COUNT_OF(list.items));
        list.count = 0;
    }
    for (int32_t i = 0; i < list.count; i++) {
        /* Beyond any size, so that it means the same as INT64_MAX. */
        list.items[i] =
            stated ? ge_clamp(stated[i], -(INT64_C(1) << 52), INT64_C(1) << 52)
                   : (int64_t)fmin(
                         fmax(gpu_load(&view->buffer->source, gpu_offset_of(view, i)), -0x1p52),
                         0x1p52);
    }
    return list;
}

gpu_view gpu_along_axis(gpu_builder *builder, gpu_view list, int32_t axis, int32_t rank) {
    list = gpu_reshape(builder, list, gpu_shaped(GE_COUNTED(gpu_count(list))));
    while (list.rank < rank - axis) {
        list = gpu_insert_axis(list, list.rank, 1);
    }
    return list;
}

double gpu_lowest(ge_type type) {
    return ge_type_is_signed(type) ? fmax(-gpu_highest(type) - 1, -GPU_INTEGER_LIMIT) : 0;
}

double gpu_highest(ge_type type) {
    int bits = 8 * (int)ge_type_size(type) - ge_type_is_signed(type);
    return fmin(ldexp(1, bits) - 1, GPU_INTEGER_LIMIT);
}

gpu_view gpu_check_type(gpu_builder *builder, gpu_view x, ge_type type) {
    return ge_type_is_float(type) || type == GE_BOOL
               ? x
               : gpu_apply_numbers(builder, GPU_CHECK_INTEGER, x, gpu_lowest(type),
                                   gpu_highest(type));
}
