/* What a thread does at its seat: its own jobs first, then other threads' loops and jobs. */
#include "worker.h"
#include "denormals.h"
#include "spin.h"

int32_t ge_seat_thread(const ge_seat *seat) {
    return seat->thread;
}

int64_t ge_seat_backlog(ge_seat *seat) {
    return ge_deque_count(&seat->deque);
}

void ge_seat_push(ge_seat *seat, ge_job *job, int64_t cost_ns, bool in_order) {
    int64_t bottom = atomic_load(&seat->deque.bottom);
    if (in_order && (seat->ordered_until == bottom || ge_seat_backlog(seat) == 0)) {
        seat->ordered_until = bottom + 1;
    }
    if (!ge_deque_push(&seat->deque, job)) {
        job->next = seat->overflow;
        seat->overflow = job;
    }
    ge_seat_invite(seat, 1, cost_ns);
}

static ge_job *take_own(ge_seat *seat) {
    while (seat->overflow && ge_seat_backlog(seat) < GE_DEQUE_SIZE) {
        ge_job *job = seat->overflow;
        seat->overflow = job->next;
        ge_seat_push(seat, job, GE_SPIN_NS, false);
    }
    ge_job *job = NULL;
    while (!job && ge_seat_backlog(seat) > 0) {
        job = atomic_load(&seat->deque.bottom) <= seat->ordered_until
                  ? ge_deque_steal(&seat->deque, &seat->team)
                  : ge_deque_pop(&seat->deque);
    }
    return job;
}

static int32_t team_served(const ge_seat *seat) {
    return seat->thread == 0 ? seat->team : GE_ANY_TEAM;
}

static bool steal(ge_seat *seat, ge_seat *victim) {
    int32_t team = team_served(seat);
    ge_job *job = ge_deque_steal(&victim->deque, &team);
    if (!job) {
        return false;
    }
    seat->team = team;
    atomic_store_explicit(&seat->deque.team, team, memory_order_relaxed);
    job->run(job, seat, true);
    return true;
}

/* Each thread starts at its own neighbour, so that thieves spread out. */
static bool work_once(ge_seat *seat) {
    ge_job *job = take_own(seat);
    if (job || seat->overflow) {
        if (job) {
            job->run(job, seat, false);
        }
        return true;
    }
    ge_pool *pool = seat->pool;
    int32_t used = ge_seat_is_spare(seat) ? 0 : atomic_load(&pool->seats_used);
    for (int32_t i = 1; i < used; i++) {
        ge_seat *other = &pool->seats[seat->index + i - (seat->index + i < used ? 0 : used)];
        if (steal(seat, other) || ge_seat_help(seat, other, team_served(seat))) {
            return true;
        }
    }
    return false;
}

static bool is_over(ge_seat *seat) {
    return atomic_load(seat->thread == 0 ? &seat->is_finished : &seat->pool->is_closing);
}

static bool should_wake(ge_seat *seat) {
    ge_pool *pool = seat->pool;
    int32_t used = ge_seat_is_spare(seat) ? 0 : atomic_load(&pool->seats_used);
    for (int32_t i = 0; i < used; i++) {
        ge_seat *other = &pool->seats[i];
        int32_t team = ge_seat_backlog(other) > 0 ? atomic_load(&other->deque.team)
                                                  : atomic_load(&other->open_team);
        if (team != 0 && (seat->thread > 0 || team == seat->team)) {
            return true;
        }
    }
    return is_over(seat);
}

static void work_until_over(ge_seat *seat) {
    ge_spinner spinner = {0};
    while (!is_over(seat)) {
        if (work_once(seat)) {
            spinner = (ge_spinner){0};
        } else if (ge_seat_is_spare(seat) || !ge_spin(&spinner, seat->pool->threads)) {
            ge_seat_sleep(seat, GE_IDLE, should_wake);
            spinner = (ge_spinner){0};
        }
    }
}

void *ge_worker_main(void *seat) {
    ge_flush_denormals();
    ge_seat_sleep(seat, GE_IDLE, should_wake);
    work_until_over(seat);
    return NULL;
}

void ge_seat_work(ge_seat *seat) {
    work_until_over(seat);
    /* Relaxed: the next job of this team is published through a deque. */
    atomic_store_explicit(&seat->is_finished, false, memory_order_relaxed);
}

void ge_seat_finish(ge_seat *seat) {
    ge_seat *caller = &seat->pool->seats[seat->team - 1];
    atomic_store(&caller->is_finished, true);
    ge_seat_wake(caller, GE_IDLE);
}
