/* The limits and features that the device reports. */
#include "mock.h"

#define OVERRIDE(limit, name)                                                                      \
    ((limit) = mock_setting(name) ? (uint32_t)mock_setting(name) : (limit))

static void override_properties(VkPhysicalDeviceProperties *properties) {
    VkPhysicalDeviceLimits *limits = &properties->limits;
    OVERRIDE(properties->apiVersion, "VERSION");
    OVERRIDE(limits->maxMemoryAllocationCount, "ALLOCATIONS");
    OVERRIDE(limits->maxComputeWorkGroupInvocations, "INVOCATIONS");
    for (int axis = 0; axis < 3; axis++) {
        OVERRIDE(limits->maxComputeWorkGroupSize[axis], "INVOCATIONS");
    }
    OVERRIDE(limits->maxComputeSharedMemorySize, "SHARED_BYTES");
    OVERRIDE(limits->minStorageBufferOffsetAlignment, "ALIGNMENT");
    OVERRIDE(limits->nonCoherentAtomSize, "ALIGNMENT");
    OVERRIDE(limits->maxComputeWorkGroupCount[0], "WORKGROUPS_X");
    OVERRIDE(limits->maxComputeWorkGroupCount[1], "WORKGROUPS_Y");
    OVERRIDE(limits->maxStorageBufferRange, "BUFFER_RANGE");
    OVERRIDE(limits->maxPerStageDescriptorStorageBuffers, "STORAGE_BUFFERS");
    if (mock_setting("DISCRETE")) {
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    }
}

void mock_GetPhysicalDeviceProperties(VkPhysicalDevice device,
                                      VkPhysicalDeviceProperties *properties) {
    next.GetPhysicalDeviceProperties(device, properties);
    override_properties(properties);
}

void mock_GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                       VkPhysicalDeviceProperties2 *properties) {
    next.GetPhysicalDeviceProperties2(device, properties);
    override_properties(&properties->properties);
    for (VkBaseOutStructure *item = properties->pNext; item; item = item->pNext) {
        if (item->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES) {
            VkPhysicalDeviceMaintenance3Properties *limits = (void *)item;
            OVERRIDE(limits->maxMemoryAllocationSize, "ALLOCATION_BYTES");
        } else if (item->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) {
            VkPhysicalDeviceVulkan11Properties *limits = (void *)item;
            OVERRIDE(limits->maxMemoryAllocationSize, "ALLOCATION_BYTES");
        }
    }
}

static void hide_float16(VkBaseOutStructure *item) {
    switch (item->sType) {
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES:
        ((VkPhysicalDevice16BitStorageFeatures *)item)->storageBuffer16BitAccess = VK_FALSE;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES:
        ((VkPhysicalDeviceVulkan11Features *)item)->storageBuffer16BitAccess = VK_FALSE;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES:
        ((VkPhysicalDeviceShaderFloat16Int8Features *)item)->shaderFloat16 = VK_FALSE;
        break;
    case VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES:
        ((VkPhysicalDeviceVulkan12Features *)item)->shaderFloat16 = VK_FALSE;
        break;
    default:
        break;
    }
}

void mock_GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *features) {
    next.GetPhysicalDeviceFeatures2(device, features);
    for (VkBaseOutStructure *item = features->pNext; item; item = item->pNext) {
        if (mock_setting("NO_FLOAT16")) {
            hide_float16(item);
        }
    }
}
