/* What the runtime's files share: a device, its buffers, its command buffers and its pipelines. */
#ifndef GE_VULKAN_RUNTIME_DEVICE_H
#define GE_VULKAN_RUNTIME_DEVICE_H

#include "library.h"

#include <pthread.h>
#include <stdatomic.h>

/* The runs of one executable that may be in flight, and so the queues that are worth opening. */
enum { GPU_LANES = 3 };

/* ---- adapter.c and selection.c ---- */

/* The headers have its name only among the provisional extensions. */
#define GPU_PORTABILITY_SUBSET "VK_KHR_portability_subset"

/* A physical device, and what could be enabled on it. */
typedef struct gpu_adapter {
    VkPhysicalDevice handle;
    int32_t number;
    const char *unusable; /* why, or NULL. If it is set, the rest may be unknown */
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    gpu_limits limits;
    VkDeviceSize max_allocation;
    uint32_t queue_family, queue_count;
    bool is_unified;
    bool is_portability_subset;
    bool can_require_subgroup_size;
} gpu_adapter;

/* These two need the library's lock. */
void gpu_adapter_query(VkPhysicalDevice handle, int32_t number, gpu_adapter *adapter);
ge_status gpu_adapter_choose(const gpu_options *options, gpu_adapter *adapter, ge_error *error);

typedef struct gpu_details {
    char text[160];
} gpu_details;

gpu_details gpu_adapter_details(const gpu_adapter *adapter);

/* ---- pipeline_cache.c ---- */

typedef struct gpu_pipeline_cache {
    VkPipelineCache handle;
    pthread_mutex_t mutex; /* for the rest */
    char *path;            /* NULL if it is not to be saved */
    size_t saved_bytes;
} gpu_pipeline_cache;

VkResult gpu_pipeline_cache_load(gpu_device *device);
/* If it has grown. */
void gpu_pipeline_cache_save(gpu_device *device);

/* ---- device.c ---- */

typedef struct gpu_queue {
    VkQueue handle;
    pthread_mutex_t mutex;
} gpu_queue;

struct gpu_device {
    const ge_graph *model;
    gpu_adapter adapter; /* whose limits are as enabled */
    VkDevice handle;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout pipeline_layout;
    gpu_pipeline_cache cache;
    gpu_queue queues[GPU_LANES];
    /* These two guard no other memory, so their order is relaxed. */
    atomic_uint next_queue;
    atomic_int failure; /* the VkResult of a submission or a wait that failed */

    pthread_mutex_t memory_mutex; /* for the rest */
    uint32_t allocation_count;
    VkDeviceSize heap_bytes[VK_MAX_MEMORY_HEAPS];
};

/* ---- memory.c ---- */

typedef enum gpu_access { GPU_DEVICE_ONLY, GPU_HOST_WRITES, GPU_HOST_READS } gpu_access;

/* A buffer with an allocation of its own. */
typedef struct gpu_memory {
    VkBuffer handle;
    VkDeviceMemory memory;
    VkDeviceSize bytes, allocated_bytes;
    VkMemoryType type;
    void *mapped; /* unless it is GPU_DEVICE_ONLY */
} gpu_memory;

/* `buffer` starts as zeros, and is to be destroyed after a failure too. */
ge_status gpu_memory_create(gpu_device *device, int64_t bytes, gpu_access access,
                            gpu_memory *buffer, ge_error *error);
void gpu_memory_destroy(gpu_device *device, gpu_memory *buffer);
/* After the host has written a mapped buffer, and before it reads one. */
VkResult gpu_memory_flush(const gpu_device *device, const gpu_memory *buffer);
VkResult gpu_memory_invalidate(const gpu_device *device, const gpu_memory *buffer);

/* A buffer and its staging buffer. On unified memory shaders use `host`, and there is no `device`.
 */
typedef struct gpu_staged {
    gpu_memory host, device;
} gpu_staged;

/* As for one buffer. */
ge_status gpu_staged_create(gpu_device *device, int64_t bytes, gpu_access access,
                            gpu_staged *buffers, ge_error *error);
void gpu_staged_destroy(gpu_device *device, gpu_staged *buffers);

struct gpu_constants {
    gpu_device *device;
    gpu_staged buffers; /* only the one that shaders use */
};

/* ---- commands.c ---- */

enum {
    GPU_STAGE_COMPUTE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    GPU_STAGE_TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT,
    GPU_STAGE_HOST = VK_PIPELINE_STAGE_HOST_BIT
};

/* A command buffer with its own pool and fence, for one thread at a time. */
typedef struct gpu_commands {
    gpu_queue *queue;
    VkCommandPool pool;
    VkCommandBuffer buffer;
    VkFence fence;
    bool is_pending;
} gpu_commands;

/* `commands` starts as zeros, and is to be destroyed after a failure too. Any `queue` will do: it
 * is taken modulo their count. */
VkResult gpu_commands_begin(gpu_device *device, uint32_t queue, gpu_commands *commands);
void gpu_commands_copy(const gpu_commands *commands, const gpu_memory *from, const gpu_memory *to);
/* Orders the earlier commands of some stages before the later ones of others. */
void gpu_commands_barrier(const gpu_commands *commands, VkPipelineStageFlags before,
                          VkPipelineStageFlags after);
/* If either of these fails, so does every later one on the device. */
VkResult gpu_commands_submit(gpu_device *device, gpu_commands *commands);
/* Sleeps until they are not pending. VK_TIMEOUT if `call`, which may be NULL, is cancelled first.
 */
VkResult gpu_commands_wait(gpu_device *device, gpu_commands *commands, const ge_call *call);
/* Waits first. */
void gpu_commands_destroy(gpu_device *device, gpu_commands *commands);

/* How long a thread sleeps before it asks again whether its call is cancelled. */
enum { GPU_POLL_NANOSECONDS = 2000000 };

/* ---- pipelines.c ---- */

/* A dispatch with its pipeline. */
typedef struct gpu_launch {
    VkPipeline pipeline;
    bool owns_pipeline; /* or else an earlier launch does */
    uint32_t workgroups[2];
    gpu_range bindings[GPU_BINDINGS];
} gpu_launch;

typedef struct gpu_launches {
    gpu_launch *items;
    int32_t count;
    int64_t bytes[GPU_CONSTANTS];
} gpu_launches;

/* `launches` starts as zeros, and is to be destroyed after a failure too. */
ge_status gpu_launches_create(gpu_device *device, const gpu_program *program,
                              gpu_launches *launches, ge_error *error);
void gpu_launches_destroy(gpu_device *device, gpu_launches *launches);

/* ---- lane.c ---- */

/* The memory and the recorded commands of one run. */
typedef struct gpu_lane {
    gpu_memory *pool; /* in blocks of `allocation_bytes` */
    int64_t block_count;
    gpu_staged inputs, outputs;
    VkDescriptorPool descriptors;
    gpu_commands commands;
} gpu_lane;

/* `lane` starts as zeros, and is to be destroyed after a failure too. */
ge_status gpu_lane_create(gpu_device *device, const gpu_launches *launches, uint32_t queue,
                          gpu_lane *lane, ge_error *error);
/* Waits for its run, and leaves zeros. */
void gpu_lane_destroy(gpu_device *device, gpu_lane *lane);

#endif
