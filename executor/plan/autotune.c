/* The autotuner's phases: time runs with the pool, time them without, then use the quicker way. */
#include "autotune.h"

#include "schedule.h"

/* Nothing shorter than this can gain from another thread. */
#define TINY_RUN_NS 2000
/* Long enough for workers to have been woken. */
#define WARM_UP_NS 500000
/* Once tuned it reads the clock about this often, or for tiny runs once in MOST_UNTIMED + 1. */
#define TIMING_INTERVAL_NS 10000
#define MOST_UNTIMED 63
/* Slow runs in a row before a new trial: a host can move a virtual machine's cores apart. */
#define MOST_LOSSES 16

static void enter(ge_autotuner *tuner, ge_tuning_phase phase, bool is_alone) {
    *tuner = (ge_autotuner){.phase = phase,
                            .is_alone = is_alone,
                            .expected_ns = tuner->expected_ns,
                            .trials = tuner->trials};
}

/* Returns the median once there are enough samples, and 0 until then. */
static int64_t add_sample(ge_autotuner *tuner, int64_t ns) {
    int32_t at = tuner->sample_count++;
    for (; at > 0 && tuner->samples[at - 1] > ns; at--) {
        tuner->samples[at] = tuner->samples[at - 1];
    }
    tuner->samples[at] = ns;
    return tuner->sample_count == GE_TUNING_SAMPLES ? tuner->samples[GE_TUNING_SAMPLES / 2] + 1 : 0;
}

static bool has_grown(const ge_autotuner *tuner, int64_t ns) {
    return ns > 2 * tuner->expected_ns + TINY_RUN_NS;
}

/* The work may grow during the trial too, after the plans have timed their steps. */
static bool try_pool(ge_autotuner *tuner, int64_t ns) {
    if (tuner->runs == GE_PROFILED_CALLS && tuner->expected_ns == 0) {
        tuner->expected_ns = ns;
    }
    bool is_warm =
        tuner->runs > GE_PROFILED_CALLS && (tuner->elapsed_ns > WARM_UP_NS || ns < TINY_RUN_NS);
    int64_t median = is_warm ? add_sample(tuner, ns) : 0;
    if (median == 0) {
        return false;
    }
    bool has_changed = has_grown(tuner, median), is_short = median < GE_SHORT_RUN_NS;
    tuner->expected_ns = has_changed ? 0 : median;
    if (has_changed) {
        enter(tuner, GE_TRYING_POOL, false);
    } else {
        enter(tuner, is_short ? GE_TRYING_ALONE : GE_TUNED, is_short);
    }
    return has_changed;
}

/* A near tie goes to the caller alone, which leaves the other cores free. */
static void try_alone(ge_autotuner *tuner, int64_t ns) {
    int64_t median = tuner->runs > 1 ? add_sample(tuner, ns) : 0;
    if (median > 0) {
        bool is_alone =
            median < TINY_RUN_NS || median < tuner->expected_ns + tuner->expected_ns / 16;
        tuner->expected_ns = is_alone ? median : tuner->expected_ns;
        enter(tuner, GE_TUNED, is_alone);
        tuner->alone_ns = is_alone ? 0 : median;
    }
}

/* One slow run may have been interrupted, but a caller that is alone cannot afford a second. The
 * trial is repeated ever more rarely, since the machine's load changes too. */
static bool monitor(ge_autotuner *tuner, int64_t ns) {
    int64_t expected = tuner->expected_ns;
    bool is_outlier = has_grown(tuner, ns) || ns < expected / 2 - TINY_RUN_NS;
    tuner->outliers = is_outlier ? tuner->outliers + 1 : 0;
    bool has_changed =
        tuner->outliers > 1 || (tuner->is_alone && is_outlier && ns > GE_SHORT_RUN_NS);
    tuner->losses = tuner->alone_ns > 0 && ns > tuner->alone_ns ? tuner->losses + 1 : 0;
    bool is_due = tuner->runs >= 64 << tuner->trials || tuner->losses >= MOST_LOSSES;
    if (has_changed || (is_due && expected > TINY_RUN_NS && expected < 2 * GE_SHORT_RUN_NS)) {
        tuner->trials += is_due && tuner->trials < 6;
        tuner->expected_ns = has_changed ? 0 : expected;
        enter(tuner, GE_TRYING_POOL, false);
    } else if (is_due) {
        enter(tuner, GE_TUNED, tuner->is_alone);
    } else if (!is_outlier) {
        int64_t runs = TIMING_INTERVAL_NS / expected;
        tuner->untimed = runs < MOST_UNTIMED ? (int32_t)runs : MOST_UNTIMED;
    }
    return has_changed;
}

bool ge_autotuner_record(ge_autotuner *tuner, int64_t ns) {
    tuner->runs++;
    tuner->elapsed_ns += ns;
    if (tuner->phase == GE_TUNED) {
        return monitor(tuner, ns);
    }
    if (tuner->phase == GE_TRYING_POOL) {
        return try_pool(tuner, ns);
    }
    try_alone(tuner, ns);
    return false;
}
