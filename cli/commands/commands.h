/* The subcommands, each in a file of its name, and their larger features. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "io/io.h"

extern const command run_command, bench_command, check_command, convert_command, inspect_command,
    diff_command, plugins_command, devices_command, new_plugin_command;

/* run --each: prints a JSON line for each file, in order, and returns the exit status. */
int run_each(const options *arguments);
/* run --stream and bench --stream. Both return the exit status. */
int run_stream(const options *arguments);
int bench_stream(const options *arguments);
/* run --dump: makes runs of its own, so that asking for a value does not change how the
 * model that `runner` holds is optimised. */
bool dump_values(const options *arguments, const model_runner *runner, const input_set *inputs,
                 ge_error *error);

/* -- cases.c: finds the test cases of check -- */

/* The paths of one run's files. It has `outputs` or `benchmark_files`, and never both. */
typedef struct data_set {
    char *name; /* of its folder, or NULL if it has none of its own */
    string_list inputs, outputs, benchmark_files;
} data_set;

typedef struct test_case {
    char *name;         /* the path of its folder, or of a model that shares one */
    char *folder;       /* where its data.json would be */
    char *fault;        /* why it cannot run, or NULL */
    char *input_name;   /* without folders of data sets, a name that its input may have */
    string_list models; /* each must pass every data set */
    data_set *data_sets;
    size_t data_set_count;
} test_case;

typedef struct case_list {
    test_case *items;
    size_t count;
} case_list;

/* An operand that holds no case is listed as one, with a fault. */
case_list cases_find(const ge_engine *engine, const string_list *operands);
void cases_clear(case_list *cases);

/* -- expect.c: run --expect -- */

/* Starts zeroed. Clear it even if assigning failed. */
typedef struct expectations {
    size_t count;                    /* of outputs, and so of the items of each array */
    const char **paths;              /* a file of one tensor, or NULL */
    const benchmark_entry **entries; /* or else an entry of a benchmark file, or NULL */
    benchmark_data *named;           /* the benchmark file that NAME= gave to an output */
    benchmark_data joined;           /* those without NAME=, which stand for all other outputs */
} expectations;

/* Decides which output each file is for, and reads the benchmark files. */
bool expectations_assign(expectations *self, const options *arguments, const ge_model *model,
                         ge_error *error);
/* Reports on each output that has a file. True if all agree. */
bool expectations_check(const expectations *self, const options *arguments,
                        const model_runner *runner, const ge_tensor *outputs);
void expectations_clear(expectations *self);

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
