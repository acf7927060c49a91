/* The path for int8 and uint8 models.
 *
 * Rewrites find the quantised ops of a graph, and turn them into private ops on bytes:
 *
 *   cpu.IntegerConv, cpu.IntegerMatMul                  conv.c, made by fuse_conv.c
 *   cpu.IntegerAdd, cpu.IntegerMul, cpu.IntegerLookup   elementwise.c, made by fuse_elementwise.c
 *   cpu.IntegerMaxPool, cpu.IntegerAveragePool          pool.c, made by fuse_elementwise.c
 *   cpu.IntegerLSTM                                     lstm.c
 *
 * propagate.c first takes the ops that only move elements out of the way. Where sums are cast to
 * floats, as in dynamic quantisation, fuse_floats.c fuses that and what follows. */
#ifndef CPU_QUANTIZED_QUANTIZED_H
#define CPU_QUANTIZED_QUANTIZED_H

#include "graph/patterns.h"
#include "loops/tasks.h"

#define CPU_INTEGER_WINDOW                                                                         \
    "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID=NOTSET dilations?:ints kernel_shape?:ints "       \
    "pads?:ints strides?:ints "

static inline bool cpu_is_byte(ge_type type) {
    return type == GE_INT8 || type == GE_UINT8;
}

static inline bool cpu_is_plain_gemm(const ge_node *node) {
    return ge_node_is(node, "Gemm") && !ge_node_int(node, "transA") &&
           ge_node_float(node, "alpha") == 1 && ge_node_float(node, "beta") == 1;
}

/* The whole range of an 8-bit type. `zero_point` is the address of one such element, or NULL. */
static inline cpu_byte_format cpu_format_of(ge_type type, const void *zero_point) {
    uint8_t flip = type == GE_INT8 ? 0x80 : 0;
    uint8_t zero = zero_point ? *(const uint8_t *)zero_point : 0;
    return (cpu_byte_format){.zero = zero ^ flip, .high = UINT8_MAX, .flip = flip};
}

static inline ge_type cpu_format_type(cpu_byte_format format) {
    return format.flip ? GE_INT8 : GE_UINT8;
}

/* A format travels as an int attribute, a byte for each field. */
static inline ge_attribute cpu_format_attribute(const char *name, cpu_byte_format format) {
    uint32_t packed;
    memcpy(&packed, &format, sizeof packed);
    return GE_INT(name, packed);
}

static inline cpu_byte_format cpu_node_format(const ge_node *node, const char *name) {
    uint32_t packed = (uint32_t)ge_node_int(node, name);
    cpu_byte_format format;
    memcpy(&format, &packed, sizeof format);
    return format;
}

/* The scale that DynamicQuantizeLinear gives to this range, and its zero point. */
static inline float cpu_dynamic_scale(const cpu_qelementwise_kernels *kernels, const float range[2],
                                      uint8_t *zero) {
    float scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / UINT8_MAX;
    kernels->quantize(&(float){-range[0]}, 1, scale, cpu_format_of(GE_UINT8, NULL), zero);
    return scale;
}

/* As many tasks as pay for the output's elements, each short enough to be cancelled promptly. */
static inline int64_t cpu_element_tasks(const ge_call *call, double element_ns) {
    int64_t count = ge_tensor_count(call->out[0]);
    return ge_max(cpu_task_count(call->threads, element_ns * (double)count), count >> 20);
}

/* Runs `task` on that many ranges of them, which end at whole cache lines. */
static inline void cpu_parallel_elements(const ge_call *call, double element_ns, ge_range_task task,
                                         const void *context) {
    cpu_parallel_ranges(call, ge_tensor_count(call->out[0]), 64,
                        cpu_element_tasks(call, element_ns), task, context);
}

static inline void cpu_set_element_cost(const ge_call *call, ge_setup *setup, double element_ns) {
    setup->cost_ns = 20 + element_ns * (double)ge_tensor_count(call->out[0]);
}

/* For a rewriter of a private op with an activation, whose last operands are `bias` and a residual:
 * absorbs the next of those three from what reads its result. */
void cpu_absorb_epilogue(ge_graph *graph, const ge_node *node, int32_t bias);

extern const ge_op cpu_qmatmul_op, cpu_qconv_op, cpu_qbinary_op, cpu_qlookup_op, cpu_qpool_op,
    cpu_qlstm_op;
extern const ge_phases cpu_convert_kernel, cpu_dynamic_quantize_kernel, cpu_integer_matmul_kernel;
cpu_rewriter cpu_cancel_dq_q, cpu_hoist_quantize, cpu_sink_dequantize, cpu_fuse_qdq_conv,
    cpu_lower_qlinear_conv, cpu_lower_conv_integer, cpu_fuse_qdq_max_pool, cpu_fuse_qdq_average,
    cpu_fuse_qdq_binary, cpu_fuse_qdq_lookup, cpu_join_lookups, cpu_fuse_dq_conv,
    cpu_fuse_integer_epilogue, cpu_lower_dynamic_lstm, cpu_expand_qlinear_matmul;

#endif
