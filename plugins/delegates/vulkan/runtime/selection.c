/* Lists the physical devices, and chooses one. */
#include "device.h"

#include <stdio.h>

enum { MOST_DEVICES = 64 };

static const struct {
    const char *name;
    int32_t rank;
} types[] = {[VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU] = {"discrete GPU", 4},
             [VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU] = {"integrated GPU", 3},
             [VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU] = {"virtual GPU", 2},
             [VK_PHYSICAL_DEVICE_TYPE_OTHER] = {"other device", 2},
             [VK_PHYSICAL_DEVICE_TYPE_CPU] = {"software", 1}};

static size_t type_of(const gpu_adapter *adapter) {
    size_t type = adapter->properties.deviceType;
    return type < GE_COUNT_OF(types) ? type : VK_PHYSICAL_DEVICE_TYPE_OTHER;
}

gpu_details gpu_adapter_details(const gpu_adapter *adapter) {
    VkDeviceSize bytes = 0;
    for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &adapter->memory.memoryHeaps[i];
        if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap->size > bytes) {
            bytes = heap->size;
        }
    }
    const gpu_limits *limits = &adapter->limits;
    char matrices[64] = "";
    if (limits->cooperative.rows > 0) {
        snprintf(matrices, sizeof matrices, ", %dx%dx%d cooperative matrices",
                 limits->cooperative.rows, limits->cooperative.columns, limits->cooperative.depth);
    }
    uint32_t version = adapter->properties.apiVersion;
    gpu_details details;
    snprintf(details.text, sizeof details.text,
             "%s, Vulkan %u.%u, %" PRIu64 " MiB of %s memory%s%s", types[type_of(adapter)].name,
             VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version), bytes >> 20,
             adapter->is_unified ? "unified" : "device", limits->float16 ? ", float16" : "",
             matrices);
    return details;
}

static const char *refusal(const gpu_adapter *adapter, bool software) {
    return !adapter->unusable && adapter->limits.kind == GPU_SOFTWARE && !software
               ? "it runs on the CPU, and is used only with vulkan:software=1"
               : adapter->unusable;
}

static ge_status enumerate(VkPhysicalDevice handles[MOST_DEVICES], uint32_t *count,
                           ge_error *error) {
    GE_TRY(gpu_library_load(error));
    *count = MOST_DEVICES;
    VkResult result = gpu_vk.EnumeratePhysicalDevices(gpu_vk.instance, count, handles);
    /* This is what the loader says if none of its drivers finds a device. */
    if (result == VK_ERROR_INITIALIZATION_FAILED) {
        *count = 0;
        return GE_OK;
    }
    return result == VK_INCOMPLETE ? GE_OK : gpu_check(result, "list Vulkan's devices", error);
}

ge_status gpu_adapter_choose(const gpu_options *options, gpu_adapter *adapter, ge_error *error) {
    VkPhysicalDevice handles[MOST_DEVICES];
    uint32_t count = 0;
    GE_TRY(enumerate(handles, &count, error));
    bool is_named = options->device >= 0;
    if (options->device >= count) {
        return gpu_fail(error, GE_INVALID, "there is no device %" PRId64 ": Vulkan has %u%s",
                        options->device, count, count ? ", numbered from 0" : "");
    }
    char reasons[1024] = "";
    int32_t best = 0;
    for (int32_t i = 0; i < (int32_t)count; i++) {
        if (is_named && i != options->device) {
            continue;
        }
        gpu_adapter candidate;
        gpu_adapter_query(handles[i], i, &candidate);
        const char *reason = refusal(&candidate, options->software);
        size_t used = strlen(reasons);
        if (reason) {
            snprintf(reasons + used, sizeof reasons - used, "%sdevice %d, %s, cannot be used: %s",
                     used ? "; " : "", i, candidate.properties.deviceName, reason);
        } else if (types[type_of(&candidate)].rank > best) {
            best = types[type_of(&candidate)].rank;
            *adapter = candidate;
        }
    }
    return best > 0 ? GE_OK
                    : gpu_fail(error, is_named ? GE_INVALID : GE_UNSUPPORTED, "%s",
                               count ? reasons : "there is no Vulkan device");
}

ge_status gpu_list_devices(void *data, ge_device_visitor visit, void *context, ge_error *error) {
    (void)data;
    VkPhysicalDevice handles[MOST_DEVICES];
    uint32_t count = 0;
    gpu_library_lock();
    ge_status status = enumerate(handles, &count, error);
    gpu_library_unlock();
    for (int32_t i = 0; status == GE_OK && i < (int32_t)count; i++) {
        gpu_adapter adapter;
        gpu_library_lock();
        gpu_adapter_query(handles[i], i, &adapter);
        gpu_library_unlock();
        gpu_details details = gpu_adapter_details(&adapter);
        visit(context, &(ge_device){.number = i,
                                    .name = adapter.properties.deviceName,
                                    .details = details.text,
                                    .unusable = refusal(&adapter, false)});
    }
    return status;
}
