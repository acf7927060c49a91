/* Turns quantised convolutions and matrix products, in each of ONNX's forms, into cpu.IntegerConv
 * and cpu.IntegerMatMul. Their weights must be constants. */
#include "layout/layout.h"
#include "match.h"

#include <gengine/kit/window.h>
#include <math.h>

/* The packed input holds a window's padding and gaps, so larger ones go to the reference kernel. */
#define MAX_REACH 1024

typedef struct match {
    const ge_node *node; /* has the geometry */
    bool is_convolution, is_transposed;
    cpu_quantized x;
    ge_value *w, *w_scale, *w_zero, *bias;
    int64_t filters;
    double largest_sum; /* in size, without the bias */
} match;

static bool is_per_filter(const match *found, const ge_value *value, ge_type type) {
    const ge_tensor *tensor = ge_value_tensor(value);
    if (!ge_value_is_constant(value) || tensor->type != type) {
        return false;
    }
    int64_t count = ge_tensor_count(tensor);
    return count == 1 || (count == found->filters && tensor->shape[tensor->rank - 1] == count);
}

/* The element for a filter of a constant that is_per_filter, or 0 if memory ran out. */
static double number_of(const ge_value *value, int64_t filter) {
    const ge_tensor *tensor = ge_value_tensor(value);
    const void *data = ge_value_data(value);
    int64_t index = ge_tensor_count(tensor) > 1 ? filter : 0;
    if (!data) {
        return 0;
    }
    return tensor->type == GE_INT32 ? (double)((const int32_t *)data)[index]
                                    : (double)((const float *)data)[index];
}

static bool has_modest_window(const match *found) {
    const ge_tensor *x = ge_value_tensor(found->x.bytes), *w = ge_value_tensor(found->w);
    ge_window window;
    bool modest = (w->rank == 3 || w->rank == 4) && x->rank == w->rank &&
                  !ge_window_read(&window, found->node, w->rank - 2, NULL, w->shape + 2);
    for (int32_t axis = 0; modest && axis < window.rank; axis++) {
        modest = ge_window_extent(&window, axis) + window.stride[axis] + window.before[axis] +
                     window.after[axis] <=
                 MAX_REACH + window.kernel[axis];
    }
    return modest;
}

static bool check_weights(match *found) {
    const ge_tensor *w = ge_value_tensor(found->w);
    int64_t count = ge_tensor_count(w);
    if (!ge_value_is_constant(found->w) || !cpu_is_byte(w->type) || count < 1 ||
        count > INT32_MAX || !(found->is_convolution ? has_modest_window(found) : w->rank == 2)) {
        return false;
    }
    found->filters = w->shape[!found->is_convolution && !found->is_transposed];
    int64_t depth = count / found->filters;
    found->largest_sum = (double)depth * UINT8_MAX * UINT8_MAX;
    return (!found->w_zero || is_per_filter(found, found->w_zero, w->type)) &&
           (!found->w_scale || is_per_filter(found, found->w_scale, GE_FLOAT32));
}

/* The constants that requantise sums to bytes. Either all are there, or none. */
enum { BIAS, SCALES, SHIFTS, CONSTANTS };

static ge_value *emit_conv(ge_graph *graph, const match *found,
                           ge_value *const requantization[CONSTANTS], cpu_byte_format format) {
    ge_value *inputs[] = {found->x.bytes,        found->x.zero_point,  found->w,
                          found->w_zero,         requantization[BIAS], requantization[SCALES],
                          requantization[SHIFTS]};
    ge_attribute y = cpu_format_attribute("y", format);
    if (!found->is_convolution) {
        return ge_emit(graph, "cpu.IntegerMatMul", inputs, GE_COUNT_OF(inputs),
                       GE_ATTRIBUTES(y, GE_INT("transB", found->is_transposed)));
    }
    int32_t rank = ge_value_tensor(found->w)->rank;
    inputs[0] = cpu_to_channels_last(graph, inputs[0], rank);
    return ge_emit_with(graph, "cpu.IntegerConv", found->node, inputs, GE_COUNT_OF(inputs), &y, 1);
}

static void replace_result(ge_graph *graph, const match *found, const ge_value *old_result,
                           ge_value *result) {
    if (found->is_convolution) {
        result = cpu_to_channels_first(graph, result, ge_value_tensor(found->w)->rank);
    }
    ge_graph_replace(graph, old_result, result);
}

static float sum_scale(const match *found, int64_t filter) {
    return found->x.scale * (float)number_of(found->w_scale, filter);
}

