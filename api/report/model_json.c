/* A model's report for scripts. docs/command-line.md lists its keys. */
#include "report.h"

#include <math.h>

static void print_amount(ge_printer *out, const char *key, double amount) {
    if (amount < 0) {
        ge_print(out, "\"%s\": null", key);
    } else {
        ge_print(out, "\"%s\": %.0f", key, amount);
    }
}

/* Leaves the object open. */
static void print_tensor(ge_printer *out, const char *name, const ge_tensor *tensor,
                         const char *const *dimension_names) {
    int32_t rank = ge_type_is_container(tensor->type) ? GE_UNKNOWN : tensor->rank;
    ge_print(out, "{\"name\": ");
    ge_print_json(out, name);
    ge_print(out, ", \"type\": \"%s\", \"shape\": %s", ge_type_text(tensor->type).text,
             rank < 0 ? "null" : "[");
    for (int32_t axis = 0; axis < rank; axis++) {
        ge_print_comma(out, axis);
        if (tensor->shape[axis] >= 0) {
            ge_print(out, "%lld", (long long)tensor->shape[axis]);
        } else {
            ge_print_json(out, dimension_names ? dimension_names[axis] : NULL);
        }
    }
    ge_print(out, "%s", rank < 0 ? "" : "]");
}

static void print_ports(ge_printer *out, const char *key, const ge_port *ports, size_t count) {
    ge_print(out, "\"%s\": [", key);
    for (const ge_port *port = ports; port < ports + count; port++) {
        ge_print_comma(out, port - ports);
        print_tensor(out, port->name, &port->tensor, port->dimension_names);
        if (port->scale != 0 && isfinite(port->scale)) {
            ge_print(out, ", \"scale\": %s, \"zero_point\": %lld",
                     ge_number_format(GE_FLOAT64, &port->scale).text, (long long)port->zero_point);
        }
        if (port->sample_rate) {
            ge_print(out, ", \"sample_rate\": %lld", (long long)port->sample_rate);
        }
        if (port->tensor.data) {
            ge_print(out, ", \"optional\": true");
        }
        ge_print(out, "}");
    }
    ge_print(out, "],\n ");
}

static void print_ops(ge_printer *out, const char *key, const ge_histogram *ops) {
    ge_print(out, "\"%s\": {", key);
    for (int32_t i = 0; i < ops->list.count; i++) {
        ge_print_comma(out, i);
        ge_print(out, "\"%s\": %lld", ops->list.items[i]->name,
                 (long long)ops->list.items[i]->count);
    }
    ge_print(out, "},\n ");
}

static void print_operands(ge_printer *out, const char *key, ge_value *const *values,
                           int32_t count) {
    ge_print(out, ", \"%s\": [", key);
    for (int32_t i = 0; i < count; i++) {
        ge_print_comma(out, i);
        if (values[i]) {
            print_tensor(out, values[i]->name, &values[i]->tensor, NULL);
        }
        ge_print(out, "%s", values[i] ? "}" : "null");
    }
    ge_print(out, "]");
}

/* Where a node stands in the flat list of all nodes. */
typedef struct placement {
    int32_t graph, region;
    int64_t *count; /* of the nodes before it */
} placement;

static void print_node(ge_printer *out, const ge_node_summary *entry, placement place) {
    const ge_node *node = entry->node;
    ge_print(out, "%s\n  {\"name\": \"%s\", \"op\": \"%s\", \"graph\": %d, \"kernel\": \"%s\", ",
             (*place.count)++ ? "," : "", ge_node_label(node), entry->op, place.graph,
             entry->kernel);
    print_amount(out, "flops", entry->flops);
    if (place.region) {
        ge_print(out, ", \"region\": %d", place.region);
    }
    if (node->dispatch) {
        ge_print(out, ", \"calls\": [");
        for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
            ge_print_comma(out, i);
            ge_print(out, "%d", node->dispatch->branches.items[i].graph->index);
        }
        ge_print(out, "]");
    }
    print_operands(out, "inputs", node->inputs, node->input_count);
    print_operands(out, "outputs", node->outputs, node->output_count);
    ge_print(out, "}");
}

static void print_nodes(ge_printer *out, const ge_graph_summary *graph, placement place) {
    for (int32_t i = 0; i < graph->graph->nodes.count; i++) {
        const ge_node_summary *entry = &graph->nodes[i];
        if (entry->region) {
            print_nodes(out, entry->region,
                        (placement){place.graph, entry->region_number, place.count});
        } else {
            print_node(out, entry, place);
        }
    }
}

static void print_regions(const ge_summary *summary, ge_printer *out) {
    ge_print(out, ",\n \"regions\": [");
    for (int32_t i = 0; i < summary->regions.count; i++) {
        const ge_node_summary *entry = summary->regions.items[i];
        ge_print_comma(out, i);
        ge_print(out, "{\"region\": %d, \"delegate\": \"%s\", \"node_count\": %d, ", i + 1,
                 entry->kernel, entry->region->graph->nodes.count);
        print_amount(out, "flops", entry->flops);
        ge_print(out, "}");
    }
    ge_print(out, "]");
}

static void print_refusals(const ge_delegation *delegation, ge_printer *out) {
    ge_print(out, ",\n \"refused\": [");
    for (int32_t i = 0; delegation && i < delegation->refusals.count; i++) {
        const ge_refused_node *refusal = &delegation->refusals.items[i];
        ge_print(out, "%s\n  {\"name\": \"%s\", \"op\": \"%s\", \"reason\": \"%s\"}", i ? "," : "",
                 refusal->node, refusal->op, refusal->reason);
    }
    ge_print(out, "]");
}

void ge_summary_print_json(const ge_summary *summary, ge_printer *out) {
    const ge_model *model = summary->model;
    ge_print(out, "{");
    print_ports(out, "inputs", model->inputs, model->input_count);
    print_ports(out, "outputs", model->outputs, model->output_count);
    print_ports(out, "state", model->states, model->state_count);
    print_ops(out, "ops", &model->counts.ops);
    print_ops(out, "compiled_ops", &summary->ops);
    ge_print(out, "\"parameters\": %.0f, \"parameter_bytes\": %.0f, ", model->counts.parameters,
             model->counts.parameter_bytes);
    print_amount(out, "flops", summary->graphs[0].flops);
    ge_print(out, ", \"nodes_without_flops\": %lld, ", (long long)summary->uncounted_nodes);
    print_amount(out, "planned_bytes", summary->planned_bytes);
    print_regions(summary, out);
    print_refusals(model->program->delegation, out);
    ge_print(out, ",\n \"graphs\": [");
    for (int32_t i = 0; i < summary->graph_count; i++) {
        ge_print_comma(out, i);
        ge_print(out, "\"%s\"", summary->graphs[i].graph->name);
    }
    ge_print(out, "],\n \"nodes\": [");
    int64_t count = 0;
    for (int32_t i = 0; i < summary->graph_count; i++) {
        print_nodes(out, &summary->graphs[i], (placement){i, 0, &count});
    }
    ge_print(out, "]}\n");
}
