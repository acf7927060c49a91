/* Reports on models and engines, as text, JSON or a picture. */
#ifndef GE_API_REPORT_REPORT_H
#define GE_API_REPORT_REPORT_H

#include "base/number.h"
#include "compiler/delegate/delegate.h"
#include "objects.h"

/* -- printer.c: writes to the caller's ge_writer, so that names from a model stay text -- */

/* Start it with the first three fields set. */
typedef struct ge_printer {
    ge_report report; /* decides how strings are escaped */
    ge_writer writer;
    void *user;
    bool failed;
    int32_t column;
    size_t used;
    char buffer[2048];
} ge_printer;

/* Knows %s, %d, %lld, %.0f and %%, none of which depends on the locale. A %s is escaped for a
 * terminal, or for the inside of a JSON string or of an HTML label of Graphviz. */
GE_PRINTF(2, 3) void ge_print(ge_printer *out, const char *format, ...);
/* Spaces up to `column`, and at least two. */
void ge_print_gap(ge_printer *out, int32_t column);
/* The comma before item `index` of a list. */
void ge_print_comma(ge_printer *out, int64_t index);
/* One word of a list that wraps at 80 columns and goes on at `indent`. */
void ge_print_wrapped(ge_printer *out, int32_t index, int32_t indent, const char *word);
/* A quoted string, or null. */
void ge_print_json(ge_printer *out, const char *text);
/* Three digits and a prefix, such as "11.7 M", to which the caller may add a unit. */
void ge_print_amount(ge_printer *out, double amount, const char *unit);
/* Such as "float32[batch, 3]". `names` may be NULL. */
void ge_print_shape(ge_printer *out, const ge_tensor *tensor, const char *const *names);
/* Writes what is left, and fails if the writer ever did. */
ge_status ge_printer_finish(ge_printer *out, ge_error *error);

/* -- summary.c: what a model's reports say, gathered once for model_*.c to print -- */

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

#endif
