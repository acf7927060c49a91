/* A program: a compiled module.
 *
 * In a program every graph is sorted, every value's type is known, and every node has a kernel or
 * a dispatch. A value's shape is right wherever it is not negative. A graph's output may be one of
 * its inputs or a constant, or be listed twice. An input of a call that no branch needs is NULL.
 * Subgraphs are specialised to their callers' types, and a loop is a graph that tail-calls itself
 * or, without optimisation, a ring of graphs. */
#ifndef GE_CORE_IR_PROGRAM_H
#define GE_CORE_IR_PROGRAM_H

#include "call.h"

/* Immutable once compiled. */
typedef struct ge_program {
    ge_module *module;          /* outlives it */
    uint32_t flags;             /* GE_MODEL_* */
    GE_LIST(ge_graph *) graphs; /* the first is the main one */
    ge_arena arena;
    ge_arena kernel_memory; /* what create allocated, and kernels' and delegates' destructors */
    struct ge_delegation *delegation; /* NULL without delegates */
} ge_program;

/* An empty program. NULL on failure. */
ge_program *ge_program_create(ge_module *module, uint32_t flags);
void ge_program_destroy(ge_program *program);

#endif
