/* Ranks a machine's CPUs by speed, core and memory node, for binding threads to them. */
#include "topology.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CPU_FOLDER "%s/sys/devices/system/cpu/cpu%d/"
/* Cores of one kind differ by a few per cent where the maker has picked out the best of them. */
#define SAME_TIER 0.92

/* The fields from `sibling` on are the sort key. */
typedef struct processor {
    long speed;
    int16_t sibling; /* how many allowed threads of its core come before it */
    int16_t tier, node, cpu;
} processor;

ge_machine ge_machine_here(void) {
    ge_machine machine = {.root = ""};
    if (sched_getaffinity(0, sizeof machine.allowed, &machine.allowed) != 0) {
        long online = sysconf(_SC_NPROCESSORS_ONLN);
        for (long cpu = 0; cpu == 0 || (cpu < online && cpu < CPU_SETSIZE); cpu++) {
            CPU_SET(cpu, &machine.allowed);
        }
    }
    return machine;
}

/* The place of `cpu` in a list, counting only allowed CPUs; -1 if it is not there. */
static int32_t place_in(const ge_machine *machine, const ge_line *line, int32_t cpu) {
    ge_cpu_list list;
    bool is_list = ge_cpu_list_parse(line->text, &list);
    for (int32_t i = 0, place = 0; is_list && i < list.count; i++) {
        if (list.cpus[i] == cpu) {
            return place;
        }
        place += CPU_ISSET(list.cpus[i], &machine->allowed) != 0;
    }
    return -1;
}

/* Arm states a capacity. Elsewhere there is the top frequency, which flatters Intel's small cores,
 * and is missing in a virtual machine. */
static long read_speed(const ge_machine *machine, int32_t cpu, bool by_capacity) {
    ge_line line = ge_sysfs_read(CPU_FOLDER "%s", machine->root, cpu,
                                 by_capacity ? "cpu_capacity" : "cpufreq/cpuinfo_max_freq");
    long speed = strtol(line.text, NULL, 10);
    speed = speed > 0 ? speed : 2;
    line = ge_sysfs_read("%s/sys/devices/cpu_atom/cpus", machine->root);
    return place_in(machine, &line, cpu) >= 0 ? speed / 2 : speed;
}

/* Returns the number of tiers. Tier 0 is the fastest. */
static int32_t find_tiers(const ge_machine *machine, processor *all, int32_t count,
                          bool by_capacity) {
    for (int32_t i = 0; i < count; i++) {
        all[i].speed = read_speed(machine, all[i].cpu, by_capacity);
        all[i].tier = -1;
    }
    for (int16_t tier = 0;; tier++) {
        long fastest = -1;
        for (int32_t i = 0; i < count; i++) {
            fastest = all[i].tier < 0 && all[i].speed > fastest ? all[i].speed : fastest;
        }
        if (fastest < 0) {
            return tier;
        }
        for (int32_t i = 0; i < count; i++) {
            if (all[i].tier < 0 && (double)all[i].speed >= SAME_TIER * (double)fastest) {
                all[i].tier = tier;
            }
        }
    }
}

static void find_nodes(const ge_machine *machine, processor *all, int32_t count) {
    ge_cpu_list nodes;
    ge_line line = ge_sysfs_read("%s/sys/devices/system/node/online", machine->root);
    bool has_nodes = ge_cpu_list_parse(line.text, &nodes);
    for (int32_t n = 0; has_nodes && n < nodes.count; n++) {
        line = ge_sysfs_read("%s/sys/devices/system/node/node%d/cpulist", machine->root,
                             nodes.cpus[n]);
        for (int32_t i = 0; i < count; i++) {
            if (place_in(machine, &line, all[i].cpu) >= 0) {
                all[i].node = nodes.cpus[n];
            }
        }
    }
}

static int compare_processors(const void *left, const void *right) {
    const processor *a = left;
    const processor *b = right;
    if (a->sibling != b->sibling) {
        return a->sibling - b->sibling;
    }
    if (a->tier != b->tier) {
        return a->tier - b->tier;
    }
    return a->node != b->node ? a->node - b->node : a->cpu - b->cpu;
}

static void rank(const ge_machine *machine, bool fastest_last, ge_cpu_list *order) {
    processor all[CPU_SETSIZE];
    int32_t count = 0;
    for (int16_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &machine->allowed)) {
            ge_line line =
                ge_sysfs_read(CPU_FOLDER "topology/thread_siblings_list", machine->root, cpu);
            int32_t sibling = place_in(machine, &line, cpu);
            all[count++] = (processor){.sibling = sibling > 0 ? sibling : 0, .cpu = cpu};
        }
    }
    int32_t tiers = find_tiers(machine, all, count, true);
    tiers = tiers > 1 ? tiers : find_tiers(machine, all, count, false);
    for (int32_t i = 0; fastest_last && i < count; i++) {
        all[i].tier = all[i].tier == 0 ? tiers : all[i].tier;
    }
    find_nodes(machine, all, count);
    qsort(all, (size_t)count, sizeof *all, compare_processors);
    for (order->count = 0; order->count < count; order->count++) {
        order->cpus[order->count] = all[order->count].cpu;
    }
}

static ge_status refuse_cpu(const ge_machine *machine, int32_t refused, ge_error *error) {
    ge_error_write(error, GE_INVALID, NULL,
                   "cannot bind to CPU %d: it is not allowed; this process may use", refused);
    const char *separator = " ";
    for (int32_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &machine->allowed)) {
            int32_t first = cpu;
            while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, &machine->allowed)) {
                cpu++;
            }
            ge_error_append(error, "%s%d", separator, first);
            if (cpu > first) {
                ge_error_append(error, "-%d", cpu);
            }
            separator = ",";
        }
    }
    return GE_INVALID;
}

ge_status ge_machine_bind(const ge_machine *machine, const char *bind, ge_cpu_list *order,
                          ge_error *error) {
    order->count = 0;
    if (!bind || strcmp(bind, "none") == 0) {
        return GE_OK;
    }
    if (strcmp(bind, "higher") == 0 || strcmp(bind, "mid") == 0) {
        rank(machine, strcmp(bind, "mid") == 0, order);
        return GE_OK;
    }
    if (!ge_cpu_list_parse(bind, order)) {
        return GE_FAIL(error, GE_INVALID,
                       "cannot bind to '%s': give none, higher, mid or a list of CPUs below %d, "
                       "such as 0,2-3",
                       bind, CPU_SETSIZE);
    }
    for (int32_t i = 0; i < order->count; i++) {
        if (!CPU_ISSET(order->cpus[i], &machine->allowed)) {
            return refuse_cpu(machine, order->cpus[i], error);
        }
    }
    return GE_OK;
}

int32_t ge_machine_threads(const ge_machine *machine, const ge_cpu_list *order) {
    int32_t cpus = order->count > 0 ? order->count : CPU_COUNT(&machine->allowed);
    int32_t quota = ge_cgroup_quota(machine->root);
    return cpus < quota ? cpus : quota;
}
