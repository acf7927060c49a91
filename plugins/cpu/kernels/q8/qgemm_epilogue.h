/* What the 8-bit GEMMs share: the bias that a panel's sums start from, and their requantisation. */
#ifndef CPU_KERNELS_Q8_QGEMM_EPILOGUE_H
#define CPU_KERNELS_Q8_QGEMM_EPILOGUE_H

#include "kernels/f32/fused_activation.h"
#include "kernels/simd/vector_int8.h"

#define PANEL_VECTORS (VEC_REGISTERS >= 32 ? 4 : 2)
#define MAX_ROWS 8

/* Calls `function` with the vectors that hold this many columns, as a constant last argument. */
#define WITH_VECTORS(columns, function, ...)                                                       \
    UNROLL for (int vector_count = 1; vector_count <= PANEL_VECTORS; vector_count++) {             \
        if (ge_ceil_div(columns, VEC_LANES) == vector_count) {                                     \
            function(__VA_ARGS__, vector_count);                                                   \
        }                                                                                          \
    }

/* What is the same for all tiles of a panel. */
typedef struct panel {
    vec_word start[PANEL_VECTORS];
    vec_format format;
    cpu_qgemm job;
    const char *prefetch;
    int64_t prefetch_step;
} panel;

/* What the sums of a panel's vector `v` start from. */
VEC_INLINE vec_word start_of(const int32_t *bias, const int32_t *weight_sums, int32_t input_zero,
                             int v) {
    return vec_load_words(bias + v * VEC_LANES) -
           vec_load_words(weight_sums + v * VEC_LANES) * (uint32_t)input_zero;
}

VEC_INLINE void start_panel(panel *work, const cpu_qgemm *job, int32_t input_zero, int vectors) {
    work->job = *job;
    work->format = vec_format_of(job->format);
    work->prefetch = job->prefetch;
    work->prefetch_step = 0;
    UNROLL for (int v = 0; v < vectors; v++) {
        work->start[v] = start_of(job->bias, job->weight_sums, input_zero, v);
    }
}

/* Spreads the job's `prefetch_bytes` over this many calls of prefetch_next. */
VEC_INLINE void plan_prefetch(panel *work, int64_t calls) {
    if (work->job.prefetch_bytes) {
        work->prefetch_step = work->job.prefetch_bytes / calls;
    }
}

VEC_INLINE void prefetch_next(panel *work) {
    __builtin_prefetch(work->prefetch, 0, 2);
    work->prefetch += work->prefetch_step;
}

VEC_INLINE vec_word broadcast_word(const void *p) {
    uint32_t word;
    memcpy(&word, p, sizeof word);
    return vec_set_word(word);
}

VEC_INLINE void store_sums(const cpu_qgemm *job, int64_t row, int rows, int vectors,
                           const vec_word *sums) {
    vec_tail tail = vec_tail_of((int)job->columns - (vectors - 1) * VEC_LANES);
    float *output = (float *)job->output + row * job->output_stride;
    UNROLL for (int r = 0; r < rows; r++, output += job->output_stride) {
        UNROLL for (int v = 0; v + 1 < vectors; v++) {
            vec_store(output + v * VEC_LANES, (vec)sums[r * vectors + v]);
        }
        vec_store_tail(output + (vectors - 1) * VEC_LANES, (vec)sums[(r + 1) * vectors - 1], tail);
    }
}

static __attribute__((noinline, unused)) void store_ragged(const vec_bytes *bytes, int vectors,
                                                           int rows, int64_t columns,
                                                           uint8_t *output, int64_t stride) {
    int pitch = (vectors == 3 ? 4 : vectors) * VEC_LANES;
    for (int r = 0; r < rows; r++) {
        vec_copy_bytes(output + r * stride, (const uint8_t *)bytes + r * pitch, columns);
    }
}

/* One vector of bytes takes as many rows as fit. */
VEC_INLINE void store_bytes(const panel *work, int64_t row, int rows, int vectors,
                            const vec_word *sums) {
    const int together = 4 / vectors, width = vectors * VEC_LANES;
    const int64_t stride = work->job.output_stride;
    uint8_t *output = (uint8_t *)work->job.output + row * stride;
    vec_bytes bytes[MAX_ROWS], ragged[MAX_ROWS];
    UNROLL for (int r = 0; r < rows; r += together) {
        vec values[4];
        UNROLL for (int i = 0; i < 4; i++) {
            int index = i < together * vectors && r + i / vectors < rows ? i : 0;
            const float *scales = work->job.scales + index % vectors * VEC_LANES;
            values[i] = vec_fma(vec_from_int((vec_int)sums[r * vectors + index]), vec_load(scales),
                                vec_load(scales + PANEL_VECTORS * VEC_LANES));
        }
        bytes[r / together] = vec_quantize(values, &work->format);
    }
    if (work->job.columns == width) {
        UNROLL for (int r = 0; r < rows; r++, output += stride) {
            memcpy(output, (uint8_t *)&bytes[r / together] + r % together * width, (size_t)width);
        }
        return;
    }
    UNROLL for (int r = 0; r < rows; r += together) {
        ragged[r / together] = bytes[r / together];
    }
    store_ragged(ragged, vectors, rows, work->job.columns, output, stride);
}

