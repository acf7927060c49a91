/* The clock, waiting without sleeping, and spin locks. */
#ifndef GE_EXECUTOR_POOL_SPIN_H
#define GE_EXECUTOR_POOL_SPIN_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Longer than the usual gap between two parallel loops, and than waking a thread takes. */
#define GE_SPIN_NS 400000

static inline int64_t ge_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t ge_now_ns(void) {
    return ge_clock_ns(CLOCK_MONOTONIC);
}

/* Starts zeroed. */
typedef struct ge_spinner {
    int32_t polls;
    int64_t since_ns;
} ge_spinner;

/* Waits a moment after `polls` fruitless reads, and is false once it is time to sleep instead. Now
 * and then it yields the CPU, since the thread that it waits for may need it. */
static inline bool ge_spin(ge_spinner *spinner, int32_t polls) {
#if defined(__SSE2__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
    spinner->polls += polls;
    if (spinner->polls < 1024) {
        return true;
    }
    spinner->polls = 0;
    sched_yield();
    int64_t now = ge_now_ns();
    spinner->since_ns = spinner->since_ns ? spinner->since_ns : now;
    return now - spinner->since_ns < GE_SPIN_NS;
}

/* Waits a moment for a thread that is about to finish something. */
static inline void ge_spin_or_nap(ge_spinner *spinner) {
    if (!ge_spin(spinner, 1)) {
        /* Yielding does not let a thread of lower priority run; sleeping does. */
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    }
}

static inline void ge_spin_lock(atomic_bool *is_locked) {
    ge_spinner spinner = {0};
    while (atomic_exchange_explicit(is_locked, true, memory_order_acquire)) {
        while (atomic_load_explicit(is_locked, memory_order_relaxed)) {
            ge_spin_or_nap(&spinner);
        }
    }
}

static inline void ge_spin_unlock(atomic_bool *is_locked) {
    atomic_store_explicit(is_locked, false, memory_order_release);
}

#endif
