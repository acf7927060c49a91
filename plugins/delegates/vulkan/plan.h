/* A region at one set of shapes: its program, and where its inputs and outputs lie. */
#ifndef GE_VULKAN_PLAN_H
#define GE_VULKAN_PLAN_H

#include "compiler/passes.h"

#include <pthread.h>

typedef struct gpu_region {
    const ge_graph *graph;
    gpu_device *device;
    pthread_mutex_t lock;   /* of the rest */
    gpu_store weights;      /* shared by all shapes */
    struct gpu_plan *plans; /* shared by sessions, and by the frames of a stream */
} gpu_region;

/* An input or an output, whose elements are floats on the device. */
typedef struct gpu_port {
    ge_tensor tensor; /* with data only for an output that follows from shapes */
    int64_t offset;   /* in bytes, or -1 if the device does not see it */
} gpu_port;

typedef struct gpu_plan {
    struct gpu_plan *next;
    gpu_region *region;
    int32_t users;
    double flops;
    gpu_executable *executable; /* NULL if there is nothing to compute */
    gpu_store tables;           /* the constants of these shapes alone */
    int32_t port_count;
    gpu_port ports[]; /* the inputs, and then the outputs */
} gpu_plan;

/* plan.c: the delegate's resize, with a gpu_region as the state. */
ge_status gpu_resize(ge_call *call, ge_setup *setup);
/* transfer.c: its execute. */
ge_status gpu_execute(ge_call *call);

#endif
