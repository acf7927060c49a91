/* Lowers the operators that quantise and dequantise, and reproduces LiteRT's integer arithmetic
 * where its error is more than one quantisation step of the result. */
#include "converters.h"

#include <math.h>

/* The attributes of litert.Rescale. litert.Softmax takes the first three. */
typedef struct rescale_params {
    ge_attribute attributes[6];
} rescale_params;

/* `left_shift` is applied before the factor. */
static rescale_params rescale(double factor, int left_shift, ge_port from, ge_port to) {
    litert_multiplier by = litert_quantize_multiplier(factor);
    return (rescale_params){
        {GE_INT("multiplier", by.fraction), GE_INT("left_shift", ge_min(left_shift + by.left, 30)),
         GE_INT("right_shift", by.right), GE_INT("to", to.tensor.type),
         GE_INT("input_zero_point", from.zero_point), GE_INT("output_zero_point", to.zero_point)}};
}

ge_value *tflite_rescale(ge_graph *graph, ge_value *value, double factor, ge_port to) {
    rescale_params params = rescale(factor, 0, (ge_port){0}, to);
    return ge_emit(graph, "litert.Rescale", GE_INPUTS(value), params.attributes,
                   GE_COUNT_OF(params.attributes));
}

/* Quantised values are compared in whole 256ths, so those of a finer scale can tie. Only the tests
 * for equality look at the scales of int16. */
ge_value *tflite_comparable(tflite_op *op, int32_t index) {
    enum { FRACTION_BITS = 8 };
    ge_port port = tflite_port(op->in[index]);
    ge_port other = tflite_port(op->in[1 - index]);
    bool keeps_order = port.scale == other.scale && port.zero_point == other.zero_point &&
                       ldexp(port.scale, FRACTION_BITS) >= 2;
    if (keeps_order) {
        return tflite_input(op, index);
    }
    if (!tflite_is_quantized(op->in[0]) || !tflite_is_quantized(op->in[1]) ||
        (port.tensor.type == GE_INT16 && strcmp(op->converter->onnx, "Equal") != 0)) {
        return tflite_raw(op, index);
    }
    rescale_params params =
        rescale(port.scale, FRACTION_BITS, port, (ge_port){.tensor.type = GE_INT32});
    return ge_emit(op->graph, "litert.Rescale", GE_INPUTS(tflite_raw(op, index)), params.attributes,
                   GE_COUNT_OF(params.attributes));
}

/* What a lookup table over the whole range of int16 holds. */
typedef struct lut_params {
    double (*function)(double);
    double first, width; /* of the range */
    double scale;        /* of the result */
    double pole;         /* unless it is 0, the result for an argument that is not positive */
} lut_params;

/* The function at `segment`, in quantisation steps of the result. LiteRT spreads 65,536 steps over
 * a range that has one fewer. */
static double evaluate(const lut_params *lut, double segment) {
    double x = lut->first + lut->width * segment / LITERT_SEGMENTS;
    double y = lut->pole != 0 && x <= 0 ? lut->pole : lut->function(x);
    return y / lut->scale * (UINT16_MAX + 1) / UINT16_MAX;
}

/* Each segment's start is moved by half of the error at its middle. */
static ge_value *emit_lut(ge_graph *graph, lut_params lut) {
    int16_t ends[LITERT_SEGMENTS + 1];
    for (int i = 0; i <= LITERT_SEGMENTS; i++) {
        double start = round(evaluate(&lut, i));
        double error = round((start + evaluate(&lut, i + 1)) / 2) - round(evaluate(&lut, i + 0.5));
        start -= i < LITERT_SEGMENTS ? round(error / 2) : 0;
        ends[i] = (int16_t)fmin(fmax(start, INT16_MIN), INT16_MAX);
    }
    return ge_graph_add_constant(graph, NULL, &(ge_tensor){ends, GE_INT16, 1, {GE_COUNT_OF(ends)}},
                                 false);
}

bool tflite_is_int16(const tflite_op *op) {
    return op->in[0]->known.type == GE_INT16 && op->out[0]->known.type == GE_INT16 &&
           tflite_is_quantized(op->in[0]) && tflite_is_quantized(op->out[0]);
}

void tflite_lower_to_lut(tflite_op *op, double (*function)(double), int16_t pole) {
    double from = tflite_scale_at(op->in[0], 0);
    double to = tflite_scale_at(op->out[0], 0);
    lut_params whole = {function, from * INT16_MIN, from * UINT16_MAX, to, pole * to};
    tflite_write(op, 0, 1, "litert.Interpolate",
                 GE_INPUTS(tflite_raw(op, 0), emit_lut(op->graph, whole)), GE_NO_ATTRIBUTES);
}

static double reciprocal(double x) {
    return 1 / x;
}

/* No exponent goes below -10, so in a long row the unlikely classes add up to a visible share. */
void tflite_lower_int16_softmax(tflite_op *op, float beta) {
    enum { DEPTH = 10 };
    const double unit = 2.0 / UINT16_MAX;
    double factor = (tflite_scale_at(op->in[0], 0) * beta) / ((double)DEPTH / UINT16_MAX);
    rescale_params params = rescale(factor, 0, (ge_port){0}, (ge_port){0});
    tflite_write(op, 0, 1, "litert.Softmax",
                 GE_INPUTS(tflite_raw(op, 0),
                           emit_lut(op->graph, (lut_params){exp, -DEPTH, DEPTH, unit, 0}),
                           emit_lut(op->graph, (lut_params){reciprocal, 1, 1, unit, 0})),
                 params.attributes, 3);
}

