/* MatMul and Gemm. */
#include "ops.h"

static void lower_matmul(const gpu_call *call) {
    gpu_view a = call->in[0], b = call->in[1];
    a = a.rank == 1 ? gpu_insert_axis(a, 0, 1) : a;
    b = b.rank == 1 ? gpu_insert_axis(b, 1, 1) : b;
    call->out[0] = gpu_reshape(call->builder, gpu_multiply(call->builder, a, b), call->out[0]);
}

static gpu_view read_matrix(const gpu_call *call, int32_t input, const char *is_transposed) {
    return gpu_move_axis(call->in[input], ge_node_int(call->node, is_transposed) != 0, 0);
}

static void lower_gemm(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    if (call->in[0].rank != 2 || call->in[1].rank != 2) {
        gpu_decline(builder, "its operands are not matrices");
        return;
    }
    double alpha = ge_node_float(call->node, "alpha"), beta = ge_node_float(call->node, "beta");
    gpu_view y =
        gpu_multiply(builder, read_matrix(call, 0, "transA"), read_matrix(call, 1, "transB"));
    y = alpha == 1 ? y : gpu_apply_number(builder, GPU_MULTIPLY, y, alpha);
    call->out[0] =
        call->in[2].buffer && beta != 0
            ? GPU_APPLY(builder, GPU_MULTIPLY_ADD, call->in[2], gpu_number(builder, beta), y)
            : y;
}

const gpu_op gpu_matmul_ops[] = {
    {"MatMul", lower_matmul, .refuse = gpu_refuse_integers},
    {"Gemm", lower_gemm, .refuse = gpu_refuse_integers},
    {0},
};
