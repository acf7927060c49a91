/* The Vulkan loader's functions, and the one instance of the process. */
#ifndef GE_VULKAN_RUNTIME_LIBRARY_H
#define GE_VULKAN_RUNTIME_LIBRARY_H

#include "runtime.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

/* All are in Vulkan 1.1. */
#define GPU_FUNCTIONS(X)                                                                           \
    X(AllocateCommandBuffers)                                                                      \
    X(AllocateDescriptorSets)                                                                      \
    X(AllocateMemory)                                                                              \
    X(BeginCommandBuffer)                                                                          \
    X(BindBufferMemory)                                                                            \
    X(CmdBindDescriptorSets)                                                                       \
    X(CmdBindPipeline)                                                                             \
    X(CmdCopyBuffer)                                                                               \
    X(CmdDispatch)                                                                                 \
    X(CmdFillBuffer)                                                                               \
    X(CmdPipelineBarrier)                                                                          \
    X(CreateBuffer)                                                                                \
    X(CreateCommandPool)                                                                           \
    X(CreateComputePipelines)                                                                      \
    X(CreateDescriptorPool)                                                                        \
    X(CreateDescriptorSetLayout)                                                                   \
    X(CreateDevice)                                                                                \
    X(CreateFence)                                                                                 \
    X(CreatePipelineCache)                                                                         \
    X(CreatePipelineLayout)                                                                        \
    X(CreateShaderModule)                                                                          \
    X(DestroyBuffer)                                                                               \
    X(DestroyCommandPool)                                                                          \
    X(DestroyDescriptorPool)                                                                       \
    X(DestroyDescriptorSetLayout)                                                                  \
    X(DestroyDevice)                                                                               \
    X(DestroyFence)                                                                                \
    X(DestroyPipeline)                                                                             \
    X(DestroyPipelineCache)                                                                        \
    X(DestroyPipelineLayout)                                                                       \
    X(DestroyShaderModule)                                                                         \
    X(EndCommandBuffer)                                                                            \
    X(EnumerateDeviceExtensionProperties)                                                          \
    X(EnumeratePhysicalDevices)                                                                    \
    X(FlushMappedMemoryRanges)                                                                     \
    X(FreeMemory)                                                                                  \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetDeviceQueue)                                                                              \
    X(GetPhysicalDeviceFeatures2)                                                                  \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)                                                                \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(GetPipelineCacheData)                                                                        \
    X(InvalidateMappedMemoryRanges)                                                                \
    X(MapMemory)                                                                                   \
    X(QueueSubmit)                                                                                 \
    X(QueueWaitIdle)                                                                               \
    X(ResetFences)                                                                                 \
    X(UpdateDescriptorSets)                                                                        \
    X(WaitForFences)

typedef struct gpu_library {
    VkInstance instance;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
#define GPU_MEMBER(name) PFN_vk##name name;
    GPU_FUNCTIONS(GPU_MEMBER)
#undef GPU_MEMBER
} gpu_library;

/* Read-only, once gpu_library_load has succeeded. */
extern gpu_library gpu_vk;

/* Held to load the library, and to list, create and destroy devices, which not every driver can do
 * on several threads at once. */
void gpu_library_lock(void);
void gpu_library_unlock(void);

/* With the lock held. GE_UNSUPPORTED if there is no loader or no driver. */
ge_status gpu_library_load(ge_error *error);

/* As GE_TRY, for a function that returns a VkResult. */
#define GPU_TRY(expression)                                                                        \
    do {                                                                                           \
        VkResult try_result = (expression);                                                        \
        if (try_result != VK_SUCCESS) {                                                            \
            return try_result;                                                                     \
        }                                                                                          \
    } while (0)

/* Calls vkCreate`Type`. Vulkan leaves a handle undefined after a failure, and this makes it null.
 */
#define GPU_CREATE(Type, device, info, object)                                                     \
    __extension__({                                                                                \
        VkResult create_result = gpu_vk.Create##Type((device)->handle, info, NULL, object);        \
        if (create_result != VK_SUCCESS) {                                                         \
            *(object) = VK_NULL_HANDLE;                                                            \
        }                                                                                          \
        create_result;                                                                             \
    })

bool gpu_has_extension(const VkExtensionProperties *list, uint32_t count, const char *name);

/* GE_OK for VK_SUCCESS. Otherwise the message reads "cannot `action`: " and the reason. */
ge_status gpu_check(VkResult result, const char *action, ge_error *error);

#endif
