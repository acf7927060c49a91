/* The two ends of a pipeline: pushing frames into its queue, and taking their results in order. */
#include "lane.h"
#include "pool/denormals.h"

static bool has_flag(const ge_pipeline *self, uint32_t flag) {
    return self->options.flags & flag;
}

ge_pipeline *ge_pipeline_create(ge_arena *arena, const ge_pipeline_options *options) {
    ge_pipeline *self = ge_arena_aligned(arena, sizeof *self);
    if (!self) {
        return NULL;
    }
    self->options = *options;
    self->threads = ge_pool_threads(options->session->pool);
    self->reset_at = self->committed = -1;
    self->result.size = sizeof self->result;
    sem_init(&self->room, 0, 0);
    options->session->blocks->is_shared = true;
    if (!ge_lanes_create(self, arena)) {
        ge_pipeline_destroy(self);
        return NULL;
    }
    return self;
}

void ge_pipeline_add_spare(ge_pipeline *self, ge_queued_frame *frame) {
    frame->next = self->spare;
    self->spare = frame;
}

/* ---- Pushing ---- */

static int64_t count_pending(const ge_pipeline *self) {
    return self->waiting_count + self->started - self->taken;
}

size_t ge_pipeline_room(ge_pipeline *self) {
    ge_spin_lock(&self->is_locked);
    int64_t room = self->options.in_flight + self->options.queue - count_pending(self);
    ge_spin_unlock(&self->is_locked);
    return (size_t)room;
}

static void wake_pusher(ge_pipeline *self) {
    if (self->pusher_sleeps) {
        self->pusher_sleeps = false;
        sem_post(&self->room);
    }
}

/* Lets go of the lock meanwhile. It may return early. */
static void sleep_on(ge_pipeline *self, sem_t *semaphore, bool *sleeps) {
    *sleeps = true;
    ge_spin_unlock(&self->is_locked);
    sem_wait(semaphore);
    ge_spin_lock(&self->is_locked);
    *sleeps = false;
}

static ge_status copy_error(ge_error *error, const ge_error *from) {
    if (error) {
        *error = *from;
    }
    return from->status;
}

/* Makes sure that there is a spare frame, or in a live stream one to drop. */
static ge_status find_room(ge_pipeline *self, ge_error *error) {
    for (;;) {
        if (self->failure) {
            return copy_error(error, self->failure);
        }
        if (self->is_closed) {
            return GE_FAIL(error, GE_INVALID, "the stream is closed");
        }
        if (self->spare || has_flag(self, GE_STREAM_LIVE)) {
            return GE_OK;
        }
        if (!has_flag(self, GE_STREAM_WAIT)) {
            return GE_FAIL(error, GE_LIMIT, "the stream is full, with %d frames; take one first",
                           (int)count_pending(self));
        }
        sleep_on(self, &self->room, &self->pusher_sleeps);
    }
}

static void enqueue(ge_pipeline *self, ge_queued_frame *frame) {
    frame->number = self->pushed++;
    frame->follows_reset = has_flag(self, GE_STREAM_INDEPENDENT) ? self->reset_at >= 0
                                                                 : self->reset_at == frame->number;
    frame->next = NULL;
    *(self->waiting ? &self->last_waiting->next : &self->waiting) = frame;
    self->last_waiting = frame;
    self->waiting_count++;
}

/* Another frame is waiting behind it. */
static int64_t drop_oldest(ge_pipeline *self) {
    ge_queued_frame *oldest = self->waiting;
    self->waiting = oldest->next;
    self->waiting_count--;
    self->waiting->follows_reset |= oldest->follows_reset;
    ge_pipeline_add_spare(self, oldest);
    return oldest->number;
}

ge_status ge_pipeline_push(ge_pipeline *self, ge_queued_frame **frame, int64_t *dropped,
                           ge_error *error) {
    ge_spin_lock(&self->is_locked);
    ge_status status = find_room(self, error);
    if (status == GE_OK) {
        enqueue(self, *frame);
        *dropped = self->spare ? -1 : drop_oldest(self);
        *frame = self->spare;
        self->spare = self->spare->next;
        ge_lanes_wake_taker(self);
        ge_lanes_offer(self);
    }
    ge_spin_unlock(&self->is_locked);
    return status;
}

void ge_pipeline_reset(ge_pipeline *self) {
    ge_spin_lock(&self->is_locked);
    self->reset_at = self->pushed;
    ge_spin_unlock(&self->is_locked);
}

void ge_pipeline_close(ge_pipeline *self) {
    ge_spin_lock(&self->is_locked);
    self->is_closed = true;
    ge_lanes_wake_taker(self);
    wake_pusher(self);
    ge_spin_unlock(&self->is_locked);
}

/* ---- Taking ---- */

/* Nothing else would run the tasks that the taker has pushed. */
static void drain(ge_pipeline *self) {
    ge_worker_slot *slot = self->overlap.caller_slot;
    if (slot && ge_worker_backlog(slot) > 0) {
        ge_spin_unlock(&self->is_locked);
        ge_worker_drain(slot);
        ge_spin_lock(&self->is_locked);
    }
}

