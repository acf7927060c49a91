/* Putting threads to sleep and waking them. tests/executor/pool.pml models it.
 *
 * A sleeper announces itself and then looks for a reason to stay up; a waker publishes the reason
 * and then looks for sleepers. All of it is sequentially consistent, so one sees the other. */
#include "worker.h"

/* Waking a thread costs the waker some microseconds, so it waits until this much work has gone
 * without help. */
#define WORTH_A_WAKEUP_NS 100000

/* Whoever makes this change owes the semaphore a post, unless it is the sleeper itself. */
static bool rouse(ge_seat *seat, ge_rest rest) {
    ge_rest expected = rest;
    if (atomic_load(&seat->rest) != rest ||
        !atomic_compare_exchange_strong(&seat->rest, &expected, GE_AWAKE)) {
        return false;
    }
    if (rest == GE_IDLE) {
        atomic_fetch_sub(&seat->pool->sleepers, 1);
    }
    return true;
}

void ge_seat_sleep(ge_seat *seat, ge_rest rest, bool (*should_wake)(ge_seat *)) {
    if (rest == GE_IDLE) {
        atomic_fetch_add(&seat->pool->sleepers, 1);
    }
    atomic_store(&seat->rest, rest);
    if (should_wake(seat) && rouse(seat, rest)) {
        return;
    }
    while (sem_wait(&seat->wakeup) != 0) {
        /* a signal came */
    }
}

bool ge_seat_wake(ge_seat *seat, ge_rest rest) {
    return rouse(seat, rest) && sem_post(&seat->wakeup) == 0;
}

void ge_seat_invite(ge_seat *seat, int64_t wanted, int64_t cost_ns) {
    ge_pool *pool = seat->pool;
    if (atomic_load(&pool->sleepers) == 0) {
        return;
    }
    seat->unshared_ns += cost_ns;
    if (seat->unshared_ns < WORTH_A_WAKEUP_NS) {
        return;
    }
    seat->unshared_ns = 0;
    wanted -= ge_seat_wake(&pool->seats[seat->team - 1], GE_IDLE);
    for (int32_t i = 0; wanted > 0 && i < pool->threads - 1; i++) {
        wanted -= !ge_seat_is_spare(&pool->seats[i]) && ge_seat_wake(&pool->seats[i], GE_IDLE);
    }
}
