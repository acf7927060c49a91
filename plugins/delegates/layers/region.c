/* Caches a region's compiled plans: one for each set of shapes and each concurrent caller. */
#include "lowering.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Each holds a copy of the weights. Beyond this, one is dropped for each that is compiled. */
#define MAX_CACHED_PLANS 4
#define FLOPS_PER_NS 30

typedef struct cached_plan {
    struct cached_plan *next;
    layer_plan plan;
    ge_tensor inputs[];
} cached_plan;

typedef struct region_state {
    layer_device *device;
    const ge_graph *graph;
    int32_t input_count;
    pthread_mutex_t lock;
    cached_plan *idle; /* the one that was used last comes first */
} region_state;

ge_status layer_fail(ge_error *error, ge_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

static void destroy(const region_state *self, cached_plan *item) {
    if (item) {
        self->device->backend->release(self->device, &item->plan);
        layer_free_plan(&item->plan);
        free(item);
    }
}

/* Without a call, it compiles for the shapes that the region's inputs always have. */
static ge_status compile(const region_state *self, const ge_call *call, cached_plan **result,
                         ge_error *error) {
    const layer_backend *backend = self->device->backend;
    cached_plan *item = calloc(1, sizeof *item + self->input_count * sizeof *item->inputs);
    for (int32_t i = 0; item && i < self->input_count; i++) {
        item->inputs[i] = call ? *call->in[i] : *ge_value_tensor(ge_graph_input(self->graph, i));
    }
    ge_status status =
        item ? layer_lower(backend, self->graph, item->inputs, &item->plan, error) : GE_NO_MEMORY;
    if (status == GE_OK) {
        status = backend->compile(self->device, &item->plan, call ? call->threads : 1, error);
    }
    status = status == GE_OK ? layer_plan_memory(&item->plan) : status;
    if (status == GE_NO_MEMORY) {
        layer_fail(error, status, "out of memory");
    }
    *result = status == GE_OK ? item : NULL;
    destroy(self, status == GE_OK ? NULL : item);
    return status;
}

static bool fits(const cached_plan *item, const ge_call *call) {
    for (int32_t i = 0; i < call->in_count; i++) {
        const ge_tensor *x = call->in[i];
        if (memcmp(item->inputs[i].shape, x->shape, x->rank * sizeof *x->shape) != 0) {
            return false;
        }
    }
    return true;
}

/* Takes a plan for the call's shapes out of the list, or compiles one. */
static cached_plan *acquire(const ge_call *call) {
    region_state *self = (region_state *)call->state;
    pthread_mutex_lock(&self->lock);
    cached_plan **link = &self->idle;
    int32_t seen = 1;
    for (; *link && (*link)->next && !fits(*link, call); link = &(*link)->next) {
        seen++;
    }
    cached_plan *item = *link && (seen >= MAX_CACHED_PLANS || fits(*link, call)) ? *link : NULL;
    *link = item ? item->next : *link;
    pthread_mutex_unlock(&self->lock);
    if (item && fits(item, call)) {
        return item;
    }
    destroy(self, item);
    ge_error error = {0};
    if (compile(self, call, &item, &error) != GE_OK) {
        ge_call_fail(call, "%s", error.message);
    }
    return item;
}

static void put_back(const void *state, cached_plan *item) {
    region_state *self = (region_state *)state;
    pthread_mutex_lock(&self->lock);
    item->next = self->idle;
    self->idle = item;
    pthread_mutex_unlock(&self->lock);
}

ge_status layer_prepare(void *self, const ge_graph *region, void **state, ge_error *error) {
    region_state *kept = malloc(sizeof *kept);
    if (!kept) {
        return GE_NO_MEMORY;
    }
    *kept = (region_state){self, region, 0, PTHREAD_MUTEX_INITIALIZER, NULL};
    bool is_fixed = !kept->device->backend->depends_on_threads;
    for (; ge_graph_input(region, kept->input_count); kept->input_count++) {
        const ge_value *input = ge_graph_input(region, kept->input_count);
        is_fixed = is_fixed && ge_tensor_count(ge_value_tensor(input)) >= 0;
    }
    ge_status status = is_fixed ? compile(kept, NULL, &kept->idle, error) : GE_OK;
    if (status != GE_OK) {
        free(kept);
        return status;
    }
    *state = kept;
    return GE_OK;
}

ge_status layer_resize(ge_call *call, ge_setup *setup) {
    cached_plan *item = acquire(call);
    if (!item) {
        return GE_FAILED;
    }
    setup->scratch_bytes = item->plan.scratch_bytes;
    setup->flops = item->plan.flops;
    setup->cost_ns = 200.0 * item->plan.layer_count + item->plan.flops / FLOPS_PER_NS;
    put_back(call->state, item);
    return GE_OK;
}

ge_status layer_execute(ge_call *call) {
    layer_device *device = ((const region_state *)call->state)->device;
    cached_plan *item = acquire(call);
    if (!item) {
        return GE_FAILED;
    }
    for (int32_t i = 0; i < item->plan.buffer_count; i++) {
        layer_buffer *buffer = &item->plan.buffers[i];
        buffer->bound = buffer->constant ? buffer->bound : NAN;
    }
    ge_status status = device->backend->run(device, &item->plan, call);
    put_back(call->state, item);
    return status;
}

void layer_release(void *state) {
    region_state *self = state;
    for (cached_plan *next; self->idle; self->idle = next) {
        next = self->idle->next;
        destroy(self, self->idle);
    }
    pthread_mutex_destroy(&self->lock);
    free(self);
}
