/* ONNX's ops on strings. */
#ifndef TEXT_STRINGS_H
#define TEXT_STRINGS_H

#include <gengine/kit/base.h>

extern const ge_op strings_hash, strings_normalizer, strings_split, strings_tfidf,
    strings_tokenizer;

ge_status text_register_strings(ge_registry *registry);

/* Why a regular expression could not be matched. Each follows "element N". */
#define STRINGS_NOT_UTF8 "is not UTF-8"
#define STRINGS_GAVE_UP "is too costly for the regular expression"

/* `text` may be NULL, for none. */
static inline ge_string strings_view(const char *text) {
    return (ge_string){text, text ? strlen(text) : 0};
}

static inline ge_string strings_slice(ge_string text, size_t start, size_t end) {
    return (ge_string){start < end ? text.text + start : NULL, end - start};
}

/* The bytes of all elements of a string tensor. */
static inline size_t strings_total_length(const ge_tensor *tensor) {
    size_t total = 0;
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        total += ((const ge_string *)tensor->data)[i].length;
    }
    return total;
}

#endif
