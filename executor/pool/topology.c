/* Ranks a machine's CPUs by speed, core and memory node, for binding threads to them. */
#include "topology.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CPU_FOLDER "%s/sys/devices/system/cpu/cpu%d/"
/* Cores of one kind differ by a few per cent where the maker has picked out the best of them. */
#define SAME_TIER 0.92
#define MOST_CPUS (1 << 20) /* ends the search for the size of the kernel's masks */

/* The fields from `sibling` on are the sort key. */
typedef struct processor {
    int64_t speed;
    int32_t kind;    /* 0, or 1 for Intel's efficient cores, or 2 for its low-power ones */
    int32_t sibling; /* how many allowed threads of its core come before it */
    int32_t tier, node, cpu;
} processor;

/* Linux refuses a set that is smaller than its own, which has room for every possible CPU. */
ge_status ge_machine_here(ge_arena *arena, ge_machine *machine, ge_error *error) {
    ge_cpu_set set = {.size = CPU_SETSIZE / 2};
    bool is_known = false;
    do {
        set = ge_cpu_set_create(arena, 2 * set.size);
        if (!set.bits) {
            return ge_heap_fail(arena->heap, error);
        }
        is_known = sched_getaffinity(0, set.bytes, set.bits) == 0;
    } while (!is_known && errno == EINVAL && set.size < MOST_CPUS);
    long online = is_known ? 0 : sysconf(_SC_NPROCESSORS_ONLN);
    for (long cpu = 0; !is_known && (cpu == 0 || cpu < online); cpu++) {
        CPU_SET_S(cpu, set.bytes, set.bits);
    }
    *machine = (ge_machine){"", arena, set, ge_cpu_set_create(arena, set.size)};
    return machine->scratch.bits ? GE_OK : ge_heap_fail(arena->heap, error);
}

static int32_t count_allowed(const ge_machine *machine) {
    return CPU_COUNT_S(machine->allowed.bytes, machine->allowed.bits);
}

/* Intel's small cores do less in a cycle, so their frequency overstates their speed. Each kind has
 * its own performance counters, and only the folders of those tell the kinds apart. */
static void find_kinds(const ge_machine *machine, processor *all, int32_t count) {
    static const char *const folders[] = {[1] = "cpu_atom", [2] = "cpu_lowpower"};
    for (int32_t kind = 1; kind <= 2; kind++) {
        ge_sysfs_to_set(ge_sysfs_read("%s/sys/devices/%s/cpus", machine->root, folders[kind]),
                        &machine->scratch);
        for (int32_t i = 0; i < count; i++) {
            all[i].kind = ge_cpu_set_has(&machine->scratch, all[i].cpu) ? kind : all[i].kind;
        }
    }
}

static int compare_speeds(const void *left, const void *right) {
    const processor *a = left;
    const processor *b = right;
    return a->kind != b->kind ? a->kind - b->kind : (a->speed < b->speed) - (a->speed > b->speed);
}

/* Sets the tiers, from 0 for the fastest, by kind and then by the speeds in each CPU's `file`.
 * Returns whether those speeds told any two CPUs of one kind apart. */
static bool find_tiers(const ge_machine *machine, processor *all, int32_t count, const char *file) {
    for (int32_t i = 0; i < count; i++) {
        char *speed = ge_sysfs_read(CPU_FOLDER "%s", machine->root, all[i].cpu, file);
        all[i].speed = ge_max(ge_sysfs_to_number(speed), 0);
    }
    qsort(all, (size_t)count, sizeof *all, compare_speeds);
    bool differ = false;
    for (int32_t i = 0, leader = 0, tier = 0; i < count; i++) {
        bool is_slower = (double)all[i].speed < SAME_TIER * (double)all[leader].speed;
        if (all[i].kind != all[leader].kind || is_slower) {
            differ |= all[i].kind == all[leader].kind;
            leader = i;
            tier++;
        }
        all[i].tier = tier;
    }
    return differ;
}

static void find_nodes(const ge_machine *machine, const ge_cpu_set *nodes, processor *all,
                       int32_t count) {
    ge_sysfs_to_set(ge_sysfs_read("%s/sys/devices/system/node/online", machine->root), nodes);
    for (int32_t node = 0; node < nodes->size; node++) {
        if (ge_cpu_set_has(nodes, node)) {
            ge_sysfs_to_set(
                ge_sysfs_read("%s/sys/devices/system/node/node%d/cpulist", machine->root, node),
                &machine->scratch);
            for (int32_t i = 0; i < count; i++) {
                all[i].node = ge_cpu_set_has(&machine->scratch, all[i].cpu) ? node : all[i].node;
            }
        }
    }
}

