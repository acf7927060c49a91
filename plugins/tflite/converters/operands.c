/* Gives an operator's inputs in the forms that ONNX ops take. */
#include "converters.h"

#include <gengine/kit/flexbuffer.h>

tflite_tensor *tflite_operand(const tflite_op *op, int32_t index) {
    return index < op->in_count ? op->in[index] : NULL;
}

ge_value *tflite_raw(tflite_op *op, int32_t index) {
    tflite_tensor *tensor = tflite_operand(op, index);
    return tensor ? tflite_value(op->graph, tensor) : NULL;
}

/* The tensor whose scale and zero point the operator applies to an input, if it applies any. */
static tflite_tensor *quantization_source(const tflite_op *op, int32_t index) {
    tflite_tensor *tensor = tflite_operand(op, index);
    tensor = tensor && op->converter->flags & TFLITE_SAME_SCALE ? op->out[0] : tensor;
    return op->converter->flags & TFLITE_QDQ && tflite_is_quantized(tensor) ? tensor : NULL;
}

ge_type tflite_input_type(const tflite_op *op, int32_t index) {
    return quantization_source(op, index) ? GE_FLOAT32 : op->in[index]->known.type;
}

ge_scaling tflite_scaling(ge_graph *graph, tflite_tensor *tensor) {
    return tensor ? (ge_scaling){tflite_scale(graph, tensor), tflite_zero_point(graph, tensor),
                                 tensor->scales.count > 1, tensor->quantized_axis}
                  : (ge_scaling){0};
}

static ge_scaling input_scaling(tflite_op *op, int32_t index, int32_t axis) {
    ge_scaling scaling = tflite_scaling(op->graph, quantization_source(op, index));
    scaling.axis = axis;
    return scaling;
}

ge_value *tflite_dequantize(tflite_op *op, int32_t index, ge_value *value, int32_t axis) {
    return ge_emit_dequantize(op->graph, value, input_scaling(op, index, axis));
}

ge_value *tflite_input(tflite_op *op, int32_t index) {
    const tflite_tensor *tensor = tflite_operand(op, index);
    return tensor ? tflite_dequantize(op, index, tflite_raw(op, index), tensor->quantized_axis)
                  : NULL;
}

ge_value **tflite_inputs(tflite_op *op) {
    ge_value **values = ge_graph_allocate(op->graph, (size_t)op->in_count + 1, sizeof *values);
    for (int32_t i = 0; values && i < op->in_count; i++) {
        values[i] = tflite_input(op, i);
    }
    return values;
}

ge_value *tflite_permuted(tflite_op *op, int32_t index, int32_t rank, const int64_t *order) {
    ge_value *x = tflite_raw(op, index);
    ge_scaling scaling = input_scaling(op, index, op->in[index]->quantized_axis);
    return ge_emit_permuted(op->graph, x, scaling, rank, order);
}

/* An integer bias is added to the accumulators, so it has their scale, whatever it states. Weights
 * in blocks leave them no one scale. */
ge_value *tflite_bias(tflite_op *op, int32_t index, int32_t input) {
    ge_graph *graph = op->graph;
    tflite_tensor *bias = tflite_operand(op, index);
    ge_value *input_scale = tflite_scale(graph, op->in[input]);
    if (!bias || !input_scale || bias->known.type == GE_FLOAT32) {
        return tflite_input(op, index);
    }
    ge_value *scale = op->in[1]->scales.count == 0
                          ? tflite_scale(graph, bias)
                          : GE_EMIT(graph, "Mul", input_scale, tflite_scale(graph, op->in[1]));
    if (bias->known.type == GE_INT64) {
        return GE_EMIT(graph, "Mul", ge_emit_cast(graph, tflite_raw(op, index), GE_FLOAT32), scale);
    }
    return ge_emit_integer_bias(graph, tflite_raw(op, index), scale);
}

ge_value *tflite_rank(ge_graph *graph, ge_value *value) {
    return GE_EMIT(graph, "Size", GE_EMIT(graph, "Shape", value));
}

ge_value *tflite_axes(ge_graph *graph, ge_value *value, int64_t first, int64_t excluded) {
    ge_value *end = GE_EMIT(graph, "Sub", tflite_rank(graph, value),
                            ge_emit_scalar(graph, GE_INT64, &excluded));
    return GE_EMIT(graph, "Range", ge_emit_scalar(graph, GE_INT64, &first), end,
                   tflite_scalar(graph, GE_INT64, 1));
}

ge_value *tflite_count_to(ge_graph *graph, ge_value *end) {
    return GE_EMIT(graph, "Range", tflite_scalar(graph, GE_INT64, 0), end,
                   tflite_scalar(graph, GE_INT64, 1));
}

void tflite_use_channels_first(tflite_op *op, int32_t rank) {
    op->image_rank = rank;
    ge_graph_set_origin(op->graph,
                        ge_graph_format(op->graph, "%s '%s', with channels moved to axis 1",
                                        op->converter->name, op->out[0]->name));
}

ge_value *tflite_channels_first(tflite_op *op, int32_t index, int32_t rank) {
    tflite_use_channels_first(op, rank);
    return tflite_permuted(op, index, rank, (int64_t[]){0, rank - 1, 1, 2, 3});
}

static int32_t copy_ints(ge_flatbuffer_vector list, int64_t *items) {
    for (int32_t i = 0; i < list.count; i++) {
        items[i] = ge_flatbuffer_int_at(list, i);
    }
    return list.count;
}

