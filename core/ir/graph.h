/* A graph and its values, in SSA form. The functions that change one are named ge_ir_*, and are
 * what plugin.h's ge_graph_* call. They copy names. */
#ifndef GE_CORE_IR_GRAPH_H
#define GE_CORE_IR_GRAPH_H

#include "constant.h"

/* An input of a node that reads a value. */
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

/* One of a graph's inputs or outputs. */
typedef struct ge_graph_port {
    ge_value *value;
    ge_port port; /* as declared; port.tensor.data is NULL until a model publishes it */
    ge_constant *default_value; /* of an optional input */
    ge_location location;
} ge_graph_port;

/* A value that lasts from one run to the next: an input, with its first value as the default, and
 * an output that takes its place. */
typedef struct ge_state {
    ge_graph_port current, next;
} ge_state;

struct ge_graph {
    const ge_host *host;
    ge_module *module;
    ge_arena arena; /* its nodes, values and lists */
    const char *name;
    ge_location location;
    int32_t index; /* in module->graphs, or once compiled in program->graphs */
    GE_LIST(ge_graph_port) inputs, outputs;
    /* As read. Lowering makes them the last `state_count` inputs and outputs of each graph that
     * they pass through. Once compiled, only the main graph tells them from the rest. */
    GE_LIST(ge_state) states;
    int32_t state_count;
    GE_LIST(ge_node *) nodes;   /* after ge_graph_sort: none removed, producers first */
    GE_LIST(ge_value *) values; /* after ge_graph_sort: only those in use */
    GE_LIST(ge_value *) unused; /* lost a reader since the last ge_ir_remove_unused */
    uint32_t mark;
    bool binds_dimension_names; /* inputs' dimensions of one name must be equal in a run */
    bool is_loop;               /* one of those that a While is lowered to */
    /* Compiled graphs only: set, with no nodes, if a call of it can only fail with this text. */
    const char *failure;
    ge_graph *debug_graph; /* NULL, or as kernel/debug_graph.h describes */
    struct ge_edit *edit;  /* while a rewriter runs */
};

/* -- graph.c -- */

ge_graph *ge_ir_add_graph(ge_module *module, const char *name);
ge_value *ge_ir_add_value(ge_graph *graph, const char *name);
/* Turns a value that has no producer into a constant, with a reference of its own. */
void ge_ir_make_constant(ge_value *value, ge_constant *constant);
/* A value for `constant`, with a reference of its own. Accepts NULL after a failure. */
ge_value *ge_ir_add_constant(ge_graph *graph, const char *name, ge_constant *constant);
/* The same for a new constant, as ge_constant_create makes it. */
ge_value *ge_ir_add_tensor(ge_graph *graph, const char *name, const ge_tensor *tensor, bool borrow);
/* A caller's port, which may be of an older and shorter kind, with zeros in what it lacks. */
ge_port ge_port_read(const ge_port *given);
/* `port` gives the name. `default_value` may be NULL, and gains a reference. */
ge_value *ge_ir_add_input(ge_graph *graph, const ge_port *port, ge_constant *default_value);
/* A state that is its own next value. `port` gives name and scale; `first` gains a reference. */
ge_value *ge_ir_add_state(ge_graph *graph, const ge_port *port, ge_constant *first);
/* For a name that the caller gave. NULL, with the failure in module->error, if there is none. */
ge_graph_port *ge_graph_find_input(ge_graph *graph, const char *name);
/* `port` may be NULL, for the value's name. */
void ge_ir_add_output(ge_graph *graph, ge_value *value, const ge_port *port);

/* Frees a graph and lets go of its constants. Accepts NULL. */
void ge_graph_destroy(ge_graph *graph);
/* An empty graph that is in no list; the name is not copied. */
ge_graph *ge_graph_create(ge_module *module, const char *name);

/* -- uses.c -- */

/* Gives an output another value. Does nothing for NULL. */
void ge_ir_set_output(ge_graph_port *output, ge_value *value);
/* Makes the graph's outputs, and the nodes with an index below `node_limit`, use `to`. */
void ge_ir_replace_uses(ge_value *from, ge_value *to, int32_t node_limit);
/* Lists a value for ge_ir_remove_unused, if nothing uses it. */
void ge_ir_note_unused(ge_value *value);
/* Removes the nodes and constants that only the listed values kept alive. */
void ge_ir_remove_unused(ge_graph *graph);

static inline bool ge_value_is_defined(const ge_value *value) {
    return value->producer || value->constant || value->is_input;
}

static inline bool ge_value_is_used(const ge_value *value) {
    return value && (value->uses.count > 0 || value->output_uses > 0);
}

/* -- copy.c. `map` is by the index of an original value; NULL entries get new values. -- */

ge_value *ge_copy_value(ge_graph *graph, const ge_value *value, ge_value **map);
/* All the nodes and outputs of `source`, whose inputs must be in the map. */
ge_status ge_copy_body(ge_graph *graph, const ge_graph *source, ge_value **map);

/* -- sort.c, prune.c and verify.c -- */

/* Orders and renumbers nodes and values. Fails on a cycle, naming its nodes. */
ge_status ge_graph_sort(ge_graph *graph);
/* Whether it is the output of a Partial, a Switch or a Case. */
bool ge_value_is_partial(const ge_value *value);
/* For a sorted module with placeholders for missing ops: removes dead code, and notes the
 * placeholders that are left as missing. */
ge_status ge_module_prune(ge_module *module);
/* For a module as read: missing ops, undefined values, cycles and the use of partials. */
ge_status ge_module_verify(ge_module *module);

#endif
