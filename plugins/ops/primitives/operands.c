/* Checks operands and attributes, and reads lists of axes and sizes. */
#include "operands.h"

#include "element.h"

ge_status ops_check_shape(const ge_call *call, const ge_tensor *operand, const char *name,
                          int32_t rank, const int64_t *shape) {
    if (!operand || operand->rank < 0) {
        return GE_OK;
    }
    bool fits = operand->rank == rank;
    for (int32_t axis = 0; fits && axis < rank; axis++) {
        int64_t size = shape[axis];
        fits = ge_unify_dimension(&size, operand->shape[axis]);
    }
    if (fits) {
        return GE_OK;
    }
    if (operand == call->in[0]) {
        return ge_call_fail(call, "%s has the shape %s, but needs %s", name, GE_SHAPE_TEXT(operand),
                            ge_shape_text(rank, shape).text);
    }
    return ge_call_fail(call, "%s has the shape %s, but needs %s for an input of shape %s", name,
                        GE_SHAPE_TEXT(operand), ge_shape_text(rank, shape).text,
                        GE_SHAPE_TEXT(call->in[0]));
}

ge_status ops_check_rank(const ge_call *call, const ge_tensor *operand, const char *name,
                         int32_t rank) {
    ge_tensor any;
    GE_TRY(ge_set_rank(call, &any, rank));
    return ops_check_shape(call, operand, name, rank, any.shape);
}

ge_status ops_check_min_rank(const ge_call *call, const ge_tensor *operand, const char *name,
                             int32_t least) {
    if (operand->rank >= 0 && operand->rank < least) {
        return ge_call_fail(call, "%s needs a rank of at least %d, but has the shape %s", name,
                            least, GE_SHAPE_TEXT(operand));
    }
    return GE_OK;
}

ge_status ops_read_size(const ge_call *call, const ge_tensor *operand, const char *name,
                        int64_t least, int64_t *size) {
    *size = operand ? GE_UNKNOWN : *size;
    GE_TRY(ge_check_scalar(call, operand, name));
    if (operand && operand->data) {
        GE_TRY(ge_check_range(call, operand, name, least, INT32_MAX));
        *size = ops_load_int(operand, 0);
    }
    return GE_OK;
}

ge_status ops_read_output_type(const ge_call *call, const char *name, bool needs_float) {
    ge_type type = (ge_type)ge_node_int(call->node, name);
    type = type || call->in_count == 0 ? type : call->in[0]->type;
    call->out[0]->type = type;
    int bits = ge_type_describe(type)->bits;
    bool fits = needs_float ? ge_type_is_float(type) && bits >= 16 : bits > 0;
    return fits ? GE_OK : ge_call_fail(call, "%s cannot be %s", name, ge_type_name(type));
}

ge_status ops_head_size(const ge_call *call, const ge_tensor *x, int64_t heads, int64_t *size) {
    int64_t width = ge_dimension(x, 2);
    *size = width < 0 ? GE_UNKNOWN : width / heads;
    if (width > 0 && width % heads) {
        return ge_call_fail(call, "the shape %s does not divide into %" PRId64 " heads",
                            GE_SHAPE_TEXT(x), heads);
    }
    return GE_OK;
}

ge_status ops_unify_shape(const ge_call *call, ge_tensor *result, const ge_tensor *other,
                          int32_t free_axis) {
    bool fits = result->rank == other->rank;
    for (int32_t i = 0; fits && i < result->rank; i++) {
        fits = i == free_axis || ge_unify_dimension(&result->shape[i], other->shape[i]);
    }
    if (!fits && free_axis >= 0) {
        return ge_call_fail(call, "the shapes %s and %s may differ only at axis %d",
                            GE_SHAPE_TEXT(result), GE_SHAPE_TEXT(other), free_axis);
    }
    return fits ? GE_OK
                : ge_call_fail(call, "the shapes %s and %s must be the same", GE_SHAPE_TEXT(result),
                               GE_SHAPE_TEXT(other));
}

