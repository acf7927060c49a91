/* Recognises the quantised values of a graph. */
#include "match.h"

#include <math.h>

static const void *single_constant(const ge_value *value, ge_type type) {
    const ge_tensor *tensor = ge_value_tensor(value);
    bool fits = ge_value_is_constant(value) && tensor->type == type && ge_tensor_count(tensor) == 1;
    return fits ? ge_value_data(value) : NULL;
}

bool cpu_is_among(const ge_node *node, const char *const *ops, size_t count) {
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found = found || node_is(node, ops[i]);
    }
    return found;
}

bool cpu_read_single(const ge_value *value, float *number) {
    const float *data = single_constant(value, GE_FLOAT32);
    *number = data ? *data : 0;
    return data;
}

bool cpu_read_quantized(ge_value *bytes, const ge_value *scale, ge_value *zero_point,
                        cpu_quantized *found) {
    ge_type type = ge_value_tensor(bytes)->type;
    const void *zero = single_constant(zero_point, type);
    *found = (cpu_quantized){bytes, zero_point, 0, cpu_format_of(type, zero)};
    return cpu_is_byte(type) && (zero || !zero_point) && cpu_read_single(scale, &found->scale) &&
           isnormal(found->scale) && found->scale > 0;
}

bool cpu_match_dequantized(const ge_value *value, cpu_quantized *found) {
    const ge_node *node = produced_by(value, "DequantizeLinear");
    return node && ge_value_tensor(value)->type == GE_FLOAT32 &&
           cpu_read_quantized(ge_node_input(node, 0), ge_node_input(node, 1),
                              ge_node_input(node, 2), found);
}

bool cpu_match_quantize(const ge_node *node, cpu_quantized *found) {
    return ge_value_tensor(ge_node_input(node, 0))->type == GE_FLOAT32 &&
           cpu_read_quantized(ge_node_output(node, 0), ge_node_input(node, 1),
                              ge_node_input(node, 2), found);
}

const ge_node *cpu_private_producer(const ge_value *value) {
    return sole_reader(value) ? ge_value_producer(value) : NULL;
}

static uint8_t quantize_bound(const cpu_quantized *result, float bound) {
    float level = rintf(bound / result->scale) + (float)result->format.zero;
    return (uint8_t)fminf(fmaxf(level, result->format.low), result->format.high);
}

static bool narrow_format(const ge_node *node, cpu_quantized *result) {
    float bounds[] = {node_is(node, "Relu") ? 0 : -INFINITY, INFINITY};
    if (!node_is(node, "Relu") && !node_is(node, "Clip")) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        const ge_value *bound = ge_node_input(node, i + 1);
        if (bound && (!cpu_read_single(bound, &bounds[i]) || isnan(bounds[i]))) {
            return false;
        }
    }
    uint8_t low = quantize_bound(result, bounds[0]), high = quantize_bound(result, bounds[1]);
    result->format.low = low < high ? low : high;
    result->format.high = high;
    return true;
}

const ge_node *cpu_match_result(const ge_node *quantize, cpu_quantized *found) {
    if (!cpu_match_quantize(quantize, found)) {
        return NULL;
    }
    const ge_node *node = cpu_private_producer(ge_node_input(quantize, 0));
    while (narrow_format(node, found)) {
        node = cpu_private_producer(ge_node_input(node, 0));
    }
    return node;
}

ge_value *cpu_emit_with(ge_graph *graph, const char *op, const ge_node *model,
                        ge_value *const *inputs, int32_t input_count, const ge_attribute *more,
                        int32_t more_count) {
    int32_t count;
    const ge_attribute *stated = ge_node_attributes(model, &count);
    ge_attribute *all = ge_graph_allocate(graph, count + more_count, sizeof *all);
    for (int32_t i = 0; all && i < count + more_count; i++) {
        all[i] = i < count ? stated[i] : more[i - count];
    }
    return all ? emit(graph, op, inputs, input_count, all, count + more_count) : NULL;
}
