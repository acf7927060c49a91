/* Reads the constant scales and zero points of QuantizeLinear and DequantizeLinear nodes. */
#ifndef GENGINE_KIT_QUANTIZE_H
#define GENGINE_KIT_QUANTIZE_H

#include "match.h"

#include <math.h>

/* real = scales[i] * (integer - zero point i). The host owns the arrays. */
typedef struct ge_quantization {
    ge_value *integers;
    ge_type type;            /* of the integers and the zero points */
    int64_t count;           /* of scales: 1, or one for each position along `axis` */
    int32_t axis;            /* -1 with one scale */
    const float *scales;     /* positive and normal */
    const void *zero_points; /* NULL if all are 0 */
} ge_quantization;

/* Reads them from operands, as the QLinear ops have them. `zero_point` may be NULL, and `axis` may
 * count from the end. False unless the scales are float32, and both operands are constant. */
static inline bool ge_read_quantization(ge_value *integers, const ge_value *scale,
                                        const ge_value *zero_point, int64_t axis,
                                        ge_quantization *found) {
    const ge_tensor *stored = ge_value_tensor(integers), *zeros = ge_value_tensor(zero_point);
    if (!stored || !ge_value_is_constant(scale) || ge_value_tensor(scale)->type != GE_FLOAT32) {
        return false;
    }
    int64_t count = ge_tensor_count(ge_value_tensor(scale));
    axis = count == 1 ? -1 : axis < 0 ? axis + stored->rank : axis;
    *found = (ge_quantization){integers,
                               stored->type,
                               count,
                               (int32_t)axis,
                               ge_value_data(scale),
                               ge_value_is_constant(zero_point) ? ge_value_data(zero_point) : NULL};
    bool is_valid = count > 0 && found->scales &&
                    (!zeros || (found->zero_points && zeros->type == stored->type &&
                                ge_tensor_count(zeros) == count));
    for (int64_t i = 0; is_valid && i < count; i++) {
        is_valid = isnormal(found->scales[i]) && found->scales[i] > 0;
    }
    return is_valid;
}

/* The same for a QuantizeLinear from float32 or a DequantizeLinear to it. False if blocked. */
static inline bool ge_match_quantization(const ge_node *node, ge_quantization *found) {
    bool quantizes = ge_node_is(node, "QuantizeLinear");
    ge_value *x = ge_node_input(node, 0), *y = ge_node_output(node, 0);
    return (quantizes || ge_node_is(node, "DequantizeLinear")) &&
           ge_value_tensor(quantizes ? x : y)->type == GE_FLOAT32 &&
           ge_read_quantization(quantizes ? y : x, ge_node_input(node, 1), ge_node_input(node, 2),
                                ge_node_int(node, "axis"), found) &&
           !ge_node_int(node, "block_size");
}

#endif
