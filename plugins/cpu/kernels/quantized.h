/* The microkernels for 8-bit tensors.
 *
 * They treat all bytes as unsigned: an int8 becomes one by a flip of its top bit, which moves its
 * zero point up by 128. Sums are exact, and are rounded as ONNX's QLinearConv rounds them. */
#ifndef CPU_KERNELS_QUANTIZED_H
#define CPU_KERNELS_QUANTIZED_H

#include "epilogue.h"

/* The bytes that packing may write, and a GEMM read, beyond the packed input. */
#define CPU_QPACK_SLACK 128
/* The widest panel of any ISA. */
#define CPU_MAX_COLUMNS 64

/* How an 8-bit tensor is stored: byte = clamp(value + zero, low, high) ^ flip, where `zero` is the
 * zero point and `flip` is 0x80 for int8. Only outputs use the bounds, which may hold a Clip. */
typedef struct cpu_byte_format {
    uint8_t zero, low, high, flip;
} cpu_byte_format;

/* ---- GEMMs: convolutions and matrix products ---- */

/* A GEMM advances by steps along its depth, in each of which a 32-bit word of input meets a word of
 * weights for each column. These are the layouts of those words. */
typedef enum cpu_word_layout {
    CPU_PAIRS,  /* two int16_t, and the same input for all columns */
    CPU_QUADS,  /* the same with four bytes, as VNNI and SDOT take them */
    CPU_ZIPPED, /* two int16_t, and an input for each column: a depthwise convolution */
    CPU_WORD_LAYOUTS
} cpu_word_layout;

/* Copies some lines of an image to where a GEMM reads them, padded with the zero point. In the
 * 8-bit code a line is a row of the image, and a row is one of the GEMM. */
typedef struct cpu_qpack {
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
} cpu_qpack;

/* How sums become floats: epilogue((sum + offsets[column]) * scales[column]). The residual has
 * the layout of the output. */
typedef struct cpu_qfloats {
    const float *output;    /* the whole of it */
    const int32_t *offsets; /* may be NULL */
    const float *scales;
    bool has_one_scale;
    cpu_epilogue epilogue;
} cpu_qfloats;

/* Rows of one panel of columns, on one thread. */
typedef struct cpu_qgemm {
    int64_t rows, columns, steps;
    /* A row's word for a step is at input + row_offsets[row] + step_offsets[step]. */
    const uint8_t *input;
    const int32_t *row_offsets, *step_offsets;
    /* [steps][columns] words, and one number for each column; all padded to whole vectors. */
    const void *weights;
    const int32_t *bias, *weight_sums;
    /* A sum is multiplied by scales[column], and then gets scales[nr + column] added. NULL
     * gives the sums as `floats` says, or without that as int32_t. */
    const float *scales;
    const cpu_qfloats *floats;
    int64_t column;     /* the panel's first, for `floats` */
    int32_t input_zero; /* as packed */
    cpu_byte_format format;
    void *output;
    int64_t output_stride; /* in elements */
    /* What to fetch into the cache meanwhile. */
    const void *prefetch;
    int64_t prefetch_bytes;
} cpu_qgemm;

/* What the burst GEMM, below, knows of each chunk of a panel. */
typedef struct cpu_qchunks {
    int64_t count;
    /* For each half of each column's words, the sum of the weights before each chunk and after the
     * last, modulo 2^16. They are aligned, laid out like steps, and start as zeros. */
    uint16_t *sums;
    int32_t *norms; /* at least the Euclidean norm of any such half within a chunk */
} cpu_qchunks;

/* Some columns of packed weights, with the numbers that cpu_qgemm describes. */
typedef struct cpu_qpanel {
    int64_t column, columns; /* of the output */
    int64_t first_step, steps;
    int64_t burst; /* for a split GEMM */
    cpu_qchunks chunks;
    uint8_t *weights;
    int64_t bytes;
    int32_t *bias, *weight_sums;
    float *scales;
} cpu_qpanel;

