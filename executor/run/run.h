/* What a session or a stream uses to run a program: what every run has, and the executor. */
#ifndef GE_EXECUTOR_RUN_RUN_H
#define GE_EXECUTOR_RUN_RUN_H

#include "ir/program.h"
#include "kernel/kernel.h"
#include "memory/state_cell.h"

/* The bits of ge_run.stop. */
enum { GE_STOP_CANCELLED = 1, GE_STOP_TIMED_OUT = 2, GE_STOP_FAILED = 4 };

/* A caller's buffer for an output. */
typedef struct ge_binding {
    void *data; /* NULL if the session supplies the memory */
    size_t capacity;
} ge_binding;

/* Where a run finds its operands and leaves its results. The arrays may change between runs. */
typedef struct ge_ports {
    ge_tensor *inputs;          /* with room after them, where the executor notes the state */
    const ge_binding *bindings; /* for each output; NULL for none */
    ge_tensor *outputs;
    ge_state_cell *state; /* may still be closed, in a stream */
    ge_state_cell *next;  /* empty and closed when a run starts */
    int32_t input_count, output_count, state_count;
} ge_ports;

typedef struct ge_run ge_run;

/* What the overlapping runs of a stream share. No thread waits for one of them: it ends wherever
 * its last step does. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the hints get a cache line */
typedef struct ge_overlap {
    int32_t group;               /* in the pool; 0 if the caller works alone */
    ge_worker_slot *caller_slot; /* or NULL; only the caller uses this */
    /* Takes a list of jobs, for any thread to go on with. */
    void (*resume)(struct ge_overlap *overlap, ge_job *jobs);
    /* `ns` is the time that the run took, or 0 if it was not timed. */
    void (*finish)(ge_run *run, ge_status status, int64_t ns);
    /* Hints, which publish nothing: every access is relaxed. */
    alignas(GE_ALIGNMENT) atomic_bool wants_caller; /* then it leaves its work after this step */
    atomic_bool is_saturated;                       /* every thread has a run of its own */
} ge_overlap;

/* All that an executor's runs are given, and how they are stopped and observed. */
struct ge_run {
    /* Only ever a request to stop, which publishes no data: every access is relaxed. */
    atomic_uint stop;
    bool is_watched;     /* it has a deadline or a session_stop */
    int64_t deadline_ns; /* 0 without one */
    double timeout;
    ge_observer observer;
    void *observer_user;
    ge_listener listener;
    void *listener_user;
    ge_ports ports;
    uint64_t seed;
    int64_t runs_since_reset; /* the good ones before this; with the seed, it sets random draws */

    /* These are the session's, in a stream too. */
    ge_heap *heap;
    ge_pool *pool;
    ge_session_contexts *contexts;
    ge_block_pool *blocks;

    /* For a frame of a stream. */
    ge_overlap *overlap;             /* otherwise NULL */
    const atomic_uint *session_stop; /* likewise */
    int64_t frame;                   /* otherwise -1 */
    ge_latch turn;                   /* opens once all earlier frames are done */
    _Atomic int64_t paused_ns;       /* does not count as its time; relaxed, like a clock */
    bool yields;                     /* it is long enough to look at `wants_caller` */
};

static inline uint64_t ge_run_key(const ge_run *run) {
    return ge_key_at(ge_mix(run->seed), run->runs_since_reset);
}

void ge_run_begin(ge_run *run);
/* For a watched run: stops it if its deadline has passed, or its session was cancelled. */
bool ge_run_check(ge_run *run);

/* Whether the run should end, by the clock too. Any thread may ask. */
static inline bool ge_run_should_stop(ge_run *run) {
    return atomic_load_explicit(&run->stop, memory_order_relaxed) ||
           (run->is_watched && ge_run_check(run));
}

/* The run's final status: `status`, unless the run was cancelled or timed out. */
ge_status ge_run_end(ge_run *run, ge_status status, ge_error *error);

/* Fills in the event's size and the fields that describe `node`, and tells the observer. `node`
 * may be NULL. `names` has room for the node's outputs, or is NULL for an event without them. */
void ge_run_report(const ge_run *run, ge_event *event, const ge_node *node, const char **names);

/* -- executor.c: the executor, which holds plans, call frames and the last run's outputs -- */

typedef struct ge_executor ge_executor;

/* `run` outlives it. NULL if memory ran out. */
ge_executor *ge_executor_create(ge_run *run);
/* Accepts NULL. */
void ge_executor_destroy(ge_executor *executor);
/* `program` is any of the model's. The outputs last until the next run has read its inputs. */
ge_status ge_executor_run(ge_executor *executor, const ge_program *program, ge_error *error);
/* The same for a run with an overlap, which gets the status. `slot` may be the caller's NULL. This
 * returns when the run is done, or has nothing more for this thread. */
void ge_executor_start(ge_executor *executor, const ge_program *program, ge_worker_slot *slot,
                       ge_error *error);
/* The run of a job that was given to ge_overlap.resume, or left at a latch. */
const ge_run *ge_job_run(const ge_job *job);

#endif
