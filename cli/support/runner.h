/* What most subcommands start with: an engine, a model, and a session that Ctrl-C cancels. */
#ifndef CLI_SUPPORT_RUNNER_H
#define CLI_SUPPORT_RUNNER_H

#include "options.h"

/* Starts zeroed. Close it even if opening failed. */
typedef struct model_runner {
    ge_engine *engine;
    ge_model *model;
    ge_session *session;
    interrupt_hook hook;
    int64_t load_ns;
} model_runner;

bool open_engine(const options *arguments, ge_engine **engine, ge_error *error);
ge_model_options model_options(const options *arguments);

/* Opens all three, for the model that the first operand names. */
bool runner_open(model_runner *runner, const options *arguments, ge_error *error);
/* Replaces the model and the session, and keeps the engine. */
bool runner_load(model_runner *runner, const options *arguments, const char *path,
                 const ge_model_options *settings, ge_error *error);
/* The same for the first operand, with more outputs or flags than the command line has. */
bool runner_load_variant(model_runner *runner, const options *arguments,
                         const char *const *extra_outputs, uint32_t extra_flags, ge_error *error);
/* Closes the model and the session only. */
void runner_unload(model_runner *runner);
void runner_close(model_runner *runner);

/* Prints the --shape flags to copy, with 1 for each dimension that varies, if any does. */
void suggest_shapes(const ge_model *model);

#endif
