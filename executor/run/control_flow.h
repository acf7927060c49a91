/* The parts of the trampoline that a Map uses too. */
#ifndef GE_EXECUTOR_RUN_CONTROL_FLOW_H
#define GE_EXECUTOR_RUN_CONTROL_FLOW_H

#include "step.h"

/* A thread with this many jobs waiting has enough for thieves, and runs new calls by itself. */
#define GE_ENOUGH_BACKLOG 3

static const ge_continuation ge_nowhere = {NULL, 0, -1};

/* Goes on from `at` for as long as this thread has something to do. */
void ge_trampoline(ge_thread *thread, ge_continuation at);
/* The thread that has taken this job. */
ge_thread *ge_job_begin(ge_job *job, ge_worker_slot *worker_slot, bool was_stolen);
/* Offers a job of the run to other threads. */
void ge_thread_push(ge_thread *thread, ge_job *job, float cost_ns, bool in_order);
/* Starts a call frame whose inputs are set, if `status` says that they are. */
ge_continuation ge_call_enter(ge_thread *thread, ge_call_frame *frame, ge_status status);
/* Goes on after the call at `caller`. `called_ns` is when it was made, or 0 if it is not timed. */
ge_continuation ge_call_return(ge_thread *thread, ge_continuation caller, int64_t called_ns);

#endif
