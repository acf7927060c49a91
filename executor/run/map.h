/* A Map in progress. Each thread that takes part has a cursor, which claims rows and calls them.
 *
 * Of several failures the lowest row's counts. So where rows run in parallel a failure does not
 * stop the run, but only its own row and the later ones. The Map fails once the earlier rows are
 * done. */
#ifndef GE_EXECUTOR_RUN_MAP_H
#define GE_EXECUTOR_RUN_MAP_H

#include "executor.h"

/* An operand's or a result's rows. */
typedef struct ge_rows {
    char *data;
    size_t bytes; /* of each */
} ge_rows;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the counters get a cache line */
typedef struct ge_map_run {
    ge_block *block; /* holds this, its cursors and its arrays */
    ge_continuation at;
    ge_plan *plan;
    ge_tensor *arguments; /* for row 0 */
    ge_rows *sources, *targets;
    int32_t source_count, target_count;
    int64_t rows, called_ns;
    int32_t cursor_count;
    int32_t nesting;   /* of Maps with more than one cursor, with this one */
    bool reuses_frame; /* one row's call frame serves the next as it is */
    bool has_targets;  /* set before `row_zero` opens */
    ge_latch row_zero; /* where rows wait that end before the results have their shapes */
    /* Relaxed: it publishes nothing, and a row's own threads see its failure through their joins.
     */
    _Atomic int64_t failed_row;
    alignas(GE_ALIGNMENT) _Atomic int64_t next_row; /* relaxed: only a claim decides */
    _Atomic int32_t cursors_left;
    atomic_bool is_locked; /* for changing `failed_row` and `error` */
    ge_error error;
} ge_map_run;

struct ge_row_cursor {
    alignas(GE_ALIGNMENT) ge_task_job job;
    ge_map_run *map;
    int64_t row, end;        /* the current one, and the end of those that it has claimed */
    ge_call_frame *finished; /* while it waits for row 0 */
    bool reuses_frame;       /* as the Map does, once a row has been checked */
};

/* Whether a row of this scope, or of one above it, has failed or comes after one that has. */
bool ge_row_is_abandoned(const ge_row_cursor *scope);

/* Whether a call frame's remaining steps are to be skipped. */
static inline bool ge_call_should_stop(ge_run *run, const ge_row_cursor *scope) {
    return ge_run_should_stop(run) || (scope && ge_row_is_abandoned(scope));
}

/* Makes the Map at `at`. */
ge_continuation ge_map_start(ge_thread *thread, ge_continuation at);
/* Takes a row's results, if it has any, and releases its call frame. */
ge_continuation ge_map_end_row(ge_thread *thread, ge_call_frame *frame, bool has_results);
/* The same on the fast path, for a cursor that reuses its call frame: sets that up for the next
 * row. If it returns false it has done nothing. */
bool ge_map_next_row(ge_thread *thread, ge_call_frame *frame);

#endif
