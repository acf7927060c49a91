/* What most subcommands start with: an engine, a model, and a session that Ctrl-C cancels. */
#ifndef CLI_SUPPORT_RUNNER_H
#define CLI_SUPPORT_RUNNER_H

#include "options.h"

/* Starts zeroed. Close it even if opening failed. */
typedef struct job {
    ge_engine *engine;
    ge_model *model;
    ge_session *session;
    int64_t load_ns;
} job;

bool open_engine(const options *arguments, ge_engine **engine, ge_error *error);
ge_model_options model_options(const options *arguments);
/* Only the main thread opens and closes sessions. */
bool open_session(const options *arguments, ge_model *model, ge_session **session, ge_error *error);
void close_session(ge_session *session);

/* Opens all three, for the model that the first operand names. */
bool job_open(job *work, const options *arguments, ge_error *error);
/* Replaces the model and the session, and keeps the engine. */
bool job_load(job *work, const options *arguments, const char *path,
              const ge_model_options *settings, ge_error *error);
/* The same for the first operand, with more outputs or flags than the command line has. */
bool job_load_variant(job *work, const options *arguments, const char *const *extra_outputs,
                      uint32_t extra_flags, ge_error *error);
/* Closes the model and the session only. */
void job_unload(job *work);
void job_close(job *work);

/* Prints the --shape flags to copy, with 1 for each dimension that varies, if any does. */
void suggest_shapes(const ge_model *model);

#endif
