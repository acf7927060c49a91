/* The IR: a module of graphs, made of nodes and values.
 *
 * The functions that change a graph are named ge_ir_*, and are what plugin.h's ge_graph_* call.
 * Their first failure stays in module->error, after which they do nothing and return NULL. */
#ifndef GE_CORE_GRAPH_H
#define GE_CORE_GRAPH_H

#include "bounds.h"
#include "registry.h"

typedef struct ge_module ge_module;

/* Constant data, shared by the values that refer to it and freed with the last of them. */
typedef struct ge_constant {
    ge_tensor tensor; /* `data` may be misaligned until ge_constant_align */
    int32_t references;
    bool owned; /* on the heap, rather than borrowed from a file or the caller */
    struct ge_constant *next;
} ge_constant;

typedef struct ge_reader {
    ge_node *node;
    int32_t slot;
} ge_reader;

/* An input of its graph, a constant, or the output of one node. */
struct ge_value {
    const ge_host *host;
    ge_graph *graph;
    const char *name; /* may be NULL, and need not be unique */
    ge_tensor tensor; /* type and shape as far as known; `data` is always NULL */
    ge_constant *constant;
    ge_node *producer;
    GE_LIST(ge_reader) readers;
    int32_t index;       /* in graph->values */
    int32_t output_uses; /* how many of the graph's outputs it is */
    bool is_input;
    ge_location location; /* where a file first names it */
};

/* One callee of a compiled call, and which of the node's inputs are its arguments. */
typedef struct ge_branch {
    ge_graph *graph;
    int32_t *arguments;
    int32_t argument_count; /* equals graph->inputs.count once compiled */
} ge_branch;

/* A Switch or Case of a compiled call. A target t is branches[t], or choices[~t] if negative. */
typedef struct ge_choice {
    int32_t selector; /* which of the node's inputs */
    bool is_switch;   /* then targets[0] is for true and targets[1] for false */
    int32_t *targets;
    int32_t target_count;
    ge_location location;
} ge_choice;

/* What Partial, Switch, Case and Call lower to. Without choices there is one branch. */
typedef struct ge_dispatch {
    GE_LIST(ge_branch) branches;
    GE_LIST(ge_choice) choices; /* the first is where choosing starts */
    bool is_tail;               /* the node's outputs are exactly its graph's, and unread */
} ge_dispatch;

struct ge_node {
    const ge_host *host;
    ge_graph *graph;
    const ge_schema *schema;
    int32_t opset;
    const char *name; /* may be NULL */
    ge_location location;
    const char *inlined_from; /* the calls that inlining removed, as text for errors, or NULL */

    /* The arrays have `slots` entries: the node's own, then NULLs up to the schema's number. */
    ge_value **inputs, **outputs;
    int32_t input_count, input_slots, output_count, output_slots;
    int32_t *reader_positions; /* where each input's value lists this node */
    const ge_attribute *attributes;
    int32_t attribute_count;

    int32_t index; /* in graph->nodes */
    int32_t level; /* never below a producer's, while rewrites run */
    uint32_t mark; /* for traversals, against graph->mark */
    bool removed, inferred;

    /* Compiled graphs only. A node has a dispatch or else a kernel. */
    ge_dispatch *dispatch;
    struct ge_region *region;
    const ge_phases *phases;
    const char *kernel_name;
    const void *state;
    bool *released;      /* NULL, or for each input whether the kernel no longer reads it */
    const char *refusal; /* why no delegate took it, if one was asked */
};

typedef struct ge_terminal {
    ge_value *value;
    ge_port port;          /* as declared; port.tensor.data is NULL until a model publishes it */
    ge_constant *fallback; /* an input's default */
    ge_location location;
} ge_terminal;

