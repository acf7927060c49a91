/* Lowers the matrix multiplications. */
#include "converters.h"

static ge_value *flatten_to_rows(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, 0);
    const ge_tensor *weights = &op->in[1]->known;
    int64_t depth = weights->rank == 2 ? weights->shape[1] : GE_UNKNOWN;
    if (depth == 0) {
        x = ge_emit(graph, "Flatten", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("axis", -1)));
    } else if (depth > 0) {
        x = GE_EMIT(graph, "Reshape", x, GE_EMIT_INTS(graph, -1, depth));
    } else {
        ge_value *last = ge_emit(graph, "Shape", GE_INPUTS(tflite_raw(op, 1)),
                                 GE_ATTRIBUTES(GE_INT("start", -1)));
        x = GE_EMIT(graph, "Reshape", x, ge_emit_concat(graph, GE_EMIT_INTS(graph, -1), last));
    }
    return tflite_dequantize(op, 0, x, op->in[0]->quantized_axis);
}

/* Whether float rows meet quantised weights, which afterwards are no longer in blocks. */
static bool prepare_weights(tflite_op *op) {
    bool is_float = ge_type_is_float(op->in[0]->known.type);
    if (is_float || op->in[1]->blocks) {
        tflite_keep_nibbles(op, 1);
    }
    return tflite_widen_blocks(op, 1) ? is_float : tflite_is_hybrid(op, 0, 1);
}

/* Whether a hybrid layer's weights are many, with at most a scale for each output. Fewer stay in
 * the cache as floats, and then need no pass to rescale the sums. */
static bool suits_integers(const tflite_op *op) {
    enum { FEWEST_WEIGHTS = 1 << 16, MOST_DEPTH = 1 << 16 /* so that sums fit int32 */ };
    const tflite_tensor *weights = op->in[1];
    const ge_tensor *known = &weights->known;
    return op->in[0]->known.type == GE_FLOAT32 && tflite_is_quantized(weights) && known->data &&
           !weights->is_missing && known->type == GE_INT8 && weights->packed_type != GE_UINT4 &&
           known->rank == 2 && ge_tensor_count(known) >= FEWEST_WEIGHTS &&
           known->shape[1] <= MOST_DEPTH &&
           (weights->scales.count == 1 || weights->quantized_axis == 0);
}

static ge_value *row_sums(ge_graph *graph, const ge_value *weights) {
    const int8_t *bytes = ge_value_data(weights);
    if (!bytes) {
        ge_graph_fail(graph, GE_NO_MEMORY, "out of memory");
        return NULL;
    }
    const int64_t *shape = ge_value_tensor(weights)->shape;
    ge_tensor sums = {NULL, GE_FLOAT32, 1, {shape[0]}};
    ge_value *value = ge_graph_new_constant(graph, NULL, &sums);
    for (int64_t row = 0; value && row < shape[0]; row++) {
        int32_t sum = 0;
        for (int64_t i = 0; i < shape[1]; i++) {
            sum += bytes[row * shape[1] + i];
        }
        ((float *)sums.data)[row] = (float)sum;
    }
    return value;
}

/* The product of a hybrid layer in integers, as LiteRT has it. */
static void multiply_bytes(tflite_op *op, ge_value *x, bool is_asymmetric) {
    ge_graph *graph = op->graph;
    ge_value *weights = tflite_raw(op, 1);
    const ge_node *rows = ge_emit_node(graph, "litert.QuantizeRows", 3, GE_INPUTS(x),
                                       GE_ATTRIBUTES(GE_INT("asymmetric", is_asymmetric)));
    ge_value *y = GE_EMIT(graph, "MatMulInteger", ge_node_output(rows, 0),
                          GE_EMIT(graph, "Transpose", weights));
    y = ge_emit_cast(graph, y, GE_FLOAT32);
    if (is_asymmetric) {
        y = GE_EMIT(graph, "Sub", y,
                    GE_EMIT(graph, "Mul", ge_node_output(rows, 2), row_sums(graph, weights)));
    }
    y = GE_EMIT(graph, "Mul", y, tflite_scale(graph, op->in[1]));
    op->allows_tanh = true;
    if (tflite_operand(op, 2)) {
        FINISH(op, "Add", GE_EMIT(graph, "Mul", y, ge_node_output(rows, 1)), tflite_input(op, 2));
    } else {
        FINISH(op, "Mul", y, ge_node_output(rows, 1));
    }
}

