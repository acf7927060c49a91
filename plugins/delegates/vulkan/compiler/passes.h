/* What turns a builder's steps into a program, in the order in which it happens. */
#ifndef GE_VULKAN_COMPILER_PASSES_H
#define GE_VULKAN_COMPILER_PASSES_H

#include "builder.h"

/* The range at the start of the outputs that holds the status word. */
enum { GPU_STATUS_BYTES = 16 };

/* fuse.c: makes elementwise steps the epilogues of the steps that compute their operands. */
void gpu_fuse(gpu_builder *builder);

/* pool.c: gives the buffers of the pool, the inputs and the outputs their ranges, and sets the
 * program's sizes. An input that no step reads gets none. */
void gpu_plan_memory(gpu_builder *builder, gpu_program *program);

/* Constants on the device. It starts zeroed, and takes one thread at a time. */
typedef struct gpu_store {
    struct gpu_stored *entries;
    struct gpu_block *blocks;
} gpu_store;

/* store.c: gives the constants their ranges, and uploads those that the store lacks. With `lasting`
 * they are the ones that are the same for all shapes, and without it the others. Returns the bytes
 * that it uploaded. */
int64_t gpu_store_constants(gpu_builder *builder, gpu_device *device, gpu_store *store,
                            bool lasting);
void gpu_store_clear(gpu_store *store);

/* dispatches.c: sets the program's dispatches, which last as long as the builder. Returns the bytes
 * that they read and write, with each element once for each dispatch. */
int64_t gpu_list_dispatches(gpu_builder *builder, gpu_program *program);

/* shaders.c */
const gpu_shader *gpu_find_shader(gpu_kernel kernel, bool has_halves);

#endif
