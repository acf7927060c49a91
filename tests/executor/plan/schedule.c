/* Cutting steps into tasks. No clock is read: the tests state the costs. */
#include "../fixture.h"

#include "plan/schedule.h"

enum { CHEAP = 10, HEAVY = 1000000 };

static void destroy_arena(void *arena) {
    ge_arena_clear(arena);
}

static ge_schedule *empty_schedule(int32_t steps, size_t edges) {
    static ge_heap heap;
    static ge_arena arena = {.heap = &heap};
    if (!arena.total) {
        ge_heap_init(&heap, NULL, 0);
        test_defer(destroy_arena, &arena);
    }
    return ge_schedule_create(&arena, steps, edges, 2);
}

/* A cheap root, `count` chains of `length` steps, and a cheap join. */
static ge_schedule *fan(int32_t count, int32_t length, const double *costs, int32_t cost_count) {
    ge_schedule *schedule = empty_schedule(count * length + 2, count * (length + 1));
    ge_schedule_add_step(schedule, CHEAP);
    for (int32_t i = 0; i < count * length; i++) {
        ge_schedule_add_step(schedule, costs[i % cost_count]);
        ge_schedule_add_edge(schedule, i % length == 0 ? 0 : i);
    }
    ge_schedule_add_step(schedule, CHEAP);
    for (int32_t i = 1; i <= count; i++) {
        ge_schedule_add_edge(schedule, i * length);
    }
    ge_schedule_update(schedule);
    return schedule;
}

Test(schedule, cheap_steps_become_one_task) {
    ge_schedule *schedule = fan(50, 2, (double[]){CHEAP}, 1);
    cr_assert_eq(schedule->task_count, 1);
    cr_assert_not(schedule->is_parallel);
}

Test(schedule, a_chain_of_heavy_steps_stays_on_one_thread) {
    ge_schedule *schedule = fan(1, 20, (double[]){HEAVY}, 1);
    cr_assert_eq(schedule->task_count, 1);
    cr_assert_not(schedule->is_parallel);
}

Test(schedule, cheap_ends_do_not_tie_heavy_branches_together) {
    ge_schedule *schedule = fan(4, 3, (double[]){CHEAP, HEAVY, CHEAP}, 3);
    cr_assert(schedule->is_parallel);
    cr_assert_lt(schedule->tasks[schedule->roots[0]].critical_path_ns, 1.01 * HEAVY);
}

Test(schedule, steps_of_unknown_cost_are_spread_until_they_prove_cheap) {
    ge_schedule *schedule = fan(8, 1, (double[]){0}, 1);
    cr_assert(schedule->is_parallel);
    cr_assert_eq(schedule->tasks[0].successor_count, 8);
    for (int32_t s = 0; s < schedule->step_count; s++) {
        ge_cost_set(&schedule->costs[s].serial_ns, CHEAP);
    }
    ge_schedule_review(schedule);
    cr_assert_not(schedule->is_parallel);
    ge_schedule_update(schedule);
    cr_assert_eq(schedule->task_count, 1);
}

Test(schedule, branches_of_parallel_loops_stay_on_one_thread) {
    ge_schedule *schedule = fan(4, 1, (double[]){HEAVY}, 1);
    for (int32_t s = 1; s <= 4; s++) {
        ge_cost_set(&schedule->costs[s].serial_ns, CHEAP);
        ge_cost_set(&schedule->costs[s].parallel_ns, HEAVY);
    }
    ge_schedule_update(schedule);
    cr_assert_not(schedule->is_parallel);
}

Test(schedule, the_longest_branch_starts_first) {
    ge_schedule *schedule = fan(4, 1, (double[]){2e5, 4e5, 1e5, 3e5}, 4);
    static const int32_t steps[] = {2, 4, 1, 3};
    for (int32_t i = 0; i < 4; i++) {
        cr_assert_eq(schedule->tasks[schedule->tasks[0].successors[i]].first, steps[i]);
    }
}

static bool task_waits_for(const ge_schedule *schedule, int32_t later, int32_t earlier) {
    const ge_plan_task *task = &schedule->tasks[earlier];
    bool found = later == earlier;
    for (int32_t i = 0; i < task->successor_count; i++) {
        found |= task->successors[i] == later;
    }
    return found;
}

Test(schedule, tasks_keep_every_edge_of_random_graphs) {
    enum { STEPS = 80 };
    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t state = seed;
        ge_schedule *schedule = empty_schedule(STEPS, 3 * (size_t)STEPS);
        for (int32_t s = 0; s < STEPS; s++) {
            ge_schedule_add_step(schedule, (double)(1 << test_random(&state) % 16));
            for (uint64_t i = s > 0 ? test_random(&state) % 4 : 0; i > 0; i--) {
                ge_schedule_add_edge(schedule, (int32_t)(test_random(&state) % s));
            }
        }
        ge_schedule_update(schedule);
        bool ok = true;
        for (int32_t s = 0; s < STEPS; s++) {
            const ge_plan_task *own = &schedule->tasks[schedule->task_of[s]];
            ok &= own->first <= s && s < own->end;
            for (int32_t e = schedule->first_edges[s]; e < schedule->first_edges[s + 1]; e++) {
                ok &= task_waits_for(schedule, schedule->task_of[s],
                                     schedule->task_of[schedule->predecessors[e]]);
            }
        }
        cr_assert(ok, "seed %d", (int)seed);
    }
}
