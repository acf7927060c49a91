/* The 8-bit GEMM, which also serves all convolutions, and the packing of its input. */
#include "qgemm_epilogue.h"

#if defined(CPU_ISA_AVX512)
#include "qgemm_amx.h"
#elif defined(CPU_ISA_NEON)
#include "qgemm_mmla.h"
#endif

/* ---- Packing the input ---- */

/* May write up to a vector too much. */
VEC_INLINE uint8_t *fill(uint8_t *target, int64_t bytes, vec_word pattern) {
    for (int64_t done = 0; done < bytes; done += VEC_BYTES) {
        vec_store_words(target + done, pattern);
    }
    return target + bytes;
}

/* Each element takes `size` bytes: 2 for pairs and 1 for quads. */
VEC_INLINE void pack_vector(const uint8_t *source, int size, vec_word flip, uint8_t *target) {
    vec_store_words(target, (size == 2 ? vec_load_pairs(source) : vec_load_words(source)) ^ flip);
}

/* The last chunk of a long line overlaps the one before it. */
VEC_INLINE uint8_t *pack_line(const uint8_t *source, int64_t length, int size, vec_word flip,
                              uint8_t *target) {
    const int64_t chunk = VEC_BYTES / size, last = ge_max(length - chunk, 0);
    uint8_t spare[VEC_BYTES];
    for (int64_t at = 0; at < last; at += chunk) {
        pack_vector(source + at, size, flip, target + size * at);
    }
    if (length > 0) {
        pack_vector(vec_readable(source + last, length, chunk, spare), size, flip,
                    target + size * last);
    }
    return target + size * length;
}

VEC_INLINE void pack_lines(const cpu_qpack *job, int size, uint8_t shift) {
    const int64_t length = job->line_bytes;
    const uint32_t repeat = size == 2 ? 0x00010001 : 0x01010101;
    const vec_word flip = vec_set_word((job->format.flip ^ shift) * repeat);
    if (!(job->above | job->below | job->before | job->after)) {
        pack_line(job->source, job->lines * length, size, flip, job->target);
        return;
    }
    const vec_word zero = vec_set_word((job->format.zero ^ shift) * repeat);
    const int64_t padded = size * (job->before + length + job->after);
    uint8_t *target = fill(job->target, job->above * padded, zero);
    for (int64_t line = 0; line < job->lines; line++) {
        target = fill(target, size * job->before, zero);
        target = pack_line(job->source + line * length, length, size, flip, target);
        target = fill(target, size * job->after, zero);
    }
    fill(target, job->below * padded, zero);
}

static void pack_pairs(const cpu_qpack *job) {
    pack_lines(job, 2, 0);
}

static void pack_quads(const cpu_qpack *job) {
    pack_lines(job, 1, VEC_QUADS_SIGNED ? 0x80 : 0);
}

/* Goes down each column of pixels, so that the inner loop need not look for padding. */
VEC_INLINE void zip_columns(const cpu_qpack *shared, int64_t channels) {
    const cpu_qpack job = *shared;
    const int64_t width = job.line_bytes / job.pixel_bytes, line_size = 4 * job.words * job.pitch;
    const vec_word flip = vec_set_word(job.format.flip * 0x00010001U);
    uint8_t padding[PANEL_VECTORS * VEC_LANES];
    memset(padding, job.format.zero ^ job.format.flip, sizeof padding);
    for (int64_t i = 0; i < job.words; i++) {
        const uint8_t *pixels[2];
        int64_t strides[2];
        UNROLL for (int k = 0; k < 2; k++) {
            int64_t x = i * job.step - job.before + k * job.gap;
            bool inside = x >= 0 && x < width;
            pixels[k] = inside ? job.source + x * job.pixel_bytes : padding;
            strides[k] = inside ? job.line_bytes : 0;
        }
        uint8_t *target = job.target + job.above * line_size + 4 * i * job.pitch;
        for (int64_t line = 0; line < job.lines; line++, target += line_size) {
            _Pragma("GCC unroll 4") for (int64_t c = 0; c < channels; c += VEC_LANES) {
                uint8_t spare[2][VEC_BYTES];
                const uint8_t *first = pixels[0] + line * strides[0] + c;
                const uint8_t *second = pixels[1] + line * strides[1] + c;
                vec_word zipped =
                    vec_zip_bytes(vec_readable(first, channels - c, VEC_LANES, spare[0]),
                                  vec_readable(second, channels - c, VEC_LANES, spare[1]));
                vec_store_words(target + 4 * c, zipped ^ flip);
            }
        }
    }
}

