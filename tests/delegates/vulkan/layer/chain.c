/* Joins the loader's chain of layers, and hands out the layer's functions. */
#include "mock.h"

#include <string.h>
#include <vulkan/vk_layer.h>

struct mock_functions next;
static PFN_vkGetInstanceProcAddr next_instance_function;
static PFN_vkGetDeviceProcAddr next_device_function;
static VkInstance last_instance;

/* The loader's structures for an instance and for a device start alike. */
static void *find_link(const void *chain, VkStructureType type) {
    const VkLayerInstanceCreateInfo *item = chain;
    while (item->sType != type || item->function != VK_LAYER_LINK_INFO) {
        item = item->pNext;
    }
    return (void *)item;
}

static VkResult mock_CreateInstance(const VkInstanceCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkInstance *instance) {
    VkLayerInstanceCreateInfo *link =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    PFN_vkGetInstanceProcAddr find = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    if (mock_fails("CreateInstance")) {
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    VkResult result =
        ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(info, allocator, instance);
    if (result == VK_SUCCESS) {
        next_instance_function = find;
        last_instance = *instance;
#define LOAD_FROM_INSTANCE(name) next.name = (PFN_vk##name)find(*instance, "vk" #name);
        MOCK_INSTANCE_CALLS(LOAD_FROM_INSTANCE)
    }
    return result;
}

static VkResult mock_CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkDevice *device) {
    VkLayerDeviceCreateInfo *link =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    PFN_vkGetDeviceProcAddr find = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(
        last_instance, "vkCreateDevice");
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    if (mock_fails("CreateDevice")) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    /* Lavapipe's one queue stands in for all that were asked for. */
    VkDeviceQueueCreateInfo queue = info->pQueueCreateInfos[0];
    queue.queueFamilyIndex = 0;
    queue.queueCount = 1;
    VkDeviceCreateInfo real = *info;
    real.queueCreateInfoCount = 1;
    real.pQueueCreateInfos = &queue;
    VkResult result = create(physical, &real, allocator, device);
    if (result == VK_SUCCESS) {
        next_device_function = find;
#define LOAD_FROM_DEVICE(name) next.name = (PFN_vk##name)find(*device, "vk" #name);
        MOCK_DEVICE_CALLS(LOAD_FROM_DEVICE)
        mock_count("open devices", 1);
    }
    return result;
}

void mock_DestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator) {
    mock_count("open devices", -1);
    next.DestroyDevice(device, allocator);
}

/* An extension's function is also the one that it was promoted to. */
static bool is_named(const char *name, const char *core) {
    size_t length = strlen(core);
    return strncmp(name, core, length) == 0 && (!name[length] || strcmp(name + length, "KHR") == 0);
}

#define RETURN_IF_NAMED(function)                                                                  \
    if (is_named(name, "vk" #function)) {                                                          \
        return (PFN_vkVoidFunction)mock_##function;                                                \
    }

static PFN_vkVoidFunction mock_GetDeviceProcAddr(VkDevice device, const char *name) {
    RETURN_IF_NAMED(GetDeviceProcAddr)
    MOCK_DEVICE_CALLS(RETURN_IF_NAMED)
    return next_device_function(device, name);
}

static PFN_vkVoidFunction mock_GetInstanceProcAddr(VkInstance instance, const char *name) {
    RETURN_IF_NAMED(GetInstanceProcAddr)
    RETURN_IF_NAMED(GetDeviceProcAddr)
    RETURN_IF_NAMED(CreateInstance)
    RETURN_IF_NAMED(CreateDevice)
    MOCK_CALLS(RETURN_IF_NAMED)
    return instance ? next_instance_function(instance, name) : NULL;
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = mock_GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = mock_GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
