/* Lowers the custom operators for speech that LiteRT ships: a spectrogram, and its cepstrum. */
#include "converters.h"

#include <gengine/kit/import/speech.h>

static void lower_spectrogram(tflite_op *op) {
    int64_t size = tflite_custom_count(op, "window_size", 0);
    int64_t stride = tflite_custom_count(op, "stride", 0);
    bool is_squared = tflite_custom_number(op, "magnitude_squared", 0) != 0;
    FINISH(op, "Identity",
           ge_emit_spectrogram(op->graph, tflite_raw(op, 0), size, stride, is_squared));
}

static void lower_mfcc(tflite_op *op) {
    ge_mfcc mfcc = {.lowest = truncf(tflite_custom_number(op, "lower_frequency_limit", 0)),
                    .highest = truncf(tflite_custom_number(op, "upper_frequency_limit", 0)),
                    .bands = tflite_custom_count(op, "filterbank_channel_count", 0),
                    .coefficients = tflite_custom_count(op, "dct_coefficient_count", 0)};
    if (!(mfcc.lowest >= 0 && mfcc.highest > mfcc.lowest)) {
        tflite_fail(op, "its range of frequencies is empty");
    }
    FINISH(op, "Identity", ge_emit_mfcc(op->graph, tflite_raw(op, 0), tflite_ints(op, 1), mfcc));
}

const tflite_converter tflite_audio[] = {
    {"AudioSpectrogram", 1, TFLITE_CUSTOM, lower_spectrogram, NULL},
    {"Mfcc", 2, TFLITE_CUSTOM, lower_mfcc, NULL},
    {0},
};
