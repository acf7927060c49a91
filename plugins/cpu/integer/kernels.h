/* The microkernels for 8-bit tensors.
 *
 * They treat all bytes as unsigned: an int8 becomes one by a flip of its top bit, which moves its
 * zero point up by 128. Sums are exact, and are rounded as ONNX's QLinearConv rounds them. */
#ifndef CPU_INTEGER_KERNELS_H
#define CPU_INTEGER_KERNELS_H

#include "isa.h"

/* The bytes that staging may write, and a product read, beyond the staged input. */
#define CPU_STAGE_SLACK 128

/* A stored byte is (clamp(value + zero, low, high)) ^ flip. Inputs have no use for the bounds. */
typedef struct cpu_byte_format {
    uint8_t zero, low, high, flip;
} cpu_byte_format;

/* ---- Products: convolutions and matrix products ---- */

/* A product advances by steps, in each of which a 32-bit word of input meets a word of weights
 * for each column. These are the forms of those words. */
typedef enum cpu_word_form {
    CPU_PAIRS,  /* two int16_t, and the same input for all columns */
    CPU_QUADS,  /* four bytes, and the same input for all columns */
    CPU_ZIPPED, /* two int16_t, and an input for each column: a depthwise convolution */
    CPU_WORD_FORMS
} cpu_word_form;

/* Copies a band of an image to where a product reads it, with zero points around it. */
typedef struct cpu_staging {
    const uint8_t *source;
    cpu_byte_format format;
    int64_t above, lines, below; /* lines of padding, of the image, and of padding */
    int64_t line_bytes;          /* of the source */
    /* Pairs and quads: the elements of padding on both sides of each line. */
    int64_t before, after;
    /* Zipped: word (line, i, channel) has pixel x = i * step - before, and pixel x + gap. */
    int64_t words, step, gap, pixel_bytes;
    int64_t channels, pitch; /* the channels to take, and the words from one i to the next */
    uint8_t *target;
} cpu_staging;

/* Rows of one panel of columns, on one thread. */
typedef struct cpu_integer_product {
    int64_t rows, columns, steps;
    /* A row's word for a step is at input + row_offsets[row] + step_offsets[step]. */
    const uint8_t *input;
    const int32_t *row_offsets, *step_offsets;
    /* [steps][columns] words, and one number for each column; all padded to whole vectors. */
    const void *weights;
    const int32_t *bias, *weight_sums;
    const float *scales; /* NULL gives the sums themselves, as int32_t */
    int32_t input_zero;  /* as staged */
    cpu_byte_format format;
    void *output;
    int64_t output_stride; /* in elements */
    /* What to fetch into the cache meanwhile. */
    const void *upcoming;
    int64_t upcoming_bytes;
} cpu_integer_product;

typedef struct cpu_integer_product_kernels {
    int64_t lanes; /* words in a vector */
    int64_t panel; /* the most columns of one call */
    /* Whether this machine can run CPU_QUADS. NULL if none of this ISA can. */
    bool (*has_quads)(void);
    bool stages_quads_signed;
    void (*stage[CPU_WORD_FORMS])(const cpu_staging *staging);
    void (*multiply[CPU_WORD_FORMS])(const cpu_integer_product *product);
    /* Makes pairs of weights that are kept as int8. `count` is a multiple of 2 * lanes. */
    void (*widen)(const int8_t *source, int64_t count, int16_t *target);
} cpu_integer_product_kernels;

CPU_DECLARE_TABLES(cpu_integer_product_kernels, cpu_integer_product);

/* ---- Elementwise kernels and pools ---- */

/* y = a * scales[0] + b * scales[1], or y = a * b * scales[0], on values less their zero points.
 * Scales may be at most 2^14 in size. */
typedef struct cpu_byte_arithmetic {
    cpu_byte_format a, b, y;
    float scales[2];
    bool multiplies;
} cpu_byte_arithmetic;

/* One output pixel of a channels-last pool. */
typedef struct cpu_byte_window {
    const uint8_t *input;
    int64_t rows, row_stride, columns, column_stride;
    int64_t channels;
    cpu_byte_format x, y; /* a maximum needs only the flip of x */
    float scale;          /* of a sum, and at most 2^14 once multiplied by the taps */
    uint8_t *output;
} cpu_byte_window;

typedef struct cpu_integer_map_kernels {
    void (*combine)(const cpu_byte_arithmetic *how, const uint8_t *a, const uint8_t *b,
                    int64_t count, uint8_t *y);
    /* Divides by the scale. NaN gives the lowest value. */
    void (*quantize)(const float *x, int64_t count, float scale, cpu_byte_format format,
                     uint8_t *y);
    void (*dequantize)(const uint8_t *x, int64_t count, float scale, cpu_byte_format format,
                       float *y);
    /* The least and the greatest of 0 and the elements that are not NaN. */
    void (*span)(const float *x, int64_t count, float range[2]);
    void (*maximum)(const cpu_byte_window *window);
    void (*average)(const cpu_byte_window *window);
} cpu_integer_map_kernels;

CPU_DECLARE_TABLES(cpu_integer_map_kernels, cpu_integer_map);

#endif
