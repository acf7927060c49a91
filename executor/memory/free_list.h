/* Free lists: intrusive stacks of objects that wait to be used again, behind spin locks. */
#ifndef GE_EXECUTOR_MEMORY_FREE_LIST_H
#define GE_EXECUTOR_MEMORY_FREE_LIST_H

#include "pool/spin.h"

#include <assert.h>
#include <stdatomic.h>
#include <stddef.h>

/* Adds to an atomic counter that only assertions read. Relaxed, so that it hides no data race. */
#ifdef NDEBUG
#define GE_DEBUG_COUNT(counter, change) ((void)0)
#else
#define GE_DEBUG_COUNT(counter, change)                                                            \
    atomic_fetch_add_explicit(counter, change, memory_order_relaxed)
#endif

/* The first member of whatever goes on a free list. */
typedef struct ge_free_node {
    struct ge_free_node *next;
} ge_free_node;

/* Starts zeroed. The lock is taken only if `is_shared`: while other threads may use the list. */
typedef struct ge_free_list {
    ge_free_node *top;
    atomic_bool is_locked;
} ge_free_list;

static inline void ge_free_list_lock(ge_free_list *list, bool is_shared) {
    if (is_shared) {
        ge_spin_lock(&list->is_locked);
    }
}

static inline void ge_free_list_push(ge_free_list *list, ge_free_node *item, bool is_shared) {
    ge_free_list_lock(list, is_shared);
    assert(item != list->top);
    item->next = list->top;
    list->top = item;
    ge_spin_unlock(&list->is_locked);
}

/* NULL if the free list is empty. */
static inline void *ge_free_list_pop(ge_free_list *list, bool is_shared) {
    ge_free_list_lock(list, is_shared);
    ge_free_node *item = list->top;
    list->top = item ? item->next : NULL;
    ge_spin_unlock(&list->is_locked);
    return item;
}

/* Lists of different threads lie this many entries apart, so that they share no cache line. */
#define GE_FREE_LIST_STRIDE 4

/* Takes from the thread's own list, or else from another's. Objects end on the list of the thread
 * that frees them, so a thread that only allocates would otherwise never reuse one. */
static inline void *ge_free_lists_pop(ge_free_list *lists, int32_t stride, int32_t threads,
                                      int32_t thread, bool is_shared) {
    assert(thread >= 0 && thread < threads);
    void *item = ge_free_list_pop(&lists[thread * stride], is_shared);
    for (int32_t other = 0; !item && other < threads; other++) {
        item = ge_free_list_pop(&lists[other * stride], is_shared);
    }
    return item;
}

#endif
