/* Winograd's transforms, derived from their points by the compiler.
 *
 * The points are 0, pairs of +a and -a, and infinity, in that order. A pair shares its even and
 * odd terms, and every coefficient is a constant once the loops are unrolled. */
#include "fused_activation.h"

enum { SIDE = CPU_TILE_SIDE, MAX_PAIRS = SIDE / 2 - 1, MAX_PROBES = 3, TAP_NUMBER = 31 };

typedef struct variant {
    int axes, taps, outputs;
} variant;

VEC_INLINE int points_of(variant f) {
    return f.taps + f.outputs - 1;
}

VEC_INLINE int pairs_of(variant f) {
    return points_of(f) / 2 - 1;
}

/* The height of a tile that is `width` wide. */
VEC_INLINE int rows_of(variant f, int width) {
    return f.axes == 2 ? width : 1;
}

/* The code for whole tiles is large, and quicker only by a little, so rare variants do without. */
VEC_INLINE bool has_whole_tiles(variant f) {
    return f.axes == 1 || f.taps == 3;
}

/* Points near 1 and near each other's inverse round least, and these have exact powers. */
VEC_INLINE float power_of(variant f, int pair, int exponent) {
    static const float points[MAX_PAIRS][MAX_PAIRS] = {{1}, {0.625F, 1.5F}, {1, 0.5F, 2}};
    float power = 1;
    UNROLL for (int i = 0; i < exponent; i++) {
        power *= points[pairs_of(f) - 1][pair];
    }
    return power;
}

/* Of the product of (z - a^2) over all pairs but `skipped`, the coefficient of z^degree. */
VEC_INLINE float coefficient_of(variant f, int skipped, int degree) {
    float terms[MAX_PAIRS + 1] = {1};
    UNROLL for (int pair = 0; pair < pairs_of(f); pair++) {
        UNROLL for (int i = MAX_PAIRS; i >= 0; i--) {
            if (pair != skipped) {
                terms[i] = (i > 0 ? terms[i - 1] : 0) - power_of(f, pair, 2) * terms[i];
            }
        }
    }
    return terms[degree];
}

/* That product, with every second element of `x` in place of the powers of z. */
VEC_INLINE vec filter_by(variant f, int skipped, const vec *x) {
    int degree = pairs_of(f) - (skipped >= 0);
    vec sum = x[2 * degree];
    UNROLL for (int i = degree - 1; i >= 0; i--) {
        sum = vec_fma(x[2 * i], vec_set(coefficient_of(f, skipped, i)), sum);
    }
    return sum;
}

VEC_INLINE void input_line(variant f, const vec *x, vec *points) {
    points[0] = filter_by(f, -1, x);
    UNROLL for (int pair = 0; pair < pairs_of(f); pair++) {
        vec even = filter_by(f, pair, x + 2), odd = filter_by(f, pair, x + 1);
        points[1 + 2 * pair] = vec_fma(odd, vec_set(power_of(f, pair, 1)), even);
        points[2 + 2 * pair] = vec_fnma(odd, vec_set(power_of(f, pair, 1)), even);
    }
    points[points_of(f) - 1] = filter_by(f, -1, x + 1);
}

/* What the values of a kernel at a pair of points are divided by. */
VEC_INLINE float divisor_of(variant f, int pair) {
    float divisor = 0;
    UNROLL for (int i = 0; i < pairs_of(f); i++) {
        divisor += 2 * coefficient_of(f, pair, i) * power_of(f, pair, 2 * i + 2);
    }
    return divisor;
}

VEC_INLINE void weight_line(variant f, const vec *taps, vec *points) {
    points[0] = taps[0] * (1 / coefficient_of(f, -1, 0));
    UNROLL for (int pair = 0; pair < pairs_of(f); pair++) {
        float divisor = divisor_of(f, pair);
        vec halves[2] = {vec_zero(), vec_zero()};
        UNROLL for (int k = 0; k < f.taps; k++) {
            halves[k % 2] =
                vec_fma(taps[k], vec_set(power_of(f, pair, k) / divisor), halves[k % 2]);
        }
        points[1 + 2 * pair] = halves[0] + halves[1];
        points[2 + 2 * pair] = halves[0] - halves[1];
    }
    points[points_of(f) - 1] = taps[f.taps - 1];
}

