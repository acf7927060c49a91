/* The vector layer on 64-bit Arm's NEON; vector.h describes it. */
#ifndef CPU_KERNELS_SIMD_NEON_H
#define CPU_KERNELS_SIMD_NEON_H

#include <arm_neon.h>

#define CPU_GROUP(name) cpu_##name##_neon
#define VEC_LANES 4
#define VEC_REGISTERS 32

typedef float32x4_t vec;
typedef float64x2_t vec_double;
typedef uint32x4_t vec_mask;
typedef int vec_tail;

VEC_INLINE vec vec_set(float x) {
    return vdupq_n_f32(x);
}
VEC_INLINE vec vec_load(const float *p) {
    return vld1q_f32(p);
}
VEC_INLINE void vec_store(float *p, vec v) {
    vst1q_f32(p, v);
}
VEC_INLINE vec_tail vec_tail_of(int count) {
    return count;
}
VEC_INLINE vec vec_load_tail(const float *p, vec_tail tail) {
    if (tail == VEC_LANES) {
        return vld1q_f32(p);
    }
    return (vec){tail > 0 ? p[0] : 0, tail > 1 ? p[1] : 0, tail > 2 ? p[2] : 0, 0};
}
VEC_INLINE void vec_store_tail(float *p, vec v, vec_tail tail) {
    if (tail == VEC_LANES) {
        vst1q_f32(p, v);
        return;
    }
    if (tail & 2) {
        vst1_f32(p, vget_low_f32(v));
    }
    if (tail & 1) {
        p[tail - 1] = tail & 2 ? v[2] : v[0];
    }
}
VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}
VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return vfmsq_f32(c, a, b);
}
VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return vcltq_f32(a, b);
}
VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return vceqq_f32(a, b);
}
VEC_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false) {
    return vbslq_f32(mask, if_true, if_false);
}
VEC_INLINE vec vec_at_least(vec x, vec low) {
    return vmaxq_f32(x, low);
}
VEC_INLINE vec vec_at_most(vec x, vec high) {
    return vminq_f32(x, high);
}
VEC_INLINE vec vec_min(vec a, vec b) {
    return vminq_f32(a, b);
}
VEC_INLINE vec vec_max(vec a, vec b) {
    return vmaxq_f32(a, b);
}
VEC_INLINE vec vec_sqrt(vec x) {
    return vsqrtq_f32(x);
}
VEC_INLINE vec vec_round(vec x) {
    return vrndnq_f32(x);
}
VEC_INLINE unsigned vec_nonzero_bits(vec x) {
    return vaddvq_u32(vbicq_u32((uint32x4_t){1, 2, 4, 8}, vceqzq_f32(x)));
}
VEC_INLINE float vec_sum(vec x) {
    return vaddvq_f32(x);
}
VEC_INLINE void vec_zip(vec a, vec b, vec *low, vec *high) {
    *low = vzip1q_f32(a, b);
    *high = vzip2q_f32(a, b);
}
VEC_INLINE vec vec_load_halves(const uint16_t *p) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}
VEC_INLINE void vec_store_halves(uint16_t *p, vec v) {
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}
VEC_INLINE vec vec_evens(vec a, vec b) {
    return vuzp1q_f32(a, b);
}
VEC_INLINE vec_double vec_fma_doubles(vec_double a, vec_double b, vec_double c) {
    return vfmaq_f64(c, a, b);
}

#endif
