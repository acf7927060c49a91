/* What the parts of the ONNX importer share. All memory comes from ge_graph_allocate. The graph
 * remembers a failure, so functions may go on with NULL values, and a status only ends them
 * early. */
#ifndef GE_ONNX_IMPORT_H
#define GE_ONNX_IMPORT_H

#include "protobuf.h"
#include "schema.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/map.h>
#include <gengine/kit/match.h>

/* Maps `key` to a copy of the `size` bytes at `value`. */
static inline void onnx_put_copy(ge_graph *graph, ge_map *map, const char *key, const void *value,
                                 size_t size) {
    void *copy = ge_graph_allocate(graph, 1, size);
    if (copy) {
        ge_graph_map_put(graph, map, key, memcpy(copy, value, size));
    }
}
/* For maps of proto_bytes. A key that the map lacks gives an absent message. */
static inline void onnx_put_bytes(ge_map *map, const char *key, proto_bytes bytes) {
    onnx_put_copy(bytes.graph, map, key, &bytes, sizeof bytes);
}
static inline proto_bytes onnx_get_bytes(ge_graph *graph, const ge_map *map, const char *key) {
    const proto_bytes *bytes = ge_map_get(map, key);
    return bytes ? *bytes : (proto_bytes){.graph = graph};
}

typedef struct onnx_model {
    ge_graph *main;
    int64_t ir_version;
    ge_map functions;     /* FunctionProto by domain, name and overload */
    ge_map files;         /* external data by path */
    size_t inline_budget; /* bytes of functions that may still be inlined */
} onnx_model;

/* What holds for the nodes of the model's own graphs, or for those of one call of a function. */
typedef struct onnx_context {
    ge_map opsets;     /* OperatorSetIdProto by domain */
    ge_map attributes; /* the call's onnx_attribute by name */
    ge_map omitted;    /* the names of the inputs that the call does not pass */
    bool is_call;
} onnx_context;

/* An AttributeProto, and the scope of the node that states it. */
typedef struct onnx_attribute {
    proto_bytes message;
    struct onnx_scope *scope;
} onnx_attribute;

/* An input of a subgraph. */
typedef struct onnx_parameter {
    ge_value *inner;
    ge_value *outer; /* what the enclosing graph passes */
    ge_value *next;  /* what a loop passes to its next iteration */
    struct onnx_parameter *link;
} onnx_parameter;

/* The names of one graph or function body. */
typedef struct onnx_scope {
    onnx_model *model;
    const onnx_context *context;
    ge_graph *graph;
    struct onnx_scope *parent; /* the scope of the node that opened this one */
    /* The scope whose names a subgraph sees: its parent, unless it was passed to a function. */
    struct onnx_scope *outer;
    ge_map values;
    ge_map initializers; /* initializers and Constant nodes; only those in use are read */
    onnx_parameter *first_parameter, *last_parameter;
    int32_t parameter_count;
    int32_t depth; /* of subgraphs and function calls */
} onnx_scope;

/* A NodeProto, with its operands looked up. */
typedef struct onnx_node {
    proto_bytes message;
    const char *op;
    const char *name; /* NULL if it has none */
    int32_t opset;
    ge_value **inputs, **outputs; /* an input that is left out is NULL */
    int32_t input_count, output_count;
} onnx_node;

/* -- tensor.c -- */

/* A text such as "string tensors" if gengine lacks this element type, and else NULL. */
const char *onnx_missing_type(ge_graph *graph, int64_t number);
/* The data is in a file, and may be misaligned, if `*in_file`; otherwise it is working memory. */
bool onnx_read_tensor(onnx_model *model, proto_bytes message, ge_tensor *tensor, bool *in_file);
/* A TensorProto or a SparseTensorProto as a constant, or for a missing type as a placeholder. */
ge_value *onnx_constant(onnx_scope *scope, const char *name, proto_bytes message);
ge_value *onnx_sparse_constant(onnx_scope *scope, const char *name, proto_bytes message);
/* Fails the import past GE_MAX_RANK. */
bool onnx_check_rank(ge_graph *graph, size_t rank);

/* -- port.c -- */

/* Reads a TypeProto. It is unknown if gengine lacks it, which `missing` then names. */
ge_type onnx_type(proto_bytes type, const char **missing);
/* Reads a ValueInfoProto. `missing` is as above, or NULL. */
ge_port onnx_port(proto_bytes info, const char **missing);

/* -- initializer.c -- */

/* Adds a GraphProto's dense and sparse initializers, and its Constant nodes, to the scope. */
void onnx_list_initializers(onnx_scope *scope, proto_bytes graph);
/* Adds the Constant nodes of a GraphProto or a FunctionProto. */
void onnx_list_constants(onnx_scope *scope, proto_bytes message, uint32_t field);
bool onnx_is_constant_node(proto_bytes node);
/* Reads an initializer or a Constant node as a new value; NULL if the scope has no such name. */
ge_value *onnx_read_initializer(onnx_scope *scope, const char *name);

/* -- attribute.c -- */

/* Follows a reference to an attribute of the function's call. The result may be absent. */
onnx_attribute onnx_resolve_attribute(onnx_scope *scope, proto_bytes attribute);
onnx_attribute onnx_find_attribute(onnx_scope *scope, proto_bytes node, const char *name);
/* Sets the attributes of `spec`. Returns NULL, or else a text that names what gengine lacks. */
const char *onnx_read_attributes(onnx_scope *scope, const onnx_node *node, ge_node_spec *spec);
ge_value *onnx_constant_node(onnx_scope *scope, const char *name, proto_bytes node);

