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

/* Adds to the work that has gone without help, and says whether to wake anybody now. */
static bool is_worth_a_wakeup(ge_pool *pool, int64_t *unshared_ns, int64_t cost_ns) {
    if (atomic_load(&pool->sleepers) == 0 || (*unshared_ns += cost_ns) < WORTH_A_WAKEUP_NS) {
        return false;
    }
    *unshared_ns = 0;
    return true;
}

static void wake_workers(ge_pool *pool, int64_t wanted) {
    for (int32_t i = 0; wanted > 0 && i < pool->threads - 1; i++) {
        wanted -=
            !ge_worker_is_surplus(&pool->slots[i]) && ge_worker_wake(&pool->slots[i], GE_IDLE);
    }
}

static bool wake_caller(ge_pool *pool, int32_t group) {
    for (int32_t i = pool->threads - 1; i < atomic_load(&pool->slots_used); i++) {
        ge_worker_slot *caller = &pool->slots[i];
        if (atomic_load(&caller->deque.group) == group && ge_worker_wake(caller, GE_IDLE)) {
            return true;
        }
    }
    return false;
}

void ge_worker_notify(ge_worker_slot *slot, int64_t wanted, int64_t cost_ns) {
    if (is_worth_a_wakeup(slot->pool, &slot->unshared_ns, cost_ns)) {
        wake_workers(slot->pool, wanted - wake_caller(slot->pool, slot->group));
    }
}

void ge_pool_notify(ge_pool *pool, ge_detached_group *group, int64_t cost_ns) {
    if (is_worth_a_wakeup(pool, &group->unshared_ns, cost_ns)) {
        wake_workers(pool, 1);
    }
}
