/* The activation of an epilogue, inside a microkernel: a clamp happens in registers, and any other
 * right after the store, while the results are in the first-level cache. */
#ifndef CPU_KERNELS_F32_FUSED_ACTIVATION_H
#define CPU_KERNELS_F32_FUSED_ACTIVATION_H

#include "kernels/simd/vector.h"

extern const cpu_activation_kernels CPU_GROUP(activation);

typedef struct bounds {
    bool has_low, has_high;
    float low, high;
} bounds;

VEC_INLINE bounds bounds_of(const cpu_activation *activation) {
    bool clamps = activation->kind == CPU_CLAMP;
    return (bounds){clamps, clamps && activation->beta != INFINITY, activation->alpha,
                    activation->beta};
}

VEC_INLINE void bounds_apply(bounds limits, vec *sums, int count) {
    if (limits.has_low) {
        UNROLL for (int i = 0; i < count; i++) {
            sums[i] = vec_at_least(sums[i], vec_set(limits.low));
        }
    }
    if (limits.has_high) {
        UNROLL for (int i = 0; i < count; i++) {
            sums[i] = vec_at_most(sums[i], vec_set(limits.high));
        }
    }
}

/* Applies what bounds_apply does not. */
VEC_INLINE void activate_stored(const cpu_activation *activation, int64_t rows, int64_t columns,
                                float *out, int64_t stride) {
    if (activation->kind > CPU_CLAMP) {
        CPU_GROUP(activation).activate(activation, rows, columns, out, stride, out, stride);
    }
}

#endif
