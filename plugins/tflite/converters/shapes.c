/* Lowers the operators that reshape, concatenate and fill tensors, or give their shapes. */
#include "converters.h"

/* For an op whose second operand is an int64 list. */
static void lower_with_list(tflite_op *op) {
    FINISH(op, op->converter->onnx, tflite_raw(op, 0), tflite_ints(op, 1));
}

static ge_value *target_shape(tflite_op *op) {
    enum { NEW_SHAPE };
    const tflite_tensor *operand = tflite_operand(op, 1);
    bool has_option = ge_flatbuffer_child(op->options, NEW_SHAPE).at;
    bool is_list = operand && operand->known.type == GE_INT32 &&
                   (operand->known.rank == 1 || operand->known.rank == GE_UNKNOWN);
    if (is_list || (operand && !has_option)) {
        return tflite_ints(op, 1);
    }
    int64_t shape[TFLITE_MAX_INTS];
    int32_t rank = tflite_ints_option(op, NEW_SHAPE, shape);
    /* Old files have a scalar's shape as [0]. */
    return ge_emit_ints(op->graph, rank == 1 && shape[0] == 0 ? 0 : rank, shape);
}

static void lower_reshape(tflite_op *op) {
    ge_value *shape = target_shape(op);
    if (op->in[0]->is_complex) {
        shape = ge_emit_concat(op->graph, shape, GE_EMIT_INTS(op->graph, 2));
    }
    tflite_finish(op, "Reshape", GE_INPUTS(tflite_raw(op, 0), shape),
                  GE_ATTRIBUTES(GE_INT("allowzero", 1)));
}

static void lower_squeeze(tflite_op *op) {
    enum { AXES };
    int64_t axes[TFLITE_MAX_INTS];
    int32_t count = tflite_ints_option(op, AXES, axes);
    for (int32_t i = 0; i < count; i++) {
        axes[i] -= axes[i] < 0 && op->in[0]->is_complex;
    }
    FINISH(op, "Squeeze", tflite_raw(op, 0), count ? ge_emit_ints(op->graph, count, axes) : NULL);
}

static void lower_transpose(tflite_op *op) {
    int64_t order[TFLITE_MAX_INTS];
    int32_t rank = tflite_known_ints(op, 1, order);
    if (rank <= 0) {
        FINISH(op, "litert.Transpose", tflite_raw(op, 0), tflite_ints(op, 1));
        return;
    }
    for (int32_t i = 0; i < rank; i++) {
        order[i] += order[i] < 0 ? rank : 0;
    }
    tflite_finish(op, "Transpose", GE_INPUTS(tflite_raw(op, 0)),
                  GE_ATTRIBUTES(GE_INTS("perm", rank, order)));
}

/* Bytes as they would be stored with the output's scale and zero point. */
static ge_value *in_output_scale(tflite_op *op, int32_t index) {
    ge_graph *graph = op->graph;
    tflite_tensor *input = op->in[index];
    ge_value *value = tflite_raw(op, index);
    if (!input) {
        return NULL;
    }
    ge_port from = tflite_port(input);
    ge_port to = tflite_port(op->out[0]);
    if (from.scale == 0 || to.scale == 0 || ge_type_size(to.tensor.type) != 1 ||
        (from.scale == to.scale && from.zero_point == to.zero_point)) {
        return value;
    }
    value = GE_EMIT(graph, "DequantizeLinear", value, tflite_scale(graph, input),
                    tflite_zero_point(graph, input));
    return GE_EMIT(graph, "QuantizeLinear", value, tflite_scale(graph, op->out[0]),
                   tflite_zero_point(graph, op->out[0]));
}

static void join(tflite_op *op, int64_t axis, bool adds_axis) {
    ge_value **parts = ge_graph_allocate(op->graph, (size_t)op->in_count, sizeof *parts);
    ge_value *axes = adds_axis ? GE_EMIT_INTS(op->graph, axis) : NULL;
    for (int32_t i = 0; parts && i < op->in_count; i++) {
        parts[i] = in_output_scale(op, i);
        parts[i] = adds_axis ? GE_EMIT(op->graph, "Unsqueeze", parts[i], axes) : parts[i];
    }
    tflite_finish(op, "Concat", parts, op->in_count, GE_ATTRIBUTES(GE_INT("axis", axis)));
}

/* Scalars are joined into a list. */
static void lower_concatenation(tflite_op *op) {
    enum { AXIS, ACTIVATION };
    op->activation = tflite_byte_option(op, ACTIVATION);
    if (op->activation && op->out[0]->scales.count > 0) {
        tflite_note_missing(op, "a quantised activation");
    } else {
        join(op, tflite_int_option(op, AXIS), op->in[0]->known.rank == 0);
    }
}

static void lower_pack(tflite_op *op) {
    enum { AXIS = 1 };
    join(op, tflite_int_option(op, AXIS), true);
}

static void lower_shape(tflite_op *op) {
    tflite_write_indices(op, GE_EMIT(op->graph, "Shape", tflite_raw(op, 0)));
}

static void lower_rank(tflite_op *op) {
    tflite_write_cast(op, 0, tflite_rank(op->graph, tflite_raw(op, 0)));
}

static void lower_range(tflite_op *op) {
    bool is_float = op->in[0]->known.type == GE_FLOAT32;
    tflite_finish(op, is_float ? "litert.Range" : "Range", tflite_inputs(op), op->in_count,
                  GE_NO_ATTRIBUTES);
}

static void lower_fill(tflite_op *op) {
    FINISH(op, "Expand", tflite_raw(op, 1), tflite_ints(op, 0));
}

static void lower_zeros_like(tflite_op *op) {
    FINISH(op, "Expand", tflite_scalar(op->graph, op->out[0]->known.type, 0),
           GE_EMIT(op->graph, "Shape", tflite_raw(op, 0)));
}

/* Broadcasts a scalar to both shapes. With a last axis of size 0, that takes no memory. */
static void lower_broadcast_args(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *probe = tflite_scalar(graph, GE_UINT8, 0);
    for (int32_t i = 0; i < 2; i++) {
        probe = GE_EMIT(graph, "Expand", probe,
                        ge_emit_concat(graph, tflite_ints(op, i), GE_EMIT_INTS(graph, 0)));
    }
    tflite_write_cast(op, 0, ge_emit_dimensions(graph, probe, 0, -1));
}

const tflite_converter tflite_shapes[] = {
    {"BROADCAST_ARGS", 2, 0, lower_broadcast_args, NULL},
    {"BROADCAST_TO", 2, 0, lower_with_list, "Expand"},
    {"CONCATENATION", 1, 0, lower_concatenation, NULL},
    {"EXPAND_DIMS", 2, 0, lower_with_list, "Unsqueeze"},
    {"FILL", 2, 0, lower_fill, NULL},
    {"PACK", 1, 0, lower_pack, NULL},
    {"RANGE", 3, 0, lower_range, NULL},
    {"RANK", 1, 0, lower_rank, NULL},
    {"RESHAPE", 1, TFLITE_COMPLEX, lower_reshape, NULL},
    {"SHAPE", 1, 0, lower_shape, NULL},
    {"SQUEEZE", 1, TFLITE_COMPLEX, lower_squeeze, NULL},
    {"TILE", 2, 0, lower_with_list, "Tile"},
    {"TRANSPOSE", 2, 0, lower_transpose, NULL},
    {"ZEROS_LIKE", 1, 0, lower_zeros_like, NULL},
    {0},
};
