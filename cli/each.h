/* run --each: one model on many files. */
#ifndef CLI_EACH_H
#define CLI_EACH_H

#include "options.h"

/* Prints a JSON line for each file, in order, and returns the exit status. */
int run_each(const options *arguments);

#endif
