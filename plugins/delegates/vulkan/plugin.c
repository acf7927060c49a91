/* The vulkan delegate: its options, and the lifetimes of its device and its regions.
 *
 * For each set of shapes, ops/ lowers a region's nodes to the steps of compiler/, which fuses them,
 * plans their memory and specialises shaders/ for them. runtime/ runs the result. */
#include "lower.h"
#include "plan.h"

#include <stdlib.h>

typedef struct instance {
    gpu_device *device;
    ge_error refusal; /* the host offers one model's nodes in turn */
} instance;

static bool read_option(const char *option, gpu_options *options) {
    static const char device[] = "device=";
    if (strncmp(option, device, strlen(device)) == 0) {
        const char *digits = option + strlen(device);
        options->device = strtoll(digits, NULL, 10);
        return *digits && digits[strspn(digits, "0123456789")] == '\0';
    }
    if (strcmp(option, "precision=float32") == 0 || strcmp(option, "precision=float16") == 0) {
        options->float16 = strcmp(option, "precision=float16") == 0;
        return true;
    }
    options->software = strcmp(option, "software=1") == 0;
    return options->software || strcmp(option, "software=0") == 0;
}

static ge_status start(const ge_graph *model, const char *const *words, void **self,
                       ge_error *error) {
    gpu_options options = {.device = -1};
    for (; *words; words++) {
        if (!read_option(*words, &options)) {
            return gpu_fail(error, GE_INVALID,
                            "'%s' is none of its options: device=N, precision=float32|float16 and "
                            "software=0|1",
                            *words);
        }
    }
    instance *made = calloc(1, sizeof *made);
    ge_status status = made ? gpu_device_open(model, &options, &made->device, error) : GE_NO_MEMORY;
    if (status != GE_OK) {
        free(made);
        return status;
    }
    *self = made;
    return GE_OK;
}

static void finish(void *self) {
    gpu_device_close(((instance *)self)->device);
    free(self);
}

static const char *refuse(void *pointer, const ge_node *node) {
    instance *self = pointer;
    return gpu_refuse(gpu_device_limits(self->device), node, &self->refusal);
}

static ge_status prepare(void *self, const ge_graph *graph, void **state, ge_error *error) {
    gpu_region *region = malloc(sizeof *region);
    if (!region) {
        return gpu_fail(error, GE_NO_MEMORY, "there is no memory for it");
    }
    *region = (gpu_region){graph, ((instance *)self)->device, .lock = PTHREAD_MUTEX_INITIALIZER};
    *state = region;
    return GE_OK;
}

static void release(void *state) {
    gpu_region *region = state;
    gpu_store_clear(&region->weights);
    pthread_mutex_destroy(&region->lock);
    free(region);
}

static ge_status init(ge_registry *registry) {
    /* It has no open_session, since a stream would then run one frame at a time. */
    static const ge_delegate delegate = {
        .name = "vulkan",
        .summary = "Runs networks on a GPU, by Vulkan's compute shaders.",
        .flags = GE_DELEGATE_REENTRANT | GE_DELEGATE_TAKES_SHAPES,
        .start = start,
        .finish = finish,
        .refuse = refuse,
        .prepare = prepare,
        .resize = gpu_resize,
        .execute = gpu_execute,
        .release = release,
        .list_devices = gpu_list_devices,
    };
    return ge_register_delegate(registry, &delegate);
}

GE_PLUGIN(vulkan, "the Vulkan delegate", init);
