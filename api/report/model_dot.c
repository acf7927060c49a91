/* A model's picture, in the DOT language of Graphviz.
 *
 * Identifiers are made of numbers alone, so a name from the model is only ever a label's text. */
#include "report.h"

#define MAX_SHOWN_CONSTANTS 4
#define SMALL "<br/><font point-size=\"9\" color=\"#57606a\">"
#define CALL_COLOUR "\"#bc4c00\""

typedef struct identifier {
    char text[48];
} identifier;

/* A graph of the program, or the inside of one of its regions. */
typedef struct scope {
    const ge_graph_summary *summary;
    const struct scope *outer; /* of a region */
    const ge_node *region;
} scope;

static identifier identify(const scope *place, char kind, int32_t index) {
    identifier result;
    const scope *graph = place->outer ? place->outer : place;
    snprintf(result.text, sizeof result.text, "g%d_%d_%c%d", graph->summary->graph->index,
             place->region ? place->region->index + 1 : 0, kind, index);
    return result;
}

static int32_t find_value(ge_value *const *values, const ge_value *value) {
    int32_t index = 0;
    while (values[index] != value) {
        index++;
    }
    return index;
}

/* The box that a value comes from, on whichever side of a region's border that is. */
static identifier source_of(const scope *place, const ge_value *value) {
    const ge_node *producer = value->producer;
    const ge_graph_summary *inside =
        producer ? place->summary->nodes[producer->index].region : NULL;
    if (inside) {
        int32_t output = find_value(producer->outputs, value);
        return source_of(&(scope){inside, place, producer},
                         inside->graph->outputs.items[output].value);
    }
    for (int32_t i = 0; !producer && place->region && i < place->region->input_count; i++) {
        if (place->summary->graph->inputs.items[i].value == value) {
            return source_of(place->outer, place->region->inputs[i]);
        }
    }
    return producer ? identify(place, 'n', producer->index) : identify(place, 'v', value->index);
}

static void print_constant(ge_printer *out, const ge_value *value) {
    const ge_tensor *tensor = &value->constant->tensor;
    ge_print(out, SMALL "%s%s", value->name, value->name ? " = " : "");
    if (ge_tensor_count(tensor) == 1 && tensor->data) {
        ge_print(out, "%s", ge_number_format(tensor->type, tensor->data).text);
    } else {
        ge_print_shape(out, &value->tensor, NULL);
    }
    ge_print(out, "</font>");
}

static void print_edge(ge_printer *out, const scope *place, const ge_value *value,
                       const char *target, bool selects) {
    ge_print(out, "%s -> %s [", source_of(place, value).text, target);
    if (selects) {
        ge_print(out, "color=" CALL_COLOUR);
    } else if (value->producer && value->tensor.rank > 1) {
        ge_print(out, "label=< ");
        ge_print_shape(out, &value->tensor, NULL);
        ge_print(out, ">");
    }
    ge_print(out, "];\n");
}

static const char *call_title(const ge_dispatch *dispatch) {
    if (dispatch->choices.count == 0) {
        return dispatch->over > 0 ? "Map" : "Call";
    }
    return dispatch->choices.items[0].is_switch ? "Switch, Call" : "Case, Call";
}

static void print_node(ge_printer *out, const scope *place, const ge_node_summary *entry) {
    const ge_node *node = entry->node;
    const char *name = ge_node_label(node);
    ge_print(out, "%s [label=<<b>%s</b>", identify(place, 'n', node->index).text,
             node->dispatch ? call_title(node->dispatch) : entry->op);
    if (name != node->schema->op.name && *name) {
        ge_print(out, "<br/>%s", name);
    }
    for (int32_t i = 0, shown = 0; i < node->input_count && shown < MAX_SHOWN_CONSTANTS; i++) {
        if (node->inputs[i] && node->inputs[i]->constant) {
            print_constant(out, node->inputs[i]);
            shown++;
        }
    }
    if (node->refusal && *node->refusal) {
        ge_print(out, SMALL "%s</font>", node->refusal);
    }
    ge_print(out, ">, fillcolor=\"%s\"];\n", node->dispatch ? "#ffe2c2" : "#ddecff");
}

static void print_port(ge_printer *out, const char *box, const ge_graph_port *port, int32_t index) {
    const ge_value *value = port->value;
    const char *name = port->port.name && *port->port.name ? port->port.name : value->name;
    ge_print(out, "%s [style=\"rounded,filled\", fillcolor=white, label=<", box);
    if (name && *name) {
        ge_print(out, "%s", name);
    } else {
        ge_print(out, "#%d", index);
    }
    if (value->constant) {
        print_constant(out, value);
    } else if (value->graph->index == 0) {
        ge_print(out, SMALL);
        ge_print_shape(out, &value->tensor, port->port.dimension_names);
        ge_print(out, "</font>");
    }
    ge_print(out, ">];\n");
}

static void print_boxes(ge_printer *out, const scope *place) {
    for (int32_t i = 0; i < place->summary->graph->nodes.count; i++) {
        const ge_node_summary *entry = &place->summary->nodes[i];
        if (!entry->region) {
            print_node(out, place, entry);
            continue;
        }
        ge_print(
            out,
            "subgraph cluster_region%d {\nlabel=<region %d: <b>%s</b>>; fillcolor=\"#dafbe1\"; "
            "color=\"#1a7f37\";\n",
            entry->region_number, entry->region_number, entry->kernel);
        print_boxes(out, &(scope){entry->region, place, entry->node});
        ge_print(out, "}\n");
    }
}

