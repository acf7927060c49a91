/* The steps and buffers that a region becomes for one set of shapes. A step is one dispatch.
 *
 * The device holds every element as a float, so an integer is exact up to GPU_INTEGER_LIMIT. The
 * first failure is remembered, and later calls then give results that are safe but meaningless. */
#ifndef GE_VULKAN_COMPILER_BUILDER_H
#define GE_VULKAN_COMPILER_BUILDER_H

#include "view.h"
#include "vulkan/runtime/runtime.h"
#include "vulkan/shaders/interface.h"

#define GPU_INTEGER_LIMIT ((1 << 24) - 1)
#define GPU_HALF_LIMIT 65504.0
/* The most turns of a loop in one invocation. Drivers reset a device that seems to hang, and
 * lavapipe silently ends a shader's loops after 65,535 turns in all. */
enum { GPU_LOOP_LIMIT = 16384 };

/* The constant operands of a DequantizeLinear, for data seen as [outer, length, inner]. */
typedef struct gpu_dequantization {
    const void *scales, *zero_points;
    ge_type scale_type;
    int64_t length, inner, block;
} gpu_dequantization;

/* Numbers that are known on the host. */
typedef struct gpu_source {
    const void *data;
    ge_type type;
    gpu_dequantization dequantization; /* applies to the data if it has scales */
    /* The value of the region that these are, if they are the same for all shapes; else NULL. */
    const ge_value *value;
} gpu_source;

struct gpu_buffer {
    gpu_buffer *next; /* the one that was made before */
    int32_t number;
    int64_t count;
    bool is_half;
    gpu_range range;   /* its space from the start, and the rest once memory is planned */
    gpu_source source; /* for a constant on the host, which no step reads */
    gpu_view packs;    /* for a constant on the device: the elements of such a one that it holds */
    int32_t reads, writes; /* by steps */
    int32_t first_step, last_step;
};

/* A buffer with an index map: the view's row-major index is the index of the step's work. */
typedef struct gpu_operand {
    gpu_view view;
    uint32_t access;
} gpu_operand;

typedef struct gpu_instruction {
    uint8_t opcode, registers[3];
} gpu_instruction;

typedef enum gpu_kernel {
    GPU_KERNEL_MAP,
    GPU_KERNEL_GATHER,
    GPU_KERNEL_WINDOW,
    GPU_KERNEL_REDUCE,
    GPU_KERNEL_MATMUL,
    GPU_KERNEL_COOPERATIVE
} gpu_kernel;

typedef struct gpu_step {
    struct gpu_step *next;
    gpu_kernel kernel;
    bool has_quads;   /* it finishes four results at a time, from a multiple of four */
    bool is_absorbed; /* into another step */
    gpu_operand operands[GPU_OPERANDS];
    int32_t operand_count;
    int32_t own_operands; /* those before the epilogue's, with the output */
    gpu_instruction instructions[GPU_INSTRUCTIONS];
    int32_t instruction_count, immediate_count;
    uint32_t constants[GPU_CONSTANT_COUNT];
} gpu_step;

typedef struct gpu_builder {
    const gpu_limits *limits;
    ge_error error;
    gpu_buffer *buffers; /* the latest */
    gpu_step *steps, *last_step;
    double flops;
    struct gpu_allocation *allocations;
    gpu_buffer spare_buffer; /* these stand in once memory has run out */
    gpu_step spare_step;
} gpu_builder;

/* -- builder.c -- */

GE_PRINTF(2, 3) void gpu_decline(gpu_builder *builder, const char *format, ...);
static inline void gpu_lack_memory(gpu_builder *builder) {
    gpu_decline(builder, "there is no memory to plan it");
}
/* Zeroed memory that lasts as long as the builder, or NULL. */
void *gpu_allocate(gpu_builder *builder, int64_t count, size_t item_size);
void gpu_builder_clear(gpu_builder *builder);

/* A new buffer, which `layout` must fill. */
gpu_view gpu_add_buffer(gpu_builder *builder, gpu_space space, gpu_view layout, bool is_half);
/* A tensor in the pool, with the shape of `like`. It is float16 if `may_be_half` and the user asked
 * for that. */
gpu_view gpu_add_tensor(gpu_builder *builder, gpu_view like, gpu_order order, bool may_be_half);
int64_t gpu_buffer_bytes(const gpu_buffer *buffer);

/* The step's work is the elements of `output`, in row-major order. */
gpu_step *gpu_add_step(gpu_builder *builder, gpu_kernel kernel, gpu_view output, bool has_quads);
/* Adds an input of the shader itself, and returns it. */
gpu_operand *gpu_add_input(gpu_builder *builder, gpu_step *step, gpu_view view, bool has_quads);
/* How a view that is coalesced can be read. */
uint32_t gpu_access_of(gpu_view view, bool has_quads);
/* The register of an immediate, or 0 if there is no room for it. */
uint8_t gpu_add_immediate(gpu_step *step, float number);
void gpu_set_workgroups(gpu_builder *builder, gpu_step *step, int64_t size, int64_t count);
/* The same for independent invocations. */
void gpu_set_invocations(gpu_builder *builder, gpu_step *step, int64_t count);
/* The largest power of two that the device allows as a workgroup's size, up to `most`. */
int64_t gpu_workgroup_size(const gpu_builder *builder, int64_t most);

/* A guess at how many workgroups run side by side at full speed. Vulkan does not tell. */
static inline int64_t gpu_count_cores(const gpu_limits *limits) {
    return limits->kind == GPU_DISCRETE ? 96 : limits->kind == GPU_INTEGRATED ? 12 : 4;
}

/* -- constant.c -- */

gpu_view gpu_add_constant(gpu_builder *builder, gpu_source source, gpu_view layout);
/* A constant of float32 with this row-major shape, for the caller to fill. `*data` may be NULL. */
gpu_view gpu_add_table(gpu_builder *builder, gpu_view layout, float **data);
gpu_view gpu_number(gpu_builder *builder, double number);
static inline bool gpu_is_constant(gpu_view view) {
    return view.buffer && view.buffer->source.data;
}
gpu_dequantization gpu_read_dequantization(const ge_node *node);
/* Declines a constant with an integer that a float would round. */
void gpu_check_exact(gpu_builder *builder, gpu_view constant);
/* An element of a constant, at an offset in its buffer. */
double gpu_load(const gpu_source *source, int64_t offset);
/* Whether no finite element of a constant is larger in magnitude. */
bool gpu_is_within(gpu_view constant, double limit);
/* A constant as the device holds it, which is dense in row-major order but for its broadcast axes.
 * Any other view stays as it is. */
gpu_view gpu_on_device(gpu_builder *builder, gpu_view view, bool may_be_half);

#endif
