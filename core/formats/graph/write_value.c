/* Writes text, numbers and tensors in a graph file. */
#include "writer.h"

#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_/"

void ge_write_text(writer *self, const char *text) {
    static const char words[][6] = {"null", "true", "false", "yes", "no", "on", "off"};
    bool is_plain = strspn(text, LETTERS) > 0 && !text[strspn(text, LETTERS "0123456789.-@")];
    for (size_t i = 0; i < GE_COUNT_OF(words); i++) {
        is_plain = is_plain && strcasecmp(text, words[i]) != 0;
    }
    if (is_plain) {
        put(self, text);
    } else {
        ge_output_quoted(&self->output, text, GE_ESCAPE_YAML);
    }
}

/* The text of a module's strings ends with a NUL, beside any inside it. */
static void put_string(writer *self, ge_string string) {
    if (!ge_string_is_utf8(string)) {
        ge_module_fail(self->names.module, GE_UNSUPPORTED,
                       "a graph file cannot hold a string that is not UTF-8");
    }
    put(self, "\"");
    for (const char *at = string.text; at < string.text + string.length;) {
        char piece[8] = "\\0";
        size_t length = *at ? ge_utf8_escape(&at, GE_ESCAPE_YAML, piece) : (at++, 2);
        ge_output_write(&self->output, piece, length);
    }
    put(self, "\"");
}

/* Nested lists for the axes from `axis` on. Moves the tensor's data past what it has written. */
static void put_elements(writer *self, ge_tensor *tensor, int32_t axis) {
    if (axis < tensor->rank) {
        put(self, "[");
        for (int64_t i = 0; i < tensor->shape[axis]; i++) {
            put(self, i ? ", " : "");
            put_elements(self, tensor, axis + 1);
        }
        put(self, "]");
        return;
    }
    if (tensor->type == GE_STRING) {
        put_string(self, *(const ge_string *)tensor->data);
    } else {
        put(self, ge_number_format(tensor->type, tensor->data).text);
    }
    tensor->data = (char *)tensor->data + ge_type_size(tensor->type);
}

void ge_write_numbers(writer *self, ge_type type, const void *elements, int64_t count) {
    put_elements(self, &(ge_tensor){(void *)elements, type, 1, {count}}, 0);
}

static void put_data(writer *self, ge_tensor tensor) {
    if (!ge_type_is_container(tensor.type)) {
        put_elements(self, &tensor, 0);
        return;
    }
    bool is_optional = tensor.type & GE_OPTIONAL;
    put(self, !is_optional ? "[" : tensor.shape[0] == 0 ? "none" : "");
    ge_tensor item;
    for (int64_t offset = 0; ge_container_next(&tensor, &offset, &item);) {
        put_data(self, item);
        put(self, offset < tensor.shape[0] ? ", " : "");
    }
    put(self, is_optional ? "" : "]");
}

void ge_write_open_tensor(writer *self, const ge_tensor *tensor) {
    const char *weight = ge_names_weight(&self->names, tensor);
    ge_output_format(&self->output, "{type: %s, ", ge_type_text(tensor->type).text);
    if (!weight && tensor->rank > 1) {
        put(self, "shape: ");
        ge_write_numbers(self, GE_INT64, tensor->shape, tensor->rank);
        put(self, ", ");
    }
    put(self, weight ? "weight: " : "value: ");
    if (weight) {
        ge_write_text(self, weight);
    } else if (tensor->rank <= 1) {
        put_data(self, *tensor);
    } else {
        ge_write_numbers(self, tensor->type, tensor->data, ge_tensor_count(tensor));
    }
}

void ge_write_tensor(writer *self, const ge_tensor *tensor) {
    ge_write_open_tensor(self, tensor);
    put(self, "}");
}
