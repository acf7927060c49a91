/* Counts the ops and parameters of a model. */
#ifndef GE_API_OP_COUNTS_H
#define GE_API_OP_COUNTS_H

#include "ir/node.h"

typedef struct ge_bin {
    const char *name;
    int64_t count;
    GE_LIST(const struct ge_refused_node *) refusals; /* where the name is a reason */
} ge_bin;

/* How often each name occurs. Starts zeroed. */
typedef struct ge_histogram {
    ge_map by_name;
    GE_LIST(ge_bin *) list;
    int64_t total;
} ge_histogram;

/* Counts one more of `name`, which is not copied. NULL if memory ran out. */
ge_bin *ge_histogram_add(ge_histogram *histogram, ge_arena *arena, const char *name);
/* The most frequent first, and then by name. */
void ge_histogram_sort(ge_histogram *histogram);

/* Of a model as read, before compiling rewrites its nodes and packs its constants. */
typedef struct ge_op_counts {
    ge_histogram ops;
    double parameters, parameter_bytes;
} ge_op_counts;

/* The result lives as long as the module. False if memory ran out. */
bool ge_count_ops(ge_op_counts *counts, ge_module *module);

#endif
