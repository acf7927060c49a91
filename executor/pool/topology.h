/* How many threads a machine has room for, and on which CPUs they go. */
#ifndef GE_EXECUTOR_POOL_TOPOLOGY_H
#define GE_EXECUTOR_POOL_TOPOLOGY_H

#include "sysfs.h"

#define GE_MAX_THREADS 1024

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

#endif
