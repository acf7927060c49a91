/* A thread's scheduling loop: its own jobs, then submitted ones, then others' jobs and loops. */
#include "worker.h"
#include "denormals.h"
#include "spin.h"

int32_t ge_worker_index(const ge_worker_slot *slot) {
    return slot ? slot->thread : 0;
}

int64_t ge_worker_backlog(ge_worker_slot *slot) {
    return ge_deque_count(&slot->deque);
}

void ge_worker_push(ge_worker_slot *slot, ge_job *job, int64_t cost_ns, bool in_order) {
    assert(ge_worker_is_mine(slot) && slot->deque.group == slot->group);
    int64_t bottom = atomic_load(&slot->deque.bottom);
    if (in_order && (slot->ordered_until == bottom || ge_worker_backlog(slot) == 0)) {
        slot->ordered_until = bottom + 1;
    }
    if (!ge_deque_push(&slot->deque, job)) {
        job->next = slot->overflow;
        slot->overflow = job;
    }
    ge_worker_notify(slot, 1, cost_ns);
}

static ge_job *take_own(ge_worker_slot *slot) {
    while (slot->overflow && ge_worker_backlog(slot) < GE_DEQUE_SIZE) {
        ge_job *job = slot->overflow;
        slot->overflow = job->next;
        ge_worker_push(slot, job, GE_SPIN_NS, false);
    }
    ge_job *job = NULL;
    while (!job && ge_worker_backlog(slot) > 0) {
        job = atomic_load(&slot->deque.bottom) <= slot->ordered_until
                  ? ge_deque_steal(&slot->deque, &slot->group)
                  : ge_deque_pop(&slot->deque);
    }
    return job;
}

static int32_t group_served(const ge_worker_slot *slot) {
    return slot->thread == 0 ? slot->group : GE_ANY_GROUP;
}

static bool steal(ge_worker_slot *slot, ge_worker_slot *victim) {
    int32_t group = group_served(slot);
    ge_job *job = ge_deque_steal(&victim->deque, &group);
    if (!job) {
        return false;
    }
    ge_worker_set_group(slot, group);
    job->run(job, slot, true);
    return true;
}

/* False if it has none. */
static bool run_own(ge_worker_slot *slot) {
    ge_job *job = take_own(slot);
    if (job) {
        job->run(job, slot, false);
    }
    return job || slot->overflow;
}

void ge_worker_drain(ge_worker_slot *slot) {
    while (run_own(slot)) {
    }
}

/* Each thread starts at its own neighbour, so that thieves spread out. */
static bool work_once(ge_worker_slot *slot) {
    if (run_own(slot)) {
        return true;
    }
    ge_pool *pool = slot->pool;
    int32_t used = ge_worker_is_surplus(slot) ? 0 : atomic_load(&pool->slots_used);
    if (used > 0 && slot->thread > 0 && ge_worker_run_submitted(slot)) {
        return true;
    }
    for (int32_t i = 1; i < used; i++) {
        ge_worker_slot *other = &pool->slots[slot->index + i - (slot->index + i < used ? 0 : used)];
        if (steal(slot, other) || ge_worker_help(slot, other, group_served(slot))) {
            return true;
        }
    }
    return false;
}

static bool is_done(ge_worker_slot *slot) {
    return atomic_load(slot->thread == 0 ? &slot->is_finished : &slot->pool->is_closing);
}

static bool should_wake(ge_worker_slot *slot) {
    ge_pool *pool = slot->pool;
    int32_t used = ge_worker_is_surplus(slot) ? 0 : atomic_load(&pool->slots_used);
    for (int32_t i = 0; i < used; i++) {
        ge_worker_slot *other = &pool->slots[i];
        int32_t group = ge_worker_backlog(other) > 0 ? atomic_load(&other->deque.group)
                                                     : atomic_load(&other->loop_group);
        if (group != 0 && (slot->thread > 0 || group == slot->group)) {
            return true;
        }
    }
    return (used > 0 && slot->thread > 0 && atomic_load(&pool->submitted)) || is_done(slot);
}

static void work_until_done(ge_worker_slot *slot) {
    ge_spinner spinner = {0};
    while (!is_done(slot)) {
        if (work_once(slot)) {
            spinner = (ge_spinner){0};
        } else if (ge_worker_is_surplus(slot) || !ge_spin(&spinner, slot->pool->threads)) {
            ge_worker_sleep(slot, GE_IDLE, should_wake);
            spinner = (ge_spinner){0};
        }
    }
}

void *ge_worker_main(void *slot) {
    ge_flush_denormals();
    ge_worker_sleep(slot, GE_IDLE, should_wake);
    work_until_done(slot);
    return NULL;
}

void ge_worker_join_group(ge_worker_slot *slot) {
    work_until_done(slot);
    /* Relaxed: the next job of this group is published through a deque. */
    atomic_store_explicit(&slot->is_finished, false, memory_order_relaxed);
}

void ge_worker_release(ge_worker_slot *caller) {
    assert(caller->thread == 0 && caller->is_taken && !caller->is_finished);
    atomic_store(&caller->is_finished, true);
    ge_worker_wake(caller, GE_IDLE);
}

void ge_worker_finish_group(ge_worker_slot *slot) {
    assert(slot->group <= slot->pool->slot_count);
    ge_worker_release(&slot->pool->slots[slot->group - 1]);
}
