/* What the vector kernels ask of the compiler: inlining, unrolling and shuffles. */
#ifndef GE_IMAGE_UNROLL_H
#define GE_IMAGE_UNROLL_H

/* UNROLL goes before a loop of a constant length, so that its arrays stay in registers.
 * Instrumented code would take too long to compile that way. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#define ALWAYS_INLINE static inline
#define UNROLL
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

/* Picks lanes of `a` and then `b`. `indexes` is a vector type of integers, as wide as their lanes.
 */
#ifdef __clang__
#define SHUFFLE(indexes, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(indexes, a, b, ...) __builtin_shuffle(a, b, (indexes){__VA_ARGS__})
#endif

#endif
