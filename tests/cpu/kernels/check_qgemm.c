/* Checks the 8-bit GEMMs in each layout, and the packing of their input. All must be exact. */
#include "check_quantized.h"

/* A GEMM with an output, and with the sums that it should have. */
typedef struct trial {
    const cpu_qgemm_kernels *kernels;
    cpu_qgemm job;
    int64_t padded_columns;
    int64_t *sums;
} trial;

static int32_t *multiples(int64_t count, int64_t step) {
    int32_t *items = check_bytes(count * sizeof *items);
    for (int64_t i = 0; i < count; i++) {
        items[i] = (int32_t)(i * step);
    }
    return items;
}

/* Vectors of scratch memory are aligned. */
static void *aligned_bytes(int64_t size) {
    return check_bytes(ge_round_up(size, 64));
}

static const cpu_qfloats *any_floats(const cpu_qgemm *job) {
    cpu_qfloats *floats = check_bytes(sizeof *floats);
    bool has_one_scale = check_between(0, 1);
    *floats = (cpu_qfloats){job->output, check_between(0, 1) ? multiples(job->columns, 77) : NULL,
                            check_floats(has_one_scale ? 1 : job->columns, 1e-4F), has_one_scale,
                            check_epilogue(job->rows, job->columns)};
    floats->epilogue.residual_stride = job->columns;
    return floats;
}

static trial start_trial(const cpu_kernels *table, int64_t rows, int64_t columns) {
    const cpu_qgemm_kernels *kernels = table->qgemm;
    trial t = {kernels,
               {.rows = rows,
                .columns = columns,
                .input_zero = (int32_t)check_between(0, 255),
                .format = check_format(),
                .output_stride = columns},
               ge_round_up(columns, kernels->lanes),
               check_bytes(rows * columns * sizeof *t.sums)};
    memset(t.sums, 0, rows * columns * sizeof *t.sums);
    t.job.bias = multiples(t.padded_columns, check_between(-999, 999));
    t.job.weight_sums = memset(check_bytes(4 * t.padded_columns), 0, 4 * t.padded_columns);
    if (check_between(0, 1)) {
        float *scales = check_floats(2 * kernels->nr, 0);
        for (int64_t i = 0; i < kernels->nr; i++) {
            scales[i] = (float)CHECK_ONE_OF(1, 4, 1024) / 2048;
            scales[kernels->nr + i] = (float)check_between(-4, 4) / 2;
        }
        t.job.scales = scales;
    }
    t.job.output = check_bytes(rows * columns * (t.job.scales ? 1 : 4));
    t.job.floats = !t.job.scales && check_between(0, 1) ? any_floats(&t.job) : NULL;
    return t;
}

static void note_product(const trial *t, int64_t row, int64_t column, int input, int weight) {
    t->sums[row * t->job.columns + column] += (int64_t)(input - t->job.input_zero) * weight;
    ((int32_t *)t->job.weight_sums)[column] += row == 0 ? weight : 0;
}

static void end_trial(const trial *t) {
    const cpu_qgemm *job = &t->job;
    bool same = true;
    for (int64_t i = 0; i < job->rows * job->columns; i++) {
        int64_t column = i % job->columns, sum = t->sums[i] + job->bias[column];
        if (job->scales) {
            float value = (float)sum * job->scales[column] + job->scales[t->kernels->nr + column];
            same &= ((uint8_t *)job->output)[i] == check_byte_of(value, job->format);
        } else if (job->floats) {
            const cpu_qfloats *how = job->floats;
            float scaled = (float)(sum + (how->offsets ? how->offsets[column] : 0)) *
                           how->scales[how->has_one_scale ? 0 : column];
            float wanted = check_apply_epilogue(&how->epilogue, scaled, i / job->columns, column);
            same &= fabsf(((float *)job->output)[i] - wanted) <= 1e-6F * (fabsf(scaled) + 4);
        } else {
            same &= ((int32_t *)job->output)[i] == sum;
        }
    }
    check_that(same, "the results differ");
}

