/* Lets the kernels of one program share what they make of the same constants. */
#ifndef GE_CORE_KERNEL_SHARE_H
#define GE_CORE_KERNEL_SHARE_H

#include "kernel.h"

/* It lasts while the kernels are created. Start it with only its arena. */
typedef struct ge_shared_memory {
    ge_arena *arena;
    ge_map entries;
} ge_shared_memory;

const void *ge_host_call_share(ge_call *call, uint32_t inputs, uint64_t recipe, size_t bytes,
                               ge_filler fill, void *context);

#endif
