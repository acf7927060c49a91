/* Recognises the quantised values of a graph. */
#ifndef CPU_INTEGER_MATCH_H
#define CPU_INTEGER_MATCH_H

#include "integer.h"

/* Real numbers as bytes, with one constant scale and zero point. */
typedef struct cpu_quantized {
    ge_value *bytes, *zero_point; /* the latter may be NULL */
    float scale;
    cpu_byte_format format;
} cpu_quantized;

bool cpu_is_among(const ge_node *node, const char *const *ops, size_t count);
/* False unless the value is a float32 constant of one element. */
bool cpu_read_single(const ge_value *value, float *number);
bool cpu_read_quantized(ge_value *bytes, const ge_value *scale, ge_value *zero_point,
                        cpu_quantized *found);
/* Whether a DequantizeLinear makes this float32 value. */
bool cpu_match_dequantized(const ge_value *value, cpu_quantized *found);
/* Whether the node quantises float32 values. `bytes` is its output. */
bool cpu_match_quantize(const ge_node *node, cpu_quantized *found);
/* The producer of a value with one reader, or NULL. */
const ge_node *cpu_private_producer(const ge_value *value);
/* The node whose result a QuantizeLinear alone reads, beyond any Relu and Clip. Those narrow the
 * format. NULL if there is none. */
const ge_node *cpu_match_result(const ge_node *quantize, cpu_quantized *found);

/* Adds an op that has the attributes of `model`, which may be NULL, and `more`. */
ge_value *cpu_emit_with(ge_graph *graph, const char *op, const ge_node *model,
                        ge_value *const *inputs, int32_t input_count, const ge_attribute *more,
                        int32_t more_count);

#endif
