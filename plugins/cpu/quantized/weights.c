/* Chooses the layout of the weights of an 8-bit GEMM, and packs them as weights.h describes. */
#include "weights.h"

#include <stdlib.h>

/* With more weights than this, the memory saved by bytes is worth the time to widen them. */
#define MAX_WIDE_WEIGHTS (256 << 10)

typedef struct packing {
    ge_call *call;
    const ge_tensor *const *in;
    cpu_qweights *packed;
    int64_t per_word;
    int32_t *positions; /* position_of each element */
    int64_t *numbers;   /* one for each panel, which the tasks write */
} packing;

static bool holds_bytes(const cpu_qweights *packed) {
    return packed->layout == CPU_QUADS || packed->is_narrow;
}

static int64_t padded_columns(const cpu_qweights *packed, const cpu_qpanel *panel) {
    return ge_round_up(panel->columns, packed->qgemm->lanes);
}

static cpu_byte_format filter_format(const ge_tensor *const *in, int64_t filter) {
    const ge_tensor *zero = in[CPU_IN_W_ZERO];
    const uint8_t *point =
        zero ? (const uint8_t *)zero->data + (ge_tensor_count(zero) > 1 ? filter : 0) : NULL;
    return cpu_format_of(in[CPU_IN_W]->type, point);
}

/* The split GEMM pays if few inputs have their top bit set, and a low zero point marks the result
 * of a Relu, which is mostly small. Few filters or channels would not repay the listing of the top
 * bits. To be unzipped, pixels must start at even bytes. */
static bool suits_splitting(const ge_tensor *const *in, const cpu_filter_shape *shape) {
    const ge_tensor *zero = in[CPU_IN_X_ZERO];
    int64_t depth = shape->channels * shape->height * shape->width;
    bool suits = !shape->is_one_row && shape->groups == 1 && shape->channels >= 16 &&
                 shape->channels % 2 == 0 && shape->filters >= 64 && depth >= 128 &&
                 depth <= UINT16_MAX && (!zero || zero->data) &&
                 cpu_format_of(in[CPU_IN_X]->type, cpu_optional_data(zero)).zero < 32;
    for (int64_t filter = 0; suits && filter < shape->filters; filter++) {
        suits = filter_format(in, filter).zero == 128;
    }
    return suits;
}

/* Transformed weights are 8 times as large, so many of them must serve many tiles. */
static bool fills_tiles(const ge_tensor *x, const cpu_filter_shape *shape) {
    int64_t size = shape->channels * shape->filters, height = x->shape[1], width = x->shape[2];
    if (x->rank != 4 || height < 0 || width < 0) {
        return size <= 128 * 128;
    }
    int64_t tiles = ge_ceil_div(height, CPU_QTILE_SIDE) * ge_ceil_div(width, CPU_QTILE_SIDE);
    return tiles >= (size <= 64 * 64 ? 4 : 12) && tiles * 10 <= height * width;
}

static void check_tile_sums(void *context, void *verdict) {
    const packing *work = context;
    const cpu_filter_shape *shape = &work->packed->shape;
    const uint8_t *weights = work->in[CPU_IN_W]->data;
    bool fits = true;
    for (int64_t filter = 0; fits && filter < shape->filters; filter++) {
        cpu_byte_format format = filter_format(work->in, filter);
        int64_t sum = 0, sizes = 0;
        for (int64_t i = 0; i < shape->filter_stride; i++) {
            int weight = (*weights++ ^ format.flip) - format.zero;
            sum += weight;
            sizes += abs(weight);
        }
        /* The larger of the sums of the positive and of the negative weights. */
        fits = (sizes + ge_max(sum, -sum)) / 2 * UINT8_MAX < CPU_QTILE_SUM_BOUND;
    }
    *(bool *)verdict = fits;
}

