/* Adds buffers and steps, and holds them to the device's limits. */
#include "builder.h"

#include <stdlib.h>

typedef struct gpu_allocation {
    struct gpu_allocation *next;
    max_align_t data[];
} gpu_allocation;

void gpu_decline(gpu_builder *builder, const char *format, ...) {
    if (builder->error.status == GE_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(builder->error.message, sizeof builder->error.message, format, arguments);
        va_end(arguments);
        builder->error.status = GE_UNSUPPORTED;
    }
}

void *gpu_allocate(gpu_builder *builder, int64_t count, size_t item_size) {
    gpu_allocation *allocation = builder->error.status == GE_OK && count <= INT32_MAX
                                     ? calloc(1, sizeof *allocation + (size_t)count * item_size)
                                     : NULL;
    if (!allocation) {
        gpu_lack_memory(builder);
        return NULL;
    }
    allocation->next = builder->allocations;
    builder->allocations = allocation;
    return allocation->data;
}

void gpu_builder_clear(gpu_builder *builder) {
    while (builder->allocations) {
        gpu_allocation *next = builder->allocations->next;
        free(builder->allocations);
        builder->allocations = next;
    }
}

/* Shaders see a buffer as whole vectors. */
int64_t gpu_buffer_bytes(const gpu_buffer *buffer) {
    return ge_round_up(ge_clamp(buffer->count, 1, INT64_MAX / 8), 4) * (buffer->is_half ? 2 : 4);
}

gpu_view gpu_add_buffer(gpu_builder *builder, gpu_space space, gpu_view layout, bool is_half) {
    gpu_buffer *buffer = gpu_allocate(builder, 1, sizeof *buffer);
    layout.buffer = buffer ? buffer : &builder->spare_buffer;
    if (buffer) {
        *buffer = (gpu_buffer){.next = builder->buffers,
                               .number = builder->buffers ? builder->buffers->number + 1 : 0,
                               .count = gpu_count(layout),
                               .is_half = is_half,
                               .range.space = space};
        builder->buffers = buffer;
    }
    return layout;
}

gpu_view gpu_add_tensor(gpu_builder *builder, gpu_view like, gpu_order order, bool may_be_half) {
    return gpu_add_buffer(builder, GPU_POOL, gpu_dense(like, order),
                          may_be_half && builder->limits->float16);
}

uint32_t gpu_access_of(gpu_view view, bool has_quads) {
    int32_t last = view.rank - 1;
    if (last < 0 || (last == 0 && view.strides[0] == 0)) {
        return GPU_ACCESS_SAME;
    }
    if (!has_quads || view.shape[last] % 4 != 0) {
        return GPU_ACCESS_SCATTERED;
    }
    bool is_aligned = view.strides[last] == 1 && view.offset % 4 == 0;
    for (int32_t axis = 0; axis < last; axis++) {
        is_aligned = is_aligned && view.strides[axis] % 4 == 0;
    }
    return view.strides[last] == 0 ? GPU_ACCESS_SAME
           : is_aligned            ? GPU_ACCESS_QUAD
                                   : GPU_ACCESS_SCATTERED;
}

static gpu_operand make_operand(gpu_builder *builder, gpu_view view, bool has_quads) {
    const gpu_limits *limits = builder->limits;
    int64_t bytes = gpu_buffer_bytes(view.buffer);
    int64_t most = ge_min(limits->buffer_range, limits->allocation_bytes);
    if (bytes > most) {
        gpu_decline(builder,
                    "a tensor takes %" PRId64 " bytes, and the device's buffer range is %" PRId64,
                    bytes, most);
    } else if (gpu_count(view) > INT32_MAX || view.buffer->count > INT32_MAX) {
        gpu_decline(builder, "a shader would go through more than 2^31 - 1 elements");
    } else if (gpu_count(view) == 0 || view.buffer->count == 0) {
        gpu_decline(builder, "an operand is empty");
    }
    view = builder->error.status == GE_OK ? gpu_coalesce(view) : (gpu_view){.buffer = view.buffer};
    if (view.rank > GPU_MAP_RANK) {
        gpu_decline(builder, "a tensor has more than %d axes that cannot be merged", GPU_MAP_RANK);
    }
    return (gpu_operand){view, gpu_access_of(view, has_quads)};
}

gpu_step *gpu_add_step(gpu_builder *builder, gpu_kernel kernel, gpu_view output, bool has_quads) {
    gpu_step *step = gpu_allocate(builder, 1, sizeof *step);
    if (step) {
        *(builder->last_step ? &builder->last_step->next : &builder->steps) = step;
        builder->last_step = step;
    }
    step = step ? step : &builder->spare_step;
    *step = (gpu_step){.kernel = kernel,
                       .has_quads = has_quads,
                       .operands = {make_operand(builder, output, has_quads)},
                       .operand_count = 1,
                       .own_operands = 1,
                       .constants[GPU_ID_COUNT] = (uint32_t)gpu_count(output)};
    output.buffer->writes++;
    return step;
}

gpu_operand *gpu_add_input(gpu_builder *builder, gpu_step *step, gpu_view view, bool has_quads) {
    gpu_operand *operand = &step->operands[step->operand_count++];
    *operand = make_operand(builder, gpu_on_device(builder, view, false), has_quads);
    operand->view.buffer->reads++;
    step->own_operands += step->kernel != GPU_KERNEL_MAP;
    return operand;
}

uint8_t gpu_add_immediate(gpu_step *step, float number) {
    uint32_t *immediates = &step->constants[GPU_ID_IMMEDIATES], bits;
    memcpy(&bits, &number, sizeof bits);
    int32_t i = 0;
    while (i < step->immediate_count && immediates[i] != bits) {
        i++;
    }
    if (i == GPU_IMMEDIATES) {
        return 0;
    }
    immediates[i] = bits;
    step->immediate_count += i == step->immediate_count;
    return (uint8_t)(GPU_REGISTER_IMMEDIATES + i);
}

void gpu_set_workgroups(gpu_builder *builder, gpu_step *step, int64_t size, int64_t count) {
    const int64_t *most = builder->limits->workgroup_count;
    /* Half of the range of an index is left for the workgroups that round a dispatch up. */
    if (ge_ceil_div(count, most[0]) > most[1] || count > INT32_MAX / size) {
        gpu_decline(builder, "a dispatch needs %" PRId64 " workgroups, which is too many", count);
    }
    step->constants[GPU_ID_WORKGROUP_SIZE] = (uint32_t)size;
    step->constants[GPU_ID_WORKGROUPS] = (uint32_t)count;
}

void gpu_set_invocations(gpu_builder *builder, gpu_step *step, int64_t count) {
    int64_t size = gpu_workgroup_size(builder, 128);
    gpu_set_workgroups(builder, step, size, ge_ceil_div(count, size));
}

int64_t gpu_workgroup_size(const gpu_builder *builder, int64_t most) {
    int64_t size = 1;
    while (2 * size <= ge_min(most, builder->limits->workgroup_size)) {
        size *= 2;
    }
    return size;
}
