/* The inside of the pool, for the files that make it up. */
#ifndef GE_EXECUTOR_POOL_WORKER_H
#define GE_EXECUTOR_POOL_WORKER_H

#include "deque.h"
#include "pool.h"

#include <pthread.h>
#include <semaphore.h>

#define GE_MAX_LANES 64

/* One thread's share of a loop. All that a helper needs to start and to report is in this one cache
 * line, and the next is left empty, since processors fetch lines in pairs. */
typedef struct ge_lane {
    alignas(GE_ALIGNMENT) _Atomic uint64_t range; /* team, next and end: one exchange claims */
    _Atomic int64_t unfinished;
    ge_loop *_Atomic loop;
    void *_Atomic context; /* the loop's, to fetch ahead */
    alignas(GE_ALIGNMENT) char gap;
} ge_lane;

typedef enum ge_rest {
    GE_AWAKE,
    GE_IDLE,   /* asleep until there is work */
    GE_JOINING /* asleep until its loop is done */
} ge_rest;

/* Seats last as long as the pool, so any thread can look at any of them at any time. Fields are
 * grouped in cache lines by who writes them and when. */
struct ge_seat {
    ge_deque deque;

    alignas(GE_ALIGNMENT) _Atomic int32_t open_team; /* of a loop with indices left, or else 0 */

    alignas(GE_ALIGNMENT) _Atomic ge_rest rest;
    atomic_bool is_taken, is_finished; /* for callers */
    sem_t wakeup;
    ge_lane *lanes;

    /* Its thread's own. */
    alignas(GE_ALIGNMENT) ge_pool *pool;
    int32_t index, thread;
    int32_t team;          /* the index of the caller's seat, plus 1 */
    int64_t ordered_until; /* jobs below this place in the deque were pushed in order */
    int64_t unshared_ns;   /* work offered since it last woke anybody */
    ge_job *overflow;      /* what the deque had no room for */
    pthread_t handle;
};

struct ge_pool {
    ge_heap *heap;
    size_t bytes;
    pid_t process; /* in which the workers live */
    int32_t threads, workers_started, lane_count;
    /* The workers' seats, then one for each of `threads` callers. */
    ge_seat *seats;
    int32_t seat_count;
    atomic_bool is_closing;
    _Atomic int32_t seats_used; /* no later seat was ever taken */
    /* These change often, so each has a cache line of its own. */
    struct {
        alignas(GE_ALIGNMENT) _Atomic int32_t sleepers; /* seats that are GE_IDLE */
    };
    struct {
        alignas(GE_ALIGNMENT) _Atomic int32_t callers;
    };
};

/* The life of a worker thread, whose argument is its seat. */
void *ge_worker_main(void *seat);

/* Sleeps in the state `rest`, unless `should_wake`. It may return early. */
void ge_seat_sleep(ge_seat *seat, ge_rest rest, bool (*should_wake)(ge_seat *));
/* False if the seat was not asleep in that state. */
bool ge_seat_wake(ge_seat *seat, ge_rest rest);
/* After publishing work, wakes up to `wanted` threads that may take it. */
void ge_seat_invite(ge_seat *seat, int64_t wanted, int64_t cost_ns);
/* Does what is left of the loop at `owner`, if it is of `team`. False if there was nothing. */
bool ge_seat_help(ge_seat *seat, ge_seat *owner, int32_t team);

/* Each caller beyond the first stands in for a worker, so that no more threads are busy than the
 * pool has. Relaxed: a stale answer costs only time. */
static inline bool ge_seat_is_spare(const ge_seat *seat) {
    const ge_pool *pool = seat->pool;
    return seat->thread > 0 &&
           seat->thread + atomic_load_explicit(&pool->callers, memory_order_relaxed) >
               pool->threads;
}

#endif