ge_value *tflite_round(ge_graph *graph, ge_value *x) {
    ge_value *size = GE_EMIT(graph, "Add", GE_EMIT(graph, "Abs", x),
                             tflite_scalar(graph, GE_FLOAT32, nextafterf(0.5F, 0)));
    return GE_EMIT(graph, "Mul", GE_EMIT(graph, "Floor", size), GE_EMIT(graph, "Sign", x));
}

ge_value *tflite_clip_to_packed(tflite_op *op, ge_value *x, int64_t offset) {
    tflite_range range = tflite_range_of(op->out[0]->packed_type);
    return GE_EMIT(op->graph, "Clip", x,
                   tflite_scalar(op->graph, GE_FLOAT32, (double)range.lowest - (double)offset),
                   tflite_scalar(op->graph, GE_FLOAT32, (double)range.highest - (double)offset));
}

/* QuantizeLinear breaks ties to even, as LiteRT's default path does for bytes with one scale. For
 * all else LiteRT rounds them away from zero. */
static void quantize_away_from_zero(tflite_op *op) {
    ge_graph *graph = op->graph;
    tflite_tensor *output = op->out[0];
    ge_value *x = tflite_raw(op, 0);
    ge_value *scale = tflite_scale(graph, output);
    ge_value *divisor = scale;
    if (output->scales.count > 1) {
        ge_value *last = tflite_axes(graph, x, 1, output->quantized_axis);
        divisor = GE_EMIT(graph, "Unsqueeze", scale, last);
    }
    x = tflite_round(graph, GE_EMIT(graph, "Div", x, divisor));
    x = output->packed_type ? tflite_clip_to_packed(op, x, tflite_port(output).zero_point) : x;
    FINISH(op, "Mul", x, divisor);
}

static void lower_quantize(tflite_op *op) {
    ge_port from = tflite_port(op->in[0]);
    ge_port to = tflite_port(op->out[0]);
    bool is_packed = op->out[0]->packed_type;
    bool gives_bytes =
        ge_type_size(to.tensor.type) == 1 && op->out[0]->scales.count == 1 && !is_packed;
    if (op->out[0]->scales.count == 0) {
        tflite_fail(op, "its output has no scale");
    } else if (is_packed && (from.scale != 0 || op->out[0]->scales.count > 1)) {
        tflite_note_missing(op, "a packed output of integers, or of several scales");
    } else if (gives_bytes && (from.scale == 0 || ge_type_size(from.tensor.type) == 1)) {
        tflite_write(op, 0, 1, "QuantizeLinear",
                     GE_INPUTS(tflite_input(op, 0), tflite_scale(op->graph, op->out[0]),
                               tflite_zero_point(op->graph, op->out[0])),
                     GE_NO_ATTRIBUTES);
    } else if (from.scale == 0) {
        quantize_away_from_zero(op);
    } else if (op->in[0]->scales.count > 1 || op->out[0]->scales.count > 1) {
        tflite_note_missing(op, "integers that are quantised along an axis");
    } else {
        rescale_params params = rescale(from.scale / to.scale, 0, from, to);
        tflite_write(op, 0, 1, "litert.Rescale", GE_INPUTS(tflite_raw(op, 0)), params.attributes,
                     GE_COUNT_OF(params.attributes));
    }
}

static void lower_dequantize(tflite_op *op) {
    tflite_keep_nibbles(op, 0);
    tflite_widen_blocks(op, 0);
    tflite_tensor *input = op->in[0];
    if (input->scales.count == 0) {
        tflite_write_cast(op, 0, tflite_raw(op, 0));
        return;
    }
    ge_attribute axis = GE_INT("axis", input->quantized_axis);
    tflite_write(op, 0, 1, "DequantizeLinear",
                 GE_INPUTS(tflite_raw(op, 0), tflite_scale(op->graph, input),
                           tflite_zero_point(op->graph, input)),
                 &axis, input->scales.count > 1);
}

/* The range is moved so that 0 is one of its steps. */
static void lower_fake_quant(tflite_op *op) {
    enum { LOWEST, HIGHEST, BITS, IS_NARROW };
    ge_graph *graph = op->graph;
    int32_t bits = tflite_int_option(op, BITS);
    float lowest = tflite_float_option(op, LOWEST);
    float highest = tflite_float_option(op, HIGHEST);
    if (bits < 2 || bits > 16 || !(lowest < highest)) {
        tflite_fail(op, "it needs a range, and 2 to 16 bits");
        return;
    }
    float steps = (float)((1 << bits) - 1 - (tflite_byte_option(op, IS_NARROW) != 0));
    float scale = (highest - lowest) / steps;
    float zero = roundf(fminf(fmaxf(-lowest / scale, 0), steps));
    ge_value *first = tflite_scalar(graph, GE_FLOAT32, -zero * scale);
    ge_value *x = GE_EMIT(graph, "Clip", tflite_raw(op, 0), first,
                          tflite_scalar(graph, GE_FLOAT32, (steps - zero) * scale));
    x = GE_EMIT(graph, "Mul", GE_EMIT(graph, "Sub", x, first),
                tflite_scalar(graph, GE_FLOAT32, 1 / scale));
    x = GE_EMIT(graph, "Mul", tflite_round(graph, x), tflite_scalar(graph, GE_FLOAT32, scale));
    FINISH(op, "Add", x, first);
}

const tflite_converter tflite_quantization[] = {
    {"DEQUANTIZE", 1, TFLITE_BLOCKS, lower_dequantize, NULL},
    {"FAKE_QUANT", 1, 0, lower_fake_quant, NULL},
    {"QUANTIZE", 1, TFLITE_QDQ, lower_quantize, NULL},
    {0},
};
