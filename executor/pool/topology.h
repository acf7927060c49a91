/* How many threads a machine has room for, and on which CPUs they go. */
#ifndef GE_EXECUTOR_POOL_TOPOLOGY_H
#define GE_EXECUTOR_POOL_TOPOLOGY_H

#include "base/arena.h"

#include <sched.h>

#define GE_MAX_THREADS 1024

/* A set of the CPUs below `size`, for the CPU_*_S macros. A plain cpu_set_t holds only 1,024. */
typedef struct ge_cpu_set {
    int32_t size;
    size_t bytes;
    cpu_set_t *bits;
} ge_cpu_set;

typedef struct ge_cpu_range {
    int32_t first, last;
} ge_cpu_range;

typedef struct ge_machine {
    const char *root; /* goes before /sys and /proc; "" except in tests */
    ge_arena *arena;  /* holds the sets, and the lists that are made from them */
    ge_cpu_set allowed;
    ge_cpu_set scratch; /* of the same size, with any contents */
} ge_machine;

typedef struct ge_cpu_list {
    int32_t count;
    int32_t *cpus;
} ge_cpu_list;

/* This machine, with the calling thread's affinity mask. */
ge_status ge_machine_here(ge_arena *arena, ge_machine *machine, ge_error *error);
/* The CPUs that `bind` asks for, in the order in which threads take them; none for "none". */
ge_status ge_machine_bind(const ge_machine *machine, const char *bind, ge_cpu_list *order,
                          ge_error *error);
/* The default size of a pool that is bound to `order`. */
int32_t ge_machine_threads(const ge_machine *machine, const ge_cpu_list *order);
/* The tightest CPU quota of the process's cgroups, rounded up; INT32_MAX without one. */
int32_t ge_cgroup_quota(const char *root);

/* -- sysfs.c -- */

/* An empty set, whose `bits` are NULL if memory ran out. */
ge_cpu_set ge_cpu_set_create(ge_arena *arena, int32_t size);

static inline bool ge_cpu_set_has(const ge_cpu_set *set, int32_t cpu) {
    return CPU_ISSET_S(cpu, set->bytes, set->bits);
}

/* Takes one item off a list such as "0,2-3", and leaves `*text` NULL after the last. False if
 * there is none, or it is malformed. */
bool ge_cpu_range_take(const char **text, ge_cpu_range *range);

/* The whole file at the formatted path, for the caller to free. NULL if it cannot be read. */
GE_PRINTF(1, 2) char *ge_sysfs_read(const char *format, ...);
/* These parse such a text and free it. NULL gives 0, or an empty set. */
long long ge_sysfs_to_number(char *text);
void ge_sysfs_to_set(char *text, const ge_cpu_set *set);

#endif
