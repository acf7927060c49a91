/* Times short runs with and without the pool, and keeps to the quicker way. */
#include "autotune.h"

#include "schedule.h"

/* Nothing shorter than this can gain from another thread. */
#define TINY_RUN_NS 2000
/* Long enough for workers to have been woken. */
#define WARM_UP_NS 500000
/* Once settled it reads the clock about this often, or for tiny runs at every so many. */
#define TIMING_INTERVAL_NS 10000
#define MOST_UNTIMED 63
/* A virtual machine's cores can move apart, and then the pool stops paying. */
#define MOST_LOSSES 16

static void enter(ge_pace *pace, ge_pace_phase phase, bool is_alone) {
    *pace = (ge_pace){.phase = phase,
                      .is_alone = is_alone,
                      .expected_ns = pace->expected_ns,
                      .trials = pace->trials};
}

/* Returns the median once there are enough samples, and 0 until then. */
static int64_t add_sample(ge_pace *pace, int64_t ns) {
    int32_t at = pace->sample_count++;
    for (; at > 0 && pace->samples[at - 1] > ns; at--) {
        pace->samples[at] = pace->samples[at - 1];
    }
    pace->samples[at] = ns;
    return pace->sample_count == GE_PACE_SAMPLES ? pace->samples[GE_PACE_SAMPLES / 2] + 1 : 0;
}

static bool has_grown(const ge_pace *pace, int64_t ns) {
    return ns > 2 * pace->expected_ns + TINY_RUN_NS;
}

/* The work may grow during the trial too, after the plans have timed their steps. */
static bool try_pool(ge_pace *pace, int64_t ns) {
    if (pace->runs == GE_PROBES && pace->expected_ns == 0) {
        pace->expected_ns = ns;
    }
    bool is_warm = pace->runs > GE_PROBES && (pace->elapsed_ns > WARM_UP_NS || ns < TINY_RUN_NS);
    int64_t median = is_warm ? add_sample(pace, ns) : 0;
    if (median == 0) {
        return false;
    }
    bool has_changed = has_grown(pace, median), is_short = median < GE_SHORT_RUN_NS;
    pace->expected_ns = has_changed ? 0 : median;
    if (has_changed) {
        enter(pace, GE_PACE_TRY_POOL, false);
    } else {
        enter(pace, is_short ? GE_PACE_TRY_ALONE : GE_PACE_SETTLED, is_short);
    }
    return has_changed;
}

/* A near tie goes to the caller alone, which leaves the other cores free. */
static void try_alone(ge_pace *pace, int64_t ns) {
    int64_t median = pace->runs > 1 ? add_sample(pace, ns) : 0;
    if (median > 0) {
        bool is_alone = median < TINY_RUN_NS || median < pace->expected_ns + pace->expected_ns / 16;
        pace->expected_ns = is_alone ? median : pace->expected_ns;
        enter(pace, GE_PACE_SETTLED, is_alone);
        pace->alone_ns = is_alone ? 0 : median;
    }
}

/* One slow run may have been interrupted, but a caller that is alone cannot afford a second. The
 * trial is repeated ever more rarely, since the machine's load changes too. */
static bool keep_watch(ge_pace *pace, int64_t ns) {
    int64_t expected = pace->expected_ns;
    bool is_surprise = has_grown(pace, ns) || ns < expected / 2 - TINY_RUN_NS;
    pace->surprises = is_surprise ? pace->surprises + 1 : 0;
    bool has_changed =
        pace->surprises > 1 || (pace->is_alone && is_surprise && ns > GE_SHORT_RUN_NS);
    pace->losses = pace->alone_ns > 0 && ns > pace->alone_ns ? pace->losses + 1 : 0;
    bool is_due = pace->runs >= 64 << pace->trials || pace->losses >= MOST_LOSSES;
    if (has_changed || (is_due && expected > TINY_RUN_NS && expected < 2 * GE_SHORT_RUN_NS)) {
        pace->trials += is_due && pace->trials < 6;
        pace->expected_ns = has_changed ? 0 : expected;
        enter(pace, GE_PACE_TRY_POOL, false);
    } else if (is_due) {
        enter(pace, GE_PACE_SETTLED, pace->is_alone);
    } else if (!is_surprise) {
        int64_t runs = TIMING_INTERVAL_NS / expected;
        pace->untimed = runs < MOST_UNTIMED ? (int32_t)runs : MOST_UNTIMED;
    }
    return has_changed;
}

bool ge_pace_record(ge_pace *pace, int64_t ns) {
    pace->runs++;
    pace->elapsed_ns += ns;
    if (pace->phase == GE_PACE_SETTLED) {
        return keep_watch(pace, ns);
    }
    if (pace->phase == GE_PACE_TRY_POOL) {
        return try_pool(pace, ns);
    }
    try_alone(pace, ns);
    return false;
}
