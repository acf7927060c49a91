/* The calls that create objects and record commands, which are counted and may fail. */
#include "mock.h"

#include <stdio.h>
#include <stdlib.h>

#define FAIL_OR(name, ...)                                                                         \
    (mock_fails(#name) ? VK_ERROR_OUT_OF_DEVICE_MEMORY : next.name(__VA_ARGS__))

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is part of a name
#define DEFINE_CREATE(Object)                                                                      \
    VkResult mock_Create##Object(VkDevice device, const Vk##Object##CreateInfo *info,              \
                                 const VkAllocationCallbacks *allocator, Vk##Object *object) {     \
        return FAIL_OR(Create##Object, device, info, allocator, object);                           \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_CREATE(Buffer)
DEFINE_CREATE(ShaderModule)
DEFINE_CREATE(DescriptorSetLayout)
DEFINE_CREATE(PipelineLayout)
DEFINE_CREATE(DescriptorPool)
DEFINE_CREATE(Fence)
DEFINE_CREATE(Semaphore)

VkResult mock_BindBufferMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                               VkDeviceSize offset) {
    return FAIL_OR(BindBufferMemory, device, buffer, memory, offset);
}

VkResult mock_CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkPipelineCache *cache) {
    mock_count("cache bytes read", (int64_t)info->initialDataSize);
    return FAIL_OR(CreatePipelineCache, device, info, allocator, cache);
}

VkResult mock_GetPipelineCacheData(VkDevice device, VkPipelineCache cache, size_t *bytes,
                                   void *data) {
    return FAIL_OR(GetPipelineCacheData, device, cache, bytes, data);
}

static void list_pipeline(const VkPipelineShaderStageCreateInfo *stage) {
    const char *path = getenv("VULKAN_MOCK_PIPELINES");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file) {
        return;
    }
    fputs(stage->flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT ? "1" : "0",
          file);
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    for (size_t i = 0; constants && i < constants->dataSize / sizeof(uint32_t); i++) {
        fprintf(file, " %u", ((const uint32_t *)constants->pData)[i]);
    }
    fputc('\n', file);
    fclose(file);
}

VkResult mock_CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                     const VkComputePipelineCreateInfo *infos,
                                     const VkAllocationCallbacks *allocator,
                                     VkPipeline *pipelines) {
    for (uint32_t i = 0; i < count; i++) {
        pipelines[i] = VK_NULL_HANDLE;
        list_pipeline(&infos[i].stage);
    }
    mock_count("pipelines", count);
    mock_count("pipelines with a cache", cache ? count : 0);
    return FAIL_OR(CreateComputePipelines, device, cache, count, infos, allocator, pipelines);
}

VkResult mock_AllocateDescriptorSets(VkDevice device, const VkDescriptorSetAllocateInfo *info,
                                     VkDescriptorSet *sets) {
    for (uint32_t i = 0; i < info->descriptorSetCount; i++) {
        sets[i] = VK_NULL_HANDLE;
    }
    return FAIL_OR(AllocateDescriptorSets, device, info, sets);
}

VkResult mock_CreateCommandPool(VkDevice device, const VkCommandPoolCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    VkCommandPoolCreateInfo real = *info;
    real.queueFamilyIndex = 0;
    return FAIL_OR(CreateCommandPool, device, &real, allocator, pool);
}

VkResult mock_AllocateCommandBuffers(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                     VkCommandBuffer *buffers) {
    for (uint32_t i = 0; i < info->commandBufferCount; i++) {
        buffers[i] = VK_NULL_HANDLE;
    }
    return FAIL_OR(AllocateCommandBuffers, device, info, buffers);
}

VkResult mock_BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    return FAIL_OR(BeginCommandBuffer, commands, info);
}

VkResult mock_EndCommandBuffer(VkCommandBuffer commands) {
    return FAIL_OR(EndCommandBuffer, commands);
}

VkResult mock_ResetFences(VkDevice device, uint32_t count, const VkFence *fences) {
    return FAIL_OR(ResetFences, device, count, fences);
}

void mock_CmdCopyBuffer(VkCommandBuffer commands, VkBuffer source, VkBuffer target, uint32_t count,
                        const VkBufferCopy *regions) {
    for (uint32_t i = 0; i < count; i++) {
        mock_count("copied bytes", (int64_t)regions[i].size);
    }
    next.CmdCopyBuffer(commands, source, target, count, regions);
}

void mock_CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    mock_count("CmdDispatch", 1);
    mock_peak("most rows of workgroups", y);
    next.CmdDispatch(commands, x, y, z);
}

void mock_CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before,
                             VkPipelineStageFlags after, VkDependencyFlags flags,
                             uint32_t memory_count, const VkMemoryBarrier *memory,
                             uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                             uint32_t image_count, const VkImageMemoryBarrier *images) {
    if (!mock_setting("NO_BARRIERS")) {
        next.CmdPipelineBarrier(commands, before, after, flags, memory_count, memory, buffer_count,
                                buffers, image_count, images);
    }
}
