/* Loops and copies that look whether their run was cancelled, about once a millisecond.
 *
 * A cancelled one ends early and tells no one. What follows it must cope with unfinished work, or
 * look for itself: it may compute nonsense, but not use it as an index. */
#ifndef GE_PLUGINS_OPS_CANCEL_H
#define GE_PLUGINS_OPS_CANCEL_H

#include <gengine/plugin.h>

#include <string.h>

/* Elements that a kernel works through between two calls of ge_call_cancelled. */
#define OPS_POLL_INTERVAL 65536
/* The same for bytes that are only copied. */
#define OPS_POLL_BYTES (1 << 20)

/* Moves `*end` on by a stretch of turns. False at the end of the loop or of the run. */
static inline bool ops_next_stretch(const ge_call *call, int64_t *end, int64_t count,
                                    int64_t stretch) {
    if (*end >= count || (*end > 0 && ge_call_cancelled(call))) {
        return false;
    }
    *end = count - *end > stretch ? *end + stretch : count;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Runs its body for ranges from `first` up to `end` that cover `count` items. */
#define FOR_STRETCHES(call, first, end, count, stretch)                                            \
    for (int64_t first = 0, end = 0; ops_next_stretch(call, &end, count, stretch); first = end)

/* Counts `i` up to `count`, where a turn costs as much as `length` elements. These are two loops,
 * so that a turn pays nothing for the polling, and so the body cannot use `break`. */
#define FOR_ROWS(call, i, count, length)                                                           \
    FOR_STRETCHES(call, i##_first, i##_end, count, 1 + OPS_POLL_INTERVAL / ((length) + 1))         \
    for (int64_t i = i##_first; i < i##_end; i++)
#define FOR_ELEMENTS(call, i, count) FOR_ROWS(call, i, count, 0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For loops of other forms: adds to the elements that `*done` counts, and tells whether to end. */
static inline bool ops_poll(const ge_call *call, int64_t *done, int64_t elements) {
    *done += elements;
    if (*done < OPS_POLL_INTERVAL) {
        return false;
    }
    bool is_cancelled = ge_call_cancelled(call);
    *done = is_cancelled ? OPS_POLL_INTERVAL : 0;
    return is_cancelled;
}

/* memcpy, without a call for the sizes of single elements. */
static inline void ops_copy_bytes(void *target, const void *source, int64_t size) {
    if (size == 4) {
        memcpy(target, source, 4);
    } else if (size == 8) {
        memcpy(target, source, 8);
    } else if (size == 1) {
        memcpy(target, source, 1);
    } else {
        memcpy(target, source, size);
    }
}

/* memcpy and memset for any size. */
static inline void ops_copy(const ge_call *call, void *target, const void *source, int64_t size) {
    if (size <= OPS_POLL_BYTES) {
        ops_copy_bytes(target, source, size);
        return;
    }
    FOR_STRETCHES(call, first, end, size, OPS_POLL_BYTES) {
        memcpy((char *)target + first, (const char *)source + first, end - first);
    }
}

static inline void ops_clear(const ge_call *call, void *target, int64_t size) {
    FOR_STRETCHES(call, first, end, size, OPS_POLL_BYTES) {
        memset((char *)target + first, 0, end - first);
    }
}

/* For a kernel to return early with, before it relies on work that may be unfinished. */
static inline ge_status ops_status(const ge_call *call) {
    return ge_call_cancelled(call) ? GE_CANCELLED : GE_OK;
}

#endif
