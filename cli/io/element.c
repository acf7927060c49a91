/* Elements and shapes as numbers and as text. */
#include "io.h"

#include <math.h>

bool is_floating(ge_type type) {
    return type == GE_FLOAT16 || type == GE_FLOAT32 || type == GE_FLOAT64;
}

bool is_quantized(ge_type type) {
    return type == GE_INT8 || type == GE_UINT8;
}

static float widen_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf((float)fraction, -24)
                                 : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -size : size;
}

long double element_value(const ge_tensor *tensor, int64_t index) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case GE_FLOAT16:
        return widen_half(((const uint16_t *)data)[index]);
    case GE_FLOAT32:
        return ((const float *)data)[index];
    case GE_FLOAT64:
        return ((const double *)data)[index];
    case GE_INT8:
        return ((const int8_t *)data)[index];
    case GE_INT16:
        return ((const int16_t *)data)[index];
    case GE_INT32:
        return ((const int32_t *)data)[index];
    case GE_INT64:
        return ((const int64_t *)data)[index];
    case GE_UINT16:
        return ((const uint16_t *)data)[index];
    case GE_UINT32:
        return ((const uint32_t *)data)[index];
    case GE_UINT64:
        return ((const uint64_t *)data)[index];
    default:
        return ((const uint8_t *)data)[index];
    }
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
    } else if (!is_floating(type)) {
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

static shape_text list_text(const char *prefix, const int64_t *numbers, int32_t count) {
    shape_text result;
    char *end = result.text + sprintf(result.text, "%s[", prefix);
    for (int32_t i = 0; i < count; i++) {
        end += sprintf(end, "%s%" PRId64, i ? ", " : "", numbers[i]);
    }
    sprintf(end, "]");
    return result;
}

shape_text tensor_text(const ge_tensor *tensor) {
    return list_text(ge_type_name(tensor->type), tensor->shape, tensor->rank);
}

shape_text position_text(const ge_tensor *tensor, int64_t index) {
    int64_t position[GE_MAX_RANK] = {0};
    for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
        position[axis] = index % tensor->shape[axis];
        index /= tensor->shape[axis];
    }
    return list_text("", position, tensor->rank);
}