static void pack_zipped(const cpu_qpack *job) {
    int64_t line_size = 4 * job->words * job->pitch;
    vec_word zero = vec_set_word(job->format.zero * 0x00010001U);
    fill(job->target, job->above * line_size, zero);
    fill(job->target + (job->above + job->lines) * line_size, job->below * line_size, zero);
    if (job->channels == PANEL_VECTORS * VEC_LANES) {
        zip_columns(job, PANEL_VECTORS * VEC_LANES);
    } else {
        zip_columns(job, job->channels);
    }
}

static void widen(const int8_t *source, int64_t count, int16_t *target) {
    for (int64_t i = 0; i < count; i += 2 * VEC_LANES) {
        vec_store_words(target + i, vec_load_signed_pairs((const uint8_t *)source + i));
    }
}

/* ---- The GEMM ---- */

VEC_INLINE vec_word dot(cpu_word_layout layout, vec_word sum, vec_word input, vec_word weights) {
#if VEC_QUADS
    if (layout == CPU_QUADS) {
        return vec_dot_quads(sum, input, weights);
    }
#endif
    (void)layout;
    return vec_dot_pairs(sum, input, weights);
}

/* The same, with one word of input for all lanes. */
VEC_INLINE vec_word dot_by(cpu_word_layout layout, vec_word sum, const void *word,
                           vec_word weights) {
#ifdef CPU_ISA_NEON
    return layout == CPU_QUADS ? vec_dot_quads_by(sum, word, weights)
                               : vec_dot_pairs_by(sum, word, weights);
#else
    return dot(layout, sum, broadcast_word(word), weights);
#endif
}

/* A short tile leaves its sums in `results`. */
enum { SHORT_TILE = 3 };
VEC_INLINE void multiply_tile(panel *work, cpu_word_layout layout, int64_t row, int rows,
                              int vectors, vec_word *results) {
    const uint8_t *inputs[MAX_ROWS];
    vec_word sums[MAX_ROWS * PANEL_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) {
        inputs[r] = work->job.input + work->job.row_offsets[row + r];
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[r * vectors + v] = work->start[v];
        }
    }
    /* The loop on pairs has no room for prefetches, so they all go before it. */
    for (int64_t done = 0; layout == CPU_PAIRS && done < work->prefetch_step * work->job.steps;
         done += CPU_LINE_BYTES) {
        __builtin_prefetch(work->prefetch + done, 0, 2);
    }
    work->prefetch += layout == CPU_PAIRS ? work->prefetch_step * work->job.steps : 0;
    const uint8_t *weights = work->job.weights;
    const int32_t *step = work->job.step_offsets, *end = step + work->job.steps;
    do {
        vec_word loaded[PANEL_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++, weights += VEC_BYTES) {
            loaded[v] = vec_load_words(weights);
        }
        const int64_t offset = *step;
        UNROLL for (int r = 0; r < rows; r++) {
            const uint8_t *input = inputs[r] + offset;
            uint32_t word;
            memcpy(&word, input, sizeof word);
            UNROLL for (int v = 0; v < vectors; v++) {
                vec_word *sum = &sums[r * vectors + v];
                *sum = layout == CPU_ZIPPED
                           ? dot(layout, *sum, vec_load_words(input + v * VEC_BYTES), loaded[v])
                           : dot_by(layout, *sum, &word, loaded[v]);
            }
        }
        if (layout == CPU_QUADS) {
            prefetch_next(work);
        }
    } while (++step < end);
    if (rows > SHORT_TILE) {
        store_tile(work, row, rows, vectors, sums);
        return;
    }
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        results[i] = sums[i];
    }
}

