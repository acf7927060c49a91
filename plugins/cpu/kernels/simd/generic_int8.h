/* The 8-bit vector layer in plain C, for little-endian machines; see vector_int8.h. */
#ifndef CPU_KERNELS_SIMD_GENERIC_INT8_H
#define CPU_KERNELS_SIMD_GENERIC_INT8_H

#define VEC_QUADS 0
#define VEC_QUADS_SIGNED false
#define VEC_SHORT_SUMS 0

VEC_INLINE vec_word vec_load_bytes(const uint8_t *p) {
    return (vec_word){p[0], p[1], p[2], p[3]};
}
VEC_INLINE vec_word vec_load_pairs(const uint8_t *p) {
    return (vec_word)(vec_short){p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]};
}
VEC_INLINE vec_word vec_load_signed_pairs(const uint8_t *p) {
    return (vec_word)(((vec_short)vec_load_pairs(p) ^ 0x80) - 0x80);
}
VEC_INLINE vec_word vec_zip_bytes(const uint8_t *p, const uint8_t *q) {
    return vec_load_bytes(p) | vec_load_bytes(q) << 16;
}
VEC_INLINE vec_word vec_dot_pairs(vec_word sum, vec_word a, vec_word b) {
    return sum + (vec_word)((vec_int)a >> 16) * (vec_word)((vec_int)b >> 16) +
           (vec_word)((vec_int)(a << 16) >> 16) * (vec_word)((vec_int)(b << 16) >> 16);
}
VEC_INLINE vec_int vec_round_to_int(vec x) {
    return vec_to_int(vec_round(x));
}
static inline vec_bytes vec_saturate(const vec_int four[4], vec_short zero) {
    vec_bytes bytes;
    for (int i = 0; i < VEC_BYTES; i++) {
        int64_t value = (int64_t)four[i / VEC_LANES][i % VEC_LANES] + zero[0];
        bytes[i] = (uint8_t)ge_clamp(value, 0, UINT8_MAX);
    }
    return bytes;
}
VEC_INLINE vec_bytes vec_bytes_min(vec_bytes a, vec_bytes b) {
    return b ^ ((a ^ b) & (vec_bytes)(a < b));
}
VEC_INLINE vec_bytes vec_bytes_max(vec_bytes a, vec_bytes b) {
    return b ^ ((a ^ b) & (vec_bytes)(a > b));
}
VEC_INLINE void vec_copy_bytes(uint8_t *to, const uint8_t *from, int64_t count) {
    memcpy(to, from, (size_t)count);
}

#endif
