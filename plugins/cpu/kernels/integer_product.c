/* The 8-bit product, which is also the convolution, plain or depthwise, and its staging. */
#include "integer_vector.h"

#define PANEL_VECTORS (VEC_REGISTERS >= 32 ? 4 : 2)
#define MOST_ROWS 8

/* ---- Staging ---- */

/* May write up to a vector too much. */
VEC_INLINE uint8_t *fill(uint8_t *target, int64_t bytes, vec_word pattern) {
    for (int64_t done = 0; done < bytes; done += VEC_BYTES) {
        vec_store_words(target + done, pattern);
    }
    return target + bytes;
}

/* Each element takes `size` bytes: 2 for pairs and 1 for quads. */
VEC_INLINE void stage_lines(const cpu_staging *job, int size, uint8_t shift) {
    const int64_t chunk = VEC_BYTES / size, length = job->line_bytes;
    const uint32_t spread = size == 2 ? 0x00010001 : 0x01010101;
    const vec_word flip = vec_set_word((job->format.flip ^ shift) * spread);
    const vec_word zero = vec_set_word((job->format.zero ^ shift) * spread);
    const int64_t padded = size * (job->before + length + job->after);
    uint8_t *target = fill(job->target, job->above * padded, zero);
    for (int64_t line = 0; line < job->lines; line++) {
        const uint8_t *source = job->source + line * length;
        target = fill(target, size * job->before, zero);
        for (int64_t done = 0; done < length; done += chunk) {
            /* The last chunk of a long line overlaps the one before it. */
            int64_t at = cpu_min(done, cpu_max(length - chunk, 0));
            uint8_t spare[VEC_BYTES];
            const uint8_t *bytes = vec_readable(source + at, length, chunk, spare);
            vec_store_words(target + size * at,
                            (size == 2 ? vec_load_pairs(bytes) : vec_load_words(bytes)) ^ flip);
        }
        target = fill(target + size * length, size * job->after, zero);
    }
    fill(target, job->below * padded, zero);
}

static void stage_pairs(const cpu_staging *job) {
    stage_lines(job, 2, 0);
}

/* Goes down each column of pixels, so that the inner loop need not look for padding. */
VEC_INLINE void zip_columns(const cpu_staging *shared, int64_t channels) {
    const cpu_staging job = *shared;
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

static void stage_zipped(const cpu_staging *job) {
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
        vec_short pairs = (vec_short)vec_load_pairs((const uint8_t *)source + i);
        vec_store_words(target + i, (vec_word)((pairs ^ 0x80) - 0x80));
    }
}

/* ---- The product ---- */

/* What is the same for all tiles of a panel. */
typedef struct panel {
    cpu_integer_product job;
    vec_word start[PANEL_VECTORS];
    vec_format format;
    const char *upcoming;
    int64_t upcoming_step;
} panel;

VEC_INLINE vec_word dot(cpu_word_form form, vec_word sum, vec_word input, vec_word weights) {
#if VEC_QUADS
    if (form == CPU_QUADS) {
        return vec_dot_quads(sum, input, weights);
    }
#endif
    (void)form;
    return vec_dot_pairs(sum, input, weights);
}