static void lower_fully_connected(tflite_op *op) {
    enum { WEIGHTS_FORMAT = 1, KEEP_DIMENSIONS, IS_ASYMMETRIC, QUANT_SPEC = 5 };
    bool is_shuffled = tflite_byte_option(op, WEIGHTS_FORMAT);
    if (is_shuffled || ge_flatbuffer_items(op->options, QUANT_SPEC, 1).count > 0) {
        tflite_note_missing(op, is_shuffled ? "shuffled weights" : "a quant_spec");
        return;
    }
    /* LiteRT's kernel for blocks that have no shape ignores the option. */
    const tflite_blocks *blocks = op->in[1]->blocks;
    bool is_asymmetric = tflite_byte_option(op, IS_ASYMMETRIC) || (blocks && !blocks->shape.count);
    bool is_flat = !tflite_byte_option(op, KEEP_DIMENSIONS) || op->in[0]->known.rank == 2;
    ge_value *x = is_flat ? flatten_to_rows(op) : tflite_input(op, 0);
    if (suits_integers(op)) {
        multiply_bytes(op, x, is_asymmetric);
        return;
    }
    bool is_hybrid = op->allows_tanh = prepare_weights(op);
    x = is_hybrid ? tflite_fake_quantize(op->graph, x, 1, is_asymmetric) : x;
    ge_value *bias = tflite_bias(op, 2, 0);
    if (is_flat) {
        tflite_finish(op, "Gemm", GE_INPUTS(x, tflite_input(op, 1), bias),
                      GE_ATTRIBUTES(GE_INT("transB", 1)));
        return;
    }
    ge_value *weights = tflite_permuted(op, 1, 2, (int64_t[]){1, 0});
    if (bias) {
        FINISH(op, "Add", GE_EMIT(op->graph, "MatMul", x, weights), bias);
    } else {
        FINISH(op, "MatMul", x, weights);
    }
}

/* A raw input of BATCH_MATMUL. The option with its number, adj_x or adj_y, transposes it. */
static ge_value *matrix(tflite_op *op, int32_t index) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, index);
    if (!tflite_byte_option(op, index)) {
        return x;
    }
    return GE_EMIT(graph, "litert.Transpose", x,
                   ge_emit_concat(graph, tflite_axes(graph, x, 0, 2), GE_EMIT_INTS(graph, -1, -2)));
}

static ge_value *dequantized_matrix(tflite_op *op, int32_t index) {
    int32_t rank = op->in[index]->hint.rank;
    int32_t axis = op->in[index]->quantized_axis;
    bool moves = tflite_byte_option(op, index) && axis >= rank - 2 && axis < rank;
    return tflite_dequantize(op, index, matrix(op, index), moves ? 2 * rank - 3 - axis : axis);
}

/* An int32 result is the product of the stored numbers. */
static void lower_batch_matmul(tflite_op *op) {
    enum { IS_ASYMMETRIC = 2 };
    if (op->out[0]->known.type == GE_INT32) {
        tflite_write(op, 0, 1, "MatMulInteger", GE_INPUTS(matrix(op, 0), matrix(op, 1)),
                     GE_NO_ATTRIBUTES);
    } else {
        ge_value *x = dequantized_matrix(op, 0);
        if (prepare_weights(op)) {
            x = tflite_fake_quantize(op->graph, x, 1, tflite_byte_option(op, IS_ASYMMETRIC));
        }
        FINISH(op, "MatMul", x, dequantized_matrix(op, 1));
    }
}

const tflite_converter tflite_matmul[] = {
    {"BATCH_MATMUL", 2, TFLITE_BLOCKS | TFLITE_QDQ, lower_batch_matmul, NULL},
    {"FULLY_CONNECTED", 2, TFLITE_BLOCKS | TFLITE_QDQ | TFLITE_FUSED, lower_fully_connected, NULL},
    {0},
};