/* Elements of one or two bytes. Half of the cases have nothing but the two extremes. */
static void *random_elements(int64_t count, int size, int least, int most) {
    uint8_t *bytes = check_bytes(count * size);
    bool is_extreme = check_between(0, 1);
    for (int64_t i = 0; i < count; i++) {
        int16_t value =
            (int16_t)(is_extreme ? CHECK_ONE_OF(least, most) : check_between(least, most));
        memcpy(bytes + i * size, &value, size);
    }
    return bytes;
}

static int element(const void *elements, int64_t index, int size, bool is_signed) {
    if (size == 2) {
        return ((const int16_t *)elements)[index];
    }
    int byte = ((const uint8_t *)elements)[index];
    return is_signed && byte > INT8_MAX ? byte - 256 : byte;
}

/* Gives the trial its operands. Each row's words lie side by side. */
static void fill_trial(trial *t, cpu_word_layout layout, int64_t steps, int largest_weight,
                       int64_t slack) {
    int size = layout == CPU_QUADS ? 1 : 2, count = 4 / size;
    int64_t spread = layout == CPU_ZIPPED ? t->padded_columns : 1;
    t->job.steps = steps;
    t->job.input = random_elements(t->job.rows * steps * spread * count + slack, size, 0, 255);
    t->job.weights = random_elements(steps * t->padded_columns * count, size, -largest_weight - 1,
                                     largest_weight);
    t->job.row_offsets = multiples(t->job.rows, 4 * steps * spread);
    t->job.step_offsets = multiples(steps, 4 * spread);
    for (int64_t i = 0; i < t->job.rows * t->job.columns * steps * count; i++) {
        int64_t part = i % count, step = i / count % steps,
                column = i / count / steps % t->job.columns;
        int64_t row = i / count / steps / t->job.columns;
        int64_t word = (row * steps + step) * spread + column % spread;
        note_product(
            t, row, column,
            element(t->job.input, word * count + part, size, t->kernels->packs_quads_signed),
            element(t->job.weights, (step * t->padded_columns + column) * count + part, size,
                    true));
    }
}

static void check_multiply(const cpu_kernels *table, cpu_word_layout layout, int64_t rows,
                           int64_t columns) {
    check_case("layout %d, %d x %d", layout, (int)rows, (int)columns);
    trial t = start_trial(table, rows, columns);
    fill_trial(&t, layout, CHECK_ONE_OF(1, 2, 7), layout == CPU_QUADS ? 127 : 254, 0);
    t.kernels->multiply[layout](&t.job);
    end_trial(&t);
}

/* Moves the words of quads apart after each `run` steps, and after each `line` rows. */
static void spread_input(trial *t, int64_t run, int64_t line) {
    cpu_qgemm *job = &t->job;
    int32_t *steps = multiples(job->steps, 0), *rows = multiples(job->rows, 0);
    for (int64_t i = 0; i < job->steps; i++) {
        steps[i] = (int32_t)(4 * i + i / run * 3);
    }
    for (int64_t i = 0; i < job->rows; i++) {
        rows[i] = (int32_t)((i + i / line) * 7 * job->steps);
    }
    uint8_t *input = check_bytes(rows[job->rows - 1] + 7 * job->steps + CPU_QPACK_SLACK);
    for (int64_t i = 0; i < job->rows * job->steps; i++) {
        memcpy(input + rows[i / job->steps] + steps[i % job->steps], job->input + 4 * i, 4);
    }
    job->input = input;
    job->row_offsets = rows;
    job->step_offsets = steps;
}

/* Sizes that the matrix instructions take. */
static void check_many_quads(const cpu_kernels *table, int64_t rows, int64_t columns) {
    check_case("many quads, %d x %d", (int)rows, (int)columns);
    trial t = start_trial(table, rows, columns);
    fill_trial(&t, CPU_QUADS, CHECK_ONE_OF(8, 15, 16, 17, 32, 41), 127, 0);
    spread_input(&t, CHECK_ONE_OF(1, 3, 16, 20, 99), CHECK_ONE_OF(7, 99, 99));
    t.kernels->multiply[CPU_QUADS](&t.job);
    end_trial(&t);
}

/* Bytes in place of 16-bit numbers: each `step`th one, from `first` on. */
static void copy_low_bytes(const void *numbers, int64_t first, int64_t step, int64_t count,
                           uint8_t *bytes) {
    for (int64_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)element(numbers, first + i * step, 2, false);
    }
}

