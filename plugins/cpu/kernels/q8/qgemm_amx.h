/* The 8-bit GEMM on AMX, for qgemm.c. It reads the quads that VNNI does. */
#ifndef CPU_KERNELS_Q8_QGEMM_AMX_H
#define CPU_KERNELS_Q8_QGEMM_AMX_H

#include "kernels/matrix/amx.h"
#include "qgemm_epilogue.h"

VEC_INLINE bool suits_matrices(const cpu_qgemm *job) {
    return job->steps >= AMX_STEPS && job->rows >= AMX_ROWS / 4;
}

/* Whether 16 offsets lie `stride` apart. */
VEC_INLINE bool are_even(const int32_t *offsets, int32_t stride) {
    const vec_word lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return !vec_nonzero_words(vec_load_words(offsets) - lanes * (uint32_t)stride -
                              (uint32_t)offsets[0]);
}

/* Copies the words of 16 steps, of which the first `done` become zeros. */
static void gather_input(const uint8_t *input, const int32_t *rows, int64_t count,
                         const int32_t *steps, int64_t done, uint32_t tile[AMX_ROWS][AMX_STEPS]) {
    const bool is_run = done == 0 && are_even(steps, 4);
    for (int64_t r = 0; r < count; r++) {
        if (is_run) {
            vec_store_words(tile[r], vec_load_words(input + rows[r] + steps[0]));
            continue;
        }
        vec_store_words(tile[r], vec_set_word(0));
        for (int64_t i = done; i < AMX_STEPS; i++) {
            memcpy(&tile[r][i], input + rows[r] + steps[i], sizeof **tile);
        }
    }
}

/* A tile is loaded in place if its rows lie evenly and its steps together. The last 16 steps
 * overlap those before them, so that no weights are read beyond the panel. */
static void multiply_matrices(const cpu_qgemm *job) {
    const int64_t vectors = ge_ceil_div(job->columns, VEC_LANES);
    _Alignas(64) uint32_t tile[AMX_ROWS][AMX_STEPS] = {0};
    vec_word start[PANEL_VECTORS] = {0}, sums[AMX_ROWS * PANEL_VECTORS];
    for (int v = 0; v < vectors; v++) {
        start[v] = start_of(job->bias, job->weight_sums, job->input_zero, v);
    }
    amx_begin();
    for (int64_t row = 0; row < job->rows; row += AMX_ROWS) {
        const int32_t *rows = job->row_offsets + row;
        const int64_t count = ge_min(job->rows - row, AMX_ROWS);
        const bool lies_evenly = count == AMX_ROWS && are_even(rows, rows[1] - rows[0]);
        amx_start(start);
        for (int64_t next = 0; next < job->steps; next += AMX_STEPS) {
            const int64_t first = ge_min(next, job->steps - AMX_STEPS);
            const int32_t *steps = job->step_offsets + first;
            const vec_word *weights = (const vec_word *)job->weights + first * vectors;
            if (lies_evenly && first == next && are_even(steps, 4)) {
                amx_add(false, job->input + rows[0] + steps[0], rows[1] - rows[0], weights,
                        vectors);
            } else {
                gather_input(job->input, rows, count, steps, next - first, tile);
                amx_add(false, tile, sizeof *tile, weights, vectors);
            }
        }
        amx_finish(sums, vectors);
        store_rows(job, row, (int)count, sums);
    }
    AMX_RELEASE();
}

#endif
