/* Arithmetic and checks on shapes that may be partly unknown. */
#include "ops.h"

#include <stdio.h>

ops_text ops_shape_text(int32_t rank, const int64_t *shape) {
    ops_text result = {"["};
    size_t length = 1;
    for (int32_t i = 0; i < rank && i < GE_MAX_RANK; i++) {
        length += snprintf(result.text + length, sizeof result.text - length,
                           shape[i] < 0 ? "%s?" : "%s%" PRId64, i ? ", " : "", shape[i]);
    }
    snprintf(result.text + length, sizeof result.text - length, rank < 0 ? "...]" : "]");
    return result;
}

void ops_copy_shape(ge_tensor *to, const ge_tensor *from) {
    to->rank = from->rank;
    memmove(to->shape, from->shape, sizeof to->shape);
}

bool ops_same_tensor(const ge_tensor *a, const ge_tensor *b) {
    bool is_same = a->type == b->type && a->rank == b->rank && a->rank >= 0;
    for (int32_t i = 0; is_same && i < a->rank; i++) {
        is_same = a->shape[i] == b->shape[i] && a->shape[i] != GE_UNKNOWN;
    }
    return is_same;
}

ge_status ops_set_rank(const ge_call *call, ge_tensor *tensor, int64_t rank) {
    if (rank > GE_MAX_RANK) {
        return ge_call_fail(call, "the result would have rank %" PRId64 ", but the limit is %d",
                            rank, GE_MAX_RANK);
    }
    tensor->rank = rank < 0 ? GE_UNKNOWN : (int32_t)rank;
    for (int32_t i = 0; i < tensor->rank; i++) {
        tensor->shape[i] = GE_UNKNOWN;
    }
    return GE_OK;
}

