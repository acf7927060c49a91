/* Call frames: the state of one call in progress, and the memory of its values. */
#ifndef GE_EXECUTOR_RUN_CALL_FRAME_H
#define GE_EXECUTOR_RUN_CALL_FRAME_H

#include "plan/plan.h"
#include "run.h"

typedef struct ge_call_frame ge_call_frame;
typedef struct ge_row_cursor ge_row_cursor;
typedef struct ge_thread ge_thread;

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

/* Where a thread goes on. Without a call frame, it has nothing left to do. */
typedef struct ge_continuation {
    ge_call_frame *frame;
    int32_t step;
    int32_t task; /* -1 while one thread runs all steps */
} ge_continuation;

/* The job that runs one of a plan's tasks in one call frame, or resumes it. */
typedef struct ge_task_job {
    ge_job job;
    ge_continuation at;
    _Atomic int32_t pending;
    int64_t suspended_ns; /* since when, if that matters, and otherwise 0 */
} ge_task_job;

/* One call in progress. It holds its caller's continuation, so calls need no C stack. */
struct ge_call_frame {
    ge_free_node free_node;
    ge_plan *plan;
    ge_executor *executor;
    ge_tensor *tensors; /* by slot */
    ge_tensor **operands;
    ge_live_storage *storages;
    ge_task_job *jobs; /* by task; the first also serves while one thread runs all steps */
    ge_continuation caller;
    const ge_node *tail_call; /* the latest since the caller made its call, or NULL */
    ge_row_cursor *cursor;    /* if the caller is a Map; otherwise NULL */
    ge_row_cursor *scope;     /* of the nearest Map above it whose rows run in parallel, or NULL */
    int64_t called_ns;        /* when, if the caller is being profiled */
    uint64_t key;             /* as ir/salt.h describes */
    int32_t depth;
    int32_t profile; /* 0, or the plan's profiles_left when this call took one */
    _Atomic int32_t sinks_left;
    size_t slab_bytes; /* of the allocation that it is the first of, or 0 */
};

/* NULL if memory ran out. Its inputs are still to be set. */
ge_call_frame *ge_call_frame_take(ge_thread *thread, ge_plan *plan);
/* Finds memory for what the steps write. */
ge_status ge_call_frame_open(ge_thread *thread, ge_call_frame *frame);
/* Releases what one iteration of a loop held, but for the inputs and the arena. */
void ge_call_frame_end_iteration(ge_thread *thread, ge_call_frame *frame);
void ge_call_frame_release(ge_thread *thread, ge_call_frame *frame);
/* Makes the run's outputs from those of a call frame without a caller. */
ge_status ge_call_frame_deliver(ge_thread *thread, const ge_call_frame *frame);
void ge_call_frames_destroy(ge_executor *executor, ge_plan *plan);

/* Points a storage's slots at `data`, and takes over the owner's reference. */
void ge_storage_attach(ge_thread *thread, ge_call_frame *frame, int32_t storage, char *data,
                       ge_owner owner);
/* Lets go of its block, if it has one. */
void ge_storage_release(ge_thread *thread, ge_live_storage *live);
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
static inline void ge_copy_small(void *to, const void *from, size_t bytes) {
    if (bytes == 4) {
        memcpy(to, from, 4);
    } else if (bytes == 8) {
        memcpy(to, from, 8);
    } else if (bytes == 1) {
        memcpy(to, from, 1);
    } else if (bytes > 0) {
        memcpy(to, from, bytes);
    }
}

#endif