/* -- scope.c -- */

/* Starts a subgraph of `parent`, or with `is_function` a body that is inlined into its graph. */
ge_status onnx_scope_open(onnx_scope *scope, onnx_scope *parent, const char *name,
                          bool is_function);
void onnx_define(onnx_scope *scope, const char *name, ge_value *value);
/* Captures the value if it belongs to an enclosing graph. Fails for an unknown name. */
ge_value *onnx_lookup(onnx_scope *scope, const char *name);
/* The same, but NULL for an optional operand that is left out. */
ge_value *onnx_operand(onnx_scope *scope, const char *name);
onnx_parameter *onnx_add_parameter(onnx_scope *scope, const char *name, ge_value *outer);
/* A value of the enclosing graph as one of this graph. */
ge_value *onnx_capture(onnx_scope *scope, ge_value *outer);

/* -- graph.c -- */

/* Gives "" for the default domain under either of its names. */
const char *onnx_domain(proto_bytes message, uint32_t field);
void onnx_read_opsets(onnx_context *context, proto_bytes message, uint32_t field);
/* Adds the nodes of a GraphProto or a FunctionProto. */
ge_status onnx_import_nodes(onnx_scope *scope, proto_bytes message, uint32_t field);
/* Imports a graph attribute on `inputs`, and gives the values of its `output_count` outputs. */
ge_value **onnx_import_subgraph(onnx_scope *scope, const onnx_node *owner, const char *attribute,
                                ge_value *const *inputs, int32_t input_count, int32_t output_count);
ge_status onnx_import_main_graph(onnx_scope *scope, proto_bytes message);
/* Adds a node with one input. `name` and `outputs` are as in ge_node_spec. */
const ge_node *onnx_emit_into(ge_graph *graph, const char *op, const char *name, ge_value *input,
                              ge_value *const *outputs, int32_t output_count);
/* A value that needs `what`, which gengine lacks. The host refuses the model only if an output
 * depends on it. */
ge_value *onnx_placeholder(ge_graph *graph, const char *what);
GE_PRINTF(2, 3) ge_status onnx_node_fail(const onnx_node *node, const char *format, ...);

/* -- function.c -- */

void onnx_read_functions(onnx_model *model, proto_bytes message);
/* Takes the size of an inlined function, or of a graph passed to one, from `inline_budget`. */
ge_status onnx_charge_expansion(onnx_model *model, const onnx_node *node, proto_bytes expanded);
/* The model's FunctionProto for a NodeProto, which is absent for an ordinary op. */
proto_bytes onnx_find_function(const onnx_model *model, proto_bytes node);
ge_status onnx_inline_function(onnx_scope *caller, const onnx_node *node, proto_bytes function);

/* -- flex_attention.c -- */

ge_status onnx_lower_flex_attention(onnx_scope *scope, const onnx_node *node);

/* -- control_flow.c and scan.c -- */

/* A loop under construction. Its body is a subgraph that ends in a tail call of itself. */
typedef struct onnx_loop {
    const onnx_node *node;
    onnx_scope body;
    ge_value *limit; /* of the enclosing graph, or NULL */
    onnx_parameter *counter;
    onnx_parameter **results; /* the loop-carried values, then the scan outputs */
    int32_t result_count;
} onnx_loop;

ge_status onnx_loop_open(onnx_loop *loop, onnx_scope *scope, const onnx_node *node, ge_value *limit,
                         int32_t counter_rank);
/* Adds a loop-carried value that starts as `initial`, and gives its value in the body. */
ge_value *onnx_loop_add_state(onnx_loop *loop, ge_value *initial);
/* Adds a result that stacks each iteration's `item`. `declared` shapes it if no iteration runs. */
void onnx_loop_add_scan_output(onnx_loop *loop, ge_value *item, const ge_tensor *declared);
/* Takes the body's output `values` from `first` on: the next state, and then the scan outputs. */
void onnx_loop_advance(onnx_loop *loop, proto_bytes body, int32_t first, ge_value *const *values);
/* Ends the loop, and returns the Call that starts it. `enter` and `repeat` are the conditions for
 * the first and for each later iteration, and may be NULL. `outputs` is as in ge_node_spec. */
const ge_node *onnx_loop_close(onnx_loop *loop, ge_value *enter, ge_value *repeat,
                               ge_value *const *outputs);
/* The GraphProto of an attribute. Fails if there is none. */
proto_bytes onnx_graph_attribute(onnx_scope *scope, const onnx_node *node, const char *attribute);

ge_status onnx_lower_if(onnx_scope *scope, const onnx_node *node);
ge_status onnx_lower_loop(onnx_scope *scope, const onnx_node *node);
ge_status onnx_lower_scan(onnx_scope *scope, const onnx_node *node);

/* -- container.c -- */

/* A ge_tensor_reader of .pb files, for a port that is a container. */
bool onnx_recognize_container(const char *path, const void *bytes, size_t size,
                              const ge_port *port);
ge_status onnx_read_container(ge_graph *graph, const void *bytes, size_t size, const ge_port *port);
ge_status onnx_lower_sequence_map(onnx_scope *scope, const onnx_node *node);

#endif
