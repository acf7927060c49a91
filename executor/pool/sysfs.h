/* Reading the small text files in which Linux describes the machine, and its lists of CPUs. */
#ifndef GE_EXECUTOR_POOL_SYSFS_H
#define GE_EXECUTOR_POOL_SYSFS_H

#include "base/arena.h"

#include <sched.h>

/* The start of a file that holds a number or two. */
typedef struct ge_line {
    char text[64];
} ge_line;

/* A set of the CPUs below `size`, for the CPU_*_S macros. A plain cpu_set_t holds only 1,024. */
typedef struct ge_cpu_set {
    int32_t size;
    size_t bytes;
    cpu_set_t *bits;
} ge_cpu_set;

typedef struct ge_cpu_range {
    int32_t first, last;
} ge_cpu_range;

/* An empty set, whose `bits` are NULL if memory ran out. */
ge_cpu_set ge_cpu_set_create(ge_arena *arena, int32_t size);

static inline bool ge_cpu_set_has(const ge_cpu_set *set, int32_t cpu) {
    return CPU_ISSET_S(cpu, set->bytes, set->bits);
}

/* Takes one item off a list such as "0,2-3", and leaves `*text` NULL after the last. False if
 * there is none, or it is malformed. */
bool ge_cpu_range_take(const char **text, ge_cpu_range *range);

/* Both give an empty result if the file at the formatted path cannot be read. */
GE_PRINTF(1, 2) ge_line ge_sysfs_read(const char *format, ...);
GE_PRINTF(2, 3) void ge_sysfs_read_set(const ge_cpu_set *set, const char *format, ...);

#endif
