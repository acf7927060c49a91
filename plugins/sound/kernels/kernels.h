/* The inner loops, with a table for each instruction set.
 *
 * Each lane of a vector works on a frame of its own, so a frame's bits depend neither on its
 * neighbours nor on the number of lanes. `work` is an aligned array of vectors, and `rows` has a
 * pointer for each lane. Lanes that are not needed repeat a row. */
#ifndef SOUND_KERNELS_KERNELS_H
#define SOUND_KERNELS_KERNELS_H

#include "plans.h"

/* A weighted sum of `count` neighbours. */
typedef struct sound_filter {
    int32_t first, count;
    const float *weights;
} sound_filter;

/* factor * ln(max(x, floor) + offset) + bias */
typedef struct sound_logarithm {
    float floor, offset, factor, bias;
} sound_logarithm;

/* What Kaldi does to a frame before its window. */
typedef struct sound_conditioning {
    bool removes_dc;
    float preemphasis;
} sound_conditioning;

/* A root of unity, as the weights of a number's two parts in its product, in 32767ths. */
typedef struct sound_fixed_root {
    int16_t to_real[2], to_imaginary[2];
} sound_fixed_root;

/* The 16-bit arithmetic of TFLite Micro's front end, for a real transform of a power of 2. */
typedef struct sound_fixed_transform {
    sound_transform plan;
    int32_t frame_length;
    const int16_t *window;             /* in units of 1 / 4096 */
    const sound_fixed_root *roots;     /* [length / 2], once around the circle */
    const sound_fixed_root *separator; /* [length / 4 + 1], to take the two halves apart */
} sound_fixed_transform;

typedef struct sound_kernels {
    const char *name;
    int32_t lanes;

    /* Rows to vectors, and back. These copy any bits. */
    void (*gather)(const float *const *rows, int64_t count, void *work);
    void (*scatter)(const void *work, int64_t count, float *const *rows);
    /* Multiplies by each of `weights`, or if that is NULL by `factor`. */
    void (*scale)(void *work, int64_t count, const float *weights, float factor);
    /* Adds one row of floats to another. */
    void (*accumulate)(float *to, const float *from, int64_t count);

    /* Puts `count` floats, times `weights` if there are any, and then zeros in their slots. */
    void (*load)(const sound_transform *plan, const float *const *rows, int64_t count,
                 const float *weights, void *work);
    /* Leaves the result at the start of `work`, in order. */
    void (*transform)(const sound_transform *plan, void *work);
    /* The two halves of the four-step algorithm, for a vector's worth from `first` on. */
    void (*transform_columns)(const sound_long_fft *plan, int64_t first, const float *from,
                              float *to, void *work);
    void (*transform_rows)(const sound_long_fft *plan, int64_t first, const float *from, float *to,
                           void *work);

    /* Works on loaded samples, and ends with the window. `energy`, one vector, gets their sum of
     * squares before the pre-emphasis. */
    void (*condition)(const sound_transform *plan, sound_conditioning conditioning, int64_t count,
                      const float *window, void *work, void *energy);
    /* Complex bins to their magnitudes, or the squares of those. */
    void (*magnitudes)(void *work, int64_t count, bool is_squared);
    void (*filter)(const sound_filter *filters, int64_t count, const void *from, void *to);
    void (*logarithm)(void *work, int64_t count, sound_logarithm logarithm);
    /* Each has a float for each lane. Neither takes a NaN for a large number. */
    void (*find_peaks)(const void *work, int64_t count, float *peaks);
    void (*clamp)(void *work, int64_t count, const float *floors);

    /* Loaded samples to the uint32 energies of length / 2 bins, each lane's scaled by 4 to the
     * power of its `shifts`. */
    void (*fixed_energies)(const sound_fixed_transform *fixed, void *work, int32_t *shifts);
} sound_kernels;

extern const sound_kernels sound_generic_kernels, sound_avx2_kernels;

/* Points at `count` rows of `width` floats, from row `first` of `data` on. */
static inline void sound_point_rows(float **rows, float *data, int64_t width, int64_t first,
                                    int64_t count) {
    for (int64_t lane = 0; lane < SOUND_MOST_LANES; lane++) {
        rows[lane] = data + (first + ge_min(lane, count - 1)) * width;
    }
}

#endif
