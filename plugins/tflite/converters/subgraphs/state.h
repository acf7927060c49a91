/* A model's subgraphs and their state.
 *
 * TFLite's subgraphs share their variables, while each call of a gengine subgraph has its own. So
 * only the main graph declares state. A subgraph that reaches any takes the states that subgraphs
 * share as further inputs, and gives them as further outputs. Within a subgraph a tensor holds each
 * state's present value, so that reads and writes keep the order of the operators. */
#ifndef GE_TFLITE_CONVERTERS_STATE_H
#define GE_TFLITE_CONVERTERS_STATE_H

#include "converters/converters.h"

/* A variable tensor, a resource variable, or a flag that says whether something has happened. A
 * hash table is listed here for its handle, as a resource variable that nothing reads or writes. */
typedef struct tflite_state {
    const char *name;
    const char *container; /* NULL unless it is a resource variable */
    int32_t number;        /* its handle */
    /* Has its type, shape and scale; NULL for a resource variable that nothing reads or writes. */
    tflite_tensor *like;
    tflite_tensor *constant;            /* what a CALL_ONCE makes its first value, if one does */
    struct tflite_state *is_assigned;   /* the flag of a resource variable without a first value */
    const struct tflite_scope *owner;   /* the subgraph of a variable tensor */
    const tflite_tensor *keys, *values; /* the constants that a hash table imports */
    bool escapes;                       /* its handle is passed on, so any operator may name it */
    bool is_shared;
    int32_t slot;          /* among the shared ones */
    ge_value *first;       /* a constant of the main graph */
    ge_value *declared;    /* NULL unless it lasts from one run to the next */
    tflite_tensor *holder; /* in the main graph */
    struct tflite_state *next;
} tflite_state;

typedef struct tflite_ports {
    tflite_tensor **tensors;
    const char **names; /* NULL unless a signature gives them */
    int32_t count;
} tflite_ports;

/* A subgraph, once it is read. */
typedef struct tflite_scope {
    struct tflite_module *module;
    int32_t index;
    bool is_main;
    tflite_ports in, out;
    tflite_op *ops;
    int32_t op_count;
    /* Subgraphs that call one another or are called together form a group, as a union-find tree.
     * Its root says whether they all pass the shared states on. */
    struct tflite_scope *parent;
    bool is_stateful;
    bool is_listed; /* for the survey */
    struct tflite_scope *next;
    bool is_folded;          /* its CALL_ONCE has become first values */
    tflite_state *has_run;   /* the flag of any other CALL_ONCE */
    tflite_tensor **holders; /* of the shared states, by slot */
} tflite_scope;

typedef struct tflite_module {
    tflite_model model;
    const tflite_converter **converters; /* by operator code; NULL until it is used */
    tflite_scope **scopes;               /* by subgraph; NULL until it is used */
    tflite_scope *main;
    tflite_state *states; /* a list */
    int32_t state_count, shared_count;
    ge_value *sigmoid, *tanh[7]; /* the integer LSTM's tables, once the main graph has them */
} tflite_module;

/* -- subgraph.c -- */

/* The subgraph that an option names, or the branch of that number; NULL after a failure. */
tflite_scope *tflite_callee(const tflite_op *op, int field);

/* -- survey.c -- */

/* Finds the states and the subgraphs that reach them, before anything is lowered. */
ge_status tflite_survey_state(tflite_module *module);
bool tflite_is_stateful(tflite_scope *scope);

/* -- variables.c -- */

/* After the subgraph's own inputs: declares the states, or adds inputs for the shared ones. */
void tflite_enter_scope(ge_graph *graph, tflite_scope *scope);
/* After its own outputs: sets their next values, or adds outputs. */
void tflite_leave_scope(ge_graph *graph, tflite_scope *scope);
/* The tensor that has a state's present value in the operator's subgraph. */
tflite_tensor *tflite_holder(const tflite_op *op, const tflite_state *state);
/* Appends the shared states to the inputs and outputs of an operator that calls the subgraphs from
 * `first` to `last`. Gives their number, or 0 if the subgraphs reach no state. */
int32_t tflite_pass_state(tflite_op *op, int first, int last);
/* Lowers an operator that gives the handle of a variable or a table. */
void tflite_lower_handle(tflite_op *op);
/* Whether the operator's first input, a handle that is an argument, names `state`. A handle that is
 * only passed on stays a constant, so the compiler mostly knows. */
ge_value *tflite_names(tflite_op *op, const tflite_state *state);

#endif