VEC_INLINE void store_sums(const cpu_integer_product *job, int64_t row, int rows, int vectors,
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

static __attribute__((noinline)) void store_ragged(const vec_bytes *bytes, int vectors, int rows,
                                                   int64_t columns, uint8_t *output,
                                                   int64_t stride) {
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
    vec_bytes bytes[MOST_ROWS], ragged[MOST_ROWS];
    UNROLL for (int r = 0; r < rows; r += together) {
        vec values[4];
        UNROLL for (int i = 0; i < 4; i++) {
            int index = i < together * vectors && r + i / vectors < rows ? i : 0;
            values[i] = vec_from_int((vec_int)sums[r * vectors + index]) *
                        vec_load(work->job.scales + index % vectors * VEC_LANES);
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

VEC_INLINE void multiply_tile(panel *work, cpu_word_form form, int64_t row, int rows, int vectors) {
    const uint8_t *inputs[MOST_ROWS];
    vec_word sums[MOST_ROWS * PANEL_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) {
        inputs[r] = work->job.input + work->job.row_offsets[row + r];
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[r * vectors + v] = work->start[v];
        }
    }
    const uint8_t *weights = work->job.weights;
    const int32_t *step = work->job.step_offsets, *end = step + work->job.steps;
    const char *upcoming = work->upcoming;
    do {
        vec_word loaded[PANEL_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++, weights += VEC_BYTES) {
            loaded[v] = vec_load_words(weights);
        }
        UNROLL for (int r = 0; r < rows; r++) {
            uint32_t word;
            memcpy(&word, inputs[r] + *step, sizeof word);
            UNROLL for (int v = 0; v < vectors; v++) {
                vec_word input = form == CPU_ZIPPED
                                     ? vec_load_words(inputs[r] + *step + v * VEC_BYTES)
                                     : vec_set_word(word);
                sums[r * vectors + v] = dot(form, sums[r * vectors + v], input, loaded[v]);
            }
        }
        if (form == CPU_QUADS) {
            __builtin_prefetch(upcoming, 0, 2);
            upcoming += work->upcoming_step;
        }
    } while (++step < end);
    work->upcoming = upcoming;
    if (work->job.scales) {
        store_bytes(work, row, rows, vectors, sums);
    } else {
        store_sums(&work->job, row, rows, vectors, sums);
    }
}

VEC_INLINE void multiply_rows(const cpu_integer_product *job, cpu_word_form form, int vectors) {
    const int rows = (MOST_ROWS + 1) * vectors + 2 <= VEC_REGISTERS ? MOST_ROWS : 6;
    panel work = {.job = *job, .format = vec_format_of(job->format), .upcoming = job->upcoming};
    UNROLL for (int v = 0; v < vectors; v++) {
        work.start[v] =
            vec_load_words(job->bias + v * VEC_LANES) -
            vec_load_words(job->weight_sums + v * VEC_LANES) * (uint32_t)job->input_zero;
    }
    if (job->upcoming_bytes) {
        work.upcoming_step = job->upcoming_bytes / (job->steps * cpu_divide_up(job->rows, rows));
    }
    int64_t row = 0;
    for (; row + rows <= work.job.rows; row += rows) {
        multiply_tile(&work, form, row, rows, vectors);
    }
    for (; row + 3 <= work.job.rows; row += 3) {
        multiply_tile(&work, form, row, 3, vectors);
    }
    for (; row < work.job.rows; row++) {
        multiply_tile(&work, form, row, 1, vectors);
    }
}

VEC_INLINE void multiply(const cpu_integer_product *job, cpu_word_form form) {
    int64_t vectors = cpu_divide_up(job->columns, VEC_LANES);
    UNROLL for (int width = 1; width <= PANEL_VECTORS; width++) {
        if (vectors == width) {
            multiply_rows(job, form, width);
        }
    }
}

static void multiply_pairs(const cpu_integer_product *job) {
    multiply(job, CPU_PAIRS);
}

static void multiply_zipped(const cpu_integer_product *job) {
    multiply(job, CPU_ZIPPED);
}

#if VEC_QUADS
static bool has_quads(void) {
    return vec_has_quads();
}

static void stage_quads(const cpu_staging *job) {
    stage_lines(job, 1, VEC_QUADS_SIGNED ? 0x80 : 0);
}

static void multiply_quads(const cpu_integer_product *job) {
    multiply(job, CPU_QUADS);
}
#endif

const cpu_integer_product_kernels CPU_TABLE(cpu_integer_product) = {
    .lanes = VEC_LANES,
    .panel = PANEL_VECTORS * VEC_LANES,
    .widen = widen,
    .stage[CPU_PAIRS] = stage_pairs,
    .stage[CPU_ZIPPED] = stage_zipped,
    .multiply[CPU_PAIRS] = multiply_pairs,
    .multiply[CPU_ZIPPED] = multiply_zipped,
#if VEC_QUADS
    .has_quads = has_quads,
    .stages_quads_signed = VEC_QUADS_SIGNED,
    .stage[CPU_QUADS] = stage_quads,
    .multiply[CPU_QUADS] = multiply_quads,
#endif
};