/* taps[1] + a^2 taps[3], for the pair of points +a and -a. */
VEC_INLINE vec odd_taps(variant f, const vec *points, int pair) {
    return (points[1 + 2 * pair] - points[2 + 2 * pair]) *
           (divisor_of(f, pair) / (2 * power_of(f, pair, 1)));
}

/* Undoes weight_line, for 2 to 5 taps. */
VEC_INLINE void tap_line(variant f, const vec *points, vec *taps) {
    taps[0] = points[0] * coefficient_of(f, -1, 0);
    taps[1] = odd_taps(f, points, 0);
    taps[f.taps - 1] = points[points_of(f) - 1];
    float square = power_of(f, 0, 2);
    vec even = (points[1] + points[2]) * (divisor_of(f, 0) / 2);
    if (f.taps >= 4) {
        taps[2] = (even - taps[0]) * (1 / square);
    }
    if (f.taps == 5) {
        taps[2] -= taps[4] * square;
        taps[3] = (odd_taps(f, points, 1) - taps[1]) * (1 / (power_of(f, 1, 2) - square));
    }
    if (f.taps >= 4) {
        taps[1] -= taps[3] * square;
    }
}

VEC_INLINE void output_line(variant f, const vec *points, vec *y) {
    UNROLL for (int i = 0; i < f.outputs; i++) {
        bool is_end = i == 0 || i == f.outputs - 1;
        vec sum = points[i == 0 ? 0 : points_of(f) - 1];
        UNROLL for (int pair = 0; pair < pairs_of(f); pair++) {
            vec plus = points[1 + 2 * pair], minus = points[2 + 2 * pair];
            vec term = i % 2 ? plus - minus : plus + minus;
            float factor = power_of(f, pair, i);
            if (pair == 0 && !is_end) {
                sum = term * factor;
            } else {
                sum = vec_fma(term, vec_set(factor), sum);
            }
        }
        y[i] = sum;
    }
}

typedef void (*line_transform)(variant f, const vec *in, vec *out);

/* Transforms a column of `rows`, whose own elements have been transformed already. */
VEC_INLINE void transform_column(variant f, line_transform transform, vec rows[SIDE][SIDE],
                                 int count, int column, vec *out) {
    vec line[SIDE];
    UNROLL for (int i = 0; i < rows_of(f, count); i++) {
        line[i] = rows[i][column];
    }
    if (f.axes == 2) {
        transform(f, line, out);
    } else {
        out[0] = line[0];
    }
}

/* Points are numbered down the columns, which is the order in which they are finished. */
VEC_INLINE void store_points(variant f, line_transform transform, vec rows[SIDE][SIDE], int count,
                             float *to, int64_t stride) {
    UNROLL for (int j = 0; j < points_of(f); j++) {
        vec column[SIDE];
        transform_column(f, transform, rows, count, j, column);
        UNROLL for (int i = 0; i < rows_of(f, points_of(f)); i++, to += stride) {
            OPAQUE(to);
            vec_store(to, column[i]);
        }
    }
}

/* A corner tap is a transformed value, up to a factor, so it is recovered from that alone. */
VEC_INLINE bool is_corner(variant f, int row, int column) {
    return row % (f.taps - 1) == 0 && column % (f.taps - 1) == 0;
}

/* Of the taps that are not zero, keeps the smallest, with its number in its last bits. */
VEC_INLINE vec smaller_tap(vec smallest, vec tap, int number) {
    vec size = vec_select(vec_equal(tap, vec_zero()), vec_set(INFINITY), vec_abs(tap));
    vec numbered = (vec)(((vec_int)tap & ~TAP_NUMBER) | number);
    return vec_select(vec_less(size, vec_abs(smallest)), numbered, smallest);
}

VEC_INLINE void transform_weights(variant f, const float *taps, int64_t channels, int64_t width,
                                  float *points, int64_t point_stride, float *smallest) {
    for (int64_t channel = 0; channel < channels; channel++) {
        for (int64_t lane = 0; lane < width; lane += VEC_LANES) {
            const float *from = taps + channel * rows_of(f, f.taps) * f.taps * width + lane;
            vec rows[SIDE][SIDE], line[SIDE], least = vec_set(INFINITY);
            UNROLL for (int i = 0; i < rows_of(f, f.taps); i++) {
                UNROLL for (int j = 0; j < f.taps; j++, from += width) {
                    line[j] = vec_load(from);
                    least =
                        is_corner(f, i, j) ? least : smaller_tap(least, line[j], i * f.taps + j);
                }
                weight_line(f, line, rows[i]);
            }
            vec_store(smallest + channel * width + lane, least);
            store_points(f, weight_line, rows, f.taps, points + channel * width + lane,
                         point_stride);
        }
    }
}