static void leave_pool(ge_pipeline *self) {
    if (self->overlap.caller_slot) {
        ge_pool_leave(self->overlap.caller_slot);
        self->overlap.caller_slot = NULL;
    }
}

/* Does some of the stream's work, or waits for a change. While other threads have frames it waits
 * in the pool, where it can help them. */
static void work_or_wait(ge_pipeline *self) {
    ge_worker_slot **slot = &self->overlap.caller_slot;
    if (ge_lanes_work(self, *slot)) {
        drain(self);
        return;
    }
    if (self->finished == self->started) {
        leave_pool(self);
    } else if (!*slot) {
        *slot = ge_pool_enter(self->options.session->pool, self->overlap.group);
    }
    if (!*slot) {
        sleep_on(self, self->options.wakeup, &self->taker_sleeps);
        return;
    }
    self->joined = *slot;
    ge_spin_unlock(&self->is_locked);
    ge_worker_join_group(*slot);
    ge_worker_drain(*slot);
    ge_spin_lock(&self->is_locked);
}

/* Afterwards nothing reads the inputs of the frames that were not taken. */
static void discard(ge_pipeline *self) {
    ge_lanes_stop(self, self->taken);
    while (self->finished < self->started) {
        work_or_wait(self);
    }
}

static ge_status end_with(ge_pipeline *self, const ge_error *failure, ge_error *error) {
    discard(self);
    self->failure = failure;
    wake_pusher(self);
    return copy_error(error, failure);
}

static ge_status deliver(ge_pipeline *self, const ge_frame **frame, ge_error *error) {
    ge_lane *lane = ge_lane_of(self, self->taken);
    const ge_ports *ports = &lane->run.ports;
    bool is_independent = has_flag(self, GE_STREAM_INDEPENDENT);
    self->result.number = lane->frame->number;
    self->result.dropped = lane->frame->number - self->taken++;
    self->result.outputs = lane->status == GE_OK ? ports->outputs : NULL;
    *frame = &self->result;
    /* A spare frame may never be used again, and would keep the memory of a burst. */
    for (int32_t i = 0; i < ports->input_count; i++) {
        ge_block_release(lane->run.blocks, 0, lane->frame->copies[i]);
        lane->frame->copies[i] = NULL;
    }
    ge_pipeline_add_spare(self, lane->frame);
    atomic_store_explicit(&self->overlap.wants_caller, self->finished > self->taken,
                          memory_order_relaxed);
    lane->error.status = lane->status;
    if (lane->status != GE_OK && !is_independent) {
        ge_error_prepend(&lane->error, "frame %" PRId64 ": ", self->result.number);
        return end_with(self, &lane->error, error);
    }
    if (lane->status == GE_CANCELLED) {
        return end_with(self, &lane->error, error);
    }
    if (!is_independent) {
        ge_state_cells_copy(lane->run.blocks, self->options.session->ports.state, ports->next,
                            ports->state_count);
        self->options.session->runs_since_reset = lane->run.runs_since_reset + 1;
        self->committed = self->result.number;
    }
    wake_pusher(self);
    ge_lanes_offer(self);
    return lane->status == GE_OK ? GE_OK : copy_error(error, &lane->error);
}

static ge_status take_next(ge_pipeline *self, const ge_frame **frame, ge_error *error) {
    for (;; work_or_wait(self)) {
        if (self->failure) {
            return copy_error(error, self->failure);
        }
        if (self->finished > self->taken) {
            return deliver(self, frame, error);
        }
        bool is_empty = count_pending(self) == 0;
        if (self->started == self->taken && ge_pipeline_is_cancelled(self) &&
            !(is_empty && self->is_closed)) {
            ge_error_write(&self->cancellation, GE_CANCELLED, NULL, "the stream was cancelled");
            return end_with(self, &self->cancellation, error);
        }
        if (is_empty && (self->is_closed || !has_flag(self, GE_STREAM_WAIT))) {
            return GE_OK;
        }
    }
}

ge_status ge_pipeline_take(ge_pipeline *self, const ge_frame **frame, ge_error *error) {
    uint64_t float_mode = ge_flush_denormals();
    ge_spin_lock(&self->is_locked);
    ge_status status = take_next(self, frame, error);
    ge_spin_unlock(&self->is_locked);
    leave_pool(self);
    ge_float_mode_set(float_mode);
    return status;
}

void ge_pipeline_destroy(ge_pipeline *self) {
    ge_spin_lock(&self->is_locked);
    discard(self);
    ge_spin_unlock(&self->is_locked);
    leave_pool(self);
    ge_lanes_destroy(self);
    ge_run *session = self->options.session;
    if (self->reset_at > self->committed) {
        ge_state_cells_copy(session->blocks, session->ports.state, self->options.first_state,
                            session->ports.state_count);
        session->runs_since_reset = 0;
    }
    session->blocks->is_shared = false;
    sem_destroy(&self->room);
}
