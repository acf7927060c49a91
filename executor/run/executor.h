/* An executor's private state, which all files of this folder share: its threads and plans. */
#ifndef GE_EXECUTOR_RUN_EXECUTOR_H
#define GE_EXECUTOR_RUN_EXECUTOR_H

#include "call_frame.h"
#include "memory/text.h"

/* What a profiled step spent in parallel loops. */
typedef struct ge_loop_times {
    int64_t elapsed_ns, work_ns;
    int32_t count;
} ge_loop_times;

/* One thread's state in an executor. */
struct ge_thread {
    alignas(GE_ALIGNMENT) ge_call_context context; /* first, for ge_call.reserved */
    ge_executor *executor;
    ge_worker_slot *worker_slot; /* NULL while the caller works alone */
    int32_t index;
    ge_call_frame *frame; /* of the step that is running */
    const ge_step *step;
    const ge_setup *setup; /* if that is dynamic */
    char *task_scratch;    /* likewise */
    ge_run_text own_text;  /* likewise, if no output has strings that could outlast the step */
    ge_latch *awaited;     /* why it stopped before a step that is no call; NULL if it yields */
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

/* How large one of the main graph's inputs has been. */
typedef struct ge_input_history {
    size_t peak_bytes;
    int32_t small_runs; /* in a row */
    uint64_t epoch;     /* of the blocks, from the first of those on */
} ge_input_history;

struct ge_executor {
    ge_run *run;
    ge_block_pool *blocks; /* the run's */
    ge_error *error;       /* for the run's first failure */
    ge_thread *threads;
    int32_t thread_count;
    atomic_int frames_in_use; /* for assertions */
    ge_input_history *inputs;
    /* The blocks of this run's outputs, and of the last run's if this one `is_fed_back`. */
    ge_block **results, **old_results;
    ge_run_text text; /* lasts until the run ends */

    /* Of the current run. */
    uint64_t run_number;
    ge_drift *drift;    /* of the main plan, if the run is timed */
    int64_t started_ns; /* if it is observed or timed */
    float unshared_ns;  /* work that the caller could have shared, had it a slot */
    bool is_monitored;  /* by an observer or a deadline, or for a chance to yield */
    bool is_forked;     /* whether other threads may have tasks of it */
    bool is_fed_back;   /* whether it may read the last run's outputs */

    const ge_program *program;
    ge_plan_list *plans; /* by graph */
    ge_inline_cache main;
    pthread_mutex_t lock;          /* for adding plans */
    atomic_bool needs_maintenance; /* a plan was added or profiled; relaxed: read between runs */
    ge_arena memory;
};

/* -- executor.c -- */

/* Ends a run with an overlap. Afterwards the executor may be gone, or in another run. */
void ge_executor_finish(ge_executor *executor, int32_t thread);

/* -- bursts.c -- */

/* After a good run: gives back the memory of a burst of large inputs, if one has ended. */
void ge_bursts_track(ge_executor *executor);

/* -- reference.c -- */

/* Runs the main graph on the sequential interpreter, against which plans are tested. */
ge_status ge_reference_run(ge_thread *thread);

/* -- ports.c. `block` holds the result's data, or is NULL. -- */

/* Makes a result one of the run's outputs. */
ge_status ge_output_deliver(ge_thread *thread, int32_t output, const ge_tensor *result,
                            ge_block *block);
/* Makes a result a state's next value, and resumes the run that is waiting for it. */
ge_status ge_state_deliver(ge_thread *thread, int32_t state, const ge_tensor *result,
                           ge_block *block);

/* -- thread.c -- */

/* Stops the row of `scope`, or without one the run, unless that is stopping already. */
void ge_thread_raise(ge_thread *thread, const ge_error *error, const ge_row_cursor *scope);
/* The same with the thread's error and the calls that led to `frame`, which may be NULL. */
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
/* Evicts plans, among them the large ones that were last used before the run `stale`, and cuts
 * tasks by what was measured. */
void ge_plans_maintain(ge_executor *executor, uint64_t stale);
void ge_plans_profile_again(ge_executor *executor);

/* -- control_flow.c -- */

/* Runs the main graph on the run's inputs: to the end, unless it has an overlap. */
void ge_call_main(ge_thread *thread, ge_call_frame *frame);

#endif
