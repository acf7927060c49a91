/* The thin vector layer over which each microkernel is written once.
 *
 * `vec` holds VEC_LANES floats and `vec_int` as many int32_t. Both take C's arithmetic operators,
 * and `vec_int` its shifts and bit operators; a cast between them keeps the bits. Each ISA adds:
 *
 *   vec_set(x), vec_load(p), vec_store(p, v)     any alignment
 *   vec_tail_of(n)                               the first n lanes, for 0 <= n <= VEC_LANES
 *   vec_load_tail(p, t), vec_store_tail(p, v, t) touch only those lanes; the others load as 0
 *   vec_fma(a, b, c), vec_fnma(a, b, c)          c + a * b and c - a * b
 *   vec_at_least(x, low), vec_at_most(x, high)   keep a NaN of x
 *   vec_min(a, b), vec_max(a, b)                 keep a NaN of either
 *   vec_less(a, b), vec_equal(a, b)              a vec_mask, false for NaN
 *   vec_select(mask, if_true, if_false)
 *   vec_sqrt(v), vec_round(v)                    rounding sends ties to even
 *   vec_nonzero_bits(v)                          bit i is set unless lane i is 0
 *   vec_sum(v)                                   of the lanes
 *   vec_zip(a, b, &low, &high)                   a0 b0 a1 b1 ... in two vectors
 *   vec_evens(a, b)                              a0 a2 ... b0 b2 ...
 *   vec_load_halves(p), vec_store_halves(p, v)   float16; only AVX2 and NEON have them
 *   vec_fma_doubles(a, b, c)                     for `vec_double`, which has half as many lanes
 */
#ifndef CPU_KERNELS_SIMD_VECTOR_H
#define CPU_KERNELS_SIMD_VECTOR_H

#include "kernels/table.h"

#include <math.h>
#include <string.h>

/* UNROLL goes before a loop of a constant length, so that the arrays that it indexes stay in
 * registers. Instrumented or emulated, kernels that are unrolled take minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    defined(CPU_EMULATE_AVX512) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#define VEC_INLINE static inline
#define UNROLL
#else
#define VEC_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 36")
#endif
/* Hides where an integer or a pointer came from. The compiler would otherwise compute all the
 * addresses of an unrolled loop ahead, and spill them. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

typedef float vec_four __attribute__((vector_size(4 * sizeof(float))));

#if defined(CPU_ISA_AVX512)
#include "avx512.h"
#elif defined(CPU_ISA_AVX2)
#include "avx2.h"
#elif defined(CPU_ISA_NEON)
#include "neon.h"
#else
#include "generic.h"
#endif

typedef int32_t vec_int __attribute__((vector_size(sizeof(vec))));

VEC_INLINE vec vec_zero(void) {
    return vec_set(0);
}

/* These two steer the compiler in loops that need nearly every register. */
#if defined(CPU_ISA_AVX2) || (defined(CPU_ISA_AVX512) && !defined(CPU_EMULATE_AVX512))
/* Holds a loaded vector in a register, rather than load it again for each use. */
VEC_INLINE vec vec_keep(vec x) {
    __asm__("" : "+v"(x));
    return x;
}
/* sum + a * b in the register that holds `sum`. Left to itself, GCC moves sums and spills them. */
VEC_INLINE vec vec_accumulate(vec sum, vec a, vec b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#else
VEC_INLINE vec vec_keep(vec x) {
    return x;
}
VEC_INLINE vec vec_accumulate(vec sum, vec a, vec b) {
    return vec_fma(a, b, sum);
}
#endif

/* The lanes of a vector that lie among the `remaining` elements, which may be any number. */
VEC_INLINE vec_tail vec_tail_within(int64_t remaining) {
    return vec_tail_of((int)ge_max(0, ge_min(remaining, VEC_LANES)));
}

/* `partial` is a constant, so that only the last vector of a row pays for a tail. */
VEC_INLINE vec vec_load_part(const float *p, bool partial, vec_tail tail) {
    return partial ? vec_load_tail(p, tail) : vec_load(p);
}

VEC_INLINE void vec_store_part(float *p, vec v, bool partial, vec_tail tail) {
    if (partial) {
        vec_store_tail(p, v, tail);
    } else {
        vec_store(p, v);
    }
}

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

VEC_INLINE vec vec_clamp(vec x, vec low, vec high) {
    return vec_at_most(vec_at_least(x, low), high);
}

VEC_INLINE vec vec_abs(vec x) {
    return (vec)((vec_int)x & INT32_MAX);
}

VEC_INLINE vec vec_floor(vec x) {
    vec nearest = vec_round(x);
    return vec_select(vec_less(x, nearest), nearest - 1, nearest);
}

/* Rounds toward zero; the value must fit. */
VEC_INLINE vec_int vec_to_int(vec x) {
    return __builtin_convertvector(x, vec_int);
}

VEC_INLINE vec vec_from_int(vec_int x) {
    return __builtin_convertvector(x, vec);
}

/* The largest lane, or NaN if there is one. */
VEC_INLINE float vec_largest(vec x) {
    UNROLL for (int width = VEC_LANES; width > 1; width /= 2) {
        vec low, high;
        vec_zip(x, x, &low, &high);
        x = vec_max(low, high);
    }
    return x[0];
}

#ifndef CPU_ISA_AVX2
/* The sum of the lanes of each of four vectors. */
VEC_INLINE vec_four vec_sum_four(const vec four[4]) {
    vec low[3], high[3];
    vec_zip(four[0], four[2], &low[0], &high[0]);
    vec_zip(four[1], four[3], &low[1], &high[1]);
    vec_zip(low[0] + high[0], low[1] + high[1], &low[2], &high[2]);
    const union {
        vec whole;
        vec_four parts[VEC_LANES / 4];
    } sums = {low[2] + high[2]};
    vec_four total = sums.parts[0];
    UNROLL for (int i = 1; i < VEC_LANES / 4; i++) {
        total += sums.parts[i];
    }
    return total;
}

/* Transposes a square of VEC_LANES rows. */
VEC_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    UNROLL for (int width = VEC_LANES; width > 1; width /= 2) {
        vec zipped[VEC_LANES];
        UNROLL for (int i = 0; i < VEC_LANES / 2; i++) {
            vec_zip(rows[i], rows[i + VEC_LANES / 2], &zipped[2 * i], &zipped[2 * i + 1]);
        }
        UNROLL for (int i = 0; i < VEC_LANES; i++) {
            rows[i] = zipped[i];
        }
    }
}
#endif

#endif
