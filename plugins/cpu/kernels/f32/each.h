/* A loop over an array of any length, written once for its whole vectors and its tail. */
#ifndef CPU_KERNELS_F32_EACH_H
#define CPU_KERNELS_F32_EACH_H

#include "fused_activation.h"

/* Runs the statements for each vector of `count` floats, the first of which is number `index`.
 * They see the constant `partial`, which is true for a last vector with only the lanes `tail`. */
#define VEC_FOR_EACH(index, count, ...)                                                            \
    do {                                                                                           \
        vec_tail tail = vec_tail_of((int)((count) & (VEC_LANES - 1)));                             \
        int64_t index = 0; /* NOLINT(bugprone-macro-parentheses): a name */                        \
        for (const bool partial = false; (index) + VEC_LANES <= (count); (index) += VEC_LANES) {   \
            __VA_ARGS__                                                                            \
        }                                                                                          \
        if ((index) < (count)) {                                                                   \
            const bool partial = true;                                                             \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    } while (0)

#endif
