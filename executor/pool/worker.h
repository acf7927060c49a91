/* The pool's private state: worker slots, and the shards of their parallel loops. */
#ifndef GE_EXECUTOR_POOL_WORKER_H
#define GE_EXECUTOR_POOL_WORKER_H

#include "deque.h"

#include <pthread.h>
#include <semaphore.h>

#define GE_MAX_SHARDS 64

/* One thread's part of a loop. All that a helper needs to start and to report is in this one cache
 * line, and the next is left empty, since processors fetch lines in pairs. */
typedef struct ge_shard {
    alignas(GE_ALIGNMENT) _Atomic uint64_t range; /* group, end and next index in one word */
    _Atomic int64_t unfinished;
    ge_loop *_Atomic loop;
    void *_Atomic context; /* the loop's, to prefetch */
    alignas(GE_ALIGNMENT) char padding;
} ge_shard;

typedef enum ge_sleep_state {
    GE_AWAKE,
    GE_IDLE,   /* asleep until there is work */
    GE_JOINING /* asleep until its loop is done */
} ge_sleep_state;

/* Slots last as long as the pool, so any thread can look at any of them at any time. Fields are
 * grouped in cache lines by who writes them and when. */
struct ge_worker_slot {
    ge_deque deque;

    alignas(GE_ALIGNMENT) _Atomic int32_t loop_group; /* of a loop with indices left, or else 0 */

    alignas(GE_ALIGNMENT) _Atomic ge_sleep_state state;
    atomic_bool is_taken, is_finished; /* for callers */
    sem_t wakeup;
    ge_shard *shards;

    /* Only the slot's thread changes these. */
    alignas(GE_ALIGNMENT) ge_pool *pool;
    int32_t index, thread;
    int32_t group;         /* 1 + the index of its caller's slot, or a detached group's id */
    int64_t ordered_until; /* jobs below this place in the deque were pushed in order */
    int64_t unshared_ns;   /* work offered since it last woke anybody */
    ge_job *overflow;      /* what the deque had no room for */
    pthread_t handle;
};

struct ge_pool {
    ge_heap *heap;
    size_t bytes;
    pid_t process; /* in which the workers live */
    int32_t threads, workers_started, shard_count;
    /* The workers' slots, then one for each of `threads` callers. */
    ge_worker_slot *slots;
    int32_t slot_count;
    atomic_bool is_closing;
    _Atomic int32_t slots_used; /* no later slot was ever taken */
    /* These change often, so each has a cache line of its own. */
    struct {
        alignas(GE_ALIGNMENT) _Atomic int32_t sleepers; /* slots that are GE_IDLE */
    };
    struct {
        alignas(GE_ALIGNMENT) _Atomic int32_t callers;
    };
    struct {
        alignas(GE_ALIGNMENT) ge_job *_Atomic submitted; /* the injection queue, oldest first */
        ge_job *last_submitted;
        ge_detached_group *groups; /* by id */
        atomic_bool is_locked;     /* for changing those three */
    };
};

/* The start routine of a worker thread, whose argument is its slot. */
void *ge_worker_main(void *slot);

/* Sleeps in `state`, unless `should_wake`. It may return early. */
void ge_worker_sleep(ge_worker_slot *slot, ge_sleep_state state,
                     bool (*should_wake)(ge_worker_slot *));
/* False if the slot's thread was not asleep in that state. */
bool ge_worker_wake(ge_worker_slot *slot, ge_sleep_state state);
/* After publishing work, wakes up to `wanted` threads that may take it. */
void ge_worker_notify(ge_worker_slot *slot, int64_t wanted, int64_t cost_ns);
/* Runs the oldest submitted job on a worker. False if there was none. */
bool ge_worker_run_submitted(ge_worker_slot *slot);
/* Does what is left of the loop at `owner`, if it is of `group`. False if there was nothing. */
bool ge_worker_help(ge_worker_slot *slot, ge_worker_slot *owner, int32_t group);

/* For assertions. A caller's slot does not record its thread, only that it has one. */
static inline bool ge_worker_is_mine(const ge_worker_slot *slot) {
    return slot->thread > 0 ? pthread_equal(slot->handle, pthread_self()) : slot->is_taken;
}

/* Its deque must be empty. */
static inline void ge_worker_set_group(ge_worker_slot *slot, int32_t group) {
    assert(ge_deque_count(&slot->deque) == 0 && !slot->overflow);
    slot->group = group;
    atomic_store_explicit(&slot->deque.group, group,
                          memory_order_relaxed); /* a push publishes it */
}

/* Whether a worker should sleep because a caller has taken its place. Each caller beyond the first
 * replaces one, so that no more threads are busy than the pool has. Relaxed: a stale answer costs
 * only time. */
static inline bool ge_worker_is_surplus(const ge_worker_slot *slot) {
    const ge_pool *pool = slot->pool;
    return slot->thread > 0 &&
           slot->thread + atomic_load_explicit(&pool->callers, memory_order_relaxed) >
               pool->threads;
}

#endif
