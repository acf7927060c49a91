/* The engine's worker threads. */
#ifndef GE_EXECUTOR_POOL_H
#define GE_EXECUTOR_POOL_H

#include "heap.h"

typedef struct ge_pool ge_pool;

/* Of the options it reads `threads`, `bind` and `bind_caller`. */
ge_status ge_pool_create(ge_heap *heap, const ge_engine_options *options, ge_pool **pool,
                         ge_error *error);
void ge_pool_destroy(ge_pool *pool);
/* Counts the caller. */
int32_t ge_pool_threads(const ge_pool *pool);
/* A parallel loop outside any run, with no scratch; it fits ge_parallel.run. */
void ge_pool_parallel_for(void *pool, int64_t count, ge_task task, void *context);

#endif
