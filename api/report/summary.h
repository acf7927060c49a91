/* What the reports of a model say, gathered once for all of their formats. */
#ifndef GE_API_REPORT_SUMMARY_H
#define GE_API_REPORT_SUMMARY_H

#include "compiler/delegate/delegate.h"
#include "objects.h"
#include "printer.h"

/* An amount below 0 depends on shapes that only a run will tell. */
typedef struct ge_node_summary {
    const ge_node *node;
    const char *op, *kernel;
    double flops; /* of a call: its costliest branch, without recursion */
    const struct ge_graph_summary
        *region;           /* the nodes that a delegate runs in its place, or NULL */
    int32_t region_number; /* from 1 */
} ge_node_summary;

typedef struct ge_graph_summary {
    const ge_graph *graph;
    ge_node_summary *nodes; /* as graph->nodes */
    double flops;           /* of the nodes for which they are known */
} ge_graph_summary;

typedef struct ge_summary {
    const ge_model *model;
    ge_arena arena;
    ge_graph_summary *graphs; /* as model->program->graphs */
    int32_t graph_count;
    double planned_bytes;
    int64_t uncounted_nodes; /* whose FLOPs are not known */
    bool repeats;            /* a graph calls itself, directly or not */
    ge_histogram ops;        /* as compiled, with the nodes inside regions */
    ge_histogram refusals;   /* by reason */
    GE_LIST(const ge_node_summary *) regions;
} ge_summary;

void ge_summary_print_text(const ge_summary *summary, ge_printer *out);
void ge_summary_print_json(const ge_summary *summary, ge_printer *out);
void ge_summary_print_dot(const ge_summary *summary, ge_printer *out);

/* Such as "float32[batch, 3]". `names` may be NULL. */
void ge_print_shape(ge_printer *out, const ge_tensor *tensor, const char *const *names);

#endif
