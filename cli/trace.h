/* --trace: one run as a Chrome trace, which Perfetto opens. */
#ifndef CLI_TRACE_H
#define CLI_TRACE_H

#include "job.h"

/* Runs the session once and writes the trace, even that of a run that fails. */
bool run_traced(const job *work, const char *path, ge_error *error);

#endif
