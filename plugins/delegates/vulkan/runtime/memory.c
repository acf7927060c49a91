/* Allocates buffers in the memory that suits their use, within the device's limits. */
#include "device.h"

#include <stdio.h>

enum { BEST_SCORE = 4 };

/* From 1 to BEST_SCORE, or 0 if the type will not do. */
static int32_t score(const gpu_adapter *adapter, VkFlags flags, gpu_access access) {
    bool is_local = flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    bool is_visible = flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    bool is_cached = flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    /* Higher bits, such as for protected memory, need features that are not enabled. */
    if (flags >= VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT) {
        return 0;
    }
    if (access == GPU_DEVICE_ONLY) {
        /* An integrated GPU's own heap may be small, and the host's is about as fast. */
        return is_local ? 3 - is_visible : adapter->is_unified;
    }
    /* Staging buffers stay out of a discrete GPU's memory. */
    return is_visible
               ? 1 + (is_local == adapter->is_unified) + 2 * (access == GPU_HOST_READS && is_cached)
               : 0;
}

/* With the memory mutex held. A driver need not check these limits itself. */
static VkResult allocate_type(gpu_device *device, uint32_t index, VkDeviceSize bytes,
                              gpu_memory *buffer) {
    const gpu_adapter *adapter = &device->adapter;
    VkMemoryType type = adapter->memory.memoryTypes[index];
    VkDeviceSize *used = &device->heap_bytes[type.heapIndex];
    if (device->allocation_count >= adapter->properties.limits.maxMemoryAllocationCount) {
        return VK_ERROR_TOO_MANY_OBJECTS;
    }
    if (bytes > adapter->max_allocation ||
        bytes > adapter->memory.memoryHeaps[type.heapIndex].size - *used) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, bytes, index};
    VkDeviceMemory memory;
    GPU_TRY(gpu_vk.AllocateMemory(device->handle, &info, NULL, &memory));
    buffer->memory = memory;
    buffer->type = type;
    buffer->allocated_bytes = bytes;
    *used += bytes;
    device->allocation_count++;
    return VK_SUCCESS;
}

/* Tries each type that will do, the best first. */
static VkResult allocate(gpu_device *device, gpu_access access, gpu_memory *buffer) {
    VkMemoryRequirements needs;
    gpu_vk.GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
    const VkPhysicalDeviceMemoryProperties *memory = &device->adapter.memory;
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    pthread_mutex_lock(&device->memory_mutex);
    for (int32_t wanted = BEST_SCORE; wanted > 0; wanted--) {
        for (uint32_t i = 0; i < memory->memoryTypeCount && result != VK_SUCCESS; i++) {
            if (needs.memoryTypeBits >> i & 1 &&
                score(&device->adapter, memory->memoryTypes[i].propertyFlags, access) == wanted) {
                result = allocate_type(device, i, needs.size, buffer);
            }
        }
    }
    pthread_mutex_unlock(&device->memory_mutex);
    return result;
}

static VkResult create(gpu_device *device, gpu_access access, gpu_memory *buffer) {
    if (buffer->bytes > (VkDeviceSize)device->adapter.limits.allocation_bytes) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = buffer->bytes,
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    GPU_TRY(GPU_CREATE(Buffer, device, &info, &buffer->handle));
    GPU_TRY(allocate(device, access, buffer));
    GPU_TRY(gpu_vk.BindBufferMemory(device->handle, buffer->handle, buffer->memory, 0));
    return access == GPU_DEVICE_ONLY ? VK_SUCCESS
                                     : gpu_vk.MapMemory(device->handle, buffer->memory, 0,
                                                        VK_WHOLE_SIZE, 0, &buffer->mapped);
}

ge_status gpu_memory_create(gpu_device *device, int64_t bytes, gpu_access access,
                            gpu_memory *buffer, ge_error *error) {
    buffer->bytes = (VkDeviceSize)ge_max(bytes, sizeof(uint32_t)); /* none may be empty */
    char action[64];
    snprintf(action, sizeof action, "allocate a buffer of %" PRId64 " bytes", bytes);
    return gpu_check(create(device, access, buffer), action, error);
}

void gpu_memory_destroy(gpu_device *device, gpu_memory *buffer) {
    gpu_vk.DestroyBuffer(device->handle, buffer->handle, NULL);
    if (buffer->memory) {
        pthread_mutex_lock(&device->memory_mutex);
        gpu_vk.FreeMemory(device->handle, buffer->memory, NULL);
        device->heap_bytes[buffer->type.heapIndex] -= buffer->allocated_bytes;
        device->allocation_count--;
        pthread_mutex_unlock(&device->memory_mutex);
    }
    *buffer = (gpu_memory){0};
}

ge_status gpu_staged_create(gpu_device *device, int64_t bytes, gpu_access access,
                            gpu_staged *buffers, ge_error *error) {
    if (!device->adapter.is_unified) {
        GE_TRY(gpu_memory_create(device, bytes, GPU_DEVICE_ONLY, &buffers->device, error));
    }
    return gpu_memory_create(device, bytes, access, &buffers->host, error);
}

void gpu_staged_destroy(gpu_device *device, gpu_staged *buffers) {
    gpu_memory_destroy(device, &buffers->host);
    gpu_memory_destroy(device, &buffers->device);
}

/* A whole allocation needs no rounding to nonCoherentAtomSize. */
static VkResult synchronize(const gpu_device *device, const gpu_memory *buffer,
                            PFN_vkFlushMappedMemoryRanges function) {
    VkMappedMemoryRange range = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                 .memory = buffer->memory,
                                 .size = VK_WHOLE_SIZE};
    return buffer->type.propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
               ? VK_SUCCESS
               : function(device->handle, 1, &range);
}

VkResult gpu_memory_flush(const gpu_device *device, const gpu_memory *buffer) {
    return synchronize(device, buffer, gpu_vk.FlushMappedMemoryRanges);
}

VkResult gpu_memory_invalidate(const gpu_device *device, const gpu_memory *buffer) {
    return synchronize(device, buffer, gpu_vk.InvalidateMappedMemoryRanges);
}