VEC_INLINE void recover_vector(variant f, const float *from, int64_t stride, vec smallest,
                               float *to) {
    vec columns[SIDE][SIDE], line[SIDE], taps[SIDE][SIDE], largest = vec_zero();
    UNROLL for (int j = 0; j < rows_of(f, points_of(f)); j++) {
        UNROLL for (int i = 0; i < points_of(f); i++, from += stride) {
            line[i] = vec_load(from);
        }
        tap_line(f, line, columns[j]);
    }
    UNROLL for (int i = 0; i < f.taps; i++) {
        transform_column(f, tap_line, columns, points_of(f), i, taps[i]);
        UNROLL for (int j = 0; j < rows_of(f, f.taps); j++) {
            largest = vec_at_least(largest, vec_abs(taps[i][j]));
        }
    }
    /* Rounding noise in place of a zero tap would be multiplied by an outlier, so it is cleared. */
    vec noise = largest * (f.taps == 5 && f.axes == 2 ? 0x1p-17F : 0x1p-20F);
    vec number = vec_from_int((vec_int)smallest & TAP_NUMBER);
    UNROLL for (int i = 0; i < f.taps; i++) {
        UNROLL for (int j = 0; j < rows_of(f, f.taps); j++, to += stride) {
            vec tap = taps[i][j];
            if (!is_corner(f, i, j)) {
                vec own = vec_set((float)(i * rows_of(f, f.taps) + j));
                tap = vec_select(vec_less(vec_abs(tap), noise), vec_zero(), tap);
                tap = vec_select(vec_equal(number, own), smallest, tap);
            }
            vec_store(to, tap);
        }
    }
}

VEC_INLINE bool is_inside(uint64_t inside, int row, int column) {
    return inside >> (SIDE * row + column) & 1;
}

/* Probes are a few pixels along an axis, so placed that every output's window holds one. Their
 * least energy thus bounds that of every window. Returns the number of the probe here, or -1. */
VEC_INLINE int probe_at(variant f, int place) {
    bool is_probe = place == f.outputs - 1 || (place < f.outputs && place % f.taps == f.taps - 1);
    return is_probe ? place / f.taps : -1;
}

VEC_INLINE int probes_of(variant f) {
    return probe_at(f, f.outputs - 1) + 1;
}

/* The energy of a whole tile and of each probe, before the lanes are added up. */
typedef struct energy_sums {
    vec whole, probes[MAX_PROBES][MAX_PROBES];
} energy_sums;

VEC_INLINE void measure_row(variant f, int row, const vec *line, vec gain, energy_sums *m) {
    int i = f.axes == 2 ? probe_at(f, row) : 0;
    vec squares = vec_zero();
    UNROLL for (int column = 0; column < points_of(f); column++) {
        int j = probe_at(f, column);
        squares = vec_fma(line[column], line[column], squares);
        if (i >= 0 && j >= 0) {
            m->probes[i][j] = vec_keep(vec_fma(line[column] * line[column], gain, m->probes[i][j]));
        }
    }
    m->whole = vec_keep(vec_fma(squares, gain, m->whole));
}

VEC_INLINE cpu_tile_energy total_energy(variant f, const energy_sums *m) {
    cpu_tile_energy energy = {vec_sum(m->whole), INFINITY};
    UNROLL for (int i = 0; i < rows_of(f, probes_of(f)); i++) {
        UNROLL for (int j = 0; j < probes_of(f); j++) {
            float probe = vec_sum(m->probes[i][j]);
            energy.least = probe < energy.least ? probe : energy.least;
        }
    }
    return energy;
}

