/* A stack of things that wait to be used again. */
#ifndef GE_EXECUTOR_MEMORY_FREE_LIST_H
#define GE_EXECUTOR_MEMORY_FREE_LIST_H

#include "pool/spin.h"

#include <stdatomic.h>
#include <stddef.h>

/* The first member of whatever goes on a shelf. */
typedef struct ge_shelved {
    struct ge_shelved *next;
} ge_shelved;

/* Starts zeroed. The lock is taken only if `is_shared`: while other threads have jobs of the run.
 */
typedef struct ge_shelf {
    ge_shelved *top;
    atomic_bool is_locked;
} ge_shelf;

static inline void ge_shelf_lock(ge_shelf *shelf, bool is_shared) {
    ge_spinner spinner = {0};
    while (is_shared && atomic_exchange_explicit(&shelf->is_locked, true, memory_order_acquire)) {
        if (!ge_spin(&spinner, 1)) {
            /* Yielding does not let a holder of lower priority run; sleeping does. */
            nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
        }
    }
}

static inline void ge_shelf_unlock(ge_shelf *shelf) {
    atomic_store_explicit(&shelf->is_locked, false, memory_order_release);
}

static inline void ge_shelf_put(ge_shelf *shelf, ge_shelved *item, bool is_shared) {
    ge_shelf_lock(shelf, is_shared);
    item->next = shelf->top;
    shelf->top = item;
    ge_shelf_unlock(shelf);
}

/* NULL if the shelf is empty. */
static inline void *ge_shelf_take(ge_shelf *shelf, bool is_shared) {
    ge_shelf_lock(shelf, is_shared);
    ge_shelved *item = shelf->top;
    shelf->top = item ? item->next : NULL;
    ge_shelf_unlock(shelf);
    return item;
}

/* One shelf for each thread, this many shelves apart so that they share no cache line. */
#define GE_SHELF_SPACING 4

/* Takes from the thread's own shelf in a row, or else from another's: things drift to the threads
 * that finish with them, and would otherwise be made anew for ever. */
static inline void *ge_shelves_take(ge_shelf *row, int32_t spacing, int32_t threads, int32_t thread,
                                    bool is_shared) {
    void *item = ge_shelf_take(&row[thread * spacing], is_shared);
    for (int32_t other = 0; !item && other < threads; other++) {
        item = ge_shelf_take(&row[other * spacing], is_shared);
    }
    return item;
}

#endif
