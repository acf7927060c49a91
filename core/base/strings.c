/* Measures, copies and checks the text of strings, and the items of containers. */
#include "strings.h"

#include <gengine/kit/utf8.h>

/* Adds to `*bytes`. Unless `to` is NULL it also moves the text, to that offset. */
static void walk(const ge_tensor *tensor, char *to, size_t *bytes) {
    ge_tensor item;
    for (int64_t offset = 0;
         ge_type_is_container(tensor->type) && ge_container_next(tensor, &offset, &item);) {
        walk(&item, to, bytes);
    }
    ge_string *strings = tensor->data;
    for (int64_t i = 0, count = ge_tensor_count(tensor); tensor->type == GE_STRING && i < count;
         i++) {
        size_t length = strings[i].length;
        if (to) {
            strings[i].text = memcpy(to + *bytes, length ? strings[i].text : "", length);
            to[*bytes + length] = '\0';
        }
        /* Many elements can share one text, so the sum can pass any size. */
        *bytes =
            length < SIZE_MAX / 4 && *bytes < SIZE_MAX / 4 ? *bytes + length + 1 : SIZE_MAX / 2;
    }
}

size_t ge_strings_bytes(const ge_tensor *tensor) {
    size_t bytes = 0;
    if (ge_type_has_text(tensor->type)) {
        walk(tensor, NULL, &bytes);
    }
    return bytes;
}

void ge_strings_move(const ge_tensor *tensor, char *to) {
    if (ge_type_has_text(tensor->type)) {
        walk(tensor, to, &(size_t){0});
    }
}

bool ge_strings_keep(const ge_tensor *tensor, ge_arena *arena) {
    size_t bytes = ge_strings_bytes(tensor);
    char *text = bytes > 0 ? ge_arena_allocate(arena, bytes, 1) : NULL;
    if (text) {
        ge_strings_move(tensor, text);
    }
    return text || bytes == 0;
}

size_t ge_tensor_copy_bytes(const ge_tensor *tensor) {
    return ge_tensor_bytes(tensor) + ge_strings_bytes(tensor);
}

ge_tensor ge_tensor_copy(const ge_tensor *tensor, void *data) {
    size_t bytes = ge_tensor_bytes(tensor);
    ge_tensor copy = *tensor;
    copy.data = bytes > 0 ? memcpy(data, tensor->data, bytes) : data;
    ge_strings_move(&copy, (char *)data + bytes);
    return copy;
}

bool ge_string_is_utf8(ge_string string) {
    size_t step = 1;
    for (size_t at = 0; step > 0 && at < string.length; at += step) {
        step = ge_utf8_decode(string.text + at, string.length - at, &(uint32_t){0});
    }
    return step > 0;
}

static const char *container_flaw(const ge_tensor *container) {
    if (container->rank != 1) {
        return "a container must have rank 1";
    }
    int64_t offset = 0;
    ge_tensor item;
    for (int64_t count = 0; ge_container_next(container, &offset, &item); count++) {
        const char *flaw = count > 0 && (container->type & GE_OPTIONAL)
                               ? "an optional holds one item at most"
                               : ge_tensor_flaw(&item);
        if (flaw) {
            return flaw;
        }
    }
    return offset == container->shape[0] ? NULL : "its words are not those of whole items";
}

const char *ge_tensor_flaw(const ge_tensor *tensor) {
    if (ge_type_is_container(tensor->type)) {
        return container_flaw(tensor);
    }
    const ge_string *strings = tensor->data;
    for (int64_t i = 0, count = ge_tensor_count(tensor); tensor->type == GE_STRING && i < count;
         i++) {
        if (!strings[i].text && strings[i].length > 0) {
            return "a string has a length, but no text";
        }
    }
    return NULL;
}
