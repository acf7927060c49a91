/* The subcommands, each in a file of its name, and their larger features. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "io/io.h"

extern const command run_command, bench_command, check_command, convert_command, inspect_command,
    diff_command, plugins_command, new_plugin_command;

/* run --each: prints a JSON line for each file, in order, and returns the exit status. */
int run_each(const options *arguments);
/* run --stream and bench --stream. Both return the exit status. */
int run_stream(const options *arguments);
int bench_stream(const options *arguments);
/* run --dump: makes runs of its own, so that asking for a value does not change how the
 * model that `runner` holds is optimised. */
bool dump_values(const options *arguments, const model_runner *runner, const input_set *inputs,
                 ge_error *error);

/* -- trace.c: --trace -- */

typedef struct recording recording;

/* Records the session's later runs and streams. Without a path it returns NULL. */
recording *trace_start(const model_runner *runner, const char *path);
/* Writes and frees a recording, if there is one. No stream may be open. */
bool trace_finish(recording *trace, ge_error *error);
/* Runs the session once. With a path it writes the trace, even that of a run that fails. */
bool run_traced(const model_runner *runner, const char *path, ge_error *error);

/* -- profile.c: the time of each node, for bench --profile -- */

typedef struct profile profile;

/* Observes `runs` runs, each from the first state. Returns NULL if one fails. */
profile *profile_measure(const model_runner *runner, int64_t runs, ge_error *error);
/* Both give averages for one run. The second prints a JSON array. */
void profile_print(const profile *measured);
void profile_print_json(const profile *measured);
void profile_destroy(profile *measured);

/* -- reference_values.c: the inner values of a reference run, for diff to check another's -- */

typedef struct reference_values reference_values;

reference_values *reference_create(const options *arguments);
void reference_destroy(reference_values *values);

/* Two observers, whose `user` is the reference_values. The reference model must outlive those. */
void reference_record(void *user, const ge_event *event);
void reference_compare(void *user, const ge_event *event);
/* Call it before each run that is compared. The mismatches so far are kept. */
void reference_rewind(reference_values *values);

/* Names the first node that differs, in the reference's order. True if none does. */
bool reference_print_result(const reference_values *values, bool outputs_agree);

#endif
