/* Depthwise convolutions and pools, a vector of channels at a time. */
#include "fused_activation.h"
#include "pooling.h"

enum { MIN_PIXELS = 4, MAX_PIXELS = 8, WIDEST_KERNEL = 7, GROUP = 4, MAX_ROWS = 8 };

/* One row of output, with the rows of taps that fall inside the input. */
typedef struct out_row {
    const cpu_channelwise *layer;
    int64_t tap_rows, divisor;
    int64_t first, step, wrap; /* offsets of those rows in the ring */
    const float *weights;
    bounds limits;
    float *out;
} out_row;

VEC_INLINE int64_t next_row(const out_row *r, int64_t offset) {
    offset += r->step;
    return offset >= r->wrap ? offset - r->wrap : offset;
}

/* ---- Common windows: several neighbouring outputs share each load. ---- */

typedef struct tile_shape {
    cpu_layer_kind kind;
    int kernel, stride, pixels;
} tile_shape;

/* Only the outer half of a window can be padding, so only those columns are tested. */
VEC_INLINE void tile_accumulate(tile_shape t, const float *in, int64_t in_stride, int64_t start,
                                int64_t room, const vec *weights, vec *sums) {
    int columns = (t.pixels - 1) * t.stride + t.kernel;
    UNROLL for (int j = 0; j < columns; j++, in += in_stride) {
        OPAQUE(in);
        if ((j < t.kernel / 2 && start < -j) || (j >= columns - t.kernel / 2 && j >= room)) {
            continue;
        }
        vec x = vec_keep(vec_load(in));
        UNROLL for (int k = 0; k < t.kernel; k++) {
            if (j >= k && (j - k) % t.stride == 0 && (j - k) / t.stride < t.pixels) {
                vec *sum = &sums[(j - k) / t.stride];
                *sum = combine(t.kind, *sum, x, weights[k]);
            }
        }
    }
}

VEC_INLINE void tile_compute(tile_shape t, const cpu_channelwise *layer, const out_row *r,
                             int64_t pixel, int64_t channel) {
    int64_t start = pixel * t.stride - layer->across.before, room = layer->across.input - start;
    int64_t in_stride = layer->in_stride, weight_stride = layer->weight_stride;
    const float *in = layer->in + start * in_stride + channel;
    const float *taps = t.kind == CPU_DEPTHWISE ? r->weights + channel : NULL;
    vec sums[MAX_PIXELS], first = layer->bias ? vec_load(layer->bias + channel) : neutral(t.kind);
    UNROLL for (int i = 0; i < t.pixels; i++) {
        sums[i] = first;
    }
    for (int64_t left = r->tap_rows, row = r->first; left > 0; left--, row = next_row(r, row)) {
        vec weights[WIDEST_KERNEL] = {0};
        if (t.kind == CPU_DEPTHWISE) {
            UNROLL for (int k = 0; k < t.kernel; k++, taps += weight_stride) {
                weights[k] = vec_load(taps);
            }
        }
        tile_accumulate(t, in + row, in_stride, start, room, weights, sums);
    }
    bounds_apply(r->limits, sums, t.pixels);
    int64_t out_stride = layer->out_stride;
    float *out = r->out + pixel * out_stride + channel;
    UNROLL for (int i = 0; i < t.pixels; i++, out += out_stride) {
        vec_store(out, sums[i]);
    }
}

/* The last tile and the last vector step back to fit, and so compute some outputs again. A tile's
 * rows go one after another, while the inputs that they share are in the first-level cache. */
VEC_INLINE void compute_tiles(tile_shape t, const out_row *r, const out_row *end) {
    /* A local copy cannot alias the output, so the compiler hoists what depends on it. */
    const cpu_channelwise copy = *r->layer, *layer = &copy;
    int64_t width = layer->across.output, channels = layer->channels;
    for (int64_t pixel = 0; pixel < width; pixel += t.pixels) {
        for (int64_t channel = 0; channel < channels; channel += VEC_LANES) {
            for (const out_row *row = r; row != end; row++) {
                tile_compute(t, layer, row, ge_min(pixel, width - t.pixels),
                             ge_min(channel, channels - VEC_LANES));
            }
        }
    }
}