static int compare_ranks(const void *left, const void *right) {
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

static ge_status rank_cpus(const ge_machine *machine, bool fastest_last, ge_cpu_list *order,
                           ge_error *error) {
    int32_t count = count_allowed(machine);
    processor *all = ge_arena_allocate(machine->arena, count, sizeof *all);
    ge_cpu_set nodes = ge_cpu_set_create(machine->arena, machine->allowed.size);
    if (!all || !nodes.bits) {
        return ge_heap_fail(machine->arena->heap, error);
    }
    for (int32_t cpu = 0, i = 0; i < count; cpu++) {
        if (ge_cpu_set_has(&machine->allowed, cpu)) {
            ge_sysfs_to_set(
                ge_sysfs_read(CPU_FOLDER "topology/thread_siblings_list", machine->root, cpu),
                &machine->scratch);
            for (int32_t earlier = 0; earlier < i; earlier++) {
                all[i].sibling += ge_cpu_set_has(&machine->scratch, all[earlier].cpu);
            }
            all[i++].cpu = cpu;
        }
    }
    find_kinds(machine, all, count);
    /* Arm states capacities. Elsewhere they are often all equal, or missing. */
    if (!find_tiers(machine, all, count, "cpu_capacity")) {
        find_tiers(machine, all, count, "cpufreq/cpuinfo_max_freq");
    }
    for (int32_t i = 0; fastest_last && i < count; i++) {
        all[i].tier = all[i].tier == 0 ? count : all[i].tier;
    }
    find_nodes(machine, &nodes, all, count);
    qsort(all, (size_t)count, sizeof *all, compare_ranks);
    for (; order->count < count; order->count++) {
        order->cpus[order->count] = all[order->count].cpu;
    }
    return GE_OK;
}

static ge_status refuse_cpu(const ge_machine *machine, int32_t refused, ge_error *error) {
    ge_error_write(error, GE_INVALID, NULL,
                   "cannot bind to CPU %d: it is not allowed; this process may use", refused);
    const char *separator = " ";
    for (int32_t cpu = 0; cpu < machine->allowed.size; cpu++) {
        if (ge_cpu_set_has(&machine->allowed, cpu)) {
            int32_t first = cpu;
            while (ge_cpu_set_has(&machine->allowed, cpu + 1)) {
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

/* Takes the CPUs of a list in its order, without repeats. */
static ge_status follow_list(const ge_machine *machine, const char *list, ge_cpu_list *order,
                             ge_error *error) {
    const ge_cpu_set *listed = &machine->scratch;
    CPU_ZERO_S(listed->bytes, listed->bits);
    for (const char *rest = list; rest;) {
        ge_cpu_range range;
        if (!ge_cpu_range_take(&rest, &range)) {
            return GE_FAIL(error, GE_INVALID,
                           "cannot bind to '%s': give none, higher, mid or a list of CPUs, such as "
                           "0,2-3",
                           list);
        }
        for (int32_t cpu = range.first; cpu <= range.last; cpu++) {
            if (!ge_cpu_set_has(&machine->allowed, cpu)) {
                return refuse_cpu(machine, cpu, error);
            }
            if (!ge_cpu_set_has(listed, cpu)) {
                CPU_SET_S(cpu, listed->bytes, listed->bits);
                order->cpus[order->count++] = cpu;
            }
        }
    }
    return GE_OK;
}

ge_status ge_machine_bind(const ge_machine *machine, const char *bind, ge_cpu_list *order,
                          ge_error *error) {
    *order = (ge_cpu_list){0};
    if (!bind || strcmp(bind, "none") == 0) {
        return GE_OK;
    }
    order->cpus = ge_arena_allocate(machine->arena, count_allowed(machine), sizeof *order->cpus);
    if (!order->cpus) {
        return ge_heap_fail(machine->arena->heap, error);
    }
    return strcmp(bind, "higher") == 0 || strcmp(bind, "mid") == 0
               ? rank_cpus(machine, strcmp(bind, "mid") == 0, order, error)
               : follow_list(machine, bind, order, error);
}

int32_t ge_machine_threads(const ge_machine *machine, const ge_cpu_list *order) {
    int32_t cpus = order->count > 0 ? order->count : count_allowed(machine);
    return (int32_t)ge_min(ge_min(cpus, ge_cgroup_quota(machine->root)), GE_MAX_THREADS);
}
