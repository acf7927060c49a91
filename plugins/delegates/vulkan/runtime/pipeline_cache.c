/* Keeps the device's pipeline cache in a file of the model's cache folder.
 *
 * Drivers trust that data, so the file starts with its length and a checksum. That also covers the
 * name of the file, which identifies the device and the driver. */
#include "device.h"

#include <gengine/kit/map.h>
#include <gengine/kit/output.h>

enum { MOST_BYTES = 64 << 20 };

static uint64_t checksum(const char *path, const char *data, size_t size) {
    const char *name = path + ge_path_folder_length(path);
    return ge_hash(ge_hash(0, name, strlen(name)), data, size);
}

static char *path_in(const char *folder, const VkPhysicalDeviceProperties *device) {
    char uuid[2 * VK_UUID_SIZE + 1];
    for (size_t i = 0; i < VK_UUID_SIZE; i++) {
        snprintf(uuid + 2 * i, 3, "%02x", device->pipelineCacheUUID[i]);
    }
    char *path;
    return asprintf(&path, "%s/vulkan-%04x-%04x-%08x-%s.pipelines", folder, device->vendorID,
                    device->deviceID, device->driverVersion, uuid) < 0
               ? NULL
               : path;
}

/* The data to free, or NULL unless the file is whole. */
static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return NULL;
    }
    uint64_t header[2]; /* the length and the checksum */
    bool fits = fread(header, sizeof header, 1, file) == 1 && header[0] <= MOST_BYTES;
    char *data = fits ? malloc(header[0] + 1) : NULL;
    if (data && fread(data, 1, header[0] + 1, file) == header[0] &&
        checksum(path, data, header[0]) == header[1]) {
        *size = header[0];
    } else {
        free(data);
        data = NULL;
    }
    fclose(file);
    return data;
}

/* Returns an errno, or 0. */
static int write_file(const char *path, const char *data, size_t size) {
    uint64_t header[2] = {size, checksum(path, data, size)};
    ge_output output;
    ge_output_open(&output, path);
    ge_output_write(&output, header, sizeof header);
    ge_output_write(&output, data, size);
    ge_output_commit(&output, ge_output_close(&output));
    return output.failure;
}

VkResult gpu_pipeline_cache_load(gpu_device *device) {
    gpu_pipeline_cache *cache = &device->cache;
    const char *folder = ge_graph_cache_dir(device->model);
    cache->path = folder ? path_in(folder, &device->adapter.properties) : NULL;
    char *data = cache->path ? read_file(cache->path, &cache->saved_bytes) : NULL;
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = cache->saved_bytes,
                                      .pInitialData = data};
    VkResult result = GPU_CREATE(PipelineCache, device, &info, &cache->handle);
    free(data);
    return result;
}

/* Returns whether to save it again. */
static bool save(gpu_device *device, gpu_pipeline_cache *cache) {
    size_t size = 0;
    if (gpu_vk.GetPipelineCacheData(device->handle, cache->handle, &size, NULL) != VK_SUCCESS ||
        size <= cache->saved_bytes) {
        return true;
    }
    /* Vulkan cannot drop single pipelines, so the next load starts afresh. */
    if (size > MOST_BYTES) {
        unlink(cache->path);
        return false;
    }
    int failure = 0;
    char *data = calloc(size, 1);
    /* If it has grown meanwhile, the thread that grew it is about to save it. */
    if (data &&
        gpu_vk.GetPipelineCacheData(device->handle, cache->handle, &size, data) == VK_SUCCESS) {
        failure = write_file(cache->path, data, size);
        cache->saved_bytes = size;
    }
    free(data);
    if (failure) {
        ge_graph_log(device->model, GE_LOG_WARNING,
                     "vulkan: cannot write the pipeline cache %s: %s", cache->path,
                     strerror(failure));
    }
    return !failure;
}

void gpu_pipeline_cache_save(gpu_device *device) {
    gpu_pipeline_cache *cache = &device->cache;
    pthread_mutex_lock(&cache->mutex);
    if (cache->path && !save(device, cache)) {
        free(cache->path);
        cache->path = NULL;
    }
    pthread_mutex_unlock(&cache->mutex);
}
