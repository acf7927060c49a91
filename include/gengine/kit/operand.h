/* Checks operands and attributes. An absent operand passes, as does a shape that may yet fit. A
 * check that fails has recorded its message. */
#ifndef GENGINE_KIT_OPERAND_H
#define GENGINE_KIT_OPERAND_H

#include "element.h"
#include "parallel.h"
#include "shape.h"

/* A negative dimension of `shape` allows any size. */
GE_OUT_OF_LINE ge_status ge_check_shape(const ge_call *call, const ge_tensor *operand,
                                        const char *name, int32_t rank, const int64_t *shape) {
    if (!operand || operand->rank < 0) {
        return GE_OK;
    }
    bool fits = operand->rank == rank;
    for (int32_t axis = 0; fits && axis < rank; axis++) {
        fits = ge_unify_dimension(&(int64_t){shape[axis]}, operand->shape[axis]);
    }
    return fits ? GE_OK
                : ge_call_fail(call, "%s has the shape %s, but needs %s", name,
                               GE_SHAPE_TEXT(operand), ge_shape_text(rank, shape).text);
}

/* The number of elements, in any shape. */
GE_OUT_OF_LINE ge_status ge_check_count(const ge_call *call, const ge_tensor *operand,
                                        const char *name, int64_t count) {
    int64_t has = operand ? ge_tensor_count(operand) : GE_UNKNOWN;
    if (has >= 0 && count >= 0 && has != count) {
        return ge_call_fail(call, "the size of %s must be %" PRId64 ", but is %" PRId64, name,
                            count, has);
    }
    return GE_OK;
}

/* Run: every integer is from `least` to `most`. It also fails if the run is cancelled meanwhile. */
GE_OUT_OF_LINE ge_status ge_check_range(const ge_call *call, const ge_tensor *operand,
                                        const char *name, int64_t least, int64_t most) {
    int64_t count = operand ? ge_tensor_count(operand) : 0;
    GE_FOR_ELEMENTS(call, i, count) {
        int64_t value = ge_load_integer(operand->type, (const char *)operand->data +
                                                           i * ge_type_size(operand->type));
        if (value < least || value > most) {
            return ge_call_fail(call,
                                "%s holds %" PRId64 ", which is not from %" PRId64 " to %" PRId64,
                                name, value, least, most);
        }
    }
    return count > GE_POLL_INTERVAL && ge_call_cancelled(call) ? GE_CANCELLED : GE_OK;
}

/* Reads an int attribute that must be from `least` to INT32_MAX. */
GE_OUT_OF_LINE ge_status ge_read_count(const ge_call *call, const char *name, int64_t least,
                                       int64_t *count) {
    *count = ge_node_int(call->node, name);
    if (*count < least || *count > INT32_MAX) {
        return ge_call_fail(call, "%s must be from %" PRId64 " to 2^31 - 1, but is %" PRId64, name,
                            least, *count);
    }
    return GE_OK;
}

#endif
