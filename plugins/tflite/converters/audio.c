/* Lowers the custom operators for speech that LiteRT ships: a spectrogram, and its cepstrum. */
#include "converters.h"

#include <math.h>

/* The transform is as long as the next power of two, and zeros fill the window up to that. */
static void lower_spectrogram(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t size = tflite_custom_count(op, "window_size", 0);
    int64_t stride = tflite_custom_count(op, "stride", 0);
    int64_t length = 1;
    while (length < size) {
        length *= 2;
    }
    ge_value *spare = GE_EMIT_INTS(graph, 0, length - size);
    ge_value *window = GE_EMIT(graph, "HannWindow", ge_emit_scalar(graph, GE_INT64, &size));
    ge_value *x = GE_EMIT(graph, "Pad", tflite_raw(op, 0), spare, NULL, GE_EMIT_INTS(graph, 0));
    x = GE_EMIT(graph, "Unsqueeze", GE_EMIT(graph, "Transpose", x), GE_EMIT_INTS(graph, -1));
    x = GE_EMIT(graph, "STFT", x, ge_emit_scalar(graph, GE_INT64, &stride),
                GE_EMIT(graph, "Pad", window, spare));
    bool is_squared = tflite_custom_number(op, "magnitude_squared", 0) != 0;
    tflite_finish(op, is_squared ? "ReduceSumSquare" : "ReduceL2",
                  GE_INPUTS(x, GE_EMIT_INTS(graph, -1)), GE_ATTRIBUTES(GE_INT("keepdims", 0)));
}

/* An op on float64 whose second operand is a number. */
static ge_value *with(ge_graph *graph, const char *onnx, ge_value *x, double number) {
    return GE_EMIT(graph, onnx, x, tflite_scalar(graph, GE_FLOAT64, number));
}

/* 0 to below `count`, as a row or a column of float64. */
static ge_value *positions(ge_graph *graph, ge_value *count, bool is_column) {
    ge_value *list = ge_emit_cast(graph, tflite_count_to(graph, count), GE_FLOAT64);
    return GE_EMIT(graph, "Unsqueeze", list, GE_EMIT_INTS(graph, is_column));
}

/* Triangles that lie evenly on the scale log(1 + hertz / 700), as a matrix of bins by bands. The
 * sample rate is usually an input, so it is made of nodes. */
static ge_value *mel_filters(tflite_op *op, int64_t bands) {
    ge_graph *graph = op->graph;
    double lowest = truncf(tflite_custom_number(op, "lower_frequency_limit", 0));
    double highest = truncf(tflite_custom_number(op, "upper_frequency_limit", 0));
    if (!(lowest >= 0 && highest > lowest)) {
        tflite_fail(op, "its range of frequencies is empty");
    }
    ge_value *count = tflite_gather(graph, GE_EMIT(graph, "Shape", tflite_raw(op, 0)), -1, 0);
    ge_value *bin = positions(graph, count, true);
    ge_value *rate = ge_emit_cast(graph, tflite_ints(op, 1), GE_FLOAT64);
    ge_value *step = GE_EMIT(graph, "Div", with(graph, "Div", rate, 2),
                             with(graph, "Sub", ge_emit_cast(graph, count, GE_FLOAT64), 1));
    ge_value *hertz = GE_EMIT(graph, "Mul", bin, step);
    ge_value *mel =
        GE_EMIT(graph, "Log", with(graph, "Div", with(graph, "Add", hertz, 700), 700 + lowest));
    double width = log((700 + highest) / (700 + lowest)) / (double)(bands + 1);
    ge_value *band = positions(graph, ge_emit_scalar(graph, GE_INT64, &bands), false);
    ge_value *distance =
        GE_EMIT(graph, "Sub", with(graph, "Div", mel, width), with(graph, "Add", band, 1));
    ge_value *weights =
        GE_EMIT(graph, "Neg", with(graph, "Sub", GE_EMIT(graph, "Abs", distance), 1));
    /* A bin that starts at or below the lowest frequency is left out. */
    ge_value *start = GE_EMIT(graph, "Mul", with(graph, "Sub", bin, 0.5), step);
    ge_value *is_used = ge_emit_cast(graph, with(graph, "Greater", start, lowest), GE_FLOAT64);
    return ge_emit_cast(graph, GE_EMIT(graph, "Mul", with(graph, "Max", weights, 0), is_used),
                        GE_FLOAT32);
}

/* The second discrete cosine transform, as a matrix of bands by coefficients. */
static ge_value *cosines(ge_graph *graph, int64_t bands, int64_t count) {
    ge_value *band = positions(graph, ge_emit_scalar(graph, GE_INT64, &bands), true);
    ge_value *order = positions(graph, ge_emit_scalar(graph, GE_INT64, &count), false);
    ge_value *angles = GE_EMIT(graph, "Mul", with(graph, "Add", band, 0.5),
                               with(graph, "Mul", order, M_PI / (double)bands));
    return ge_emit_cast(
        graph, with(graph, "Mul", GE_EMIT(graph, "Cos", angles), sqrt(2.0 / (double)bands)),
        GE_FLOAT32);
}

static void lower_mfcc(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t bands = tflite_custom_count(op, "filterbank_channel_count", 0);
    int64_t count = tflite_custom_count(op, "dct_coefficient_count", 0);
    ge_value *x = GE_EMIT(graph, "Sqrt", tflite_raw(op, 0));
    x = GE_EMIT(graph, "MatMul", x, mel_filters(op, bands));
    x = GE_EMIT(graph, "Log", GE_EMIT(graph, "Max", x, tflite_scalar(graph, GE_FLOAT32, 1e-12)));
    FINISH(op, "MatMul", x, cosines(graph, bands, count));
}

const tflite_converter tflite_audio[] = {
    {"AudioSpectrogram", 1, TFLITE_CUSTOM, lower_spectrogram, NULL},
    {"Mfcc", 2, TFLITE_CUSTOM, lower_mfcc, NULL},
    {0},
};
