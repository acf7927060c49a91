/* A compiled model, and the compiler that makes one from a module.
 *
 * In a program every graph is sorted, every value's type is known, and every node has a kernel or
 * a dispatch. A value's shape is right wherever it is not negative. A graph's output may be one of
 * its inputs or a constant, or be listed twice. An input of a call that no branch needs is NULL.
 * Subgraphs are specialised to their callers' types, and a loop is a graph that tail-calls itself
 * or, without optimisation, a ring of graphs. */
#ifndef GE_CORE_IR_PROGRAM_H
#define GE_CORE_IR_PROGRAM_H

#include "kernel/kernel.h"

/* Lends a pool to kernels that pack weights in parallel. `run` may be NULL. */
typedef struct ge_parallel {
    void (*run)(void *pool, int64_t count, ge_task task, void *context);
    void *pool;
    int32_t threads;
} ge_parallel;

typedef struct ge_compile_options {
    ge_model_options model;
    bool freeze_defaults; /* treat the main graph's optional inputs as constants */
    bool keep_source;     /* so that the module can be compiled again */
    ge_parallel parallel;
} ge_compile_options;

typedef struct ge_cleanup {
    void (*destroy)(const void *state); /* may be NULL */
    const void *state;
} ge_cleanup;

/* Immutable once compiled. */
typedef struct ge_program {
    ge_module *module;          /* outlives it */
    uint32_t flags;             /* GE_MODEL_* */
    GE_LIST(ge_graph *) graphs; /* the first is the main one */
    ge_arena arena;
    ge_arena weights;                 /* what kernels allocated in create */
    GE_LIST(ge_cleanup) cleanups;     /* run last to first, before the graphs go */
    struct ge_delegation *delegation; /* NULL without delegates */
} ge_program;

/* The module must be verified. Failures go to module->error. */
ge_status ge_program_compile(ge_module *module, const ge_compile_options *options,
                             ge_program **program);
/* Makes a program of a copy of one typed graph without calls, on one thread. */
ge_status ge_program_compile_graph(const ge_graph *graph, uint32_t flags, ge_program **program);
void ge_program_destroy(ge_program *program);

#endif
