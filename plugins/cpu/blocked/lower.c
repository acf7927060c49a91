/* Turns MatMulNBits, and products by dequantised constants, into cpu.BlockedMatMul. */
#include "blocked.h"
#include "quantized/quantized.h"

/* Fewer weights with one scale for each column are faster as floats, which stay in the cache. */
#define FEWEST_UNBLOCKED_WEIGHTS (64 << 10)

/* The operands and attributes that blocked.h describes. */
typedef struct match {
    ge_value *x, *w, *scales, *zeros, *bias;
    int64_t depth, columns, bits, block_size, column_stride, block_stride;
    bool is_packed, is_transposed, rounds;
} match;

static bool can_pack(const match *found) {
    return cpu_is_float(found->x) && ge_value_is_constant(found->w) &&
           ge_value_is_constant(found->scales) && cpu_is_float(found->scales) &&
           (!found->zeros || ge_value_is_constant(found->zeros)) && found->depth > 0 &&
           found->columns > 0 &&
           (found->block_size >= found->depth || found->block_size % CPU_SMALLEST_BLOCK == 0);
}

/* Zero points as floats, one for each scale. Those of MatMulNBits may be packed like its weights,
 * with each column's padded to whole bytes. */
static ge_value *emit_zeros(ge_graph *graph, const match *found) {
    if (!found->zeros || cpu_is_float(found->zeros)) {
        return found->zeros;
    }
    const bool is_signed = ge_type_is_signed(ge_value_tensor(found->zeros)->type);
    const int64_t count = ge_tensor_count(ge_value_tensor(found->scales));
    const int64_t run = found->is_packed ? found->column_stride : 1, bits = found->bits;
    const uint8_t *bytes = ge_value_data(found->zeros);
    ge_tensor floats = {.type = GE_FLOAT32, .rank = 1, .shape = {count}};
    ge_value *value = ge_graph_new_constant(graph, NULL, &floats);
    if (!bytes) {
        ge_graph_fail(graph, GE_NO_MEMORY, "out of memory");
    }
    for (int64_t i = 0; value && bytes && i < count; i++) {
        int64_t at = i / run * ge_round_up(run * bits, 8) + i % run * bits;
        int top = 1 << (bits - 1), field = bytes[at / 8] >> at % 8 & (2 * top - 1);
        ((float *)floats.data)[i] = (float)(is_signed ? (field ^ top) - top : field);
    }
    return value;
}

/* Whether the node gathers the very rows that are the product's columns. */
static bool is_tied_gather(const ge_node *node, const match *found) {
    const ge_tensor *table = ge_value_tensor(found->w);
    return ge_node_is(node, "com.microsoft.GatherBlockQuantized") && found->is_packed &&
           table->rank == 2 && table->shape[0] == found->columns &&
           found->depth % found->block_size == 0 && ge_node_input(node, 0) == found->w &&
           ge_node_input(node, 2) == found->scales && ge_node_input(node, 3) == found->zeros &&
           ge_node_int(node, "bits") == found->bits &&
           ge_node_int(node, "block_size") == found->block_size &&
           ge_node_int(node, "gather_axis") == 0 && ge_node_int(node, "quantize_axis") == 1;
}

static ge_status replace(ge_graph *graph, const ge_node *node, const match *found) {
    if (!can_pack(found)) {
        return GE_OK;
    }
    ge_value *zeros = emit_zeros(graph, found);
    ge_value *y = ge_emit(
        graph, "cpu.BlockedMatMul", GE_INPUTS(found->x, found->w, found->scales, zeros),
        GE_ATTRIBUTES(
            GE_INT("K", found->depth), GE_INT("N", found->columns), GE_INT("bits", found->bits),
            GE_INT("packed", found->is_packed), GE_INT("transposed", found->is_transposed),
            GE_INT("block_size", found->block_size), GE_INT("column_stride", found->column_stride),
            GE_INT("block_stride", found->block_stride), GE_INT("rounds", found->rounds)));
    for (int32_t i = 0; y && i < CPU_MAX_READERS; i++) {
        const ge_node *reader = ge_value_reader(found->w, i);
        if (is_tied_gather(reader, found)) {
            ge_graph_replace(
                graph, ge_node_output(reader, 0),
                ge_emit_with(graph, "cpu.BlockedGather", ge_value_producer(y),
                             GE_INPUTS(ge_node_input(reader, 1), found->w, found->scales, zeros),
                             GE_NO_ATTRIBUTES));
        }
    }
    ge_graph_replace(graph, ge_node_output(node, 0),
                     found->bias ? GE_EMIT(graph, "Add", y, found->bias) : y);
    return GE_OK;
}

static bool has_count(const ge_value *value, int64_t columns, int64_t each) {
    return !value ||
           ge_tensor_count(ge_value_tensor(value)) == ge_multiply_dimensions(columns, each);
}

