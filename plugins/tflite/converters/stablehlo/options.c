/* Reads the options of StableHLO's operators: their lists, and the bodies of their reductions. */
#include "converters/subgraphs/state.h"
#include "stablehlo.h"

tflite_list tflite_list_option(tflite_op *op, int field) {
    ge_flatbuffer_vector stored = ge_flatbuffer_items(op->options, field, sizeof(int64_t));
    tflite_list list = {0};
    for (; list.count < stored.count; list.count++) {
        int64_t item = ge_flatbuffer_int_at(stored, list.count);
        if (list.count == TFLITE_MAX_INTS || item < INT32_MIN || item > INT32_MAX) {
            tflite_fail(op, "an option lists too many numbers, or too large a one");
            return (tflite_list){0};
        }
        list.items[list.count] = item;
    }
    return list;
}

tflite_function tflite_body_function(tflite_op *op, int field) {
    static const char names[][4] = {"", "Add", "Mul", "Min", "Max", "And", "Or"};
    const tflite_scope *body = tflite_callee(op, field);
    if (!body || body->in.count != 2 || body->out.count != 1 || body->op_count > 1) {
        return TFLITE_OTHER;
    }
    tflite_tensor *const *in = body->in.tensors;
    if (body->op_count == 0) {
        return body->out.tensors[0] == in[1] ? TFLITE_SECOND : TFLITE_OTHER;
    }
    const tflite_op *only = body->ops;
    if (only->in_count != 2 || only->out[0] != body->out.tensors[0] || !only->converter->onnx ||
        !((only->in[0] == in[0] && only->in[1] == in[1]) ||
          (only->in[0] == in[1] && only->in[1] == in[0])) ||
        (only->converter->flags & TFLITE_FUSED && tflite_byte_option(only, 0))) {
        return TFLITE_OTHER;
    }
    /* On integers the last two would work bit by bit. */
    int last = op->in[0]->known.type == GE_BOOL ? TFLITE_ANY : TFLITE_MAXIMUM;
    while (last > TFLITE_OTHER && strcmp(names[last], only->converter->onnx) != 0) {
        last--;
    }
    return (tflite_function)last;
}
