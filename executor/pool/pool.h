/* The engine's worker threads, which run jobs and help with parallel loops.
 *
 * A thread works from a seat. Workers keep theirs; a caller takes one for the length of a run, and
 * heads a team: the jobs and loops that stem from it. Workers serve every team and a caller only
 * its own. No work ever waits for a helper, so a pool whose workers are gone, as after fork, still
 * gets everything done. */
#ifndef GE_EXECUTOR_POOL_POOL_H
#define GE_EXECUTOR_POOL_POOL_H

#include "base/arena.h"

typedef struct ge_pool ge_pool;
typedef struct ge_seat ge_seat;

/* Of the options it reads `threads`, `bind` and `bind_caller`. */
ge_status ge_pool_create(ge_heap *heap, const ge_engine_options *options, ge_pool **pool,
                         ge_error *error);
void ge_pool_destroy(ge_pool *pool);
/* Counts the caller. */
int32_t ge_pool_threads(const ge_pool *pool);
/* A parallel loop outside any run, with no scratch; it fits ge_parallel.run. */
void ge_pool_parallel_for(void *pool, int64_t count, ge_task task, void *context);

/* A seat for a caller. NULL if there are no workers, or as many callers as threads already. */
ge_seat *ge_pool_enter(ge_pool *pool);
void ge_seat_leave(ge_seat *seat);
/* 0 for a caller, and from 1 up for workers: no two threads of a team have the same. */
int32_t ge_seat_thread(const ge_seat *seat);

/* Whoever pushes a job keeps it alive until it runs. */
typedef struct ge_job {
    void (*run)(struct ge_job *job, ge_seat *seat, bool was_stolen);
    struct ge_job *next; /* the pool's */
} ge_job;

/* A seat's own thread takes its newest job first, which keeps a recursion shallow. While all its
 * jobs were pushed `in_order` it takes the oldest, as thieves do. */
void ge_seat_push(ge_seat *seat, ge_job *job, int64_t cost_ns, bool in_order);
/* The number of jobs that wait at this seat. */
int64_t ge_seat_backlog(ge_seat *seat);
/* A caller works for its team until one of the team's jobs calls ge_seat_finish. */
void ge_seat_work(ge_seat *seat);
void ge_seat_finish(ge_seat *seat);

typedef struct ge_loop {
    /* Does the indices from `first` to `end` - 1. */
    void (*run)(struct ge_loop *loop, int64_t first, int64_t end, int32_t thread);
    int64_t count;
    void *context; /* what `run` reads first */
} ge_loop;

/* Runs a loop on this thread and on idle ones, and waits for it. Loops of one count give each
 * thread the same indices, but for those that it is too slow to reach. */
void ge_seat_loop(ge_seat *seat, ge_loop *loop, int64_t cost_ns);

#endif
