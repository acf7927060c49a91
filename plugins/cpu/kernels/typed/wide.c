/* Matrix products of float64 and of int32. */
#include "kernels/simd/vector.h"

enum { TILE_ROWS = 6, TILE_VECTORS = VEC_REGISTERS / 8, STEP = 4 };
/* A packed panel takes half of a first-level cache. */
enum { DEPTH_BLOCK = 16384 / TILE_VECTORS / sizeof(vec) };

typedef uint32_t vec_unsigned __attribute__((vector_size(sizeof(vec))));

#define ELEMENT double
#define VECTOR vec_double
#define NAME(name) name##_float64
#define MULTIPLY_ADD(a, b, c) vec_fma_doubles(a, b, c)
#include "wide_template.h"

#define ELEMENT uint32_t
#define VECTOR vec_unsigned
#define NAME(name) name##_int32
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "wide_template.h"

const cpu_wide_kernels CPU_GROUP(wide) = {
    {multiply_float64, multiply_row_float64, multiply_column_float64},
    {multiply_int32, multiply_row_int32, multiply_column_int32}};
