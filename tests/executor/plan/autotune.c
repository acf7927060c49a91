/* The autotuner, fed with made-up times. */
#include "plan/autotune.h"

#include <criterion/criterion.h>

/* Whether the plans are told to time their steps again. */
static bool notices(ge_autotuner *tuner, int64_t ns, int32_t runs) {
    bool has_changed = false;
    for (int32_t run = 0; run < runs; run++) {
        has_changed = ge_autotuner_record(tuner, ns) || has_changed;
    }
    return has_changed;
}

Test(autotune, notices_work_that_grows_at_any_moment_and_no_other) {
    for (int32_t cheap_runs = 3; cheap_runs < 400; cheap_runs++) {
        ge_autotuner tuner = {0};
        cr_assert_not(notices(&tuner, 20000, cheap_runs));
        cr_assert(notices(&tuner, 8000000, 30), "after %d cheap runs", cheap_runs);
        cr_assert_not(notices(&tuner, 8000000, 300));
    }
}

/* Plays 2,000 runs of the given times, and returns how many were made alone. */
static int32_t play(ge_autotuner *tuner, int64_t with_pool, int64_t alone, int32_t *changes) {
    int32_t runs_alone = 0;
    for (int32_t run = 0; run < 2000; run++) {
        runs_alone += tuner->is_alone;
        if (tuner->untimed > 0) {
            tuner->untimed--;
        } else {
            *changes += ge_autotuner_record(tuner, tuner->is_alone ? alone : with_pool);
        }
    }
    return runs_alone;
}

Test(autotune, short_runs_keep_to_the_quicker_way) {
    int32_t changes = 0;
    cr_assert_gt(play(&(ge_autotuner){0}, 60000, 50000, &changes), 1900);
    cr_assert_lt(play(&(ge_autotuner){0}, 30000, 50000, &changes), 50);
    cr_assert_gt(play(&(ge_autotuner){0}, 150, 100, &changes), 1950);
    cr_assert_eq(changes, 0);
}

Test(autotune, long_runs_never_try_without_the_pool) {
    int32_t changes = 0;
    cr_assert_eq(play(&(ge_autotuner){0}, 5000000, 1, &changes), 0);
}

Test(autotune, runs_that_grow_long_return_to_the_pool_and_are_measured_again) {
    ge_autotuner tuner = {0};
    int32_t changes = 0;
    play(&tuner, 150, 100, &changes);
    cr_assert_leq(play(&tuner, 5000000, 9000000, &changes), 64);
    cr_assert_eq(changes, 1);
}

Test(autotune, a_pool_that_stops_paying_is_soon_left) {
    ge_autotuner tuner = {0};
    int32_t changes = 0;
    for (int32_t i = 0; i < 5; i++) {
        play(&tuner, 50000, 75000, &changes);
    }
    cr_assert_gt(play(&tuner, 85000, 75000, &changes), 1940);
}
