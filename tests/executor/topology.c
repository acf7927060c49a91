/* Binding orders and default pool sizes on made-up machines, and real pinning on this one. */
#include "fixture.h"

#include "seat.h"
#include "topology.h"

#include <stdio.h>
#include <sys/stat.h>

static void put(const char *path, const char *text) {
    char *full = test_temporary_path(path);
    for (char *slash = strchr(full + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(full, 0700);
        *slash = '/';
    }
    test_write_file(path, test_format("%s\n", text), strlen(text) + 1);
}

/* `values` has a word for each CPU. */
static void put_each(const char *file, const char *values) {
    char *rest = test_format("%s", values);
    for (int32_t cpu = 0; rest; cpu++) {
        put(test_format("sys/devices/system/cpu/cpu%d/%s", cpu, file), strsep(&rest, " "));
    }
}

static ge_machine machine_with(const char *allowed) {
    ge_machine machine = {.root = test_temporary_path("")};
    ge_cpu_list list;
    cr_assert(ge_cpu_list_parse(allowed, &list));
    for (int32_t i = 0; i < list.count; i++) {
        CPU_SET(list.cpus[i], &machine.allowed);
    }
    return machine;
}

/* The CPUs with spaces between them, or the error. */
static const char *order(const char *allowed, const char *bind) {
    ge_machine machine = machine_with(allowed);
    ge_cpu_list list;
    ge_error error;
    if (ge_machine_bind(&machine, bind, &list, &error) != GE_OK) {
        return test_format("%s", error.message);
    }
    const char *text = "";
    for (int32_t i = 0; i < list.count; i++) {
        text = test_format("%s%s%d", text, i > 0 ? " " : "", list.cpus[i]);
    }
    return text;
}

static int32_t threads(const char *allowed) {
    ge_machine machine = machine_with(allowed);
    return ge_machine_threads(&machine, &(ge_cpu_list){0});
}

Test(topology, one_tier_pins_to_distinct_cores_even_without_sysfs) {
    cr_assert_str_eq(order("0-3", "higher"), "0 1 2 3");
    cr_assert_str_eq(order("0-3", "mid"), "0 1 2 3");
    cr_assert_str_eq(order("0-3", "none"), "");
}

Test(topology, big_little) {
    put_each("cpu_capacity", "446 446 446 446 1024 1024");
    put_each("cpufreq/cpuinfo_max_freq", "1800000 1800000 1800000 1800000 1800000 1800000");
    cr_assert_str_eq(order("0-5", "higher"), "4 5 0 1 2 3");
    cr_assert_str_eq(order("0-5", "mid"), "0 1 2 3 4 5");
    cr_assert_str_eq(order("1,5", "higher"), "5 1");
}

Test(topology, three_tiers) {
    put_each("cpufreq/cpuinfo_max_freq",
             "1785600 1785600 1785600 1785600 2419200 2419200 2419200 2841600");
    cr_assert_str_eq(order("0-7", "higher"), "7 4 5 6 0 1 2 3");
    cr_assert_str_eq(order("0-7", "mid"), "4 5 6 0 1 2 3 7");
    cr_assert_str_eq(order("0-6", "mid"), "0 1 2 3 4 5 6");
}

Test(topology, hybrid_with_a_favoured_core) {
    put_each("cpu_capacity", "1024 1024 1024 1024 1024 1024");
    put_each("cpufreq/cpuinfo_max_freq", "5000000 5000000 5200000 5200000 4900000 4900000");
    put_each("topology/thread_siblings_list", "0-1 0-1 2-3 2-3 4 5");
    put("sys/devices/cpu_atom/cpus", "4-5");
    cr_assert_str_eq(order("0-5", "higher"), "0 2 4 5 1 3");
    cr_assert_str_eq(order("0-5", "mid"), "4 5 0 2 1 3");
}

Test(topology, cores_fill_before_their_siblings) {
    put_each("topology/thread_siblings_list", "0-1 0-1 2-3 2-3 4-5 4-5");
    cr_assert_str_eq(order("0-5", "higher"), "0 2 4 1 3 5");
    cr_assert_str_eq(order("0-1,3,5", "higher"), "0 3 5 1");
}

Test(topology, numa_nodes_fill_one_by_one) {
    put_each("topology/thread_siblings_list", "0,4 1,5 2,6 3,7 0,4 1,5 2,6 3,7");
    put("sys/devices/system/node/online", "0,2");
    put("sys/devices/system/node/node0/cpulist", "0,2,4,6");
    put("sys/devices/system/node/node2/cpulist", "1,3,5,7");
    cr_assert_str_eq(order("0-7", "higher"), "0 2 1 3 4 6 5 7");
}

Test(topology, a_list_keeps_its_order_and_must_be_allowed) {
    cr_assert_str_eq(order("0-7", "6,2-3, 2"), "6 2 3");
    cr_assert_str_eq(order("0-2,5", "1,3"),
                     "cannot bind to CPU 3: it is not allowed; this process may use 0-2,5");
    static const char *const malformed[] = {"",   "fast", "1,",  "3-1",
                                            "-1", "1-",   "0x1", "99999999999"};
    for (size_t i = 0; i < sizeof malformed / sizeof malformed[0]; i++) {
        ASSERT_CONTAINS(order("0-7", malformed[i]), "give none, higher, mid or a list");
    }
}

Test(topology, the_default_size_follows_the_mask_and_the_list) {
    cr_assert_eq(threads("0-2,9"), 4);
    ge_machine machine = machine_with("0-7");
    cr_assert_eq(ge_machine_threads(&machine, &(ge_cpu_list){.count = 3}), 3);
}

Test(topology, the_tightest_version_2_quota_counts) {
    put("proc/self/cgroup", "0::/pod/box");
    put("proc/self/mountinfo", "21 1 0:2 / /proc rw - proc proc rw\n"
                               "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
    put("sys/fs/cgroup/pod/box/cpu.max", "max 100000");
    cr_assert_eq(threads("0-15"), 16);
    put("sys/fs/cgroup/pod/cpu.max", "250000 100000");
    cr_assert_eq(threads("0-15"), 3);
    cr_assert_eq(threads("0-1"), 2);
    put("sys/fs/cgroup/pod/box/cpu.max", "1000 100000");
    cr_assert_eq(threads("0-15"), 1);
}

Test(topology, a_container_sees_its_version_2_quota_at_the_root) {
    put("proc/self/cgroup", "0::/");
    put("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
    put("sys/fs/cgroup/cpu.max", "200000 100000");
    cr_assert_eq(threads("0-15"), 2);
}

Test(topology, a_version_1_quota_is_found_below_the_mounted_group) {
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
    put("proc/self/mountinfo",
        "31 24 0:27 /other /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 24 0:28 /docker/ab /mnt rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 24 0:28 /docker/abc /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct");
    put("mnt/cpu.cfs_quota_us", "1");
    put("mnt/cpu.cfs_period_us", "1");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
    cr_assert_eq(threads("0-15"), 16);
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
    cr_assert_eq(threads("0-15"), 4);
}

static bool is_pinned(pthread_t thread, int32_t cpu) {
    cpu_set_t set;
    cr_assert_eq(pthread_getaffinity_np(thread, sizeof set, &set), 0);
    return CPU_COUNT(&set) == 1 && CPU_ISSET(cpu, &set);
}

Test(topology, workers_are_really_pinned_and_the_caller_only_on_request) {
    ge_machine before = ge_machine_here();
    ge_cpu_list cpus;
    ge_error error;
    ASSERT_OK(ge_machine_bind(&before, "higher", &cpus, &error));
    for (int32_t bind_caller = 0; bind_caller <= 1; bind_caller++) {
        ge_engine_options options = {.size = sizeof options,
                                     .threads = 3,
                                     .bind = "higher",
                                     .bind_caller = bind_caller,
                                     .skip_bundled = true};
        ge_engine *engine = NULL;
        ASSERT_OK(ge_engine_create(&options, &engine, &error));
        cr_assert(is_pinned(engine->pool->seats[0].handle, cpus.cpus[1 % cpus.count]));
        cr_assert(is_pinned(engine->pool->seats[1].handle, cpus.cpus[2 % cpus.count]));
        ge_machine after = ge_machine_here();
        cr_assert(bind_caller ? is_pinned(pthread_self(), cpus.cpus[0])
                              : CPU_EQUAL(&before.allowed, &after.allowed));
        ge_engine_destroy(engine);
    }
    cr_assert_eq(ge_engine_threads(test_engine(0, NULL)), 1, "the mask has one CPU by now");
}
