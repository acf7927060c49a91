/* Lowers a spectrogram, and its cepstrum. */
#include "converters.h"

#include <gengine/kit/import/speech.h>

static void lower_spectrogram(mindspore_op *op) {
    enum { SIZE, STRIDE, IS_SQUARED };
    int64_t size = mindspore_count(op, SIZE, "window_size");
    int64_t stride = mindspore_count(op, STRIDE, "stride");
    FINISH(op, "Identity",
           ge_emit_spectrogram(op->graph, mindspore_input(op, 0), size, stride,
                               mindspore_byte(op, IS_SQUARED)));
}

static void lower_mfcc(mindspore_op *op) {
    enum { HIGHEST, LOWEST, BANDS, COEFFICIENTS };
    ge_mfcc mfcc = {.lowest = mindspore_float(op, LOWEST, 0),
                    .highest = mindspore_float(op, HIGHEST, 0),
                    .bands = mindspore_count(op, BANDS, "filter_bank_channel_num"),
                    .coefficients = mindspore_count(op, COEFFICIENTS, "dct_coeff_num")};
    if (!(mfcc.lowest >= 0 && mfcc.highest > mfcc.lowest)) {
        mindspore_fail(op, "its range of frequencies is empty");
    }
    FINISH(op, "Identity",
           ge_emit_mfcc(op->graph, mindspore_input(op, 0), mindspore_ints(op, 1), mfcc));
}

const mindspore_converter mindspore_speech[] = {
    {"AudioSpectrogram", 1, 0, lower_spectrogram, NULL},
    {"Mfcc", 2, 0, lower_mfcc, NULL},
    {0},
};
