/* A model's report for people. */
#include "report.h"

#define VALUE_COLUMN 14
#define MAX_NAME_COLUMN 32
#define MAX_SUMMARY_ITEMS 8 /* regions, and nodes refused for one reason */

/* Where the columns of the table of nodes start. */
enum { KERNEL_COLUMN = 26, FLOPS_COLUMN = 52, SHAPE_COLUMN = 61, NAME_COLUMN = 88 };

static void print_ports(ge_printer *out, const char *title, const ge_port *ports, size_t count) {
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(ports[i].name);
        width = length > width && length <= MAX_NAME_COLUMN ? length : width;
    }
    ge_print(out, "%s:%s\n", title, count ? "" : " none");
    for (const ge_port *port = ports; port < ports + count; port++) {
        ge_print(out, "  %s", port->name);
        ge_print_gap(out, (int32_t)width + 4);
        ge_print_shape(out, &port->tensor, port->dimension_names);
        if (port->scale != 0) {
            ge_print(out, ", scale %s, zero point %lld",
                     ge_number_format(GE_FLOAT32, &(float){(float)port->scale}).text,
                     (long long)port->zero_point);
        }
        if (port->sample_rate) {
            ge_print(out, ", %lld Hz", (long long)port->sample_rate);
        }
        ge_print(out, "%s\n", port->tensor.data ? ", optional" : "");
    }
}

