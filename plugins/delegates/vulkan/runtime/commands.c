/* Records, submits and waits for a command buffer, and remembers when the device has failed. */
#include "device.h"

VkResult gpu_commands_begin(gpu_device *device, uint32_t queue, gpu_commands *commands) {
    commands->queue = &device->queues[queue % device->adapter.queue_count];
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    GPU_TRY(GPU_CREATE(Fence, device, &fence, &commands->fence));
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = device->adapter.queue_family};
    GPU_TRY(GPU_CREATE(CommandPool, device, &pool, &commands->pool));
    VkCommandBufferAllocateInfo buffer = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandPool = commands->pool,
                                          .commandBufferCount = 1};
    GPU_TRY(gpu_vk.AllocateCommandBuffers(device->handle, &buffer, &commands->buffer));
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    return gpu_vk.BeginCommandBuffer(commands->buffer, &begin);
}

void gpu_commands_copy(const gpu_commands *commands, const gpu_memory *from, const gpu_memory *to) {
    gpu_vk.CmdCopyBuffer(commands->buffer, from->handle, to->handle, 1,
                         &(VkBufferCopy){.size = to->bytes});
}

static VkAccessFlags writes(VkPipelineStageFlags stages) {
    return (stages & GPU_STAGE_COMPUTE ? VK_ACCESS_SHADER_WRITE_BIT : 0) |
           (stages & GPU_STAGE_TRANSFER ? VK_ACCESS_TRANSFER_WRITE_BIT : 0);
}

static VkAccessFlags reads(VkPipelineStageFlags stages) {
    return (stages & GPU_STAGE_COMPUTE ? VK_ACCESS_SHADER_READ_BIT : 0) |
           (stages & GPU_STAGE_TRANSFER ? VK_ACCESS_TRANSFER_READ_BIT : 0) |
           (stages & GPU_STAGE_HOST ? VK_ACCESS_HOST_READ_BIT : 0);
}

void gpu_commands_barrier(const gpu_commands *commands, VkPipelineStageFlags before,
                          VkPipelineStageFlags after) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes(before),
                               .dstAccessMask = reads(after) | writes(after)};
    gpu_vk.CmdPipelineBarrier(commands->buffer, before, after, 0, 1, &barrier, 0, NULL, 0, NULL);
}

static VkResult failure_of(gpu_device *device) {
    return (VkResult)atomic_load_explicit(&device->failure, memory_order_relaxed);
}

/* The fence can no longer tell when the commands' memory is free. Waiting for the queue can, and
 * it returns on a lost device too. */
static VkResult give_up(gpu_device *device, gpu_commands *commands, VkResult result) {
    atomic_store_explicit(&device->failure, result, memory_order_relaxed);
    pthread_mutex_lock(&commands->queue->mutex);
    gpu_vk.QueueWaitIdle(commands->queue->handle);
    pthread_mutex_unlock(&commands->queue->mutex);
    commands->is_pending = false;
    return result;
}

VkResult gpu_commands_submit(gpu_device *device, gpu_commands *commands) {
    GPU_TRY(failure_of(device));
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &commands->buffer};
    VkResult result = gpu_vk.ResetFences(device->handle, 1, &commands->fence);
    if (result == VK_SUCCESS) {
        pthread_mutex_lock(&commands->queue->mutex);
        result = gpu_vk.QueueSubmit(commands->queue->handle, 1, &info, commands->fence);
        pthread_mutex_unlock(&commands->queue->mutex);
    }
    commands->is_pending = true;
    return result == VK_SUCCESS ? result : give_up(device, commands, result);
}

VkResult gpu_commands_wait(gpu_device *device, gpu_commands *commands, const ge_call *call) {
    while (commands->is_pending) {
        VkResult result =
            gpu_vk.WaitForFences(device->handle, 1, &commands->fence, true, GPU_POLL_NANOSECONDS);
        if (result == VK_SUCCESS) {
            commands->is_pending = false;
        } else if (result != VK_TIMEOUT) {
            return give_up(device, commands, result);
        } else if (failure_of(device) != VK_SUCCESS) {
            return give_up(device, commands, failure_of(device));
        } else if (call && ge_call_cancelled(call)) {
            return VK_TIMEOUT;
        }
    }
    /* A lost device may signal the fence of work that it has not done. */
    return failure_of(device);
}

void gpu_commands_destroy(gpu_device *device, gpu_commands *commands) {
    gpu_commands_wait(device, commands, NULL);
    gpu_vk.DestroyCommandPool(device->handle, commands->pool, NULL);
    gpu_vk.DestroyFence(device->handle, commands->fence, NULL);
}
