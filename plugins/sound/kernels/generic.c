/* The kernels in vectors of four floats, which the compiler turns into SSE2, NEON or plain code. */
#include "kernels.h"

#include <math.h>

#define TABLE sound_generic_kernels
#define NAME "sound.generic"
#define TARGET
#define LANES 4

typedef float vector __attribute__((vector_size(16), may_alias));

static inline vector load_quads(const float *const *rows, int64_t index) {
    vector quads;
    memcpy(&quads, rows[0] + index, sizeof quads);
    return quads;
}

static inline void store_quads(float *const *rows, int64_t index, vector quads) {
    memcpy(rows[0] + index, &quads, sizeof quads);
}

static inline vector zip_low(vector a, vector b) {
    return (vector){a[0], b[0], a[1], b[1]};
}

static inline vector zip_high(vector a, vector b) {
    return (vector){a[2], b[2], a[3], b[3]};
}

static inline vector square_root(vector x) {
    return (vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

#include "table.h"
