/* Puts threads to sleep and wakes them. tests/executor/pool/pool.pml models it.
 *
 * A sleeper announces itself and then looks for a reason to stay up; a waker publishes the reason
 * and then looks for sleepers. All of it is sequentially consistent, so one sees the other. */
#include "worker.h"

/* Waking a thread costs the waker some microseconds, so it waits until this much work has gone
 * without help. */
#define WORTH_A_WAKEUP_NS 100000

/* Whoever wins this exchange must post the semaphore, unless it is the sleeper itself. */
static bool claim_wakeup(ge_worker_slot *slot, ge_sleep_state state) {
    ge_sleep_state expected = state;
    if (atomic_load(&slot->state) != state ||
        !atomic_compare_exchange_strong(&slot->state, &expected, GE_AWAKE)) {
        return false;
    }
    if (state == GE_IDLE) {
        atomic_fetch_sub(&slot->pool->sleepers, 1);
    }
    return true;
}

void ge_worker_sleep(ge_worker_slot *slot, ge_sleep_state state,
                     bool (*should_wake)(ge_worker_slot *)) {
    assert(state != GE_AWAKE && slot->state == GE_AWAKE);
    if (state == GE_IDLE) {
        atomic_fetch_add(&slot->pool->sleepers, 1);
    }
    atomic_store(&slot->state, state);
    if (should_wake(slot) && claim_wakeup(slot, state)) {
        return;
    }
    while (sem_wait(&slot->wakeup) != 0) {
        /* a signal came */
    }
}

bool ge_worker_wake(ge_worker_slot *slot, ge_sleep_state state) {
    return claim_wakeup(slot, state) && sem_post(&slot->wakeup) == 0;
}

void ge_worker_notify(ge_worker_slot *slot, int64_t wanted, int64_t cost_ns) {
    ge_pool *pool = slot->pool;
    if (atomic_load(&pool->sleepers) == 0) {
        return;
    }
    slot->unshared_ns += cost_ns;
    if (slot->unshared_ns < WORTH_A_WAKEUP_NS) {
        return;
    }
    slot->unshared_ns = 0;
    wanted -= ge_worker_wake(&pool->slots[slot->group - 1], GE_IDLE);
    for (int32_t i = 0; wanted > 0 && i < pool->threads - 1; i++) {
        wanted -=
            !ge_worker_is_surplus(&pool->slots[i]) && ge_worker_wake(&pool->slots[i], GE_IDLE);
    }
}