VEC_INLINE void multiply_rows(const cpu_qgemm *job, cpu_word_layout layout, int vectors) {
    const int rows = (MAX_ROWS + 1) * vectors + 2 <= VEC_REGISTERS ? MAX_ROWS : 6;
    panel work;
    start_panel(&work, job, job->input_zero, vectors);
    plan_prefetch(&work, job->steps * ge_ceil_div(job->rows, rows));
    int64_t row = 0;
    for (; row + rows <= work.job.rows; row += rows) {
        multiply_tile(&work, layout, row, rows, vectors, NULL);
    }
    const int64_t whole = row;
    vec_word rest[MAX_ROWS * PANEL_VECTORS];
    for (; row + SHORT_TILE <= work.job.rows; row += SHORT_TILE) {
        multiply_tile(&work, layout, row, SHORT_TILE, vectors, rest + (row - whole) * vectors);
    }
    for (; row < work.job.rows; row++) {
        multiply_tile(&work, layout, row, 1, vectors, rest + (row - whole) * vectors);
    }
    if (row > whole) {
        store_rows(job, whole, (int)(row - whole), rest);
    }
}

static void multiply_pairs(const cpu_qgemm *job) {
    WITH_VECTORS(job->columns, multiply_rows, job, CPU_PAIRS);
}

static void multiply_zipped(const cpu_qgemm *job) {
    WITH_VECTORS(job->columns, multiply_rows, job, CPU_ZIPPED);
}

#if VEC_QUADS
static void multiply_quads(const cpu_qgemm *job) {
    WITH_VECTORS(job->columns, multiply_rows, job, CPU_QUADS);
}
#else
#define multiply_quads NULL
#endif

/* ---- The GEMM of one row ---- */

typedef struct row_form {
    cpu_word_layout layout;
    bool is_narrow, is_modest, has_gap;
} row_form;

VEC_INLINE vec_word row_dot(row_form form, vec_word sum, vec_word input, const uint8_t *weights) {
#if VEC_SHORT_SUMS
    if (form.is_modest) {
        return vec_dot_modest_quads(sum, input, vec_load_words(weights));
    }
#endif
    return dot(form.layout, sum, input,
               form.is_narrow ? vec_load_signed_pairs(weights) : vec_load_words(weights));
}

VEC_INLINE const uint8_t *row_step(row_form form, const uint8_t *input, int64_t gap,
                                   const uint8_t *weights, vec_word *sums, int vectors) {
    UNROLL for (int v = 0; v < vectors; v++, weights += VEC_BYTES >> form.is_narrow) {
        const uint8_t *own = input + v * VEC_LANES;
        vec_word word = form.layout != CPU_ZIPPED ? broadcast_word(input)
                        : form.has_gap            ? vec_zip_bytes(own, own + gap)
                                                  : vec_load_bytes(own);
        sums[v] = row_dot(form, sums[v], word, weights);
    }
    return weights;
}

VEC_INLINE void add_words(const cpu_qgemv *job, const cpu_qpanel *from, row_form form,
                          vec_word *sums, int vectors) {
    enum { STEPS = VEC_LANES == 8 ? 4 : 2 }; /* as many as hide the loop's own instructions */
    const uint8_t *input = job->input + 4 * from->first_step, *weights = from->weights;
    const uint8_t *end = input + 4 * (from->steps & -STEPS);
    /* Odd steps of quads have sums of their own, which hides the latency of a dot product. */
    vec_word odd[PANEL_VECTORS] = {0};
    for (; input < end; input += 4 * STEPS) {
        OPAQUE(weights);
        UNROLL for (int i = 0; i < STEPS; i++) {
            weights = row_step(form, input + 4 * i, 0, weights,
                               form.layout == CPU_QUADS && i % 2 ? odd : sums, vectors);
        }
    }
    for (end += 4 * (from->steps & (STEPS - 1)); input < end; input += 4) {
        weights = row_step(form, input, 0, weights, sums, vectors);
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        sums[v] += odd[v];
    }
}

VEC_INLINE void add_taps(const cpu_qgemv *job, const cpu_qpanel *from, row_form form,
                         vec_word *sums, int vectors) {
    const uint8_t *input = job->input + from->column, *weights = from->weights;
    const int32_t *step = job->step_offsets, *end = step + from->steps;
    do {
        weights = row_step(form, input + *step, job->gap, weights, sums, vectors);
    } while (++step < end);
}

VEC_INLINE void sum_panel(const cpu_qgemv *job, const cpu_qpanel *from, row_form form,
                          vec_word *sums, int vectors) {
    UNROLL for (int v = 0; v < vectors; v++) {
        sums[v] = start_of(from->bias, from->weight_sums, job->input_zero, v);
    }
    if (form.layout == CPU_ZIPPED) {
        add_taps(job, from, form, sums, vectors);
    } else {
        add_words(job, from, form, sums, vectors);
    }
}

