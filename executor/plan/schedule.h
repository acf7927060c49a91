/* How a plan's steps are spread over threads.
 *
 * A task is a range of adjacent steps that one thread runs with no atomics between them. Tasks only
 * ever add order to the steps' own, so they can be cut anew as costs become known, with no change
 * to the plan's memory and no allocation. */
#ifndef GE_EXECUTOR_PLAN_SCHEDULE_H
#define GE_EXECUTOR_PLAN_SCHEDULE_H

#include "base/arena.h"

/* What a step is taken to cost until it is measured: enough to be worth a thread. */
#define GE_UNKNOWN_COST_NS 100000.0F
/* A run with less work than this stays on its caller, and leaves the pool alone. */
#define GE_WORTH_THE_POOL_NS 30000.0F
/* How many calls of a plan are profiled. The least of their times counts. */
#define GE_PROFILED_CALLS 3

/* Estimates, which any thread may write and which publish nothing: every access is relaxed. */
typedef struct ge_cost {
    _Atomic float serial_ns;   /* outside parallel loops */
    _Atomic float parallel_ns; /* inside them, over all threads */
    _Atomic float loop_ns;     /* the same for one loop */
} ge_cost;

typedef struct ge_plan_task {
    int32_t first, end; /* steps */
    int32_t predecessor_count;
    int32_t successor_count;
    int32_t *successors; /* the longest critical path first */
    float cost_ns;
    float critical_path_ns; /* the longest path from its start */
} ge_plan_task;

typedef struct ge_schedule {
    int32_t threads, step_count;
    ge_cost *costs;
    int32_t *first_edges; /* step s has the predecessors from its entry to the next */
    int32_t *predecessors;

    /* These change only between runs. */
    ge_plan_task *tasks;
    int32_t task_count;
    int32_t *roots; /* tasks without predecessors, the longest critical path first */
    int32_t root_count, sink_count;
    float work_ns; /* what all steps should take on one thread */
    float gain_ns; /* what running tasks in parallel should save */

    atomic_bool is_parallel;       /* relaxed, for a call frame is right either way */
    _Atomic int32_t profiles_left; /* likewise */
    atomic_bool is_stale;          /* likewise: costs were measured since the last update */

    /* Scratch for ge_schedule_update. */
    int32_t *successors, *marks, *task_of;
    float *finish_ns;
} ge_schedule;

/* NULL if memory ran out. Add each step and then its edges, and update. */
ge_schedule *ge_schedule_create(ge_arena *arena, int32_t steps, size_t edges, int32_t threads);
/* `cost_ns` is 0 if it is unknown. */
void ge_schedule_add_step(ge_schedule *schedule, double cost_ns);
void ge_schedule_add_edge(ge_schedule *schedule, int32_t predecessor);
/* Cuts the tasks by the current costs. No call of the plan may be running. */
void ge_schedule_update(ge_schedule *schedule);
/* After a profiled call, during a run: stops running steps in parallel if they are too cheap. */
void ge_schedule_review(ge_schedule *schedule);

static inline float ge_cost_get(const _Atomic float *cost) {
    return atomic_load_explicit(cost, memory_order_relaxed);
}

static inline void ge_cost_set(_Atomic float *cost, float ns) {
    atomic_store_explicit(cost, ns, memory_order_relaxed);
}

#endif
