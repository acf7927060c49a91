/* The vector layer in plain C, on the compiler's portable vectors; vector.h describes it. */
#ifndef CPU_KERNELS_SIMD_GENERIC_H
#define CPU_KERNELS_SIMD_GENERIC_H

#define CPU_GROUP(name) cpu_##name##_generic
#define VEC_LANES 4
#define VEC_REGISTERS 16

typedef float vec __attribute__((vector_size(16)));
typedef double vec_double __attribute__((vector_size(16)));
typedef int32_t vec_mask __attribute__((vector_size(16)));
typedef int vec_tail;

VEC_INLINE vec vec_set(float x) {
    return (vec){x, x, x, x};
}
VEC_INLINE vec vec_load(const float *p) {
    vec v;
    memcpy(&v, p, sizeof v);
    return v;
}
VEC_INLINE void vec_store(float *p, vec v) {
    memcpy(p, &v, sizeof v);
}
VEC_INLINE vec_tail vec_tail_of(int count) {
    return count;
}
VEC_INLINE float vec_load_lane(const float *p, int lane, vec_tail tail) {
    float x = 0;
    if (lane < tail) {
        memcpy(&x, (const char *)p + lane * sizeof x, sizeof x);
    }
    return x;
}
/* These two are out of line, since unrolled kernels would hold hundreds of copies. */
GE_OUT_OF_LINE vec vec_load_tail(const float *p, vec_tail tail) {
    if (tail == VEC_LANES) {
        return vec_load(p);
    }
    return (vec){vec_load_lane(p, 0, tail), vec_load_lane(p, 1, tail), vec_load_lane(p, 2, tail)};
}
GE_OUT_OF_LINE void vec_store_tail(float *p, vec v, vec_tail tail) {
    if (tail == VEC_LANES) {
        vec_store(p, v);
        return;
    }
    UNROLL for (int lane = 0; lane < VEC_LANES - 1; lane++) {
        if (lane < tail) {
            memcpy((char *)p + lane * sizeof *p, &(float){v[lane]}, sizeof *p);
        }
    }
}
VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return a * b + c;
}
VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return c - a * b;
}
VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return a < b;
}
VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return a == b;
}
VEC_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false) {
    return (vec)((mask & (vec_mask)if_true) | (~mask & (vec_mask)if_false));
}
VEC_INLINE vec vec_at_least(vec x, vec low) {
    return vec_select(x < low, low, x);
}
VEC_INLINE vec vec_at_most(vec x, vec high) {
    return vec_select(high < x, high, x);
}
VEC_INLINE vec vec_min(vec a, vec b) {
    return vec_select((a < b) | ~vec_equal(a, a), a, b);
}
VEC_INLINE vec vec_max(vec a, vec b) {
    return vec_select((b < a) | ~vec_equal(a, a), a, b);
}
VEC_INLINE vec vec_sqrt(vec x) {
    return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}
VEC_INLINE vec vec_round(vec x) {
    /* From 2^23 on a float has no fraction, so adding that much rounds. */
    vec_mask sign = (vec_mask)x & INT32_MIN;
    vec size = (vec)((vec_mask)x ^ sign), whole = vec_set(0x1p23F);
    return (vec)((vec_mask)vec_select(size < whole, size + whole - whole, size) | sign);
}
VEC_INLINE unsigned vec_nonzero_bits(vec x) {
    return (x[0] != 0) | (x[1] != 0) << 1 | (x[2] != 0) << 2 | (x[3] != 0) << 3;
}
VEC_INLINE float vec_sum(vec x) {
    return (x[0] + x[2]) + (x[1] + x[3]);
}
VEC_INLINE void vec_zip(vec a, vec b, vec *low, vec *high) {
    *low = (vec){a[0], b[0], a[1], b[1]};
    *high = (vec){a[2], b[2], a[3], b[3]};
}
VEC_INLINE vec vec_evens(vec a, vec b) {
    return (vec){a[0], a[2], b[0], b[2]};
}
VEC_INLINE vec_double vec_fma_doubles(vec_double a, vec_double b, vec_double c) {
    return a * b + c;
}

#endif
