/* Lowers FlexAttention: to Attention, or else to products and a Softmax with the node's modifier
 * graphs inlined between them. */
#include "import.h"

enum { OPSET_WITH_ATTENTION = 23 };

static const char *const modifiers[] = {"score_mod", "prob_mod"};

static ge_value *reshape(ge_graph *graph, ge_value *x, ge_value *const *parts, int32_t count) {
    ge_value *shape = ge_emit(graph, "Concat", parts, count, GE_ATTRIBUTES(GE_INT("axis", 0)));
    return ge_emit_reshape(graph, x, shape);
}

/* Both are [batch, heads, rows, columns], and a group of `a`'s heads shares each one of `b`. */
static ge_value *multiply_groups(ge_graph *graph, ge_value *a, ge_value *b) {
    ge_value *group = GE_EMIT(graph, "Div", ge_emit_dimensions(graph, a, 1, 2),
                              ge_emit_dimensions(graph, b, 1, 2));
    ge_value *grouped = reshape(
        graph, a,
        GE_INPUTS(ge_emit_dimensions(graph, b, 0, 2), group, ge_emit_dimensions(graph, a, 2, 4)));
    ge_value *shared = GE_EMIT(graph, "Unsqueeze", b, GE_EMIT_INTS(graph, 2));
    return reshape(
        graph, GE_EMIT(graph, "MatMul", grouped, shared),
        GE_INPUTS(ge_emit_dimensions(graph, a, 0, 3), ge_emit_dimensions(graph, b, 3, 4)));
}

static proto_bytes attribute(onnx_scope *scope, const onnx_node *node, const char *name) {
    return onnx_find_attribute(scope, node->message, name).message;
}

static ge_value *modify(onnx_scope *scope, const onnx_node *node, const char *name, ge_value *x) {
    onnx_scope inlined;
    if (!attribute(scope, node, name).at || onnx_scope_open(&inlined, scope, name, true) != GE_OK) {
        return x;
    }
    ge_value **outputs = onnx_import_subgraph(&inlined, node, name, &x, 1, 1);
    return outputs ? outputs[0] : NULL;
}

/* The type that the modifiers work in. They declare it, whereas Q's is not known yet. */
static ge_type find_precision(onnx_scope *scope, const onnx_node *node) {
    int64_t type = proto_int(attribute(scope, node, "softmax_precision"), ATTRIBUTE_INT, 0);
    for (size_t i = 0; !type && i < GE_COUNT_OF(modifiers); i++) {
        proto_bytes body = proto_child(attribute(scope, node, modifiers[i]), ATTRIBUTE_GRAPH);
        type = onnx_port(proto_last(body, GRAPH_INPUT), NULL).tensor.type;
    }
    return type ? (ge_type)type : GE_FLOAT32;
}

static ge_value *emit_modified(onnx_scope *scope, const onnx_node *node, proto_bytes scale) {
    ge_graph *graph = scope->graph;
    ge_type type = find_precision(scope, node);
    ge_value *q = ge_emit_cast(graph, node->inputs[0], type);
    ge_value *k = ge_emit(graph, "Transpose", GE_INPUTS(ge_emit_cast(graph, node->inputs[1], type)),
                          GE_ATTRIBUTES(GE_INTS("perm", 4, ((const int64_t[]){0, 1, 3, 2}))));
    ge_value *factor;
    if (scale.at) {
        factor = ge_emit_scalar(graph, GE_FLOAT32, &(float){proto_float(scale, ATTRIBUTE_FLOAT)});
    } else {
        ge_value *size = ge_emit_cast(graph, ge_emit_dimensions(graph, q, 3, 4), GE_FLOAT64);
        factor = GE_EMIT(graph, "Reciprocal", GE_EMIT(graph, "Sqrt", size));
    }
    q = GE_EMIT(graph, "Mul", q, ge_emit_cast(graph, factor, type));
    ge_value *scores = modify(scope, node, modifiers[0], multiply_groups(graph, q, k));
    ge_value *weights = modify(scope, node, modifiers[1], GE_EMIT(graph, "Softmax", scores));
    ge_value *y = multiply_groups(graph, weights, ge_emit_cast(graph, node->inputs[2], type));
    return GE_EMIT(graph, "CastLike", y, node->inputs[2]);
}

ge_status onnx_lower_flex_attention(onnx_scope *scope, const onnx_node *node) {
    if (node->input_count != 3 || node->output_count != 1) {
        return onnx_node_fail(node, "it needs the inputs Q, K and V, and one output");
    }
    proto_bytes scale = attribute(scope, node, "scale");
    if (attribute(scope, node, modifiers[0]).at || attribute(scope, node, modifiers[1]).at) {
        ge_value *y = emit_modified(scope, node, scale);
        onnx_emit_into(scope->graph, "Identity", node->name, y, node->outputs, 1);
        return ge_graph_status(scope->graph);
    }
    ge_node_spec spec = {.size = sizeof spec,
                         .op = "Attention",
                         .opset = OPSET_WITH_ATTENTION,
                         .name = node->name,
                         .inputs = node->inputs,
                         .input_count = 3,
                         .outputs = node->outputs,
                         .output_count = 1,
                         .attributes = &GE_FLOAT("scale", proto_float(scale, ATTRIBUTE_FLOAT)),
                         .attribute_count = scale.at != NULL};
    ge_graph_add_node(scope->graph, &spec);
    return ge_graph_status(scope->graph);
}
