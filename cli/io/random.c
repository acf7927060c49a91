/* Makes up the inputs that bench and diff are not given. */
#include "io.h"

/* The size that another input gives to a named dimension, or else 1. */
static int64_t dimension_size(const input_set *inputs, const ge_model *model, const char *name) {
    for (size_t i = 0; name && i < inputs->count; i++) {
        const ge_port *port = ge_model_input(model, i);
        const ge_tensor *known =
            inputs->values[i] && !inputs->is_fed[i] ? &inputs->items[i].tensor : &port->tensor;
        for (int32_t axis = 0; axis < known->rank; axis++) {
            const char *other = port->dimension_names[axis];
            if (other && strcmp(name, other) == 0 && known->shape[axis] >= 0) {
                return known->shape[axis];
            }
        }
    }
    return 1;
}

/* A few words, from a random one to the end of the sentence. */
static ge_string random_words(uint32_t bits) {
    static const char sentence[] = " on a bright morning the old ferry left the harbour with 12 "
                                   "passengers, and nobody asked where it was going.";
    const char *start = strchr(sentence + bits % (sizeof sentence / 2), ' ') + 1;
    return (ge_string){start, strlen(start)};
}

/* Floats lie in [-1, 1). Integers of over 8 bits are 0 or 1, since they may be indices. */
static void fill_random(const ge_tensor *tensor, unsigned short *seed) {
    size_t size = ge_type_size(tensor->type);
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        uint32_t bits = (uint32_t)jrand48(seed);
        double real = bits / 2147483648.0 - 1;
        if (tensor->type == GE_FLOAT32) {
            ((float *)tensor->data)[i] = (float)real;
        } else if (tensor->type == GE_FLOAT64) {
            ((double *)tensor->data)[i] = real;
        } else if (tensor->type == GE_FLOAT16) {
            ((uint16_t *)tensor->data)[i] = (bits >> 16 & 0x87FF) | 0x3000; /* 1/8 to 1/2 */
        } else if (tensor->type == GE_STRING) {
            ((ge_string *)tensor->data)[i] = random_words(bits);
        } else if (ge_type_is_float(tensor->type)) {
            bool has_sign = ge_narrow_format(tensor->type).sign;
            uint16_t code = ge_narrow_from_double(tensor->type, has_sign ? real : fabs(real), true);
            memcpy((char *)tensor->data + i * size, &code, size);
        } else if (is_quantized(tensor->type)) {
            int64_t word = ge_type_is_signed(tensor->type) ? (int32_t)bits : (int64_t)bits;
            ((uint8_t *)tensor->data)[i] = word >> (32 - ge_type_describe(tensor->type)->bits);
        } else { /* zeroed and little-endian */
            ((uint8_t *)tensor->data)[i * size] = bits >> 31;
        }
    }
}

bool inputs_randomize(input_set *inputs, const ge_model *model, ge_error *error) {
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < inputs->count; i++) {
        const ge_port *port = ge_model_input(model, i);
        if (inputs->values[i] || may_be_left_out(port)) {
            continue;
        }
        if (ge_type_is_container(port->tensor.type)) {
            return fail(error, "input '%s' is a sequence, which states no shapes; pass it with -i",
                        port->name);
        }
        if (port->tensor.rank < 0) {
            return fail(error, "input '%s' has no shape; give it one with --shape, or pass -i",
                        port->name);
        }
        ge_tensor *tensor = &inputs->items[i].tensor;
        *tensor = port->tensor;
        size_t bytes = ge_type_size(tensor->type);
        bool overflows = false;
        for (int32_t axis = 0; axis < tensor->rank; axis++) {
            if (tensor->shape[axis] < 0) {
                tensor->shape[axis] = dimension_size(inputs, model, port->dimension_names[axis]);
            }
            overflows |= __builtin_mul_overflow(bytes, tensor->shape[axis], &bytes);
        }
        tensor->data = overflows ? NULL : calloc(bytes ? bytes : 1, 1);
        if (!tensor->data) {
            return fail(error, "no memory for input '%s', of %s", port->name,
                        ge_tensor_text(tensor).text);
        }
        fill_random(tensor, seed);
    }
    return true;
}
