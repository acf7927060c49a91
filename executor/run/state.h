/* An executor's private state, which all files of this folder share: its threads and plans. */
#ifndef GE_EXECUTOR_RUN_STATE_H
#define GE_EXECUTOR_RUN_STATE_H

#include "call_frame.h"

/* What a profiled step spent in parallel loops. */
typedef struct ge_loop_times {
    int64_t elapsed_ns, work_ns;
    int32_t count;
} ge_loop_times;

/* One thread's state in a session. */
struct ge_thread {
    alignas(GE_ALIGNMENT) ge_call_context context; /* first, for ge_call.reserved */
    ge_executor *executor;
    ge_worker_slot *worker_slot; /* NULL while the caller works alone */
    int32_t index;
    ge_call_frame *frame; /* of the step that is running */
    const ge_step *step;
    const ge_setup *setup; /* if that is dynamic */
    char *task_scratch;    /* likewise */
    ge_loop_times loops;
    int64_t busy_until_ns; /* for the observer */
    ge_error error;
};

/* One graph's plans. */
typedef struct ge_plan_list {
    ge_plan *_Atomic newest; /* published by release and acquire */
    uint64_t last_run;       /* the last run that added plans, and how many it added */
    int32_t added;
} ge_plan_list;

struct ge_executor {
    ge_run *run;
    ge_pool *pool;
    ge_ports ports;
    ge_error *error; /* for the run's first failure */
    ge_thread *threads;
    int32_t thread_count;
    ge_block_pool blocks;
    atomic_int frames_in_use; /* for assertions */
    uint64_t run_number;
    bool is_monitored;  /* by an observer or a deadline */
    int64_t started_ns; /* if the run is observed or timed */
    float unshared_ns;  /* work that the caller could have shared, had it a slot */

    /* The blocks of this run's outputs, and of the last run's if this one reads them. */
    ge_block **results, **old_results;

    const ge_program *program;
    ge_plan_list *plans; /* by graph */
    ge_inline_cache main;
    pthread_mutex_t lock;          /* for adding plans */
    atomic_bool needs_maintenance; /* a plan was added or profiled; relaxed: read between runs */
    ge_arena memory;
};

/* -- thread.c -- */

/* Stops the run with the thread's error and the calls that led to `frame`, which may be NULL.
 * It does nothing if the run is stopping already. */
void ge_thread_fail(ge_thread *thread, ge_status status, const ge_call_frame *frame);
/* Reports an event of this thread, and any wait before it. `event->worker` is set. */
void ge_thread_report(ge_executor *executor, ge_event *event, const ge_node *node,
                      const char **names);

/* -- plan_cache.c -- */

/* The arguments of a call: operands[positions[i]], or without positions, tensors[i]. */
typedef struct ge_arguments {
    ge_tensor *const *operands;
    const int32_t *positions;
    const ge_tensor *tensors;
} ge_arguments;

/* Finds or makes a plan that takes these arguments, and puts it in the inline cache. */
ge_status ge_plans_find(ge_thread *thread, ge_inline_cache *cache, const ge_graph *graph,
                        const ge_arguments *arguments, ge_plan **plan);
/* The rest is for between runs. This one drops the plans, and makes room for `program`'s. */
bool ge_plans_reset(ge_executor *executor, const ge_program *program);
/* Evicts plans, and cuts tasks by what was measured. */
void ge_plans_maintain(ge_executor *executor);
void ge_plans_profile_again(ge_executor *executor);

/* -- control_flow.c -- */

/* Runs the main graph on the session's inputs, to the end. */
void ge_call_main(ge_thread *thread, ge_call_frame *frame);

#endif
