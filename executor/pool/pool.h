/* The engine's work-stealing thread pool, which runs jobs and parallel loops.
 *
 * Each thread works from a worker slot. A worker keeps its slot for good; a caller takes one for
 * the length of a run. The jobs and loops that stem from one caller form a group. Workers serve
 * every group, and a caller only its own. A detached group goes on while its caller is away. No
 * work ever waits for a helper to start it, so a pool whose workers are gone, as after fork, still
 * gets everything done. */
#ifndef GE_EXECUTOR_POOL_POOL_H
#define GE_EXECUTOR_POOL_POOL_H

#include "base/arena.h"

typedef struct ge_pool ge_pool;
typedef struct ge_worker_slot ge_worker_slot;

/* Of the options it reads `threads`, `bind` and `bind_caller`. */
ge_status ge_pool_create(ge_heap *heap, const ge_engine_options *options, ge_pool **pool,
                         ge_error *error);
void ge_pool_destroy(ge_pool *pool);
/* Counts the caller. */
int32_t ge_pool_threads(const ge_pool *pool);
/* A parallel loop outside any run, with no scratch; it fits ge_parallel.run. */
void ge_pool_parallel_for(void *pool, int64_t count, ge_task task, void *context);

/* Takes a slot for the one caller of a detached group, or with 0 of a group of its own. NULL if
 * there are no workers, or as many callers as threads. */
ge_worker_slot *ge_pool_enter(ge_pool *pool, int32_t group);
void ge_pool_leave(ge_worker_slot *slot);
/* 0 for a caller, even with NULL, and from 1 up for workers. It is unique within a group. */
int32_t ge_worker_index(const ge_worker_slot *slot);

/* Whoever pushes a job keeps it alive until it runs. */
typedef struct ge_job {
    void (*run)(struct ge_job *job, ge_worker_slot *slot, bool was_stolen);
    struct ge_job *next; /* the pool's */
} ge_job;

/* A thread takes its own newest job first, which keeps a recursion shallow. While all its jobs were
 * pushed `in_order` it takes the oldest, as thieves do. */
void ge_worker_push(ge_worker_slot *slot, ge_job *job, int64_t cost_ns, bool in_order);
/* The number of jobs in this slot's deque. */
int64_t ge_worker_backlog(ge_worker_slot *slot);
/* A caller runs its group's work until one of the jobs calls ge_worker_finish_group, or any thread
 * calls ge_worker_release on the caller's slot. */
void ge_worker_join_group(ge_worker_slot *slot);
void ge_worker_finish_group(ge_worker_slot *slot);
void ge_worker_release(ge_worker_slot *caller);
/* Runs the slot's own jobs until none is left. */
void ge_worker_drain(ge_worker_slot *slot);

/* -- detached.c. Any thread may call these, but for one group one at a time. -- */

/* Work that outlasts a caller's stay in the pool. Workers come to it through its one job. */
typedef struct ge_detached_group {
    ge_job job;
    int32_t id;          /* 0 if it can get no workers, and then its job must not be submitted */
    int64_t unshared_ns; /* the pool's */
    struct ge_detached_group *next; /* likewise */
} ge_detached_group;

/* Sets the id. */
void ge_pool_add_group(ge_pool *pool, ge_detached_group *group);
void ge_pool_remove_group(ge_pool *pool, ge_detached_group *group);
/* Queues the job for one worker. It may be submitted again once it has started. */
void ge_pool_submit(ge_pool *pool, ge_detached_group *group);
/* Says that more work is waiting behind the submitted job, which wakes a worker if it is enough. */
void ge_pool_notify(ge_pool *pool, ge_detached_group *group, int64_t cost_ns);
/* Takes the job back. False if a worker has it already. */
bool ge_pool_retract(ge_pool *pool, ge_detached_group *group);

typedef struct ge_loop {
    /* Does the indices from `first` to `end` - 1. */
    void (*run)(struct ge_loop *loop, int64_t first, int64_t end, int32_t thread);
    int64_t count;
    void *context; /* what `run` reads first */
} ge_loop;

/* Runs a loop on this thread and on idle ones, and waits for it. Loops of one count give each
 * thread the same indices, but for those that it is too slow to reach. */
void ge_worker_run_loop(ge_worker_slot *slot, ge_loop *loop, int64_t cost_ns);

#endif
