/* What the compiler's passes share. program.c calls them, in the order in which they stand here.
 * Failures go to module->error. */
#ifndef GE_CORE_COMPILER_PASSES_PASSES_H
#define GE_CORE_COMPILER_PASSES_PASSES_H

#include "ir/program.h"

#define GE_REWRITES_PER_NODE 32

typedef struct ge_specialization ge_specialization;

/* What the compiler knows of a graph as read. */
typedef struct ge_graph_info {
    int32_t component; /* equal for graphs that can call each other */
    bool is_recursive;
    bool always_recurses; /* through calls that have no choice, so inlining it would not end */
    GE_LIST(ge_specialization *) specializations;
} ge_graph_info;

typedef struct ge_compiler {
    ge_module *module;
    ge_program *program;
    const ge_compile_options *options;
    bool optimizes;
    ge_arena arena;         /* lasts for the compilation */
    ge_arena operands;      /* for one call of a shape rule or a kernel */
    ge_arena scratch;       /* for one rewriter */
    ge_graph_info *sources; /* by the index of a graph of the module */
    GE_LIST(ge_specialization *) specializations;
    int32_t nesting;
    int64_t copied_nodes, inlined_nodes;
    bool can_defer; /* the module's error is one that only a run of that graph need report */
} ge_compiler;

/* One graph on its way through one stage. */
typedef struct ge_rewrite_driver {
    ge_compiler *compiler;
    ge_graph *graph;
    int32_t stage;
    ge_specialization *specialization; /* while calls are still being specialised */
    bool folds_late;
    bool has_changed;
    int64_t budget; /* of optional rewrites, against two that undo each other */
} ge_rewrite_driver;

/* request.c: applies the settings, shapes and extra outputs that the caller asked for. */
ge_status ge_module_apply_options(ge_module *module, const ge_model_options *options);
/* while.c: turns a While into a Call of new graphs. */
ge_status ge_lower_while(ge_node *node);
/* dispatch.c: turns all control flow into calls with a dispatch. */
ge_status ge_lower_control_flow(ge_module *module);
/* quantization.c: fills in the scales that the outputs of a lowered graph do not state. */
void ge_find_output_scales(ge_graph *graph);
/* recursion.c: fills compiler->sources. */
ge_status ge_find_recursion(ge_compiler *compiler);

/* specialize.c: makes the program's graphs, typed and simplified. */
ge_status ge_specialize_main(ge_compiler *compiler);
/* Checks a call's selectors, and its arguments against what its callees declare. */
ge_status ge_check_call(ge_compiler *compiler, const ge_node *node);
/* Gives a call's branches their specializations, and its outputs their types and shapes. */
ge_status ge_specialize_call(ge_rewrite_driver *driver, ge_node *node);
/* Whether the call can lead back to the graph that is being swept. */
bool ge_call_recurses(const ge_rewrite_driver *driver, const ge_node *node);
/* specialization.c: frees the specializations, and those of their graphs that the program has not
 * taken. */
void ge_release_specializations(ge_compiler *compiler);

/* calls.c: lists the graphs that the main one reaches, and drops the arguments they ignore. */
ge_status ge_link_calls(ge_compiler *compiler, ge_specialization *entry_point);
void ge_mark_tail_call(ge_graph *graph);

/* copy.c. `map` is by the index of a value of `source`; NULL entries are filled with new values. */
ge_node *ge_copy_node(ge_graph *graph, const ge_node *node, ge_value **map);
ge_value *ge_copy_value(ge_graph *graph, const ge_value *value, ge_value **map);
/* All of its nodes and outputs. Its inputs must be in the map. */
ge_status ge_copy_body(ge_graph *graph, const ge_graph *source, ge_value **map);
/* inline.c: resolves constant choices, and replaces the call by its callee's nodes if it can. */
ge_status ge_inline_call(ge_rewrite_driver *driver, ge_node *node);

/* driver.c: offers each node to the stage's rewrites until nothing changes. */
ge_status ge_rewrite_graph(ge_rewrite_driver *driver);
/* Infers a node whose inputs have changed, then expands, lowers or folds it. */
ge_status ge_canonicalize_node(ge_rewrite_driver *driver, ge_node *node);
/* If the module's error can wait for a call of this subgraph, moves it to graph->failure. */
ge_status ge_defer_failure(ge_compiler *compiler, ge_graph *graph);

/* infer.c. Operands for one call; they last until the next. */
typedef struct ge_operands {
    const ge_tensor **in;
    ge_tensor **out;
} ge_operands;
ge_status ge_gather_operands(ge_compiler *compiler, const ge_node *node, ge_operands *operands);
ge_status ge_infer_node(ge_rewrite_driver *driver, ge_node *node);
/* Adds to what is known of a value's shape, names what stays unknown, and tells its readers. */
void ge_refine_value(ge_value *value, const ge_tensor *known);
/* Whether inference has reached the value, or all of the node's inputs. */
static inline bool ge_value_is_typed(const ge_value *value) {
    return value->tensor.type != GE_TYPE_UNKNOWN;
}
bool ge_node_is_ready(const ge_node *node);

/* fold.c: turns the node's outputs into constants if they can be known now. */
ge_status ge_fold_node(ge_rewrite_driver *driver, ge_node *node);
/* Whether it is constant but for nodes that fold late. Ask of its producers first. */
bool ge_node_awaits_folding(ge_node *node);
/* merge.c: makes one of equal constants, and of equal nodes. The graph must be sorted. */
ge_status ge_run_cse(ge_rewrite_driver *driver);

/* edit.c: runs a rewriter and commits its proposal. An optional one that fails is dropped. */
ge_status ge_edit_apply(ge_rewrite_driver *driver, ge_node *node, const ge_rewrite *rewrite,
                        bool *applied);
/* Whether a kernel that outranks the tuned ones wants this node as it is. */
bool ge_node_has_override(const ge_rewrite_driver *driver, const ge_node *node);
/* order.c: whether the readers of `from` with an index below `limit` can read `to` without a
 * cycle. If so, it moves their levels after those of `to`. */
ge_status ge_update_levels(ge_compiler *compiler, const ge_value *from, const ge_value *to,
                           int32_t limit, bool *is_possible);

/* delegation.c: hands regions of the program's graphs to the delegates that the caller named. */
ge_status ge_delegate_program(ge_compiler *compiler);

/* kernels.c: chooses and creates the kernels of all the program's graphs. */
ge_status ge_create_kernels(ge_compiler *compiler);

#endif