/* A single row times several panels, on one thread. Only the last panel may have fewer than `nr`
 * columns. */
typedef struct cpu_qgemv {
    cpu_word_layout layout;
    bool is_narrow; /* the weights of CPU_PAIRS are int8 */
    bool is_modest; /* those of CPU_QUADS are the burst GEMM's, on a CPU without VNNI */
    /* A word for each step, of which a panel's start at its `first_step`. CPU_ZIPPED reads plain
     * bytes: input[step_offsets[step] + column], and the other of its pair `gap` further on. A gap
     * of 0 says that the second weight of each pair is 0. */
    const uint8_t *input;
    const int32_t *step_offsets;
    int64_t gap;
    int32_t input_zero; /* as packed */
    cpu_byte_format format;
    const cpu_qfloats *floats;
    void *output; /* of column 0 */
} cpu_qgemv;

typedef struct cpu_qgemm_kernels {
    int64_t lanes; /* words in a vector */
    int64_t nr;    /* the most columns of one call */
    bool packs_quads_signed;
    void (*pack_input[CPU_WORD_LAYOUTS])(const cpu_qpack *pack);
    /* NULL for CPU_QUADS if the CPU has no dot product of four bytes. */
    void (*multiply[CPU_WORD_LAYOUTS])(const cpu_qgemm *gemm);
    void (*multiply_row)(const cpu_qgemv *gemv, const cpu_qpanel *panels, int64_t count);
    /* Widens weights that are kept as int8 to pairs. `count` is a multiple of 2 * lanes. */
    void (*widen)(const int8_t *source, int64_t count, int16_t *target);
} cpu_qgemm_kernels;

/* ---- The split GEMM, for quads on x86 without VNNI ----
 *
 * vpmaddubsw does twice the multiplications of vpmaddwd, but saturates at 16 bits. With inputs of
 * 7 bits it cannot, even over a burst of several steps. So the GEMM takes the low 7 bits of each
 * input, and the top bits come from a list. That pays if few are set, as after a Relu. Where many
 * are, the even and the odd bytes of each quad are unzipped into two pairs for CPU_PAIRS. */

/* The most rows of one list, and of one GEMM. */
#define CPU_SPLIT_ROWS 252

/* The top bits of one word. */
typedef struct cpu_top_bits {
    uint32_t word;
    uint16_t step, row;
} cpu_top_bits;

typedef struct cpu_qsplit {
    const cpu_top_bits *top_bits;
    int64_t top_count;
    int64_t burst; /* how many steps sums of 16 bits can hold */
    void *scratch; /* aligned, for CPU_SPLIT_ROWS + steps words of each column of a panel */
} cpu_qsplit;

/* These take only weights whose panels repeat no step; quantized/weights.h explains repeats. */
typedef struct cpu_qsplit_kernels {
    int64_t (*longest_burst)(const void *weights, int64_t steps, int64_t columns);
    /* Copies packed quads without their top bits. */
    void (*keep_low_bits)(const uint8_t *packed, int64_t bytes, uint8_t *target);
    /* Lists the top bits of a GEMM's input, whose steps lie in runs of neighbouring words.
     * Returns their number, or gives up once that is above `most`, by at most 64. */
    int64_t (*list_top_bits)(const cpu_qgemm *gemm, int64_t run_words, int64_t most,
                             cpu_top_bits *list);
    /* Writes the pairs of even bytes to `target`, and those of odd bytes `bytes` further on. */
    void (*unzip)(const uint8_t *quads, int64_t bytes, bool is_signed, uint8_t *target);
    void (*multiply)(const cpu_qgemm *gemm, const cpu_qsplit *split);
} cpu_qsplit_kernels;

