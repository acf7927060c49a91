/* The passes over a program's graphs, and their shared state. Failures go to module->error. */
#ifndef GE_CORE_COMPILER_PASSES_PASSES_H
#define GE_CORE_COMPILER_PASSES_PASSES_H

#include "ir/program.h"
#include "kernel/kernel.h"

#define GE_REWRITES_PER_NODE 32

/* Lends a pool to kernels that pack weights in parallel. `run` may be NULL. */
typedef struct ge_parallel {
    void (*run)(void *pool, int64_t count, ge_task task, void *context);
    void *pool;
    int32_t threads;
} ge_parallel;

typedef struct ge_compile_options {
    ge_model_options model;
    bool freeze_defaults; /* treat the main graph's optional inputs as constants */
    bool keep_source;     /* so that the module can be compiled again */
    ge_parallel parallel;
} ge_compile_options;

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
    int32_t *callees_first; /* those indices, with each component's together */
    GE_LIST(ge_specialization *) specializations;
    int32_t nesting;
    int64_t copied_nodes, inlined_nodes;
    bool can_defer; /* the module's error is one that only a run of that graph need report */
} ge_compiler;

/* The state of one stage of rewrites on one graph. */
typedef struct ge_rewrite_driver {
    ge_compiler *compiler;
    ge_graph *graph;
    int32_t stage;
    ge_specialization *specialization; /* while calls are still being specialised */
    bool folds_late;
    bool has_changed;
    int64_t budget; /* of optional rewrites, against two that undo each other */
} ge_rewrite_driver;

/* pipeline.c. After a successful begin, end passes `status` on and hands over the program. */
ge_status ge_compiler_begin(ge_compiler *compiler, ge_module *module,
                            const ge_compile_options *options);
ge_status ge_compiler_end(ge_compiler *compiler, ge_status status, ge_program **program);
/* Runs the plugins' stages of rewrites, and then creates the kernels. */
ge_status ge_finish_program(ge_compiler *compiler);
/* Makes a program of a copy of one typed graph without calls, on one thread. */
ge_status ge_compile_graph(const ge_graph *graph, uint32_t flags, ge_program **program);

/* recursion.c: fills compiler->sources and compiler->callees_first. */
ge_status ge_find_recursion(ge_compiler *compiler);

/* infer_main.c: makes the program's graphs, typed and simplified. */
ge_status ge_specialize_main(ge_compiler *compiler);

/* infer_calls.c: checks a call's selectors, and its arguments against what its callees declare. */
ge_status ge_check_call(ge_compiler *compiler, const ge_node *node);
/* Gives a call's branches their specialisations, and its outputs their types and shapes. */
ge_status ge_specialize_call(ge_rewrite_driver *driver, ge_node *node);
/* Whether the call can lead back to the graph that is being rewritten. */
bool ge_call_recurses(const ge_rewrite_driver *driver, const ge_node *node);
/* specialization.c: frees them, with the graphs that the program has not taken. */
void ge_release_specializations(ge_compiler *compiler);

/* scales.c, for a lowered graph. The scale is 0 if there is none. */
typedef struct ge_quantization {
    double scale;
    int64_t zero_point;
} ge_quantization;
ge_quantization ge_input_quantization(const ge_graph_port *input);
ge_quantization ge_output_quantization(const ge_graph_port *output);

/* real_numbers.c: whether an argument of this type is to be quantised for a callee's input. */
bool ge_input_takes_reals(const ge_graph *callee, int32_t input, ge_type given);
/* Whether the call's quantised results are to be dequantised. */
bool ge_call_gives_reals(const ge_node *node, const ge_branch *branch);
/* Returns the integers for a source's input, from `real` in a specialisation. NULL on failure. */
ge_value *ge_quantize_input(const ge_graph_port *input, ge_value *real);
/* For a typed specialisation. Returns whether it added a node. */
bool ge_dequantize_outputs(const ge_graph *source, ge_graph *graph);

/* literals.c: gives a node's literal operands the types that its op, or its callees, need. */
ge_status ge_type_literals(ge_node *node);
/* A plain constant of this type for a literal value, or NULL if the type cannot hold it. */
ge_value *ge_settle_literal(const ge_value *literal, ge_type type);

/* link.c: lists the graphs that the main one reaches, and drops the arguments they ignore. */
ge_status ge_link_calls(ge_compiler *compiler, ge_specialization *entry_point);
void ge_mark_tail_call(ge_graph *graph);

/* inline.c: resolves constant choices, and replaces the call by its callee's nodes if it can. */
ge_status ge_inline_call(ge_rewrite_driver *driver, ge_node *node);

/* rewrite.c: offers each node to the stage's rewrites until nothing changes. */
ge_status ge_rewrite_graph(ge_rewrite_driver *driver);
/* Infers a node whose inputs have changed, then expands, lowers or folds it. */
ge_status ge_canonicalize_node(ge_rewrite_driver *driver, ge_node *node);
/* If the module's error can wait for a call of this subgraph, moves it to graph->failure. */
ge_status ge_defer_failure(ge_compiler *compiler, ge_graph *graph);

/* infer.c. The node's operands, which last until the next call. */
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
/* cse.c: common subexpression elimination, of constants too. The graph must be sorted. */
ge_status ge_run_cse(ge_rewrite_driver *driver);

/* edit.c: runs a rewriter and commits its proposal. An optional one that fails is dropped. It
 * is shown no node with one of the `hidden_types`. */
ge_status ge_edit_apply(ge_rewrite_driver *driver, ge_node *node, const ge_rewrite *rewrite,
                        ge_type_set hidden_types, bool *applied);
/* What a rewriter calls, while graph->edit is set. */
const ge_node *ge_edit_add_node(ge_graph *graph, const ge_node_spec *spec);
void ge_edit_replace(ge_graph *graph, const ge_value *old_value, ge_value *new_value);
/* Whether the running rewriter must not recognise this node. */
bool ge_edit_hides(const ge_node *node);
/* Whether a kernel that outranks the tuned ones wants this node as it is. */
bool ge_node_has_override(const ge_rewrite_driver *driver, const ge_node *node);
/* levels.c: whether the readers of `from` with an index below `limit` can read `to` without a
 * cycle. If so, it moves their levels after those of `to`. */
ge_status ge_update_levels(ge_compiler *compiler, const ge_value *from, const ge_value *to,
                           int32_t limit, bool *is_possible);

/* kernels.c: chooses and creates the kernels of all the program's graphs. */
ge_status ge_create_kernels(ge_compiler *compiler);

#endif
