/* Uploads constants: in place on unified memory, and else through a temporary staging buffer. */
#include "device.h"

#include <stdlib.h>

static const char action[] = "upload constants";

static VkResult copy(gpu_device *device, gpu_commands *commands, const gpu_memory *from,
                     const gpu_memory *to) {
    GPU_TRY(gpu_commands_begin(device, 0, commands));
    gpu_commands_copy(commands, from, to);
    gpu_commands_barrier(commands, GPU_STAGE_TRANSFER, GPU_STAGE_COMPUTE);
    GPU_TRY(gpu_vk.EndCommandBuffer(commands->buffer));
    GPU_TRY(gpu_commands_submit(device, commands));
    return gpu_commands_wait(device, commands, NULL);
}

static ge_status upload(gpu_device *device, int64_t bytes, ge_filler fill, void *context,
                        gpu_staged *buffers, ge_error *error) {
    GE_TRY(gpu_staged_create(device, bytes, GPU_HOST_WRITES, buffers, error));
    fill(context, buffers->host.mapped);
    VkResult result = gpu_memory_flush(device, &buffers->host);
    if (result == VK_SUCCESS && buffers->device.handle) {
        gpu_commands commands = {0};
        result = copy(device, &commands, &buffers->host, &buffers->device);
        gpu_commands_destroy(device, &commands);
        gpu_memory_destroy(device, &buffers->host);
    }
    return gpu_check(result, action, error);
}

ge_status gpu_constants_upload(gpu_device *device, int64_t bytes, ge_filler fill, void *context,
                               gpu_constants **constants, ge_error *error) {
    gpu_constants *self = calloc(1, sizeof *self);
    if (!self) {
        return gpu_check(VK_ERROR_OUT_OF_HOST_MEMORY, action, error);
    }
    self->device = device;
    ge_status status = upload(device, bytes, fill, context, &self->buffers, error);
    if (status == GE_OK) {
        *constants = self;
    } else {
        gpu_constants_free(self);
    }
    return status;
}

void gpu_constants_free(gpu_constants *constants) {
    if (constants) {
        gpu_staged_destroy(constants->device, &constants->buffers);
        free(constants);
    }
}
