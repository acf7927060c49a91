/* Resolves the names of ONNX values. What a subgraph reads from outside becomes its input. */
#include "import.h"

enum { MAX_DEPTH = 64 };

ge_status onnx_scope_open(onnx_scope *scope, onnx_scope *parent, const char *name,
                          bool is_function) {
    *scope = (onnx_scope){.model = parent->model,
                          .context = parent->context,
                          .graph = parent->graph,
                          .parent = parent,
                          .depth = parent->depth + 1};
    if (scope->depth > MAX_DEPTH) {
        return ge_graph_fail(parent->graph, GE_LIMIT,
                             "subgraphs and functions nest more than %d deep at '%s'", MAX_DEPTH,
                             name);
    }
    if (!is_function) {
        scope->graph = ge_graph_add_subgraph(parent->graph, name);
    }
    return ge_graph_status(parent->graph);
}

void onnx_define(onnx_scope *scope, const char *name, ge_value *value) {
    if (ge_map_get(&scope->values, name)) {
        ge_graph_fail(scope->graph, GE_INVALID, "the value '%s' is defined twice", name);
    }
    ge_graph_map_put(scope->graph, &scope->values, name, value);
}

onnx_parameter *onnx_add_parameter(onnx_scope *scope, const char *name, ge_value *outer) {
    onnx_parameter *parameter = ge_graph_allocate(scope->graph, 1, sizeof *parameter);
    if (!parameter) {
        return NULL;
    }
    ge_port port = {.size = sizeof port, .name = name ? name : "value", .tensor.rank = GE_UNKNOWN};
    parameter->outer = outer;
    parameter->inner = parameter->next = ge_graph_add_input(scope->graph, &port);
    *(scope->last_parameter ? &scope->last_parameter->link : &scope->first_parameter) = parameter;
    scope->last_parameter = parameter;
    scope->parameter_count++;
    return parameter;
}

ge_value *onnx_capture(onnx_scope *scope, ge_value *outer) {
    if (ge_value_is_constant(outer)) {
        return ge_graph_share_constant(scope->graph, outer);
    }
    onnx_parameter *parameter = onnx_add_parameter(scope, ge_value_name(outer), outer);
    return parameter ? parameter->inner : NULL;
}

/* Passes a value of the scope `from` down through each subgraph between that and `scope`. */
static ge_value *pass_down(onnx_scope *scope, const onnx_scope *from, ge_value *value) {
    if (scope == from) {
        return value;
    }
    value = pass_down(scope->parent, from, value);
    return scope->graph == scope->parent->graph ? value : onnx_capture(scope, value);
}

ge_value *onnx_lookup(onnx_scope *scope, const char *name) {
    ge_value *value = ge_map_get(&scope->values, name);
    if (value) {
        return value;
    }
    if (ge_map_get(&scope->initializers, name)) {
        value = onnx_read_initializer(scope, name);
    } else if (scope->outer) {
        value = pass_down(scope, scope->outer, onnx_lookup(scope->outer, name));
    } else {
        ge_graph_fail(scope->graph, GE_INVALID,
                      "the value '%s' is read, but no input, initializer or node defines it", name);
    }
    ge_graph_map_put(scope->graph, &scope->values, name, value);
    return value;
}

ge_value *onnx_operand(onnx_scope *scope, const char *name) {
    if (!*name) {
        return NULL;
    }
    bool is_omitted = ge_map_get(&scope->context->omitted, name);
    for (const onnx_scope *outer = scope; is_omitted && outer; outer = outer->outer) {
        is_omitted = !ge_map_get(&outer->values, name) && !ge_map_get(&outer->initializers, name);
    }
    return is_omitted ? NULL : onnx_lookup(scope, name);
}
