/* The inner loops and the requantisation of the reference convolutions and MatMul ops. */
#include "gemm.h"

#define BLOCK 256

ops_gemm_operands ops_find_gemm_operands(const ge_call *call) {
    const ge_tensor *const *in = call->in;
    switch (ops_variant(call)) {
    case GEMM_INTEGER:
        return (ops_gemm_operands){.a = in[0], .b = in[1], .a_zero = in[2], .b_zero = in[3]};
    case GEMM_QUANTIZED:
        return (ops_gemm_operands){.a = in[0],
                                   .a_scale = in[1],
                                   .a_zero = in[2],
                                   .b = in[3],
                                   .b_scale = in[4],
                                   .b_zero = in[5],
                                   .y_scale = in[6],
                                   .y_zero = in[7],
                                   .bias = call->in_count > 8 ? in[8] : NULL};
    case GEMM_DEFORMED:
        return (ops_gemm_operands){.a = in[0], .b = in[1], .bias = in[3]};
    default:
        return (ops_gemm_operands){
            .a = in[0], .b = in[1], .bias = call->in_count > 2 ? in[2] : NULL};
    }
}

void ops_accumulate(const ge_call *call, double sums[GEMM_LANES], const ge_tensor *operand,
                    int64_t first, int64_t step, double zero, int64_t count, const double *rows) {
    double block[BLOCK];
    double lanes[GEMM_LANES];
    memcpy(lanes, sums, sizeof lanes);
    GE_FOR_ROWS(call, part, ge_ceil_div(count, BLOCK), BLOCK * 4) {
        int64_t done = part * BLOCK;
        int64_t length = ge_min(count - done, BLOCK);
        ops_load_n(call, operand, first + done * step, step, length, block);
        for (int64_t k = 0; k < length; k++, rows += GEMM_LANES) {
            /* Unrolled, the sums stay in vector registers. */
#pragma GCC unroll 16
            for (int lane = 0; lane < GEMM_LANES; lane++) {
                lanes[lane] += (block[k] - zero) * rows[lane];
            }
        }
    }
    memcpy(sums, lanes, sizeof lanes);
}

double ops_dot(const ge_call *call, const ge_tensor *tensor, int64_t first, const double *vector,
               int64_t count) {
    double block[BLOCK];
    double sum = 0;
    GE_FOR_ROWS(call, part, ge_ceil_div(count, BLOCK), BLOCK) {
        int64_t done = part * BLOCK;
        int64_t length = ge_min(count - done, BLOCK);
        ops_load_n(call, tensor, first + done, 1, length, block);
        for (int64_t k = 0; k < length; k++) {
            sum += block[k] * vector[done + k];
        }
    }
    return sum;
}

/* In float32, as integer kernels and other runtimes do it, so that near-ties fall the same way. */
double ops_requantize(const ops_gemm_operands *operands, double sum, int64_t a_position,
                      int64_t b_position) {
    float multiplier = (float)ops_load_or(operands->a_scale, a_position, 1) *
                       (float)ops_load_or(operands->b_scale, b_position, 1) /
                       (float)ops_load(operands->y_scale, 0);
    return ops_round_saturate(operands->y_zero->type, (float)sum * multiplier,
                              ops_load(operands->y_zero, 0));
}