VEC_INLINE void store_panel(const cpu_qgemv *job, const cpu_qpanel *from, int64_t columns,
                            const vec_word *sums, int vectors) {
    panel work = {.job = {.columns = columns,
                          .scales = from->scales,
                          .floats = job->floats,
                          .column = from->column,
                          .output = (char *)job->output + from->column * (from->scales ? 1 : 4)},
                  .format = vec_format_of(job->format)};
    store_tile(&work, 0, 1, vectors, sums);
}

/* The sums stay in registers until they are done. */
VEC_INLINE void sum_ragged(const cpu_qgemv *job, const cpu_qpanel *from, row_form form,
                           vec_word *sums, int vectors) {
    vec_word own[PANEL_VECTORS];
    sum_panel(job, from, form, own, vectors);
    UNROLL for (int v = 0; v < vectors; v++) {
        sums[v] = own[v];
    }
}

/* Out of line, since it would be most of the code. */
static __attribute__((noinline)) void store_any_panel(const cpu_qgemv *job, const cpu_qpanel *from,
                                                      const vec_word *sums) {
    WITH_VECTORS(from->columns, store_panel, job, from, from->columns, sums);
}

VEC_INLINE void row_times_panels(const cpu_qgemv *shared, const cpu_qpanel *from, int64_t count,
                                 row_form form) {
    const cpu_qgemv job = *shared;
    const cpu_qpanel *last = from + count - 1;
    const bool is_ragged = last->columns < PANEL_VECTORS * VEC_LANES;
    for (const cpu_qpanel *end = last + !is_ragged; from < end; from++) {
        vec_word sums[PANEL_VECTORS];
        sum_panel(&job, from, form, sums, PANEL_VECTORS);
        store_panel(&job, from, PANEL_VECTORS * VEC_LANES, sums, PANEL_VECTORS);
    }
    if (is_ragged) {
        vec_word sums[PANEL_VECTORS];
        WITH_VECTORS(last->columns, sum_ragged, &job, last, form, sums);
        store_any_panel(shared, last, sums);
    }
}

static void multiply_row(const cpu_qgemv *job, const cpu_qpanel *panels, int64_t count) {
    if (job->layout == CPU_ZIPPED && job->gap) {
        row_times_panels(job, panels, count, (row_form){CPU_ZIPPED, .has_gap = true});
    } else if (job->layout == CPU_ZIPPED) {
        row_times_panels(job, panels, count, (row_form){.layout = CPU_ZIPPED});
    } else if (VEC_SHORT_SUMS && job->is_modest) {
        row_times_panels(job, panels, count, (row_form){CPU_QUADS, .is_modest = true});
    } else if (VEC_QUADS && job->layout == CPU_QUADS) {
        row_times_panels(job, panels, count, (row_form){.layout = CPU_QUADS});
    } else if (job->is_narrow) {
        row_times_panels(job, panels, count, (row_form){CPU_PAIRS, .is_narrow = true});
    } else {
        row_times_panels(job, panels, count, (row_form){.layout = CPU_PAIRS});
    }
}

#define QGEMM_KERNELS(quads)                                                                       \
    {                                                                                              \
        .lanes = VEC_LANES, .nr = PANEL_VECTORS * VEC_LANES,                                       \
        .packs_quads_signed = VEC_QUADS_SIGNED,                                                    \
        .pack_input = {pack_pairs, pack_quads, pack_zipped},                                       \
        .multiply = {multiply_pairs, quads, multiply_zipped}, .multiply_row = multiply_row,        \
        .widen = widen                                                                             \
    }

/* For a CPU without the dot product of four bytes, for one with it, and for one with matrices. */
const cpu_qgemm_kernels CPU_GROUP(qgemm) = QGEMM_KERNELS(NULL);
const cpu_qgemm_kernels CPU_GROUP(qgemm_dot) = QGEMM_KERNELS(multiply_quads);

#if defined(CPU_ISA_AVX512) || defined(CPU_ISA_NEON)
static void multiply_quads_or_matrices(const cpu_qgemm *job) {
    (suits_matrices(job) ? multiply_matrices : multiply_quads)(job);
}

const cpu_qgemm_kernels CPU_GROUP(qgemm_matrix) = QGEMM_KERNELS(multiply_quads_or_matrices);
#endif
