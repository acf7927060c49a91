/* The engine and the model behind gengine.h's opaque types. */
#ifndef GE_API_OBJECTS_H
#define GE_API_OBJECTS_H

#include "compiler/compile.h"
#include "memory/state_cell.h"
#include "op_counts.h"

struct ge_engine {
    ge_heap heap;
    ge_registry registry;
    ge_pool *pool;
};

struct ge_model {
    ge_engine *engine;
    ge_module *module;
    ge_program *program;
    ge_port *inputs, *outputs, *states; /* as gengine.h shows them; an optional input has `data` */
    size_t input_count, output_count, state_count;
    ge_state_cell *first_state; /* never changed */
    ge_op_counts counts;
    bool has_contexts;          /* whether a kernel or a delegate keeps one for each session */
    bool binds_dimension_names; /* inputs' dimensions of one name must be equal in a run */

    /* Weights that a file offers as optional inputs are constants in `program`, so that they are
     * packed. A run that sets one needs ge_model_general_program. */
    bool has_frozen_defaults;
    ge_program *general;        /* under module->lock */
    ge_compile_options options; /* a deep copy, to compile `general` with */
};

/* Verifies and compiles a module as read, and takes it over even on failure. */
ge_status ge_model_adopt(ge_engine *engine, ge_module *module, const ge_model_options *options,
                         ge_model **model, ge_error *error);
/* The program in which every input can be set. It is compiled at the first call. */
ge_status ge_model_general_program(ge_model *model, const ge_program **program, ge_error *error);
/* The memory that a session plans for the main graph's values and scratch, at the declared input
 * shapes. GE_UNSUPPORTED if one of those is not fixed. */
ge_status ge_model_planned_bytes(ge_model *model, size_t *bytes, ge_error *error);
/* Copies a caller's size-prefixed options, which may be NULL or older, over a zeroed struct. */
ge_status ge_options_read(void *full, size_t full_size, const void *given, ge_error *error);

#endif
