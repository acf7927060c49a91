/* The inside of the executor: frames, the threads that run them, and the plans in use. */
#ifndef GE_EXECUTOR_RUN_STATE_H
#define GE_EXECUTOR_RUN_STATE_H

#include "executor.h"
#include "memory/block.h"
#include "plan/plan.h"

#include <pthread.h>
#include <string.h>

typedef struct ge_frame ge_frame;

/* How long memory lasts that is in no block. */
typedef enum ge_life {
    GE_LIFE_FRAME,  /* while its frame runs, or less */
    GE_LIFE_CALLER, /* until the frame, or the last of its tail calls, returns */
    GE_LIFE_RUN
} ge_life;

/* What keeps a tensor's data alive. */
typedef struct ge_keeper {
    ge_block *block;
    ge_life life;
} ge_keeper;

/* A frame's side of a store. */
typedef struct ge_holding {
    ge_keeper keeper; /* with a reference of its own */
    char *data;
    _Atomic int32_t reads_left;
} ge_holding;

/* A frame's side of a strand. */
typedef struct ge_strand_job {
    ge_job job;
    ge_frame *frame;
    _Atomic int32_t waits;
} ge_strand_job;

/* Where a thread goes on. Without a frame, it has nothing left to do. */
typedef struct ge_cursor {
    ge_frame *frame;
    int32_t step;
    int32_t strand; /* -1 while one thread runs the whole frame */
} ge_cursor;

/* One call in progress. A caller is a cursor in its callee, and takes no room on any C stack. */
struct ge_frame {
    ge_shelved shelved;
    ge_plan *plan;
    ge_executor *executor;
    ge_tensor *tensors; /* by slot */
    ge_tensor **operands;
    ge_holding *holdings;
    ge_strand_job *jobs;
    ge_cursor caller;
    const ge_node *tail_call; /* the latest since the caller made its call, or NULL */
    int64_t called_ns;        /* when, if the caller is being timed */
    int32_t depth;
    int32_t probe; /* 0, or how many frames of the plan were left to time, this one included */
    _Atomic int32_t sinks_left;
    size_t bytes;
};

/* What a timed step spent in parallel loops. */
typedef struct ge_loop_times {
    int64_t elapsed_ns, work_ns;
    int32_t count;
} ge_loop_times;

/* One thread's part in a session. */
typedef struct ge_thread {
    alignas(GE_ALIGNMENT)
        ge_call_context runner; /* first, so that ge_call.reserved points to both */
    ge_executor *executor;
    ge_seat *seat; /* NULL while the caller works alone */
    int32_t index;
    ge_frame *frame; /* of the step that is running */
    const ge_step *step;
    const struct ge_memo *memo; /* if that is dynamic */
    char *task_scratch;         /* likewise */
    ge_loop_times loops;
    int64_t busy_until_ns; /* for the observer */
    ge_error error;
} ge_thread;

/* One graph's plans. */
typedef struct ge_plan_list {
    ge_plan *_Atomic newest; /* published by release and acquire */
    uint64_t last_run;       /* in which one was added, and how many were then */
    int32_t added;
} ge_plan_list;

struct ge_executor {
    ge_run *run;
    ge_pool *pool;
    ge_ports ports;
    ge_error *error; /* for the run's first failure */
    ge_thread *threads;
    int32_t thread_count;
    ge_stock stock;
    uint64_t run_number;
    bool is_watched;    /* by an observer or a deadline */
    int64_t started_ns; /* if the run is observed or timed */
    float forgone_ns;   /* work that a caller who is alone could have shared */

    /* The blocks of this run's outputs, and of the last run's if this one reads them. */
    ge_block **results, **old_results;

    const ge_program *program;
    ge_plan_list *plans; /* by graph */
    ge_link main;
    pthread_mutex_t lock; /* for adding plans */
    atomic_bool has_news; /* relaxed, for it is read between runs: a plan was added or timed */
    ge_arena memory;
};

/* -- cache.c -- */

/* The arguments of a call: operands[positions[i]], or without positions, tensors[i]. */
typedef struct ge_arguments {
    ge_tensor *const *operands;
    const int32_t *positions;
    const ge_tensor *tensors;
} ge_arguments;

/* Finds or makes a plan that takes these arguments, and remembers it in the link. */
ge_status ge_cache_find(ge_thread *thread, ge_link *link, const ge_graph *graph,
                        const ge_arguments *arguments, ge_plan **plan);