/* A bias is an int32 constant in units of the sums, a float constant, or a dequantised int32. */
static bool check_bias(const match *found) {
    const ge_node *dequantize = ge_produced_by(found->bias, "DequantizeLinear");
    const ge_value *zero = ge_node_input(dequantize, 2);
    if (!dequantize) {
        return !found->bias || is_per_filter(found, found->bias, GE_INT32) ||
               is_per_filter(found, found->bias, GE_FLOAT32);
    }
    return is_per_filter(found, ge_node_input(dequantize, 0), GE_INT32) &&
           is_per_filter(found, ge_node_input(dequantize, 1), GE_FLOAT32) &&
           (!zero || is_per_filter(found, zero, GE_INT32)) &&
           !ge_node_int(dequantize, "block_size");
}

static double real_bias(const match *found, int64_t filter) {
    const ge_node *dequantize = ge_produced_by(found->bias, "DequantizeLinear");
    if (dequantize) {
        const ge_value *zero = ge_node_input(dequantize, 2);
        double whole =
            number_of(ge_node_input(dequantize, 0), filter) - (zero ? number_of(zero, filter) : 0);
        return whole * number_of(ge_node_input(dequantize, 1), filter);
    }
    double bias = found->bias ? number_of(found->bias, filter) : 0;
    bool is_real = found->bias && ge_value_tensor(found->bias)->type == GE_FLOAT32;
    return is_real ? bias : bias * sum_scale(found, filter);
}

/* A bias is added to the exact int32 sum if it is an integer multiple of the sum's scale, and fits.
 * Otherwise, as for a filter whose weights are nearly zero, it is added after the scaling. */
static ge_status emit_quantized(ge_graph *graph, const match *found, const cpu_quantized *y) {
    ge_tensor tensors[CONSTANTS];
    ge_value *requantization[CONSTANTS];
    for (int i = 0; i < CONSTANTS; i++) {
        tensors[i] = (ge_tensor){
            .type = i == BIAS ? GE_INT32 : GE_FLOAT32, .rank = 1, .shape = {found->filters}};
        requantization[i] = ge_graph_new_constant(graph, NULL, &tensors[i]);
        GE_TRY(requantization[i] ? GE_OK : GE_NO_MEMORY);
    }
    for (int64_t filter = 0; filter < found->filters; filter++) {
        float scale = sum_scale(found, filter) / y->scale;
        double bias = real_bias(found, filter), units = bias / sum_scale(found, filter);
        bool joins = fabs(units - rint(units)) <= 0x1p-20 * fabs(units) &&
                     fabs(units) + found->largest_sum < INT32_MAX;
        if (found->largest_sum > INT32_MAX ||
            !(found->largest_sum * fabsf(scale) + fabs(bias / y->scale) < INT32_MAX / 2.0)) {
            return GE_OK; /* the kernels could not round such results */
        }
        ((int32_t *)tensors[BIAS].data)[filter] = joins ? (int32_t)rint(units) : 0;
        ((float *)tensors[SCALES].data)[filter] = scale;
        ((float *)tensors[SHIFTS].data)[filter] = joins ? 0 : (float)(bias / y->scale);
    }
    replace_result(graph, found, y->bytes, emit_conv(graph, found, requantization, y->format));
    return GE_OK;
}

/* ---- Float ops between DequantizeLinear and QuantizeLinear ---- */

static bool match_dequantized_op(const ge_node *node, match *found) {
    const ge_node *weights = ge_produced_by(ge_node_input(node, 1), "DequantizeLinear");
    *found = (match){.node = node,
                     .is_convolution = ge_node_is(node, "Conv"),
                     .is_transposed = ge_node_int(node, "transB"),
                     .w = ge_node_input(weights, 0),
                     .w_scale = ge_node_input(weights, 1),
                     .w_zero = ge_node_input(weights, 2),
                     .bias = ge_node_input(node, 2)};
    if (!weights ||
        !(found->is_convolution || cpu_is_plain_gemm(node) || ge_node_is(node, "MatMul")) ||
        !cpu_match_dequantized(ge_node_input(node, 0), &found->x) || !check_weights(found)) {
        return false;
    }
    int64_t axis = ge_node_int(weights, "axis");
    axis += axis < 0 ? ge_value_tensor(found->w)->rank : 0;
    return ge_tensor_count(ge_value_tensor(found->w_scale)) == 1 ||
           (axis == (!found->is_convolution && !found->is_transposed) &&
            !ge_node_int(weights, "block_size"));
}