static bool is_selector(const ge_node *node, int32_t input) {
    for (int32_t i = 0; node->dispatch && i < node->dispatch->choices.count; i++) {
        if (node->dispatch->choices.items[i].selector == input) {
            return true;
        }
    }
    return false;
}

static void print_edges(ge_printer *out, const scope *place) {
    for (int32_t i = 0; i < place->summary->graph->nodes.count; i++) {
        const ge_node_summary *entry = &place->summary->nodes[i];
        const ge_node *node = entry->node;
        if (entry->region) {
            print_edges(out, &(scope){entry->region, place, node});
        }
        for (int32_t k = 0; !entry->region && k < node->input_count; k++) {
            if (node->inputs[k] && !node->inputs[k]->constant) {
                print_edge(out, place, node->inputs[k], identify(place, 'n', i).text,
                           is_selector(node, k));
            }
        }
    }
}

static void print_graph(ge_printer *out, const scope *place) {
    const ge_graph *graph = place->summary->graph;
    bool is_main = graph->index == 0;
    if (!is_main) {
        ge_print(out, "subgraph cluster%d {\nlabel=<<i>%s </i>>;\n", graph->index, graph->name);
        if (graph->inputs.count == 0) {
            ge_print(out, "entry%d [shape=point];\n", graph->index);
        }
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_graph_port *input = &graph->inputs.items[i];
        if (!input->value->constant) {
            print_port(out, identify(place, 'v', input->value->index).text, input, i);
        }
    }
    print_boxes(out, place);
    print_edges(out, place);
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        const ge_graph_port *output = &graph->outputs.items[i];
        identifier box = identify(place, 'o', i);
        print_port(out, box.text, output, i);
        if (!output->value->constant) {
            ge_print(out, "%s -> %s;\n", source_of(place, output->value).text, box.text);
        }
        if (i >= graph->outputs.count - graph->state_count) {
            int32_t state = graph->inputs.count - (graph->outputs.count - i);
            ge_print(out, "%s -> %s [style=dotted, constraint=false, label=< next run>];\n",
                     box.text, identify(place, 'v', graph->inputs.items[state].value->index).text);
        }
    }
    ge_print(out, "%s\n", is_main ? "" : "}");
}

/* The values of the first selector that lead straight to a branch. */
static void print_condition(ge_printer *out, const ge_dispatch *dispatch, int32_t branch) {
    const ge_choice *choice = dispatch->choices.items;
    for (int32_t i = 0; dispatch->choices.count > 0 && i < choice->target_count; i++) {
        if (choice->targets[i] == branch && choice->is_switch) {
            ge_print(out, "%s ", i == 0 ? "true" : "false");
        } else if (choice->targets[i] == branch) {
            ge_print(out, "%d ", i);
        }
    }
}

static void print_calls(ge_printer *out, const ge_summary *summary, const ge_node *node) {
    const scope caller = {.summary = &summary->graphs[node->graph->index]};
    for (int32_t i = 0; node->dispatch && i < node->dispatch->branches.count; i++) {
        const ge_graph *graph = node->dispatch->branches.items[i].graph;
        const scope callee = {.summary = &summary->graphs[graph->index]};
        ge_print(out, "%s -> ", identify(&caller, 'n', node->index).text);
        if (graph->inputs.count > 0) {
            ge_print(out, "%s", identify(&callee, 'v', graph->inputs.items[0].value->index).text);
        } else {
            ge_print(out, "entry%d", graph->index);
        }
        ge_print(out, " [style=dashed, color=" CALL_COLOUR ", fontcolor=" CALL_COLOUR);
        if (graph != node->graph) {
            ge_print(out, ", lhead=cluster%d, minlen=2", graph->index);
        }
        ge_print(out, "%s, label=< ",
                 graph->index <= node->graph->index ? ", constraint=false" : "");
        print_condition(out, node->dispatch, i);
        ge_print(out, ">];\n");
    }
}

void ge_summary_print_dot(const ge_summary *summary, ge_printer *out) {
    ge_print(out, "digraph model {\n"
                  "graph [compound=true, ranksep=0.3, nodesep=0.3, fontname=Helvetica, "
                  "fontsize=11, labeljust=l, style=\"rounded,filled\", fillcolor=\"#f6f8fa\", "
                  "color=\"#afb8c1\"];\n"
                  "node [shape=box, style=filled, height=0.3, width=0.4, fontname=Helvetica, "
                  "fontsize=11, color=\"#57606a\"];\n"
                  "edge [arrowsize=0.6, fontname=Helvetica, fontsize=9, color=\"#57606a\", "
                  "fontcolor=\"#57606a\"];\n");
    for (int32_t i = 0; i < summary->graph_count; i++) {
        print_graph(out, &(scope){.summary = &summary->graphs[i]});
    }
    for (int32_t i = 0; i < summary->graph_count; i++) {
        const ge_graph *graph = summary->graphs[i].graph;
        for (int32_t k = 0; k < graph->nodes.count; k++) {
            print_calls(out, summary, graph->nodes.items[k]);
        }
    }
    ge_print(out, "}\n");
}
