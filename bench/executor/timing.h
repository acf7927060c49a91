/* The stopwatch that all the timing programs share, in C and in C++. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_SAMPLES = 4096 };

static inline double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int compare_times(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static inline double median_of(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, compare_times);
    return samples[count / 2];
}

/* The median time of `run` over `span_ns`, after a warm-up. Short runs are timed in batches, so
 * that reading the clock does not count. */
static inline double median_over(double span_ns, void (*run)(void *), void *context) {
    int64_t warm_ups = 0;
    run(context);
    double start = now_ns();
    for (; warm_ups < 5 || now_ns() - start < 0.3 * span_ns; warm_ups++) {
        run(context);
    }
    int64_t batch = (int64_t)((double)warm_ups * 1e5 / span_ns) + 1;
    static double samples[MOST_SAMPLES];
    size_t count = 0;
    for (start = now_ns(); count < 5 || (count < MOST_SAMPLES && now_ns() - start < span_ns);
         count++) {
        double before = now_ns();
        for (int64_t i = 0; i < batch; i++) {
            run(context);
        }
        samples[count] = (now_ns() - before) / (double)batch;
    }
    return median_of(samples, count);
}

static inline double median_ns(void (*run)(void *), void *context) {
    return median_over(1e8, run, context);
}

#endif
