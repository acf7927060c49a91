/* What the converters of recurrent layers share: a loop over time, and the operands of an LSTM. */
#ifndef GE_TFLITE_CONVERTERS_RECURRENT_RECURRENT_H
#define GE_TFLITE_CONVERTERS_RECURRENT_RECURRENT_H

#include "converters/converters.h"

enum { TFLITE_MAX_STEP_INPUTS = 24 };

/* One direction of a recurrent layer. Operands are numbers of the operator's inputs. */
typedef struct tflite_layer {
    tflite_op *op;
    /* The input, and a second one with weights of its own, or 0 for none. */
    int32_t sequence, auxiliary;
    int32_t weights, auxiliary_weights; /* the first of them */
    int32_t states;                     /* the first variable, which is the last output */
    bool is_one_step;                   /* the input has no axis of time */
    bool is_time_major, is_backward, is_hybrid, is_asymmetric;
    /* The graph of one step. Its inputs are the states, that step's part of the input's sums, and
     * whatever else is passed. Its outputs are the next states. */
    ge_graph *step;
    ge_value *outer[TFLITE_MAX_STEP_INPUTS], *inner[TFLITE_MAX_STEP_INPUTS];
    int32_t state_count, count;
} tflite_layer;

/* Builds the layer's step, and gives its outputs in the layout of its input. */
typedef ge_value *(*tflite_layer_builder)(tflite_layer *layer);

/* -- layer.c -- */

/* Fails unless the operator has the inputs from `first` to `last`. */
bool tflite_require(tflite_op *op, int32_t first, int32_t last);
/* An input as it is stored, as [time, batch, features] in the order of the steps. */
ge_value *tflite_sequence(const tflite_layer *layer, int32_t index);
/* In a hybrid layer, what is multiplied by weights is first rounded to 8 bits. */
ge_value *tflite_round_if_hybrid(const tflite_layer *layer, ge_graph *graph, ge_value *value);
/* The float product of an input at every step and `weights`, which are [units, features]. */
ge_value *tflite_input_sums(const tflite_layer *layer, int32_t index, ge_value *weights);
/* The size of `value` along `axis`, as a list of one. */
ge_value *tflite_size(ge_graph *graph, ge_value *value, int64_t axis);
/* A variable as [batch, width]. One row serves any batch, since an input's batch may vary while a
 * variable's shape cannot. */
ge_value *tflite_read_state(tflite_op *op, int32_t index, ge_value *batch, ge_value *width);
/* Leaves `value` in the input, if that is a variable. */
void tflite_write_state(tflite_op *op, int32_t index, ge_value *value);
/* Starts the step, with states as wide as `widths`. False after a failure. */
bool tflite_begin_step(tflite_layer *layer, ge_value *sums, ge_value *const *widths,
                       int32_t state_count);
/* Passes a value into the step. NULL stays NULL. */
ge_value *tflite_pass(tflite_layer *layer, const char *name, ge_value *outer);
/* Runs the step, whose next states these are, and gives the first state after each. */
ge_value *tflite_scan(tflite_layer *layer, ge_value *const *next);
void tflite_lower_layer(tflite_layer *layer, tflite_layer_builder build);
/* `backward` has only its own operands. Without weights, the auxiliary input is its input. */
void tflite_lower_bidirectional(tflite_layer *forward, tflite_layer backward, bool merges,
                                tflite_layer_builder build);

/* -- lstm.c and integer_lstm.c -- */

enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_COUNT };
/* From tflite_layer.weights on. They come in fours, by gate; the cell gate has no peephole. */
enum { LSTM_RECURRENT = 4, LSTM_PEEPHOLES = 8, LSTM_BIASES = 11, LSTM_PROJECTION = 15 };
enum { LSTM_PROJECTION_BIAS = 16, LSTM_OPERANDS = 17 };
enum { LSTM_CELL_CLIP = 1, LSTM_PROJECTION_CLIP };

typedef struct tflite_lstm_layer {
    tflite_layer *layer;
    int32_t first_gate; /* without an input gate, the forget gate serves for both */
    int32_t norms;      /* the first, or 0 for none */
} tflite_lstm_layer;

/* The operand that is a gate's peephole. */
static inline int32_t tflite_peephole(const tflite_lstm_layer *lstm, int32_t gate) {
    return lstm->layer->weights + LSTM_PEEPHOLES + gate - (gate == GATE_OUTPUT);
}
/* Joins the operands of the gates below `end`, where that of the input gate would be `first`. */
ge_value *tflite_stack_gates(const tflite_lstm_layer *lstm, int32_t first, int32_t end);
/* tflite_begin_step for the output and the cell. */
bool tflite_begin_lstm_step(const tflite_lstm_layer *lstm, ge_value *sums);
ge_value *tflite_build_integer_lstm(const tflite_lstm_layer *lstm);

#endif
