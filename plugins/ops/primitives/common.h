/* What the families of neural-network ops share: operand checks, lines, products and sampling. */
#ifndef GE_OPS_PRIMITIVES_COMMON_H
#define GE_OPS_PRIMITIVES_COMMON_H

#include "op.h"

#include <gengine/kit/window.h>
#include <math.h>

ge_status ops_register_attention(ge_registry *registry);
ge_status ops_register_convolution(ge_registry *registry);
ge_status ops_register_einsum(ge_registry *registry);
ge_status ops_register_fourier(ge_registry *registry);
ge_status ops_register_grid(ge_registry *registry);
ge_status ops_register_loss(ge_registry *registry);
ge_status ops_register_matrix(ge_registry *registry);
ge_status ops_register_normalization(ge_registry *registry);
ge_status ops_register_ort_quantized(ge_registry *registry);
ge_status ops_register_pool(ge_registry *registry);
ge_status ops_register_quantize(ge_registry *registry);
ge_status ops_register_recurrent(ge_registry *registry);
ge_status ops_register_region(ge_registry *registry);
ge_status ops_register_resize(ge_registry *registry);
ge_status ops_register_softmax(ge_registry *registry);
ge_status ops_register_spectral_weights(ge_registry *registry);
ge_status ops_register_stateful(ge_registry *registry);
ge_status ops_register_suppression(ge_registry *registry);
ge_status ops_register_unpool(ge_registry *registry);
ge_status ops_register_weight_folding(ge_registry *registry);

/* ---- Operands (common.c) ---- */

/* Fails unless the operand is absent or may have this shape. */
ge_status ops_expect(const ge_call *call, const ge_tensor *operand, const char *name, int32_t rank,
                     const int64_t *shape);
/* Fails if the operand is known to have fewer axes. */
ge_status ops_expect_rank(const ge_call *call, const ge_tensor *operand, const char *name,
                          int32_t least);
/* Reads an int attribute that must be from `least` to INT32_MAX. */
ge_status ops_read_count(const ge_call *call, const char *name, int64_t least, int64_t *count);
/* The same for a `!` operand of one element. An absent one leaves `*size` as it is, and one whose
 * value is not known yet gives GE_UNKNOWN. */
ge_status ops_read_size(const ge_call *call, const ge_tensor *operand, const char *name,
                        int64_t least, int64_t *size);
/* Gives `result` the shape that a `!` operand lists, as far as that is known. */
ge_status ops_read_shape(const ge_call *call, int32_t input, const char *name, ge_tensor *result);
/* The size of each of the heads that lie side by side along axis 2. */
ge_status ops_head_size(const ge_call *call, const ge_tensor *x, int64_t heads, int64_t *size);
/* Run: fails unless the operand is absent or all of its elements are from `least` to `most`. */
ge_status ops_check_range(const ge_call *call, const ge_tensor *operand, const char *name,
                          int64_t least, int64_t most);
/* Turns a reason from window.h, or NULL, into a status. `weights` may be NULL. */
ge_status ops_window_status(const ge_call *call, const char *fault, const ge_tensor *weights);
/* The bytes of that many doubles, or more than can be allocated. */
size_t ops_doubles(int64_t count);

/* Elements as doubles. An absent tensor reads as zeros, and is not written. */
void ops_read(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
              int64_t count, double *values);
void ops_write(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
               int64_t count, const double *values);
/* `absent` for an absent tensor, and the only element of one that has no other. */
double ops_load_or(const ge_tensor *tensor, int64_t index, double absent);
/* Rounds ties to even, adds `zero_point` and saturates to an integer type. */
double ops_round_to(ge_type type, double value, double zero_point);

/* The coordinates of a row-major position in a shape without zeros. */
void ops_unravel(int64_t position, int32_t rank, const int64_t *shape, int64_t *coordinates);
/* The position in `operand` that broadcasting pairs with a position in `shape`. */
int64_t ops_broadcast_position(const ge_tensor *operand, int32_t rank, const int64_t *shape,
                               int64_t position);
/* The position in an input plane that a tap joins to an output, or -1 if there is none. */
int64_t ops_find_source(const ge_window *window, bool transposed, const int64_t *output,
                        const int64_t *tap);

/* ---- Lines: ops that map each line of their input to a line of their output (common.c) ---- */

typedef void (*ops_line_map)(const ge_call *call, int64_t line, double *values, int64_t length);

/* The shape rule of an op that keeps its input's shape and has an `axis`. */
ge_status ops_infer_along_axis(ge_call *call);
/* A line has `length` elements that lie `step` apart. */
ge_status ops_prepare_lines(ge_call *call, ge_setup *setup, int64_t length, int64_t step,
                            ops_line_map map);
ge_status ops_run_lines(ge_call *call);
/* Subtracts the maximum, which keeps exp finite, and returns the sum of the exponentials. */
double ops_shift_for_softmax(const ge_call *call, double *values, int64_t length);

/* ---- Products: convolutions and matrix products (product.c) ---- */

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

/* ---- Sampling between elements (sample.c) ---- */

/* The elements along one axis that make up a sample. */
typedef struct ops_taps {
    int32_t count;
    int64_t index[4];
    double weight[4];
} ops_taps;

/* Keys's cubic convolution kernel. */
double ops_cubic_weight(double distance, double a);
/* Adds the element at a whole `position`, unless that is outside the axis. */
void ops_add_tap(ops_taps *taps, double position, int64_t size, double weight);
/* Linear interpolation, with zeros outside the axis. */
ops_taps ops_linear_taps(double position, int64_t size);

/* The most planes that one task samples together. */
#define OPS_PLANES 64

/* Neighbouring planes of a tensor of shape [..., sizes]. */
typedef struct ops_planes {
    const ge_tensor *tensor;
    int64_t first, count;
    int32_t rank;
    const int64_t *sizes;
} ops_planes;

/* Adds `weight` times each plane's sample to its sum. There are `taps` for each axis. */
void ops_sample(const ops_planes *planes, const ops_taps *taps, double weight, double *sums);

#endif