/* Without a gap, the second bytes are left out, and so their weights are made 0. */
static void unzip_row(const trial *t, cpu_qgemv *row, bool has_gap) {
    int64_t count = t->job.steps * t->padded_columns;
    uint8_t *bytes = check_bytes(count << has_gap);
    for (int64_t half = 0; half <= has_gap; half++) {
        copy_low_bytes(t->job.input, half, 2, count, bytes + half * count);
    }
    for (int64_t i = 0; !has_gap && i < count; i++) {
        int16_t *weight = (int16_t *)t->job.weights + 2 * i + 1;
        if (i % t->padded_columns < t->job.columns) {
            note_product(t, 0, i % t->padded_columns, element(t->job.input, 2 * i + 1, 2, false),
                         -*weight);
        }
        *weight = 0;
    }
    row->input = bytes;
    row->step_offsets = multiples(t->job.steps, t->padded_columns);
    row->gap = has_gap ? count : 0;
}

/* `is_short` asks for narrow pairs, modest quads, or zipped bytes without a gap. */
static void check_row(const cpu_kernels *table, cpu_word_layout layout, bool is_short,
                      int64_t columns) {
    int64_t steps = CHECK_ONE_OF(1, 2, 7);
    check_case("one row, layout %d, short %d, %d", layout, is_short, (int)columns);
    trial t = start_trial(table, 1, columns);
    fill_trial(&t, layout, steps,
               layout == CPU_QUADS ? (is_short ? 63 : 127)
               : is_short          ? 127
                                   : 254,
               0);
    cpu_qgemv row = {.layout = layout,
                     .is_narrow = is_short && layout == CPU_PAIRS,
                     .is_modest = is_short && layout == CPU_QUADS,
                     .floats = t.job.floats,
                     .input = t.job.input,
                     .input_zero = t.job.input_zero,
                     .format = t.job.format,
                     .output = t.job.output};
    cpu_qpanel panel = {.columns = columns,
                        .steps = steps,
                        .weights = (uint8_t *)t.job.weights,
                        .bias = (int32_t *)t.job.bias,
                        .weight_sums = (int32_t *)t.job.weight_sums,
                        .scales = (float *)t.job.scales};
    if (layout == CPU_ZIPPED) {
        unzip_row(&t, &row, !is_short);
    } else if (row.is_narrow) {
        panel.weights = check_bytes(2 * steps * t.padded_columns);
        copy_low_bytes(t.job.weights, 0, 1, 2 * steps * t.padded_columns, panel.weights);
    }
    t.kernels->multiply_row(&row, &panel, 1);
    end_trial(&t);
}

static void check_split(const cpu_kernels *table, int64_t rows, int64_t columns) {
    const cpu_qsplit_kernels *kernels = table->qsplit;
    int64_t run = CHECK_ONE_OF(1, 5, 12, 67), steps = run * check_between(1, 2),
            words = rows * steps;
    check_case("split, %d x %d x %d", (int)rows, (int)columns, (int)steps);
    trial t = start_trial(table, rows, columns);
    fill_trial(&t, CPU_QUADS, steps, (int)CHECK_ONE_OF(20, 62, 63, 84, 126, 127), CPU_QPACK_SLACK);
    int64_t bytes = ge_round_up(4 * words, 64), weight_bytes = 4 * steps * t.padded_columns;
    const uint8_t *input = t.job.input;
    uint8_t *parts = check_bytes(2 * bytes), *pairs = check_bytes(2 * weight_bytes);
    cpu_top_bits *list = check_bytes(words * sizeof *list);
    cpu_qsplit split = {list, kernels->list_top_bits(&t.job, run, words, list),
                        kernels->longest_burst(t.job.weights, steps, columns),
                        aligned_bytes(4 * (CPU_SPLIT_ROWS + steps) * t.padded_columns)};
    kernels->keep_low_bits(input, bytes, parts);
    t.job.input = parts;
    kernels->multiply(&t.job, &split);
    end_trial(&t);

    int32_t *offsets = multiples(2 * steps, 4);
    for (int64_t i = 0; i < steps; i++) {
        offsets[steps + i] = (int32_t)(offsets[i] + bytes);
    }
    kernels->unzip(input, bytes, false, parts);
    kernels->unzip(t.job.weights, weight_bytes, true, pairs);
    t.job.weights = pairs;
    t.job.steps *= 2;
    t.job.step_offsets = offsets;
    memset(t.job.output, 0, rows * columns);
    t.kernels->multiply[CPU_PAIRS](&t.job);
    end_trial(&t);
}

