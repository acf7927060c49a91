/* A session, and the sets of inputs that it and its stream keep. */
#ifndef GE_API_SESSION_H
#define GE_API_SESSION_H

#include "objects.h"
#include "stream/pipeline.h"

/* A value or none for each of a model's inputs. */
typedef struct ge_inputs {
    ge_model *model;
    ge_tensor *tensors; /* as in ge_ports */
    bool *is_set;
    const ge_program *program; /* for these inputs; NULL until they have been checked together */
} ge_inputs;

struct ge_session {
    ge_run run;
    ge_inputs inputs;
    ge_binding *bindings;
    bool has_outputs;
    ge_executor *executor; /* made by the first run after creation or a trim */
    ge_pipeline *pipeline; /* while a stream is open */
    sem_t wakeup;          /* of that stream's taker; it is here for a signal handler to reach */
    /* Sequentially consistent. A cancelled run can end before the cancel has returned. */
    atomic_int cancellers;
    ge_block_pool blocks;
    ge_session_contexts contexts;
    ge_arena arena; /* holds the session itself too */
    ge_error error; /* the run's own, copied to the caller's on failure */
};

/* -- inputs.c -- */

/* False if memory ran out. */
bool ge_inputs_init(ge_inputs *inputs, ge_model *model, ge_arena *arena);
/* Copies the struct, which may be NULL, and not its data. */
ge_status ge_inputs_set(ge_inputs *inputs, size_t index, const ge_tensor *tensor, ge_error *error);
/* Fills in defaults, checks the inputs together and picks the program for them. */
ge_status ge_inputs_check(ge_inputs *inputs, ge_error *error);
/* Fails unless a caller's tensor fits the port. `role` is "input" or "state". */
ge_status ge_port_check(const ge_port *port, const char *role, const ge_tensor *tensor,
                        ge_error *error);

/* The model's own port shows an optional input with the shape of its default. */
static inline const ge_port *ge_declared_input(const ge_model *model, size_t index) {
    return &model->program->graphs.items[0]->inputs.items[index].port;
}

static inline bool ge_is_aligned(const void *data, ge_type type) {
    return ((uintptr_t)data & (ge_type_alignment(type) - 1)) == 0;
}

#endif
