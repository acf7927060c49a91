/* Vectors of four floats, which hold a box, and which every CPU that gengine runs on has. */
#ifndef GE_DETECT_VECTOR_H
#define GE_DETECT_VECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LANES 4
typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int32_t vector_mask __attribute__((vector_size(4 * LANES)));

static inline vector vector_load(const float *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void vector_store(float *to, vector value) {
    memcpy(to, &value, sizeof value);
}

static inline vector vector_select(vector_mask mask, vector yes, vector no) {
    return (vector)((mask & (vector_mask)yes) | (~mask & (vector_mask)no));
}

/* Both give `b` if either is NaN. */
static inline vector vector_min(vector a, vector b) {
    return vector_select(a < b, a, b);
}
static inline vector vector_max(vector a, vector b) {
    return vector_select(a > b, a, b);
}

static inline bool vector_any(vector_mask mask) {
    uint64_t halves[2];
    memcpy(halves, &mask, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

#endif
