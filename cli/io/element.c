/* Elements and shapes as numbers and as text. */
#include "io.h"

#include <math.h>

bool is_quantized(ge_type type) {
    return type == GE_INT8 || type == GE_UINT8;
}

long double element_value(const ge_tensor *tensor, int64_t index) {
    const char *element = (const char *)tensor->data + index * ge_type_size(tensor->type);
    if (ge_type_is_float(tensor->type)) {
        return ge_load_float(tensor->type, element);
    }
    int64_t value = ge_load_integer(tensor->type, element);
    return ge_type_is_signed(tensor->type) ? (long double)value : (long double)(uint64_t)value;
}

ge_tensor copy_tensor(const ge_tensor *tensor) {
    ge_tensor copy = *tensor;
    size_t bytes = ge_tensor_bytes(tensor);
    copy.data = allocate_zeroed(bytes, 1);
    if (bytes > 0) {
        memcpy(copy.data, tensor->data, bytes);
    }
    return copy;
}

ge_text number_text(ge_type type, long double value) {
    ge_text result;
    if (type == GE_BOOL) {
        snprintf(result.text, sizeof result.text, "%s", value != 0 ? "true" : "false");
    } else if (isnan(value)) {
        snprintf(result.text, sizeof result.text, "nan");
    } else if (!ge_type_is_float(type)) {
        snprintf(result.text, sizeof result.text, "%.0Lf", value);
    } else {
        bool is_wide = type == GE_FLOAT64;
        for (int digits = is_wide ? 15 : 6; digits <= 17; digits++) {
            snprintf(result.text, sizeof result.text, "%.*g", digits, (double)value);
            double read_back = strtod(result.text, NULL);
            if ((is_wide ? read_back : (float)read_back) == value) {
                break;
            }
        }
    }
    return result;
}

ge_text position_text(const ge_tensor *tensor, int64_t index) {
    int64_t position[GE_MAX_RANK] = {0};
    for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
        position[axis] = index % tensor->shape[axis];
        index /= tensor->shape[axis];
    }
    return ge_shape_text(tensor->rank, position);
}