static void print_title(ge_printer *out, const char *title) {
    ge_print(out, "%s:", title);
    ge_print_gap(out, VALUE_COLUMN);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_ops(ge_printer *out, const char *title, const ge_histogram *ops) {
    print_title(out, title);
    ge_print(out, "%lld node%s\n", (long long)ops->total, plural(ops->total));
    for (int32_t i = 0; i < ops->list.count; i++) {
        char word[128];
        const ge_bin *bin = ops->list.items[i];
        snprintf(word, sizeof word, "%lld %s", (long long)bin->count, bin->name);
        ge_print_wrapped(out, i, VALUE_COLUMN, word);
    }
    if (ops->list.count > 0) {
        ge_print(out, "\n");
    }
}

static void print_flops(const ge_summary *summary, ge_printer *out) {
    print_title(out, "FLOPs");
    if (summary->uncounted_nodes > 0 && summary->graphs[0].flops == 0) {
        ge_print(out, "depend on shapes that vary\n");
        return;
    }
    ge_print_amount(out, summary->graphs[0].flops, "");
    if (summary->graph_count > 1) {
        ge_print(out, "%s",
                 summary->repeats ? ", with one iteration of each loop"
                                  : ", on the costliest branches");
    }
    if (summary->uncounted_nodes > 0) {
        ge_print(out, ", without %lld node%s whose shapes vary",
                 (long long)summary->uncounted_nodes, plural(summary->uncounted_nodes));
    }
    ge_print(out, "\n");
}

static void print_costs(const ge_summary *summary, ge_printer *out) {
    const ge_op_counts *counts = &summary->model->counts;
    print_title(out, "Parameters");
    ge_print_amount(out, counts->parameters, "");
    ge_print(out, ", in ");
    ge_print_amount(out, counts->parameter_bytes, "B");
    ge_print(out, "\n");
    print_flops(summary, out);
    print_title(out, "Memory");
    if (summary->planned_bytes < 0) {
        ge_print(out, "depends on shapes that vary\n");
    } else {
        ge_print_amount(out, summary->planned_bytes, "B");
        ge_print(out, " planned for %s\n", summary->graph_count > 1 ? "the main graph" : "a run");
    }
}

static void print_regions(const ge_summary *summary, ge_printer *out, int32_t most) {
    int64_t taken = 0;
    for (int32_t i = 0; i < summary->regions.count; i++) {
        taken += summary->regions.items[i]->region->graph->nodes.count;
    }
    ge_print(out, "\nDelegated: %lld node%s in %d region%s\n", (long long)taken, plural(taken),
             summary->regions.count, plural(summary->regions.count));
    for (int32_t i = 0; i < summary->regions.count && i < most; i++) {
        const ge_node_summary *entry = summary->regions.items[i];
        const ge_graph *inside = entry->region->graph;
        int32_t count = inside->nodes.count;
        ge_print(out, "  region %d, %s: %d node%s", i + 1, entry->kernel, count, plural(count));
        if (entry->flops > 0) {
            ge_print(out, ", ");
            ge_print_amount(out, entry->flops, "FLOP");
        }
        ge_print(out, ", '%s'", ge_node_label(inside->nodes.items[0]));
        if (count > 1) {
            ge_print(out, " to '%s'", ge_node_label(inside->nodes.items[count - 1]));
        }
        ge_print(out, " in '%s'\n", entry->node->graph->name);
    }
    if (summary->regions.count > most) {
        ge_print(out, "  and %d more\n", summary->regions.count - most);
    }
}

static void print_refusals(const ge_histogram *refusals, ge_printer *out, int32_t most) {
    ge_print(out, "Refused: %lld node%s\n", (long long)refusals->total, plural(refusals->total));
    for (int32_t i = 0; i < refusals->list.count; i++) {
        const ge_bin *bin = refusals->list.items[i];
        ge_print(out, "  %s\n", bin->name);
        for (int32_t k = 0; k < bin->refusals.count && k < most; k++) {
            const ge_refused_node *refusal = bin->refusals.items[k];
            ge_print(out, "    %s '%s'\n", refusal->op, refusal->node);
        }
        if (bin->refusals.count > most) {
            ge_print(out, "    and %d more\n", bin->refusals.count - most);
        }
    }
}

static void print_nodes(const ge_graph_summary *graph, ge_printer *out, const char *indent) {
    for (int32_t i = 0; i < graph->graph->nodes.count; i++) {
        const ge_node_summary *entry = &graph->nodes[i];
        const ge_node *node = entry->node;
        if (entry->region) {
            ge_print(out, "  region %d\n", entry->region_number);
            print_nodes(entry->region, out, "    ");
            continue;
        }
        ge_print(out, "%s%s", indent, entry->op);
        ge_print_gap(out, KERNEL_COLUMN);
        ge_print(out, "%s", entry->kernel);
        ge_print_gap(out, FLOPS_COLUMN);
        if (entry->flops > 0) {
            ge_print_amount(out, entry->flops, "");
        } else {
            ge_print(out, "%s", entry->flops < 0 ? "?" : "-");
        }
        ge_print_gap(out, SHAPE_COLUMN);
        for (int32_t k = 0, shown = 0; k < node->output_count; k++) {
            if (node->outputs[k]) {
                ge_print_comma(out, shown++);
                ge_print_shape(out, &node->outputs[k]->tensor, NULL);
            }
        }
        ge_print_gap(out, NAME_COLUMN);
        ge_print(out, "%s", ge_node_label(node));
        for (int32_t k = 0; node->dispatch && k < node->dispatch->branches.count; k++) {
            const ge_graph *callee = node->dispatch->branches.items[k].graph;
            ge_print(out, "%s graph %d", k ? " or" : ", by", callee->index);
        }
        ge_print(out, "\n");
    }
}

static void print_graph(const ge_graph_summary *graph, ge_printer *out) {
    ge_print(out, "\nGraph %d, '%s':\n", graph->graph->index, graph->graph->name);
    if (graph->graph->failure) {
        ge_print(out, "  fails if it is called: %s\n", graph->graph->failure);
    } else if (graph->graph->nodes.count == 0) {
        ge_print(out, "  no nodes\n");
    } else {
        static const char *const titles[] = {"op", "kernel", "FLOPs", "outputs", "node"};
        static const int32_t columns[] = {0, KERNEL_COLUMN, FLOPS_COLUMN, SHAPE_COLUMN,
                                          NAME_COLUMN};
        for (size_t i = 0; i < GE_COUNT_OF(titles); i++) {
            ge_print_gap(out, columns[i]);
            ge_print(out, "%s", titles[i]);
        }
        ge_print(out, "\n");
        print_nodes(graph, out, "  ");
    }
}

void ge_summary_print_text(const ge_summary *summary, ge_printer *out) {
    const ge_model *model = summary->model;
    bool is_detailed = out->report == GE_REPORT_DETAILS;
    print_ports(out, "Inputs", model->inputs, model->input_count);
    print_ports(out, "Outputs", model->outputs, model->output_count);
    if (model->state_count > 0) {
        print_ports(out, "State", model->states, model->state_count);
    }
    ge_print(out, "\n");
    print_ops(out, "As read", &model->counts.ops);
    print_ops(out, "Compiled", &summary->ops);
    print_costs(summary, out);
    if (model->program->delegation) {
        int32_t most = is_detailed ? INT32_MAX : MAX_SUMMARY_ITEMS;
        print_regions(summary, out, most);
        print_refusals(&summary->refusals, out, most);
    }
    for (int32_t i = 0; is_detailed && i < summary->graph_count; i++) {
        print_graph(&summary->graphs[i], out);
    }
}
