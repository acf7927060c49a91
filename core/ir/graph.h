/* The IR: a module of graphs, made of nodes and values.
 *
 * The functions that change a graph are named ge_ir_*, and are what plugin.h's ge_graph_* call.
 * Their first failure stays in module->error, after which they do nothing and return NULL. */
#ifndef GE_CORE_IR_GRAPH_H
#define GE_CORE_IR_GRAPH_H

#include "base/bounds.h"
#include "plugin/registry.h"

typedef struct ge_module ge_module;

/* Constant data, shared by the values that refer to it and freed with the last of them. */
typedef struct ge_constant {
    ge_tensor tensor; /* `data` may be misaligned until ge_constant_align */
    int32_t references;
    bool owned; /* on the heap, rather than borrowed from a file or the caller */
    struct ge_constant *next;
} ge_constant;

typedef struct ge_use {
    ge_node *node;
    int32_t slot;
} ge_use;

/* An input of its graph, a constant, or the output of one node. */
struct ge_value {
    const ge_host *host;
    ge_graph *graph;
    const char *name; /* may be NULL, and need not be unique */
    ge_tensor tensor; /* type and shape as far as known; `data` is always NULL */
    ge_constant *constant;
    ge_node *producer;
    GE_LIST(ge_use) uses;
    int32_t index;       /* in graph->values */
    int32_t output_uses; /* how many of the graph's outputs it is */
    bool is_input;
    ge_value *replacement; /* what took over its uses, if anything did */
    ge_value *debug_value; /* its equal in graph->debug_graph, or NULL */
    ge_location location;  /* where a file first names it */
};

/* One callee of a compiled call, and which of the node's inputs are its arguments. */
typedef struct ge_branch {
    ge_graph *graph;
    ge_graph *source;                   /* the callee as read; the compiler's own */
    struct ge_specialization *specialization; /* likewise */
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
    bool was_chosen;            /* its choices were constant, and are gone */
} ge_dispatch;

struct ge_node {
    const ge_host *host;
    ge_graph *graph;
    const ge_schema *schema;
    int32_t opset;
    const char *name; /* may be NULL */
    ge_location location;
    const char *inlined_from; /* the calls that inlining removed, as text for errors, or NULL */
    const ge_node *original;  /* the user's node that a rewrite made it for, or NULL */

    /* The arrays have `slots` entries: the node's own, then NULLs up to the schema's number. */
    ge_value **inputs, **outputs;
    int32_t input_count, input_slots, output_count, output_slots;
    int32_t *use_positions; /* where each input's value lists this node */
    const ge_attribute *attributes;
    int32_t attribute_count;

    int32_t index; /* in graph->nodes */
    int32_t level; /* never below a producer's, while rewrites run */
    uint32_t mark; /* for traversals, against graph->mark */
    bool removed;
    bool awaits_folding; /* as ge_node_awaits_folding last found */
    bool is_shared;      /* the region being made takes a copy of it, and leaves it in place */
    bool is_optimized;   /* an optional rewrite made it, so its operands may not be the user's */
    bool inferred, is_visited; /* with its present inputs, and ever */

    /* Compiled graphs only. A node has a dispatch or else a kernel. */
    ge_dispatch *dispatch;
    struct ge_region *region;
    const ge_phases *phases;
    const char *kernel_name;
    const void *state;
    bool *released;      /* NULL, or for each input whether the kernel no longer reads it */
    const char *refusal; /* why no delegate took it, if one was asked */
};

typedef struct ge_graph_port {
    ge_value *value;
    ge_port port; /* as declared; port.tensor.data is NULL until a model publishes it */
    ge_constant *default_value; /* an input's default */
    ge_location location;
} ge_graph_port;

struct ge_graph {
    const ge_host *host;
    ge_module *module;
    ge_arena arena; /* its nodes, values and lists */
    const char *name;
    ge_location location;
    int32_t index; /* in module->graphs, or once compiled in program->graphs */
    GE_LIST(ge_graph_port) inputs, outputs;
    GE_LIST(ge_node *) nodes;   /* after ge_graph_sort: none removed, producers first */
    GE_LIST(ge_value *) values; /* after ge_graph_sort: only those in use */
    GE_LIST(ge_value *) unused; /* lost a reader since the last ge_ir_remove_unused */
    uint32_t mark;
    bool binds_dimension_names; /* inputs' dimensions of one name must be equal in a run */
    /* Compiled graphs only: set, with no nodes, if a call of it can only fail with this text. */
    const char *failure;
    ge_graph *debug_graph;    /* NULL, or as outline.h describes */
    struct ge_edit *edit; /* while a rewriter runs */
};

