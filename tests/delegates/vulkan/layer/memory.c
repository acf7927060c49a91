/* A discrete GPU's types of memory, on top of lavapipe's one. */
#include "mock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICE_TYPE, COHERENT_TYPE, CACHED_TYPE, WINDOW_TYPE, TYPE_COUNT };

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT
};

/* The last is the small window onto the device's memory that the bus gives the host. */
static const VkPhysicalDeviceMemoryProperties discrete_memory = {
    TYPE_COUNT,
    {{LOCAL, 0}, {VISIBLE | COHERENT, 1}, {VISIBLE | CACHED, 1}, {LOCAL | VISIBLE | COHERENT, 2}},
    3,
    {{2ULL << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
     {2ULL << 30, 0},
     {256 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};

/* The host sees `cache`, which only a flush or an invalidation brings in step with `real`. */
typedef struct incoherent {
    struct incoherent *later;
    VkDeviceMemory memory;
    VkDeviceSize bytes;
    char *real, *cache;
} incoherent;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static incoherent *allocations;

static incoherent *find_incoherent(VkDeviceMemory memory, bool removes) {
    pthread_mutex_lock(&lock);
    incoherent **link = &allocations;
    while (*link && (*link)->memory != memory) {
        link = &(*link)->later;
    }
    incoherent *found = *link;
    if (found && removes) {
        *link = found->later;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void add_incoherent(VkDeviceMemory memory, VkDeviceSize bytes, char *real) {
    incoherent *item = malloc(sizeof *item);
    void *cache = NULL;
    if (!item || posix_memalign(&cache, 4096, bytes) != 0) {
        abort();
    }
    memcpy(cache, real, bytes);
    pthread_mutex_lock(&lock);
    *item = (incoherent){allocations, memory, bytes, real, cache};
    allocations = item;
    pthread_mutex_unlock(&lock);
}

void mock_GetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                            VkPhysicalDeviceMemoryProperties *properties) {
    next.GetPhysicalDeviceMemoryProperties(device, properties);
    if (mock_setting("DISCRETE")) {
        *properties = discrete_memory;
    }
    if (mock_setting("HEAP_BYTES")) {
        properties->memoryHeaps[0].size = mock_setting("HEAP_BYTES");
    }
}

void mock_GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                             VkPhysicalDeviceMemoryProperties2 *properties) {
    next.GetPhysicalDeviceMemoryProperties2(device, properties);
    mock_GetPhysicalDeviceMemoryProperties(device, &properties->memoryProperties);
}

void mock_GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                      VkMemoryRequirements *requirements) {
    next.GetBufferMemoryRequirements(device, buffer, requirements);
    if (mock_setting("DISCRETE")) {
        requirements->memoryTypeBits = (1 << TYPE_COUNT) - 1;
    }
}

VkResult mock_AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    if (mock_fails("AllocateMemory")) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkDeviceSize bytes = info->allocationSize;
    if (mock_setting("ALLOCATION_BYTES") && (int64_t)bytes > mock_setting("ALLOCATION_BYTES")) {
        /* Debian 12's validation layer does not check this. */
        puts("Validation Error: an allocation exceeds maxMemoryAllocationSize");
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = 0;
    VkResult result = next.AllocateMemory(device, &real, allocator, memory);
    void *data = NULL;
    if (result != VK_SUCCESS || next.MapMemory(device, *memory, 0, bytes, 0, &data) != VK_SUCCESS) {
        return result;
    }
    memset(data, 0xFF, bytes);
    bool is_discrete = mock_setting("DISCRETE");
    mock_count("allocated bytes", (int64_t)bytes);
    if (is_discrete && info->memoryTypeIndex == DEVICE_TYPE) {
        mock_count("device bytes", (int64_t)bytes);
    }
    if (is_discrete && info->memoryTypeIndex == CACHED_TYPE) {
        add_incoherent(*memory, bytes, data);
    } else {
        next.UnmapMemory(device, *memory);
    }
    return VK_SUCCESS;
}

void mock_FreeMemory(VkDevice device, VkDeviceMemory memory,
                     const VkAllocationCallbacks *allocator) {
    incoherent *item = find_incoherent(memory, true);
    if (item) {
        free(item->cache);
        free(item);
    }
    next.FreeMemory(device, memory, allocator);
}

VkResult mock_MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                        VkDeviceSize bytes, VkMemoryMapFlags flags, void **data) {
    if (mock_fails("MapMemory")) {
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    const incoherent *item = find_incoherent(memory, false);
    if (!item) {
        return next.MapMemory(device, memory, offset, bytes, flags, data);
    }
    *data = item->cache + offset;
    return VK_SUCCESS;
}

void mock_UnmapMemory(VkDevice device, VkDeviceMemory memory) {
    if (!find_incoherent(memory, false)) {
        next.UnmapMemory(device, memory);
    }
}

static void copy_ranges(uint32_t count, const VkMappedMemoryRange *ranges, bool is_flush) {
    for (const VkMappedMemoryRange *range = ranges; range < ranges + count; range++) {
        const incoherent *item = find_incoherent(range->memory, false);
        if (item) {
            char *real = item->real + range->offset;
            char *cache = item->cache + range->offset;
            memcpy(is_flush ? real : cache, is_flush ? cache : real,
                   range->size == VK_WHOLE_SIZE ? item->bytes - range->offset : range->size);
        }
    }
}

VkResult mock_FlushMappedMemoryRanges(VkDevice device, uint32_t count,
                                      const VkMappedMemoryRange *ranges) {
    if (mock_fails("FlushMappedMemoryRanges")) {
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    copy_ranges(count, ranges, true);
    return next.FlushMappedMemoryRanges(device, count, ranges);
}

VkResult mock_InvalidateMappedMemoryRanges(VkDevice device, uint32_t count,
                                           const VkMappedMemoryRange *ranges) {
    if (mock_fails("InvalidateMappedMemoryRanges")) {
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    copy_ranges(count, ranges, false);
    return next.InvalidateMappedMemoryRanges(device, count, ranges);
}
