/* The inside of the executor: call frames, the threads that run them, and the plans in use. */
#ifndef GE_EXECUTOR_RUN_STATE_H
#define GE_EXECUTOR_RUN_STATE_H

#include "executor.h"
#include "memory/block.h"
#include "plan/plan.h"

#include <pthread.h>
#include <string.h>

typedef struct ge_call_frame ge_call_frame;

/* How long memory lasts that is in no block. */
typedef enum ge_lifetime {
    GE_LIVES_IN_CALL,   /* while its call frame runs, or less */
    GE_LIVES_IN_CALLER, /* until the call, or the last of its tail calls, returns */
    GE_LIVES_IN_RUN
} ge_lifetime;

/* What keeps a tensor's data alive: a block, or without one a lifetime. */
typedef struct ge_owner {
    ge_block *block;
    ge_lifetime lifetime;
} ge_owner;

/* The memory that one of a plan's storages has in one call frame. */
typedef struct ge_live_storage {
    ge_owner owner; /* with a reference of its own */
    char *data;
    _Atomic int32_t reads_left;
} ge_live_storage;

/* The job that runs one of a plan's tasks in one call frame. */
typedef struct ge_task_job {
    ge_job job;
    ge_call_frame *frame;
    _Atomic int32_t pending;
} ge_task_job;

/* Where a thread goes on. Without a call frame, it has nothing left to do. */
typedef struct ge_continuation {
    ge_call_frame *frame;
    int32_t step;
    int32_t task; /* -1 while one thread runs all steps */
} ge_continuation;

/* One call in progress. It holds its caller's continuation, so calls need no C stack. */
struct ge_call_frame {
    ge_free_node free_node;
    ge_plan *plan;
    ge_executor *executor;
    ge_tensor *tensors; /* by slot */
    ge_tensor **operands;
    ge_live_storage *storages;
    ge_task_job *jobs;
    ge_continuation caller;
    const ge_node *tail_call; /* the latest since the caller made its call, or NULL */
    int64_t called_ns;        /* when, if the caller is being profiled */
    int32_t depth;
    int32_t profile; /* 0, or the plan's profiles_left when this call took one */
    _Atomic int32_t sinks_left;
    size_t bytes;
};

/* What a profiled step spent in parallel loops. */
typedef struct ge_loop_times {
    int64_t elapsed_ns, work_ns;
    int32_t count;
} ge_loop_times;

/* One thread's state in a session. */
typedef struct ge_thread {
    alignas(GE_ALIGNMENT) ge_call_context context; /* first, for ge_call.reserved */
    ge_executor *executor;
    ge_worker_slot *worker_slot; /* NULL while the caller works alone */
    int32_t index;
    ge_call_frame *frame; /* of the step that is running */
    const ge_step *step;
    const struct ge_kernel_cache *kernel; /* if that is dynamic */
    char *task_scratch;                   /* likewise */
    ge_loop_times loops;
    int64_t busy_until_ns; /* for the observer */
    ge_error error;
} ge_thread;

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

/* -- call_frame.c -- */

/* NULL if memory ran out. Its inputs are still to be set. */
ge_call_frame *ge_call_frame_take(ge_thread *thread, ge_plan *plan);
/* Finds memory for what the steps write. */
ge_status ge_call_frame_open(ge_thread *thread, ge_call_frame *frame);
/* Releases what one iteration of a loop held, but for the inputs and the arena. */
void ge_call_frame_end_iteration(ge_thread *thread, ge_call_frame *frame);
void ge_call_frame_release(ge_thread *thread, ge_call_frame *frame);
void ge_call_frames_destroy(ge_executor *executor, ge_plan *plan);

/* Points a storage's slots at `data`, and takes over the owner's reference. */
void ge_storage_attach(ge_thread *thread, ge_call_frame *frame, int32_t storage, char *data,
                       ge_owner owner);
