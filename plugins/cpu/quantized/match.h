/* Recognises the quantised values of a graph. */
#ifndef CPU_QUANTIZED_MATCH_H
#define CPU_QUANTIZED_MATCH_H

#include "quantized.h"

/* Real numbers as bytes, with one constant scale and zero point. */
typedef struct cpu_quantized {
    ge_value *bytes, *zero_point; /* the latter may be NULL */
    float scale;
    cpu_byte_format format;
} cpu_quantized;

/* From the operands of a QLinear op. `zero_point` may be NULL. */
bool cpu_read_quantized(ge_value *bytes, const ge_value *scale, ge_value *zero_point,
                        cpu_quantized *found);
/* Whether a DequantizeLinear makes this float32 value. */
bool cpu_match_dequantized(const ge_value *value, cpu_quantized *found);
/* Whether the node quantises float32 values. `bytes` is its output. */
bool cpu_match_quantize(const ge_node *node, cpu_quantized *found);
/* Reads a QuantizeLinear into `found`, and returns the node whose result only it reads, or NULL. It
 * looks through any Relu and Clip, which become the bounds of the format. */
const ge_node *cpu_match_result(const ge_node *quantize, cpu_quantized *found);

#endif