/* A MatMul has its bias in an Add. */
static bool match_with_add(const ge_node *add, match *found) {
    for (int32_t side = 0; ge_node_is(add, "Add") && side < 2; side++) {
        const ge_node *node = ge_fusable_producer(ge_node_input(add, side), NULL);
        if (ge_node_is(node, "MatMul") && match_dequantized_op(node, found)) {
            found->bias = ge_node_input(add, !side);
            return ge_value_tensor(found->bias)->rank <= 1;
        }
    }
    return false;
}

ge_status cpu_fuse_qdq_conv(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_quantized y;
    match found;
    const ge_node *op = cpu_match_result(node, &y);
    bool matches =
        (match_with_add(op, &found) || match_dequantized_op(op, &found)) && check_bias(&found);
    return matches ? emit_quantized(graph, &found, &y) : GE_OK;
}

/* A result that stays float is the sums, scaled. */
ge_status cpu_fuse_dq_conv(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    match found;
    if (!match_dequantized_op(node, &found) || found.largest_sum > INT32_MAX) {
        return GE_OK;
    }
    ge_tensor scales = {.type = GE_FLOAT32, .rank = 1, .shape = {found.filters}};
    ge_value *scales_value = ge_graph_new_constant(graph, NULL, &scales);
    for (int64_t filter = 0; scales_value && filter < found.filters; filter++) {
        ((float *)scales.data)[filter] = sum_scale(&found, filter);
    }
    ge_value *y = emit_conv(graph, &found, (ge_value *[CONSTANTS]){0}, found.x.format);
    y = ge_emit_cast(graph, y, GE_FLOAT32);
    y = GE_EMIT(graph, "Mul", y, scales_value);
    y = found.bias ? GE_EMIT(graph, "Add", y, found.bias) : y;
    replace_result(graph, &found, ge_node_output(node, 0), y);
    return GE_OK;
}

/* ---- Ops that take bytes themselves ---- */

ge_status cpu_lower_qlinear_conv(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_quantized y;
    match found = {.node = node,
                   .is_convolution = ge_node_is(node, "QLinearConv"),
                   .w = ge_node_input(node, 3),
                   .w_scale = ge_node_input(node, 4),
                   .w_zero = ge_node_input(node, 5),
                   .bias = ge_node_input(node, 8)};
    bool matches = cpu_read_quantized(ge_node_input(node, 0), ge_node_input(node, 1),
                                      ge_node_input(node, 2), &found.x) &&
                   cpu_read_quantized(ge_node_output(node, 0), ge_node_input(node, 6),
                                      ge_node_input(node, 7), &y) &&
                   check_weights(&found) && check_bias(&found);
    return matches ? emit_quantized(graph, &found, &y) : GE_OK;
}

/* A range is the same in any layout. So the floats are transposed in place of the bytes, and that
 * cancels the Transpose after the layer before. */
static bool quantize_channels_last(ge_graph *graph, const match *found) {
    const ge_node *old = ge_produced_by(found->x.bytes, "DynamicQuantizeLinear");
    if (!found->is_convolution || !old) {
        return false;
    }
    int32_t rank = cpu_rank(found->w);
    ge_value *x = cpu_to_channels_last(graph, ge_node_input(old, 0), rank);
    const ge_node *moved = ge_emit_like(graph, old, GE_INPUTS(x));
    ge_graph_replace(graph, found->x.bytes,
                     cpu_to_channels_first(graph, ge_node_output(moved, 0), rank));
    ge_graph_replace(graph, ge_node_output(old, 1), ge_node_output(moved, 1));
    ge_graph_replace(graph, ge_node_output(old, 2), ge_node_output(moved, 2));
    return true;
}

/* The input's zero point may change from run to run, as after DynamicQuantizeLinear. */
ge_status cpu_lower_conv_integer(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *zero = ge_node_input(node, 2);
    match found = {.node = node,
                   .is_convolution = ge_node_is(node, "ConvInteger"),
                   .x = {.bytes = ge_node_input(node, 0), .zero_point = zero},
                   .w = ge_node_input(node, 1),
                   .w_zero = ge_node_input(node, 3)};
    if ((!zero || ge_tensor_count(ge_value_tensor(zero)) == 1) && check_weights(&found) &&
        !quantize_channels_last(graph, &found)) {
        replace_result(graph, &found, ge_node_output(node, 0),
                       emit_conv(graph, &found, (ge_value *[CONSTANTS]){0}, found.x.format));
    }
    return GE_OK;
}
