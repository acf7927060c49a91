/* Literals: constants that keep the text of their numbers until an op gives them a type. */
#include "base/number.h"
#include "constant.h"

const char *ge_literal_misfit(const ge_constant *literal, ge_type type) {
    for (int64_t i = 0, count = ge_tensor_count(&literal->tensor); i < count; i++) {
        uint64_t element = 0;
        if (!ge_number_parse(literal->numbers[i], type, &element)) {
            return literal->numbers[i];
        }
    }
    return NULL;
}

ge_constant *ge_literal_as(ge_module *module, const ge_constant *literal, ge_type type) {
    ge_tensor tensor = literal->tensor;
    tensor.type = type;
    tensor.data = NULL;
    ge_constant *constant = ge_constant_create(module, &tensor, false);
    for (int64_t i = 0, count = ge_tensor_count(&tensor); constant && i < count; i++) {
        ge_number_parse(literal->numbers[i], type,
                        (char *)constant->tensor.data + i * ge_type_size(type));
    }
    return constant;
}

bool ge_literal_same_text(const ge_constant *a, const ge_constant *b) {
    if (!a->numbers || !b->numbers) {
        return a->numbers == b->numbers;
    }
    for (int64_t i = 0, count = ge_tensor_count(&a->tensor); i < count; i++) {
        if (strcmp(a->numbers[i], b->numbers[i]) != 0) {
            return false;
        }
    }
    return true;
}
