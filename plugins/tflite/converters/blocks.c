/* Dequantises tensors that have a scale, and perhaps a zero point, for each block of elements. */
#include "converters.h"

/* The size of a block along each axis. */
typedef struct block_shape {
    int32_t rank;
    int32_t axis; /* the last one along which a block has several elements, or else the last */
    int64_t sizes[GE_MAX_RANK];
} block_shape;

static bool read_shape(const tflite_tensor *tensor, block_shape *block) {
    const tflite_blocks *blocks = tensor->blocks;
    int32_t rank = blocks->shape.count ? blocks->shape.count : tensor->hint.rank;
    bool fits = rank > 0 && rank == tensor->hint.rank && blocks->scales;
    *block = (block_shape){.rank = rank, .axis = rank - 1};
    for (int32_t i = 0; fits && i < rank; i++) {
        block->sizes[i] = blocks->shape.count ? ge_flatbuffer_int_at(blocks->shape, i)
                          : i == rank - 1     ? blocks->size
                                              : 1;
        block->axis = block->sizes[i] > 1 ? i : block->axis;
        fits = block->sizes[i] > 0;
    }
    return fits;
}

/* Scales or zero points as DequantizeLinear takes them, in blocks along one axis only. */
static ge_value *arrange(ge_graph *graph, tflite_tensor *tensor, const block_shape *block,
                         tflite_tensor *parameter, ge_value *rows) {
    ge_value *shape = GE_EMIT(graph, "Shape", tflite_value(graph, tensor));
    ge_value *sizes = ge_emit_ints(graph, block->rank, block->sizes);
    ge_value *one = tflite_scalar(graph, GE_INT64, 1);
    ge_value *grid = GE_EMIT(
        graph, "Div", GE_EMIT(graph, "Add", shape, GE_EMIT(graph, "Sub", sizes, one)), sizes);
    ge_value *value = GE_EMIT(graph, tensor->blocks->shape.count ? "Expand" : "Reshape",
                              tflite_value(graph, parameter), grid);
    for (int32_t i = 0; i < block->rank; i++) {
        bool is_chosen = i == 0 && rows;
        if (is_chosen || (i != block->axis && block->sizes[i] > 1)) {
            ge_value *positions =
                is_chosen ? rows : tflite_count_to(graph, ge_emit_gather(graph, shape, i, 0));
            ge_value *indices =
                GE_EMIT(graph, "Div", positions, ge_emit_gather(graph, sizes, i, 0));
            value = ge_emit(graph, "Gather", GE_INPUTS(value, indices),
                            GE_ATTRIBUTES(GE_INT("axis", i)));
        }
    }
    return ge_emit_cast(graph, value, GE_FLOAT32);
}

ge_value *tflite_dequantize_blocks(tflite_op *op, int32_t index, ge_value *rows) {
    ge_graph *graph = op->graph;
    tflite_tensor *tensor = op->in[index];
    block_shape block;
    if (!read_shape(tensor, &block)) {
        tflite_fail_tensor(graph, tensor, "has blocks without scales, or of an impossible shape");
        return NULL;
    }
    ge_value *x = tflite_value(graph, tensor);
    x = rows ? GE_EMIT(graph, "Gather", x, rows) : x;
    const ge_attribute layout[] = {
        GE_INT("axis", block.axis),
        GE_INT("block_size", rows && block.axis == 0 ? 1 : block.sizes[block.axis])};
    ge_value *scales = arrange(graph, tensor, &block, tensor->blocks->scales, rows);
    if (!tensor->blocks->zero_points) {
        return ge_emit(graph, "DequantizeLinear", GE_INPUTS(x, scales), layout, 2);
    }
    /* A zero point may be a fraction. Dequantising ones spreads a parameter over its blocks. */
    ge_value *zeros = arrange(graph, tensor, &block, tensor->blocks->zero_points, rows);
    ge_value *ones = ge_emit_cast(graph, GE_EMIT(graph, "Equal", x, x), GE_INT8);
    zeros = ge_emit(graph, "DequantizeLinear", GE_INPUTS(ones, zeros), layout, 2);
    scales = ge_emit(graph, "DequantizeLinear", GE_INPUTS(ones, scales), layout, 2);
    return GE_EMIT(graph, "Mul", GE_EMIT(graph, "Sub", ge_emit_cast(graph, x, GE_FLOAT32), zeros),
                   scales);
}

bool tflite_widen_blocks(tflite_op *op, int32_t index) {
    const tflite_tensor *tensor = op->in[index];
    tflite_tensor *real = tensor->blocks ? ge_graph_allocate(op->graph, 1, sizeof *real) : NULL;
    if (real) {
        *real = (tflite_tensor){.name = tensor->name, .known = tensor->known, .hint = tensor->hint};
        real->value = tflite_dequantize_blocks(op, index, NULL);
        real->known.type = GE_FLOAT32;
        real->known.data = NULL;
        op->in[index] = real;
    }
    return real;
}