/* Finds `bytes` for a storage: the caller's buffer if it is bound, or else a block. */
ge_status ge_storage_allocate(ge_thread *thread, ge_call_frame *frame, int32_t storage,
                              size_t bytes);
/* An operand's owner, without a new reference. A step may still overwrite an escaping storage, so
 * its block counts only once the call `is_done`. */
ge_owner ge_operand_owner(const ge_call_frame *frame, int32_t operand, bool is_done);
/* Gives a slot the value of `tensor`: shared if its owner lasts for `lifetime`, else copied. */
ge_status ge_slot_assign(ge_thread *thread, ge_call_frame *frame, int32_t slot,
                         const ge_tensor *tensor, ge_owner owner, ge_lifetime lifetime);
/* After a step, releases the dynamic storages that it was the last to read. */
void ge_step_finish_reads(ge_thread *thread, ge_call_frame *frame, const ge_step *step);

/* For values in the local storage, which are mostly scalars. */
static inline void ge_copy_small(void *to, const void *from, int32_t bytes) {
    if (bytes == 4) {
        memcpy(to, from, 4);
    } else if (bytes == 8) {
        memcpy(to, from, 8);
    } else if (bytes == 1) {
        memcpy(to, from, 1);
    } else {
        memcpy(to, from, (size_t)bytes);
    }
}

/* -- step.c -- */

void ge_thread_init(ge_thread *thread, ge_executor *executor, int32_t index);
/* Runs steps up to `end` or to a call, and returns where it stopped: `end` if the run is stopping.
 * Given all of a plan's steps, it also follows the plan's back edge. */
int32_t ge_steps_run(ge_thread *thread, ge_call_frame *frame, int32_t first, int32_t end);
/* Stops the run with the thread's error and the calls that led to `frame`, which may be NULL.
 * It does nothing if the run is stopping already. */
void ge_thread_fail(ge_thread *thread, ge_status status, const ge_call_frame *frame);

/* -- parallel_for.c -- */

/* The thread's worker slot, or NULL. A caller that began without one takes one once enough work has
 * gone unshared. */
ge_worker_slot *ge_thread_worker_slot(ge_thread *thread, float cost_ns);
/* ge_call_context.parallel_for */
void ge_thread_parallel_for(const ge_call *call, int64_t count, ge_task task, void *context);
/* Reports an event of this thread, and any wait before it. `event->worker` is set. */
void ge_thread_report(ge_executor *executor, ge_event *event, const ge_node *node,
                      const char **names);

/* -- dynamic.c -- */

/* A dynamic step's kernel, prepared for the operands that it last had. */
typedef struct ge_kernel_cache {
    ge_free_node free_node;
    ge_arena arena;
    bool is_valid;
    ge_prepared prepared;
    ge_tensor *inputs;   /* with a copy of the data that prepare reads */
    ge_tensor **outputs; /* as inferred */
} ge_kernel_cache;

/* These run the thread's current step. `cold` is told what ran. */
ge_status ge_dynamic_run(ge_thread *thread, ge_call *call, ge_step_cold *cold);
ge_status ge_append_run(ge_thread *thread, ge_call *call);
/* ge_call_context.allocate_output */
ge_status ge_dynamic_allocate(ge_call *call, int32_t output);
/* Fails if a slot is to get a shape that its readers were not planned for. */
ge_status ge_slot_check(const ge_plan *plan, int32_t slot, const ge_tensor *tensor,
                        ge_error *error);
void ge_kernel_caches_destroy(ge_heap *heap, ge_plan *plan);

/* -- control_flow.c -- */

/* Runs the main graph on the session's inputs, to the end. */
void ge_call_main(ge_thread *thread, ge_call_frame *frame);

/* -- executor.c -- */

/* Makes the session's outputs from those of a call frame without a caller. */
ge_status ge_executor_deliver(ge_thread *thread, const ge_call_frame *frame);

#endif
