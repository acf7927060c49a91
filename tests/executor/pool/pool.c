/* The pool: loops, jobs, sleep, callers, fork and threads that cannot start. */
#include "../fixture.h"

#include "pool/spin.h"
#include "pool/worker.h"

#include <sys/wait.h>
#include <unistd.h>

static void count_index(void *counts, int64_t index, void *scratch) {
    (void)scratch;
    ((uint8_t *)counts)[index]++;
}

Test(pool, a_loop_runs_each_index_once) {
    static const int32_t sizes[] = {1, 2, 5, 70};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        ge_pool *pool = logged_engine(sizes[i], 0)->pool;
        for (int64_t count = 0; count < 3000; count += 1 + count / 8) {
            uint8_t *counts = test_tensor(GE_UINT8, SHAPE(count + 1), NULL).data;
            ge_pool_parallel_for(pool, count, count_index, counts);
            cr_assert_eq(strspn((char *)counts, "\1"), (size_t)count);
        }
    }
}

typedef struct tally {
    ge_loop loop;
    atomic_llong indices, ends;
    atomic_int arrivals;
    atomic_llong firsts[4]; /* 1 + the first index that each thread got */
} tally;

static void add_range(ge_loop *loop, int64_t first, int64_t end, int32_t thread) {
    tally *self = (tally *)loop;
    self->indices += end - first;
    self->ends += end == loop->count;
    if (self->firsts[thread] == 0) {
        self->firsts[thread] = first + 1;
        self->arrivals++;
        await_count(&self->arrivals, 4);
    }
}

Test(pool, each_thread_starts_on_its_own_shard_of_a_loop_of_any_length) {
    ge_worker_slot *slot = ge_pool_enter(logged_engine(4, 0)->pool, 0);
    for (int64_t count = 400; count < INT64_C(1) << 50; count = count * 1000 + 3) {
        tally self = {.loop = {add_range, count, NULL}};
        ge_worker_run_loop(slot, &self.loop, GE_SPIN_NS);
        cr_assert(self.indices == count && self.ends == 1);
        for (int64_t t = 0; t < 4; t++) {
            cr_assert_float_eq((double)self.firsts[t] / (double)count, 0.25 * (double)t, 0.003);
        }
    }
    ge_pool_leave(slot);
}

enum { JOBS = 4 * GE_DEQUE_SIZE };

typedef struct counted_job {
    ge_job job;
    int32_t runs;
    atomic_int *left;
} counted_job;

static void run_counted(ge_job *job, ge_worker_slot *slot, bool was_stolen) {
    (void)was_stolen;
    counted_job *self = (counted_job *)job;
    self->runs++;
    if (--*self->left == 0) {
        ge_worker_finish_group(slot);
    }
}

Test(pool, more_jobs_than_a_deque_holds_all_run_once) {
    ge_worker_slot *slot = ge_pool_enter(logged_engine(4, 0)->pool, 0);
    static counted_job jobs[JOBS];
    for (int32_t round = 0; round < 30; round++) {
        atomic_int left = JOBS;
        for (int32_t i = 0; i < JOBS; i++) {
            jobs[i] = (counted_job){{run_counted, NULL}, 0, &left};
            ge_worker_push(slot, &jobs[i].job, GE_SPIN_NS, round % 2);
        }
        ge_worker_join_group(slot);
        int32_t once = 0;
        for (int32_t i = 0; i < JOBS; i++) {
            once += jobs[i].runs == 1;
        }
        cr_assert_eq(once, JOBS);
    }
    ge_pool_leave(slot);
}

Test(pool, each_further_caller_replaces_a_worker) {
    ge_pool *pool = logged_engine(3, 0)->pool;
    ge_worker_slot *slots[3];
    for (int32_t i = 0; i < 3; i++) {
        slots[i] = ge_pool_enter(pool, 0);
        cr_assert_eq(ge_worker_is_surplus(&pool->slots[0]) + ge_worker_is_surplus(&pool->slots[1]),
                     i);
    }
    cr_assert_null(ge_pool_enter(pool, 0));
    for (int32_t i = 0; i < 3; i++) {
        ge_pool_leave(slots[i]);
    }
}

static int64_t workers_cpu_ns(const ge_pool *pool) {
    int64_t total = 0;
    for (int32_t i = 0; i < pool->workers_started; i++) {
        clockid_t clock = 0;
        cr_assert_eq(pthread_getcpuclockid(pool->slots[i].handle, &clock), 0);
        total += ge_clock_ns(clock);
    }
    return total;
}

Test(pool, an_idle_engine_uses_no_cpu) {
    ge_engine *engine = logged_engine(4, 0);
    test_run(session_of(engine, forked_recursion, 1000, 5), NULL, 0);
    cr_assert(await_count(&engine->pool->sleepers, 3));
    bool is_still = false;
    for (int32_t attempt = 0; !is_still && attempt < 100; attempt++) {
        int64_t before = workers_cpu_ns(engine->pool);
        sleep_us(100000);
        is_still = workers_cpu_ns(engine->pool) == before && engine->pool->sleepers == 3;
    }
    cr_assert(is_still);
}

Test(pool, an_engine_works_after_fork_whether_its_workers_spun_or_slept) {
    ge_engine *engine = logged_engine(4, 0);
    ge_session *session = session_of(engine, forked_recursion, 100, 5);
    for (int32_t round = 0; round < 6; round++) {
        ge_tensor want = *test_run(session, NULL, 0);
        want = test_tensor(want.type, want.rank, want.shape, want.data);
        cr_assert(round % 2 || await_count(&engine->pool->sleepers, 3));
        pid_t child = fork();
        if (child == 0) {
            alarm(30);
            bool is_right = ge_session_run(session, NULL) == GE_OK &&
                            !memcmp(ge_session_output(session, 0)->data, want.data, 400);
            test_release();
            _exit(!is_right);
        }
        int status = -1;
        cr_assert_eq(waitpid(child, &status, 0), child);
        cr_assert_eq(status, 0);
    }
}

Test(pool, a_thread_that_cannot_start_is_an_error) {
    pthread_attr_t attributes;
    pthread_attr_t before;
    pthread_getattr_default_np(&before);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SIZE_MAX / 4);
    cr_assert_eq(pthread_setattr_default_np(&attributes), 0);
    ge_heap heap;
    ge_heap_init(&heap, NULL, 0);
    ge_pool *pool = NULL;
    ge_error error;
    cr_assert_eq(ge_pool_create(&heap, &(ge_engine_options){.threads = 3}, &pool, &error),
                 GE_FAILED);
    pthread_setattr_default_np(&before);
    ASSERT_CONTAINS(error.message, "cannot start thread 2 of 3");
    cr_assert_eq(ge_pool_create(&heap, &(ge_engine_options){.threads = -1}, &pool, &error),
                 GE_INVALID);
    cr_assert_eq(ge_pool_create(&heap, &(ge_engine_options){.threads = 5000}, &pool, &error),
                 GE_LIMIT);
    cr_assert(!pool && heap.used == 0);
}