/* The rest is for between runs. This one drops the plans, and makes room for `program`'s. */
bool ge_cache_reset(ge_executor *executor, const ge_program *program);
/* Evicts plans, and cuts strands by what was measured. */
void ge_cache_tidy(ge_executor *executor);
void ge_cache_measure_again(ge_executor *executor);

/* -- frame.c -- */

/* NULL if memory ran out. Its inputs are still to be set. */
ge_frame *ge_frame_take(ge_thread *thread, ge_plan *plan);
/* Finds memory for what the steps write. */
ge_status ge_frame_open(ge_thread *thread, ge_frame *frame);
/* Lets go of what one turn of a loop held, but for the inputs and the arena. */
void ge_frame_close_turn(ge_thread *thread, ge_frame *frame);
void ge_frame_release(ge_thread *thread, ge_frame *frame);
void ge_frames_destroy(ge_executor *executor, ge_plan *plan);

/* Points a store's slots at `data`, and takes over the keeper's reference. */
void ge_frame_hold(ge_thread *thread, ge_frame *frame, int32_t store, char *data, ge_keeper keeper);
/* Finds `bytes` for a store: the caller's buffer if it is bound, or else a block. */
ge_status ge_frame_allocate(ge_thread *thread, ge_frame *frame, int32_t store, size_t bytes);
/* What keeps an operand alive, without a new reference. A step may still overwrite an escaping
 * store, so its block counts only once the frame `is_done`. */
ge_keeper ge_frame_keeper(const ge_frame *frame, int32_t operand, bool is_done);
/* Gives a slot the value of `tensor`: shared if its keeper has at least `life`, and else copied. */
ge_status ge_frame_assign(ge_thread *thread, ge_frame *frame, int32_t slot, const ge_tensor *tensor,
                          ge_keeper keeper, ge_life life);
/* After a step, lets go of the late stores that it was the last to read. */
void ge_frame_finish_reads(ge_thread *thread, ge_frame *frame, const ge_step *step);

/* For values in the local store, which are mostly scalars. */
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
 * Given a whole frame, it also takes the turns that the plan's `turn` allows. */
int32_t ge_steps_run(ge_thread *thread, ge_frame *frame, int32_t first, int32_t end);
/* Stops the run with the thread's error and the calls that led to `frame`, which may be NULL. It
 * does nothing if the run is stopping already. */
void ge_thread_fail(ge_thread *thread, ge_status status, const ge_frame *frame);

/* -- share.c -- */

/* The thread's seat. A caller who is alone gets one once it has forgone enough work. */
ge_seat *ge_thread_seat(ge_thread *thread, float cost_ns);
/* ge_call_context.parallel_for */
void ge_thread_parallel_for(const ge_call *call, int64_t count, ge_task task, void *context);
/* Reports an event of this thread, and any wait before it. `event->worker` is set. */
void ge_thread_report(ge_executor *executor, ge_event *event, const ge_node *node,
                      const char **names);

/* -- dynamic.c -- */

/* A dynamic step, prepared for the operands that it last had. */
typedef struct ge_memo {
    ge_shelved shelved;
    ge_arena arena;
    bool is_valid;
    ge_prepared prepared;
    ge_tensor *inputs;   /* with a copy of the data that prepare reads */
    ge_tensor **outputs; /* as inferred */
} ge_memo;

/* These run the thread's current step. `detail` is told what ran. */
ge_status ge_dynamic_run(ge_thread *thread, ge_call *call, ge_detail *detail);
ge_status ge_append_run(ge_thread *thread, ge_call *call);
/* ge_call_context.allocate_output */
ge_status ge_dynamic_allocate(ge_call *call, int32_t output);
/* Fails if a slot is to get a shape that its readers were not planned for. */
ge_status ge_slot_check(const ge_plan *plan, int32_t slot, const ge_tensor *tensor,
                        ge_error *error);
void ge_memos_destroy(ge_heap *heap, ge_plan *plan);

/* -- drive.c -- */

/* Runs the main graph's frame, whose inputs are set, to the end. */
void ge_drive_main(ge_thread *thread, ge_frame *frame);

/* -- executor.c -- */

/* Makes the session's outputs from those of a frame without a caller. */
ge_status ge_executor_deliver(ge_thread *thread, const ge_frame *frame);

#endif
