/* Loads Vulkan on first use, and turns its results into messages.
 *
 * The instance is never destroyed. That would unload the drivers, of which some leave threads and
 * exit handlers behind, and some cannot be loaded more than a few times. */
#include "library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __ANDROID__
#define LOADER "libvulkan.so"
#else
#define LOADER "libvulkan.so.1"
#endif

#define FIND(instance, name) ((PFN_vk##name)gpu_vk.GetInstanceProcAddr(instance, "vk" #name))

gpu_library gpu_vk;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void gpu_library_lock(void) {
    pthread_mutex_lock(&mutex);
}

void gpu_library_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

ge_status gpu_fail(ge_error *error, ge_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return error->status = status;
}

ge_status gpu_check(VkResult result, const char *action, ge_error *error) {
    switch (result) {
    case VK_SUCCESS:
        return GE_OK;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
        return gpu_fail(error, GE_NO_MEMORY, "cannot %s: out of host memory", action);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        return gpu_fail(error, GE_NO_MEMORY, "cannot %s: out of device memory", action);
    case VK_ERROR_TOO_MANY_OBJECTS:
        return gpu_fail(error, GE_NO_MEMORY, "cannot %s: the device allows no more", action);
    case VK_ERROR_DEVICE_LOST:
        return gpu_fail(error, GE_FAILED, "cannot %s: the device was lost", action);
    default:
        return gpu_fail(error, GE_FAILED, "cannot %s: Vulkan error %d", action, (int)result);
    }
}

bool gpu_has_extension(const VkExtensionProperties *list, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(list[i].extensionName, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool instance_has(const char *extension) {
    PFN_vkEnumerateInstanceExtensionProperties enumerate =
        FIND(NULL, EnumerateInstanceExtensionProperties);
    uint32_t count = 0;
    VkExtensionProperties *list =
        enumerate(NULL, &count, NULL) >= 0 ? calloc(count + 1, sizeof *list) : NULL;
    bool found =
        list && enumerate(NULL, &count, list) >= 0 && gpu_has_extension(list, count, extension);
    free(list);
    return found;
}

static VkResult create_instance(VkInstance *instance) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pEngineName = "gengine",
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    if (instance_has(portability)) {
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
        info.enabledExtensionCount = 1;
        info.ppEnabledExtensionNames = &portability;
    }
    return FIND(NULL, CreateInstance)(&info, NULL, instance);
}

ge_status gpu_library_load(ge_error *error) {
    if (gpu_vk.instance) {
        return GE_OK;
    }
    void *loader = dlopen(LOADER, RTLD_NOW | RTLD_LOCAL);
    if (!loader) {
        return gpu_fail(error, GE_UNSUPPORTED, "there is no Vulkan loader: %s", dlerror());
    }
    gpu_vk.GetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
    if (!gpu_vk.GetInstanceProcAddr || !FIND(NULL, EnumerateInstanceVersion)) {
        return gpu_fail(error, GE_UNSUPPORTED, LOADER " is not a loader of Vulkan 1.1 or later");
    }
    VkInstance instance;
    VkResult result = create_instance(&instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER || result == VK_ERROR_INITIALIZATION_FAILED) {
        return gpu_fail(error, GE_UNSUPPORTED, "there is no Vulkan driver that works");
    }
    GE_TRY(gpu_check(result, "start Vulkan", error));
    bool is_complete = true;
#define LOAD(name) is_complete &= (gpu_vk.name = FIND(instance, name)) != NULL;
    GPU_FUNCTIONS(LOAD)
    if (!is_complete) {
        FIND(instance, DestroyInstance)(instance, NULL);
        return gpu_fail(error, GE_UNSUPPORTED, LOADER " lacks a function of Vulkan 1.1");
    }
    gpu_vk.instance = instance;
    return GE_OK;
}
