/* Keeps blocks by size class, so that runs stop allocating and changing shapes do not pile up. */
#include "block.h"
#include "base/strings.h"

/* There are four classes from each power of two to the next, from 128 bytes up. */
#define CLASS_OF_POWER(exponent) (4 * ((exponent)-7))
#define CLASS_COUNT CLASS_OF_POWER(sizeof(size_t) < 8 ? 31 : 47)
/* From here on, a block serves requests down to a quarter of its size (REACH classes), and all
 * threads share one free list. */
#define FIRST_LARGE CLASS_OF_POWER(15)
#define REACH 8
/* From here on, a new block replaces a smaller one whose requests it can serve. */
#define FIRST_HUGE CLASS_OF_POWER(20)

static size_t class_bytes(int32_t size_class) {
    return (size_t)(4 + size_class % 4) << (size_class / 4 + 5);
}

static int32_t class_for(size_t bytes) {
    if (bytes <= class_bytes(0)) {
        return 0;
    }
    int32_t exponent = 63 - __builtin_clzll(bytes - 1);
    return CLASS_OF_POWER(exponent) + (int32_t)((bytes - 1) >> (exponent - 2)) - 3;
}

bool ge_block_pool_init(ge_block_pool *pool, ge_arena *arena, int32_t threads) {
    *pool = (ge_block_pool){.heap = arena->heap, .threads = threads};
    pool->lists = ge_arena_aligned(arena, sizeof(ge_free_list) * CLASS_COUNT * (threads + 1));
    return pool->lists != NULL;
}

static void destroy(ge_block_pool *pool, ge_block *block) {
    atomic_fetch_sub_explicit(&pool->bytes, block->capacity, memory_order_relaxed);
    ge_heap_free(pool->heap, block, sizeof *block + block->capacity);
}

void ge_block_pool_trim_before(ge_block_pool *pool, uint64_t epoch) {
    ge_free_list stale = {0};
    for (ge_free_list *list = pool->lists; list < pool->lists + CLASS_COUNT * (pool->threads + 1);
         list++) {
        ge_free_list_lock(list, pool->is_shared);
        for (ge_free_node **at = &list->top, *node = NULL; (node = *at);) {
            if (((const ge_block *)node)->epoch < epoch) {
                *at = node->next;
                ge_free_list_push(&stale, node, false);
            } else {
                at = &node->next;
            }
        }
        ge_spin_unlock(&list->is_locked);
    }
    for (ge_block *block; (block = ge_free_list_pop(&stale, false));) {
        destroy(pool, block);
    }
}

static ge_free_list *large_lists(const ge_block_pool *pool, bool is_lasting) {
    return pool->lists + (is_lasting ? pool->threads * CLASS_COUNT : 0);
}

static ge_block *take_large(ge_block_pool *pool, ge_free_list *lists, int32_t wanted) {
    ge_block *block = NULL;
    for (int32_t i = wanted; !block && i <= wanted + REACH && i < CLASS_COUNT; i++) {
        block = ge_free_list_pop(&lists[i], pool->is_shared);
    }
    for (int32_t i = wanted - 1; !block && i >= wanted - REACH && i >= FIRST_HUGE; i--) {
        ge_block *smaller = ge_free_list_pop(&lists[i], pool->is_shared);
        if (smaller) {
            destroy(pool, smaller);
            break;
        }
    }
    return block;
}

static ge_block *create(ge_block_pool *pool, int32_t size_class) {
    size_t capacity = class_bytes(size_class);
    ge_block *block = ge_heap_allocate(pool->heap, sizeof *block + capacity);
    /* The limit must not be reached on account of blocks that nothing uses. */
    if (!block && atomic_load_explicit(&pool->heap->limit_reached, memory_order_relaxed)) {
        ge_block_pool_trim(pool);
        block = ge_heap_allocate(pool->heap, sizeof *block + capacity);
    }
    if (block) {
        block->size_class = size_class;
        block->capacity = capacity;
        atomic_fetch_add_explicit(&pool->bytes, capacity, memory_order_relaxed);
    }
    return block;
}

static ge_block *take(ge_block_pool *pool, int32_t thread, size_t bytes, bool is_lasting) {
    int32_t wanted = class_for(bytes);
    if (wanted >= CLASS_COUNT) {
        return ge_heap_allocate(pool->heap, SIZE_MAX); /* fails, and notes why */
    }
    ge_block *block = wanted >= FIRST_LARGE
                          ? take_large(pool, large_lists(pool, is_lasting), wanted)
                          : ge_free_lists_pop(&pool->lists[wanted], CLASS_COUNT, pool->threads,
                                              thread, pool->is_shared);
    block = block ? block : create(pool, wanted);
    if (block) {
        assert(block->capacity >= bytes && (uintptr_t)block->data % GE_ALIGNMENT == 0);
        GE_DEBUG_COUNT(&pool->in_use, 1);
        block->epoch = atomic_load_explicit(&pool->epoch, memory_order_relaxed);
        atomic_init(&block->references, 1);
        atomic_init(&block->used, bytes);
        atomic_init(&block->is_outgrown, false);
        block->is_lasting = is_lasting;
    }
    return block;
}

ge_block *ge_block_take(ge_block_pool *pool, int32_t thread, size_t bytes) {
    return take(pool, thread, bytes, false);
}

ge_block *ge_block_take_lasting(ge_block_pool *pool, int32_t thread, size_t bytes) {
    return take(pool, thread, bytes, true);
}

ge_block *ge_block_copy(ge_block_pool *pool, int32_t thread, const ge_tensor *tensor,
                        ge_tensor *copy) {
    ge_block *block = ge_block_take(pool, thread, ge_tensor_copy_bytes(tensor));
    if (block) {
        *copy = ge_tensor_copy(tensor, block->data);
    }
    return block;
}

/* The last holder acquires the others' accesses before the block is used again. */
void ge_block_release(ge_block_pool *pool, int32_t thread, ge_block *block) {
    assert(!block || (block->references > 0 && pool->in_use > 0));
    if (block && (atomic_load_explicit(&block->references, memory_order_acquire) == 1 ||
                  atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) == 1)) {
        GE_DEBUG_COUNT(&pool->in_use, -1);
        if (block->size_class >= FIRST_LARGE &&
            atomic_load_explicit(&block->is_outgrown, memory_order_relaxed)) {
            ge_heap_discard(pool->heap, block->data, block->capacity);
        }
        ge_free_list *lists = block->size_class < FIRST_LARGE
                                  ? pool->lists + thread * CLASS_COUNT
                                  : large_lists(pool, block->is_lasting);
        ge_free_list_push(&lists[block->size_class], &block->free_node, pool->is_shared);
    }
}

/* Relaxed: the winner writes bytes that nobody else has seen. */
bool ge_block_extend(ge_block *block, const char *end, size_t bytes) {
    size_t used = (size_t)(end - block->data);
    assert(used <= block->used);
    return bytes <= block->capacity - used &&
           atomic_compare_exchange_strong_explicit(&block->used, &used, used + bytes,
                                                   memory_order_relaxed, memory_order_relaxed);
}
