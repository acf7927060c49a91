/* The input tensors of a run: from files, from literals, or made up. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "job.h"

/* Each array has an entry for each of the model's inputs. Starts zeroed. */
typedef struct input_set {
    size_t count;
    const char **values; /* as the user wrote them, or NULL */
    ge_tensor **loaded;
    ge_tensor *random; /* `data` is NULL unless it was made up */
} input_set;

/* Decides which input each "[NAME=]VALUE" is for. */
bool inputs_assign(input_set *inputs, const ge_model *model, const string_list *arguments,
                   ge_error *error);
/* Reads the assigned values. */
bool inputs_load(input_set *inputs, const job *work, ge_error *error);
/* Gives seeded random values to the inputs that have neither a value nor a default. */
bool inputs_invent(input_set *inputs, const ge_model *model, ge_error *error);
/* Sets every input of the session. Fails if one has neither a value nor a default. */
bool inputs_bind(const input_set *inputs, const job *work, ge_error *error);
void inputs_clear(input_set *inputs);

#endif
