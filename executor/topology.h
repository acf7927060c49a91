/* How many threads a machine has room for, and on which CPUs they go. */
#ifndef GE_EXECUTOR_TOPOLOGY_H
#define GE_EXECUTOR_TOPOLOGY_H

#include "sysfs.h"

#define GE_MAX_THREADS 1024

typedef struct ge_machine {
    const char *root; /* goes before /sys and /proc: "" but in tests */
    cpu_set_t allowed;
} ge_machine;

/* This machine, with the calling thread's affinity mask. */
ge_machine ge_machine_here(void);
/* The CPUs that `bind` asks for, in the order in which threads take them; none for "none". */
ge_status ge_machine_bind(const ge_machine *machine, const char *bind, ge_cpu_list *order,
                          ge_error *error);
/* The default size of a pool that is bound to `order`. */
int32_t ge_machine_threads(const ge_machine *machine, const ge_cpu_list *order);
/* The tightest CPU quota of the process's cgroups, rounded up; INT32_MAX without one. */
int32_t ge_cgroup_quota(const char *root);

#endif
