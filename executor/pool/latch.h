/* A latch, at which jobs wait without a thread until it is opened. */
#ifndef GE_EXECUTOR_POOL_LATCH_H
#define GE_EXECUTOR_POOL_LATCH_H

#include "pool.h"

/* Starts zeroed, which is closed. Opening releases, and a thread that sees it open acquires. The
 * same goes for a job that is left here, and the thread that takes it. */
typedef struct ge_latch {
    void *_Atomic waiting; /* a list of jobs, or the latch itself once it is open */
} ge_latch;

static inline bool ge_latch_is_open(ge_latch *latch) {
    return atomic_load_explicit(&latch->waiting, memory_order_acquire) == latch;
}

/* For a latch that no other thread is using. */
static inline void ge_latch_reset(ge_latch *latch, bool is_open) {
    atomic_store_explicit(&latch->waiting, is_open ? latch : NULL, memory_order_relaxed);
}

/* Leaves a job for whoever opens the latch. False if it is open already. */
static inline bool ge_latch_wait(ge_latch *latch, ge_job *job) {
    void *waiting = atomic_load_explicit(&latch->waiting, memory_order_acquire);
    do {
        job->next = waiting;
    } while (waiting != latch &&
             !atomic_compare_exchange_weak_explicit(&latch->waiting, &waiting, job,
                                                    memory_order_acq_rel, memory_order_acquire));
    return waiting != latch;
}

/* Returns the list of jobs that were waiting. */
static inline ge_job *ge_latch_open(ge_latch *latch) {
    void *waiting = atomic_exchange_explicit(&latch->waiting, latch, memory_order_acq_rel);
    return waiting == latch ? NULL : waiting;
}

#endif
