/* A node: an op with its operands and attributes, and once it is compiled, its kernel. */
#ifndef GE_CORE_IR_NODE_H
#define GE_CORE_IR_NODE_H

#include "graph.h"
#include "salt.h"

/* A node's kernel, or a delegate instance, that opens a context in each session. */
typedef struct ge_context_owner {
    const ge_more_phases *phases;
    const void *state;
    int32_t index; /* unique in the module */
} ge_context_owner;

struct ge_node {
    const ge_host *host;
    ge_graph *graph;
    const ge_schema *schema;
    int32_t opset;
    const char *name; /* may be NULL */
    ge_location location;
    const char *inlined_from; /* the calls that inlining removed, as text for errors, or NULL */
    const ge_node *original;  /* the user's node that a rewrite made it for, or NULL */
    ge_salt salt;

    /* The arrays have `slots` entries: the node's own, then NULLs up to the schema's number. There
     * is always a slot for a first output. */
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
    bool inferred;       /* with its present inputs */
    bool is_visited;     /* inferred at least once */
    /* It is shape arithmetic, which the host computes for GE_DELEGATE_TAKES_SHAPES. */
    bool follows_from_shapes;

    /* Compiled graphs only. A node has a dispatch or else a kernel. */
    struct ge_dispatch *dispatch;
    struct ge_region *region;
    const ge_phases *phases;
    const char *kernel_name;
    const void *state;
    const ge_context_owner *context_owner; /* NULL if the kernel has no open_session */
    bool *released;      /* NULL, or for each input whether the kernel no longer reads it */
    const char *refusal; /* why no delegate took it, if one was asked */
};

/* Checks the op, the number of operands, the attributes and that no value gets two producers. */
ge_node *ge_ir_add_node(ge_graph *graph, const ge_node_spec *spec);
/* An unchecked node with the operands given, which takes everything else from `model`. */
ge_node *ge_ir_add_like(ge_graph *graph, const ge_node *model, ge_value *const *inputs,
                        int32_t input_count, ge_value *const *outputs, int32_t output_count);
/* Keeps the lists of uses right. `value` may be NULL. */
void ge_ir_set_input(ge_node *node, int32_t slot, ge_value *value);
/* Unlinks a node from its inputs, and its outputs from it. */
void ge_ir_remove_node(ge_node *node);
/* A copy in another graph. `map` is as for ge_copy_value. */
ge_node *ge_copy_node(ge_graph *graph, const ge_node *node, ge_value **map);

/* Whether an input or an output has one of these types. */
bool ge_node_has_types(const ge_node *node, ge_type_set types);

/* -- attribute.c -- */

/* The node's own attribute, the schema's default, or NULL. */
const ge_attribute *ge_ir_attribute(const ge_node *node, const char *name);
/* Checks attributes against node->schema, and gives the node a copy in the schema's kinds. */
ge_status ge_ir_set_attributes(ge_node *node, const ge_attribute *attributes, int32_t count);
bool ge_node_same_attributes(const ge_node *a, const ge_node *b);
uint64_t ge_node_hash_attributes(const ge_node *node, uint64_t hash);

/* -- Errors -- */

/* The node that errors name. */
static inline const ge_node *ge_node_original(const ge_node *node) {
    return node->original ? node->original : node;
}

/* Its name, or else its first output's, or else its op's. */
const char *ge_node_label(const ge_node *node);
/* Such as "Conv 'stem'", or what its importer calls it. */
ge_error ge_describe_node(const ge_node *node);
/* Puts the node's place, op and label before a message, and the inlined calls after it. */
void ge_error_at_node(ge_error *error, const ge_node *node);
/* Records the module's first failure, as one of this node, and returns its status. */
GE_PRINTF(3, 4)
ge_status ge_node_fail(const ge_node *node, ge_status status, const char *format, ...);

#endif
