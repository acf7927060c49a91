/* Noticing that runs have changed their length, fed with made-up times. */
#include "plan/drift.h"

#include <criterion/criterion.h>

/* Plays runs of one length as the executor would, and counts the requests for a new profile.
 * Profiling takes three runs, and makes them ten times as long. */
static int32_t play(ge_drift *drift, int32_t profiles_left, int64_t ns, int32_t runs) {
    int32_t requests = 0;
    for (int32_t run = 0; run < runs; run++) {
        bool is_profiled = profiles_left-- > 0;
        if (drift->untimed > 0) {
            drift->untimed--;
        } else if (ge_drift_record(drift, is_profiled ? 10 * ns : ns, is_profiled)) {
            requests++;
            profiles_left = 3;
        }
    }
    return requests;
}

Test(drift, work_that_grows_at_any_moment_is_profiled_again_once) {
    for (int32_t cheap_runs = 3; cheap_runs < 400; cheap_runs++) {
        ge_drift drift = {0};
        cr_assert_eq(play(&drift, 3, 20000, cheap_runs), 0);
        cr_assert_eq(play(&drift, 0, 8000000, 30), 1, "after %d cheap runs", cheap_runs);
        cr_assert_eq(play(&drift, 0, 8000000, 300), 0);
    }
}

Test(drift, so_is_work_that_shrinks_and_a_tiny_run_that_grows) {
    ge_drift drift = {0};
    cr_assert_eq(play(&drift, 3, 8000000, 100), 0);
    cr_assert_eq(play(&drift, 0, 150, 1000), 1);
    cr_assert_eq(play(&drift, 0, 8000000, GE_MOST_UNTIMED + 2), 1);
}

Test(drift, one_interrupted_run_changes_nothing) {
    ge_drift drift = {0};
    play(&drift, 3, 20000, 10);
    cr_assert_eq(play(&drift, 0, 8000000, 1) + play(&drift, 0, 20000, 100), 0);
}