ge_status ops_view_along_axis(const ge_call *call, ge_tensor *view, int32_t *axis) {
    *view = *call->in[0];
    *axis = 0;
    if (ge_node_attribute(call->node, "axis")) {
        return ge_check_node_axis(call, axis);
    }
    view->shape[0] = ge_count_axes(view, 0, view->rank);
    view->rank = 1;
    return GE_OK;
}

void ops_set_output_shapes(const ge_call *call, int32_t first, int32_t rank, const int64_t *shape) {
    for (int32_t i = first; i < call->out_count; i++) {
        ge_set_shape(call->out[i], rank, shape);
    }
}

void ops_reduced_shape(ge_tensor *y, const ge_tensor *x, uint32_t mask, bool keeps_dimensions) {
    y->rank = 0;
    for (int32_t i = 0; i < x->rank; i++) {
        if (keeps_dimensions || !(mask >> i & 1)) {
            y->shape[y->rank++] = mask >> i & 1 ? 1 : x->shape[i];
        }
    }
}

ge_status ops_read_list(const ge_call *call, const char *name, int32_t input, ops_int_list *list) {
    const ge_attribute *attribute = ge_node_attribute(call->node, name);
    const ge_tensor *operand = input >= 0 && input < call->in_count ? call->in[input] : NULL;
    ge_tensor stated = {.type = GE_INT64, .rank = 1};
    *list = (ops_int_list){.is_given = attribute || operand, .is_known = true};
    if (attribute) {
        stated.data = (void *)attribute->pointer;
        stated.shape[0] = attribute->count;
        operand = &stated;
    }
    if (!operand) {
        return GE_OK;
    }
    int64_t count = ge_tensor_count(operand);
    if (count > (int64_t)GE_COUNT_OF(list->items)) {
        return ge_call_fail(call, "%s must be a list of at most %zu values, but has the shape %s",
                            name, GE_COUNT_OF(list->items), GE_SHAPE_TEXT(operand));
    }
    list->count = (int32_t)count;
    list->is_known = count == 0 || (count > 0 && operand->data);
    for (int32_t i = 0; list->is_known && i < count; i++) {
        list->items[i] = ops_load_int(operand, i);
    }
    return GE_OK;
}

ge_status ops_check_axes(const ge_call *call, ops_int_list *axes, int32_t rank, uint32_t *mask) {
    *mask = 0;
    for (int32_t i = 0; i < axes->count; i++) {
        int32_t position;
        GE_TRY(ge_check_axis(call, axes->items[i], rank, &position));
        *mask |= 1U << position;
        axes->items[i] = position;
    }
    return GE_OK;
}

int32_t ops_rank_without(int32_t rank, const ops_int_list *axes) {
    return axes->count == 1 ? rank - 1 : GE_UNKNOWN; /* two may name the same axis */
}

ge_status ops_check_distinct_axes(const ge_call *call, ops_int_list *axes, int32_t rank,
                                  uint32_t *mask) {
    GE_TRY(ops_check_axes(call, axes, rank, mask));
    uint32_t seen = 0;
    for (int32_t i = 0; i < axes->count; i++) {
        if (seen >> axes->items[i] & 1) {
            return ge_call_fail(call, "axis %" PRId64 " is named twice", axes->items[i]);
        }
        seen |= 1U << axes->items[i];
    }
    return GE_OK;
}

ge_status ops_read_shape(const ge_call *call, int32_t input, const char *name, ge_tensor *result) {
    ops_int_list sizes;
    GE_TRY(ops_read_list(call, name, input, &sizes));
    GE_TRY(ge_set_rank(call, result, sizes.count));
    if (sizes.is_known) {
        GE_TRY(ge_check_range(call, call->in[input], name, 0, INT64_MAX));
        ge_set_shape(result, sizes.count, sizes.items);
    }
    return GE_OK;
}

ge_status ops_read_stated_shape(const ge_call *call) {
    int32_t rank;
    const int64_t *shape = ge_node_ints(call->node, "shape", &rank);
    GE_TRY(ge_set_rank(call, call->out[0], rank));
    for (int32_t i = 0; i < rank; i++) {
        if (shape[i] < 0) {
            return ge_call_fail(call, "shape has the negative dimension %" PRId64, shape[i]);
        }
        call->out[0]->shape[i] = shape[i];
    }
    return GE_OK;
}
