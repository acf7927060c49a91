/* The plain sequential interpreter, against which the planned executor is tested. */
#ifndef GE_EXECUTOR_REFERENCE_H
#define GE_EXECUTOR_REFERENCE_H

#include "run/run.h"

/* Runs the program's main graph. On success the caller frees each output's data with ge_heap_free
 * and ge_tensor_bytes. */
ge_status ge_reference_run(ge_run *run, const ge_program *program, const ge_tensor *inputs,
                           ge_tensor *outputs, ge_error *error);

#endif
