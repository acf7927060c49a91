/* Runs a program, and gives each of the runs that overlap a lane of its own. */
#include "device.h"

#include <stdlib.h>
#include <time.h>

typedef enum lane_state { ABSENT, FREE, TAKEN } lane_state;

struct gpu_executable {
    gpu_device *device;
    gpu_launches launches;
    uint32_t first_queue;
    gpu_lane lanes[GPU_LANES]; /* each belongs to the run that has taken it */

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t released;
    lane_state states[GPU_LANES];
    bool is_full; /* another lane could not be made */
};

ge_status gpu_executable_create(gpu_device *device, const gpu_program *program,
                                gpu_executable **executable, ge_error *error) {
    gpu_executable *self = calloc(1, sizeof *self);
    if (!self) {
        return gpu_check(VK_ERROR_OUT_OF_HOST_MEMORY, "create a program", error);
    }
    self->device = device;
    self->first_queue = atomic_fetch_add_explicit(&device->next_queue, 1, memory_order_relaxed);
    self->states[0] = FREE;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->released, &attributes);
    pthread_condattr_destroy(&attributes);

    ge_status status = gpu_launches_create(device, program, &self->launches, error);
    if (status == GE_OK) {
        gpu_pipeline_cache_save(device);
        status =
            gpu_lane_create(device, &self->launches, self->first_queue, &self->lanes[0], error);
    }
    if (status == GE_OK) {
        *executable = self;
    } else {
        gpu_executable_free(self);
    }
    return status;
}

void gpu_executable_free(gpu_executable *executable) {
    if (!executable) {
        return;
    }
    for (int32_t i = 0; i < GPU_LANES; i++) {
        gpu_lane_destroy(executable->device, &executable->lanes[i]);
    }
    gpu_launches_destroy(executable->device, &executable->launches);
    pthread_cond_destroy(&executable->released);
    pthread_mutex_destroy(&executable->mutex);
    free(executable);
}

int32_t gpu_executable_pipelines(const gpu_executable *executable) {
    int32_t count = 0;
    for (int32_t i = 0; i < executable->launches.count; i++) {
        count += executable->launches.items[i].owns_pipeline;
    }
    return count;
}

/* With the mutex held: takes a lane in this state, or returns -1. */
static int32_t take_any(gpu_executable *self, lane_state state) {
    for (int32_t i = 0; i < GPU_LANES; i++) {
        if (self->states[i] == state) {
            self->states[i] = TAKEN;
            return i;
        }
    }
    return -1;
}

/* With the mutex held, which it lets go meanwhile: makes and takes a lane, or returns -1. */
static int32_t take_new(gpu_executable *self) {
    int32_t index = self->is_full ? -1 : take_any(self, ABSENT);
    if (index < 0) {
        return -1;
    }
    pthread_mutex_unlock(&self->mutex);
    gpu_lane *lane = &self->lanes[index];
    ge_error error;
    ge_status status =
        gpu_lane_create(self->device, &self->launches, self->first_queue + index, lane, &error);
    if (status != GE_OK) {
        gpu_lane_destroy(self->device, lane);
        ge_graph_log(self->device->model, GE_LOG_INFO, "vulkan: fewer runs will overlap: %s",
                     error.message);
    }
    pthread_mutex_lock(&self->mutex);
    if (status != GE_OK) {
        self->states[index] = ABSENT;
        self->is_full = true;
        return take_any(self, FREE);
    }
    return index;
}

/* Returns -1 if the call is cancelled first. */
static int32_t take_lane(gpu_executable *self, const ge_call *call) {
    pthread_mutex_lock(&self->mutex);
    int32_t index;
    while ((index = take_any(self, FREE)) < 0 && (index = take_new(self)) < 0 &&
           !ge_call_cancelled(call)) {
        struct timespec end;
        clock_gettime(CLOCK_MONOTONIC, &end);
        end.tv_nsec += GPU_POLL_NANOSECONDS;
        end.tv_sec += end.tv_nsec / 1000000000;
        end.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&self->released, &self->mutex, &end);
    }
    pthread_mutex_unlock(&self->mutex);
    return index;
}

static ge_status report(const ge_call *call, VkResult result) {
    if (result == VK_SUCCESS || result == VK_TIMEOUT) {
        return result == VK_SUCCESS ? GE_OK : GE_CANCELLED;
    }
    ge_error error;
    gpu_check(result, "run on the Vulkan device", &error);
    return ge_call_fail(call, "%s", error.message);
}

static ge_status run_lane(gpu_device *device, gpu_lane *lane, ge_call *call, gpu_transfer upload,
                          gpu_transfer download) {
    /* A cancelled run may still be using the lane. */
    GE_TRY(report(call, gpu_commands_wait(device, &lane->commands, call)));
    GE_TRY(upload(call, lane->inputs.host.mapped));
    GE_TRY(report(call, gpu_memory_flush(device, &lane->inputs.host)));
    GE_TRY(report(call, gpu_commands_submit(device, &lane->commands)));
    GE_TRY(report(call, gpu_commands_wait(device, &lane->commands, call)));
    GE_TRY(report(call, gpu_memory_invalidate(device, &lane->outputs.host)));
    return download(call, lane->outputs.host.mapped);
}

ge_status gpu_executable_run(gpu_executable *executable, ge_call *call, gpu_transfer upload,
                             gpu_transfer download) {
    int32_t index = take_lane(executable, call);
    if (index < 0) {
        return GE_CANCELLED;
    }
    ge_status status =
        run_lane(executable->device, &executable->lanes[index], call, upload, download);
    pthread_mutex_lock(&executable->mutex);
    executable->states[index] = FREE;
    pthread_cond_signal(&executable->released);
    pthread_mutex_unlock(&executable->mutex);
    return status;
}
