/* The clock, and waiting without sleeping. */
#ifndef GE_EXECUTOR_POOL_SPIN_H
#define GE_EXECUTOR_POOL_SPIN_H

#include <sched.h>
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

#endif
