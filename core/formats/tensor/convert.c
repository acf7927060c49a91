/* Converts data from files and text to the type and rank that are wanted of it. */
#include "tensors.h"

#include <math.h>

ge_constant *ge_constant_from_bytes(ge_module *module, ge_tensor tensor, const void *bytes,
                                    size_t size) {
    if (!ge_type_is_plain(tensor.type)) {
        ge_module_fail(module, GE_INVALID, "raw bytes cannot be read as %s",
                       ge_type_text(tensor.type).text);
        return NULL;
    }
    ge_error error;
    ge_status status = ge_tensor_check(&tensor, &error);
    if (status != GE_OK) {
        ge_module_fail(module, status, "%s", error.message);
        return NULL;
    }
    if (ge_tensor_bytes(&tensor) != size) {
        ge_module_fail(module, GE_INVALID, "%s takes %zu bytes, but the file has %zu for it",
                       ge_tensor_text(&tensor).text, ge_tensor_bytes(&tensor), size);
        return NULL;
    }
    tensor.data = (void *)bytes;
    return ge_constant_create(module, &tensor, true);
}

static ge_status convert_elements(ge_module *module, const ge_tensor *from, const ge_tensor *to) {
    if (!ge_type_is_plain(from->type) || !ge_type_is_plain(to->type)) {
        return ge_module_fail(module, GE_INVALID, "the data is %s where %s is wanted",
                              ge_type_text(from->type).text, ge_type_text(to->type).text);
    }
    bool may_round = from->type == GE_FLOAT64 && to->type == GE_FLOAT32;
    const char *source = from->data;
    char *target = to->data;
    int64_t count = ge_tensor_count(from);
    for (int64_t i = 0; i < count; i++) {
        ge_number number = ge_number_load(from->type, source);
        if (!ge_number_store(number, to->type, target) &&
            !(may_round && isfinite((float)number.real))) {
            return ge_module_fail(module, GE_INVALID,
                                  "the data is %s where %s is wanted, and converting it would "
                                  "change element %" PRId64 " (%s)",
                                  ge_type_name(from->type), ge_type_name(to->type), i,
                                  ge_number_format(from->type, source).text);
        }
        source += ge_type_size(from->type);
        target += ge_type_size(to->type);
    }
    return GE_OK;
}

ge_constant *ge_constant_convert(ge_module *module, ge_constant *constant, ge_type type) {
    if (!constant || type == GE_TYPE_UNKNOWN || type == constant->tensor.type) {
        return constant;
    }
    if (constant->halves && !ge_constant_align(module, constant)) {
        return NULL;
    }
    ge_tensor tensor = constant->tensor;
    tensor.type = type;
    tensor.data = NULL;
    ge_constant *result = ge_constant_create(module, &tensor, false);
    if (result && convert_elements(module, &constant->tensor, &result->tensor) != GE_OK) {
        ge_constant_release(module, result);
        result = NULL;
    }
    ge_constant_release(module, constant);
    return result;
}

ge_constant *ge_constant_contain(ge_module *module, ge_type type, ge_constant *const *items,
                                 int32_t count) {
    ge_tensor words = {.type = type, .rank = 1};
    for (int32_t i = 0; i < count && items[i]; i++) {
        words.shape[0] += ge_item_words(&items[i]->tensor);
    }
    ge_constant *result = ge_constant_create(module, &words, false);
    int64_t *next = result ? result->tensor.data : NULL;
    for (int32_t i = 0; i < count; i++) {
        next = next ? ge_item_write(next, &items[i]->tensor) : NULL;
        ge_constant_release(module, items[i]);
    }
    return result;
}

void ge_tensor_match_rank(ge_tensor *tensor, const ge_tensor *wanted) {
    int32_t rank = ge_tensor_count(tensor) == 1 ? 0 : tensor->rank;
    if (wanted->rank < rank || wanted->rank == tensor->rank) {
        return;
    }
    ge_tensor found = {.rank = GE_UNKNOWN};
    /* Each bit of `kept` is an axis of the result that takes the tensor's next dimension. */
    for (unsigned kept = 0; kept < 1U << wanted->rank; kept++) {
        if (__builtin_popcount(kept) != rank) {
            continue;
        }
        ge_tensor candidate = *tensor;
        candidate.rank = wanted->rank;
        for (int32_t axis = 0, next = 0; axis < wanted->rank; axis++) {
            candidate.shape[axis] = kept >> axis & 1 ? tensor->shape[next++] : 1;
        }
        if (ge_tensor_shapes_agree(&candidate, wanted)) {
            if (found.rank >= 0 && !ge_tensor_same_shape(&found, &candidate)) {
                return;
            }
            found = candidate;
        }
    }
    if (found.rank >= 0) {
        *tensor = found;
    }
}
