/* Writes files so that nothing is lost: never over an input, and never by halves. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "inputs.h"

/* Fails if `path` is the model, one of its files, an input or another file that a flag names. */
bool protect_inputs(const char *path, const options *arguments, const ge_model *model,
                    const input_set *inputs, ge_error *error);
/* With its parents. It may exist already. */
bool make_folder(const char *path, ge_error *error);
/* Lets `fill` write a temporary file, and renames that to `path` if all went well. */
bool write_file(const char *path, void (*fill)(FILE *stream, const void *context),
                const void *context, ge_error *error);

#endif
