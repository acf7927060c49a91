/* Counts the ops and parameters of a model. */
#ifndef GE_API_OP_COUNTS_H
#define GE_API_OP_COUNTS_H

#include "ir/node.h"

typedef struct ge_tally {
    const char *name;
    int64_t count;
    GE_LIST(const struct ge_refused_node *) refusals; /* where the name is a reason */
} ge_tally;

/* Starts zeroed. */
typedef struct ge_tallies {
    ge_map by_name;
    GE_LIST(ge_tally *) list;
    int64_t total;
} ge_tallies;

/* Counts one more of `name`, which is not copied. NULL if memory ran out. */
ge_tally *ge_tallies_add(ge_tallies *tallies, ge_arena *arena, const char *name);
/* The most frequent first, and then by name. */
void ge_tallies_sort(ge_tallies *tallies);

/* A model as read, which compiling changes beyond recognition. */
typedef struct ge_census {
    ge_tallies ops;
    double parameters, parameter_bytes;
} ge_census;

/* The result lives as long as the module. False if memory ran out. */
bool ge_census_take(ge_census *census, ge_module *module);

#endif
