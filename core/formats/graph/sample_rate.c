/* Gives the inputs of a model their sample rates, from the graphs that it calls and the caller. */
#include "reader.h"

#define SAMPLE_RATE_RULE "a whole number of Hz from 1 to 10000000, such as 16000"

static bool parse_rate(const char *text, int64_t *rate) {
    return ge_number_parse(text, GE_INT64, rate) && *rate >= 1 && *rate <= GE_MAX_SAMPLE_RATE;
}

ge_status ge_read_sample_rate(ge_module *module, const ge_tree *rate, ge_port *port) {
    return rate->kind == GE_TREE_TEXT && parse_rate(rate->text, &port->sample_rate)
               ? GE_OK
               : ge_tree_mismatch(module, rate, "'sample_rate'", SAMPLE_RATE_RULE);
}

/* The rate of the subgraph's input that this operand fills, or 0. */
static int64_t callee_rate(const ge_use *use) {
    ge_builtin builtin = use->node->schema->builtin;
    if (builtin == GE_BUILTIN_NONE ||
        (builtin == GE_BUILTIN_WHILE && use->slot >= use->node->output_count)) {
        return 0;
    }
    const ge_attribute *callee =
        ge_ir_attribute(use->node, builtin == GE_BUILTIN_WHILE ? "body" : "graph");
    const ge_graph *graph = callee ? callee->pointer : NULL;
    return graph && use->slot < graph->inputs.count
               ? graph->inputs.items[use->slot].port.sample_rate
               : 0;
}

static ge_status inherit(ge_module *module, ge_graph_port *input) {
    int64_t *own = &input->port.sample_rate;
    for (int32_t i = 0; i < input->value->uses.count; i++) {
        int64_t rate = callee_rate(&input->value->uses.items[i]);
        if (rate && *own && rate != *own) {
            return GE_FAIL_AT(&module->error, GE_INVALID, &input->location,
                              "input '%s' goes to subgraphs that take sound at %" PRId64
                              " and at %" PRId64 " Hz; give it a sample_rate",
                              input->port.name, *own, rate);
        }
        *own = rate ? rate : *own;
    }
    return GE_OK;
}

/* Callees mostly follow their callers, so one pass from the last graph nearly always does it. */
static ge_status inherit_all(ge_module *module) {
    bool has_changed = true;
    for (int32_t pass = 0; has_changed && pass < GE_MAX_GRAPH_NESTING; pass++) {
        has_changed = false;
        for (int32_t i = module->graphs.count; i-- > 0;) {
            ge_graph *graph = module->graphs.items[i];
            for (int32_t j = 0; j < graph->inputs.count; j++) {
                ge_graph_port *input = &graph->inputs.items[j];
                if (!input->port.sample_rate) {
                    GE_TRY(inherit(module, input));
                    has_changed = has_changed || input->port.sample_rate;
                }
            }
        }
    }
    return GE_OK;
}

/* The rate is a fact about the model, so another one is most likely that of the user's file. */
static ge_status set_rate(ge_module *module, ge_port *port, int64_t rate) {
    if (port->sample_rate && port->sample_rate != rate) {
        return GE_FAIL(&module->error, GE_INVALID,
                       "input '%s' takes sound at %" PRId64 " Hz, not %" PRId64
                       "; a file of another rate is resampled without --sample-rate",
                       port->name, port->sample_rate, rate);
    }
    port->sample_rate = rate;
    return GE_OK;
}

static bool can_take_sound(const ge_port *port) {
    ge_type type = port->tensor.type;
    return port->tensor.rank != 0 && (ge_type_is_float(type) || type == GE_INT16);
}

/* The inputs that state no rate get it. If there are none, the others must agree with it. */
static ge_status set_unnamed(ge_graph *graph, int64_t rate) {
    bool has_unset = false;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_port *port = &graph->inputs.items[i].port;
        has_unset = has_unset || (can_take_sound(port) && !port->sample_rate);
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        ge_port *port = &graph->inputs.items[i].port;
        if (can_take_sound(port) && !(has_unset && port->sample_rate)) {
            GE_TRY(set_rate(graph->module, port, rate));
        }
    }
    return GE_OK;
}

static ge_status apply(ge_graph *graph, const char *request) {
    ge_module *module = graph->module;
    const char *equals = strrchr(request, '=');
    int64_t rate = 0;
    if (!parse_rate(equals ? equals + 1 : request, &rate)) {
        return GE_FAIL(&module->error, GE_INVALID,
                       "the sample rate in '%s' must be " SAMPLE_RATE_RULE, request);
    }
    if (!equals) {
        return set_unnamed(graph, rate);
    }
    const char *name = ge_arena_format(&module->arena, "%.*s", (int)(equals - request), request);
    if (!name) {
        return ge_module_fail_memory(module);
    }
    ge_graph_port *input = ge_graph_find_input(graph, name);
    return input ? set_rate(module, &input->port, rate) : GE_INVALID;
}

ge_status ge_module_set_sample_rates(ge_module *module, const char *const *requests) {
    GE_TRY(inherit_all(module));
    for (int is_named = 1; is_named >= 0; is_named--) {
        for (const char *const *at = requests; at && *at; at++) {
            if ((strchr(*at, '=') != NULL) == is_named) {
                GE_TRY(apply(module->graphs.items[0], *at));
            }
        }
    }
    return GE_OK;
}
