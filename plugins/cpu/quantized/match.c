/* Matches QuantizeLinear and DequantizeLinear nodes of 8 bits and one scale. */
#include "match.h"

#include <gengine/kit/quantize.h>

bool cpu_read_quantized(ge_value *bytes, const ge_value *scale, ge_value *zero_point,
                        cpu_quantized *found) {
    ge_quantization stated;
    if (!ge_read_quantization(bytes, scale, zero_point, 0, &stated) || stated.count != 1) {
        return false;
    }
    *found = (cpu_quantized){bytes, zero_point, *stated.scales,
                             cpu_format_of(stated.type, stated.zero_points)};
    return cpu_is_byte(stated.type);
}

bool cpu_match_dequantized(const ge_value *value, cpu_quantized *found) {
    const ge_node *node = ge_produced_by(value, "DequantizeLinear");
    return node && ge_value_tensor(value)->type == GE_FLOAT32 &&
           cpu_read_quantized(ge_node_input(node, 0), ge_node_input(node, 1),
                              ge_node_input(node, 2), found);
}

bool cpu_match_quantize(const ge_node *node, cpu_quantized *found) {
    return ge_value_tensor(ge_node_input(node, 0))->type == GE_FLOAT32 &&
           cpu_read_quantized(ge_node_output(node, 0), ge_node_input(node, 1),
                              ge_node_input(node, 2), found);
}

static uint8_t quantize_bound(const cpu_quantized *result, float bound) {
    float level = rintf(bound / result->scale) + (float)result->format.zero;
    return (uint8_t)fminf(fmaxf(level, result->format.low), result->format.high);
}

static bool narrow_format(const ge_node *node, cpu_quantized *result) {
    float bounds[] = {ge_node_is(node, "Relu") ? 0 : -INFINITY, INFINITY};
    if (!ge_node_is(node, "Relu") && !ge_node_is(node, "Clip")) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        const ge_value *bound = ge_node_input(node, i + 1);
        if (bound && (!cpu_match_scalar(bound, GE_MAX_RANK, &bounds[i]) || isnan(bounds[i]))) {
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
    const ge_node *node = ge_fusable_producer(ge_node_input(quantize, 0), NULL);
    while (narrow_format(node, found)) {
        node = ge_fusable_producer(ge_node_input(node, 0), NULL);
    }
    return node;
}
