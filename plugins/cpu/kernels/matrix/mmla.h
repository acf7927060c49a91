/* Arm's matrix instructions, SMMLA for bytes and BFMMLA for bfloat16.
 *
 * Either multiplies two rows by two columns, over two words of 32 bits. Each operand has both words
 * of one row or column, then those of the other. The four sums lie row by row. */
#ifndef CPU_KERNELS_MATRIX_MMLA_H
#define CPU_KERNELS_MATRIX_MMLA_H

#include "kernels/simd/vector_int8.h"

/* A register tile has this many pairs of rows, and of columns. */
enum { MMLA_ROW_PAIRS = 3, MMLA_COLUMN_PAIRS = 8, MMLA_ROWS = 2 * MMLA_ROW_PAIRS };

VEC_INLINE vec_word mmla_bytes(vec_word sums, vec_word rows, vec_word columns) {
    __asm__ volatile(".arch armv8.6-a\n\tsmmla %0.4s, %1.16b, %2.16b"
                     : "+w"(sums)
                     : "w"(rows), "w"(columns));
    return sums;
}

VEC_INLINE vec_word mmla_bfloat16(vec_word sums, vec_word rows, vec_word columns) {
    __asm__ volatile(".arch armv8.6-a\n\tbfmmla %0.4s, %1.8h, %2.8h"
                     : "+w"(sums)
                     : "w"(rows), "w"(columns));
    return sums;
}

VEC_INLINE vec_word mmla_load_rows(const void *upper, const void *lower) {
    uint64_t first, second;
    memcpy(&first, upper, sizeof first);
    memcpy(&second, lower, sizeof second);
    return (vec_word)(uint64x2_t){first, second};
}

/* From two steps of four columns: the operand for the first two columns, or for the others. */
VEC_INLINE vec_word mmla_columns(vec_word step, vec_word next, int half) {
    return (vec_word)(half ? vzip2q_u32((uint32x4_t)step, (uint32x4_t)next)
                           : vzip1q_u32((uint32x4_t)step, (uint32x4_t)next));
}

/* From the sums of two neighbouring pairs of columns: the upper row, or the lower. */
VEC_INLINE vec_word mmla_row(const vec_word sums[2], int row) {
    return (vec_word)(row ? vzip2q_u64((uint64x2_t)sums[0], (uint64x2_t)sums[1])
                          : vzip1q_u64((uint64x2_t)sums[0], (uint64x2_t)sums[1]));
}

#endif