typedef struct ge_mapping {
    const char *path;
    const void *bytes;
    size_t size;
    bool is_mapped; /* rather than read to the heap, as a pipe is */
} ge_mapping;

/* Which files a model may name, beside those under its own folder. */
typedef struct ge_file_access {
    bool forbids_all;
    bool is_built_by_caller;       /* then the main graph's paths are the caller's own */
    const char *const *allow_dirs; /* the caller's, while the module is read */
} ge_file_access;

typedef struct ge_setting {
    const char *text; /* KEY=VALUE */
    bool was_read;
} ge_setting;

/* A model as read. It owns the names, attributes, constants and files, for its programs too. */
struct ge_module {
    ge_heap *heap;
    const ge_registry *registry;
    ge_arena arena;
    ge_arena *scratch;          /* behind ge_graph_allocate, while a plugin's callback runs */
    GE_LIST(ge_graph *) graphs; /* the first is the main one */
    GE_LIST(ge_mapping) files;
    GE_LIST(const char *) missing; /* ops and features that an importer met and nothing offers */
    GE_LIST(ge_setting) settings;
    ge_constant *constants;
    ge_location location; /* a reader sets it; new nodes, values and failures take it */
    ge_file_access access;
    bool keeps_files_mapped;
    bool is_importing;     /* unknown ops get stand-ins instead of failing at once */
    bool is_lowered;       /* the compiler has turned its control flow into dispatches */
    bool calls_are_impure; /* some subgraph has an impure op, so no call is dead */
    int32_t node_count;
    int64_t next_symbol;
    pthread_mutex_t lock; /* for whoever compiles more of it once sessions may be running */
    ge_error error;       /* status is GE_OK until something fails */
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
ge_status ge_module_fail_with(ge_module *module, ge_status status, const char *format,
                              va_list arguments);
/* Fails with the one message that lists module->missing. */
ge_status ge_module_fail_missing(ge_module *module);
/* Returns the module's status, and on failure copies its error. */
ge_status ge_module_status(const ge_module *module, ge_error *error);

/* -- constant.c. A new constant has one reference, the caller's. -- */

/* Checks the shape. Copies tensor->data, borrows it, or if it is NULL leaves memory to fill. */
ge_constant *ge_constant_create(ge_module *module, const ge_tensor *tensor, bool borrow);
/* Takes over heap data, even on failure. With NULL data it is a shape alone. */
ge_constant *ge_constant_adopt(ge_module *module, const ge_tensor *tensor);
void ge_constant_release(ge_module *module, ge_constant *constant);
bool ge_constant_is_aligned(const ge_constant *constant);
/* The same type, shape and bytes. Either may be NULL. */
bool ge_constant_equals(const ge_constant *a, const ge_constant *b);
/* Returns its tensor with aligned data, or NULL if memory ran out. */
const ge_tensor *ge_constant_align(ge_module *module, ge_constant *constant);
/* The same, with data that stays where it is for the model's lifetime. */
const ge_tensor *ge_constant_pin(ge_module *module, ge_constant *constant);
/* Copies what constants still borrow from mapped files, and unmaps those, unless they are kept. */
ge_status ge_module_detach_files(ge_module *module);

/* -- graph.c and node.c. Names are copied. -- */

ge_graph *ge_ir_add_graph(ge_module *module, const char *name);
ge_value *ge_ir_add_value(ge_graph *graph, const char *name);
/* Turns a value that has no producer into a constant, with a reference of its own. */
void ge_ir_make_constant(ge_value *value, ge_constant *constant);
/* A copy that lives as long as the module. */
const char *ge_module_copy_string(ge_module *module, const char *text);
/* A value for `constant`, with a reference of its own. Accepts NULL after a failure. */
ge_value *ge_ir_add_constant(ge_graph *graph, const char *name, ge_constant *constant);
/* A caller's port, which may be of an older and shorter kind, with zeros in what it lacks. */
ge_port ge_port_read(const ge_port *given);
/* `port` gives the name. `default_value` may be NULL, and gains a reference. */
ge_value *ge_ir_add_input(ge_graph *graph, const ge_port *port, ge_constant *default_value);
/* For a name that the caller gave. NULL, with the failure in module->error, if there is none. */
ge_graph_port *ge_graph_find_input(ge_graph *graph, const char *name);
/* `port` may be NULL, for the value's name. */
void ge_ir_add_output(ge_graph *graph, ge_value *value, const ge_port *port);
/* Checks the op, the number of operands, the attributes and that no value gets two producers. */
ge_node *ge_ir_add_node(ge_graph *graph, const ge_node_spec *spec);
/* The node's own attribute, the schema's default, or NULL. */
const ge_attribute *ge_ir_attribute(const ge_node *node, const char *name);
/* Its name, or else its first output's, or else its op's. */
const char *ge_node_label(const ge_node *node);
/* Such as "Conv 'stem'", or what its importer calls it. */
ge_error ge_describe_node(const ge_node *node);
/* Puts the node's place, op and label before a message, and the inlined calls after it. */
void ge_error_at_node(ge_error *error, const ge_node *node);
/* Such as "in graph 'body', called by 'loop' at file:3:5", with the inlined calls around it. */
ge_error ge_describe_call(const ge_node *call, const ge_graph *callee);
/* Records the module's first failure, as one of this node, and returns its status. */
GE_PRINTF(3, 4)
ge_status ge_node_fail(const ge_node *node, ge_status status, const char *format, ...);

/* Adds to the list of what no plugin offers. */
void ge_module_note_missing(ge_module *module, const char *what);
/* Frees a graph and lets go of its constants. Accepts NULL. */
void ge_graph_destroy(ge_graph *graph);
/* An empty graph that is in no list; the name is not copied. */
ge_graph *ge_graph_create(ge_module *module, const char *name);
/* An unchecked node with the operands given, which takes everything else from `model`. */
ge_node *ge_ir_add_like(ge_graph *graph, const ge_node *model, ge_value *const *inputs,
                        int32_t input_count, ge_value *const *outputs, int32_t output_count);

/* -- attribute.c -- */

/* Checks attributes against node->schema, and gives the node a copy in the schema's kinds. */
ge_status ge_ir_set_attributes(ge_node *node, const ge_attribute *attributes, int32_t count);
bool ge_node_same_attributes(const ge_node *a, const ge_node *b);
uint64_t ge_node_hash_attributes(const ge_node *node, uint64_t hash);

/* -- links.c -- */

/* `value` may be NULL. */
void ge_ir_set_input(ge_node *node, int32_t slot, ge_value *value);
/* Unlinks a node from its inputs, and its outputs from it. */
void ge_ir_remove_node(ge_node *node);
/* Makes the graph's outputs, and the uses with an index below `node_limit`, use `to`. */
void ge_ir_replace_uses(ge_value *from, ge_value *to, int32_t node_limit);
/* Lets ge_ir_remove_unused look at a value. */
void ge_ir_note_unused(ge_value *value);
/* Removes the nodes and constants behind the unused that nothing needs. */
void ge_ir_remove_unused(ge_graph *graph);

/* The node that errors name. */
static inline const ge_node *ge_node_original(const ge_node *node) {
    return node->original ? node->original : node;
}

static inline bool ge_value_is_used(const ge_value *value) {
    return value && (value->uses.count > 0 || value->output_uses > 0);
}

/* -- prune.c, sort.c and verify.c -- */

/* Orders and renumbers nodes and values. Fails on a cycle, naming its nodes. */
ge_status ge_graph_sort(ge_graph *graph);
/* Whether it is the output of a Partial, a Switch or a Case. */
bool ge_value_is_partial(const ge_value *value);
/* For a sorted module with stand-ins: removes dead code, and notes the rest of them as missing. */
ge_status ge_module_prune(ge_module *module);
/* For a module as read: missing ops, undefined values, cycles and the use of partials. */
ge_status ge_module_verify(ge_module *module);

#endif
