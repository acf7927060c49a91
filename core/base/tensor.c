/* Checks and compares types and shapes. */
#include "tensor.h"

#include "bounds.h"

#include <string.h>

const ge_type_info ge_type_table[GE_TYPE_LIMIT] = GE_TYPE_ROWS;

ge_type_set ge_types_of_abi(uint32_t abi_version) {
    ge_type_set types = 0;
    for (int type = 0; type < GE_TYPE_LIMIT; type++) {
        const ge_type_info *info = ge_type_describe(type);
        types |= (ge_type_set)(info->size > 0 && info->abi <= abi_version) << type;
    }
    return types;
}

ge_type ge_type_from_name(const char *name) {
    for (ge_type type = GE_FLOAT32; (int)type < GE_TYPE_LIMIT; type++) {
        if (ge_type_size(type) > 0 && strcmp(ge_type_name(type), name) == 0) {
            return type;
        }
    }
    return GE_TYPE_UNKNOWN;
}

ge_status ge_tensor_check_bounds(const ge_tensor *tensor, ge_error *error) {
    if (tensor->rank < GE_UNKNOWN || tensor->rank > GE_MAX_RANK) {
        return GE_FAIL(error, GE_LIMIT, "a tensor has rank %d, and the limit is %d", tensor->rank,
                       GE_MAX_RANK);
    }
    int64_t count = 1;
    for (int32_t i = 0; i < tensor->rank; i++) {
        if (tensor->shape[i] > 0 && (__builtin_mul_overflow(count, tensor->shape[i], &count) ||
                                     count > GE_MAX_ELEMENTS || (uint64_t)count > SIZE_MAX / 8)) {
            return GE_FAIL(error, GE_LIMIT, "%s has more elements than the limit of 2^40",
                           ge_tensor_text(tensor).text);
        }
    }
    return GE_OK;
}

ge_status ge_tensor_check(const ge_tensor *tensor, ge_error *error) {
    if (ge_type_size(tensor->type) == 0) {
        return GE_FAIL(error, GE_INVALID, "%d is not a tensor type", (int)tensor->type);
    }
    GE_TRY(ge_tensor_check_bounds(tensor, error));
    if (ge_tensor_count(tensor) < 0) {
        return GE_FAIL(error, GE_INVALID, "%s has a negative or unknown dimension",
                       ge_tensor_text(tensor).text);
    }
    return GE_OK;
}

bool ge_tensor_same_shape(const ge_tensor *a, const ge_tensor *b) {
    if (a->type != b->type || a->rank != b->rank) {
        return false;
    }
    for (int32_t i = 0; i < a->rank; i++) {
        if (a->shape[i] != b->shape[i]) {
            return false;
        }
    }
    return true;
}

bool ge_tensor_shapes_agree(const ge_tensor *a, const ge_tensor *b) {
    if (a->rank != b->rank) {
        return a->rank < 0 || b->rank < 0;
    }
    for (int32_t i = 0; i < a->rank; i++) {
        if (a->shape[i] >= 0 && b->shape[i] >= 0 && a->shape[i] != b->shape[i]) {
            return false;
        }
    }
    return true;
}
