/* Carries a block in a node's operands and attributes. */
#include "block.h"

enum { PARAM_INTS = sizeof(cpu_block_params) / sizeof(int64_t), ACTIVATION_FLOATS = 3 };

bool cpu_block_read(const ge_node *node, cpu_block *block) {
    if (!ge_node_is(node, "cpu.Conv") && !ge_node_is(node, "cpu.Channelwise") &&
        !ge_node_is(node, "cpu.Block")) {
        return false;
    }
    memcpy(&block->params, ge_node_attribute(node, "block")->pointer, sizeof block->params);
    const float *numbers = ge_node_attribute(node, "activations")->pointer;
    for (int i = 0; i < CPU_LAYERS; i++, numbers += ACTIVATION_FLOATS) {
        block->activations[i] =
            (cpu_activation){(cpu_activation_kind)numbers[0], numbers[1], numbers[2], NULL};
    }
    for (int i = 0; i < CPU_OPERANDS; i++) {
        block->operands[i] = ge_node_input(node, i);
    }
    block->has_mean = ge_node_output(node, 1);
    return true;
}

/* The three names are one op, and tell the reader of a profile what it holds. */
static const char *name_of(const cpu_block_params *params) {
    if (!cpu_block_has(params, CPU_MIDDLE)) {
        return "cpu.Conv";
    }
    bool is_alone = !cpu_block_has(params, CPU_FIRST) && !cpu_block_has(params, CPU_LAST);
    return is_alone ? "cpu.Channelwise" : "cpu.Block";
}

const ge_node *cpu_block_emit(ge_graph *graph, const cpu_block *block) {
    int64_t params[PARAM_INTS];
    float numbers[CPU_LAYERS][ACTIVATION_FLOATS];
    memcpy(params, &block->params, sizeof params);
    for (int i = 0; i < CPU_LAYERS; i++) {
        numbers[i][0] = (float)block->activations[i].kind;
        numbers[i][1] = block->activations[i].alpha;
        numbers[i][2] = block->activations[i].beta;
    }
    return ge_emit_node(
        graph, name_of(&block->params), 1 + block->has_mean, block->operands, CPU_OPERANDS,
        GE_ATTRIBUTES(GE_INTS("block", PARAM_INTS, params),
                      GE_FLOATS("activations", CPU_LAYERS * ACTIVATION_FLOATS, numbers)));
}
