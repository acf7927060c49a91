/* The operands, inner loop and requantisation that the convolutions and MatMul ops share. */
#ifndef GE_OPS_PRIMITIVES_GEMM_H
#define GE_OPS_PRIMITIVES_GEMM_H

#include "op.h"

#define OPS_LANES 16

enum { PRODUCT_PLAIN, PRODUCT_TRANSPOSED, PRODUCT_DEFORMED, PRODUCT_INTEGER, PRODUCT_QUANTIZED };

/* The operands of an op whose variant is one of those. What it lacks is NULL. */
typedef struct ops_product {
    const ge_tensor *a, *b, *bias;
    const ge_tensor *a_zero, *b_zero, *y_zero;
    const ge_tensor *a_scale, *b_scale, *y_scale;
} ops_product;

#define INTEGER_PRODUCT_TYPES "A:int8|uint8 B:int8|uint8"

ops_product ops_product_operands(const ge_call *call);
/* Adds (factors[first + k * step] - zero) * rows[k] to `sums`, for each k below `count`. */
void ops_accumulate(const ge_call *call, double sums[OPS_LANES], const ge_tensor *factors,
                    int64_t first, int64_t step, double zero, int64_t count, const double *rows);
/* The dot product of `vector` with as many elements from `first` on. */
double ops_dot(const ge_call *call, const ge_tensor *tensor, int64_t first, const double *vector,
               int64_t count);
/* Quantises a sum of products whose factors have the scales at these positions. */
double ops_requantize(const ops_product *product, double sum, int64_t a_position,
                      int64_t b_position);

#endif
