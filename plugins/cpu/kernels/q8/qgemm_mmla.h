/* The 8-bit GEMM on Arm's i8mm, for qgemm.c. It reads the quads that SDOT does, two steps at a
 * time. */
#ifndef CPU_KERNELS_Q8_QGEMM_MMLA_H
#define CPU_KERNELS_Q8_QGEMM_MMLA_H

#include "kernels/matrix/mmla.h"
#include "qgemm_epilogue.h"

typedef vec_word mmla_tile[MMLA_ROW_PAIRS][MMLA_COLUMN_PAIRS];

VEC_INLINE bool suits_matrices(const cpu_qgemm *job) {
    return job->columns > (PANEL_VECTORS - 1) * VEC_LANES && job->steps >= 8 &&
           job->rows >= MMLA_ROWS;
}

/* Adds the step at `offset`, and `with_next` the one whose words follow in the input. */
VEC_INLINE void add_steps(const uint8_t *const *rows, int64_t offset, const uint8_t *weights,
                          bool with_next, mmla_tile sums) {
    vec_word inputs[MMLA_ROW_PAIRS];
    UNROLL for (int p = 0; p < MMLA_ROW_PAIRS; p++) {
        inputs[p] = mmla_load_rows(rows[2 * p] + offset, rows[2 * p + 1] + offset);
    }
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        OPAQUE(weights);
        vec_word step = vec_load_words(weights + v * VEC_BYTES);
        vec_word next =
            with_next ? vec_load_words(weights + (PANEL_VECTORS + v) * VEC_BYTES) : vec_set_word(0);
        UNROLL for (int j = 2 * v; j < 2 * v + 2; j++) {
            vec_word columns = mmla_columns(step, next, j % 2);
            UNROLL for (int p = 0; p < MMLA_ROW_PAIRS; p++) {
                sums[p][j] = mmla_bytes(sums[p][j], inputs[p], columns);
            }
        }
    }
}

static void multiply_matrices(const cpu_qgemm *job) {
    for (int64_t row = 0; row < job->rows; row += MMLA_ROWS) {
        const uint8_t *rows[MMLA_ROWS], *weights = job->weights;
        UNROLL for (int r = 0; r < MMLA_ROWS; r++) {
            rows[r] = job->input + job->row_offsets[ge_min(row + r, job->rows - 1)];
        }
        mmla_tile sums = {0};
        for (const int32_t *step = job->step_offsets, *last = step + job->steps - 1;
             step <= last;) {
            for (; step < last && step[1] == step[0] + 4; step += 2) {
                add_steps(rows, *step, weights, true, sums);
                weights += 2 * PANEL_VECTORS * VEC_BYTES;
            }
            if (step <= last) {
                add_steps(rows, *step++, weights, false, sums);
                weights += PANEL_VECTORS * VEC_BYTES;
            }
        }
        vec_word results[MMLA_ROWS * PANEL_VECTORS];
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            vec_word start = start_of(job->bias, job->weight_sums, job->input_zero, v);
            UNROLL for (int r = 0; r < MMLA_ROWS; r++) {
                results[r * PANEL_VECTORS + v] = start + mmla_row(&sums[r / 2][2 * v], r % 2);
            }
        }
        store_rows(job, row, (int)ge_min(job->rows - row, MMLA_ROWS), results);
    }
}

#endif
