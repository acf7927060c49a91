/* Helpers for a kernel's phases: how many tasks to make, sizes of scratch, and operands. */
#ifndef CPU_LOOPS_TASKS_H
#define CPU_LOOPS_TASKS_H

#include "kernels/table.h"

#include <gengine/kit/map.h>
#include <gengine/kit/parallel.h>
#include <math.h>

/* Between two polls of ge_call_cancelled, a kernel passes over about this many elements, or does
 * about this many multiply-adds. Either takes some milliseconds. */
enum { CPU_CHUNK_ELEMENTS = 1 << 22, CPU_CHUNK_MACS = 1 << 28 };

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

/* The same, but so many that each ends within a few milliseconds, and need not poll for
 * cancellation itself. No result may depend on the count. */
static inline int64_t cpu_short_task_count(const ge_call *call, double cost_ns) {
    const double longest_ns = 4e6;
    int64_t rounds = (int64_t)fmin(cost_ns / call->threads / longest_ns, 1e6);
    return ge_max(cpu_task_count(call->threads, cost_ns), rounds * call->threads);
}

/* ge_parallel_ranges, for a task that needs no scratch. One task is a plain call. */
static inline void cpu_parallel_ranges(const ge_call *call, int64_t count, int64_t unit,
                                       int64_t tasks, ge_range_task task, const void *context) {
    if (tasks == 1 && count > 0) {
        task(call, context, 0, count, NULL);
    } else {
        ge_parallel_ranges(call, count, unit, tasks, task, context);
    }
}

/* The size of that many floats in whole cache lines, or one that no allocation can have. */
static inline size_t cpu_float_bytes(double count) {
    return (size_t)fmin(ceil(count / 16) * 64, (double)(SIZE_MAX / 16 + 1));
}

/* ge_call_cache for weights that these kernels pack. `choice` is whatever decided their form and is
 * not part of the node. */
static inline const void *cpu_cached(ge_call *call, const cpu_kernels *kernels, uint32_t choice,
                                     size_t bytes, ge_filler fill, void *context) {
    return ge_call_cache(call, (uint64_t)choice << 32 | kernels->features, bytes, fill, context);
}

/* The same for ge_call_share. Here `choice` is all that decided their form, but for the inputs. */
static inline const void *cpu_shared(ge_call *call, const cpu_kernels *kernels, uint32_t inputs,
                                     uint64_t choice, size_t bytes, ge_filler fill, void *context) {
    const uint64_t recipe[] = {choice, kernels->features};
    return ge_call_share(call, inputs, ge_hash(0, recipe, sizeof recipe), bytes, fill, context);
}

/* The data of an optional operand, or NULL. */
static inline const void *cpu_optional_data(const ge_tensor *operand) {
    return operand ? operand->data : NULL;
}

/* One of a Gather's indices, with a negative one counted from the end of `count` rows. */
static inline int64_t cpu_row_index(const ge_tensor *indices, int64_t position, int64_t count) {
    int64_t index = indices->type == GE_INT64 ? ((const int64_t *)indices->data)[position]
                                              : ((const int32_t *)indices->data)[position];
    return index < 0 ? index + count : index;
}

/* A `create` that takes the node if its first input is float32. */
static inline ge_status cpu_accept_floats(ge_call *call) {
    return call->in[0]->type == GE_FLOAT32 ? GE_OK : GE_UNSUPPORTED;
}

#endif
