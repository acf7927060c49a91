/* Gives a node's inputs and attributes in the forms that ONNX ops take. */
#include "converters.h"

ge_value *mindspore_raw(mindspore_op *op, int32_t index) {
    return index < op->in_count ? mindspore_value(op->graph, op->in[index]) : NULL;
}

/* The tensor whose scales the op applies to an input, or NULL. */
static mindspore_tensor *scale_source(mindspore_op *op, int32_t index) {
    mindspore_tensor *tensor = op->in[index];
    ge_type type = tensor->stated.type;
    mindspore_quantization kind = op->node->quantization;
    if (op->is_raw || (type == GE_INT32 && kind == MINDSPORE_FLOAT)) {
        return NULL;
    }
    if (mindspore_is_quantized(tensor)) {
        return tensor;
    }
    bool keeps_range =
        op->converter->flags & (MINDSPORE_KEEPS_RANGE | MINDSPORE_MOVES | MINDSPORE_JOINS);
    if (keeps_range && mindspore_is_quantized(op->out[0]) && op->out[0]->stated.type == type) {
        return op->out[0];
    }
    if ((type == GE_INT8 || type == GE_INT16) &&
        (tensor->is_computed ? kind == MINDSPORE_ALL_INTEGERS : kind != MINDSPORE_FLOAT)) {
        mindspore_fail(op, ge_graph_format(op->graph, "the file has no scale for its input '%s'",
                                           tensor->name));
    }
    return NULL;
}

/* The file does not state the axis of its scales, and old converters chose other ones. */
static int32_t find_scale_axis(const mindspore_tensor *tensor, int64_t expected) {
    const ge_tensor *stated = &tensor->stated;
    expected += expected < 0 ? stated->rank : 0;
    if (expected >= 0 && expected < stated->rank &&
        stated->shape[expected] == tensor->channel_count) {
        return (int32_t)expected;
    }
    for (int32_t axis = 0; axis < stated->rank; axis++) {
        if (stated->shape[axis] == tensor->channel_count) {
            return axis;
        }
    }
    mindspore_fail_tensor(tensor, "has a number of scales that fits none of its axes");
    return 0;
}

static ge_value *dequantize(mindspore_op *op, int32_t index, ge_value *x, int64_t axis,
                            int32_t rank, const int64_t *order) {
    ge_graph *graph = op->graph;
    mindspore_tensor *source = x ? scale_source(op, index) : NULL;
    ge_scaling scaling = source ? mindspore_scaling(graph, source) : (ge_scaling){0};
    if (source && scaling.is_per_axis && !source->is_computed) {
        scaling.axis = find_scale_axis(source, axis);
    }
    if (source && source->offsets) {
        x = GE_EMIT(graph, "Add", ge_emit_dequantize(graph, x, scaling),
                    mindspore_align(graph, source->offsets, x, scaling.axis));
        scaling = (ge_scaling){0};
    }
    return order ? ge_emit_permuted(graph, x, scaling, rank, order)
                 : ge_emit_dequantize(graph, x, scaling);
}

ge_value *mindspore_weights(mindspore_op *op, int32_t index, int64_t axis, int32_t rank,
                            const int64_t *order) {
    return dequantize(op, index, mindspore_raw(op, index), axis, rank, order);
}

ge_value *mindspore_dequantize(mindspore_op *op, int32_t index, ge_value *value) {
    return dequantize(op, index, value, 0, 0, NULL);
}

ge_value *mindspore_input(mindspore_op *op, int32_t index) {
    return mindspore_weights(op, index, 0, 0, NULL);
}

ge_value **mindspore_inputs(mindspore_op *op) {
    ge_value **values = ge_graph_allocate(op->graph, (size_t)op->in_count + 1, sizeof *values);
    for (int32_t i = 0; values && i < op->in_count; i++) {
        values[i] = mindspore_input(op, i);
    }
    return values;
}

ge_value *mindspore_bias(mindspore_op *op) {
    ge_graph *graph = op->graph;
    if (op->in_count < 3 || op->in[2]->stated.type != GE_INT32 ||
        !mindspore_is_quantized(op->in[0]) || !mindspore_is_quantized(op->in[1])) {
        return mindspore_weights(op, 2, -1, 0, NULL);
    }
    ge_value *scale = GE_EMIT(graph, "Mul", mindspore_scaling(graph, op->in[0]).scale,
                              mindspore_scaling(graph, op->in[1]).scale);
    return ge_emit_integer_bias(graph, mindspore_raw(op, 2), scale);
}