static bool suits_winograd(const cpu_kernels *kernels, packing *work) {
    const cpu_filter_shape *shape = &work->packed->shape;
    bool suits = !shape->is_one_row && shape->height == 3 && shape->width == 3 && shape->is_dense &&
                 shape->groups == 1 && shape->channels >= 8 &&
                 fills_tiles(work->in[CPU_IN_X], shape);
    const bool *fits =
        suits ? cpu_cached(work->call, kernels, 0, sizeof *fits, check_tile_sums, work) : NULL;
    return fits && *fits;
}

static void set_layout(packing *work, cpu_word_layout layout, bool joins_taps, int64_t multiple) {
    cpu_qweights *packed = work->packed;
    const cpu_filter_shape *shape = &packed->shape;
    packed->layout = layout;
    packed->is_narrow =
        layout == CPU_PAIRS && !packed->winograd &&
        (shape->is_one_row || ge_tensor_count(work->in[CPU_IN_W]) > MAX_WIDE_WEIGHTS);
    work->per_word = layout == CPU_QUADS ? 4 : 2;
    packed->run_taps = joins_taps ? shape->width : 1;
    packed->run_words =
        ge_round_up(ge_ceil_div(packed->run_taps * shape->channels, work->per_word), multiple);
    packed->words = shape->height * shape->width / packed->run_taps * packed->run_words;
}

/* Where an element of a word lies within a filter, or -1 if it is padding. */
static int32_t position_of(const packing *work, int64_t element) {
    const cpu_qweights *packed = work->packed;
    int64_t channels = packed->shape.channels, length = packed->run_words * work->per_word;
    int64_t tap = element % length / channels, channel = element % length % channels;
    int64_t position =
        channel * packed->shape.channel_stride + element / length * packed->run_taps + tap;
    return tap < packed->run_taps ? (int32_t)position : -1;
}

/* The weights of one panel. */
typedef struct source {
    const uint8_t *first;
    int64_t stride, columns;
    uint8_t flip;
    bool fits_bytes; /* as it does with the usual zero points */
    int16_t zeros[CPU_MAX_COLUMNS];
} source;

static source open_panel(const packing *work, const cpu_qpanel *panel) {
    source from = {.stride = work->packed->shape.filter_stride,
                   .columns = panel->columns,
                   .flip = filter_format(work->in, 0).flip,
                   .fits_bytes = true};
    from.first = (const uint8_t *)work->in[CPU_IN_W]->data + panel->column * from.stride;
    for (int64_t i = 0; i < panel->columns; i++) {
        from.zeros[i] = filter_format(work->in, panel->column + i).zero;
        from.fits_bytes &= from.zeros[i] == 128;
    }
    return from;
}

static inline int weight_at(const source *from, int64_t column, int32_t position) {
    const uint8_t *filter = from->first + column * from->stride;
    return position < 0 ? 0 : (filter[position] ^ from->flip) - from->zeros[column];
}

/* Into how many parts the word with these positions must be cut. */
static int count_parts(const packing *work, const source *from, const int32_t *positions) {
    int least = 0, most = 1, largest_sum = 0;
    for (int64_t i = 0; i < work->per_word; i += 2) {
        for (int64_t column = 0; column < from->columns; column++) {
            int a = weight_at(from, column, positions[i]);
            int b = weight_at(from, column, positions[i + 1]);
            least = (int)ge_min(least, ge_min(a, b));
            most = (int)ge_max(most, ge_max(a, b));
            largest_sum = (int)ge_max(largest_sum, abs(a + b));
        }
    }
    /* The parts of two weights may both be rounded up, hence the 1. */
    bool is_immodest = work->packed->burst && largest_sum > CPU_MODEST_SUM;
    return (int)ge_max(ge_max(ge_ceil_div(most, INT8_MAX), ge_ceil_div(-least, -INT8_MIN)),
                       is_immodest ? ge_ceil_div(largest_sum, CPU_MODEST_SUM - 1) : 1);
}

