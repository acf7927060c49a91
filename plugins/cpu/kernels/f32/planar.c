/* Convolutions and pools on channels-first planes. */
#include "pooling.h"

/* A tile is two rows, so that it has enough sums to hide the latency of an FMA. */
enum { ROWS = 2, VECTORS = 4 };

VEC_INLINE vec load_evens(const float *in) {
    return vec_evens(vec_load(in), vec_load(in + VEC_LANES));
}

VEC_INLINE void take_row(int64_t step, int64_t count, const float *in, float *out) {
    int64_t i = 0, last = count - VEC_LANES - (step > 1);
    for (; (step <= 2 || step == 4) && i < last + VEC_LANES && last >= 0; i += VEC_LANES) {
        int64_t at = ge_min(i, last); /* the last vector steps back to fit */
        const float *from = in + step * at;
        vec_store(out + at, step == 4
                                ? vec_evens(load_evens(from), load_evens(from + 2 * VEC_LANES))
                            : step == 2 ? load_evens(from)
                                        : vec_load(from));
    }
    for (i = ge_min(i, ge_max(last + VEC_LANES, 0)); i < count; i++) {
        out[i] = in[i * step];
    }
}

static void take_every(int64_t step, int64_t rows, int64_t count, const float *in,
                       int64_t in_stride, float *out, int64_t out_stride) {
    for (int64_t row = 0; row < rows; row++, in += in_stride, out += out_stride) {
        if (step == 2) {
            take_row(2, count, in, out);
        } else if (step == 4) {
            take_row(4, count, in, out);
        } else {
            take_row(step, count, in, out);
        }
    }
}

/* A vector steps back to fit, and so computes some outputs again. */
VEC_INLINE void compute_tile(cpu_layer_kind kind, const cpu_planar *p, int64_t row,
                             int64_t column) {
    const int64_t next = row + 1 < p->rows, last = ge_max(p->width - VEC_LANES, 0);
    const float *in = p->copy + row * p->row_step, share = 1 / (float)p->taps;
    int64_t columns[VECTORS];
    vec sums[ROWS][VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) {
        columns[v] = ge_min(column + v * VEC_LANES, last);
        sums[0][v] = sums[1][v] = kind == CPU_DEPTHWISE ? vec_set(p->bias) : neutral(kind);
    }
    for (int64_t tap = 0; tap < p->taps; tap++) {
        vec weight = kind == CPU_DEPTHWISE ? vec_set(p->weights[tap]) : term_weight(share);
        UNROLL for (int r = 0; r < ROWS; r++) {
            const float *from = in + p->offsets[tap] + r * next * p->row_step;
            OPAQUE(from);
            UNROLL for (int v = 0; v < VECTORS; v++) {
                sums[r][v] = combine(kind, sums[r][v], vec_load(from + columns[v]), weight);
            }
        }
    }
    UNROLL for (int i = 0; i < ROWS * VECTORS; i++) {
        vec sum = sums[i / VECTORS][i % VECTORS];
        vec_store_tail(p->out + (row + i / VECTORS * next) * p->width + columns[i % VECTORS],
                       kind == CPU_AVERAGE ? scale_mean(sum, share) : sum,
                       vec_tail_within(p->width));
    }
}

static void slide(const cpu_planar *shared) {
    const cpu_planar p = *shared;
    for (int64_t row = 0; row < p.rows; row += ROWS) {
        for (int64_t column = 0; column < p.width; column += VECTORS * VEC_LANES) {
            if (p.kind == CPU_DEPTHWISE) {
                compute_tile(CPU_DEPTHWISE, &p, row, column);
            } else if (p.kind == CPU_MAXIMUM) {
                compute_tile(CPU_MAXIMUM, &p, row, column);
            } else {
                compute_tile(CPU_AVERAGE, &p, row, column);
            }
        }
    }
}

const cpu_planar_kernels CPU_GROUP(planar) = {take_every, slide};