ge_value *mindspore_image(mindspore_op *op) {
    op->image_rank = 4;
    ge_graph_set_origin(op->graph, ge_graph_format(op->graph, "%s, with channels moved to axis 1",
                                                   mindspore_describe(op)));
    return mindspore_weights(op, 0, 0, 4, (int64_t[]){0, 3, 1, 2});
}

ge_value *mindspore_number(mindspore_op *op, float number) {
    ge_value *value = ge_emit_float(op->graph, number);
    return scale_source(op, 0) ? value
                               : GE_EMIT(op->graph, "CastLike", value, mindspore_raw(op, 0));
}

ge_value *mindspore_indices(mindspore_op *op, int32_t index) {
    return index < op->in_count ? ge_emit_cast(op->graph, mindspore_raw(op, index), GE_INT64)
                                : NULL;
}

ge_value *mindspore_ints(mindspore_op *op, int32_t index) {
    mindspore_list list = mindspore_known_ints(op, index);
    if (list.count >= 0 || index >= op->in_count) {
        return list.count >= 0 ? mindspore_emit_list(op, list) : NULL;
    }
    return GE_EMIT(op->graph, "Reshape", mindspore_indices(op, index), GE_EMIT_INTS(op->graph, -1));
}

static void append(mindspore_op *op, mindspore_list *list, ge_flatbuffer_vector items) {
    if (items.count > MINDSPORE_MAX_INTS - list->count) {
        mindspore_fail(op, "an attribute lists too many numbers");
        return;
    }
    for (int32_t i = 0; i < items.count; i++) {
        list->items[list->count++] = ge_flatbuffer_int_at(items, i);
    }
}

mindspore_list mindspore_known_ints(mindspore_op *op, int32_t index) {
    mindspore_list list = {.count = GE_UNKNOWN};
    ge_value *value = mindspore_raw(op, index);
    const ge_tensor *tensor = ge_value_is_constant(value) ? ge_value_tensor(value) : NULL;
    if (!tensor || (tensor->type != GE_INT32 && tensor->type != GE_INT64) ||
        ge_tensor_count(tensor) > MINDSPORE_MAX_INTS) {
        return list;
    }
    const void *data = ge_value_data(value);
    list.count = (int32_t)ge_tensor_count(tensor);
    for (int32_t i = 0; data && i < list.count; i++) {
        list.items[i] =
            tensor->type == GE_INT32 ? ((const int32_t *)data)[i] : ((const int64_t *)data)[i];
    }
    if (!data && list.count > 0) {
        ge_graph_fail(op->graph, GE_NO_MEMORY, "out of memory");
    }
    return list;
}

int64_t mindspore_known_int(mindspore_op *op, int32_t index, const char *what) {
    mindspore_list list = mindspore_known_ints(op, index);
    if (list.count != 1) {
        mindspore_note_missing(op, ge_graph_format(op->graph, "%s that is not constant", what));
    }
    return list.items[0];
}

mindspore_list mindspore_ints_attribute(mindspore_op *op, int field) {
    mindspore_list list = {0};
    append(op, &list, ge_flatbuffer_items(op->node->attributes, field, 8));
    return list;
}

mindspore_list mindspore_rows_attribute(mindspore_op *op, int field) {
    mindspore_list list = {0};
    ge_flatbuffer_table table = ge_flatbuffer_child(op->node->attributes, field);
    ge_flatbuffer_vector rows = ge_flatbuffer_items(table, 0, 4);
    for (int32_t i = 0; i < rows.count; i++) {
        append(op, &list, ge_flatbuffer_items(ge_flatbuffer_table_at(rows, i), 0, 8));
    }
    return list;
}

int64_t mindspore_count(mindspore_op *op, int field, const char *name) {
    int64_t count = mindspore_long(op, field, 0);
    if (count < 1 || count > 1 << 24) {
        mindspore_fail(op, ge_graph_format(op->graph, "its %s is absent or out of range", name));
        return 1;
    }
    return count;
}