static void count_steps(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const packing *work = context;
    const cpu_qweights *packed = work->packed;
    source from = open_panel(work, &packed->panels[index]);
    bool may_repeat = holds_bytes(packed) && (!from.fits_bytes || packed->burst);
    int64_t steps = packed->words;
    for (int64_t word = 0; may_repeat && word < packed->words; word++) {
        steps += count_parts(work, &from, work->positions + word * work->per_word) - 1;
    }
    work->numbers[index] = steps;
}

/* A repeat costs several steps of a burst, so a sample of the words must need few. */
static bool has_few_repeats(const packing *work) {
    enum { SAMPLES = 256, MOST_REPEATS = SAMPLES / 8 };
    const cpu_qweights *packed = work->packed;
    int64_t width = ge_min(packed->qgemm->nr, packed->shape.filters), repeats = 0;
    for (int64_t i = 0; i < SAMPLES; i++) {
        cpu_qpanel panel = {.column = i * 7 % (packed->shape.filters / width) * width, width};
        source from = open_panel(work, &panel);
        int32_t positions[4];
        for (int k = 0; k < 4; k++) {
            positions[k] = position_of(work, i * packed->words / SAMPLES * 4 + k);
        }
        repeats += count_parts(work, &from, positions) - 1;
    }
    return repeats <= MOST_REPEATS;
}

/* Few filters would not repay the measuring of the input, nor short runs their padding. */
static bool suits_bursts(const packing *work) {
    const cpu_qweights *packed = work->packed;
    return packed->shape.groups == 1 && packed->shape.filters >= 64 &&
           packed->run_words * 3 <= packed->run_taps * packed->shape.channels &&
           has_few_repeats(work);
}

static void choose_layout(const cpu_kernels *kernels, packing *work) {
    cpu_qweights *packed = work->packed;
    const cpu_filter_shape *shape = &packed->shape;
    bool joins_taps = shape->groups == 1 && shape->has_adjacent_taps;
    if (cpu_is_depthwise(shape)) {
        set_layout(work, CPU_ZIPPED, true, 1);
    } else if (packed->qgemm->multiply[CPU_QUADS]) {
        set_layout(work, CPU_QUADS, joins_taps, 1);
    } else if (suits_winograd(kernels, work)) {
        packed->winograd = kernels->qwinograd;
        set_layout(work, CPU_PAIRS, false, 1);
    } else if (kernels->qsplit && suits_splitting(work->in, shape)) {
        packed->split = kernels->qsplit;
        set_layout(work, CPU_QUADS, joins_taps, 1);
    } else {
        packed->burst = kernels->qburst;
        set_layout(work, CPU_QUADS, joins_taps, CPU_CHUNK_STEPS);
        if (!packed->burst || !suits_bursts(work)) {
            packed->burst = NULL;
            set_layout(work, CPU_PAIRS, joins_taps, 1);
        }
    }
}

static void copy_columns(const ge_tensor *numbers, const cpu_qpanel *panel, void *target) {
    if (numbers) {
        memcpy(target, (const char *)numbers->data + 4 * panel->column, 4 * panel->columns);
    }
}

/* Writes a step for each word, with elements of `size` bytes. It reads each filter in memory order,
 * a few steps at a time, so that the target stays in the first-level cache. */
static inline __attribute__((always_inline)) void copy_words(const packing *work,
                                                             const source *shared,
                                                             const cpu_qpanel *panel, int per_word,
                                                             int size) {
    enum { STEPS = 64 };
    const source from = *shared;
    const int64_t words = work->packed->words, word_bytes = per_word * size;
    const int64_t step_bytes = padded_columns(work->packed, panel) * word_bytes;
    for (int64_t first = 0; first < words; first += STEPS) {
        const int32_t *end = work->positions + ge_min(first + STEPS, words) * per_word;
        for (int64_t column = 0; column < from.columns; column++) {
            uint8_t *target = panel->weights + first * step_bytes + column * word_bytes;
            uint32_t sum = 0;
            for (const int32_t *at = work->positions + first * per_word; at < end; at += per_word) {
                _Pragma("GCC unroll 4") for (int i = 0; i < per_word; i++) {
                    int16_t weight = (int16_t)weight_at(&from, column, at[i]);
                    memcpy(target + i * size, &weight, size);
                    sum += weight;
                }
                target += step_bytes;
            }
            panel->weight_sums[column] = (int32_t)(panel->weight_sums[column] + sum);
        }
    }
}

