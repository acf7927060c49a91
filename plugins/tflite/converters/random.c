/* Lowers the random operators. All but the bit generator draw from the session's stream. */
#include "converters.h"

#include <math.h>

static void lower_distribution(tflite_op *op) {
    ge_value *zero = tflite_scalar(op->graph, op->out[0]->known.type, 0);
    FINISH(op, op->converter->onnx, GE_EMIT(op->graph, "Expand", zero, tflite_ints(op, 0)));
}

/* A class whose logit is not finite is never drawn. If only the run tells the number of samples,
 * each row is repeated and drawn from once. */
static void lower_multinomial(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, 0);
    x = GE_EMIT(graph, "Where",
                GE_EMIT(graph, "Less", x, tflite_scalar(graph, GE_FLOAT32, INFINITY)), x,
                tflite_scalar(graph, GE_FLOAT32, -INFINITY));
    int64_t counts[TFLITE_MAX_INTS];
    if (tflite_known_ints(op, 1, counts) == 1 && counts[0] > 0) {
        tflite_write_cast(op, 0,
                          ge_emit(graph, "Multinomial", GE_INPUTS(x),
                                  GE_ATTRIBUTES(GE_INT("sample_size", counts[0]))));
        return;
    }
    ge_value *rows = ge_emit_dimensions(graph, x, 0, 1);
    ge_value *shape = ge_emit_concat(graph, rows, tflite_ints(op, 1));
    x = GE_EMIT(graph, "Expand", GE_EMIT(graph, "Unsqueeze", x, GE_EMIT_INTS(graph, 1)),
                ge_emit_concat(graph, shape, GE_EMIT_INTS(graph, 1)));
    x = ge_emit(graph, "Flatten", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("axis", 2)));
    tflite_write_cast(op, 0, ge_emit_reshape(graph, GE_EMIT(graph, "Multinomial", x), shape));
}

static void lower_bit_generator(tflite_op *op) {
    enum { ALGORITHM };
    enum { THREEFRY = 2 };
    uint32_t algorithm = (uint32_t)tflite_byte_option(op, ALGORITHM);
    if (op->out_count != 2 || op->out[1]->known.rank < 0 || algorithm > THREEFRY) {
        tflite_fail(op, "it needs two outputs of known shapes, and a known algorithm");
        return;
    }
    ge_tensor bits = op->out[1]->known;
    tflite_write(op, 0, 2, "litert.RandomBits", GE_INPUTS(tflite_raw(op, 0)),
                 GE_ATTRIBUTES(GE_TEXT("algorithm", algorithm == THREEFRY ? "threefry" : "philox"),
                               GE_INTS("shape", bits.rank, bits.shape), GE_INT("to", bits.type)));
}

const tflite_converter tflite_random[] = {
    {"MULTINOMIAL", 2, 0, lower_multinomial, NULL},
    {"RANDOM_STANDARD_NORMAL", 1, 0, lower_distribution, "RandomNormalLike"},
    {"RANDOM_UNIFORM", 1, 0, lower_distribution, "RandomUniformLike"},
    {"STABLEHLO_RNG_BIT_GENERATOR", 1, 0, lower_bit_generator, NULL},
    {0},
};
