/* Intel's AMX, for bytes and for bfloat16. Either way a tile is 16 rows of 16 words of 32 bits.
 *
 * Tiles 0 to 3 hold the sums of 16 rows of one panel, tile 4 the input and the rest weights. It is
 * in assembly, since GCC's intrinsics do not tell the compiler which memory they read. */
#ifndef CPU_KERNELS_MATRIX_AMX_H
#define CPU_KERNELS_MATRIX_AMX_H

#include "kernels/simd/vector_int8.h"

enum { AMX_ROWS = 16, AMX_STEPS = 16, AMX_ROW_BYTES = 64 };

#ifndef CPU_EMULATE_AVX512
#define AMX_CONFIGURE(address) __asm__ volatile("ldtilecfg (%0)" : : "r"(address) : "memory")
#define AMX_RELEASE() __asm__ volatile("tilerelease")
#define AMX_LOAD(tile, address, stride)                                                            \
    __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile                                            \
                     :                                                                             \
                     : "r"(address), "r"((int64_t)(stride))                                        \
                     : "memory")
#define AMX_STORE(tile, address, stride)                                                           \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)"                                        \
                     :                                                                             \
                     : "r"(address), "r"((int64_t)(stride))                                        \
                     : "memory")
#define AMX_MULTIPLY(instruction, sums, left, right)                                               \
    __asm__ volatile(#instruction " %%tmm" #right ", %%tmm" #left ", %%tmm" #sums : :)
#endif

/* Other code may use the tiles between two GEMMs, so each sets them up, and ends by AMX_RELEASE. */
VEC_INLINE void amx_begin(void) {
    static const struct {
        _Alignas(64) uint8_t palette;
        uint8_t start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1,
                .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    AMX_CONFIGURE(&shapes);
}

/* Gives each row of sums these four vectors. */
VEC_INLINE void amx_start(const vec_word start[4]) {
    AMX_LOAD(0, start, 0);
    AMX_LOAD(1, start + 1, 0);
    AMX_LOAD(2, start + 2, 0);
    AMX_LOAD(3, start + 3, 0);
}

#define AMX_ADD_VECTOR(sums, spare)                                                                \
    do {                                                                                           \
        if (vectors > (sums)) {                                                                    \
            AMX_LOAD(spare, weights + (sums), vectors * AMX_ROW_BYTES);                            \
            if (is_bfloat16) {                                                                     \
                AMX_MULTIPLY(tdpbf16ps, sums, 4, spare);                                           \
            } else {                                                                               \
                AMX_MULTIPLY(tdpbusd, sums, 4, spare);                                             \
            }                                                                                      \
        }                                                                                          \
    } while (0)

/* Adds 16 steps, each with that many vectors of weights. Bytes are unsigned times signed. */
VEC_INLINE void amx_add(bool is_bfloat16, const void *input, int64_t input_stride,
                        const vec_word *weights, int64_t vectors) {
    AMX_LOAD(4, input, input_stride);
    AMX_ADD_VECTOR(0, 5);
    AMX_ADD_VECTOR(1, 6);
    AMX_ADD_VECTOR(2, 7);
    AMX_ADD_VECTOR(3, 5);
}

/* Stores 16 rows of that many vectors. */
VEC_INLINE void amx_finish(vec_word *sums, int64_t vectors) {
    AMX_STORE(0, sums, vectors * AMX_ROW_BYTES);
    if (vectors > 1) {
        AMX_STORE(1, sums + 1, vectors * AMX_ROW_BYTES);
    }
    if (vectors > 2) {
        AMX_STORE(2, sums + 2, vectors * AMX_ROW_BYTES);
    }
    if (vectors > 3) {
        AMX_STORE(3, sums + 3, vectors * AMX_ROW_BYTES);
    }
}

#endif
