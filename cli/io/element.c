/* The values and positions of elements of any type. */
#include "io.h"

bool is_quantized(ge_type type) {
    return type == GE_INT8 || type == GE_UINT8 ||
           (ge_type_is_narrow(type) && !ge_type_is_float(type));
}

long double element_value(const ge_tensor *tensor, int64_t index) {
    const char *element = (const char *)tensor->data + index * ge_type_size(tensor->type);
    if (ge_type_is_float(tensor->type)) {
        return ge_load_float(tensor->type, element);
    }
    int64_t value = ge_load_integer(tensor->type, element);
    return ge_type_is_signed(tensor->type) ? (long double)value : (long double)(uint64_t)value;
}

/* Returns the size of a tensor's text. With `to`, it copies that there and points to the copy. */
static size_t gather_text(const ge_tensor *tensor, char *to) {
    size_t size = 0;
    if (tensor->type == GE_STRING) {
        ge_string *strings = tensor->data;
        for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
            if (to && strings[i].length) {
                strings[i].text = memcpy(to + size, strings[i].text, strings[i].length);
            }
            size += strings[i].length;
        }
    } else if (ge_type_element(tensor->type) == GE_STRING) {
        ge_tensor item;
        for (int64_t offset = 0; ge_container_next(tensor, &offset, &item);) {
            size += gather_text(&item, to ? to + size : NULL);
        }
    }
    return size;
}

ge_tensor copy_tensor(const ge_tensor *tensor) {
    ge_tensor copy = *tensor;
    size_t bytes = ge_tensor_bytes(tensor);
    copy.data = allocate_zeroed(bytes + gather_text(tensor, NULL), 1);
    if (bytes > 0) {
        memcpy(copy.data, tensor->data, bytes);
        gather_text(&copy, (char *)copy.data + bytes);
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
