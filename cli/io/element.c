/* The values and positions of elements of any type. */
#include "io.h"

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

ge_text position_text(const ge_tensor *tensor, int64_t index) {
    int64_t position[GE_MAX_RANK] = {0};
    for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
        position[axis] = index % tensor->shape[axis];
        index /= tensor->shape[axis];
    }
    return ge_shape_text(tensor->rank, position);
}
