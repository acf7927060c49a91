/* Finds a node's op among the families. */
#include "ops.h"

const gpu_op *gpu_find_op(const ge_node *node) {
    static const gpu_op *const families[] = {
        gpu_elementwise_ops, gpu_movement_ops,  gpu_convolution_ops,
        gpu_matmul_ops,      gpu_reduction_ops, gpu_normalization_ops,
        gpu_indexing_ops,    gpu_resize_ops,    gpu_attention_ops};
    const char *name = ge_node_op(node);
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        for (const gpu_op *op = families[i]; op->name; op++) {
            if (strcmp(op->name, name) == 0) {
                return op;
            }
        }
    }
    return NULL;
}
