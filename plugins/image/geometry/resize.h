/* What the parts of image.Resize share. */
#ifndef GE_IMAGE_RESIZE_H
#define GE_IMAGE_RESIZE_H

#include <gengine/kit/parallel.h>

/* In the order of the schema. */
typedef enum resize_filter {
    RESIZE_NEAREST,
    RESIZE_BOX,
    RESIZE_BILINEAR,
    RESIZE_HAMMING,
    RESIZE_BICUBIC,
    RESIZE_LANCZOS
} resize_filter;

/* The fraction bits of a weight for uint8, as in Pillow. */
#define RESIZE_PRECISION 22

typedef union resize_weight {
    int32_t fixed; /* for uint8 */
    float real;    /* for float32 */
} resize_weight;

/* Pixel i of an axis is the weighted sum of the picture's pixels in `windows[i]`. */
typedef struct resize_axis {
    int64_t from, to; /* its length in the picture and in the result */
    ge_range *windows;
    resize_weight *weights; /* `taps` for each pixel, padded with zeros; NULL for nearest */
    int64_t taps;           /* even */
} resize_axis;

/* Prepare: fills in an axis whose lengths are set, and are not 0. */
ge_status resize_weigh(ge_call *call, resize_filter filter, bool for_floats, resize_axis *axis);

/* The elements that a vector kernel sums at a time. */
#define RESIZE_BLOCK 32

/* Sums `taps` lines of `length` elements, which follow each other, into one. */
typedef void (*resize_sum)(const void *lines, int64_t length, const resize_weight *weights,
                           int64_t taps, void *out);

/* The vector kernels for one type of element. */
typedef struct resize_kernels {
    resize_sum sum; /* for a length of RESIZE_BLOCK or more */
    /* Optional: puts an even number of weights into the form that `sum` reads. */
    void (*pack)(resize_weight *weights, int64_t count);
    /* `rows` and `columns` are those of `in`, and the strides count elements. */
    void (*transpose)(int64_t rows, int64_t columns, const void *in, int64_t in_stride, void *out,
                      int64_t out_stride);
} resize_kernels;

/* Each has those for uint8, then those for float32. */
extern const resize_kernels resize_portable[2], resize_avx2[2];

#endif
