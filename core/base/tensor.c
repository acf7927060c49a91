/* Checks and compares types and shapes. */
#include "tensor.h"

#include "bounds.h"

#include <string.h>

const ge_type_info ge_type_table[GE_TYPE_LIMIT] = GE_TYPE_ROWS;

bool ge_types_have(ge_type_set types, int64_t type) {
    if (type < 0 || type >= 2 * GE_OPTIONAL || !ge_type_size(ge_type_element((ge_type)type))) {
        return false;
    }
    return types >> (type & GE_OPTIONAL   ? GE_OPTIONAL_BIT
                     : type & GE_SEQUENCE ? GE_SEQUENCE_BIT
                                          : type) &
           1;
}

ge_type_set ge_types_of_abi(uint32_t abi_version) {
    ge_type_set types = abi_version >= 3 ? (ge_type_set)3 << GE_SEQUENCE_BIT : 0;
    for (int type = 0; type < GE_TYPE_LIMIT; type++) {
        const ge_type_info *info = ge_type_describe(type);
        types |= (ge_type_set)(info->size > 0 && info->abi <= abi_version) << type;
    }
    return types;
}

ge_type ge_types_first(ge_type_set types) {
    int bit = __builtin_ctzll(types);
    return bit == GE_OPTIONAL_BIT ? GE_OPTIONAL : bit == GE_SEQUENCE_BIT ? GE_SEQUENCE : bit;
}

ge_type ge_type_from_name(const char *name) {
    int end = strchr(name, '(') ? 2 * GE_OPTIONAL : GE_TYPE_LIMIT;
    for (ge_type type = GE_FLOAT32; (int)type < end; type++) {
        if (ge_type_exists(type) &&
            strcmp(end == GE_TYPE_LIMIT ? ge_type_name(type) : ge_type_text(type).text, name) ==
                0) {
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
                                     count > GE_MAX_ELEMENTS || (uint64_t)count > SIZE_MAX / 16)) {
            return GE_FAIL(error, GE_LIMIT, "%s has more elements than the limit of 2^40",
                           ge_tensor_text(tensor).text);
        }
    }
    return GE_OK;
}

ge_status ge_tensor_check(const ge_tensor *tensor, ge_error *error) {
    if (!ge_type_exists(tensor->type)) {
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
