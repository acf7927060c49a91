/* Starts a pipeline's frames in their lanes, resumes them, and notes their end. */
#include "lane.h"

/* Moving a frame to another core costs a few microseconds, so shorter ones stay with the taker. */
#define WORTH_A_WORKER_NS 10000
/* A frame that is alone is most likely about to be taken, and then needs no worker. */
#define WORTH_A_HEAD_START_NS 1000000

static bool is_independent(const ge_pipeline *self) {
    return self->options.flags & GE_STREAM_INDEPENDENT;
}

static bool can_start(const ge_pipeline *self) {
    return self->waiting && self->started - self->taken < self->options.in_flight &&
           !self->is_stopping && !ge_pipeline_is_cancelled(self);
}

void ge_lanes_wake_taker(ge_pipeline *self) {
    if (self->joined) {
        ge_worker_release(self->joined);
    } else if (self->taker_sleeps) {
        sem_post(self->options.wakeup);
    }
    self->joined = NULL;
    self->taker_sleeps = false;
}

void ge_lanes_offer(ge_pipeline *self) {
    bool is_alone = self->waiting_count + self->started - self->taken == 1;
    if (self->overlap.group == 0 || (!self->ready && !can_start(self)) ||
        self->frame_ns < (is_alone ? WORTH_A_HEAD_START_NS : WORTH_A_WORKER_NS)) {
        return;
    }
    if (!self->is_offered) {
        self->is_offered = true;
        ge_pool_submit(self->options.session->pool, &self->group);
    }
    ge_pool_notify(self->options.session->pool, &self->group, self->frame_ns);
}

void ge_lanes_stop(ge_pipeline *self, int64_t first) {
    self->is_stopping = true;
    for (int64_t i = first; i < self->started; i++) {
        atomic_fetch_or_explicit(&ge_lane_of(self, i)->run.stop, GE_STOP_CANCELLED,
                                 memory_order_relaxed);
    }
}

static int64_t number_of(const ge_job *job) {
    return ge_job_run(job)->frame;
}

/* Keeps the oldest frame's work first, since the others may be waiting for it. */
static void add_ready(ge_pipeline *self, ge_job *jobs) {
    for (ge_job *job = jobs, *next = NULL; job; job = next) {
        next = job->next;
        ge_job **at = &self->ready;
        while (*at && number_of(*at) < number_of(job)) {
            at = &(*at)->next;
        }
        job->next = *at;
        *at = job;
    }
}

static void resume(ge_overlap *overlap, ge_job *jobs) {
    ge_pipeline *self = (ge_pipeline *)overlap;
    ge_spin_lock(&self->is_locked);
    add_ready(self, jobs);
    ge_lanes_wake_taker(self);
    ge_lanes_offer(self);
    ge_spin_unlock(&self->is_locked);
}

/* The later frames are stopped before they can find that a state is empty. */
static void abandon(ge_pipeline *self, const ge_lane *lane) {
    int64_t count = self->finished;
    while (ge_lane_of(self, count) != lane) {
        count++;
    }
    ge_lanes_stop(self, count + 1);
    for (int32_t i = 0; i < lane->run.ports.state_count; i++) {
        add_ready(self, ge_latch_open(&lane->run.ports.next[i].latch));
    }
}

static void finish(ge_run *run, ge_status status, int64_t ns) {
    ge_lane *lane = (ge_lane *)run;
    ge_pipeline *self = (ge_pipeline *)run->overlap;
    lane->status = ge_run_end(run, status, &lane->error);
    ge_spin_lock(&self->is_locked);
    lane->is_done = true;
    if (lane->status != GE_OK && !is_independent(self)) {
        abandon(self, lane);
    }
    while (self->finished < self->started && ge_lane_of(self, self->finished)->is_done) {
        if (++self->finished < self->started) {
            add_ready(self, ge_latch_open(&ge_lane_of(self, self->finished)->run.turn));
        }
    }
    if (ns > 0) { /* one long time may be an interruption */
        self->frame_ns +=
            (ge_min(lane->load_ns + ns, 8 * self->frame_ns + 1000) - self->frame_ns) / 4;
    }
    atomic_store_explicit(&self->overlap.wants_caller, self->finished > self->taken,
                          memory_order_relaxed);
    ge_lanes_wake_taker(self);
    ge_lanes_offer(self);
    ge_spin_unlock(&self->is_locked);
}

/* The session's state stays as it is for as long as the frame after the last one taken runs. */
static ge_state_cell *state_for(const ge_pipeline *self, const ge_queued_frame *frame) {
    if (frame->follows_reset) {
        return self->options.first_state;
    }
    return is_independent(self) || self->started == self->taken
               ? self->options.session->ports.state
               : ge_lane_of(self, self->started - 1)->run.ports.next;
}

static int64_t runs_before(const ge_pipeline *self, const ge_queued_frame *frame) {
    if (frame->follows_reset) {
        return 0;
    }
    return is_independent(self) || self->started == self->taken
               ? self->options.session->runs_since_reset
               : ge_lane_of(self, self->started - 1)->run.runs_since_reset + 1;
}

