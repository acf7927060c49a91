/* The 8-bit vector layer on AVX2 and AVX-512, with or without VNNI; see vector_int8.h. */
#ifndef CPU_KERNELS_SIMD_X86_INT8_H
#define CPU_KERNELS_SIMD_X86_INT8_H

#define VEC_QUADS_SIGNED false
#define VEC_SHORT_SUMS 1

#ifdef CPU_ISA_AVX512

#define X86(name) _mm512_##name
#define X86_VPDPBUSD "vpdpbusd"
#define VEC_QUADS 1
typedef __m512i x86_integers;

VEC_INLINE vec_word vec_load_bytes(const uint8_t *p) {
    return (vec_word)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p));
}
VEC_INLINE vec_word vec_load_pairs(const uint8_t *p) {
    return (vec_word)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)p));
}
VEC_INLINE vec_word vec_load_signed_pairs(const uint8_t *p) {
    return (vec_word)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)p));
}
VEC_INLINE vec_word vec_zip_bytes(const uint8_t *p, const uint8_t *q) {
    return vec_load_bytes(p) | vec_load_bytes(q) << 16;
}
/* A bit for each lane. */
VEC_INLINE uint64_t vec_nonzero_words(vec_word v) {
    return _mm512_test_epi32_mask((__m512i)v, (__m512i)v);
}
/* Packing works within each 16 bytes, which shuffles the quads. */
VEC_INLINE x86_integers x86_order_quads(x86_integers packed) {
    return _mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), packed);
}
VEC_INLINE void vec_copy_bytes(uint8_t *to, const uint8_t *from, int64_t count) {
    __mmask64 mask = UINT64_MAX >> (VEC_BYTES - count);
    _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
}

#else

#define X86(name) _mm256_##name
#define X86_VPDPBUSD "%{vex%} vpdpbusd"
/* Older assemblers lack AVX-VNNI. */
#if __GNUC__ >= 11 || __clang_major__ >= 13
#define VEC_QUADS 1
#else
#define VEC_QUADS 0
#endif
typedef __m256i x86_integers;

VEC_INLINE vec_word vec_load_bytes(const uint8_t *p) {
    return (vec_word)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p));
}
VEC_INLINE vec_word vec_load_pairs(const uint8_t *p) {
    return (vec_word)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)p));
}
VEC_INLINE vec_word vec_load_signed_pairs(const uint8_t *p) {
    return (vec_word)_mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)p));
}
VEC_INLINE vec_word vec_zip_bytes(const uint8_t *p, const uint8_t *q) {
    __m256i both =
        _mm256_blend_epi32(_mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)p)),
                           _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)q)), 0xcc);
    /* Lane i takes bytes i and 8 + i; an index with its top bit set gives 0. */
    vec_word picks = (vec_word){0, 1, 2, 3, 4, 5, 6, 7} * 0x00010001U + 0x80088000U;
    return (vec_word)_mm256_shuffle_epi8(both, (__m256i)picks);
}
VEC_INLINE uint64_t vec_nonzero_words(vec_word v) {
    return (uint64_t)_mm256_movemask_ps((vec)(v == 0)) ^ 0xff;
}
VEC_INLINE x86_integers x86_order_quads(x86_integers packed) {
    return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}
VEC_INLINE void vec_copy_bytes(uint8_t *to, const uint8_t *from, int64_t count) {
    memcpy(to, from, (size_t)count);
}

#endif

/* The sums of pairs of products of unsigned `a` and signed `b`. They must fit, or they saturate. */
VEC_INLINE vec_short vec_multiply_short(vec_word a, vec_word b) {
    return (vec_short)X86(maddubs_epi16)((x86_integers)a, (x86_integers)b);
}
VEC_INLINE vec_word vec_multiply_pairs(vec_short a, vec_short b) {
    return (vec_word)X86(madd_epi16)((x86_integers)a, (x86_integers)b);
}
/* vec_dot_quads on any CPU, where vec_multiply_short does not saturate. */
VEC_INLINE vec_word vec_dot_modest_quads(vec_word sum, vec_word a, vec_word b) {
    return sum + vec_multiply_pairs(vec_multiply_short(a, b), (vec_short){0} + 1);
}
VEC_INLINE vec_word vec_bytes_abs(vec_word quads) {
    return (vec_word)X86(abs_epi8)((x86_integers)quads);
}

#ifdef CPU_EMULATE_AVX512

