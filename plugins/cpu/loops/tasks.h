/* How a kernel cuts its work into the tasks of a ge_parallel_for. */
#ifndef CPU_LOOPS_TASKS_H
#define CPU_LOOPS_TASKS_H

#include "kernels/table.h"

#include <gengine/kit/parallel.h>

/* The floats of a cache line, to which a task's buffers are rounded. */
enum { CPU_LINE_FLOATS = 16 };

/* Between two looks at ge_call_cancelled, a kernel passes over about this many elements, or does
 * about this many multiply-adds. Either takes some milliseconds. */
enum { CPU_STRETCH = 1 << 22, CPU_STRETCH_PRODUCTS = 1 << 28 };

/* How many tasks suit this much work: none so short that handing it over costs more than it
 * saves, and a few for each thread if they are long, since cores differ in speed. */
static inline int64_t cpu_task_count(int32_t threads, double cost_ns) {
    const double shortest_ns = 3e3, long_ns = 250e3;
    if (threads == 1 || cost_ns < threads * shortest_ns) {
        return threads == 1 ? 1 : ge_max((int64_t)(cost_ns / shortest_ns), 1);
    }
    double rounds = cost_ns / threads / long_ns;
    return threads * (rounds < 1 ? 1 : rounds > 8 ? 8 : (int64_t)rounds);
}

#endif
