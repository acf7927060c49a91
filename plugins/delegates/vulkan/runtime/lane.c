/* Allocates the memory of one run, and records its commands. */
#include "device.h"

#include <stdlib.h>

static const gpu_memory *shader_side(const gpu_staged *buffers) {
    return buffers->device.handle ? &buffers->device : &buffers->host;
}

static VkDescriptorBufferInfo locate(const gpu_device *device, const gpu_lane *lane,
                                     gpu_range range) {
    if (range.space == GPU_POOL) {
        int64_t block = device->adapter.limits.allocation_bytes;
        return (VkDescriptorBufferInfo){lane->pool[range.offset / block].handle,
                                        range.offset % block, range.bytes};
    }
    const gpu_staged *buffers = range.space == GPU_INPUTS    ? &lane->inputs
                                : range.space == GPU_OUTPUTS ? &lane->outputs
                                                             : &range.constants->buffers;
    return (VkDescriptorBufferInfo){shader_side(buffers)->handle, range.offset, range.bytes};
}

static VkResult record_launch(const gpu_device *device, const gpu_lane *lane,
                              const gpu_launch *launch) {
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = lane->descriptors,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &device->set_layout};
    VkDescriptorSet set;
    GPU_TRY(gpu_vk.AllocateDescriptorSets(device->handle, &info, &set));
    VkDescriptorBufferInfo buffers[GPU_BINDINGS];
    VkWriteDescriptorSet writes[GPU_BINDINGS];
    for (uint32_t i = 0; i < GPU_BINDINGS; i++) {
        buffers[i] = locate(device, lane, launch->bindings[i]);
        writes[i] = (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = set,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           .pBufferInfo = &buffers[i]};
    }
    gpu_vk.UpdateDescriptorSets(device->handle, GPU_BINDINGS, writes, 0, NULL);
    VkCommandBuffer commands = lane->commands.buffer;
    gpu_vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, launch->pipeline);
    gpu_vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, device->pipeline_layout,
                                 0, 1, &set, 0, NULL);
    gpu_vk.CmdDispatch(commands, launch->workgroups[0], launch->workgroups[1], 1);
    return VK_SUCCESS;
}

/* A submission itself orders the commands after the host's writes, and after an earlier run whose
 * fence the host has seen. */
static VkResult record(gpu_device *device, const gpu_launches *launches, uint32_t queue,
                       gpu_lane *lane) {
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, launches->count * GPU_BINDINGS};
    VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = launches->count,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &size};
    GPU_TRY(GPU_CREATE(DescriptorPool, device, &info, &lane->descriptors));
    gpu_commands *commands = &lane->commands;
    GPU_TRY(gpu_commands_begin(device, queue, commands));
    bool is_staged = !device->adapter.is_unified;
    if (is_staged) {
        gpu_commands_copy(commands, &lane->inputs.host, &lane->inputs.device);
    }
    gpu_vk.CmdFillBuffer(commands->buffer, shader_side(&lane->outputs)->handle, 0, sizeof(uint32_t),
                         0);
    for (int32_t i = 0; i < launches->count; i++) {
        gpu_commands_barrier(commands, i == 0 ? GPU_STAGE_TRANSFER : GPU_STAGE_COMPUTE,
                             GPU_STAGE_COMPUTE);
        GPU_TRY(record_launch(device, lane, &launches->items[i]));
    }
    if (is_staged) {
        gpu_commands_barrier(commands, GPU_STAGE_COMPUTE | GPU_STAGE_TRANSFER, GPU_STAGE_TRANSFER);
        gpu_commands_copy(commands, &lane->outputs.device, &lane->outputs.host);
    }
    gpu_commands_barrier(commands, GPU_STAGE_COMPUTE | GPU_STAGE_TRANSFER, GPU_STAGE_HOST);
    return gpu_vk.EndCommandBuffer(commands->buffer);
}

ge_status gpu_lane_create(gpu_device *device, const gpu_launches *launches, uint32_t queue,
                          gpu_lane *lane, ge_error *error) {
    int64_t block = device->adapter.limits.allocation_bytes;
    lane->pool = calloc(launches->bytes[GPU_POOL] / block + 1, sizeof *lane->pool);
    if (!lane->pool) {
        return gpu_check(VK_ERROR_OUT_OF_HOST_MEMORY, "allocate a buffer", error);
    }
    for (int64_t left = launches->bytes[GPU_POOL]; left > 0; left -= block) {
        GE_TRY(gpu_memory_create(device, ge_min(left, block), GPU_DEVICE_ONLY,
                                 &lane->pool[lane->block_count++], error));
    }
    GE_TRY(gpu_staged_create(device, launches->bytes[GPU_INPUTS], GPU_HOST_WRITES, &lane->inputs,
                             error));
    GE_TRY(gpu_staged_create(device, launches->bytes[GPU_OUTPUTS], GPU_HOST_READS, &lane->outputs,
                             error));
    return gpu_check(record(device, launches, queue, lane), "record commands", error);
}

void gpu_lane_destroy(gpu_device *device, gpu_lane *lane) {
    gpu_commands_destroy(device, &lane->commands);
    gpu_vk.DestroyDescriptorPool(device->handle, lane->descriptors, NULL);
    gpu_staged_destroy(device, &lane->outputs);
    gpu_staged_destroy(device, &lane->inputs);
    for (int64_t i = 0; i < lane->block_count; i++) {
        gpu_memory_destroy(device, &lane->pool[i]);
    }
    free(lane->pool);
    *lane = (gpu_lane){0};
}