/* The weights differ so much in size that there are bursts of all lengths, and chunks that are too
 * large for one. */
static void check_bursts(const cpu_kernels *table, int64_t rows, int64_t columns) {
    const int64_t chunks = check_between(1, 5),
                  steps = chunks * CPU_CHUNK_STEPS + CHECK_ONE_OF(0, 0, 3);
    check_case("bursts, %d x %d x %d", (int)rows, (int)columns, (int)steps);
    trial t = start_trial(table, rows, columns);
    fill_trial(&t, CPU_QUADS, steps, (int)CHECK_ONE_OF(1, 3, 7, 20, 63), 0);
    const int64_t bytes = (chunks + 1) * 4 * t.padded_columns;
    cpu_qpanel panel = {
        .columns = columns,
        .chunks = {chunks, memset(check_bytes(bytes), 0, bytes), check_bytes(4 * chunks)},
        .weights = (uint8_t *)t.job.weights};
    int32_t *norms = check_bytes(4 * chunks * ge_ceil_div(rows, CPU_BURST_ROWS));
    table->qburst->measure_weights(&panel);
    table->qburst->measure_input(&t.job, chunks, norms);
    table->qburst->multiply(&t.job, &panel.chunks, norms);
    end_trial(&t);
}

/* One line of tiles, over the two channels of one word. The multiplications between the transforms
 * are plain code. */
static void check_qwinograd(const cpu_kernels *table, int64_t lines, int64_t width,
                            int64_t columns) {
    const cpu_qwinograd_kernels *kernels = table->qwinograd;
    check_case("winograd, %d x %d x %d", (int)lines, (int)width, (int)columns);
    trial t = start_trial(table, lines * width, columns);
    int64_t tiles = ge_ceil_div(width, 4), pitch = 4 * tiles + 2, padded = t.padded_columns,
            lanes = t.kernels->lanes;
    int16_t *image = random_elements(6 * pitch * 2 + 2 * lanes, 2, 0, 255);
    int16_t *weights = random_elements(CPU_QTILE_PLANES * padded * 2, 2, -255, 255);
    for (int64_t i = 0; i < lines * width * columns * 18; i++) {
        int64_t tap = i % 18 / 2, column = i / 18 % columns, row = i / 18 / columns;
        int64_t pixel = (row / width + tap / 3) * pitch + row % width + tap % 3;
        note_product(&t, row, column, image[pixel * 2 + i % 2],
                     weights[(tap * padded + column) * 2 + i % 2]);
    }
    cpu_qtile_planes input = {check_bytes(CPU_QTILE_PLANES * tiles * 4 * lanes), 4 * lanes,
                              tiles * 4 * lanes};
    cpu_qtile_planes sums = {check_bytes(CPU_QTILE_PLANES * tiles * 4 * padded), 4 * padded,
                             tiles * 4 * padded};
    cpu_qgemm packed = {
        .rows = tiles, .input = (uint8_t *)image, .row_offsets = multiples(tiles, 16)};
    kernels->transform_weights((uint8_t *)weights, 4 * padded);
    kernels->transform_input(&packed, 4, 4 * pitch, &input);
    for (int64_t i = 0; i < CPU_QTILE_PLANES * tiles * padded; i++) {
        const int16_t *a = (int16_t *)input.first + i / padded * 2 * lanes;
        const int16_t *b = weights + (i / padded / tiles * padded + i % padded) * 2;
        ((int32_t *)sums.first)[i] = a[0] * b[0] + a[1] * b[1];
    }
    kernels->transform_output(&t.job, lines, width, &sums);
    end_trial(&t);
}

/* The byte that packing should see, where `x` counts bytes of a line. */
static int padded_byte(const cpu_qpack *s, int64_t line, int64_t x) {
    bool inside = line >= s->above && line < s->above + s->lines && x >= 0 && x < s->line_bytes;
    return inside ? s->source[(line - s->above) * s->line_bytes + x] ^ s->format.flip
                  : s->format.zero;
}