int32_t tflite_known_ints(const tflite_op *op, int32_t index, int64_t *items) {
    const tflite_tensor *tensor = op->in[index];
    const ge_tensor *known = &tensor->known;
    int64_t count = ge_tensor_count(known);
    if ((known->type != GE_INT32 && known->type != GE_INT64) || count < 0 ||
        count > TFLITE_MAX_INTS || (!known->data && count > 0) || tensor->sparsity.at ||
        tensor->data_size < ge_tensor_bytes(known)) {
        return -1;
    }
    ge_flatbuffer_vector list = {op->options.file, known->data, ge_type_size(known->type), count};
    return copy_ints(list, items);
}

int32_t tflite_ints_option(tflite_op *op, int field, int64_t *items) {
    ge_flatbuffer_vector list = ge_flatbuffer_items(op->options, field, 4);
    if (list.count > GE_MAX_RANK) {
        tflite_fail(op, "an option lists too many axes");
        return 0;
    }
    return copy_ints(list, items);
}

float tflite_custom_number(const tflite_op *op, const char *key, float absent) {
    ge_flexbuffer map = {op->custom_options.items, (size_t)op->custom_options.count, false};
    double number = ge_flexbuffer_number(ge_flexbuffer_option(&map, key), absent);
    return ge_flatbuffer_check(&op->model->file, !map.is_damaged) ? (float)number : absent;
}

int64_t tflite_custom_count(tflite_op *op, const char *key, float absent) {
    float count = tflite_custom_number(op, key, absent);
    if (!(count >= 1 && count <= (float)(1 << 24))) {
        tflite_fail(op,
                    ge_graph_format(op->graph, "its option '%s' is absent or out of range", key));
        return 1;
    }
    return (int64_t)count;
}

ge_value *tflite_indices_of(tflite_op *op, int32_t index) {
    return GE_EMIT(op->graph, "litert.Indices", tflite_raw(op, index));
}

ge_value *tflite_ints(tflite_op *op, int32_t index) {
    int64_t items[TFLITE_MAX_INTS];
    int32_t count = tflite_known_ints(op, index, items);
    if (count >= 0) {
        return ge_emit_ints(op->graph, count, items);
    }
    ge_value *list = ge_emit_cast(op->graph, tflite_raw(op, index), GE_INT64);
    return op->in[index]->known.rank == 1
               ? list
               : GE_EMIT(op->graph, "Reshape", list, GE_EMIT_INTS(op->graph, -1));
}

ge_value *tflite_scalar(ge_graph *graph, ge_type type, double value) {
    if (type == GE_FLOAT64) {
        return ge_emit_scalar(graph, type, &value);
    }
    if (ge_type_is_float(type)) {
        ge_value *number = ge_emit_scalar(graph, GE_FLOAT32, &(float){(float)value});
        return type == GE_FLOAT32 ? number : ge_emit_cast(graph, number, type);
    }
    int64_t whole[2] = {type == GE_STRING ? 0 : (int64_t)value}; /* or an empty string */
    return ge_emit_scalar(graph, type, whole);
}

void tflite_keep_nibbles(tflite_op *op, int32_t index) {
    tflite_tensor *tensor = op->in[index];
    if (!tensor->packed_type || !tensor->known.data ||
        (tensor->blocks && tensor->blocks->zero_points)) {
        return;
    }
    if (!tensor->nibbles && (tensor->nibbles = ge_graph_allocate(op->graph, 1, sizeof *tensor))) {
        *tensor->nibbles = *tensor;
        tensor->nibbles->known.type = tensor->packed_type == GE_UINT4 ? GE_UINT4 : GE_INT4;
        tensor->nibbles->value = tensor->nibbles->zero_point = NULL;
    }
    op->in[index] = tensor->nibbles ? tensor->nibbles : tensor;
}

/* Hybrid layers have int8 weights and float activations. TFLite rounds such a layer's input to 8
 * bits in each run, with a scale for each item of the batch. That moves a classifier's scores by
 * several percent, so the same rounding is done here, on floats. */
bool tflite_is_hybrid(tflite_op *op, int32_t input, int32_t weights) {
    const tflite_tensor *tensor = tflite_operand(op, weights);
    if (!tflite_is_quantized(tensor) || op->in[input]->known.type != GE_FLOAT32) {
        return false;
    }
    /* These weights are signed and have no zero point, though old files label them as uint8. Other
     * operators may read the same tensor as it is, so this one gets a copy. */
    bool is_signed = tensor->known.type != GE_UINT8;
    ge_value *value = is_signed || !tensor->known.data ? tflite_raw(op, weights) : NULL;
    tflite_tensor *copy = ge_graph_allocate(op->graph, 1, sizeof *copy);
    if (copy) {
        *copy = *tensor;
        copy->known.type = is_signed ? tensor->known.type : GE_INT8;
        copy->value = is_signed || !value ? value : ge_emit_cast(op->graph, value, GE_INT8);
        copy->zero_points.count = tensor->packed_type == GE_UINT4 ? tensor->zero_points.count : 0;
        copy->zero_point = NULL;
        op->in[weights] = copy;
    }
    return true;
}

ge_value *tflite_fake_quantize(ge_graph *graph, ge_value *x, int32_t axis_count,
                               bool is_asymmetric) {
    return ge_emit(graph, "litert.RoundToBytes", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_INT("axes", axis_count), GE_INT("asymmetric", is_asymmetric)));
}
