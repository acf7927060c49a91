/* What the 8-bit microkernels add to the vector layer.
 *
 * Each 32-bit lane of a `vec_word` holds a sum, a pair of int16_t or a quad of bytes. Sums wrap
 * round. Bytes load as unsigned. Each ISA has its own:
 *
 *   vec_load_bytes(p)             VEC_LANES bytes, one in each lane
 *   vec_load_pairs(p)             twice as many, two in each lane
 *   vec_load_signed_pairs(p)      the same of int8
 *   vec_zip_bytes(p, q)           the pairs (p[i], q[i])
 *   vec_dot_pairs(sum, a, b)      sum + a[0] * b[0] + a[1] * b[1] in each lane
 *   vec_dot_quads(sum, a, b)      the same for quads, if VEC_QUADS and the CPU has the feature;
 *                                 `b` is signed, and `a` too if VEC_QUADS_SIGNED
 *   vec_round_to_int(x)           ties go to even; the value must fit
 *   vec_saturate(four, zero)      four vectors plus `zero`, saturated to bytes from 0 to 255
 *   vec_bytes_min(a, b), vec_bytes_max(a, b)
 *   vec_copy_bytes(to, from, n)   from 1 to VEC_BYTES of them
 *
 * x86_int8.h also has products of bytes with sums of 16 bits, for qsplit.c and qburst.c. The dot
 * products are assembly, so that no file needs flags for an optional extension. */
#ifndef CPU_KERNELS_SIMD_VECTOR_INT8_H
#define CPU_KERNELS_SIMD_VECTOR_INT8_H

#include "vector.h"

#define VEC_BYTES (4 * VEC_LANES)

typedef uint32_t vec_word __attribute__((vector_size(VEC_BYTES)));
typedef int16_t vec_short __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t vec_ushort __attribute__((vector_size(VEC_BYTES)));
typedef uint8_t vec_bytes __attribute__((vector_size(VEC_BYTES)));

#if defined(CPU_ISA_AVX512) || defined(CPU_ISA_AVX2)
#include "x86_int8.h"
#elif defined(CPU_ISA_NEON)
#include "neon_int8.h"
#else
#include "generic_int8.h"
#endif

VEC_INLINE vec_word vec_load_words(const void *p) {
    vec_word v;
    memcpy(&v, p, sizeof v);
    return v;
}

VEC_INLINE void vec_store_words(void *p, vec_word v) {
    memcpy(p, &v, sizeof v);
}

VEC_INLINE vec_word vec_set_word(uint32_t x) {
    return (vec_word){0} + x;
}

/* A cpu_byte_format, broadcast to vectors. */
typedef struct vec_format {
    vec_short zero;
    vec_bytes low, high, flip;
} vec_format;

VEC_INLINE vec_format vec_format_of(cpu_byte_format format) {
    vec_bytes none = {0};
    return (vec_format){(vec_short){0} + (int16_t)format.zero, none + format.low,
                        none + format.high, none + format.flip};
}

/* Rounds four vectors to the bytes of one. */
VEC_INLINE vec_bytes vec_quantize(const vec values[4], const vec_format *format) {
    vec_int whole[4];
    UNROLL for (int i = 0; i < 4; i++) {
        whole[i] = vec_round_to_int(values[i]);
    }
    vec_bytes bytes = vec_saturate(whole, format->zero);
    return vec_bytes_min(vec_bytes_max(bytes, format->low), format->high) ^ format->flip;
}

/* Stores the first `count` bytes. */
VEC_INLINE void vec_store_bytes(uint8_t *p, vec_bytes v, int64_t count) {
    if (count == VEC_BYTES) {
        vec_store_words(p, (vec_word)v);
    } else {
        vec_copy_bytes(p, (const uint8_t *)(vec_bytes[]){v}, count);
    }
}

/* Makes it safe to load `size` bytes where only `count` exist: returns `p`, or else a copy in
 * `spare` that is padded with zeros. */
VEC_INLINE const uint8_t *vec_readable(const uint8_t *p, int64_t count, int64_t size,
                                       uint8_t spare[VEC_BYTES]) {
    if (count >= size) {
        return p;
    }
    memset(spare, 0, VEC_BYTES);
    vec_copy_bytes(spare, p, count);
    return spare;
}

#endif
