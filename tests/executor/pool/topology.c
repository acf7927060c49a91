/* Binding orders and default pool sizes on made-up machines, and real pinning on this one. */
#include "../fixture.h"

#include "pool/topology.h"
#include "pool/worker.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* While `allowed` is set, the two functions below act as a kernel with that affinity mask. */
static struct {
    const char *allowed;
    size_t possible_cpus;
    int failure;           /* an errno, with which the mask cannot be read */
    const char *pinned_to; /* the CPU of each pin so far */
} kernel = {.possible_cpus = 64, .pinned_to = ""};

int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *set) {
    if (!kernel.allowed) {
        __typeof__(sched_getaffinity) *real = dlsym(RTLD_NEXT, __func__);
        return real(process, bytes, set);
    }
    if (kernel.failure || bytes * 8 < kernel.possible_cpus) {
        errno = kernel.failure ? kernel.failure : EINVAL;
        return -1;
    }
    CPU_ZERO_S(bytes, set);
    ge_cpu_range range;
    for (const char *rest = kernel.allowed; ge_cpu_range_take(&rest, &range);) {
        for (int32_t cpu = range.first; cpu <= range.last; cpu++) {
            CPU_SET_S(cpu, bytes, set);
        }
    }
    return 0;
}

int pthread_setaffinity_np(pthread_t thread, size_t bytes, const cpu_set_t *set) {
    if (!kernel.allowed) {
        __typeof__(pthread_setaffinity_np) *real = dlsym(RTLD_NEXT, __func__);
        return real(thread, bytes, set);
    }
    for (size_t cpu = 0; cpu < bytes * 8; cpu++) {
        if (CPU_ISSET_S(cpu, bytes, set)) {
            kernel.pinned_to = test_format("%s %zu", kernel.pinned_to, cpu);
        }
    }
    return CPU_COUNT_S(bytes, set) > 0 ? 0 : EINVAL;
}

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

static ge_machine machine_here(void) {
    static ge_heap heap;
    static ge_arena arena;
    if (!arena.heap) {
        ge_heap_init(&heap, NULL, 0);
        arena.heap = &heap;
        test_defer((void (*)(void *))ge_arena_clear, &arena);
    }
    ge_machine machine;
    ge_error error;
    ASSERT_OK(ge_machine_here(&arena, &machine, &error));
    return machine;
}

