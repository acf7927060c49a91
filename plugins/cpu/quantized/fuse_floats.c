/* Fuses what follows a quantised GEMM whose result is float: the scaling of integer sums, a bias, a
 * residual and an activation. Each call absorbs one more step. */
#include "conv.h"

static int64_t last_dimension(const ge_value *value) {
    return ge_dimension(ge_value_tensor(value), cpu_rank(value) - 1);
}

/* Whether it has `count` elements, all along its last axis, and leaves y's rank as it is. */
static bool is_row_of(const ge_value *value, int64_t count, const ge_value *y) {
    int32_t rank = cpu_rank(value);
    return count > 0 && rank <= ge_max(cpu_rank(y), 1) &&
           ge_tensor_count(ge_value_tensor(value)) == count &&
           (rank == 0 || last_dimension(value) == count);
}

static void read_operands(const ge_node *node, ge_value *operands[CPU_IN_COUNT]) {
    for (int32_t i = 0; i < CPU_IN_COUNT; i++) {
        operands[i] = ge_node_input(node, i);
    }
}

void cpu_absorb_epilogue(ge_graph *graph, const ge_node *node, int32_t bias) {
    const ge_value *y = ge_node_output(node, 0);
    ge_value *operands[CPU_IN_COUNT];
    cpu_activation activation;
    if (cpu_node_activation(node).kind != CPU_IDENTITY) {
        return;
    }
    read_operands(node, operands);
    const ge_value *activated = cpu_match_activation(y, &activation);
    if (activated) {
        ge_graph_replace(graph, activated,
                         ge_emit_with(graph, ge_node_op(node), node, operands, bias + 2,
                                      GE_ATTRIBUTES(CPU_ACTIVATION_ATTRIBUTES(activation))));
        return;
    }
    const ge_node *add = ge_fusable_reader(y, "Add");
    ge_value *term = ge_other_input(add, y);
    if (!add || operands[bias + 1]) {
        return;
    }
    if (!operands[bias] && is_row_of(term, last_dimension(y), y)) {
        operands[bias] = term;
    } else if (ge_same_shape(ge_value_tensor(term), ge_value_tensor(y))) {
        operands[bias + 1] = term;
    } else {
        return;
    }
    ge_graph_replace(graph, ge_node_output(add, 0),
                     ge_node_output(ge_emit_like(graph, node, operands, bias + 2), 0));
}

/* Cast(sums + bias) * scales, where the bias may be missing. */
static void absorb_scaling(ge_graph *graph, const ge_node *node) {
    const ge_value *sums = ge_node_output(node, 0);
    const ge_node *add = ge_fusable_reader(sums, "Add");
    const ge_value *cast =
        ge_node_output(ge_fusable_reader(add ? ge_node_output(add, 0) : sums, "Cast"), 0);
    const ge_node *product = cpu_is_float(cast) ? ge_fusable_reader(cast, "Mul") : NULL;
    ge_value *operands[CPU_IN_COUNT];
    read_operands(node, operands);
    ge_value *bias = operands[CPU_IN_BIAS] = ge_other_input(add, sums);
    ge_value *scales = operands[CPU_IN_SCALES] = ge_other_input(product, cast);
    if (product && (!bias || is_row_of(bias, last_dimension(sums), sums)) &&
        (is_row_of(scales, 1, sums) || is_row_of(scales, last_dimension(sums), sums))) {
        ge_graph_replace(graph, ge_node_output(product, 0),
                         ge_emit_with(graph, ge_node_op(node), node, operands, CPU_IN_COUNT,
                                      GE_ATTRIBUTES(GE_INT("floats", true))));
    }
}

ge_status cpu_fuse_integer_epilogue(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_type type = ge_value_tensor(ge_node_output(node, 0))->type;
    if (type == GE_INT32) {
        absorb_scaling(graph, node);
    } else if (type == GE_FLOAT32) {
        cpu_absorb_epilogue(graph, node, CPU_IN_SHIFTS);
    }
    return GE_OK;
}
