/* The transforms of Winograd's F(4, 3) for 8-bit convolutions. They are exact. */
#include "qgemm_epilogue.h"

#define SIDE CPU_QTILE_SIDE
#define SPAN 6

/* Inputs of 8 bits grow 100 times at most, and weights of 9 bits 49 times, so both fit 16. The sums
 * are unsigned, since the lanes past the last channel hold anything, and may wrap. */
VEC_INLINE void weight_line(const vec_ushort g[3], vec_ushort u[SPAN]) {
    vec_ushort ends = g[0] + g[2], tilted = g[0] + g[2] * 4;
    u[0] = g[0] * 6;
    u[1] = -(ends + g[1]) * 2;
    u[2] = (g[1] - ends) * 2;
    u[3] = tilted + g[1] * 2;
    u[4] = tilted - g[1] * 2;
    u[5] = g[2] * 6;
}

VEC_INLINE void input_line(const vec_ushort d[SPAN], vec_ushort v[SPAN]) {
    vec_ushort even = d[4] - d[2], odd = d[3] - d[1];
    vec_ushort steep_even = d[4] - d[2] * 4, steep_odd = d[3] - d[1] * 4;
    v[0] = (d[0] - d[2]) * 4 + even;
    v[1] = steep_even + steep_odd;
    v[2] = steep_even - steep_odd;
    v[3] = even + odd * 2;
    v[4] = even - odd * 2;
    v[5] = d[5] - d[3] - odd * 4;
}

/* Gives 24 times the sums. */
VEC_INLINE void output_line(const vec_word m[SPAN], vec_word y[SIDE]) {
    vec_word near_sum = (m[1] + m[2]) * 2, near_gap = (m[1] - m[2]) * 2;
    vec_word far_sum = m[3] + m[4], far_gap = m[3] - m[4];
    y[0] = m[0] + near_sum + far_sum;
    y[1] = near_gap + far_gap * 2;
    y[2] = near_sum + far_sum * 4;
    y[3] = near_gap + far_gap * 8 + m[5] * 4;
}

/* Transforms `side` by `side` vectors down the columns, then along the rows into the planes. */
VEC_INLINE void transform_square(void (*transform)(const vec_ushort *, vec_ushort *), int side,
                                 const uint8_t *source, int64_t column_step, int64_t row_step,
                                 uint8_t *target, int64_t plane_bytes) {
    vec_ushort half[SPAN][SPAN], in[SPAN], out[SPAN];
    for (int column = 0; column < side; column++, source += column_step) {
        UNROLL for (int i = 0; i < side; i++) {
            in[i] = (vec_ushort)vec_load_words(source + i * row_step);
        }
        transform(in, out);
        UNROLL for (int i = 0; i < SPAN; i++) {
            half[i][column] = out[i];
        }
    }
    for (int row = 0; row < SPAN; row++) {
        transform(half[row], out);
        UNROLL for (int i = 0; i < SPAN; i++, target += plane_bytes) {
            vec_store_words(target, (vec_word)out[i]);
        }
    }
}

static void transform_weights(uint8_t *weights, int64_t plane_bytes) {
    for (uint8_t *at = weights; at < weights + plane_bytes; at += VEC_BYTES) {
        transform_square(weight_line, 3, at, plane_bytes, 3 * plane_bytes, at, plane_bytes);
    }
}

static void transform_input(const cpu_qgemm *job, int64_t pixel_bytes, int64_t line_bytes,
                            const cpu_qtile_planes *planes) {
    for (int64_t tile = 0; tile < job->rows; tile++) {
        for (int64_t at = 0; at < planes->row_bytes; at += VEC_BYTES) {
            transform_square(input_line, SPAN, job->input + job->row_offsets[tile] + at,
                             pixel_bytes, line_bytes, planes->first + tile * planes->row_bytes + at,
                             planes->plane_bytes);
        }
    }
}

/* Sets every `pitch`-th vector of `sums`, one for each pixel of the tile. */
static void transform_sums(const uint8_t *source, int64_t plane_bytes, const vec_word *start,
                           vec_word *sums, int pitch) {
    const uint32_t inverse_of_9 = 0x38e38e39; /* modulo 2^32; 576 is 9 * 64 */
    vec_word half[SIDE][SPAN], in[SPAN], out[SIDE];
    for (int row = 0; row < SPAN; row++) {
        UNROLL for (int i = 0; i < SPAN; i++, source += plane_bytes) {
            in[i] = vec_load_words(source);
        }
        output_line(in, out);
        UNROLL for (int i = 0; i < SIDE; i++) {
            half[i][row] = out[i];
        }
    }
    for (int column = 0; column < SIDE; column++) {
        output_line(half[column], out);
        UNROLL for (int i = 0; i < SIDE; i++) {
            sums[(i * SIDE + column) * pitch] =
                (vec_word)((vec_int)(out[i] * inverse_of_9) >> 6) + *start;
        }
    }
}

VEC_INLINE void store_tiles(const cpu_qgemm *job, int64_t lines, int64_t width,
                            const cpu_qtile_planes *planes, int vectors) {
    const uint8_t *source = planes->first;
    panel work;
    start_panel(&work, job, job->input_zero, vectors);
    for (int64_t top = 0; top < lines; top += SIDE) {
        for (int64_t left = 0; left < width; left += SIDE, source += planes->row_bytes) {
            vec_word sums[SIDE * SIDE * PANEL_VECTORS];
            for (int v = 0; v < vectors; v++) {
                transform_sums(source + v * VEC_BYTES, planes->plane_bytes, &work.start[v],
                               sums + v, vectors);
            }
            for (int64_t line = 0; line < ge_min(lines - top, SIDE); line++) {
                int64_t first = (top + line) * width + left;
                if (left + SIDE <= width) {
                    store_tile(&work, first, SIDE, vectors, sums + line * SIDE * vectors);
                    continue;
                }
                store_rows(job, first, (int)(width - left), sums + line * SIDE * vectors);
            }
        }
    }
}

static void transform_output(const cpu_qgemm *job, int64_t lines, int64_t width,
                             const cpu_qtile_planes *sums) {
    WITH_VECTORS(job->columns, store_tiles, job, lines, width, sums);
}

const cpu_qwinograd_kernels CPU_GROUP(qwinograd) = {transform_weights, transform_input,
                                                    transform_output};
