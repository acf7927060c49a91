/* Turns MatMul and Gemm by constants into cpu.Dense, and fuses what follows into that. */
#include "gemm.h"
#include "graph/activation.h"

typedef struct dense {
    ge_value *operands[DENSE_OPERANDS];
    int32_t gemms;
    bool transposed;
    cpu_activation activation;
} dense;

static dense read_dense(const ge_node *node) {
    dense layer = {.gemms = ge_node_output_count(node),
                   .transposed = ge_node_int(node, "transposed"),
                   .activation = cpu_node_activation(node)};
    for (int32_t i = 0; i < DENSE_OPERANDS; i++) {
        layer.operands[i] = ge_node_input(node, i);
    }
    return layer;
}

static const ge_node *emit_dense(ge_graph *graph, const dense *layer) {
    return ge_emit_node(graph, "cpu.Dense", layer->gemms, layer->operands, DENSE_OPERANDS,
                        GE_ATTRIBUTES(GE_INT("transposed", layer->transposed),
                                      CPU_ACTIVATION_ATTRIBUTES(layer->activation)));
}

static bool are_weights(const ge_value *value) {
    return ge_value_is_constant(value) && cpu_is_float(value) && cpu_rank(value) == 2 &&
           ge_tensor_count(ge_value_tensor(value)) > 0;
}

static ge_value *emit_matmul(ge_graph *graph, ge_value *a, ge_value *b, bool transposed) {
    if (are_weights(b)) {
        dense layer = {.operands = {a, b}, .gemms = 1, .transposed = transposed};
        return ge_node_output(emit_dense(graph, &layer), 0);
    }
    b = transposed ? GE_EMIT(graph, "Transpose", b) : b;
    return GE_EMIT(graph, "MatMul", a, b);
}

ge_status cpu_lower_matmul(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *b = ge_node_input(node, 1);
    /* The Transpose of a large constant is not folded. */
    const ge_node *transpose = ge_produced_by(b, "Transpose");
    int32_t count = 0;
    const int64_t *order = ge_node_ints(transpose, "perm", &count);
    b = transpose ? ge_node_input(transpose, 0) : b;
    if (are_weights(b)) {
        bool transposed = transpose && (count == 0 || order[0] == 1);
        ge_graph_replace(graph, ge_node_output(node, 0),
                         emit_matmul(graph, ge_node_input(node, 0), b, transposed));
    }
    return GE_OK;
}

static ge_value *emit_scaled(ge_graph *graph, ge_value *x, float factor) {
    if (factor == 1) {
        return x;
    }
    ge_value *scalar = ge_emit_scalar(graph, GE_FLOAT32, &factor);
    return GE_EMIT(graph, "Mul", x,
                   cpu_is_float(x) ? scalar : ge_emit_cast(graph, scalar, GE_FLOAT64));
}

ge_status cpu_lower_gemm(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *a = ge_node_input(node, 0), *b = ge_node_input(node, 1), *c = ge_node_input(node, 2);
    float beta = (float)ge_node_float(node, "beta");
    bool is_real = cpu_is_float(a) || ge_value_tensor(a)->type == GE_FLOAT64;
    if (!is_real || cpu_rank(a) > 2 || cpu_rank(b) != 2) {
        return GE_OK;
    }
    a = ge_node_int(node, "transA") ? GE_EMIT(graph, "Transpose", a) : a;
    ge_value *y = emit_matmul(graph, a, b, ge_node_int(node, "transB"));
    y = emit_scaled(graph, y, (float)ge_node_float(node, "alpha"));
    if (c && beta != 0) {
        y = GE_EMIT(graph, "Add", y, emit_scaled(graph, c, beta));
    }
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return GE_OK;
}

/* Whether it has one element for each column of y, and leaves y's shape as it is. */
static bool is_bias(const ge_value *value, const ge_value *y, int64_t columns) {
    const ge_tensor *tensor = ge_value_tensor(value);
    return ge_value_is_constant(value) && tensor->rank >= 1 &&
           tensor->rank <= ge_max(cpu_rank(y), 1) && ge_tensor_count(tensor) == columns &&
           tensor->shape[tensor->rank - 1] == columns;
}

