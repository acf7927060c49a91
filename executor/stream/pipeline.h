/* A pipeline: a queue of frames, and a ring of executors on which several of them run at once.
 *
 * One thread at a time pushes, and one takes. The taker is the caller of the pipeline's group. */
#ifndef GE_EXECUTOR_STREAM_PIPELINE_H
#define GE_EXECUTOR_STREAM_PIPELINE_H

#include "run/run.h"

#include <semaphore.h>

typedef struct ge_pipeline ge_pipeline;

/* Its owner embeds it in what holds the inputs. */
typedef struct ge_queued_frame {
    const ge_program *program;
    ge_tensor *inputs; /* as in ge_ports */
    ge_block **copies; /* by input: NULL, or a reference that the pipeline drops at the take */
    /* The pipeline's. */
    struct ge_queued_frame *next;
    int64_t number;
    bool follows_reset;
} ge_queued_frame;

typedef struct ge_pipeline_options {
    uint32_t flags; /* GE_STREAM_* */
    int32_t in_flight, queue;
    bool uses_workers;
    /* What each frame's run is a copy of. Its state follows the frames as they are taken. */
    ge_run *session;
    ge_state_cell *first_state;
    sem_t *wakeup; /* for the taker; whoever cancels the session posts it */
    /* Optional: completes a frame just before it runs, on that thread. */
    ge_status (*load)(ge_queued_frame *frame, ge_error *error);
} ge_pipeline_options;

/* It lives in `arena`. NULL if memory ran out. */
ge_pipeline *ge_pipeline_create(ge_arena *arena, const ge_pipeline_options *options);
/* Stops the frames that are in flight, and waits for them. */
void ge_pipeline_destroy(ge_pipeline *self);
/* Before the first push it needs `in_flight` + `queue` of these, to hand back. */
void ge_pipeline_add_spare(ge_pipeline *self, ge_queued_frame *frame);

/* Queues `*frame`, and on success replaces it with a spare one. `*dropped` is a number, or -1. */
ge_status ge_pipeline_push(ge_pipeline *self, ge_queued_frame **frame, int64_t *dropped,
                           ge_error *error);
/* Has the next frame that is pushed start from the first state. */
void ge_pipeline_reset(ge_pipeline *self);
/* These three are as in gengine.h. */
size_t ge_pipeline_room(ge_pipeline *self);
void ge_pipeline_close(ge_pipeline *self);
ge_status ge_pipeline_take(ge_pipeline *self, const ge_frame **frame, ge_error *error);

#endif
