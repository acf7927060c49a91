/* A Vulkan layer that makes lavapipe pose as other devices, fails its calls, and counts them.
 *
 * Each setting is an environment variable, whose name is VULKAN_MOCK_ and one of these:
 *
 *   VERSION, INVOCATIONS, SHARED_BYTES, ALIGNMENT, WORKGROUPS_X, WORKGROUPS_Y, BUFFER_RANGE,
 *   ALLOCATION_BYTES, ALLOCATIONS, HEAP_BYTES, STORAGE_BUFFERS   what the device reports
 *   NO_FLOAT16    it has no 16-bit storage or arithmetic
 *   DISCRETE      it has memory of its own, cached host memory that is not coherent, and three
 *                 families of queues
 *   FAIL          this call, counted from 1 among those that can run out of memory, does so
 *   KEEP_FAILING  and so does each later one that creates something
 *   NO_SHADERS    each shader module fails, so that nothing is compiled
 *   LOSE          the device is lost at this submission or wait, counted from 1
 *   DELAY         the milliseconds for which the device stays busy after a submission
 *   NO_BARRIERS   pipeline barriers are dropped
 *   REPORT        the file that gets the counts at exit, as JSON
 *   PIPELINES     the file that gets a line for each pipeline: whether it needs full subgroups,
 *                 and its specialisation constants
 *
 * New memory always holds NaNs. A process may have any number of devices, all of one driver. */
#ifndef GE_TESTS_VULKAN_MOCK_H
#define GE_TESTS_VULKAN_MOCK_H

#define VK_NO_PROTOTYPES
#include <stdbool.h>
#include <stdint.h>
#include <vulkan/vulkan.h>

#define MOCK_INSTANCE_CALLS(X)                                                                     \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)                                                                \
    X(GetPhysicalDeviceFeatures2)                                                                  \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceMemoryProperties2)                                                          \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(GetPhysicalDeviceQueueFamilyProperties2)

#define MOCK_DEVICE_CALLS(X)                                                                       \
    X(DestroyDevice)                                                                               \
    X(GetBufferMemoryRequirements)                                                                 \
    X(AllocateMemory)                                                                              \
    X(FreeMemory)                                                                                  \
    X(MapMemory)                                                                                   \
    X(UnmapMemory)                                                                                 \
    X(FlushMappedMemoryRanges)                                                                     \
    X(InvalidateMappedMemoryRanges)                                                                \
    X(BindBufferMemory)                                                                            \
    X(CreateBuffer)                                                                                \
    X(CreateShaderModule)                                                                          \
    X(CreateDescriptorSetLayout)                                                                   \
    X(CreatePipelineLayout)                                                                        \
    X(CreatePipelineCache)                                                                         \
    X(GetPipelineCacheData)                                                                        \
    X(CreateComputePipelines)                                                                      \
    X(CreateDescriptorPool)                                                                        \
    X(AllocateDescriptorSets)                                                                      \
    X(CreateCommandPool)                                                                           \
    X(AllocateCommandBuffers)                                                                      \
    X(BeginCommandBuffer)                                                                          \
    X(EndCommandBuffer)                                                                            \
    X(CmdCopyBuffer)                                                                               \
    X(CmdDispatch)                                                                                 \
    X(CmdPipelineBarrier)                                                                          \
    X(CreateFence)                                                                                 \
    X(CreateSemaphore)                                                                             \
    X(ResetFences)                                                                                 \
    X(GetDeviceQueue)                                                                              \
    X(QueueSubmit)                                                                                 \
    X(QueueWaitIdle)                                                                               \
    X(DeviceWaitIdle)                                                                              \
    X(GetFenceStatus)                                                                              \
    X(WaitForFences)

#define MOCK_CALLS(X) MOCK_INSTANCE_CALLS(X) MOCK_DEVICE_CALLS(X)

/* The layer's own functions, and those of what lies below it. */
#define MOCK_DECLARE(name) extern __typeof__(*(PFN_vk##name)0) mock_##name;
MOCK_CALLS(MOCK_DECLARE)

#define MOCK_POINTER(name) PFN_vk##name name;
extern struct mock_functions { MOCK_CALLS(MOCK_POINTER) } next;

/* 0 if it is not set. */
int64_t mock_setting(const char *name);

/* Adds to a count of the report, and returns the sum. `name` must be a literal. */
int64_t mock_count(const char *name, int64_t amount);

/* Raises a count of the report to `value`. */
void mock_peak(const char *name, int64_t value);

/* Counts the call, and says whether it is to fail. */
bool mock_fails(const char *name);

#endif
