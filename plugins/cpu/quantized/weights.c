/* Chooses the layout of the weights of an 8-bit GEMM, and packs them as weights.h describes. */
#include "weights.h"

#include <stdlib.h>

/* With more weights than this, the memory saved by bytes is worth the time to widen them. */
#define MAX_WIDE_WEIGHTS (256 << 10)

typedef struct packing {
    const ge_call *call;
    cpu_qweights *packed;
    int64_t per_word;
    int32_t *positions; /* of each element of each word within a filter, or -1 */
} packing;

static bool holds_bytes(const cpu_qweights *packed) {
    return packed->layout == CPU_QUADS || packed->is_narrow;
}

static int64_t padded_columns(const cpu_qweights *packed, const cpu_qpanel *panel) {
    return ge_round_up(panel->columns, packed->qgemm->lanes);
}

static cpu_byte_format filter_format(const ge_call *call, int64_t filter) {
    const ge_tensor *zero = call->in[CPU_IN_W_ZERO];
    const uint8_t *point =
        zero ? (const uint8_t *)zero->data + (ge_tensor_count(zero) > 1 ? filter : 0) : NULL;
    return cpu_format_of(call->in[CPU_IN_W]->type, point);
}

/* The split GEMM pays if few inputs have their top bit set, and a low zero point marks the result
 * of a Relu, which is mostly small. Few filters or channels would not repay the listing of the top
 * bits. To be unzipped, pixels must start at even bytes. */