/* Spreads the words that are too large for one step evenly over several. */
static void cut_words(const packing *work, const source *from, const cpu_qpanel *panel) {
    const int64_t per_word = work->per_word, width = padded_columns(work->packed, panel);
    int32_t *words = work->packed->step_words + panel->first_step;
    for (int64_t word = 0, next = work->packed->words; word < work->packed->words; word++) {
        const int32_t *positions = work->positions + word * per_word;
        int parts = count_parts(work, from, positions);
        words[word] = (int32_t)word;
        for (int part = 0; parts > 1 && part < parts; part++) {
            int64_t step = part ? next++ : word;
            words[step] = (int32_t)word;
            for (int64_t i = 0; i < from->columns * per_word; i++) {
                int weight = weight_at(from, i / per_word, positions[i % per_word]);
                panel->weights[step * width * per_word + i] =
                    (uint8_t)((weight + (weight < 0 ? -part : part)) / parts);
            }
        }
    }
}

static void fill_steps(const packing *work, const cpu_qpanel *panel) {
    const source from = open_panel(work, panel);
    if (work->per_word == 4) {
        copy_words(work, &from, panel, 4, 1);
    } else if (holds_bytes(work->packed)) {
        copy_words(work, &from, panel, 2, 1);
    } else {
        copy_words(work, &from, panel, 2, 2);
    }
    if (panel->first_step) {
        cut_words(work, &from, panel);
    }
}

static void fill_panel(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const packing *work = context;
    cpu_qpanel *panel = &work->packed->panels[index];
    fill_steps(work, panel);
    copy_columns(work->in[CPU_IN_BIAS], panel, panel->bias);
    if (panel->scales) {
        copy_columns(work->in[CPU_IN_SCALES], panel, panel->scales);
        copy_columns(work->in[CPU_IN_SHIFTS], panel, panel->scales + work->packed->qgemm->nr);
    }
    if (work->packed->winograd) {
        work->packed->winograd->transform_weights(panel->weights, panel->bytes / CPU_QTILE_PLANES);
    }
    if (work->packed->burst) {
        work->packed->burst->measure_weights(panel);
    }
    if (work->packed->split) {
        work->numbers[index] =
            work->packed->split->longest_burst(panel->weights, panel->steps, panel->columns);
    }
}

static void fill_step_counts(void *context, void *memory) {
    packing *work = context;
    work->numbers = memory;
    ge_parallel_for(work->call, work->packed->panel_count, count_steps, work);
}

/* A depthwise convolution's panels cut across its groups. */
static ge_status cut_panels(ge_call *call, const cpu_kernels *kernels, packing *work) {
    cpu_qweights *packed = work->packed;
    int64_t total = packed->shape.groups * packed->shape.filters, width = packed->qgemm->nr;
    int64_t span = packed->layout == CPU_ZIPPED ? total : packed->shape.filters;
    int64_t each = ge_ceil_div(span, width);
    packed->panel_count = total / span * each;
    packed->panels = ge_call_allocate(call, packed->panel_count * sizeof *packed->panels);
    if (!packed->panels) {
        return GE_NO_MEMORY;
    }
    for (int64_t i = 0; i < packed->panel_count; i++) {
        packed->panels[i].column = i / each * span + i % each * width;
        packed->panels[i].columns = ge_min(span - i % each * width, width);
    }
    const int64_t *steps =
        cpu_cached(call, kernels, 0, packed->panel_count * sizeof *steps, fill_step_counts, work);
    if (!steps) {
        return GE_NO_MEMORY;
    }
    packed->step_count = packed->words;
    for (int64_t i = 0; i < packed->panel_count; i++) {
        cpu_qpanel *panel = &packed->panels[i];
        panel->steps = steps[i];
        panel->bytes = panel->steps * padded_columns(packed, panel) * (packed->is_narrow ? 2 : 4);
        panel->bytes = packed->winograd ? panel->bytes / 9 * CPU_QTILE_PLANES : panel->bytes;
        if (panel->steps > packed->words) {
            panel->first_step = packed->step_count;
            packed->step_count += panel->steps;
        }
        packed->most_steps = ge_max(packed->most_steps, panel->steps);
        packed->bytes += panel->bytes;
    }
    return GE_OK;
}

