/* Shares a kernel's loop among the pool's threads, and lets a long loop notice cancellation. */
#ifndef GENGINE_KIT_PARALLEL_H
#define GENGINE_KIT_PARALLEL_H

#include "base.h"

/* ---- Parallel ranges ---- */

/* The items from `first` up to, but without, `end`. */
typedef struct ge_range {
    int64_t first, end;
} ge_range;

/* One of `parts` nearly equal parts of `count` items, cut at multiples of `unit`. */
static inline ge_range ge_split(int64_t count, int64_t unit, int64_t parts, int64_t part) {
    if (parts == 1) {
        return (ge_range){0, count};
    }
    int64_t units = ge_ceil_div(count, unit), each = units / parts, extra = units % parts;
    int64_t first = part * each + ge_min(part, extra);
    return (ge_range){ge_min(first * unit, count),
                      ge_min((first + each + (part < extra)) * unit, count)};
}

/* Works on a range of items, on any thread. `scratch` is that thread's, as for a ge_task. */
typedef void (*ge_range_task)(const ge_call *call, const void *context, int64_t first, int64_t end,
                              void *scratch);

typedef struct ge_range_loop {
    const ge_call *call;
    ge_range_task task;
    const void *context;
    int64_t count, unit, parts;
} ge_range_loop;

static inline void ge_range_loop_run(void *context, int64_t index, void *scratch) {
    const ge_range_loop *loop = context;
    ge_range range = ge_split(loop->count, loop->unit, loop->parts, index);
    loop->task(loop->call, loop->context, range.first, range.end, scratch);
}

/* Calls `task` in parallel on up to `parts` ranges, none empty, that cover `count` items. They are
 * cut at multiples of `unit`. */
static inline void ge_parallel_ranges(const ge_call *call, int64_t count, int64_t unit,
                                      int64_t parts, ge_range_task task, const void *context) {
    ge_range_loop loop = {call,  task, context,
                          count, unit, ge_min(ge_ceil_div(count, unit), parts)};
    ge_parallel_for(call, loop.parts, ge_range_loop_run, &loop);
}

/* The same for items that take about `item_ns` each. The ranges do not depend on the number of
 * threads. Unless it `needs_scratch`, a brief loop is a plain call, with NULL for `scratch`. */
static inline void ge_parallel_items(const ge_call *call, int64_t count, double item_ns,
                                     bool needs_scratch, ge_range_task task, const void *context) {
    const double range_ns = 1e4; /* hides the cost of handing a range to another core */
    bool is_brief = (double)count * item_ns < 3 * range_ns;
    if (is_brief && !needs_scratch && count > 0) {
        task(call, context, 0, count, NULL);
    } else if (count > 0) {
        int64_t parts = is_brief ? 1 : ge_ceil_div(count, 1 + (int64_t)(range_ns / item_ns));
        /* Long ranges end at whole cache lines, in case the items are elements. */
        ge_parallel_ranges(call, count, count / 256 > parts ? 64 : 1, parts, task, context);
    }
}

/* ---- Cancellation ----
 *
 * These loops end early, and silently, if the run is cancelled. What follows one must cope with
 * unfinished work, or ask for itself: it may compute nonsense, but not use it as an index. */

/* The elements that a plain kernel works through between two calls of ge_call_cancelled. */
#define GE_POLL_INTERVAL 65536

/* Moves `*end` on by a chunk. False at the end of the loop or of the run. */
static inline bool ge_next_chunk(const ge_call *call, int64_t *end, int64_t count, int64_t chunk) {
    if (*end >= count || (*end > 0 && ge_call_cancelled(call))) {
        return false;
    }
    *end = count - *end > chunk ? *end + chunk : count;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Runs its body for ranges of `chunk` items, from `first` up to `end`, that cover `count`. */
#define GE_FOR_CHUNKS(call, first, end, count, chunk)                                              \
    for (int64_t first = 0, end = 0; ge_next_chunk(call, &end, count, chunk); first = end)

/* Counts `i` up to `count`, where an iteration costs as much as `length` elements. These are two
 * loops, so that an iteration pays nothing for the polling, and so the body cannot use `break`. */
#define GE_FOR_ROWS(call, i, count, length)                                                        \
    GE_FOR_CHUNKS(call, i##_first, i##_end, count, 1 + GE_POLL_INTERVAL / ((length) + 1))          \
    for (int64_t i = i##_first; i < i##_end; i++)
#define GE_FOR_ELEMENTS(call, i, count) GE_FOR_ROWS(call, i, count, 0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For loops of other forms: adds to the elements that `*done` counts, and tells whether to end. */
static inline bool ge_poll(const ge_call *call, int64_t *done, int64_t elements) {
    *done += elements;
    if (*done < GE_POLL_INTERVAL) {
        return false;
    }
    bool is_cancelled = ge_call_cancelled(call);
    *done = is_cancelled ? GE_POLL_INTERVAL : 0;
    return is_cancelled;
}

#endif
