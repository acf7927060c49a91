/* Notices when runs have become much longer or shorter than when their steps were profiled. */
#ifndef GE_EXECUTOR_PLAN_DRIFT_H
#define GE_EXECUTOR_PLAN_DRIFT_H

#include <gengine/kit/base.h>

/* Smaller changes cannot alter a schedule. */
#define GE_DRIFT_SLACK_NS 2000
/* Short runs are timed about this often, or for tiny runs once in GE_MOST_UNTIMED + 1. */
#define GE_TIMING_INTERVAL_NS 10000
#define GE_MOST_UNTIMED 63

/* Starts zeroed. */
typedef struct ge_drift {
    int64_t expected_ns;
    bool is_upper_bound; /* it came from a run that planning or profiling made longer */
    int32_t outliers;    /* in a row */
    int32_t untimed;     /* runs that may pass before the next is timed */
} ge_drift;

/* Takes a run's time. True at the second outlier in a row, since one may be an interruption. */
static inline bool ge_drift_record(ge_drift *drift, int64_t ns, bool was_profiled) {
    bool is_outlier = ns > 2 * drift->expected_ns + GE_DRIFT_SLACK_NS ||
                      (!drift->is_upper_bound && ns < drift->expected_ns / 2 - GE_DRIFT_SLACK_NS);
    if (was_profiled || (drift->is_upper_bound && !is_outlier)) {
        *drift = (ge_drift){.expected_ns = ns, .is_upper_bound = was_profiled};
        return false;
    }
    drift->outliers = is_outlier ? drift->outliers + 1 : 0;
    drift->untimed = is_outlier ? 0 : ge_min(GE_TIMING_INTERVAL_NS / (ns + 1), GE_MOST_UNTIMED);
    return drift->outliers > 1;
}

#endif