static void *take(uintptr_t *cursor, int64_t count, size_t item_size) {
    void *start = (void *)*cursor;
    *cursor += ge_round_up(count * (int64_t)item_size, CPU_LINE_BYTES);
    return start;
}

/* Lays out all the arrays from this address on, and returns their end. */
static uintptr_t place_panels(packing *work, uintptr_t cursor) {
    cpu_qweights *packed = work->packed;
    int64_t width = packed->qgemm->nr, chunks = packed->words / CPU_CHUNK_STEPS;
    uintptr_t weights = (uintptr_t)take(&cursor, packed->bytes, 1);
    for (int64_t i = 0; i < packed->panel_count; i++) {
        cpu_qpanel *panel = &packed->panels[i];
        panel->weights = (uint8_t *)weights;
        panel->bias = take(&cursor, 2 * width, sizeof *panel->bias);
        panel->weight_sums = panel->bias + width;
        panel->scales =
            work->in[CPU_IN_SCALES] ? take(&cursor, 2 * width, sizeof *panel->scales) : NULL;
        if (packed->burst) {
            panel->chunks.count = chunks;
            panel->chunks.sums =
                take(&cursor, (chunks + 1) * 2 * width, sizeof *panel->chunks.sums);
            panel->chunks.norms = take(&cursor, chunks, sizeof *panel->chunks.norms);
        }
        weights += panel->bytes;
    }
    packed->step_words = take(&cursor, packed->step_count, sizeof *packed->step_words);
    work->numbers = take(&cursor, packed->panel_count, sizeof *work->numbers);
    return cursor;
}

static void fill_panels(void *context, void *memory) {
    packing *work = context;
    place_panels(work, (uintptr_t)memory);
    for (int64_t word = 0; word < work->packed->words; word++) {
        work->packed->step_words[word] = (int32_t)word;
    }
    ge_parallel_for(work->call, work->packed->panel_count, fill_panel, work);
}

ge_status cpu_qweights_pack(ge_call *call, const cpu_kernels *kernels, const ge_tensor *const *in,
                            const cpu_filter_shape *shape, cpu_qweights *packed) {
    packing work = {.call = call, .in = in, .packed = packed};
    *packed = (cpu_qweights){.qgemm = kernels->qgemm, .shape = *shape};
    choose_layout(kernels, &work);
    work.positions = ge_call_allocate(call, packed->words * work.per_word * sizeof(int32_t));
    if (!work.positions) {
        return GE_NO_MEMORY;
    }
    for (int64_t i = 0; i < packed->words * work.per_word; i++) {
        work.positions[i] = position_of(&work, i);
    }
    GE_TRY(cut_panels(call, kernels, &work));
    const void *memory = cpu_cached(call, kernels, 0, place_panels(&work, 0), fill_panels, &work);
    if (!memory) {
        return GE_NO_MEMORY;
    }
    place_panels(&work, (uintptr_t)memory);
    for (int64_t i = 0; i < packed->panel_count; i++) {
        packed->panels[i].burst = work.numbers[i];
    }
    return GE_OK;
}
