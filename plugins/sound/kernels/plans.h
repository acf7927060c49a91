/* The plans of fast Fourier transforms, which fft/ makes and the kernels follow. */
#ifndef SOUND_KERNELS_PLANS_H
#define SOUND_KERNELS_PLANS_H

#include <gengine/kit/base.h>

enum {
    SOUND_MOST_LANES = 8,
    SOUND_VECTOR_BYTES = SOUND_MOST_LANES * sizeof(float),
    /* A length with a larger prime factor takes Bluestein's algorithm. */
    SOUND_LARGEST_RADIX = 43
};

typedef struct sound_complex {
    float real, imaginary;
} sound_complex;

/* Joins each `radix` neighbouring transforms of `done` numbers into one. */
typedef struct sound_pass {
    int32_t radix, done;
    const sound_complex *roots;    /* [radix] */
    const sound_complex *twiddles; /* [done, radix - 1] */
} sound_pass;

/* A complex transform by decimation in time, in place. It takes number i from order[i]. */
typedef struct sound_fft {
    int32_t length;
    int32_t room; /* the complex numbers that its line needs, and its spare line too */
    const int32_t *order;
    int32_t pass_count;
    sound_pass passes[24];
    /* Bluestein's algorithm: a convolution with a chirp, by two transforms of a longer length. */
    const struct sound_fft *padded;
    const sound_complex *chirp, *response;
} sound_fft;

typedef enum sound_direction {
    SOUND_COMPLEX,
    SOUND_COMPLEX_INVERSE,
    SOUND_REAL,        /* length samples to length / 2 + 1 bins */
    SOUND_REAL_INVERSE /* and back */
} sound_direction;

/* A transform of as many signals at once as a vector has lanes. No inverse divides by the length.
 */
typedef struct sound_transform {
    sound_direction direction;
    int32_t length;
    sound_fft fft;        /* of half the length, if that is even and one side is real */
    const int32_t *slots; /* for each float of a signal, its vector in the work area */
    int32_t slot_count;
    const sound_complex *roots; /* to take the two halves apart */
    size_t work_bytes;
    double cost_ns;
} sound_transform;

/* A forward complex transform of one signal, by the four-step algorithm: as a matrix, whose columns
 * and then rows fill the lanes. A line has all real parts, and `padded` floats on the others. */
typedef struct sound_long_fft {
    int64_t length;
    int64_t padded; /* the length of the matrix; longer for Bluestein's algorithm */
    sound_transform down, across;
    const float *twiddles, *chirp, *response; /* lines */
    size_t work_bytes;                        /* for a line, a spare one, and vectors */
    double cost_ns;
} sound_long_fft;

#endif
