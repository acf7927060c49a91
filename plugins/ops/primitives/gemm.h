/* The operands, inner loop and requantisation that the convolutions and MatMul ops share. */
#ifndef GE_OPS_PRIMITIVES_GEMM_H
#define GE_OPS_PRIMITIVES_GEMM_H

#include "op.h"

/* The outputs that the inner loop computes side by side. */
#define GEMM_LANES 16

/* The variants of the MatMul ops and convolutions, which differ in the order of their inputs. */
enum { GEMM_PLAIN, GEMM_TRANSPOSED, GEMM_DEFORMED, GEMM_INTEGER, GEMM_QUANTIZED };

/* Y = A B + bias, with zero points and scales. What an op lacks is NULL. */
typedef struct ops_gemm_operands {
    const ge_tensor *a, *b, *bias;
    const ge_tensor *a_zero, *b_zero, *y_zero;
    const ge_tensor *a_scale, *b_scale, *y_scale;
} ops_gemm_operands;

#define INTEGER_GEMM_TYPES "A:int8|uint8 B:int8|uint8"

ops_gemm_operands ops_find_gemm_operands(const ge_call *call);
/* Adds (operand[first + k * step] - zero) * rows[k] to `sums`, for each k below `count`. */
void ops_accumulate(const ge_call *call, double sums[GEMM_LANES], const ge_tensor *operand,
                    int64_t first, int64_t step, double zero, int64_t count, const double *rows);
/* The dot product of `vector` with as many elements from `first` on. */
double ops_dot(const ge_call *call, const ge_tensor *tensor, int64_t first, const double *vector,
               int64_t count);
/* Quantises a sum to Y's type. The positions pick the scales of A and of B. */
double ops_requantize(const ops_gemm_operands *operands, double sum, int64_t a_position,
                      int64_t b_position);

#endif
