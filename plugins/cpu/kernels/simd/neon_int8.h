/* The 8-bit vector layer on NEON, with or without its dot products; see vector_int8.h. */
#ifndef CPU_KERNELS_SIMD_NEON_INT8_H
#define CPU_KERNELS_SIMD_NEON_INT8_H

#define VEC_QUADS 1
#define VEC_QUADS_SIGNED true
#define VEC_SHORT_SUMS 0

VEC_INLINE vec_word vec_load_bytes(const uint8_t *p) {
    uint32_t four;
    memcpy(&four, p, sizeof four);
    return (vec_word)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
}
VEC_INLINE vec_word vec_load_pairs(const uint8_t *p) {
    return (vec_word)vmovl_u8(vld1_u8(p));
}
VEC_INLINE vec_word vec_load_signed_pairs(const uint8_t *p) {
    return (vec_word)vmovl_s8(vld1_s8((const int8_t *)p));
}
VEC_INLINE vec_word vec_zip_bytes(const uint8_t *p, const uint8_t *q) {
    uint32_t first, second;
    memcpy(&first, p, sizeof first);
    memcpy(&second, q, sizeof second);
    return (vec_word)vmovl_u8(vzip1_u8(vcreate_u8(first), vcreate_u8(second)));
}
VEC_INLINE vec_word vec_dot_pairs(vec_word sum, vec_word a, vec_word b) {
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return sum + (vec_word)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}
VEC_INLINE vec_word vec_dot_quads(vec_word sum, vec_word a, vec_word b) {
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
/* NEON multiplies by one lane, so these two take a word in memory and spare its broadcast. */
VEC_INLINE vec_word vec_dot_quads_by(vec_word sum, const void *word, vec_word b) {
    float a;
    memcpy(&a, word, sizeof a);
    __asm__ volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %2.16b, %1.4b[0]"
                     : "+w"(sum)
                     : "w"(a), "w"(b));
    return sum;
}
VEC_INLINE vec_word vec_dot_pairs_by(vec_word sum, const void *word, vec_word b) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    int16x8_t halves = (int16x8_t)vqtbl1q_u8((uint8x16_t)b, order);
    uint32_t pair;
    memcpy(&pair, word, sizeof pair);
    int32x4_t first = vmlal_lane_s16((int32x4_t)sum, vget_low_s16(halves), vcreate_s16(pair), 0);
    return (vec_word)vmlal_high_lane_s16(first, halves, vcreate_s16(pair), 1);
}
VEC_INLINE vec_int vec_round_to_int(vec x) {
    return (vec_int)vcvtnq_s32_f32(x);
}
VEC_INLINE vec_bytes vec_saturate(const vec_int four[4], vec_short zero) {
    int16x8_t low = vqmovn_high_s32(vqmovn_s32((int32x4_t)four[0]), (int32x4_t)four[1]);
    int16x8_t high = vqmovn_high_s32(vqmovn_s32((int32x4_t)four[2]), (int32x4_t)four[3]);
    return (vec_bytes)vqmovun_high_s16(vqmovun_s16(vqaddq_s16(low, (int16x8_t)zero)),
                                       vqaddq_s16(high, (int16x8_t)zero));
}
VEC_INLINE vec_bytes vec_bytes_min(vec_bytes a, vec_bytes b) {
    return (vec_bytes)vminq_u8((uint8x16_t)a, (uint8x16_t)b);
}
VEC_INLINE vec_bytes vec_bytes_max(vec_bytes a, vec_bytes b) {
    return (vec_bytes)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b);
}
VEC_INLINE void vec_copy_bytes(uint8_t *to, const uint8_t *from, int64_t count) {
    memcpy(to, from, (size_t)count);
}

#endif
