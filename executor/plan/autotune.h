/* An autotuner that finds out by trial whether short runs are quicker with the pool or on the
 * caller alone, and notices when runs change their length. */
#ifndef GE_EXECUTOR_PLAN_AUTOTUNE_H
#define GE_EXECUTOR_PLAN_AUTOTUNE_H

#include <stdbool.h>
#include <stdint.h>

/* Longer runs always use the pool. */
#define GE_SHORT_RUN_NS 300000
#define GE_TUNING_SAMPLES 5

typedef enum ge_tuning_phase { GE_TRYING_POOL, GE_TRYING_ALONE, GE_TUNED } ge_tuning_phase;

/* Starts zeroed. */
typedef struct ge_autotuner {
    ge_tuning_phase phase;
    bool is_alone;   /* whether the next run should do without the pool */
    int32_t untimed; /* runs that may pass before the next is timed */
    int32_t runs;    /* timed in this phase */
    int64_t elapsed_ns;
    int32_t sample_count;
    int64_t samples[GE_TUNING_SAMPLES]; /* in rising order */
    int64_t expected_ns;
    int64_t alone_ns; /* in the last trial, if the pool won that */
    int32_t losses;   /* runs in a row in which the pool was slower than that */
    int32_t outliers; /* in a row */
    int32_t trials;
} ge_autotuner;

/* Takes a run's time. True if the runs have changed so much that costs should be measured anew. */
bool ge_autotuner_record(ge_autotuner *tuner, int64_t ns);

#endif
