/* The path for int8 and uint8 models.
 *
 * Rewrites find the quantised ops of a graph, and turn them into private ops on bytes:
 *
 *   cpu.IntegerConv, cpu.IntegerMatMul                  conv.c, made by fuse_conv.c
 *   cpu.IntegerAdd, cpu.IntegerMul, cpu.IntegerLookup   elementwise.c, made by fuse_elementwise.c
 *   cpu.IntegerMaxPool, cpu.IntegerAveragePool          pool.c, made by fuse_elementwise.c
 *
 * propagate.c first takes the ops that only move elements out of the way. */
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

/* Runs `task` on ranges of the output's elements, which end at whole cache lines, on as many
 * threads as pay. A range is short enough for a run to be cancelled promptly. */
static inline void cpu_parallel_elements(const ge_call *call, double element_ns, ge_range_task task,
                                         const void *context) {
    int64_t count = ge_tensor_count(call->out[0]);
    int64_t tasks = ge_max(cpu_task_count(call->threads, element_ns * (double)count), count >> 20);
    cpu_parallel_ranges(call, count, 64, tasks, task, context);
}

static inline void cpu_set_element_cost(const ge_call *call, ge_setup *setup, double element_ns) {
    setup->cost_ns = 20 + element_ns * (double)ge_tensor_count(call->out[0]);
}

extern const ge_op cpu_qmatmul_op, cpu_qconv_op, cpu_qbinary_op, cpu_qlookup_op, cpu_qpool_op;
extern const ge_phases cpu_convert_kernel, cpu_dynamic_quantize_kernel;
cpu_rewriter cpu_cancel_dq_q, cpu_hoist_quantize, cpu_sink_dequantize, cpu_fuse_qdq_conv,
    cpu_lower_qlinear_conv, cpu_lower_conv_integer, cpu_fuse_qdq_max_pool, cpu_fuse_qdq_average,
    cpu_fuse_qdq_binary, cpu_fuse_qdq_lookup, cpu_join_lookups, cpu_fuse_dq_conv;

#endif