/* MatMulNBits has not checked its operands yet if a rank is unknown. Its kernel reports a fault. */
static bool read_packing(match *found) {
    const int64_t bits = found->bits, size = found->block_size, columns = found->columns;
    if ((bits != 2 && bits != 4 && bits != 8) || size < 1 || size % CPU_SMALLEST_BLOCK ||
        found->depth < 1 || ge_max(found->depth, size) > INT32_MAX) {
        return false;
    }
    const int64_t blocks = found->column_stride = ge_ceil_div(found->depth, size);
    return has_count(found->w, columns, blocks * size * bits / 8) &&
           has_count(found->scales, columns, blocks) &&
           has_count(found->zeros, columns,
                     cpu_is_float(found->zeros) ? blocks : ge_ceil_div(blocks * bits, 8)) &&
           has_count(found->bias, columns, 1) && cpu_rank(found->bias) <= 1;
}

ge_status cpu_lower_matmul_nbits(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { GROUPS = 4, BIAS = 5, INT8_ACCURACY = 4 };
    match found = {.x = ge_node_input(node, 0),
                   .w = ge_node_input(node, 1),
                   .scales = ge_node_input(node, 2),
                   .zeros = ge_node_input(node, 3),
                   .bias = ge_node_input(node, BIAS),
                   .depth = ge_node_int(node, "K"),
                   .columns = ge_node_int(node, "N"),
                   .bits = ge_node_int(node, "bits"),
                   .block_size = ge_node_int(node, "block_size"),
                   .block_stride = 1,
                   .is_packed = true,
                   .is_transposed = true,
                   .rounds = ge_node_int(node, "accuracy_level") == INT8_ACCURACY};
    return !ge_node_input(node, GROUPS) && read_packing(&found) ? replace(graph, node, &found)
                                                                : GE_OK;
}

/* The input of a Transpose that swaps two axes, which toggles `*is_transposed`; else `value`. */
static ge_value *before_transpose(ge_value *value, bool *is_transposed) {
    const ge_node *transpose = ge_produced_by(value, "Transpose");
    int32_t count;
    const int64_t *order = ge_node_ints(transpose, "perm", &count);
    if (!transpose || (count > 0 && order[0] != 1)) {
        return value;
    }
    *is_transposed = !*is_transposed;
    return ge_node_input(transpose, 0);
}

/* Reads how the scales lie. Blocks must run along the depth, and other scales across it. */
static bool read_scales(const ge_node *dequantize, match *found) {
    const bool is_along_depth = (ge_node_int(dequantize, "axis") & 1) == found->is_transposed;
    const int64_t block_size = ge_node_int(dequantize, "block_size");
    const bool is_large = found->depth * found->columns >= FEWEST_UNBLOCKED_WEIGHTS;
    found->block_size = found->depth;
    if (ge_tensor_count(ge_value_tensor(found->scales)) == 1) {
        return is_large;
    }
    found->column_stride = 1;
    if (!block_size) {
        return is_large && !is_along_depth;
    }
    found->block_size = block_size;
    found->column_stride = found->is_transposed ? ge_ceil_div(found->depth, block_size) : 1;
    found->block_stride = found->is_transposed ? 1 : found->columns;
    return is_along_depth;
}

ge_status cpu_lower_dequantized_weights(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    match found = {.x = ge_node_input(node, 0),
                   .bias = ge_node_input(node, 2),
                   .is_transposed = ge_node_int(node, "transB")};
    const ge_node *dequantize = ge_produced_by(
        before_transpose(ge_node_input(node, 1), &found.is_transposed), "DequantizeLinear");
    found.w = ge_node_input(dequantize, 0);
    found.scales = ge_node_input(dequantize, 1);
    found.zeros = ge_node_input(dequantize, 2);
    if (cpu_rank(found.w) != 2 || !(ge_node_is(node, "MatMul") || cpu_is_plain_gemm(node))) {
        return GE_OK;
    }
    if (ge_tensor_count(ge_value_tensor(found.scales)) == 1) {
        found.w = before_transpose(found.w, &found.is_transposed);
    }
    const ge_tensor *w = ge_value_tensor(found.w);
    found.bits = cpu_is_byte(w->type) ? 8 : w->type == GE_INT4 || w->type == GE_UINT4 ? 4 : 0;
    found.depth = w->shape[found.is_transposed];
    found.columns = w->shape[!found.is_transposed];
    bool matches = found.bits && ge_value_is_constant(found.w) && read_scales(dequantize, &found);
    return matches ? replace(graph, node, &found) : GE_OK;
}

ge_status cpu_fuse_blocked_epilogue(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_absorb_epilogue(graph, node, BLOCKED_BIAS);
    return GE_OK;
}
