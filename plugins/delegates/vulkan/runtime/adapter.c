/* Asks a physical device for its limits and features, and decides whether it can run the shaders.
 */
#include "device.h"

#include <stdlib.h>

static void query_features(const gpu_adapter *adapter, void *chain) {
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = chain};
    gpu_vk.GetPhysicalDeviceFeatures2(adapter->handle, &all);
}

static void query_properties(const gpu_adapter *adapter, void *chain) {
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = chain};
    gpu_vk.GetPhysicalDeviceProperties2(adapter->handle, &all);
}

static void query_queues(gpu_adapter *adapter) {
    VkQueueFamilyProperties families[32];
    uint32_t count = GE_COUNT_OF(families);
    gpu_vk.GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t queues = ge_min(families[i].queueCount, GPU_LANES);
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT && queues > adapter->queue_count) {
            adapter->queue_family = i;
            adapter->queue_count = queues;
        }
    }
}

static void query_memory(gpu_adapter *adapter) {
    const VkFlags both = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    gpu_vk.GetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++) {
        adapter->is_unified |= adapter->limits.kind != GPU_DISCRETE &&
                               (adapter->memory.memoryTypes[i].propertyFlags & both) == both;
    }
}

static void query_limits(gpu_adapter *adapter) {
    VkPhysicalDeviceMaintenance4Properties buffers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
        .maxBufferSize = UINT64_MAX};
    VkPhysicalDeviceMaintenance3Properties allocations = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
        .pNext = adapter->properties.apiVersion >= VK_API_VERSION_1_3 ? &buffers : NULL};
    query_properties(adapter, &allocations);
    adapter->max_allocation = allocations.maxMemoryAllocationSize;

    /* A buffer may need a larger allocation than its size, so leave the driver some room. */
    uint64_t bytes = adapter->max_allocation - adapter->max_allocation / 256;
    bytes = bytes < buffers.maxBufferSize ? bytes : buffers.maxBufferSize;
    bytes = bytes < SIZE_MAX / 4 ? bytes : SIZE_MAX / 4;

    const VkPhysicalDeviceLimits *given = &adapter->properties.limits;
    gpu_limits *limits = &adapter->limits;
    limits->alignment = ge_max((int64_t)given->minStorageBufferOffsetAlignment, 64);
    limits->allocation_bytes = (int64_t)bytes / limits->alignment * limits->alignment;
    limits->buffer_range = ge_min(given->maxStorageBufferRange, limits->allocation_bytes);
    limits->workgroup_size =
        ge_min(given->maxComputeWorkGroupInvocations, given->maxComputeWorkGroupSize[0]);
    limits->workgroup_count[0] = given->maxComputeWorkGroupCount[0];
    limits->workgroup_count[1] = given->maxComputeWorkGroupCount[1];
    limits->shared_bytes = given->maxComputeSharedMemorySize;
}

#ifdef GPU_COOPERATIVE
/* 16x16x16 if the device has it, and else its first product of the right types. */
static void choose_matrix_shape(gpu_adapter *adapter, int32_t subgroup_size) {
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR enumerate =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)gpu_vk.GetInstanceProcAddr(
            gpu_vk.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    VkCooperativeMatrixPropertiesKHR shapes[128];
    uint32_t count = GE_COUNT_OF(shapes);
    for (uint32_t i = 0; i < count; i++) {
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){
            .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    }
    if (!enumerate || enumerate(adapter->handle, &count, shapes) < 0) {
        return;
    }
    gpu_limits *limits = &adapter->limits;
    for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; shape < shapes + count; shape++) {
        bool fits = shape->scope == VK_SCOPE_SUBGROUP_KHR && !shape->saturatingAccumulation &&
                    shape->AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
                    shape->BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
                    shape->CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
                    shape->ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR;
        bool is_best = shape->MSize == 16 && shape->NSize == 16 && shape->KSize == 16;
        if (fits && (is_best || limits->cooperative.rows == 0)) {
            limits->cooperative.rows = (int32_t)shape->MSize;
            limits->cooperative.columns = (int32_t)shape->NSize;
            limits->cooperative.depth = (int32_t)shape->KSize;
            limits->cooperative.subgroup_size = subgroup_size;
        }
    }
}

