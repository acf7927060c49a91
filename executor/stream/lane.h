/* A pipeline's private state: its queue, and the lanes in which its frames run. */
#ifndef GE_EXECUTOR_STREAM_LANE_H
#define GE_EXECUTOR_STREAM_LANE_H

#include "pipeline.h"

/* The nth frame to start runs in lane n modulo their number. There is one more lane than frames in
 * flight, since the last frame to be taken still holds its outputs, and the state for the next. */
typedef struct ge_lane {
    alignas(GE_ALIGNMENT) ge_run run; /* first, for ge_overlap.finish */
    ge_executor *executor;
    ge_queued_frame *frame;
    int64_t load_ns;
    bool is_done;
    ge_status status;
    ge_error error;
} ge_lane;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what is locked starts a cache line */
struct ge_pipeline {
    ge_overlap overlap; /* first, for its callbacks */
    ge_pipeline_options options;
    ge_lane *lanes;
    int32_t threads;
    ge_detached_group group;

    /* The rest is under this spin lock. A thread may touch nothing after it has unlocked it, unless
     * it is counted in `busy` or `is_offered`, or is the pusher or the taker. */
    alignas(GE_ALIGNMENT) atomic_bool is_locked;
    ge_queued_frame *waiting, *last_waiting, *spare;
    int32_t waiting_count;
    ge_job *ready; /* suspended work that can go on */
    int32_t busy;  /* threads that have started a frame or resumed a job, and not yet come back */
    int64_t pushed;
    /* Counts of the frames that were not dropped. A frame is finished once all before it are. */
    int64_t started, finished, taken;
    int64_t frame_ns; /* a moving average */
    /* The number of the frame after the latest reset, or -1; and of the last good one taken. */
    int64_t reset_at, committed;
    bool is_offered; /* the group's job is submitted, or a worker is on its way here with it */
    bool is_closed;
    bool is_stopping;        /* no more frames start */
    const ge_error *failure; /* that ended the stream, once it has been taken */

    ge_worker_slot *joined; /* the taker's, while it waits in the pool */
    bool taker_sleeps, pusher_sleeps;
    sem_t room; /* for the pusher */
    ge_frame result;
    ge_error cancellation;
};

static inline ge_lane *ge_lane_of(const ge_pipeline *self, int64_t count) {
    return &self->lanes[count % (self->options.in_flight + 1)];
}

static inline bool ge_pipeline_is_cancelled(const ge_pipeline *self) {
    return atomic_load_explicit(&self->options.session->stop, memory_order_relaxed) != 0;
}

/* -- lane.c. All but the first two need the lock. -- */

/* False if memory ran out. Destroy them either way. */
bool ge_lanes_create(ge_pipeline *self, ge_arena *arena);
/* No frame may be in flight. It waits for the workers to leave. */
void ge_lanes_destroy(ge_pipeline *self);
/* Resumes a job or starts a frame, without the lock meanwhile. False if it can do neither. */
bool ge_lanes_work(ge_pipeline *self, ge_worker_slot *slot);
/* Asks for a worker, if there is work that is worth one. */
void ge_lanes_offer(ge_pipeline *self);
/* Stops the frames from this count on, and lets no more start. */
void ge_lanes_stop(ge_pipeline *self, int64_t first);
void ge_lanes_wake_taker(ge_pipeline *self);

#endif
