/* Compares a result with what was wanted. */
#ifndef CLI_COMPARE_H
#define CLI_COMPARE_H

#include "options.h"

#include <gengine/gengine.h>

/* |got - want| <= atol + rtol * |want|. Integers are exact unless atol is 1 or more. */
typedef struct tolerance {
    double rtol, atol;
} tolerance;

/* That of ONNX's own test suite. */
#define DEFAULT_TOLERANCE ((tolerance){.rtol = 1e-3, .atol = 1e-7})

typedef struct comparison {
    bool agrees;
    double mean_error; /* infinite if the types or shapes differ */
    char text[768];    /* the size of the error, with the worst element */
} comparison;

/* `fallback`, with what --rtol and --atol say in its place. */
tolerance tolerance_from(const options *arguments, tolerance fallback);
/* The same for two ways to compute `want`, which may sum and round differently. */
tolerance tolerance_for_paths(const options *arguments, const ge_tensor *want);
comparison compare_tensors(const ge_tensor *got, const ge_tensor *want, tolerance allowed);
/* A raw file is read with the type and shape of `got`. False if the file cannot be read. */
bool compare_with_file(ge_engine *engine, const ge_tensor *got, const char *path, tolerance allowed,
                       comparison *result, ge_error *error);

#endif
