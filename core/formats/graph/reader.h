/* The state of reading a model: for all of its files, for one file, and for one graph. */
#ifndef GE_CORE_FORMATS_GRAPH_READER_H
#define GE_CORE_FORMATS_GRAPH_READER_H

#include "formats/tensor/tensors.h"
#include "model_file.h"

#define GE_MAX_OPSET 255

/* One model, through all of its imports. */
typedef struct ge_loader {
    ge_module *module;
    ge_arena arena;
    ge_map imports; /* each file's graph, by its real path and its weights */
    int32_t depth;
    struct ge_open_file {
        const char *path;
        const ge_graph *graph;
    } open[GE_MAX_IMPORT_DEPTH + 1]; /* those that are being read, the main one first */
} ge_loader;

/* The weights that replace a graph file's own. */
typedef struct ge_weights_override {
    const char *path; /* NULL for none */
    bool is_from_user;
} ge_weights_override;

/* One of a file's `subgraphs`. It is read once for each prefix of weights that it is called with.
 */
typedef struct ge_subgraph {
    const ge_tree *key;
    ge_graph *first;  /* the import, or the graph of whichever instance is asked for first */
    ge_map instances; /* their graphs by prefix, or by "" for none */
} ge_subgraph;

typedef struct ge_instance {
    const ge_tree *body;
    const char *prefix;
    ge_graph *graph;
} ge_instance;

/* One graph file, whose opset, constants and subgraph names are its own. */
typedef struct ge_scope {
    ge_loader *loader;
    ge_module *module;
    ge_arena *arena; /* lasts until the file is read */
    ge_weights weights;
    ge_map constants; /* a reference to each that is declared, and to each weight in use */
    ge_map subgraphs;
    GE_LIST(ge_instance) instances; /* in the order in which they were asked for */
    int32_t instances_read;
} ge_scope;

typedef GE_LIST(ge_value *) ge_value_list;

/* One graph of that file, while it is filled. */
typedef struct ge_graph_reader {
    ge_scope *scope;
    ge_module *module;
    ge_graph *graph;
    int32_t opset;
    const char *prefix; /* of the weights that it knows by short names, with its dot; or NULL */
    ge_map values;
    ge_arena node_arena; /* lasts for one node */
    /* Nodes come in any order, so the names of their outputs are listed ahead, if need be. */
    const ge_tree *unlisted_nodes;
    ge_map results;
    /* For a body written in place: the graph around it, and which of its values the body reads.
     * They are the body's last inputs. */
    struct ge_graph_reader *outer;
    ge_value_list captures;
} ge_graph_reader;

/* The graph of a node's attribute. */
typedef struct ge_body {
    const ge_tree *key;
    ge_graph *graph;
    ge_value_list captures;
} ge_body;

/* One node, while it is read. Its lists are in the node arena. */
typedef struct ge_node_reader {
    ge_graph_reader *graph;
    const ge_schema *schema;
    const char *label;
    const char *prefix; /* of the weights of its graph, from the key `weights`; or NULL */
    ge_node_spec spec;  /* but for these: */
    ge_value_list inputs;
    GE_LIST(ge_attribute) attributes;
    GE_LIST(ge_body) bodies;
} ge_node_reader;

/* -- read.c -- */

/* The main graph of another file, which is read only once. `weights` may be NULL. */
ge_status ge_read_import(ge_loader *loader, const char *name, const char *path, const char *weights,
                         ge_graph **graph);

/* -- read_graph.c -- */

/* `arena` holds the tree, and takes what else is needed until the file is read. */
ge_status ge_read_document(ge_loader *loader, ge_arena *arena, const ge_tree *root, ge_graph *graph,
                           ge_weights_override weights);
/* A subgraph or an import that is written in place, in a node of `outer`. */
ge_status ge_read_body(ge_graph_reader *outer, const char *name, const char *prefix,
                       const ge_tree *item, ge_body *body);

/* -- prefixes.c -- */

