/* Bilinear resizing of signed integers. LiteRT rounds the step from one sample to the next to
 * 1/1024 of a pixel, so across a wide image its samples drift from the exact ones by a visible
 * amount. */
#include "litert.h"

enum { FRACTION_BITS = 10, ONE = 1 << FRACTION_BITS, HALF_OF_PRODUCT = ONE * ONE / 2 };

/* The two pixels around a sample, and the second one's weight. */
typedef struct sample {
    int64_t low, high;
    int16_t weight;
} sample;

/* The step is `pixels / samples`. */
typedef struct ratio {
    int64_t pixels, samples;
} ratio;

static ratio ratio_of(const ge_node *node, int64_t from, int64_t to) {
    int64_t less = ge_node_int(node, "align_corners") && to > 1;
    return (ratio){from - less, to - less};
}

static void place_samples(const ge_call *call, int32_t axis, sample *samples) {
    int64_t last = call->in[0]->shape[axis] - 1;
    ratio exact = ratio_of(call->node, last + 1, call->out[0]->shape[axis]);
    int64_t step = (ONE * exact.pixels + exact.samples / 2) / exact.samples;
    int64_t start = ge_node_int(call->node, "half_pixel_centers") ? step / 2 - ONE / 2 : 0;
    for (int64_t i = 0; i < call->out[0]->shape[axis]; i++) {
        int64_t at = ge_clamp(start + i * step, 0, last * ONE);
        samples[i] = (sample){at / ONE, (at + ONE - 1) / ONE, (int16_t)(at % ONE)};
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *y = call->out[0];
    sample *samples = ge_call_allocate(call, (y->shape[1] + y->shape[2]) * sizeof *samples);
    if (!samples) {
        return GE_NO_MEMORY;
    }
    place_samples(call, 1, samples);
    place_samples(call, 2, samples + y->shape[1]);
    setup->task_scratch_bytes = 2 * ge_count_axes(y, 2, 4) * sizeof(int32_t);
    setup->cost_ns = 50 + (double)ge_tensor_count(y);
    call->prepared = samples;
    return GE_OK;
}

/* Defines a function that blends two lists. `finish` is an expression of their weighted `sum`. */
/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-signed-char-misuse) */
#define BLEND(NAME, TO, FROM, SUM, finish)                                                         \
    static inline TO NAME##_one(SUM a, SUM b, int16_t weight) {                                    \
        SUM sum = a * ONE + (b - a) * weight;                                                      \
        return (TO)(finish);                                                                       \
    }                                                                                              \
    static inline void NAME(TO *restrict y, const FROM *a, const FROM *b, int16_t weight,          \
                            int64_t count) {                                                       \
        int64_t done = 0;                                                                          \
        for (; done + LITERT_LANES <= count; done += LITERT_LANES) {                               \
            for (int i = 0; i < LITERT_LANES; i++) {                                               \
                (y + done)[i] = NAME##_one((a + done)[i], (b + done)[i], weight);                  \
            }                                                                                      \
        }                                                                                          \
        for (; done < count; done++) {                                                             \
            y[done] = NAME##_one(a[done], b[done], weight);                                        \
        }                                                                                          \
    }
#define ROUNDED ((sum + HALF_OF_PRODUCT - (sum < 0)) >> 2 * FRACTION_BITS)
BLEND(blend_pixels_8, int32_t, int8_t, int32_t, sum)
BLEND(blend_pixels_16, int32_t, int16_t, int32_t, sum)
BLEND(blend_lines_8, int8_t, int32_t, int32_t, ROUNDED)
BLEND(blend_lines_16, int16_t, int32_t, int64_t, ROUNDED)
/* NOLINTEND(bugprone-macro-parentheses,bugprone-signed-char-misuse) */