/* `ragged` is a constant: whether some pixels or lanes may be missing. */
VEC_INLINE void input_vector(variant f, const cpu_winograd_tiles *t, bool ragged, uint64_t inside,
                             int64_t channel, const float *from, float *to, energy_sums *m) {
    int64_t down = t->row_step * t->pixel_stride, across = t->column_step * t->pixel_stride;
    vec_tail tail = vec_tail_within(t->channels - channel);
    vec rows[SIDE][SIDE], line[SIDE];
    UNROLL for (int i = 0; i < rows_of(f, points_of(f)); i++, from += down) {
        const float *pixel = from + channel;
        UNROLL for (int j = 0; j < points_of(f); j++, pixel += across) {
            OPAQUE(pixel);
            OPAQUE(inside);
            line[j] = !ragged || is_inside(inside, i, j) ? vec_load_part(pixel, ragged, tail)
                                                         : vec_zero();
        }
        measure_row(f, i, line, vec_load(t->gains + channel), m);
        input_line(f, line, rows[i]);
    }
    store_points(f, input_line, rows, points_of(f), to + channel, t->point_stride);
}

VEC_INLINE void input_segment(variant f, const cpu_winograd_tiles *t, uint64_t inside,
                              const float *from, float *to, energy_sums *m) {
    uint64_t all = cpu_tile_bits(0, rows_of(f, points_of(f)), 0, points_of(f));
    int64_t c = 0;
    for (; has_whole_tiles(f) && (inside & all) == all && c + VEC_LANES <= t->channels;
         c += VEC_LANES) {
        input_vector(f, t, false, all, c, from, to, m);
    }
    for (; c < t->channels; c += VEC_LANES) {
        input_vector(f, t, true, inside, c, from, to, m);
    }
}

VEC_INLINE void transform_input(variant f, const cpu_winograd_tiles *t, const float *image) {
    for (int64_t i = 0; i < t->count; i++) {
        const float *from = image + t->tiles[i].pixel * t->pixel_stride;
        float *to = t->points + i * t->tile_stride;
        energy_sums m = {0}, first = {0};
        for (int64_t s = 0; s < (f.axes == 2 ? 1 : t->segments); s++) {
            input_segment(f, t, t->tiles[i].inside >> SIDE * s,
                          from + s * t->row_step * t->pixel_stride, to + s * t->channels, &m);
            /* A probe of the last segment may lie beyond the kernel's end. */
            first = s == 0 ? m : first;
        }
        first.whole = m.whole;
        t->energies[i] = total_energy(f, &first);
    }
}

static void measure_pixels(const cpu_winograd_tiles *t, cpu_winograd_tile tile, const float *image,
                           float *energies) {
    const cpu_winograd_tiles input = *t;
    for (uint64_t bits = tile.inside; bits; bits &= bits - 1) {
        int at = __builtin_ctzll(bits);
        int64_t pixel = tile.pixel + at / SIDE * input.row_step + at % SIDE * input.column_step;
        vec energy = vec_zero();
        VEC_FOR_EACH(c, input.channels, {
            vec x = vec_load_part(image + pixel * input.pixel_stride + c, partial, tail);
            energy = vec_fma(x * x, vec_load(input.gains + c), energy);
        });
        energies[at] = vec_sum(energy);
    }
}

VEC_INLINE void output_vector(variant f, const cpu_winograd_tiles *t, const cpu_epilogue *e,
                              bool ragged, int64_t index, int64_t channel, float *image) {
    cpu_winograd_tile tile = t->tiles[index];
    vec_tail tail = vec_tail_within(t->channels - channel);
    const float *from = t->points + index * t->tile_stride + channel;
    int64_t point_stride = t->point_stride, step = t->column_step;
    /* Here a row holds a column of points, so that rows of pixels come out. */
    vec rows[SIDE][SIDE], line[SIDE];
    UNROLL for (int j = 0; j < rows_of(f, points_of(f)); j++) {
        UNROLL for (int i = 0; i < points_of(f); i++, from += point_stride) {
            OPAQUE(from);
            line[i] = vec_load(from);
        }
        output_line(f, line, rows[j]);
    }
    vec bias = e->bias ? vec_load_part(e->bias + channel, ragged, tail) : vec_zero();
    bounds limits = bounds_of(&e->activation);
    UNROLL for (int i = 0; i < rows_of(f, f.outputs); i++, tile.pixel += t->row_step) {
        if (f.axes == 2) {
            transform_column(f, output_line, rows, points_of(f), i, line);
        }
        UNROLL for (int j = 0; j < f.outputs; j++) {
            line[j] = (f.axes == 2 ? line[j] : rows[0][j]) + bias;
        }
        if (e->residual) {
            const float *residual = e->residual + tile.pixel * e->residual_stride + channel;
            UNROLL for (int j = 0; j < f.outputs; j++, residual += step * e->residual_stride) {
                if (!ragged || is_inside(tile.inside, i, j)) {
                    line[j] += vec_load_part(residual, ragged, tail);
                }
            }
        }
        bounds_apply(limits, line, f.outputs);
        int64_t across = step * t->pixel_stride;
        float *to = image + tile.pixel * t->pixel_stride + channel;
        UNROLL for (int j = 0; j < f.outputs; j++, to += across) {
            if (!ragged || is_inside(tile.inside, i, j)) {
                vec_store_part(to, line[j], ragged, tail);
            }
        }
    }
}

