/* Calling a compiled node's shape rule and kernel. Any thread may, for they change no node.
 *
 * `in` and `out` have the node's input_slots and output_slots entries, NULL where the node's are.
 * Errors name the node, or the user's node that it was made for. */
#ifndef GE_CORE_KERNEL_KERNEL_H
#define GE_CORE_KERNEL_KERNEL_H

#include "base/strings.h"
#include "ir/call.h"
#include "session.h"

/* The host's side of a ge_call, which `reserved` points to. Whoever runs kernels embeds it in a
 * struct of its own. A NULL parallel_for runs the tasks in order on `task_scratch`. */
typedef struct ge_call_context {
    ge_error *error; /* for ge_call_fail */
    void (*parallel_for)(const ge_call *call, int64_t count, ge_task task, void *context);
    /* call->out[output] has its checked shape; this sets its `data`. */
    ge_status (*allocate_output)(ge_call *call, int32_t output);
    bool (*cancelled)(const ge_call *call);                    /* NULL means never */
    char *(*allocate_text)(const ge_call *call, size_t bytes); /* NULL outside a run, as is `key` */
    uint64_t (*key)(const ge_call *call);                      /* as ir/salt.h describes */
    void (*yield)(const ge_call *call, const char *name);      /* hands out in[0]; may be NULL */
    void *task_scratch;
    /* The core's own, in create and prepare. */
    ge_arena *arena;
    struct ge_prepared *prepared;
    ge_session_contexts *contexts;
    bool *released;
    struct ge_cache *cache;          /* NULL without a cache folder */
    struct ge_shared_memory *shared; /* NULL except in a model's create */
    ge_arena *resize_arena;          /* NULL except in a delegate's resize, with which it ends */
    bool lacks_memory;
} ge_call_context;

static inline ge_call_context *ge_call_context_of(const ge_call *call) {
    return call->reserved;
}

typedef struct ge_alias_request {
    ge_alias kind;
    int32_t input, output;
    size_t offset; /* checked against both sizes */
} ge_alias_request;

/* A node made ready for one set of shapes. */
typedef struct ge_prepared {
    ge_setup setup;    /* `run` and `variant` are always set */
    const void *state; /* for ge_call.state; not node->state if the kernel declined the shapes */
    const void *data;  /* for ge_call.prepared */
    GE_LIST(ge_alias_request) aliases;
    bool is_empty; /* every output is empty, so run must not be called */
} ge_prepared;

/* The tensor to pass for a constant operand: without data if the kernel has released it. */
const ge_tensor *ge_node_constant_input(const ge_node *node, int32_t index);
/* Whether infer or prepare depends on this input's value, so that it must be known first. */
bool ge_node_reads_value(const ge_node *node, int32_t index);

typedef struct ge_operands {
    const ge_tensor **in;
    ge_tensor **out; /* copies of what the compiler knows of the outputs */
} ge_operands;

/* Inputs other than constants come from `tensors`, by the index of their value. If that is NULL
 * they are what the compiler knows of them. False if memory ran out. */
bool ge_operands_create(ge_arena *arena, const ge_node *node, const ge_tensor *tensors,
                        ge_operands *operands);

/* A call of the node on one thread, with its op's `data` as the state. */
ge_call ge_node_call(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                     ge_call_context *context);

/* Sets the outputs' types and shapes, with NULL data. A shape is left negative where it depends on
 * a `!` operand without data, or where only run can tell. Allocates nothing. */
ge_status ge_node_infer(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                        ge_error *error);
/* After infer, with data for constants and `!` operands. The result lives in `arena`, which also
 * runs the kernel's destructor for it. `contexts` is NULL outside a session. */
ge_status ge_node_prepare(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                          int32_t threads, ge_session_contexts *contexts, ge_arena *arena,
                          ge_prepared *prepared, ge_error *error);
/* After a run that succeeded: fails if an output was never allocated. */
ge_status ge_call_check_outputs(const ge_call *call);
/* Completes the error after `run` returned a status other than GE_OK, and returns that status.
 * Clear error->message[0] before the run, or once before many. */
ge_status ge_node_failed(const ge_node *node, ge_status status, ge_error *error);

/* How ge_node_evaluate gets memory and learns that it should stop. */
typedef struct ge_evaluation {
    ge_heap *heap;
    size_t max_bytes; /* for all outputs, and for scratch; more is GE_LIMIT. 0 means no cap */
    bool (*cancelled)(void *user); /* may be NULL */
    /* For text that outlasts the outputs. Without it, an output with strings is GE_LIMIT. */
    char *(*allocate_text)(void *user, size_t bytes);
    ge_listener listener; /* may be NULL */
    void *user, *listener_user;
    uint64_t key;                  /* of the call that a node is in, as ir/salt.h describes */
    ge_session_contexts *contexts; /* NULL outside a session */
    /* For ge_interpret: NULL, or a function that wraps ge_node_evaluate. */
    ge_status (*evaluate)(const ge_node *, const ge_tensor *const *in, ge_tensor *const *out,
                          struct ge_evaluation *, ge_error *);
    ge_setup setup; /* set: what prepare said */
} ge_evaluation;

static inline bool ge_evaluation_cancelled(const ge_evaluation *evaluation) {
    return evaluation->cancelled && evaluation->cancelled(evaluation->user);
}

/* Infers, prepares and runs on this thread. On success the caller frees each output's data with
 * ge_heap_free and ge_tensor_bytes. A node without a kernel yet uses its reference kernel. */
ge_status ge_node_evaluate(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                           ge_evaluation *evaluation, ge_error *error);
/* The same for a compiled graph and all that it calls. Outputs are set only on success. */
ge_status ge_interpret(const ge_graph *graph, const ge_tensor *inputs, ge_tensor *outputs,
                       ge_evaluation *evaluation, ge_error *error);

#endif