/* Resizes a row of the input to the output's width. */
static void resize_row(const ge_call *call, int64_t row, int32_t *line) {
    const ge_tensor x = *call->in[0];
    const sample *columns = (const sample *)call->prepared + call->out[0]->shape[1];
    int64_t channels = x.shape[3];
    for (int64_t i = 0, width = call->out[0]->shape[2]; i < width; i++, line += channels) {
        int64_t left = (row * x.shape[2] + columns[i].low) * channels;
        int64_t right = (row * x.shape[2] + columns[i].high) * channels;
        if (x.type == GE_INT8) {
            const int8_t *pixels = x.data;
            blend_pixels_8(line, pixels + left, pixels + right, columns[i].weight, channels);
        } else {
            const int16_t *pixels = x.data;
            blend_pixels_16(line, pixels + left, pixels + right, columns[i].weight, channels);
        }
    }
}

/* Caches the last even and the last odd input row that it resized, in `scratch`. */
static void resize_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    const ge_tensor *y = call->out[0];
    int64_t length = ge_count_axes(y, 2, 4);
    int64_t kept[] = {-1, -1};
    for (int64_t row = first; row < end; row++) {
        sample down = ((const sample *)context)[row % y->shape[1]];
        int32_t *lines[2];
        for (int i = 0; i < 2; i++) {
            int64_t source = row / y->shape[1] * call->in[0]->shape[1] + (i ? down.high : down.low);
            lines[i] = (int32_t *)scratch + source % 2 * length;
            if (kept[source % 2] != source) {
                kept[source % 2] = source;
                resize_row(call, source, lines[i]);
            }
        }
        if (y->type == GE_INT8) {
            blend_lines_8((int8_t *)y->data + row * length, lines[0], lines[1], down.weight,
                          length);
        } else {
            blend_lines_16((int16_t *)y->data + row * length, lines[0], lines[1], down.weight,
                           length);
        }
    }
}

/* Each range resizes its first two input rows again, so ranges are made longer than usual. */
static ge_status run(ge_call *call) {
    const ge_tensor *y = call->out[0];
    return litert_parallel(call, ge_count_axes(y, 0, 2), ge_count_axes(y, 2, 4) / 8, resize_rows,
                           call->prepared);
}

/* Where the steps are exact, as when a size doubles, Resize is faster on bytes and differs only in
 * how it rounds a tie. */
static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    const ge_tensor *y = ge_value_tensor(ge_node_output(node, 0));
    bool aligns = ge_node_int(node, "align_corners");
    bool has_halves = ge_node_int(node, "half_pixel_centers");
    bool is_exact = x->type == GE_INT8 && x->rank == 4 && !(aligns && has_halves);
    for (int32_t axis = 1; is_exact && axis < 3; axis++) {
        ratio step = ratio_of(node, x->shape[axis], y->shape[axis]);
        is_exact = step.pixels >= 0 && step.samples > 0 &&
                   step.pixels % step.samples * (ONE / 2) % step.samples == 0;
    }
    if (!is_exact) {
        return GE_OK;
    }
    ge_value *scale = ge_emit_scalar(graph, GE_FLOAT32, &(float){1});
    ge_value *zero = ge_emit_scalar(graph, GE_INT8, &(int8_t){0});
    ge_value *real = GE_EMIT(graph, "DequantizeLinear", ge_node_input(node, 0), scale, zero);
    real = ge_emit(graph, "Resize", GE_INPUTS(real, NULL, NULL, ge_node_input(node, 1)),
                   GE_ATTRIBUTES(GE_TEXT("mode", "linear"), GE_INTS("axes", 2, ((int64_t[]){1, 2})),
                                 GE_TEXT("coordinate_transformation_mode",
                                         litert_coordinates(aligns, has_halves))));
    ge_graph_replace(graph, ge_node_output(node, 0),
                     GE_EMIT(graph, "QuantizeLinear", real, scale, zero));
    return GE_OK;
}

const ge_op litert_bilinear[] = {
    {.name = "litert.ResizeBilinear",
     .inputs = "x:T size!:int64",
     .outputs = "y:T",
     .types = "T:int8|int16",
     .attributes = LITERT_RESIZE_ATTRIBUTES,
     .summary = "Resizes a channels-last image in fixed point, in steps of 1/1024 of a pixel.",
     .infer = litert_infer_resize,
     .expand = expand,
     .kernel = {.run = run, .prepare = prepare}},
    {0},
};
