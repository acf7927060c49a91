/* sound.MicroFrontend: the integer front end of TFLite Micro, on which wake words are trained.
 *
 * Models have learnt its roundings, so each is kept, as are the 32 bits at which its numbers wrap,
 * and the precision in which its tables are worked out. */
#include "framing.h"
#include "sound.h"

#include <gengine/kit/parallel.h>
#include <math.h>

enum {
    WEIGHT_BITS = 12, /* of the window and of the bands' weights */
    RATE_BITS = 14,   /* of the noise's rates */
    RATIO_BITS = 12,  /* of the signal-to-noise ratio */
    SHRUNK_BITS = 6,  /* of that ratio once it is compressed */
    LOG_STEP_BITS = 7
};

/* A bin lies between two bands' centres: on the falling side of `band` - 1, and the rising one of
 * `band`. */
typedef struct bin_weights {
    uint16_t band, falling, rising;
} bin_weights;

/* The gain over one octave of the noise, as a parabola. */
typedef struct parabola {
    int16_t start, slope, curve;
} parabola;

typedef struct front_end {
    const sound_kernels *kernels;
    sound_settings settings;
    sound_fixed_transform fixed;
    const bin_weights *weights; /* for each bin */
    int64_t first_bin, end_bin;
    int correction_bits; /* what the transform and the weights have scaled a level down by */
    int smoothing_bits, ratio_shift, scale_shift;
    uint32_t rates[2], least_share;
    bool has_gain, has_log;
    bool has_double_tables; /* as in TensorFlow's op, where pymicro-features has floats */
    parabola gains[33];     /* by the noise's number of bits */
    uint16_t log_excess[(1 << LOG_STEP_BITS) + 1];
    float scale;
} front_end;

