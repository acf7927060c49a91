/* Lowers the nodes that change a tensor's type, or its quantisation. */
#include "converters.h"

/* A float16 result is rounded to that type, and then held as float32. */
static void cast_to(mindspore_op *op, ge_value *x, ge_type type) {
    x = type == GE_FLOAT16 ? ge_emit_cast(op->graph, x, type) : x;
    mindspore_finish(op, "Cast", GE_INPUTS(x),
                     GE_ATTRIBUTES(GE_INT("to", mindspore_held_type(type))));
}

/* Between two quantised tensors it is TFLite's QUANTIZE. */
static void lower_cast(mindspore_op *op) {
    if (op->node->quantization == MINDSPORE_ALL_INTEGERS && mindspore_is_quantized(op->in[0]) &&
        mindspore_is_quantized(op->out[0])) {
        op->is_raw = false;
        FINISH(op, "Identity", mindspore_input(op, 0));
        return;
    }
    mindspore_list id = mindspore_known_ints(op, 1);
    ge_type type = id.count == 1 ? mindspore_type(id.items[0]) : op->out[0]->stated.type;
    if (!type) {
        mindspore_note_missing(op, "an unknown type");
        return;
    }
    cast_to(op, mindspore_raw(op, 0), type);
}

/* Where the integer side of a node has no scale, its float side has it. */
static void borrow_scale(mindspore_tensor *to, const mindspore_tensor *from) {
    if (to->channel_count == 0 && !ge_type_is_float(to->stated.type)) {
        to->channels = from->channels;
        to->channel_count = from->channel_count;
    }
}

/* Whether 128 is all that lies between int8 and uint8. Either may state the other's zero point. */
static bool differ_by_sign(const mindspore_tensor *x, const mindspore_tensor *y) {
    return ge_type_size(x->stated.type) == 1 && ge_type_size(y->stated.type) == 1 &&
           x->stated.type != y->stated.type &&
           (!x->channels || !y->channels ||
            (x->channels->scale == y->channels->scale &&
             x->channels->zero_point % 128U == y->channels->zero_point % 128U));
}

static void lower_quant_cast(mindspore_op *op) {
    enum { AXIS = 2 };
    mindspore_tensor *x = op->in[0];
    mindspore_tensor *y = op->out[0];
    if (differ_by_sign(x, y)) {
        op->is_raw = true;
        ge_value *bits = mindspore_emit_newer(op->graph, "BitCast", mindspore_raw(op, 0),
                                              &GE_INT("to", y->stated.type));
        FINISH(op, "BitwiseXor", bits, ge_emit_scalar(op->graph, y->stated.type, &(uint8_t){128}));
        return;
    }
    borrow_scale(x, y);
    borrow_scale(y, x);
    bool is_real = ge_type_is_float(x->stated.type) || mindspore_is_quantized(x);
    if (!is_real || !(ge_type_is_float(y->stated.type) || mindspore_is_quantized(y))) {
        mindspore_fail(op, "the file has no scale for it");
    }
    FINISH(op, "Identity", mindspore_weights(op, 0, mindspore_long(op, AXIS, 0), 0, NULL));
}

/* Rounds to the 8 bits that span the input's range. The result stays float32, which the product
 * that reads it then takes as it is. */
static void lower_dynamic_quant(mindspore_op *op) {
    enum { IS_SYMMETRIC, IS_PER_CHANNEL = 2, AXES = 5 };
    ge_graph *graph = op->graph;
    if (mindspore_byte(op, IS_PER_CHANNEL) ||
        ge_flatbuffer_items(op->node->attributes, AXES, 4).count > 0) {
        mindspore_note_missing(op, "a scale for each channel");
        return;
    }
    bool is_symmetric = mindspore_byte(op, IS_SYMMETRIC);
    ge_value *x = mindspore_input(op, 0);
    ge_value *high = GE_EMIT(graph, "ReduceMax", is_symmetric ? GE_EMIT(graph, "Abs", x) : x);
    ge_value *low = is_symmetric ? GE_EMIT(graph, "Neg", high) : GE_EMIT(graph, "ReduceMin", x);
    ge_value *range = GE_EMIT(graph, "Sub", high, low);
    range = GE_EMIT(graph, "Where", GE_EMIT(graph, "Greater", range, ge_emit_float(graph, 0)),
                    range, ge_emit_float(graph, 0.01F));
    ge_value *steps = ge_emit_float(graph, is_symmetric ? 254 : 255);
    ge_value *scale = GE_EMIT(graph, "Div", range, steps);
    ge_value *last =
        GE_EMIT(graph, "Add", GE_EMIT(graph, "Round", GE_EMIT(graph, "Div", low, scale)), steps);
    x = GE_EMIT(graph, "Min", GE_EMIT(graph, "Round", GE_EMIT(graph, "Div", x, scale)), last);
    op->out[0]->stated.type = GE_FLOAT32;
    FINISH(op, "Mul", x, scale);
}

const mindspore_converter mindspore_casts[] = {
    {"Cast", 1, MINDSPORE_RAW, lower_cast, NULL},
    {"DynamicQuant", 1, 0, lower_dynamic_quant, NULL},
    {"QuantDTypeCast", 1, 0, lower_quant_cast, NULL},
    {0},
};
