/* Reference-counted blocks of memory, and a session's pool of those that are not in use. */
#ifndef GE_EXECUTOR_MEMORY_BLOCK_H
#define GE_EXECUTOR_MEMORY_BLOCK_H

#include "base/arena.h"
#include "free_list.h"

#include <stdalign.h>

/* A session that holds less in blocks, or in text, keeps it. */
#define GE_WORTH_GIVING_BACK ((size_t)256 << 10)

typedef struct ge_block {
    ge_free_node free_node;
    int32_t size_class;
    _Atomic int32_t references;
    size_t capacity;
    uint64_t epoch;     /* the pool's, when it was last taken */
    atomic_size_t used; /* bytes that some tensor covers; the rest is for ge_block_extend */
    bool is_lasting;    /* see ge_block_take_lasting */
    /* A state has moved on to a larger block, so this size may not be needed again. Relaxed: the
     * count of references orders it. */
    atomic_bool is_outgrown;
    alignas(GE_ALIGNMENT) char data[];
} ge_block;

typedef struct ge_block_pool {
    ge_heap *heap;
    int32_t threads;
    bool is_shared;      /* whether more than one thread may be using it */
    ge_free_list *lists; /* by thread and size class, and then those of large lasting blocks */
    /* Relaxed, for they only guide giving memory back. */
    atomic_size_t bytes; /* of all its blocks */
    _Atomic uint64_t epoch;
    atomic_int in_use; /* blocks, for assertions */
} ge_block_pool;

bool ge_block_pool_init(ge_block_pool *pool, ge_arena *arena, int32_t threads);
/* Starts an epoch, and returns its number. */
static inline uint64_t ge_block_pool_mark(ge_block_pool *pool) {
    return atomic_fetch_add_explicit(&pool->epoch, 1, memory_order_relaxed) + 1;
}
/* Frees the blocks that are not in use, and were last taken before this epoch. */
void ge_block_pool_trim_before(ge_block_pool *pool, uint64_t epoch);
static inline void ge_block_pool_trim(ge_block_pool *pool) {
    ge_block_pool_trim_before(pool, UINT64_MAX);
}

/* With one reference and any contents; NULL if memory ran out. */
ge_block *ge_block_take(ge_block_pool *pool, int32_t thread, size_t bytes);
/* For a growing state. It does not get the larger block of an activation, which would stay in use
 * and be made again, once for each of a model's caches. */
ge_block *ge_block_take_lasting(ge_block_pool *pool, int32_t thread, size_t bytes);
/* Copies a tensor, with its data and text in a new block. `copy` may be `tensor`. NULL if memory
 * ran out. */
ge_block *ge_block_copy(ge_block_pool *pool, int32_t thread, const ge_tensor *tensor,
                        ge_tensor *copy);
/* Accepts NULL. */
void ge_block_release(ge_block_pool *pool, int32_t thread, ge_block *block);

/* Relaxed, for the caller holds a reference already. */
static inline ge_block *ge_block_retain(ge_block *block) {
    assert(block->references > 0);
    atomic_fetch_add_explicit(&block->references, 1, memory_order_relaxed);
    return block;
}

/* Claims the `bytes` that follow `end`, if there is room and no tensor reaches beyond `end`. */
bool ge_block_extend(ge_block *block, const char *end, size_t bytes);

#endif