VEC_INLINE void transform_output(variant f, const cpu_winograd_tiles *t, const cpu_epilogue *e,
                                 float *image) {
    uint64_t all = cpu_tile_bits(0, rows_of(f, f.outputs), 0, f.outputs);
    for (int64_t i = 0; i < t->count; i++) {
        int64_t c = 0;
        for (; has_whole_tiles(f) && t->tiles[i].inside == all && c + VEC_LANES <= t->channels;
             c += VEC_LANES) {
            output_vector(f, t, e, false, i, c, image);
        }
        for (; c < t->channels; c += VEC_LANES) {
            output_vector(f, t, e, true, i, c, image);
        }
    }
}

/* Few machines run the plain C kernels, so those have only the commonest variants. */
#ifdef CPU_ISA_GENERIC
#define VARIANTS(X) X(2, 3, 4) X(1, 3, 4)
#else
#define VARIANTS(X)                                                                                \
    X(2, 3, 4) X(2, 3, 2) X(2, 5, 2) X(2, 2, 5) X(1, 2, 5) X(1, 3, 4) X(1, 4, 5) X(1, 5, 4)
#endif

#define DEFINE_VARIANT(axes, taps, outputs)                                                        \
    static void weights_##axes##taps##outputs(const float *from, int64_t channels, int64_t width,  \
                                              float *points, int64_t stride, float *smallest) {    \
        transform_weights((variant){axes, taps, outputs}, from, channels, width, points, stride,   \
                          smallest);                                                               \
    }                                                                                              \
    static void recover_##axes##taps##outputs(const float *points, const float *smallest,          \
                                              int64_t channels, int64_t width, float *to) {        \
        for (int64_t i = 0; i < channels * width; i += VEC_LANES) {                                \
            recover_vector((variant){axes, taps, outputs}, points + i, channels * width,           \
                           vec_load(smallest + i), to + i);                                        \
        }                                                                                          \
    }                                                                                              \
    static void input_##axes##taps##outputs(const cpu_winograd_tiles *t, const float *image) {     \
        transform_input((variant){axes, taps, outputs}, t, image);                                 \
    }                                                                                              \
    static void output_##axes##taps##outputs(const cpu_winograd_tiles *t, const cpu_epilogue *e,   \
                                             float *image) {                                       \
        transform_output((variant){axes, taps, outputs}, t, e, image);                             \
    }
VARIANTS(DEFINE_VARIANT)

#define LIST_VARIANT(axes, taps, outputs)                                                          \
    {"winograd " #axes "-D F(" #outputs "," #taps ")",                                             \
     axes,                                                                                         \
     taps,                                                                                         \
     outputs,                                                                                      \
     ((axes) == 2 ? (taps) + (outputs)-1 : 1) * ((taps) + (outputs)-1),                            \
     weights_##axes##taps##outputs,                                                                \
     recover_##axes##taps##outputs,                                                                \
     input_##axes##taps##outputs,                                                                  \
     output_##axes##taps##outputs},
static const cpu_winograd_variant variants[] = {VARIANTS(LIST_VARIANT)};
_Static_assert(GE_COUNT_OF(variants) <= CPU_MOST_VARIANTS, "a block has a form for each");
const cpu_winograd_kernels CPU_GROUP(winograd) = {variants, GE_COUNT_OF(variants), measure_pixels};
