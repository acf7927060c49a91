/* A Chase-Lev work-stealing deque of fixed size: its owner pushes and pops at the bottom, and any
 * thread steals at the top. tests/executor/pool/pool.pml models it.
 *
 * `top` and `bottom` are sequentially consistent throughout. The owner lowers `bottom` and then
 * reads `top`, a thief reads them the other way round, and only a total order keeps both from
 * taking the last job. It also publishes `jobs`, which can therefore be relaxed. */
#ifndef GE_EXECUTOR_POOL_DEQUE_H
#define GE_EXECUTOR_POOL_DEQUE_H

#include "pool.h"

#include <assert.h>
#include <stdalign.h>

#define GE_DEQUE_SIZE 256
#define GE_ANY_GROUP (-1)

typedef struct ge_deque {
    alignas(GE_ALIGNMENT) _Atomic int64_t top;
    _Atomic int64_t bottom;
    /* The group of all its jobs. It changes only while the deque is empty, so a thief that wins a
     * job has read the group of that job. */
    _Atomic int32_t group;
    alignas(GE_ALIGNMENT) ge_job *_Atomic jobs[GE_DEQUE_SIZE];
} ge_deque;

/* May be negative while the owner pops. */
static inline int64_t ge_deque_count(ge_deque *deque) {
    int64_t top = atomic_load(&deque->top);
    return atomic_load(&deque->bottom) - top;
}

/* False if the deque is full. */
static inline bool ge_deque_push(ge_deque *deque, ge_job *job) {
    int64_t bottom = atomic_load(&deque->bottom);
    int64_t count = bottom - atomic_load(&deque->top);
    assert(count >= 0 && count <= GE_DEQUE_SIZE);
    if (count == GE_DEQUE_SIZE) {
        return false;
    }
    atomic_store_explicit(&deque->jobs[bottom % GE_DEQUE_SIZE], job, memory_order_relaxed);
    atomic_store(&deque->bottom, bottom + 1);
    return true;
}

static inline ge_job *ge_deque_pop(ge_deque *deque) {
    int64_t bottom = atomic_load(&deque->bottom) - 1;
    atomic_store(&deque->bottom, bottom);
    int64_t top = atomic_load(&deque->top);
    assert(top <= bottom + 1);
    bool is_won = top < bottom;
    if (!is_won) {
        is_won = top == bottom && atomic_compare_exchange_strong(&deque->top, &top, top + 1);
        atomic_store(&deque->bottom, bottom + 1);
    }
    return is_won ? atomic_load_explicit(&deque->jobs[bottom % GE_DEQUE_SIZE], memory_order_relaxed)
                  : NULL;
}

/* Takes the oldest job if it is of `*group`, which may be GE_ANY_GROUP, and sets that to the job's.
 * NULL can also mean that another thread was quicker. */
static inline ge_job *ge_deque_steal(ge_deque *deque, int32_t *group) {
    int64_t top = atomic_load(&deque->top);
    if (top >= atomic_load(&deque->bottom)) {
        return NULL;
    }
    int32_t owner = atomic_load_explicit(&deque->group, memory_order_relaxed);
    ge_job *job = atomic_load_explicit(&deque->jobs[top % GE_DEQUE_SIZE], memory_order_relaxed);
    if ((*group != GE_ANY_GROUP && *group != owner) ||
        !atomic_compare_exchange_strong(&deque->top, &top, top + 1)) {
        return NULL;
    }
    *group = owner;
    return job;
}

#endif
