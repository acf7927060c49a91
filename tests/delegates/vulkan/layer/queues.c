/* Several queues on top of lavapipe's one, and a device that is slow or gets lost. */
#include "mock.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum { FAMILY_COUNT = 3, MOST_QUEUES = 256 };

static const VkQueueFamilyProperties discrete_families[FAMILY_COUNT] = {
    {VK_QUEUE_TRANSFER_BIT, 2, 64, {1, 1, 1}},
    {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 4, 64, {1, 1, 1}},
    {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, 4, 64, {1, 1, 1}}};

/* A dispatchable handle, which starts with the loader's table. */
typedef struct queue {
    void *table;
    VkQueue real;
} queue;

/* The lock also keeps two of these from using the real queue at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static queue queues[MOST_QUEUES];
static int64_t idle_at; /* in nanoseconds */

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

void mock_GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t *count,
                                                 VkQueueFamilyProperties *families) {
    if (!mock_setting("DISCRETE")) {
        next.GetPhysicalDeviceQueueFamilyProperties(device, count, families);
        return;
    }
    *count = families && *count < FAMILY_COUNT ? *count : FAMILY_COUNT;
    if (families) {
        memcpy(families, discrete_families, *count * sizeof *families);
    }
}

void mock_GetPhysicalDeviceQueueFamilyProperties2(VkPhysicalDevice device, uint32_t *count,
                                                  VkQueueFamilyProperties2 *families) {
    VkQueueFamilyProperties plain[FAMILY_COUNT];
    *count = families && *count < FAMILY_COUNT ? *count : FAMILY_COUNT;
    mock_GetPhysicalDeviceQueueFamilyProperties(device, count, plain);
    for (uint32_t i = 0; families && i < *count; i++) {
        families[i].queueFamilyProperties = plain[i];
    }
}

/* A handle is used again long after its device is gone. */
void mock_GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *handle) {
    (void)family;
    (void)index;
    queue *self = &queues[mock_count("GetDeviceQueue", 1) % MOST_QUEUES];
    next.GetDeviceQueue(device, 0, 0, &self->real);
    self->table = *(void **)self->real = *(void **)device;
    *handle = (VkQueue)self;
}

static bool is_lost(void) {
    int64_t number = mock_count("submissions and waits", 1);
    return mock_setting("LOSE") && number >= mock_setting("LOSE");
}

VkResult mock_QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *submissions,
                          VkFence fence) {
    if (is_lost()) {
        return VK_ERROR_DEVICE_LOST;
    }
    if (mock_fails("QueueSubmit")) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    mock_peak("most in flight", mock_count("in flight", fence != VK_NULL_HANDLE));
    pthread_mutex_lock(&lock);
    idle_at = now() + mock_setting("DELAY") * 1000000;
    VkResult result = next.QueueSubmit(((queue *)handle)->real, count, submissions, fence);
    pthread_mutex_unlock(&lock);
    return result;
}

VkResult mock_QueueWaitIdle(VkQueue handle) {
    pthread_mutex_lock(&lock);
    VkResult result = next.QueueWaitIdle(((queue *)handle)->real);
    pthread_mutex_unlock(&lock);
    return is_lost() ? VK_ERROR_DEVICE_LOST : result;
}

VkResult mock_DeviceWaitIdle(VkDevice device) {
    VkResult result = next.DeviceWaitIdle(device);
    return is_lost() ? VK_ERROR_DEVICE_LOST : result;
}

/* Says whether the delay ended within `timeout`. */
static bool sleep_while_busy(uint64_t timeout) {
    pthread_mutex_lock(&lock);
    int64_t left = idle_at - now();
    pthread_mutex_unlock(&lock);
    if (left <= 0) {
        return true;
    }
    int64_t span = (uint64_t)left < timeout ? left : (int64_t)timeout;
    nanosleep(&(struct timespec){span / 1000000000, span % 1000000000}, NULL);
    return span == left;
}

VkResult mock_WaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all,
                            uint64_t timeout) {
    mock_count("waits of under a millisecond", timeout < 1000000);
    VkResult result = sleep_while_busy(timeout)
                          ? next.WaitForFences(device, count, fences, all, timeout)
                          : VK_TIMEOUT;
    if (result != VK_SUCCESS) {
        return result;
    }
    /* A lost device has ended its work, so the real one must have too. */
    mock_count("in flight", -(int64_t)count);
    return is_lost() ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}

VkResult mock_GetFenceStatus(VkDevice device, VkFence fence) {
    VkResult result = mock_WaitForFences(device, 1, &fence, VK_TRUE, 0);
    return result == VK_TIMEOUT ? VK_NOT_READY : result;
}