static void query_cooperative(gpu_adapter *adapter) {
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
    VkPhysicalDeviceVulkan13Features v13 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .pNext = &matrices};
    VkPhysicalDeviceVulkan12Features v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &v13};
    query_features(adapter, &v12);

    VkPhysicalDeviceCooperativeMatrixPropertiesKHR stages = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
        .pNext = &stages};
    VkPhysicalDeviceSubgroupProperties subgroup = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, .pNext = &sizes};
    query_properties(adapter, &subgroup);

    /* Requiring a size must not bound a workgroup more tightly than `workgroup_size` does. */
    adapter->can_require_subgroup_size =
        sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT &&
        (int64_t)sizes.maxComputeWorkgroupSubgroups * subgroup.subgroupSize >=
            adapter->limits.workgroup_size;
    if (matrices.cooperativeMatrix && v12.shaderFloat16 && v12.vulkanMemoryModel &&
        v12.vulkanMemoryModelDeviceScope && v13.subgroupSizeControl && v13.computeFullSubgroups &&
        v13.maintenance4 && stages.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT &&
        (adapter->can_require_subgroup_size || sizes.minSubgroupSize == sizes.maxSubgroupSize)) {
        choose_matrix_shape(adapter, (int32_t)subgroup.subgroupSize);
    }
}
#endif

/* Returns why the device cannot be used, or NULL. */
static const char *examine(gpu_adapter *adapter, const VkExtensionProperties *extensions,
                           uint32_t count) {
    uint32_t version = adapter->properties.apiVersion;
    if (version < VK_API_VERSION_1_1) {
        return "it lacks Vulkan 1.1";
    }
    VkPhysicalDeviceFloatControlsProperties floats = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
    if (version >= VK_API_VERSION_1_2 ||
        gpu_has_extension(extensions, count, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) {
        query_properties(adapter, &floats);
    }
    if (!floats.shaderSignedZeroInfNanPreserveFloat32) {
        return "it does not promise to preserve infinities and NaNs";
    }
    const VkPhysicalDeviceLimits *given = &adapter->properties.limits;
    if (given->maxPerStageDescriptorStorageBuffers < GPU_BINDINGS ||
        given->maxDescriptorSetStorageBuffers < GPU_BINDINGS) {
        return "it gives a shader too few storage buffers";
    }
    query_queues(adapter);
    if (adapter->queue_count == 0) {
        return "it has no compute queue";
    }
    query_limits(adapter);
    VkPhysicalDevice16BitStorageFeatures storage = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
    query_features(adapter, &storage);
    adapter->limits.float16 = storage.storageBuffer16BitAccess;
    adapter->is_portability_subset = gpu_has_extension(extensions, count, GPU_PORTABILITY_SUBSET);
#ifdef GPU_COOPERATIVE
    if (adapter->limits.float16 && version >= VK_API_VERSION_1_3 &&
        gpu_has_extension(extensions, count, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) {
        query_cooperative(adapter);
    }
#endif
    return NULL;
}

void gpu_adapter_query(VkPhysicalDevice handle, int32_t number, gpu_adapter *adapter) {
    *adapter = (gpu_adapter){.handle = handle, .number = number};
    gpu_vk.GetPhysicalDeviceProperties(handle, &adapter->properties);
    VkPhysicalDeviceType type = adapter->properties.deviceType;
    adapter->limits.kind = type == VK_PHYSICAL_DEVICE_TYPE_CPU              ? GPU_SOFTWARE
                           : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? GPU_INTEGRATED
                                                                            : GPU_DISCRETE;
    query_memory(adapter);
    uint32_t count = 0;
    VkExtensionProperties *extensions =
        gpu_vk.EnumerateDeviceExtensionProperties(handle, NULL, &count, NULL) >= 0
            ? calloc(count + 1, sizeof *extensions)
            : NULL;
    adapter->unusable = extensions && gpu_vk.EnumerateDeviceExtensionProperties(
                                          handle, NULL, &count, extensions) >= 0
                            ? examine(adapter, extensions, count)
                            : "its extensions cannot be listed";
    free(extensions);
}
