/* TensorFlow's AudioSpectrogram and Mfcc, for importers: a spectrogram, and its cepstrum. */
#ifndef GENGINE_KIT_IMPORT_SPEECH_H
#define GENGINE_KIT_IMPORT_SPEECH_H

#include "../emit.h"

#include <math.h>

/* From samples by channels to channels by frames by bins. `size` and `stride` are from 1 to 2^24.
 * The transform is as long as the next power of two, and zeros fill the window up to that. */
static inline ge_value *ge_emit_spectrogram(ge_graph *graph, ge_value *x, int64_t size,
                                            int64_t stride, bool is_squared) {
    int64_t length = 1;
    while (length < size) {
        length *= 2;
    }
    ge_value *spare = GE_EMIT_INTS(graph, 0, length - size);
    ge_value *window = GE_EMIT(graph, "HannWindow", ge_emit_scalar(graph, GE_INT64, &size));
    x = GE_EMIT(graph, "Pad", x, spare, NULL, GE_EMIT_INTS(graph, 0));
    x = GE_EMIT(graph, "Unsqueeze", GE_EMIT(graph, "Transpose", x), GE_EMIT_INTS(graph, -1));
    x = GE_EMIT(graph, "STFT", x, ge_emit_scalar(graph, GE_INT64, &stride),
                GE_EMIT(graph, "Pad", window, spare));
    return ge_emit(graph, is_squared ? "ReduceSumSquare" : "ReduceL2",
                   GE_INPUTS(x, GE_EMIT_INTS(graph, -1)), GE_ATTRIBUTES(GE_INT("keepdims", 0)));
}

typedef struct ge_mfcc {
    double lowest, highest; /* in Hz: 0 <= lowest < highest */
    int64_t bands, coefficients;
} ge_mfcc;

/* An op on float64 whose second operand is a number. */
static inline ge_value *ge_mfcc_with(ge_graph *graph, const char *onnx, ge_value *x,
                                     double number) {
    return GE_EMIT(graph, onnx, x, ge_emit_scalar(graph, GE_FLOAT64, &number));
}

/* 0 to below `count`, as a row or a column of float64. */
static inline ge_value *ge_mfcc_positions(ge_graph *graph, ge_value *count, bool is_column) {
    ge_value *list = GE_EMIT(graph, "Range", ge_emit_scalar(graph, GE_INT64, &(int64_t){0}), count,
                             ge_emit_scalar(graph, GE_INT64, &(int64_t){1}));
    list = ge_emit_cast(graph, list, GE_FLOAT64);
    return GE_EMIT(graph, "Unsqueeze", list, GE_EMIT_INTS(graph, is_column));
}

/* Triangles that lie evenly on the scale log(1 + hertz / 700), as a matrix of bins by bands. The
 * sample rate is usually an input, so it is made of nodes. */
static inline ge_value *ge_mfcc_filters(ge_graph *graph, ge_value *x, ge_value *rate,
                                        ge_mfcc self) {
    double lowest = self.lowest;
    ge_value *count = ge_emit_gather(graph, GE_EMIT(graph, "Shape", x), -1, 0);
    ge_value *bin = ge_mfcc_positions(graph, count, true);
    rate = ge_emit_cast(graph, rate, GE_FLOAT64);
    ge_value *step = GE_EMIT(graph, "Div", ge_mfcc_with(graph, "Div", rate, 2),
                             ge_mfcc_with(graph, "Sub", ge_emit_cast(graph, count, GE_FLOAT64), 1));
    ge_value *hertz = GE_EMIT(graph, "Mul", bin, step);
    ge_value *mel =
        GE_EMIT(graph, "Log",
                ge_mfcc_with(graph, "Div", ge_mfcc_with(graph, "Add", hertz, 700), 700 + lowest));
    double width = log((700 + self.highest) / (700 + lowest)) / (double)(self.bands + 1);
    ge_value *band = ge_mfcc_positions(graph, ge_emit_scalar(graph, GE_INT64, &self.bands), false);
    ge_value *distance = GE_EMIT(graph, "Sub", ge_mfcc_with(graph, "Div", mel, width),
                                 ge_mfcc_with(graph, "Add", band, 1));
    ge_value *weights =
        GE_EMIT(graph, "Neg", ge_mfcc_with(graph, "Sub", GE_EMIT(graph, "Abs", distance), 1));
    /* A bin that starts at or below the lowest frequency is left out. */
    ge_value *start = GE_EMIT(graph, "Mul", ge_mfcc_with(graph, "Sub", bin, 0.5), step);
    ge_value *is_used =
        ge_emit_cast(graph, ge_mfcc_with(graph, "Greater", start, lowest), GE_FLOAT64);
    return ge_emit_cast(
        graph, GE_EMIT(graph, "Mul", ge_mfcc_with(graph, "Max", weights, 0), is_used), GE_FLOAT32);
}

/* The second discrete cosine transform, as a matrix of bands by coefficients. */
static inline ge_value *ge_mfcc_cosines(ge_graph *graph, int64_t bands, int64_t count) {
    ge_value *band = ge_mfcc_positions(graph, ge_emit_scalar(graph, GE_INT64, &bands), true);
    ge_value *order = ge_mfcc_positions(graph, ge_emit_scalar(graph, GE_INT64, &count), false);
    ge_value *angles = GE_EMIT(graph, "Mul", ge_mfcc_with(graph, "Add", band, 0.5),
                               ge_mfcc_with(graph, "Mul", order, acos(-1) / (double)bands));
    return ge_emit_cast(
        graph, ge_mfcc_with(graph, "Mul", GE_EMIT(graph, "Cos", angles), sqrt(2.0 / (double)bands)),
        GE_FLOAT32);
}

/* `x` is a squared spectrogram, and `rate` its sample rate, as one integer. */
static inline ge_value *ge_emit_mfcc(ge_graph *graph, ge_value *x, ge_value *rate, ge_mfcc self) {
    x = GE_EMIT(graph, "MatMul", GE_EMIT(graph, "Sqrt", x), ge_mfcc_filters(graph, x, rate, self));
    x = GE_EMIT(graph, "Log", GE_EMIT(graph, "Max", x, ge_emit_float(graph, 1e-12F)));
    return GE_EMIT(graph, "MatMul", x, ge_mfcc_cosines(graph, self.bands, self.coefficients));
}

#endif
