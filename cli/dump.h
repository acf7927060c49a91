/* run --dump: saves values from inside a graph. */
#ifndef CLI_DUMP_H
#define CLI_DUMP_H

#include "inputs.h"

/* Makes runs of its own, so that asking for a value does not change how `work` is optimised. */
bool dump_values(const options *arguments, const job *work, const input_set *inputs,
                 ge_error *error);

#endif