static bool suits_splitting(const ge_call *call, const cpu_filter_shape *shape) {
    const ge_tensor *zero = call->in[CPU_IN_X_ZERO];
    int64_t depth = shape->channels * shape->height * shape->width;
    bool suits = !shape->is_one_row && shape->groups == 1 && shape->channels >= 16 &&
                 shape->channels % 2 == 0 && shape->filters >= 64 && depth >= 128 &&
                 depth <= UINT16_MAX && (!zero || zero->data) &&
                 cpu_format_of(call->in[CPU_IN_X]->type, cpu_optional_data(zero)).zero < 32;
    for (int64_t filter = 0; suits && filter < shape->filters; filter++) {
        suits = filter_format(call, filter).zero == 128;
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

static bool suits_winograd(const ge_call *call, const cpu_filter_shape *shape) {
    const uint8_t *weights = call->in[CPU_IN_W]->data;
    bool suits = !shape->is_one_row && shape->height == 3 && shape->width == 3 && shape->is_dense &&
                 shape->groups == 1 && shape->channels >= 8 &&
                 fills_tiles(call->in[CPU_IN_X], shape);
    for (int64_t filter = 0; suits && filter < shape->filters; filter++) {
        cpu_byte_format format = filter_format(call, filter);
        int64_t sum = 0, sizes = 0;
        for (int64_t i = 0; i < shape->filter_stride; i++) {
            int weight = (*weights++ ^ format.flip) - format.zero;
            sum += weight;
            sizes += abs(weight);
        }
        /* The larger of the sums of the positive and of the negative weights. */
        suits = (sizes + ge_max(sum, -sum)) / 2 * UINT8_MAX < CPU_QTILE_SUM_BOUND;
    }
    return suits;
}

static void choose_layout(const cpu_kernels *kernels, packing *work) {
    cpu_qweights *packed = work->packed;
    const cpu_filter_shape *shape = &packed->shape;
    bool is_depthwise = cpu_is_depthwise(shape);
    bool joins_taps = is_depthwise || (shape->groups == 1 && shape->has_adjacent_taps);
    bool has_quads = packed->qgemm->multiply[CPU_QUADS];
    if (!has_quads && suits_winograd(work->call, shape)) {
        packed->winograd = kernels->qwinograd;
        joins_taps = false;
    } else if (!has_quads && kernels->qsplit && suits_splitting(work->call, shape)) {
        packed->split = kernels->qsplit;
    }
    packed->layout = is_depthwise ? CPU_ZIPPED : has_quads || packed->split ? CPU_QUADS : CPU_PAIRS;
    packed->is_narrow =
        packed->layout == CPU_PAIRS && !packed->winograd &&
        (shape->is_one_row || ge_tensor_count(work->call->in[CPU_IN_W]) > MAX_WIDE_WEIGHTS);
    work->per_word = packed->layout == CPU_QUADS ? 4 : 2;
    packed->run_taps = joins_taps ? shape->width : 1;
    packed->run_words = ge_ceil_div(packed->run_taps * shape->channels, work->per_word);
    packed->words = shape->height * shape->width / packed->run_taps * packed->run_words;
}

static void locate_elements(const packing *work) {
    const cpu_qweights *packed = work->packed;
    int64_t channels = packed->shape.channels, length = packed->run_words * work->per_word;
    for (int64_t i = 0; i < packed->words * work->per_word; i++) {
        int64_t tap = i % length / channels, channel = i % length % channels;
        int64_t position =
            channel * packed->shape.channel_stride + i / length * packed->run_taps + tap;
        work->positions[i] = tap < packed->run_taps ? (int32_t)position : -1;
    }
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
                   .flip = filter_format(work->call, 0).flip,
                   .fits_bytes = true};
    from.first = (const uint8_t *)work->call->in[CPU_IN_W]->data + panel->column * from.stride;
    for (int64_t i = 0; i < panel->columns; i++) {
        from.zeros[i] = filter_format(work->call, panel->column + i).zero;
        from.fits_bytes &= from.zeros[i] == 128;
    }
    return from;
}

static inline int weight_at(const source *from, int64_t column, int32_t position) {
    return (from->first[column * from->stride + position] ^ from->flip) - from->zeros[column];
}

/* Lists a panel's steps, if `words` is not NULL, and returns their number. */
static int64_t list_steps(const packing *work, const cpu_qpanel *panel, int32_t *words) {
    source from = open_panel(work, panel);
    if (from.fits_bytes || !holds_bytes(work->packed)) {
        return work->packed->words;
    }
    int64_t steps = 0;
    for (int64_t word = 0; word < work->packed->words; word++) {
        int64_t least = 0, most = 1;
        for (int64_t i = word * work->per_word; i < (word + 1) * work->per_word; i++) {
            for (int64_t column = 0; work->positions[i] >= 0 && column < from.columns; column++) {
                least = ge_min(least, weight_at(&from, column, work->positions[i]));
                most = ge_max(most, weight_at(&from, column, work->positions[i]));
            }
        }
        int64_t repeats = ge_max(ge_ceil_div(most, INT8_MAX), ge_ceil_div(-least, -INT8_MIN));
        for (int64_t i = 0; words && i < repeats; i++) {
            words[steps + i] = (int32_t)word;
        }
        steps += repeats;
    }
    return steps;
}

/* Fills one element of each column's word, for the step that has `earlier` repeats before it. */
static void fill_element(const packing *work, const source *from, int32_t position, int earlier,
                         uint8_t *restrict target, int32_t *restrict sums) {
    const int64_t per_word = work->per_word, columns = from->columns;
    if (!holds_bytes(work->packed)) {
        for (int64_t column = 0; column < columns; column++) {
            int weight = weight_at(from, column, position);
            sums[column] += weight;
            ((int16_t *)target)[column * 2] = (int16_t)weight;
        }
        return;
    }
    for (int64_t column = 0; column < columns; column++) {
        int weight = weight_at(from, column, position);
        int64_t part = weight > 0 ? ge_clamp(weight - earlier * INT8_MAX, 0, INT8_MAX)
                                  : ge_clamp(weight - earlier * INT8_MIN, INT8_MIN, 0);
        sums[column] += (int32_t)part;
        target[column * per_word] = (uint8_t)part;
    }
}

static void copy_columns(const ge_tensor *numbers, const cpu_qpanel *panel, void *target) {
    if (numbers) {
        memcpy(target, (const int32_t *)numbers->data + panel->column, 4 * panel->columns);
    }
}

/* The fast path, for bytes that need no repeats, which is nearly all weights. It reads each filter
 * in memory order, a few steps at a time, so that the target stays in the first-level cache. */
static inline __attribute__((always_inline)) void
copy_bytes(const packing *work, const source *from, const cpu_qpanel *panel, int per_word) {
    enum { STEPS = 64 };
    const int64_t step_bytes = padded_columns(work->packed, panel) * per_word;
    const uint8_t flip = from->flip ^ 0x80;
    for (int64_t first = 0; first < panel->steps; first += STEPS) {
        const int32_t *end = work->positions + ge_min(first + STEPS, panel->steps) * per_word;
        for (int64_t column = 0; column < from->columns; column++) {
            const uint8_t *filter = from->first + column * from->stride;
            uint8_t *target = panel->weights + first * step_bytes + column * per_word;
            int32_t sum = 0;
            for (const int32_t *at = work->positions + first * per_word; at < end; at += per_word) {
                _Pragma("GCC unroll 4") for (int i = 0; i < per_word; i++) {
                    uint8_t weight = at[i] < 0 ? 0 : filter[at[i]] ^ flip;
                    target[i] = weight;
                    sum += (int8_t)weight;
                }
                target += step_bytes;
            }
            panel->weight_sums[column] += sum;
        }
    }
}

static void fill_steps(const packing *work, const cpu_qpanel *panel) {
    const int32_t *words = work->packed->step_words + panel->first_step;
    const source from = open_panel(work, panel);
    if (holds_bytes(work->packed) && from.fits_bytes) {
        work->per_word == 4 ? copy_bytes(work, &from, panel, 4) : copy_bytes(work, &from, panel, 2);
        return;
    }
    int64_t size = holds_bytes(work->packed) ? 1 : 2;
    int64_t step_bytes = padded_columns(work->packed, panel) * work->per_word * size;
    int earlier = 0;
    for (int64_t step = 0; step < panel->steps; step++) {
        earlier = step > 0 && words[step] == words[step - 1] ? earlier + 1 : 0;
        for (int64_t i = 0; i < work->per_word; i++) {
            int32_t position = work->positions[words[step] * work->per_word + i];
            if (position >= 0) {
                fill_element(work, &from, position, earlier,
                             panel->weights + step * step_bytes + i * size, panel->weight_sums);
            }
        }
    }
}

static void fill_panel(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const packing *work = context;
    cpu_qpanel *panel = &work->packed->panels[index];
    fill_steps(work, panel);
    copy_columns(work->call->in[CPU_IN_BIAS], panel, panel->bias);
    if (panel->scales) {
        copy_columns(work->call->in[CPU_IN_SCALES], panel, panel->scales);
        copy_columns(work->call->in[CPU_IN_SHIFTS], panel, panel->scales + work->packed->qgemm->nr);
    }
    if (work->packed->winograd) {
        work->packed->winograd->transform_weights(panel->weights, panel->bytes / CPU_QTILE_PLANES);
    }
    if (work->packed->split) {
        panel->burst =
            work->packed->split->longest_burst(panel->weights, panel->steps, panel->columns);
    }
}

/* A depthwise convolution's panels cut across its groups. */
static ge_status cut_panels(ge_call *call, const packing *work) {
    cpu_qweights *packed = work->packed;
    int64_t total = packed->shape.groups * packed->shape.filters, width = packed->qgemm->nr;
    int64_t span = packed->layout == CPU_ZIPPED ? total : packed->shape.filters;
    int64_t each = ge_ceil_div(span, width);
    packed->panel_count = total / span * each;
    packed->panels = ge_call_allocate(call, packed->panel_count * sizeof *packed->panels);
    packed->step_count = packed->words;
    for (int64_t i = 0; packed->panels && i < packed->panel_count; i++) {
        cpu_qpanel *panel = &packed->panels[i];
        panel->column = i / each * span + i % each * width;
        panel->columns = ge_min(span - i % each * width, width);
        panel->steps = list_steps(work, panel, NULL);
        panel->bytes = panel->steps * padded_columns(packed, panel) * (packed->is_narrow ? 2 : 4);
        panel->bytes = packed->winograd ? panel->bytes / 9 * CPU_QTILE_PLANES : panel->bytes;
        if (panel->steps > packed->words) {
            panel->first_step = packed->step_count;
            packed->step_count += panel->steps;
        }
        packed->most_steps = ge_max(packed->most_steps, panel->steps);
        packed->bytes += panel->bytes;
    }
    return packed->panels ? GE_OK : GE_NO_MEMORY;
}

static ge_status place_panels(ge_call *call, const packing *work) {
    cpu_qweights *packed = work->packed;
    int64_t width = packed->qgemm->nr;
    uint8_t *weights = ge_call_allocate(call, packed->bytes);
    int32_t *numbers = ge_call_allocate(call, 2 * packed->panel_count * width * sizeof *numbers);
    float *scales = ge_call_allocate(call, 2 * packed->panel_count * width * sizeof *scales);
    packed->step_words = ge_call_allocate(call, packed->step_count * sizeof *packed->step_words);
    if (!weights || !numbers || !scales || !packed->step_words) {
        return GE_NO_MEMORY;
    }
    for (int64_t word = 0; word < packed->words; word++) {
        packed->step_words[word] = (int32_t)word;
    }
    for (int64_t i = 0; i < packed->panel_count; i++) {
        cpu_qpanel *panel = &packed->panels[i];
        panel->weights = weights;
        panel->bias = numbers + 2 * i * width;
        panel->weight_sums = panel->bias + width;
        panel->scales = call->in[CPU_IN_SCALES] ? scales + 2 * i * width : NULL;
        weights += panel->bytes;
        if (panel->first_step) {
            list_steps(work, panel, packed->step_words + panel->first_step);
        }
    }
    return GE_OK;
}

ge_status cpu_qweights_pack(ge_call *call, const cpu_kernels *kernels,
                            const cpu_filter_shape *shape, cpu_qweights *packed) {
    packing work = {.call = call, .packed = packed};
    *packed = (cpu_qweights){.qgemm = kernels->qgemm, .shape = *shape};
    choose_layout(kernels, &work);
    work.positions = ge_call_allocate(call, packed->words * work.per_word * sizeof(int32_t));
    if (!work.positions) {
        return GE_NO_MEMORY;
    }
    locate_elements(&work);
    GE_TRY(cut_panels(call, &work));
    GE_TRY(place_panels(call, &work));
    ge_parallel_for(call, packed->panel_count, fill_panel, &work);
    return GE_OK;
}