static int count_bits(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

/* ---- From frames to the levels of their bands ---- */

/* The nearest, but of 16 bits for a number of 32. */
static uint32_t square_root(uint64_t x) {
    uint64_t root = (uint64_t)sqrt((double)(int64_t)x);
    root -= root * root > x;
    return (uint32_t)(root + (x - root * root > root && root != UINT16_MAX));
}

/* `sums` has room for a band below the lowest and one above the highest. */
static void measure_levels(const front_end *self, const uint32_t *energies, int32_t shift,
                           uint64_t *sums, float *levels) {
    int64_t lanes = self->kernels->lanes, bands = self->settings.bands;
    memset(sums, 0, (bands + 2) * sizeof *sums);
    for (int64_t bin = self->first_bin; bin < self->end_bin; bin++) {
        bin_weights weights = self->weights[bin];
        sums[weights.band] += (uint64_t)energies[bin * lanes] * weights.falling;
        sums[weights.band + 1] += (uint64_t)energies[bin * lanes] * weights.rising;
    }
    for (int64_t band = 0; band < bands; band++) {
        uint32_t level = square_root(sums[band + 1]) >> shift;
        memcpy(&levels[band], &level, sizeof level);
    }
}

/* Leaves the levels in the output, as uint32. */
static void measure_blocks(const ge_call *call, const void *context, int64_t first_block,
                           int64_t end, void *scratch) {
    const front_end *self = call->state;
    const sound_signal *signal = context;
    const sound_kernels *kernels = self->kernels;
    int64_t lanes = kernels->lanes, bands = self->settings.bands;
    uint64_t *sums = (uint64_t *)((char *)scratch + self->fixed.plan.work_bytes);
    for (int64_t first = first_block * lanes; first < end * lanes; first += lanes) {
        int64_t count = ge_min(lanes, signal->rows * signal->frames - first);
        const float *frames[SOUND_MOST_LANES];
        int32_t shifts[SOUND_MOST_LANES];
        sound_find_frames(signal, first, count, (float *)(sums + bands + 2), frames);
        kernels->load(&self->fixed.plan, frames, self->fixed.frame_length, NULL, scratch);
        kernels->fixed_energies(&self->fixed, scratch, shifts);
        for (int64_t lane = 0; lane < count; lane++) {
            measure_levels(self, (const uint32_t *)scratch + lane, shifts[lane], sums,
                           (float *)call->out[0]->data + (first + lane) * bands);
        }
    }
}

/* ---- From levels to features, in the order of time ---- */

/* Moves the band's noise towards the level, and gives what is left above it. */
static uint32_t subtract_noise(const front_end *self, uint32_t level, uint64_t rate,
                               uint32_t *noise) {
    uint32_t fine = level << self->smoothing_bits;
    *noise = (uint32_t)((fine * rate + *noise * ((1 << RATE_BITS) - rate)) >> RATE_BITS);
    uint32_t above = fine > *noise ? (fine - *noise) >> self->smoothing_bits : 0;
    uint32_t least = (uint32_t)((uint64_t)level * self->least_share >> RATE_BITS);
    return above > least ? above : least;
}

/* Per-channel amplitude normalisation: ratio² / 4 up to a ratio of 2, and ratio - 1 beyond. */
static uint32_t control_gain(const front_end *self, uint32_t level, uint32_t noise) {
    int bits = count_bits(noise);
    parabola piece = self->gains[bits];
    int64_t place = (int64_t)((uint64_t)noise << 11 >> bits & 1023);
    int64_t rise = ((piece.curve * place >> 5) + piece.slope * 32) * place;
    uint32_t gain = (uint32_t)(int16_t)(piece.start + ((rise + (1 << 14)) >> 15));
    uint32_t ratio = (uint32_t)((uint64_t)level * gain >> self->ratio_shift);
    return ratio < 2 << RATIO_BITS ? ratio * ratio >> (2 * RATIO_BITS + 2 - SHRUNK_BITS)
                                   : (ratio >> (RATIO_BITS - SHRUNK_BITS)) - (1 << SHRUNK_BITS);
}

/* The logarithm to base 2 has 16 bits of fraction: the mantissa, and a table's correction. */
static uint32_t logarithm(const front_end *self, uint32_t level) {
    int correction = self->correction_bits;
    uint32_t x = correction < 0 ? level >> -correction : level << correction;
    if (x < 2) {
        return 0;
    }
    const int step_bits = 16 - LOG_STEP_BITS, octave = count_bits(x) - 1;
    int32_t mantissa = (int32_t)((uint64_t)x << 16 >> octave & 0xffff);
    const uint16_t *excess = &self->log_excess[mantissa >> step_bits];
    int32_t between = (excess[1] - excess[0]) * (mantissa % (1 << step_bits)) >> 16;
    uint64_t binary = (uint64_t)((octave << 16) + mantissa + excess[0] + between);
    uint32_t natural = (uint32_t)((binary * (uint64_t)(M_LN2 * 65536) + 32768) >> 16);
    return ((natural << self->scale_shift) + 32768) >> 16;
}

static uint32_t read_half(float number) {
    return number >= 0 && number <= UINT16_MAX ? (uint32_t)number : 0;
}

/* The memory keeps each band's noise as two halves, which floats hold exactly. */
static void finish_row(const ge_call *call, const sound_signal *signal, int64_t row) {
    const front_end *self = call->state;
    int64_t bands = self->settings.bands;
    uint32_t *noise = call->scratch;
    const float *kept = sound_kept(signal, row);
    for (int64_t band = 0; band < bands; band++) {
        noise[band] = kept ? read_half(kept[2 * band]) << 16 | read_half(kept[2 * band + 1]) : 0;
    }
    GE_FOR_ROWS(call, frame, signal->frames, bands) {
        float *features = (float *)call->out[0]->data + (row * signal->frames + frame) * bands;
        for (int64_t band = 0; band < bands; band++) {
            uint32_t level;
            memcpy(&level, &features[band], sizeof level);
            level = subtract_noise(self, level, self->rates[band % 2], &noise[band]);
            level = self->has_gain ? control_gain(self, level, noise[band]) : level;
            level = self->has_log ? logarithm(self, level) : level;
            features[band] = (float)ge_min(level, UINT16_MAX) * self->scale;
        }
    }
    float *next = sound_next_kept(signal, row);
    for (int64_t band = 0; next && band < bands; band++) {
        next[2 * band] = (float)(noise[band] >> 16);
        next[2 * band + 1] = (float)(noise[band] & UINT16_MAX);
    }
}

static double block_ns(const front_end *self) {
    return 4 * self->fixed.plan.cost_ns;
}

static ge_status run(ge_call *call) {
    const front_end *self = call->state;
    sound_signal signal = sound_open_signal(call, &self->settings.framing);
    ge_parallel_items(call, ge_ceil_div(signal.rows * signal.frames, self->kernels->lanes),
                      block_ns(self), true, measure_blocks, &signal);
    GE_FOR_ROWS(call, row, signal.rows, (signal.frames + 1) * self->settings.bands) {
        finish_row(call, &signal, row);
    }
    sound_write_memory(call, &signal);
    return GE_OK;
}

/* ---- Tables ---- */

static sound_fixed_root fixed_root(double angle) {
    int16_t c = (int16_t)floor(0.5 + INT16_MAX * cos(angle));
    int16_t s = (int16_t)floor(0.5 + INT16_MAX * sin(angle));
    return (sound_fixed_root){{c, (int16_t)-s}, {s, c}};
}

static uint16_t to_weight(float number) {
    return (uint16_t)floorf(number * (1 << WEIGHT_BITS) + 0.5f);
}

static ge_status plan_transform(ge_call *call, front_end *self) {
    int64_t length = self->settings.frame_length, half = self->settings.fft_length / 2;
    int16_t *window = ge_call_allocate(call, length * sizeof *window);
    sound_fixed_root *roots = ge_call_allocate(call, 2 * half * sizeof *roots);
    if (!window || !roots) {
        return GE_NO_MEMORY;
    }
    float step = self->has_double_tables ? (float)(2 * M_PI / (double)length)
                                         : 2 * (float)M_PI / (float)length;
    for (int64_t i = 0; i < length; i++) {
        double angle = step * ((double)i + 0.5);
        double cosine = self->has_double_tables ? cos(angle) : cosf((float)angle);
        window[i] = (int16_t)to_weight((float)(0.5 - 0.5 * cosine));
    }
    for (int64_t i = 0; i < half; i++) {
        roots[i] = fixed_root(-2 * M_PI * (double)i / (double)half);
        roots[half + i] = fixed_root(-M_PI * ((double)i / (double)half + 0.5));
    }
    self->fixed = (sound_fixed_transform){.frame_length = (int32_t)length,
                                          .window = window,
                                          .roots = roots,
                                          .separator = roots + half};
    return sound_plan_transform(call, self->kernels, SOUND_REAL, 2 * half, &self->fixed.plan);
}

static float to_mel(const front_end *self, float hertz) {
    return self->has_double_tables ? (float)(1127 * log1p(hertz / 700.0))
                                   : 1127 * log1pf(hertz / 700);
}

static ge_status plan_bands(ge_call *call, front_end *self) {
    const sound_settings *settings = &self->settings;
    int64_t half = settings->fft_length / 2;
    bin_weights *weights = ge_call_allocate(call, half * sizeof *weights);
    if (!weights) {
        return GE_NO_MEMORY;
    }
    float bin_hertz = 0.5f * (float)settings->sample_rate / (float)half;
    float bottom = to_mel(self, (float)settings->low_hz), left = bottom;
    float spacing =
        (to_mel(self, (float)settings->high_hz) - bottom) / (float)(settings->bands + 1);
    int64_t bin = self->first_bin = (int64_t)(1.5f + (float)settings->low_hz / bin_hertz);
    for (int64_t band = 0; band <= settings->bands; band++) {
        float right = bottom + spacing * (float)(band + 1);
        for (; bin < half && to_mel(self, (float)bin * bin_hertz) <= right; bin++) {
            float share = fminf((right - to_mel(self, (float)bin * bin_hertz)) / (right - left), 1);
            weights[bin] = (bin_weights){(uint16_t)band, to_weight(share), to_weight(1 - share)};
        }
        left = right;
    }
    self->end_bin = bin;
    self->weights = weights;
    return GE_OK;
}

static int32_t gain_at(const ge_call *call, const front_end *self, uint32_t noise) {
    float level = ldexpf((float)noise, self->correction_bits - self->smoothing_bits);
    float gain = powf(level + (float)ge_node_float(call->node, "pcan_offset"),
                      -(float)ge_node_float(call->node, "pcan_strength"));
    gain = ldexpf(gain, (int)ge_node_int(call->node, "gain_bits"));
    return gain > INT16_MAX ? INT16_MAX : (int32_t)(gain + 0.5f);
}

/* Each parabola goes through both ends of its octave and the middle. */
static void plan_gains(const ge_call *call, front_end *self) {
    self->gains[0].start = (int16_t)gain_at(call, self, 0);
    self->gains[1].start = (int16_t)gain_at(call, self, 1);
    for (int bits = 2; bits <= 32; bits++) {
        uint32_t low = UINT32_C(1) << (bits - 1);
        int32_t start = gain_at(call, self, low);
        int32_t rise = gain_at(call, self, bits < 32 ? 2 * low : UINT32_MAX) - start;
        int32_t slope = 4 * (gain_at(call, self, low + low / 2) - start) - rise;
        self->gains[bits] = (parabola){(int16_t)start, (int16_t)slope, (int16_t)(rise - slope)};
    }
}

static uint32_t read_rate(const ge_call *call, const char *name) {
    return (uint32_t)((float)ge_node_float(call->node, name) * (1 << RATE_BITS));
}

static int count_correction_bits(const sound_settings *settings) {
    return count_bits(settings->fft_length) - 1 - WEIGHT_BITS / 2;
}

static ge_status read_settings(const ge_call *call, sound_settings *settings) {
    static const char *const shares[] = {"even_smoothing", "odd_smoothing", "min_signal_remaining",
                                         "pcan_strength"};
    const ge_node *node = call->node;
    GE_TRY(sound_read_settings(call, SOUND_BANDS, settings));
    settings->framing.kept = 2 * settings->bands;
    for (size_t i = 0; i < GE_COUNT_OF(shares); i++) {
        GE_TRY(sound_check_real(call, shares[i], ge_node_float(node, shares[i]), 0, 1));
    }
    GE_TRY(sound_check_count(call, "frame_length", settings->frame_length, 4, 1 << 15));
    GE_TRY(sound_check_real(call, "pcan_offset", ge_node_float(node, "pcan_offset"), 0, 1e9));
    GE_TRY(sound_check_count(call, "smoothing_bits", ge_node_int(node, "smoothing_bits"), 0, 31));
    GE_TRY(sound_check_count(call, "scale_shift", ge_node_int(node, "scale_shift"), 0, 31));
    return sound_check_count(call, "gain_bits", ge_node_int(node, "gain_bits"),
                             RATIO_BITS + count_correction_bits(settings), 31);
}

static ge_status create(ge_call *call) {
    const ge_node *node = call->node;
    front_end *self = ge_call_allocate(call, sizeof *self);
    GE_TRY(self ? read_settings(call, &self->settings) : GE_NO_MEMORY);
    self->kernels = call->state;
    call->state = self;
    self->correction_bits = count_correction_bits(&self->settings);
    self->smoothing_bits = (int)ge_node_int(node, "smoothing_bits");
    self->ratio_shift = (int)ge_node_int(node, "gain_bits") - self->correction_bits - RATIO_BITS;
    self->scale_shift = (int)ge_node_int(node, "scale_shift");
    self->rates[0] = read_rate(call, "even_smoothing");
    self->rates[1] = read_rate(call, "odd_smoothing");
    self->least_share = read_rate(call, "min_signal_remaining");
    self->has_gain = ge_node_int(node, "pcan");
    self->has_log = ge_node_int(node, "take_log");
    self->has_double_tables = ge_node_int(node, "double_tables");
    self->scale = (float)ge_node_float(node, "scale");
    for (size_t i = 0; i < GE_COUNT_OF(self->log_excess); i++) {
        double mantissa = ldexp((double)i, -LOG_STEP_BITS);
        self->log_excess[i] = (uint16_t)round(65536 * (log2(1 + mantissa) - mantissa));
    }
    plan_gains(call, self);
    GE_TRY(plan_bands(call, self));
    return plan_transform(call, self);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const front_end *self = call->state;
    int64_t bands = self->settings.bands;
    int64_t blocks = ge_ceil_div(ge_tensor_count(call->out[0]) / bands, self->kernels->lanes);
    setup->scratch_bytes = bands * sizeof(uint32_t);
    setup->task_scratch_bytes = self->fixed.plan.work_bytes + (bands + 2) * sizeof(uint64_t) +
                                self->settings.frame_length * SOUND_VECTOR_BYTES;
    setup->cost_ns = 100 + (double)blocks * block_ns(self);
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    sound_settings settings;
    GE_TRY(read_settings(call, &settings));
    return sound_infer_frames(call, &settings.framing, settings.bands, false);
}

const ge_op sound_micro_frontend_op = {
    .name = "sound.MicroFrontend",
    .inputs = SOUND_INPUTS,
    .outputs = "features:float32" SOUND_NEXT_MEMORY,
    .attributes = "sample_rate:int=16000 frame_length?:int hop?:int padding:none|causal|end=none "
                  "bands:int=40 low_hz:float=125 high_hz:float=7500 smoothing_bits:int=10 "
                  "even_smoothing:float=0.025 odd_smoothing:float=0.06 "
                  "min_signal_remaining:float=0.05 pcan:int=1 pcan_strength:float=0.95 "
                  "pcan_offset:float=80 gain_bits:int=21 take_log:int=1 scale_shift:int=6 "
                  "scale:float=0.0390625 double_tables:int=0",
    .summary = "TFLite Micro's integer front end for wake words, as [..., frames, bands].",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run}};
