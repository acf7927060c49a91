/* Opens a device with the features that the shaders need, and the layout that they all share. */
#include "device.h"

#include <stdlib.h>

static VkResult create_device(gpu_device *device) {
    const gpu_adapter *adapter = &device->adapter;
    const float priorities[GPU_LANES] = {0.5F, 0.5F, 0.5F};
    VkDeviceQueueCreateInfo queues = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter->queue_family,
                                      .queueCount = adapter->queue_count,
                                      .pQueuePriorities = priorities};
    VkPhysicalDevice16BitStorageFeatures storage = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
        .storageBuffer16BitAccess = adapter->limits.float16};
    const char *extensions[3];
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = &storage,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queues,
                               .ppEnabledExtensionNames = extensions};
    if (adapter->properties.apiVersion < VK_API_VERSION_1_2) {
        extensions[info.enabledExtensionCount++] = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME;
    }
    if (adapter->is_portability_subset) {
        extensions[info.enabledExtensionCount++] = GPU_PORTABILITY_SUBSET;
    }
#ifdef GPU_COOPERATIVE
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
        .cooperativeMatrix = true};
    VkPhysicalDeviceVulkan13Features v13 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .pNext = &matrices,
        .subgroupSizeControl = true,
        .computeFullSubgroups = true,
        .maintenance4 = true};
    /* Once the memory model is on, an atomic in any shader needs the device scope. */
    VkPhysicalDeviceVulkan12Features v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .pNext = &v13,
        .shaderFloat16 = true,
        .vulkanMemoryModel = true,
        .vulkanMemoryModelDeviceScope = true};
    if (adapter->limits.cooperative.rows > 0) {
        storage.pNext = &v12;
        extensions[info.enabledExtensionCount++] = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
    }
#endif
    VkDevice handle;
    GPU_TRY(gpu_vk.CreateDevice(adapter->handle, &info, NULL, &handle));
    device->handle = handle;
    for (uint32_t i = 0; i < adapter->queue_count; i++) {
        gpu_vk.GetDeviceQueue(handle, adapter->queue_family, i, &device->queues[i].handle);
    }
    return VK_SUCCESS;
}

static VkResult create_layouts(gpu_device *device) {
    VkDescriptorSetLayoutBinding bindings[GPU_BINDINGS];
    for (uint32_t i = 0; i < GPU_BINDINGS; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    }
    VkDescriptorSetLayoutCreateInfo set = {.sType =
                                               VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = GPU_BINDINGS,
                                           .pBindings = bindings};
    GPU_TRY(GPU_CREATE(DescriptorSetLayout, device, &set, &device->set_layout));
    VkPipelineLayoutCreateInfo pipeline = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .setLayoutCount = 1,
                                           .pSetLayouts = &device->set_layout};
    return GPU_CREATE(PipelineLayout, device, &pipeline, &device->pipeline_layout);
}

static ge_status open_chosen(gpu_device *device, const gpu_options *options, ge_error *error) {
    GE_TRY(gpu_adapter_choose(options, &device->adapter, error));
    gpu_limits *limits = &device->adapter.limits;
    if (!options->float16) {
        limits->float16 = false;
        memset(&limits->cooperative, 0, sizeof limits->cooperative);
    }
    GE_TRY(gpu_check(create_device(device), "open the device", error));
    GE_TRY(gpu_check(create_layouts(device), "create a pipeline layout", error));
    return gpu_check(gpu_pipeline_cache_load(device), "create a pipeline cache", error);
}

ge_status gpu_device_open(const ge_graph *model, const gpu_options *options, gpu_device **device,
                          ge_error *error) {
    gpu_device *self = calloc(1, sizeof *self);
    if (!self) {
        return gpu_check(VK_ERROR_OUT_OF_HOST_MEMORY, "open the device", error);
    }
    self->model = model;
    pthread_mutex_init(&self->memory_mutex, NULL);
    pthread_mutex_init(&self->cache.mutex, NULL);
    for (int32_t i = 0; i < GPU_LANES; i++) {
        pthread_mutex_init(&self->queues[i].mutex, NULL);
    }
    gpu_library_lock();
    ge_status status = open_chosen(self, options, error);
    gpu_library_unlock();
    if (status != GE_OK) {
        gpu_device_close(self);
        return status;
    }
    const gpu_adapter *adapter = &self->adapter;
    ge_graph_log(model, GE_LOG_INFO, "vulkan: device %d, %s (%s)", adapter->number,
                 adapter->properties.deviceName, gpu_adapter_details(adapter).text);
    if (options->float16 && !adapter->limits.float16) {
        ge_graph_log(model, GE_LOG_WARNING, "vulkan: %s cannot store float16, so it uses float32",
                     adapter->properties.deviceName);
    }
    *device = self;
    return GE_OK;
}

void gpu_device_close(gpu_device *device) {
    if (!device) {
        return;
    }
    if (device->handle) {
        gpu_vk.DestroyPipelineCache(device->handle, device->cache.handle, NULL);
        gpu_vk.DestroyPipelineLayout(device->handle, device->pipeline_layout, NULL);
        gpu_vk.DestroyDescriptorSetLayout(device->handle, device->set_layout, NULL);
        gpu_library_lock();
        gpu_vk.DestroyDevice(device->handle, NULL);
        gpu_library_unlock();
    }
    for (int32_t i = 0; i < GPU_LANES; i++) {
        pthread_mutex_destroy(&device->queues[i].mutex);
    }
    pthread_mutex_destroy(&device->cache.mutex);
    pthread_mutex_destroy(&device->memory_mutex);
    free(device->cache.path);
    free(device);
}

const gpu_limits *gpu_device_limits(const gpu_device *device) {
    return &device->adapter.limits;
}
