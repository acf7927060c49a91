/* Places the buffers of a run. Those in the pool share memory where their lifetimes do not meet. */
#include "passes.h"

#include <stdlib.h>

/* A buffer that no step uses keeps a last step of 0. */
static void find_lifetimes(const gpu_builder *builder) {
    int32_t number = 0;
    for (const gpu_step *step = builder->steps; step; step = step->next) {
        number++;
        for (int32_t i = 0; i < step->operand_count; i++) {
            gpu_buffer *buffer = step->operands[i].view.buffer;
            buffer->first_step = buffer->last_step ? buffer->first_step : number;
            buffer->last_step = number;
            buffer->range.bytes = gpu_buffer_bytes(buffer);
        }
    }
}

static int largest_first(const void *a, const void *b) {
    const gpu_buffer *one = *(gpu_buffer *const *)a, *other = *(gpu_buffer *const *)b;
    int64_t difference = other->range.bytes - one->range.bytes;
    return difference ? (difference > 0 ? 1 : -1) : one->number - other->number;
}

/* The first offset from `offset` on at which these bytes lie within one allocation. */
static int64_t next_place(const gpu_limits *limits, int64_t offset, int64_t bytes) {
    offset = ge_round_up(offset, limits->alignment);
    int64_t end = ge_round_up(offset + 1, limits->allocation_bytes);
    return offset + bytes <= end ? offset : end;
}

/* Takes the lowest gap. `placed` is in the order of offsets, and has room for the buffer. */
static void place(const gpu_limits *limits, gpu_buffer *buffer, gpu_buffer **placed,
                  int32_t count) {
    gpu_range *range = &buffer->range;
    for (int32_t i = 0; i < count && placed[i]->range.offset < range->offset + range->bytes; i++) {
        const gpu_buffer *other = placed[i];
        int64_t end = other->range.offset + other->range.bytes;
        if (other->first_step <= buffer->last_step && buffer->first_step <= other->last_step &&
            end > range->offset) {
            range->offset = next_place(limits, end, range->bytes);
        }
    }
    for (; count > 0 && placed[count - 1]->range.offset > range->offset; count--) {
        placed[count] = placed[count - 1];
    }
    placed[count] = buffer;
}

void gpu_plan_memory(gpu_builder *builder, gpu_program *program) {
    const gpu_limits *limits = builder->limits;
    gpu_buffer **pooled =
        gpu_allocate(builder, builder->buffers ? builder->buffers->number + 1 : 0, sizeof *pooled);
    if (!pooled) {
        return;
    }
    find_lifetimes(builder);
    int32_t count = 0;
    int64_t *bytes = program->bytes;
    bytes[GPU_OUTPUTS] = GPU_STATUS_BYTES;
    for (gpu_buffer *buffer = builder->buffers; buffer; buffer = buffer->next) {
        gpu_range *range = &buffer->range;
        if (buffer->last_step > 0 && range->space == GPU_POOL) {
            pooled[count++] = buffer;
        } else if (buffer->last_step > 0 && range->space != GPU_CONSTANTS) {
            range->offset = ge_round_up(bytes[range->space], limits->alignment);
            bytes[range->space] = range->offset + range->bytes;
        }
    }
    qsort(pooled, (size_t)count, sizeof *pooled, largest_first);
    for (int32_t i = 0; i < count; i++) {
        gpu_buffer *buffer = pooled[i];
        place(limits, buffer, pooled, i);
        bytes[GPU_POOL] = ge_max(bytes[GPU_POOL], buffer->range.offset + buffer->range.bytes);
    }
    if (ge_max(bytes[GPU_INPUTS], bytes[GPU_OUTPUTS]) > limits->allocation_bytes) {
        gpu_decline(builder,
                    "its inputs or outputs pass the device's largest allocation, of %" PRId64
                    " bytes",
                    limits->allocation_bytes);
    }
}