/* ---- The burst GEMM, also for quads on x86 without VNNI ----
 *
 * It takes modest weights, with which one vpmaddubsw cannot saturate, and lets the sums of 16 bits
 * wrap round. A sum of inputs less their zero point then comes out right if it fits in the end. By
 * the Cauchy-Schwarz inequality it is at most the product of the operands' norms, so those tell how
 * many chunks of steps a burst can take. A chunk that is too large alone is widened at each step.
 *
 * The words of a chunk are neighbours in the input. Any steps may follow the chunks. */

enum {
    CPU_CHUNK_STEPS = 16,
    CPU_BURST_ROWS = 6,
    /* In each half of a modest word, neither the positive nor the negative weights sum to more. */
    CPU_MODEST_SUM = 128
};

typedef struct cpu_qburst_kernels {
    /* Fills the arrays of the panel's `chunks`. */
    void (*measure_weights)(const cpu_qpanel *panel);
    /* Writes a norm for each chunk of each CPU_BURST_ROWS rows. */
    void (*measure_input)(const cpu_qgemm *gemm, int64_t chunks, int32_t *norms);
    void (*multiply)(const cpu_qgemm *gemm, const cpu_qchunks *chunks, const int32_t *norms);
} cpu_qburst_kernels;

/* ---- Winograd's F(4, 3), in integers ----
 *
 * A tile of 4 by 4 outputs takes 36 products of pairs in place of 144. The transforms are scaled to
 * integers, and give 576 times each sum modulo 2^32. That tells a sum below 2^25 exactly. */

enum { CPU_QTILE_SIDE = 4, CPU_QTILE_PLANES = 36, CPU_QTILE_SUM_BOUND = 1 << 25 };

/* Each plane has a row of `row_bytes` for each tile. */
typedef struct cpu_qtile_planes {
    uint8_t *first;
    int64_t row_bytes, plane_bytes;
} cpu_qtile_planes;

typedef struct cpu_qwinograd_kernels {
    /* Turns 9 planes of pairs, one for each tap, into 36. */
    void (*transform_weights)(uint8_t *weights, int64_t plane_bytes);
    /* Takes a tile of packed pairs for each row of the GEMM. Rows are whole vectors. */
    void (*transform_input)(const cpu_qgemm *gemm, int64_t pixel_bytes, int64_t line_bytes,
                            const cpu_qtile_planes *planes);
    /* Requantises and stores a panel of the GEMM, whose rows are `lines` by `width` pixels. */
    void (*transform_output)(const cpu_qgemm *gemm, int64_t lines, int64_t width,
                             const cpu_qtile_planes *sums);
} cpu_qwinograd_kernels;

/* ---- Elementwise kernels and pools ---- */

/* y = a * scales[0] + b * scales[1], or y = a * b * scales[0], on values less their zero points.
 * Scales may be at most 2^14 in size. */
typedef struct cpu_qbinary {
    cpu_byte_format a, b, y;
    float scales[2];
    bool multiplies;
} cpu_qbinary;

/* One output pixel of a channels-last pool. */
typedef struct cpu_qpool {
    const uint8_t *input;
    int64_t rows, row_stride, columns, column_stride;
    int64_t channels;
    cpu_byte_format x, y; /* a maximum needs only the flip of x */
    float scale;          /* of a sum, and at most 2^14 once multiplied by the taps */
    uint8_t *output;
} cpu_qpool;

typedef struct cpu_qelementwise_kernels {
    void (*binary)(const cpu_qbinary *how, const uint8_t *a, const uint8_t *b, int64_t count,
                   uint8_t *y);
    /* Divides by the scale. NaN gives the lowest value. */
    void (*quantize)(const float *x, int64_t count, float scale, cpu_byte_format format,
                     uint8_t *y);
    void (*dequantize)(const uint8_t *x, int64_t count, float scale, cpu_byte_format format,
                       float *y);
    /* The least and the greatest of 0 and the elements that are not NaN. */
    void (*min_max)(const float *x, int64_t count, float range[2]);
    void (*maximum)(const cpu_qpool *window);
    void (*average)(const cpu_qpool *window);
} cpu_qelementwise_kernels;

#endif
