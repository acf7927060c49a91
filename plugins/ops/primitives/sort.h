/* Orders elements of any type by unsigned keys, for ArgMax, ArgMin, TopK and Unique. It is all
 * inline, so that each op gets loops for its own steps and widths. */
#ifndef GE_OPS_PRIMITIVES_SORT_H
#define GE_OPS_PRIMITIVES_SORT_H

#include "element.h"

#define LANES 8
/* Costs for polling, in elements. A random read misses the cache, as does most of a large heap. */
#define CACHE_MISS_COST 8
#define SIFT_COST 32
#define SIGN_BIT (UINT64_C(1) << 63)

static inline uint64_t key_of_double(double value) {
    uint64_t bits;
    value += 0.0; /* makes -0 equal to 0 */
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits ^ ((uint64_t)((int64_t)bits >> 63) | SIGN_BIT);
}

static inline uint64_t key_of_float(const float *value) {
    int32_t bits;
    memcpy(&bits, value, sizeof bits);
    int32_t magnitude = bits & INT32_MAX;
    int32_t sign = bits >> 31; /* no branches, which the signs of real data would defeat */
    uint32_t key = (uint32_t)((magnitude ^ sign) - sign) ^ 0x80000000U;
    key |= (uint32_t)((0x7f800000 - magnitude) >> 31);
    return (uint64_t)key << 32 | key;
}

/* Reads elements as unsigned keys of the same order, with NaN the greatest of all. A `flip` of all
 * ones reverses the order. An `offset` of 1 then wraps the key of NaN round to the greatest
 * again. The key of a string is only its position. */
static inline void ops_read_keys(const ge_tensor *x, int64_t first, int64_t step, int64_t count,
                                 uint64_t flip, uint64_t offset, uint64_t *keys) {
    const float *floats = x->type == GE_FLOAT32 ? ops_at(x, first) : NULL;
    int64_t done = 0;
    for (; floats && step == 1 && done + LANES <= count; done += LANES) {
        float lanes[LANES];
        memcpy(lanes, floats + done, sizeof lanes);
        for (int i = 0; i < LANES; i++) {
            (keys + done)[i] = (key_of_float(lanes + i) ^ flip) - offset;
        }
    }
    if (ge_type_is_float(x->type)) {
        for (int64_t i = done; i < count; i++) {
            uint64_t key = floats ? key_of_float(floats + i * step)
                                  : key_of_double(ops_load(x, first + i * step));
            keys[i] = (key ^ flip) - offset;
        }
        return;
    }
    if (x->type == GE_STRING) {
        for (int64_t i = 0; i < count; i++) {
            keys[i] = (uint64_t)(first + i * step);
        }
        return;
    }
    ops_convert(GE_INT64, keys, 1, x->type, ops_at(x, first), step, count);
    flip ^= x->type == GE_UINT64 ? 0 : SIGN_BIT;
    for (int64_t i = 0; i < count; i++) {
        keys[i] ^= flip;
    }
}

static inline void ops_read_all_keys(const ge_call *call, const ge_tensor *x, int64_t first,
                                     int64_t step, int64_t count, uint64_t flip, uint64_t *keys) {
    GE_FOR_CHUNKS(call, from, end, count, GE_POLL_INTERVAL) {
        ops_read_keys(x, first + from * step, step, end - from, flip, 0, keys + from);
    }
}

/* Items of `width` keys each, which sort by their keys and then by their index. */
typedef struct ops_sort_items {
    const ge_call *call;
    const uint64_t *keys;
    int64_t width;
    const ge_string *strings; /* unless NULL, the keys are positions here */
} ops_sort_items;

static inline int compare_rows(const ops_sort_items *items, int64_t a, int64_t b) {
    GE_FOR_ELEMENTS(items->call, i, items->width) {
        uint64_t left = items->keys[a * items->width + i];
        uint64_t right = items->keys[b * items->width + i];
        int order = items->strings
                        ? ops_compare_strings(items->strings[left], items->strings[right])
                        : (left > right) - (left < right);
        if (order != 0) {
            return order;
        }
    }
    return 0;
}

static inline bool ops_keys_equal(const ops_sort_items *items, int64_t a, int64_t b) {
    return items->width == 1 && !items->strings ? items->keys[a] == items->keys[b]
                                                : compare_rows(items, a, b) == 0;
}

static inline bool precedes(const ops_sort_items *items, int64_t a, int64_t b) {
    if (items->width == 1 && !items->strings) {
        return (items->keys[a] < items->keys[b]) | ((items->keys[a] == items->keys[b]) & (a < b));
    }
    int order = compare_rows(items, a, b);
    return order < 0 || (order == 0 && a < b);
}

/* Puts `item` at or below `slot` in a heap whose root sorts last. */
static inline void sift_down(const ops_sort_items *items, int64_t *restrict heap, int64_t size,
                             int64_t slot, int64_t item) {
    for (int64_t child; (child = 2 * slot + 1) < size; slot = child) {
        child += child + 1 < size && precedes(items, heap[child], heap[child + 1]);
        if (precedes(items, heap[child], item)) {
            break;
        }
        heap[slot] = heap[child];
    }
    heap[slot] = item;
}

/* Lists the first `wanted` of `count` items in order. False if the call was cancelled. */
static inline bool ops_partial_sort(const ops_sort_items *items, int64_t count, int64_t wanted,
                                    int64_t *order) {
    int64_t work = 0;
    int64_t sift_cost = SIFT_COST * (items->width + 1);
    for (int64_t i = wanted - 1; i >= 0; i--) {
        sift_down(items, order, wanted, i, i);
        if (ge_poll(items->call, &work, sift_cost)) {
            return false;
        }
    }
    GE_FOR_ROWS(items->call, i, count - wanted, items->width) {
        if (precedes(items, wanted + i, order[0])) {
            sift_down(items, order, wanted, 0, wanted + i);
            if (ge_poll(items->call, &work, sift_cost)) {
                return false;
            }
        }
    }
    for (int64_t size = wanted - 1; size > 0; size--) {
        int64_t item = order[size];
        order[size] = order[0];
        sift_down(items, order, size, 0, item);
        if (ge_poll(items->call, &work, sift_cost)) {
            return false;
        }
    }
    return true;
}

#endif
