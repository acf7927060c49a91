/* The subcommands, each in a file of its name, and their larger features. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "io/io.h"

extern const command run_command, bench_command, check_command, convert_command, inspect_command,
    diff_command, plugins_command, new_plugin_command;

/* run --each: prints a JSON line for each file, in order, and returns the exit status. */
int run_each(const options *arguments);
/* run --dump: makes runs of its own, so that asking for a value does not change how the
 * model that `work` holds is optimised. */
bool dump_values(const options *arguments, const job *work, const input_set *inputs,
                 ge_error *error);
/* --trace: runs the session once and writes the trace, even that of a run that fails. */
bool run_traced(const job *work, const char *path, ge_error *error);

/* -- profile.c: the time of each node, for bench --profile -- */

typedef struct profile profile;

/* Observes `runs` runs. Returns NULL if one fails. */
profile *profile_measure(const job *work, int64_t runs, ge_error *error);
/* Both give averages for one run. The second prints a JSON array. */
void profile_print(const profile *measured);
void profile_print_json(const profile *measured);
void profile_destroy(profile *measured);

/* -- reference_values.c: the inner values of a reference run, for diff to check another's -- */

typedef struct ledger ledger;

ledger *ledger_create(const options *arguments);
void ledger_destroy(ledger *values);

/* Two observers, whose `user` is the ledger. The reference model must outlive it. */
void ledger_record(void *user, const ge_event *event);
void ledger_compare(void *user, const ge_event *event);
/* Call it before each run that is compared. What has strayed so far is kept. */
void ledger_rewind(ledger *values);

/* Names the first node that strayed, in the reference's order. True if none did. */
bool ledger_print_verdict(const ledger *values, bool outputs_agree);

#endif
