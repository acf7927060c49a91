/* Arithmetic and checks on shapes, which may be partly unknown as plugin.h describes. */
#ifndef GENGINE_KIT_SHAPE_H
#define GENGINE_KIT_SHAPE_H

#include "base.h"

#include <stdio.h>

/* A string by value, which lasts for the enclosing expression. */
typedef struct ge_text {
    char text[24 * GE_MAX_RANK];
} ge_text;

/* For messages: ge_call_fail(call, "... %s", GE_SHAPE_TEXT(tensor)) gives "[?, 3, 224]". */
GE_COLD ge_text ge_shape_text(int32_t rank, const int64_t *shape) {
    ge_text result = {"["};
    size_t length = 1;
    for (int32_t i = 0; i < rank && i < GE_MAX_RANK; i++) {
        length += snprintf(result.text + length, sizeof result.text - length,
                           shape[i] < 0 ? "%s?" : "%s%" PRId64, i ? ", " : "", shape[i]);
    }
    snprintf(result.text + length, sizeof result.text - length, rank < 0 ? "...]" : "]");
    return result;
}
#define GE_SHAPE_TEXT(tensor) (ge_shape_text((tensor)->rank, (tensor)->shape).text)

/* A type in full, as a graph file writes it: "float32" or "optional(sequence(int64))". */
GE_COLD ge_text ge_type_text(ge_type type) {
    bool is_optional = type & GE_OPTIONAL, is_sequence = type & GE_SEQUENCE;
    ge_text result;
    snprintf(result.text, sizeof result.text, "%s%s%s%.*s", is_optional ? "optional(" : "",
             is_sequence ? "sequence(" : "", ge_type_name(ge_type_element(type)),
             is_optional + is_sequence, "))");
    return result;
}

/* With the type, such as "float32[1, ?, 3]". A container shows no shape. */
GE_COLD ge_text ge_tensor_text(const ge_tensor *tensor) {
    ge_text result = ge_type_text(tensor->type);
    if (!ge_type_is_container(tensor->type)) {
        size_t length = strlen(result.text);
        snprintf(result.text + length, sizeof result.text - length, "%.220s",
                 GE_SHAPE_TEXT(tensor));
    }
    return result;
}

/* GE_UNKNOWN if the tensor is absent or is not known to have that axis. */
static inline int64_t ge_dimension(const ge_tensor *tensor, int32_t axis) {
    return tensor && axis >= 0 && axis < tensor->rank ? tensor->shape[axis] : GE_UNKNOWN;
}

/* `rank` may be GE_UNKNOWN. Does nothing for an absent tensor. */
static inline void ge_set_shape(ge_tensor *tensor, int32_t rank, const int64_t *shape) {
    if (tensor) {
        tensor->rank = rank;
        memmove(tensor->shape, shape, ge_max(rank, 0) * sizeof *shape);
    }
}

/* Copies the rank and the shape. */
static inline void ge_copy_shape(ge_tensor *to, const ge_tensor *from) {
    to->rank = from->rank;
    memmove(to->shape, from->shape, sizeof to->shape);
}

/* Gives the tensor that many unknown dimensions, and fails above GE_MAX_RANK. */
GE_OUT_OF_LINE ge_status ge_set_rank(const ge_call *call, ge_tensor *tensor, int64_t rank) {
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

/* Whether two dimensions are sure to be equal in every run. */
static inline bool ge_same_dimension(int64_t a, int64_t b) {
    return a == b && a != GE_UNKNOWN;
}

/* The same for two shapes. Types are not compared. */
static inline bool ge_same_shape(const ge_tensor *a, const ge_tensor *b) {
    bool is_same = a->rank == b->rank && a->rank >= 0;
    for (int32_t i = 0; is_same && i < a->rank; i++) {
        is_same = ge_same_dimension(a->shape[i], b->shape[i]);
    }
    return is_same;
}

/* The same, with types. */
static inline bool ge_same_type_and_shape(const ge_tensor *a, const ge_tensor *b) {
    return a->type == b->type && ge_same_shape(a, b);
}

/* The product of two dimensions: negative if it is unknown, INT64_MAX if it overflows. */
static inline int64_t ge_multiply_dimensions(int64_t a, int64_t b) {
    if (a == 0 || b == 0) {
        return 0;
    }
    if (a < 0 || b < 0) {
        return a == 1 ? b : b == 1 ? a : GE_UNKNOWN;
    }
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/* The product of dimensions `first` to `end - 1`; negative if it is unknown. */
static inline int64_t ge_count_axes(const ge_tensor *tensor, int32_t first, int32_t end) {
    int64_t count = 1;
    for (int32_t i = first; i < end; i++) {
        count = ge_multiply_dimensions(count, tensor->shape[i]);
    }
    return count;
}

/* Makes `*dimension` the better known of two that must be equal. False if they cannot be. */
static inline bool ge_unify_dimension(int64_t *dimension, int64_t other) {
    if (*dimension >= 0) {
        return other < 0 || other == *dimension;
    }
    if (other >= 0 || *dimension == GE_UNKNOWN) {
        *dimension = other;
    }
    return true;
}

/* Fails unless the operand is absent or may have exactly one element. */
GE_OUT_OF_LINE ge_status ge_check_scalar(const ge_call *call, const ge_tensor *operand,
                                         const char *name) {
    int64_t count = operand ? ge_tensor_count(operand) : 1;
    if (count >= 0 && count != 1) {
        return ge_call_fail(call, "%s must have one element, but has the shape %s", name,
                            GE_SHAPE_TEXT(operand));
    }
    return GE_OK;
}

#endif
