/* The engine's worker threads. */
#include "pool.h"

struct ge_pool {
    ge_heap *heap;
    int32_t threads;
};

ge_status ge_pool_create(ge_heap *heap, const ge_engine_options *options, ge_pool **pool,
                         ge_error *error) {
    *pool = ge_heap_allocate(heap, sizeof **pool);
    if (!*pool) {
        return ge_heap_fail(heap, error);
    }
    **pool = (ge_pool){heap, options->threads > 0 ? options->threads : 1};
    return GE_OK;
}

void ge_pool_destroy(ge_pool *pool) {
    if (pool) {
        ge_heap_free(pool->heap, pool, sizeof *pool);
    }
}

int32_t ge_pool_threads(const ge_pool *pool) {
    return pool->threads;
}

void ge_pool_parallel_for(void *pool, int64_t count, ge_task task, void *context) {
    (void)pool;
    for (int64_t i = 0; i < count; i++) {
        task(context, i, NULL);
    }
}