/* In plain arithmetic, so that checks can run the kernels for VNNI on any machine. */
VEC_INLINE vec_word vec_dot_pairs(vec_word sum, vec_word a, vec_word b) {
    return sum + vec_multiply_pairs((vec_short)a, (vec_short)b);
}
VEC_INLINE vec_short vec_dot_short(vec_short sum, vec_word a, vec_word b) {
    return (vec_short)((vec_ushort)sum + (vec_ushort)vec_multiply_short(a, b));
}
VEC_INLINE void vec_dot_short_twice(vec_short sums[2], vec_word a, const vec_word b[2]) {
    sums[0] = vec_dot_short(sums[0], a, b[0]);
    sums[1] = vec_dot_short(sums[1], a, b[1]);
}
VEC_INLINE vec_short vec_short_less(vec_short a, vec_ushort b) {
    return (vec_short)((vec_ushort)a - b);
}
VEC_INLINE vec_short vec_start_short(const vec_short *start, vec_word a, vec_word b) {
    return vec_dot_short(*start, a, b);
}
VEC_INLINE vec_short vec_short_ones(void) {
    return (vec_short){0} + 1;
}
static __attribute__((noinline, unused)) vec_word vec_dot_quads(vec_word sum, vec_word a,
                                                                vec_word b) {
    for (int shift = 0; shift < 32; shift += 8) {
        sum += (a << shift >> 24) * (vec_word)((vec_int)(b << shift) >> 24);
    }
    return sum;
}

#else

/* As one unit, or else the compiler multiplies far ahead and runs out of registers. */
VEC_INLINE vec_word vec_dot_pairs(vec_word sum, vec_word a, vec_word b) {
    vec_word product;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=v"(product) : "v"(a), "v"(b));
    return sum;
}
VEC_INLINE vec_short vec_dot_short(vec_short sum, vec_word a, vec_word b) {
    vec_short product;
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %4, %0"
                     : "=v"(sum), "=&v"(product)
                     : "v"(a), "v"(b), "v"(sum));
    return sum;
}
/* Two of those with one `a`. In this order they keep more of the CPU's pipes busy. */
VEC_INLINE void vec_dot_short_twice(vec_short sums[2], vec_word a, const vec_word b[2]) {
    vec_short first = sums[0], second = sums[1], product;
    __asm__ volatile("vpmaddubsw %4, %3, %2\n\tvpmaddubsw %5, %3, %3\n\t"
                     "vpaddw %2, %0, %0\n\tvpaddw %3, %1, %1"
                     : "+v"(first), "+v"(second), "=&v"(product), "+&v"(a)
                     : "v"(b[0]), "v"(b[1]));
    sums[0] = first;
    sums[1] = second;
}
/* a - b, which wraps round. With casts, GCC would hold a loop's sums twice, once in each type. */
VEC_INLINE vec_short vec_short_less(vec_short a, vec_ushort b) {
    __asm__("vpsubw %1, %0, %0" : "+v"(a) : "v"(b));
    return a;
}
VEC_INLINE vec_short vec_start_short(const vec_short *start, vec_word a, vec_word b) {
    vec_short sum;
    __asm__ volatile("vpmaddubsw %3, %2, %0\n\tvpaddw %1, %0, %0"
                     : "=v"(sum)
                     : "m"(*start), "v"(a), "v"(b));
    return sum;
}
/* Loaded on the spot, so that it occupies no register meanwhile. */
VEC_INLINE vec_short vec_short_ones(void) {
    static const uint32_t pair = 0x00010001;
    vec_short ones;
    __asm__ volatile("vpbroadcastd %1, %0" : "=v"(ones) : "m"(pair));
    return ones;
}
VEC_INLINE vec_word vec_dot_quads(vec_word sum, vec_word a, vec_word b) {
    __asm__(X86_VPDPBUSD " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

#endif

VEC_INLINE vec_int vec_round_to_int(vec x) {
    return (vec_int)X86(cvtps_epi32)(x);
}
VEC_INLINE vec_bytes vec_saturate(const vec_int four[4], vec_short zero) {
    x86_integers low = X86(packs_epi32)((x86_integers)four[0], (x86_integers)four[1]);
    x86_integers high = X86(packs_epi32)((x86_integers)four[2], (x86_integers)four[3]);
    return (vec_bytes)x86_order_quads(X86(packus_epi16)(X86(adds_epi16)(low, (x86_integers)zero),
                                                        X86(adds_epi16)(high, (x86_integers)zero)));
}
VEC_INLINE vec_bytes vec_bytes_min(vec_bytes a, vec_bytes b) {
    return (vec_bytes)X86(min_epu8)((x86_integers)a, (x86_integers)b);
}
VEC_INLINE vec_bytes vec_bytes_max(vec_bytes a, vec_bytes b) {
    return (vec_bytes)X86(max_epu8)((x86_integers)a, (x86_integers)b);
}

#endif
