/* Copies that end early if the run is cancelled, as the loops of <gengine/kit/parallel.h> do. */
#ifndef GE_OPS_PRIMITIVES_COPY_H
#define GE_OPS_PRIMITIVES_COPY_H

#include <gengine/kit/parallel.h>

/* The bytes that are copied between two calls of ge_call_cancelled. */
#define OPS_POLL_BYTES (1 << 20)

/* memcpy, without a call for the sizes of single elements. */
static inline void ops_copy_bytes(void *target, const void *source, int64_t size) {
    if (size == 4) {
        memcpy(target, source, 4);
    } else if (size == 8) {
        memcpy(target, source, 8);
    } else if (size == 1) {
        memcpy(target, source, 1);
    } else {
        memcpy(target, source, size);
    }
}

/* memcpy and memset that poll between chunks. */
static inline void ops_copy(const ge_call *call, void *target, const void *source, int64_t size) {
    if (size <= OPS_POLL_BYTES) {
        ops_copy_bytes(target, source, size);
        return;
    }
    GE_FOR_CHUNKS(call, first, end, size, OPS_POLL_BYTES) {
        memcpy((char *)target + first, (const char *)source + first, end - first);
    }
}

static inline void ops_clear(const ge_call *call, void *target, int64_t size) {
    GE_FOR_CHUNKS(call, first, end, size, OPS_POLL_BYTES) {
        memset((char *)target + first, 0, end - first);
    }
}

/* For a kernel to return early with, before it relies on work that may be unfinished. */
static inline ge_status ops_check_cancelled(const ge_call *call) {
    return ge_call_cancelled(call) ? GE_CANCELLED : GE_OK;
}

#endif