/* Absorbs an Add of `y`, which is the layer's result or that in another shape. */
static void absorb_sum(ge_graph *graph, dense *layer, const ge_value *y, bool is_reshaped) {
    const ge_node *add = ge_fusable_reader(y, "Add");
    if (!add || layer->operands[DENSE_RESIDUAL]) {
        return;
    }
    ge_value *term = ge_other_input(add, y);
    int64_t columns = ge_value_tensor(layer->operands[DENSE_WEIGHTS])->shape[!layer->transposed];
    if (!is_reshaped && !layer->operands[DENSE_BIAS] && is_bias(term, y, columns)) {
        layer->operands[DENSE_BIAS] = term;
    } else if (ge_same_shape(ge_value_tensor(term), ge_value_tensor(y))) {
        layer->operands[DENSE_RESIDUAL] = term;
    } else {
        return;
    }
    ge_graph_replace(graph, ge_node_output(add, 0), ge_node_output(emit_dense(graph, layer), 0));
}

/* Absorbs one more step. Exporters that flatten the rows for a Gemm put a Reshape in between. */
ge_status cpu_fuse_dense_epilogue(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    dense layer = read_dense(node);
    const ge_node *reshape = ge_fusable_reader(ge_node_output(node, 0), "Reshape");
    const ge_value *y = ge_node_output(reshape ? reshape : node, 0);
    if (layer.gemms > 1 || layer.activation.kind != CPU_IDENTITY) {
        return GE_OK;
    }
    const ge_value *activated = cpu_match_activation(y, &layer.activation);
    if (!activated) {
        absorb_sum(graph, &layer, y, reshape);
        return GE_OK;
    }
    ge_value *result = ge_node_output(emit_dense(graph, &layer), 0);
    if (reshape) {
        ge_value *operands[] = {result, ge_node_input(reshape, 1)};
        result = ge_node_output(ge_emit_like(graph, reshape, operands, operands[1] ? 2 : 1), 0);
    }
    ge_graph_replace(graph, activated, result);
    return GE_OK;
}

static bool can_merge(const ge_node *node, const ge_value *x, bool transposed) {
    return ge_node_is(node, "cpu.Dense") && ge_node_output_count(node) == 1 &&
           ge_node_input(node, DENSE_X) == x && !ge_node_input(node, DENSE_RESIDUAL) &&
           cpu_node_activation(node).kind == CPU_IDENTITY &&
           ge_node_int(node, "transposed") == transposed;
}

/* GEMMs of one input, such as queries, keys and values, become one node: its threads then
 * synchronise only once. */
ge_status cpu_merge_dense_siblings(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    dense layer = read_dense(node);
    const ge_value *x = layer.operands[DENSE_X];
    const ge_node *members[DENSE_MAX_GEMMS] = {node};
    if (!can_merge(node, x, layer.transposed)) {
        return GE_OK;
    }
    for (int32_t i = 0; i < CPU_MAX_READERS && layer.gemms < DENSE_MAX_GEMMS; i++) {
        const ge_node *sibling = ge_value_reader(x, i);
        if (sibling != node && can_merge(sibling, x, layer.transposed)) {
            int first = dense_weights(layer.gemms);
            layer.operands[first] = ge_node_input(sibling, DENSE_WEIGHTS);
            layer.operands[first + 1] = ge_node_input(sibling, DENSE_BIAS);
            members[layer.gemms++] = sibling;
        }
    }
    const ge_node *merged = layer.gemms > 1 ? emit_dense(graph, &layer) : NULL;
    for (int32_t i = 0; merged && i < layer.gemms; i++) {
        ge_graph_replace(graph, ge_node_output(members[i], 0), ge_node_output(merged, i));
    }
    return GE_OK;
}