static ge_machine machine_with(const char *allowed) {
    kernel.allowed = allowed;
    ge_machine machine = machine_here();
    kernel.allowed = NULL;
    machine.root = test_temporary_path("");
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

Test(topology, low_power_cores_are_the_slowest_whatever_else_is_known) {
    put("sys/devices/cpu_atom/cpus", "2-3");
    put("sys/devices/cpu_lowpower/cpus", "0-1");
    static const char *const speeds[][2] = {
        {"nothing", "0"},
        {"cpu_capacity", "1024 1024 1024 1024 1024 1024"},
        {"cpufreq/cpuinfo_max_freq", "2500000 2500000 4400000 4400000 5100000 5100000"},
        {"cpu_capacity", "400 400 700 700 1024 1024"}};
    for (size_t i = 0; i < sizeof speeds / sizeof speeds[0]; i++) {
        put_each(speeds[i][0], speeds[i][1]);
        cr_assert_str_eq(order("0-5", "higher"), "4 5 2 3 0 1");
        cr_assert_str_eq(order("0-5", "mid"), "2 3 0 1 4 5");
        cr_assert_str_eq(order("0-3", "higher"), "2 3 0 1");
    }
}

Test(topology, frequency_tells_apart_low_power_cores_that_are_listed_as_efficient_ones) {
    put_each("cpu_capacity", "1024 1024 1024 1024 1024 1024");
    put_each("cpufreq/cpuinfo_max_freq", "4800000 4500000 2500000 2500000 3800000 3800000");
    put("sys/devices/cpu_atom/cpus", "2-5");
    cr_assert_str_eq(order("0-5", "higher"), "0 1 4 5 2 3");
    cr_assert_str_eq(order("0-5", "mid"), "4 5 2 3 0 1");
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

Test(topology, the_mask_holds_however_many_cpus_are_possible) {
    for (kernel.possible_cpus = 1025; kernel.possible_cpus < 40000; kernel.possible_cpus *= 3) {
        cr_assert_eq(threads("5,1000-1024"), 26);
        cr_assert_str_eq(order("5,1023-1024", "higher"), "5 1023 1024");
        cr_assert_str_eq(order("5,1023-1024", "1024,5"), "1024 5");
        ASSERT_CONTAINS(order("5,1023-1024", "1023-2147483647"),
                        "CPU 1025: it is not allowed; this process may use 5,1023-1024");
    }
    cr_assert_eq(threads("0-1999"), GE_MAX_THREADS);
}

Test(topology, a_mask_that_cannot_be_read_allows_every_cpu) {
    kernel.failure = EPERM;
    cr_assert_eq(threads("0"), sysconf(_SC_NPROCESSORS_ONLN));
}

Test(topology, long_lists_and_high_numbers_in_sysfs_are_read_whole) {
    kernel.possible_cpus = 2048;
    const char *even = "0";
    for (int32_t cpu = 2; cpu < 2048; cpu += 2) {
        even = test_format("%s,%d", even, cpu);
    }
    put("sys/devices/system/node/online", "0-1");
    put("sys/devices/system/node/node1/cpulist", even);
    put("sys/devices/system/cpu/cpu1/topology/thread_siblings_list", "1,1025");
    put("sys/devices/system/cpu/cpu1025/topology/thread_siblings_list", "1,1025");
    cr_assert_str_eq(order("0-1,1025,2044-2047", "higher"), "1 2045 2047 0 2044 2046 1025");
}

Test(topology, threads_are_pinned_to_cpus_of_any_number) {
    kernel.possible_cpus = 8192;
    kernel.allowed = "7,1024,8191";
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 3,
                                 .bind = "8191,1024,7",
                                 .bind_caller = true,
                                 .skip_bundled = true};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    ge_engine_destroy(engine);
    kernel.allowed = NULL;
    cr_assert_str_eq(kernel.pinned_to, " 1024 7 8191");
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

/* systemd writes a dash in a unit's name as \x2d, and mountinfo escapes that backslash. */
Test(topology, paths_in_mountinfo_are_unescaped) {
    put("proc/self/cgroup", "0::/a\\x2db c.scope/job\\040");
    put("proc/self/mountinfo",
        "30 24 0:26 /a\\134x2db\\040c.scope /my\\040-\\0401\\011\\012 rw - cgroup2 none rw");
    put("my - 1\t\n/job\\040/cpu.max", "300000 100000");
    cr_assert_eq(threads("0-15"), 3);
    put("proc/self/cgroup", "4:cpu:/a b:c/d");
    put("proc/self/mountinfo", "33 24 0:28 /a\\040b:c /v\\134040 rw - cgroup cgroup rw,cpu");
    put("v\\040/d/cpu.cfs_quota_us", "200000");
    put("v\\040/d/cpu.cfs_period_us", "100000");
    cr_assert_eq(threads("0-15"), 2);
}

Test(topology, a_line_of_mountinfo_may_have_any_length) {
    const char *top = "";
    const char *escaped = "";
    for (int32_t i = 0; i < 1000; i++) {
        top = test_format("%s/ ", top);
        escaped = test_format("%s/\\040", escaped);
    }
    put("proc/self/cgroup", test_format("0::%s", top));
    put("proc/self/mountinfo", test_format("30 24 0:26 %s /cg rw - cgroup2 none rw", escaped));
    put("cg/cpu.max", "200000 100000");
    cr_assert_eq(threads("0-15"), 2);
}

Test(topology, the_quota_of_a_namespace_that_the_process_has_left_does_not_count) {
    put("proc/self/cgroup", "0::/../other");
    put("proc/self/mountinfo", "30 24 0:26 / /box rw - cgroup2 none rw\n"
                               "31 24 0:26 /.. /host rw - cgroup2 none rw");
    put("box/cpu.max", "100000 100000");
    put("host/other/cpu.max", "500000 100000");
    cr_assert_eq(threads("0-15"), 5);
}

static bool is_pinned(pthread_t thread, int32_t cpu) {
    ge_cpu_set set = machine_here().scratch;
    cr_assert_eq(pthread_getaffinity_np(thread, set.bytes, set.bits), 0);
    return CPU_COUNT_S(set.bytes, set.bits) == 1 && ge_cpu_set_has(&set, cpu);
}

Test(topology, workers_are_really_pinned_and_the_caller_only_on_request) {
    ge_machine before = machine_here();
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
        cr_assert(is_pinned(engine->pool->slots[0].handle, cpus.cpus[1 % cpus.count]));
        cr_assert(is_pinned(engine->pool->slots[1].handle, cpus.cpus[2 % cpus.count]));
        ge_machine after = machine_here();
        cr_assert(bind_caller
                      ? is_pinned(pthread_self(), cpus.cpus[0])
                      : CPU_EQUAL_S(after.allowed.bytes, before.allowed.bits, after.allowed.bits));
        ge_engine_destroy(engine);
    }
    cr_assert_eq(ge_engine_threads(test_engine(0, NULL)), 1, "the mask has one CPU by now");
}