struct ge_graph {
    const ge_host *host;
    ge_module *module;
    ge_arena arena; /* its nodes, values and lists */
    const char *name;
    ge_location location;
    int32_t index; /* in module->graphs, or once compiled in program->graphs */
    GE_LIST(ge_terminal) inputs, outputs;
    GE_LIST(ge_node *) nodes;   /* after ge_graph_sort: none removed, producers first */
    GE_LIST(ge_value *) values; /* after ge_graph_sort: only those in use */
    uint32_t mark;
    bool binds_dimension_names; /* inputs' dimensions of one name must be equal in a run */
    /* Compiled graphs only: set, with no nodes, if a call of it can only fail with this text. */
    const char *failure;
    struct ge_edit *edit; /* while a rewriter runs */
};

typedef struct ge_mapping {
    const char *path;
    const void *bytes;
    size_t size;
    bool is_mapped; /* rather than read to the heap, as a pipe is */
} ge_mapping;

/* A model as read. It owns the names, attributes, constants and files, for its programs too. */
struct ge_module {
    ge_heap *heap;
    const ge_registry *registry;
    ge_arena arena;
    ge_arena *scratch;          /* behind ge_graph_allocate, while a plugin's callback runs */
    GE_LIST(ge_graph *) graphs; /* the first is the main one */
    GE_LIST(ge_mapping) files;
    GE_LIST(const char *) missing; /* ops and features that an importer met and nothing offers */
    GE_LIST(const char *) settings;
    ge_constant *constants;
    ge_location location; /* a reader sets it; new nodes, values and failures take it */
    bool forbids_files;
    bool is_importing; /* unknown ops go to `missing` instead of failing at once */
    int32_t node_count;
    int64_t next_symbol;
    ge_error error; /* status is GE_OK until something fails */
};

/* -- module.c -- */

/* Makes a module with an empty main graph. */
ge_status ge_module_create(ge_heap *heap, const ge_registry *registry, ge_module **module,
                           ge_error *error);
void ge_module_destroy(ge_module *module);
/* Record the first failure, at module->location, and return its status. */
GE_PRINTF(3, 4)
ge_status ge_module_fail(ge_module *module, ge_status status, const char *format, ...);
ge_status ge_module_fail_memory(ge_module *module);
/* Returns the module's status, and on failure copies its error. */
ge_status ge_module_status(const ge_module *module, ge_error *error);

/* -- constant.c. A new constant has one reference, the caller's. -- */

/* Checks the shape. Copies tensor->data, borrows it, or if it is NULL leaves memory to fill. */
ge_constant *ge_constant_create(ge_module *module, const ge_tensor *tensor, bool borrow);
void ge_constant_release(ge_module *module, ge_constant *constant);
/* Returns its tensor with aligned data, or NULL if memory ran out. */
const ge_tensor *ge_constant_align(ge_module *module, ge_constant *constant);

/* -- graph.c and node.c. Names are copied. -- */

ge_graph *ge_ir_add_graph(ge_module *module, const char *name);
ge_value *ge_ir_add_value(ge_graph *graph, const char *name);
/* A value for `constant`, with a reference of its own. Accepts NULL after a failure. */
ge_value *ge_ir_add_constant(ge_graph *graph, const char *name, ge_constant *constant);
/* `port` gives the name. `fallback` may be NULL, and gains a reference. */
ge_value *ge_ir_add_input(ge_graph *graph, const ge_port *port, ge_constant *fallback);
/* `port` may be NULL, for the value's name. */
void ge_ir_add_output(ge_graph *graph, ge_value *value, const ge_port *port);
/* Checks the op, the number of operands, the attributes and that no value gets two producers. */
ge_node *ge_ir_add_node(ge_graph *graph, const ge_node_spec *spec);
/* The node's own attribute, the schema's default, or NULL. */
const ge_attribute *ge_ir_attribute(const ge_node *node, const char *name);
/* Its name, or else its first output's, or else its op's. */
const char *ge_node_label(const ge_node *node);
/* Puts the node's place, op and label before a message, and the inlined calls after it. */
void ge_error_at_node(ge_error *error, const ge_node *node);

/* -- verify.c -- */

/* Orders and renumbers nodes and values. Fails on a cycle, naming its nodes. */
ge_status ge_graph_sort(ge_graph *graph);
/* For a module as read: missing ops, undefined values, cycles and the use of partials. */
ge_status ge_module_verify(ge_module *module);

#endif