#define WIDTHS(X, kernel, stride)                                                                  \
    X(DEPTHWISE, kernel, stride, 8) X(DEPTHWISE, kernel, stride, 7) X(DEPTHWISE, kernel, stride, 4)
#define TILES(X)                                                                                   \
    WIDTHS(X, 3, 1)                                                                                \
    WIDTHS(X, 3, 2)                                                                                \
    WIDTHS(X, 5, 1)                                                                                \
    WIDTHS(X, 5, 2)                                                                                \
    X(DEPTHWISE, 7, 1, 7) X(MAXIMUM, 2, 2, 4) X(MAXIMUM, 3, 1, 7) X(MAXIMUM, 3, 2, 7)

#define DEFINE_TILE(kind, kernel, stride, pixels)                                                  \
    static void tiles_##kind##_##kernel##_##stride##_##pixels(const out_row *r,                    \
                                                              const out_row *end) {                \
        compute_tiles((tile_shape){CPU_##kind, kernel, stride, pixels}, r, end);                   \
    }
TILES(DEFINE_TILE)

#define LIST_TILE(kind, kernel, stride, pixels)                                                    \
    {{CPU_##kind, kernel, stride, pixels}, tiles_##kind##_##kernel##_##stride##_##pixels},
static const struct {
    tile_shape shape;
    void (*run)(const out_row *r, const out_row *end);
} tiles[] = {TILES(LIST_TILE)};

/* ---- Any window: one output at a time. ---- */

/* The taps of one output along the row that fall inside the input. */
typedef struct window {
    int64_t pixel, first_tap, taps;
    float scale;
} window;

VEC_INLINE void window_compute(cpu_layer_kind kind, const out_row *r, const window *w,
                               int64_t channel, int vectors, vec_tail tail) {
    const cpu_channelwise *layer = r->layer;
    const cpu_axis *across = &layer->across;
    int64_t start = cpu_axis_start(across, w->pixel) + w->first_tap * across->dilation;
    int64_t step = across->dilation * layer->in_stride;
    bool partial = vectors == 1;
    vec sums[GROUP];
    UNROLL for (int v = 0; v < vectors; v++) {
        sums[v] = layer->bias ? vec_load_part(layer->bias + channel + v * VEC_LANES, partial, tail)
                              : neutral(kind);
    }
    for (int64_t i = 0, row = r->first; i < r->tap_rows; i++, row = next_row(r, row)) {
        int64_t at = row + start * layer->in_stride + channel;
        int64_t tap = (i * across->kernel + w->first_tap) * layer->weight_stride + channel;
        for (int64_t k = 0; k < w->taps; k++, at += step, tap += layer->weight_stride) {
            UNROLL for (int v = 0; v < vectors; v++) {
                vec x = vec_load_part(layer->in + at + v * VEC_LANES, partial, tail);
                vec weight = kind == CPU_DEPTHWISE
                                 ? vec_load_part(r->weights + tap + v * VEC_LANES, partial, tail)
                                 : term_weight(w->scale);
                sums[v] = combine(kind, sums[v], x, weight);
            }
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        sums[v] = kind == CPU_AVERAGE ? scale_mean(sums[v], w->scale) : sums[v];
    }
    bounds_apply(r->limits, sums, vectors);
    float *out = r->out + w->pixel * layer->out_stride + channel;
    UNROLL for (int v = 0; v < vectors; v++) {
        vec_store_part(out + v * VEC_LANES, sums[v], partial, tail);
    }
}

/* The taps that an average divides by, of which `inside` are not padding. */
static int64_t counted_taps(cpu_layer_kind kind, const cpu_axis *axis, int64_t output,
                            int64_t inside) {
    return kind == CPU_AVERAGE_WITH_PADDING
               ? cpu_axis_taps_below(axis, output, axis->input + axis->after)
               : inside;
}

VEC_INLINE void compute_windows(cpu_layer_kind kind, const out_row *r) {
    const cpu_axis *across = &r->layer->across;
    int64_t channels = r->layer->channels;
    for (window w = {0}; w.pixel < across->output; w.pixel++) {
        w.first_tap = cpu_axis_taps_below(across, w.pixel, 0);
        w.taps = cpu_axis_taps_below(across, w.pixel, across->input) - w.first_tap;
        if (kind == CPU_AVERAGE) {
            int64_t divisor = r->divisor * counted_taps(r->layer->kind, across, w.pixel, w.taps);
            w.scale = 1 / (float)ge_max(divisor, 1);
        }
        int64_t channel = 0;
        for (; channel + GROUP * VEC_LANES <= channels; channel += GROUP * VEC_LANES) {
            window_compute(kind, r, &w, channel, GROUP, vec_tail_of(0));
        }
        for (; channel < channels; channel += VEC_LANES) {
            window_compute(kind, r, &w, channel, 1, vec_tail_within(channels - channel));
        }
    }
}

static void compute_any(const out_row *r, const out_row *end) {
    for (; r != end; r++) {
        if (r->layer->kind == CPU_DEPTHWISE) {
            compute_windows(CPU_DEPTHWISE, r);
        } else if (r->layer->kind == CPU_MAXIMUM) {
            compute_windows(CPU_MAXIMUM, r);
        } else {
            compute_windows(CPU_AVERAGE, r);
        }
    }
}

/* Runs the tile that wastes least, if one fits. */
static void compute_rows(const out_row *r, const out_row *end) {
    const cpu_channelwise *layer = r->layer;
    const cpu_axis *across = &layer->across;
    void (*best)(const out_row *, const out_row *) = compute_any;
    int64_t least = INT64_MAX;
    bool tiles_fit = layer->channels >= VEC_LANES && across->dilation == 1 &&
                     ge_max(across->before, cpu_axis_overhang(across)) <= across->kernel / 2;
    UNROLL for (size_t i = 0; i < GE_COUNT_OF(tiles); i++) {
        tile_shape t = tiles[i].shape;
        if (tiles_fit && t.kernel == across->kernel && t.stride == across->stride &&
            t.kind == layer->kind && t.pixels <= across->output) {
            int64_t cost = ge_ceil_div(across->output, t.pixels) * (t.pixels + 3);
            best = cost < least ? tiles[i].run : best;
            least = ge_min(cost, least);
        }
    }
    best(r, end);
}

/* With a stride of 1, the columns that lie a dilation apart make an image of their own, on which
 * the window is not dilated. So each such phase can run in tiles. */
static void compute_phases(const out_row *rows, int64_t count) {
    const cpu_channelwise *whole = rows->layer;
    const cpu_axis *across = &whole->across;
    const int64_t step = across->dilation;
    cpu_channelwise layer = *whole;
    layer.across.dilation = 1;
    layer.in_stride *= step;
    layer.out_stride *= step;
    for (int64_t phase = 0; phase < step; phase++) {
        layer.across.before = ge_ceil_div(ge_max(across->before - phase, 0), step);
        const int64_t column = phase - across->before + layer.across.before * step;
        layer.across.input = ge_ceil_div(across->input - column, step);
        layer.across.output = ge_ceil_div(across->output - phase, step);
        layer.in = whole->in + column * whole->in_stride;
        out_row copies[MAX_ROWS];
        for (int64_t i = 0; i < count; i++) {
            copies[i] = rows[i];
            copies[i].layer = &layer;
            copies[i].out += phase * whole->out_stride;
        }
        compute_rows(copies, copies + count);
    }
}

static bool has_phases(const cpu_channelwise *layer) {
    const cpu_axis *across = &layer->across;
    return layer->kind == CPU_DEPTHWISE && across->dilation > 1 && across->stride == 1 &&
           ge_min(across->input, across->output) / MIN_PIXELS >= across->dilation;
}

static out_row out_row_of(const cpu_channelwise *layer, int64_t row, float *out) {
    const cpu_axis *down = &layer->down;
    int64_t skipped = cpu_axis_taps_below(down, row, 0);
    int64_t row_floats = layer->across.input * layer->in_stride;
    out_row r = {.layer = layer,
                 .tap_rows = cpu_axis_taps_below(down, row, down->input) - skipped,
                 .step = down->dilation * row_floats,
                 .wrap = layer->held_rows * row_floats,
                 .limits = bounds_of(&layer->activation),
                 .out = out};
    r.divisor = counted_taps(layer->kind, down, row, r.tap_rows);
    if (r.tap_rows > 0) {
        r.first =
            (cpu_axis_start(down, row) + skipped * down->dilation) % layer->held_rows * row_floats;
    }
    if (layer->weights) {
        r.weights = layer->weights + skipped * layer->across.kernel * layer->weight_stride;
    }
    return r;
}

static void slide(const cpu_channelwise *layer, int64_t first, int64_t end, float *out) {
    int64_t width = layer->across.output;
    for (int64_t row = first; row < end; row += MAX_ROWS) {
        int64_t count = ge_min(MAX_ROWS, end - row);
        out_row rows[MAX_ROWS];
        for (int64_t i = 0; i < count; i++) {
            rows[i] = out_row_of(layer, row + i, out + i * width * layer->out_stride);
        }
        if (has_phases(layer)) {
            compute_phases(rows, count);
        } else {
            compute_rows(rows, rows + count);
        }
        activate_stored(&layer->activation, count * width, layer->channels, out, layer->out_stride);
        out += count * width * layer->out_stride;
    }
}

/* ---- Whole rows and columns ---- */

/* Adds up in blocks, which keeps the rounding error of a large image small. */
VEC_INLINE void reduce_vectors(cpu_layer_kind kind, int64_t rows, const float *in, int64_t stride,
                               float factor, float *out, int vectors, vec_tail tail) {
    enum { BLOCK_ROWS = 128 };
    vec totals[GROUP], sums[GROUP];
    UNROLL for (int v = 0; v < vectors; v++) {
        totals[v] = neutral(kind);
    }
    for (int64_t first = 0; first < rows; first += BLOCK_ROWS) {
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[v] = neutral(kind);
        }
        for (int64_t row = first; row < ge_min(first + BLOCK_ROWS, rows); row++) {
            UNROLL for (int v = 0; v < vectors; v++) {
                vec x = vec_load_part(in + row * stride + v * VEC_LANES, vectors == 1, tail);
                sums[v] = combine(kind, sums[v], x, term_weight(factor));
            }
        }
        UNROLL for (int v = 0; v < vectors; v++) {
            totals[v] = combine(kind, totals[v], sums[v], vec_set(1));
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        vec result = kind == CPU_AVERAGE ? scale_mean(totals[v], factor) : totals[v];
        vec_store_part(out + v * VEC_LANES, result, vectors == 1, tail);
    }
}

VEC_INLINE void reduce_as(cpu_layer_kind kind, int64_t rows, int64_t columns, const float *in,
                          int64_t stride, float factor, float *out) {
    int64_t j = 0;
    for (; j + GROUP * VEC_LANES <= columns; j += GROUP * VEC_LANES) {
        reduce_vectors(kind, rows, in + j, stride, factor, out + j, GROUP, vec_tail_of(0));
    }
    for (; j < columns; j += VEC_LANES) {
        reduce_vectors(kind, rows, in + j, stride, factor, out + j, 1,
                       vec_tail_within(columns - j));
    }
}

static void reduce(cpu_layer_kind kind, int64_t rows, int64_t columns, const float *in,
                   int64_t stride, float factor, float *out) {
    if (kind == CPU_MAXIMUM) {
        reduce_as(CPU_MAXIMUM, rows, columns, in, stride, 1, out);
    } else {
        reduce_as(CPU_AVERAGE, rows, columns, in, stride, factor, out);
    }
}

static void scale(int64_t rows, int64_t columns, const float *in, const float *factors,
                  float *out) {
    int64_t whole = columns - columns % VEC_LANES;
    vec_tail tail = vec_tail_within(columns - whole);
    for (int64_t row = 0; row < rows; row++, in += columns, out += columns) {
        for (int64_t j = 0; j < whole; j += VEC_LANES) {
            vec_store(out + j, vec_load(in + j) * vec_load(factors + j));
        }
        if (whole < columns) {
            vec product = vec_load_tail(in + whole, tail) * vec_load_tail(factors + whole, tail);
            vec_store_tail(out + whole, product, tail);
        }
    }
}

static void scale_rows(int64_t rows, int64_t columns, const float *in, const float *factors,
                       float *out) {
    for (int64_t row = 0; row < rows; row++, in += columns, out += columns) {
        for (int64_t j = 0; j < columns; j += VEC_LANES) {
            vec_store(out + j, vec_load(in + j) * factors[row]);
        }
    }
}

static void widen(int64_t rows, int64_t columns, const float *in, int64_t in_stride, int64_t width,
                  float *out, int64_t out_stride) {
    for (int64_t j = 0; j < width; j += VEC_LANES) {
        /* The last vector steps back to fit, since a store of some lanes can be slow. */
        int64_t at = ge_max(ge_min(j, width - VEC_LANES), 0);
        vec_tail read = vec_tail_within(columns - at), written = vec_tail_within(width - at);
        for (int64_t row = 0; row < rows; row++) {
            vec x = vec_load_tail(in + row * in_stride + ge_min(at, columns), read);
            vec_store_tail(out + row * out_stride + at, x, written);
        }
    }
}

VEC_INLINE void lerp_floats(int64_t count, const cpu_lerp *places, int64_t channels,
                            const float *in, float *out) {
    for (int64_t i = 0; i < count; i++, out += channels) {
        const float *near = in + places[i].index * channels, *far = near + channels;
        float fraction = places[i].fraction;
        _Pragma("GCC unroll 3") for (int64_t c = 0; c < channels; c++) {
            out[c] = fraction == 0 ? near[c] : near[c] * (1 - fraction) + far[c] * fraction;
        }
    }
}

static void lerp(int64_t count, const cpu_lerp *places, int64_t channels, const float *in,
                 float *out) {
    if (channels == 1) {
        lerp_floats(count, places, 1, in, out);
    } else if (channels == 3) {
        lerp_floats(count, places, 3, in, out);
    } else if (channels < VEC_LANES) {
        lerp_floats(count, places, channels, in, out);
    }
    for (int64_t i = 0; i < count && channels >= VEC_LANES; i++, out += channels) {
        const float *near = in + places[i].index * channels, *far = near + channels;
        float fraction = places[i].fraction;
        for (int64_t c = 0; c < channels; c += VEC_LANES) {
            int64_t at = ge_min(c, channels - VEC_LANES);
            vec x = vec_load(near + at);
            if (fraction != 0) {
                x = vec_fma(vec_load(far + at), vec_set(fraction), x * (1 - fraction));
            }
            vec_store(out + at, x);
        }
    }
}

const cpu_channelwise_kernels CPU_GROUP(channelwise) = {.slide = slide,
                                                        .reduce = reduce,
                                                        .scale = scale,
                                                        .scale_rows = scale_rows,
                                                        .widen = widen,
                                                        .lerp = lerp};
