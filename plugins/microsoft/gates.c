/* The gates around the linear attention of hybrid language models. */
#include "microsoft.h"

static ge_status expand_norm(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ms_wide_input(graph, node, 0), *scale = ms_wide_input(graph, node, 1);
    ge_value *gate = ms_wide_input(graph, node, 2);
    ge_value *rows = ms_concat(graph, 0, GE_EMIT_INTS(graph, -1), ms_length(graph, scale, 0));
    ge_value *y = GE_EMIT(graph, "Reshape", x, rows);
    y = ms_rms_norm(graph, y, scale, -1, ge_node_float(node, "epsilon"));
    y = ge_emit(graph, "Reshape", GE_INPUTS(y, GE_EMIT(graph, "Shape", x)),
                GE_ATTRIBUTES(GE_INT("allowzero", 1)));
    ge_value *factor = GE_EMIT(graph, "Sigmoid", gate);
    if (strcmp(ge_node_string(node, "activation"), "sigmoid") != 0) {
        factor = GE_EMIT(graph, "Mul", gate, factor);
    }
    return ms_replace(graph, node, 0, GE_EMIT(graph, "Mul", y, factor));
}

static ge_status expand_add(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *gate = ge_node_input(node, 2), *weights = ge_node_input(node, 3);
    gate = weights ? GE_EMIT(graph, "Sigmoid", GE_EMIT(graph, "MatMul", gate, weights)) : gate;
    ge_value *term = GE_EMIT(graph, "Mul", ge_node_input(node, 1), gate);
    return ms_replace(graph, node, 0, ms_add(graph, ge_node_input(node, 0), term));
}

static ge_status expand_decay(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    if (ge_node_output(node, 1)) {
        if (!ge_node_input(node, 3)) {
            return ge_graph_fail(graph, GE_INVALID, "the output beta needs the input b");
        }
        ms_replace(graph, node, 1, GE_EMIT(graph, "Sigmoid", ge_node_input(node, 3)));
    }
    ge_value *rate = ms_add(graph, ms_wide_input(graph, node, 0), ge_node_input(node, 1));
    rate = GE_EMIT(graph, "Softplus", rate);
    return ms_replace(graph, node, 0, GE_EMIT(graph, "Mul", rate, ge_node_input(node, 2)));
}

static const ge_op ops[] = {
    MS_OP("GatedRMSNorm", "X:T scale:T gate:T", "Y:T", MS_FLOATS,
          "activation:silu|swish|sigmoid=silu epsilon:float=1e-5",
          "RMSNormalization of each run as long as scale, times the activation of the gate.",
          .expand = expand_norm),
    MS_OP("GatedAdd", "X:T Y:T gate:T gate_weight?:T", "output:T", MS_FLOATS, "",
          "X + Y * gate, or with a weight X + Y * sigmoid(gate gate_weight).",
          .expand = expand_add),
    MS_OP("LinearAttentionGate", "a:T dt_bias:float32 decay_scale:float32 b?:T", "decay:T beta?:T",
          MS_FLOATS, "", "decay_scale * softplus(a + dt_bias), and sigmoid(b).",
          .expand = expand_decay),
};

const ms_family ms_gates_family = {ops, GE_COUNT_OF(ops)};