static ge_lane *take_lane(ge_pipeline *self) {
    ge_lane *lane = ge_lane_of(self, self->started);
    ge_run *run = &lane->run;
    lane->frame = self->waiting;
    self->waiting = lane->frame->next;
    self->waiting_count--;
    lane->is_done = false;
    run->frame = lane->frame->number;
    run->yields = self->options.in_flight > 1 && self->frame_ns >= WORTH_A_WORKER_NS;
    run->ports.inputs = lane->frame->inputs;
    run->ports.state = state_for(self, lane->frame);
    run->runs_since_reset = runs_before(self, lane->frame);
    ge_state_cells_clear(run->blocks, run->ports.next, run->ports.state_count);
    ge_latch_reset(&run->turn, self->finished == self->started);
    self->started++;
    return lane;
}

static void start(const ge_pipeline *self, ge_lane *lane, ge_worker_slot *slot) {
    ge_status status = GE_OK;
    if (self->options.load) {
        int64_t start_ns = ge_now_ns();
        status = self->options.load(lane->frame, &lane->error);
        lane->load_ns = ge_now_ns() - start_ns;
    }
    ge_run_begin(&lane->run);
    if (status == GE_OK) {
        ge_executor_start(lane->executor, lane->frame->program, slot, &lane->error);
    } else {
        finish(&lane->run, status, 0);
    }
}

static void add_busy(ge_pipeline *self, int32_t change) {
    bool was_saturated = self->busy == self->threads;
    self->busy += change;
    if (was_saturated || self->busy == self->threads) {
        atomic_store_explicit(&self->overlap.is_saturated, !was_saturated, memory_order_relaxed);
    }
}

bool ge_lanes_work(ge_pipeline *self, ge_worker_slot *slot) {
    ge_job *job = self->ready;
    if (!job && !can_start(self)) {
        return false;
    }
    ge_lane *lane = job ? NULL : take_lane(self);
    self->ready = job ? job->next : NULL;
    add_busy(self, 1);
    ge_lanes_offer(self);
    ge_spin_unlock(&self->is_locked);
    if (job) {
        job->run(job, slot, false);
    } else {
        start(self, lane, slot);
    }
    ge_spin_lock(&self->is_locked);
    add_busy(self, -1);
    return true;
}

static void run_on_worker(ge_job *job, ge_worker_slot *slot, bool was_stolen) {
    (void)was_stolen;
    ge_pipeline *self = (ge_pipeline *)((char *)job - offsetof(ge_pipeline, group.job));
    ge_spin_lock(&self->is_locked);
    self->is_offered = false;
    ge_lanes_work(self, slot);
    ge_spin_unlock(&self->is_locked);
}

static bool create_lane(ge_pipeline *self, ge_lane *lane, ge_arena *arena) {
    const ge_run *session = self->options.session;
    lane->run = (ge_run){.timeout = session->timeout,
                         .observer = session->observer,
                         .observer_user = session->observer_user,
                         .listener = session->listener,
                         .listener_user = session->listener_user,
                         .ports = session->ports,
                         .seed = session->seed,
                         .heap = session->heap,
                         .pool = session->pool,
                         .contexts = session->contexts,
                         .blocks = session->blocks,
                         .overlap = &self->overlap,
                         .session_stop = &session->stop};
    ge_ports *ports = &lane->run.ports;
    ports->bindings = NULL;
    ports->outputs = ge_arena_allocate(arena, ports->output_count, sizeof *ports->outputs);
    ports->next = ge_arena_allocate(arena, ports->state_count, sizeof *ports->next);
    lane->executor = ports->outputs && ports->next ? ge_executor_create(&lane->run) : NULL;
    return lane->executor != NULL;
}

bool ge_lanes_create(ge_pipeline *self, ge_arena *arena) {
    self->group.job.run = run_on_worker;
    if (self->options.uses_workers) {
        ge_pool_add_group(self->options.session->pool, &self->group);
    }
    self->overlap = (ge_overlap){.group = self->group.id, .resume = resume, .finish = finish};
    self->frame_ns = self->group.id ? WORTH_A_HEAD_START_NS : 0;
    self->lanes = ge_arena_aligned(arena, (self->options.in_flight + 1) * sizeof *self->lanes);
    bool has_memory = self->lanes != NULL;
    for (int32_t i = 0; has_memory && i <= self->options.in_flight; i++) {
        has_memory = create_lane(self, &self->lanes[i], arena);
    }
    return has_memory;
}

void ge_lanes_destroy(ge_pipeline *self) {
    ge_pool *pool = self->options.session->pool;
    assert(self->finished == self->started);
    ge_spinner spinner = {0};
    for (bool is_in_use = true; is_in_use; ge_spin_or_nap(&spinner)) {
        ge_spin_lock(&self->is_locked);
        self->is_offered = self->is_offered && !ge_pool_retract(pool, &self->group);
        is_in_use = self->is_offered || self->busy > 0;
        ge_spin_unlock(&self->is_locked);
    }
    ge_pool_remove_group(pool, &self->group);
    for (int32_t i = 0; self->lanes && i <= self->options.in_flight; i++) {
        ge_lane *lane = &self->lanes[i];
        if (lane->executor) {
            ge_executor_destroy(lane->executor);
            ge_state_cells_clear(lane->run.blocks, lane->run.ports.next,
                                 lane->run.ports.state_count);
        }
    }
}