VEC_INLINE float *floats_at(const cpu_qgemm *job, int64_t row) {
    return (float *)job->output + row * job->output_stride;
}

VEC_INLINE const float *residual_at(const cpu_qgemm *job, int64_t row) {
    const float *residual = job->floats->epilogue.residual;
    return residual ? residual + (floats_at(job, row) - job->floats->output) : NULL;
}

/* Fetches the floats that some rows will add, or else those that they will write. */
VEC_INLINE void prefetch_floats(const cpu_qgemm *job, int64_t row, int rows) {
    if (job->floats) {
        const float *first = residual_at(job, row) ? residual_at(job, row) : floats_at(job, row);
        for (int r = 0; r < rows; r++) {
            __builtin_prefetch(first + r * job->output_stride);
        }
    }
}

/* It works as ONNX's ops do one by one, and so rounds the product before it adds. */
VEC_INLINE void scale_sums(const cpu_qgemm *job, int64_t row, int rows, const vec_word *sums,
                           bool partial, int vectors) {
    const cpu_qfloats *how = job->floats;
    const vec_tail tail = vec_tail_of((int)job->columns - (vectors - 1) * VEC_LANES);
    vec scales[PANEL_VECTORS], shifts[PANEL_VECTORS], offsets[PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        const int64_t at = job->column + v * VEC_LANES;
        const bool is_cut = partial && v == vectors - 1;
        const float *bias = how->epilogue.bias, *whole = (const float *)how->offsets;
        scales[v] = how->has_one_scale ? vec_set(*how->scales)
                                       : vec_load_part(how->scales + at, is_cut, tail);
        shifts[v] = bias ? vec_load_part(bias + at, is_cut, tail) : -vec_zero();
        offsets[v] = whole ? vec_load_part(whole + at, is_cut, tail) : vec_zero();
    }
    const int64_t stride = job->output_stride;
    const float *residual = residual_at(job, row);
    float *output = floats_at(job, row);
    for (int64_t r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            const int64_t at = r * stride + v * VEC_LANES;
            const bool is_cut = partial && v == vectors - 1;
            vec y = vec_from_int((vec_int)(*sums++ + (vec_word)offsets[v])) * scales[v] + shifts[v];
            if (residual) {
                y += vec_load_part(residual + at, is_cut, tail);
            }
            vec_store_part(output + at, y, is_cut, tail);
        }
    }
}

/* Out of line, so that the GEMMs that give bytes stay small. */
static __attribute__((noinline, unused)) void store_floats(const cpu_qgemm *job, int64_t row,
                                                           int rows, const vec_word *sums) {
    const cpu_activation *activation = &job->floats->epilogue.activation;
    if (job->columns == PANEL_VECTORS * VEC_LANES) {
        scale_sums(job, row, rows, sums, false, PANEL_VECTORS);
    } else {
        WITH_VECTORS(job->columns, scale_sums, job, row, rows, sums, true);
    }
    if (activation->kind != CPU_IDENTITY) {
        float *output = floats_at(job, row);
        CPU_GROUP(activation)
            .activate(activation, rows, job->columns, output, job->output_stride, output,
                      job->output_stride);
    }
}

VEC_INLINE void store_tile(const panel *work, int64_t row, int rows, int vectors,
                           const vec_word *sums) {
    if (work->job.scales) {
        store_bytes(work, row, rows, vectors, sums);
    } else if (work->job.floats) {
        /* With copies, the panel and the sums themselves can stay in registers. */
        const cpu_qgemm job = work->job;
        vec_word copy[MAX_ROWS * PANEL_VECTORS];
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            copy[i] = sums[i];
        }
        store_floats(&job, row, rows, copy);
    } else {
        store_sums(&work->job, row, rows, vectors, sums);
    }
}

VEC_INLINE void store_each_row(const panel *work, int64_t row, int rows, const vec_word *sums,
                               int vectors) {
    for (int r = 0; r < rows; r++) {
        if (work->job.scales) {
            store_bytes(work, row + r, 1, vectors, sums + r * vectors);
        } else {
            store_sums(&work->job, row + r, 1, vectors, sums + r * vectors);
        }
    }
}

/* For the rows that fill no tile. Out of line, since its copies would be half of the code. */
static __attribute__((noinline, unused)) void store_rows(const cpu_qgemm *job, int64_t row,
                                                         int rows, const vec_word *sums) {
    if (job->floats && !job->scales) {
        store_floats(job, row, rows, sums);
        return;
    }
    panel work;
    work.job = *job;
    work.format = vec_format_of(job->format);
    WITH_VECTORS(job->columns, store_each_row, &work, row, rows, sums);
}

#endif
