/* What a session uses to run a program: the state that every run has, and the planned executor. */
#ifndef GE_EXECUTOR_RUN_RUN_H
#define GE_EXECUTOR_RUN_RUN_H

#include "ir/program.h"
#include "kernel/kernel.h"
#include "pool/pool.h"
#include "pool/spin.h"

/* The bits of ge_run.stop. */
enum { GE_STOP_CANCELLED = 1, GE_STOP_TIMED_OUT = 2, GE_STOP_FAILED = 4 };

/* How a run, planned or interpreted, is stopped and observed. A session has one for all runs. */
typedef struct ge_run {
    ge_heap *heap;
    ge_session_contexts contexts;
    /* Only ever a request to stop, which publishes no data: every access is relaxed. */
    atomic_uint stop;
    int64_t deadline_ns; /* 0 without one */
    double timeout;
    ge_observer observer;
    void *observer_user;
} ge_run;

/* A caller's buffer for an output. */
typedef struct ge_binding {
    void *data; /* NULL if the session supplies the memory */
    size_t capacity;
} ge_binding;

void ge_run_begin(ge_run *run);
/* For a run with a deadline: stops it if that has passed. */
bool ge_run_has_expired(ge_run *run);

/* Whether the run should end, by the clock too. Any thread may ask. */
static inline bool ge_run_should_stop(ge_run *run) {
    return atomic_load_explicit(&run->stop, memory_order_relaxed) ||
           (run->deadline_ns && ge_run_has_expired(run));
}

/* The run's final status: `status`, unless the run was cancelled or timed out. */
ge_status ge_run_end(ge_run *run, ge_status status, ge_error *error);

/* Fills in the event's size and the fields that describe `node`, and tells the observer. `node`
 * may be NULL. `names` has room for the node's outputs, or is NULL for an event without them. */
void ge_run_report(const ge_run *run, ge_event *event, const ge_node *node, const char **names);

/* Fails unless a result fits its binding. */
ge_status ge_binding_check(const ge_binding *binding, const ge_graph *graph, int32_t output,
                           const ge_tensor *result, ge_error *error);

/* -- executor.c: the planned executor, which holds a session's plans, call frames and memory -- */

typedef struct ge_executor ge_executor;

/* The session's arrays, with an entry for each input or output of the main graph. */
typedef struct ge_ports {
    const ge_tensor *inputs;
    const ge_binding *bindings;
    ge_tensor *outputs;
    int32_t input_count, output_count;
} ge_ports;

/* `run` and the ports' arrays outlive it. NULL if memory ran out. */
ge_executor *ge_executor_create(ge_run *run, ge_pool *pool, ge_ports ports);
/* Accepts NULL. */
void ge_executor_destroy(ge_executor *executor);
/* `program` is any of the model's. The outputs last until the next run has read its inputs. */
ge_status ge_executor_run(ge_executor *executor, const ge_program *program, ge_error *error);

#endif
