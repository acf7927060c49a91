/* Reads and writes sequences and optionals. Programs may include it as well as plugins.
 *
 * A container is a tensor of rank 1 and of 8-byte words. It holds its items one after another, each
 * as its rank, its dimensions, and its elements padded with zeros to a whole word. So it is copied
 * like any tensor, two sequences are joined by joining their words, and an empty one has none. */
#ifndef GENGINE_KIT_CONTAINER_H
#define GENGINE_KIT_CONTAINER_H

#include "base.h"

/* The type of a container's items. */
static inline ge_type ge_type_item(ge_type type) {
    return (ge_type)(type & ~(type & GE_OPTIONAL ? GE_OPTIONAL : GE_SEQUENCE));
}

/* The words that a tensor takes as an item; GE_UNKNOWN if its shape is not known. */
static inline int64_t ge_item_words(const ge_tensor *item) {
    return ge_tensor_count(item) < 0 ? GE_UNKNOWN
                                     : 1 + item->rank + (int64_t)((ge_tensor_bytes(item) + 7) / 8);
}

/* Writes an item at `words`, and returns the word after it. If `item->data` is NULL, the caller
 * writes the elements, from `words + 1 + item->rank` on. Strings keep pointing to their text. */
static inline int64_t *ge_item_write(int64_t *words, const ge_tensor *item) {
    int64_t *end = words + ge_item_words(item);
    end[-1] = 0;
    words[0] = item->rank;
    memcpy(words + 1, item->shape, (size_t)item->rank * sizeof *words);
    if (item->data) {
        memcpy(words + 1 + item->rank, item->data, ge_tensor_bytes(item));
    }
    return end;
}

/* Makes `item` a view of the item at word `*offset`, which starts as 0, and moves that past it.
 * False at the end, and at words that are no item; then `*offset` is short of the end. */
GE_OUT_OF_LINE bool ge_container_next(const ge_tensor *container, int64_t *offset,
                                      ge_tensor *item) {
    int64_t left = container->shape[0] - *offset;
    if (left <= 0) {
        return false;
    }
    int64_t *words = (int64_t *)container->data + *offset;
    if (words[0] < 0 || words[0] > GE_MAX_RANK || words[0] >= left) {
        return false;
    }
    item->type = ge_type_item(container->type);
    item->rank = (int32_t)words[0];
    item->data = words + 1 + item->rank;
    int64_t product = 2 * (int64_t)sizeof(ge_string); /* so that no size below overflows */
    for (int32_t i = 0; i < item->rank; i++) {
        item->shape[i] = words[1 + i];
        if (words[1 + i] < 0 ||
            __builtin_mul_overflow(product, ge_max(words[1 + i], 1), &product)) {
            return false;
        }
    }
    if (ge_item_words(item) > left || (ge_type_is_container(item->type) && item->rank != 1)) {
        return false;
    }
    *offset += ge_item_words(item);
    return true;
}

/* How many items it has. */
static inline int64_t ge_container_length(const ge_tensor *container) {
    int64_t length = 0;
    ge_tensor item;
    for (int64_t offset = 0; ge_container_next(container, &offset, &item);) {
        length++;
    }
    return length;
}

#endif
