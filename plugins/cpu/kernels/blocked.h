/* The microkernels for float rows times weights of 4 or 8 bits, with a scale for each block.
 *
 * The weights lie in panels of the float GEMM's `nr` columns, padded with zeros. A panel is a run
 * of blocks along the depth. A block has a scale for each column, then perhaps a zero point for
 * each, and then its steps, each with a word of 32 bits for each column. A word holds four int8, or
 * eight unsigned nibbles: the first four in the lower halves of its bytes, and the others above.
 * Short scales are bfloat16, and a word has those of two vectors, the first in its upper half. */
#ifndef CPU_KERNELS_BLOCKED_H
#define CPU_KERNELS_BLOCKED_H

#include "epilogue.h"

/* A block's size is a power of two in this range. */
enum { CPU_SMALLEST_BLOCK = 8, CPU_LARGEST_BLOCK = 128 };
/* The products of this many nibbles and int8 fit two sums of 16 bits. */
enum { CPU_ROUNDED_GROUP = 32 };
/* The rounded form is quickest for a multiple of this many rows. */
enum { CPU_ROUNDED_ROWS = 4 };

/* weight = (stored - zero point) * scale */
typedef struct cpu_blocked_weights {
    int bits;
    int64_t depth, block_size, blocks;
    bool has_zeros, has_short_scales;
    float zero; /* of all weights, unless the blocks have their own */
    int64_t block_bytes;
    uint8_t *panels; /* aligned */
} cpu_blocked_weights;

/* On one thread. It starts at a whole panel, and `output` and `epilogue` at that column. */
typedef struct cpu_blocked_gemm {
    const cpu_blocked_weights *weights;
    int64_t rows, columns;
    const uint8_t *panel;
    const float *input; /* staged rows, each of cpu_staged_floats */
    float *output;
    int64_t output_stride;
    cpu_epilogue epilogue;
} cpu_blocked_gemm;

/* The room for a row of input in either staged form. */
static inline int64_t cpu_staged_floats(const cpu_blocked_weights *weights) {
    return weights->blocks * (weights->block_size + 1) + CPU_LARGEST_BLOCK;
}

/* A GEMM that reads the weights as they are packed, with the form of input that it takes. */
typedef struct cpu_blocked_form {
    void (*stage)(const cpu_blocked_weights *weights, const float *row, float *staged);
    void (*multiply)(const cpu_blocked_gemm *gemm);
} cpu_blocked_form;

typedef struct cpu_blocked_kernels {
    /* In float32. It widens the weights in registers for each row, so it suits few rows. */
    cpu_blocked_form exact;
    /* For blocks of whole groups. It rounds each block of a row to integers, with the block's
     * largest as 127, or for weights of 8 bits as `largest_for_bytes`. */
    cpu_blocked_form rounded;
    float largest_for_bytes;
    /* Writes some blocks of `columns` columns of a panel as the float GEMM takes them. */
    void (*widen)(const cpu_blocked_weights *weights, const uint8_t *first, int64_t blocks,
                  int64_t columns, float *packed);
} cpu_blocked_kernels;

#endif