/* What a Call's `weights` stands for: one prefix, or with a `*` one for each numbered layer. */
typedef struct ge_prefixes {
    const char *start;
    int32_t layers; /* 0 without a `*` */
} ge_prefixes;

ge_status ge_read_prefixes(ge_graph_reader *reader, const ge_tree *item, ge_prefixes *prefixes);
/* Fails unless some weight has that prefix. */
ge_status ge_prefix_at(ge_scope *scope, const ge_prefixes *prefixes, int32_t layer,
                       const char **prefix);
/* The whole name of a weight that the graph knows by a short one, or NULL. */
const char *ge_prefixed_weight(const ge_graph_reader *reader, const char *name);
/* The graph for a prefix, which may be NULL. A new one is left empty, and listed to be read. */
ge_status ge_find_instance(ge_scope *scope, ge_subgraph *subgraph, const char *prefix,
                           ge_graph **graph);

/* -- read_value.c -- */

ge_status ge_read_constants(ge_scope *scope, const ge_tree *constants);
/* Opens the file whose path is `item`, if the graph may read it. */
ge_status ge_read_named_file(ge_module *module, const ge_tree *item, const char *what,
                             ge_mapping *file);
/* A literal, or a mapping with `value`, `file` or `weight`. The caller gets a reference. `port` is
 * the input whose default it is, or NULL. */
ge_constant *ge_read_tensor(ge_scope *scope, const ge_tree *item, const ge_port *port);
/* Sets what the mapping states of the port's type, shape and sample rate. */
ge_status ge_read_port_type(ge_module *module, const ge_tree *item, ge_port *port, bool may_vary);
/* Sets what the mapping states of the port's scale and zero point. */
ge_status ge_read_quantization(ge_module *module, const ge_tree *item, ge_port *port);
bool ge_scope_has_constant(const ge_scope *scope, const char *name);
/* A constant or a weight of the file, or NULL. The scope keeps the reference. */
ge_constant *ge_scope_constant(ge_scope *scope, const char *name);
/* Offers each key of a map as what a mistyped name may mean. */
void ge_suggest_keys(ge_suggestion *suggestion, const ge_map *map);

/* -- read_operand.c -- */

/* Whether a value or a constant has this name, here or around a body written in place. */
bool ge_is_in_scope(ge_graph_reader *reader, const char *name);
/* The value that a name stands for, which is made at its first mention. */
ge_status ge_read_value(ge_graph_reader *reader, const ge_tree *name, ge_value **value);
/* A number or a list, which takes its type from its reader, or a tensor written as a mapping. */
ge_status ge_read_literal(ge_graph_reader *reader, const ge_tree *item, ge_value **value);
/* Either of the two. A name in scope wins. */
ge_status ge_read_operand(ge_graph_reader *reader, const ge_tree *item, ge_value **value);
/* Fails on the first value that nothing defines. */
ge_status ge_check_values_defined(const ge_graph_reader *reader);

/* -- read_state.c. `states` may be NULL. -- */

/* After the inputs. */
ge_status ge_read_states(ge_graph_reader *reader, const ge_tree *states);
/* After the nodes. */
ge_status ge_read_next_values(ge_graph_reader *reader, const ge_tree *states);

/* -- sample_rate.c -- */

ge_status ge_read_sample_rate(ge_module *module, const ge_tree *rate, ge_port *port);

/* -- read_node.c -- */

ge_status ge_read_opset(ge_module *module, const ge_tree *item, int32_t *opset);
ge_status ge_read_node(ge_graph_reader *reader, const ge_tree *item);
/* Sets an input, and leaves out any before it that are still missing. */
ge_status ge_set_node_input(ge_node_reader *node, int32_t slot, ge_value *value);

/* -- control_flow.c -- */

/* Gives a node the values that its bodies capture, and turns an If into a Call, for which it adds
 * two Partials and a Switch. */
ge_status ge_bind_bodies(ge_node_reader *node);

/* -- expression.c -- */

/* Adds the nodes that compute `result`, each named `label`. */
ge_status ge_read_expression(ge_graph_reader *reader, const ge_tree *text, const char *label,
                             ge_value *result);

#endif
