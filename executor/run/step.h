/* Running a call frame's steps, and the services that their kernels get. */
#ifndef GE_EXECUTOR_RUN_STEP_H
#define GE_EXECUTOR_RUN_STEP_H

#include "executor.h"

/* Runs steps up to `end`, to a call or to where the run must be suspended, and returns where it
 * stopped: `end` if the run is stopping. Given all of a plan's steps, it also follows the plan's
 * back edge, or goes on to a Map's next row. */
int32_t ge_steps_run(ge_thread *thread, ge_call_frame *frame, int32_t first, int32_t end);

/* These run the thread's current step. `event` gets the kernel's name and flops. */
ge_status ge_dynamic_run(ge_thread *thread, ge_call *call, ge_event *event);
ge_status ge_append_run(ge_thread *thread, ge_call *call);
/* The input that a dynamic step's first output starts with, as a Concat's does, or -1. `request`
 * is the kernel's first, or NULL. */
int32_t ge_growth_input(const ge_thread *thread, const ge_call *call,
                        const ge_alias_request *request);
/* For such a step. The first finds the output some memory, or leaves that to ge_dynamic_allocate,
 * and the second follows the kernel. */
bool ge_growth_place(ge_thread *thread, const ge_call *call, int32_t input);
void ge_growth_finish(ge_thread *thread, const ge_call *call, int32_t input);
/* ge_call_context.allocate_output */
ge_status ge_dynamic_allocate(ge_call *call, int32_t output);
/* Fails if a slot is to get a shape that its readers were not planned for. */
ge_status ge_slot_check(const ge_plan *plan, int32_t slot, const ge_tensor *tensor,
                        ge_error *error);
void ge_kernel_caches_destroy(ge_heap *heap, ge_plan *plan);

/* ge_call_context.parallel_for */
void ge_thread_parallel_for(const ge_call *call, int64_t count, ge_task task, void *context);
/* The worker slot through which the thread can share work, or NULL. A caller that began without one
 * takes one once enough work has gone unshared. */
ge_worker_slot *ge_thread_worker_slot(ge_thread *thread, float cost_ns);

#endif
