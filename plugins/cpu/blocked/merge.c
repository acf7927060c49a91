/* Joins the cpu.BlockedMatMul nodes of one input, which is then staged only once. */
#include "blocked.h"
#include "graph/activation.h"

static bool is_alone(const ge_node *node) {
    return ge_node_is(node, "cpu.BlockedMatMul") && ge_node_output_count(node) == 1 &&
           !ge_node_input(node, BLOCKED_RESIDUAL);
}

static bool can_follow(const ge_node *node, const ge_node *first) {
    static const char *const equal[] = {"K",          "bits",          "packed",       "transposed",
                                        "block_size", "column_stride", "block_stride", "rounds"};
    const ge_value *bias = ge_node_input(node, BLOCKED_BIAS);
    bool fits = node != first && is_alone(node) && (!bias || ge_value_is_constant(bias)) &&
                cpu_node_activation(node).kind == CPU_IDENTITY &&
                ge_node_input(node, BLOCKED_X) == ge_node_input(first, BLOCKED_X) &&
                ge_value_tensor(ge_node_input(node, BLOCKED_W))->type ==
                    ge_value_tensor(ge_node_input(first, BLOCKED_W))->type;
    for (size_t i = 0; fits && i < GE_COUNT_OF(equal); i++) {
        fits = ge_node_int(node, equal[i]) == ge_node_int(first, equal[i]);
    }
    return fits;
}

ge_status cpu_merge_blocked_siblings(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *members[BLOCKED_MAX_GEMMS] = {node};
    ge_value *operands[BLOCKED_MAX_GEMMS * BLOCKED_STRIDE] = {ge_node_input(node, BLOCKED_X)};
    const ge_value *bias = ge_node_input(node, BLOCKED_BIAS);
    int32_t gemms = 1, stated = 0;
    if (!is_alone(node) || (bias && !ge_value_is_constant(bias))) {
        return GE_OK;
    }
    for (int32_t i = 0; i < CPU_MAX_READERS && gemms < BLOCKED_MAX_GEMMS; i++) {
        members[gemms] = ge_value_reader(operands[BLOCKED_X], i);
        gemms += can_follow(members[gemms], node);
    }
    const ge_attribute *own = ge_node_attributes(node, &stated);
    ge_attribute *attributes = ge_graph_allocate(graph, stated + gemms, sizeof *attributes);
    if (gemms == 1 || !attributes) {
        return GE_OK;
    }
    memcpy(attributes, own, (size_t)stated * sizeof *own);
    for (int32_t i = 0; i < gemms; i++) {
        for (int32_t operand = BLOCKED_W; operand <= BLOCKED_BIAS; operand++) {
            operands[i * BLOCKED_STRIDE + operand] = ge_node_input(members[i], operand);
        }
        if (i > 0) {
            attributes[stated++] = GE_INT(i == 1 ? "N2" : "N3", cpu_blocked_columns(members[i], 0));
        }
    }
    const ge_node *merged = ge_emit_node(graph, "cpu.BlockedMatMul", gemms, operands,
                                         GE_COUNT_OF(operands), attributes, stated);
    for (int32_t i = 0; merged && i < gemms; i++) {
        ge_graph_replace(graph, ge_node_output(members[i], 0), ge_node_output(merged, i));
    }
    return GE_OK;
}
