/* Lowers the plain recurrent layers: one step, a sequence, and a sequence in both directions. */
#include "recurrent.h"

static ge_value *build_rnn(tflite_layer *layer) {
    enum { RECURRENT = 1, BIAS };
    tflite_op *op = layer->op;
    ge_graph *graph = op->graph;
    int32_t weights = layer->weights;
    if (op->in[0]->known.type != GE_FLOAT32) {
        tflite_note_missing(op, "an input that is not float32");
        return NULL;
    }
    layer->is_hybrid = tflite_is_hybrid(op, 0, weights);
    tflite_is_hybrid(op, 0, weights + RECURRENT);
    ge_value *sums = tflite_input_sums(layer, layer->sequence, tflite_input(op, weights));
    sums = GE_EMIT(graph, "Add", sums, tflite_input(op, weights + BIAS));
    if (layer->auxiliary &&
        tflite_require(op, layer->auxiliary_weights, layer->auxiliary_weights)) {
        tflite_is_hybrid(op, 0, layer->auxiliary_weights);
        ge_value *more = tflite_input(op, layer->auxiliary_weights);
        sums = GE_EMIT(graph, "Add", sums, tflite_input_sums(layer, layer->auxiliary, more));
    }
    if (!tflite_begin_step(layer, sums,
                           GE_INPUTS(tflite_size(graph, tflite_raw(op, weights), 0)))) {
        return NULL;
    }
    ge_value *recurrent =
        tflite_pass(layer, "recurrent_weights", tflite_input(op, weights + RECURRENT));
    ge_value *state = tflite_round_if_hybrid(layer, layer->step, layer->inner[0]);
    ge_value *sum = ge_emit(layer->step, "Gemm", GE_INPUTS(state, recurrent, layer->inner[1]),
                            GE_ATTRIBUTES(GE_INT("transB", 1)));
    return tflite_scan(layer, (ge_value *[]){tflite_activate(op, layer->step, sum)});
}

static void lower_rnn(tflite_op *op) {
    enum { IS_ASYMMETRIC = 1 };
    tflite_layer layer = {.op = op,
                          .weights = 1,
                          .states = 4,
                          .is_one_step = true,
                          .is_asymmetric = tflite_byte_option(op, IS_ASYMMETRIC)};
    tflite_lower_layer(&layer, build_rnn);
}

/* The options of both operators on sequences start alike. */
static tflite_layer forward_layer(tflite_op *op, int asymmetric_field) {
    enum { TIME_MAJOR, ACTIVATION };
    op->activation = tflite_byte_option(op, ACTIVATION);
    return (tflite_layer){.op = op,
                          .weights = 1,
                          .states = 4,
                          .is_time_major = tflite_byte_option(op, TIME_MAJOR),
                          .is_asymmetric = tflite_byte_option(op, asymmetric_field)};
}

static void lower_sequence_rnn(tflite_op *op) {
    enum { IS_ASYMMETRIC = 2 };
    tflite_layer layer = forward_layer(op, IS_ASYMMETRIC);
    tflite_lower_layer(&layer, build_rnn);
}

static void lower_bidirectional_rnn(tflite_op *op) {
    enum { MERGES = 2, IS_ASYMMETRIC };
    tflite_layer forward = forward_layer(op, IS_ASYMMETRIC);
    forward.auxiliary = 9;
    forward.auxiliary_weights = tflite_operand(op, 10) ? 10 : 0;
    tflite_layer backward = {.weights = 5, .states = 8, .auxiliary_weights = 11};
    tflite_lower_bidirectional(&forward, backward, tflite_byte_option(op, MERGES), build_rnn);
}

const tflite_converter tflite_rnn[] = {
    {"BIDIRECTIONAL_SEQUENCE_RNN", 9, TFLITE_QDQ, lower_bidirectional_rnn, NULL},
    {"RNN", 5, TFLITE_QDQ | TFLITE_FUSED, lower_rnn, NULL},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", 5, TFLITE_QDQ, lower_sequence_rnn, NULL},
    {0},
};
