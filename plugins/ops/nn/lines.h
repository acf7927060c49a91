/* The kernel of the ops that map each line of their input to a line of their output, such as
 * Softmax and the normalisations. A line is a 1-D slice of a tensor, which is read as doubles. */
#ifndef GE_OPS_NN_LINES_H
#define GE_OPS_NN_LINES_H

#include "primitives/op.h"

/* Changes the values of line number `line` in place. */
typedef void (*ops_line_map)(const ge_call *call, int64_t line, double *values, int64_t length);

/* The shape rule of an op that keeps its input's shape and has an `axis`. */
ge_status ops_infer_along_axis(ge_call *call);
/* A line has `length` elements that lie `step` apart. */
ge_status ops_prepare_lines(ge_call *call, ge_setup *setup, int64_t length, int64_t step,
                            ops_line_map map);
ge_status ops_run_lines(ge_call *call);

#define LINES(PREPARE) .kernel = {.run = ops_run_lines, .prepare = (PREPARE)}

void ops_subtract_largest(const ge_call *call, double *values, int64_t length);
/* Subtracts the maximum, which keeps exp finite, and returns the sum of the exponentials. */
double ops_shift_for_softmax(const ge_call *call, double *values, int64_t length);

#endif