int64_t ops_multiply(int64_t a, int64_t b) {
    if (a == 0 || b == 0) {
        return 0;
    }
    if (a < 0 || b < 0) {
        return a == 1 ? b : b == 1 ? a : GE_UNKNOWN;
    }
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t ops_count(const ge_tensor *tensor, int32_t first, int32_t last) {
    int64_t count = 1;
    for (int32_t i = first; i < last; i++) {
        count = ops_multiply(count, tensor->shape[i]);
    }
    return count;
}

bool ops_unify(int64_t *dimension, int64_t other) {
    if (*dimension >= 0) {
        return other < 0 || other == *dimension;
    }
    if (other >= 0 || *dimension == GE_UNKNOWN) {
        *dimension = other;
    }
    return true;
}

ge_status ops_match_shape(const ge_call *call, ge_tensor *result, const ge_tensor *other,
                          int32_t free_axis) {
    bool fits = result->rank == other->rank;
    for (int32_t i = 0; fits && i < result->rank; i++) {
        fits = i == free_axis || ops_unify(&result->shape[i], other->shape[i]);
    }
    if (!fits && free_axis >= 0) {
        return ge_call_fail(call, "the shapes %s and %s may differ only at axis %d",
                            SHAPE_TEXT(result), SHAPE_TEXT(other), free_axis);
    }
    return fits ? GE_OK
                : ge_call_fail(call, "the shapes %s and %s must be the same", SHAPE_TEXT(result),
                               SHAPE_TEXT(other));
}

ge_status ops_broadcast(const ge_call *call, ge_tensor *result, const ge_tensor *operand) {
    ge_tensor wide = {.rank = result->rank > operand->rank ? result->rank : operand->rank};
    for (int32_t back = 1; back <= wide.rank; back++) {
        int64_t a = back <= result->rank ? result->shape[result->rank - back] : 1;
        int64_t b = back <= operand->rank ? operand->shape[operand->rank - back] : 1;
        int64_t *dimension = &wide.shape[wide.rank - back];
        if (a == b || a == 1 || b == 1) {
            *dimension = a == 1 ? b : a;
        } else if (a >= 0 && b >= 0) {
            return ge_call_fail(call, "the shapes %s and %s do not broadcast", SHAPE_TEXT(result),
                                SHAPE_TEXT(operand));
        } else { /* an unknown one may be 1 */
            *dimension = a >= 0 ? a : b >= 0 ? b : GE_UNKNOWN;
        }
    }
    ops_copy_shape(result, &wide);
    return GE_OK;
}

ge_status ops_check_broadcast(const ge_call *call, const ge_tensor *operand,
                              const ge_tensor *target) {
    bool fits = operand->rank <= target->rank;
    for (int32_t back = 1; fits && back <= operand->rank; back++) {
        int64_t size = operand->shape[operand->rank - back];
        fits = size == 1 || ops_unify(&size, target->shape[target->rank - back]);
    }
    return fits ? GE_OK
                : ge_call_fail(call, "the shape %s does not broadcast to %s", SHAPE_TEXT(operand),
                               SHAPE_TEXT(target));
}

ge_status ops_check_single(const ge_call *call, const ge_tensor *operand, const char *name) {
    int64_t count = operand ? ge_tensor_count(operand) : 1;
    if (count >= 0 && count != 1) {
        return ge_call_fail(call, "%s must have one element, but has the shape %s", name,
                            SHAPE_TEXT(operand));
    }
    return GE_OK;
}

ge_status ops_axis(const ge_call *call, int64_t axis, int32_t rank, int32_t *position) {
    bool fits = axis >= -rank && axis < rank;
    *position = fits ? (int32_t)(axis < 0 ? axis + rank : axis) : 0;
    return fits ? GE_OK
                : ge_call_fail(call, "axis %" PRId64 " is out of range for rank %d", axis, rank);
}

ge_status ops_check_axis(const ge_call *call, int32_t *position) {
    return ops_axis(call, ge_node_int(call->node, "axis"), call->in[0]->rank, position);
}

int32_t ops_node_axis(const ge_call *call, int32_t rank) {
    int64_t axis = ge_node_int(call->node, "axis");
    return (int32_t)(axis < 0 ? axis + rank : axis);
}

ops_around ops_around_axis(const ge_tensor *tensor, int32_t axis) {
    return (ops_around){ops_count(tensor, 0, axis), tensor->shape[axis],
                        ops_count(tensor, axis + 1, tensor->rank)};
}

ge_status ops_view_along_axis(const ge_call *call, ge_tensor *view, int32_t *axis) {
    *view = *call->in[0];
    *axis = 0;
    if (ge_node_attribute(call->node, "axis")) {
        return ops_check_axis(call, axis);
    }
    view->shape[0] = ops_count(view, 0, view->rank);
    view->rank = 1;
    return GE_OK;
}

void ops_reduced_shape(ge_tensor *y, const ge_tensor *x, uint32_t mask, bool keeps_dimensions) {
    y->rank = 0;
    for (int32_t i = 0; i < x->rank; i++) {
        if (keeps_dimensions || !(mask >> i & 1)) {
            y->shape[y->rank++] = mask >> i & 1 ? 1 : x->shape[i];
        }
    }
}

ge_status ops_read_list(const ge_call *call, const char *name, int32_t input, ops_list *list) {
    const ge_attribute *attribute = ge_node_attribute(call->node, name);
    const ge_tensor *operand = input >= 0 && input < call->in_count ? call->in[input] : NULL;
    ge_tensor stated = {.type = GE_INT64, .rank = 1};
    *list = (ops_list){.is_given = attribute || operand, .is_known = true};
    if (attribute) {
        stated.data = (void *)attribute->pointer;
        stated.shape[0] = attribute->count;
        operand = &stated;
    }
    if (!operand) {
        return GE_OK;
    }
    int64_t count = ge_tensor_count(operand);
    if (count > (int64_t)COUNT_OF(list->items)) {
        return ge_call_fail(call, "%s must be a list of at most %zu values, but has the shape %s",
                            name, COUNT_OF(list->items), SHAPE_TEXT(operand));
    }
    list->count = (int32_t)count;
    list->is_known = count == 0 || (count > 0 && operand->data);
    for (int32_t i = 0; list->is_known && i < count; i++) {
        list->items[i] = ops_load_int(operand, i);
    }
    return GE_OK;
}

ge_status ops_axis_set(const ge_call *call, ops_list *axes, int32_t rank, uint32_t *mask) {
    *mask = 0;
    for (int32_t i = 0; i < axes->count; i++) {
        int32_t position;
        TRY(ops_axis(call, axes->items[i], rank, &position));
        *mask |= 1U << position;
        axes->items[i] = position;
    }
    return GE_OK;
}

int32_t ops_rank_without(int32_t rank, const ops_list *axes) {
    return axes->count == 1 ? rank - 1 : GE_UNKNOWN; /* two may name the same axis */
}

ge_status ops_axes(const ge_call *call, ops_list *axes, int32_t rank, uint32_t *mask) {
    TRY(ops_axis_set(call, axes, rank, mask));
    uint32_t seen = 0;
    for (int32_t i = 0; i < axes->count; i++) {
        if (seen >> axes->items[i] & 1) {
            return ge_call_fail(call, "axis %" PRId64 " is named twice", axes->items[i]);
        }
        seen |= 1U << axes->items[i];
    }
    return GE_OK;
}