static cpu_qpack any_pack(int64_t line_bytes) {
    cpu_qpack s = {.format = check_format(),
                   .above = check_between(0, 2),
                   .lines = check_between(0, 3),
                   .below = check_between(0, 2),
                   .line_bytes = line_bytes,
                   .before = check_between(0, 3),
                   .after = check_between(0, 70)};
    s.source = check_random_bytes(s.lines * line_bytes);
    return s;
}

static void check_packing(const cpu_qgemm_kernels *kernels, cpu_word_layout layout,
                          int64_t length) {
    check_case("packing layout %d, %d", layout, (int)length);
    cpu_qpack s = any_pack(length);
    int size = layout == CPU_PAIRS ? 2 : 1,
        shift = size == 1 && kernels->packs_quads_signed ? 0x80 : 0;
    int64_t padded = s.before + length + s.after, count = (s.above + s.lines + s.below) * padded;
    s.target = check_bytes(count * size + CPU_QPACK_SLACK);
    kernels->pack_input[layout](&s);
    bool same = true;
    for (int64_t i = 0; i < count; i++) {
        same &= element(s.target, i, size, false) ==
                (padded_byte(&s, i / padded, i % padded - s.before) ^ shift);
    }
    check_that(same, "the results differ");
}

static void check_zipping(const cpu_qgemm_kernels *kernels, int64_t channels) {
    check_case("zipping %d", (int)channels);
    cpu_qpack s = any_pack(channels * check_between(1, 6));
    s.channels = s.pixel_bytes = channels;
    s.pitch = ge_round_up(channels, kernels->lanes);
    s.words = check_between(1, 7);
    s.step = check_between(1, 2);
    s.gap = check_between(1, 2);
    int64_t pixels = (s.above + s.lines + s.below) * s.words;
    s.target = check_bytes(4 * pixels * s.pitch);
    kernels->pack_input[CPU_ZIPPED](&s);
    bool same = true;
    for (int64_t i = 0; i < pixels * channels * 2; i++) {
        int64_t pixel = i / 2 / channels, channel = i / 2 % channels;
        int64_t x = pixel % s.words * s.step - s.before + i % 2 * s.gap;
        same &= element(s.target, (pixel * s.pitch + channel) * 2 + i % 2, 2, false) ==
                padded_byte(&s, pixel / s.words, x * channels + channel);
    }
    check_that(same, "the results differ");
}

static void check_widening(const cpu_qgemm_kernels *kernels) {
    check_case("widening");
    int64_t count = 6 * kernels->lanes;
    const int8_t *bytes = random_elements(count, 1, -128, 127);
    int16_t *wide = check_bytes(2 * count);
    kernels->widen(bytes, count, wide);
    for (int64_t i = 0; i < count; i++) {
        check_that(wide[i] == element(bytes, i, 1, true), "weight %d differs", (int)i);
    }
}

void check_qgemm(const cpu_kernels *table) {
    const cpu_qgemm_kernels *kernels = table->qgemm;
    for (int64_t rows = 1; rows <= 13; rows++) {
        for (int64_t whole = kernels->lanes; whole <= kernels->nr; whole += kernels->lanes) {
            int64_t columns = whole - CHECK_ONE_OF(0, 0, 1, 3);
            check_multiply(table, CPU_PAIRS, rows, columns);
            check_multiply(table, CPU_ZIPPED, rows, columns);
            check_row(table, CPU_PAIRS, rows % 2, columns);
            check_row(table, CPU_ZIPPED, rows % 2, columns);
            if (kernels->multiply[CPU_QUADS]) {
                check_row(table, CPU_QUADS, false, columns);
                check_multiply(table, CPU_QUADS, rows, columns);
                check_many_quads(table, 3 * rows + 1, columns);
            }
            if (table->qsplit) {
                check_split(table, rows, columns);
                check_bursts(table, rows, columns);
                check_row(table, CPU_QUADS, true, columns);
            }
            check_qwinograd(table, check_between(1, CPU_QTILE_SIDE), rows, columns);
            check_zipping(kernels, columns);
            check_packing(kernels, CPU_PAIRS, check_between(1, 12 * rows));
            check_packing(kernels, CPU_QUADS, check_between(1, 12 * rows));
        }
    }
    check_widening(kernels);
}
