/* --profile: where the time of a run goes, node by node. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "job.h"

typedef struct profile profile;

/* Observes `runs` runs. Returns NULL if one fails. */
profile *profile_measure(const job *work, int64_t runs, ge_error *error);
/* Both give averages for one run. The second prints a JSON array. */
void profile_print(const profile *measured);
void profile_print_json(const profile *measured);
void profile_destroy(profile *measured);

#endif
