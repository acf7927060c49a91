/* The planned executor: one session's plans, call frames and memory. */
#ifndef GE_EXECUTOR_RUN_EXECUTOR_H
#define GE_EXECUTOR_RUN_EXECUTOR_H

#include "pool/pool.h"
#include "run.h"

typedef struct ge_executor ge_executor;

/* The session's arrays, with an entry for each input or output of the main graph. */
typedef struct ge_ports {
    const ge_tensor *inputs;
    const ge_binding *bindings;
    ge_tensor *outputs;
    int32_t input_count, output_count;
} ge_ports;

/* `run` and the ports' arrays outlive it. NULL if memory ran out. */
ge_executor *ge_executor_create(ge_run *run, ge_pool *pool, ge_ports ports);
/* Accepts NULL. */
void ge_executor_destroy(ge_executor *executor);
/* `program` is any of the model's. The outputs last until the next run has read its inputs. */
ge_status ge_executor_run(ge_executor *executor, const ge_program *program, ge_error *error);

#endif
